use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::{OneOrder, views};
use crate::{
    cli::{
        Context, Exit,
        arguments::Signature,
        output::{self, Both},
    },
    delivery::{self, Delivery, checks::LONGEST_TEST},
    domain::{
        Code, Error, Result, TreeId, WorktreeRemedy,
        delivery::Fit,
        order::{Artifact, Order},
    },
    ops::review::{run_checks, with_edits},
    os::files,
    store::Store,
};

/// An order, and where this machine has its repository.
#[derive(Args)]
pub struct Located {
    #[command(flatten)]
    order: OneOrder,
    /// Where this machine has the order's repository
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
}

impl Located {
    pub fn open(&self, context: &Context) -> Result<(Store, Order, PathBuf)> {
        let (store, id) = self.order.open(context)?;
        let order = store.order(&id)?;
        let repo = self.repo.as_deref().map_or(Ok(order.repository.clone()), files::canonical_dir)?;
        let here = files::project_root()?;
        if order.worktrees.is_some() && self.repo.is_none() && here.join(".git").exists() && !repo.starts_with(&here) {
            tracing::warn!("{id} belongs to {}, and not to this checkout; for this one, add --repo .", repo.display());
        }
        Ok((store, order, repo))
    }
}

/// The worktree in which a person can mend what a reviewer or a check objects to. It is made when it is first named.
pub fn worktree_to_mend(store: &Store, order: &Order, problem: Option<&Error>) -> Option<PathBuf> {
    let is_mendable = problem.is_some_and(|problem| matches!(problem.code, Code::ReviewFailed | Code::CheckFailed));
    if !is_mendable || order.worktrees.is_none() || !order.repository.is_dir() {
        return None;
    }
    let made =
        Delivery::open(store, order, &order.repository).and_then(|delivery| Ok(delivery.integration("human")?.root));
    made.inspect_err(|error| tracing::warn!("{error}")).ok()
}

/// Make an order's patch, and see whether it fits the checkout; exit 2 on a conflict
#[derive(Args)]
pub struct Prepare {
    #[command(flatten)]
    order: Located,
    /// Who prepares it
    #[arg(long, default_value = "integration")]
    actor: String,
}

impl Prepare {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        let candidate = with_edits(&store, &order, &repo, &self.actor)?.prepare(Fit::Required, &self.actor)?;
        let snapshot = store.snapshot(&order.id)?;
        let artifact_id = snapshot.order.require_worktrees()?.candidate.as_ref().map_or("", |name| &name.artifact_id);
        let report = json!({
            "work_order": views::order(context, &snapshot),
            "candidate": Both(json!({ "artifact_id": artifact_id }), &candidate),
        });
        context.show(&report, || {
            let line = |file: &String| {
                format!("  {} {file}\n", if candidate.conflicts.contains(file) { "CONFLICT" } else { "ready" })
            };
            format!(
                "Candidate: {artifact_id}\nDigest: {}\nFiles: {}\n{}WorkOrder status: {}",
                candidate.digest,
                candidate.files.len(),
                candidate.files.iter().map(line).collect::<String>(),
                snapshot.order.status
            )
        })?;
        let Some(conflict) = &snapshot.order.problem else { return Ok(Exit::Success) };
        context.complain(conflict);
        Ok(Exit::Refused)
    }
}

/// Print the patch that an order's tasks have made
#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    order: Located,
    /// Only a line for each file
    #[arg(long)]
    stat: bool,
}

impl Diff {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        let delivery = with_edits(&store, &order, &repo, "human")?;
        if self.stat && !context.json {
            let summary = delivery.summary()?;
            return context.show(&(), || summary.clone());
        }
        let patch = if self.stat { delivery.summary()?.into_bytes() } else { delivery.patch()? };
        if !context.json {
            return output::print_bytes(&patch).map(|()| Exit::Success);
        }
        let snapshot = store.snapshot(&order.id)?;
        let prepared = snapshot.order.require_worktrees()?.candidate.as_ref().map(|name| &name.artifact_id);
        let artifact = match snapshot.artifacts.iter().find(|artifact| Some(&artifact.artifact_id) == prepared) {
            Some(stored) => stored.clone(),
            None => delivery.preview()?.1,
        };
        context.show(&Artifact { content: String::from_utf8_lossy(&patch).into_owned(), ..artifact }, String::new)
    }
}

/// Apply an approved patch to the checkout's files; nothing is staged or committed
#[derive(Args)]
pub struct Merge {
    #[command(flatten)]
    order: Located,
    /// Who merges it
    #[arg(long, default_value = "human")]
    actor: String,
    /// Commit the patch to this new branch, and leave the checkout alone
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Remove the order's worktrees afterwards
    #[arg(long)]
    cleanup: bool,
}

impl Merge {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        let delivery = with_edits(&store, &order, &repo, &self.actor)?;
        let test = |tree: &TreeId| {
            if order.acceptance_tests.is_empty() {
                tracing::warn!(
                    "the branch has the patch alone, without the uncommitted changes that the order began with"
                );
                return Ok(());
            }
            let results = run_checks(&store, &context.extensions, &order, &repo, LONGEST_TEST, Some(tree))?;
            let Some(failed) = results.iter().find(|result| result.has_failed()) else { return Ok(()) };
            let message = format!(
                "without your uncommitted changes, the branch would fail a test:\n{}",
                failed.describe().trim_end()
            );
            Err(Error::new(Code::CheckFailed, message).remedy(WorktreeRemedy::MergeIntoCheckout(order.id.clone())))
        };
        match &self.branch {
            Some(branch) => delivery.merge_to_branch(branch, &self.actor, test)?,
            None => delivery.merge(&self.actor)?,
        }
        if self.cleanup {
            clean_up(&store, &order, &repo, &self.actor)?;
        }
        super::show_order(context, &store, &order.id)
    }
}

/// Take a merged patch out of the checkout's files, and leave other changes there
#[derive(Args)]
pub struct Rollback {
    #[command(flatten)]
    order: Located,
    #[command(flatten)]
    signature: Signature,
}

impl Rollback {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        Delivery::open(&store, &order, &repo)?.roll_back(&self.signature.author())?;
        super::show_order(context, &store, &order.id)
    }
}

/// Remove the worktrees of an order that has ended; its patches stay in the store
#[derive(Args)]
pub struct Cleanup {
    #[command(flatten)]
    order: Located,
    /// Who removes them
    #[arg(long, default_value = "human")]
    actor: String,
}

impl Cleanup {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        order.require_worktrees()?;
        store.require(&order.id, |order| {
            if order.order.status.is_terminal() { Ok(()) } else { Err(order.refuse("clean up")) }
        })?;
        clean_up(&store, &order, &repo, &self.actor)?;
        super::show_order(context, &store, &order.id)
    }
}

fn clean_up(store: &Store, order: &Order, repo: &Path, actor: &str) -> Result<()> {
    let paths = delivery::remove_worktrees(repo, &order.id)?;
    let facts = json!({ "removed": !paths.is_empty(), "count": paths.len(), "paths": paths });
    store.add_artifact(&order.id, &Artifact::new("cleanup_result", facts), actor).map(drop)
}
