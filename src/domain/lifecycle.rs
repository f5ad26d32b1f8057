//! Every transition of an order and its tasks, as pure functions of the state and the time.

use serde_json::{Value, json};

use super::{
    Cause, Code, Error, OrderRemedy, Remedy, Result, TaskId, Time, WorktreeRemedy,
    budget::{BudgetPhase, Usage},
    order::{Author, Decision, Event, Order},
    status::{OrderStatus, TaskStatus},
    task::{Holder, Lease, Task},
};

/// A locked order, and the events that this transaction adds to it.
pub struct Change {
    pub order: Order,
    pub now: Time,
    pub events: Vec<Event>,
}

/// How a worker's hold on a task ends.
#[derive(Debug, Clone)]
pub enum Ending {
    Succeeded,
    Failed {
        problem: Error,
        retry: bool,
    },
    /// A person must act. No attempt is spent.
    Blocked(Error),
    /// Nothing can happen before a signal, an approval or `wake_at`. No attempt is spent.
    Waiting {
        problem: Error,
        wake_at: Option<Time>,
    },
    /// The worker stepped aside. No attempt is spent.
    Released,
    /// The same, for a person who stopped a run in the foreground.
    Interrupted,
}

impl Ending {
    pub fn is_final_for(&self, task: &Task) -> bool {
        match self {
            Self::Succeeded => true,
            Self::Failed { retry, .. } => !retry || !task.has_attempts_left(),
            _ => false,
        }
    }
}

impl Change {
    pub fn emit(&mut self, kind: &str, task_id: Option<&TaskId>, actor: &str, data: Value) {
        self.order.event_count += 1;
        self.events.push(Event {
            sequence: self.order.event_count,
            kind: kind.to_owned(),
            created_at: self.now,
            task_id: task_id.cloned(),
            actor: actor.to_owned(),
            data,
        });
    }

    pub fn refuse(&self, action: &str) -> Error {
        let Order { id, status, .. } = &self.order;
        let remedy: Remedy = match status {
            OrderStatus::Draft => OrderRemedy::Queue(id.clone()).into(),
            OrderStatus::Merging => WorktreeRemedy::FinishMerge(id.clone()).into(),
            OrderStatus::Paused => OrderRemedy::Unpause(id.clone()).into(),
            _ => OrderRemedy::SeeStatus(id.clone()).into(),
        };
        Error::new(Code::InvalidState, format!("cannot {action} {id}: it is {status}")).remedy(remedy)
    }

    pub fn add_task(&mut self, task: &mut Task) -> Result<()> {
        if self.order.status != OrderStatus::Draft {
            return Err(self.refuse("add a task to").instead(OrderRemedy::CreateAsDraft));
        }
        self.take_in(task);
        Ok(())
    }

    /// Counts a new task as the order's last.
    pub fn take_in(&mut self, task: &mut Task) {
        self.order.has_writers |= task.can_write;
        task.position = self.order.task_total();
        task.unmet_dependencies = task.dependencies.len() as u64;
        task.created_at = self.now;
        task.updated_at = self.now;
        *self.order.task_counts.entry(TaskStatus::Pending).or_default() += 1;
        // A fork has its parent's tests already.
        if self.order.forked_from.is_none() {
            self.order.acceptance_tests.extend_from_slice(&task.acceptance_tests);
        }
        if task.position > 0 {
            self.emit("task.added", Some(&task.id), "cli", json!({ "dependencies": task.dependencies }));
        }
    }

    pub fn queue(&mut self) -> Result<()> {
        if self.order.status != OrderStatus::Draft {
            return Err(self.refuse("queue"));
        }
        self.order.status = OrderStatus::Queued;
        self.emit("work.queued", None, "cli", json!({}));
        Ok(())
    }

