//! Numbers as people and models write them, and values compared by what they mean.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let digits = r"(?:[0-9]{1,3}(?:[,\u{a0}\u{202f}][0-9]{3})+\b|[0-9]+)(?:\.[0-9]+)?|\B\.[0-9]+";
    // A dash after a word or a digit is a hyphen or a range.
    let pattern = format!(
        r"(?<minus>\B[-−])?\\?[$€£]?(?<digits>{digits})(?<exponent>[eE][-+]?[0-9]+)?(?:/(?<below>[1-9][0-9]*))?"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});
static FRACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\[dt]?frac\{([0-9]+)\}\{([0-9]+)\}").expect("the pattern is valid"));

fn without_latex(text: &str) -> String {
    FRACTION.replace_all(text, "$1/$2").replace("{,}", ",").replace(r"\,", ",").replace(r",\!", ",")
}

fn value_of(found: &Captures) -> Option<f64> {
    let digits: String = found["digits"].chars().filter(|digit| digit.is_ascii_digit() || *digit == '.').collect();
    let size: f64 =
        format!("{digits}{}", found.name("exponent").map_or("", |exponent| exponent.as_str())).parse().ok()?;
    let below: f64 = found.name("below").map_or(Ok(1.0), |below| below.as_str().parse()).ok()?;
    Some(if found.name("minus").is_some() { -size } else { size } / below).filter(|number| number.is_finite())
}

pub fn last_in(text: &str) -> Option<f64> {
    value_of(&NUMBER.captures_iter(&without_latex(text)).last()?)
}

/// The text is one number and nothing else. So `1,5` is refused, and not taken for 5.
pub fn only_in(text: &str) -> Option<f64> {
    let plain = without_latex(text.trim().trim_end_matches(['%', '.']));
    value_of(&NUMBER.captures(&plain).filter(|found| found[0].len() == plain.len())?)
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
        (Value::String(a), Value::String(b)) => super::criteria::composed(a) == super::criteria::composed(b),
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
    fn the_last_number_is_read_however_it_is_written() {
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
        ] {
            assert_eq!(last_in(text), Some(number), "{text}");
        }
        assert_eq!([" 2,125\r", "1,5", "", "about 3"].map(only_in), [Some(2125.0), None, None, None]);
    }
}
