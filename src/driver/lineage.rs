//! A fork's inherited calls, read from the store as the journal asks for them.

use std::collections::VecDeque;

use super::{Driver, HeldTask, PAGE};
use crate::{
    domain::{
        Result,
        call::{Call, INHERITED, Place},
        task::Engine,
    },
    journal::{Inheritance, Lineage},
    store::ProgramState,
};

/// Those that follow the last one that was asked for.
#[derive(Default)]
pub(super) struct InheritedAhead {
    calls: VecDeque<Call>,
    last_asked: u64,
    /// The fork's own stream holds the calls up to this position.
    head_start: u64,
    own_stream: String,
}

impl InheritedAhead {
    pub fn get(&mut self, held: HeldTask, position: u64) -> Result<Call> {
        let is_next = position == std::mem::replace(&mut self.last_asked, position) + 1;
        while self.calls.pop_front_if(|call| call.place.position < position).is_some() {}
        if let Some(call) = self.calls.pop_front_if(|call| call.place.position == position) {
            return Ok(call);
        }
        let lease = &held.claimed.lease;
        let (stream, following) = match self.head_start.checked_sub(position) {
            Some(left) => (self.own_stream.as_str(), left.min(PAGE)),
            None => (INHERITED, PAGE),
        };
        let place = Place { task_id: lease.task_id.clone(), stream: stream.into(), position };
        let call = held.store.call_at(&lease.order_id, &place)?;
        if is_next && self.calls.is_empty() {
            self.calls = held.store.calls_after(&lease.order_id, &lease.task_id, stream, position, following)?.into();
        }
        Ok(call)
    }
}

pub(super) fn inherited_at(held: HeldTask, position: u64) -> Result<Call> {
    let lease = &held.claimed.lease;
    held.store.call_at(&lease.order_id, &Place { task_id: lease.task_id.clone(), stream: INHERITED.into(), position })
}

impl Driver<'_> {
    /// Lets a fork answer from its lineage.
    pub fn inherit(&mut self, state: &ProgramState) -> Result<()> {
        let held = self.held;
        let lease = &held.claimed.lease;
        let lineage = Lineage {
            length: held.store.revision(&lease.order_id, &lease.task_id, INHERITED)?.max(state.head_start),
            head_start: state.head_start,
            prefix: state.inherited_prefix,
            failures: state.inherited_failures,
            lost: &state.inherited_lost,
            has_parents_code: state.has_parents_code,
            has_fixed_places: state.engine != Some(Engine::Cpython),
        };
        let own = held.store.each_outline(&lease.order_id, &lease.task_id, self.journal.stream(), state.head_start);
        self.inherited_ahead.head_start = state.head_start;
        self.inherited_ahead.own_stream = self.journal.stream().to_owned();
        let inheritance = Inheritance::new(&lineage, &mut |position| self.inherited_ahead.get(held, position), own)?;
        self.journal.inherit(inheritance);
        Ok(())
    }
}
