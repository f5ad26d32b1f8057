//! A report read back, from the store or from a file. Tables, pages and comparisons are all made from this.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    cli::{Context, arguments, output::table},
    domain::{Code, Error, Result},
    eval::{
        grading::Grade,
        scorecard,
        statistics::{Difference, Estimate, Tallies},
        variant_name,
    },
};

const LARGEST_REPORT: usize = 1 << 30;

/// The fields with defaults are those that a report of format 1 lacks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub run_id: Option<String>,
    pub tasks_file: String,
    pub task_count: usize,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Variant {
    pub harness: String,
    #[serde(default)]
    pub model: String,
    pub status: Grade,
    pub score: f64,
    pub stderr: Option<f64>,
    pub interval: Option<[f64; 2]>,
    #[serde(default)]
    pub pass_at_k: std::collections::BTreeMap<String, f64>,
    pub passed: usize,
    pub errors: usize,
    pub total_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub difference: Option<Difference>,
    #[serde(default)]
    pub against: String,
    pub regressed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Trial>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub id: String,
    pub repeat: Option<u32>,
    pub status: Grade,
    pub reason: String,
    #[serde(default)]
    pub prompt: String,
    #[serde(default)]
    pub reply: String,
    #[serde(default)]
    pub reply_reused: bool,
    pub recovery: Option<String>,
}

/// The report that `typed` names: a file that `--json` wrote, a run's id, or `last`.
pub fn load(context: &Context, typed: &str) -> Result<Value> {
    if Path::new(typed).is_file() || typed.ends_with(".json") {
        return arguments::json_file(Path::new(typed), LARGEST_REPORT);
    }
    context.store()?.evaluation(typed)?.read()
}

impl Record {
    pub fn of(report: &Value) -> Result<Self> {
        let record = Self::deserialize(report).map_err(|cause| cause.to_string());
        record
            .and_then(|record| if record.variants.is_empty() { Err("it has no variant".into()) } else { Ok(record) })
            .map_err(|cause| {
                Error::new(Code::InvalidInput, format!("that is not an evaluation's report: {cause}"))
                    .hint("Name a run, or a file that --json wrote.")
            })
    }

    /// The variant with that name, or else with that model or that harness, or else the first.
    pub fn counterpart(&self, harness: &str, model: &str) -> &Variant {
        let likeness = |variant: &&Variant| (variant.model == model, variant.harness == harness);
        self.variants.iter().rev().max_by_key(likeness).expect("a record has a variant")
    }

    /// Cases are paired by id, which by default is a row's number. New words may be a new prompt, or another question.
    pub fn warn_if_reworded(&self, earlier: &Self) {
        let prompts: std::collections::HashMap<_, _> =
            earlier.variants[0].tasks.iter().map(|trial| (&trial.id, &trial.prompt)).collect();
        let is_reworded =
            |trial: &&Trial| prompts.get(&trial.id).is_some_and(|then| !then.is_empty() && **then != trial.prompt);
        let reworded: std::collections::BTreeSet<_> =
            self.variants[0].tasks.iter().filter(is_reworded).map(|trial| &trial.id).collect();
        if !reworded.is_empty() {
            tracing::warn!(
                "{} cases have other prompts than the cases that they are compared with. If rows have moved, give each case an `id`",
                reworded.len()
            );
        }
    }

    pub fn table(&self) -> String {
        let row = |variant: &Variant| {
            let reused =
                variant.tasks.iter().filter(|trial| trial.reply_reused || trial.recovery.as_deref() == Some("reused"));
            let best_of = variant.pass_at_k.len();
            [
                variant.name(),
                if variant.regressed { "regressed".into() } else { variant.status.to_string() },
                format!("{:.3}", variant.score),
                variant.stderr.map_or("-".into(), |stderr| format!("{stderr:.3}")),
                variant.interval.map_or("-".into(), |[low, high]| format!("{low:.3} to {high:.3}")),
                variant
                    .pass_at_k
                    .get(&best_of.to_string())
                    .map_or("-".into(), |chance| format!("{chance:.3} (k={best_of})")),
                variant.errors.to_string(),
                format!("{}/{}", reused.count(), variant.tasks.len()),
                variant.total_tokens.map_or("unknown".into(), |tokens| tokens.to_string()),
                variant.cost_usd.map_or("unknown".into(), |cost| format!("${cost:.4}")),
            ]
        };
        let heading =
            ["MODEL", "STATUS", "SCORE", "STDERR", "95% INTERVAL", "PASS@K", "ERRORS", "REUSED", "TOKENS", "COST"];
        table(heading, self.variants.iter().map(row), "") + &self.differences()
    }

    pub fn differences(&self) -> String {
        let line = |variant: &Variant| {
            Some(format!(
                "{} against {}: {}\n",
                variant.name(),
                variant.against,
                describe(variant.difference.as_ref()?)
            ))
        };
        self.variants.iter().filter_map(line).collect()
    }
}

impl Variant {
    pub fn name(&self) -> String {
        variant_name(&self.harness, &self.model)
    }

    pub fn tallies(&self) -> Tallies<'_> {
        scorecard::judged(self.tasks.iter().map(|trial| (trial.id.as_str(), trial.status)))
    }

    pub fn interval(&self) -> [f64; 2] {
        self.interval.unwrap_or_else(|| Estimate::of(&self.tallies()).interval)
    }
}

impl Trial {
    pub fn is_miss(&self) -> bool {
        !matches!(self.status, Grade::Passed | Grade::Skipped)
    }

    pub fn name(&self) -> String {
        self.repeat.filter(|repeat| *repeat > 1).map_or(self.id.clone(), |repeat| format!("{} #{repeat}", self.id))
    }
}

pub fn describe(Difference { mean, interval: [low, high], cases, .. }: &Difference) -> String {
    let meaning = if *high < 0.0 {
        "worse"
    } else if *low > 0.0 {
        "better"
    } else {
        "within noise"
    };
    format!("{mean:+.3} ({low:+.3} to {high:+.3}) over {cases} cases, {meaning}")
}
