//! An order's calls.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    domain::{
        CallId, OrderId, Payload, Result, TaskId, Time,
        call::{Call, CallKind, CallStatus, INHERITED, Origin, Place},
    },
    os::secrets,
    store::Store,
};

/// An order's calls in the order they were made, without clock readings and what a fork only inherited. `is_wanted` sees
/// each one's outline. They are read one at a time, so that a long journal is never in memory whole.
pub fn own_calls<'a>(
    store: &'a Store,
    order_id: &'a OrderId,
    task_id: Option<&TaskId>,
    is_wanted: &dyn Fn(&Call) -> bool,
) -> Result<impl Iterator<Item = Result<Call>> + use<'a>> {
    let tasks = task_id.map_or_else(|| store.tasks(order_id), |id| Ok(vec![store.task(order_id, id)?]))?;
    let mut places = Vec::new();
    for task in tasks.iter().filter(|task| task.claims > 0) {
        for stream in store.streams(order_id, &task.id)?.iter().filter(|stream| *stream != INHERITED) {
            for outline in store.each_outline(order_id, &task.id, stream, 0) {
                let outline = outline?;
                if outline.request.kind != CallKind::Reading && is_wanted(&outline) {
                    places.push((outline.started_at(), outline.place));
                }
            }
        }
    }
    let is_another_stream = |a: &Place, b: &Place| a.task_id != b.task_id || a.stream != b.stream;
    if places.windows(2).any(|pair| is_another_stream(&pair[0].1, &pair[1].1)) {
        places.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    Ok(places.into_iter().map(move |(_, place)| store.call_at(order_id, &place)))
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct InvocationView {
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

pub fn invocation(order_id: &OrderId, call: &Call, workspace: Option<&str>) -> Result<InvocationView> {
    // The shape that `reconcile --result` takes.
    let saved = |result: Value| {
        match call.request.kind {
            CallKind::Envelope => secrets::redact_strings(&result),
            // Its fields are the sender's, whose names say what they hold.
            CallKind::Signal => json!({ "value": secrets::redact_json(&result) }),
            _ => json!({ "value": secrets::redact_strings(&result) }),
        }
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