    /// The first cap that forbids going on, as an error.
    pub fn budget_problem(&self, phase: BudgetPhase, usage: &Usage, task: Option<&Task>) -> Option<Error> {
        let elapsed = self.now - self.order.created_at;
        let violations = self.order.budget.violations(phase, usage, elapsed, task.map(Task::effective_risk));
        violations.into_iter().next().map(|violation| violation.into_error(&self.order.id))
    }

    /// Leases a ready task, or blocks it if the budget does not admit it.
    pub fn claim(&mut self, task: &mut Task, worker_id: &str, holder: Option<Holder>, seconds: f64) -> Option<Lease> {
        // A task that has begun may have spent exactly its budget and need no more.
        let phase = if task.claims == 0 { BudgetPhase::Admission } else { BudgetPhase::Completion };
        if let Some(problem) = self.budget_problem(phase, &self.order.usage, Some(task)) {
            self.emit("policy.denied", Some(&task.id), worker_id, json!({ "reason": problem.message }));
            self.block(task, problem);
            return None;
        }
        self.move_task(task, TaskStatus::Running, None);
        task.attempts += 1;
        task.claims += 1;
        task.was_interrupted = false;
        self.order.is_set_aside = false;
        task.worker_id = worker_id.to_owned();
        task.holder = holder;
        task.started_at.get_or_insert(self.now);
        self.extend_lease(task, seconds);
        let data = json!({ "attempt": task.attempts, "lease_expires_at": task.lease_expires_at });
        self.emit("task.claimed", Some(&task.id), worker_id, data);
        Some(Lease {
            order_id: self.order.id.clone(),
            task_id: task.id.clone(),
            worker_id: worker_id.to_owned(),
            claim: Some(task.claims),
            attempt: Some(task.attempts),
        })
    }

    pub fn extend_lease(&self, task: &mut Task, seconds: f64) {
        task.heartbeat_at = Some(self.now);
        task.lease_expires_at = Some(self.now + seconds);
    }

    /// Reserves tool calls against the order's budget.
    pub fn charge(&mut self, tool_calls: u64) -> Result<()> {
        let usage = Usage { tool_calls: self.order.usage.tool_calls + tool_calls, ..self.order.usage.clone() };
        self.budget_problem(BudgetPhase::Completion, &usage, None).map_or(Ok(()), Err)?;
        self.order.usage = usage;
        Ok(())
    }

    /// Ends a running task's lease. An open call overrides whatever the worker meant to do.
    pub fn end(&mut self, task: &mut Task, ending: Ending, open_call: Option<Error>) {
        let worker = std::mem::take(&mut task.worker_id);
        task.holder = None;
        let ending = open_call.map_or(ending, Ending::Blocked);
        if matches!(ending, Ending::Blocked(_) | Ending::Waiting { .. } | Ending::Released | Ending::Interrupted) {
            task.attempts -= 1;
        }
        task.was_interrupted = matches!(ending, Ending::Interrupted);
        let is_final = ending.is_final_for(task);
        let (event, status, problem, wake_at) = match ending {
            Ending::Succeeded => ("task.completed", TaskStatus::Succeeded, None, None),
            Ending::Failed { problem, .. } if !is_final => {
                ("task.retry_scheduled", TaskStatus::Pending, Some(problem), None)
            }
            Ending::Failed { problem, .. } if self.order.cancelling.is_some() => {
                ("task.cancelled", TaskStatus::Cancelled, Some(problem), None)
            }
            Ending::Failed { problem, .. } => ("task.failed", TaskStatus::Failed, Some(problem), None),
            Ending::Blocked(problem) => ("task.blocked", TaskStatus::Blocked, Some(problem), None),
            Ending::Waiting { problem, wake_at } => ("task.waiting", TaskStatus::Waiting, Some(problem), wake_at),
            Ending::Released | Ending::Interrupted => ("task.released", TaskStatus::Pending, None, None),
        };
        task.earlier_reviews += u32::from(problem.as_ref().is_some_and(|problem| problem.code == Code::ReviewFailed));
        self.emit(event, Some(&task.id), &worker, problem_data(problem.as_ref()));
        self.move_task(task, status, problem);
        task.wake_at = if std::mem::take(&mut task.skips_next_wait) {
            (status == TaskStatus::Waiting).then_some(self.now)
        } else {
            wake_at
        };
    }

