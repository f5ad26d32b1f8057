//! Numbers as people and models write them, and values compared by what they mean.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{
    extraction,
    matching::{compiled, composed},
};

const DIGITS: &str =
    r"(?:[0-9]{1,3}(?:(?:,[0-9]{3})+|(?:[ \u{a0}\u{202f}\u{2009}][0-9]{3})+)(?-u:\b)|[0-9]+)(?:\.[0-9]+)?|\B\.[0-9]+";
const SCALES: [(&str, f64); 4] = [("thousand", 1e3), ("million", 1e6), ("billion", 1e9), ("trillion", 1e12)];

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    // A dash after a word or a digit is a hyphen or a range.
    let sign = r"(?<minus>\B[-−–])?\\?[$€£]?";
    let fraction = r"/(?<below>[1-9][0-9]*)| (?<part>[1-9][0-9]?)/(?<of>[1-9][0-9]*)";
    let power = r"(?:[eE]| ?(?:[×x*·]|\\times|\\cdot) ?10\^\{?)(?<exponent>[-−+]?[0-9]+)\}?";
    let raised = r"\^\{?(?<raised>-?[0-9]+)\}?|(?<symbol> ?(?:\\sqrt|\\pi|[√π]))";
    let scale = r" (?<scale>thousand|million|billion|trillion)\b";
    // The first two take what only looks like a number: a power, and the digit of `m2` or `CO2`.
    let others = r"\^\{?-?[0-9]+|[A-Za-z][0-9]+";
    compiled(&format!("{others}|{sign}(?<digits>{DIGITS})(?:{fraction}|{power}|{raised})?(?:{scale})?"))
});
static FRACTION: LazyLock<Regex> = LazyLock::new(|| compiled(r"\\[dt]?frac\{([0-9]+)\}\{([0-9]+)\}"));
static MIXED: LazyLock<Regex> = LazyLock::new(|| compiled(r"([0-9])(\\[dt]?frac)"));
/// The surest first. Each has what follows the mark.
static MARKS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"(?m)####[ \t*]*(\S?\S?[0-9][^\sA-Za-z]*)[ \t]*$",
        r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}",
        r"(?s)<answer>(.*?)</answer>",
        // The second branch takes a numbered list, which is no answer yet.
        r#"(?i)\banswer["* ]*(?:is\b|[:=])(?:[ :*]*\n\s*[0-9]+[.)] [a-z*]|[\s:*"]*((?:[^\n.]|\.[0-9])*))"#,
    ]
    .map(compiled)
});

fn without_latex(text: &str) -> String {
    let mixed = MIXED.replace_all(text, "$1 $2");
    FRACTION.replace_all(&mixed, "$1/$2").replace("{,}", ",").replace(r"\,", ",").replace(r",\!", ",")
}

/// A number, and the same without its word of scale: to "how many million?", `2.5 million` says 2.5.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Said {
    pub value: f64,
    pub unscaled: f64,
}

impl Said {
    const NO_ONE_NUMBER: Self = Self { value: f64::NAN, unscaled: f64::NAN };
}

fn value_of(found: Captures) -> Option<Said> {
    let part = |name: &str| found.name(name).map(|part| part.as_str());
    let number = |name: &str, otherwise: f64| part(name).map_or(Some(otherwise), |digits| digits.parse().ok());
    let digits: String = part("digits")?.chars().filter(|digit| digit.is_ascii_digit() || *digit == '.').collect();
    let whole: f64 = format!("{digits}e{}", part("exponent").unwrap_or("0").replace('−', "-")).parse().ok()?;
    // No expected number is ever equal to a root or a multiple of pi.
    if part("symbol").is_some() {
        return Some(Said::NO_ONE_NUMBER);
    }
    let size = whole.powf(number("raised", 1.0)?) / number("below", 1.0)? + number("part", 0.0)? / number("of", 1.0)?;
    let unscaled = if part("minus").is_some() { -size } else { size };
    let scale = SCALES.iter().find(|(word, _)| Some(*word) == part("scale")).map_or(1.0, |(_, scale)| *scale);
    unscaled.is_finite().then_some(Said { value: unscaled * scale, unscaled })
}

fn all_in(text: &str) -> impl Iterator<Item = Said> {
    NUMBER.captures_iter(text).filter_map(value_of)
}

