//! Each job's head, and the index of the effects that jobs have had.

use std::collections::HashSet;

use serde_json::json;

use super::{LockedOrder, Store, calls, queries, sql::Connection};
use crate::{
    domain::{
        Code, Error, JobKey, OrderId, OrderRemedy, Result, Time,
        call::{Call, CallKind, CallStatus, INHERITED, Place},
        job::{self, Ask, Consent, Head, Stage, Start},
        order::{Author, Order},
        status::OrderStatus,
    },
    os::presence,
};

/// Of the runs that succeeded with an effect, this many are looked at to tell whether it is routine.
const MOST_WITNESSES: u64 = 32;

/// How an effect's run has ended. It is 0 until then.
const SUCCEEDED: u64 = 1;
const REPLACED: u64 = 2;

pub struct Latest {
    /// The order that the job's key names. It differs from `order` if another job has taken that run over.
    pub holder: OrderId,
    pub order: Order,
    pub head: Head,
    /// With --reuse, a run of another job has gone on from this job's.
    pub is_taken_over: bool,
}

/// With `locks`, nobody makes or resumes a run of the job until the transaction ends.
pub(super) fn latest(db: &mut dyn Connection, key: &JobKey, locks: bool) -> Result<Option<Latest>> {
    let for_update = if locks { db.dialect().for_update } else { "" };
    let sql = format!("SELECT order_id FROM order_keys WHERE name = ?1{for_update}");
    let Some(holder) = db.texts::<OrderId>(&sql, params![key.as_str()])?.pop() else { return Ok(None) };
    let sql = format!("SELECT facts FROM orders WHERE id = ?1{for_update}");
    let read = |db: &mut dyn Connection, id: &OrderId| {
        db.states::<Order>(&sql, params![id])?.pop().ok_or_else(|| queries::no_such_order(id))
    };
    let mut order = read(db, &holder)?;
    // Another job's fork of this one's run takes its place. What that job starts anew, or after this one is done, does not.
    let own_name = order.run_name.clone();
    while let Some(successor) = &order.superseded_by {
        let next = read(db, successor)?;
        let is_foreign = own_name.is_some() && next.run_name != own_name;
        if is_foreign && (next.forked_from.is_none() || (order.delivered && order.run_name == own_name)) {
            break;
        }
        order = next;
    }
    let stage = Stage::of(&order);
    let is_taken_over = order.run_name != own_name;
    let is_half_done = match stage {
        Stage::Done => is_taken_over && has_unused_effects(db, &order.id)?,
        _ => order.has_written_files || (order.has_asked && !order.is_finished()) || has_effects(db, &order.id)?,
    };
    let has_open_call = stage != Stage::Running && calls::unsettled(db, &order.id, None)?.iter().any(Call::is_open);
    Ok(Some(Latest { holder, order, head: Head { stage, has_open_call, is_half_done }, is_taken_over }))
}

impl Latest {
    /// Whether its own command would start a new run.
    pub(super) fn is_settled(&self) -> bool {
        let again = Ask::Command { consent: Consent::None, has_id: false, means_head: true };
        job::decide(Some(self.head), again) == Start::New
    }

    pub fn not_settled(&self) -> Error {
        let Order { id, status, .. } = &self.order;
        let message = format!("the job's last run, {id}, is not settled: it is {status}");
        Error::new(Code::AlreadyRunning, message).remedy(OrderRemedy::SeeStatus(id.clone()))
    }

    /// For a head that `successor` follows without going on from it. It must never go on itself, nor stop another run.
    pub(super) fn retire(&self, db: &mut dyn Connection, successor: &OrderId) -> Result<()> {
        let author = Author { actor: "sq".into(), reason: format!("its job went on with {successor}") };
        LockedOrder::apply(db, &self.order.id, |last| {
            if self.head.stage == Stage::Blocked {
                last.decide(OrderStatus::Cancelled, &author)?;
            }
            if self.head.stage == Stage::Done { Ok(()) } else { last.close_run(false) }
        })
    }
}

/// Makes a fork its job's head, or refuses it if a later run than the one that it `replaced` is not over.
pub(super) fn adopt(db: &mut dyn Connection, key: &JobKey, replaced: &OrderId, fork: &OrderId) -> Result<()> {
    match latest(db, key, true)? {
        // The job reaches the fork through the run that was taken from it.
        Some(latest) if latest.order.id == *replaced && latest.holder != *replaced => return Ok(()),
        Some(latest) if latest.order.id != *replaced => match job::decide(Some(latest.head), Ask::Fork) {
            Start::New => latest.retire(db, fork)?,
            _ => return Err(latest.not_settled()),
        },
        _ => {}
    }
    set_head(db, key, fork)
}

/// For a job whose key changes, as when it gets or loses a schedule. A run with no scope gets this one, so that the next
/// finds what it stores. False if `to` has a head of its own to settle, which then stays.
pub(super) fn move_head(
    db: &mut dyn Connection,
    from: &JobKey,
    last: &Latest,
    to: &JobKey,
    scope: Option<&str>,
) -> Result<bool> {
    let is_anothers = last.is_taken_over || last.order.superseded_by.is_some();
    if is_anothers || latest(db, to, true)?.is_some_and(|own| !own.is_settled()) {
        return Ok(false);
    }
    db.execute("DELETE FROM order_keys WHERE name = ?1", params![from.as_str()])?;
    set_head(db, to, &last.order.id)?;
    LockedOrder::apply(db, &last.order.id, |run| {
        run.order.job = Some(to.clone());
        run.order.scope = run.order.scope.take().or(scope.map(str::to_owned));
        run.emit("work.job_renamed", None, "cli", json!({ "from": from, "to": to }));
        Ok(true)
    })
}

