//! The files whose content a run was given, which under `--drift reads` are all that can block it.
//!
//! Each call notes the files that it showed or changes. The whole list is stored every so often and when a run stops, so
//! going on takes that list and only the calls after it.

use std::{
    collections::{BTreeMap, HashMap},
    os::unix::fs::MetadataExt,
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{HeldTask, PAGE, baseline};
use crate::{
    domain::{
        OrderId, Result, Time,
        call::{Call, CallStatus, Terms},
        task::Task,
        text,
        tool_result::AsRead,
    },
    os,
    store::{Blob, Store},
    workspace::{Stat, Workspace, settled_stat},
};

#[derive(Default, Serialize, Deserialize)]
pub struct Reads {
    /// The calls up to here are taken into account.
    position: u64,
    /// Each file's digest. It is `None` once a command of the run's own may have changed the file.
    files: BTreeMap<String, Option<String>>,
    /// When all of them were last known to be so, and when each has been read since.
    #[serde(default)]
    verified_at: Time,
    #[serde(default)]
    read_at: HashMap<String, Time>,
    /// A command may have changed any file, since the digests were taken.
    #[serde(skip)]
    command_ran: bool,
    /// What the files held that such a command may have changed.
    #[serde(skip)]
    before_commands: HashMap<String, String>,
    /// When the last of those ended. A later change is somebody else's.
    #[serde(skip)]
    commands_ended_at: Time,
    #[serde(skip)]
    commands_under_way: u64,
    /// When the task's process last died.
    #[serde(skip)]
    lost_at: Option<Time>,
    /// So that a file which is read in pieces, or again and again, is hashed once.
    #[serde(skip)]
    hashed: HashMap<String, (Stat, String)>,
}

/// A command that is killed may write for this many seconds after we learn of its end.
const LAST_WRITES: f64 = 0.02;
/// In place of the digest of a file that changed while it was read. No content matches it.
const UNKNOWN_CONTENT: &str = "unknown";

impl Reads {
    pub fn load(store: &Store, order_id: &OrderId, task: &Task, stream: &str) -> Result<Self> {
        let task_id = &task.id;
        let mut reads: Self =
            store.json_blob(order_id, task_id, Blob::Reads)?.map_or(Ok(Self::default()), |stored| stored.read())?;
        reads.lost_at = task.lost_at;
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
            if call.terms.changes_any_file {
                let death = self.lost_at.filter(|death| *death > call.started_at());
                self.note_end_of_command(call.own_end().or(death).unwrap_or(Time::NEVER));
            }
        } else if let Some((name, digest)) = call.terms.changes.last().zip(call.terms.replaces.as_ref()) {
            // The write was refused, so the file is watched as before.
            self.files.insert(name.clone(), Some(digest.clone()));
        }
        for (name, digest) in &call.notes.shown_files {
            self.forget_digests_after_command();
            self.files.insert(name.clone(), Some(digest.clone()));
            self.read_at.insert(name.clone(), call.ended_at().unwrap_or(call.started_at()));
        }
    }

    fn forget_digests_after_command(&mut self) {
        if std::mem::take(&mut self.command_ran) {
            let known = self.files.iter_mut().filter_map(|(name, digest)| Some((name.clone(), digest.take()?)));
            self.before_commands.extend(known);
        }
    }

    pub fn note_end_of_command(&mut self, at: Time) {
        self.commands_under_way = self.commands_under_way.saturating_sub(1);
        if at > self.commands_ended_at {
            self.commands_ended_at = at;
        }
    }

    /// What a file that the run has read must hold, if nobody else has changed it.
    pub fn expected(&mut self, workspace: &Workspace, name: &str) -> Option<String> {
        self.forget_digests_after_command();
        if let Some(digest) = self.files.get(name)? {
            return Some(digest.clone());
        }
        let file = workspace.root().join(name).metadata().ok()?;
        let changed_at = Time::from_seconds(file.ctime() as f64 + file.ctime_nsec() as f64 / 1e9);
        let is_after_commands = self.commands_under_way == 0 && changed_at - self.commands_ended_at > LAST_WRITES;
        let read_at = self.read_at.get(name).unwrap_or(&self.verified_at);
        let is_by_a_run = || workspace.last_turn(name).is_some_and(|turn| turn > *read_at);
        match self.before_commands.get(name) {
            Some(before) if is_after_commands || is_by_a_run() => Some(before.clone()),
            _ => workspace.content_digest(name),
        }
    }

    /// What the run itself changes is never drift.
    pub fn note_changes(&mut self, terms: &Terms) {
        self.command_ran |= terms.changes_any_file;
        self.commands_under_way += u64::from(terms.changes_any_file);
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

    /// Watches a file from now on, by its real name and its digest.
    pub fn watch(&mut self, (name, digest): (String, String)) {
        self.read_at.insert(name.clone(), os::now());
        self.files.insert(name, Some(digest));
    }

    /// Those two, of the file as it is now.
    pub fn look_at(&mut self, workspace: &Workspace, name: String) -> Option<(String, String)> {
        let stat = settled_stat(&workspace.root().join(&name));
        let known = self.hashed.get(&name).filter(|(then, _)| Some(*then) == stat);
        if let Some((_, digest)) = known {
            return Some((name, digest.clone()));
        }
        let digest = workspace.content_digest(&name)?;
        self.hashed.extend(stat.map(|stat| (name.clone(), (stat, digest.clone()))));
        Some((name, digest))
    }

    /// Those two, of the file as a call has just shown it.
    pub fn look_back(&mut self, workspace: &Workspace, name: String, as_read: &AsRead) -> Option<(String, String)> {
        let now = self.look_at(workspace, name.clone());
        let has_changed = as_read.stats.get(&name).is_some_and(|before| workspace.stat_of(&name) != Some(*before));
        if has_changed { Some((name, UNKNOWN_CONTENT.into())) } else { now }
    }

    /// Takes each file as it is now, and returns those that someone else changed, with how.
    pub fn look_again(&mut self, workspace: &Workspace, ignored: &[String]) -> Vec<(String, &'static str)> {
        self.forget_digests_after_command();
        for name in Vec::from_iter(self.before_commands.keys().cloned()) {
            if self.files.get(&name) == Some(&None) {
                let expected = self.expected(workspace, &name);
                self.files.insert(name, expected);
            }
        }
        self.before_commands.clear();
        self.read_at.clear();
        self.verified_at = os::now();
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
        self.forget_digests_after_command();
        let unknown = self.files.iter().filter(|(_, digest)| digest.is_none()).map(|(name, _)| name.clone());
        for name in Vec::from_iter(unknown) {
            match self.expected(workspace, &name) {
                Some(digest) => self.files.insert(name, Some(digest)),
                None => self.files.remove(&name),
            };
        }
        self.position = position;
        self.read_at.clear();
        self.verified_at = os::now();
        text::to_json(self).into_bytes()
    }

    /// The same for a run that goes on, unless the list is longer than the calls that it would spare a restart.
    pub fn stored_if_worthwhile(&mut self, position: u64) -> Option<Vec<u8>> {
        // Only the calls themselves tell a command's changes from those of others.
        let rests_on_commands = (self.command_ran && !self.files.is_empty()) || !self.before_commands.is_empty();
        if rests_on_commands || position < self.position + self.files.len() as u64 {
            return None;
        }
        self.position = position;
        Some(text::to_json(self).into_bytes())
    }
}
