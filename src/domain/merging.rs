//! The steps by which an order's tree becomes a patch, is merged and is rolled back.

use serde_json::json;

use super::{
    Code, Error, OrderRemedy, Result, TreeId, WorktreeRemedy,
    delivery::{CandidateName, Fit, Move, Worktrees, conflict},
    lifecycle::Change,
    order::{Author, Decision, Order},
    status::OrderStatus,
};

impl Order {
    pub fn require_worktrees(&self) -> Result<&Worktrees> {
        self.worktrees.as_ref().ok_or_else(|| {
            let message =
                format!("{} has no worktrees: its tasks have not begun, or work in the repository itself", self.id);
            Error::new(Code::InvalidState, message).remedy(OrderRemedy::SeeStatus(self.id.clone()))
        })
    }

    /// Whether it holds changes that have been neither merged nor turned down.
    pub fn has_open_patch(&self) -> bool {
        self.worktrees.as_ref().is_some_and(Worktrees::has_changes) && !self.status.is_terminal()
    }

    pub fn awaits_checks(&self) -> bool {
        !self.acceptance_tests.is_empty() && !self.checks_passed
    }

    pub fn is_approved(&self) -> bool {
        self.decision.as_ref().is_some_and(|decision| decision.verdict == OrderStatus::Accepted)
    }
}

impl Change {
    fn worktrees(&mut self) -> Result<&mut Worktrees> {
        self.order.require_worktrees()?;
        Ok(self.order.worktrees.as_mut().expect("it has them"))
    }

    /// False if the order's tree is no longer `step.from`. No check or approval outlasts the tree that it was for.
    pub fn advance_tree(&mut self, step: &Move) -> Result<bool> {
        if self.order.status.is_terminal() || self.order.status == OrderStatus::Merging {
            return Err(self.refuse("change the files of"));
        }
        let worktrees = self.worktrees()?;
        if worktrees.tree != step.from {
            return Ok(false);
        }
        worktrees.tree = step.to.clone();
        worktrees.candidate = None;
        self.order.checks_passed = false;
        self.order.decision = None;
        if matches!(self.order.status, OrderStatus::Checking | OrderStatus::ReadyToMerge) {
            self.order.status = OrderStatus::Reviewing;
        }
        Ok(true)
    }

    /// `tree` is the one that the candidate was made of.
    pub fn offer(
        &mut self,
        candidate: CandidateName,
        tree: &TreeId,
        conflicts: &[String],
        fit: Fit,
        actor: &str,
    ) -> Result<()> {
        self.require_acceptable("prepare")?;
        if self.worktrees()?.tree != *tree {
            return Err(self.refuse("prepare an outdated tree of"));
        }
        self.order.metadata.insert("integration_candidate_id".into(), candidate.artifact_id.clone().into());
        let data = json!({ "artifact_id": candidate.artifact_id, "digest": candidate.digest, "conflicts": conflicts });
        self.order.metadata.insert("integration".into(), data.clone());
        self.worktrees()?.candidate = Some(candidate);
        if conflicts.is_empty() || fit == Fit::Optional {
            self.order.status = OrderStatus::ReadyToMerge;
            self.emit("work.ready_to_merge", None, actor, data);
        } else {
            let problem = conflict("the patch conflicts with changes in the checkout", conflicts);
            self.order.problem = Some(problem.remedy(WorktreeRemedy::ClearCheckout(self.order.id.clone())));
            self.order.status = OrderStatus::Blocked;
            self.order.decision = None;
            self.emit("merge.blocked", None, actor, data);
        }
        Ok(())
    }

    pub fn require_mergeable(&self) -> Result<()> {
        let id = &self.order.id;
        match self.order.status {
            OrderStatus::ReadyToMerge if self.order.is_approved() => Ok(()),
            OrderStatus::ReadyToMerge | OrderStatus::Reviewing | OrderStatus::Checking => {
                Err(Error::new(Code::InvalidState, format!("the patch of {id} is not approved"))
                    .remedy(WorktreeRemedy::Approve(id.clone())))
            }
            _ => Err(self.refuse("merge")),
        }
    }

    /// `tree` is the one that the move was planned for.
    pub fn begin_merge(&mut self, tree: &TreeId, step: &Move, actor: &str) -> Result<()> {
        self.require_mergeable()?;
        if self.worktrees()?.tree != *tree {
            return Err(self.refuse("merge an outdated tree of"));
        }
        self.worktrees()?.merge = Some(step.clone());
        self.order.status = OrderStatus::Merging;
        let intent = json!({ "pre_merge_tree": step.from, "expected_tree": step.to });
        self.order.metadata.insert("merge_intent".into(), intent.clone());
        self.emit("merge.started", None, actor, intent);
        Ok(())
    }

    pub fn end_merge(&mut self, actor: &str) -> Result<()> {
        if self.order.status != OrderStatus::Merging {
            return Err(self.refuse("merge"));
        }
        self.order.status = OrderStatus::Merged;
        self.emit("work.merged", None, actor, json!({}));
        Ok(())
    }

    /// `tree` is the one whose patch the branch has.
    pub fn end_on_branch(&mut self, tree: &TreeId, branch: &str, actor: &str) -> Result<()> {
        self.require_mergeable()?;
        if self.worktrees()?.tree != *tree {
            return Err(self.refuse("merge an outdated tree of"));
        }
        self.worktrees()?.branch = Some(branch.to_owned());
        self.order.status = OrderStatus::Merged;
        self.emit("work.merged", None, actor, json!({ "branch": branch }));
        Ok(())
    }

    pub fn require_merged(&self) -> Result<()> {
        if let Some(branch) = self.order.worktrees.as_ref().and_then(|worktrees| worktrees.branch.clone()) {
            let message = format!("{} went to the branch {branch}, and not into the checkout", self.order.id);
            return Err(Error::new(Code::InvalidState, message).remedy(WorktreeRemedy::DeleteBranch(branch)));
        }
        match self.order.status {
            OrderStatus::Merged | OrderStatus::Merging => Ok(()),
            _ => Err(self.refuse("roll back")),
        }
    }

    pub fn begin_rollback(&mut self, step: &Move, actor: &str) -> Result<()> {
        self.require_merged()?;
        self.worktrees()?.rollback = Some(step.clone());
        self.emit("rollback.started", None, actor, json!({ "restored_tree": step.to }));
        Ok(())
    }

    pub fn end_rollback(&mut self, Author { actor, reason }: &Author) -> Result<()> {
        self.require_merged()?;
        let verdict = OrderStatus::RolledBack;
        self.order.status = verdict;
        self.order.decision =
            Some(Decision { verdict, decided_at: self.now, actor: actor.clone(), reason: reason.clone() });
        self.emit("work.rolled_back", None, actor, json!({ "reason": reason }));
        Ok(())
    }
}
