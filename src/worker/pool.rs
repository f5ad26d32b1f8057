//! A worker process: slots that claim and run tasks, and the reports that `work workers` shows.

use std::{
    collections::BTreeMap,
    sync::{
        Condvar, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Execution, Observer, Runner};
use crate::{
    domain::{Code, Error, OrderId, Result, TaskId, Time, order::Order, task::Task},
    os::{self, signals, stop::Stop},
    store::{Claim, Claimed},
};

const HOUSEKEEPING: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(50);

#[derive(Serialize)]
pub struct Plan {
    pub order_id: Option<OrderId>,
    pub concurrency: usize,
    /// Ends when nothing more can be claimed.
    pub once: bool,
    /// Zero is no limit.
    pub max_tasks: u64,
    pub poll: f64,
    pub stale_after: Option<f64>,
    /// Whether `work workers` lists it.
    #[serde(skip)]
    pub registers: bool,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Stats {
    pub started_at: Time,
    pub claimed: u64,
    pub succeeded: u64,
    pub blocked: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub waiting: u64,
    pub recovered_orders: u64,
    pub execution_errors: u64,
    pub last_activity_at: Option<Time>,
    pub last_error: String,
}

#[derive(Default)]
struct State {
    stats: Stats,
    /// Slots that are claiming or running.
    busy: u64,
    claiming: u64,
    /// Rises whenever a task may have become ready.
    changes: u64,
    active: BTreeMap<usize, Value>,
    /// The tasks that were left alone, and why.
    skipped: BTreeMap<(OrderId, TaskId), Error>,
}

struct Pool<'a> {
    plan: &'a Plan,
    on_settled: &'a (dyn Fn(&Claimed, &Execution) + Sync),
    state: Mutex<State>,
    changed: Condvar,
    has_failed: AtomicBool,
}

/// Returns the totals, and why each task that was left alone was.
pub fn run(
    runner: &Runner,
    plan: &Plan,
    on_settled: &(dyn Fn(&Claimed, &Execution) + Sync),
) -> Result<(Stats, Vec<Error>)> {
    let state = State { stats: Stats { started_at: os::now(), ..Stats::default() }, ..State::default() };
    let pool =
        Pool { plan, on_settled, state: state.into(), changed: Condvar::new(), has_failed: AtomicBool::new(false) };
    pool.keep_house(runner, "running")?;
    let siblings = (0..plan.concurrency).map(|_| runner.sibling()).collect::<Result<Vec<_>>>()?;
    std::thread::scope(|scope| {
        let (alive, all_ended) = mpsc::channel::<()>();
        let start = |(slot, sibling)| {
            let (alive, pool) = (alive.clone(), &pool);
            scope.spawn(move || {
                let (_alive, outcome) = (alive, pool.fill_slot(slot, &sibling));
                pool.has_failed.fetch_or(outcome.is_err(), Ordering::SeqCst);
                outcome
            })
        };
        let slots: Vec<_> = siblings.into_iter().enumerate().map(start).collect();
        drop(alive);
        while all_ended.recv_timeout(HOUSEKEEPING) == Err(RecvTimeoutError::Timeout) {
            if let Err(error) = pool.keep_house(runner, if signals::received() > 0 { "draining" } else { "running" }) {
                tracing::warn!("{error}");
            }
        }
        slots.into_iter().try_for_each(|slot| slot.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    pool.report(runner, "stopped")?;
    let state = std::mem::take(&mut *os::lock(&pool.state));
    Ok((state.stats, state.skipped.into_values().collect()))
}

impl Pool<'_> {
    fn fill_slot(&self, slot: usize, runner: &Runner) -> Result<()> {
        while signals::received() == 0 && !self.has_failed.load(Ordering::SeqCst) {
            let mut state = os::lock(&self.state);
            if self.plan.max_tasks > 0 && state.stats.claimed + state.claiming >= self.plan.max_tasks {
                break;
            }
            let seen = state.changes;
            (state.busy, state.claiming) = (state.busy + 1, state.claiming + 1);
            drop(state);
            let ran = self.claim_and_run(slot, runner);
            let mut state = os::lock(&self.state);
            state.busy -= 1;
            match ran {
                Ok(true) => state.changes += 1,
                Ok(false) => {}
                Err(error) if self.plan.once || error.code != Code::StoreUnavailable => return Err(error),
                Err(error) => tracing::warn!("{error}"),
            }
            self.changed.notify_all();
            let start = Instant::now();
            while state.changes == seen && signals::received() == 0 && start.elapsed().as_secs_f64() < self.plan.poll {
                if self.plan.once && state.busy == 0 {
                    return Ok(());
                }
                let nap = TICK.min(Duration::from_secs_f64(self.plan.poll));
                state = self.changed.wait_timeout(state, nap).unwrap_or_else(std::sync::PoisonError::into_inner).0;
            }
            if self.plan.once && state.changes == seen && state.busy == 0 {
                break;
            }
        }
        Ok(())
    }

    fn claim_and_run(&self, slot: usize, runner: &Runner) -> Result<bool> {
        let can_run = |order: &Order, task: &Task| {
            let key = || (order.id.clone(), task.id.clone());
            let Some(objection) = runner.objection(order, task) else { return true };
            if os::lock(&self.state).skipped.insert(key(), objection.clone()).is_none()
                && self.plan.registers
                && !task.reserved
            {
                tracing::warn!("leaving {}: {objection}. {}", order.id, objection.hint.as_deref().unwrap_or_default());
            }
            false
        };
        let claimed = runner.store.claim(&Claim {
            claimant: &runner.claimant(),
            order_id: self.plan.order_id.as_ref(),
            can_run: &can_run,
        });
        let mut state = os::lock(&self.state);
        state.claiming -= 1;
        let Some(claimed) = claimed? else { return Ok(false) };
        state.stats.claimed += 1;
        state.active.insert(slot, json!({ "work_order_id": claimed.order.id, "task_id": claimed.task.id }));
        drop(state);
        let execution = runner.execute(&claimed, None, Observer::quiet(&Stop::default()));
        (self.on_settled)(&claimed, &execution);
        let mut state = os::lock(&self.state);
        state.active.remove(&slot);
        let stats = &mut state.stats;
        stats.last_activity_at = Some(os::now());
        *match execution.status() {
            "succeeded" => &mut stats.succeeded,
            "blocked" => &mut stats.blocked,
            "failed" | "pending" => &mut stats.failed,
            "cancelled" => &mut stats.cancelled,
            "waiting" => &mut stats.waiting,
            _ => &mut stats.execution_errors,
        } += 1;
        match execution.result {
            Err(error) if error.code == Code::StoreUnavailable => return Err(error),
            Err(error) if error.code != Code::Waiting => stats.last_error = os::secrets::redact_known(&error.message),
            _ => {}
        }
        Ok(true)
    }

    fn keep_house(&self, runner: &Runner, status: &str) -> Result<()> {
        let recovered = runner.store.recover(self.plan.order_id.as_ref(), self.plan.stale_after)?.len() as u64;
        let mut state = os::lock(&self.state);
        state.stats.recovered_orders += recovered;
        state.changes += recovered;
        drop(state);
        self.report(runner, status)
    }

    fn report(&self, runner: &Runner, status: &str) -> Result<()> {
        if !self.plan.registers {
            return Ok(());
        }
        let (id, state) = (&runner.options.worker_id, os::lock(&self.state));
        let report = json!({
            "worker_id": id, "status": status, "pid": std::process::id(), "hostname": os::hostname(), "started_at": state.stats.started_at,
            "reference": self.plan.order_id.as_deref().unwrap_or(""), "active": state.active.values().collect::<Vec<_>>(),
            "stats": state.stats, "config": self.plan, "holder": runner.claimant().holder,
        });
        drop(state);
        runner.store.report_worker(id, &report)
    }
}

impl Execution {
    pub fn status(&self) -> &str {
        self.result.as_ref().map_or_else(|error| error.detail("status").as_str().unwrap_or("failed"), |_| "succeeded")
    }
}
