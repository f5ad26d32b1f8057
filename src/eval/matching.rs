//! What all that compare a reply with a text share.

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

/// An accent may be one character or two, depending on who saved the text.
pub fn composed(text: &str) -> String {
    text.nfc().collect()
}

pub(super) fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
