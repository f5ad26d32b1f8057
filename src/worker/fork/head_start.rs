//! Whether a fork may start from its parent's snapshot, which spares it the replay and a second copy of the journal.
//!
//! It may if a replay would bring it to that very state: it is the same program, and each call before the snapshot would
//! be answered in its place.

use crate::{
    domain::{
        Result,
        limits::Limits,
        order::Order,
        task::{Engine, Task},
    },
    journal::{Candidate, Lineage},
    program,
    store::{Blob, HeadStart, ProgramState},
    worker::Runner,
};

/// A fork of the same program in the same place.
pub(super) struct Plan<'a> {
    pub calls: &'a [Candidate],
    pub state: &'a ProgramState,
    pub limits: &'a Limits,
    /// The position of the parent's first call that would go otherwise in the fork.
    pub first_difference: Option<u64>,
}

impl Runner {
    pub(super) fn head_start(
        &self,
        parent: &Order,
        task: &Task,
        stream: &str,
        plan: &Plan,
    ) -> Result<Option<HeadStart>> {
        let Plan { calls, state, limits, first_difference } = *plan;
        // Where the whole workspace is watched, the fork decides only at its start which reads still hold.
        if state.engine != Some(Engine::Monty) || !state.inherited_workspace.is_empty() {
            return Ok(None);
        }
        let stored = self.store.blob(&parent.id, &task.id, Blob::Checkpoint(stream))?;
        let Some(checkpoint) = stored.filter(|stored| stored.intact).map(|stored| stored.data) else { return Ok(None) };
        let Some(cursor) = program::cursor_of_loadable(&checkpoint, &self.sandbox, limits) else { return Ok(None) };
        let last = cursor.position;
        // A call with no outcome is not inherited, and leaves a gap.
        let is_in_place = (1..=state.inherited_prefix).contains(&last) && calls[last as usize - 1].position == last;
        if !is_in_place || first_difference.is_some_and(|first| first <= last) {
            return Ok(None);
        }
        let lineage = Lineage { prefix: state.inherited_prefix, lost: &state.inherited_lost, ..Lineage::default() };
        let tried_again =
            lineage.last_tries(&mut |position| self.store.candidate_call(&calls[position as usize - 1]))?;
        Ok(tried_again.iter().all(|position| *position > last).then_some(HeadStart { cursor, checkpoint }))
    }
}
