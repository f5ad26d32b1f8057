//! A script's files.
//!
//! A script works on the real disk, and each act is recorded before it happens. A replay leaves the disk alone: what the
//! script reads comes from the record, and what it writes goes to a *shadow*, a private copy. Only a file that was still
//! open when the run stopped is put back as it was found and written again, and only if nobody else has touched it.

mod access;
mod changes;
mod disk;
mod exposure;
mod history;
mod moved;
mod reads;
mod recovery;
mod shadows;
mod writes;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use serde::Serialize;

pub use self::exposure::Exposure;
use self::history::Act;
pub use self::history::{End, Found, History, Rewind, Write};
use super::messages::{How, Open, Text};
use crate::tools::vault::Vault;
use crate::{
    domain::{Error, Result},
    program::host::Host,
};

pub struct Files {
    root: PathBuf,
    vault: Arc<Vault>,
    history: History,
    counts: HashMap<PathBuf, Counts>,
    /// What the run has made of the file that is now at each path.
    made: BTreeMap<PathBuf, Made>,
    sessions: HashMap<u64, Session>,
    last_session: u64,
    /// The locks that renames hold until they are made, by session.
    turns: HashMap<u64, crate::workspace::Turn>,
    /// How often each call that can change files has been made.
    exposures: HashMap<String, u64>,
    /// Libraries' own files, which the kernel lets through.
    passed: HashSet<PathBuf>,
    /// Large inputs and credentials, with the name that a copy would get: for a large one, its SHA-256.
    uncopied: BTreeMap<PathBuf, (String, disk::Stamp)>,
    copied_bytes: u64,
    is_fork: bool,
    /// Whether a replay may write other bytes than the run did.
    pub may_differ: bool,
    waits_since: Option<Instant>,
    seal: recovery::Seal,
}

/// How far the script has come with a path.
#[derive(Default)]
struct Counts {
    reads: u64,
    writes: usize,
    /// Its acts are made on the disk again, so those that follow are new for a good reason.
    is_redone: bool,
}

#[derive(Default)]
struct Made {
    /// The run's own writes account for all of the file from this offset on.
    own_from: Option<u64>,
    shadow: Option<PathBuf>,
    is_database: bool,
}

/// An act that is under way.
struct Session {
    write: Write,
    /// A rename takes an open file along.
    now_at: PathBuf,
    /// It writes there, and not on the disk.
    shadow: Option<PathBuf>,
    is_shared: bool,
    /// A command has written to it, which the script will take for a stranger's doing.
    was_amended: bool,
    /// A C library opened it, so Python will not say when it is closed.
    is_unreported: bool,
}

/// What the script is told.
#[derive(Default, Serialize)]
pub struct Told {
    pub errno: i32,
    /// The file to open in place of the one that it named.
    pub at: Option<PathBuf>,
    /// It must say when it is done. A change with none has been made already.
    pub session: Option<u64>,
    /// For an append: the length at which this session was cut short by another writer.
    ends_at: Option<u64>,
    tally: Option<u64>,
    /// For a look: how long the run has made the file.
    size: Option<u64>,
    must_wait: bool,
    forgets_looks: bool,
}

impl Told {
    fn failure(errno: i32) -> Self {
        Self { errno, ..Self::default() }
    }
}

impl Files {
    pub fn new(host: &Host, history: History, vault: Arc<Vault>) -> Self {
        let is_fork = host.driver.held.claimed.order.forked_from.is_some();
        Self {
            root: host.driver.tools.workspace.root().to_owned(),
            seal: recovery::Seal::new(&vault),
            vault,
            history,
            counts: HashMap::new(),
            made: BTreeMap::new(),
            sessions: HashMap::new(),
            last_session: 0,
            turns: HashMap::new(),
            exposures: HashMap::new(),
            passed: HashSet::new(),
            uncopied: BTreeMap::new(),
            copied_bytes: 0,
            is_fork,
            may_differ: is_fork,
            waits_since: None,
        }
    }

    pub fn open(&mut self, host: &mut Host, open: &Open) -> Result<Told> {
        let path = open.path.path();
        match open.how {
            How::Read | How::Query => self.read(host, &path, open.how),
            _ => self.write(host, &path, open),
        }
    }

    pub fn look(&mut self, host: &mut Host, path: &Path) -> Result<Told> {
        if let Some(errno) = self.refusal_to_look(host, path)? {
            return Ok(Told::failure(errno));
        }
        let shadow = if self.is_fork { self.made.get(path).and_then(|made| made.shadow.as_ref()) } else { None };
        Ok(Told { size: shadow.and_then(|shadow| shadow.metadata().ok()).map(|file| file.len()), ..Told::default() })
    }

    /// Whether a look needs our word, or can be taken by the script alone.
    pub fn judges_looks(&self, host: &Host) -> bool {
        self.is_fork || watches_reads(host) || host.driver.tools.has_gates()
    }

    /// A command, a step or a person is about to have a turn at the disk.
    pub fn expect_changes(&mut self) {
        self.history.lefts.values_mut().for_each(|left| left.is_guarded = false);
    }

    /// As it is recorded: from the root if it lies inside, so that the run goes on in any checkout.
    pub fn name(&self, path: &Path) -> Text {
        Text::of(path.strip_prefix(&self.root).unwrap_or(path))
    }

    fn shown(&self, path: &Path) -> String {
        Some(self.name(path).shown()).filter(|name| !name.is_empty()).unwrap_or_else(|| ".".into())
    }

    fn begin_session(&mut self, write: Write, now_at: &Path, shadow: Option<PathBuf>) -> u64 {
        self.last_session += 1;
        let session = Session {
            write,
            now_at: now_at.to_owned(),
            shadow,
            is_shared: false,
            was_amended: false,
            is_unreported: false,
        };
        self.sessions.insert(self.last_session, session);
        self.last_session
    }

    fn open_sessions(&self, path: &Path) -> impl Iterator<Item = &Session> {
        self.sessions
            .values()
            .filter(move |session| session.now_at == path && matches!(session.write.act, Act::Open(_)))
    }

    /// Whether the disk holds just what the run left there.
    fn is_as_left(&self, host: &Host, path: &Path) -> bool {
        // A worktree is put back with other times, and nobody else writes there.
        let is_restored = host.driver.tools.tree.is_some() && path.starts_with(&self.root);
        match self.history.lefts.get(path) {
            Some(left) => left.stamp.is_some() && (left.stamp == disk::stamp(path) || (is_restored && left.is_guarded)),
            None => !path.exists(),
        }
    }

    /// The offset from which the file is the run's own work, if no one else has touched it since.
    fn own_from(&self, host: &Host, path: &Path) -> Option<u64> {
        let made = self.made.get(path)?;
        let is_in_hand = self.open_sessions(path).any(|session| !session.is_shared);
        if is_in_hand || (self.history.lefts.contains_key(path) && self.is_as_left(host, path)) {
            made.own_from
        } else {
            None
        }
    }
}

pub fn watches_reads(host: &Host) -> bool {
    !host.driver.tools.grants.has_whole(crate::domain::grant::GrantKind::Read)
}

fn failed(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::io(action, path, cause)
}

fn errno_of(cause: &io::Error) -> i32 {
    cause.raw_os_error().unwrap_or(libc::EIO)
}
