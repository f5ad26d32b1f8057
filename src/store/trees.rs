//! An order's trees: the packs that carry them between machines, and the steps of its delivery.

use super::{Blob, Store, locked_order::LockedOrder, sql::NO_TASK};
use crate::domain::{
    Error, OrderId, Result, TaskId,
    delivery::{Isolation, Move, Pack, TreeRecord, Worktrees},
    lifecycle::Change,
    order::Artifact,
    task::Lease,
    text::to_json,
};

/// A new tree for an order, with all that must be stored beside it.
pub struct TreeChange {
    pub step: Move,
    pub pack: Option<Pack>,
    pub artifacts: Vec<Artifact>,
}

impl LockedOrder<'_> {
    fn put_packs<'p>(&mut self, packs: impl IntoIterator<Item = &'p Pack>) -> Result<()> {
        packs.into_iter().try_for_each(|pack| self.put_blob(NO_TASK, Blob::Pack(&pack.name), &pack.data))
    }

    pub(super) fn put_tree(&mut self, task_id: &TaskId, record: &TreeRecord, packs: &[Pack]) -> Result<()> {
        self.put_packs(packs)?;
        self.put_blob(task_id, Blob::Tree, to_json(record).as_bytes())
    }

    fn apply_tree_change(&mut self, change: &TreeChange, actor: &str) -> Result<bool> {
        if !self.advance_tree(&change.step)? {
            return Ok(false);
        }
        self.put_packs(&change.pack)?;
        for artifact in &change.artifacts {
            self.add_artifact(artifact.clone(), actor)?;
        }
        Ok(true)
    }
}

impl Store {
    /// The first task to get here decides the order's baseline.
    pub fn begin_worktrees(
        &self,
        lease: &Lease,
        proposed: &Worktrees,
        pack: Option<&Pack>,
        artifact: &Artifact,
    ) -> Result<()> {
        self.change(&lease.order_id, |order| {
            order.held_task(lease)?;
            if order.order.worktrees.is_none() {
                order.order.worktrees = Some(proposed.clone());
                order.put_packs(pack)?;
                order.add_artifact(artifact.clone(), &lease.worker_id)?;
            }
            Ok(())
        })
    }

    pub fn record_tree(
        &self,
        lease: &Lease,
        record: &TreeRecord,
        packs: &[Pack],
        artifacts: &[Artifact],
    ) -> Result<()> {
        self.change(&lease.order_id, |order| {
            let mut task = order.held_task(lease)?;
            task.isolation = Some(Isolation::Worktree);
            order.save_task(&task)?;
            for artifact in artifacts {
                order.add_artifact(artifact.clone(), &lease.worker_id)?;
            }
            order.put_tree(&task.id, record, packs)
        })
    }

    pub fn tree_record(&self, order_id: &OrderId, task_id: &TaskId) -> Result<Option<TreeRecord>> {
        self.json_blob(order_id, task_id, Blob::Tree)?.map(|stored| stored.read()).transpose()
    }

    /// Joins a task's changes to the order's tree. False if another task's joined it first.
    pub fn integrate(&self, lease: &Lease, change: &TreeChange) -> Result<bool> {
        self.change(&lease.order_id, |order| {
            let mut task = order.held_task(lease)?;
            task.is_integrated = order.apply_tree_change(change, &lease.worker_id)?;
            order.save_task(&task)?;
            Ok(task.is_integrated)
        })
    }

    /// The same for a person's changes.
    pub fn amend_tree(&self, order_id: &OrderId, change: &TreeChange, actor: &str) -> Result<bool> {
        self.change(order_id, |order| order.apply_tree_change(change, actor))
    }

    /// One transition of the delivery, which is told of the artifact that is stored with it.
    pub fn deliver(
        &self,
        order_id: &OrderId,
        packs: &[Pack],
        artifact: Option<&Artifact>,
        actor: &str,
        transition: impl Fn(&mut Change, Option<&Artifact>) -> Result<()>,
    ) -> Result<()> {
        self.change(order_id, |order| {
            order.put_packs(packs)?;
            let stored = artifact.map(|artifact| order.add_artifact(artifact.clone(), actor)).transpose()?;
            transition(order, stored.as_ref())
        })
    }

    /// Refuses as the transition would, before the work for it is done.
    pub fn require(&self, order_id: &OrderId, condition: impl Fn(&Change) -> Result<()>) -> Result<()> {
        self.change(order_id, |order| condition(order))
    }

    pub fn pack_names(&self, order_id: &OrderId) -> Result<Vec<String>> {
        let sql = "SELECT substr(name, 6) FROM blobs WHERE order_id = ?1 AND task_id = ?2 AND name LIKE 'pack:%'";
        self.read(|db| db.texts(sql, params![order_id, NO_TASK]))
    }

    pub fn pack(&self, order_id: &OrderId, name: String) -> Result<Pack> {
        let stored = self.blob(order_id, &NO_TASK.into(), Blob::Pack(&name))?.filter(|stored| stored.intact);
        let stored = stored
            .ok_or_else(|| Error::damaged(&format!("the pack {name} of {order_id} does not match its digest")))?;
        Ok(Pack { name, data: stored.data })
    }
}
