//! A file that is opened for reading. A replay must see it as the run did.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use super::{Files, Found, Told, disk, errno_of, failed, history::all_under};
use crate::tools::vault::Content;
use crate::{
    domain::{Result, text},
    driver::{Record, baseline, recheck},
    os::{self, secrets},
    program::{
        cpython::{entries::Entry, messages::How},
        host::Host,
    },
    store::LASTING_ACCEPTANCE,
};

pub(super) const MOST_INLINE: usize = 16 << 10;
/// A larger input is not copied, unless the run is about to change it. Nor is any once this much has been.
const LARGEST_COPY: u64 = 8 << 20;
const MOST_COPIED: u64 = 512 << 20;

/// These are read anew after a restart, so that a rotated credential is used, and none is recorded.
pub(super) fn holds_credentials(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let is_in = |folder: &str| path.iter().any(|part| part == folder);
    name.starts_with(".env")
        || name.starts_with("id_") && !name.contains('.')
        || [".env", ".pem", ".key", ".p12", ".netrc", ".pgpass", ".npmrc", ".pypirc"]
            .iter()
            .any(|end| name.ends_with(end))
        || secrets::is_secret_name(stem)
        || [".ssh", ".aws", ".kube", "secrets"].into_iter().any(is_in)
}

impl Files {
    pub(super) fn read(&mut self, host: &mut Host, path: &Path, how: How) -> Result<Told> {
        let number = self.counts.get(path).map_or(0, |counts| counts.reads) + 1;
        let is_waived = self.history.reads.contains_key(&(path.to_owned(), number))
            && recheck::is_waived(&host.driver.held.claimed.task, &host.driver.tools);
        if !is_waived && let Some(errno) = self.refusal_to_read(host, path)? {
            return Ok(Told::failure(errno));
        }
        self.counts.entry(path.to_owned()).or_default().reads = number;
        let told = match self.history.reads.remove(&(path.to_owned(), number)) {
            Some(found) => self.read_again(host, path, found)?,
            None => self.read_anew(host, path, how, number)?,
        };
        if path.file_name().is_some_and(|name| name.to_string_lossy().split('.').any(|part| part == "env")) {
            host.driver
                .tools
                .masks
                .learn(dotenvy::from_path_iter(told.at.as_deref().unwrap_or(path)).into_iter().flatten().flatten());
        }
        // SQLite opens a database's log for writing even to read it, and the kernel may be asked about any open.
        if told.at.is_none() && (how == How::Query || super::watches_reads(host)) {
            self.pass(path.to_owned());
        }
        Ok(told)
    }

    fn whole_shadow(&self, path: &Path) -> Option<std::path::PathBuf> {
        self.made.get(path).filter(|made| made.own_from == Some(0))?.shadow.clone()
    }

    fn read_anew(&mut self, host: &mut Host, path: &Path, how: How, number: u64) -> Result<Told> {
        let at = if self.own_from(host, path).is_some() || self.has_acts_ahead(path) {
            self.whole_shadow(path)
        } else {
            None
        };
        if at.is_none() {
            self.show_shadow(host, path)?;
        }
        let found = match path.metadata() {
            _ if at.is_some() || self.own_from(host, path) == Some(0) => Found::Own,
            Err(cause) => Found::Failure(errno_of(&cause)),
            Ok(file) if !file.is_file() || how == How::Query => Found::Passed,
            Ok(_) if holds_credentials(path) => Found::Credential(self.watch_credential(path, os::random_hex(16))),
            Ok(file) => match File::open(path) {
                Ok(opened) => self.keep_input(host, path, opened, file.len())?,
                Err(cause) => Found::Failure(errno_of(&cause)),
            },
        };
        let errno = if let Found::Failure(errno) = found { errno } else { 0 };
        let is_input = matches!(found, Found::Content(_) | Found::Large { .. });
        let entry = Entry::Read { path: self.name(path), number, found };
        host.require_room(0)?;
        host.driver.record(Record { shown: is_input.then(|| self.shown(path)), ..entry.quietly(host) })?;
        Ok(Told { errno, at, ..Told::default() })
    }

