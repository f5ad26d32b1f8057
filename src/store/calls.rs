//! The journal's rows.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    Beginning, Blob, Handover, LockedOrder, Store,
    locked_order::Held,
    sql::{Connection, Param, Row, Syncing},
};
use crate::{
    domain::{
        Code, Error, OrderId, OrderRemedy, Payload, Result, TaskId,
        budget::Spend,
        call::{Call, CallEvent, CallKind, CallStatus, Place, Stamp, State},
        delivery::{Pack, TreeRecord},
        log::{Advance, LogEntry},
        order::Directive,
        task::Lease,
        text::to_json,
    },
    journal::Batch,
};

/// Bounds the memory of a commit.
const UPDATES_AT_ONCE: usize = 64;
/// A quicker commit uses up too little of a lease to be worth writing the task again.
const SLOW_COMMIT: Duration = Duration::from_millis(50);

pub(super) const COLUMNS: &str = "task_id, stream, position, state, arguments, result";

/// What commits together with a batch of calls.
#[derive(Default)]
pub struct Extras {
    pub beginning: Option<Beginning>,
    pub checkpoint: Option<Vec<u8>>,
    pub manifest: Option<Vec<u8>>,
    pub reads: Option<Vec<u8>>,
    pub totals: Option<Vec<u8>>,
    pub tree: Option<TreeRecord>,
    pub packs: Vec<Pack>,
    /// The name and sequence of each signal that the batch consumes.
    pub signals: Vec<(String, u64)>,
    pub children: Vec<Handover>,
    /// For a child under a cap on tool calls: the order whose cap it is.
    pub payer: Option<OrderId>,
    pub log: Vec<LogEntry>,
    pub advance: Option<Advance>,
    pub syncing: Syncing,
}

impl Extras {
    /// Whether it needs a commit even when no call has changed.
    pub fn is_due(&self) -> bool {
        self.beginning.is_some() || self.reads.is_some() || !self.log.is_empty()
    }
}

/// A call without its arguments and result.
pub(super) fn read_outline(row: &Row) -> Result<Call> {
    let place = Place { task_id: row.text(0).into(), stream: row.text(1).into(), position: row.count(2) };
    Ok(Call { place, ..row.json(3)? })
}

pub(super) fn outlines(db: &mut dyn Connection, order_id: &OrderId, task_id: &TaskId) -> Result<Vec<Call>> {
    let sql = "SELECT task_id, stream, position, state FROM calls \
               WHERE order_id = ?1 AND task_id = ?2 ORDER BY stream, position";
    db.query(sql, params![order_id, task_id])?.iter().map(read_outline).collect()
}

pub(super) fn read_call(row: &Row) -> Result<Call> {
    let mut call = read_outline(row)?;
    call.request.arguments = row.json(4)?;
    if call.outcome().is_some() && !call.progress.load_result(Payload::from_stored(row.text(5))) {
        return Err(Error::damaged(&format!("the result of {} does not match its SHA-256", call.id)));
    }
    Ok(call)
}

/// Each row is freed as soon as it is read, and the list is never moved.
fn read_calls(rows: Vec<Row>) -> Result<Vec<Call>> {
    let mut calls = Vec::with_capacity(rows.len());
    for row in rows {
        calls.push(read_call(&row)?);
    }
    Ok(calls)
}

pub(super) fn calls_after(
    db: &mut dyn Connection,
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
    read_calls(db.query(&sql, params![order_id, task_id, stream, after, limit])?)
}

fn stored_result(call: &Call) -> Option<&str> {
    call.outcome().map(|outcome| outcome.result.json())
}

fn another_copy(order_id: &OrderId) -> Error {
    Error::new(Code::Fenced, "the journal changed under this run: another copy or an operator wrote to it")
        .remedy(OrderRemedy::SeeStatus(order_id.clone()))
}

pub(super) fn require_revision(order_id: &OrderId, found: u64, expected: u64) -> Result<()> {
    match found {
        found if found == expected => Ok(()),
        found if found < expected => Err(Error::went_back(order_id, found, expected)),
        _ => Err(another_copy(order_id)),
    }
}

