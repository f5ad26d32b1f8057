use std::{
    path::PathBuf,
    sync::{Mutex, atomic::Ordering},
};

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    OneOrder,
    budgets::{self, BudgetDecision},
    views,
};
use crate::{
    cli::{
        Context, Exit,
        arguments::{self, ModelFlags},
        output::{self, Both, one_line, table},
    },
    domain::{
        Code, Error, OrderId, Remedy, Result, TaskId,
        budget::BudgetPhase,
        delivery::Isolation,
        error::Standing,
        grant::{Grant, Grants},
        order::Order,
        status::OrderStatus,
        task::Task,
        worker::{Plan, WorkerReport},
    },
    ops::workers::known_workers,
    os::{self, files, signals},
    program::TaskOutput,
    store::{Claimed, RunUsageReport, Store},
    telemetry,
    worker::{
        Execution, Options, Runner,
        pool::{self, Listener},
    },
};

#[derive(Args)]
pub(super) struct Shared {
    /// Stop after this many tasks; 0 is no limit
    #[arg(long, value_name = "N", default_value = "0")]
    pub max_tasks: u64,
    /// Seconds for which another machine waits before it takes over a task that has gone silent
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = arguments::seconds)]
    lease: f64,
    /// Where this machine has the orders' repository
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    /// Where tasks work. With `auto`, models work in worktrees if one of the order's can write, and programs in the repository
    #[arg(long, value_name = "auto|worktree|none", default_value = "auto")]
    isolation: Isolation,
    /// Tasks run on this machine, so any other sandbox is refused
    #[arg(long, default_value = "local", value_parser = ["local", "none"])]
    sandbox: String,
    /// After a passing fault, such as a rate limit, try again if attempts are left (the default)
    #[arg(long, overrides_with = "no_retry")]
    retry: bool,
    /// Leave tasks that are granted more than this, written as after --allow-: run=git,net; with no value, nothing
    #[arg(long, value_name = "GRANT", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    ceiling: Option<Vec<Grant>>,
    /// Block at once instead
    #[arg(long)]
    no_retry: bool,
}

impl Shared {
    pub fn options(&self, worker_id: String) -> Result<Options> {
        Ok(Options {
            worker_id,
            lease_seconds: self.lease,
            repo: self.repo.as_deref().map(files::canonical_dir).transpose()?,
            model: self.model.choice(),
            isolation: self.isolation,
            retries: !self.no_retry,
            ceiling: self.ceiling.as_ref().map(|grants| Grants(grants.iter().cloned().collect())),
            ..Options::default()
        })
    }
}

fn log(claimed: &Claimed, execution: &Execution) {
    let status = execution.standing().name();
    let error = execution.result.as_ref().err();
    if output::LOGS_JSON.load(Ordering::Relaxed) {
        let fields = json!({
            "worker_id": claimed.lease.worker_id,
            "work_order_id": claimed.order.id,
            "task_id": claimed.task.id,
            "status": status,
            "error": error.map(|error| &error.message),
            "error_code": error.map(|error| error.code),
        });
        return output::note(&output::log_line("task", &fields));
    }
    let why = error.map_or(String::new(), |error| format!(": {}", one_line(&error.message, 300)));
    output::note(&format!("{}/{} {status}{why}", claimed.order.id, claimed.task.id));
}

fn plan_for(runner: &Runner, id: &OrderId, max_tasks: u64) -> Result<Plan> {
    let order = runner.store.order(id)?;
    let at_once = if runner.may_have_children(id)? { u64::MAX } else { order.budget.workers().min(order.task_total()) };
    Ok(Plan { once: true, max_tasks, ..Plan::of_one_order(order.id, at_once) })
}

/// Runs an order's tasks until none is ready.
pub fn run_here(context: &Context, id: &OrderId) -> Result<()> {
    let runner = context.runner(Options {
        worker_id: format!("local-{}", std::process::id()),
        lease_seconds: 30.0,
        ..Options::default()
    })?;
    signals::tolerate(1);
    let log = Log { context, tells_endings: false };
    pool::run(&runner, &plan_for(&runner, id, 0)?, &log)?;
    telemetry::export_if_over(&runner.store, id);
    Ok(())
}