/// The one that a reply marks as its answer, or else its last.
pub fn answer_in(reply: &str) -> Option<Said> {
    let reply = without_latex(extraction::without_thinking(reply));
    let marked =
        MARKS.iter().find_map(|mark| mark.captures_iter(&reply).filter_map(|it| marked_in(it.get(1)?.as_str())).last());
    marked.or_else(|| all_in(&reply).last()).filter(|said| !said.value.is_nan())
}

/// In the words after a mark: the number that they begin with, or else their last.
fn marked_in(words: &str) -> Option<Said> {
    static HEDGE: LazyLock<Regex> = LazyLock::new(|| compiled(r"[0-9] or [-$]*[0-9]"));
    // In `the answer is 3 + 4 = 7`, it follows the last `=`.
    let words = words.rsplit('=').next()?;
    let first = NUMBER.captures_iter(words).find(|found| found.name("digits").is_some())?;
    if HEDGE.find(words).is_some_and(|hedge| hedge.start() < first.get_match().end()) {
        return Some(Said::NO_ONE_NUMBER);
    }
    let lead = words[..first.get_match().start()].split_whitespace().filter(|word| word.contains(char::is_alphabetic));
    let is_at_the_start =
        lead.into_iter().all(|word| ["about", "approximately", "exactly", "therefore"].contains(&word));
    if is_at_the_start { value_of(first) } else { all_in(words).last() }
}

/// The text is one number and nothing else. So `1,5` is refused, and not taken for 5.
pub fn only_in(text: &str) -> Option<f64> {
    let plain = without_latex(text.trim().trim_end_matches(['%', '.']));
    Some(value_of(NUMBER.captures(&plain).filter(|found| found[0].len() == plain.len())?)?.value)
        .filter(|value| !value.is_nan())
}

pub fn is_within(given: f64, expected: f64, tolerance: f64) -> bool {
    (given - expected).abs() <= tolerance + expected.abs() * 4.0 * f64::EPSILON
}

/// `1`, `1.0` and `1e0` are one number, and the order of keys means nothing.
pub fn mean_the_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => match (a.as_i128(), b.as_i128()) {
            (Some(a), Some(b)) => a == b,
            _ => a == b || a.as_f64().is_some_and(|a| Some(a) == b.as_f64()),
        },
        (Value::String(a), Value::String(b)) => composed(a) == composed(b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| mean_the_same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| mean_the_same(a, b)))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answer_is_read_however_it_is_written() {
        for (text, number) in [
            ("3 + 4 = 7.", 7.0),
            ("She pays $1,234.50", 1234.5),
            ("It falls to -$5", -5.0),
            ("**−12**", -12.0),
            ("pages 3-4", 4.0),
            ("of 1,2,3", 3.0),
            ("about .5", 0.5),
            (r"\boxed{70{,}000}", 70_000.0),
            (r"\frac{3}{4}", 0.75),
            ("1.5e3 m", 1500.0),
            ("The answer is 18.\n\nShe earns that over 7 days.", 18.0),
            ("The answer is 3 + 4 = 7, as step 2 shows", 7.0),
            ("**Final answer:**\n$1,200 for 3 days", 1200.0),
            ("#### 1. Add\n5 and 6\n#### 11\nI hope that these 2 steps help", 11.0),
            ("#### 1. Add\nThat makes 11", 11.0),
            (r"\boxed{42} (see step 3)", 42.0),
            (r"\boxed{-\frac{1}{2}}", -0.5),
            (r"2\frac{1}{2}", 2.5),
            ("24 cm^2, or 24 m2 of CO2", 24.0),
            ("It costs 1 200 euros", 1200.0),
            ("It is –5", -5.0),
            ("2.5 million", 2.5e6),
            ("1 1/2 cups", 1.5),
            ("3 × 10^8", 3e8),
            (r"\boxed{2^{10}}", 1024.0),
            ("The answer is not 20; it is 18.", 18.0),
            ("<think>the answer is 20</think>It is 18.", 18.0),
            ("Answer: After 3 years, she has $450.", 450.0),
            ("Answer:\n1. She has 9 eggs.\n2. She earns $18.", 18.0),
            ("<answer>18</answer> Confidence: 95%", 18.0),
        ] {
            assert_eq!(answer_in(text).map(|said| said.value), Some(number), "{text}");
        }
        assert_eq!([r"\boxed{2\sqrt{3}}", r"\boxed{4\pi}", "The answer is 5 or 6."].map(answer_in), [None; 3]);
        assert_eq!([" 2,125\r", "1,5", "", "about 3"].map(only_in), [Some(2125.0), None, None, None]);
    }
}
