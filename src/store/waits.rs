//! What ends a wait: approvals and signals.

use serde_json::{Value, json};

use super::{LockedOrder, Store, calls};
use crate::domain::{
    CallId, Cause, Code, Error, OrderId, OrderRemedy, Payload, Result, RunRemedy, TaskId, Time,
    call::{ApprovalOutcome, Call, CallEvent, CallKind, CallStatus, Wait},
    error::WaitKind,
    order::Author,
    status::TaskStatus,
    task::Task,
    text::to_json,
    tool_result::{ToolErrorKind, ToolResult},
};

const NEXT_SIGNAL: &str = "SELECT sequence, data FROM signals WHERE order_id = ?1 AND name = ?2 AND created_at <= ?3 \
                           ORDER BY sequence LIMIT 1";

fn has_timed_out(call: &Call, now: Time) -> bool {
    match call.progress.wait() {
        Some(Wait::Approval { deadline: Some(deadline), .. }) => *deadline <= now,
        // A signal that is stamped with the deadline itself is still taken.
        Some(Wait::Signal { deadline: Some(deadline) }) => *deadline < now,
        _ => false,
    }
}

fn awaited_signal(call: &Call) -> Option<&str> {
    (call.request.kind == CallKind::Signal && call.status() == CallStatus::Parked)
        .then(|| call.request.arguments["name"].as_str())
        .flatten()
}

impl LockedOrder<'_> {
    /// False if what the call waits for came in the meantime.
    pub(super) fn still_waits(&mut self, task_id: &TaskId, call_id: Option<&CallId>) -> Result<bool> {
        let unsettled = calls::unsettled(self.db, &self.id, Some(task_id))?;
        let is_awaited = |call: &&Call| call.status() == CallStatus::Parked && call_id.is_none_or(|id| *id == call.id);
        let Some(call) = unsettled.iter().find(is_awaited) else { return Ok(false) };
        let Some(name) = awaited_signal(call) else { return Ok(true) };
        let now = self.now;
        Ok(self.db.first(NEXT_SIGNAL, params![self.id, to_json(&name), now])?.is_none())
    }

    pub(super) fn consume_signal(&mut self, name: &str, sequence: u64) -> Result<()> {
        let sql = "DELETE FROM signals WHERE order_id = ?1 AND name = ?2 AND sequence = ?3 RETURNING 1";
        match self.db.first(sql, params![self.id, to_json(&name), sequence])? {
            Some(_) => Ok(()),
            // The loser runs again at once, and then waits under its own timeout.
            None => Err(Error::new(Code::Waiting, format!("another task took the signal `{name}`"))
                .because(Cause::Wait { kind: WaitKind::Signal, call: None, wake_at: Some(self.now) })),
        }
    }

    pub(super) fn signal(&mut self, name: &str, data: &Value, actor: &str) -> Result<Vec<String>> {
        let order_id = &self.id.clone();
        if self.order.status.is_terminal() || self.order.all_tasks_succeeded() {
            return Err(self.refuse("signal"));
        }
        self.emit("work.signalled", None, actor, json!({ "name": name }));
        // A fork holds its parent's signals, under that order's numbers.
        let highest = self
            .db
            .first("SELECT max(sequence) FROM signals WHERE order_id = ?1", params![order_id])?
            .map_or(0, |row| row.count(0));
        let sequence = self.order.event_count.max(highest + 1);
        let now = self.now;
        let sql = "INSERT INTO signals VALUES (?1, ?2, ?3, ?4, ?5)";
        self.db.execute(sql, params![order_id, sequence, to_json(&name), now, to_json(data)])?;
        let unsettled = calls::unsettled(self.db, order_id, None)?;

        // Only one task can take it. One that is awake already has a signal of its own to take.
        for call in unsettled.iter().filter(|call| awaited_signal(call) == Some(name) && !has_timed_out(call, now)) {
            if self.task(&call.place.task_id)?.status == TaskStatus::Waiting {
                self.wake(&call.place.task_id)?;
                break;
            }
        }
        Ok(unsettled.iter().filter_map(awaited_signal).map(str::to_owned).collect())
    }

    pub(super) fn wake(&mut self, task_id: &TaskId) -> Result<()> {
        let mut task = self.task(task_id)?;
        if task.status != TaskStatus::Waiting {
            return Ok(());
        }
        self.requeue(&mut task);
        task.was_woken = true;
        self.save_task(&task)
    }
}

