//! The reads that a fork cannot make again, because its parent has since replaced the file.
//!
//! A run that bumps `VERSION` reads 1 and writes 2. A fork that read the disk would write 3.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    io::Read,
    path::Path,
};

use serde::Deserialize;

use crate::{
    domain::{
        call::Call,
        tool_names::{FILE_READ, FILE_WRITE},
    },
    journal::INHERITED,
    tools::{
        file_read::{self, Question},
        file_write::{self, Change, Piece},
    },
    workspace::Workspace,
};

/// What a run did with one file.
#[derive(Default)]
struct History {
    /// Indices into the run's calls.
    reads: Vec<usize>,
    writes: Vec<usize>,
    reads_before_last_write: usize,
    /// The run found it missing, or moved it away.
    was_missed: bool,
    /// The run wrote it unread, and not just because it was missing, so a new run would not build on it either.
    was_written_first: bool,
    /// Known only if the run wrote all of it.
    content: Option<Vec<Piece>>,
}

/// Marks those reads, but only of files that are still as the parent left them. Another person's edit must be seen.
/// The writes are marked too, so that they are passed on and the next fork still knows how the file was left.
pub fn mark(calls: &mut [Call], stream: &str, workspace: &Workspace) {
    calls.iter_mut().for_each(|call| call.notes.overwritten_file = None);
    let mut inherited_marks = HashMap::new();
    for (path, history) in as_left(calls, stream, workspace) {
        let reads = &history.reads[..history.reads_before_last_write];
        for at in reads.iter().chain(&history.writes) {
            let call = &mut calls[*at];
            call.notes.overwritten_file = Some(path.clone());
            if call.place.stream == INHERITED {
                inherited_marks.insert(call.place.position, path.clone());
            }
        }
    }
    // What the parent reused is passed on from its own stream.
    for call in calls.iter_mut().filter(|call| call.place.stream == stream) {
        if let Some(path) = call.reused_from().and_then(|position| inherited_marks.remove(&position)) {
            call.notes.overwritten_file = Some(path);
        }
    }
}

/// The same for files that a later command has changed, unless they were `edited` by others since.
pub fn mark_changed_by_commands(calls: &mut [Call], stream: &str, workspace: &Workspace, edited: &[(String, &str)]) {
    let mut digests = HashMap::new();
    let own = calls.iter_mut().rev().filter(|call| call.place.stream == stream);
    for call in own.skip_while(|call| !call.terms.changes_any_file).filter(|call| call.request.reads_a_file()) {
        if let [(name, digest)] = call.notes.shown_files.as_slice()
            && digests.entry(name.clone()).or_insert_with(|| workspace.content_digest(name)).as_ref() != Some(digest)
            && edited.iter().all(|(other, _)| other != name)
        {
            call.notes.overwritten_file = Some(name.clone());
        }
    }
}

/// For a script on CPython, which decides for itself what a fork takes from the record.
pub fn mark_every_write(calls: &mut [Call]) {
    for call in calls.iter_mut().filter(|call| call.request.writes_a_file()) {
        call.notes.overwritten_file = call.terms.changes.last().cloned();
    }
}

/// The files that still hold what a run or its parents made of them, in place of what they found.
pub fn changed_files(calls: &[Call], stream: &str, workspace: &Workspace) -> Vec<String> {
    let has_changed = |history: &History| {
        let found = calls[history.reads[0]].tool_result().zip(history.content.as_ref());
        !history.was_written_first && !found.is_some_and(|(read, content)| consists_of(read.output.as_bytes(), content))
    };
    let files = as_left(calls, stream, workspace);
    files.into_iter().filter(|(_, history)| has_changed(history)).map(|(path, _)| path).collect()
}

/// The files that were read and then replaced, and that nobody has changed since. A fork that ended early has left them
/// as its own parent did.
fn as_left(calls: &[Call], stream: &str, workspace: &Workspace) -> BTreeMap<String, History> {
    let mut files = as_left_by(calls, INHERITED, workspace);
    files.extend(as_left_by(calls, stream, workspace));
    files
}

fn as_left_by(calls: &[Call], stream: &str, workspace: &Workspace) -> BTreeMap<String, History> {
    let mut files: BTreeMap<String, History> = BTreeMap::new();
    let has_worked = |call: &Call| call.outcome().is_some() && call.failure().is_none();
    for (at, call) in calls.iter().enumerate().filter(|(_, call)| call.place.stream == stream) {
        match call.request.tool.as_str() {
            FILE_READ => {
                let read = file_read::Arguments::deserialize(&call.request.arguments);
                if let Ok(file_read::Arguments { op: op @ (Question::Content | Question::Status), path }) = read {
                    let history = files.entry(workspace.real_name(&path)).or_default();
                    history.was_missed |= call.missing_file().is_some();
                    if matches!(op, Question::Content) && has_worked(call) {
                        history.reads.push(at);
                    }
                }
            }
            FILE_WRITE if has_worked(call) => match call.terms.changes.as_slice() {
                // A rename, as when a file is saved under a temporary name first.
                [from, to] => {
                    let (content, writes) = files.entry(from.clone()).or_default().move_away(at);
                    let target = files.entry(to.clone()).or_default();
                    target.note_write(at);
                    target.writes.extend(writes);
                    target.content = content;
                }
                paths => paths.iter().for_each(|path| files.entry(path.clone()).or_default().take_write(at, call)),
            },
            _ => {}
        }
    }
    files.retain(|path, history| {
        let is_as_left = |content: &Vec<Piece>| holds(&workspace.root().join(path), content);
        history.reads_before_last_write > 0 && history.content.as_ref().is_some_and(is_as_left)
    });
    files
}

fn holds(file: &Path, content: &[Piece]) -> bool {
    let length: u64 = content.iter().map(|piece| piece.size).sum();
    let has_its_length = file.metadata().is_ok_and(|found| found.is_file() && found.len() == length);
    has_its_length && fs::File::open(file).is_ok_and(|found| consists_of(found, content))
}

fn consists_of(mut source: impl Read, content: &[Piece]) -> bool {
    let mut next = |most| {
        let mut bytes = Vec::new();
        source.by_ref().take(most).read_to_end(&mut bytes).map(|_| bytes).unwrap_or_default()
    };
    content.iter().all(|piece| Piece::of(&next(piece.size)) == *piece) && next(1).is_empty()
}

impl History {
    fn note_write(&mut self, at: usize) {
        self.was_written_first |= self.reads.is_empty() && !self.was_missed;
        self.reads_before_last_write = self.reads.len();
        self.writes.push(at);
    }

    /// Returns what the file held, and the writes that made it.
    fn move_away(&mut self, at: usize) -> (Option<Vec<Piece>>, Vec<usize>) {
        self.was_missed = true;
        self.note_write(at);
        (self.content.take(), std::mem::take(&mut self.writes))
    }

    fn take_write(&mut self, at: usize, call: &Call) {
        self.note_write(at);
        let write = file_write::Arguments::deserialize(&call.request.arguments).ok();
        let apart =
            call.tool_result().and_then(|result| file_write::Details::deserialize(result.details).ok()?.written);
        let change = write.and_then(|write| Some((write.op, apart.or(Some(Piece::of(&write.bytes().ok()?)))?)));
        match (change, &mut self.content) {
            (Some((Change::Replace, piece)), content) => *content = Some(vec![piece]),
            (Some((Change::Continue | Change::Append, piece)), Some(content)) => content.push(piece),
            (_, content) => *content = None,
        }
    }
}
