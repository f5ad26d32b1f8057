//! A file that is opened for writing, from then until it is closed.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::Path,
};

use rustix::fs::{Access, access};

use super::{Act, End, Files, Found, Made, Told, Write, disk, errno_of, failed, reads::holds_credentials};
use crate::tools::vault::Content;
use crate::{
    domain::{
        Cause, Code, EngineRemedy, Error, Result,
        call::{CallKind, Request},
        error::CallOutline,
        safety::Safety,
        text,
        tool_names::FILE_WRITE,
    },
    driver::Record,
    os::{self, crash},
    program::{
        Mode,
        cpython::{
            entries::Entry,
            messages::{How, Open},
        },
        host::Host,
    },
    workspace::Turn,
};

pub const TALLIES: &str = "tallies";
/// A tally that says nothing.
pub(super) const UNTALLIED: u64 = u64::MAX;
/// A fork compares what it would write with what its parent wrote, where a command has since changed the file.
const LARGEST_HASHED: u64 = 8 << 20;

/// Why the open would fail, or that it is of no plain file.
fn obstacle(path: &Path, open: &Open) -> Option<Found> {
    let refusal =
        |target: &Path| access(target, Access::WRITE_OK).err().map(|errno| Found::Failure(errno.raw_os_error()));
    match path.metadata() {
        _ if open.is_exclusive && path.symlink_metadata().is_ok() => Some(Found::Failure(libc::EEXIST)),
        Ok(file) if file.is_dir() => Some(Found::Failure(libc::EISDIR)),
        Ok(file) if !file.is_file() => Some(Found::Passed),
        // SQLite falls back on reading it.
        Ok(_) if open.how == How::Database => refusal(path).map(|_| Found::Passed),
        Ok(_) => refusal(path),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound && open.creates => refusal(path.parent()?),
        Err(cause) => Some(Found::Failure(errno_of(&cause))),
    }
}

impl Files {
    pub(super) fn write(&mut self, host: &mut Host, path: &Path, open: &Open) -> Result<Told> {
        let act = Act::Open(open.how);
        if let Some(errno) = self.refusal_to_write(host, act, path, None)? {
            return Ok(Told::failure(errno));
        }
        let Some(earlier) = self.next_act(path).filter(|earlier| earlier.write.act == act) else {
            return self.write_anew(host, path, open);
        };
        let write = earlier.write.clone();
        let ends_at = earlier.end.as_ref().and_then(|end| end.length);
        if let Some(went_to) = earlier.went_to.clone() {
            return self.write_where_it_went(host, path, went_to, write, open);
        }
        // The run may have removed the folder of a file that it never closed.
        if earlier.was_cut_short() && path.parent().is_some_and(Path::is_dir) {
            return self.write_again(host, path, write, open);
        }
        self.count_act(path);
        match write.found {
            Found::Failure(errno) => Ok(Told::failure(errno)),
            Found::Passed => Ok(self.passing(path)),
            _ => {
                // What follows another writer's bytes is a session of its own.
                self.counts.entry(path.to_owned()).or_default().is_redone |= ends_at.is_some();
                let shadow = self.shadow_for(host, path, &write)?;
                let session = self.begin_session(write, path, Some(shadow.clone()));
                Ok(Told { at: Some(shadow), session: Some(session), ends_at, ..Told::default() })
            }
        }
    }

    fn passing(&mut self, path: &Path) -> Told {
        self.pass(path.to_owned());
        Told::default()
    }

    fn write_anew(&mut self, host: &mut Host, path: &Path, open: &Open) -> Result<Told> {
        let act = Act::Open(open.how);
        if self.must_wait_for_shadow(path)? {
            return Ok(Told { must_wait: true, ..Told::default() });
        }
        if let Some(found) = obstacle(path, open)
            && !self.has_acts_ahead(path)
        {
            let told = if let Found::Failure(errno) = found { Told::failure(errno) } else { self.passing(path) };
            return self.note_no_change(host, path, act, None, found).map(|()| told);
        }
        self.require_on_course(host, path, act)?;
        self.leave_replay(host, path)?;
        let mut turn = None;
        if open.how == How::Replace {
            self.require_unedited(host, path)?;
            turn = self.take_turn(host, path)?;
        }
        if open.how != How::Append || holds_credentials(path) {
            self.preserve(path, false)?;
        }
        let own_from = self.own_from(host, path);
        let found = match (open.how, path.metadata()) {
            (_, Err(_)) => Found::Nothing,
            (How::Replace, _) => Found::Something,
            (How::Append, _) if own_from.is_some() => Found::Own,
            (How::Append, Ok(file)) => Found::Length(file.len()),
            _ if own_from == Some(0) => Found::Own,
            _ => Found::Content(self.copy_as_whole(host, path).map_err(failed("keep a copy of", path))?),
        };
        let told = self.begin_writing(host, path, open.how, found)?;
        // The script is about to empty it. The next run in turn must already find it changed.
        if turn.is_some() {
            let _ = File::options().write(true).truncate(true).open(path);
        }
        Ok(told)
    }

