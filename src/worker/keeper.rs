//! The thread beside a running task: it renews the lease, syncs what was left, and passes on cancellation and signals.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use super::Options;
use crate::{
    domain::{Code, budget::BudgetPhase},
    driver::HeldTask,
    os::signals,
};

const TICK: Duration = Duration::from_millis(10);
const CANCELLATION_POLL: Duration = Duration::from_millis(250);

pub fn keep<T>(held: HeldTask, options: &Options, work: impl FnOnce() -> T) -> T {
    let HeldTask { store, claimed, stop, .. } = held;
    let order = &claimed.order;
    let lease = Duration::from_secs_f64(options.lease_seconds);
    stop.lease_holds_until(Instant::now() + lease);
    if let Some(seconds) = order.budget.max_seconds {
        let left = order.created_at + seconds as f64 - claimed.task.updated_at;
        let spent =
            order.budget.violations(BudgetPhase::Completion, &Default::default(), seconds as f64, None).remove(0);
        stop.after(Duration::from_secs_f64(left.clamp(0.0, 1e9)), spent.into_error(&order.id));
    }
    let (done, until_done) = mpsc::channel::<()>();
    let watch = move || {
        let mut renewed = Instant::now();
        let mut polled = Instant::now();
        while until_done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            if signals::received() > usize::from(options.is_standing) {
                stop.request(signals::interrupted());
            }
            store.sync_what_is_left();
            let now = Instant::now();
            let checked = if now - renewed >= lease / 3 {
                store.renew(&claimed.lease, options.lease_seconds).map(|_| {
                    renewed = now;
                    stop.lease_holds_until(now + lease);
                })
            } else if now - polled >= CANCELLATION_POLL {
                polled = now;
                store.check_lease(&claimed.lease)
            } else {
                Ok(())
            };
            // A store that is away stops the run too, when the lease runs out.
            if let Err(refusal) = checked
                && matches!(refusal.code, Code::Cancelled | Code::Fenced)
            {
                return stop.request(refusal);
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(watch);
        let _done = done;
        work()
    })
}
