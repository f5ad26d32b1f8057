//! Parents and their children.
//!
//! A parent's lock is taken before a child's, and never after. So a child that ends marks only its row in `children`, and
//! the parent is woken in a transaction of its own.

use super::{Created, LockedOrder, NewOrder, Store, Syncing, jobs, orders, queries, sql::Connection};
use crate::{
    domain::{
        Cause, Code, Error, JobKey, OrderId, Result, TaskId,
        call::Call,
        error::WaitKind,
        family::{ChildCounts, ChildState},
        order::{Author, Order},
        status::{OrderStatus, TaskStatus},
        task::Task,
    },
    os,
};

/// While some children are still under way, a parent waits this many times as long as it last ran before it hears of
/// the others. So its replays stay a small part of the whole.
const RESTRAINT: f64 = 10.0;
const LONGEST_RESTRAINT: f64 = 60.0;

/// A call that becomes a child's work.
pub struct Handover {
    pub call_key: String,
    pub position: u64,
    pub job: JobKey,
    /// The program gave it an id, which others may give too.
    pub is_named: bool,
    /// Absent if the job has a run that is under way or has succeeded.
    pub new: Option<NewOrder<'static>>,
}

pub(super) fn has_one_under_way(db: &mut dyn Connection, parent: &OrderId) -> Result<bool> {
    Ok(db
        .first("SELECT 1 FROM children WHERE order_id = ?1 AND state = 'under_way' LIMIT 1", params![parent])?
        .is_some())
}

impl LockedOrder<'_> {
    pub(super) fn hand_over(&mut self, task_id: &TaskId, handover: &Handover) -> Result<()> {
        let Handover { call_key, position, job, is_named, new } = handover;
        let created = new.as_ref().map(|new| orders::create(self.db, new, &os::random_hex(12))).transpose()?;
        let (child_id, state) = match created {
            Some(Created::New(id, _)) => (id, ChildState::UnderWay),
            // It is planned again, now that there is a run to compare it with.
            Some(Created::Existing(other)) if *is_named => {
                let wait = Cause::Wait { kind: WaitKind::Child, call: None, wake_at: Some(self.now) };
                return Err(Error::new(Code::Waiting, format!("{other} has just taken a child's id")).because(wait));
            }
            _ => {
                let head = jobs::latest(self.db, job, true)?.ok_or_else(|| queries::no_such_order(job.as_str()))?.order;
                (head.id.clone(), ChildState::of(&head))
            }
        };
        if self.order.is_paused && state == ChildState::UnderWay {
            let author = Author { actor: "sq".into(), reason: "its parent is paused".into() };
            LockedOrder::apply(self.db, &child_id, |child| child.pause(&author))?;
        }
        self.order.root_of_children = Some(self.order.family_root().clone());
        let sql = "INSERT INTO children VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (order_id, call_key) \
                   DO UPDATE SET position = excluded.position, child_id = excluded.child_id, state = excluded.state";
        self.db.execute(sql, params![self.id, call_key, task_id, position, job.as_str(), child_id, state.name()])
    }

    /// For a call that has its outcome, from its child or from a cancellation.
    pub(super) fn stop_awaiting_child(&mut self, call: &Call) -> Result<()> {
        let sql = "UPDATE children SET position = 0 WHERE order_id = ?1 AND call_key = ?2";
        self.db.execute(sql, params![self.id, call.notes.key])
    }

    /// Changes each child that has not ended.
    pub(super) fn each_child(&mut self, mut change: impl FnMut(&mut LockedOrder) -> Result<()>) -> Result<()> {
        if !self.order.has_children() {
            return Ok(());
        }
        let sql =
            "SELECT DISTINCT child_id FROM children WHERE order_id = ?1 AND state = 'under_way' ORDER BY child_id";
        for id in self.db.texts::<OrderId>(sql, params![self.id])? {
            LockedOrder::apply(self.db, &id, |child| {
                if ChildState::of(&child.order) == ChildState::UnderWay { change(child) } else { Ok(()) }
            })?;
        }
        Ok(())
    }

    /// One that is cleaning up is left to finish that.
    pub(super) fn cancel_children(&mut self, actor: &str) -> Result<()> {
        let author = Author { actor: actor.into(), reason: format!("its parent {} has ended", self.id) };
        self.each_child(|child| match child.order.cancelling {
            Some(_) => Ok(()),
            None => child.decide(OrderStatus::Cancelled, &author),
        })
    }

    fn hear_of_children(&mut self, task_id: &TaskId) -> Result<()> {
        if self.order.is_finished() || self.order.all_tasks_succeeded() {
            return self
                .db
                .execute("UPDATE children SET position = 0 WHERE order_id = ?1 AND position > 0", params![self.id]);
        }
        self.wake(task_id)
    }
}

