//! The journal's rows.

use serde_json::{Value, json};

use super::{
    Beginning, Blob, LockedOrder, Snapshot, Store,
    sql::{Connection, Row},
};
use crate::domain::{
    Code, Error, OrderId, Remedy, Result, TaskId,
    budget::Spend,
    call::{Call, CallKind, CallStatus, Origin},
    order::Order,
    task::Lease,
    text::{self, to_json},
};

/// The stream in which a fork keeps the calls of its lineage.
pub const INHERITED: &str = "inherited";

const COLUMNS: &str = "task_id, stream, position, state, arguments, result";

/// One commit to one stream.
#[derive(Default)]
pub struct JournalWrite<'a> {
    pub stream: &'a str,
    /// The last position that the writer knows of. Another value means another copy is running.
    pub revision: u64,
    pub beginning: Option<&'a Beginning>,
    pub appended: &'a [Call],
    /// A call that is there already, and the status that it must still have.
    pub updated: Option<(&'a Call, CallStatus)>,
    /// Tool calls to reserve against the order's budget.
    pub charge: u64,
    pub checkpoint: Option<&'a [u8]>,
    pub manifest: Option<&'a [u8]>,
    /// The name and sequence of a signal that this write consumes.
    pub signal: Option<(&'a str, u64)>,
}

fn read_call(row: &Row) -> Result<Call> {
    Ok(Call {
        task_id: row.text(0).into(),
        stream: row.text(1).to_owned(),
        position: row.count(2),
        arguments: row.json(4)?,
        result: (!row.text(5).is_empty()).then(|| row.json(5)).transpose()?,
        ..row.json(3)?
    })
}

/// Returns the result as it was stored.
pub(super) fn insert(db: &mut dyn Connection, order_id: &OrderId, call: &Call) -> Result<Option<String>> {
    let (state, arguments, result) = (to_json(call), to_json(&call.arguments), call.result.as_ref().map(to_json));
    let status = call.status.name();
    let row = params![order_id, call.task_id, call.stream, call.position, status, state, arguments, result];
    db.execute("INSERT INTO calls VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", row)?;
    Ok(result)
}

fn another_copy(order_id: &OrderId) -> Error {
    Error::new(Code::Fenced, "the journal changed under this run: another copy or an operator wrote to it")
        .remedy(Remedy::SeeStatus(order_id.clone()))
}

pub(super) fn require_revision(
    db: &mut dyn Connection,
    order_id: &OrderId,
    task_id: &TaskId,
    stream: &str,
    expected: u64,
) -> Result<()> {
    if revision(db, order_id, task_id, stream)? == expected { Ok(()) } else { Err(another_copy(order_id)) }
}

fn revision(db: &mut dyn Connection, order_id: &OrderId, task_id: &TaskId, stream: &str) -> Result<u64> {
    let sql = "SELECT position FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 ORDER BY position DESC LIMIT 1";
    Ok(db.first(sql, params![order_id, task_id, stream])?.map_or(0, |row| row.count(0)))
}

/// The calls that are not completed, of one task or of all.
pub(super) fn unsettled(db: &mut dyn Connection, order_id: &OrderId, task_id: Option<&TaskId>) -> Result<Vec<Call>> {
    let which_task = if task_id.is_none() { "CAST(?2 AS TEXT) IS NULL" } else { "task_id = ?2" };
    let sql = format!("SELECT {COLUMNS} FROM calls WHERE order_id = ?1 AND {which_task} AND status <> 'completed'");
    db.query(&sql, params![order_id, task_id])?.iter().map(read_call).collect()
}

impl LockedOrder<'_> {
    /// Returns the result as it was stored.
    pub(super) fn update_call(&mut self, call: &Call, expected: CallStatus) -> Result<Option<String>> {
        let sql = "UPDATE calls SET status = ?6, state = ?7, result = ?8 \
                   WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 AND position = ?4 AND status = ?5 RETURNING 1";
        let (state, result) = (to_json(call), call.result.as_ref().map(to_json));
        let (expected, status) = (expected.name(), call.status.name());
        let row = params![self.id, call.task_id, call.stream, call.position, expected, status, state, result];
        self.db.first(sql, row)?.map(|_| result).ok_or_else(|| another_copy(&self.id))
    }

    /// The block that a task's open call causes, if it has one.
    pub(super) fn open_call_problem(&mut self, task_id: &TaskId) -> Result<Option<Error>> {
        let calls = unsettled(self.db, &self.id, Some(task_id))?;
        Ok(calls.iter().find(|call| call.is_open()).map(|call| call.unknown_outcome(&self.id)))
    }

    /// Marks what was in flight as uncertain, because its task has stopped.
    pub(super) fn abandon_open_calls(&mut self, task_id: &TaskId) -> Result<Option<Error>> {
        let mut problem = None;
        for mut call in unsettled(self.db, &self.id, Some(task_id))?.into_iter().filter(Call::is_open) {
            if call.status == CallStatus::Intent {
                call.status = CallStatus::Uncertain;
                self.update_call(&call, CallStatus::Intent)?;
                self.announce(&call, None);
            }
            problem.get_or_insert(call.unknown_outcome(&self.id));
        }
        Ok(problem)
    }

    fn announce(&mut self, call: &Call, result: Option<&str>) {
        let (id, attempt) = (&call.id, call.attempt);
        let (kind, data) = match call.status {
            _ if call.kind == CallKind::Reading => return,
            CallStatus::Intent => return self.announce_intent(call),
            CallStatus::Completed if call.origin == Origin::Reused => ("invocation.reused", json!({ "id": id })),
            CallStatus::Completed => {
                let result_sha256 = text::sha256(result.unwrap_or_default());
                ("invocation.completed", json!({ "id": id, "attempt": attempt, "result_sha256": result_sha256 }))
            }
            CallStatus::Uncertain => ("invocation.uncertain", json!({ "id": id, "attempt": attempt })),
            CallStatus::Retry => ("invocation.unsent", json!({ "id": id })),
            CallStatus::Parked => ("invocation.parked", json!({ "id": id })),
        };
        self.emit(kind, Some(&call.task_id), &call.worker_id, data);
    }

    fn announce_intent(&mut self, call: &Call) {
        let Call { id, operation, attempt, replay_safe, .. } = call;
        let data = json!({ "id": id, "operation": operation, "attempt": attempt, "replay_safe": replay_safe });
        self.emit("invocation.intent", Some(&call.task_id), &call.worker_id, data);
    }
}

