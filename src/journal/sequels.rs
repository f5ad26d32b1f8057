//! Which of a fork's new calls are the rest of a row whose failed call was made again.
//!
//! Only those pass the effects of the loop's other rows. Any other new call may be one of these in other words, even in
//! the same code: a row that now succeeds shifts the counters, the random ids and the order of the rows after it.
//!
//! Steps are ranked by where each first stands in the record. The sequel of a failed step begins when the program gets
//! its new outcome. It ends at a step that ranks no later than the one with which the earlier run went on.

use std::collections::HashMap;

use super::holding::kind;
use crate::domain::call::{Call, CallKind};

#[derive(Default)]
pub struct Sequels {
    ranks: HashMap<String, u64>,
    /// The rank that ends the sequel of each failed request, by its fingerprint.
    ends: HashMap<String, u64>,
    /// While the record is read: the fingerprint and the rank of the step at which a strand has just failed.
    just_failed: HashMap<String, (String, u64)>,
    /// The same as `ends` for each strand that is in a sequel. On Monty, the one strand is whichever coroutine got the
    /// last outcome.
    open: HashMap<String, u64>,
}

/// Readings and gathered writes have no place of their own in a row.
pub(super) fn is_a_step(call: &Call) -> bool {
    call.request.kind == CallKind::Tool && !call.request.writes_a_file()
}

impl Sequels {
    /// Takes the recorded calls in their order.
    pub fn add(&mut self, call: &Call) {
        let rank = *self.ranks.entry(kind(call)).or_insert(call.place.position);
        if !is_a_step(call) {
            return;
        }
        if let Some((fingerprint, failed)) = self.just_failed.remove(&call.request.strand) {
            self.end_at(fingerprint, rank.min(failed));
        }
    }

    /// Whether the next call of the record comes straight after a failure.
    pub fn follows_a_failure(&self, call: &Call) -> bool {
        self.just_failed.contains_key(&call.request.strand)
    }

    /// For a call that failed. `has_own_strand` says that the strand's next call is what the program did about that.
    pub fn add_retried(&mut self, call: &Call, has_own_strand: bool) {
        self.add(call);
        let rank = self.ranks[&kind(call)];
        let fingerprint = call.request.fingerprint();
        self.end_at(fingerprint.clone(), if has_own_strand { 0 } else { rank });
        if has_own_strand {
            self.just_failed.insert(call.request.strand.clone(), (fingerprint, rank));
        }
    }

    /// Of equal requests, the shortest sequel counts.
    fn end_at(&mut self, fingerprint: String, rank: u64) {
        let end = self.ends.entry(fingerprint).or_default();
        *end = rank.max(*end);
    }

    pub fn is_retried(&self, call: &Call) -> bool {
        !self.ends.is_empty() && self.ends.contains_key(&call.request.fingerprint())
    }

    /// For a call that has just been asked for: where the sequel ends that it begins or is part of.
    pub fn end_for(&self, call: &Call) -> Option<u64> {
        let is_reused = call.outcome().is_some();
        if !is_reused && self.is_retried(call) {
            return self.ends.get(&call.request.fingerprint()).copied();
        }
        let end = *self.open.get(&call.request.strand)?;
        let begins_a_row = is_a_step(call) && self.ranks.get(&kind(call)).is_some_and(|rank| *rank <= end);
        // A later row drew it, and may have sent it as its key.
        let is_anothers_chance = is_reused && call.request.kind == CallKind::Reading && call.request.tool == "entropy";
        (!begins_a_row && !is_anothers_chance).then_some(end)
    }

    pub fn note_start(&mut self, call: &Call) {
        if call.notes.sequel_end.is_none() {
            self.open.remove(&call.request.strand);
        }
    }

    pub fn note_delivery(&mut self, call: &Call) {
        match call.notes.sequel_end {
            Some(rank) => self.open.insert(call.request.strand.clone(), rank),
            None => self.open.remove(&call.request.strand),
        };
    }
}
