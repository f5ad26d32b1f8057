//! What a fork inherits from its lineage, and which of its requests that answers.
//!
//! The invariant: each inherited effect answers at most one request, and an equal request is never sent while an
//! inherited effect is left to answer it. So the nth equal request gets the nth equal effect, wherever it now stands.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{holding::Holding, matching::Unclaimed};
use crate::domain::{
    call::{Call, CallEvent, Failure, Notes, Progress},
    safety::Safety,
};

/// The stream in which a fork keeps the calls of its lineage.
pub const INHERITED: &str = "inherited";

/// What a fork does with calls that ended in an error.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failures {
    #[default]
    Keep,
    Retry,
}

#[derive(Default)]
pub struct Inheritance {
    /// By position. A call leaves when it is used.
    unused: HashMap<u64, Call>,
    /// What is answered wherever it now stands.
    movable: Unclaimed,
    /// Up to here, and until the first difference, even a replay-safe call is answered in its place.
    prefix: u64,
    /// The positions of the calls that are answered only in their places.
    placed: Vec<u64>,
    holding: Holding,
    is_same_code: bool,
    /// It has its parent's code, and sees what that saw.
    is_same_work: bool,
    /// The requests that are sent again because they failed.
    retried: HashSet<String>,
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

impl Inheritance {
    /// `own` is what the fork has recorded so far.
    pub fn new(mut inherited: Vec<Call>, own: &[Call], mut prefix: u64, failures: Failures, lost: &[LostCall]) -> Self {
        let retries = failures == Failures::Retry;
        let ended_on = last_tries(&inherited, prefix, lost.is_empty());
        let is_sent_again = |call: &mut Call| {
            let never_ran = call.notes.raises_cancellation && call.progress.sendings() == 0;
            // Such a child goes on from its own journal, and so repeats nothing.
            let may_be_retried = retries || call.request.starts_a_child();
            never_ran || ended_on.contains(&call.place.position) || (may_be_retried && call.failure().is_some())
        };
        let retried: Vec<_> = inherited.extract_if(.., is_sent_again).collect();
        let mut holding = Holding::of(&inherited, &retried);
        let lost = [lost.to_vec(), retried.iter().filter_map(LostCall::of_failure).collect()].concat();
        let retried = retried.iter().map(|call| call.request.fingerprint()).collect();
        // Overlapping calls have no fixed place, and nor has what follows a call that is sent again.
        let is_movable = |call: &&Call| {
            let has_no_place = call.outcome().is_some_and(|outcome| outcome.turn.is_some())
                || (retries
                    && call.progress.sendings() > 0
                    && call.progress.safety() != Safety::Local
                    && !call.request.writes_a_file());
            call.outlasts_a_difference()
                || call.overwritten_read().is_some()
                || (call.place.position <= prefix && has_no_place)
        };
        let mut movable = Unclaimed::default();
        inherited.iter().filter(is_movable).for_each(|call| movable.add(call));
        let placed = inherited.iter().filter(|call| !is_movable(call)).map(|call| call.place.position);
        let placed = placed.filter(|position| *position <= prefix).collect();
        let mut unused: HashMap<_, _> = inherited.into_iter().map(|call| (call.place.position, call)).collect();
        for call in own {
            if let Some(position) = call.reused_from() {
                unused.remove(&position);
                holding.claim(position);
            }
            for position in &call.notes.undoes {
                unused.remove(position);
            }
            if call.reused_from() != Some(call.place.position) {
                prefix = 0;
            }
        }
        let mut writes: HashMap<_, Vec<_>> = HashMap::new();
        for (position, call) in unused.iter().filter(|(_, call)| call.request.writes_a_file()) {
            if let [path] = call.terms.changes.as_slice() {
                writes.entry(path.clone()).or_default().push(*position);
            }
        }
        writes.values_mut().for_each(|positions| positions.sort_unstable());
        let mut overwritten_reads: HashMap<_, Vec<_>> = HashMap::new();
        for (position, call) in &unused {
            if let Some(path) = call.overwritten_read() {
                overwritten_reads.entry(path.to_owned()).or_default().push(*position);
            }
        }
        Self { unused, movable, prefix, placed, holding, retried, writes, overwritten_reads, ..Self::default() }
            .with_lost(&lost, own)
    }

