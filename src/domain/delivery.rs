//! An order's trees, as the store holds them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Cause, Code, Error, TreeId, named_enum, text};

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
    /// Whether it conflicted with the checkout then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_conflicts: bool,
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
