//! Copying a lineage's calls to a fork, a page at a time.

use serde_json::json;

use super::{Blob, LockedOrder, ProgramState, Store, calls, paging::CALLS_AT_ONCE, sql::Connection};
use crate::{
    domain::{
        Error, Result, TaskId,
        call::{Call, INHERITED, Place, Stamp},
        task::{Lease, Program},
        text::to_json,
    },
    journal::{self, Candidate, Cursor, StreamId, Totals},
};

/// What a fork's program begins with.
#[derive(Clone)]
pub struct Inherited {
    pub calls: Vec<Candidate>,
    pub state: ProgramState,
    pub head_start: Option<HeadStart>,
}

/// A snapshot of the parent. The fork would be given each call up to `cursor` in its place.
#[derive(Clone)]
pub struct HeadStart {
    pub cursor: Cursor,
    pub checkpoint: Vec<u8>,
}

/// Stretches that one query each can read.
fn pages(calls: &[Candidate]) -> impl Iterator<Item = &[Candidate]> {
    let follows = |one: &Candidate, next: &Candidate| one.stream == next.stream && one.position + 1 == next.position;
    calls.chunk_by(follows).flat_map(|stretch| stretch.chunks(CALLS_AT_ONCE as usize))
}

fn read_page(db: &mut dyn Connection, page: &[Candidate]) -> Result<Vec<Call>> {
    let StreamId { order_id, task_id, name } = &*page[0].stream;
    let stored = calls::calls_after(db, order_id, task_id, name, page[0].position - 1, page.len() as u64)?;
    if stored.len() < page.len() {
        return Err(Error::damaged(&format!("{order_id} lacks calls that it had a moment ago")));
    }
    Ok(page.iter().zip(stored).map(|(candidate, call)| candidate.noted(call)).collect())
}

impl LockedOrder<'_> {
    pub(super) fn inherit(&mut self, task_id: &TaskId, inherited: &Inherited) -> Result<()> {
        let Inherited { calls, state, head_start } = inherited;
        let skipped = head_start.as_ref().map_or(0, |start| start.cursor.position);
        self.put_program_state(task_id, &ProgramState { head_start: skipped, ..state.clone() })?;
        let (before, after) = calls.split_at(skipped as usize);
        if let Some(HeadStart { cursor, checkpoint }) = head_start {
            let stamp = Stamp { attempt: 1, worker_id: "sq".into(), at: self.now };
            let mut totals = Totals::default();
            for page in pages(before) {
                for call in read_page(self.db, page)? {
                    let call = journal::as_head_start(call, stamp.clone(), cursor.turns)?;
                    totals.add_if_settled(&call);
                    self.insert_call(&call)?;
                }
            }
            let stream = &Program::stream(&state.program_id);
            self.put_blob(task_id, Blob::Totals(stream), to_json(&totals).as_bytes())?;
            self.put_blob(task_id, Blob::Checkpoint(stream), checkpoint)?;
            self.emit("program.head_start", Some(task_id), "sq", json!({ "revision": skipped }));
        }
        self.copy_calls(task_id, skipped, after, read_page)
    }

    /// The first gets the position that follows `last`.
    fn copy_calls(
        &mut self,
        task_id: &TaskId,
        last: u64,
        calls: &[Candidate],
        read: impl Fn(&mut dyn Connection, &[Candidate]) -> Result<Vec<Call>>,
    ) -> Result<()> {
        let mut place = Place { task_id: task_id.clone(), stream: INHERITED.to_owned(), position: last };
        for page in pages(calls) {
            for call in read(self.db, page)? {
                place.position += 1;
                self.insert_call(&Call { place: place.clone(), ..call })?;
            }
        }
        Ok(())
    }
}

impl Store {
    /// For a rehearsal, whose lineage is in another store.
    pub fn inherit_from(&self, source: &Self, lease: &Lease, calls: &[Candidate]) -> Result<()> {
        self.change(&lease.order_id, |order| {
            order.copy_calls(&lease.task_id, 0, calls, |_, page| source.read(|db| read_page(db, page)))
        })
    }

    /// Moves those calls to the inheritance, for a fork that has not begun.
    pub fn give_up_head_start(&self, lease: &Lease, state: &ProgramState) -> Result<()> {
        let stream = &Program::stream(&state.program_id);
        let task_id = &lease.task_id;
        self.change(&lease.order_id, |order| {
            order.held_task(lease)?;
            let sql = "UPDATE calls SET stream = ?4 WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3";
            order.db.execute(sql, params![order.id, task_id, stream, INHERITED])?;
            order.delete_blob(task_id, Blob::Checkpoint(stream))?;
            order.delete_blob(task_id, Blob::Totals(stream))?;
            order.emit("program.head_start", Some(task_id), &lease.worker_id, json!({ "revision": 0 }));
            order.put_program_state(task_id, &ProgramState { head_start: 0, ..state.clone() })
        })
    }

    /// The call as a fork would get it.
    pub fn candidate_call(&self, candidate: &Candidate) -> Result<Call> {
        Ok(self.read(|db| read_page(db, std::slice::from_ref(candidate)))?.remove(0))
    }
}