    pub fn for_same_work(self, is_same_code: bool, sees_the_same: bool) -> Self {
        Self { is_same_code, is_same_work: is_same_code && sees_the_same, ..self }
    }

    fn with_lost(mut self, lost: &[LostCall], own: &[Call]) -> Self {
        let mut taken: HashSet<_> = own.iter().filter_map(|call| call.notes.key.as_ref()).collect();
        for call in lost.iter().filter(|call| taken.insert(&call.key)) {
            self.lost_children += usize::from(call.is_of_a_child);
            self.lost.entry(call.fingerprint.clone()).or_default().push_back(call.clone());
        }
        self
    }

    /// For a fork whose requests have no fixed places, although its parent's had.
    pub(super) fn forget_places(&mut self) {
        let placed = std::mem::take(&mut self.placed);
        placed.iter().filter_map(|position| self.unused.get(position)).for_each(|call| self.movable.add(call));
    }

    /// Whether changed code has yet to ask for a child of the lineage, which a new one might be in other words.
    pub(super) fn has_unclaimed_children(&self) -> bool {
        self.lost_children > 0 && !self.is_same_code
    }

    pub(super) fn has_unused_calls(&self) -> bool {
        !self.unused.is_empty()
    }

    pub(super) fn is_retried(&self, call: &Call) -> bool {
        !self.retried.is_empty() && self.retried.contains(&call.request.fingerprint())
    }

    pub(super) fn holder(&self, call: &Call) -> Option<&Call> {
        self.unused.get(&self.holding.first(self.is_same_work || self.is_retried(call))?)
    }

    /// An effect that the same code made before and has now left out.
    pub(super) fn skipped_effect(&self) -> Option<&Call> {
        if self.is_same_work { self.unused.get(&self.holding.first(true)?) } else { None }
    }

    /// The unused writes to a file, earliest first.
    pub(super) fn unused_writes(&self, path: &str) -> Vec<&Call> {
        self.writes.get(path).into_iter().flatten().filter_map(|position| self.unused.get(position)).collect()
    }

