//! What a run and its lineage have done to files, as their entries tell it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::disk::Stamp;
use crate::program::cpython::{
    entries::{Entry, Moment, Past},
    messages::{Change, How, Text},
};
use crate::tools::vault::Content;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Open(How),
    Change(Change),
}

/// What an act found at its path, as far as a replay needs to know.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    /// It failed with this `errno`, and did nothing.
    Failure(i32),
    /// A device or a pipe, which is used as it is now.
    Passed,
    /// The same, unless the run itself went on to change it. Then the vault has what it held, under this name.
    Credential(String),
    Nothing,
    Something,
    /// Just what the run's own writes had made.
    Own,
    Length(u64),
    Content(Content),
    /// An input that was too large to copy.
    Large {
        sha256: String,
        stamp: Stamp,
    },
}

/// The start of an act that may change a path. Each path's are numbered from 0.
#[derive(Clone, Serialize, Deserialize)]
pub struct Write {
    pub path: Text,
    pub number: usize,
    pub act: Act,
    pub found: Found,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Text>,
    /// For an append: where the file of tallies says how far its own bytes reach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tally: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct End {
    pub path: Text,
    pub number: usize,
    pub errno: i32,
    /// For an append that another writer cut short: where its own bytes end.
    pub length: Option<u64>,
    /// Where the file was by then, and how it was left. It has no stamp if it is gone, or if others had written to it.
    pub at: Text,
    pub stamp: Option<Stamp>,
    pub sha256: Option<String>,
}

/// The disk was made to hold what a replay had written. The path's acts from `number` on no longer count.
#[derive(Serialize, Deserialize)]
pub struct Rewind {
    pub path: Text,
    pub number: Option<usize>,
    pub stamp: Option<Stamp>,
}

pub struct Earlier {
    pub write: Write,
    /// `None` if it was under way when the run stopped.
    pub end: Option<End>,
    pub is_shared: bool,
    /// For one that was cut short: where a rename of its folder has taken the file.
    pub(super) went_to: Option<PathBuf>,
    pub(super) is_inherited: bool,
    pub(super) began: usize,
    pub(super) ended: usize,
}

/// How the run left a file.
#[derive(Clone, Default)]
pub struct Left {
    pub stamp: Option<Stamp>,
    pub sha256: Option<String>,
    /// It was left so before a restart, and nothing that the run did since can have changed it.
    pub is_guarded: bool,
}

#[derive(Default)]
pub struct History {
    root: PathBuf,
    pub writes: HashMap<PathBuf, Vec<Earlier>>,
    pub reads: HashMap<(PathBuf, u64), Found>,
    /// The files that were open during calls whose end is not recorded, with those calls' keys.
    pub exposed: BTreeSet<(String, PathBuf)>,
    /// What each call made of the files that were open.
    pub amendments: HashMap<String, BTreeMap<PathBuf, Content>>,
    pub lefts: BTreeMap<PathBuf, Left>,
    /// The last moment at which each path, or an entry of it, was changed.
    changed_at: HashMap<PathBuf, usize>,
    /// The last at which the path itself was moved or removed, with all under it.
    moved_at: HashMap<PathBuf, usize>,
    last_opening: usize,
    pub(super) last_call: usize,
    has_same_workspace: bool,
}

/// Moves what a map has at a path, and under it.
pub fn move_all<T>(map: &mut BTreeMap<PathBuf, T>, from: &Path, to: &Path) {
    for path in all_under(map, from) {
        let rest = path.strip_prefix(from).expect("it lies under it");
        let moved = if rest == Path::new("") { to.to_owned() } else { to.join(rest) };
        let value = map.remove(&path).expect("it was just listed");
        map.insert(moved, value);
    }
}

pub fn all_under<T>(map: &BTreeMap<PathBuf, T>, path: &Path) -> Vec<PathBuf> {
    map.range(path.to_owned()..).map(|(known, _)| known).take_while(|known| known.starts_with(path)).cloned().collect()
}

impl History {
    /// `has_same_workspace` says that no file which a fork's parent read has been changed by others.
    pub fn of(moments: &[Moment], root: &Path, has_same_workspace: bool) -> Self {
        let mut history = Self { root: root.to_owned(), has_same_workspace, ..Self::default() };
        for (at, moment) in moments.iter().enumerate() {
            match &moment.what {
                Past::Entry(entry) => history.take_in(entry, at, moment.is_inherited),
                Past::Call { lets_files_change } => {
                    history.last_call = at;
                    if *lets_files_change {
                        history.last_opening = at;
                        history.lefts.values_mut().for_each(|left| left.is_guarded = false);
                    }
                }
            }
        }
        for (at, moment) in moments.iter().enumerate() {
            if let Past::Entry(entry) = &moment.what
                && let Entry::Read { path, number, found } = &**entry
                && (!moment.is_inherited || history.still_holds(path, at))
            {
                history.reads.insert((history.whole(path), *number), found.clone());
            }
        }
        // A fork tries again what its parent could not do, unless the parent went on with that path.
        for earlier in history.writes.values_mut() {
            while earlier.pop_if(|last| last.is_inherited && last.has_failed()).is_some() {}
        }
        history
    }

