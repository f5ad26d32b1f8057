//! The parts of a long run, a page at a time.

use super::{Store, calls, queries};
use crate::domain::{
    OrderId, Result, TaskId, Time,
    call::{Call, Place},
    log::LogEntry,
    order::Event,
    task::Task,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
}

pub struct CallPage<'a> {
    pub task_id: Option<&'a TaskId>,
    /// Without one, the page starts at the end that `direction` leads away from.
    pub past: Option<&'a Place>,
    pub direction: Direction,
    pub most: u64,
}

/// Of a journal that is read from end to end.
const OUTLINES_AT_ONCE: u64 = 512;
pub(super) const CALLS_AT_ONCE: u64 = 64;

/// `read` gives the page that follows a position.
fn each_in_pages(after: u64, size: u64, read: impl Fn(u64) -> Result<Vec<Call>>) -> impl Iterator<Item = Result<Call>> {
    let mut next = Some(after);
    let pages = std::iter::from_fn(move || {
        let page = read(next.take()?);
        if let Ok(page) = &page {
            next = page.get(size as usize - 1).map(|last| last.place.position);
        }
        Some(page)
    });
    pages.flat_map(|page| page.map_or_else(|error| vec![Err(error)], |calls| calls.into_iter().map(Ok).collect()))
}

impl Store {
    /// The outlines of a stream's calls that follow position `after`, of which only a page is in memory.
    pub fn each_outline(
        &self,
        order_id: &OrderId,
        task_id: &TaskId,
        stream: &str,
        after: u64,
    ) -> impl Iterator<Item = Result<Call>> {
        each_in_pages(after, OUTLINES_AT_ONCE, move |after| {
            self.outlines_after(order_id, task_id, stream, after, OUTLINES_AT_ONCE)
        })
    }

    /// The same for a whole stream, with arguments and results.
    pub fn each_call(&self, order_id: &OrderId, task_id: &TaskId, stream: &str) -> impl Iterator<Item = Result<Call>> {
        each_in_pages(0, CALLS_AT_ONCE, move |after| self.calls_after(order_id, task_id, stream, after, CALLS_AT_ONCE))
    }

    /// Those in which a task has calls.
    pub fn streams(&self, order_id: &OrderId, task_id: &TaskId) -> Result<Vec<String>> {
        let sql =
            "SELECT stream FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream > ?3 ORDER BY stream LIMIT 1";
        let mut streams: Vec<String> = Vec::new();
        loop {
            let last = streams.last().cloned().unwrap_or_default();
            match self.read(|db| db.texts(sql, params![order_id, task_id, last]))?.pop() {
                Some(stream) => streams.push(stream),
                None => return Ok(streams),
            }
        }
    }

    /// In the order of `direction`, by task, stream and position. What a fork inherited is left out.
    pub fn call_page(&self, order_id: &OrderId, page: &CallPage) -> Result<Vec<Call>> {
        let (beyond, way) = if page.direction == Direction::Forward { (">", "") } else { ("<", " DESC") };
        let (which, bound) = match (page.task_id, page.past) {
            (None, None) => (String::new(), 2),
            (Some(_), None) => ("AND task_id = ?3".into(), 3),
            (None, Some(_)) => (format!("AND (task_id, stream, position) {beyond} (?3, ?4, ?5)"), 5),
            (Some(_), Some(_)) => (format!("AND task_id = ?3 AND (stream, position) {beyond} (?4, ?5)"), 5),
        };
        let sql = format!(
            "SELECT {} FROM calls WHERE order_id = ?1 AND stream <> 'inherited' {which} \
             ORDER BY task_id{way}, stream{way}, position{way} LIMIT ?2",
            calls::COLUMNS
        );
        let task_id = page.task_id.or(page.past.map(|place| &place.task_id));
        let stream = page.past.map(|place| &place.stream);
        let position = page.past.map(|place| place.position);
        let values = params![order_id, page.most, task_id, stream, position];
        self.read(|db| db.query(&sql, &values[..bound]))?.iter().map(calls::read_call).collect()
    }

    pub fn tasks_from(&self, order_id: &OrderId, position: u64, most: u64) -> Result<Vec<Task>> {
        let sql = "SELECT state FROM tasks WHERE order_id = ?1 AND position >= ?2 AND position < ?3 ORDER BY position";
        self.read(|db| db.states(sql, params![order_id, position, position.saturating_add(most)]))
    }

    /// The `most` latest events, of one task or of all, between two moments, but for those that each call makes. Oldest first.
    pub fn milestones(
        &self,
        order_id: &OrderId,
        task_id: Option<&TaskId>,
        span: [Time; 2],
        most: u64,
    ) -> Result<Vec<Event>> {
        let sql = "SELECT sequence, kind, created_at, task_id, actor, data FROM events WHERE order_id = ?1 \
                   AND created_at >= ?3 AND created_at <= ?4 AND task_id = coalesce(?2, task_id) \
                   AND kind NOT IN ('invocation.intent', 'invocation.completed', 'invocation.reused', 'program.pending') \
                   ORDER BY sequence DESC LIMIT ?5";
        let rows = self.read(|db| db.query(sql, params![order_id, task_id, span[0], span[1], most]))?;
        rows.iter().rev().map(queries::read_event).collect()
    }

    /// The last entries of a task's log that end before the byte `end`, oldest first.
    pub fn log_before(&self, order_id: &OrderId, task_id: &TaskId, end: u64) -> Result<Vec<LogEntry>> {
        let sql = "SELECT state FROM logs WHERE order_id = ?1 AND task_id = ?2 AND sequence <= ?3 \
                   ORDER BY sequence DESC LIMIT 256";
        let mut entries = self.read(|db| db.states(sql, params![order_id, task_id, end]))?;
        entries.reverse();
        Ok(entries)
    }
}