impl Store {
    pub fn write_journal(&self, lease: &Lease, write: &JournalWrite) -> Result<()> {
        self.change(&lease.order_id, |order| {
            let mut task = order.held_task(lease)?;
            require_revision(order.db, &order.id, &task.id, write.stream, write.revision)?;
            if let Some(beginning) = write.beginning {
                order.begin_run(&mut task, beginning)?;
            }
            if write.charge > 0 {
                order.charge(write.charge)?;
            }
            for call in write.appended {
                let result = insert(order.db, &order.id, call)?;
                if call.status == CallStatus::Completed && call.dispatches > 0 && call.kind != CallKind::Reading {
                    order.announce_intent(call);
                }
                order.announce(call, result.as_deref());
            }
            if let Some((call, expected)) = write.updated {
                let result = order.update_call(call, expected)?;
                order.announce(call, result.as_deref());
            }
            if let Some(checkpoint) = write.checkpoint {
                order.put_blob(&task.id, Blob::Checkpoint(write.stream), checkpoint)?;
                let data = json!({
                    "program_id": write.stream.strip_prefix("program/"), "revision": write.revision + write.appended.len() as u64,
                    "checkpoint_bytes": checkpoint.len(), "attempt": task.attempts,
                });
                order.emit("program.pending", Some(&task.id), &lease.worker_id, data);
            }
            if let Some(manifest) = write.manifest {
                order.put_blob(&task.id, Blob::Manifest, manifest)?;
            }
            write.signal.map_or(Ok(()), |(name, sequence)| order.consume_signal(name, sequence))
        })
    }

