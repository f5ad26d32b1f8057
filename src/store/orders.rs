//! Making orders and tasks, and deciding on them.

use serde_json::json;

use super::{
    Blob, Claimant, Claimed, Inherited, LockedOrder, Store, jobs, order_rows, queries,
    sql::{Connection, NO_TASK},
};
use crate::{
    domain::{
        Code, Error, OrderId, OrderRemedy, Result,
        order::{Amendment, Artifact, Author, Order},
        status::{OrderStatus, TaskStatus},
        task::{Program, Task},
        text::{self, to_json},
    },
    os,
};

#[derive(Clone, Default)]
pub struct NewTask {
    pub task: Task,
    pub program: Option<Program>,
    /// For a fork.
    pub inherited: Option<Inherited>,
}

#[derive(Default)]
pub struct NewOrder<'a> {
    /// An empty id is filled in.
    pub order: Order,
    pub tasks: Vec<NewTask>,
    pub queue: bool,
    pub key: Option<OrderKey>,
    /// A stopped order that this one takes the place of, with its event count when it was read.
    pub supersedes: Option<(OrderId, u64)>,
    /// Likewise, a run that stopped because it would have repeated that one.
    pub also_supersedes: Option<(OrderId, u64)>,
    /// An unfinished run that this one goes ahead in spite of.
    pub sets_aside: Option<OrderId>,
    /// Claims the first task in the same transaction, so that no worker gets there first.
    pub claimant: Option<&'a Claimant>,
    /// Who makes it, if no command does.
    pub actor: Option<String>,
}

impl NewOrder<'_> {
    /// Changes the order and its first task.
    pub fn amend(&mut self, amendment: &Amendment) {
        amendment.apply(&mut self.order, &mut self.tasks[0].task);
    }
}

/// A name that at most one order has at a time.
pub struct OrderKey {
    pub name: String,
    /// The order that is expected to have the name now.
    pub taken_from: Option<OrderId>,
}

pub enum Created {
    New(OrderId, Option<Box<Claimed>>),
    /// Another order has the key.
    Existing(OrderId),
}

/// `distinguisher` keeps its id apart from those of the same millisecond.
pub(super) fn create(db: &mut dyn Connection, new: &NewOrder, distinguisher: &str) -> Result<Created> {
    let mut order = new.order.clone();
    order.created_at = db.now()?;
    if order.id.is_empty() {
        order.id = text::timed_id("work", order.created_at, distinguisher).into();
    }
    // Read as late as can be: a sibling that is missed here can stop this run later. A fork has its parent's list.
    if order.run_name.is_some() && order.forked_from.is_none() {
        order.live_beside = jobs::runs_at_work(db, order.created_at)?;
    }
    let id = order.id.clone();
    if let Some(OrderKey { name, taken_from }) = &new.key {
        let sql = "INSERT INTO order_keys VALUES (?1, ?2) ON CONFLICT (name) \
                           DO UPDATE SET order_id = excluded.order_id WHERE order_keys.order_id = ?3 RETURNING 1";
        if db.first(sql, params![name, id, taken_from])?.is_none() {
            let holder: Vec<String> = db.texts("SELECT order_id FROM order_keys WHERE name = ?1", params![name])?;
            return Ok(Created::Existing(holder.concat().into()));
        }
    }
    if let (None, Some(job), Some((replaced, _))) = (&new.key, &order.job, &new.supersedes) {
        jobs::adopt(db, job, replaced, &id)?;
    }
    if let (Some(_), Some((replaced, _)), true) = (&order.forked_from, &new.supersedes, order.has_children()) {
        // They go on meanwhile, and the fork waits for each when it comes to its call.
        let sql = "UPDATE children SET order_id = ?2, position = 0 WHERE order_id = ?1";
        LockedOrder::apply(db, replaced, |parent| parent.db.execute(sql, params![replaced, id]))?;
    }
    for (old_id, seen_events) in new.supersedes.iter().chain(&new.also_supersedes) {
        LockedOrder::apply(db, old_id, |old| old.supersede(&id, *seen_events))?;
    }
    if let Some(other) = &new.sets_aside {
        LockedOrder::apply(db, other, |other| other.set_aside(&id))?;
    }
    if let Some(parent) = &order.forked_from {
        db.execute(
            "INSERT INTO scoped_values SELECT ?1, name, data FROM scoped_values WHERE scope = ?2",
            params![id, parent],
        )?;
        copy_trees_to_fork(db, parent, &id, &new.tasks)?;
        let sql = "INSERT INTO signals SELECT ?1, sequence, name, created_at, data FROM signals WHERE order_id = ?2";
        db.execute(sql, params![id, new.supersedes.as_ref().map_or(parent, |(last, _)| last)])?;
    }
    order_rows::insert(db, &order)?;
    if order.parent.is_some() && order.forked_from.is_some() {
        order_rows::note_child_state(db, &order)?;
    }
    if order.job.is_some() {
        db.execute("INSERT INTO open_runs VALUES (?1)", params![id])?;
    }
    let claimed = LockedOrder::apply(db, &id, |locked| {
        let actor = new.actor.as_deref().unwrap_or("cli");
        locked.emit("work.created", None, actor, json!({ "goal": order.goal, "status": "draft" }));
        new.tasks.iter().try_for_each(|task| locked.insert_task(task))?;
        if new.queue {
            locked.queue()?;
        }
        let (Some(claimant), Some(first)) = (new.claimant, new.tasks.first()) else { return Ok(None) };
        let task = locked.task(&first.task.id)?;
        locked.claim_task(task, claimant)
    })?;
    Ok(Created::New(id, claimed.map(Box::new)))
}

