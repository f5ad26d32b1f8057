//! What a task printed.

use serde::Serialize;

use crate::domain::{
    TaskId, Time,
    log::{Channel, LogEntry},
};

#[derive(Serialize, schemars::JsonSchema)]
pub struct LogView {
    task_id: TaskId,
    stream: Channel,
    created_at: Time,
    text: String,
}

impl LogView {
    pub fn of(task_id: &TaskId, entry: LogEntry) -> Self {
        Self { task_id: task_id.clone(), stream: entry.channel, created_at: entry.at, text: entry.text }
    }
}
