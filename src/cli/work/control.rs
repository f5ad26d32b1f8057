use clap::Args;

use super::{SomeOrders, views, workers};
use crate::{
    cli::{Context, Exit, arguments::Signature, foreground::with_fork_hint},
    domain::{Code, Error, OrderId, Result, status::OrderStatus},
    ops, os,
    store::Store,
};

/// End orders; a task that is running stops within a second
#[derive(Args)]
pub struct Cancel {
    #[command(flatten)]
    orders: SomeOrders,
    /// First raise KeyboardInterrupt in each program that has begun, and let its `finally` blocks run
    #[arg(long)]
    cleanup: bool,
    #[command(flatten)]
    signature: Signature,
}

impl Cancel {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let author = self.signature.author();
        self.orders.each(context, |store, id| {
            if self.cleanup {
                store.cancel_with_cleanup(id, &author)?;
                see_to_it(context, store, id)?;
            } else {
                store.decide(id, OrderStatus::Cancelled, &author)?;
            }
            Ok(id.clone())
        })
    }
}

/// Stop orders at their next call, until `work resume`
#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    orders: SomeOrders,
    #[command(flatten)]
    signature: Signature,
}

impl Pause {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.orders.each(context, |store, id| store.pause(id, &self.signature.author()).map(|()| id.clone()))
    }
}

/// Go on with failed orders in forks, which repeat no effect: by a worker if one is alive, and otherwise here
#[derive(Args)]
pub struct Retry {
    #[command(flatten)]
    orders: SomeOrders,
    /// Also send again the unsafe calls that ended in an error, and ask again for what was denied or timed out
    #[arg(long)]
    retry_failed: bool,
}

impl Retry {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let runner = context.runner(Default::default())?;
        self.orders.each(context, |store, id| {
            let fork_id = ops::retry::retry(&runner, id, self.retry_failed, None)?;
            see_to_it(context, store, &fork_id).map_err(|error| with_fork_hint(error, &fork_id))?;
            Ok(fork_id)
        })
    }
}

/// Runs an order that has just become ready, unless a worker will. An `Err` is that it failed or is blocked.
pub fn see_to_it(context: &Context, store: &Store, id: &OrderId) -> Result<()> {
    crate::worker::recover(store, id)?;
    let snapshot = store.snapshot(id)?;
    if snapshot.order.status != OrderStatus::Queued || ops::workers::has_live_worker(store)? {
        return Ok(());
    }
    let grants = snapshot.tasks.iter().map(|task| &task.grants).chain([&snapshot.order.grants]);
    if let Some(name) = grants.flat_map(|grants| grants.secret_names()).find(|name| os::env(name).is_none()) {
        let error = Error::new(Code::InvalidState, format!("it has not run yet, since {name} is not set here"));
        return Err(error.about(id).hint(format!("Set it, then: sq work run {id}")));
    }
    workers::run_here(context, id)?;
    let snapshot = store.snapshot(id)?;
    match (snapshot.order.status, views::problem(&snapshot.order, &snapshot.tasks)) {
        // The command that made it takes no flags for the program, and would not go on with it.
        (OrderStatus::Blocked, Some(problem)) if let Some(flag) = problem.missing_flag() => {
            let mut hint = format!("Nothing is lost. To continue: sq work resume {id} {flag}");
            if snapshot.order.tick.is_some() {
                hint += "\nFor later runs, add the schedule again with that flag and --replace.";
            }
            Err(problem.clone().about(id).hint(hint))
        }
        (OrderStatus::Failed | OrderStatus::Blocked, Some(problem)) => Err(problem.clone().about(id)),
        (OrderStatus::Reviewing, _) if snapshot.order.is_standalone => store.mark_delivered(id),
        _ => Ok(()),
    }
}
