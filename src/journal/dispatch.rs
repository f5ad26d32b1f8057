//! Intent, dispatch, outcome: the order that keeps an effect from happening twice.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Entry, Journal};
use crate::{
    domain::{
        Code, Error, Remedy, Result,
        call::{Call, CallStatus, Dispatched, Origin},
        text::{self, to_json},
    },
    os::{self, crash, secrets, stop::Watch},
};

/// How often a replay-safe call is sent in one attempt before a person hears of it.
const MOST_SENDINGS: u32 = 3;
/// How long an outcome that exists nowhere else waits for the store.
const PATIENCE: Duration = Duration::from_secs(30);

impl Journal<'_> {
    /// Runs a call that is free and has no effect. Its intent and its outcome share the commit in `complete`.
    pub fn run_locally<T>(&mut self, entry: &mut Entry, run: impl FnOnce(&Watch) -> T) -> Result<T> {
        self.begin(entry, true);
        let watch = self.hold.stop.watch();
        let outcome = run(&watch);
        // It may have been cut short.
        if watch.has_fired() { Err(self.hold.stop.reason()) } else { Ok(outcome) }
    }

    /// Commits the intent, then sends. `send` gets the entry's call, and a key that is the same on every retry.
    pub fn dispatch<T>(
        &mut self,
        entry: &mut Entry,
        replay_safe: bool,
        mut send: impl FnMut(&mut Call, &Watch, &str) -> Dispatched<T>,
    ) -> Result<T> {
        let (stop, order_id) = (self.hold.stop, &self.hold.claimed.order.id);
        if matches!(entry.stored, Some(CallStatus::Intent | CallStatus::Uncertain)) {
            entry.call.notes.lost_a_dispatch = true;
            if !(replay_safe && entry.call.replay_safe) {
                entry.call.replay_safe = false;
                return Err(self.give_up(entry, "it was in flight, and is no longer declared replay-safe"));
            }
        }
        let key = match self.hold.store.is_durable() {
            true => text::sha256(to_json(&(order_id, &entry.call.task_id, &self.stream, entry.call.position)))[..32]
                .to_owned(),
            false => os::random_hex(16),
        };
        let mut sendings = 0;
        loop {
            stop.check()?;
            self.begin(entry, replay_safe);
            self.commit(entry)?;
            crash::point("before-dispatch");
            let watch = if replay_safe { stop.watch() } else { stop.watch_cancellation() };
            // The commit may have taken longer than the lease.
            let fate = stop.check().map_or_else(Dispatched::Unsent, |()| send(&mut entry.call, &watch, &key));
            crash::point("after-dispatch");
            sendings += 1;
            match fate {
                Dispatched::Answered(outcome) => return Ok(outcome),
                Dispatched::Unsent(error) => {
                    // An earlier sending stays unknown, which matters if the tool is later declared unsafe.
                    let was_lost = replay_safe && entry.call.notes.lost_a_dispatch;
                    entry.call.status = if was_lost { CallStatus::Uncertain } else { CallStatus::Retry };
                    entry.call.dispatches -= 1;
                    self.commit_patiently(entry)?;
                    return Err(error);
                }
                Dispatched::Unknown(cause) if !replay_safe || sendings == MOST_SENDINGS => {
                    return Err(self.give_up(entry, &cause));
                }
                Dispatched::Unknown(_) => entry.call.notes.lost_a_dispatch = true,
            }
        }
    }

    /// Commits the outcome. Only after that may the caller see it.
    pub fn complete(&mut self, mut entry: Entry, result: Value) -> Result<Call> {
        let call = &mut entry.call;
        (call.status, call.result_bytes, call.result) = (CallStatus::Completed, text::json_size(&result), Some(result));
        call.ended_at.get_or_insert(os::now());
        call.notes.cause = None;
        if entry.stored != Some(CallStatus::Intent) {
            return self.commit(&mut entry).map(|()| entry.call);
        }
        match self.commit_patiently(&mut entry) {
            Err(error) if matches!(error.code, Code::Fenced | Code::Cancelled) && !entry.call.replay_safe => {
                let result = entry.call.result.take().unwrap_or_default();
                self.hold.store.keep_late_result(&self.hold.claimed.lease, &entry.call, &result).and(Err(error))
            }
            committed => committed.map(|()| entry.call),
        }
    }

    fn begin(&self, entry: &mut Entry, replay_safe: bool) {
        let call = &mut entry.call;
        if call.dispatches > 0 {
            call.origin = Origin::Retried;
        }
        (call.status, call.replay_safe, call.started_at) = (CallStatus::Intent, replay_safe, os::now());
        (call.attempt, call.worker_id) = (self.hold.claimed.task.attempts, self.hold.claimed.lease.worker_id.clone());
        call.dispatches += 1;
        entry.unpaid = call.charge;
    }

    /// Records that nobody knows the outcome, and says what follows from that.
    fn give_up(&mut self, entry: &mut Entry, cause: &str) -> Error {
        entry.call.status = CallStatus::Uncertain;
        entry.call.notes.cause = Some(secrets::redact(cause));
        if let Err(error) = self.commit_patiently(entry) {
            return error;
        }
        let call = &entry.call;
        if !call.replay_safe {
            return call.unknown_outcome(&self.hold.claimed.order.id);
        }
        self.hold.stop.check().err().unwrap_or_else(|| {
            Error::new(
                Code::ToolUnavailable,
                format!("{} ({}) went unanswered {MOST_SENDINGS} times: {cause}", call.id, call.label()),
            )
            .remedy(Remedy::FixReplaySafeServer)
        })
    }

    fn commit_patiently(&mut self, entry: &mut Entry) -> Result<()> {
        let start = Instant::now();
        loop {
            match self.commit(entry) {
                Err(error) if error.code == Code::StoreUnavailable && start.elapsed() < PATIENCE => {
                    std::thread::sleep(PATIENCE / 100)
                }
                committed => return committed,
            }
        }
    }
}
