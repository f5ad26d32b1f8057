//! Runs that read a file and replace it take turns.

use std::{
    fs::{File, TryLockError},
    path::PathBuf,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use super::Workspace;
use crate::{
    domain::{Code, EngineRemedy, Error, Result, Time, text},
    os::files::{self, PROJECT_DIR},
};

/// Whoever keeps a folder locked for longer is no run of ours.
const PATIENCE: Duration = Duration::from_secs(2);

/// Keeps other runs from replacing a file until it is dropped.
pub struct Turn {
    _locked_folder: Option<File>,
    /// Its time says when a run last replaced the file. A repository that cannot be written to goes without.
    mark: Option<File>,
}

impl Turn {
    fn note_time(&self) {
        let _ = self.mark.as_ref().map(|mark| mark.set_modified(SystemTime::now()));
    }
}

impl Drop for Turn {
    /// Another run may have read the old content since the turn began.
    fn drop(&mut self) {
        self.note_time();
    }
}

impl Workspace {
    /// Blocks unless the file still has this digest.
    pub fn take_turn(&self, name: &str, digest: &str) -> Result<Turn> {
        let folder = self.root.join(name).parent().and_then(|folder| File::open(folder).ok());
        let began = Instant::now();
        while folder.as_ref().is_some_and(|folder| matches!(folder.try_lock(), Err(TryLockError::WouldBlock)))
            && began.elapsed() < PATIENCE
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        if self.content_digest(name).is_some_and(|current| current != digest) {
            let message = format!("{name} has changed since the run read it, and to replace it would lose that change");
            return Err(Error::new(Code::Drift, message).remedy(EngineRemedy::SeeWaysOn));
        }
        let open = || files::private_file().open(self.mark_of(name));
        let mark = open().or_else(|_| files::create_private_dir(&self.marks()).and_then(|()| open()));
        let turn = Turn { _locked_folder: folder, mark: mark.ok() };
        turn.note_time();
        Ok(turn)
    }

    /// When a run last had a turn at the file. That tells its change from one by a command which ran meanwhile.
    pub fn last_turn(&self, name: &str) -> Option<Time> {
        let modified = self.mark_of(name).metadata().ok()?.modified().ok()?;
        Some(Time::from_seconds(modified.duration_since(UNIX_EPOCH).ok()?.as_secs_f64()))
    }

    fn marks(&self) -> PathBuf {
        self.root.join(PROJECT_DIR).join("cache/turns")
    }

    fn mark_of(&self, name: &str) -> PathBuf {
        self.marks().join(&text::sha256(name)[..32])
    }
}
