//! Work in worktrees, and its way to the user: tasks' trees, the order's patch, merge and rollback.
//!
//! The store holds the truth, as tree ids and packs. Every folder on a machine is a cache of that.

pub mod checks;
pub mod evidence;
mod integration;
mod merging;
mod patch;
mod setup;
mod task;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use self::{setup::Furnishing, task::Workplace};
use crate::{
    domain::{Error, OrderId, Result, delivery::Worktrees, order::Order, text},
    os::files,
    store::Store,
    workspace::Trees,
};

/// Of the order's own worktree.
const INTEGRATION_FOLDER: &str = "integration";

/// An order that has worktrees, with all of its trees at hand on this machine.
pub struct Delivery<'a> {
    store: &'a Store,
    order_id: OrderId,
    repo: PathBuf,
    trees: Arc<Trees>,
}

impl<'a> Delivery<'a> {
    /// `repo` is where this machine has the order's repository.
    pub fn open(store: &'a Store, order: &Order, repo: &Path) -> Result<Self> {
        let base_commit = order.require_worktrees()?.base_commit.as_deref();
        let delivery = Self::unchecked(store, &order.id, repo)?;
        delivery.trees.tree_of(base_commit)?;
        Ok(delivery)
    }

    fn unchecked(store: &'a Store, order_id: &OrderId, repo: &Path) -> Result<Self> {
        let trees = Trees::open(repo, order_id, &store.location().files())?.into();
        Ok(Self { store, order_id: order_id.clone(), repo: repo.to_owned(), trees })
    }

    /// The order's trees as they are now. This machine then has them, and any that a task recorded before.
    fn current(&self) -> Result<Worktrees> {
        let worktrees = self.store.order(&self.order_id)?.require_worktrees()?.clone();
        for name in self.store.pack_names(&self.order_id)? {
            if !self.trees.has_pack(&name) {
                self.trees.import(&self.store.pack(&self.order_id, name)?)?;
            }
        }
        self.trees.note_untracked(worktrees.base_commit.as_deref(), &worktrees.baseline)?;
        Ok(worktrees)
    }

    /// The order's repository may be a folder inside the checkout.
    fn subfolder(&self) -> &Path {
        self.repo.strip_prefix(&self.trees.checkout).expect("the checkout is an ancestor of the repository")
    }
}

fn left_behind(untracked: &[String]) -> String {
    format!("the order began with untracked files that this checkout lacks: {}", text::list_some(untracked, 10))
}

/// Removes all that this machine has of an order's worktrees, and names them.
pub fn remove_worktrees(repo: &Path, order_id: &OrderId) -> Result<Vec<PathBuf>> {
    let home = Trees::home_of(repo, order_id);
    let Ok(entries) = fs::read_dir(&home) else { return Ok(Vec::new()) };
    let mut worktrees: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(|path| path.join(".git").exists()).collect();
    worktrees.sort();
    files::remove_folder(&home).map_err(|cause| Error::io("remove", &home, cause))?;
    Ok(worktrees)
}