/// A forked program goes on from the files as its parent left them. A model's task starts over.
fn copy_trees_to_fork(db: &mut dyn Connection, parent: &OrderId, fork: &OrderId, tasks: &[NewTask]) -> Result<()> {
    let sql = "INSERT INTO blobs SELECT ?1, task_id, name, sha256, data FROM blobs WHERE order_id = ?2 AND task_id = ?3 AND name LIKE ?4";
    db.execute(sql, params![fork, parent, NO_TASK, "pack:%"])?;
    let mut programs = tasks.iter().filter(|new| new.program.is_some());
    programs.try_for_each(|new| db.execute(sql, params![fork, parent, new.task.id, "tree"]))
}

impl Store {
    pub fn create(&self, new: &NewOrder) -> Result<Created> {
        let distinguisher = os::random_hex(12);
        let syncing = new.claimant.map_or(super::Syncing::Now, Claimant::syncing);
        self.write_syncing(syncing, |db| create(db, new, &distinguisher))
    }

    pub fn add_task(&self, order_id: &OrderId, new: &NewTask) -> Result<()> {
        self.change(order_id, |order| order.insert_task(new))
    }

    pub fn queue(&self, order_id: &OrderId) -> Result<()> {
        self.change(order_id, |order| order.queue())
    }

    pub fn decide(&self, order_id: &OrderId, verdict: OrderStatus, author: &Author) -> Result<()> {
        self.change(order_id, |order| order.decide_for_all(verdict, author))
    }

    pub fn pause(&self, order_id: &OrderId, author: &Author) -> Result<()> {
        self.change(order_id, |order| order.pause_all(author))
    }

    pub fn cancel_with_cleanup(&self, order_id: &OrderId, author: &Author) -> Result<()> {
        self.change(order_id, |order| order.clean_up_all(author))
    }

    pub fn add_artifact(&self, order_id: &OrderId, artifact: &Artifact, actor: &str) -> Result<Artifact> {
        self.change(order_id, |order| {
            if let Some(task_id) = &artifact.task_id {
                order.task(task_id)?;
            }
            order.add_artifact(artifact.clone(), actor)
        })
    }

    /// Records acceptance tests that have run: one artifact each, and the commands that failed.
    pub fn record_checks(&self, order_id: &OrderId, results: &[Artifact], failed: &[String]) -> Result<()> {
        self.change(order_id, |order| {
            for result in results {
                order.add_artifact(result.clone(), "checks")?;
            }
            order.record_checks(failed)
        })
    }

    pub fn mark_delivered(&self, order_id: &OrderId) -> Result<()> {
        if let Some(name) = self.order(order_id)?.run_name {
            os::witness::Witness::forget(&name);
        }
        self.change(order_id, |order| {
            if !std::mem::replace(&mut order.order.delivered, true) {
                order.emit("work.delivered", None, "cli", json!({}));
            }
            Ok(())
        })
    }
}

