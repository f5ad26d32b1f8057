//! An order inside a write transaction.

use std::ops::{Deref, DerefMut};

use serde_json::json;

use super::{
    last_record::LastRecord,
    order_rows, queries,
    sql::{AsParam, Connection, Dialect, NO_TASK, Param, Row},
};
use crate::domain::{
    OrderId, Result, TaskId,
    error::WaitKind,
    lifecycle::{self, Change},
    order::{Artifact, Event, Order},
    status::{OrderStatus, TaskStatus},
    task::{Lease, Task},
    text::{self, to_json},
};

/// Each number of them is a statement that is kept prepared.
const EVENTS_AT_ONCE: usize = 8;

thread_local! {
    static LAST_ORDER: LastRecord<Order> = const { LastRecord::new() };
    static LAST_TASK: LastRecord<Task> = const { LastRecord::new() };
}

pub struct LockedOrder<'a> {
    pub db: &'a mut dyn Connection,
    pub id: OrderId,
    pub change: Change,
    stored_status: OrderStatus,
    was_delivered: bool,
    was_in_need: bool,
    tasks_changed: bool,
}

/// A task whose lease holds.
pub struct Held {
    pub task: Task,
    /// The last position in its holder's stream.
    pub revision: u64,
}

impl Deref for LockedOrder<'_> {
    type Target = Change;

    fn deref(&self) -> &Change {
        &self.change
    }
}

impl DerefMut for LockedOrder<'_> {
    fn deref_mut(&mut self) -> &mut Change {
        &mut self.change
    }
}

impl<'a> LockedOrder<'a> {
    pub fn apply<T>(db: &'a mut dyn Connection, id: &OrderId, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let locked = db.first(&lock_query(db), params![id])?;
        Self::apply_to(db, id, locked, body)
    }

    /// For a write by a task's holder, whose lease it checks. `stream` is the one that the holder writes to.
    pub fn apply_held<T>(
        db: &'a mut dyn Connection,
        lease: &Lease,
        stream: &str,
        body: impl FnOnce(&mut Self, Held) -> Result<T>,
    ) -> Result<T> {
        let Lease { order_id, task_id, .. } = lease;
        // A statement of its own, since one that waited for the lock would see the rows from before the wait.
        let sql = "SELECT state, (SELECT position FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 \
                   ORDER BY position DESC LIMIT 1) FROM tasks WHERE order_id = ?1 AND task_id = ?2";
        let queries: [(&str, &[Param]); 2] =
            [(&lock_query(db), params![*order_id]), (sql, params![*order_id, *task_id, *stream])];
        let mut rows = db.query_all(&queries)?.into_iter().map(|mut rows| rows.pop());
        let (locked, held) = (rows.next().flatten(), rows.next().flatten());
        Self::apply_to(db, order_id, locked, |order| {
            let held = held.ok_or_else(|| queries::no_such_task(order_id, task_id))?;
            let task = LAST_TASK.with(|last| last.read(&held))?;
            lifecycle::fence(&task, lease, order.now)?;
            body(order, Held { task, revision: held.count(1) })
        })
    }

    fn apply_to<T>(
        db: &'a mut dyn Connection,
        id: &OrderId,
        locked: Option<Row>,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let row = locked.ok_or_else(|| queries::no_such_order(id))?;
        let order = LAST_ORDER.with(|last| last.read(&row))?;
        let now = row.time(1)?;
        let stored_status = order.status;
        let was_delivered = order.delivered;
        let was_in_need = order.may_need_a_person();
        let change = Change { order, now, events: Vec::new() };
        let mut locked =
            Self { db, id: id.to_owned(), change, stored_status, was_delivered, was_in_need, tasks_changed: false };
        let value = body(&mut locked)?;
        locked.save()?;
        Ok(value)
    }

    pub fn task(&mut self, task_id: &TaskId) -> Result<Task> {
        queries::task(self.db, &self.id, task_id)
    }

    /// The task, provided that `lease` still holds it.
    pub fn held_task(&mut self, lease: &Lease) -> Result<Task> {
        let task = self.task(&lease.task_id)?;
        lifecycle::fence(&task, lease, self.now)?;
        Ok(task)
    }

    pub fn save_task(&mut self, task: &Task) -> Result<()> {
        self.tasks_changed = true;
        let sql = "INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (order_id, task_id) \
                   DO UPDATE SET status = excluded.status, ready_at = excluded.ready_at, state = excluded.state, awaits = excluded.awaits";
        let ready_at = task.ready_at();
        let state = to_json(task);
        let awaits = task.awaits().map(WaitKind::name);
        self.db.execute(sql, params![self.id, task.id, task.position, task.status.name(), ready_at, state, awaits])
    }

