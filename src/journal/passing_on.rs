//! Which of its lineage's calls a fork inherits.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::domain::{OrderId, TaskId, call::Call};

/// One stream of calls in the store.
#[derive(Debug, PartialEq)]
pub struct StreamId {
    pub order_id: OrderId,
    pub task_id: TaskId,
    pub name: String,
}

/// A finished call that a fork may inherit. Its row stays in the store, so that a long journal fits in memory.
#[derive(Clone)]
pub struct Candidate {
    pub stream: Arc<StreamId>,
    pub position: u64,
    pub reused_from: Option<u64>,
    /// The fork's copy gets these two notes.
    pub key: Option<String>,
    pub overwritten_file: Option<String>,
    pub is_effect: bool,
    pub is_inherited: bool,
    fingerprint: String,
    undoes: Vec<u64>,
    is_numbered: bool,
    has_failed: bool,
    outlasts_a_difference: bool,
}

impl Candidate {
    pub fn of(stream: &Arc<StreamId>, call: &Call) -> Self {
        Self {
            stream: stream.clone(),
            position: call.place.position,
            reused_from: call.reused_from(),
            key: call.notes.key.clone(),
            overwritten_file: call.notes.overwritten_file.clone(),
            is_effect: call.is_effect(),
            is_inherited: call.is_inherited(),
            fingerprint: call.request.fingerprint(),
            undoes: call.notes.undoes.clone(),
            is_numbered: call.request.is_numbered(),
            has_failed: call.failure().is_some(),
            outlasts_a_difference: call.outlasts_a_difference(),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// The stored call as the fork gets it.
    pub fn noted(&self, mut call: Call) -> Call {
        call.notes.key.clone_from(&self.key);
        call.notes.overwritten_file.clone_from(&self.overwritten_file);
        call
    }
}

/// What a fork inherits: its parent's own `stream`, followed by all else of the lineage that must not happen twice.
/// Also returns how long that first part is. Calls from the number `from_call` on are left out, to run afresh.
pub fn pass_on(
    parent: Vec<Candidate>,
    successors: Vec<Candidate>,
    stream: &str,
    from_call: Option<u64>,
) -> (Vec<Candidate>, u64) {
    let mut own = parent;
    let mut others: Vec<_> = own.extract_if(.., |call| call.stream.name != stream).collect();
    // What the parent reused is in its own stream already, and what it undid is gone.
    let reused: HashSet<_> = own.iter().flat_map(|call| call.reused_from.iter().chain(&call.undoes)).collect();
    others.retain(|call| !(call.is_inherited && reused.contains(&call.position)));
    drop_retried_failures(&own, &mut others);
    others.extend(successors.into_iter().filter(|call| !call.is_inherited && call.reused_from.is_none()));
    others.retain(|call| call.outlasts_a_difference || call.overwritten_file.is_some());
    if let Some(number) = from_call {
        let mut numbered = own.iter().enumerate().filter(|(_, call)| call.is_numbered);
        let first_afresh = numbered.nth(number as usize - 1).map_or(own.len(), |(at, _)| at);
        // Another copy of a call that is to run afresh would answer it.
        let afresh: HashSet<_> = own.drain(first_afresh..).map(|call| call.fingerprint).collect();
        others.retain(|call| !afresh.contains(&call.fingerprint));
    }
    let prefix = own.len() as u64;
    own.append(&mut others);
    (own, prefix)
}

/// A fork that sent a failed call again has the outcome that counts. The failure would pass for an effect that is unused.
fn drop_retried_failures(own: &[Candidate], inherited: &mut Vec<Candidate>) {
    let mut sent: HashMap<_, usize> = HashMap::new();
    for call in own.iter().filter(|call| call.is_effect && call.reused_from.is_none()) {
        *sent.entry(&call.fingerprint).or_default() += 1;
    }
    inherited.retain(|call| match sent.get_mut(&call.fingerprint) {
        Some(retries) if *retries > 0 && call.is_inherited && call.has_failed => {
            *retries -= 1;
            false
        }
        _ => true,
    });
}
