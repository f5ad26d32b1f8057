//! A program as a run of its own: finding the run that a command means, and starting or continuing it.

use std::path::PathBuf;

use super::{Observer, Runner, fork::Fork, guards};
use crate::{
    domain::{
        Cause, Code, Error, OrderId, Remedy, Result, TaskId,
        call::{Call, CallKind},
        delivery::Isolation,
        error::Standing,
        order::{Amendment, Order},
        status::{OrderStatus, TaskStatus},
        task::{Program, Task},
        text,
    },
    journal::Failures,
    os::{crash, witness::Witness},
    program::{Product, ProgramResult, RunReport},
    store::{Claimed, Created, NewOrder, NewTask, OrderKey},
};

/// What to do about an earlier run's effects.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Earlier {
    Stop,
    Repeat,
    Reuse,
}

pub struct Request {
    pub program: Program,
    pub repo: PathBuf,
    /// As typed, and as `anchor` gives it.
    pub harness: (String, String),
    /// The user's name for the run.
    pub id: Option<String>,
    /// What identifies the program when there is no such name.
    pub origin: String,
    pub scope: Option<String>,
    pub amendment: Amendment,
    pub own_files: Vec<String>,
    pub earlier: Earlier,
    pub failures: Failures,
    /// Whether the command left it to the current folder to say where the store is.
    pub has_default_store: bool,
    pub is_written_by_model: bool,
}

/// A task that a foreground command has set out to run.
pub struct ChosenTask {
    pub order_id: OrderId,
    pub task_id: TaskId,
    pub state: State,
}

pub enum State {
    Claimed(Box<Claimed>),
    Finished(Box<ProgramResult>),
}

/// What became of a program's task.
pub struct ProgramRun {
    pub order_id: OrderId,
    pub task_id: TaskId,
    pub ending: Result<Product>,
    /// Absent if the program did not begin.
    pub report: Option<RunReport>,
}

impl ChosenTask {
    /// Runs the task once, unless it has its result already.
    pub fn run(&self, runner: &Runner, program: Option<&Program>, observer: Observer) -> ProgramRun {
        let (result, report) = match &self.state {
            State::Finished(result) => (Ok(ProgramResult::clone(result)), None),
            State::Claimed(claimed) => {
                let execution = runner.execute(claimed, program, observer);
                (execution.result.and_then(|stored| ProgramResult::read(&stored)), execution.report)
            }
        };
        match result {
            Ok(ProgramResult { product, report }) => self.ended(Ok(product), Some(report)),
            Err(error) => self.ended(Err(error), report.map(|report| *report)),
        }
    }

    pub fn ended(&self, ending: Result<Product>, report: Option<RunReport>) -> ProgramRun {
        let ending = ending.map_err(|error| error.about(&self.order_id));
        ProgramRun { order_id: self.order_id.clone(), task_id: self.task_id.clone(), ending, report }
    }
}

impl Request {
    fn key(&self, harness_name: &str) -> String {
        let mut identity = serde_json::json!([self.repo, self.origin, self.program.input, harness_name]);
        if !self.program.args.is_empty() {
            identity = serde_json::json!([identity, self.program.args]);
        }
        self.id.as_ref().map_or_else(|| format!("run:{}", text::json_digest(&identity)), |id| format!("id:{id}"))
    }

    /// Only a run with an id can: any other has its harness in its name. Leaving the flag out changes nothing.
    fn changes_harness_of(&self, task: &Task) -> bool {
        self.id.is_some() && self.harness.0 != "program" && self.harness.1 != task.harness_source
    }

    pub fn order_and_task(&self) -> (Order, Task) {
        let goal = format!("Run {}", self.program.file);
        let (harness, harness_source) = self.harness.clone();
        let task = Task {
            id: Program::DEFAULT_ID.into(),
            title: self.program.file.clone(),
            goal: goal.clone(),
            harness: harness.clone(),
            harness_source,

            own_files: self.own_files.clone(),
            is_written_by_model: self.is_written_by_model,
            // It goes on however often it is killed.
            max_attempts: 1_000_000_000,
            ..Task::default()
        };
        (
            Order {
                goal,
                repository: self.repo.clone(),
                harness,
                scope: self.scope.clone(),
                is_standalone: true,
                started_over: self.earlier == Earlier::Repeat,
                ..Order::default()
            },
            task,
        )
    }
}

