use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    cli::{
        Context, Exit, arguments,
        output::{one_line, table},
    },
    domain::{OrderId, Result, Time, status::TaskStatus, text},
    eval::{
        record::{self, Namesake, Record, Trial, Variant},
        statistics::Difference,
    },
    pages,
    views::times,
};

const LARGEST_REPORT: usize = 1 << 30;

/// The report that `typed` names: a file that `--json` wrote, a run's id, or `last`.
pub fn load(context: &Context, typed: &str) -> Result<Value> {
    if Path::new(typed).is_file() || typed.ends_with(".json") {
        return arguments::json_file(Path::new(typed), LARGEST_REPORT);
    }
    context.store()?.evaluation(typed)?.read()
}

/// List evaluations, newest first
#[derive(Args)]
pub struct List {}

/// One variant of an evaluation that has cases left to run, and so has no scores yet.
#[derive(Serialize)]
struct Unfinished {
    work_order_id: OrderId,
    goal: String,
    done: u64,
    total: u64,
    updated_at: Time,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum Listed {
    Unfinished(Unfinished),
    Ended {
        #[serde(flatten)]
        record: Record,
        updated_at: Time,
    },
}

impl List {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let mut listed = Vec::new();
        for order in store.unfinished_evaluations()? {
            if order.count(TaskStatus::Pending) + order.count(TaskStatus::Running) > 0 {
                listed.push(Listed::Unfinished(Unfinished {
                    done: order.count(TaskStatus::Succeeded),
                    total: order.task_total(),
                    updated_at: order.updated_at,
                    work_order_id: order.id,
                    goal: order.goal,
                }));
            }
        }
        for (updated_at, summary) in store.evaluations()? {
            listed.push(Listed::Ended { record: summary.read()?, updated_at });
        }
        context.show(&listed, || describe(&listed))
    }
}

fn describe(listed: &[Listed]) -> String {
    let score = |variant: &Variant| match variant.errors {
        0 => format!("{} {:.3}", variant.name(), variant.score),
        errors => format!("{} {} ({errors} with errors)", variant.name(), variant.shown_score()),
    };
    let mut rows = Vec::new();
    let mut unfinished = String::new();
    for each in listed {
        match each {
            Listed::Ended { record, updated_at } => rows.push([
                record.run_id.clone().unwrap_or_default(),
                times::moment(*updated_at),
                record.tasks_file.clone(),
                record.task_count.to_string(),
                record.variants.iter().map(score).collect::<Vec<_>>().join(", "),
            ]),
            Listed::Unfinished(Unfinished { work_order_id, goal, done, total, .. }) => {
                unfinished += &format!("  {work_order_id}  {}, {done} of {total} done\n", one_line(goal, 200));
            }
        }
    }
    let ended = table(["RUN", "LAST RUN", "FILE", "CASES", "SCORES"], rows, "No evaluation has ended yet.\n");
    match unfinished.is_empty() {
        true => ended,
        false => {
            format!("{ended}\nUnfinished. If one was stopped, the command that started it continues it:\n{unfinished}")
        }
    }
}

/// Show an evaluation's scores, and each case's prompt, reply and grade
#[derive(Args)]
pub struct Show {
    /// A run's id, `last`, or a report that --json wrote
    run: String,
    /// Only the cases that did not pass
    #[arg(long)]
    failed: bool,
    /// Write one page instead, with the scores plotted and the replies side by side
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut report = load(context, &self.run)?;
        let record = Record::of(&report)?;
        if let Some(path) = &self.html {
            pages::evaluation::write(path, &record)?;
            return context.show(&json!({ "html": path }), || format!("Wrote {}.", path.display()));
        }
        let is_shown = |trial: &Trial| !self.failed || trial.is_miss();
        for (at, variant) in record.variants.iter().enumerate() {
            let mut keeps = variant.tasks.iter().map(is_shown);
            report["variants"][at]["tasks"]
                .as_array_mut()
                .into_iter()
                .for_each(|trials| trials.retain(|_| keeps.next() == Some(true)));
        }
        context.show(&report, || {
            let mut shown = record.table();
            for variant in &record.variants {
                for trial in variant.tasks.iter().filter(|trial| is_shown(trial)) {
                    shown += &format!("\n== {}, {}: {}\n", trial.name(), variant.name(), trial.status);
                    let calls: String =
                        trial.tool_calls.iter().map(|call| format!("{} {}\n", call.tool, call.arguments)).collect();
                    let work =
                        [("Calls:", &calls), ("Diff:", &trial.diff)].into_iter().filter(|(_, said)| !said.is_empty());
                    let end = [("Reply:", &trial.reply), ("Grade:", &trial.reason)];
                    for (label, said) in [("Prompt:", &trial.prompt)].into_iter().chain(work).chain(end) {
                        shown += &format!("{label:8}{}\n", said.trim().replace('\n', "\n        "));
                    }
                }
            }
            shown
        })
    }
}

