//! An order's trees, and their way into the user's checkout.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Cause, Code, Error, Remedy, Result, TreeId,
    lifecycle::Change,
    named_enum,
    order::{Author, Decision, Order},
    status::OrderStatus,
    text,
};

named_enum! {
    #[derive(Default)]
    Isolation { #[default] Auto = "auto", Worktree = "worktree", None = "none" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worktrees {
    /// `None` if the repository had no commit.
    pub base_commit: Option<String>,
    /// The checkout as it was, with its uncommitted changes.
    pub baseline: TreeId,
    /// With the changes of every task that has finished.
    pub tree: TreeId,
    pub candidate: Option<CandidateName>,
    /// Of the checkout, by the merge. It is recorded before the first file is written.
    pub merge: Option<Move>,
    /// Likewise.
    pub rollback: Option<Move>,
    /// Where the merge went, if not to the checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub from: TreeId,
    pub to: TreeId,
    /// For a move of the checkout: the modes that its files and folders had, which no tree holds.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub modes: BTreeMap<String, u32>,
}

impl Move {
    pub fn new(from: TreeId, to: TreeId) -> Self {
        Self { from, to, modes: BTreeMap::new() }
    }
}

/// The patch that `prepare` last made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CandidateName {
    pub artifact_id: String,
    pub digest: String,
}

/// The objects that one tree has and an earlier one lacks, in git's pack format.
#[derive(Debug, Clone)]
pub struct Pack {
    pub name: String,
    pub data: Vec<u8>,
}

/// A worktree at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub tree: TreeId,
    /// The files and folders that git ignores. They are not kept, and their names tell which ones came later.
    pub ignored: Vec<String>,
    /// No tree can hold these.
    pub empty_folders: Vec<String>,
}

impl Contents {
    pub fn of(tree: TreeId) -> Self {
        Self { tree, ignored: Vec::new(), empty_folders: Vec::new() }
    }
}

/// A task's worktree, as it is committed with the outcome of each call that may write.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TreeRecord {
    /// The worktree's name.
    pub folder: String,
    /// The order's tree when the task began.
    pub start: TreeId,
    pub contents: Contents,
    /// How many of the task's calls had written without leaving such a record, as a reconciled one does.
    pub unrecorded_writes: usize,
    /// The files with conflict markers, which a person has to resolve.
    pub conflicts: Vec<String>,
    /// `Task::earlier_reviews` when it began.
    pub review: u32,
}

impl Worktrees {
    pub fn begun(base_commit: Option<String>, baseline: TreeId) -> Self {
        Self {
            base_commit,
            tree: baseline.clone(),
            baseline,
            candidate: None,
            merge: None,
            rollback: None,
            branch: None,
        }
    }

    pub fn forked(&self) -> Self {
        Self { tree: self.tree.clone(), ..Self::begun(self.base_commit.clone(), self.baseline.clone()) }
    }

    pub fn has_changes(&self) -> bool {
        self.tree != self.baseline
    }
}

impl Order {
    pub fn require_worktrees(&self) -> Result<&Worktrees> {
        self.worktrees.as_ref().ok_or_else(|| {
            let message =
                format!("{} has no worktrees: its tasks have not begun, or work in the repository itself", self.id);
            Error::new(Code::InvalidState, message).remedy(Remedy::SeeStatus(self.id.clone()))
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

/// Whether a patch must fit the checkout. One that goes to a branch need not, and a merge looks again.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Required,
    Optional,
}

pub fn conflict(what: &str, files: &[String]) -> Error {
    Error::new(Code::Conflict, format!("{what}: {}", text::list_some(files, 50)))
        .because(Cause::Conflict(files.to_vec()))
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
            self.order.problem = Some(problem.remedy(Remedy::ClearCheckout(self.order.id.clone())));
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
                    .remedy(Remedy::Approve(id.clone())))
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
            return Err(Error::new(Code::InvalidState, message).remedy(Remedy::DeleteBranch(branch)));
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
