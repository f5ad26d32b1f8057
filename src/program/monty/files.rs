//! Python's files: its questions, as journaled reads, and its changes of names.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use monty_types::{
    MontyFileHandle, MontyObject,
    scan::{ScanEntry, ScanReply},
};
use rustix::io::Errno;
use serde::{Serialize, de::DeserializeOwned};

use super::calls::MontyHost;
use crate::{
    domain::{
        Error, Result,
        raise::Raise,
        text,
        tool_names::{FILE_READ, FILE_WRITE},
        tool_result::ToolResult,
    },
    driver,
    sandbox::{FileCall, Operation, Session},
    tools::{
        self,
        file_read::{self, Question, Scan, Scanned, Status},
        file_write::{self, Change},
        masks::{Audience, Source},
    },
};

/// What ends a file operation: an exception for the program, or a stop of the run.
pub enum Fault {
    Raise(Raise),
    Stop(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Stop(error)
    }
}

pub fn os_error(path: &str, number: Errno) -> Fault {
    Fault::Raise(Raise::of_failure(&tools::os_error(path, &number.into())))
}

pub fn details_of<T: DeserializeOwned>(result: ToolResult) -> Result<T, Fault> {
    Ok(serde_json::from_value(result.details)
        .map_err(|cause| Error::damaged(&format!("a file's record cannot be read ({cause})")))?)
}

impl MontyHost<'_, '_> {
    pub(super) fn file_call(&mut self, session: &mut Session, call: FileCall) -> Result<Result<MontyObject, Raise>> {
        match self.operate(session, call) {
            Ok(value) => Ok(Ok(value)),
            Err(Fault::Raise(raise)) => Ok(Err(raise)),
            Err(Fault::Stop(error)) => Err(error),
        }
    }

    /// The sandbox sees the repository where the order was made, so that a run goes on in any checkout.
    fn virtual_root(&self) -> &Path {
        &self.host.driver.held.claimed.order.repository
    }

    fn operate(
        &mut self,
        session: &mut Session,
        FileCall { path: seen, operation }: FileCall,
    ) -> Result<MontyObject, Fault> {
        let path = &self.host.name_of(&seen);
        // Monty leaves an empty path as it is, and nothing has that name.
        let path = if seen.is_empty() { "\u{0}" } else { path };
        if path.contains('\0') {
            let is_question =
                matches!(operation, Operation::Exists | Operation::IsFile | Operation::IsDir | Operation::IsSymlink);
            return if is_question { Ok(MontyObject::bool(false)) } else { Err(os_error(&seen, Errno::NOENT)) };
        }
        Ok(match operation {
            Operation::Exists => MontyObject::bool(self.status(session, path)?.target.is_some()),
            Operation::IsFile => {
                MontyObject::bool(self.status(session, path)?.target.is_some_and(|target| target.is_file))
            }
            Operation::IsDir => {
                MontyObject::bool(self.status(session, path)?.target.is_some_and(|target| target.is_dir))
            }
            Operation::IsSymlink => MontyObject::bool(self.status(session, path)?.is_symlink),
            Operation::Stat => {
                let target = self.status(session, path)?.target.ok_or_else(|| os_error(path, Errno::NOENT))?;
                let time = target.modified;
                monty_types::stat_result(target.mode.into(), 0, 0, 1, 0, 0, target.size.cast_signed(), time, time, time)
            }
            Operation::Resolve => {
                let real = self.status(session, path)?.real;
                MontyObject::path(self.virtual_root().join(real).components().as_path().to_string_lossy())
            }
            Operation::Absolute => MontyObject::path(seen),
            Operation::Read { as_text } => self.read(session, path, as_text)?,
            Operation::List => self.list(session, path, &seen)?,
            Operation::Scan { max_depth, follow_symlinks, pattern, case_sensitive, recurse_symlinks } => match self
                .scan(session, path, Scan { max_depth, follow_symlinks, pattern, case_sensitive, recurse_symlinks })?
            {
                Scanned::Tree(entries) => {
                    ScanReply::Tree(entries.into_iter().map(|(path, info)| ScanEntry { path, info }).collect())
                }
                Scanned::Matches(paths) => ScanReply::Matches(paths),
            }
            .into_object(),
            Operation::Open(mode) => {
                if mode.writable() {
                    self.open_to_write(path, mode.is_append())?;
                } else if self.status(session, path)?.target.ok_or_else(|| os_error(path, Errno::NOENT))?.is_dir {
                    return Err(os_error(path, Errno::ISDIR));
                }
                MontyObject::file_handle(MontyFileHandle { path: seen, mode, position: 0 })
            }
            Operation::Write { data, length, appends } => {
                self.stage(path, data, appends)?;
                MontyObject::int(length as i64)
            }
            Operation::MakeFolder { parents, exist_ok } => self.make_folder(path, parents, exist_ok)?,
            Operation::RemoveFile => self.change_name(file_write::Arguments::new(Change::RemoveFile, path))?,
            Operation::RemoveFolder => self.change_name(file_write::Arguments::new(Change::RemoveFolder, path))?,
            Operation::Rename { to } => {
                let to = self.host.name_of(&to);
                self.look(None, &to, Question::Changeable)?;
                self.change_name(file_write::Arguments {
                    to: Some(to),
                    ..file_write::Arguments::new(Change::Rename, path)
                })?
            }
        })
    }

