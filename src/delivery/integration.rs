//! The order's own worktree, where acceptance tests run and where a person can mend the patch.

use std::{fs, path::PathBuf};

use super::{Delivery, INTEGRATION_FOLDER, patch};
use crate::{
    domain::{
        Error, Result, TreeId, WorktreeRemedy,
        delivery::{self, Contents, Move},
    },
    store::TreeChange,
    workspace::Worktree,
};

pub struct Integration {
    pub(super) worktree: Worktree,
    pub(super) tree: TreeId,
    pub root: PathBuf,
}

impl Delivery<'_> {
    /// Takes a person's changes there into the order's tree, and then makes the folder equal to that tree.
    pub fn integration(&self, actor: &str) -> Result<Integration> {
        let worktree = Worktree::open(&self.trees, INTEGRATION_FOLDER)?;
        let mut contents = Contents::of(self.current()?.tree);
        if let Some(shown) = fs::read_to_string(shown_file(&worktree)).ok()
            && worktree.exists()
        {
            let shown = shown.into();
            let (found, _) = worktree.contents(&shown)?;
            while found.tree != shown && !self.try_to_adopt(&shown, &found.tree, actor)? {}
            contents = Contents { tree: self.current()?.tree, ..found };
        }
        let integration =
            Integration { root: worktree.dir.join(self.subfolder()), tree: contents.tree.clone(), worktree };
        integration.forget_shown();
        let missing = self.trees.gather_untracked()?;
        if !missing.is_empty() {
            tracing::warn!("{}", super::left_behind(&missing));
        }
        integration.worktree.restore(&contents)?;
        let worktrees = self.current()?;
        integration.worktree.show_to_git(&worktrees.baseline, worktrees.base_commit.as_deref())?;
        integration.note_shown()?;
        Ok(integration)
    }

    /// Like `integration`, but it spares a large checkout where nobody has been shown one.
    pub fn adopt_edits(&self, actor: &str) -> Result<()> {
        if self.trees.home.join(INTEGRATION_FOLDER).exists() { self.integration(actor).map(drop) } else { Ok(()) }
    }

    fn try_to_adopt(&self, shown: &TreeId, edited: &TreeId, actor: &str) -> Result<bool> {
        let from = self.current()?.tree;
        let merged = self.trees.merge(shown, &from, edited)?;
        if !merged.conflicts.is_empty() {
            let what =
                format!("the changes in {} conflict with a task's", self.trees.home.join(INTEGRATION_FOLDER).display());
            return Err(delivery::conflict(&what, &merged.conflicts)
                .remedy(WorktreeRemedy::ClearCheckout(self.order_id.clone())));
        }
        let step = Move::new(from, merged.tree);
        let files = self.trees.changed_files(&step.from, &step.to)?;
        let edit = patch::artifact(
            "manual_edit",
            &self.trees.patch(&step.from, &step.to)?,
            &serde_json::json!({ "files": files }),
        );
        self.store.amend_tree(
            &self.order_id,
            &TreeChange { pack: self.trees.pack(&step)?, step, artifacts: vec![edit] },
            actor,
        )
    }
}

/// It names the tree that we left in the folder. Without it, nothing there counts as a person's change.
fn shown_file(worktree: &Worktree) -> PathBuf {
    worktree.dir.with_extension("shown")
}

impl Integration {
    /// Runs `work`, and then takes back what it did to the tree.
    pub fn discarding_changes<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        self.forget_shown();
        let outcome = work();
        let (found, _) = self.worktree.contents(&self.tree)?;
        self.worktree.restore(&Contents { tree: self.tree.clone(), ..found })?;
        self.note_shown().map(|()| outcome)
    }

    fn forget_shown(&self) {
        let _ = fs::remove_file(shown_file(&self.worktree));
    }

    fn note_shown(&self) -> Result<()> {
        let file = shown_file(&self.worktree);
        crate::os::files::replace_private(&file, self.tree.as_bytes())
            .map(drop)
            .map_err(|cause| Error::io("write", &file, cause))
    }
}
