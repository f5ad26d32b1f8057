//! What one case came to. It is stored as the result of its task.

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
    #[serde(skip)]
    pub recovery: Option<&'static str>,
    #[serde(skip)]
    pub problem: Option<Error>,
}

impl CaseResult {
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