    /// With a session, this is the only request of the program's call, and may take a checkpoint.
    pub(super) fn request(
        &mut self,
        session: Option<&mut Session>,
        tool: &str,
        arguments: &impl Serialize,
    ) -> Result<ToolResult, Fault> {
        let masks = self.host.driver.tools.masks.clone();
        let mut arguments = text::to_value(arguments);
        masks.hide_in(&mut arguments, Source::Arguments);
        let request = driver::tool_request(tool, arguments);
        let ticket = match session {
            Some(session) => self.start_with_checkpoint(session, request)?,
            None => self.host.start(request)?,
        };
        let mut result: ToolResult = self.host.driver.call_tool(ticket, None)?.result.read()?;
        masks.reveal_in(&mut result.details, Audience::Program)?;
        for text in [&mut result.output].into_iter().chain(&mut result.error) {
            masks.reveal(text, Audience::Program)?;
        }
        if result.success { Ok(result) } else { Err(Fault::Raise(Raise::of_failure(&result))) }
    }

    /// Asks about a path, once whatever is staged and would show in the answer is on disk.
    pub(super) fn look(
        &mut self,
        session: Option<&mut Session>,
        path: &str,
        op: Question,
    ) -> Result<ToolResult, Fault> {
        let sees_staged = match op {
            _ if self.staging.is_empty() => false,
            Question::Writable => false,
            Question::Content | Question::Digest | Question::Status => {
                self.staging.has(&self.host.driver.tools.workspace.real_name(path))
            }
            Question::Changeable | Question::Scan(_) => true,
        };
        if sees_staged {
            self.publish()?;
        }
        self.request(session, FILE_READ, &file_read::Arguments { op, path: path.into() })
    }

    fn status(&mut self, session: &mut Session, path: &str) -> Result<Status, Fault> {
        details_of(self.look(Some(session), path, Question::Status)?)
    }

    fn scan(&mut self, session: &mut Session, path: &str, scan: Scan) -> Result<Scanned, Fault> {
        details_of(self.look(Some(session), path, Question::Scan(scan))?)
    }

    fn list(&mut self, session: &mut Session, path: &str, seen: &str) -> Result<MontyObject, Fault> {
        let children = Scan {
            max_depth: Some(1),
            follow_symlinks: false,
            pattern: None,
            case_sensitive: None,
            recurse_symlinks: false,
        };
        match self.scan(session, path, children)? {
            Scanned::Tree(entries) if entries.iter().any(|(name, info)| name.is_empty() && info.is_dir) => {
                let names = entries.iter().map(|(name, _)| name).filter(|name| !name.is_empty());
                Ok(MontyObject::list(names.map(|name| MontyObject::path(Path::new(seen).join(name).to_string_lossy()))))
            }
            _ => Err(os_error(path, Errno::NOTDIR)),
        }
    }

    fn read(&mut self, session: &mut Session, path: &str, as_text: bool) -> Result<MontyObject, Fault> {
        let result = self.look(Some(session), path, Question::Content)?;
        if result.details.is_null() {
            return Ok(if as_text { MontyObject::string(result.output) } else { MontyObject::bytes(result.output) });
        }
        let bytes =
            BASE64_STANDARD.decode(&result.output).map_err(|_| Error::damaged("a file's record is not Base64"))?;
        match str::from_utf8(&bytes) {
            Err(fault) if as_text => {
                let message = format!("{path} is not UTF-8 at byte {}; read it as bytes", fault.valid_up_to());
                Err(Fault::Raise(Raise::new("UnicodeDecodeError", message)))
            }
            _ => Ok(MontyObject::bytes(bytes)),
        }
    }

    fn make_folder(&mut self, path: &str, parents: bool, exist_ok: bool) -> Result<MontyObject, Fault> {
        let mode = self.staging.next_mode.take();
        // A folder that is there already needs no grant.
        let status: Status = details_of(self.look(None, path, Question::Status)?)?;
        match status.target {
            Some(target) if target.is_dir && exist_ok => return Ok(MontyObject::none()),
            None if !status.is_symlink && (parents || status.has_parent) => {}
            None if !status.is_symlink => return Err(os_error(path, Errno::NOENT)),
            _ => return Err(os_error(path, Errno::EXIST)),
        }
        self.request(
            None,
            FILE_WRITE,
            &file_write::Arguments { mode, ..file_write::Arguments::new(Change::MakeFolder, path) },
        )?;
        Ok(MontyObject::none())
    }

    /// Looking first is what makes the change safe to redo.
    fn change_name(&mut self, change: file_write::Arguments) -> Result<MontyObject, Fault> {
        let status: Status = details_of(self.look(None, &change.path, Question::Changeable)?)?;
        if status.target.is_none() && !status.is_symlink {
            return Err(os_error(&change.path, Errno::NOENT));
        }
        self.request(None, FILE_WRITE, &change)?;
        Ok(MontyObject::none())
    }
}
