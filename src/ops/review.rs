//! Deciding on an order's patch.

use std::{path::Path, sync::Arc, time::Duration};

use crate::{
    delivery::{
        Delivery,
        checks::{CheckResult, Checks},
    },
    domain::{
        Code, Error, Result, TreeId, WorktreeRemedy,
        delivery::Fit,
        lifecycle::Change,
        order::{Author, Order},
        status::OrderStatus,
        text,
    },
    os::stop::Watch,
    store::Store,
    tools::Extensions,
    worker,
};

/// The patch that a person has read. Any other is not approved.
pub struct Seen {
    pub digest: Option<String>,
    pub artifact_id: Option<String>,
}

impl Seen {
    fn require_latest_of(&self, order: &Order) -> Result<()> {
        let candidate = order.worktrees.as_ref().and_then(|worktrees| worktrees.candidate.as_ref());
        let claims = [
            (&self.digest, candidate.map(|name| &name.digest)),
            (&self.artifact_id, candidate.map(|name| &name.artifact_id)),
        ];
        match claims.iter().find_map(|(typed, current)| typed.as_ref().filter(|typed| Some(*typed) != *current)) {
            Some(typed) => {
                Err(Error::new(Code::InvalidInput, format!("{typed} is not the latest candidate of {}", order.id))
                    .remedy(WorktreeRemedy::Approve(order.id.clone())))
            }
            None => Ok(()),
        }
    }
}

/// Takes in what a person has mended in the order's worktree, while that can still change the patch.
pub fn with_edits<'a>(store: &'a Store, order: &Order, repo: &Path, actor: &str) -> Result<Delivery<'a>> {
    let delivery = Delivery::open(store, order, repo)?;
    if !order.status.is_terminal() && order.status != OrderStatus::Merging {
        delivery.adopt_edits(actor)?;
    }
    Ok(delivery)
}

pub fn approve(store: &Store, order: &Order, repo: &Path, author: &Author, seen: &Seen) -> Result<()> {
    let id = &order.id;
    if order.has_open_patch() {
        let delivery = with_edits(store, order, repo, &author.actor)?;
        let order = store.order(id)?;
        if order.status != OrderStatus::ReadyToMerge && order.has_open_patch() {
            let conflicts = delivery.prepare(Fit::Optional, &author.actor)?.conflicts;
            if !conflicts.is_empty() {
                let files = text::list_some(&conflicts, 10);
                tracing::warn!("the patch conflicts with the checkout, so for now it can only go to a branch: {files}");
            }
        }
    }
    store.deliver(id, &[], None, &author.actor, |order, _| {
        seen.require_latest_of(&order.order)?;
        order.decide(OrderStatus::Accepted, author)
    })
}

/// The latest objections and failed tests go with the comment.
pub fn send_back(store: &Store, order: &Order, repo: &Path, comment: &str, actor: &str) -> Result<()> {
    if order.worktrees.is_some() && repo.is_dir() {
        with_edits(store, order, repo, actor)?;
    }
    let snapshot = store.snapshot(&order.id)?;
    let problems = snapshot.tasks.iter().map(|task| &task.problem).chain([&order.problem]).flatten();
    let objections = problems.filter(|problem| matches!(problem.code, Code::ReviewFailed | Code::CheckFailed));
    let said: Vec<_> = [comment].into_iter().chain(objections.map(|problem| problem.message.as_str())).collect();
    store.send_back(&order.id, &said.join("\n\n"), actor)
}

pub fn run_checks(
    store: &Store,
    extensions: &Arc<Extensions>,
    order: &Order,
    repo: &Path,
    timeout: Duration,
    tree: Option<&TreeId>,
) -> Result<Vec<CheckResult>> {
    let tasks = store.tasks(&order.id)?;
    let writer = tasks.iter().rfind(|task| task.lets_model_write());
    let tools = &worker::task_toolbox(store, order, writer.unwrap_or(&tasks[0]), repo, extensions)?;
    Checks { store, order, tools, has_model_written: writer.is_some(), timeout, watch: &Watch::default(), tree }.run()
}

/// Runs the acceptance tests, and records how they went.
pub fn check(
    store: &Store,
    extensions: &Arc<Extensions>,
    order: &Order,
    repo: &Path,
    timeout: Duration,
) -> Result<Vec<CheckResult>> {
    store.require(&order.id, Change::require_checkable)?;
    let results = run_checks(store, extensions, order, repo, timeout, None)?;
    let failed: Vec<_> =
        results.iter().filter(|result| result.has_failed()).map(|result| result.command.clone()).collect();
    let artifacts: Vec<_> = results.iter().map(CheckResult::artifact).collect();
    store.record_checks(&order.id, &artifacts, &failed)?;
    Ok(results)
}