    /// Blocks before the run replaces a file that has changed since the run read it.
    pub(super) fn take_turn(&self, host: &mut Host, path: &Path) -> Result<Option<Turn>> {
        let name = host.driver.tools.workspace.real_name(&self.shown(path));
        let digest = host.driver.digest_as_read(&name);
        digest.map(|digest| host.driver.tools.workspace.take_turn(&name, &digest)).transpose()
    }

    /// With what its log holds, if it is a database.
    pub(super) fn copy_as_whole(&self, host: &Host, path: &Path) -> io::Result<Content> {
        if disk::stands_alone(path) {
            return self.copy_of(host, File::open(path)?);
        }
        let whole = self.vault.scratch()?.join(os::random_hex(8));
        disk::copy_database(path, &whole)?;
        let content = self.copy_of(host, File::open(&whole)?);
        fs::remove_file(whole).and(content)
    }

    /// For a file that was open when the run stopped.
    fn write_again(&mut self, host: &mut Host, path: &Path, write: Write, open: &Open) -> Result<Told> {
        if self.must_wait_for_shadow(path)? {
            return Ok(Told { must_wait: true, ..Told::default() });
        }
        self.require_real_run(host, path, write.act)?;
        self.seal.begin(&self.vault)?;
        self.put_back(host, path, path, &write.found, open)?;
        crash::point("file-put-back");
        self.counts.entry(path.to_owned()).or_default().is_redone = true;
        self.begin_writing(host, path, open.how, write.found)
    }

    /// Where the run's own bytes begin, once it has opened a file that it found so.
    pub(super) fn own_from_after(&self, path: &Path, found: &Found) -> Option<u64> {
        match found {
            Found::Own => self.made.get(path).and_then(|made| made.own_from),
            Found::Length(length) => Some(*length),
            _ => Some(0),
        }
    }

    fn begin_writing(&mut self, host: &mut Host, path: &Path, how: How, found: Found) -> Result<Told> {
        let own_from = self.own_from_after(path, &found);
        self.made.insert(path.to_owned(), Made { own_from, shadow: None, is_database: how == How::Database });
        self.seal.begin(&self.vault)?;
        let tally =
            (how == How::Append).then(|| self.new_tally(path)).transpose().map_err(failed("keep count of", path))?;
        let was_read = self.counts.get(path).is_some_and(|counts| counts.reads > 0);
        // A new run would do this on top of what this one did.
        let builds_on_it = how != How::Replace || was_read;
        let write = Write {
            path: self.name(path),
            number: self.take_number(path),
            act: Act::Open(how),
            found,
            to: None,
            tally,
        };
        self.commit_act(host, &write, if builds_on_it { Safety::Idempotent } else { Safety::Repeatable })?;
        let session = self.begin_session(write, path, None);
        Ok(Told { session: Some(session), tally, forgets_looks: self.is_fork, ..Told::default() })
    }

    fn new_tally(&self, path: &Path) -> io::Result<u64> {
        let tallies = os::files::private_file().truncate(false).open(self.vault.path(TALLIES))?;
        let offset = tallies.metadata()?.len();
        let length = path.metadata().map_or(0, |file| file.len());
        tallies.write_all_at(&length.to_le_bytes(), offset).map(|()| offset)
    }

    pub fn lent(&mut self, session: u64) -> Result<()> {
        let Some(offset) =
            self.sessions.get(&session).filter(|open| open.shadow.is_none()).and_then(|open| open.write.tally)
        else {
            return Ok(());
        };
        let path = self.vault.path(TALLIES);
        let tallies = File::options().write(true).open(&path);
        tallies
            .and_then(|tallies| tallies.write_all_at(&UNTALLIED.to_le_bytes(), offset))
            .map_err(failed("write", &path))
    }

    pub fn shared(&mut self, host: &mut Host, session: u64) -> Result<()> {
        let Some(session) = self.sessions.get_mut(&session).filter(|open| open.shadow.is_none()) else { return Ok(()) };
        if std::mem::take(&mut session.was_amended) {
            return Ok(());
        }
        session.is_shared = true;
        Entry::Shared { path: session.write.path.clone(), number: session.write.number }.note(host)
    }