/// The calls that are not completed, of one task or of all.
pub(super) fn unsettled(db: &mut dyn Connection, order_id: &OrderId, task_id: Option<&TaskId>) -> Result<Vec<Call>> {
    let which_task = if task_id.is_none() { "CAST(?2 AS TEXT) IS NULL" } else { "task_id = ?2" };
    let sql = format!("SELECT {COLUMNS} FROM calls WHERE order_id = ?1 AND {which_task} AND status <> 'completed'");
    db.query(&sql, params![order_id, task_id])?.iter().map(read_call).collect()
}

impl LockedOrder<'_> {
    pub(super) fn insert_call(&mut self, call: &Call) -> Result<()> {
        let Place { task_id, stream, position } = &call.place;
        let state = to_json(call);
        let arguments = to_json(&call.request.arguments);
        let status = call.status().name();
        let result = stored_result(call);
        let row = params![self.id, task_id, stream, position, status, state, arguments, result];
        self.db.execute("INSERT INTO calls VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", row)?;
        self.index_call(call, None)
    }

    /// Each comes with the status that it must still have.
    fn update_calls(&mut self, calls: &[(&Call, CallStatus)]) -> Result<()> {
        let sql = "UPDATE calls SET status = ?6, state = ?7, result = ?8 \
                   WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 AND position = ?4 AND status = ?5 RETURNING 1";
        calls.iter().try_for_each(|(call, expected)| self.index_call(call, Some(*expected)))?;
        let states: Vec<_> = calls.iter().map(|(call, _)| to_json(call)).collect();
        let mut rows = Vec::new();
        for ((call, expected), state) in calls.iter().zip(&states) {
            let Place { task_id, stream, position } = &call.place;
            let result = stored_result(call).map_or(Param::Null, Param::Text);
            let row = params![self.id, *task_id, *stream, *position, *expected.name(), *call.status().name(), *state];
            rows.push([row.as_slice(), &[result]].concat());
        }
        let queries: Vec<_> = rows.iter().map(|row| (sql, row.as_slice())).collect();
        if self.db.query_all(&queries)?.iter().any(Vec::is_empty) { Err(another_copy(&self.id)) } else { Ok(()) }
    }

    /// Moves a stored call on by one event.
    pub(super) fn advance_call(&mut self, call: &mut Call, event: CallEvent) -> Result<()> {
        let stored = call.status();
        call.progress.apply(event)?;
        self.update_calls(&[(call, stored)])
    }

    /// The block that a task's open call causes, if it has one.
    pub(super) fn open_call_problem(&mut self, task_id: &TaskId) -> Result<Option<Error>> {
        let calls = unsettled(self.db, &self.id, Some(task_id))?;
        let mut open = calls.iter().filter(|call| call.is_open());
        let problem = open.next().map(|call| call.unknown_outcome(&self.id));
        Ok(if open.next().is_some() {
            problem.map(|first| first.instead(OrderRemedy::ReconcileAll(self.id.clone())))
        } else {
            problem
        })
    }

    /// Marks what was in flight as uncertain, because its task has stopped.
    pub(super) fn abandon_open_calls(&mut self, task_id: &TaskId) -> Result<Option<Error>> {
        let mut has_open = false;
        for mut call in unsettled(self.db, &self.id, Some(task_id))?.into_iter().filter(Call::is_open) {
            if call.status() == CallStatus::Intent {
                self.advance_call(&mut call, CallEvent::Lose { cause: None })?;
                self.announce(&call);
            }
            has_open = true;
        }
        if has_open { self.open_call_problem(task_id) } else { Ok(None) }
    }

    fn announce(&mut self, call: &Call) {
        let id = &call.id;
        let Stamp { attempt, worker_id, .. } = call.progress.stamp();
        let (kind, data) = match call.progress.state() {
            _ if call.request.kind == CallKind::Reading => return,
            State::InFlight => return self.announce_intent(call),
            State::Done(_) if call.reused_from().is_some() => ("invocation.reused", json!({ "id": id })),
            State::Done(outcome) => {
                ("invocation.completed", json!({ "id": id, "attempt": attempt, "result_sha256": outcome.sha256 }))
            }
            State::Unknown { .. } => ("invocation.uncertain", json!({ "id": id, "attempt": attempt })),
            State::Ready => ("invocation.unsent", json!({ "id": id })),
            State::Parked(_) => ("invocation.parked", json!({ "id": id })),
        };
        self.emit(kind, Some(&call.place.task_id), worker_id, data);
    }

    fn announce_intent(&mut self, call: &Call) {
        let Stamp { attempt, worker_id, .. } = call.progress.stamp();
        let data = json!({ "id": call.id, "operation": call.request.operation, "attempt": attempt, "replay_safe": call.is_replay_safe() });
        self.emit("invocation.intent", Some(&call.place.task_id), worker_id, data);
    }

    fn write_calls(&mut self, batch: &Batch) -> Result<()> {
        batch.updated.chunks(UPDATES_AT_ONCE).try_for_each(|calls| self.update_calls(calls))?;
        for (call, stored) in &batch.updated {
            if call.request.starts_a_child() && call.outcome().is_some() && *stored == CallStatus::Parked {
                self.stop_awaiting_child(call)?;
            }
            // A screening, a delivery or a place in the queue is no news. Another sending is.
            if call.status() != *stored || *stored == CallStatus::Intent {
                self.announce(call);
            }
        }
        for call in &batch.appended {
            self.insert_call(call)?;
            if call.outcome().is_some() && call.progress.sendings() > 0 {
                self.announce_intent(call);
            }
            if call.status() != CallStatus::Retry {
                self.announce(call);
            }
        }
        Ok(())
    }
}

