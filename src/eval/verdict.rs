//! A reply, and the verdict on it.

use serde::{Deserialize, Serialize};

use crate::{domain::named_enum, os::secrets};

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
    /// From 0 to 1, where a grader gave a number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
}

impl Verdict {
    pub fn new(status: Grade, evaluator: &str, reason: impl AsRef<str>) -> Self {
        Self { status, evaluator: evaluator.into(), reason: secrets::redact_known(reason.as_ref()), score: None }
    }

    pub fn points(&self) -> f64 {
        self.score.unwrap_or(f64::from(u8::from(self.status == Grade::Passed)))
    }
}

/// What a case answered.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    /// A model's last text; or what a program printed, followed by its value.
    pub text: String,
    /// Other forms of the same answer: a program's value alone, and its `output`.
    pub other_forms: Vec<String>,
    /// To the turns before the last.
    pub earlier: Vec<String>,
}
