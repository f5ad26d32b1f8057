//! Copying a lineage's calls to a fork, a page at a time.

use super::{LockedOrder, Store, calls, paging::CALLS_AT_ONCE, sql::Connection};
use crate::{
    domain::{
        Error, Result, TaskId,
        call::{Call, Place},
        task::Lease,
    },
    journal::{Candidate, INHERITED, StreamId},
};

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
    pub(super) fn inherit(&mut self, task_id: &TaskId, calls: &[Candidate]) -> Result<()> {
        self.copy_calls(task_id, calls, read_page)
    }

    fn copy_calls(
        &mut self,
        task_id: &TaskId,
        calls: &[Candidate],
        read: impl Fn(&mut dyn Connection, &[Candidate]) -> Result<Vec<Call>>,
    ) -> Result<()> {
        let mut place = Place { task_id: task_id.clone(), stream: INHERITED.to_owned(), position: 0 };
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
            order.copy_calls(&lease.task_id, calls, |_, page| source.read(|db| read_page(db, page)))
        })
    }
}
