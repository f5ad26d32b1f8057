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
    domain::call::{Call, INHERITED},
    journal::Candidate,
    tools::{
        file_read::{self, Question},
        file_write::{self, Change, Piece},
    },
    workspace::Workspace,
};

/// Whether a call is inherited, and its position.
type Spot = (bool, u64);

/// What a run, and the orders before it, did with files.
pub struct FileUse<'a> {
    workspace: &'a Workspace,
    inherited: BTreeMap<String, History>,
    own: BTreeMap<String, History>,
    /// The run's reads of one file each: the position, the file, and its digest then.
    shown: Vec<(u64, String, String)>,
    /// How many of those came before its last command.
    shown_before_commands: usize,
}

/// What a run did with one file.
#[derive(Default)]
struct History {
    reads: Vec<Spot>,
    writes: Vec<Spot>,
    reads_before_last_write: usize,
    /// What the first read gave.
    found: Option<Piece>,
    /// The run found it missing, or moved it away.
    was_missed: bool,
    /// The run wrote it unread, and not just because it was missing, so a new run would not build on it either.
    was_written_first: bool,
    /// Known only if the run wrote all of it.
    content: Option<Vec<Piece>>,
}

impl<'a> FileUse<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        let (inherited, own) = Default::default();
        Self { workspace, inherited, own, shown: Vec::new(), shown_before_commands: 0 }
    }

    /// Takes the calls of the run's own stream, which may begin with inherited ones, and then the other inherited calls.
    pub fn take_in(&mut self, call: &Call) {
        if call.is_inherited() {
            self.note_use(call, true);
        }
        if call.place.stream == INHERITED {
            return;
        }
        self.note_use(call, false);
        if call.request.reads_a_file()
            && let [(name, digest)] = call.notes.shown_files.as_slice()
        {
            self.shown.push((call.place.position, name.clone(), digest.clone()));
        }
        if call.terms.changes_any_file {
            self.shown_before_commands = self.shown.len();
        }
    }

    fn note_use(&mut self, call: &Call, is_inherited: bool) {
        let spot = (is_inherited, call.place.position);
        let files = if is_inherited { &mut self.inherited } else { &mut self.own };
        let has_worked = || call.outcome().is_some() && call.failure().is_none();
        if call.request.reads_a_file()
            && let Ok(file_read::Arguments { op: op @ (Question::Content | Question::Status), path }) =
                file_read::Arguments::deserialize(&call.request.arguments)
        {
            let history = files.entry(self.workspace.real_name(&path)).or_default();
            history.was_missed |= call.missing_file().is_some();
            if matches!(op, Question::Content) && has_worked() {
                history.take_read(spot, call);
            }
        } else if call.request.writes_a_file() && has_worked() {
            match call.terms.changes.as_slice() {
                // A rename, as when a file is saved under a temporary name first.
                [from, to] => {
                    let (content, writes) = files.entry(from.clone()).or_default().move_away(spot);
                    let target = files.entry(to.clone()).or_default();
                    target.note_write(spot);
                    target.writes.extend(writes);
                    target.content = content;
                }
                paths => paths.iter().for_each(|path| files.entry(path.clone()).or_default().take_write(spot, call)),
            }
        }
    }

    /// Marks those reads, but only of files that are still as the parent left them. Another person's edit must be seen.
    /// The writes are marked too, so that they are passed on and the next fork still knows how the file was left.
    /// The same goes for files that a later command has changed, unless they were `edited` by others since.
    pub fn mark(&self, calls: &mut [Candidate], stream: &str, edited: &[(String, &str)]) {
        let mut marks = HashMap::new();
        for (path, history) in self.as_left() {
            let reads = &history.reads[..history.reads_before_last_write];
            marks.extend(reads.iter().chain(&history.writes).map(|spot| (*spot, path)));
        }
        let mut digests = HashMap::new();
        for (position, name, digest) in &self.shown[..self.shown_before_commands] {
            let now = digests.entry(name).or_insert_with(|| self.workspace.content_digest(name));
            if now.as_ref() != Some(digest) && edited.iter().all(|(other, _)| other != name) {
                marks.insert((false, *position), name);
            }
        }
        for call in calls {
            let spots = match call.stream.name.as_str() {
                INHERITED => [Some((true, call.position)), None],
                // What the parent reused is passed on from its own stream.
                name if name == stream => [Some((false, call.position)), call.reused_from.map(|from| (true, from))],
                _ => [None, None],
            };
            call.overwritten_file = spots.iter().flatten().find_map(|spot| marks.get(spot)).map(|path| (*path).clone());
        }
    }

    /// The files that still hold what a run or its parents made of them, in place of what they found.
    pub fn changed_files(&self) -> Vec<String> {
        let is_as_found = |path, history: &History| {
            history.found.is_some() && holds(&self.workspace.root().join(path), history.found.as_slice())
        };
        let mut files = self.as_left();
        files.retain(|path, history| !history.was_written_first && !is_as_found(*path, history));
        files.into_keys().cloned().collect()
    }

    /// The files that were read and then replaced, and that nobody has changed since. A fork that ended early has left
    /// them as its own parent did.
    fn as_left(&self) -> BTreeMap<&String, &History> {
        let is_as_left = |(path, history): &(&String, &History)| {
            let is_there = |content: &Vec<Piece>| holds(&self.workspace.root().join(path), content);
            history.reads_before_last_write > 0 && history.content.as_ref().is_some_and(is_there)
        };
        let mut files = BTreeMap::new();
        files.extend(self.inherited.iter().chain(&self.own).filter(is_as_left));
        files
    }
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
    fn take_read(&mut self, at: Spot, call: &Call) {
        if self.reads.is_empty() {
            self.found = call.tool_result().map(|read| Piece::of(read.output.as_bytes()));
        }
        self.reads.push(at);
    }

    fn note_write(&mut self, at: Spot) {
        self.was_written_first |= self.reads.is_empty() && !self.was_missed;
        self.reads_before_last_write = self.reads.len();
        self.writes.push(at);
    }

    /// Returns what the file held, and the writes that made it.
    fn move_away(&mut self, at: Spot) -> (Option<Vec<Piece>>, Vec<Spot>) {
        self.was_missed = true;
        self.note_write(at);
        (self.content.take(), std::mem::take(&mut self.writes))
    }

    fn take_write(&mut self, at: Spot, call: &Call) {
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