    /// Takes a task from a holder that died or let its lease run out.
    pub fn expire(&mut self, task: &mut Task, open_call: Option<Error>) {
        let worker = std::mem::take(&mut task.worker_id);
        let (event, status, problem) = match open_call {
            Some(problem) => ("task.recovery_blocked", TaskStatus::Blocked, Some(problem)),
            None if task.has_attempts_left() => ("task.recovered", TaskStatus::Pending, None),
            None => {
                let message = format!("worker {worker} was lost in the last of {} attempts", task.max_attempts);
                let remedy = OrderRemedy::ForkAfterLostWorker(self.order.id.clone());
                ("task.lease_failed", TaskStatus::Failed, Some(Error::new(Code::TaskFailed, message).remedy(remedy)))
            }
        };
        self.emit(event, Some(&task.id), &worker, problem_data(problem.as_ref()));
        task.metadata.insert("recovered_from_worker".into(), worker.into());
        self.move_task(task, status, problem);
    }

    /// Blocks a task that was not running.
    pub fn block(&mut self, task: &mut Task, problem: Error) {
        if task.status != TaskStatus::Blocked {
            self.emit("task.blocked", Some(&task.id), "scheduler", problem_data(Some(&problem)));
        }
        self.move_task(task, TaskStatus::Blocked, Some(problem));
    }

    /// Makes a blocked or waiting task claimable again.
    pub fn requeue(&mut self, task: &mut Task) {
        self.move_task(task, TaskStatus::Pending, None);
    }

    pub fn cancel_task(&mut self, task: &mut Task) {
        task.worker_id.clear();
        let problem = (self.order.status == OrderStatus::Failed).then(|| {
            Error::new(Code::Cancelled, format!("task {} was cancelled, because another task failed", task.id))
                .remedy(OrderRemedy::SeeStatus(self.order.id.clone()))
                .because(Cause::OrderFailed)
        });
        self.move_task(task, TaskStatus::Cancelled, problem);
    }

    pub fn pause(&mut self, Author { actor, reason }: &Author) -> Result<()> {
        use OrderStatus::{Blocked, Paused, Queued, Running, Waiting};
        if !matches!(self.order.status, Queued | Running | Waiting | Blocked | Paused)
            || self.order.all_tasks_succeeded()
        {
            return Err(self.refuse("pause"));
        }
        if !std::mem::replace(&mut self.order.is_paused, true) {
            self.emit("work.paused", None, actor, json!({ "reason": reason }));
            self.follow_tasks();
        }
        Ok(())
    }

    /// Has each program that has begun go on, to hear of the cancellation. The order ends when they all have.
    pub fn cancel_with_cleanup(&mut self, open_tasks: &mut [Task], author: &Author) -> Result<()> {
        let has_begun = |task: &Task| task.program_id.is_some() && task.claims > 0;
        if !open_tasks.iter().any(has_begun) {
            return self.decide(OrderStatus::Cancelled, author);
        }
        if self.order.is_evaluation() {
            let message = "an evaluation's cases cannot clean up, since they would be graded on it";
            return Err(
                Error::new(Code::InvalidState, message).remedy(OrderRemedy::AwaitOrCancel(self.order.id.clone()))
            );
        }
        self.order.cancelling = Some(author.clone());
        self.order.is_paused = false;
        self.emit("work.cancelling", None, &author.actor, json!({ "reason": author.reason }));
        for task in open_tasks {
            task.was_interrupted = false;
            match task.status {
                _ if !has_begun(task) => self.cancel_task(task),
                TaskStatus::Running => task.skips_next_wait = true,
                _ => self.requeue(task),
            }
        }
        Ok(())
    }

