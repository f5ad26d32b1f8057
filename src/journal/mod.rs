//! The one path from a request to its outcome: replay what is recorded, and commit what is new.

pub mod baseline;
mod dispatch;
mod inheritance;
pub mod recheck;
mod scratch;
mod tool_calls;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::inheritance::Inheritance;
pub use self::{
    scratch::Scratch,
    tool_calls::{Child, ToolCalls, children},
};
use crate::{
    domain::{
        Cause, Code, Error, Remedy, Result,
        call::{Call, CallKind, CallOutline, CallStatus},
        text::{self, to_json},
    },
    os::{self, secrets, stop::Stop},
    store::{Beginning, Claimed, JournalWrite, Store},
};

/// Recorded calls are read this many at a time.
const PAGE: u64 = 64;
/// Entries that need no commit of their own are written at least this often.
const MOST_DEFERRED: usize = 1_000;

/// A task while a worker holds it.
#[derive(Clone, Copy)]
pub struct Hold<'a> {
    pub store: &'a Store,
    pub claimed: &'a Claimed,
    pub stop: &'a Stop,
    /// Told the number of calls done, and the one that begins.
    pub progress: &'a (dyn Fn(u64, &Call) + Sync),
}

/// How far a run has come. A checkpoint holds one.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cursor {
    pub position: u64,
    /// The `n` of the last `call-n`.
    pub numbered: u64,
    /// Calls as the limit counts them: each child of a batch, and no retry.
    pub charged: u64,
}

pub struct Journal<'a> {
    pub hold: Hold<'a>,
    pub stream: String,
    pub cursor: Cursor,
    /// Stops at the first call that would run.
    pub dry_run: bool,
    /// Goes with the next commit.
    pub beginning: Option<Beginning>,
    /// The last position in the store.
    revision: u64,
    ahead: VecDeque<Call>,
    deferred: Vec<Call>,
    inheritance: Inheritance,
}

/// One request on its way through the journal, with what must be committed along with it.
pub struct Entry {
    pub call: Call,
    /// Its status in the store, once it is there.
    pub stored: Option<CallStatus>,
    pub checkpoint: Option<Vec<u8>>,
    pub manifest: Option<Vec<u8>>,
    pub signal: Option<(String, u64)>,
    unpaid: u64,
}

impl Entry {
    pub fn is_answered(&self) -> bool {
        self.call.status == CallStatus::Completed
    }

    /// Answered from a fork's lineage, and not yet in its own journal.
    pub fn is_inherited(&self) -> bool {
        self.is_answered() && self.stored.is_none()
    }
}

impl<'a> Journal<'a> {
    pub fn open(hold: Hold<'a>, stream: String) -> Result<Self> {
        let lease = &hold.claimed.lease;
        let revision = hold.store.revision(&lease.order_id, &lease.task_id, &stream)?;
        let (ahead, deferred, inheritance) = Default::default();
        Ok(Self {
            hold,
            stream,
            cursor: Cursor::default(),
            dry_run: false,
            beginning: None,
            revision,
            ahead,
            deferred,
            inheritance,
        })
    }

