//! Applying a case's criteria to its reply.

use serde_json::Value;

use super::{
    criteria::Criterion,
    extraction,
    graders::Bench,
    matching::composed,
    numbers,
    verdict::{Grade, Reply, Verdict},
};
use crate::domain::{Result, text};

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
    let mut reply = reply.clone();
    if bench.case.extracts_code {
        reply.text = extraction::code_in(&reply.text);
        reply.other_forms.clear();
    }
    let mut lowest: Option<f64> = None;
    for criterion in &bench.case.criteria {
        verdict = apply(criterion, bench, &reply)?;
        if verdict.status != Grade::Passed && verdict.score.is_none() {
            return Ok(verdict);
        }
        lowest = lowest.into_iter().chain(verdict.score).reduce(f64::min);
        if verdict.status != Grade::Passed {
            break;
        }
    }
    Ok(Verdict { score: lowest, ..verdict })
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
            let is_right = |given| numbers::is_within(given, *expected, *tolerance);
            let missed = match numbers::answer_in(&reply.text) {
                Some(given) if is_right(given.value) || is_right(given.unscaled) => None,
                Some(given) => Some(format!("expected {expected}, and the answer is {}", given.value)),
                None => Some(format!("expected {expected}, and no one number is the answer")),
            };
            reply.verdict("number", "expect_number", missed)
        }
        Criterion::Choice(expected) => {
            let missed = match extraction::choice_in(&reply.text) {
                Some(given) if given == *expected => None,
                Some(given) => Some(format!("expected {expected}, and the choice is {given}")),
                None => Some(format!("expected {expected}, and no one letter is chosen")),
            };
            reply.verdict("choice", "expect_choice", missed)
        }
        Criterion::AnyOf(targets) => {
            let is_given = targets.iter().any(|target| forms().any(|form| extraction::has_phrase(form, target)));
            reply.verdict(
                "any",
                "expect_any",
                (!is_given).then(|| format!("expected one of {}", text::list_some(targets, 10))),
            )
        }
        Criterion::Decision(expected) => match values().find(Value::is_object) {
            None => Verdict::new(Grade::Failed, "decision", "the reply is not a JSON object"),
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
        Criterion::Python(source) => bench.python(source, reply)?,
        Criterion::Judge(judge) => bench.judge(judge, reply)?,
    })
}
