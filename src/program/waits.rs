//! Durable sleep, and signals.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    domain::{
        Cause, Code, Error, Remedy, Result,
        call::{Call, CallKind},
        error::WaitKind,
    },
    journal::{Entry, Journal},
    sandbox::{Answer, Raise},
};

/// A shorter sleep keeps its worker, since giving it up would cost more.
const WORTH_LEAVING: f64 = 2.0;
const LONGEST_SECONDS: f64 = 100.0 * 365.0 * 86_400.0;

pub fn sleep_request(duration: Duration) -> Call {
    let arguments = json!({ "seconds": duration.as_secs_f64().min(LONGEST_SECONDS) });
    Call { kind: CallKind::Sleep, tool: "sleep".into(), arguments, replay_safe: true, ..Call::default() }
}

/// `None` if the timeout makes no sense.
pub fn signal_request(name: &str, timeout: &Value) -> Option<Call> {
    let seconds = if timeout.is_null() {
        None
    } else {
        Some(timeout.as_f64().filter(|seconds| *seconds >= 0.0)?.min(LONGEST_SECONDS))
    };
    let arguments = json!({ "name": name, "timeout": seconds });
    Some(Call { kind: CallKind::Signal, tool: "wait_for".into(), arguments, replay_safe: true, ..Call::default() })
}

/// `is_free` sleep does not count towards the limit `seconds`.
pub fn sleep(journal: &mut Journal, mut entry: Entry, can_leave: bool, is_free: bool) -> Result<()> {
    if !entry.is_answered() {
        let now = journal.hold.store.now()?;
        let wake_at =
            *entry.call.notes.wake_at.get_or_insert(now + entry.call.arguments["seconds"].as_f64().unwrap_or_default());
        if entry.stored.is_none() {
            journal.park(&mut entry)?;
        }
        if can_leave && wake_at - now > WORTH_LEAVING {
            return Err(waiting(&entry.call, WaitKind::Sleep, format!("the program sleeps until {}", wake_at))
                .remedy(Remedy::WaitForSleep));
        }
        let remainder = Duration::from_secs_f64((wake_at - now).max(0.0));
        if is_free {
            journal.hold.stop.postpone(remainder);
        }
        journal.hold.stop.sleep(remainder)?;
    }
    journal.answer(entry, Value::Null).map(drop)
}

pub fn signal(journal: &mut Journal, mut entry: Entry) -> Result<Answer> {
    let (store, order_id) = (journal.hold.store, &journal.hold.claimed.order.id);
    let name = entry.call.arguments["name"].as_str().unwrap_or_default().to_owned();
    let mut outcome = json!({ "timed_out": true });
    if !entry.is_answered() {
        let now = store.now()?;
        let deadline =
            entry.call.notes.wake_at.or(entry.call.arguments["timeout"].as_f64().map(|seconds| now + seconds));
        entry.call.notes.wake_at = deadline;
        if let Some((sequence, data)) = store.next_signal(order_id, &name, deadline)? {
            (entry.signal, outcome) = (Some((name.clone(), sequence)), json!({ "data": data }));
        } else if deadline.is_none_or(|deadline| deadline > now) {
            if entry.stored.is_none() {
                journal.park(&mut entry)?;
            }
            let until = deadline.map_or(String::new(), |deadline| format!(" until {deadline}"));
            return Err(waiting(
                &entry.call,
                WaitKind::Signal,
                format!("the program waits for the signal `{name}`{until}"),
            )
            .remedy(Remedy::SendSignal(order_id.clone(), name)));
        }
    }
    let mut outcome = journal.answer(entry, outcome)?.result.unwrap_or_default();
    Ok(outcome
        .get_mut("data")
        .map(Value::take)
        .ok_or_else(|| Raise::new("TimeoutError", format!("the signal `{name}` did not come in time"))))
}

fn waiting(call: &Call, kind: WaitKind, message: String) -> Error {
    Error::new(Code::Waiting, message).because(Cause::Wait {
        kind,
        call: Some(call.id.clone()),
        wake_at: call.notes.wake_at,
    })
}
