//! A program as a run of its own: finding the run that a command means, and starting or continuing it.

use std::path::PathBuf;

use super::{Observer, Runner, fork::Fork, guards};
use crate::{
    domain::{
        Cause, Code, Error, JobKey, OrderId, OrderRemedy, Remedy, Result, RunRemedy, StoreRemedy, TaskId,
        delivery::Isolation,
        error::Standing,
        job::{self, Ask, Consent, Stage, Start, Why},
        order::{Amendment, Order},
        same_job::Description,
        schedule::Schedule,
        status::{OrderStatus, TaskStatus},
        task::{Program, Task},
        text,
        webhook::Template,
    },
    journal::Failures,
    os::{crash, witness::Witness},
    program::{Product, ProgramResult, RunReport},
    store::{Claimed, Created, Latest, NewOrder, NewTask, OrderKey},
};

/// A run that kills its worker this often, with no call finished, has failed.
pub(super) const UNATTENDED_ATTEMPTS: u32 = 10;

pub struct Request {
    pub program: Program,
    pub repo: PathBuf,
    /// As typed, and as `anchor` gives it.
    pub harness: (String, String),
    /// The user's name for the run.
    pub id: Option<String>,
    pub scope: Option<String>,
    pub amendment: Amendment,
    pub own_files: Vec<String>,
    pub consent: Consent,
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
    fn description<'a>(&'a self, harness: &'a str) -> Description<'a> {
        let Self { id, repo, program, scope, .. } = self;
        Description { id: id.as_deref(), repo, program, harness, scope: scope.as_deref() }
    }

    /// Only a run with an id can: any other has its harness in its name. Leaving the flag out changes nothing.
    fn changes_harness_of(&self, task: &Task) -> bool {
        self.id.is_some() && self.harness.0 != "program" && self.harness.1 != task.harness_source
    }

    /// For the runs that a schedule or a webhook makes, and that workers run.
    pub fn template(&self) -> Template {
        let (mut order, mut task) = self.order_and_task();
        self.amendment.apply(&mut order, &mut task);
        order.is_standalone = false;
        task.max_attempts = UNATTENDED_ATTEMPTS;
        Template { order, task, program: self.program.clone() }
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
                started_over: self.consent == Consent::Repeat,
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
        let harness = self.toolbox(&order, &task)?.harness.name.clone();
        let schedules = self.store.schedules()?;
        let description = request.description(&harness);
        let key = description.key(&schedules);
        if let Some(schedule) = description.schedule(&schedules) {
            order.scope.clone_from(&schedule.order.scope);
        } else if order.scope.is_none() {
            order.scope = self.store.scope_of(&key)?;
        }
        if self.store.is_durable() {
            let run_name = key.name_in(&request.repo);
            self.require_record_kept(request, &run_name)?;
            order.run_name = Some(run_name);
            order.job = Some(key.clone());
        }
        loop {
            let tasks = vec![NewTask { task: task.clone(), program: Some(request.program.clone()), inherited: None }];
            let mut new = NewOrder { order: order.clone(), tasks, queue: true, ..NewOrder::default() };
            let latest = self.latest_at_rest(&key)?;
            if let Some(latest) = &latest {
                let last = &latest.order;
                let last_task = self.store.first_task(&last.id)?;
                // With a word on it, the command means the other run that this one stopped for.
                let has_a_word = request.consent != Consent::None && !last.is_finished();
                let repeated = if has_a_word { repeated_run(&last_task) } else { None };
                let means_head = repeated.is_none() && self.is_made_by(request, &order, last, &last_task)?;
                let ask = Ask::Command { consent: request.consent, has_id: request.id.is_some(), means_head };
                match job::decide(Some(latest.head), ask) {
                    Start::Continue => {
                        if last.has_children() {
                            self.store.resume_children(&last.id, &request.amendment)?;
                        }
                        return self
                            .take(&last.id, &last_task.id, &request.amendment)
                            .map_err(|error| error.about(&last.id));
                    }
                    Start::Fork => new = self.plan_reuse(request, &order, (last, &last_task), repeated)?,
                    Start::Refuse(Why::UnderWay) => return Err(unclaimable(last, &last_task)),
                    Start::Refuse(Why::OpenCall) => {
                        guards::require_no_open_call(&self.store, &last.id)?;
                        continue;
                    }
                    start @ (Start::Refuse(Why::HalfDone) | Start::New) => {
                        if start != Start::New {
                            self.require_nothing_to_repeat(&order, latest, &last_task)?;
                        }
                        self.start_over(request, &mut new, (latest, &last_task), repeated)?;
                    }
                }
            }
            if new.order.forked_from.is_none() {
                self.require_no_missed_bookmark(request, &new.order, &schedules)?;
            }
            new.amend(&request.amendment);
            crash::point("run-planned");
            let key = Some(OrderKey { name: key.as_str().into(), taken_from: latest.map(|latest| latest.holder) });
            if let Created::New(order_id, claimed) =
                self.store.create(&NewOrder { key, claimant: Some(&claimant), ..new })?
            {
                return self.choose(&order_id, &task.id, claimed.map(|claimed| *claimed));
            }
        }
    }