    pub fn whole(&self, path: &Text) -> PathBuf {
        self.root.join(path.os())
    }

    /// Whether a fork takes what its lineage saw of a path from the record, because the disk can no longer show it.
    pub fn still_holds(&self, path: &Text, seen_at: usize) -> bool {
        let path = self.whole(path);
        let is_later = |at: Option<&usize>| at.is_some_and(|at| *at > seen_at);
        is_later(self.changed_at.get(&path))
            || path.ancestors().any(|folder| is_later(self.moved_at.get(folder)))
            || (self.has_same_workspace && self.last_opening > seen_at)
    }

    fn take_in(&mut self, entry: &Entry, at: usize, is_inherited: bool) {
        match entry {
            Entry::Write(write) => {
                let path = self.whole(&write.path);
                if !matches!(write.found, Found::Failure(_) | Found::Passed) {
                    for changed in
                        [Some(path.clone()), write.to.as_ref().map(|to| self.whole(to))].into_iter().flatten()
                    {
                        self.changed_at.extend(changed.ancestors().take(2).map(|path| (path.to_owned(), at)));
                        if write.act == Act::Change(Change::Rename) {
                            self.moved_at.insert(changed, at);
                        }
                    }
                }
                let earlier = self.writes.entry(path).or_default();
                earlier.truncate(write.number);
                earlier.push(Earlier {
                    write: write.clone(),
                    end: None,
                    is_shared: false,
                    went_to: None,
                    is_inherited,
                    began: at,
                    ended: 0,
                });
            }
            Entry::End(end) => {
                let path = self.whole(&end.path);
                let Some(earlier) = self.writes.get_mut(&path).and_then(|all| all.get_mut(end.number)) else { return };
                earlier.end = Some(end.clone());
                earlier.ended = at;
                earlier.is_inherited = is_inherited;
                let act = earlier.write.act;
                self.leave(act, end, true);
            }
            Entry::Shared { path, number } => {
                let path = self.whole(path);
                if let Some(earlier) = self.writes.get_mut(&path).and_then(|all| all.get_mut(*number)) {
                    earlier.is_shared = true;
                }
            }
            Entry::Exposed { path, key } => _ = self.exposed.insert((key.clone(), self.whole(path))),
            Entry::Amended { path, key, content } => {
                let path = self.whole(path);
                self.exposed.remove(&(key.clone(), path.clone()));
                let amended = self.amendments.entry(key.clone()).or_default();
                match content {
                    Some(content) => amended.insert(path, content.clone()),
                    None => amended.remove(&path),
                };
            }
            Entry::Rewind(Rewind { path, number, stamp }) => {
                let path = self.whole(path);
                if let Some((earlier, number)) = self.writes.get_mut(&path).zip(*number) {
                    earlier.truncate(number);
                }
                self.lefts.insert(path, Left { stamp: *stamp, sha256: None, is_guarded: true });
            }
            _ => {}
        }
    }

    /// Notes how an act has left the disk.
    pub fn leave(&mut self, act: Act, end: &End, is_guarded: bool) {
        if end.errno != 0 {
            return;
        }
        let path = self.whole(&end.path);
        let at = self.whole(&end.at);
        match act {
            Act::Change(Change::Rename) => {
                self.lefts.remove(&at);
                move_all(&mut self.lefts, &path, &at);
            }
            Act::Change(Change::Attributes) => {
                if let Some(left) = self.lefts.get_mut(&at).filter(|left| left.stamp.is_some()) {
                    left.stamp = end.stamp;
                }
            }
            Act::Change(_) => _ = self.lefts.remove(&at),
            Act::Open(_) => {
                _ = self.lefts.insert(at, Left { stamp: end.stamp, sha256: end.sha256.clone(), is_guarded })
            }
        }
    }
}

impl Earlier {
    fn has_failed(&self) -> bool {
        matches!(self.write.found, Found::Failure(_)) || self.end.as_ref().is_some_and(|end| end.errno != 0)
    }

    /// Whether it has a file open that was never closed.
    pub fn was_cut_short(&self) -> bool {
        matches!(self.write.act, Act::Open(_))
            && self.end.is_none()
            && !matches!(self.write.found, Found::Failure(_) | Found::Passed)
    }
}