    pub fn add_artifact(&mut self, mut artifact: Artifact, actor: &str) -> Result<Artifact> {
        let sequence = self.order.event_count + 1;
        artifact.artifact_id = text::timed_id("artifact", self.now, &format!("{}/artifact/{sequence}", self.id));
        artifact.created_at = self.now;
        let data = json!({ "artifact_id": artifact.artifact_id, "kind": artifact.kind });
        self.emit("artifact.created", artifact.task_id.as_ref(), actor, data);
        let state = to_json(&artifact);
        self.db.execute("INSERT INTO artifacts VALUES (?1, ?2, ?3)", params![self.id, sequence, state])?;
        Ok(artifact)
    }

    /// Marks the order for a new look at whether it has a task to claim.
    pub fn reconsider(&mut self) {
        self.tasks_changed = true;
    }

    fn save(mut self) -> Result<()> {
        let status_changed = self.order.status != self.stored_status;
        if status_changed && self.order.status.is_terminal() {
            let sql = "SELECT state FROM tasks WHERE order_id = ?1 AND status IN ('pending', 'running', 'waiting', 'blocked')";
            for mut task in self.db.states::<Task>(sql, params![self.id])? {
                self.cancel_task(&mut task);
                self.save_task(&task)?;
            }
        }
        if status_changed && matches!(self.order.status, OrderStatus::Cancelled | OrderStatus::Rejected) {
            let actor = self.order.decision.as_ref().map_or(String::new(), |decision| decision.actor.clone());
            self.cancel_children(&actor)?;
        }
        if status_changed
            && self.order.parent.is_some()
            && self.order.is_finished()
            && self.order.superseded_by.is_none()
        {
            order_rows::note_child_state(self.db, &self.change.order)?;
        }
        if self.order.delivered && !self.was_delivered && self.order.job.is_some() {
            self.close_run(true)?;
        }
        let Self { db, id, change: Change { mut order, now, events }, tasks_changed, was_in_need, .. } = self;
        events.chunks(EVENTS_AT_ONCE).try_for_each(|events| insert_events(db, &id, events))?;
        if events.is_empty() && !tasks_changed && !status_changed {
            return Ok(());
        }
        order.updated_at = now;
        // Most writes are calls, and leave the indexed columns alone.
        if !tasks_changed && !status_changed && order.may_need_a_person() == was_in_need {
            let facts = to_json(&order);
            db.execute("UPDATE orders SET facts = ?2 WHERE id = ?1", params![id, facts])?;
            // An error has fields that are not stored.
            if order.problem.is_none() {
                LAST_ORDER.with(|last| last.keep(facts, order));
            }
            return Ok(());
        }
        let mut ready_at = None;
        let may_have_a_ready_task = order.count(TaskStatus::Pending) + order.count(TaskStatus::Waiting) > 0;
        if order.has_room_for_a_worker() && may_have_a_ready_task {
            let sql = "SELECT min(ready_at) FROM tasks WHERE order_id = ?1 AND ready_at IS NOT NULL";
            ready_at =
                db.first(sql, params![id])?.and_then(|row| row.optional_time(0)).map(|at| at.max(order.created_at));
        }
        if let Some(announcement) = db.dialect().announce_work
            && ready_at.is_some_and(|at| at <= now)
        {
            db.execute(announcement, &[])?;
        }
        order_rows::update(db, &order, ready_at)
    }
}

fn lock_query(db: &dyn Connection) -> String {
    let Dialect { clock, for_update, .. } = db.dialect();
    // The outer query reads the clock after the lock, which may have been a long wait.
    format!("SELECT facts, {clock} FROM (SELECT facts FROM orders WHERE id = ?1{for_update}) AS locked")
}

fn insert_events(db: &mut dyn Connection, order_id: &OrderId, events: &[Event]) -> Result<()> {
    let data: Vec<_> = events.iter().map(|event| to_json(&event.data)).collect();
    let task_ids: Vec<_> = events.iter().map(|event| event.task_id.as_deref().unwrap_or(NO_TASK)).collect();
    let mut values = vec![order_id.as_param()];
    let mut rows = Vec::new();
    for ((event, task_id), data) in events.iter().zip(&task_ids).zip(&data) {
        let places: String = (1..=6).map(|column| format!(", ?{}", values.len() + column)).collect();
        rows.push(format!("(?1{places})"));
        values.extend(params![event.sequence, event.kind, event.created_at, *task_id, event.actor, *data]);
    }
    db.execute(&format!("INSERT INTO events VALUES {}", rows.join(", ")), &values)
}