impl Store {
    /// Returns the names that the order's tasks were waiting for.
    pub fn signal(&self, order_id: &OrderId, name: &str, data: &Value, actor: &str) -> Result<Vec<String>> {
        self.change(order_id, |order| order.signal(name, data, actor))
    }

    /// The sequence and data of the oldest untaken signal that came by `deadline`.
    pub fn next_signal(&self, order_id: &OrderId, name: &str, deadline: Option<Time>) -> Result<Option<(u64, Value)>> {
        let name = to_json(&name);
        let deadline = deadline.unwrap_or(Time::NEVER);
        let row = self.read(|db| db.first(NEXT_SIGNAL, params![order_id, name, deadline]))?;
        row.map(|row| Ok((row.count(0), row.json(1)?))).transpose()
    }

    /// Allows a parked call once, with exactly its arguments, or answers it with a `PermissionError`.
    pub fn answer_approval(
        &self,
        order_id: &OrderId,
        task_id: &TaskId,
        invocation_id: &CallId,
        allow: bool,
        author: &Author,
    ) -> Result<()> {
        self.change(order_id, |order| {
            if order.order.status.is_terminal() {
                return Err(order.refuse("answer a call of"));
            }
            let mut call = order.unsettled_call(task_id, invocation_id, "a parked call")?;
            if !matches!(call.progress.wait(), Some(Wait::Approval { .. })) {
                return Err(Error::new(Code::InvalidState, format!("{invocation_id} does not wait for an approval"))
                    .remedy(OrderRemedy::SeePending));
            }
            if has_timed_out(&call, order.now) {
                let message = format!("{invocation_id} has timed out, and can no longer be answered");
                return Err(Error::new(Code::InvalidState, message).remedy(RunRemedy::RunAgain));
            }
            let answer = if call.request.kind == CallKind::Approval {
                let Author { actor: by, reason } = author.clone();
                let outcome = if allow {
                    ApprovalOutcome::Allowed { by, reason }
                } else {
                    ApprovalOutcome::Denied { by, reason }
                };
                CallEvent::Resolve { result: Payload::of(&outcome), at: order.now }
            } else if allow {
                CallEvent::Allow { by: author.actor.clone() }
            } else {
                let denial = ToolResult::failure(
                    ToolErrorKind::NotAllowed,
                    format!("denied by {}: {}", author.actor, author.reason),
                );
                CallEvent::Deny { result: Payload::of(&ToolResult { refused: true, ..denial }), at: order.now }
            };
            order.advance_call(&mut call, answer)?;
            let event = if allow { "invocation.allowed" } else { "invocation.denied" };
            order.emit(event, Some(task_id), &author.actor, json!({ "id": invocation_id, "reason": author.reason }));
            order.wake(task_id)
        })
    }

    /// Each with its order's id, oldest first.
    pub fn waiting_tasks(&self, only: Option<&OrderId>, kind: WaitKind, most: u64) -> Result<Vec<(OrderId, Task)>> {
        let which_order = if only.is_none() { "CAST(?2 AS TEXT) IS NULL" } else { "order_id = ?2" };
        let sql =
            format!("SELECT order_id, state FROM tasks WHERE awaits = ?1 AND {which_order} ORDER BY order_id LIMIT ?3");
        let rows = self.read(|db| db.query(&sql, params![kind.name(), only, most]))?;
        rows.iter().map(|row| Ok((row.text(0).into(), row.json(1)?))).collect()
    }
}
