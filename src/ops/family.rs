//! The children of a run that a command is waiting for.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use super::workers::has_live_worker;
use crate::{
    domain::{Error, OrderId, Result, family, order::Order, worker::Plan},
    os::{self, signals},
    store::{Claimed, Store},
    worker::{
        Execution, Options, Runner,
        pool::{self, Listener},
    },
};

const POLL: Duration = Duration::from_millis(5);
const LOOK_FOR_WORKERS_EVERY: Duration = Duration::from_secs(1);

struct Helper<'a> {
    store: &'a Store,
    is_over: &'a AtomicBool,
    /// Whether one was alive, and when that was seen.
    workers: Mutex<Option<(bool, Instant)>>,
}

impl Listener for Helper<'_> {
    fn settled(&self, _: &Claimed, _: &Execution) {}

    fn is_over(&self) -> bool {
        self.is_over.load(Ordering::SeqCst)
    }

    fn is_resting(&self) -> bool {
        let mut seen = os::lock(&self.workers);
        seen.take_if(|(_, at)| at.elapsed() > LOOK_FOR_WORKERS_EVERY);
        seen.get_or_insert_with(|| (has_live_worker(self.store).unwrap_or(true), Instant::now())).0
    }
}

/// Does `work`, and beside it the order's children for as long as no worker is alive. Those that have begun are finished.
pub fn with_children<T>(runner: &Runner, order_id: &OrderId, work: impl FnOnce() -> T) -> T {
    if !runner.store.is_durable() || !runner.may_have_children(order_id).unwrap_or(true) {
        return work();
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            help(runner, order_id, &is_over)
                .inspect_err(|error| tracing::warn!("the children wait for a worker: {error}"))
        });
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        is_over.store(true, Ordering::SeqCst);
        outcome.unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

fn help(runner: &Runner, order_id: &OrderId, is_over: &AtomicBool) -> Result<()> {
    let mut pause = POLL;
    while !runner.store.order(order_id)?.has_children() {
        if is_over.load(Ordering::SeqCst) || signals::received() > 0 {
            return Ok(());
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(10 * POLL);
    }
    let mut runner = runner.slot()?;
    runner.options = Options { is_foreground: false, waits_in_place: false, ..runner.options };
    let plan = Plan { only_children: true, poll: 0.25, ..Plan::of_one_order(order_id.clone(), u64::MAX) };
    pool::run(&runner, &plan, &Helper { store: &runner.store, is_over, workers: Mutex::default() }).map(drop)
}

/// The orders below this one that a person must move on: at most `most` that have stopped, and as many that wait.
pub fn stalled_below(store: &Store, order: &Order, most: u64) -> Result<Vec<Order>> {
    if !order.has_children() {
        return Ok(Vec::new());
    }
    let depth = |order: &Order| order.parent.as_ref().map_or(0, |parent| parent.depth);
    let mut below = Vec::new();
    for stalled in store.stalled_in_family(&family::source_under(order.family_root()), most)? {
        let mut ancestor = stalled.clone();
        while let Some(parent) = ancestor.parent.as_ref().filter(|parent| parent.depth > depth(order)) {
            ancestor = store.latest_try(&parent.order_id)?;
        }
        if ancestor.id == order.id && stalled.id != order.id {
            below.push(stalled);
        }
    }
    Ok(below)
}

/// What keeps a waiting parent from going on, once nothing else below it can.
pub fn standstill(store: &Store, order: &Order) -> Result<Option<Error>> {
    let Some(child) = stalled_below(store, order, 1)?.into_iter().next() else { return Ok(None) };
    if store.is_family_at_work(&family::source_under(order.family_root()))? {
        return Ok(None);
    }
    let task = store.first_task(&child.id)?;
    let problem = match task.problem {
        Some(problem) if !child.is_paused => problem,
        _ => Error::paused(&child.id),
    };
    let message = format!("its child {} ({}) has stopped: {}", child.id, task.title, problem.message);
    Ok(Some(problem.reworded(message)))
}
