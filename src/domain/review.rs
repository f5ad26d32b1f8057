//! A reviewer's verdict, which is one line of its reply.

use serde::Deserialize;
use serde_json::Value;

const MARK: &str = "SUPERQODE_REVIEW:";
pub const DEMAND: &str = "You are the reviewer, and change nothing. End your reply with one line of this form, where the \
    verdict is \"approved\" or \"changes_requested\":\nSUPERQODE_REVIEW: {\"verdict\": \"approved\", \"summary\": \"…\", \"issues\": []}";

#[derive(Debug, PartialEq, Deserialize)]
pub struct Review {
    pub verdict: String,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub issues: Vec<Value>,
}

impl Review {
    /// A reply may quote a verdict from the files that it reviews, so any refusal outweighs an approval.
    pub fn in_reply(reply: &str) -> Result<Self, String> {
        let mut reviews = Vec::new();
        for json in reply.lines().filter_map(|line| line.trim().trim_matches('`').strip_prefix(MARK)) {
            let mut review: Self = serde_json::from_str(json).map_err(|cause| cause.to_string())?;
            review.verdict = review.verdict.to_lowercase().replace('-', "_");
            if !review.approves() && review.verdict != "changes_requested" {
                return Err(format!("`{}` is no verdict", review.verdict));
            }
            reviews.push(review);
        }
        reviews.into_iter().min_by_key(Self::approves).ok_or_else(|| "the reply has no such line".into())
    }

    pub fn approves(&self) -> bool {
        self.verdict == "approved"
    }

    pub fn objections(&self) -> String {
        let issues: Vec<_> =
            self.issues.iter().map(|issue| issue.as_str().map_or_else(|| issue.to_string(), str::to_owned)).collect();
        if issues.is_empty() { self.summary.clone() } else { issues.join("; ") }
    }
}