    /// Has it preserved before the run changes it, and says under which name. An earlier reading of it may have one.
    fn watch_credential(&mut self, path: &Path, name: String) -> String {
        match (self.uncopied.get(path), disk::stamp(path)) {
            (Some((known, stamp)), now) if Some(*stamp) == now => return known.clone(),
            (_, Some(now)) => _ = self.uncopied.insert(path.to_owned(), (name.clone(), now)),
            (_, None) => {}
        }
        name
    }

    fn keep_input(&mut self, host: &Host, path: &Path, opened: File, size: u64) -> Result<Found> {
        if size <= LARGEST_COPY && self.copied_bytes + size <= MOST_COPIED {
            self.copied_bytes += size;
            return Ok(Found::Content(self.copy_of(host, opened).map_err(failed("keep a copy of", path))?));
        }
        let stamp = disk::stamp(path).ok_or(io::ErrorKind::NotFound.into()).map_err(failed("read", path))?;
        let sha256 = match self.uncopied.get(path) {
            Some((sha256, known)) if *known == stamp => sha256.clone(),
            _ => disk::sha256(path).map_err(failed("read", path))?,
        };
        self.uncopied.insert(path.to_owned(), (sha256.clone(), stamp));
        Ok(Found::Large { sha256, stamp })
    }

    pub(super) fn copy_of(&self, host: &Host, mut file: File) -> io::Result<Content> {
        let mut spool = self.vault.spool(MOST_INLINE);
        io::copy(&mut file, &mut spool)?;
        self.vault.keep_masked(spool.finish(), &host.driver.tools.masks)
    }

    fn read_again(&mut self, host: &mut Host, path: &Path, found: Found) -> Result<Told> {
        let at = match found {
            Found::Failure(errno) => return Ok(Told::failure(errno)),
            Found::Own => self.whole_shadow(path),
            Found::Content(Content::Kept { sha256, size }) => match self.vault.kept(&sha256, size) {
                Ok(_) => Some(self.vault.path(&sha256)),
                // Another checkout has the same file.
                Err(_) if disk::sha256(path).is_ok_and(|found| found == sha256) => None,
                Err(missing) => return Err(missing),
            },
            Found::Credential(name) if self.vault.path(&name).exists() => Some(self.vault.path(&name)),
            Found::Credential(name) => {
                self.watch_credential(path, name);
                None
            }
            Found::Content(content) => Some(self.new_shadow(host, Some(&content))?),
            Found::Large { sha256, stamp } if self.vault.kept(&sha256, stamp.size).is_ok() => {
                Some(self.vault.path(&sha256))
            }
            Found::Large { sha256, stamp } => self.require_unchanged(host, path, sha256, stamp).map(|()| None)?,
            _ => None,
        };
        Ok(Told { at, ..Told::default() })
    }

    fn require_unchanged(&mut self, host: &Host, path: &Path, sha256: String, stamp: disk::Stamp) -> Result<()> {
        let now = disk::stamp(path);
        if let Some(now) = now.filter(|now| *now == stamp || disk::sha256(path).is_ok_and(|found| found == sha256)) {
            self.uncopied.insert(path.to_owned(), (sha256, now));
            return Ok(());
        }
        let name = self.shown(path);
        let change =
            format!("{name} has changed, and was too large to keep a copy of (once accepted, it is read as it is now)");
        baseline::require_accepted(
            host.driver.held,
            &change,
            &format!("{LASTING_ACCEPTANCE}large:{}", text::sha256(text::to_json(&(name, now)))),
        )
    }

    /// Saves the uncopied inputs at or under a path, which the run is about to change. One that only loses its name stays
    /// where it is on the disk.
    pub(super) fn preserve(&mut self, path: &Path, loses_only_its_name: bool) -> Result<()> {
        for input in all_under(&self.uncopied, path) {
            let (sha256, stamp) = self.uncopied.remove(&input).expect("it was just listed");
            let kept = self.vault.path(&sha256);
            if disk::stamp(&input) != Some(stamp) || kept.exists() {
                continue;
            }
            let save = || {
                let copy = self.vault.scratch()?.join(&sha256);
                if !loses_only_its_name || fs::hard_link(&input, &copy).is_err() {
                    fs::copy(&input, &copy)?;
                }
                fs::rename(&copy, &kept)?;
                disk::sync(&kept)
            };
            save().map_err(failed("keep a copy of", &input))?;
        }
        Ok(())
    }
}
