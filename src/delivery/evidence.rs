//! What a task's dependencies said and saw, for an order made with `--reuse-evidence`.
//!
//! The texts are the journal's own. All that is stored for this is a fingerprint of the files that each reply was about.

use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        Error, Result, TaskId,
        limits::{Limits, Preset},
        order::Artifact,
        task::Task,
        text,
    },
    program::TaskOutput,
    store::{Snapshot, Store},
    workspace::Workspace,
};

const KIND: &str = "evidence";
const MOST_OUTPUTS: usize = 32;

#[derive(Serialize, Deserialize)]
struct Sources {
    fingerprint: String,
}

#[derive(Serialize)]
pub struct Evidence {
    pub task_id: TaskId,
    artifact_id: String,
    pub reference: String,
    pub verification: &'static str,
    pub freshness: &'static str,
    reason: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip)]
    text: String,
}

impl Evidence {
    pub fn labelled_text(&self) -> String {
        format!(
            "[WorkOrder evidence: {}; verification: {}; {}]\n{}",
            self.freshness, self.verification, self.reason, self.text
        )
    }
}

fn fingerprint(workspace: &Workspace) -> Result<String> {
    Ok(workspace.manifest(&Limits::preset(Preset::Large), &mut Vec::new())?.content_fingerprint())
}

/// For a task that has just finished in `workspace`.
pub fn artifact(workspace: &Workspace) -> Result<Artifact> {
    Ok(Artifact::new(KIND, text::to_value(&Sources { fingerprint: fingerprint(workspace)? })))
}

/// That of the task's direct dependencies, judged against the files of `workspace`.
pub fn for_task(
    store: &Store,
    Snapshot { order, artifacts, .. }: &Snapshot,
    task: &Task,
    workspace: &Workspace,
) -> Result<Vec<Evidence>> {
    let mut found = Vec::new();
    let mut current = None;
    for artifact in artifacts.iter().filter(|artifact| artifact.kind == KIND) {
        let Some(source) = artifact.task_id.as_ref().filter(|id| task.dependencies.contains(id)) else { continue };
        let Some(result) = store.result(&order.id, source)? else { continue };
        let sources = Sources::deserialize(&artifact.metadata)
            .map_err(|cause| Error::damaged(&format!("an artifact cannot be read ({cause})")))?;
        if current.is_none() {
            current = Some(fingerprint(workspace)?);
        }
        let (freshness, reason) = if current == Some(sources.fingerprint) {
            ("current", "sources_unchanged")
        } else {
            ("stale", "changed_sources")
        };
        let entry = |name: &str, text| Evidence {
            task_id: source.clone(),
            artifact_id: artifact.artifact_id.clone(),
            reference: format!("ctx_{}", &text::sha256(format!("{}/{name}", artifact.artifact_id))[..32]),
            verification: "reported",
            freshness,
            reason,
            tool: None,
            text,
        };
        found.push(entry("reply", TaskOutput::read(&result)?.output));
        let calls = store.calls(&order.id, Some(source))?;
        let mut outputs = Vec::new();
        for call in calls.iter().filter(|call| !call.awaits_screening()) {
            let verification = if call.remote().is_some() { "remote_unverified" } else { "observed_output" };
            outputs.extend(call.children()?.into_iter().filter(|child| child.result.success).map(|child| Evidence {
                verification,
                freshness: "unknown",
                reason: "the files may have changed after this output",
                tool: Some(call.label()),
                ..entry(&format!("{}/{}", call.place.stream, child.id), child.result.output)
            }));
        }
        found.extend(outputs.into_iter().take(MOST_OUTPUTS));
    }
    Ok(found)
}
