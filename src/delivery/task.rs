//! One task's worktree: making it or putting it back, and joining what it holds to the order's tree.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Serialize;

use super::{Delivery, patch, setup::Furnishing};
use crate::{
    domain::{
        Cause, Code, Error, OrderRemedy, Result, TreeId, WorktreeRemedy,
        call::INHERITED,
        delivery::{self, Contents, Move, TreeRecord, Worktrees},
        order::Artifact,
        text,
    },
    driver::HeldTask,
    os::{self, crash},
    store::TreeChange,
    tools::{Shell, Toolbox},
    workspace::{Checkout, Merged, TaskTree, Worktree},
};

/// More of a diff would crowd out the review. The reviewer can read the files themselves.
const LONGEST_DIFF: usize = 100_000;

pub struct Workplace<'a> {
    held: HeldTask<'a>,
    delivery: Delivery<'a>,
    worktrees: Worktrees,
    pub tree: Arc<TaskTree>,
}

#[derive(Serialize)]
struct WorkspaceFacts<'a> {
    isolation: &'static str,
    scope: &'static str,
    base_commit: &'a str,
    baseline_tree: &'a TreeId,
    source_tree: &'a TreeId,
    workspace_id: &'a str,
}

#[derive(Serialize)]
struct IntegrationFacts<'a> {
    files: Vec<String>,
    conflicts: &'a [String],
    concurrent_paths: Vec<String>,
    baseline_tree: &'a TreeId,
    candidate_tree: &'a TreeId,
    pre_integration_tree: &'a TreeId,
    post_integration_tree: &'a TreeId,
    apply_error: &'static str,
}

impl Delivery<'_> {
    fn workspace_artifact(&self, worktrees: &Worktrees, scope: &'static str, folder: &str, start: &TreeId) -> Artifact {
        let facts = WorkspaceFacts {
            isolation: "worktree",
            scope,
            base_commit: worktrees.base_commit.as_deref().unwrap_or(""),
            baseline_tree: start,
            source_tree: &worktrees.baseline,
            workspace_id: folder,
        };
        Artifact {
            path: self.trees.home.join(folder).display().to_string(),
            ..Artifact::new("workspace", text::to_value(&facts))
        }
    }

    /// Takes the checkout as it is, uncommitted changes included, for the order's baseline.
    fn begin(&self, held: HeldTask) -> Result<()> {
        let base_commit = self.trees.head()?;
        let committed = self.trees.tree_of(base_commit.as_deref())?;
        let baseline = Checkout::open(&self.trees)?.tree(&committed)?;
        if !self.trees.has_folder(&baseline, self.subfolder())? {
            let message = format!(
                "git tracks no file in {} and would track none, so a worktree would lack it",
                self.repo.display()
            );
            return Err(Error::new(Code::InvalidState, message).remedy(OrderRemedy::WaiveIsolation));
        }
        for submodule in self.trees.submodules(&baseline)? {
            tracing::warn!("the submodule {submodule} is an empty folder in worktrees, and cannot be changed there");
        }
        let pack = self.trees.pack_baseline(&Move::new(committed, baseline.clone()))?;
        let worktrees = Worktrees::begun(base_commit, baseline);
        let artifact =
            self.workspace_artifact(&worktrees, "work-order", super::INTEGRATION_FOLDER, &worktrees.baseline);
        self.store.begin_worktrees(&held.claimed.lease, &worktrees, pack.as_ref(), &artifact)
    }

    /// A worker that was paused past its lease may still be at work in the usual folder.
    fn free_worktree(&self, held: HeldTask, usual: &str) -> Result<(Worktree, String)> {
        if let Some(worktree) = Worktree::open_if_free(&self.trees, usual)? {
            return Ok((worktree, usual.to_owned()));
        }
        let task = &held.claimed.task;
        let folder = format!("{usual}+{}", task.claims);
        Ok((Worktree::open(&self.trees, &folder)?, folder))
    }
}

