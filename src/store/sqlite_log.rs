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
    /// How many of those are on the disk. A failure stays, since the system reports it only once.
    synced: Mutex<Result<u64, String>>,
    /// SQLite's `data_version` when the commits of others were last counted.
    version: Mutex<Option<u64>>,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: File::open(path)?,
            commits: AtomicU64::new(0),
            version: Mutex::new(None),
            synced: Mutex::new(Ok(0)),
        })
    }

    pub fn note_commit(&self) {
        self.commits.fetch_add(1, Ordering::SeqCst);
    }

    /// Takes what others have committed up to this version for a commit of ours.
    pub fn note_version(&self, version: u64) {
        let mut noted = os::lock(&self.version);
        if noted.replace(version) != Some(version) {
            self.note_commit();
        }
    }

    /// Returns once every commit so far is on the disk, with all that other processes committed before them.
    pub fn sync(&self) -> Result<(), String> {
        let wanted = self.commits.load(Ordering::SeqCst);
        let mut synced = os::lock(&self.synced);
        if synced.clone()? < wanted {
            let covered = self.commits.load(Ordering::SeqCst);
            *synced = self.file.sync_data().map(|()| covered).map_err(|cause| cause.to_string());
        }
        synced.clone().map(drop)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_sync_that_has_failed_is_not_forgotten() {
        let mut log = Log::open(Path::new("/dev/null")).unwrap();
        log.note_commit();
        log.sync().unwrap_err();
        log.file = File::open(file!()).unwrap();
        log.sync().unwrap_err();
    }
}
