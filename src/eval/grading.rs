//! A case's criteria, and the verdict that they give.

use std::{path::Path, time::Duration};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::process::Command;
use unicode_normalization::UnicodeNormalization;

use crate::{
    domain::{Code, Error, Remedy, Result, named_enum, text},
    os::{
        process::{self, Exit},
        secrets,
        stop::Stop,
    },
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(300);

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

pub enum Criterion {
    Contains(Vec<String>),
    Equals(Value),
    Matches(Vec<Regex>),
    Decision(Map<String, Value>),
    Check(String),
}

/// What a case answered.
pub struct Reply {
    /// A model's text; or what a program printed, followed by its value.
    pub text: String,
    /// Other forms of the same answer: a program's value alone, and its `output`.
    pub other_forms: Vec<String>,
}

/// An accent may be one character or two, depending on who saved the text.
pub fn composed(text: &str) -> String {
    text.nfc().collect()
}

impl Criterion {
    fn judge(&self, reply: &Reply, dir: &Path, stop: &Stop) -> Result<Verdict> {
        let whole: Vec<_> = [&reply.text].into_iter().chain(&reply.other_forms).map(|form| composed(form)).collect();
        let forms = || whole.iter().map(|form| form.trim());
        let verdict = |evaluator, key, missed: Option<String>| match missed {
            Some(missed) => Verdict::new(
                Grade::Failed,
                evaluator,
                format!("{missed}; the reply was {:?}", text::abbreviate(reply.text.trim(), 200)),
            ),
            None => Verdict::new(Grade::Passed, evaluator, format!("matched {key}")),
        };
        Ok(match self {
            Self::Contains(texts) => {
                let missing = texts.iter().find(|text| !whole.iter().any(|form| form.contains(text.as_str())));
                verdict("contains", "expect_contains", missing.map(|text| format!("missing expected text {text:?}")))
            }
            Self::Matches(patterns) => {
                let missing = patterns.iter().find(|pattern| !forms().any(|form| pattern.is_match(form)));
                verdict("regex", "expect_regex", missing.map(|pattern| format!("nothing matches /{pattern}/")))
            }
            Self::Equals(expected) => {
                let is_equal = |form: &str| {
                    expected.as_str().map_or_else(
                        || serde_json::from_str::<Value>(form).is_ok_and(|given| given == *expected),
                        |text| composed(text.trim()) == form,
                    )
                };
                verdict(
                    "equals",
                    "expect_equals",
                    (!forms().any(is_equal)).then(|| format!("expected exactly {expected}")),
                )
            }
            Self::Decision(expected) => match forms()
                .find_map(|form| serde_json::from_str::<Map<String, Value>>(form).ok())
                .map(Value::Object)
            {
                None => Verdict::new(Grade::Error, "decision", "the reply is not a JSON object"),
                Some(given) if given["status"] == "abstain" => {
                    Verdict::new(Grade::Abstained, "decision", "the reply abstains")
                }
                Some(given) => {
                    let outputs = given.get("outputs").filter(|outputs| outputs.is_object()).unwrap_or(&given);
                    let wrong = expected.iter().find(|(key, value)| outputs.get(key) != Some(value));
                    verdict("decision", "the decision", wrong.map(|(key, value)| format!("`{key}` should be {value}")))
                }
            },
            Self::Check(line) => check(line, reply, dir, stop)?,
        })
    }
}

/// Every criterion must pass. An `Err` is no verdict on the reply: the check itself could not be made.
pub fn grade(criteria: &[Criterion], reply: &Reply, dir: &Path, stop: &Stop) -> Result<Verdict> {
    let mut verdict = Verdict::new(Grade::Ungraded, "none", "the task has no criterion");
    for criterion in criteria {
        verdict = criterion.judge(reply, dir, stop)?;
        if verdict.status != Grade::Passed {
            break;
        }
    }
    Ok(verdict)
}

fn check(line: &str, reply: &Reply, dir: &Path, stop: &Stop) -> Result<Verdict> {
    let broken =
        |cause: String| Error::new(Code::CheckFailed, format!("the check `{line}` {cause}")).remedy(Remedy::FixCheck);
    let mut command = Command::new("sh");
    let finished = process::run(
        command.args(["-c", line]).current_dir(dir),
        reply.text.as_bytes(),
        CHECK_TIMEOUT,
        500,
        &stop.watch(),
    );
    let finished = finished.map_err(|cause| broken(format!("did not start: {cause}")))?;
    let said = [finished.stdout.trim(), finished.stderr.trim()].join(" ");
    match finished.exit {
        Exit::Code(0) => Ok(Verdict::new(Grade::Passed, "check", "the check passed")),
        Exit::Code(126 | 127) => Err(broken(format!("cannot be run: {}", said.trim()))),
        Exit::Code(code) => Ok(Verdict::new(
            Grade::Failed,
            "check",
            format!("the check `{line}` exited with {code}. {}", said.trim()).trim_end(),
        )),
        Exit::TimedOut => Err(broken(format!("ran for over {CHECK_TIMEOUT:?}"))),
        Exit::Stopped | Exit::Overflowed => Err(stop.reason()),
    }
}