    /// With other input, a scheduled file is another job. It would load nothing, and do all the schedule's work again.
    fn require_no_missed_bookmark(&self, request: &Request, order: &Order, schedules: &[Schedule]) -> Result<()> {
        let has_chosen = order.scope.is_some() || request.id.is_some() || request.consent == Consent::Repeat;
        if has_chosen || request.program.path.is_none() {
            return Ok(());
        }
        for schedule in schedules.iter().filter(|schedule| schedule.program.path == request.program.path) {
            let Some(scope) = &schedule.order.scope else { continue };
            if !self.store.scoped_values(&schedule.order.value_scope())?.is_empty() {
                let message = format!(
                    "the schedule `{}` runs {} with other input, and this run would not see what that has stored",
                    schedule.name, request.program.file
                );
                let hint = format!(
                    "Nothing ran. Add --scope {} to go on from there, or --fresh to start with nothing stored.",
                    text::shell_word(scope)
                );
                return Err(Error::new(Code::EffectsCommitted, message).hint(hint));
            }
        }
        Ok(())
    }

    /// The job's head, taken back from its holder if that has died.
    fn latest_at_rest(&self, key: &JobKey) -> Result<Option<Latest>> {
        match self.store.latest_run(key)? {
            Some(latest) if latest.head.stage == Stage::Running => {
                super::recover(&self.store, &latest.order.id)?;
                self.store.latest_run(key)
            }
            at_rest => Ok(at_rest),
        }
    }

