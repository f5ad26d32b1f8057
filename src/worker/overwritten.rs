//! The reads that a fork cannot make again, because its parent has since replaced the file.
//!
//! A run that bumps `VERSION` reads 1 and writes 2. A fork that read the disk would write 3.

use std::{collections::BTreeMap, fs, path::Path};

use serde::Deserialize;

use crate::{
    domain::{
        call::Call,
        tool_names::{FILE_READ, FILE_WRITE},
    },
    journal::INHERITED,
    tools::{
        file_read::{self, Question},
        file_write::{self, Change},
    },
    workspace::Workspace,
};

/// What a run did with one file.
#[derive(Default)]
struct History {
    /// Indices into the run's calls.
    reads: Vec<usize>,
    reads_before_last_write: usize,
    was_written_first: bool,
    /// Known only if the run wrote all of it.
    content: Option<Vec<u8>>,
}

/// Marks those reads, but only of files that are still as the parent left them. Another person's edit must be seen.
pub fn mark(calls: &mut [Call], stream: &str, workspace: &Workspace) {
    for (path, history) in as_left(calls, &[stream], workspace) {
        let overwritten = &history.reads[..history.reads_before_last_write];
        overwritten.iter().for_each(|at| calls[*at].notes.overwritten_file = Some(path.clone()));
    }
}

/// The files that still hold what a run or its parents made of them, in place of what they found.
pub fn changed_files(calls: &[Call], stream: &str, workspace: &Workspace) -> Vec<String> {
    let has_changed = |history: &History| {
        let found = calls[history.reads[0]].tool_result().map(|read| read.output.into_bytes());
        !history.was_written_first && found != history.content
    };
    let files = as_left(calls, &[INHERITED, stream], workspace);
    files.into_iter().filter(|(_, history)| has_changed(history)).map(|(path, _)| path).collect()
}

/// The files that were read and then replaced, and that nobody has changed since.
fn as_left(calls: &[Call], streams: &[&str], workspace: &Workspace) -> BTreeMap<String, History> {
    let mut files: BTreeMap<String, History> = BTreeMap::new();
    let has_worked = |call: &Call| call.outcome().is_some() && call.failure().is_none();
    let calls_of = |stream| calls.iter().enumerate().filter(move |(_, call)| call.place.stream == stream);
    for (at, call) in streams.iter().copied().flat_map(calls_of) {
        match call.request.tool.as_str() {
            FILE_READ if has_worked(call) => {
                let read = file_read::Arguments::deserialize(&call.request.arguments);
                if let Ok(file_read::Arguments { op: Question::Content, path }) = read {
                    files.entry(workspace.real_name(&path)).or_default().reads.push(at);
                }
            }
            FILE_WRITE if has_worked(call) => match call.terms.changes.as_slice() {
                // A rename, as when a file is saved under a temporary name first.
                [from, to] => {
                    let moved = files.entry(from.clone()).or_default().replace(None);
                    files.entry(to.clone()).or_default().replace(moved);
                }
                paths => paths.iter().for_each(|path| files.entry(path.clone()).or_default().take_write(call)),
            },
            _ => {}
        }
    }
    files.retain(|path, history| {
        let is_as_left = |content: &Vec<u8>| holds(&workspace.root().join(path), content);
        history.reads_before_last_write > 0 && history.content.as_ref().is_some_and(is_as_left)
    });
    files
}

fn holds(file: &Path, content: &[u8]) -> bool {
    let has_its_length = file.metadata().is_ok_and(|found| found.is_file() && found.len() == content.len() as u64);
    has_its_length && fs::read(file).is_ok_and(|found| found == content)
}

impl History {
    fn note_write(&mut self) {
        self.was_written_first |= self.reads.is_empty();
        self.reads_before_last_write = self.reads.len();
    }

    /// Returns what the file held.
    fn replace(&mut self, content: Option<Vec<u8>>) -> Option<Vec<u8>> {
        self.note_write();
        std::mem::replace(&mut self.content, content)
    }

    fn take_write(&mut self, call: &Call) {
        self.note_write();
        let write = file_write::Arguments::deserialize(&call.request.arguments).ok();
        let change = write.and_then(|write| Some((write.op, write.bytes().ok()?)));
        match (change, &mut self.content) {
            (Some((Change::Replace, bytes)), content) => *content = Some(bytes),
            (Some((Change::Continue | Change::Append, bytes)), Some(content)) => content.extend(bytes),
            (_, content) => *content = None,
        }
    }
}