    /// Keeps an outcome that came after its lease had ended, as evidence. It withdraws an unused retry.
    pub fn keep_late_result(&self, lease: &Lease, late: &Call, result: &Value) -> Result<()> {
        self.change(&lease.order_id, |order| {
            let sql = format!(
                "SELECT {COLUMNS} FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 AND position = ?4"
            );
            let Some(row) = order.db.first(&sql, params![order.id, late.task_id, late.stream, late.position])? else {
                return Ok(());
            };
            let mut call = read_call(&row)?;
            let stored_status = call.status;
            if stored_status == CallStatus::Retry {
                call.status = CallStatus::Uncertain;
            }
            call.notes.late_result = Some(result.clone());
            call.notes.cause =
                Some("its reply came after the lease had ended; `work invocations --json` shows it".into());
            order.update_call(&call, stored_status)?;
            order.emit("invocation.late_result", Some(&call.task_id), &lease.worker_id, json!({ "id": call.id }));
            Ok(())
        })
    }

    pub fn revision(&self, order_id: &OrderId, task_id: &TaskId, stream: &str) -> Result<u64> {
        self.read(|db| revision(db, order_id, task_id, stream))
    }

    /// Up to `limit` calls of one stream, following position `after`.
    pub fn calls_after(
        &self,
        order_id: &OrderId,
        task_id: &TaskId,
        stream: &str,
        after: u64,
        limit: u64,
    ) -> Result<Vec<Call>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 AND position > ?4 \
             ORDER BY position LIMIT ?5"
        );
        self.read(|db| db.query(&sql, params![order_id, task_id, stream, after, limit]))?
            .iter()
            .map(read_call)
            .collect()
    }

    /// Every call of one task, inherited ones included, without arguments and results.
    pub fn call_outlines(&self, order_id: &OrderId, task_id: &TaskId) -> Result<Vec<Call>> {
        let sql = "SELECT task_id, stream, position, state, 'null', '' FROM calls \
                   WHERE order_id = ?1 AND task_id = ?2 ORDER BY stream, position";
        self.read(|db| db.query(sql, params![order_id, task_id]))?.iter().map(read_call).collect()
    }

    /// Every call of an order, inherited ones included.
    pub fn calls(&self, order_id: &OrderId, task_id: Option<&TaskId>) -> Result<Vec<Call>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM calls WHERE order_id = ?1 AND task_id = coalesce(?2, task_id) ORDER BY task_id, stream, position"
        );
        self.read(|db| db.query(&sql, params![order_id, task_id]))?.iter().map(read_call).collect()
    }

    /// What a task's calls have spent, over all its attempts.
    pub fn task_spend(&self, order_id: &OrderId, task_id: &TaskId) -> Result<Spend> {
        Ok(self.call_outlines(order_id, task_id)?.iter().map(Call::spend).fold(Spend::NOTHING, Spend::plus))
    }

    /// The order, with what its stopped and running tasks have spent added to the totals of the finished ones.
    pub fn order_with_all_spend(&self, order_id: &OrderId) -> Result<Order> {
        let Snapshot { mut order, tasks, .. } = self.snapshot(order_id)?;
        for task in tasks.iter().filter(|task| task.claims > 0 && !task.usage_recorded) {
            Some(self.task_spend(order_id, &task.id)?)
                .into_iter()
                .filter(|spend| *spend != Spend::NOTHING)
                .for_each(|spend| order.usage.add_run(spend));
        }
        Ok(order)
    }

    pub fn unsettled_calls(&self, order_id: &OrderId) -> Result<Vec<Call>> {
        self.read(|db| unsettled(db, order_id, None))
    }
}
