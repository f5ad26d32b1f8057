//! Which recorded call answers a request, where its place cannot tell: in a fork, and among a script's threads.
//!
//! The rule: a request takes the earliest unclaimed call with its content. Among equal calls, one from its own strand
//! comes first. So the nth equal request gets the nth equal call, and no call answers two requests.
//!
//! The hold rule goes with it: no new effect is sent while a recorded one is unclaimed, since it may be that very effect
//! in other words.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use crate::domain::call::{Call, Request};

struct Entry {
    strand: String,
    site: String,
    turn: Option<u64>,
}

#[derive(Default)]
pub struct Unclaimed {
    entries: BTreeMap<u64, Entry>,
    /// Positions by fingerprint, earliest first. One that was claimed in another way is passed over.
    by_content: HashMap<String, VecDeque<u64>>,
    effects: BTreeSet<u64>,
    /// The turns in which they were delivered, with their positions.
    turns: BTreeSet<(u64, u64)>,
}

impl Unclaimed {
    /// Calls are added in their order.
    pub fn add(&mut self, call: &Call) {
        let position = call.place.position;
        let turn = call.outcome().and_then(|outcome| outcome.turn);
        let request = &call.request;
        self.entries.insert(position, Entry { strand: request.strand.clone(), site: request.site(), turn });
        self.by_content.entry(request.fingerprint()).or_default().push_back(position);
        self.turns.extend(turn.map(|turn| (turn, position)));
        if call.is_effect() {
            self.effects.insert(position);
        }
    }

    /// The position of the call that answers this request.
    pub fn claim(&mut self, request: &Request) -> Option<u64> {
        if self.entries.is_empty() {
            return None;
        }
        let equal = self.by_content.get_mut(&request.fingerprint())?;
        while equal.pop_front_if(|position| !self.entries.contains_key(position)).is_some() {}
        let is_of_strand = |position| self.entries.get(position).is_some_and(|entry| entry.strand == request.strand);
        let position = equal.remove(equal.iter().position(is_of_strand).unwrap_or(0))?;
        self.remove(position);
        Some(position)
    }

    /// For a request that a person has said is an effect in other words: the next one up to `last` that its strand
    /// made at its line.
    pub fn claim_at_site(&mut self, request: &Request, last: u64) -> Option<u64> {
        let position = self.effect_at_site(request).filter(|position| *position <= last)?;
        self.remove(position);
        Some(position)
    }

    pub fn effect_at_site(&self, request: &Request) -> Option<u64> {
        let site = request.site();
        let is_there = |entry: &Entry| entry.site == site && entry.strand == request.strand;
        self.effects.iter().copied().find(|position| is_there(&self.entries[position]))
    }

    fn remove(&mut self, position: u64) {
        if let Some(Entry { turn: Some(turn), .. }) = self.entries.remove(&position) {
            self.turns.remove(&(turn, position));
        }
        self.effects.remove(&position);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The effect that holds new ones back.
    pub fn first_effect(&self) -> Option<u64> {
        self.effects.first().copied()
    }

    /// Whether a call that was delivered before this turn has yet to be asked for.
    pub(super) fn has_turn_before(&self, turn: u64) -> bool {
        self.turns.first().is_some_and(|(first, _)| *first < turn)
    }

    /// Stops waiting for such calls.
    pub(super) fn pass_turns_before(&mut self, turn: u64) {
        self.turns = self.turns.split_off(&(turn, 0));
    }
}
