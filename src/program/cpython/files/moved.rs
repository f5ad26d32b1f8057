//! A file that was open when the run stopped, and whose folder the run had renamed.
//!
//! A replay does not rename the folder again. So the file is written where it is now, and counts as a shadow until the
//! script has come to that rename.

use std::{
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::{Act, Files, Found, Made, Told, Write, failed, history::Earlier};
use crate::{
    domain::Result,
    os,
    program::{
        cpython::messages::{Change, How, Open},
        host::Host,
    },
};

impl Files {
    /// Where the file that was opened at `path` is now, if a folder took it there.
    pub(super) fn moved_with_its_folder(&self, path: &Path, opened: &Earlier) -> Option<PathBuf> {
        let acts = self.history.writes.iter().flat_map(|(from, acts)| acts.iter().map(move |act| (from, act)));
        let was_made = |from: &Path, act: &Earlier| match &act.end {
            Some(end) => end.errno == 0,
            None => act.write.found == Found::Something && from.symlink_metadata().is_err(),
        };
        let mut renames: Vec<_> = acts
            .filter(|(_, act)| act.began > opened.began && act.write.act == Act::Change(Change::Rename))
            .filter(|(from, act)| was_made(from, act))
            .collect();
        renames.sort_by_key(|(_, rename)| rename.began);
        let mut now_at = path.to_owned();
        let mut has_folder_moved = false;
        for (from, rename) in renames {
            if let (Ok(rest), Some(to)) = (now_at.strip_prefix(from), &rename.write.to) {
                has_folder_moved |= now_at != *from;
                now_at = self.history.whole(to).join(rest).components().collect();
            }
        }
        (has_folder_moved && now_at.is_file()).then_some(now_at)
    }

    /// Goes on with the recorded act, which thus stays before the rename.
    pub(super) fn write_where_it_went(
        &mut self,
        host: &mut Host,
        path: &Path,
        went_to: PathBuf,
        write: Write,
        open: &Open,
    ) -> Result<Told> {
        self.require_real_run(host, path, write.act)?;
        self.seal.begin(&self.vault)?;
        let is_database = open.how == How::Database;
        // Emptied and not removed, it keeps its mode.
        let found = if write.found == Found::Nothing && !is_database { &Found::Length(0) } else { &write.found };
        self.put_back(host, path, &went_to, found, open)?;
        let own_from = self.own_from_after(path, &write.found);
        let link = self.vault.scratch().map(|scratch| scratch.join(os::random_hex(8)));
        let link = link.and_then(|link| symlink(&went_to, &link).map(|()| link)).map_err(failed("write", &went_to))?;
        self.forget_made(path);
        self.made.insert(path.to_owned(), Made { own_from, shadow: Some(link), is_database });
        self.count_act(path);
        let tally = write.tally;
        let session = self.begin_session(write, path, Some(went_to.clone()));
        Ok(Told { at: Some(went_to), session: Some(session), tally, ..Told::default() })
    }

    /// After a rename: a file that has arrived where it is being written is on the disk again.
    pub(super) fn note_arrivals(&mut self) {
        for session in self.sessions.values_mut() {
            if session.shadow.take_if(|shadow| *shadow == session.now_at).is_some()
                && let Some(made) = self.made.get_mut(&session.now_at)
            {
                made.shadow = None;
            }
        }
    }
}