impl Runner {
    pub fn begin(&self, request: &Request) -> Result<ChosenTask> {
        let (mut order, task) = request.order_and_task();
        let claimant = self.claimant();
        let key = request.key(&self.toolbox(&order, &task)?.harness.name);
        let mut holder = self.store.order_for_key(&key)?;
        if self.store.is_durable() {
            let run_name = text::sha256(text::to_json(&(&request.repo, &key)));
            self.require_record_kept(request, &run_name)?;
            order.run_name = Some(run_name);
        }
        let require_schedule_at_rest = || match request.id {
            None => guards::require_schedule_at_rest(&self.store, &order, &request.program),
            Some(_) => Ok(()),
        };
        loop {
            let tasks = vec![NewTask { task: task.clone(), program: Some(request.program.clone()), inherited: None }];
            let mut new = NewOrder { order: order.clone(), tasks, queue: true, ..NewOrder::default() };
            if let Some(holder) = &holder {
                let (last, last_task) = self.stopped(&self.last_run(holder)?)?;
                let repeated =
                    repeated_run(&last_task).filter(|_| request.earlier != Earlier::Stop && !last.is_finished());
                if repeated.is_none() && self.continues(request, &last, &last_task)? {
                    if last_task.status != TaskStatus::Succeeded {
                        require_schedule_at_rest()?;
                    }
                    return self
                        .take(&last.id, &last_task.id, &request.amendment)
                        .map_err(|error| error.about(&last.id));
                }
                if request.earlier == Earlier::Reuse {
                    let fork = Fork {
                        order_id: repeated.unwrap_or(&last.id),
                        for_run: repeated.map(|_| &last.id),
                        is_retry: false,
                        task_id: None,
                        program: Some(request.program.clone()),
                        own_files: &request.own_files,
                        from_call: None,
                        failures: request.failures,
                    };
                    new = self.plan_fork(&fork)?;
                    new.order.run_name.clone_from(&order.run_name);
                    if request.changes_harness_of(&last_task) {
                        (new.tasks[0].task.harness, new.tasks[0].task.harness_source) = request.harness.clone();
                    }
                } else {
                    self.start_over(request, &mut new, (&last, &last_task), repeated)?;
                }
            }
            require_schedule_at_rest().map_err(|error| error.remedy(Remedy::NameAnotherJob))?;
            new.amend(&request.amendment);
            crash::point("run-planned");
            match self.store.create(&NewOrder {
                key: Some(OrderKey { name: key.clone(), taken_from: holder }),
                claimant: Some(&claimant),
                ..new
            })? {
                Created::New(order_id, claimed) => {
                    return self.choose(&order_id, &task.id, claimed.map(|claimed| *claimed));
                }
                Created::Existing(other) => holder = Some(other),
            }
        }
    }

    /// Makes `new` follow the command's last run, unless that would repeat an effect unasked. `repeated` is another
    /// run, which the last one stopped for.
    fn start_over(
        &self,
        request: &Request,
        new: &mut NewOrder,
        (last, last_task): (&Order, &Task),
        repeated: Option<&OrderId>,
    ) -> Result<()> {
        // With --reuse, a run of another input, file or repository has gone on from this command's.
        let is_taken_over = request.id.is_none() && last.run_name.is_some() && last.run_name != new.order.run_name;
        self.require_nothing_to_repeat(request, last, last_task, is_taken_over)?;
        // If it has gone on since, by itself or in a fork, it is somebody's healthy run.
        if let Some(run) = repeated.map(|id| self.store.unfinished_run(id)).transpose()?.flatten()
            && self.store.first_task(&run.id)?.heartbeat_at <= Some(last_task.updated_at)
        {
            super::recover(&self.store, &run.id)?;
            guards::require_no_open_call(&self.store, &run.id)?;
            new.sets_aside = Some(run.id);
        }
        // A failed run that is repeated is marked too, or it would count as abandoned for ever.
        let is_replaced = !last.is_finished() || (request.earlier == Earlier::Repeat && !last.delivered);
        new.supersedes = (is_replaced && !is_taken_over).then_some((last.id.clone(), last.event_count));
        Ok(())
    }

