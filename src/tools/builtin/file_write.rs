//! What Python's `open`, `pathlib` and `os` do to files. Each change is on disk when it returns, and is safe to redo.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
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
        text,
        tool_names::{FILE_WRITE, Group},
        tool_result::ToolResult,
    },
    os::{
        replacement::{Replacement, sync_parent},
        stop::Watch,
    },
    tools::{
        Relay, Spec, Toolbox,
        appending::Append,
        masks::{Audience, Source},
        paths::{self, Access},
        tool::{Checked, Conduct, Refusal, Sending, Tool, not_allowed},
    },
};

pub struct FileWrite;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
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
    /// In place of content that is large or has a credential in it. A replay brings that with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apart: Option<Piece>,
    /// For a new folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
    /// For `Restore`: the copy in the vault. Without one, there was no file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Piece {
    pub size: u64,
    pub sha256: String,
}

impl Piece {
    pub fn of(bytes: &[u8]) -> Self {
        Self { size: bytes.len() as u64, sha256: text::sha256(bytes) }
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// What was written, if the arguments have it only as masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Piece>,
    /// What a replacement replaced, if the run may have to put that back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original: Option<Original>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Original {
    /// As `Arguments::from`.
    pub copy: Option<String>,
}

/// A write whose content is not among its arguments.
pub struct Apart {
    pub arguments: Arguments,
    pub content: Vec<u8>,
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
    /// Puts back what a file held before the run began to replace it.
    Restore,
}

impl Arguments {
    pub fn new(op: Change, path: &str) -> Self {
        Self {
            op,
            path: path.into(),
            content: String::new(),
            base64: false,
            after: None,
            to: None,
            apart: None,
            mode: None,
            from: None,
        }
    }

    /// Content is written through a symlink. A name is removed or renamed as it is.
    fn located(&self, tools: &Toolbox, typed: &str) -> io::Result<PathBuf> {
        match self.op {
            Change::Replace | Change::Continue | Change::Append | Change::Restore => tools.workspace.locate(typed),
            _ => tools.workspace.locate_entry(typed),
        }
    }

    /// How much it writes.
    pub fn size(&self) -> Option<u64> {
        self.apart.as_ref().map(|piece| piece.size).or_else(|| Some(self.bytes().ok()?.len() as u64))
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
        match arguments.bytes() {
            Ok(content) => send(call, &arguments, &content),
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

impl Relay for Apart {
    fn send(&self, call: &Sending) -> Dispatched<ToolResult> {
        // The stand-in of a lost credential must not reach the disk.
        let masks = &call.tools.masks;
        if masks.knows_tokens()
            && let Ok(text) = str::from_utf8(&self.content)
            && let Err(lost) = masks.reveal(&mut masks.hidden(text, Source::Traffic), Audience::Tool)
        {
            return Dispatched::Unsent(lost);
        }
        send(call, &self.arguments, &self.content)
    }
}

fn send(call: &Sending, arguments: &Arguments, content: &[u8]) -> Dispatched<ToolResult> {
    let target = arguments.to.as_ref().unwrap_or(&arguments.path);
    let expected = if matches!(arguments.op, Change::Replace | Change::Rename) { call.permit.replaces() } else { None };
    let _turn = match expected.map(|digest| call.tools.workspace.take_turn(target, digest)).transpose() {
        Ok(turn) => turn,
        Err(lost_update) => return Dispatched::Unsent(lost_update),
    };
    match change(call, arguments, content) {
        Ok(Some(details)) if details == Details::default() => Dispatched::Answered(ToolResult::text("")),
        Ok(Some(details)) => Dispatched::Answered(ToolResult::text("").with_details(text::to_value(&details))),
        Ok(None) => Dispatched::Unrepeatable(format!(
            "others have added to {} since the run began to, so only a look at the file can tell how much of it is there",
            arguments.path
        )),
        // The program's `write` returned long ago, so this is for a person, and then the write is done again.
        Err(cause) if matches!(arguments.op, Change::Replace | Change::Continue | Change::Append | Change::Restore) => {
            Dispatched::Unknown(Error::io("write", Path::new(&arguments.path), cause).message)
        }
        Err(cause) => Dispatched::Answered(*paths::os_error(&arguments.path, &cause)),
    }
}

/// `None` if nobody can tell what an earlier sending did.
///
/// The program looked before it asked for a change. So on a second sending, a name that is gone was taken by the first.
fn change(call: &Sending, arguments: &Arguments, content: &[u8]) -> io::Result<Option<Details>> {
    let path = arguments.located(call.tools, &arguments.path)?;
    let (key, vault) = (call.permit.key(), &*call.tools.vault);
    let append = Append { path: &path, content, key, vault };
    let was_done = call.permit.is_repeat() && path.symlink_metadata().is_err();
    let mut details = Details { written: arguments.apart.is_some().then(|| Piece::of(content)), original: None };
    match arguments.op {
        Change::Replace => {
            // Only a secret makes a later write to it fail.
            if call.tools.grants.secret_names().next().is_some() {
                details.original = keep_original(call, &path).ok();
            }
            let mut replacement = Replacement::begin(&path, key)?;
            replacement.file.write_all(content)?;
            replacement.finish()?;
        }
        Change::Restore if let Some(copy) = &arguments.from => {
            let mut original = File::open(vault.path(Path::new(copy).file_name().unwrap_or_default()))?;
            let mut replacement = Replacement::begin(&path, key)?;
            io::copy(&mut original, &mut replacement.file)?;
            replacement.finish()?;
        }
        Change::Continue | Change::Append if let Some(length) = call.permit.rewinds_to() => {
            OpenOptions::new().write(true).open(&path)?.set_len(length)?;
            append.write(0)?;
        }
        Change::Continue | Change::Append if call.permit.in_doubt_since().is_some() => {
            let Some(landed) = append.landed(arguments.after.unwrap_or(0))? else { return Ok(None) };
            append.write(landed)?;
        }
        Change::Continue | Change::Append => append.write(0)?,
        Change::MakeFolder => {
            let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
            // As in Python, the folders above it do not get its mode.
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            DirBuilder::new().recursive(true).mode(arguments.mode.unwrap_or(0o777)).create(&path)?;
            missing.into_iter().try_for_each(sync_parent)?;
        }
        Change::RemoveFile | Change::RemoveFolder | Change::Rename | Change::Restore if was_done => sync_parent(&path)?,
        Change::RemoveFile | Change::Restore => fs::remove_file(&path).and_then(|()| sync_parent(&path))?,
        Change::RemoveFolder => fs::remove_dir(&path).and_then(|()| sync_parent(&path))?,
        Change::Rename => {
            let to = arguments.located(call.tools, arguments.to.as_deref().ok_or(io::ErrorKind::InvalidInput)?)?;
            fs::rename(&path, &to)?;
            sync_parent(&to)?;
            sync_parent(&path)?;
        }
    }
    Ok(Some(details))
}

/// A second sending finds the copy that the first made.
fn keep_original(call: &Sending, path: &Path) -> io::Result<Original> {
    let name = format!("original-{}", call.permit.key());
    let copy = call.tools.vault.path(&name);
    if !copy.exists() && !call.permit.is_repeat() && path.exists() {
        let unfinished = call.tools.vault.scratch()?.join(&name);
        fs::copy(path, &unfinished)?;
        fs::rename(unfinished, &copy)?;
    }
    if !copy.exists() && path.exists() {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(Original { copy: copy.exists().then_some(name) })
}
