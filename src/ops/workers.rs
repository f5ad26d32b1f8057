//! Which workers are alive.

use crate::{
    domain::{
        Result,
        worker::{WorkerReport, WorkerStatus},
    },
    os::presence::{self, Liveness},
    store::Store,
};

/// A worker reports every second, so one that has been silent this long is gone.
const SILENCE: f64 = 60.0;

/// A worker that was killed could not say so itself.
pub fn known_workers(store: &Store) -> Result<Vec<WorkerReport>> {
    let mut workers = store.workers()?;
    let now = store.now()?;
    for worker in &mut workers {
        let is_dead = presence::liveness(worker.holder.take().as_ref()) == Liveness::Dead;
        let is_silent = worker.updated_at.is_some_and(|at| now - at > SILENCE);
        if worker.status != WorkerStatus::Stopped && (is_silent || is_dead) {
            worker.status = WorkerStatus::Lost;
            worker.active.clear();
        }
    }
    Ok(workers)
}

/// Whether some worker will take up any order that becomes ready.
pub fn has_live_worker(store: &Store) -> Result<bool> {
    let takes_any = |worker: &WorkerReport| {
        worker.status == WorkerStatus::Running && worker.reference.is_empty() && !worker.config.once
    };
    Ok(known_workers(store)?.iter().any(takes_any))
}
