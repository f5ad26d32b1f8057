//! The files whose content a run was given, which under `--drift reads` are all that can block it.
//!
//! Each call notes the files that it showed or changes. A run that stops in good order also stores the whole list, so
//! going on takes that list and only the calls after it.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{HeldTask, PAGE, baseline};
use crate::{
    domain::{
        OrderId, Result, TaskId,
        call::{Call, CallStatus, Terms},
        text,
    },
    os::files,
    store::{Blob, Store},
    workspace::Workspace,
};

#[derive(Default, Serialize, Deserialize)]
pub struct Reads {
    /// The calls up to here are taken into account.
    position: u64,
    /// Each file's digest. It is `None` once a command of the run's own may have changed the file.
    files: BTreeMap<String, Option<String>>,
    /// A command may have changed any file, since the digests were taken.
    #[serde(skip)]
    command_ran: bool,
    /// Digests by `files::stamp`, so that a file which is read in pieces is hashed once.
    #[serde(skip)]
    by_stamp: HashMap<String, String>,
}

/// A smaller file is hashed sooner than it is looked up.
const WORTH_REMEMBERING: u64 = 64 << 10;

impl Reads {
    pub fn load(store: &Store, order_id: &OrderId, task_id: &TaskId, stream: &str) -> Result<Self> {
        let mut reads: Self =
            store.json_blob(order_id, task_id, Blob::Reads)?.map_or(Ok(Self::default()), |stored| stored.read())?;
        // One that had not finished then may have changed files since.
        let mut unsettled = store.unsettled_calls(order_id)?;
        unsettled.retain(|call| call.place.task_id == *task_id && call.place.position <= reads.position);
        unsettled.iter().for_each(|call| reads.take_in(call));
        while let page = store.outlines_after(order_id, task_id, stream, reads.position, PAGE * 16)?
            && let Some(last) = page.last()
        {
            reads.position = last.place.position;
            page.iter().for_each(|call| reads.take_in(call));
        }
        Ok(reads)
    }

    pub fn take_in(&mut self, call: &Call) {
        if call.progress.sendings() > 0 || call.status() == CallStatus::Completed {
            self.note_changes(&call.terms);
        }
        for (name, digest) in &call.notes.shown_files {
            self.forget_digests_after_command();
            self.files.insert(name.clone(), Some(digest.clone()));
        }
    }

    fn forget_digests_after_command(&mut self) {
        if std::mem::take(&mut self.command_ran) {
            self.files.values_mut().for_each(|digest| *digest = None);
        }
    }

    /// What the run itself changes is never drift.
    pub fn note_changes(&mut self, terms: &Terms) {
        self.command_ran |= terms.changes_any_file;
        for changed in &terms.changes {
            let from_there = self.files.range(changed.clone()..).map(|(name, _)| name);
            let inside = from_there
                .take_while(|name| name.starts_with(changed))
                .filter(|name| Path::new(name).starts_with(changed));
            for name in inside.cloned().collect::<Vec<_>>() {
                self.files.remove(&name);
            }
        }
    }

    /// Watches a file from now on, and returns what its call notes of it.
    pub fn note_shown(&mut self, workspace: &Workspace, typed: &str) -> Option<(String, String)> {
        let name = workspace.real_name(typed);
        let path = workspace.root().join(&name);
        let stamp =
            path.metadata().is_ok_and(|file| file.len() > WORTH_REMEMBERING).then(|| files::stamp(&path)).flatten();
        let known = stamp.as_ref().and_then(|stamp| self.by_stamp.get(stamp)).cloned();
        let digest = known.or_else(|| workspace.content_digest(&name))?;
        self.by_stamp.extend(stamp.map(|stamp| (stamp, digest.clone())));
        self.files.insert(name.clone(), Some(digest.clone()));
        Some((name, digest))
    }

    /// Takes each file as it is now, and returns those that someone else changed, with how.
    pub fn look_again(&mut self, workspace: &Workspace, ignored: &[String]) -> Vec<(String, &'static str)> {
        self.forget_digests_after_command();
        let mut changes = Vec::new();
        self.files.retain(|name, digest| {
            let current = workspace.content_digest(name);
            if digest.is_some() && *digest != current && !ignored.contains(name) {
                changes.push((name.clone(), if current.is_some() { "changed" } else { "removed" }));
            }
            *digest = current;
            digest.is_some()
        });
        changes
    }

    /// Blocks a run that goes on, if a file that it read has changed and nobody has accepted that.
    pub fn verify(&mut self, held: HeldTask, workspace: &Workspace) -> Result<()> {
        let changes = self.look_again(workspace, &held.claimed.task.own_files);
        if changes.is_empty() {
            return Ok(());
        }
        let state: Vec<_> = changes.iter().map(|(name, _)| (name, self.files.get(name))).collect();
        baseline::block_on_changes(held, &changes, &text::sha256(text::to_json(&state)))
    }

    /// The list as it is stored when the journal ends at `position`.
    pub fn stored(&mut self, workspace: &Workspace, position: u64) -> Vec<u8> {
        if self.command_ran {
            self.look_again(workspace, &[]);
        }
        self.position = position;
        text::to_json(self).into_bytes()
    }
}
