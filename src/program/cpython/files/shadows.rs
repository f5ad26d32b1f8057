//! The private copies that a replay writes to, and the moment at which a path goes back to the disk.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::{Act, Files, Found, Made, Rewind, Write, disk, failed, history::Left};
use crate::tools::vault::Content;
use crate::{
    domain::{Code, Error, Result, RunRemedy, text},
    driver::baseline,
    os,
    program::{
        Mode,
        cpython::{
            entries::Entry,
            messages::{How, Open},
        },
        host::Host,
    },
    store::LASTING_ACCEPTANCE,
};

/// How long one thread waits for another to close a shadow.
const PATIENCE: Duration = Duration::from_secs(10);

impl Files {
    pub(super) fn new_shadow(&self, host: &Host, content: Option<&Content>) -> Result<PathBuf> {
        let scratch = self.vault.scratch().map_err(failed("make a folder in", &self.vault.path("")))?;
        let shadow = scratch.join(os::random_hex(8));
        let mut file = File::create_new(&shadow).map_err(failed("write", &shadow))?;
        if let Some(content) = content {
            io::copy(&mut self.vault.read(content, &host.driver.tools.masks)?, &mut file)
                .map_err(failed("write", &shadow))?;
        }
        Ok(shadow)
    }

    /// The shadow as a recorded act found its file.
    pub(super) fn shadow_for(&mut self, host: &Host, path: &Path, write: &Write) -> Result<PathBuf> {
        let known = self.made.get(path).and_then(|made| made.shadow.clone());
        let (content, length) = match (&write.found, known) {
            (Found::Own, Some(shadow)) => return Ok(shadow),
            (Found::Content(content), _) => (Some(content), 0),
            (Found::Length(length), _) => (None, *length),
            _ => (None, 0),
        };
        self.forget_made(path);
        let shadow = self.new_shadow(host, content)?;
        if length > 0 {
            // What was there before is a hole, which takes no room.
            File::options()
                .write(true)
                .open(&shadow)
                .and_then(|file| file.set_len(length))
                .map_err(failed("write", &shadow))?;
        }
        let is_database = write.act == Act::Open(How::Database);
        self.made.insert(path.to_owned(), Made { own_from: Some(length), shadow: Some(shadow.clone()), is_database });
        Ok(shadow)
    }

    pub(super) fn forget_made(&mut self, path: &Path) {
        if let Some(shadow) = self.made.remove(path).and_then(|made| made.shadow) {
            let _ = fs::remove_file(shadow);
        }
    }

