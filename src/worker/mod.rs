//! The claim, renew, cancel, settle loop that every kind of run shares.

pub mod fork;
pub mod guards;
mod isolation;
mod keeper;
mod ledger;
mod nursery;
mod overwritten;
pub mod pool;
mod review;
pub mod standalone;
mod ticks;
pub mod variables;
mod work;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

pub use self::{
    isolation::lets_model_write,
    ledger::StoredLedger,
    work::{Conversation, task_toolbox, toolbox},
};
use crate::{
    domain::{
        Cause, Code, Error, OrderId, Payload, Result, RunRemedy,
        delivery::Isolation,
        error::Standing,
        grant::Grants,
        lifecycle::Ending,
        limits::LimitOverrides,
        status::{OrderStatus, TaskStatus},
        task::Task,
    },
    driver::{HeldTask, NOBODY, Spectator},
    llm::Choice,
    mcp,
    os::{presence, secrets, signals, stop::Stop},
    program::{Outcome, RunReport},
    sandbox::Sandbox,
    store::{Claimant, Claimed, Location, RunUsage, Settlement, Store, Syncing},
    tools::{Extensions, Rates},
};

/// A holder that was just sent a kill takes a moment to die.
const DYING: Duration = Duration::from_millis(300);
/// Once it has, its children are sure to follow, however busy the machine.
const CHILDREN_DYING: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Options {
    pub worker_id: String,
    pub lease_seconds: f64,
    /// Where this machine has the orders' repository.
    pub repo: Option<PathBuf>,
    /// On top of each task's own.
    pub limits: LimitOverrides,
    pub model: Choice,
    pub session: Option<PathBuf>,
    pub isolation: Isolation,
    /// Whether a passing fault spends an attempt and tries again, in place of blocking.
    pub retries: bool,
    /// Whether it stays, and takes whatever becomes ready. Then the first signal lets the running task finish.
    pub is_standing: bool,
    /// Whether a person started this one task, and watches it.
    pub is_foreground: bool,
    /// Whether that command stays while the task waits.
    pub waits_in_place: bool,
    /// The most that a task may be granted.
    pub ceiling: Option<Grants>,
}

/// Runs one task at a time, and keeps interpreters and connections between them.
#[derive(Clone)]
pub struct Runner {
    pub store: Arc<Store>,
    pub sandbox: Arc<Sandbox>,
    pub extensions: Arc<Extensions>,
    pub options: Options,
    mcp: Arc<mcp::Manager>,
    rates: Arc<Rates>,
}

pub struct Execution {
    /// The stored result, or why there is none.
    pub result: Result<Payload>,
    /// Of a program that did not reach its end.
    pub report: Option<Box<RunReport>>,
    pub usage: Option<RunUsage>,
    /// As it was settled.
    pub task: Task,
}

impl Execution {
    pub fn standing(&self) -> Standing {
        self.result.as_ref().map_or_else(Error::standing, |_| Standing::Task(TaskStatus::Succeeded))
    }
}

/// How a run is watched from outside.
#[derive(Clone, Copy)]
pub struct Observer<'a> {
    pub stop: &'a Stop,
    pub spectator: &'a Arc<dyn Spectator>,
}

impl<'a> Observer<'a> {
    pub fn quiet(stop: &'a Stop) -> Self {
        Self { stop, spectator: &NOBODY }
    }
}

impl Runner {
    pub fn new(store: Store, extensions: Arc<Extensions>, options: Options) -> Result<Self> {
        let store = Arc::new(store);
        Ok(Self {
            rates: Rates::of(&store),
            store,
            sandbox: Sandbox::of_current_binary()?.into(),
            extensions,
            options,
            mcp: Arc::default(),
        })
    }

    /// A runner for another thread, with connections of its own.
    pub fn sibling(&self) -> Result<Self> {
        let store =
            if self.store.is_durable() { Store::open(self.store.location())?.into() } else { self.store.clone() };
        Ok(Self { rates: Rates::of(&store), store, mcp: Arc::default(), ..self.clone() })
    }

    /// A sibling that runs tasks. SQLite takes one writer at a time, and a connection forgets its pages whenever another
    /// has written, so there all slots share one.
    pub fn slot(&self) -> Result<Self> {
        match self.store.location() {
            Location::Postgres(_) => self.sibling(),
            _ => Ok(Self { mcp: Arc::default(), ..self.clone() }),
        }
    }

    /// Whether it has some, or a program that speaks of them.
    pub fn may_have_children(&self, order_id: &OrderId) -> Result<bool> {
        let program = self.store.stored_program(order_id, &self.store.first_task(order_id)?)?;
        Ok(program.is_some_and(|program| program.mentions("child")) || self.store.order(order_id)?.has_children())
    }

    /// Ends the MCP servers, which can take a moment.
    pub fn close_servers(&self) {
        self.mcp.close();
    }

    pub fn claimant(&self) -> Claimant {
        let holder = self.store.is_durable().then(presence::own).flatten();
        Claimant { worker_id: self.options.worker_id.clone(), holder, lease_seconds: self.options.lease_seconds }
    }