    /// Refuses to go on where the store lacks what a run of this name is known to have done.
    fn require_record_kept(&self, request: &Request, run_name: &str) -> Result<()> {
        let Some(Witness { store, order_id, revision }) = Witness::read(run_name) else { return Ok(()) };
        let is_this_store = store == self.store.location().to_string();
        let found =
            self.store.revision(&order_id, &Program::DEFAULT_ID.into(), &Program::stream(&request.program.id))?;
        if found >= revision || !(is_this_store || request.has_default_store) {
            return Ok(());
        }
        if request.earlier == Earlier::Repeat {
            Witness::forget(run_name);
            return Ok(());
        }
        let refusal =
            |how: String| Error::new(Code::StoreRefused, format!("this run has had effects, as {order_id}, and {how}"));
        Err(match (is_this_store, found) {
            (true, 0) => refusal(format!("the store {store} no longer has it: was it deleted, as by `git clean`?"))
                .remedy(Remedy::StoreWentAway),
            (true, _) => Error::went_back(&order_id, found, revision),
            (false, _) => {
                refusal(format!("its record is in another store, {store}")).remedy(Remedy::UseStore(store.clone()))
            }
        })
    }

    /// Claims one task, or returns the result that it has already.
    pub fn take(&self, order_id: &OrderId, task_id: &TaskId, amendment: &Amendment) -> Result<ChosenTask> {
        self.choose(order_id, task_id, self.store.claim_task(order_id, task_id, &self.claimant(), amendment)?)
    }

    /// Claims one task, or says why it cannot be.
    pub fn claim(&self, order_id: &OrderId, task_id: &TaskId, amendment: &Amendment) -> Result<Claimed> {
        match self.store.claim_task(order_id, task_id, &self.claimant(), amendment)? {
            Some(claimed) => Ok(claimed),
            None => Err(unclaimable(&self.store.order(order_id)?, &self.store.task(order_id, task_id)?)),
        }
    }

    pub fn choose(&self, order_id: &OrderId, task_id: &TaskId, claimed: Option<Claimed>) -> Result<ChosenTask> {
        let state = match claimed {
            Some(claimed) => State::Claimed(Box::new(claimed)),
            None => match (self.store.order(order_id)?, self.store.task(order_id, task_id)?) {
                (order, task) if task.status == TaskStatus::Succeeded => {
                    State::Finished(self.stored_result(&order, &task)?.into())
                }
                (order, task) => return Err(unclaimable(&order, &task)),
            },
        };
        Ok(ChosenTask { order_id: order_id.clone(), task_id: task_id.clone(), state })
    }

    /// A fork takes its parent's place, also for the command that made the parent, and even if it is of another input or
    /// file. But what that other command starts anew, or after this one has finished, is no run of this one's.
    fn last_run(&self, first: &OrderId) -> Result<Order> {
        let mut last = self.store.order(first)?;
        let own_name = last.run_name.clone();
        while let Some(successor) = &last.superseded_by {
            let next = self.store.order(successor)?;
            let is_foreign = own_name.is_some() && next.run_name != own_name;
            let is_own_success = last.delivered && last.run_name == own_name;
            if is_foreign && (next.forked_from.is_none() || is_own_success) {
                break;
            }
            last = next;
        }
        Ok(last)
    }

    fn stopped(&self, order: &Order) -> Result<(Order, Task)> {
        if order.count(TaskStatus::Running) > 0 {
            super::recover(&self.store, &order.id)?;
        }
        match (self.store.order(&order.id)?, self.store.first_task(&order.id)?) {
            (order, task) if task.status == TaskStatus::Running => Err(unclaimable(&order, &task)),
            stopped => Ok(stopped),
        }
    }

