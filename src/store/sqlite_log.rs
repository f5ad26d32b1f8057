//! Syncing SQLite's write-ahead log after a commit, and not inside it. Other writers go on meanwhile, and those of one
//! process share a sync.

use std::{
    fs::File,
    io,
    path::Path,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use crate::os;

pub struct Log {
    /// It stays in place while a connection is open. SQLite holds no lock on it, which closing this would drop.
    file: File,
    commits: AtomicU64,
    /// How many of those are on the disk.
    synced: Mutex<u64>,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::open(path)?, commits: AtomicU64::new(0), synced: Mutex::new(0) })
    }

    pub fn note_commit(&self) {
        self.commits.fetch_add(1, Ordering::SeqCst);
    }

    /// Returns once every commit so far is on the disk, with all that other processes committed before them.
    pub fn sync(&self) -> io::Result<()> {
        let wanted = self.commits.load(Ordering::SeqCst);
        let mut synced = os::lock(&self.synced);
        if *synced < wanted {
            let covered = self.commits.load(Ordering::SeqCst);
            self.file.sync_data()?;
            *synced = covered;
        }
        Ok(())
    }
}
