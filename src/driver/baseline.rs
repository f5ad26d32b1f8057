//! The workspace that a task stands on, and the block when it has moved.

use std::path::Path;

use super::HeldTask;
use crate::{
    domain::{Cause, Code, Error, Result, RunRemedy, text},
    store::Blob,
    tools::Toolbox,
    workspace::Manifest,
};

pub struct Baseline {
    pub manifest: Manifest,
    pub own_files: Vec<String>,
    /// Whether the store lacks this manifest.
    pub is_new: bool,
}

/// The workspace as it is now. For a task that `has_begun`, it must be as it was last committed.
pub fn verify(held: HeldTask, tools: &Toolbox, has_begun: bool) -> Result<Baseline> {
    let order = &held.claimed.order;
    let task = &held.claimed.task;
    let mut own_files = task.own_files.clone();
    let manifest = tools.workspace.manifest(&tools.limits, &mut own_files)?;
    let stored = if has_begun { held.store.blob(&order.id, &task.id, Blob::Manifest)? } else { None };
    let Some(earlier) = stored.map(|blob| Manifest(blob.data)) else {
        return Ok(Baseline { manifest, own_files, is_new: true });
    };
    let mut changes = manifest.changes_since(&earlier, &own_files);
    // A call that was lost in flight, and will be sent again, may have made some of these itself.
    for call in held.store.unsettled_calls(&order.id)? {
        if call.place.task_id == task.id && call.is_replay_safe() && call.progress.sendings() > 0 {
            let is_its_own = |path: &str| call.terms.changes.iter().any(|changed| Path::new(path).starts_with(changed));
            changes.retain(|(path, _)| !call.terms.changes_any_file && !is_its_own(path));
        }
    }
    if !changes.is_empty() {
        // An operator's fingerprint knows nothing of this task's own files.
        let plain = tools.workspace.manifest(&tools.limits, &mut Vec::new())?.fingerprint();
        if !task.accepted_drift.contains(&plain) {
            block_on_changes(held, &changes, &manifest.fingerprint())?;
        }
    }
    Ok(Baseline { is_new: manifest != earlier, manifest, own_files })
}

pub fn block_on_changes(held: HeldTask, changes: &[(String, &str)], fingerprint: &str) -> Result<()> {
    let paths = changes.iter().take(1_000).map(|(path, _)| path.clone()).collect();
    let blocked = block_unless_accepted(held, &describe(changes), fingerprint, paths);
    let is_program = held.claimed.task.program_id.is_some();
    blocked.map_err(|error| {
        if is_program {
            error.remedy(RunRemedy::ReadAnew(held.claimed.order.id.clone())).remedy(RunRemedy::WatchNothing)
        } else {
            error
        }
    })
}

pub fn describe(changes: &[(String, &str)]) -> String {
    let listed: Vec<_> = changes.iter().map(|(path, how)| format!("{path} ({how})")).collect();
    format!("the workspace changed: {}", text::list_some(&listed, 20))
}

/// Blocks on a change, unless an operator has accepted exactly the state that `fingerprint` stands for.
pub fn require_accepted(held: HeldTask, change: &str, fingerprint: &str) -> Result<()> {
    block_unless_accepted(held, change, fingerprint, Vec::new())
}

fn block_unless_accepted(held: HeldTask, change: &str, fingerprint: &str, changed_paths: Vec<String>) -> Result<()> {
    if held.claimed.task.accepted_drift.iter().any(|accepted| accepted == fingerprint) {
        return Ok(());
    }
    Err(Error::new(Code::Drift, format!("since the run stopped, {change}"))
        .because(Cause::Drift { fingerprint: fingerprint.to_owned(), changed_paths })
        .remedy(RunRemedy::AcceptDrift(held.claimed.order.id.clone())))
}