    /// Does `work` under a lease that is kept alive, and settles the task by its outcome.
    pub fn work_under_lease(
        &self,
        claimed: &Claimed,
        observer: Observer,
        work: impl FnOnce(HeldTask) -> Outcome,
    ) -> Execution {
        let stop = observer.stop.child();
        let lease = &claimed.lease;
        let held = HeldTask { store: &self.store, claimed, stop: &stop, spectator: observer.spectator };
        let Outcome { result, artifacts, report, usage, advance, run_id, session_id } =
            keeper::keep(held, &self.options, || work(held));
        let (ending, completion, failure) = match result {
            Ok(completion) => (Ending::Succeeded, Some(completion), None),
            Err(error) => (self.ending_for(&error, &claimed.task), None, Some(error)),
        };
        let is_watched = self.options.is_foreground;
        // Only its parent waits for a child's success, and syncs before it acts on that.
        let syncing = if claimed.order.parent.is_some() && failure.is_none() { Syncing::Later } else { Syncing::Now };
        let settlement =
            Settlement { ending, completion, artifacts, usage, advance, run_id, session_id, is_watched, syncing };
        let (task, result) = match (self.store.settle(lease, &settlement), failure) {
            (Ok(task), None) if task.status == TaskStatus::Succeeded => {
                (task, Ok(settlement.completion.unwrap_or_default().result))
            }
            (Ok(task), failure) => {
                // The store knows better than the run whether a call was left open.
                let open_call = task.problem.clone().filter(|problem| problem.code == Code::UnknownOutcome);
                let error = match failure {
                    Some(own) if own.code == Code::UnknownOutcome => own,
                    failure => open_call.or(failure).or(task.problem.clone()).unwrap_or_else(signals::interrupted),
                };
                let was_released = task.status == TaskStatus::Pending && error.code == Code::Interrupted;
                let standing = match task.status {
                    _ if was_released => Standing::Interrupted,
                    _ if error.code == Code::Paused => Standing::Order(OrderStatus::Paused),
                    status => Standing::Task(status),
                };
                let error =
                    if task.status == TaskStatus::Cancelled { after_cleanup(error, &lease.order_id) } else { error };
                (task, Err(error.leaving(standing)))
            }
            (Err(refusal), _) => {
                if self.store.step_down(lease).is_err() {
                    presence::leave_trace();
                }
                let was_cancelled = refusal.code == Code::Cancelled;
                let standing =
                    if was_cancelled { Standing::Task(TaskStatus::Cancelled) } else { Standing::Interrupted };
                (claimed.task.clone(), Err(refusal.leaving(standing)))
            }
        };
        Execution { result, report, usage: settlement.usage, task }
    }

    fn ending_for(&self, error: &Error, task: &Task) -> Ending {
        let mut problem = error.clone();
        // These are about this attempt, and say nothing to whoever continues the task.
        problem.cause.take_if(|cause| {
            matches!(**cause, Cause::Budget { .. } | Cause::ModelRefusal { .. } | Cause::ContextOverflow)
        });
        problem.message = secrets::redact_known(&problem.message);
        if let Some(Cause::Exception { traceback }) = problem.cause.as_deref_mut() {
            *traceback = secrets::redact_known(traceback);
        }
        if let Some(Cause::Wait { wake_at, .. }) = error.cause() {
            return Ending::Waiting { wake_at: *wake_at, problem };
        }
        let may_pass =
            error.code == Code::InterpreterCrashed || error.cause() == Some(&Cause::ModelRefusal { may_pass: true });
        match error.code {
            Code::ProgramError | Code::TaskFailed => Ending::Failed { problem, retry: false },
            _ if error.cause() == Some(&Cause::SickWorker) => Ending::Released,
            Code::Interrupted if self.options.is_foreground => Ending::Interrupted,
            Code::Paused | Code::Interrupted | Code::Cancelled | Code::Fenced | Code::StoreUnavailable => {
                Ending::Released
            }
            _ if may_pass && self.options.retries && task.has_attempts_left() => {
                Ending::Failed { problem, retry: true }
            }
            _ => Ending::Blocked(problem),
        }
    }
}

/// An exception that ends a cleanup is no fault of the program's to fix.
fn after_cleanup(error: Error, order_id: &OrderId) -> Error {
    let message = format!("{order_id} was cancelled, and its program ended with {}", error.message);
    Error::new(Code::Cancelled, message).remedy(RunRemedy::SeeLog(order_id.clone()))
}

/// Takes back an order's tasks from dead holders.
pub fn recover(store: &Store, order_id: &OrderId) -> Result<()> {
    let start = Instant::now();
    loop {
        store.recover(Some(order_id), None)?;
        let running = store.tasks_in(order_id, TaskStatus::Running)?;
        let is_dying = running.iter().any(|task| presence::was_killed(task.holder.as_ref()));
        let patience = if is_dying { CHILDREN_DYING } else { DYING };
        if running.is_empty() || start.elapsed() > patience {
            return Ok(());
        }
        std::thread::sleep(DYING / 30);
    }
}