    fn plan_reuse(
        &self,
        request: &Request,
        asked: &Order,
        (last, last_task): (&Order, &Task),
        repeated: Option<&OrderId>,
    ) -> Result<NewOrder<'static>> {
        let mut new = self.plan_fork(&Fork {
            order_id: repeated.unwrap_or(&last.id),
            for_run: repeated.map(|_| &last.id),
            is_retry: false,
            task_id: None,
            program: Some(request.program.clone()),
            own_files: &request.own_files,
            input: None,
            from_call: None,
            failures: request.failures,
        })?;
        new.order.run_name.clone_from(&asked.run_name);
        new.order.job.clone_from(&asked.job);
        if request.changes_harness_of(last_task) {
            (new.tasks[0].task.harness, new.tasks[0].task.harness_source) = request.harness.clone();
        }
        Ok(new)
    }

    /// Makes `new` follow the job's last run. `repeated` is another run, which the last one stopped for.
    fn start_over(
        &self,
        request: &Request,
        new: &mut NewOrder,
        (latest, last_task): (&Latest, &Task),
        repeated: Option<&OrderId>,
    ) -> Result<()> {
        let last = &latest.order;
        // If it has gone on since, by itself or in a fork, it is somebody's healthy run.
        if let Some(run) = repeated.map(|id| self.store.unfinished_run(id)).transpose()?.flatten()
            && self.store.first_task(&run.id)?.heartbeat_at <= Some(last_task.updated_at)
        {
            super::recover(&self.store, &run.id)?;
            guards::require_no_open_call(&self.store, &run.id)?;
            new.sets_aside = Some(run.id);
        }
        // A failed run that is repeated is marked too, or it would count as abandoned for ever.
        let is_replaced = !last.is_finished() || (request.consent == Consent::Repeat && !last.delivered);
        new.supersedes = (is_replaced && !latest.is_taken_over).then_some((last.id.clone(), last.event_count));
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
        if request.consent == Consent::Repeat {
            Witness::forget(run_name);
            return Ok(());
        }
        let refusal =
            |how: String| Error::new(Code::StoreRefused, format!("this run has had effects, as {order_id}, and {how}"));
        Err(match (is_this_store, found) {
            (true, 0) => refusal(format!("the store {store} no longer has it: was it deleted, as by `git clean`?"))
                .remedy(StoreRemedy::StoreWentAway),
            (true, _) => Error::went_back(&order_id, found, revision),
            (false, _) => {
                refusal(format!("its record is in another store, {store}")).remedy(StoreRemedy::UseStore(store.clone()))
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

    /// Whether `last` is what this command, which would make `asked`, has made before.
    fn is_made_by(&self, request: &Request, asked: &Order, last: &Order, task: &Task) -> Result<bool> {
        let stored = self.store.stored_program(&last.id, task)?.unwrap_or_default();
        if let (Some(id), Consent::None) = (&request.id, request.consent) {
            if !stored.has_input_of(&request.program) || last.repository != request.repo {
                let message = format!("the id `{id}` belongs to {}, which has another input or repository", last.id);
                return Err(Error::new(Code::InvalidInput, message).remedy(RunRemedy::ChooseAnotherId));
            }
            if task.status == TaskStatus::Succeeded && !stored.has_code_of(&request.program) {
                tracing::warn!(
                    "{} has changed since the run `{id}` finished; --fresh runs it again",
                    request.program.file
                );
            }
        }
        let is_in_worktree = task.isolation == Some(Isolation::Worktree);
        Ok(stored.has_code_of(&request.program)
            && stored.has_input_of(&request.program)
            && last.scope == asked.scope
            && request.amendment.isolation.is_none_or(|asked| (asked == Isolation::Worktree) == is_in_worktree)
            && !request.changes_harness_of(task)
            && (request.consent != Consent::Repeat || last.started_over))
    }

    /// Says what a new run would repeat or lose. It passes one that has only written what it is harmless to write again.
    fn require_nothing_to_repeat(&self, asked: &Order, latest: &Latest, task: &Task) -> Result<()> {
        let last = &latest.order;
        let how = match task.status {
            _ if latest.is_taken_over => "was taken over by a run of another input or file",
            TaskStatus::Failed => "failed",
            TaskStatus::Cancelled => "was cancelled",
            _ => "was of an earlier version of the file, or had another --scope or --harness",
        };
        let subject = format!("the last run, {}, {how}", last.id);
        let with_remedy = |error: Error| error.remedy(RunRemedy::ReuseOrFresh);
        guards::require_no_effects(&self.store, &last.id, &task.id, None, &subject).map_err(with_remedy)?;
        if last.repository == asked.repository {
            guards::require_no_rewrites(&self.store, last, task, &subject).map_err(with_remedy)?;
        }
        if last.has_asked && !last.is_finished() {
            let message = format!("{subject}, and starting over would drop its signals and approvals");
            return Err(Error::new(Code::EffectsCommitted, message).about(&last.id).remedy(RunRemedy::ReuseOrFresh));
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
    let refuse = |why: String, remedy: Remedy| {
        Error::new(Code::InvalidState, format!("No claimable program task in {id}: {why}")).remedy(remedy)
    };
    let error = match (task.status, task.problem.clone()) {
        (TaskStatus::Running, _) => {
            Error::new(Code::AlreadyRunning, format!("{id} is already running, as {}", task.worker_id))
                .remedy(OrderRemedy::WatchOrCancel(id.clone()))
        }
        (TaskStatus::Blocked, Some(problem)) => problem.leaving(Standing::Task(TaskStatus::Blocked)),
        (TaskStatus::Failed, Some(problem)) => {
            refuse(format!("it failed with {problem}"), RunRemedy::Fork(id.clone()).into())
        }
        _ if order.status == OrderStatus::Paused => Error::paused(id),
        _ if order.status == OrderStatus::Draft => {
            refuse("it is a draft".into(), OrderRemedy::Queue(id.clone()).into())
        }
        _ if order.status.is_terminal() => {
            refuse(format!("it is {}", order.status), OrderRemedy::SeeStatus(id.clone()).into())
                .leaving(Standing::Order(order.status))
        }
        _ => refuse(
            format!("task {} waits for another task, or for a free worker", task.id),
            OrderRemedy::SeeTasks(id.clone()).into(),
        ),
    };
    error.about(id)
}
