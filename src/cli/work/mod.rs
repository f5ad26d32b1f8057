mod artifacts;
mod budgets;
mod create;
mod delivery;
mod evidence;
mod fork;
mod housekeeping;
mod journal;
mod leases;
mod logs;
mod program_run;
mod reconcile;
mod reconcile_many;
mod resume;
mod review;
mod status;
mod trace;
mod trace_page;
mod trace_step;
mod views;
mod waits;
mod watch;
mod workers;

use clap::Args;

use super::Context;
use crate::{
    domain::{OrderId, Result},
    store::Store,
};

commands! {
    Work {
        Create(create::Create),
        AddTask(create::AddTask),
        Queue(create::Queue),
        Status(status::Status),
        List(status::List),
        Tree(status::Tree),
        Watch(watch::Watch),
        Events(journal::Events),
        Logs(logs::Logs),
        ProgramRun(program_run::ProgramRun),
        Programs(journal::Programs),
        Invocations(journal::Invocations),
        Trace(trace::Trace),
        Reconcile(reconcile::Reconcile),
        Fingerprint(reconcile::Fingerprint),
        Resume(resume::Resume),
        Fork(fork::Fork),
        Pending(waits::Pending),
        Allow(waits::Allow),
        Deny(waits::Deny),
        Signal(waits::Signal),
        Run(workers::Run),
        Worker(workers::Worker),
        Workers(workers::Workers),
        Claim(leases::Claim),
        Heartbeat(leases::Heartbeat),
        Complete(leases::Complete),
        Fail(leases::Fail),
        Recover(leases::Recover),
        Usage(budgets::Usage),
        Policy(budgets::Policy),
        Check(review::Check),
        Prepare(delivery::Prepare),
        Diff(delivery::Diff),
        Approve(review::Approve),
        Merge(delivery::Merge),
        Rollback(delivery::Rollback),
        Cleanup(delivery::Cleanup),
        Evidence(evidence::Evidence),
        Reject(review::Reject),
        Cancel(review::Cancel),
        Artifacts(artifacts::Artifacts),
        ArtifactAdd(artifacts::ArtifactAdd),
        Gc(housekeeping::Gc),
        Verify(housekeeping::Verify),
    }
}

#[derive(Args)]
pub struct OneOrder {
    /// The order's id, or a unique start of it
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
