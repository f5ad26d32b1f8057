use std::collections::HashMap;

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::{OneOrder, views};
use crate::{
    cli::{Context, Exit, output::one_line, times},
    domain::{
        CallId, OrderId, Payload, Result, TaskId, Time,
        call::{Call, CallKind, CallStatus, Origin, Place},
        status::OrderStatus,
        task::parse_task_id,
    },
    driver,
    journal::INHERITED,
    os::secrets,
    store::Store,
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
        let mut calls = own_outlines(&store, &id, self.task.as_ref())?;
        if self.open {
            // What is safe to send again needs nobody's word once its process is gone.
            let is_running = store.order(&id)?.status == OrderStatus::Running;
            calls.retain(|call| {
                call.is_open()
                    || call.status() == CallStatus::Parked
                    || (is_running && call.status() == CallStatus::Intent)
            });
        }
        let workspaces: HashMap<_, _> =
            store.programs(&id)?.into_iter().map(|program| (program.task_id, program.state.workspace)).collect();
        let view = |call: &Call| {
            invocation(
                &id,
                call,
                call.notes.workspace.as_deref().or(workspaces.get(&call.place.task_id).map(String::as_str)),
            )
        };
        let whole = calls.into_iter().map(|outline| store.fill_in(&id, outline));
        let mut chosen = whole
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

/// An order's calls in the order they were made, without clock readings and what a fork only inherited.
pub fn own_outlines(store: &Store, order_id: &OrderId, task_id: Option<&TaskId>) -> Result<Vec<Call>> {
    let tasks = task_id.map_or_else(|| store.tasks(order_id), |id| Ok(vec![store.task(order_id, id)?]))?;
    let mut calls = Vec::new();
    for task in tasks.iter().filter(|task| task.claims > 0) {
        calls.extend(store.call_outlines(order_id, &task.id)?);
    }
    calls.retain(|call| call.place.stream != INHERITED && call.request.kind != CallKind::Reading);
    let is_another_stream = |a: &Place, b: &Place| a.task_id != b.task_id || a.stream != b.stream;
    if calls.windows(2).any(|pair| is_another_stream(&pair[0].place, &pair[1].place)) {
        calls.sort_by(|a, b| a.started_at().total_cmp(&b.started_at()));
    }
    Ok(calls)
}

#[derive(Serialize)]
struct InvocationView {
    work_order_id: OrderId,
    task_id: TaskId,
    invocation_id: CallId,
    operation: String,
    tool: String,
    server: Option<String>,
    arguments: Value,
    line: u32,
    fingerprint: String,
    replay_safe: u8,
    worker_id: String,
    attempt: u32,
    status: CallStatus,
    origin: Origin,
    cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    warning: Option<String>,
    approved_by: Option<String>,
    workspace: String,
    withheld: bool,
    result: Option<Value>,
    late_result: Option<Value>,
    started_at: Time,
    ended_at: Option<Time>,
    updated_at: Time,
}

fn invocation(order_id: &OrderId, call: &Call, workspace: Option<&str>) -> Result<InvocationView> {
    // The shape that `reconcile --result` takes.
    let saved = |result: Value| {
        secrets::redact_strings(&if call.request.kind == CallKind::Envelope {
            result
        } else {
            json!({ "value": result })
        })
    };
    let stamp = call.progress.stamp();
    Ok(InvocationView {
        work_order_id: order_id.clone(),
        task_id: call.place.task_id.clone(),
        invocation_id: call.id.clone(),
        operation: call.request.operation.clone(),
        tool: call.remote().map_or(call.request.tool.as_str(), |(_, tool)| tool).to_owned(),
        server: call.remote().map(|(server, _)| server.to_owned()),
        arguments: secrets::redact_json(call.shown_arguments()),
        line: call.request.line,
        fingerprint: call.request.fingerprint(),
        replay_safe: call.is_replay_safe().into(),
        worker_id: stamp.worker_id.clone(),
        attempt: stamp.attempt,
        status: call.status(),
        origin: call.origin(),
        cause: call.cause().map(str::to_owned),
        error: call.shown_failure().map(|failure| failure.to_string()),
        warning: call.notes.warning.clone(),
        approved_by: call.progress.approved_by().map(str::to_owned),
        workspace: workspace.unwrap_or("").to_owned(),
        withheld: call.is_withheld(),
        result: call.shown_result().map(Payload::read).transpose()?.map(saved),
        late_result: call.progress.late_result().cloned().map(saved),
        started_at: call.started_at(),
        ended_at: call.ended_at(),
        updated_at: call.ended_at().unwrap_or(call.started_at()),
    })
}
