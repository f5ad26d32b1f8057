//! What a fork inherits from its lineage, and which of its requests that answers.
//!
//! The invariant: each inherited effect answers at most one request, and an equal request is never sent while an
//! inherited effect is left to answer it. So the nth equal request gets the nth equal effect, wherever it now stands.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    ops::RangeInclusive,
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{
    holding::{Holding, Loops},
    matching::Unclaimed,
    sequels::Sequels,
};
use crate::domain::{
    Result,
    call::{Call, CallEvent, Failure, Notes, Progress, Source, Stamp, Terms},
    safety::Safety,
};

/// What a fork does with calls that ended in an error.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failures {
    #[default]
    Keep,
    Retry,
}

impl Failures {
    pub fn sends_again(self, call: &Call) -> bool {
        let never_ran = call.notes.raises_cancellation && call.progress.sendings() == 0;
        // Such a child goes on from its own journal, and so repeats nothing.
        let may_be_retried = self == Self::Retry || call.request.starts_a_child();
        never_ran || (may_be_retried && call.failure().is_some())
    }
}

/// Reads the inherited call at a position. They stay in the store, so that a long journal fits in memory.
pub type ReadInherited<'a> = &'a mut dyn FnMut(u64) -> Result<Call>;

/// What a fork was told of the orders before it.
#[derive(Default)]
pub struct Lineage<'a> {
    /// How many calls it has inherited.
    pub length: u64,
    /// How many of those are its parent's own journal, if the fork sees what that saw.
    pub prefix: u64,
    /// How many of those the fork has in its own stream from the start.
    pub head_start: u64,
    pub failures: Failures,
    pub lost: &'a [LostCall],
    pub has_parents_code: bool,
    /// Whether the fork's program asks in the same order each time.
    pub has_fixed_places: bool,
}

#[derive(Default)]
pub struct Inheritance {
    /// The positions of the calls that have answered no request yet.
    unused: BTreeSet<u64>,
    /// What is answered wherever it now stands.
    movable: Unclaimed,
    /// Up to here, and until the first difference, even a replay-safe call is answered in its place.
    prefix: u64,
    holding: Holding,
    pub(super) sequels: Sequels,
    has_fixed_places: bool,
    is_same_code: bool,
    /// It has its parent's code, and sees what that saw.
    is_same_work: bool,
    lost: HashMap<String, VecDeque<LostCall>>,
    /// How many of those have children.
    lost_children: usize,
    /// The positions of the writes to each file, earliest first.
    writes: HashMap<String, Vec<u64>>,
    /// The positions of the reads that came before those writes.
    overwritten_reads: HashMap<String, Vec<u64>>,
}

/// A call that the lineage sent, and that has no outcome or is sent again because it failed. A fork goes on with it, under the same key.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LostCall {
    pub fingerprint: String,
    pub key: String,
    pub progress: Progress,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_a_child: bool,
}

impl LostCall {
    fn of_failure(call: &Call) -> Option<Self> {
        let may_have_landed = matches!(call.failure(), Some(Failure::Status(409 | 500..)));
        Some(Self {
            fingerprint: call.request.fingerprint(),
            key: call.notes.key.clone()?,
            progress: call.progress.for_retry(may_have_landed),
            is_of_a_child: call.request.starts_a_child(),
        })
    }
}

impl Lineage<'_> {
    /// Overlapping calls have no fixed place, and nor has what follows a call that is sent again.
    fn is_movable(&self, call: &Call) -> bool {
        let has_overlapped = call.outcome().is_some_and(|outcome| outcome.turn.is_some());
        let may_follow_a_retry = self.failures == Failures::Retry
            && call.progress.sendings() > 0
            && call.progress.safety() != Safety::Local
            && !call.request.writes_a_file();
        let has_no_place = !self.has_fixed_places || has_overlapped || may_follow_a_retry;
        call.outlasts_a_difference()
            || call.overwritten_read().is_some()
            || (call.place.position <= self.prefix && has_no_place)
    }

    /// The positions of the calls that the parent ended on, if they are worth another try. An earlier failure was
    /// caught, and acted on. Drift does not cover these: a file that was not there has no content to watch.
    pub fn last_tries(&self, read: ReadInherited) -> Result<HashSet<u64>> {
        let mut tries = HashSet::new();
        if self.prefix > 0 && read(self.prefix)?.failed_harmlessly() {
            tries.insert(self.prefix);
        }
        // A write that is not inherited may have followed the looks.
        if !self.lost.is_empty() {
            return Ok(tries);
        }
        // Writes are gathered until a run ends, so they can follow the look that ended it.
        let mut written = Vec::new();
        let mut position = self.prefix;
        while position > 0 {
            let call = read(position)?;
            if !call.request.writes_a_file() {
                // If one made that very file, the look must still say that it was missing.
                let was_then_made = |file: &str| written.iter().any(|path: &String| Path::new(path).starts_with(file));
                if call.missing_file().is_some_and(|file| !was_then_made(&file)) {
                    tries.insert(position);
                }
                break;
            }
            written.extend(call.terms.changes);
            position -= 1;
        }
        // Nothing rests on what the last looks saw.
        for position in (1..=self.prefix).rev() {
            let call = read(position)?;
            if !call.request.reads_a_file() || call.notes.overwritten_file.is_some() {
                break;
            }
            tries.insert(position);
        }
        Ok(tries)
    }
}