/// Compare two evaluations case by case
#[derive(Args)]
pub struct Compare {
    /// The earlier: a run's id, `last`, or a report that --json wrote
    before: String,
    /// The later
    after: String,
    /// Also write one page, with the scores plotted and the replies side by side
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Serialize)]
struct Comparison<'a> {
    before: String,
    after: String,
    score_before: f64,
    score_after: f64,
    difference: Option<Difference>,
    better: Vec<&'a str>,
    worse: Vec<&'a str>,
}

impl<'a> Comparison<'a> {
    fn of(before: &'a Variant, after: &'a Variant) -> Self {
        let old = before.tallies_as(&before.ids_in(after.tasks.iter().map(Namesake::of)));
        let new = after.tallies();
        let moved = |way| {
            new.iter()
                .filter(|(case, now)| old.get(*case).is_some_and(|then| now.rate().total_cmp(&then.rate()) == way))
                .map(|(case, _)| *case)
                .collect()
        };
        Self {
            before: before.name(),
            after: after.name(),
            score_before: before.score,
            score_after: after.score,
            difference: Difference::paired(&new, &old),
            better: moved(std::cmp::Ordering::Greater),
            worse: moved(std::cmp::Ordering::Less),
        }
    }

    fn describe(&self) -> String {
        format!(
            "{} {:.3}, then {} {:.3}: {}\n  {} better: {}\n  {} worse: {}\n",
            self.before,
            self.score_before,
            self.after,
            self.score_after,
            self.difference.as_ref().map_or("fewer than two cases in common".into(), record::describe),
            self.better.len(),
            text::list_some(&self.better, 20),
            self.worse.len(),
            text::list_some(&self.worse, 20),
        )
    }
}

impl Compare {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let before = Record::of(&load(context, &self.before)?)?;
        let after = Record::of(&load(context, &self.after)?)?;
        let pairs =
            || after.variants.iter().map(|variant| (before.counterpart(&variant.harness, &variant.model), variant));
        let comparisons: Vec<_> = pairs().map(|(old, new)| Comparison::of(old, new)).collect();
        if let Some(path) = &self.html {
            let side_by_side = pairs().zip(&comparisons).flat_map(|((old, new), comparison)| {
                let ids = old.ids_in(new.tasks.iter().map(Namesake::of));
                let renamed = |trial: &Trial| {
                    let id = ids
                        .get(trial.id.as_str())
                        .map_or_else(|| format!("{} (before)", trial.id), |id| (*id).to_owned());
                    Trial { id, ..trial.clone() }
                };
                let old = Variant {
                    tasks: old.tasks.iter().map(renamed).collect(),
                    harness: format!("{} (before)", old.name()),
                    model: String::new(),
                    difference: None,
                    ..old.clone()
                };
                let new = Variant { difference: comparison.difference.clone(), against: old.name(), ..new.clone() };
                [old, new]
            });
            pages::evaluation::write(path, &Record { variants: side_by_side.collect(), ..after.clone() })?;
        }
        context.show(&comparisons, || comparisons.iter().map(Comparison::describe).collect())
    }
}
