//! What a command or a step writes to a file that the script has open.
//!
//! A replay writes that file again and does not run the command again, so the record must hold what the command made of it.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use super::{Act, Files, disk, failed};
use crate::tools::vault::Content;
use crate::{
    domain::Result,
    os::supervise,
    program::{
        cpython::{entries::Entry, messages::How},
        host::Host,
    },
};

/// The files that are open while one call runs.
pub struct Exposure {
    /// The same in every replay.
    key: String,
    /// With how each was before. `None` if the record has the call's outcome.
    files: Option<Vec<(PathBuf, Option<disk::Stamp>)>>,
}

impl Files {
    /// `fingerprint` is the call's.
    pub fn expose(&mut self, host: &mut Host, fingerprint: String, is_answered: bool) -> Result<Exposure> {
        let count = self.exposures.entry(fingerprint.clone()).or_default();
        *count += 1;
        let key = format!("{fingerprint} {count}");
        if is_answered {
            return Ok(Exposure { key, files: None });
        }
        // What others append to a log is told from the run's own in another way.
        let rewritten = |act| matches!(act, Act::Open(how) if how != How::Append);
        let open = self.sessions.values().filter(|session| session.shadow.is_none() && rewritten(session.write.act));
        let files: Vec<_> = open.map(|session| (session.now_at.clone(), disk::stamp(&session.now_at))).collect();
        for (path, _) in &files {
            Entry::Exposed { path: self.name(path), key: key.clone() }.note(host)?;
        }
        Ok(Exposure { key, files: Some(files) })
    }

    /// Before the script hears of the call's outcome. With `writer`, that process may have gone on writing meanwhile.
    pub fn end_exposure(
        &mut self,
        host: &mut Host,
        Exposure { key, files }: Exposure,
        writer: Option<u32>,
    ) -> Result<()> {
        let Some(files) = files else { return self.amend_again(host, &key) };
        for (path, before) in files {
            let now = disk::stamp(&path);
            let size = |stamp: Option<disk::Stamp>| stamp.map_or(0, |stamp| stamp.size);
            let is_scripts_doing = size(now) > size(before)
                && writer.and_then(|pid| supervise::position_in(pid, &path)) == Some(size(now));
            let is_amended = now != before && !is_scripts_doing && self.open_sessions(&path).next().is_some();
            self.note_amendment(host, &path, &key, is_amended)?;
        }
        Ok(())
    }

    /// For the calls at which the run stopped. The disk still shows what they did.
    pub(super) fn end_last_exposures(&mut self, host: &mut Host) -> Result<()> {
        let unended = std::mem::take(&mut self.history.exposed);
        for (key, path) in &unended {
            let content = self.note_amendment(host, path, key, true)?;
            self.history
                .amendments
                .entry(key.clone())
                .or_default()
                .extend(content.map(|content| (path.clone(), content)));
        }
        if unended.is_empty() { Ok(()) } else { host.driver.commit().map(drop) }
    }

    fn note_amendment(&mut self, host: &mut Host, path: &Path, key: &str, is_amended: bool) -> Result<Option<Content>> {
        let mut content = None;
        if is_amended && path.is_file() {
            content = Some(self.copy_as_whole(host, path).map_err(failed("keep a copy of", path))?);
            self.expect_commit_of_others(path);
        }
        Entry::Amended { path: self.name(path), key: key.to_owned(), content: content.clone() }.note(host)?;
        Ok(content)
    }

    fn amend_again(&mut self, host: &Host, key: &str) -> Result<()> {
        for (path, content) in self.history.amendments.remove(key).unwrap_or_default() {
            let Some(session) = self.open_sessions(&path).next() else { continue };
            let target = session.shadow.as_ref().unwrap_or(&path);
            let amended = self.new_shadow(host, Some(&content))?;
            let written = match session.write.act {
                Act::Open(How::Database) => disk::copy_database(&amended, target),
                _ => File::open(&amended).and_then(|amended| disk::write_from(target, 0, amended)),
            };
            written.and_then(|()| std::fs::remove_file(amended)).map_err(failed("put back", &path))?;
            self.expect_commit_of_others(&path);
        }
        Ok(())
    }

    fn expect_commit_of_others(&mut self, path: &Path) {
        for session in self.sessions.values_mut().filter(|session| session.now_at == path) {
            session.was_amended = true;
        }
    }
}