impl<'a> Workplace<'a> {
    /// The task's worktree, as it was when its last call was committed.
    pub fn open(held: HeldTask<'a>, repo: &Path) -> Result<Self> {
        let store = held.store;
        let order_id = &held.claimed.order.id;
        let task = &held.claimed.task;
        let delivery = Delivery::unchecked(store, order_id, repo)?;
        if held.claimed.order.worktrees.is_none() {
            delivery.begin(held)?;
        }
        let stored = store.tree_record(order_id, &task.id)?.filter(|record| record.review == task.earlier_reviews);
        let worktrees = delivery.current()?;
        let missing = delivery.trees.gather_untracked()?;
        if !missing.is_empty() && !is_accepted(held, &worktrees.baseline) {
            let block = Error::new(Code::Drift, super::left_behind(&missing));
            return Err(awaiting_word(block, &worktrees.baseline, missing)
                .remedy(WorktreeRemedy::CopyUntracked(order_id.clone())));
        }
        let is_new = stored.is_none();
        let mut record = stored.unwrap_or_else(|| TreeRecord {
            // With a dot, it could be taken for another task's lock or index.
            folder: format!("task-{}", task.id.replace('.', "_")),
            start: worktrees.tree.clone(),
            contents: Contents::of(worktrees.tree.clone()),
            unrecorded_writes: 0,
            conflicts: Vec::new(),
            review: task.earlier_reviews,
        });
        let (worktree, folder) = delivery.free_worktree(held, &record.folder)?;
        record.folder = folder;
        let artifact = is_new.then(|| Artifact {
            task_id: Some(task.id.clone()),
            ..delivery.workspace_artifact(&worktrees, "task", &record.folder, &record.start)
        });

        // The folder is ahead of the record where a person resolved a conflict, or said that a lost call happened.
        let unrecorded_writes = unrecorded_writes(held)?;
        let is_ahead = !record.conflicts.is_empty() || unrecorded_writes > record.unrecorded_writes;
        let mut packs = Vec::new();
        if is_ahead && worktree.exists() {
            require_resolved(held, &worktree, &record)?;
            let (contents, pack) = worktree.contents(&record.contents.tree)?;
            record.contents = contents;
            packs.extend(pack);
        } else {
            if is_ahead && record.conflicts.is_empty() {
                tracing::warn!(
                    "what a reconciled call of task {} wrote is on another machine, and is left out",
                    task.id
                );
            }
            worktree.restore(&record.contents)?;
            worktree.show_to_git(&record.start, worktrees.base_commit.as_deref())?;
            require_resolved(held, &worktree, &record)?;
        }
        record.conflicts.clear();
        record.unrecorded_writes = unrecorded_writes;
        store.record_tree(&held.claimed.lease, &record, &packs, artifact.as_slice())?;
        Ok(Self { held, delivery, worktrees, tree: TaskTree { worktree, record: record.into() }.into() })
    }

    /// The order's repository, inside the worktree.
    pub fn root(&self) -> PathBuf {
        self.tree.worktree.dir.join(self.delivery.subfolder())
    }

    /// Gives the worktree what the project needs besides its tree, and returns the shell to work there with.
    pub fn furnish(&self, tools: &Toolbox, is_for_a_model: bool) -> Result<Shell> {
        let tree = os::lock(&self.tree.record).contents.tree.clone();
        let order = &self.held.claimed.order;
        let furnishing =
            Furnishing { order, setup: order.setup.as_ref(), tools, is_for_a_model, watch: &self.held.stop.watch() };
        furnishing.furnish(&self.tree.worktree, &tree, &self.delivery.repo)
    }

    pub fn has_changed_files(&self) -> bool {
        let record = os::lock(&self.tree.record);
        record.contents.tree != record.start
    }

    /// What the tasks before this one changed.
    pub fn diff_so_far(&self) -> Result<String> {
        let mut diff =
            self.delivery.trees.readable_patch(&self.worktrees.baseline, &os::lock(&self.tree.record).start)?;
        if text::cut(&mut diff, LONGEST_DIFF) {
            diff += "\n[The rest is left out. Read the files.]";
        }
        Ok(diff)
    }

    /// Joins the changes of a task that has done its work. What a block leaves as evidence goes to `kept`.
    pub fn finish(&self, may_write: bool, kept: &mut Vec<Artifact>) -> Result<()> {
        if self.held.claimed.task.is_integrated {
            return Ok(());
        }
        let (record, pack) = self.tree.capture()?;
        if let Some(pack) = pack {
            self.held.store.record_tree(&self.held.claimed.lease, &record, &[pack], &[])?;
        }
        if !may_write {
            return self.require_unchanged(&record, kept);
        }
        self.require_no_nested_repository(&record)?;
        if let Some(folder) = self.tree.worktree.keep_outputs(&record.contents.ignored)? {
            tracing::warn!("what git ignores is not in the patch, and is kept in {}", folder.display());
            kept.push(Artifact {
                path: folder.display().to_string(),
                ..Artifact::new("ignored_files", serde_json::json!({}))
            });
        }
        while record.contents.tree != record.start && !self.try_to_integrate(&record, kept)? {}
        crash::point("integrated");
        Ok(())
    }

    fn require_unchanged(
        &self,
        TreeRecord { start, contents, .. }: &TreeRecord,
        kept: &mut Vec<Artifact>,
    ) -> Result<()> {
        let files = self.delivery.trees.changed_files(start, &contents.tree)?;
        if files.is_empty() || is_accepted(self.held, &contents.tree) {
            return Ok(());
        }
        let task = &self.held.claimed.task;
        let message =
            format!("task {} ({}) may not write, and it changed: {}", task.id, task.role, text::list_some(&files, 20));
        let patch = self.delivery.trees.patch(start, &contents.tree)?;
        kept.push(patch::artifact(
            "workspace_violation",
            &patch,
            &serde_json::json!({ "role": task.role, "files": files }),
        ));
        Err(awaiting_word(Error::new(Code::PolicyDenied, message), &contents.tree, files)
            .remedy(WorktreeRemedy::DiscardChanges(self.delivery.order_id.clone())))
    }

