//! A worker that stays: `work worker`, and the one in `sq serve`.

use std::sync::{atomic::Ordering, mpsc};

use clap::Args;
use serde_json::json;

use super::{
    AnyOrder, notify,
    workers::{Log, Shared},
};
use crate::{
    cli::{Context, Exit, arguments, output},
    domain::{
        Error, OrderId, Result, StoreRemedy,
        notice::{Notice, Occasion},
        worker::{Plan, Stats},
    },
    os::{self, signals},
    store::{Location, Store},
    telemetry,
    worker::{Options, pool},
};

#[derive(Args)]
pub struct Duty {
    /// This worker's name
    #[arg(long, value_parser = arguments::name)]
    id: Option<String>,
    /// How many tasks run at once
    #[arg(long, value_name = "N", default_value = "1", value_parser = arguments::concurrency)]
    concurrency: usize,
    /// How long an idle worker waits before it looks again, if nothing wakes it
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = arguments::seconds)]
    poll: f64,
    /// Also take over tasks with no heartbeat for this long, whatever their lease
    #[arg(long, value_name = "SECONDS", value_parser = arguments::seconds)]
    stale_after: Option<f64>,
    /// Run this shell command, with JSON on stdin, for each notice of an order that needs a person
    #[arg(long, value_name = "COMMAND", value_parser = arguments::not_blank)]
    notify: Option<String>,
    /// How the log on stderr is written
    #[arg(long, default_value = "text", value_parser = ["text", "json"])]
    log_format: String,
    #[command(flatten)]
    shared: Shared,
}

impl Duty {
    /// Comes before anything that may be logged or interrupted.
    pub fn prepare(&self) {
        // The first signal drains, the second interrupts, and the third ends the process.
        signals::tolerate(2);
        output::LOGS_JSON.store(self.log_format == "json", Ordering::Relaxed);
    }

    /// Gives the worker's name and its totals.
    pub fn work(&self, context: &Context, order_id: Option<OrderId>, once: bool) -> Result<(String, Stats)> {
        let own_name = || format!("{}-{}-{}", os::hostname(), std::process::id(), os::random_hex(2));
        let id = self.id.clone().unwrap_or_else(own_name);
        let runner = context.runner(Options { is_standing: true, ..self.shared.options(id.clone())? })?;
        let Self { concurrency, poll, stale_after, .. } = *self;
        let plan = Plan {
            order_id,
            concurrency,
            once,
            max_tasks: self.shared.max_tasks,
            poll,
            stale_after,
            registers: true,
            only_children: false,
        };
        let (stats, _) = std::thread::scope(|scope| {
            let (_at_work, worker) = mpsc::channel();
            if let Some(line) = &self.notify {
                scope.spawn(move || {
                    notify::deliver_beside(&worker, context, line).inspect_err(|error| tracing::warn!("{error}"))
                });
            }
            let _exporting = telemetry::export_beside(scope, runner.store.location());
            pool::run(&runner, &plan, &Log { context, tells_endings: true })
                .inspect_err(|error| tell_of_setback(context, error))
        })?;
        Ok((id, stats))
    }
}

/// Claim and run tasks until stopped; on SIGTERM, finish the running ones first
#[derive(Args)]
pub struct Worker {
    #[command(flatten)]
    order: AnyOrder,
    /// Exit when nothing more can be claimed
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    duty: Duty,
}

impl Worker {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.duty.prepare();
        let store = context.store()?;
        let only = self.order.find(&store)?;
        let (id, stats) = self.duty.work(context, only.clone(), self.once)?;
        if stats.claimed == 0
            && let Some(id) = only
        {
            let status = store.order(&id)?.status;
            tracing::warn!(
                "{}",
                context
                    .pasteable(&format!("nothing of {id} could be run: it is {status}. See why: sq work status {id}"))
            );
        }
        context.show(&json!({ "worker_id": id, "stats": stats }), || {
            let Stats { claimed, succeeded, waiting, blocked, failed, .. } = stats;
            format!("Worker {id} claimed {claimed}: {succeeded} succeeded, {waiting} waiting, {blocked} blocked, {failed} failed.")
        })
    }
}

/// Through a connection of its own, since one that has seen the store go back writes nothing more.
fn tell_of_setback(context: &Context, error: &Error) {
    if error.remedies.contains(&StoreRemedy::StoreWentAway.into())
        && let Ok(store @ Location::Postgres(_)) = context.location()
    {
        let id = format!("store/{}", os::random_hex(6));
        let notice = Notice::new(id, Occasion::StoreWentBack, &OrderId::default(), error.clone(), os::now());
        let _ = Store::open(&store).and_then(|store| store.post_notice(&notice));
    }
}
