//! What a program's run came to. It is stored as the task's result, and scripts see it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::receipts::Composition;
use crate::domain::{Payload, Result, budget::Spend, named_enum};

/// What is known of a run however it ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunReport {
    pub stdout: String,
    pub stderr: String,
    pub program_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<crate::domain::task::Engine>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python_version: Option<String>,
    pub calls: u64,
    pub checkpointed: bool,
    pub printed_truncated: bool,
    pub usage: UsageReport,
    pub composition: Composition,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UsageReport {
    pub tokens_in: Option<u64>,
    pub tokens_out: Option<u64>,
    pub total_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub tool_calls: u64,
}

named_enum! {
    Recovery { Fresh = "fresh", Continued = "continued", Reused = "reused" }
}

/// What only a program that ran to its end has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Product {
    /// What it printed, then Python's `repr` of its value.
    pub output: String,
    pub value: Value,
    /// The value is what a plain script's last call happened to return, which Python would not print.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_incidental: bool,
    pub recovery: Recovery,
    pub output_truncated: bool,
    pub program_state: StoredValues,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredValues {
    /// What `store` publishes. Null deletes.
    pub writes: Map<String, Value>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ProgramResult {
    #[serde(flatten)]
    pub product: Product,
    #[serde(flatten)]
    pub report: RunReport,
}

impl ProgramResult {
    /// Each half is read apart, since `flatten` cannot read numbers of any precision.
    pub fn read(stored: &Payload) -> Result<Self> {
        Ok(Self { product: stored.read()?, report: stored.read()? })
    }
}

/// The fields that the results of a program's task and of a model's have in common.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct TaskOutput {
    pub output: String,
    pub value: Value,
    /// Only a program prints.
    #[serde(default)]
    pub stdout: String,
    /// What the stored replies that a model's task took had cost.
    pub reused: Option<Spend>,
    #[serde(default)]
    pub earlier_replies: Vec<String>,
}

impl TaskOutput {
    /// A task that was completed by hand has no output.
    pub fn read(stored: &Payload) -> Result<Self> {
        Ok(stored.read::<Option<Self>>()?.unwrap_or_default())
    }
}