    fn continues(&self, request: &Request, order: &Order, task: &Task) -> Result<bool> {
        let stored = self.store.stored_program(&order.id, task)?.unwrap_or_default();
        let has_succeeded = task.status == TaskStatus::Succeeded;
        if let (Some(id), Earlier::Stop) = (&request.id, request.earlier) {
            if !stored.has_input_of(&request.program) || order.repository != request.repo {
                return Err(Error::new(
                    Code::InvalidInput,
                    format!("the id `{id}` belongs to {}, which has another input or repository", order.id),
                )
                .remedy(Remedy::ChooseAnotherId));
            }
            if has_succeeded {
                if !stored.has_code_of(&request.program) {
                    tracing::warn!(
                        "{} has changed since the run `{id}` finished; --fresh runs it again",
                        request.program.file
                    );
                }
                return Ok(true);
            }
        }
        let is_open = if has_succeeded { !order.delivered } else { !order.status.is_terminal() };
        let is_same = stored.has_code_of(&request.program)
            && stored.has_input_of(&request.program)
            && order.scope == request.scope
            && request
                .amendment
                .isolation
                .is_none_or(|asked| (asked == Isolation::Worktree) == (task.isolation == Some(Isolation::Worktree)))
            && !request.changes_harness_of(task);
        Ok(is_open && is_same && (request.earlier != Earlier::Repeat || order.started_over))
    }

    fn require_nothing_to_repeat(
        &self,
        request: &Request,
        order: &Order,
        task: &Task,
        is_taken_over: bool,
    ) -> Result<()> {
        guards::require_no_open_call(&self.store, &order.id)?;
        let has_done_it_all = order.delivered && !(is_taken_over && self.store.has_unused_effects(&order.id)?);
        if request.earlier == Earlier::Repeat || has_done_it_all {
            return Ok(());
        }
        let how = match task.status {
            _ if is_taken_over => "was taken over by a run of another input or file",
            TaskStatus::Failed => "failed",
            TaskStatus::Cancelled => "was cancelled",
            _ => "was of an earlier version of the file, or had another --scope or --harness",
        };
        let subject = format!("the last run, {}, {how}", order.id);
        let with_remedy = |error: Error| error.remedy(Remedy::ReuseOrFresh);
        guards::require_no_effects(&self.store, &order.id, &task.id, None, &subject).map_err(with_remedy)?;
        if order.repository == request.repo {
            guards::require_no_rewrites(&self.store, order, task, &subject).map_err(with_remedy)?;
        }
        let waits_on_people = |call: &Call| matches!(call.request.kind, CallKind::Signal | CallKind::Approval);
        if !order.is_finished() && self.store.call_outlines(&order.id, &task.id)?.iter().any(waits_on_people) {
            let message = format!("{subject}, and starting over would drop its signals and approvals");
            return Err(Error::new(Code::EffectsCommitted, message).about(&order.id).remedy(Remedy::ReuseOrFresh));
        }
        Ok(())
    }
}

/// The abandoned run that a task is blocked for.
fn repeated_run(task: &Task) -> Option<&OrderId> {
    if let Cause::Repeats { run, .. } = task.problem.as_ref()?.cause()? { Some(run) } else { None }
}

fn unclaimable(order: &Order, task: &Task) -> Error {
    let id = &order.id;
    let refuse = |why: String, remedy| {
        Error::new(Code::InvalidState, format!("No claimable program task in {id}: {why}")).remedy(remedy)
    };
    let error = match (task.status, task.problem.clone()) {
        (TaskStatus::Running, _) => {
            Error::new(Code::AlreadyRunning, format!("{id} is already running, as {}", task.worker_id))
                .remedy(Remedy::WatchOrCancel(id.clone()))
        }
        (TaskStatus::Blocked, Some(problem)) => problem.leaving(Standing::Task(TaskStatus::Blocked)),
        (TaskStatus::Failed, Some(problem)) => refuse(format!("it failed with {problem}"), Remedy::Fork(id.clone())),
        _ if order.status == OrderStatus::Paused => Error::paused(id),
        _ if order.status == OrderStatus::Draft => refuse("it is a draft".into(), Remedy::Queue(id.clone())),
        _ if order.status.is_terminal() => refuse(format!("it is {}", order.status), Remedy::SeeStatus(id.clone()))
            .leaving(Standing::Order(order.status)),
        _ => refuse(
            format!("task {} waits for another task, or for a free worker", task.id),
            Remedy::SeeTasks(id.clone()),
        ),
    };
    error.about(id)
}