impl LockedOrder<'_> {
    /// It reaches the children of an order that has ended already, as by their sibling's failure.
    fn decide_for_all(&mut self, verdict: OrderStatus, author: &Author) -> Result<()> {
        self.decide(verdict, author)?;
        if verdict == OrderStatus::Accepted {
            Ok(())
        } else {
            self.each_child(|child| child.decide_for_all(OrderStatus::Cancelled, author))
        }
    }

    fn pause_all(&mut self, author: &Author) -> Result<()> {
        self.pause(author)?;
        self.reconsider();
        self.each_child(|child| child.pause_all(author))
    }

    fn clean_up_all(&mut self, author: &Author) -> Result<()> {
        self.each_child(|child| child.clean_up_all(author))?;
        let mut tasks = queries::tasks(self.db, &self.id)?;
        tasks.retain(|task| !task.status.is_terminal());
        self.cancel_with_cleanup(&mut tasks, author)?;
        tasks.iter().try_for_each(|task| self.save_task(task))
    }

    fn insert_task(&mut self, new: &NewTask) -> Result<()> {
        let mut task = new.task.clone();
        let mut seen = std::collections::HashSet::new();
        task.dependencies.retain(|needed| seen.insert(needed.clone()));
        self.add_task(&mut task)?;
        let remedy = OrderRemedy::SeeTasks(self.id.clone());
        let invalid = |message: String| Error::new(Code::InvalidInput, message).remedy(remedy.clone());
        let exists = "SELECT task_id FROM tasks WHERE order_id = ?1 AND task_id = ?2";
        if self.db.first(exists, params![self.id, task.id])?.is_some() {
            return Err(invalid(format!("there is a task `{}` already", task.id)));
        }
        // A task depends only on tasks that were there before it, so no longer cycle can form.
        for needed in &task.dependencies {
            if *needed == task.id {
                return Err(invalid(format!("task `{needed}` cannot depend on itself: that is a cycle")));
            }
            if self.db.first(exists, params![self.id, needed])?.is_none() {
                let known = queries::tasks(self.db, &self.id)?;
                let known: Vec<_> = known.iter().map(|task| &*task.id).collect();
                return Err(invalid(text::unknown("dependency", needed, &known)));
            }
            self.add_dependency(needed, &task.id)?;
        }
        if let Some(program) = &new.program {
            task.program_id = Some(program.id.clone());
            self.put_blob(&task.id, Blob::Program(&program.id), to_json(&super::blobs::sealed(program)).as_bytes())?;
        }
        if let Some(inherited) = &new.inherited {
            self.inherit(&task.id, inherited)?;
        }
        self.save_task(&task)
    }

    fn supersede(&mut self, successor: &OrderId, seen_events: u64) -> Result<()> {
        if self.order.count(TaskStatus::Running) > 0 || self.order.event_count != seen_events {
            return Err(Error::new(Code::AlreadyRunning, format!("{} moved on in the meantime", self.id))
                .remedy(OrderRemedy::SeeStatus(self.id.clone())));
        }
        self.order.superseded_by = Some(successor.to_owned());
        self.close_run(false)?;
        // A fork has taken them over by now.
        self.cancel_children("sq")?;
        self.emit("work.superseded", None, "cli", json!({ "by": successor }));
        if self.order.all_tasks_succeeded() || self.order.status.is_terminal() {
            return Ok(());
        }
        self.decide(
            OrderStatus::Cancelled,
            &Author { actor: "sq".into(), reason: format!("superseded by {successor}") },
        )
    }

    /// It may be another job, so its own command still goes on with it. It may also be a mistake that `other` corrects,
    /// so no worker does.
    fn set_aside(&mut self, other: &OrderId) -> Result<()> {
        self.order.is_set_aside = true;
        self.emit("work.set_aside", None, "cli", json!({ "by": other }));
        for mut task in queries::tasks(self.db, &self.id)? {
            task.was_interrupted = matches!(task.status, TaskStatus::Pending | TaskStatus::Waiting);
            self.save_task(&task)?;
        }
        Ok(())
    }
}
