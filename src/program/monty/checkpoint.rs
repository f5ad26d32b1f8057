//! Snapshots of the interpreter: when one is worth taking, and whether one may be loaded.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::ending;
use crate::{
    domain::{
        Result,
        limit::Limit,
        limits::Limits,
        log::{Channel, Printed},
        task::Program,
        text,
    },
    journal::{Cursor, Ticket},
    program::{
        Run,
        host::{Host, Memory},
    },
    sandbox::{FutureId, Session},
    tools::file_write::Original,
};

/// The first calls of a run each get a snapshot, for as long as it is small.
const EAGER_CALLS: u64 = 32;
const SMALL_BYTES: usize = 64 << 10;
/// After that, one is taken when replaying would cost this many times as much.
const PAYBACK: u32 = 20;
/// Hashing, writing and syncing, roughly.
const NANOSECONDS_PER_BYTE: u64 = 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Future {
    pub id: FutureId,
    pub is_sleep: bool,
}

/// What a snapshot leaves under way.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Suspended {
    /// The files whose whole content this run has written.
    pub replaced: BTreeSet<String>,
    pub replacing: BTreeMap<String, Replacing>,
    /// The overlapping calls that have not been delivered.
    pub futures: BTreeMap<Ticket, Future>,
}

/// How far the program has come with replacing a file, since it last opened it.
#[derive(Clone, Serialize, Deserialize)]
pub enum Replacing {
    Staged,
    /// With what it held, if that was kept.
    Published(Option<Original>),
    Refused,
}

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    /// From before the call at which the snapshot stands.
    pub cursor: Cursor,
    pub printed: Printed,
    pub memory: Memory,
    pub suspended: Suspended,
    /// See `Driver::credential_calls`.
    pub credential_calls: Vec<u64>,
    /// A digest of what the snapshot is tied to.
    made_under: String,
    #[serde(skip)]
    pub snapshot: Vec<u8>,
}

impl Checkpoint {
    /// A line of JSON, then the snapshot. One in a format that we do not know is passed over for a replay.
    pub fn decode(stored: &[u8]) -> Option<Self> {
        let (header, snapshot) = stored.split_at(stored.iter().position(|byte| *byte == b'\n')? + 1);
        serde_json::from_slice(header).ok().map(|header| Self { snapshot: snapshot.to_vec(), ..header })
    }
}

pub fn cursor_of(stored: &[u8]) -> Option<Cursor> {
    Checkpoint::decode(stored).map(|checkpoint| checkpoint.cursor)
}

pub fn can_load(run: &Run, stored: &[u8]) -> Result<bool> {
    let checkpoints = Checkpoints::new(run)?;
    Ok(Checkpoint::decode(stored).is_some_and(|checkpoint| checkpoints.can_load(&checkpoint)))
}

/// All that a snapshot is tied to: the binary, its limits, and what the interpreter was started with.
fn grounds(run: &Run) -> Result<Option<String>> {
    let binary = if run.held.store.is_durable() { run.sandbox.identity() } else { None };
    let Some(binary) = binary else { return Ok(None) };
    let limits = [Limit::Memory, Limit::ComputeSeconds, Limit::Text].map(|limit| run.tools.limits.get(limit));
    let Program { file, input, args, .. } = run.program;
    let start = (
        run.program.code_sha256(),
        file,
        input,
        args,
        run.results()?,
        run.tick(),
        super::folder(run).to_str().map(str::to_owned),
    );
    Ok(Some(text::sha256(text::to_json(&(binary, limits, start)))))
}

pub struct Checkpoints<'a> {
    limits: &'a Limits,
    /// `None` if no snapshot is worth keeping.
    made_under: Option<String>,
    eager_left: u64,
    /// The interpreter's busy time at which the next one pays.
    due_at: Duration,
    kept_at: Duration,
}

impl<'a> Checkpoints<'a> {
    pub fn new(run: &Run<'a>) -> Result<Self> {
        let made_under = grounds(run)?;
        let limits = &run.tools.limits;
        Ok(Self { limits, made_under, eager_left: EAGER_CALLS, due_at: Duration::ZERO, kept_at: Duration::ZERO })
    }

    pub fn can_load(&self, checkpoint: &Checkpoint) -> bool {
        self.made_under.as_ref() == Some(&checkpoint.made_under)
    }

    /// For a run that goes on from a snapshot. The calls before it have had their share of eager ones.
    pub fn skip_to(&mut self, cursor: Cursor) {
        self.eager_left = EAGER_CALLS.saturating_sub(cursor.numbered);
    }

    pub fn take_if_due(
        &mut self,
        session: &mut Session,
        cursor: Cursor,
        host: &Host,
        suspended: &Suspended,
    ) -> Result<Option<Vec<u8>>> {
        if self.eager_left == 0 && session.busy < self.due_at {
            return Ok(None);
        }
        let Some(made_under) = self.made_under.clone() else { return Ok(None) };
        // Only a replay can print again what was not kept.
        if session.printed.is_full(Channel::Stdout) {
            return Ok(None);
        }
        let began = Instant::now();
        let snapshot = session.snapshot().map_err(|halt| ending::of_stop(halt, self.limits))?;
        if snapshot.is_empty() {
            (self.eager_left, self.due_at) = (0, session.busy * 2);
            return Ok(None);
        }
        let header = Checkpoint {
            cursor,
            printed: session.printed.clone(),
            memory: host.memory.clone(),
            credential_calls: host.driver.credential_calls.clone(),
            suspended: suspended.clone(),
            made_under,
            snapshot: Vec::new(),
        };
        let encoded = [text::to_json(&header).as_bytes(), b"\n", &snapshot].concat();
        self.limits.check(Limit::Checkpoint, encoded.len(), "the size of the checkpoint")?;
        let is_eager = self.eager_left > 0 && encoded.len() <= SMALL_BYTES;
        let worth = (began.elapsed() + Duration::from_nanos(encoded.len() as u64 * NANOSECONDS_PER_BYTE)) * PAYBACK;
        (self.eager_left, self.due_at) = (if is_eager { self.eager_left - 1 } else { 0 }, session.busy + worth);
        // A program that keeps its results may have outgrown the estimate, and is then as quick to replay as to load.
        if encoded.len() > SMALL_BYTES && session.busy < self.kept_at + worth {
            return Ok(None);
        }
        self.kept_at = session.busy;
        Ok(Some(encoded))
    }
}
