//! Which of its lineage's effects hold a fork's new ones back.
//!
//! Any that the fork has not come to may be the new one in other words, or may have undone its ground, as a rollback
//! does. The exception is for a loop whose failed rows are tried again: the other rows' effects are neither.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::domain::call::Call;

#[derive(Default)]
pub struct Holding {
    firm: BTreeSet<u64>,
    of_other_rows: BTreeSet<u64>,
}

/// What a loop's rows have in common: the place in the source, the tool, and what it is told to do.
fn kind(call: &Call) -> String {
    let request = &call.request;
    let verb = request.arguments.get("method").unwrap_or(&request.arguments["argv"][0]);
    format!("{} {} {} {} {verb}", request.site(), request.caller.as_deref().unwrap_or(""), request.trail, call.label())
}

impl Holding {
    /// `retried` are the failed calls, which are no longer among the `inherited`.
    pub fn of(inherited: &[Call], retried: &[Call]) -> Self {
        let failed_kinds: HashSet<_> = retried.iter().map(kind).collect();
        let mut kinds: HashMap<_, Vec<_>> = HashMap::new();
        let mut holding = Self::default();
        for effect in inherited.iter().filter(|call| call.is_placed_effect()) {
            // Calls that went through one function by unknown ways are of a loop only if they overlapped.
            let has_overlapped = effect.outcome().is_some_and(|outcome| outcome.turn.is_some());
            if (has_overlapped || !effect.request.trail.is_empty()) && !retried.is_empty() {
                kinds.entry(kind(effect)).or_default().push(effect.place.position);
            } else {
                holding.firm.insert(effect.place.position);
            }
        }
        let like_the_failed = inherited.iter().filter(|call| !retried.is_empty() && failed_kinds.contains(&kind(call)));
        let loop_end = like_the_failed.chain(retried).map(|call| call.place.position).max().unwrap_or(0);
        for (kind, positions) in kinds {
            // What handles a failure comes no more often than the failures do, or comes after the loop.
            let is_of_every_row = positions[0] < loop_end && positions.len() > retried.len();
            let is_of_a_row = is_of_every_row || failed_kinds.contains(&kind);
            if is_of_a_row { &mut holding.of_other_rows } else { &mut holding.firm }.extend(positions);
        }
        holding
    }

    pub fn claim(&mut self, position: u64) {
        self.firm.remove(&position);
        self.of_other_rows.remove(&position);
    }

    /// `is_of_a_failed_row` says that the new call cannot be a recorded one in other words.
    pub fn first(&self, is_of_a_failed_row: bool) -> Option<u64> {
        let rows = if is_of_a_failed_row { None } else { self.of_other_rows.first() };
        self.firm.first().into_iter().chain(rows).min().copied()
    }
}