    /// Lets a fork answer from its lineage. The first `prefix` calls there still hold in their order.
    pub fn inherit(&mut self, prefix: u64) -> Result<()> {
        self.inheritance = Inheritance::load(self.hold, &self.stream, prefix)?;
        Ok(())
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The recorded entry for the next request, or a new one. An empty id is filled in.
    pub fn next(&mut self, mut request: Call) -> Result<Entry> {
        self.hold.stop.check()?;
        let is_numbered = request.is_numbered();
        let done = self.cursor.charged;
        self.cursor.position += 1;
        self.cursor.numbered += u64::from(is_numbered);
        self.cursor.charged += request.charge;
        let (lease, position) = (&self.hold.claimed.lease, self.cursor.position);
        let entry =
            |stored, call: Call| Entry { call, stored, checkpoint: None, manifest: None, signal: None, unpaid: 0 };
        if position <= self.revision {
            if self.ahead.is_empty() {
                self.ahead = self
                    .hold
                    .store
                    .calls_after(&lease.order_id, &lease.task_id, &self.stream, position - 1, PAGE)?
                    .into();
            }
            return match self.ahead.pop_front() {
                Some(recorded) if recorded.is_same_request(&request) => Ok(entry(Some(recorded.status), recorded)),
                recorded => Err(self.departure(recorded.as_ref(), &format!("asks for {}", describe(&request)))),
            };
        }
        if request.id.is_empty() {
            let (name, number) =
                if is_numbered { ("call", self.cursor.numbered) } else { (request.kind.name(), position) };
            request.id = format!("{}/{name}-{number}", self.stream).into();
        }
        let call = Call {
            task_id: lease.task_id.clone(),
            stream: self.stream.clone(),
            position,
            attempt: self.hold.claimed.task.attempts,
            worker_id: lease.worker_id.clone(),
            started_at: os::now(),
            ..request
        };
        let call = self.inheritance.answer(call);
        if call.status != CallStatus::Completed && !matches!(call.kind, CallKind::Reading | CallKind::Function) {
            if self.dry_run {
                return Err(Error::new(Code::Waiting, "a dry run ends here").because(Cause::WouldRun(outline(&call))));
            }
            (self.hold.progress)(done, &call);
        }
        Ok(entry(None, call))
    }

    /// Commits an outcome that took no dispatch, unless the entry is answered already.
    pub fn answer(&mut self, mut entry: Entry, outcome: Value) -> Result<Call> {
        if entry.is_answered() {
            return self.accept(entry);
        }
        entry.unpaid = entry.call.charge;
        entry.call.replay_safe = true;
        self.complete(entry, outcome)
    }

    /// Takes an answered entry as it is.
    pub fn accept(&mut self, entry: Entry) -> Result<Call> {
        if entry.is_inherited() { self.defer(entry.call) } else { Ok(entry.call) }
    }

    /// A reading of the clock or of entropy. Nothing outside has seen it until the next commit, which includes it.
    pub fn reading(&mut self, name: &str, arguments: Value, read: impl FnOnce() -> Value) -> Result<Value> {
        let request =
            Call { kind: CallKind::Reading, tool: name.into(), arguments, replay_safe: true, ..Call::default() };
        let entry = self.next(request)?;
        let call = match entry.is_answered() {
            true => self.accept(entry)?,
            false => self.defer(Call { status: CallStatus::Completed, result: Some(read()), ..entry.call })?,
        };
        Ok(call.result.unwrap_or_default())
    }

    /// Records that a call waits, and is not sent.
    pub fn park(&mut self, entry: &mut Entry) -> Result<()> {
        entry.call.status = CallStatus::Parked;
        self.commit(entry)
    }

    /// Refuses a run that ends before it has made all the calls that are recorded.
    pub fn require_replayed(&mut self) -> Result<()> {
        if self.cursor.position >= self.revision {
            return Ok(());
        }
        let lease = &self.hold.claimed.lease;
        let next =
            self.hold.store.calls_after(&lease.order_id, &lease.task_id, &self.stream, self.cursor.position, 1)?;
        Err(self.departure(next.first(), "ends"))
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.deferred.is_empty() && self.beginning.is_none() {
            return Ok(());
        }
        let write = JournalWrite {
            stream: &self.stream,
            revision: self.revision,
            beginning: self.beginning.as_ref(),
            appended: &self.deferred,
            ..JournalWrite::default()
        };
        self.hold.store.write_journal(&self.hold.claimed.lease, &write)?;
        self.beginning = None;
        self.revision += self.deferred.drain(..).len() as u64;
        Ok(())
    }

    fn defer(&mut self, call: Call) -> Result<Call> {
        self.deferred.push(call.clone());
        if self.deferred.len() >= MOST_DEFERRED {
            self.flush()?;
        }
        Ok(call)
    }

    fn commit(&mut self, entry: &mut Entry) -> Result<()> {
        let deferred = self.deferred.len();
        if entry.stored.is_none() {
            self.deferred.push(std::mem::take(&mut entry.call));
        }
        let write = JournalWrite {
            stream: &self.stream,
            revision: self.revision,
            beginning: self.beginning.as_ref(),
            appended: &self.deferred,
            updated: entry.stored.map(|status| (&entry.call, status)),
            charge: entry.unpaid,
            checkpoint: entry.checkpoint.as_deref(),
            manifest: entry.manifest.as_deref(),
            signal: entry.signal.as_ref().map(|(name, sequence)| (name.as_str(), *sequence)),
        };
        let (written, appended) =
            (self.hold.store.write_journal(&self.hold.claimed.lease, &write), self.deferred.len());
        if let Some(call) = self.deferred.drain(deferred..).next() {
            entry.call = call;
        }
        written?;
        self.beginning = None;
        self.deferred.clear();
        self.revision += appended as u64;
        (entry.stored, entry.checkpoint, entry.unpaid) = (Some(entry.call.status), None, 0);
        Ok(())
    }

    fn departure(&self, recorded: Option<&Call>, now: &str) -> Error {
        let recorded = recorded.map_or("a gap".to_owned(), |call| format!("{} as {}", call.id, describe(call)));
        Error::new(Code::Drift, format!("the run departs from its journal, which has {recorded}; now it {now}"))
            .remedy(Remedy::UndoOrFork(self.hold.claimed.order.id.clone()))
    }
}

/// The tool and its arguments, redacted and short.
pub fn describe(call: &Call) -> String {
    format!("{} {}", call.label(), text::abbreviate(&to_json(&secrets::redact_json(call.shown_arguments())), 200))
}

pub fn outline(call: &Call) -> CallOutline {
    CallOutline {
        invocation_id: call.id.clone(),
        tool: call.label(),
        arguments: secrets::redact_json(call.shown_arguments()),
        line: call.line,
    }
}
