use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Instant,
};

use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::{
    Context, Exit,
    arguments::{self, LimitFlags, ModelFlags},
    output::{self, Both, one_line, table},
    scorecard::VariantView,
};
use crate::{
    domain::{Code, Error, Result, budget::Money, text},
    eval::{
        Evaluation, VariantResult,
        dataset::{Dataset, Split},
        grading::Grade,
        junit,
    },
    os::{files, signals},
    store::{Location, Store},
    worker::{Options, Runner},
};

commands! { Harness { Eval(Eval) } }

/// Run a file of tasks against one harness or several, and score them
///
/// Exit 1 if a variant has an error or misses --min-score, and 2 if one fails a task that the baseline passed.
#[derive(Args)]
pub struct Eval {
    /// A harness spec; the first is the baseline
    #[arg(long, value_name = "FILE", required = true)]
    spec: Vec<PathBuf>,
    /// The tasks file
    #[arg(long, value_name = "FILE")]
    tasks: PathBuf,
    /// A spec to compare with the baseline
    #[arg(long, value_name = "FILE")]
    variant: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    /// The folder that cases work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    working_dir: PathBuf,
    /// There is only one: tools run on this machine
    #[arg(long, default_value = "local", value_parser = ["local", "none"])]
    sandbox: String,
    /// Which tasks to run
    #[arg(long, default_value = "all", value_parser = ["all", "held-in", "held-out"])]
    split: String,
    /// Run the cases; without it, the files are only checked
    #[arg(long)]
    live: bool,
    /// Do not exit 2 for a regression
    #[arg(long)]
    allow_regressions: bool,
    /// Commit each case here, so that the same command continues after a kill
    #[arg(long, value_name = "FILE|URL")]
    recovery_store: Option<String>,
    /// Also run again the cases that met an error after using a tool with effects
    #[arg(long)]
    retry_errors: bool,
    /// Give each case its own copy of the working directory
    #[arg(long)]
    fresh_workspace: bool,
    /// How many cases run at once; more than one needs --fresh-workspace
    #[arg(long, value_name = "N", default_value = "1", value_parser = arguments::concurrency)]
    concurrency: usize,
    /// Take over from earlier evaluations each case whose definition, configuration and workspace are the same
    #[arg(long)]
    reuse_unchanged: bool,
    /// Continue although the workspace has changed
    #[arg(long)]
    accept_drift: bool,
    /// Run every case again, whatever is stored
    #[arg(long, conflicts_with_all = ["reuse_unchanged", "accept_drift"])]
    fresh: bool,
    /// Exit 1 if a variant scores below this, from 0 to 1
    #[arg(long, value_name = "X", value_parser = fraction)]
    min_score: Option<f64>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
}

fn fraction(typed: &str) -> Result<f64, String> {
    typed.parse().ok().filter(|score| (0.0..=1.0).contains(score)).ok_or("expected a number from 0 to 1".into())
}

impl Eval {
    fn run(self, context: &Context) -> Result<Exit> {
        let context = Context { store: self.recovery_store.clone().or(context.store.clone()), ..context.clone() };
        Ok(self.evaluate(&context).unwrap_or_else(|error| context.fail(&error)))
    }

    fn evaluate(&self, context: &Context) -> Result<Exit> {
        if self.concurrency > 1 && !self.fresh_workspace {
            return Err(Error::new(Code::Usage, "cases that share a workspace run one at a time")
                .hint("Add --fresh-workspace to use --concurrency."));
        }
        let (began, dataset, workspace) =
            (Instant::now(), Dataset::read(&self.tasks)?, files::canonical_dir(&self.working_dir)?);
        let cases: Vec<_> =
            dataset.cases.iter().filter(|case| self.split == "all" || case.split.name() == self.split).collect();
        if cases.is_empty() {
            return Err(Error::new(
                Code::InvalidInput,
                format!("{} has no {} tasks", self.tasks.display(), self.split),
            )
            .hint("Choose another --split."));
        }
        let specs = [&self.spec[..], &self.variant, &dataset.variants].concat();
        let evaluation = Evaluation {
            own_files: arguments::own_files(&workspace, dataset.files.iter().chain(&specs).chain(&self.junit)),
            labels: [self.model.runtime.clone(), self.sandbox.clone()],
            specs: &specs,
            cases: &cases,
            workspace,
            is_live: self.live,
            fresh_workspace: self.fresh_workspace,
            concurrency: self.concurrency,
            retry_errors: self.retry_errors,
            reuse_unchanged: self.reuse_unchanged,
            accept_drift: self.accept_drift,
            fresh: self.fresh,
        };
        let store =
            if self.live && context.store.is_some() { context.store()? } else { Store::open(&Location::Temporary)? };
        let (worker_id, model, limits) =
            (format!("eval-{}", std::process::id()), self.model.choice(), self.limits.overrides());
        let runner = Runner::new(
            store,
            context.extensions.clone(),
            Options { worker_id, lease_seconds: 30.0, model, limits, ..Options::default() },
        )?;
        signals::tolerate(1);
        let bar =
            output::progress("{bar:30} {pos}/{len} cases, {elapsed} {wide_msg}", (cases.len() * specs.len()) as u64);
        let ran = evaluation.run(&runner, &|case| {
            bar.inc(1);
            bar.set_message(format!("{} {}", one_line(&case.id, 60), case.verdict.status));
        });
        bar.finish_and_clear();
        let (variants, stopper) = ran?;
        if let Some(path) = &self.junit {
            junit::write(path, &variants)?;
        }
        let failure = stopper.or_else(|| self.failure(&variants));
        let report = self.report(context, &dataset, &variants, began);
        context.show(&Both(&report, context.summary(failure.as_ref(), "passed")), || describe(&variants))?;
        Ok(match failure {
            Some(error) => context.complain(&error),
            None if report.regressed && !self.allow_regressions => Exit::Refused,
            None => Exit::Success,
        })
    }

