//! A job's name in its store.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobKey(String);

impl JobKey {
    /// For a command with no name of its own.
    pub fn of_command(identity: &Value) -> Self {
        Self(format!("run:{}", text::json_digest(identity)))
    }

    pub fn of_id(id: &str) -> Self {
        Self(format!("id:{id}"))
    }

    pub fn of_schedule(name: &str) -> Self {
        Self(format!("schedule:{name}"))
    }

    pub fn of_delivery(webhook: &str, id: &str) -> Self {
        Self(format!("webhook:{webhook}/{id}"))
    }

    /// `key` is the idempotency key of the parent's call, which lasts through retries and forks.
    pub fn of_child(key: &str) -> Self {
        Self(format!("child:{key}"))
    }

    /// Where a removed schedule's run waits while this job has an unsettled one of another scope.
    pub fn in_scope(&self, scope: Option<&str>) -> Self {
        Self::of_command(&json!([self, scope]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn given_id(&self) -> Option<&str> {
        self.0.strip_prefix("id:")
    }

    pub fn schedule(&self) -> Option<&str> {
        self.0.strip_prefix("schedule:")
    }

    /// Whether it has a name of its own, and not a digest. Two such jobs are never one in disguise.
    pub fn is_named(&self) -> bool {
        !self.0.starts_with("run:")
    }

    /// What names it outside its store.
    pub fn name_in(&self, repo: &Path) -> String {
        text::sha256(text::to_json(&(repo, self)))
    }
}