/// Run an order's tasks until none is ready; exit 1 unless all went well
#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    order: OneOrder,
    /// This worker's name
    #[arg(long, value_parser = arguments::name)]
    worker: Option<String>,
    /// Have the model continue from this session file
    #[arg(long, value_name = "FILE")]
    session: Option<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        crate::worker::recover(&store, &id)?;
        let options = Options {
            session: self.session,
            ..self.shared.options(self.worker.unwrap_or_else(|| format!("local-{}", std::process::id())))?
        };
        let runner = Runner::new(store, context.extensions.clone(), options)?;
        let plan = plan_for(&runner, &id, self.shared.max_tasks)?;
        signals::tolerate(1);
        let collector = Collector { order_id: &id, store: &runner.store, executions: Mutex::default() };
        let (_, skipped) = pool::run(&runner, &plan, &collector)?;
        telemetry::export_if_over(&runner.store, &id);
        let snapshot = runner.store.snapshot(&id)?;
        let failure = match (snapshot.order.status, views::problem(&snapshot.order, &snapshot.tasks)) {
            _ if signals::received() > 0 => Some(signals::interrupted()),
            (OrderStatus::Blocked, Some(problem)) if problem.awaits_resume() => {
                let resume = format!("Before you run it again: sq work resume {id}");
                Some(problem.clone().leaving(Standing::Order(OrderStatus::Blocked)).hint(resume))
            }
            (OrderStatus::Blocked, Some(problem)) if !problem.remedies.iter().any(Remedy::includes_resume) => {
                let resume = format!("Before you run it again: sq work resume {id}");
                let blocked = problem.clone().leaving(Standing::Order(OrderStatus::Blocked));
                Some(match problem.missing_flag() {
                    Some(flag) => blocked.hint(format!("Nothing is lost.\n{resume} {flag}")),
                    None => blocked.remedy(Remedy::Worded(resume)),
                })
            }
            (OrderStatus::Cancelled, _) if snapshot.order.cancelling.is_some() => None,
            (status, Some(problem)) => Some(problem.clone().leaving(Standing::Order(status))),
            (OrderStatus::Paused, _) => Some(Error::paused(&id)),
            (status @ (OrderStatus::Draft | OrderStatus::Cancelled | OrderStatus::Rejected), _) => Some(
                Error::new(Code::InvalidState, format!("{id} is {status}"))
                    .hint(format!("See the next step: sq work status {id}")),
            ),
            _ => skipped.into_iter().next(),
        };
        let executions =
            std::mem::take(&mut *os::lock(&collector.executions)).into_iter().collect::<Result<Vec<_>>>()?;
        let report = Both(
            context.summary(failure.as_ref(), snapshot.order.status.name()),
            json!({ "work_order": views::order(context, &snapshot), "executions": executions }),
        );
        let contents = executions.iter().map(|execution| &execution.content).filter(|content| !content.is_empty());
        let contents: String = contents.map(|content| format!("{content}\n")).collect();
        context.show(&report, || format!("{contents}WorkOrder status: {}", snapshot.order.status))?;
        Ok(failure.map_or(Exit::Success, |error| context.complain(&error)))
    }
}

/// Keeps what each task came to, for the report.
struct Collector<'a> {
    order_id: &'a OrderId,
    store: &'a Store,
    executions: Mutex<Vec<Result<ExecutionView>>>,
}

impl Listener for Collector<'_> {
    fn settled(&self, claimed: &Claimed, execution: &Execution) {
        log(claimed, execution);
        if claimed.order.id != *self.order_id {
            return;
        }
        os::lock(&self.executions).push(ExecutionView::of(self.store, claimed, execution));
    }
}

#[derive(Serialize)]
struct ExecutionView {
    work_order_id: OrderId,
    task_id: TaskId,
    status: &'static str,
    worker_id: String,
    run_id: String,
    session_id: String,
    content: String,
    value: Value,
    error: String,
    usage: Option<RunUsageReport>,
    policy: BudgetDecision,
}

impl ExecutionView {
    fn of(store: &Store, claimed: &Claimed, execution: &Execution) -> Result<Self> {
        let task = &execution.task;
        let order = store.order(&claimed.order.id).unwrap_or_else(|_| claimed.order.clone());
        let output = execution.result.as_ref().map_or(Ok(TaskOutput::default()), TaskOutput::read)?;
        Ok(Self {
            task_id: task.id.clone(),
            status: execution.standing().name(),
            worker_id: claimed.lease.worker_id.clone(),
            run_id: task.run_id.clone(),
            session_id: task.session_id.clone(),
            content: output.output,
            value: output.value,
            error: execution.result.as_ref().err().map_or(String::new(), |error| error.message.clone()),
            usage: execution.usage.as_ref().map(|usage| usage.report(task, task.updated_at)),
            policy: budgets::decision(&order, BudgetPhase::Completion, &order.usage, task.updated_at, None),
            work_order_id: order.id,
        })
    }
}

/// A worker's log on stderr.
pub(super) struct Log<'a> {
    pub context: &'a Context,
    /// False under a command that reports the order's ending itself.
    pub tells_endings: bool,
}

impl Listener for Log<'_> {
    fn settled(&self, claimed: &Claimed, execution: &Execution) {
        if self.tells_endings {
            log(claimed, execution);
        }
    }

    fn left_alone(&self, order: &Order, task: &Task, objection: &Error) {
        if !task.reserved {
            tracing::warn!("leaving {}: {objection}. {}", order.id, self.context.hint(objection).unwrap_or_default());
        }
    }
}

/// List the workers that have used this store
#[derive(Args)]
pub struct Workers {}

impl Workers {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let workers = known_workers(&context.store()?)?;
        let row = |worker: &WorkerReport| {
            [
                worker.worker_id.clone(),
                worker.status.to_string(),
                worker.hostname.clone(),
                worker.active.len().to_string(),
                worker.stats.claimed.to_string(),
                worker.updated_at.unwrap_or(worker.started_at).to_string(),
            ]
        };
        context.show(&workers, || {
            table(["ID", "STATUS", "HOST", "ACTIVE", "CLAIMED", "LAST SEEN"], workers.iter().map(row), "No workers.")
        })
    }
}
