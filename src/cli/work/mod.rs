mod artifacts;
mod budgets;
mod control;
mod create;
mod delivery;
mod evidence;
mod fork;
mod housekeeping;
mod journal;
mod leases;
mod list;
mod logs;
mod notify;
mod pending;
mod program_run;
mod reconcile;
mod reconcile_many;
mod resume;
mod review;
mod status;
mod trace;
mod waits;
mod watch;
mod worker;
mod workers;

use clap::Args;

pub use self::{control::see_to_it, status::show_order, worker::Duty};
use super::Context;
use crate::{
    cli::Exit,
    domain::{OrderId, Result, text},
    store::Store,
    views::orders as views,
};

commands! {
    Work {
        Create(create::Create),
        AddTask(create::AddTask),
        Queue(create::Queue),
        Run(workers::Run),
        ProgramRun(program_run::ProgramRun),
        List(list::List),
        Status(status::Status),
        Pending(pending::Pending),
        Tree(status::Tree),
        Watch(watch::Watch),
        Logs(logs::Logs),
        Trace(trace::Trace),
        Invocations(journal::Invocations),
        Events(journal::Events),
        Programs(journal::Programs),
        Usage(budgets::Usage),
        Policy(budgets::Policy),
        Allow(waits::Allow),
        Deny(waits::Deny),
        Signal(waits::Signal),
        Reconcile(reconcile::Reconcile),
        Fingerprint(reconcile::Fingerprint),
        Retry(control::Retry),
        Fork(fork::Fork),
        Pause(control::Pause),
        Resume(resume::Resume),
        Cancel(control::Cancel),
        Check(review::Check),
        Prepare(delivery::Prepare),
        Diff(delivery::Diff),
        Evidence(evidence::Evidence),
        Approve(review::Approve),
        SendBack(review::SendBack),
        Reject(review::Reject),
        Merge(delivery::Merge),
        Rollback(delivery::Rollback),
        Cleanup(delivery::Cleanup),
        Artifacts(artifacts::Artifacts),
        ArtifactAdd(artifacts::ArtifactAdd),
        Worker(worker::Worker),
        Workers(workers::Workers),
        Recover(leases::Recover),
        Claim(leases::Claim),
        Heartbeat(leases::Heartbeat),
        Complete(leases::Complete),
        Fail(leases::Fail),
        Gc(housekeeping::Gc),
        Verify(housekeeping::Verify),
    }
}

impl Work {
    /// What these print is the work itself, which must come out as it is.
    pub fn prints_results(&self) -> bool {
        matches!(self, Self::ProgramRun(_) | Self::Fork(_) | Self::Run(_) | Self::Diff(_) | Self::Claim(_))
    }
}

#[derive(Args)]
pub struct SomeOrders {
    /// Each order's id, a unique start or end of it, or `last`
    #[arg(value_name = "WORK_ID", required = true)]
    ids: Vec<String>,
}

impl SomeOrders {
    /// `act` returns the order to show. With several, one that fails does not keep the others from their turn.
    fn each(&self, context: &Context, act: impl Fn(&Store, &OrderId) -> Result<OrderId>) -> Result<Exit> {
        let store = context.store()?;
        let ids = self.ids.iter().map(|typed| store.find_order(typed)).collect::<Result<Vec<_>>>()?;
        if let [id] = ids.as_slice() {
            return show_order(context, &store, &act(&store, id)?);
        }
        let mut exit = Exit::Success;
        let mut reports = Vec::new();
        let mut lines = String::new();
        for id in &ids {
            match act(&store, id).and_then(|shown| store.snapshot(&shown)) {
                Ok(snapshot) => {
                    lines += &format!("{}  {}\n", snapshot.order.id, snapshot.order.status);
                    reports.push(text::to_value(&views::order(context, &snapshot)));
                }
                Err(error) => {
                    exit = context.complain(&error);
                    reports.push(text::to_value(&context.failure(&error.about(id))));
                }
            }
        }
        context.show(&reports, || lines).map(|_| exit)
    }
}

#[derive(Args)]
pub struct OneOrder {
    /// The order's id, a unique start or end of it, or `last`
    #[arg(value_name = "WORK_ID")]
    id: String,
}

impl OneOrder {
    fn open(&self, context: &Context) -> Result<(Store, OrderId)> {
        let store = context.store()?;
        store.find_order(&self.id).map(|id| (store, id))
    }
}

#[derive(Args)]
pub struct AnyOrder {
    /// Only this order
    #[arg(value_name = "WORK_ID")]
    prefix: Option<String>,
}

impl AnyOrder {
    fn find(&self, store: &Store) -> Result<Option<OrderId>> {
        self.prefix.as_deref().map(|prefix| store.find_order(prefix)).transpose()
    }
}
