//! What a person does to a stopped task: reconcile a call, and resume.

use serde_json::json;

use super::{LockedOrder, Store, calls};
use crate::{
    domain::{
        CallId, Cause, Code, Error, OrderId, OrderRemedy, Payload, Result, RunRemedy, TaskId,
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
            .remedy(OrderRemedy::SeeOpenCalls(self.id.clone()))
        })
    }

    fn reconcile(&mut self, reconciliation: &Reconciliation) -> Result<()> {
        let Reconciliation { task_id, invocation_id, author, result, workspace, own_file } = *reconciliation;
        let mut task = self.task(task_id)?;
        self.require_stopped(&task)?;
        let mut call = self.unsettled_call(task_id, invocation_id, "an open invocation")?;
        if call.status() == CallStatus::Parked {
            return Err(Error::new(Code::InvalidState, format!("{invocation_id} was never sent: it is waiting"))
                .remedy(OrderRemedy::SeePending));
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
            .remedy(RunRemedy::Resume(self.id.clone()));
            task.problem = Some(self.open_call_problem(task_id)?.unwrap_or(settled));
        }
        self.save_task(&task)
    }

    fn waits_for_children(&self) -> bool {
        use OrderStatus::{Queued, Running, Waiting};
        self.order.has_children() && matches!(self.order.status, Queued | Running | Waiting)
    }

    /// What was said of drift and of budgets is about the parent alone.
    fn resume_children(&mut self, of_parent: &Resumption) -> Result<()> {
        let resumption = Resumption {
            author: of_parent.author.clone(),
            limits: of_parent.limits.clone(),
            amendment: Amendment {
                budget: Default::default(),
                sends_new_effects: false,
                ..of_parent.amendment.clone()
            },
            ..Resumption::default()
        };
        self.each_child(|child| {
            let is_blocked = child.order.status == OrderStatus::Blocked
                && !calls::unsettled(child.db, &child.id, None)?.iter().any(Call::is_open);
            if is_blocked || child.order.is_paused {
                child.resume(&resumption)
            } else {
                child.resume_children(&resumption)
            }
        })
    }

    fn resume(&mut self, resumption: &Resumption) -> Result<()> {
        let order_id = &self.id.clone();
        let was_paused = !self.order.status.is_terminal() && std::mem::take(&mut self.order.is_paused);
        if self.order.status != OrderStatus::Blocked && !was_paused && !self.waits_for_children() {
            return Err(self.refuse("resume"));
        }
        self.order.budget = self.order.budget.amended(&resumption.amendment.budget);
        self.order.setup = resumption.setup.clone().or(self.order.setup.take());
        if resumption.lifts_spend_caps {
            self.order.budget.max_cost = None;
            self.order.budget.max_tokens = None;
        }
        let sql = "SELECT state FROM tasks \
                       WHERE order_id = ?1 AND status = 'blocked' AND task_id = coalesce(?2, task_id)";
        let mut blocked: Vec<Task> = self.db.states(sql, params![order_id, resumption.task_id])?;
        // Ending a pause is no answer to what blocked a task.
        blocked.retain(|_| !was_paused);
        if let (Some(task_id), true) = (&resumption.task_id, blocked.is_empty()) {
            let status = self.task(task_id)?.status;
            return Err(Error::new(Code::InvalidState, format!("task {task_id} is {status}, not blocked"))
                .remedy(OrderRemedy::SeeStatus(order_id.clone())));
        }
        let Author { actor, reason } = &resumption.author;
        for mut task in blocked {
            self.open_call_problem(&task.id)?.map_or(Ok(()), Err)?;
            if let Some(fingerprints) = &resumption.accept_drift {
                task.accepted_drift.extend_from_slice(fingerprints);
                if let Some(Cause::Drift { fingerprint, .. }) = task.problem.as_ref().and_then(Error::cause) {
                    task.accepted_drift.push(fingerprint.clone());
                }
                self.emit(
                    "task.drift_accepted",
                    Some(&task.id),
                    actor,
                    json!({ "reason": reason, "accepted": task.accepted_drift }),
                );
            }
            task.limits.amend(&resumption.limits);
            resumption.amendment.apply(&mut self.order, &mut task);
            self.requeue(&mut task);
            self.save_task(&task)?;
        }
        self.emit(
            "work.resumed",
            resumption.task_id.as_ref(),
            actor,
            json!({ "reason": reason, "spend_caps_lifted": resumption.lifts_spend_caps }),
        );
        self.order.priority = resumption.amendment.priority.unwrap_or(self.order.priority);
        self.resume_children(resumption)?;
        self.unblock_order();
        self.reconsider();
        Ok(())
    }

    fn require_stopped(&self, task: &Task) -> Result<()> {
        if task.status == TaskStatus::Running || presence::liveness(task.holder.as_ref()) == Liveness::Alive {
            return Err(Error::new(
                Code::AlreadyRunning,
                format!("the worker of task {} may still be running", task.id),
            )
            .remedy(OrderRemedy::StopWorker(self.id.clone())));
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
        self.change(order_id, |order| order.resume(resumption))
    }

    /// Notes which rules keep a stored result back, so that a waiver is of exactly those.
    pub fn note_objection(&self, order_id: &OrderId, rules: &str) -> Result<()> {
        self.change(order_id, |order| {
            if order.order.objecting_rules.as_deref() != Some(rules) {
                order.order.objecting_rules = Some(rules.to_owned());
                order.emit("work.result_withheld", None, "sq", json!({ "rules": rules }));
            }
            Ok(())
        })
    }

    pub fn waive_objection(&self, order_id: &OrderId, Author { actor, reason }: &Author) -> Result<()> {
        self.change(order_id, |order| {
            if let Some(rules) = order.order.objecting_rules.take() {
                order.emit("task.drift_accepted", None, actor, json!({ "reason": reason, "accepted": [rules] }));
                order.order.waived_rules.push(rules);
            }
            Ok(())
        })
    }

    /// Gives what is blocked below an order another try, with the grants and limits of a person's command.
    pub fn resume_children(&self, order_id: &OrderId, amendment: &Amendment) -> Result<()> {
        let author = Author { actor: "cli".into(), reason: "its parent goes on".into() };
        let resumption = Resumption { author, amendment: amendment.clone(), ..Resumption::default() };
        self.change(order_id, |order| if order.order.is_paused { Ok(()) } else { order.resume_children(&resumption) })
    }
}
