//! What one case came to. It is stored as the result of its task.

use super::dataset::Work;
use serde::{Deserialize, Serialize};

use super::{
    dataset::Case,
    verdict::{Grade, Verdict},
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
    /// `Case::content_digest`, which the results of format 2 lack.
    #[serde(default)]
    pub content_digest: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_replies: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolUse>,
    /// What it changed in its worktree.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub diff: String,
    #[serde(skip)]
    pub identity: String,
    #[serde(skip)]
    pub tags: Vec<String>,
    #[serde(skip)]
    pub repeat: u32,
    #[serde(skip)]
    pub prompt: String,
    #[serde(skip)]
    pub recovery: Option<&'static str>,
    #[serde(skip)]
    pub problem: Option<Error>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolUse {
    pub tool: String,
    /// As JSON. It and the output are cut, if they are long.
    pub arguments: String,
    pub success: bool,
    pub output: String,
}

impl CaseResult {
    /// With what the store leaves out, since the case itself says it.
    pub fn of(self, case: &Case) -> Self {
        let prompt =
            if let Work::Prompt(prompt) = &case.work { prompt.shown(&self.earlier_replies) } else { String::new() };
        Self {
            id: case.id.clone(),
            repeat: case.repeat,
            prompt,
            identity: case.identity.clone(),
            tags: case.tags.clone(),
            ..self
        }
    }

    pub fn skipped(case: &Case, reason: &str) -> Self {
        let verdict = Verdict::new(Grade::Skipped, "none", reason);
        Self {
            id: case.id.clone(),
            split: case.split.to_string(),
            digest: case.digest.clone(),
            content_digest: case.content_digest.clone(),
            verdict,
            ..Self::default()
        }
    }
}
