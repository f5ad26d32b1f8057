//! What a case's reply must be, as its file says it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    matching::composed,
    numbers,
    template::Filler,
    written::{CaseSpec, Evaluator, Flaw, Judge, beside},
};
use crate::{config::document::Strings, domain::text, os::files, workspace};

const SCRIPTS: [&str; 6] = ["py", "sh", "js", "mjs", "rb", "pl"];
const USUAL_CHECK_SECONDS: f64 = 300.0;

#[derive(Clone)]
pub enum Criterion {
    Contains(Vec<String>),
    /// Any of these: a number that was not quoted stands both for its spelling and for its value.
    Equals(Vec<Value>),
    Matches(Vec<Regex>),
    Number {
        expected: f64,
        tolerance: f64,
    },
    Choice(char),
    AnyOf(Vec<String>),
    Decision(Map<String, Value>),
    Check(Check),
    Python(String),
    Judge(Box<Judge>),
}

#[derive(Clone)]
pub struct Check {
    pub line: String,
    pub variables: Vec<(String, String)>,
    pub timeout: Duration,
}

impl Check {
    /// The files outside the workspace that its line runs. Those inside count with the workspace.
    pub fn scripts(&self, workspace: &Path) -> Vec<PathBuf> {
        let words = self.line.split(|letter: char| letter.is_whitespace() || "'\";<>|&()=".contains(letter));
        let is_script = |file: &PathBuf| {
            let is_source = file.extension().is_some_and(|kind| SCRIPTS.iter().any(|known| kind == *known));
            file.is_file() && (is_source || rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok())
        };
        let named = words.filter(|word| word.contains('/')).map(|word| workspace::normalize(&workspace.join(word)));
        named.filter(|file| !file.starts_with(workspace)).filter(is_script).collect()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LongNumber {
    value: Value,
    tolerance: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LongCheck {
    command: String,
    timeout: Option<f64>,
}

fn texts(key: &'static str, Strings(texts): Strings) -> Result<Vec<String>, Flaw> {
    if texts.is_empty() || texts.iter().any(String::is_empty) {
        return Err((key, "it is empty, so any reply would pass".to_owned()));
    }
    Ok(texts.iter().map(|text| composed(text)).collect())
}

impl Criterion {
    /// The ones that cost least come first. `unquoted` is `expect_equals` before its spelling was kept.
    pub(super) fn all_of(
        spec: &CaseSpec,
        unquoted: &Value,
        dir: &Path,
        filler: Option<&Filler>,
    ) -> Result<Vec<Self>, Flaw> {
        let mut criteria = Vec::new();
        if let Some(expected) = spec.expect_contains.clone() {
            criteria.push(Self::Contains(texts("expect_contains", expected)?));
        }
        if let Some(expected) = spec.expect_equals.clone() {
            let as_value = (unquoted.is_number() || unquoted.is_boolean()).then(|| unquoted.clone());
            criteria.push(Self::Equals([expected].into_iter().chain(as_value).collect()));
        }
        if let Some(patterns) = spec.expect_regex.clone() {
            let compiled =
                texts("expect_regex", patterns)?.iter().map(|pattern| Regex::new(pattern)).collect::<Result<_, _>>();
            criteria.push(Self::Matches(compiled.map_err(|cause| ("expect_regex", cause.to_string()))?));
        }
        if let Some(written) = &spec.expect_number {
            criteria.push(Self::number(written, spec.tolerance).map_err(|problem| ("expect_number", problem))?);
        }
        if let Some(written) = &spec.expect_choice {
            criteria.push(
                Self::choice(written)
                    .ok_or(("expect_choice", format!("{written} is neither a letter nor an index from 0")))?,
            );
        }
        if let Some(targets) = spec.expect_any.clone() {
            criteria.push(Self::AnyOf(texts("expect_any", targets)?));
        }
        criteria.extend(spec.evaluator.as_ref().map(Self::evaluator).transpose()?);
        if let Some(python) = &spec.python {
            let is_file = python.ends_with(".py") && !python.contains('\n');
            let source = if is_file { files::read_source(&beside(dir, Path::new(python))) } else { Ok(python.clone()) };
            criteria.push(Self::Python(source.map_err(|error| ("python", error.message))?));
        }
        if let Some(written) = &spec.check {
            criteria.push(Self::check(written, filler).map_err(|problem| ("check", problem))?);
        }
        if spec.judge.as_ref().and_then(|judge| judge.scale).is_some_and(|[lowest, highest]| lowest >= highest) {
            return Err(("judge", "its `scale` is the lowest score and then the highest, such as [1, 10]".into()));
        }
        criteria.extend(spec.judge.clone().map(Box::new).map(Self::Judge));
        Ok(criteria)
    }

    fn number(written: &Value, tolerance: Option<f64>) -> Result<Self, String> {
        let long = match written {
            Value::Object(_) => LongNumber::deserialize(written).map_err(|cause| cause.to_string())?,
            value => LongNumber { value: value.clone(), tolerance: None },
        };
        let spelled = long.value.as_str().map_or_else(|| long.value.to_string(), str::to_owned);
        let expected = numbers::only_in(&spelled)
            .ok_or_else(|| format!("{:?} is not one number, such as 1,234.5", text::abbreviate(&spelled, 80)))?;
        Ok(Self::Number { expected, tolerance: long.tolerance.or(tolerance).unwrap_or(0.0).abs() })
    }

    fn choice(written: &Value) -> Option<Self> {
        let spelled = written
            .as_str()
            .map_or_else(|| written.to_string(), |text| text.trim().trim_matches(['(', ')']).to_owned());
        let letter = match spelled.parse::<usize>() {
            Ok(index) => ('A'..='Z').nth(index)?,
            Err(_) => spelled.parse::<char>().ok().filter(char::is_ascii_alphabetic)?,
        };
        Some(Self::Choice(letter.to_ascii_uppercase()))
    }

    fn check(written: &Value, filler: Option<&Filler>) -> Result<Self, String> {
        let long = match written {
            Value::String(command) => LongCheck { command: command.clone(), timeout: None },
            other => LongCheck::deserialize(other).map_err(|cause| cause.to_string())?,
        };
        let seconds =
            Some(long.timeout.unwrap_or(USUAL_CHECK_SECONDS)).filter(|seconds| *seconds > 0.0 && *seconds <= 1e6);
        let timeout = Duration::from_secs_f64(seconds.ok_or("its timeout is seconds, above 0 and up to 1000000")?);
        let (line, variables) =
            filler.map_or(Ok((long.command.clone(), Vec::new())), |filler| filler.command(&long.command))?;
        Ok(Self::Check(Check { line, variables, timeout }))
    }

    fn evaluator(evaluator: &Evaluator) -> Result<Self, Flaw> {
        match (evaluator.kind.as_str(), &evaluator.expected) {
            ("contains", expected) => {
                let expected = Strings::deserialize(expected).map_err(|cause| ("evaluator", cause.to_string()))?;
                Ok(Self::Contains(texts("evaluator", expected)?))
            }
            ("decision", Value::Object(expected)) if !expected.is_empty() => Ok(Self::Decision(expected.clone())),
            ("decision", _) => Err(("evaluator", "`expected` must map at least one key to its value".into())),
            (other, _) => Err(("evaluator", text::unknown("evaluator type", other, &["contains", "decision"]))),
        }
    }
}
