//! What Python's `open`, `pathlib` and `os` do to files. Each change is on disk when it returns, and is safe to redo.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        Error, Result,
        budget::Risk,
        call::Dispatched,
        safety::Safety,
        tool_names::{FILE_WRITE, Group},
        tool_result::ToolResult,
    },
    os::stop::Watch,
    tools::{
        Spec, Toolbox,
        paths::{self, Access},
        tool::{Checked, Conduct, Refusal, Sending, Tool, not_allowed},
    },
};

pub struct FileWrite;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pub op: Change,
    pub path: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub content: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub base64: bool,
    /// For an append: how long the file was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<u64>,
    /// For a rename.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Replace,
    /// Adds to a file that the run began with `Replace`. A fork that replaces it again must add this again too.
    Continue,
    Append,
    MakeFolder,
    RemoveFile,
    RemoveFolder,
    Rename,
}

impl Arguments {
    pub fn new(op: Change, path: &str) -> Self {
        Self { op, path: path.into(), content: String::new(), base64: false, after: None, to: None }
    }

    /// Content is written through a symlink. A name is removed or renamed as it is.
    fn located(&self, tools: &Toolbox, typed: &str) -> io::Result<PathBuf> {
        match self.op {
            Change::Replace | Change::Continue | Change::Append => tools.workspace.locate(typed),
            _ => tools.workspace.locate_entry(typed),
        }
    }

    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        if self.base64 {
            BASE64_STANDARD.decode(&self.content).map_err(io::Error::other)
        } else {
            Ok(self.content.clone().into_bytes())
        }
    }
}

impl Tool for FileWrite {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of_library::<Arguments>(FILE_WRITE, "write").classed(&[Group::Write], &[Risk::Medium])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.has_library() && tools.may_write()
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct { safety: Safety::Idempotent, is_sensitive: true, ..Conduct::WRITES }
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        let safety = if arguments.op == Change::Append { Safety::Idempotent } else { Safety::Repeatable };
        Ok(Conduct { safety, ..self.conduct(tools) })
    }

    fn check(&self, tools: &Toolbox, arguments: &Arguments, _: &Watch) -> Result<Checked> {
        if let Some(to) = &arguments.to {
            if let refused @ Checked::Refused(_) = tools.require_access(arguments.located(tools, to), Access::Write)? {
                return Ok(refused);
            }
            if let Some(hidden) = unreadable_under(tools, &arguments.path) {
                return Ok(Checked::Refused(not_allowed(format!(
                    "Not allowed: {hidden} may not be read, and so not renamed"
                ))));
            }
        }
        tools.require_access(arguments.located(tools, &arguments.path), Access::Write)
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        let target = arguments.to.as_ref().unwrap_or(&arguments.path);
        let expected = call.permit.replaces().filter(|_| matches!(arguments.op, Change::Replace | Change::Rename));
        let _turn = match expected.map(|digest| call.tools.workspace.take_turn(target, digest)).transpose() {
            Ok(turn) => turn,
            Err(lost_update) => return Dispatched::Unsent(lost_update),
        };
        match change(call, &arguments) {
            Ok(()) => Dispatched::Answered(ToolResult::text("")),
            // The program's `write` returned long ago, so this is for a person, and then the write is done again.
            Err(cause) if matches!(arguments.op, Change::Replace | Change::Continue | Change::Append) => {
                Dispatched::Unknown(Error::io("write", Path::new(&arguments.path), cause).message)
            }
            Err(cause) => Dispatched::Answered(*paths::os_error(&arguments.path, &cause)),
        }
    }

    fn files_changed(&self, arguments: &Arguments) -> Vec<String> {
        [&arguments.path].into_iter().chain(&arguments.to).cloned().collect()
    }
}

/// Under another name, a policy's rule would no longer hide it.
fn unreadable_under(tools: &Toolbox, typed: &str) -> Option<String> {
    if tools.policy.layers.is_empty() {
        return None;
    }
    let entries =
        ignore::WalkBuilder::new(tools.workspace.root().join(typed)).standard_filters(false).build().flatten();
    entries
        .map(|entry| tools.workspace.relative(entry.path()).to_string_lossy().into_owned())
        .find(|name| !tools.may_reveal_name(name))
}

/// The program looked before it asked for a change. So on a second sending, a name that is gone was taken by the first.
fn change(call: &Sending, arguments: &Arguments) -> io::Result<()> {
    let path = arguments.located(call.tools, &arguments.path)?;
    let is_repeat = call.permit.is_repeat();
    let was_done = is_repeat && path.symlink_metadata().is_err();
    match arguments.op {
        Change::Replace => replace(&path, &arguments.bytes()?, call.permit.key())?,
        Change::Continue | Change::Append if let Some(length) = call.permit.rewinds_to() => {
            OpenOptions::new().write(true).open(&path)?.set_len(length)?;
            append(&path, &arguments.bytes()?, None)?;
        }
        Change::Continue | Change::Append => append(&path, &arguments.bytes()?, arguments.after.filter(|_| is_repeat))?,
        Change::MakeFolder => {
            let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
            fs::create_dir_all(&path)?;
            missing.into_iter().try_for_each(sync_parent)?;
        }
        Change::RemoveFile | Change::RemoveFolder | Change::Rename if was_done => {}
        Change::RemoveFile => fs::remove_file(&path)?,
        Change::RemoveFolder => fs::remove_dir(&path)?,
        Change::Rename => {
            let to = arguments.located(call.tools, arguments.to.as_deref().ok_or(io::ErrorKind::InvalidInput)?)?;
            fs::rename(&path, &to)?;
            sync_parent(&to)?;
        }
    }
    sync_parent(&path)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// The temporary name is the same on every sending, so one that a kill left behind is taken up again.
fn replace(path: &Path, content: &[u8], key: &str) -> io::Result<()> {
    let temporary = path.with_file_name(format!(".sq-{key}.tmp"));
    let _ = fs::remove_file(&temporary);
    let mut file = File::create_new(&temporary)?;
    let permissions = path.metadata().map(|old| old.permissions());
    let written = permissions
        .map_or(Ok(()), |permissions| file.set_permissions(permissions))
        .and_then(|()| file.write_all(content))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&temporary, path));
    written.inspect_err(|_| drop(fs::remove_file(&temporary)))
}

/// On a second sending, `earlier_length` is where the first began to write. Nothing is ever cut off: others may have
/// appended since.
fn append(path: &Path, content: &[u8], earlier_length: Option<u64>) -> io::Result<()> {
    let mut file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
    let mut missing = content;
    if let Some(length) = earlier_length {
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(length))?;
        file.read_to_end(&mut tail)?;
        if let Some(rest) = content.strip_prefix(tail.as_slice()) {
            missing = rest;
        } else if memchr::memmem::find(&tail, content).is_some() {
            missing = &[];
        }
    }
    file.write_all(missing)?;
    file.sync_data()
}