    fn failure(&self, variants: &[VariantResult]) -> Option<Error> {
        let below = |variant: &&VariantResult| self.live && self.min_score.is_some_and(|least| variant.score() < least);
        if let Some(variant) = variants.iter().find(below) {
            let message =
                format!("{} scored {:.4}, below --min-score {}", variant.harness, variant.score(), self.min_score?);
            return Some(Error::new(Code::CheckFailed, message).hint("The report gives each failure's reason."));
        }
        let variant = variants.iter().find(|variant| variant.status() == Grade::Error)?;
        let mut problems = variant.cases.iter().filter_map(|case| case.problem.as_ref());
        let message =
            format!("{} has tasks with an error, an abstention or no criterion, or passed none", variant.harness);
        let error = Error::new(Code::CheckFailed, message);
        Some(match problems.find(|problem| !problem.remedies.is_empty()) {
            Some(problem) => Error { remedies: problem.remedies.clone(), ..error },
            None => error.hint("The report gives each task's reason."),
        })
    }

    fn report<'a>(
        &'a self,
        context: &Context,
        dataset: &'a Dataset,
        variants: &'a [VariantResult],
        began: Instant,
    ) -> Report<'a> {
        let (baseline, count) = (&variants[0], |split| dataset.cases.iter().filter(|case| case.split == split).count());
        let best = variants.iter().rev().max_by(|a, b| a.score().total_cmp(&b.score()));
        let regressed: Vec<_> = variants
            .iter()
            .filter(|variant| !variant.regressions(baseline).is_empty())
            .map(|variant| variant.harness.as_str())
            .collect();
        Report {
            tasks_file: &self.tasks,
            tasks_hash: &dataset.digest,
            task_metadata: &dataset.metadata,
            split: &self.split,
            task_count: baseline.cases.len(),
            split_counts: [
                ("held-in", count(Split::HeldIn)),
                ("held-out", count(Split::HeldOut)),
                ("all", dataset.cases.len()),
            ]
            .into(),
            live: self.live,
            duration_seconds: began.elapsed().as_millis() as f64 / 1e3,
            baseline: &baseline.harness,
            best: best.map(|variant| variant.harness.as_str()),
            regressed: !regressed.is_empty(),
            regressed_variants: regressed,
            variants: variants.iter().map(|variant| VariantView::of(context, variant, baseline)).collect(),
        }
    }
}

#[derive(Serialize)]
struct Report<'a> {
    /// It comes first, since a report in the workspace is known by it.
    tasks_file: &'a Path,
    tasks_hash: &'a str,
    task_metadata: &'a Value,
    split: &'a str,
    task_count: usize,
    split_counts: BTreeMap<&'static str, usize>,
    live: bool,
    duration_seconds: f64,
    baseline: &'a str,
    best: Option<&'a str>,
    regressed: bool,
    regressed_variants: Vec<&'a str>,
    variants: Vec<VariantView<'a>>,
}

fn describe(variants: &[VariantResult]) -> String {
    let known = |amount: Option<String>| amount.unwrap_or("unknown".into());
    let summary = variants.iter().map(|variant| {
        let (spend, reused) =
            (variant.spend(), variant.cases.iter().filter(|case| case.recovery == Some("reused")).count());
        [
            variant.harness.clone(),
            variant.status().to_string(),
            format!("{:.2} ({}/{})", variant.score(), variant.count(Grade::Passed), variant.cases.len()),
            reused.to_string(),
            known(spend.tokens().map(|tokens| tokens.to_string())),
            known(spend.cost.map(|cost| format!("${:.4}", Money::dollars(cost)))),
            text::list_some(&variant.regressions(&variants[0]), 10),
        ]
    });
    let misses = variants.iter().flat_map(|variant| {
        let missed = variant.cases.iter().filter(|case| !matches!(case.verdict.status, Grade::Passed | Grade::Skipped));
        missed.map(|case| {
            [variant.harness.clone(), case.id.clone(), case.verdict.status.to_string(), case.verdict.reason.clone()]
        })
    });
    let is_dry = variants.iter().all(|variant| variant.status() == Grade::Skipped);
    table(["HARNESS", "STATUS", "SCORE", "REUSED", "TOKENS", "COST", "REGRESSIONS"], summary, "")
        + "\n"
        + &table(
            ["HARNESS", "TASK", "STATUS", "REASON"],
            misses,
            if is_dry { "The files are valid. Add --live to run the cases." } else { "" },
        )
}
