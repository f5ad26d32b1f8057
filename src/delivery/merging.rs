//! Merge and rollback. Each records its move of the checkout before it writes a file, and after a kill goes on with it.

use serde_json::json;

use super::Delivery;
use crate::{
    domain::{
        Code, Result, TreeId, WorktreeRemedy,
        delivery::{self, Move},
        lifecycle::Change,
        order::{Artifact, Author},
        status::OrderStatus,
    },
    os::crash,
    workspace::Checkout,
};

impl Delivery<'_> {
    pub fn merge(&self, actor: &str) -> Result<()> {
        let checkout = Checkout::open(&self.trees)?;
        let worktrees = self.current()?;
        let is_under_way =
            self.store.order(&self.order_id)?.status == OrderStatus::Merging && worktrees.rollback.is_none();
        let step = match worktrees.merge {
            Some(step) if is_under_way => step,
            _ => {
                self.store.require(&self.order_id, Change::require_mergeable)?;
                let step =
                    self.move_for(&checkout, &worktrees.baseline, &worktrees.tree).map_err(|error| {
                        match error.code {
                            Code::Conflict => error.remedy(WorktreeRemedy::UseBranch(self.order_id.clone())),
                            _ => error,
                        }
                    })?;
                let packs = self.trees.pack_both_ways(&worktrees.baseline, &step)?;
                self.store.deliver(&self.order_id, &packs, None, actor, |order, _| {
                    order.begin_merge(&worktrees.tree, &step, actor)
                })?;
                step
            }
        };
        self.carry_out(&checkout, &step)?;
        let facts = json!({
            "candidate_artifact_id": worktrees.candidate.map(|candidate| candidate.artifact_id),
            "pre_merge_tree": step.from,
            "post_merge_tree": step.to,
            "files": self.trees.changed_files(&step.from, &step.to)?,
        });
        self.store.deliver(&self.order_id, &[], Some(&Artifact::new("merge_result", facts)), actor, |order, _| {
            order.end_merge(actor)
        })
    }

    /// Commits the patch alone on the commit at which the order began. `test` is given a tree that lacks uncommitted
    /// changes, and so is not the one that was checked.
    pub fn merge_to_branch(&self, branch: &str, actor: &str, test: impl FnOnce(&TreeId) -> Result<()>) -> Result<()> {
        self.store.require(&self.order_id, Change::require_mergeable)?;
        let worktrees = self.current()?;
        let parent = worktrees.base_commit.as_deref();
        let committed = self.trees.tree_of(parent)?;
        let merged = self.trees.merge(&worktrees.baseline, &committed, &worktrees.tree)?;
        if !merged.conflicts.is_empty() {
            let conflict = delivery::conflict("the patch builds on changes that were not committed", &merged.conflicts);
            return Err(conflict.remedy(WorktreeRemedy::MergeIntoCheckout(self.order_id.clone())));
        }
        if merged.tree != worktrees.tree {
            test(&merged.tree)?;
        }
        let message = format!("{}\n\nWork-Order: {}", self.store.order(&self.order_id)?.goal.trim(), self.order_id);
        let commit = self.trees.commit_to_branch(branch, &merged.tree, parent, &message)?;
        crash::point("branch-made");
        let facts =
            json!({ "branch": branch, "commit": commit, "files": self.trees.changed_files(&committed, &merged.tree)? });
        self.store.deliver(&self.order_id, &[], Some(&Artifact::new("merge_result", facts)), actor, |order, _| {
            order.end_on_branch(&worktrees.tree, branch, actor)
        })
    }

    pub fn roll_back(&self, author: &Author) -> Result<()> {
        let actor = &author.actor;
        let checkout = Checkout::open(&self.trees)?;
        self.store.require(&self.order_id, Change::require_merged)?;
        let worktrees = self.current()?;
        let step = match (worktrees.rollback, worktrees.merge) {
            (Some(step), _) => step,
            (None, Some(merge)) => {
                let mut step = self.move_for(&checkout, &merge.to, &merge.from)?;
                step.modes.extend(merge.modes);
                let packs = self.trees.pack_both_ways(&merge.to, &step)?;
                self.store
                    .deliver(&self.order_id, &packs, None, actor, |order, _| order.begin_rollback(&step, actor))?;
                step
            }
            (None, None) => return Err(crate::domain::Error::damaged("a merged order has no record of its merge")),
        };
        self.carry_out(&checkout, &step)?;
        let artifacts = self.store.snapshot(&self.order_id)?.artifacts;
        let facts = json!({
            "merge_result_id": artifacts.iter().rfind(|artifact| artifact.kind == "merge_result").map(|artifact| &artifact.artifact_id),
            "restored_tree": step.to,
            "files": self.trees.changed_files(&step.from, &step.to)?,
        });
        self.store.deliver(&self.order_id, &[], Some(&Artifact::new("rollback_result", facts)), actor, |order, _| {
            order.end_rollback(author)
        })
    }

    /// From the checkout as it is, to that with the change from `base` to `wanted` made in it.
    fn move_for(&self, checkout: &Checkout, base: &TreeId, wanted: &TreeId) -> Result<Move> {
        let from = checkout.tree(base)?;
        let merged = self.trees.merge(base, &from, wanted)?;
        self.require_none_in_the_way(&merged.conflicts)?;
        let mut step = Move::new(from, merged.tree);
        step.modes = checkout.modes(&step)?;
        self.require_none_in_the_way(&checkout.plan(&step)?.obstacles)?;
        Ok(step)
    }

    fn carry_out(&self, checkout: &Checkout, step: &Move) -> Result<()> {
        let plan = checkout.plan(step)?;
        self.require_none_in_the_way(&plan.obstacles)?;
        plan.carry_out()
    }

    fn require_none_in_the_way(&self, files: &[String]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        Err(delivery::conflict("the patch conflicts with changes in the checkout", files)
            .remedy(WorktreeRemedy::ClearCheckout(self.order_id.clone())))
    }
}
