//! What a person does to a stopped task: reconcile a call, and resume.

use serde_json::json;

use super::{LockedOrder, Store, calls};
use crate::{
    domain::{
        CallId, Cause, Code, Error, OrderId, Payload, Remedy, Result, TaskId,
        call::{Call, CallEvent, CallKind, CallStatus, Screening},
        limits::LimitOverrides,
        order::{Amendment, Author},
        status::{OrderStatus, TaskStatus},
        task::Task,
    },
    os::presence::{self, Liveness},
};

pub struct Reconciliation<'a> {
    pub task_id: &'a TaskId,
    pub invocation_id: &'a CallId,
    pub author: &'a Author,
    /// The verified result. Without one, a single retry is allowed.
    pub result: Option<&'a Payload>,
    /// The workspace fingerprint that the operator verified.
    pub workspace: Option<&'a str>,
    /// The result's file, if it lies in the repository.
    pub own_file: Option<&'a str>,
}

#[derive(Default)]
pub struct Resumption {
    pub task_id: Option<TaskId>,
    pub author: Author,
    /// Accepts what blocked the task, and these workspace fingerprints.
    pub accept_drift: Option<Vec<String>>,
    pub limits: LimitOverrides,
    pub amendment: Amendment,
    pub lifts_spend_caps: bool,
    /// In place of the order's.
    pub setup: Option<String>,
}

impl LockedOrder<'_> {
    pub(super) fn unsettled_call(&mut self, task_id: &TaskId, invocation_id: &CallId, wanted: &str) -> Result<Call> {
        let found =
            calls::unsettled(self.db, &self.id, Some(task_id))?.into_iter().find(|call| call.id == *invocation_id);
        found.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("`{invocation_id}` is not {wanted} of task {task_id}: it is settled, or there is none"),
            )
            .remedy(Remedy::SeeOpenCalls(self.id.clone()))
        })
    }

    fn reconcile(&mut self, reconciliation: &Reconciliation) -> Result<()> {
        let Reconciliation { task_id, invocation_id, author, result, workspace, own_file } = *reconciliation;
        let mut task = self.task(task_id)?;
        self.require_stopped(&task)?;
        let mut call = self.unsettled_call(task_id, invocation_id, "an open invocation")?;
        if call.status() == CallStatus::Parked {
            return Err(Error::new(Code::InvalidState, format!("{invocation_id} was never sent: it is waiting"))
                .remedy(Remedy::SeePending));
        }
        let spend_is_known = call.notes.failure.take().is_some();
        let screening = if call.request.kind == CallKind::Tool { Screening::Pending } else { Screening::Passed };
        let event = match result.cloned() {
            Some(result) => CallEvent::Reconcile { result, screening, at: self.now, spend_is_known },
            None => CallEvent::AllowRetry { spend_is_known },
        };
        self.advance_call(&mut call, event)?;
        let data = json!({
            "id": invocation_id, "reason": author.reason, "allow_retry": result.is_none(), "workspace": workspace,
        });
        self.emit("invocation.reconciled", Some(task_id), &author.actor, data);
        task.accepted_drift.extend(workspace.map(str::to_owned));
        task.own_files.extend(own_file.map(str::to_owned));
        if task.status == TaskStatus::Blocked {
            let settled = Error::new(
                Code::InvalidState,
                format!("{invocation_id} is reconciled, and the task has not gone on yet"),
            )
            .remedy(Remedy::Resume(self.id.clone()));
            task.problem = Some(self.open_call_problem(task_id)?.unwrap_or(settled));
        }
        self.save_task(&task)
    }

    fn require_stopped(&self, task: &Task) -> Result<()> {
        if task.status == TaskStatus::Running || presence::liveness(task.holder.as_ref()) == Liveness::Alive {
            return Err(Error::new(
                Code::AlreadyRunning,
                format!("the worker of task {} may still be running", task.id),
            )
            .remedy(Remedy::StopWorker(self.id.clone())));
        }
        Ok(())
    }
}

impl Store {
    /// Records all of them or none.
    pub fn reconcile(&self, order_id: &OrderId, reconciliations: &[Reconciliation]) -> Result<()> {
        self.change(order_id, |order| {
            reconciliations.iter().try_for_each(|reconciliation| order.reconcile(reconciliation))
        })
    }

    pub fn resume(&self, order_id: &OrderId, resumption: &Resumption) -> Result<()> {
        self.change(order_id, |order| {
            let was_paused = !order.order.status.is_terminal() && std::mem::take(&mut order.order.is_paused);
            if order.order.status != OrderStatus::Blocked && !was_paused {
                return Err(order.refuse("resume"));
            }
            order.order.budget = order.order.budget.amended(&resumption.amendment.budget);
            order.order.setup = resumption.setup.clone().or(order.order.setup.take());
            if resumption.lifts_spend_caps {
                order.order.budget.max_cost = None;
                order.order.budget.max_tokens = None;
            }
            let sql = "SELECT state FROM tasks \
                       WHERE order_id = ?1 AND status = 'blocked' AND task_id = coalesce(?2, task_id)";
            let mut blocked: Vec<Task> = order.db.states(sql, params![order_id, resumption.task_id])?;
            // Ending a pause is no answer to what blocked a task.
            blocked.retain(|_| !was_paused);
            if let (Some(task_id), true) = (&resumption.task_id, blocked.is_empty()) {
                let status = order.task(task_id)?.status;
                return Err(Error::new(Code::InvalidState, format!("task {task_id} is {status}, not blocked"))
                    .remedy(Remedy::SeeStatus(order_id.clone())));
            }
            let Author { actor, reason } = &resumption.author;
            for mut task in blocked {
                order.open_call_problem(&task.id)?.map_or(Ok(()), Err)?;
                if let Some(fingerprints) = &resumption.accept_drift {
                    task.accepted_drift.extend_from_slice(fingerprints);
                    if let Some(Cause::Drift { fingerprint, .. }) = task.problem.as_ref().and_then(Error::cause) {
                        task.accepted_drift.push(fingerprint.clone());
                    }
                    order.emit(
                        "task.drift_accepted",
                        Some(&task.id),
                        actor,
                        json!({ "reason": reason, "accepted": task.accepted_drift }),
                    );
                }
                task.limits.amend(&resumption.limits);
                resumption.amendment.apply(&mut order.order, &mut task);
                order.requeue(&mut task);
                order.save_task(&task)?;
            }
            order.emit(
                "work.resumed",
                resumption.task_id.as_ref(),
                actor,
                json!({ "reason": reason, "spend_caps_lifted": resumption.lifts_spend_caps }),
            );
            order.unblock_order();
            order.reconsider();
            Ok(())
        })
    }
}
