//! Which of a fork's new calls are the rest of a row whose failed call was made again.
//!
//! Only those pass the effects of the loop's other rows. Any other new call may be one of these in other words, even in
//! the same code: a row that now succeeds shifts the counters, the random ids and the order of the rows after it.
//!
//! A row's steps are ranked by where each first stands in the record. The sequel of a failed step begins when the
//! program gets its new outcome, and ends at the first step that does not rank after it, which begins another row.

use std::collections::HashMap;

use super::holding::kind;
use crate::domain::call::{Call, CallKind};

#[derive(Default)]
pub struct Sequels {
    ranks: HashMap<String, u64>,
    /// The rank of the failed step, for each strand that is in a sequel. On Monty, the one strand is whichever
    /// coroutine got the last outcome.
    open: HashMap<String, u64>,
}

impl Sequels {
    pub fn new(ranks: HashMap<String, u64>) -> Self {
        Self { ranks, open: HashMap::new() }
    }

    /// For a call that has just been asked for: the rank of the failed step that it repeats or follows.
    pub fn failed_step(&self, call: &Call, is_retried: bool) -> Option<u64> {
        let rank = || self.ranks.get(&kind(call)).copied();
        if is_retried {
            return rank();
        }
        let failed = *self.open.get(&call.request.strand)?;
        // Readings and gathered writes have no place of their own in a row.
        let is_step = call.request.kind == CallKind::Tool && !call.request.writes_a_file();
        let begins_a_row = is_step && rank().is_some_and(|rank| rank <= failed);
        (!begins_a_row).then_some(failed)
    }

    pub fn note_start(&mut self, call: &Call) {
        if call.notes.failed_step.is_none() {
            self.open.remove(&call.request.strand);
        }
    }

    pub fn note_delivery(&mut self, call: &Call) {
        match call.notes.failed_step {
            Some(rank) => self.open.insert(call.request.strand.clone(), rank),
            None => self.open.remove(&call.request.strand),
        };
    }
}
