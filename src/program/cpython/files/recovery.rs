//! Telling a run's own last writes from what others did to its files after it stopped.

use std::{
    fs::{self, File},
    io::{self, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use super::{
    Act, End, Files, Found, disk, failed,
    history::Earlier,
    writes::{TALLIES, UNTALLIED},
};
use crate::tools::vault::Vault;
use crate::{
    domain::{Cause, Code, EngineRemedy, Error, Result, text},
    os::{self, files},
    program::{Mode, cpython::messages::How, host::Host},
    store::LASTING_ACCEPTANCE,
};

const BEAT: Duration = Duration::from_millis(250);

/// A file whose time is later than the script's last write, and as little later as we can tell.
///
/// It is written when the script has been ended: by us or, if we are killed, by its group's leader. In case that dies
/// too, it is empty while the script lives, and is kept a moment in the future.
pub struct Seal {
    pub path: PathBuf,
    beating: Option<(File, Instant)>,
}

impl Seal {
    pub fn new(vault: &Vault) -> Self {
        Self { path: vault.path("seal"), beating: None }
    }

    pub fn begin(&mut self, vault: &Vault) -> Result<()> {
        if self.beating.is_none() {
            let file = vault.scratch().and_then(|_| File::create(&self.path)).map_err(failed("write", &self.path))?;
            self.beating = Some((file, Instant::now()));
            self.beat();
        }
        Ok(())
    }

    fn beat(&mut self) {
        if let Some((file, due)) = self.beating.as_mut().filter(|(_, due)| *due <= Instant::now()) {
            let _ = file.set_modified(SystemTime::now() + BEAT * 4);
            *due = Instant::now() + BEAT;
        }
    }
}

impl Files {
    pub fn seal_path(&self) -> &Path {
        &self.seal.path
    }

    pub fn tallies_path(&self) -> PathBuf {
        self.vault.path(TALLIES)
    }

    pub fn beat(&mut self) {
        self.seal.beat();
    }

    /// For when the script's process is dead.
    pub fn seal(&mut self) {
        if self.seal.beating.take().is_some() {
            let _ = fs::write(&self.seal.path, "\n");
        }
    }

    /// Decides, before the script starts, what becomes of each file that it had open. It blocks on one that others
    /// have changed since.
    pub fn prepare(&mut self, host: &mut Host) -> Result<()> {
        let seal = self.seal.path.metadata().ok();
        let mut paths: Vec<_> = self.history.writes.keys().cloned().collect();
        paths.sort();
        let mut edited = Vec::new();
        for path in paths {
            let now_at = self.trace_cut_short(&path);
            if seal.as_ref().is_some_and(|seal| seal.len() > 0) && now_at == path {
                self.end_overtaken_append(host, &path)?;
            }
            let was_cut_short = self.history.writes[&path].iter().any(Earlier::was_cut_short);
            let is_restored = host.driver.tools.tree.is_some() && path.starts_with(&self.root);
            if was_cut_short && !is_restored && self.is_touched_by_others(&path, &now_at, seal.as_ref()) {
                edited.push(now_at);
            }
            self.reopen_last_words(host, &path)?;
            self.reopen_overlapping(&path);
        }
        edited.iter().try_for_each(|path| self.set_edit_aside(host, path))?;
        self.end_last_exposures(host)
    }

    /// Notes where each file went that was left open at a path, and says where the last of them is.
    fn trace_cut_short(&mut self, path: &Path) -> PathBuf {
        let trace = |earlier: &Earlier| earlier.was_cut_short().then(|| self.moved_with_its_folder(path, earlier))?;
        let places: Vec<_> = self.history.writes[path].iter().map(trace).collect();
        for (earlier, place) in self.history.writes.get_mut(path).into_iter().flatten().zip(&places) {
            earlier.went_to.clone_from(place);
        }
        places.into_iter().next_back().flatten().unwrap_or_else(|| path.to_owned())
    }

    fn is_touched_by_others(&self, path: &Path, now_at: &Path, seal: Option<&fs::Metadata>) -> bool {
        let cut_short = || self.history.writes[path].iter().filter(|earlier| earlier.was_cut_short());
        if !now_at.exists() {
            return cut_short().any(|earlier| matches!(earlier.write.found, Found::Length(1..) | Found::Content(_)));
        }
        cut_short().any(|earlier| earlier.is_shared) || seal.is_none_or(|seal| disk::is_newer(now_at, seal))
    }

    /// If others have appended after the run's last byte, what it appended stays, and counts as closed there.
    fn end_overtaken_append(&mut self, host: &mut Host, path: &Path) -> Result<()> {
        let tallies = self.tallies_path();
        let Some(last) =
            self.history.writes.get_mut(path).and_then(|all| all.last_mut()).filter(|last| last.was_cut_short())
        else {
            return Ok(());
        };
        let Some(offset) = last.write.tally else { return Ok(()) };
        let mut tally = UNTALLIED.to_le_bytes();
        let _ = File::open(tallies).and_then(|file| file.read_exact_at(&mut tally, offset));
        let own_length = u64::from_le_bytes(tally);
        if !path.metadata().is_ok_and(|file| file.len() > own_length) {
            return Ok(());
        }
        let name = last.write.path.clone();
        let end = End {
            path: name.clone(),
            number: last.write.number,
            errno: 0,
            length: Some(own_length),
            at: name,
            stamp: None,
            sha256: None,
        };
        last.end = Some(end.clone());
        self.end_act(host, Act::Open(How::Append), end)
    }

    /// A file that a fork's parent held open until it failed is written on the disk, as the fork goes on from there.
    /// What the parent appended may be the only account of its failure, so a copy of that is kept.
    fn reopen_last_words(&mut self, host: &Host, path: &Path) -> Result<()> {
        let is_as_left = self.history.lefts.contains_key(path) && self.is_as_left(host, path);
        let last_call = self.history.last_call;
        if let Some(last) = self.history.writes.get_mut(path).and_then(|all| all.last_mut())
            && last.is_inherited
            && matches!(last.write.act, Act::Open(_))
            && (last.began..last.ended).contains(&last_call)
            && is_as_left
        {
            last.end = None;
            let start = match (&last.write.act, &last.write.found) {
                (Act::Open(How::Append), Found::Length(length)) => *length,
                (Act::Open(How::Append), Found::Nothing) => 0,
                _ => return Ok(()),
            };
            if path.metadata().is_ok_and(|file| file.len() > start) {
                set_aside(host, path, &format!("what the failed run appended to {}", self.shown(path)), |copy| {
                    let mut file = File::open(path)?;
                    file.seek(SeekFrom::Start(start))?;
                    io::copy(&mut file, &mut File::create(copy)?).map(drop)
                })?;
            }
        }
        Ok(())
    }

    /// Handles that were open together go to the disk together.
    fn reopen_overlapping(&mut self, path: &Path) {
        let Some(all) = self.history.writes.get_mut(path) else { return };
        let Some(first) = all.iter().position(Earlier::was_cut_short) else { return };
        let mut began = all[first].began;
        for earlier in all[..first].iter_mut().rev() {
            if earlier.ended > began && matches!(earlier.write.act, Act::Open(_)) {
                earlier.end = None;
                began = earlier.began;
            }
        }
    }

    /// Blocks before the run replaces a file that it had written, and that somebody has edited since it stopped.
    pub(super) fn require_unedited(&self, host: &mut Host, path: &Path) -> Result<()> {
        let is_guarded = self.history.lefts.get(path).is_some_and(|left| left.is_guarded && left.stamp.is_some());
        if is_guarded && path.exists() && !self.is_as_left(host, path) {
            self.set_edit_aside(host, path)
        } else {
            Ok(())
        }
    }

    /// Blocks, unless a person has accepted the loss of just this edit. Even then a copy is kept.
    pub(super) fn set_edit_aside(&self, host: &mut Host, path: &Path) -> Result<()> {
        let held = host.driver.held;
        let name = self.shown(path);
        let state = text::sha256(text::to_json(&(&name, disk::stamp(path))));
        let fingerprint = format!("{LASTING_ACCEPTANCE}edited:{state}");
        if !held.claimed.task.accepted_drift.contains(&fingerprint) {
            let message =
                format!("others have changed {name}, which the run was writing and must write again to go on");
            return Err(Error::new(Code::Drift, message)
                .because(Cause::Drift { fingerprint, changed_paths: vec![name] })
                .remedy(EngineRemedy::KeepEdit(held.claimed.order.id.clone())));
        }
        set_aside(host, path, &name, |copy| {
            if disk::stands_alone(path) { fs::copy(path, copy).map(drop) } else { disk::copy_database(path, copy) }
        })
    }
}

/// Keeps `what` of a file that is about to be written again, and says where.
fn set_aside(host: &Host, path: &Path, what: &str, copy_to: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    if !path.is_file() || host.run.mode == Mode::DryRun {
        return Ok(());
    }
    let folder = host.driver.tools.home.join(files::PROJECT_DIR).join("cache/set-aside").join(os::random_hex(4));
    let copy = folder.join(path.file_name().unwrap_or_default());
    files::create_private_dir(&folder)
        .and_then(|()| copy_to(&copy))
        .and_then(|()| disk::sync(&copy))
        .map_err(failed("keep a copy of", path))?;
    tracing::warn!("{what} is kept as it was, in {}", copy.display());
    Ok(())
}
