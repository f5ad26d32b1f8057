//! Which of its lineage's effects hold a fork's new ones back.
//!
//! Any that the fork has not come to may be the new one in other words, or may have undone its ground, as a rollback
//! does. The exception is for a failed row of a loop that is tried again: to it, the other rows' effects are neither.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::sequels::{Sequels, is_a_step};
use crate::domain::call::Call;

#[derive(Default)]
pub struct Holding {
    firm: BTreeSet<u64>,
    of_other_rows: BTreeSet<u64>,
}

/// What a loop's rows have in common: the place in the source, the tool, and what it is told to do.
pub(super) fn kind(call: &Call) -> String {
    let request = &call.request;
    let verb = request.arguments.get("method").unwrap_or(&request.arguments["argv"][0]);
    format!("{} {} {} {} {verb}", request.site(), request.caller.as_deref().unwrap_or(""), request.trail, call.label())
}

fn target(call: &Call) -> Option<String> {
    Some(format!("{} {}", kind(call), call.request.arguments.get("url")?))
}

/// An inheritance, sorted into what may be the rows of loops.
#[derive(Default)]
pub struct Loops {
    /// The effects that are of no loop.
    single: BTreeSet<u64>,
    /// The positions of the other effects, by kind.
    effects: HashMap<String, Vec<u64>>,
    /// The position of each kind's last call.
    last: HashMap<String, u64>,
    failed_kinds: HashSet<String>,
    /// The kinds that first came straight after a failure, and since then after nothing but failures and themselves.
    handlers: HashSet<String>,
    /// The kind of the last step.
    previous: String,
    /// For each kind and URL: where requests that stand were sent, and where the first one failed.
    successes: HashMap<String, Vec<u64>>,
    failed_targets: HashMap<String, u64>,
    failures: usize,
    sequels: Sequels,
}

impl Loops {
    /// Calls are added in their order.
    pub fn add(&mut self, call: &Call) {
        let position = call.place.position;
        let kind = kind(call);
        if call.is_placed_effect() {
            // Calls that went through one function by unknown ways are of a loop only if they overlapped.
            let has_overlapped = call.outcome().is_some_and(|outcome| outcome.turn.is_some());
            if has_overlapped || !call.request.trail.is_empty() {
                self.effects.entry(kind.clone()).or_default().push(position);
            } else {
                self.single.insert(position);
            }
        }
        if is_a_step(call) {
            self.note_step(call, &kind);
        }
        self.sequels.add(call);
        self.last.insert(kind, position);
    }

    fn note_step(&mut self, call: &Call, kind: &str) {
        let follows_a_failure = self.sequels.follows_a_failure(call);
        if follows_a_failure && !self.last.contains_key(kind) {
            self.handlers.insert(kind.to_owned());
        } else if !follows_a_failure && self.previous != kind {
            self.handlers.remove(kind);
        }
        kind.clone_into(&mut self.previous);
        if call.is_placed_effect()
            && let Some(target) = target(call)
        {
            self.successes.entry(target).or_default().push(call.place.position);
        }
    }

    /// For a call that failed, and is sent again.
    pub fn add_retried(&mut self, call: &Call, has_own_strand: bool) {
        self.failures += 1;
        if let Some(target) = target(call) {
            self.failed_targets.entry(target).or_insert(call.place.position);
        }
        self.failed_kinds.insert(kind(call));
        self.sequels.add_retried(call, has_own_strand);
        self.last.insert(kind(call), call.place.position);
    }

    /// The calls up to the position `claimed` hold nothing back.
    pub fn holding(self, claimed: u64) -> (Holding, Sequels) {
        let mut holding = Holding { firm: self.single, of_other_rows: BTreeSet::new() };
        let loop_end = self.failed_kinds.iter().map(|kind| self.last[kind]).max().unwrap_or(0);
        for (kind, positions) in self.effects {
            // What handles a failure comes straight after one, no more often than the failures do, or after the loop.
            let is_of_every_row =
                !self.handlers.contains(&kind) && positions[0] < loop_end && positions.len() > self.failures;
            if is_of_every_row || self.failed_kinds.contains(&kind) {
                holding.of_other_rows.extend(positions);
            } else {
                holding.firm.extend(positions);
            }
        }
        // Where rows have URLs of their own, a lone success at a failed one's URL is the program's own second try.
        for (target, failed_at) in &self.failed_targets {
            if let Some(&[position]) = self.successes.get(target).map(Vec::as_slice)
                && position > *failed_at
                && self.successes.len() > 1
            {
                holding.firm.insert(position);
            }
        }
        holding.firm.retain(|position| *position > claimed);
        holding.of_other_rows.retain(|position| *position > claimed);
        (holding, self.sequels)
    }
}

impl Holding {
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