impl Store {
    pub fn write_journal(&self, lease: &Lease, batch: &Batch, extras: &Extras) -> Result<Directive> {
        let write = |order: &mut LockedOrder, Held { mut task, revision }| {
            let began = Instant::now();
            require_revision(&order.id, revision, batch.revision)?;
            if let Some(beginning) = &extras.beginning {
                order.begin_run(&mut task, beginning)?;
            }
            if extras.advance.is_some() {
                task.progress.clone_from(&extras.advance);
                order.save_task(&task)?;
            }
            if batch.charge > 0 {
                order.charge(batch.charge)?;
            }
            // Parents that share ids lock them in one order.
            let mut children: Vec<_> = extras.children.iter().collect();
            children.sort_by_key(|handover| handover.is_named.then(|| handover.job.as_str()));
            children.into_iter().try_for_each(|handover| order.hand_over(&task.id, handover))?;
            order.write_calls(batch)?;
            super::logs::insert(order.db, lease, &extras.log)?;
            if let Some(checkpoint) = &extras.checkpoint {
                order.put_blob(&task.id, Blob::Checkpoint(batch.stream), checkpoint)?;
                let data = json!({
                    "program_id": batch.stream.strip_prefix("program/"),
                    "revision": batch.revision + batch.appended.len() as u64,
                    "checkpoint_bytes": checkpoint.len(),
                    "attempt": task.attempts,
                });
                order.emit("program.pending", Some(&task.id), &lease.worker_id, data);
            }
            if let Some(manifest) = &extras.manifest {
                order.put_blob(&task.id, Blob::Manifest, manifest)?;
            }
            if let Some(record) = &extras.tree {
                order.put_tree(&task.id, record, &extras.packs)?;
            }
            if let Some(reads) = &extras.reads {
                order.put_blob(&task.id, Blob::Reads, reads)?;
            }
            if let Some(totals) = &extras.totals {
                order.put_blob(&task.id, Blob::Totals(batch.stream), totals)?;
            }
            extras.signals.iter().try_for_each(|(name, sequence)| order.consume_signal(name, *sequence))?;
            // The lease cannot be renewed while this has the order locked, so that time does not count against it.
            if began.elapsed() > SLOW_COMMIT {
                let took = order.db.now()? - order.now;
                task.lease_expires_at = task.lease_expires_at.map(|expiry| expiry + took);
                order.save_task(&task)?;
            }
            Ok(order.order.directive())
        };
        self.write_syncing(extras.syncing, |db| {
            if let Some(payer) = &extras.payer
                && batch.charge > 0
            {
                LockedOrder::apply(db, payer, |payer| payer.charge(batch.charge).map(|()| payer.reconsider()))?;
            }
            LockedOrder::apply_held(db, lease, batch.stream, write)
        })
    }

