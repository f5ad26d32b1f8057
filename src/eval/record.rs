//! A report read back, from the store or from a file. Tables, pages and comparisons are all made from this.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{Code, Error, Result},
    eval::{
        CaseResult, ToolUse,
        scorecard::{self, Mark},
        statistics::{Difference, Estimate, Tallies},
        variant_name,
        verdict::Grade,
    },
    views::columns::table,
};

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
    pub pass_at_k: BTreeMap<String, f64>,
    pub score_range: Option<[f64; 2]>,
    #[serde(default)]
    pub by_tag: BTreeMap<String, Group>,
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
pub struct Group {
    pub cases: usize,
    pub score: f64,
    pub stderr: Option<f64>,
    pub interval: [f64; 2],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub id: String,
    pub identity: Option<String>,
    pub score: f64,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub tool_calls: Vec<ToolUse>,
    #[serde(default)]
    pub diff: String,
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

    pub fn table(&self) -> String {
        let row = |variant: &Variant| {
            let reused =
                variant.tasks.iter().filter(|trial| trial.reply_reused || trial.recovery.as_deref() == Some("reused"));
            let best_of = variant.pass_at_k.len();
            [
                variant.name(),
                if variant.regressed { "regressed".into() } else { variant.status.to_string() },
                variant.shown_score(),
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
        table(heading, self.variants.iter().map(row), "") + &self.differences() + &self.groups()
    }

    pub fn groups(&self) -> String {
        let rows = self.variants.iter().flat_map(|variant| {
            variant.by_tag.iter().map(|(tag, Group { cases, score, interval: [low, high], .. })| {
                [
                    tag.clone(),
                    variant.name(),
                    cases.to_string(),
                    format!("{score:.3}"),
                    format!("{low:.3} to {high:.3}"),
                ]
            })
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by(|a, b| a[0].cmp(&b[0]));
        if rows.is_empty() {
            String::new()
        } else {
            format!("\n{}", table(["TAG", "MODEL", "CASES", "SCORE", "95% INTERVAL"], rows, ""))
        }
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
        scorecard::judged(self.tasks.iter().map(|trial| trial.mark(&trial.id)))
    }

    /// Under the ids that its cases have in a later run, as `ids_in` gives them.
    pub fn tallies_as<'a>(&self, ids: &HashMap<&str, &'a str>) -> Tallies<'a> {
        scorecard::judged(self.tasks.iter().filter_map(|trial| Some(trial.mark(ids.get(trial.id.as_str())?))))
    }

    /// Each case's id in a later run. A row is known by its content or, where that was corrected, by its prompt. Only a
    /// report that has no identities falls back on rows' numbers.
    pub fn ids_in<'a>(&self, later: impl Iterator<Item = Namesake<'a>>) -> HashMap<&str, &'a str> {
        let later: Vec<_> = later.collect();
        let mut ids = HashMap::new();
        let mut taken = HashSet::new();
        let ways: [for<'b> fn(&Namesake<'b>, bool) -> Option<&'b str>; 3] = [
            |case, _| case.identity,
            |case, _| {
                Some(case.prompt)
                    .filter(|prompt| !prompt.is_empty() && case.identity.is_none_or(|it| it.starts_with("row:")))
            },
            |case, lacks_identities| lacks_identities.then_some(case.id),
        ];
        let lacks_identities =
            self.tasks.iter().any(|trial| trial.identity.is_none()) || later.iter().any(|case| case.identity.is_none());
        for way in ways {
            let free = later.iter().filter(|case| !taken.contains(case.id));
            let by_key: HashMap<_, _> = free.filter_map(|case| Some((way(case, lacks_identities)?, case.id))).collect();
            for trial in &self.tasks {
                if !ids.contains_key(trial.id.as_str())
                    && let Some(id) = way(&Namesake::of(trial), lacks_identities).and_then(|key| by_key.get(key))
                    && taken.insert(*id)
                {
                    ids.insert(trial.id.as_str(), *id);
                }
            }
        }
        ids
    }

    pub fn shown_score(&self) -> String {
        match self.score_range {
            Some([low, high]) => format!("{:.3} (could be {low:.3} to {high:.3})", self.score),
            None => format!("{:.3}", self.score),
        }
    }

    pub fn interval(&self) -> [f64; 2] {
        self.interval.unwrap_or_else(|| Estimate::of(&self.tallies()).interval)
    }
}

/// What a case is known by in another run.
pub struct Namesake<'a> {
    id: &'a str,
    identity: Option<&'a str>,
    prompt: &'a str,
}

impl<'a> Namesake<'a> {
    pub fn of(trial: &'a Trial) -> Self {
        Self { id: &trial.id, identity: trial.identity.as_deref(), prompt: &trial.prompt }
    }

    pub fn of_result(case: &'a CaseResult) -> Self {
        Self { id: &case.id, identity: Some(&case.identity), prompt: &case.prompt }
    }
}

impl Trial {
    fn mark<'a>(&self, case: &'a str) -> Mark<'a> {
        Mark { case, grade: self.status, points: self.score }
    }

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
