//! One call as a trace shows it.

use serde::Serialize;
use serde_json::Value;

use crate::{
    domain::{
        CallId, Result, TaskId, Time,
        call::{Call, CallKind, CallStatus, Origin},
        text,
        tool_result::ToolResult,
    },
    os::secrets,
};

/// Characters.
const SHOWN: usize = 600;

#[derive(Serialize)]
pub struct Step {
    pub task_id: TaskId,
    pub invocation_id: CallId,
    pub line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    pub tool: String,
    pub arguments: Value,
    pub status: CallStatus,
    pub origin: Origin,
    pub replay_safe: bool,
    pub error: Option<String>,
    pub attempt: u32,
    pub started_at: Time,
    pub duration_ms: Option<f64>,
    pub result_bytes: usize,
    /// The start of it.
    #[serde(skip)]
    pub result: String,
}

impl Step {
    /// Unless it `is_whole`, long arguments are cut to what a row or a page can show.
    pub fn of(call: &Call, is_whole: bool) -> Result<Self> {
        let result = match (call.shown_result(), call.request.kind) {
            (None, _) => String::new(),
            (Some(stored), CallKind::Tool) => stored.read::<ToolResult>()?.output,
            (Some(stored), _) => stored.json().to_owned(),
        };
        let error = call.shown_failure().map(|failure| failure.to_string());
        let error = error.or_else(|| call.notes.raises_cancellation.then(|| "the order was cancelled".into()));
        let mut arguments = secrets::redact_json(call.shown_arguments());
        if !is_whole && text::json_size(&arguments) > SHOWN {
            arguments = text::abbreviate(&arguments.to_string(), SHOWN).into();
        }
        Ok(Self {
            task_id: call.place.task_id.clone(),
            invocation_id: call.id.clone(),
            line: call.request.line,
            file: call.request.file.clone(),
            caller: call.request.caller.clone(),
            tool: call.label(),
            arguments,
            status: call.status(),
            origin: call.origin(),
            replay_safe: call.is_replay_safe(),
            error: error.as_deref().map(secrets::redact),
            attempt: call.progress.stamp().attempt,
            started_at: call.started_at(),
            duration_ms: call.own_end().map(|end| ((end - call.started_at()).max(0.0) * 1e5).round() / 100.0),
            result_bytes: call.result_bytes(),
            result: text::abbreviate(&secrets::redact(&text::abbreviate(&result, 2 * SHOWN)), SHOWN).into_owned(),
        })
    }

    /// Its line, with the file if that is an imported one, and the caller if it is in a function.
    pub fn place(&self) -> String {
        let file = self.file.as_ref().map_or(String::new(), |file| format!("{file}:"));
        let caller = self.caller.as_ref().map_or(String::new(), |caller| format!(" from {caller}"));
        format!("{file}{}{caller}", self.line)
    }

    pub fn fate(&self) -> &'static str {
        if self.status == CallStatus::Completed { self.origin.name() } else { self.status.name() }
    }

    pub fn duration(&self) -> String {
        self.duration_ms.map_or("-".into(), |milliseconds| format!("{milliseconds:.1} ms"))
    }
}