fn has_any(positions: RangeInclusive<u64>, read: ReadInherited, test: impl Fn(&Call) -> bool) -> Result<bool> {
    for position in positions {
        if test(&read(position)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn reuse(call: &mut Call, terms: Terms, notes: Notes, recorded: Progress, source: Source) -> Result<()> {
    call.terms = terms;
    // Its cost was counted where it ran.
    call.notes = Notes {
        raises_cancellation: false,
        overwritten_file: None,
        spend: None,
        evidence: Vec::new(),
        undoes: Vec::new(),
        earlier_turn: recorded.outcome().and_then(|outcome| outcome.turn).or(notes.earlier_turn),
        sequel_end: None,
        ..notes
    };
    Ok(call.progress.apply(CallEvent::Reuse { recorded: recorded.into(), source })?)
}

/// A parent's call as its fork records it, if the fork starts from a snapshot that was taken after `turns` turns.
pub fn as_head_start(recorded: Call, stamp: Stamp, turns: u64) -> Result<Call> {
    let turn = recorded.outcome().and_then(|outcome| outcome.turn);
    let Call { id, place, request, progress, terms, notes } = recorded;
    let fresh = Progress::new(progress.safety(), stamp);
    let mut call = Call { id, place, request, progress: fresh, terms: Terms::default(), notes: Notes::default() };
    let overwritten_file = notes.overwritten_file.clone();
    reuse(&mut call, terms, notes, progress, Source::HeadStart)?;
    call.notes.overwritten_file = overwritten_file;
    // The later turns are the fork's own.
    if let Some(turn) = turn.filter(|turn| *turn <= turns) {
        call.progress.apply(CallEvent::Deliver { turn })?;
        call.notes.earlier_turn = None;
    }
    Ok(call)
}

impl Inheritance {
    /// `own` are the outlines of what the fork has recorded since its head start.
    pub fn new(lineage: &Lineage, read: ReadInherited, own: impl Iterator<Item = Result<Call>>) -> Result<Self> {
        let mut inheritance = Self {
            prefix: lineage.prefix,
            has_fixed_places: lineage.has_fixed_places,
            is_same_code: lineage.has_parents_code,
            is_same_work: lineage.has_parents_code && lineage.prefix > 0,
            ..Self::default()
        };
        let last_tries = lineage.last_tries(read)?;
        let mut lost = lineage.lost.to_vec();
        let is_sent_again =
            |call: &Call| last_tries.contains(&call.place.position) || lineage.failures.sends_again(call);
        let remaining = lineage.head_start + 1..=lineage.length;
        let mut loops = Loops::default();
        // Only the whole journal tells which effects are the rows of a loop, and only a retry needs to know.
        if lineage.head_start > 0 && has_any(remaining.clone(), read, is_sent_again)? {
            for position in 1..=lineage.head_start {
                loops.add(&read(position)?);
            }
        }
        for position in remaining {
            let call = read(position)?;
            if is_sent_again(&call) {
                let has_overlapped = call.outcome().is_some_and(|outcome| outcome.turn.is_some());
                loops.add_retried(&call, !lineage.has_fixed_places || !has_overlapped);
                lost.extend(LostCall::of_failure(&call));
            } else {
                loops.add(&call);
                inheritance.add(&call, lineage.is_movable(&call));
            }
        }
        (inheritance.holding, inheritance.sequels) = loops.holding(lineage.head_start);
        let mut taken_keys = HashSet::new();
        for call in own {
            let call = call?;
            inheritance.take_in_own(&call);
            taken_keys.extend(call.notes.key);
        }
        for call in lost.into_iter().filter(|call| taken_keys.insert(call.key.clone())) {
            inheritance.lost_children += usize::from(call.is_of_a_child);
            inheritance.lost.entry(call.fingerprint.clone()).or_default().push_back(call);
        }
        Ok(inheritance)
    }

    fn add(&mut self, call: &Call, is_movable: bool) {
        let position = call.place.position;
        self.unused.insert(position);
        if is_movable {
            self.movable.add(call);
        }
        if call.request.writes_a_file()
            && let [path] = call.terms.changes.as_slice()
        {
            self.writes.entry(path.clone()).or_default().push(position);
        }
        if let Some(path) = call.overwritten_read() {
            self.overwritten_reads.entry(path.to_owned()).or_default().push(position);
        }
    }

    fn take_in_own(&mut self, call: &Call) {
        if let Some(position) = call.reused_from() {
            self.unused.remove(&position);
            self.holding.claim(position);
        }
        self.forget(&call.notes.undoes);
        if call.reused_from() != Some(call.place.position) {
            self.prefix = 0;
        }
    }

    /// Whether changed code has yet to ask for a child of the lineage, which a new one might be in other words.
    pub(super) fn has_unclaimed_children(&self) -> bool {
        self.lost_children > 0 && !self.is_same_code
    }

    pub(super) fn has_unused_calls(&self) -> bool {
        !self.unused.is_empty()
    }

    pub(super) fn is_retried(&self, call: &Call) -> bool {
        self.sequels.is_retried(call)
    }

    /// The position of the effect that holds a new one back.
    pub(super) fn holder(&self, call: &Call) -> Option<u64> {
        let is_of_a_sequel = self.is_same_work && call.notes.sequel_end.is_some();
        self.holding.first(is_of_a_sequel || self.is_retried(call))
    }

    /// Whether the program must get this outcome by itself, since only that tells which calls follow from it.
    pub(super) fn needs_own_turn(&self, call: &Call) -> bool {
        self.has_fixed_places && call.notes.sequel_end.is_some() && self.has_unused_calls()
    }

    /// The position of an effect that the same code made before and has now left out.
    pub(super) fn skipped_effect(&self) -> Option<u64> {
        if self.is_same_work { self.holding.first(false) } else { None }
    }

    /// The positions of the unused writes to a file, earliest first.
    pub(super) fn unused_writes(&self, path: &str) -> Vec<u64> {
        self.unused_among(self.writes.get(path))
    }

    pub(super) fn unused_reads(&self, path: &str) -> Vec<u64> {
        self.unused_among(self.overwritten_reads.get(path))
    }

    fn unused_among(&self, positions: Option<&Vec<u64>>) -> Vec<u64> {
        positions.into_iter().flatten().copied().filter(|position| self.unused.contains(position)).collect()
    }

    pub(super) fn forget(&mut self, positions: &[u64]) {
        for position in positions {
            self.unused.remove(position);
        }
    }

    fn go_on_with_lost(&mut self, call: &mut Call) -> bool {
        if self.lost.is_empty() {
            return false;
        }
        let Some(lost) = self.lost.get_mut(&call.request.fingerprint()).and_then(VecDeque::pop_front) else {
            return false;
        };
        self.lost_children -= usize::from(lost.is_of_a_child);
        call.progress = lost.progress;
        call.notes.key = Some(lost.key);
        true
    }

    /// Fills a new call in from the record, and says whether the record had it.
    pub(super) fn answer(&mut self, call: &mut Call, read: ReadInherited) -> Result<bool> {
        let Some(recorded) = self.take(call, read)? else {
            call.notes.sequel_end = self.sequels.end_for(call);
            return Ok(self.go_on_with_lost(call));
        };
        self.holding.claim(recorded.place.position);
        let source = Source::Reused(recorded.place.position);
        reuse(call, recorded.terms, recorded.notes, recorded.progress, source)?;
        call.notes.sequel_end = self.sequels.end_for(call);
        // A script's threads race anew in any case.
        call.notes.earlier_turn.take_if(|_| !self.has_fixed_places);
        Ok(true)
    }

    /// The call in the same place, until the two runs first differ. From then on, the earliest equal one.
    fn take(&mut self, call: &Call, read: ReadInherited) -> Result<Option<Call>> {
        if self.unused.is_empty() {
            return Ok(None);
        }
        let position = call.place.position;
        if position <= self.prefix && self.unused.contains(&position) {
            let recorded = read(position)?;
            if recorded.request.asks_the_same_as(&call.request) {
                self.unused.remove(&position);
                return Ok(Some(recorded));
            }
        }
        self.prefix = 0;
        let mut equal = std::iter::from_fn(|| self.movable.claim(&call.request));
        equal.find(|position| self.unused.remove(position)).map(read).transpose()
    }
}