    /// `length` is where an appender's own bytes end.
    pub fn closed(&mut self, host: &mut Host, session: u64, length: Option<u64>) -> Result<()> {
        let Some(session) = self.sessions.remove(&session).filter(|open| open.shadow.is_none()) else { return Ok(()) };
        let path = &session.now_at;
        // A replay will not write it again, so it must outlast a power cut that its record outlasts.
        disk::sync(path).map_err(failed("write", path))?;
        let stamp = disk::stamp(path);
        let length = length.filter(|length| stamp.is_some_and(|stamp| stamp.size != *length));
        let stamp = if length.is_none() && !session.is_shared { stamp } else { None };
        let is_hashed =
            session.write.act == Act::Open(How::Replace) && stamp.is_some_and(|stamp| stamp.size <= LARGEST_HASHED);
        let sha256 = is_hashed.then(|| disk::sha256(path).ok()).flatten();
        let Write { path: name, number, act, .. } = session.write;
        self.end_act(host, act, End { path: name, number, errno: 0, length, at: self.name(path), stamp, sha256 })
    }

    /// The script's process has ended by itself, and so has closed them all.
    pub fn close_all(&mut self, host: &mut Host) -> Result<()> {
        let mut open: Vec<_> = self
            .sessions
            .iter()
            .filter(|(_, session)| matches!(session.write.act, Act::Open(_)))
            .map(|(number, _)| *number)
            .collect();
        open.sort_unstable();
        open.into_iter().try_for_each(|session| self.closed(host, session, None))
    }

    pub(super) fn next_act(&self, path: &Path) -> Option<&super::history::Earlier> {
        self.history.writes.get(path)?.get(self.counts.get(path).map_or(0, |counts| counts.writes))
    }

    pub(super) fn has_acts_ahead(&self, path: &Path) -> bool {
        self.next_act(path).is_some()
    }

    pub(super) fn count_act(&mut self, path: &Path) -> usize {
        let counts = self.counts.entry(path.to_owned()).or_default();
        counts.writes += 1;
        counts.writes - 1
    }

    /// The number for a new act, which takes the place of all that were recorded from there on.
    pub(super) fn take_number(&mut self, path: &Path) -> usize {
        let number = self.count_act(path);
        self.history.writes.remove(path);
        number
    }

    pub(super) fn note_no_change(
        &mut self,
        host: &mut Host,
        path: &Path,
        act: Act,
        to: Option<&Path>,
        found: Found,
    ) -> Result<()> {
        let to = to.map(|to| self.name(to));
        host.require_room(0)?;
        Entry::Write(Write { path: self.name(path), number: self.take_number(path), act, found, to, tally: None })
            .note(host)
    }

    fn request(&self, act: Act, path: &Path, to: Option<String>) -> Request {
        Request::new(CallKind::Function, FILE_WRITE, text::to_value(&act.arguments(&self.shown(path), to)))
    }

    pub(super) fn commit_act(&mut self, host: &mut Host, write: &Write, safety: Safety) -> Result<()> {
        let to = write.to.as_ref().map(|to| to.shown());
        let request = self.request(write.act, &self.history.whole(&write.path), to.clone());
        host.require_room(request.charge)?;
        let changes = [write.path.shown()]
            .into_iter()
            .chain(to)
            .map(|path| host.driver.tools.workspace.real_name(&path))
            .collect();
        host.driver.record(Record { changes, ..Entry::Write(write.clone()).as_call(host, request, safety) })?;
        host.driver.commit()?;
        // The commit may have taken longer than the lease.
        host.driver.held.stop.check()
    }

    pub(super) fn end_act(&mut self, host: &mut Host, act: Act, end: End) -> Result<()> {
        self.history.leave(act, &end, false);
        Entry::End(end).note(host)?;
        host.driver.note_own_writes()
    }

    pub(super) fn require_real_run(&self, host: &Host, path: &Path, act: Act) -> Result<()> {
        if host.run.mode != Mode::DryRun {
            return Ok(());
        }
        let Request { tool, arguments, .. } = self.request(act, path, None);
        let call = CallOutline { invocation_id: Default::default(), tool, arguments, line: host.place.line };
        Err(Error::new(Code::Waiting, "a dry run ends here").because(Cause::WouldRun(call)))
    }

    /// The hold rule. Among threads it could only deadlock, since one may hold a lock while it waits.
    pub(super) fn require_on_course(&self, host: &Host, path: &Path, act: Act) -> Result<()> {
        self.require_real_run(host, path, act)?;
        let is_redone = self.counts.get(path).is_some_and(|counts| counts.is_redone);
        if self.may_differ || is_redone || !host.driver.holds_effects() {
            return Ok(());
        }
        let request = host.placed(self.request(act, path, None));
        let block = host.driver.departs_with(&request, &format!("{FILE_WRITE} {}", request.arguments))?;
        Err(Error { cause: None, ..block }
            .instead(EngineRemedy::FindMissingCall(host.driver.held.claimed.order.id.clone())))
    }
}
