//! What the file tools share: reaching a path, and saying why one cannot be used.

use std::{
    fs::Metadata,
    io,
    path::{Path, PathBuf},
};

use super::{
    Toolbox,
    tool::{Checked, Refusal, bad_arguments, not_allowed},
};
use crate::config::policy::{Action, Phase};
use crate::domain::{
    Error, Result,
    grant::{Grant, GrantKind},
    text,
    tool_names::FILE_WRITE,
    tool_result::{ToolErrorKind, ToolResult},
};

/// How much text a model gets from one call.
pub const USUAL_BYTES: usize = 50 << 10;

pub fn resolve(tools: &Toolbox, typed: &str) -> Result<PathBuf, Refusal> {
    tools.workspace.resolve(typed).map_err(|cause| failure(typed, &cause))
}

pub fn writable(tools: &Toolbox, typed: &str) -> Result<PathBuf, Refusal> {
    let path = resolve(tools, typed)?;
    if tools.workspace.relative(&path).iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        return Err(not_allowed(format!("Not allowed: {typed}: it is git's own state")));
    }
    if path.exists() {
        require_file(&path).map_err(|cause| failure(typed, &cause))?;
    }
    Ok(path)
}

pub fn failure(typed: &str, cause: &io::Error) -> Refusal {
    let path = text::abbreviate(typed, 500);
    match cause.kind() {
        io::ErrorKind::NotFound => {
            ToolResult::failure(ToolErrorKind::NotFound, format!("File not found: {path}")).into()
        }
        io::ErrorKind::PermissionDenied => not_allowed(format!("Not allowed: {path}: {cause}")),
        io::ErrorKind::InvalidInput | io::ErrorKind::NotADirectory | io::ErrorKind::InvalidFilename => {
            bad_arguments(format!("Cannot use {path}: {cause}"))
        }
        _ => ToolResult::failure(ToolErrorKind::Failed, format!("Cannot use {path}: {cause}")).into(),
    }
}

/// A model is shown U+FFFD for such bytes. A program might take that for the text, and write it back.
pub fn not_text(what: &str) -> ToolResult {
    ToolResult::failure(ToolErrorKind::NotText, format!("{what} is not UTF-8; read it as bytes"))
}

/// Opening a pipe or a device could wait for ever.
pub fn require_file(path: &Path) -> io::Result<Metadata> {
    let file = path.metadata()?;
    if file.is_file() {
        return Ok(file);
    }
    let problem = if file.is_dir() { "it is a directory" } else { "it is not a regular file" };
    Err(io::Error::new(io::ErrorKind::InvalidInput, problem))
}

/// The error with which the system would refuse to open a file for writing.
pub fn refusal_to_write(path: &Path) -> Option<i32> {
    let subject = if path.exists() { path } else { path.parent()? };
    rustix::fs::access(subject, rustix::fs::Access::WRITE_OK).err().map(|errno| errno.raw_os_error())
}

/// A failure as CPython raises it.
pub fn os_error(typed: &str, cause: &io::Error) -> Refusal {
    let kind = match cause.kind() {
        io::ErrorKind::NotFound => ToolErrorKind::NotFound,
        io::ErrorKind::PermissionDenied => ToolErrorKind::NotAllowed,
        io::ErrorKind::AlreadyExists => ToolErrorKind::Exists,
        io::ErrorKind::IsADirectory => ToolErrorKind::IsADirectory,
        io::ErrorKind::NotADirectory => ToolErrorKind::NotADirectory,
        _ => ToolErrorKind::System,
    };
    let path = text::abbreviate(typed, 500);
    let words = cause.to_string();
    let message = match cause.raw_os_error() {
        Some(number) => {
            format!("[Errno {number}] {}: '{path}'", words.trim_end_matches(&format!(" (os error {number})")))
        }
        None => format!("{words}: '{path}'"),
    };
    ToolResult::failure(kind, message).into()
}

/// What a program's own file operation is about to do to a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

impl Toolbox {
    /// Blocks unless the place that a path really leads to is granted. A path that leads nowhere fails when it is used.
    pub(super) fn require_access(&self, located: io::Result<PathBuf>, access: Access) -> Result<Checked> {
        let Ok(real) = located else { return Ok(Checked::Passed { schema: None }) };
        let name = self.workspace.relative(&real).to_string_lossy();
        if self.workspace.is_own_state(&real) {
            return Ok(Checked::Refused(not_allowed(format!("Not allowed: {name}: it is sq's own state"))));
        }
        match access {
            _ if self.is_granted(&real, access) => Ok(Checked::Passed { schema: None }),
            Access::Read => Err(Error::needs(Grant::of(GrantKind::Read, &*name), &format!("read {name}"))),
            Access::Write => Err(Error::needs(
                Grant::of(GrantKind::Write, if name.is_empty() { "." } else { &name }),
                &format!("write {name}"),
            )),
        }
    }

    /// For a file that a request sends. It needs what reading it would.
    pub(super) fn require_readable(&self, typed: &str) -> Result<Checked> {
        if !self.may_reveal_contents(typed) {
            return Ok(Checked::Refused(not_allowed(format!("Not allowed: {typed} may not be read"))));
        }
        self.require_access(self.workspace.locate(typed), Access::Read)
    }

    /// For a file that takes a reply. It is refused before the request is sent, and not after.
    pub(super) fn require_writable(&self, typed: &str) -> Result<Checked> {
        let decision = self.decide(Phase::ToolCall, FILE_WRITE, &serde_json::json!({ "path": typed }), None);
        if decision.action != Action::Allow {
            return Ok(Checked::Refused(not_allowed(format!(
                "Contextual policy for writing {typed}: {}",
                decision.reason
            ))));
        }
        let path = self.workspace.root().join(typed);
        if let Some(errno) = refusal_to_write(&path).or(path.is_dir().then_some(libc::EISDIR)) {
            return Ok(Checked::Refused(os_error(typed, &io::Error::from_raw_os_error(errno))));
        }
        self.require_access(self.workspace.locate(typed), Access::Write)
    }

    pub(super) fn is_granted(&self, real: &Path, access: Access) -> bool {
        if self.grants.are_unbounded() {
            return true;
        }
        let granted = |kind| self.grants.scopes(kind).filter_map(|scope| self.workspace.locate(scope).ok());
        if access == Access::Read {
            let is_under_a_grant =
                || granted(GrantKind::Read).chain(granted(GrantKind::Write)).any(|folder| real.starts_with(folder));
            return self.workspace.may_reach(real) || self.grants.has_whole(GrantKind::Read) || is_under_a_grant();
        }
        // `.git` is written only under a grant that names it.
        let is_within = |folder: &Path| {
            real.strip_prefix(folder).is_ok_and(|rest| !rest.iter().any(|part| part.eq_ignore_ascii_case(".git")))
        };
        (self.grants.has_whole(GrantKind::Write) && is_within(self.workspace.root()))
            || granted(GrantKind::Write).any(|folder| is_within(&folder))
    }
}