    fn require_no_nested_repository(&self, record: &TreeRecord) -> Result<()> {
        let nested = self.tree.worktree.nested_repositories(&record.contents.tree)?;
        if nested.is_empty() || is_accepted(self.held, &record.contents.tree) {
            return Ok(());
        }
        let message = format!(
            "a patch cannot hold what is in a submodule or another repository: {}",
            text::list_some(&nested, 20)
        );
        Err(awaiting_word(Error::new(Code::InvalidState, message), &record.contents.tree, nested)
            .remedy(WorktreeRemedy::LeaveRepositoriesOut(self.delivery.order_id.clone())))
    }

    /// False if another task got there first.
    fn try_to_integrate(&self, record: &TreeRecord, kept: &mut Vec<Artifact>) -> Result<bool> {
        let trees = &self.delivery.trees;
        let own = &record.contents.tree;
        let before = self.delivery.current()?.tree;
        let merged = trees.merge(&record.start, &before, own)?;
        let facts = IntegrationFacts {
            files: trees.changed_files(&record.start, own)?,
            conflicts: &merged.conflicts,
            concurrent_paths: trees.changed_files(&record.start, &before)?,
            baseline_tree: &record.start,
            candidate_tree: own,
            pre_integration_tree: &before,
            post_integration_tree: if merged.conflicts.is_empty() { &merged.tree } else { &before },
            apply_error: "",
        };
        let patch = trees.patch(&record.start, own)?;
        let task_id = Some(self.held.claimed.task.id.clone());
        let artifacts = ["patch", "task_integration"]
            .map(|kind| Artifact { task_id: task_id.clone(), ..patch::artifact(kind, &patch, &facts) });
        let step = Move::new(before, merged.tree.clone());
        let change = TreeChange { pack: trees.pack(&step)?, step, artifacts: artifacts.into() };
        if merged.conflicts.is_empty() {
            return self.held.store.integrate(&self.held.claimed.lease, &change);
        }
        let block = self.leave_for_a_person(record, merged, &change)?;
        kept.extend(change.artifacts);
        Err(block)
    }

    /// The worktree gets both sides with markers, and from then on counts as begun from the other side.
    fn leave_for_a_person(
        &self,
        record: &TreeRecord,
        Merged { tree, conflicts }: Merged,
        change: &TreeChange,
    ) -> Result<Error> {
        let contents = Contents { tree, ..record.contents.clone() };
        let record = TreeRecord { start: change.step.from.clone(), contents, conflicts, ..record.clone() };
        // In this order, a kill between the two is undone by the next restore.
        self.tree.worktree.restore(&record.contents)?;
        self.tree.worktree.show_to_git(&record.start, self.worktrees.base_commit.as_deref())?;
        self.held.store.record_tree(&self.held.claimed.lease, &record, change.pack.as_slice(), &[])?;
        Ok(conflict(self.held, &self.tree.worktree, &record))
    }
}

fn unrecorded_writes(held: HeldTask) -> Result<usize> {
    let mut calls = held.store.call_outlines(&held.claimed.order.id, &held.claimed.task.id)?;
    calls.retain(|call| {
        let writes = call.terms.changes_any_file || !call.terms.changes.is_empty();
        let is_own = call.place.stream != INHERITED && call.progress.sendings() > 0;
        writes && is_own && call.outcome().is_some() && call.notes.workspace.is_none()
    });
    Ok(calls.len())
}

fn is_accepted(held: HeldTask, tree: &TreeId) -> bool {
    held.claimed.task.accepted_drift.iter().any(|accepted| **accepted == **tree)
}

/// Makes a block one that `resume --accept-drift` lifts, for exactly this tree.
fn awaiting_word(block: Error, tree: &TreeId, changed_paths: Vec<String>) -> Error {
    block.because(Cause::Drift { fingerprint: tree.to_string(), changed_paths })
}

fn conflict(held: HeldTask, worktree: &Worktree, record: &TreeRecord) -> Error {
    let error = delivery::conflict("Task patch conflicts during integration", &record.conflicts);
    awaiting_word(error, &record.contents.tree, record.conflicts.clone()).remedy(WorktreeRemedy::ResolveConflict {
        order: held.claimed.order.id.clone(),
        worktree: worktree.dir.clone(),
    })
}

/// A conflict in a binary file, or with a deletion, leaves no marker. So it always takes a person's word.
fn require_resolved(held: HeldTask, worktree: &Worktree, record: &TreeRecord) -> Result<()> {
    let has_marker = |name: &String| {
        fs::read(worktree.dir.join(name))
            .is_ok_and(|content| content.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<< ")))
    };
    let is_resolved = is_accepted(held, &record.contents.tree) && !record.conflicts.iter().any(has_marker);
    if record.conflicts.is_empty() || is_resolved { Ok(()) } else { Err(conflict(held, worktree, record)) }
}
