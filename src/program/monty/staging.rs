//! Python's writes. They are staged in memory, where a replay stages them again, and are published when a file is
//! closed, when there is plenty, and before the next outside effect, wait or ending.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use rustix::io::Errno;
use serde::Deserialize;

use super::{
    calls::MontyHost,
    checkpoint::Replacing,
    files::{Fault, details_of, os_error},
    staged::{MOST_BYTES, Staged, Staging},
};
use crate::{
    domain::{
        Code, Error, Result, RunRemedy, limit::Limit, raise::Raise, text, tool_names::FILE_WRITE,
        tool_result::ToolResult,
    },
    driver,
    journal::Ticket,
    store::Edition,
    tools::{
        file_read::{Question, Status},
        file_write::{Apart, Arguments, Change, Details, Original, Piece},
        masks::Source,
    },
};

/// More than this is not put into the journal.
const MOST_RECORDED: usize = 256 << 10;

impl MontyHost<'_, '_> {
    pub(super) fn open_to_write(&mut self, path: &str, appends: bool) -> Result<(), Fault> {
        let real = self.staged_name(path)?;
        self.suspended.replacing.remove(&real);
        if !appends {
            self.suspended.replacing.insert(real, Replacing::Staged);
        }
        self.stage(path, Vec::new(), appends)
    }

    pub(super) fn stage(&mut self, path: &str, data: Vec<u8>, appends: bool) -> Result<(), Fault> {
        let real = self.staged_name(path)?;
        let sign = self.host.driver.tools.masks.sign_of_placeholders();
        let is_refused = matches!(self.suspended.replacing.get(&real), Some(Replacing::Refused));
        if is_refused || memchr::memmem::find(&data, sign.as_bytes()).is_some() {
            self.leave_as_it_was(real)?;
            let message = format!("a secret cannot be written to {path}: the program has only its placeholder");
            return Err(Fault::Raise(Raise::new("PermissionError", message)));
        }
        let staged = self.staging.files.get_mut(&real).expect("a name is known for as long as its file is staged");
        self.staging.bytes += data.len();
        if appends {
            staged.data.extend(data);
        } else {
            self.staging.bytes -= staged.data.len();
            *staged = Staged { after: None, data };
        }
        if self.staging.bytes >= MOST_BYTES {
            self.publish_early()?;
        }
        Ok(())
    }

    /// What was appended before stays, as whole writes.
    fn leave_as_it_was(&mut self, real: String) -> Result<(), Fault> {
        let Some(replacing) = self.suspended.replacing.get_mut(&real) else { return Ok(()) };
        let replacing = std::mem::replace(replacing, Replacing::Refused);
        self.staging.files.remove(&real);
        self.staging.real_names.retain(|_, other| *other != real);
        if let Replacing::Published(Some(Original { copy })) = replacing {
            self.request(None, FILE_WRITE, &Arguments { from: copy, ..Arguments::new(Change::Restore, &real) })?;
        }
        Ok(())
    }

    /// Where a path leads. From here on, that file is staged.
    fn staged_name(&mut self, path: &str) -> Result<String, Fault> {
        if let Some(real) = self.staging.real_names.get(path) {
            return Ok(real.clone());
        }
        if self.staging.is_full() {
            self.publish()?;
        }
        let status: Status = details_of(self.look(None, path, Question::Writable)?)?;
        let length = match status.target {
            Some(target) if target.is_dir => return Err(os_error(path, Errno::ISDIR)),
            Some(target) if !target.is_file => return Err(os_error(path, Errno::OPNOTSUPP)),
            None if !status.has_parent || status.is_symlink => return Err(os_error(path, Errno::NOENT)),
            _ if let Some(errno) = status.refusal => return Err(os_error(path, Errno::from_raw_os_error(errno))),
            target => target.map_or(0, |target| target.size),
        };
        self.staging.files.entry(status.real.clone()).or_insert(Staged { after: Some(length), data: Vec::new() });
        self.staging.real_names.insert(path.into(), status.real.clone());
        Ok(status.real)
    }

    /// Where a run of format 2 would have gone on staging.
    pub(super) fn publish_early(&mut self) -> Result<()> {
        if self.staging.edition == Edition::Format2 { Ok(()) } else { self.publish() }
    }

    /// Puts every staged file on disk. They go together, and so share their commits.
    pub fn publish(&mut self) -> Result<()> {
        let empty = Staging { next_mode: self.staging.next_mode, ..Staging::new(self.staging.edition) };
        let mut under_way = Vec::new();
        for (path, staged) in std::mem::replace(&mut self.staging, empty).files {
            under_way.push((self.begin_write(&path, staged)?, path));
        }
        for (ticket, path) in under_way {
            let result: ToolResult = self.host.driver.await_one(ticket)?.result.read()?;
            if !result.success {
                // The program's `write` has returned, so there is nowhere to raise this.
                let message = format!("a file that the program wrote was refused: {}", result.error_message());
                return Err(Error::new(Code::ProgramError, message).remedy(RunRemedy::FixProgram));
            }
            if let Some(replacing @ Replacing::Staged) = self.suspended.replacing.get_mut(&path) {
                *replacing = Replacing::Published(Details::deserialize(result.details).unwrap_or_default().original);
            }
        }
        Ok(())
    }

    fn begin_write(&mut self, path: &str, Staged { after, data }: Staged) -> Result<Ticket> {
        let op = match after {
            None => Change::Replace,
            Some(_) if self.suspended.replaced.contains(path) => Change::Continue,
            Some(_) => Change::Append,
        };
        if op == Change::Replace {
            self.suspended.replaced.insert(path.to_owned());
        }
        let tools = self.host.driver.tools.clone();
        let mut arguments = Arguments { after, ..Arguments::new(op, &tools.masks.hidden(path, Source::Arguments)) };
        let text = str::from_utf8(&data).ok();
        let plain = text.map_or_else(|| BASE64_STANDARD.encode(&data).into(), std::borrow::Cow::from);
        let masked = tools.masks.hidden(&plain, Source::Traffic);
        let is_large = data.len() > MOST_RECORDED.min(tools.limits.size(Limit::Payload));
        let is_apart = self.staging.edition == Edition::Current && (is_large || masked != plain);
        if is_apart {
            arguments.apart = Some(Piece { size: data.len() as u64, sha256: text::sha256(masked) });
        } else {
            arguments.content = masked;
            arguments.base64 = text.is_none();
        }
        let ticket = self.host.start(driver::tool_request(FILE_WRITE, text::to_value(&arguments)))?;
        if op != Change::Replace && !self.host.driver.journal.is_stored(ticket) && !self.host.driver.is_answered(ticket)
        {
            crate::tools::expect_append(&tools.vault);
        }
        if is_apart {
            let relay = Apart { arguments: Arguments { path: path.to_owned(), ..arguments }, content: data };
            self.host.driver.submit_relayed(ticket, Arc::new(relay))?;
        } else {
            self.host.driver.submit(ticket, None)?;
        }
        Ok(ticket)
    }
}
