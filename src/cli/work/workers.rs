use std::{path::PathBuf, sync::Mutex};

use clap::Args;
use serde_json::{Value, json};

use super::{AnyOrder, OneOrder, budgets, views};
use crate::{
    cli::{
        Context, Exit,
        arguments::{self, ModelFlags},
        output::{self, one_line, table},
    },
    domain::{Code, Error, Result, Time, budget::BudgetPhase, order::OrderStatus, text},
    os::{
        self, files,
        presence::{self, Liveness},
        signals,
    },
    store::{Claimed, Store},
    worker::{
        Execution, Options, Runner,
        pool::{self, Plan},
    },
};

/// A worker reports every second, so one that has been silent this long is gone.
const SILENCE: f64 = 60.0;

#[derive(Args)]
struct Shared {
    /// Stop after this many tasks; 0 is no limit
    #[arg(long, value_name = "N", default_value = "0")]
    max_tasks: u64,
    /// Seconds for which another machine waits before it takes over a task that has gone silent
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = arguments::seconds)]
    lease: f64,
    /// Where this machine has the orders' repository
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    /// A model's task that can write runs only with `none`, in the repository itself
    #[arg(long, default_value = "auto", value_parser = ["auto", "worktree", "none"])]
    isolation: String,
    /// There is only one: tools run on this machine
    #[arg(long, default_value = "local", value_parser = ["local", "none"])]
    sandbox: String,
    /// After a passing fault, such as a rate limit, try again if attempts are left (the default)
    #[arg(long, overrides_with = "no_retry")]
    retry: bool,
    /// Block at once instead
    #[arg(long)]
    no_retry: bool,
}

impl Shared {
    fn options(&self, worker_id: String) -> Result<Options> {
        Ok(Options {
            worker_id,
            lease_seconds: self.lease,
            repo: self.repo.as_deref().map(files::canonical_dir).transpose()?,
            model: self.model.choice(),
            without_isolation: self.isolation == "none",
            retries: !self.no_retry,
            ..Options::default()
        })
    }
}

fn log(claimed: &Claimed, execution: &Execution) {
    let why =
        execution.result.as_ref().err().map_or(String::new(), |error| format!(": {}", one_line(&error.message, 300)));
    output::note(&format!("{}/{} {}{why}", claimed.order.id, claimed.task.id, execution.status()));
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
        let options = Options {
            session: self.session,
            ..self.shared.options(self.worker.unwrap_or_else(|| format!("local-{}", std::process::id())))?
        };
        let (runner, executions) = (Runner::new(store, context.extensions.clone(), options)?, Mutex::new(Vec::new()));
        let order = runner.store.order(&id)?;
        let concurrency = order.budget.workers().min(order.task_total()).min(8) as usize;
        let plan = Plan {
            order_id: Some(id.clone()),
            concurrency,
            once: true,
            max_tasks: self.shared.max_tasks,
            poll: 1.0,
            stale_after: None,
            registers: false,
        };
        signals::tolerate(1);
        let (_, skipped) = pool::run(&runner, &plan, &|claimed, execution| {
            log(claimed, execution);
            os::lock(&executions).push(view(&runner.store, claimed, execution));
        })?;
        let snapshot = runner.store.snapshot(&id)?;
        let failure = match (snapshot.order.status, views::problem(&snapshot.order, &snapshot.tasks)) {
            _ if signals::received() > 0 => Some(signals::interrupted()),
            (OrderStatus::Blocked, Some(problem))
                if !problem.hint.as_ref().is_some_and(|hint| hint.contains("sq work resume")) =>
            {
                let flag = problem.detail("flag").as_str().map_or(String::new(), |flag| format!(" {flag}"));
                let advice = problem.hint.as_deref().filter(|_| flag.is_empty()).unwrap_or("Nothing is lost.");
                Some(
                    problem
                        .clone()
                        .hint(format!("{advice}\nBefore you run it again: sq work resume {id}{flag}"))
                        .with("status", "blocked"),
                )
            }
            (status, Some(problem)) => Some(problem.clone().with("status", status.name())),
            (status @ (OrderStatus::Draft | OrderStatus::Cancelled | OrderStatus::Rejected), _) => Some(
                Error::new(Code::InvalidState, format!("{id} is {status}"))
                    .hint(format!("See the next step: sq work status {id}")),
            ),
            _ => skipped.into_iter().next(),
        };
        let failure = failure.map(|error| context.with_pasteable_hint(error));
        let mut report = failure.as_ref().map_or(json!({ "status": snapshot.order.status }), Error::report);
        text::merge(
            &mut report,
            json!({ "work_order": views::order(context, &snapshot), "executions": *os::lock(&executions) }),
        );
        let contents = os::lock(&executions)
            .iter()
            .filter_map(|execution| {
                execution["content"].as_str().filter(|text| !text.is_empty()).map(|text| format!("{text}\n"))
            })
            .collect::<String>();
        context.show(&report, || format!("{contents}WorkOrder status: {}", snapshot.order.status))?;
        failure.iter().for_each(output::complain);
        Ok(if failure.is_some() { Exit::Failure } else { Exit::Success })
    }
}

