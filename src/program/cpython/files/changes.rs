//! Making, removing and renaming. A replay does none of it again.

use std::path::Path;

use super::{
    Act, End, Files, Found, Told, Write, disk, failed,
    history::{all_under, move_all},
};
use crate::{
    domain::{Result, safety::Safety},
    program::{cpython::messages::Change, host::Host},
};

impl Change {
    /// Whether its path is there before it, if that tells a change that was made from one that was not.
    fn finds_something(self) -> Option<bool> {
        match self {
            Self::Remove | Self::RemoveFolder | Self::Rename => Some(true),
            Self::MakeFolder | Self::Link => Some(false),
            Self::Truncate | Self::Attributes => None,
        }
    }
}

impl Files {
    pub fn change(&mut self, host: &mut Host, change: Change, path: &Path, to: Option<&Path>) -> Result<Told> {
        let act = Act::Change(change);
        let name_after = to.map(|to| self.name(to));
        let is_there = path.symlink_metadata().is_ok();
        let earlier = self.next_act(path).filter(|earlier| earlier.write.act == act && earlier.write.to == name_after);
        let earlier = earlier.map(|earlier| (earlier.write.clone(), earlier.end.as_ref().map(|end| end.errno)));
        match &earlier {
            Some((Write { found: Found::Failure(errno), .. }, _)) => {
                self.count_act(path);
                return Ok(Told::failure(*errno));
            }
            // It would do nothing, and so needs no grant.
            None if change.finds_something() == Some(!is_there) && !self.has_acts_ahead(path) => {
                let errno = if is_there {
                    libc::EEXIST
                } else {
                    path.symlink_metadata().map_or_else(|cause| super::errno_of(&cause), |_| 0)
                };
                return self.note_no_change(host, path, act, to, Found::Failure(errno)).map(|()| Told::failure(errno));
            }
            _ => {}
        }
        if let Some(errno) = self.refusal_to_write(host, act, path, to)? {
            return Ok(Told::failure(errno));
        }
        match earlier {
            Some((_, Some(errno))) => {
                self.count_act(path);
                if errno == 0 {
                    self.follow(change, path, to);
                }
                Ok(Told::failure(errno))
            }
            // The run stopped between the change and the word of it.
            Some((write, None)) if change.finds_something() == Some(!is_there) => {
                self.count_act(path);
                let session = self.begin_session(write, path, None);
                self.changed(host, session, 0).map(|()| Told::default())
            }
            earlier => {
                self.counts.entry(path.to_owned()).or_default().is_redone |= earlier.is_some();
                self.change_anew(host, change, path, to)
            }
        }
    }

    fn change_anew(&mut self, host: &mut Host, change: Change, path: &Path, to: Option<&Path>) -> Result<Told> {
        let act = Act::Change(change);
        let mut touched = vec![path.to_owned()];
        if let Some(to) = to {
            touched.extend(all_under(&self.made, path));
            touched.push(to.to_owned());
        }
        for file in &touched {
            if self.must_wait_for_shadow(file)? {
                return Ok(Told { must_wait: true, ..Told::default() });
            }
        }
        self.require_on_course(host, path, act)?;
        touched.iter().try_for_each(|file| self.leave_replay(host, file))?;
        let turn = to.map(|to| self.take_turn(host, to)).transpose()?.flatten();
        if let Some(to) = to {
            self.require_unedited(host, to)?;
            self.preserve(to, true)?;
        }
        if change != Change::Attributes {
            self.preserve(path, change != Change::Truncate)?;
        }
        let found = if path.symlink_metadata().is_ok() { Found::Something } else { Found::Nothing };
        let replaces_what_it_read = to.and_then(|to| self.counts.get(to)).is_some_and(|counts| counts.reads > 0);
        let to = to.map(|to| self.name(to));
        let write = Write { path: self.name(path), number: self.take_number(path), act, found, to, tally: None };
        self.commit_act(host, &write, if replaces_what_it_read { Safety::Idempotent } else { Safety::Repeatable })?;
        let session = self.begin_session(write, path, None);
        self.turns.extend(turn.map(|turn| (session, turn)));
        Ok(Told { session: Some(session), forgets_looks: self.is_fork, ..Told::default() })
    }

    pub fn changed(&mut self, host: &mut Host, session: u64, errno: i32) -> Result<()> {
        self.turns.remove(&session);
        let Some(session) = self.sessions.remove(&session) else { return Ok(()) };
        let Write { path: name, number, act: act @ Act::Change(change), to, .. } = session.write else { return Ok(()) };
        let path = session.now_at;
        let to = to.map(|to| self.history.whole(&to));
        let at = to.as_deref().unwrap_or(&path);
        if errno == 0 {
            self.follow(change, &path, to.as_deref());
            disk::sync(at).map_err(failed("write", at))?;
        }
        let end =
            End { path: name, number, errno, length: None, at: self.name(at), stamp: disk::stamp(at), sha256: None };
        self.end_act(host, act, end)
    }

    /// Has shadows and open files follow a change.
    fn follow(&mut self, change: Change, path: &Path, to: Option<&Path>) {
        match (change, to) {
            (Change::Rename, Some(to)) => {
                self.forget_made(to);
                move_all(&mut self.made, path, to);
                for session in self.sessions.values_mut() {
                    if let Ok(rest) = session.now_at.strip_prefix(path) {
                        session.now_at = to.join(rest).components().collect();
                    }
                }
                self.note_arrivals();
            }
            (Change::Attributes, _) => {}
            _ => self.forget_made(path),
        }
    }
}
