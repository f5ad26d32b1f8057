use clap::Args;
use serde_json::{Value, json};

use super::{AnyOrder, OneOrder, views};
use crate::{
    cli::{Context, Exit, arguments},
    domain::{
        Code, Error, Result, TaskId,
        lifecycle::Ending,
        task::{Lease, parse_task_id},
    },
    store::{self, Claimant, Settlement, Store},
    worker::guards,
};

/// Lease a ready task, for a worker of your own
#[derive(Args)]
pub struct Claim {
    #[command(flatten)]
    order: AnyOrder,
    /// The worker's name
    #[arg(long, value_parser = arguments::name)]
    worker: String,
    /// For how long
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = arguments::seconds)]
    lease: f64,
}

impl Claim {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let order_id = self.order.find(&store)?;
        let claimant = Claimant { worker_id: self.worker, holder: None, lease_seconds: self.lease };
        store.recover(order_id.as_ref(), None)?;
        match store.claim(&store::Claim {
            claimant: &claimant,
            scope: &order_id.clone().map_or(store::Scope::Any, store::Scope::Order),
            is_hopeful: false,
            can_run: &|_, task| !task.reserved,
        })? {
            Some(store::Claimed { order, task, .. }) => context
                .show(&json!({ "work_order_id": order.id, "task": views::task(context, &task) }), || {
                    format!("Claimed {}/{} for {}\n{}", order.id, task.id, claimant.worker_id, task.goal)
                }),
            None => context.show(&Value::Null, || "No claimable task.".into()),
        }
    }
}

#[derive(Args)]
struct Held {
    #[command(flatten)]
    order: OneOrder,
    /// The task
    #[arg(value_parser = parse_task_id)]
    task_id: TaskId,
    /// The worker that holds it
    #[arg(long)]
    worker: String,
    /// Refuse unless the task is still in this attempt
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
}

impl Held {
    fn open(self, context: &Context) -> Result<(Store, Lease)> {
        let (store, order_id) = self.order.open(context)?;
        Ok((
            store,
            Lease { order_id, task_id: self.task_id, worker_id: self.worker, claim: None, attempt: self.attempt },
        ))
    }
}

/// Renew a lease
#[derive(Args)]
pub struct Heartbeat {
    #[command(flatten)]
    held: Held,
    /// For how long from now
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = arguments::seconds)]
    lease: f64,
}

impl Heartbeat {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, lease) = self.held.open(context)?;
        let task = store.renew(&lease, self.lease)?;
        context.show(&views::task(context, &task), || {
            format!(
                "Renewed {} until {}",
                task.id,
                crate::views::times::moment(task.lease_expires_at.unwrap_or_default())
            )
        })
    }
}

/// Report that a leased task has succeeded
#[derive(Args)]
pub struct Complete {
    #[command(flatten)]
    held: Held,
    /// A label, recorded with the task
    #[arg(long, default_value = "", hide_default_value = true)]
    run_id: String,
    /// A label, recorded with the task
    #[arg(long, default_value = "", hide_default_value = true)]
    session_id: String,
}

impl Complete {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, lease) = self.held.open(context)?;
        let task = store.settle(
            &lease,
            &Settlement { run_id: self.run_id, session_id: self.session_id, ..Ending::Succeeded.into() },
        )?;
        if task.problem.is_some() {
            guards::require_no_open_call(&store, &lease.order_id)?;
        }
        super::show_order(context, &store, &lease.order_id)
    }
}

/// Report that a leased task has failed
#[derive(Args)]
pub struct Fail {
    #[command(flatten)]
    held: Held,
    /// What went wrong
    #[arg(long, value_parser = arguments::not_blank)]
    error: String,
    /// A label, recorded with the task
    #[arg(long, default_value = "", hide_default_value = true)]
    run_id: String,
    /// Try again if attempts are left (the default)
    #[arg(long, overrides_with = "no_retry")]
    retry: bool,
    /// Fail for good
    #[arg(long)]
    no_retry: bool,
}

impl Fail {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, lease) = self.held.open(context)?;
        let problem = Error::new(Code::TaskFailed, self.error)
            .hint(format!("See what led to it: sq work events {}", lease.order_id));
        store.settle(
            &lease,
            &Settlement { run_id: self.run_id, ..Ending::Failed { problem, retry: !self.no_retry }.into() },
        )?;
        super::show_order(context, &store, &lease.order_id)
    }
}

/// Take back tasks whose worker is dead, or whose lease has run out
#[derive(Args)]
pub struct Recover {
    #[command(flatten)]
    order: AnyOrder,
    /// Also take those with no heartbeat for this long, whatever their lease
    #[arg(long, value_name = "SECONDS", value_parser = arguments::amount)]
    stale_after: Option<f64>,
}

impl Recover {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let changed = store.recover(self.order.find(&store)?.as_ref(), self.stale_after)?;
        let snapshots = changed.iter().map(|id| store.snapshot(id)).collect::<Result<Vec<_>>>()?;
        let orders: Vec<_> = snapshots.iter().map(|snapshot| views::order(context, snapshot)).collect();
        context.show(&orders, || format!("Recovered {} WorkOrder(s).", changed.len()))
    }
}