    /// Keeps an outcome that came after its lease had ended, as evidence. It withdraws an unused retry.
    pub fn keep_late_result(&self, lease: &Lease, late: &Call) -> Result<()> {
        let Some(outcome) = late.outcome() else { return Ok(()) };
        let result: Value =
            if late.awaits_screening() { json!({ "withheld": true }) } else { outcome.result.read()? };
        let Place { task_id, stream, position } = &late.place;
        let sql = format!(
            "SELECT {COLUMNS} FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 AND position = ?4"
        );
        self.change(&lease.order_id, |order| {
            let Some(row) = order.db.first(&sql, params![order.id, task_id, stream, position])? else { return Ok(()) };
            order.advance_call(&mut read_call(&row)?, CallEvent::LateReply(result.clone()))?;
            order.emit("invocation.late_result", Some(task_id), &lease.worker_id, json!({ "id": late.id }));
            Ok(())
        })
    }

    pub fn revision(&self, order_id: &OrderId, task_id: &TaskId, stream: &str) -> Result<u64> {
        let sql = "SELECT position FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 \
                   ORDER BY position DESC LIMIT 1";
        Ok(self.read(|db| db.first(sql, params![order_id, task_id, stream]))?.map_or(0, |row| row.count(0)))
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
        self.read(|db| calls_after(db, order_id, task_id, stream, after, limit))
    }

    /// With its arguments and its result.
    pub fn call_at(&self, order_id: &OrderId, place: &Place) -> Result<Call> {
        let Place { task_id, stream, position } = place;
        let sql = format!(
            "SELECT {COLUMNS} FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 AND position = ?4"
        );
        let row = self.read(|db| db.first(&sql, params![order_id, task_id, stream, position]))?;
        read_call(&row.ok_or_else(|| super::queries::no_such_order(order_id))?)
    }

    /// Like `calls_after`, without arguments and results.
    pub fn outlines_after(
        &self,
        order_id: &OrderId,
        task_id: &TaskId,
        stream: &str,
        after: u64,
        limit: u64,
    ) -> Result<Vec<Call>> {
        let sql = "SELECT task_id, stream, position, state FROM calls \
                   WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 AND position > ?4 ORDER BY position LIMIT ?5";
        self.read(|db| db.query(sql, params![order_id, task_id, stream, after, limit]))?
            .iter()
            .map(read_outline)
            .collect()
    }

    /// Every call of one task, inherited ones included, without arguments and results.
    pub fn call_outlines(&self, order_id: &OrderId, task_id: &TaskId) -> Result<Vec<Call>> {
        self.read(|db| outlines(db, order_id, task_id))
    }

    /// Every call of an order, inherited ones included.
    pub fn calls(&self, order_id: &OrderId, task_id: Option<&TaskId>) -> Result<Vec<Call>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM calls WHERE order_id = ?1 AND task_id = coalesce(?2, task_id) ORDER BY task_id, stream, position"
        );
        read_calls(self.read(|db| db.query(&sql, params![order_id, task_id]))?)
    }

    /// What a task's calls have spent, over all its attempts.
    pub fn task_spend(&self, order_id: &OrderId, task_id: &TaskId) -> Result<Spend> {
        Ok(self.call_outlines(order_id, task_id)?.iter().map(Call::spend).fold(Spend::NOTHING, Spend::plus))
    }

    pub fn unsettled_calls(&self, order_id: &OrderId) -> Result<Vec<Call>> {
        self.read(|db| unsettled(db, order_id, None))
    }
}
