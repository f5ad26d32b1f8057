//! The order's patch, and whether it fits the checkout.

use serde::Serialize;

use super::Delivery;
use crate::{
    domain::{
        Code, Error, OrderRemedy, Result, TreeId,
        delivery::{CandidateName, Fit, Move},
        order::Artifact,
        text,
    },
    workspace::Checkout,
};

/// Artifacts are shown with every `status`. `work diff` prints a patch of any length.
const LONGEST_KEPT: usize = 1 << 20;

#[derive(Serialize)]
pub struct Candidate {
    pub digest: String,
    pub files: Vec<String>,
    pub conflicts: Vec<String>,
    baseline_tree: TreeId,
    candidate_tree: TreeId,
    target_tree: TreeId,
    expected_tree: TreeId,
    /// What the user has changed since the baseline.
    source_drift: Vec<String>,
    workspace: String,
    apply_error: &'static str,
}

pub(super) fn artifact(kind: &str, patch: &[u8], facts: &impl Serialize) -> Artifact {
    let mut artifact = Artifact::new(kind, text::to_value(facts));
    artifact.digest = text::sha256(patch);
    artifact.metadata.insert("digest".into(), artifact.digest.clone().into());
    artifact.content = String::from_utf8_lossy(patch).into_owned();
    if text::cut(&mut artifact.content, LONGEST_KEPT) {
        artifact.metadata.insert("truncated".into(), true.into());
    }
    artifact
}

impl Delivery<'_> {
    /// From the baseline to the order's tree.
    pub fn patch(&self) -> Result<Vec<u8>> {
        let worktrees = self.current()?;
        self.trees.patch(&worktrees.baseline, &worktrees.tree)
    }

    /// A line for each file of the patch, as `git diff --stat` gives.
    pub fn summary(&self) -> Result<String> {
        let worktrees = self.current()?;
        self.trees.summary(&worktrees.baseline, &worktrees.tree)
    }

    /// The artifact that `prepare` would store.
    pub fn preview(&self) -> Result<(Candidate, Artifact)> {
        let worktrees = self.current()?;
        let patch = self.trees.patch(&worktrees.baseline, &worktrees.tree)?;
        let checkout = Checkout::open(&self.trees)?;
        let target = checkout.tree(&worktrees.baseline)?;
        let mut merged = self.trees.merge(&worktrees.baseline, &target, &worktrees.tree)?;
        if merged.conflicts.is_empty() {
            // An ignored file is in no tree, and can still be in the way.
            merged.conflicts = checkout.plan(&Move::new(target.clone(), merged.tree.clone()))?.obstacles;
        }
        let candidate = Candidate {
            digest: text::sha256(&patch),
            files: self.trees.changed_files(&worktrees.baseline, &worktrees.tree)?,
            source_drift: self.trees.changed_files(&worktrees.baseline, &target)?,
            expected_tree: if merged.conflicts.is_empty() { merged.tree } else { TreeId::default() },
            conflicts: merged.conflicts,
            baseline_tree: worktrees.baseline,
            candidate_tree: worktrees.tree,
            target_tree: target,
            workspace: self.trees.home.join(super::INTEGRATION_FOLDER).display().to_string(),
            apply_error: "",
        };
        let artifact = artifact("integration_candidate", &patch, &candidate);
        Ok((candidate, artifact))
    }

    /// Stores the candidate, which blocks the order if it must fit and has conflicts.
    pub fn prepare(&self, fit: Fit, actor: &str) -> Result<Candidate> {
        self.store.require(&self.order_id, |order| order.require_acceptable("prepare"))?;
        let (candidate, artifact) = self.preview()?;
        if candidate.files.is_empty() {
            let message = format!("the tasks of {} changed nothing, so there is no patch", self.order_id);
            return Err(Error::new(Code::InvalidState, message).remedy(OrderRemedy::SeeStatus(self.order_id.clone())));
        }
        let has_conflicts = !candidate.conflicts.is_empty();
        self.store.deliver(&self.order_id, &[], Some(&artifact), actor, |order, stored| {
            let artifact_id = stored.expect("it was given").artifact_id.clone();
            let name = CandidateName { artifact_id, digest: candidate.digest.clone(), has_conflicts };
            order.offer(name, &candidate.candidate_tree, &candidate.conflicts, fit, actor)
        })?;
        Ok(candidate)
    }
}
