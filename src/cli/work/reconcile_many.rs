//! `work reconcile --all-open` and `--results`: many calls in one transaction.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    cli::{Context, Exit},
    domain::{
        CallId, Code, Error, OrderId, Payload, Result, TaskId,
        call::{Call, CallKind},
        order::Author,
        remedy::Shape,
    },
    ops::reconcile::{verified_result, way_on},
    os::files,
    store::{Reconciliation, Store},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    invocation_id: CallId,
    /// Needed only where two tasks have an open call of that id.
    task_id: Option<TaskId>,
    output: Option<String>,
    value: Option<Value>,
    #[serde(default)]
    allow_retry: bool,
}

/// With `retries_the_rest`, each open call that `file` does not name may be sent once more.
pub fn run(
    context: &Context,
    store: &Store,
    id: &OrderId,
    author: &Author,
    file: Option<&Path>,
    retries_the_rest: bool,
) -> Result<Exit> {
    let mut open = store.unsettled_calls(id)?;
    open.retain(Call::is_open);
    let mut settled = Vec::new();
    let text = file.map(files::read_source).transpose()?;
    for (line, number) in text.iter().flat_map(|text| text.lines()).zip(1..).filter(|(line, _)| !line.trim().is_empty())
    {
        settled.push(settle(line, &mut open).map_err(|problem| {
            Error::new(Code::InvalidInput, format!("line {number} of the results: {problem}"))
                .hint(format!("Nothing was recorded. See the open calls: sq work invocations {id} --open"))
        })?);
    }
    if retries_the_rest {
        settled.extend(open.drain(..).map(|call| (call, None)));
    }
    let reconciliations: Vec<_> = settled
        .iter()
        .map(|(call, result)| Reconciliation {
            task_id: &call.place.task_id,
            invocation_id: &call.id,
            author,
            result: result.as_ref(),
            workspace: None,
            own_file: None,
        })
        .collect();
    store.reconcile(id, &reconciliations)?;
    let completed = settled.iter().filter(|(_, result)| result.is_some()).count();
    let retry = settled.len() - completed;
    let next = context.pasteable(&match open.len() {
        0 => way_on(&store.order(id)?),
        left => format!("{left} are still open: sq work invocations {id} --open"),
    });
    let report = json!({ "status": "reconciled", "work_order_id": id, "completed": completed, "retry": retry, "open": open.len(), "hint": next });
    context.show(&report, || format!("Recorded {completed} as done and {retry} to be sent again. {next}"))
}

/// Takes the line's call out of `open`. No result is a retry.
fn settle(line: &str, open: &mut Vec<Call>) -> Result<(Call, Option<Payload>), String> {
    let line: Line = serde_json::from_str(line).map_err(|cause| cause.to_string())?;
    if [line.output.is_some(), line.value.is_some(), line.allow_retry].iter().filter(|is_given| **is_given).count() != 1
    {
        return Err("it needs exactly one of `output`, `value` and `allow_retry`".into());
    }
    let is_named = |call: &Call| {
        call.id == line.invocation_id && line.task_id.as_ref().is_none_or(|task| *task == call.place.task_id)
    };
    let at = open
        .iter()
        .position(is_named)
        .ok_or_else(|| format!("{} is not open, or is named twice", line.invocation_id))?;
    let call = open.remove(at);
    if open.iter().any(is_named) {
        return Err(format!("more than one task has {} open; add `task_id`", call.id));
    }
    if call.request.kind == CallKind::Envelope && !line.allow_retry {
        return Err(format!("{} is a whole task, whose result needs --workspace; reconcile it alone", call.id));
    }
    let is_plain_text = line
        .output
        .as_ref()
        .is_some_and(|text| !serde_json::from_str(text).is_ok_and(|value: Value| value.is_object()));
    if is_plain_text && call.request.shape == Shape::Json {
        return Err("this program reads structured content, and `output` is not a JSON object".into());
    }
    let saved = line.value.map(|value| json!({ "value": value }));
    let result = verified_result(&call.request, saved, line.output.as_deref()).map_err(|error| error.message)?;
    Ok((call, result))
}
