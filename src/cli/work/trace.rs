use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::{OneOrder, journal::own_calls, trace_page};
use crate::{
    cli::{
        Context, Exit,
        output::{one_line, table},
    },
    domain::{
        CallId, Error, Result, TaskId, Time,
        call::{Call, CallStatus, Origin},
        task::parse_task_id,
    },
    os::secrets,
};

/// Show an order's calls in order: source line, arguments, duration, size, and how each was answered
#[derive(Args)]
pub struct Trace {
    #[command(flatten)]
    order: OneOrder,
    /// Only this task's
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
    /// Also write a self-contained page, with the program beside a timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Step {
    pub task_id: TaskId,
    pub invocation_id: CallId,
    pub line: u32,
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
}

impl Step {
    fn of(call: &Call) -> Self {
        let error = call.result.as_ref().filter(|_| !call.notes.withheld).and_then(|result| result["error"].as_str());
        Self {
            task_id: call.task_id.clone(),
            invocation_id: call.id.clone(),
            line: call.line,
            tool: call.label(),
            arguments: secrets::redact_json(call.shown_arguments()),
            status: call.status,
            origin: call.origin,
            replay_safe: call.replay_safe,
            error: error.map(secrets::redact),
            attempt: call.attempt,
            started_at: call.started_at,
            // A reconciled call ended when somebody said so.
            duration_ms: call
                .ended_at
                .filter(|_| call.origin != Origin::Reconciled)
                .map(|end| ((end - call.started_at).max(0.0) * 1e5).round() / 100.0),
            result_bytes: call.result_bytes,
        }
    }

    pub fn fate(&self) -> &'static str {
        if self.status == CallStatus::Completed { self.origin.name() } else { self.status.name() }
    }

    pub fn duration(&self) -> String {
        self.duration_ms.map_or("-".into(), |milliseconds| format!("{milliseconds:.1} ms"))
    }
}

impl Trace {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let steps: Vec<_> = own_calls(&store, &id, self.task.as_ref())?.iter().map(Step::of).collect();
        if let Some(path) = &self.html {
            let page = trace_page::render(&store, &id, self.task.as_ref(), &steps)?;
            std::fs::write(path, page).map_err(|cause| Error::io("write", path, cause))?;
        }
        let row = |step: &Step| {
            let (name, arguments) =
                (step.invocation_id.rsplit('/').next().unwrap_or_default(), one_line(&step.arguments.to_string(), 80));
            let fate = format!("{}{}", step.fate(), if step.error.is_some() { ", failed" } else { "" });
            [
                step.task_id.to_string(),
                name.into(),
                step.line.to_string(),
                step.tool.clone(),
                fate,
                step.duration(),
                step.result_bytes.to_string(),
                arguments,
            ]
        };
        context.show(&json!({ "work_order_id": id, "html": self.html, "calls": steps }), || match &self.html {
            Some(path) => format!("Wrote {}.", path.display()),
            None => table(
                ["TASK", "CALL", "LINE", "TOOL", "HOW", "DURATION", "BYTES", "ARGUMENTS"],
                steps.iter().map(row),
                "No calls.",
            ),
        })
    }
}