    /// Lifts a block that is the order's own: a failed check, or a budget overrun at completion.
    pub fn unblock_order(&mut self) {
        self.order.problem = None;
        self.follow_tasks();
    }

    pub fn require_checkable(&self) -> Result<()> {
        let over_budget = self.order.problem.as_ref().is_some_and(|problem| problem.code == Code::BudgetExhausted);
        let is_past_checks = self.order.status.is_terminal() || self.order.status == OrderStatus::Merging;
        if is_past_checks || !self.order.all_tasks_succeeded() || over_budget {
            return Err(self.refuse("check"));
        }
        Ok(())
    }

    pub fn record_checks(&mut self, failed: &[String]) -> Result<()> {
        self.require_checkable()?;
        self.order.checks_passed = failed.is_empty();
        if failed.is_empty() {
            self.order.status = OrderStatus::Checking;
            self.order.problem = None;
            self.emit("checks.completed", None, "checks", json!({}));
        } else {
            let mut problem = Error::new(Code::CheckFailed, format!("acceptance test failed: {}", failed.join("; ")))
                .remedy(OrderRemedy::FixAndRunChecks(self.order.id.clone()));
            if self.order.has_writers && self.order.worktrees.is_some() {
                problem = problem.remedy(WorktreeRemedy::SendBack(self.order.id.clone()));
            }
            self.order.status = OrderStatus::Blocked;
            self.order.problem = Some(problem);
            self.emit("checks.failed", None, "checks", json!({ "failed": failed }));
        }
        Ok(())
    }

    /// Every task has succeeded, and the acceptance tests have passed.
    pub fn require_acceptable(&self, action: &str) -> Result<()> {
        let Order { id, status, .. } = &self.order;
        if !matches!(status, OrderStatus::Reviewing | OrderStatus::Checking | OrderStatus::ReadyToMerge) {
            return Err(self.refuse(action));
        }
        if self.order.awaits_checks() {
            let on_what = if self.order.worktrees.is_some() { " on the patch as it is now" } else { "" };
            let message = format!("the acceptance tests of {id} have not passed{on_what}");
            return Err(Error::new(Code::InvalidState, message).remedy(OrderRemedy::RunChecks(id.clone())));
        }
        Ok(())
    }

    /// Accepts, rejects or cancels the order.
    pub fn decide(&mut self, verdict: OrderStatus, author: &Author) -> Result<()> {
        match verdict {
            OrderStatus::Accepted if self.order.status == OrderStatus::Waiting => {
                return Err(self.refuse("approve").instead(OrderRemedy::AllowOrSignal(self.order.id.clone())));
            }
            // That would end the order, and strand its patch.
            OrderStatus::Accepted if self.order.has_open_patch() && self.order.status != OrderStatus::ReadyToMerge => {
                return Err(self.refuse("approve the unprepared patch of"));
            }
            OrderStatus::Accepted => self.require_acceptable("approve")?,
            _ if self.order.status == OrderStatus::Merging => return Err(self.refuse("end")),
            OrderStatus::Cancelled if self.order.status.is_terminal() => {
                self.give_up(author);
                return Ok(());
            }
            _ if self.order.status.is_terminal() => return Err(self.refuse("reject")),
            _ => {}
        }
        self.conclude(verdict, author);
        Ok(())
    }

    /// A schedule's run that has failed stays so, and no tick tries to finish it any more.
    fn give_up(&mut self, author: &Author) {
        if self.order.status == OrderStatus::Failed && self.order.schedule().is_some() && !self.order.is_given_up {
            self.order.is_given_up = true;
            self.emit("work.given_up", None, &author.actor, json!({ "reason": author.reason }));
        }
    }

    fn conclude(&mut self, verdict: OrderStatus, author: &Author) {
        let Author { actor, reason } = author.clone();
        self.emit(&format!("work.{verdict}"), None, &actor, json!({ "reason": reason }));
        self.order.decision = Some(Decision { verdict, decided_at: self.now, actor, reason });
        // A patch that is approved has yet to be merged.
        if !(verdict == OrderStatus::Accepted && self.order.status == OrderStatus::ReadyToMerge) {
            self.order.status = verdict;
        }
        self.order.problem = None;
    }