    /// Whether a handle on the path's shadow is still open, whose writes would never reach the disk.
    pub(super) fn must_wait_for_shadow(&mut self, path: &Path) -> Result<bool> {
        if self.open_sessions(path).all(|session| session.shadow.is_none()) {
            self.waits_since = None;
            return Ok(false);
        }
        if self.waits_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
            return Ok(true);
        }
        let message = format!(
            "the script would change {} in a new way, while it holds it open as it did before",
            self.shown(path)
        );
        Err(Error::new(Code::Drift, message).remedy(RunRemedy::FixProgram))
    }

    /// From here on the path is the one on the disk.
    pub(super) fn leave_replay(&mut self, host: &mut Host, path: &Path) -> Result<()> {
        let is_behind_the_disk = self.has_acts_ahead(path);
        let has_written = (self.may_differ || is_behind_the_disk) && self.publish(host, path)?;
        if let Some(shadow) = self.made.get_mut(path).and_then(|made| made.shadow.take()) {
            let _ = fs::remove_file(shadow);
        }
        if has_written || is_behind_the_disk {
            let counts = self.counts.entry(path.to_owned()).or_default();
            counts.is_redone = true;
            let number = counts.writes;
            self.history.writes.remove(path);
            self.note_rewind(host, path, Some(number), has_written)?;
        }
        Ok(())
    }

    /// Makes the disk hold what the script has written to a path, which it may still have open.
    pub(super) fn show_shadow(&mut self, host: &mut Host, path: &Path) -> Result<()> {
        if self.made.get(path).is_none_or(|made| made.shadow.is_none()) || host.run.mode == Mode::DryRun {
            return Ok(());
        }
        if self.open_sessions(path).next().is_none() {
            return self.leave_replay(host, path);
        }
        if self.may_differ && self.publish(host, path)? { self.note_rewind(host, path, None, true) } else { Ok(()) }
    }

    /// Before a fork's new command, and at the end: others must see what this script wrote, and not its parent's.
    pub fn show_shadows(&mut self, host: &mut Host) -> Result<()> {
        if !self.is_fork {
            return Ok(());
        }
        let shadowed: Vec<_> =
            self.made.iter().filter(|(_, made)| made.shadow.is_some()).map(|(path, _)| path.clone()).collect();
        shadowed.iter().try_for_each(|path| self.show_shadow(host, path))
    }

    fn note_rewind(&mut self, host: &mut Host, path: &Path, number: Option<usize>, has_written: bool) -> Result<()> {
        let stamp =
            if has_written { disk::stamp(path) } else { self.history.lefts.get(path).and_then(|left| left.stamp) };
        self.history.lefts.insert(path.to_owned(), Left { stamp, ..Left::default() });
        Entry::Rewind(Rewind { path: self.name(path), number, stamp }).note(host)?;
        host.driver.note_own_writes()?;
        host.driver.commit().map(drop)
    }

    /// Writes a shadow to the disk, if that differs and nobody else's work is lost. It says whether it did.
    fn publish(&mut self, host: &mut Host, path: &Path) -> Result<bool> {
        let Some(Made { shadow: Some(shadow), own_from: Some(from), is_database }) = self.made.get(path) else {
            return Ok(false);
        };
        let is_as_left = self.is_as_left(host, path);
        let length = |file: &Path| file.metadata().map(|found| found.len()).ok();
        let is_same = !is_database
            && (length(path) == length(shadow) || !is_as_left)
            && disk::has_lines_of(path, shadow, *from, !is_as_left).map_err(failed("read", path))?;
        if is_same {
            return Ok(false);
        }
        if !is_as_left {
            let written_before = self.history.lefts.get(path).and_then(|left| left.sha256.clone());
            let is_whole_file = written_before.is_some();
            let is_what_it_wrote = is_whole_file && disk::sha256(shadow).ok() == written_before;
            if is_what_it_wrote || (!self.is_fork && (is_whole_file || *is_database)) {
                return Ok(false);
            }
            if !is_whole_file {
                let name = self.shown(path);
                let change = format!(
                    "others have changed {name}, so what the run wrote there cannot be corrected (once accepted, it stays as it is)"
                );
                let fingerprint = format!("{LASTING_ACCEPTANCE}written:{}", text::sha256(&name));
                return baseline::require_accepted(host.driver.held, &change, &fingerprint).map(|()| false);
            }
            self.set_edit_aside(host, path)?;
        }
        self.seal.begin(&self.vault)?;
        self.write_shadow(path, path).map(|()| true)
    }

    fn write_shadow(&self, opened_as: &Path, path: &Path) -> Result<()> {
        match self.made.get(opened_as) {
            Some(Made { shadow: Some(shadow), is_database: true, .. }) => disk::copy_database(shadow, path),
            Some(Made { shadow: Some(shadow), own_from: Some(from), .. }) => disk::copy_from(path, shadow, *from),
            _ => Ok(()),
        }
        .map_err(failed("write", path))
    }

    /// Makes a file what an act found, so that the act can be made again.
    pub(super) fn put_back(
        &mut self,
        host: &Host,
        opened_as: &Path,
        path: &Path,
        found: &Found,
        open: &Open,
    ) -> Result<()> {
        let is_database = open.how == How::Database;
        let put_back = match found {
            Found::Own => return self.write_shadow(opened_as, path),
            // Opening it empties it.
            _ if open.how == How::Replace && !open.is_exclusive => Ok(()),
            Found::Nothing => disk::remove(path, is_database),
            Found::Length(length) => disk::write_from(path, *length, io::empty()),
            Found::Content(content) if is_database && path.exists() => {
                disk::copy_database(&self.new_shadow(host, Some(content))?, path)
            }
            Found::Content(content) => disk::write_from(path, 0, self.vault.read(content, &host.driver.tools.masks)?),
            _ => Ok(()),
        };
        put_back.map_err(failed("put back", path))
    }
}
