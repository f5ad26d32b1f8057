//! Answering a program that waits: for a person's word, or for a signal.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    domain::{CallId, Code, Error, OrderId, OrderRemedy, Result, TaskId, call::Wait, order::Author},
    store::Store,
};

/// A task or a call that is left out is that of the one call which waits.
pub struct Answer {
    pub task_id: Option<TaskId>,
    pub invocation_id: Option<CallId>,
    pub allows: bool,
    pub author: Author,
}

#[derive(Serialize, JsonSchema)]
pub struct Answered {
    /// `allowed` or `denied`.
    pub status: &'static str,
    work_order_id: OrderId,
    task_id: TaskId,
    pub invocation_id: CallId,
}

#[derive(Serialize, JsonSchema)]
pub struct Signalled {
    status: &'static str,
    work_order_id: OrderId,
    name: String,
    /// The signals that the order was waiting for.
    pub awaited: Vec<String>,
}

pub fn answer(store: &Store, id: &OrderId, answer: Answer) -> Result<Answered> {
    let (task_id, invocation_id) = match answer.task_id.clone().zip(answer.invocation_id.clone()) {
        Some(named) => named,
        None => only_waiting(store, id, &answer)?,
    };
    store.answer_approval(id, &task_id, &invocation_id, answer.allows, &answer.author)?;
    let status = if answer.allows { "allowed" } else { "denied" };
    Ok(Answered { status, work_order_id: id.clone(), task_id, invocation_id })
}

fn only_waiting(store: &Store, id: &OrderId, answer: &Answer) -> Result<(TaskId, CallId)> {
    let mut waiting = store.unsettled_calls(id)?;
    waiting.retain(|call| matches!(call.progress.wait(), Some(Wait::Approval { .. })));
    waiting.retain(|call| answer.task_id.as_ref().is_none_or(|task| *task == call.place.task_id));
    waiting.retain(|call| answer.invocation_id.as_ref().is_none_or(|named| *named == call.id));
    match waiting.as_slice() {
        [call] => Ok((call.place.task_id.clone(), call.id.clone())),
        [] => Err(Error::new(Code::NotFound, format!("nothing in {id} waits for an approval"))
            .remedy(OrderRemedy::SeePending)),
        several => {
            let message = format!("{} calls in {id} wait for an approval; name one", several.len());
            Err(Error::new(Code::InvalidInput, message).remedy(OrderRemedy::SeeOpenCalls(id.clone())))
        }
    }
}

pub fn signal(store: &Store, id: &OrderId, name: &str, data: &Value, actor: &str) -> Result<Signalled> {
    let awaited = store.signal(id, name, data, actor)?;
    Ok(Signalled { status: "sent", work_order_id: id.clone(), name: name.into(), awaited })
}
