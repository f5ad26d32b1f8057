//! The verdict on a reply.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    criteria::{Criterion, composed},
    graders::Bench,
    numbers,
};
use crate::{
    domain::{Result, named_enum, text},
    os::secrets,
};

named_enum! {
    #[derive(Default)]
    Grade {
        Passed = "passed",
        Failed = "failed",
        Abstained = "abstained",
        Error = "error",
        Ungraded = "ungraded",
        #[default]
        Skipped = "skipped",
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Verdict {
    pub status: Grade,
    pub evaluator: String,
    pub reason: String,
}

impl Verdict {
    pub fn new(status: Grade, evaluator: &str, reason: impl AsRef<str>) -> Self {
        Self { status, evaluator: evaluator.into(), reason: secrets::redact_known(reason.as_ref()) }
    }
}

/// What a case answered.
pub struct Reply {
    /// A model's text; or what a program printed, followed by its value.
    pub text: String,
    /// Other forms of the same answer: a program's value alone, and its `output`.
    pub other_forms: Vec<String>,
}

impl Reply {
    fn verdict(&self, evaluator: &str, key: &str, missed: Option<String>) -> Verdict {
        let Some(missed) = missed else { return Verdict::new(Grade::Passed, evaluator, format!("matched {key}")) };
        Verdict::new(
            Grade::Failed,
            evaluator,
            format!("{missed}; the reply was {:?}", text::abbreviate(self.text.trim(), 200)),
        )
    }
}

/// Every criterion must pass. An `Err` is no verdict on the reply: a grader broke.
pub fn grade(bench: &Bench, reply: &Reply) -> Result<Verdict> {
    let mut verdict = Verdict::new(Grade::Ungraded, "none", "the task has no criterion");
    for criterion in &bench.case.criteria {
        verdict = apply(criterion, bench, reply)?;
        if verdict.status != Grade::Passed {
            break;
        }
    }
    Ok(verdict)
}

fn apply(criterion: &Criterion, bench: &Bench, reply: &Reply) -> Result<Verdict> {
    let whole: Vec<_> = [&reply.text].into_iter().chain(&reply.other_forms).map(|form| composed(form)).collect();
    let forms = || whole.iter().map(|form| form.trim());
    let values = || forms().filter_map(|form| serde_json::from_str::<Value>(text::unfenced(form)).ok());
    Ok(match criterion {
        Criterion::Contains(texts) => {
            let missing = texts.iter().find(|text| !whole.iter().any(|form| form.contains(text.as_str())));
            reply.verdict("contains", "expect_contains", missing.map(|text| format!("missing expected text {text:?}")))
        }
        Criterion::Matches(patterns) => {
            let missing = patterns.iter().find(|pattern| !forms().any(|form| pattern.is_match(form)));
            reply.verdict("regex", "expect_regex", missing.map(|pattern| format!("nothing matches /{pattern}/")))
        }
        Criterion::Equals(accepted) => {
            let is_given = |expected: &Value| match expected.as_str() {
                Some(text) => forms().any(|form| form == composed(text.trim())),
                None => values().any(|given| numbers::mean_the_same(&given, expected)),
            };
            reply.verdict(
                "equals",
                "expect_equals",
                (!accepted.iter().any(is_given)).then(|| format!("expected exactly {}", accepted[0])),
            )
        }
        Criterion::Number { expected, tolerance } => {
            let missed = match numbers::last_in(&reply.text) {
                Some(given) if numbers::is_within(given, *expected, *tolerance) => None,
                Some(given) => Some(format!("expected {expected}, and the last number is {given}")),
                None => Some(format!("expected {expected}, and there is no number")),
            };
            reply.verdict("number", "expect_number", missed)
        }
        Criterion::Decision(expected) => match values().find(Value::is_object) {
            None => Verdict::new(Grade::Error, "decision", "the reply is not a JSON object"),
            Some(given) if given["status"] == "abstain" => {
                Verdict::new(Grade::Abstained, "decision", "the reply abstains")
            }
            Some(given) => {
                let outputs = given.get("outputs").filter(|outputs| outputs.is_object()).unwrap_or(&given);
                let wrong = expected
                    .iter()
                    .find(|(key, value)| !outputs.get(key).is_some_and(|given| numbers::mean_the_same(given, value)));
                reply.verdict(
                    "decision",
                    "the decision",
                    wrong.map(|(key, value)| format!("`{key}` should be {value}")),
                )
            }
        },
        Criterion::Check(check) => bench.check(check, &reply.text)?,
        Criterion::Python(source) => bench.python(source, &reply.text)?,
        Criterion::Judge(judge) => bench.judge(judge, &reply.text)?,
    })
}