    pub(super) fn unused_reads(&self, path: &str) -> Vec<u64> {
        let reads = self.overwritten_reads.get(path).into_iter().flatten();
        reads.copied().filter(|position| self.unused.contains_key(position)).collect()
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
    pub(super) fn answer(&mut self, call: &mut Call) -> bool {
        if self.unused.is_empty() {
            return self.go_on_with_lost(call);
        }
        let Some(recorded) = self.take_in_place(call).or_else(|| self.take_equal(call)) else {
            return self.go_on_with_lost(call);
        };
        self.holding.claim(recorded.place.position);
        call.terms = recorded.terms;
        // Its cost was counted where it ran.
        call.notes = Notes {
            raises_cancellation: false,
            overwritten_file: None,
            spend: None,
            evidence: Vec::new(),
            undoes: Vec::new(),
            ..recorded.notes
        };
        let reuse = CallEvent::Reuse { recorded: recorded.progress.into(), position: recorded.place.position };
        call.progress.apply(reuse).is_ok()
    }

    fn take_in_place(&mut self, call: &Call) -> Option<Call> {
        let position = call.place.position;
        let recorded = self.unused.get(&position)?;
        if position > self.prefix || !recorded.request.asks_the_same_as(&call.request) {
            return None;
        }
        self.unused.remove(&position)
    }

    fn take_equal(&mut self, call: &Call) -> Option<Call> {
        self.prefix = 0;
        std::iter::from_fn(|| self.movable.claim(&call.request)).find_map(|position| self.unused.remove(&position))
    }
}

/// The positions of the calls that the parent ended on, if they are worth another try. An earlier failure was caught, and
/// acted on. Drift does not cover these: a file that was not there has no content to watch.
fn last_tries(inherited: &[Call], prefix: u64, has_every_outcome: bool) -> HashSet<u64> {
    let from_the_end = || inherited.iter().rev().filter(|call| call.place.position <= prefix);
    // Nothing rests on what these saw, unless a write followed that is not inherited: a lost one, or one to run afresh.
    let is_idle_look = |call: &&Call| call.request.reads_a_file() && call.notes.overwritten_file.is_none();
    let looks = from_the_end().take_while(|call| has_every_outcome && is_idle_look(call));
    let failure = from_the_end().next().filter(|call| call.failed_harmlessly());
    // Writes are gathered until a run ends, so they can follow the look that ended it. If one made that very file, the
    // look must still say that it was missing.
    let is_write = |call: &&Call| call.request.writes_a_file();
    let was_then_made = |file: &str| {
        let mut written = from_the_end().take_while(is_write).flat_map(|write| &write.terms.changes);
        written.any(|path| Path::new(path).starts_with(file))
    };
    let last_look = from_the_end().find(|call| has_every_outcome && !is_write(call));
    let miss = last_look.filter(|look| look.missing_file().is_some_and(|file| !was_then_made(&file)));
    looks.chain(failure).chain(miss).map(|call| call.place.position).collect()
}

/// A fork that sent a failed call again has the outcome that counts. The failure would pass for an effect that is unused.
fn drop_retried_failures(own: &[Call], inherited: &mut Vec<Call>) {
    let mut sent: HashMap<_, usize> = HashMap::new();
    for call in own.iter().filter(|call| call.is_effect() && call.reused_from().is_none()) {
        *sent.entry(call.request.fingerprint()).or_default() += 1;
    }
    inherited.retain(|call| {
        let is_failure = call.place.stream == INHERITED && call.failure().is_some();
        match is_failure.then(|| sent.get_mut(&call.request.fingerprint())).flatten() {
            Some(retries) if *retries > 0 => {
                *retries -= 1;
                false
            }
            _ => true,
        }
    });
}

/// What a fork inherits: its parent's own `stream`, followed by all else of the lineage that must not happen twice.
/// Also returns how long that first part is. Calls from the number `from_call` on are left out, to run afresh.
pub fn bequest(parent: Vec<Call>, successors: Vec<Call>, stream: &str, from_call: Option<u64>) -> (Vec<Call>, u64) {
    let mut own = parent;
    own.retain(|call| call.outcome().is_some());
    let mut others: Vec<_> = own.extract_if(.., |call| call.place.stream != stream).collect();
    // What the parent reused is in its own stream already, and what it undid is gone.
    let reused: HashSet<_> =
        own.iter().flat_map(|call| call.reused_from().into_iter().chain(call.notes.undoes.iter().copied())).collect();
    others.retain(|call| !(call.place.stream == INHERITED && reused.contains(&call.place.position)));
    drop_retried_failures(&own, &mut others);
    let ran_in_successor =
        |call: &Call| call.place.stream != INHERITED && call.outcome().is_some() && call.reused_from().is_none();
    others.extend(successors.into_iter().filter(ran_in_successor));
    others.retain(|call| call.outlasts_a_difference() || call.notes.overwritten_file.is_some());
    if let Some(number) = from_call {
        let mut numbered = own.iter().enumerate().filter(|(_, call)| call.request.is_numbered());
        let first_afresh = numbered.nth(number as usize - 1).map_or(own.len(), |(at, _)| at);
        // Another copy of a call that is to run afresh would answer it.
        let afresh: HashSet<_> = own.drain(first_afresh..).map(|call| call.request.fingerprint()).collect();
        others.retain(|call| !afresh.contains(&call.request.fingerprint()));
    }
    let prefix = own.len() as u64;
    own.append(&mut others);
    (own, prefix)
}
