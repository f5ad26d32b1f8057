//! Whether a script may touch a path: by its grants, policy and hooks, and where the kernel asks.

use std::{
    fs::File,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::{Act, Files, disk};
use crate::{
    domain::{
        Result,
        call::{ApprovalOutcome, CallKind, Request},
        text,
        tool_names::{FILE_READ, FILE_WRITE},
    },
    os::supervise::{self, Verdict},
    program::{
        cpython::messages::{Change, How, Open, Text},
        host::Host,
    },
    tools::{Admission, file_write},
};

/// What any process reads in order to run.
const SYSTEM: [&str; 8] = ["/dev", "/proc", "/sys", "/etc", "/usr", "/lib", "/lib64", "/run"];

impl Act {
    /// As policy and hooks know it.
    pub(super) fn arguments(self, path: &str, to: Option<String>) -> file_write::Arguments {
        let op = match self {
            Self::Open(How::Append) => file_write::Change::Append,
            Self::Change(Change::Remove) => file_write::Change::RemoveFile,
            Self::Change(Change::RemoveFolder) => file_write::Change::RemoveFolder,
            Self::Change(Change::MakeFolder) => file_write::Change::MakeFolder,
            Self::Change(Change::Rename) => file_write::Change::Rename,
            _ => file_write::Change::Replace,
        };
        file_write::Arguments { to, ..file_write::Arguments::new(op, path) }
    }
}

/// The `errno` of a refusal. A missing grant stops the run, and so does a rule that asks, until it is answered.
fn refusal(host: &mut Host, tool: &str, arguments: serde_json::Value) -> Result<Option<i32>> {
    let rule = match host.driver.tools.admit(tool, &arguments, &host.driver.held.stop.watch())? {
        Admission::Ready(prepared) if prepared.arguments == arguments => return Ok(None),
        Admission::Ask(prepared, rule) if prepared.arguments == arguments && host.driver.can_leave() => rule,
        _ => return Ok(Some(libc::EACCES)),
    };
    let question = format!("{rule}: {tool} {arguments}");
    let request = Request::new(CallKind::Approval, crate::domain::tool_names::APPROVE, json!({ "question": question }));
    let (ticket, _) = host.start_by_content(request)?;
    host.driver.begin_approval(ticket, &question, None)?;
    let outcome = host.driver.await_one(ticket)?.result.read()?;
    Ok((!matches!(outcome, ApprovalOutcome::Allowed { .. })).then_some(libc::EACCES))
}

/// It is written by whoever uses it, and is no work of the run's.
fn is_housekeeping(path: &Path) -> bool {
    let is_of_sqlite = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"etilqs_"));
    path.starts_with("/dev")
        || path.starts_with("/proc")
        || path.iter().any(|part| part == "__pycache__")
        || is_of_sqlite
}

fn is_code(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [".py", ".pyc", ".so"].iter().any(|end| name.ends_with(end))
        || name.contains(".so.")
        || path.iter().any(|part| part == "site-packages" || part == "dist-packages")
}

impl Files {
    pub(super) fn refusal_to_look(&self, host: &mut Host, path: &Path) -> Result<Option<i32>> {
        // Resolving a path looks at each folder above it.
        if self.root.starts_with(path) {
            return Ok(None);
        }
        refusal(host, FILE_READ, json!({ "op": "status", "path": self.shown(path) }))
    }

    pub(super) fn refusal_to_read(&self, host: &mut Host, path: &Path) -> Result<Option<i32>> {
        let arguments = json!({ "op": "content", "path": self.shown(path) });
        if let Some(errno) = refusal(host, FILE_READ, arguments.clone())? {
            return Ok(Some(errno));
        }
        Ok((!host.driver.tools.passes_whole_file(&arguments, path)).then_some(libc::EACCES))
    }

    pub(super) fn refusal_to_write(
        &self,
        host: &mut Host,
        act: Act,
        path: &Path,
        to: Option<&Path>,
    ) -> Result<Option<i32>> {
        refusal(host, FILE_WRITE, text::to_value(&act.arguments(&self.shown(path), to.map(|to| self.shown(to)))))
    }

    pub fn pass(&mut self, path: PathBuf) {
        self.passed.extend(path.canonicalize());
        self.passed.insert(path);
    }

    /// Whether Python has told us of it.
    fn is_announced(&self, path: &Path) -> bool {
        let is_at = |known: &Path| known == path || known.canonicalize().is_ok_and(|real| real == path);
        self.vault.contains(path)
            || self.passed.contains(path)
            || self.sessions.values().filter_map(|session| session.shadow.as_deref()).any(is_at)
            || self.sessions.values().filter(|session| session.shadow.is_none()).any(|session| {
                is_at(&session.now_at) || session.write.to.as_ref().is_some_and(|to| is_at(&self.history.whole(to)))
            })
    }

    /// `None` for a change that would go round the journal.
    pub fn judge_change(&self, path: &Path) -> Option<Verdict> {
        let is_known = is_housekeeping(path)
            || self.is_announced(path)
            || disk::database_of(path).is_some_and(|file| self.is_announced(file));
        is_known.then_some(Verdict::Allow)
    }

    /// The same for an open. A C library that writes a file anew is recorded as Python would be.
    pub fn judge_open(&mut self, host: &mut Host, path: &Path, flags: i32) -> Result<Option<Verdict>> {
        let writes = flags & (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT) != 0;
        if flags & libc::O_DIRECTORY != 0 || self.judge_change(path).is_some() {
            return Ok(Some(Verdict::Allow));
        }
        if !writes {
            let is_free = SYSTEM.iter().any(|folder| path.starts_with(folder))
                || is_code(path)
                || !path.is_file()
                || self.passed.iter().any(|folder| path.starts_with(folder));
            let refusal = if is_free { None } else { self.refusal_to_read(host, path)? };
            return Ok(Some(refusal.map_or(Verdict::Allow, Verdict::Fail)));
        }
        let mut shadow = self.open_sessions(path).find_map(|session| session.shadow.clone());
        if shadow.is_none() {
            if flags & (libc::O_TRUNC | libc::O_EXCL) == 0 {
                return Ok(None);
            }
            let open = Open {
                path: Text::of(path),
                how: How::Replace,
                creates: true,
                is_exclusive: flags & libc::O_EXCL != 0,
            };
            let told = self.open(host, &open)?;
            if told.errno != 0 || told.must_wait {
                return Ok((!told.must_wait).then_some(Verdict::Fail(told.errno)));
            }
            if let Some(session) = told.session.and_then(|number| self.sessions.get_mut(&number)) {
                session.is_unreported = true;
            }
            shadow = told.at;
        }
        let Some(shadow) = shadow else { return Ok(Some(Verdict::Allow)) };
        let opened =
            File::options().read(true).write(true).custom_flags(flags & (libc::O_TRUNC | libc::O_APPEND)).open(&shadow);
        Ok(Some(Verdict::Give(opened.map_err(super::failed("open", &shadow))?)))
    }

    /// Ends the sessions of C libraries whose files are no longer open.
    pub fn close_unreported(&mut self, host: &mut Host, pid: u32) -> Result<()> {
        let unreported = self.sessions.iter().filter(|(_, session)| session.is_unreported);
        let closed = unreported.filter(|(_, session)| {
            supervise::position_in(pid, session.shadow.as_ref().unwrap_or(&session.now_at)).is_none()
        });
        Vec::from_iter(closed.map(|(number, _)| *number))
            .into_iter()
            .try_for_each(|number| self.closed(host, number, None))
    }
}