    fn move_task(&mut self, task: &mut Task, status: TaskStatus, problem: Option<Error>) {
        *self.order.task_counts.entry(task.status).or_default() -= 1;
        *self.order.task_counts.entry(status).or_default() += 1;
        self.order.task_counts.retain(|_, count| *count > 0);
        // What is still set aside was for a reply that nobody will see.
        if let Some(account) = self.order.accounts.get_mut(&task.id) {
            account.write_off();
        }
        task.status = status;
        task.problem = problem;
        task.lease_expires_at = None;
        task.wake_at = None;
        task.was_woken = false;
        task.updated_at = self.now;
        task.ended_at = status.is_terminal().then_some(self.now);
        self.follow_tasks();
    }

    fn follow_tasks(&mut self) {
        let order = &self.order;
        if order.status.is_terminal() {
            return;
        }
        let by_precedence = [
            (TaskStatus::Failed, OrderStatus::Failed),
            (TaskStatus::Blocked, OrderStatus::Blocked),
            (TaskStatus::Running, OrderStatus::Running),
            (TaskStatus::Waiting, OrderStatus::Waiting),
            (TaskStatus::Pending, OrderStatus::Queued),
        ];
        if let Some((_, status)) = by_precedence.into_iter().find(|(task, _)| order.count(*task) > 0) {
            self.order.status =
                if order.is_paused && status != OrderStatus::Failed { OrderStatus::Paused } else { status };
        } else if let Some(author) = order.cancelling.clone() {
            self.conclude(OrderStatus::Cancelled, &author);
        } else if let Some(problem) = self.overspend() {
            self.emit("budget.exhausted", None, "policy", problem_data(Some(&problem)));
            self.order.status = OrderStatus::Blocked;
            self.order.problem = Some(problem);
        } else {
            self.order.status = OrderStatus::Reviewing;
            self.order.is_paused = false;
            self.order.delivered |= self.order.is_unattended();
            self.emit("work.ready_for_review", None, "scheduler", json!({}));
        }
    }

    /// Time is left out: finished work that awaits its review spends nothing.
    fn overspend(&self) -> Option<Error> {
        let violations = self.order.budget.violations(BudgetPhase::Completion, &self.order.usage, 0.0, None);
        violations.into_iter().next().map(|violation| violation.into_error(&self.order.id))
    }
}

fn problem_data(problem: Option<&Error>) -> Value {
    problem.map_or(json!({}), |problem| json!({ "error": problem.message, "error_code": problem.code }))
}

/// Refuses a write unless `lease` is the one under which the task is running now.
pub fn fence(task: &Task, lease: &Lease, now: Time) -> Result<()> {
    let order_id = &lease.order_id;
    let remedy = || OrderRemedy::SeeStatus(order_id.clone());
    let cause = if task.status == TaskStatus::Cancelled {
        return Err(task
            .problem
            .clone()
            .unwrap_or(Error::new(Code::Cancelled, format!("{order_id} was cancelled")).remedy(remedy())));
    } else if task.status != TaskStatus::Running {
        format!("it is {}", task.status)
    } else if task.worker_id != lease.worker_id {
        format!("it belongs to {}", task.worker_id)
    } else if lease.claim.is_some_and(|claim| claim != task.claims)
        || lease.attempt.is_some_and(|attempt| attempt != task.attempts)
    {
        format!("that claim is not the current one, which is attempt {}", task.attempts)
    } else if lease.claim.is_none() && task.lease_expires_at.is_none_or(|expiry| expiry <= now) {
        // A runner's claim number shows that nobody took over, however long it was paused.
        "the lease has expired".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::new(Code::Fenced, format!("{} does not hold task {}: {cause}", lease.worker_id, task.id))
        .remedy(remedy()))
}
