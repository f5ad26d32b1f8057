use std::collections::HashMap;

use clap::Args;
use serde_json::json;

use super::{OneOrder, views};
use crate::{
    cli::{Context, Exit, output::one_line},
    domain::{
        Result, TaskId,
        call::{Call, CallStatus},
        status::OrderStatus,
        task::parse_task_id,
    },
    driver,
    views::{
        calls::{invocation, own_calls},
        times,
    },
};

/// Show an order's events, oldest first
#[derive(Args)]
pub struct Events {
    #[command(flatten)]
    order: OneOrder,
    /// Only the newest N, or the next N after --after-sequence
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Only those after this one
    #[arg(long, value_name = "N")]
    after_sequence: Option<u64>,
}

impl Events {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let events = store.events(&id, self.after_sequence, self.limit)?;
        context.show(&events.iter().map(|event| views::event(&id, event)).collect::<Vec<_>>(), || {
            events.iter().map(views::describe_event).collect()
        })
    }
}

/// Show an order's programs and checkpoints, without their content
#[derive(Args)]
pub struct Programs {
    #[command(flatten)]
    order: OneOrder,
    /// Only this task's
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
}

impl Programs {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        self.task.as_ref().map(|task| store.task(&id, task)).transpose()?;
        let mut views = Vec::new();
        let mut lines = String::new();
        for program in
            store.programs(&id)?.iter().filter(|program| self.task.as_ref().is_none_or(|task| *task == program.task_id))
        {
            let stored = &program.state;
            let (sha256, bytes) = program.checkpoint.clone().unzip();
            let state = if stored.completed { "completed" } else { "pending" };
            lines += &format!(
                "{} {} {state} revision={} bytes={}\n",
                program.task_id,
                stored.program_id,
                program.revision,
                bytes.unwrap_or(0)
            );
            views.push(json!({
                "task_id": program.task_id,
                "program_id": stored.program_id,
                "state": state,
                "revision": program.revision,
                "attempt": stored.attempt,
                "worker_id": stored.worker_id,
                "checkpoint_sha256": sha256.unwrap_or_default(),
                "checkpoint_bytes": bytes,
                "updated_at": stored.updated_at,
            }));
        }
        context.show(&views, || if lines.is_empty() { "No programs.".into() } else { lines })
    }
}

/// Show an order's calls: tool, redacted arguments, time and outcome
#[derive(Args)]
pub struct Invocations {
    #[command(flatten)]
    order: OneOrder,
    /// Only this task's
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
    /// Only those that are not settled
    #[arg(long)]
    open: bool,
    /// Only those that ended in an error, such as a 500 or a denial
    #[arg(long, conflicts_with = "open")]
    failed: bool,
}

impl Invocations {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        // What is safe to send again needs nobody's word once its process is gone.
        let is_running = store.order(&id)?.status == OrderStatus::Running;
        let is_open = |call: &Call| {
            call.is_open() || call.status() == CallStatus::Parked || (is_running && call.status() == CallStatus::Intent)
        };
        let workspaces: HashMap<_, _> =
            store.programs(&id)?.into_iter().map(|program| (program.task_id, program.state.workspace)).collect();
        let view = |call: &Call| {
            invocation(
                &id,
                call,
                call.notes.workspace.as_deref().or(workspaces.get(&call.place.task_id).map(String::as_str)),
            )
        };
        let mut chosen = own_calls(&store, &id, self.task.as_ref(), &|call| !self.open || is_open(call))?
            .filter(|call| !self.failed || !call.as_ref().is_ok_and(|call| call.shown_failure().is_none()))
            .peekable();
        if context.json {
            return context.show_each(chosen.map(|call| view(&call?)));
        }
        if chosen.peek().is_none() {
            context.say("No invocations.")?;
        }
        chosen.try_for_each(|call| context.say(&line(&call?)))?;
        Ok(Exit::Success)
    }
}

fn line(call: &Call) -> String {
    let mut columns = vec![
        call.place.task_id.to_string(),
        call.id.to_string(),
        call.status().to_string(),
        format!("attempt={}", call.progress.stamp().attempt),
        format!("replay_safe={}", if call.is_replay_safe() { "True" } else { "False" }),
        times::moment(call.started_at()),
        one_line(&driver::describe(call), 300),
    ];
    columns.extend(call.shown_failure().map(|failure| format!("FAILED: {}", one_line(&failure.to_string(), 100))));
    columns.join("  ")
}
