//! Reading orders, tasks, events and artifacts.

use serde_json::Value;

use super::{
    Store,
    sql::{Connection, NO_TASK, Row},
};
use crate::domain::{
    Code, Error, JobKey, OrderId, OrderRemedy, Result, TaskId,
    family::{ChildCounts, ChildState},
    order::{Artifact, Event, Order},
    status::TaskStatus,
    task::Task,
    text::to_json,
    worker::WorkerReport,
};

/// An order with its tasks and artifacts, at one moment.
pub struct Snapshot {
    pub order: Order,
    pub tasks: Vec<Task>,
    pub artifacts: Vec<Artifact>,
    pub children: Option<ChildCounts>,
}

pub(super) fn no_such_order(id: &str) -> Error {
    Error::new(Code::NotFound, format!("no WorkOrder matches `{id}`")).remedy(OrderRemedy::ListOrders)
}

pub(super) fn order_if_any(db: &mut dyn Connection, id: &OrderId) -> Result<Option<Order>> {
    Ok(db.states("SELECT facts FROM orders WHERE id = ?1", params![id])?.pop())
}

pub(super) fn order(db: &mut dyn Connection, id: &OrderId) -> Result<Order> {
    order_if_any(db, id)?.ok_or_else(|| no_such_order(id))
}

pub(super) fn task(db: &mut dyn Connection, order_id: &OrderId, task_id: &TaskId) -> Result<Task> {
    let found =
        db.states("SELECT state FROM tasks WHERE order_id = ?1 AND task_id = ?2", params![order_id, task_id])?.pop();
    found.ok_or_else(|| no_such_task(order_id, task_id))
}

pub(super) fn no_such_task(order_id: &OrderId, task_id: &TaskId) -> Error {
    Error::new(Code::NotFound, format!("{order_id} has no task `{task_id}`"))
        .remedy(OrderRemedy::SeeTasks(order_id.clone()))
}

pub(super) fn tasks(db: &mut dyn Connection, order_id: &OrderId) -> Result<Vec<Task>> {
    db.states("SELECT state FROM tasks WHERE order_id = ?1 ORDER BY position", params![order_id])
}

pub(super) fn read_event(row: &Row) -> Result<Event> {
    Ok(Event {
        sequence: row.count(0),
        kind: row.text(1).to_owned(),
        created_at: row.time(2)?,
        task_id: Some(row.text(3)).filter(|id| *id != NO_TASK).map(TaskId::from),
        actor: row.text(4).to_owned(),
        data: row.json(5)?,
    })
}

impl Store {
    /// The id of the newest order for `last`, or of the run with that `--id`, or else of the one whose id starts, or else ends, with `typed`.
    pub fn find_order(&self, typed: &str) -> Result<OrderId> {
        if let Some(latest) = self.latest_run(&JobKey::of_id(typed))?
            && typed != "last"
        {
            return Ok(latest.order.id);
        }
        let ways = [
            "id = ?1",
            "?1 = 'last' ORDER BY created_at DESC, id DESC LIMIT 1",
            "substr(id, 1, length(?1)) = ?1 LIMIT 3",
            "substr(id, length(id) - length(?1) + 1) = ?1 LIMIT 3",
        ];
        let ways = if typed.is_empty() { &[] } else { &ways[..] };
        for way in ways {
            match self
                .read(|db| db.texts::<String>(&format!("SELECT id FROM orders WHERE {way}"), params![typed]))?
                .as_slice()
            {
                [] => {}
                [id] => return Ok(id.clone().into()),
                several => {
                    let message = format!("`{typed}` matches several WorkOrders: {}", several.join(", "));
                    return Err(Error::new(Code::InvalidInput, message).remedy(OrderRemedy::TypeMoreOfId));
                }
            }
        }
        Err(no_such_order(typed))
    }

    pub fn order_for_key(&self, key: &str) -> Result<Option<OrderId>> {
        self.read(|db| Ok(db.texts("SELECT order_id FROM order_keys WHERE name = ?1", params![key])?.pop()))
    }

    pub fn order(&self, id: &OrderId) -> Result<Order> {
        self.read(|db| order(db, id))
    }

    /// The order, and all that have taken its place since, oldest first.
    pub fn lineage(&self, id: &OrderId) -> Result<Vec<Order>> {
        let mut lineage = Vec::new();
        let mut next = Some(id.clone());
        while let Some(id) = next {
            let order = self.order(&id)?;
            next = order.superseded_by.clone();
            lineage.push(order);
        }
        Ok(lineage)
    }

    /// The order that now stands in this one's place, which may be itself.
    pub fn latest_try(&self, id: &OrderId) -> Result<Order> {
        self.lineage(id)?.pop().ok_or_else(|| no_such_order(id))
    }

