//! Whether a fork is offered its parent's snapshot, which spares it the replay and a second copy of the journal.
//!
//! It is if each call before the snapshot would be answered in its place. Whether it also starts as its parent did, the fork
//! finds out when it begins.

use crate::{
    domain::{OrderId, Result, TaskId, task::Program},
    journal::{Candidate, Lineage},
    program,
    store::{Blob, HeadStart, ProgramState, Store},
};

/// `first_difference` is the position of the parent's first call that the fork would not take as it is.
pub(super) fn offer(
    store: &Store,
    (parent, task_id): (&OrderId, &TaskId),
    calls: &[Candidate],
    state: &ProgramState,
    first_difference: Option<u64>,
) -> Result<Option<HeadStart>> {
    if !state.has_parents_code {
        return Ok(None);
    }
    let stored = store.blob(parent, task_id, Blob::Checkpoint(&Program::stream(&state.program_id)))?;
    let Some(checkpoint) = stored.filter(|stored| stored.intact).map(|stored| stored.data) else { return Ok(None) };
    let Some(cursor) = program::cursor_of(&checkpoint) else { return Ok(None) };
    let last = cursor.position;
    // A call with no outcome is not inherited, and leaves a gap.
    let is_in_place = (1..=state.inherited_prefix).contains(&last) && calls[last as usize - 1].position == last;
    if !is_in_place || first_difference.is_some_and(|first| first <= last) {
        return Ok(None);
    }
    let lineage = Lineage { prefix: state.inherited_prefix, lost: &state.inherited_lost, ..Lineage::default() };
    let tried_again = lineage.last_tries(&mut |position| store.candidate_call(&calls[position as usize - 1]))?;
    Ok(tried_again.iter().all(|position| *position > last).then_some(HeadStart { cursor, checkpoint }))
}
