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

use super::{Execution, Observer, Runner};
use crate::{
    domain::{
        Cause, Code, Error, OrderId, Result, TaskId,
        error::Standing,
        order::Order,
        status::{OrderStatus, TaskStatus},
        task::Task,
        worker::{ActiveTask, Plan, Stats, WorkerReport, WorkerStatus},
    },
    os::{self, signals, stop::Stop},
    store::{Claim, Claimed, Fired, Scope, Watcher},
};

const HOUSEKEEPING: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(50);

/// What the command that runs a pool hears from it.
pub trait Listener: Sync {
    fn settled(&self, claimed: &Claimed, execution: &Execution);

    /// Whether the pool is to claim nothing more, and end.
    fn is_over(&self) -> bool {
        false
    }

    /// Whether the pool is to claim nothing for now.
    fn is_resting(&self) -> bool {
        false
    }

    /// A task is left for someone else. Each is told once.
    fn left_alone(&self, _order: &Order, _task: &Task, _objection: &Error) {}
}

#[derive(Default)]
struct State {
    stats: Stats,
    /// Slots that are claiming or running.
    busy: u64,
    claiming: u64,
    /// Rises whenever a task may have become ready.
    changes: u64,
    active: BTreeMap<usize, ActiveTask>,
    /// The tasks that were left alone, and why.
    skipped: BTreeMap<(OrderId, TaskId), Error>,
}

struct Pool<'a> {
    plan: &'a Plan,
    scope: Scope,
    listener: &'a dyn Listener,
    state: Mutex<State>,
    changed: Condvar,
    has_failed: AtomicBool,
}