fn is_due(db: &mut dyn Connection, parent: &OrderId, task: &Task) -> Result<bool> {
    if task.status != TaskStatus::Waiting {
        return Ok(task.status.is_terminal());
    }
    let last_ran = task.updated_at - task.heartbeat_at.unwrap_or(task.updated_at);
    Ok(!has_one_under_way(db, parent)? || db.now()? - task.updated_at >= (last_ran * RESTRAINT).min(LONGEST_RESTRAINT))
}

impl Store {
    /// The calls of a task whose children have ended: each one's position, and its child.
    pub fn ended_children(&self, parent: &OrderId, task_id: &TaskId) -> Result<Vec<(u64, OrderId)>> {
        let sql = "SELECT position, child_id FROM children \
                   WHERE order_id = ?1 AND task_id = ?2 AND position > 0 AND state <> 'under_way'";
        let rows = self.read(|db| db.query(sql, params![parent, task_id]))?;
        Ok(rows.iter().map(|row| (row.count(0), row.text(1).into())).collect())
    }

    /// Those that have news of their children.
    pub(super) fn wake_parents(&self) -> Result<()> {
        let sql = "SELECT DISTINCT order_id, task_id FROM children WHERE position > 0 AND state <> 'under_way'";
        for row in self.read(|db| db.query(sql, &[]))? {
            let (parent, task_id) = (&row.text(0).into(), &row.text(1).into());
            if self.read(|db| queries::task(db, parent, task_id).and_then(|task| is_due(db, parent, &task)))? {
                self.write_syncing(Syncing::Later, |db| {
                    LockedOrder::apply(db, parent, |order| order.hear_of_children(task_id))
                })?;
            }
        }
        Ok(())
    }

    /// For a parent that has just begun to wait, or a child that has just ended. Of two that race, one sees both commits.
    pub(super) fn wake_if_all_have_ended(&self, order: &Order) -> Result<()> {
        let sql = "SELECT 1 FROM children AS own WHERE job = ?1 \
                   AND NOT EXISTS (SELECT 1 FROM children WHERE order_id = own.order_id AND state = 'under_way')";
        let job = order.job.as_ref().map(JobKey::as_str);
        let is_last = order.parent.is_some() && self.read(|db| db.first(sql, params![job]))?.is_some();
        if is_last || order.has_children() { self.wake_parents() } else { Ok(()) }
    }

    pub fn child_counts(&self, order: &Order) -> Result<Option<ChildCounts>> {
        self.read(|db| queries::child_counts(db, order))
    }

    /// Up to `most` of them: those that failed or were cancelled, then those under way, then the rest.
    pub fn children(&self, parent: &OrderId, most: u64) -> Result<Vec<Order>> {
        let sql = "SELECT (SELECT facts FROM orders WHERE id = child_id) FROM children \
                   WHERE order_id = ?1 AND state = ?2 ORDER BY child_id LIMIT ?3";
        let mut found: Vec<Order> = Vec::new();
        for state in [ChildState::Failed, ChildState::Cancelled, ChildState::UnderWay, ChildState::Succeeded] {
            found.extend(self.read(|db| db.states(sql, params![parent, state.name(), most - found.len() as u64]))?);
        }
        Ok(found)
    }

    /// The orders below a root that are blocked, are paused, or wait for an approval or a signal: `most` of each.
    pub fn stalled_in_family(&self, source: &str, most: u64) -> Result<Vec<Order>> {
        let stopped =
            "SELECT facts FROM orders WHERE in_need = 1 AND status IN ('blocked', 'paused') AND source = ?1 LIMIT ?2";
        let waiting = "SELECT facts FROM tasks JOIN orders ON id = order_id \
                       WHERE awaits IN ('approval', 'signal') AND source = ?1 LIMIT ?2";
        self.read(|db| {
            Ok([db.states(stopped, params![source, most])?, db.states(waiting, params![source, most])?].concat())
        })
    }

    /// Whether an order below a root is running, is ready, or will be with no person's word.
    pub fn is_family_at_work(&self, source: &str) -> Result<bool> {
        let sql = "SELECT 1 WHERE EXISTS (SELECT 1 FROM orders WHERE ready_at IS NOT NULL AND source = ?1) \
                   OR EXISTS (SELECT 1 FROM tasks JOIN orders ON id = order_id WHERE tasks.status = 'running' AND source = ?1)";
        Ok(self.read(|db| db.first(sql, params![source]))?.is_some())
    }
}
