//! What one case came to. It is stored as the result of its task.

use super::dataset::Work;
use serde::{Deserialize, Serialize};

use super::{
    dataset::Case,
    grading::{Grade, Verdict},
};
use crate::domain::{Error, budget::Spend};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CaseResult {
    pub id: String,
    pub split: String,
    pub digest: String,
    pub verdict: Verdict,
    /// Over all its attempts.
    pub spend: Spend,
    pub seconds: f64,
    pub run_id: String,
    pub content_chars: usize,
    /// Its start, if it is long.
    #[serde(default)]
    pub reply: String,
    /// Whether the model's last reply was a stored one.
    #[serde(default)]
    pub is_reply_reused: bool,
    #[serde(skip)]
    pub repeat: u32,
    #[serde(skip)]
    pub prompt: String,
    #[serde(skip)]
    pub recovery: Option<&'static str>,
    #[serde(skip)]
    pub problem: Option<Error>,
}

impl CaseResult {
    /// With what the store leaves out, since the case itself says it.
    pub fn of(self, case: &Case) -> Self {
        let prompt = if let Work::Prompt { text, .. } = &case.work { text.clone() } else { String::new() };
        Self { repeat: case.repeat, prompt, ..self }
    }

    pub fn skipped(case: &Case, reason: &str) -> Self {
        let verdict = Verdict::new(Grade::Skipped, "none", reason);
        Self {
            id: case.id.clone(),
            split: case.split.to_string(),
            digest: case.digest.clone(),
            verdict,
            ..Self::default()
        }
    }
}