    pub fn task(&self, order_id: &OrderId, task_id: &TaskId) -> Result<Task> {
        self.read(|db| task(db, order_id, task_id))
    }

    pub fn tasks(&self, order_id: &OrderId) -> Result<Vec<Task>> {
        self.read(|db| tasks(db, order_id))
    }

    pub fn first_task(&self, order_id: &OrderId) -> Result<Task> {
        let sql = "SELECT state FROM tasks WHERE order_id = ?1 AND position = 0";
        self.read(|db| db.states(sql, params![order_id]))?.pop().ok_or_else(|| no_such_order(order_id))
    }

    pub fn tasks_in(&self, order_id: &OrderId, status: TaskStatus) -> Result<Vec<Task>> {
        let sql = "SELECT state FROM tasks WHERE order_id = ?1 AND status = ?2 ORDER BY position";
        self.read(|db| db.states(sql, params![order_id, status.name()]))
    }

    pub fn snapshot(&self, id: &OrderId) -> Result<Snapshot> {
        let snapshot = self.read_consistently(|db| {
            let artifacts =
                db.states("SELECT state FROM artifacts WHERE order_id = ?1 ORDER BY sequence", params![id])?;
            let order = order(db, id)?;
            Ok(Snapshot { children: child_counts(db, &order)?, order, tasks: tasks(db, id)?, artifacts })
        })?;
        self.once_synced(snapshot)
    }

    /// Oldest first: the `limit` that follow `after`, or else the newest `limit`.
    pub fn events(&self, order_id: &OrderId, after: Option<u64>, limit: Option<u64>) -> Result<Vec<Event>> {
        let limit = limit.unwrap_or(u64::MAX);
        let after = match after {
            Some(after) => after,
            None => self.order(order_id)?.event_count.saturating_sub(limit),
        };
        let sql = "SELECT sequence, kind, created_at, task_id, actor, data FROM events \
                   WHERE order_id = ?1 AND sequence > ?2 ORDER BY sequence LIMIT ?3";
        let rows = self.read(|db| db.query(sql, params![order_id, after, limit]))?;
        rows.iter().map(read_event).collect()
    }

    /// Whether a person has ever let the task go on in spite of drift.
    pub fn has_accepted_drift(&self, order_id: &OrderId, task_id: &TaskId) -> Result<bool> {
        let sql = "SELECT 1 FROM events WHERE order_id = ?1 AND task_id = ?2 AND kind = 'task.drift_accepted' LIMIT 1";
        Ok(self.read(|db| db.first(sql, params![order_id, task_id]))?.is_some())
    }

    /// All that programs have stored in a scope.
    pub fn scoped_values(&self, scope: &str) -> Result<serde_json::Map<String, Value>> {
        let rows = self.read(|db| db.query("SELECT name, data FROM scoped_values WHERE scope = ?1", params![scope]))?;
        rows.iter().map(|row| Ok((row.json(0)?, row.json(1)?))).collect()
    }

    pub fn report_worker(&self, report: &WorkerReport) -> Result<()> {
        let sql = "INSERT INTO workers VALUES (?1, ?2, ?3) \
                   ON CONFLICT (id) DO UPDATE SET updated_at = excluded.updated_at, state = excluded.state";
        let state = to_json(report);
        self.write(|db| {
            let now = db.now()?;
            db.execute(sql, params![report.worker_id, now, state])
        })
    }

    /// Each worker's last report.
    pub fn workers(&self) -> Result<Vec<WorkerReport>> {
        let rows = self.read(|db| db.query("SELECT state, updated_at FROM workers ORDER BY updated_at DESC", &[]))?;
        let worker = |row: &Row| Ok(WorkerReport { updated_at: Some(row.time(1)?), ..row.json(0)? });
        rows.iter().map(worker).collect()
    }
}

pub(super) fn child_counts(db: &mut dyn Connection, order: &Order) -> Result<Option<ChildCounts>> {
    if !order.has_children() {
        return Ok(None);
    }
    let mut counts = ChildCounts::default();
    for row in db.query("SELECT state, count(*) FROM children WHERE order_id = ?1 GROUP BY state", params![order.id])? {
        counts.total += row.count(1);
        *match row.text(0).parse().map_err(|problem: String| Error::damaged(&problem))? {
            ChildState::UnderWay => &mut counts.under_way,
            ChildState::Succeeded => &mut counts.succeeded,
            ChildState::Failed => &mut counts.failed,
            ChildState::Cancelled => &mut counts.cancelled,
        } = row.count(1);
    }
    Ok(Some(counts))
}