fn view(store: &Store, claimed: &Claimed, execution: &Execution) -> Value {
    let (task, result) = (&execution.task, execution.result.as_ref().unwrap_or(&Value::Null));
    let order = store.order(&claimed.order.id).unwrap_or_else(|_| claimed.order.clone());
    json!({
        "work_order_id": order.id, "task_id": task.id, "status": execution.status(), "worker_id": claimed.lease.worker_id,
        "run_id": task.run_id, "session_id": task.session_id, "content": result["output"].as_str().unwrap_or_default(), "value": result["value"],
        "error": execution.result.as_ref().err().map_or("", |error| &error.message),
        "usage": execution.usage.as_ref().map(|usage| usage.report(task, task.updated_at)),
        "policy": budgets::decision(&order, BudgetPhase::Completion, &order.usage, task.updated_at, None),
    })
}

/// Claim and run tasks until stopped; on SIGTERM, finish the running ones first
#[derive(Args)]
pub struct Worker {
    #[command(flatten)]
    order: AnyOrder,
    /// This worker's name
    #[arg(long, value_parser = arguments::name)]
    id: Option<String>,
    /// How many tasks run at once
    #[arg(long, value_name = "N", default_value = "1", value_parser = arguments::concurrency)]
    concurrency: usize,
    /// Exit when nothing more can be claimed
    #[arg(long)]
    once: bool,
    /// How long an idle worker waits before it looks again
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = arguments::seconds)]
    poll: f64,
    /// Also take over tasks with no heartbeat for this long, whatever their lease
    #[arg(long, value_name = "SECONDS", value_parser = arguments::seconds)]
    stale_after: Option<f64>,
    #[command(flatten)]
    shared: Shared,
}

impl Worker {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let id = self.id.unwrap_or_else(|| format!("{}-{}-{}", os::hostname(), std::process::id(), os::random_hex(2)));
        // The first signal drains, the second interrupts, and the third ends the process.
        signals::tolerate(2);
        let runner = context.runner(Options { drains: true, ..self.shared.options(id.clone())? })?;
        let Self { concurrency, once, poll, stale_after, .. } = self;
        let plan = Plan {
            order_id: self.order.find(&runner.store)?,
            concurrency,
            once,
            max_tasks: self.shared.max_tasks,
            poll,
            stale_after,
            registers: true,
        };
        let (stats, _) = pool::run(&runner, &plan, &log)?;
        context.show(&json!({ "worker_id": id, "stats": stats }), || {
            let pool::Stats { claimed, succeeded, waiting, blocked, failed, .. } = stats;
            format!("Worker {id} claimed {claimed}: {succeeded} succeeded, {waiting} waiting, {blocked} blocked, {failed} failed.")
        })
    }
}

/// List the workers that have used this store
#[derive(Args)]
pub struct Workers {}

impl Workers {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let workers = known_workers(&context.store()?)?;
        let row = |worker: &Value| {
            let [id, status, host] =
                ["worker_id", "status", "hostname"].map(|key| worker[key].as_str().unwrap_or_default().to_owned());
            let seen = Time::from_seconds(worker["updated_at"].as_f64().unwrap_or_default()).to_string();
            [
                id,
                status,
                host,
                worker["active"].as_array().map_or(0, Vec::len).to_string(),
                worker["stats"]["claimed"].to_string(),
                seen,
            ]
        };
        context.show(&workers, || {
            table(["ID", "STATUS", "HOST", "ACTIVE", "CLAIMED", "LAST SEEN"], workers.iter().map(row), "No workers.")
        })
    }
}

/// A worker that was killed could not say so itself.
pub fn known_workers(store: &Store) -> Result<Vec<Value>> {
    let (mut workers, now) = (store.workers()?, store.now()?);
    for worker in &mut workers {
        let holder =
            worker.as_object_mut().and_then(|fields| serde_json::from_value(fields.shift_remove("holder")?).ok());
        let is_silent = worker["updated_at"].as_f64().is_some_and(|at| now.seconds() - at > SILENCE);
        if worker["status"] != "stopped" && (is_silent || presence::liveness(holder.as_ref()) == Liveness::Dead) {
            (worker["status"], worker["active"]) = ("lost".into(), json!([]));
        }
    }
    Ok(workers)
}