/// Returns the totals, and why each task that was left alone was.
pub fn run(runner: &Runner, plan: &Plan, listener: &dyn Listener) -> Result<(Stats, Vec<Error>)> {
    let state = State { stats: Stats { started_at: os::now(), ..Stats::default() }, ..State::default() };
    let scope = match &plan.order_id {
        Some(id) if plan.only_children => Scope::Below(runner.store.order(id)?.family_root().clone()),
        Some(id) => Scope::Order(id.clone()),
        None => Scope::Any,
    };
    let pool = Pool {
        plan,
        scope,
        listener,
        state: state.into(),
        changed: Condvar::new(),
        has_failed: AtomicBool::new(false),
    };
    pool.keep_house(runner, WorkerStatus::Running)?;
    let mut until_next_tick = pool.fire_schedules(runner)?;
    let siblings = (0..plan.concurrency).map(|_| runner.slot()).collect::<Result<Vec<_>>>()?;
    let watcher = if plan.once { None } else { Some(Watcher::open(runner.store.location())?) };
    std::thread::scope(|scope| {
        let (alive, all_ended) = mpsc::channel::<()>();
        let start = |(slot, sibling)| {
            let alive = alive.clone();
            let pool = &pool;
            scope.spawn(move || {
                let _alive = alive;
                let outcome = pool.fill_slot(slot, &sibling);
                pool.has_failed.fetch_or(outcome.is_err(), Ordering::SeqCst);
                outcome
            })
        };
        let slots: Vec<_> = siblings.into_iter().enumerate().map(start).collect();
        drop(alive);
        let (_at_work, until_ended) = mpsc::channel::<()>();
        if let Some(watcher) = watcher {
            let pool = &pool;
            scope.spawn(move || pool.wake_for_news(watcher, &until_ended));
        }
        let mut kept_house = Instant::now();
        while all_ended.recv_timeout(until_next_tick.min(HOUSEKEEPING.saturating_sub(kept_house.elapsed())))
            == Err(RecvTimeoutError::Timeout)
        {
            let mut kept = Ok(());
            if kept_house.elapsed() >= HOUSEKEEPING {
                kept_house = Instant::now();
                kept = pool.keep_house(
                    runner,
                    if signals::received() > 0 { WorkerStatus::Draining } else { WorkerStatus::Running },
                );
            }
            // A worker that ends when it is idle would never be, if it went on making orders.
            let fired = kept.and_then(|()| if plan.once { Ok(HOUSEKEEPING) } else { pool.fire_schedules(runner) });
            until_next_tick = fired.inspect_err(|error| tracing::warn!("{error}")).unwrap_or(HOUSEKEEPING);
        }
        slots.into_iter().try_for_each(|slot| slot.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    pool.report(runner, WorkerStatus::Stopped)?;
    let state = std::mem::take(&mut *os::lock(&pool.state));
    Ok((state.stats, state.skipped.into_values().collect()))
}

impl Pool<'_> {
    fn is_ending(&self) -> bool {
        signals::received() > 0 || self.listener.is_over()
    }

    fn wake_for_news(&self, mut watcher: Watcher, until_ended: &mpsc::Receiver<()>) {
        while until_ended.try_recv() == Err(mpsc::TryRecvError::Empty) {
            if os::lock(&self.state).active.len() >= self.plan.concurrency {
                // A slot that finishes looks for itself.
                std::thread::sleep(TICK / 10);
            } else if watcher.hears_of_work(TICK * 4) {
                os::lock(&self.state).changes += 1;
                self.changed.notify_all();
            }
        }
    }

    fn fill_slot(&self, slot: usize, runner: &Runner) -> Result<()> {
        let mut has_just_run = false;
        while !self.is_ending() && !self.has_failed.load(Ordering::SeqCst) {
            let mut state = os::lock(&self.state);
            if self.plan.max_tasks > 0 && state.stats.claimed + state.claiming >= self.plan.max_tasks {
                break;
            }
            let seen = state.changes;
            (state.busy, state.claiming) = (state.busy + 1, state.claiming + 1);
            drop(state);
            let ran = self.claim_and_run(slot, runner, has_just_run);
            has_just_run = matches!(ran, Ok(true));
            if !has_just_run {
                runner.store.sync_what_is_left();
            }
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
            while state.changes == seen && !self.is_ending() && start.elapsed().as_secs_f64() < self.plan.poll {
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

    fn claim_and_run(&self, slot: usize, runner: &Runner, is_hopeful: bool) -> Result<bool> {
        let can_run = |order: &Order, task: &Task| {
            if task.was_interrupted && self.plan.order_id.is_none() {
                return false;
            }
            let key = || (order.id.clone(), task.id.clone());
            let Some(objection) = runner.objection(order, task) else { return true };
            if os::lock(&self.state).skipped.insert(key(), objection.clone()).is_none() {
                self.listener.left_alone(order, task, &objection);
            }
            false
        };
        let claim = || {
            runner.store.claim(&Claim {
                claimant: &runner.claimant(),
                scope: &self.scope,
                is_hopeful,
                can_run: &can_run,
            })
        };
        let claimed = if self.listener.is_resting() { Ok(None) } else { claim() };
        let mut state = os::lock(&self.state);
        state.claiming -= 1;
        let Some(claimed) = claimed? else { return Ok(false) };
        state.stats.claimed += 1;
        state
            .active
            .insert(slot, ActiveTask { work_order_id: claimed.order.id.clone(), task_id: claimed.task.id.clone() });
        drop(state);
        let execution = runner.execute(&claimed, None, Observer::quiet(&Stop::default()));
        self.listener.settled(&claimed, &execution);
        let mut state = os::lock(&self.state);
        state.active.remove(&slot);
        let stats = &mut state.stats;
        stats.last_activity_at = Some(os::now());
        let counter = match execution.standing() {
            Standing::Task(TaskStatus::Succeeded) => &mut stats.succeeded,
            Standing::Task(TaskStatus::Blocked) => &mut stats.blocked,
            Standing::Task(TaskStatus::Failed | TaskStatus::Pending) => &mut stats.failed,
            Standing::Task(TaskStatus::Cancelled) => &mut stats.cancelled,
            Standing::Task(TaskStatus::Waiting) | Standing::Order(OrderStatus::Paused) => &mut stats.waiting,
            _ => &mut stats.execution_errors,
        };
        *counter += 1;
        match execution.result {
            Err(error)
                if matches!(error.code, Code::StoreUnavailable | Code::StoreRefused)
                    || error.cause() == Some(&Cause::SickWorker) =>
            {
                return Err(error);
            }
            Err(error) if error.code != Code::Waiting => stats.last_error = os::secrets::redact_known(&error.message),
            _ => {}
        }
        Ok(true)
    }

    /// Returns the time until the next tick.
    fn fire_schedules(&self, runner: &Runner) -> Result<Duration> {
        if self.plan.order_id.is_some() || signals::received() > 0 {
            return Ok(HOUSEKEEPING);
        }
        let (fired, seconds) = runner.store.fire_schedules()?;
        for tick in &fired {
            if let Fired::Finish(unfinished) = tick
                && let (schedule, failed) = &**unfinished
                && let Err(error) = runner.finish_for(schedule, failed)
                // Another worker has been quicker.
                && error.code != Code::AlreadyRunning
            {
                tracing::warn!("the schedule {} cannot finish {failed}: {error}", schedule.name);
                runner.store.drop_tick(&schedule.name)?;
            }
        }
        if !fired.is_empty() {
            os::lock(&self.state).changes += 1;
            self.changed.notify_all();
        }
        Ok(Duration::from_secs_f64(seconds.clamp(0.002, HOUSEKEEPING.as_secs_f64())))
    }

    fn keep_house(&self, runner: &Runner, status: WorkerStatus) -> Result<()> {
        let recovered = runner.store.recover(self.plan.order_id.as_ref(), self.plan.stale_after)?.len() as u64;
        let mut state = os::lock(&self.state);
        state.stats.recovered_orders += recovered;
        state.changes += recovered;
        drop(state);
        self.report(runner, status)
    }

    fn report(&self, runner: &Runner, status: WorkerStatus) -> Result<()> {
        if !self.plan.registers {
            return Ok(());
        }
        let state = os::lock(&self.state);
        let report = WorkerReport {
            worker_id: runner.options.worker_id.clone(),
            status,
            pid: std::process::id(),
            hostname: os::hostname(),
            started_at: state.stats.started_at,
            reference: self.plan.order_id.as_deref().unwrap_or("").to_owned(),
            active: state.active.values().cloned().collect(),
            stats: state.stats.clone(),
            config: self.plan.clone(),
            holder: runner.claimant().holder,
            updated_at: None,
        };
        drop(state);
        runner.store.report_worker(&report)
    }
}