fn set_head(db: &mut dyn Connection, key: &JobKey, head: &OrderId) -> Result<()> {
    let sql = "INSERT INTO order_keys VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET order_id = excluded.order_id";
    db.execute(sql, params![key.as_str(), head])
}

/// The unfinished runs that are running, under a holder that lives.
pub(super) fn runs_at_work(db: &mut dyn Connection, now: Time) -> Result<Vec<OrderId>> {
    let sql = "SELECT order_id, state FROM tasks WHERE status = 'running' \
               AND EXISTS (SELECT 1 FROM open_runs WHERE open_runs.order_id = tasks.order_id)";
    let mut alive = Vec::new();
    for row in db.query(sql, &[])? {
        if presence::is_at_work(&row.json(1)?, now) {
            alive.push(row.text(0).into());
        }
    }
    Ok(alive)
}

pub(super) fn has_effects(db: &mut dyn Connection, order_id: &OrderId) -> Result<bool> {
    Ok(db.first("SELECT 1 FROM effects WHERE order_id = ?1 LIMIT 1", params![order_id])?.is_some())
}

/// Whether a fork inherited an effect that its program did not ask for again.
pub(super) fn has_unused_effects(db: &mut dyn Connection, order_id: &OrderId) -> Result<bool> {
    let rows = db.query("SELECT task_id, stream, position, state FROM calls WHERE order_id = ?1", params![order_id])?;
    let calls = rows.iter().map(calls::read_outline).collect::<Result<Vec<_>>>()?;
    let (inherited, own): (Vec<_>, Vec<_>) = calls.iter().partition(|call| call.place.stream == INHERITED);
    let reused: HashSet<_> = own.iter().filter_map(|call| call.reused_from()).collect();
    Ok(inherited.iter().any(|call| call.is_effect() && !reused.contains(&call.place.position)))
}

/// Keeps the index, and what the order says of its calls, true of one that is new or was `stored` with that status.
pub(super) fn index(db: &mut dyn Connection, order: &mut Order, call: &Call, stored: Option<CallStatus>) -> Result<()> {
    if order.job.is_none() {
        return Ok(());
    }
    order.has_written_files |= call.request.writes_a_file();
    order.has_asked |= matches!(call.request.kind, CallKind::Signal | CallKind::Approval);
    // A head start can still move to the inheritance.
    let stream = if call.is_inherited() { INHERITED } else { &call.place.stream };
    let place = || Place { stream: stream.into(), ..call.place.clone() }.to_string();
    let was_sent = matches!(stored, Some(CallStatus::Intent | CallStatus::Uncertain));
    match (was_sent, call.is_effect()) {
        (false, true) if !call.is_copy() => {
            let sql = "INSERT INTO effects VALUES (?1, ?2, ?3, 0) ON CONFLICT DO NOTHING";
            db.execute(sql, params![order.id, place(), call.request.fingerprint()])
        }
        (true, false) if call.status() == CallStatus::Retry => {
            db.execute("DELETE FROM effects WHERE order_id = ?1 AND place = ?2", params![order.id, place()])
        }
        _ => Ok(()),
    }
}

impl LockedOrder<'_> {
    pub(super) fn index_call(&mut self, call: &Call, stored: Option<CallStatus>) -> Result<()> {
        index(self.db, &mut self.change.order, call, stored)
    }

    /// From here on its effects stop no other run. Those of one that `has_succeeded` still show what is routine.
    pub(super) fn close_run(&mut self, has_succeeded: bool) -> Result<()> {
        self.db.execute("DELETE FROM open_runs WHERE order_id = ?1", params![self.id])?;
        let ending = if has_succeeded { SUCCEEDED } else { REPLACED };
        self.db.execute("UPDATE effects SET ending = ?2 WHERE order_id = ?1 AND ending = 0", params![self.id, ending])
    }
}

impl Store {
    pub fn latest_run(&self, key: &JobKey) -> Result<Option<Latest>> {
        self.read_consistently(|db| latest(db, key, false))
    }

    pub fn has_effects(&self, order_id: &OrderId) -> Result<bool> {
        self.read(|db| has_effects(db, order_id))
    }

    pub fn has_other_open_runs(&self, own: &OrderId) -> Result<bool> {
        Ok(self.read(|db| db.first("SELECT 1 FROM open_runs WHERE order_id <> ?1 LIMIT 1", params![own]))?.is_some())
    }

    /// The other runs that have made this effect and are not done, newest first.
    pub fn unfinished_runs_with(&self, fingerprint: &str, own: &OrderId) -> Result<Vec<OrderId>> {
        let sql = "SELECT DISTINCT order_id FROM effects WHERE fingerprint = ?1 AND ending = 0 AND order_id <> ?2 \
                   ORDER BY order_id DESC";
        self.read(|db| db.texts(sql, params![fingerprint, own]))
    }

    /// The latest runs that have made this effect and succeeded.
    pub fn finished_runs_with(&self, fingerprint: &str) -> Result<Vec<Order>> {
        let sql = "SELECT (SELECT facts FROM orders WHERE id = order_id) FROM effects \
                   WHERE fingerprint = ?1 AND ending = ?3 ORDER BY order_id DESC LIMIT ?2";
        self.read(|db| db.states(sql, params![fingerprint, MOST_WITNESSES, SUCCEEDED]))
    }

    /// `None` once it is done, another has taken its place, or it is set aside.
    pub fn unfinished_run(&self, order_id: &OrderId) -> Result<Option<Order>> {
        let sql = "SELECT facts FROM orders JOIN open_runs ON id = order_id WHERE id = ?1";
        let orders: Vec<Order> = self.read(|db| db.states(sql, params![order_id]))?;
        Ok(orders.into_iter().find(|run| run.superseded_by.is_none() && !run.is_set_aside))
    }
}
