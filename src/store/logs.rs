//! What programs printed.

use super::{Store, sql::Connection};
use crate::domain::{
    OrderId, Result, TaskId,
    log::{Extent, LogEntry},
    task::Lease,
    text::to_json,
};

pub(super) fn insert(db: &mut dyn Connection, lease: &Lease, entries: &[LogEntry]) -> Result<()> {
    for entry in entries {
        let sequence = entry.extent.total();
        let sql = "INSERT INTO logs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
        db.execute(sql, params![lease.order_id, lease.task_id, sequence, to_json(entry)])?;
    }
    Ok(())
}

impl Store {
    pub fn log_extent(&self, order_id: &OrderId, task_id: &TaskId) -> Result<Extent> {
        let sql = "SELECT state FROM logs WHERE order_id = ?1 AND task_id = ?2 ORDER BY sequence DESC LIMIT 1";
        let last: Option<LogEntry> = self.read(|db| db.states(sql, params![order_id, task_id]))?.pop();
        Ok(last.map_or(Extent::default(), |entry| entry.extent))
    }

    /// The next page of a task's log, after `seen` bytes.
    pub fn log_after(&self, order_id: &OrderId, task_id: &TaskId, seen: u64) -> Result<Vec<LogEntry>> {
        let sql =
            "SELECT state FROM logs WHERE order_id = ?1 AND task_id = ?2 AND sequence > ?3 ORDER BY sequence LIMIT 256";
        self.read(|db| db.states(sql, params![order_id, task_id, seen]))
    }

    /// The last words of a task that was cancelled, and so can commit nothing else.
    pub fn keep_late_log(&self, lease: &Lease, entries: &[LogEntry]) -> Result<()> {
        self.change(&lease.order_id, |order| insert(order.db, lease, entries))
    }
}
