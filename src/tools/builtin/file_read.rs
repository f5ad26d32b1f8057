//! What Python's `open`, `pathlib` and `os` ask about files.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use monty_types::{
    MontyPath,
    scan::{EntryInfo, Listing, ScanArgs, ScanReply, ScanSource, collect_scan},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::file_write::Piece;
use crate::{
    config::policy::{Action, Phase},
    domain::{
        Result,
        budget::Risk,
        call::Dispatched,
        limit::Limit,
        text,
        tool_names::{FILE_READ, FILE_WRITE, Group},
        tool_result::{AsRead, ToolResult},
    },
    os::stop::Watch,
    tools::{
        Spec, Toolbox,
        paths::{self, Access},
        tool::{Checked, Conduct, Refusal, Sending, Tool, not_allowed},
    },
    workspace::Digesting,
};

pub struct FileRead;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pub op: Question,
    pub path: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Content,
    /// The size and the digest of a file that is about to be sent.
    Digest,
    Status,
    /// The status of a path that is about to be written, so that a refusal comes where the program opens it.
    Writable,
    /// The same for a name that is about to be made, removed or renamed.
    Changeable,
    Scan(Scan),
}

/// A listing or a glob, as Monty asks for it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Scan {
    pub max_depth: Option<u32>,
    pub follow_symlinks: bool,
    pub pattern: Option<Vec<String>>,
    pub case_sensitive: Option<bool>,
    pub recurse_symlinks: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    /// Where the path leads, from the repository's root if it lies inside.
    pub real: String,
    pub is_symlink: bool,
    pub has_parent: bool,
    /// For `Question::Writable`: the error with which the system would refuse to open it so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<i32>,
    /// Absent if nothing is there.
    pub target: Option<Target>,
}

#[derive(Serialize, Deserialize)]
pub struct Target {
    pub is_dir: bool,
    pub is_file: bool,
    pub mode: u32,
    pub size: u64,
    pub modified: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scanned {
    Tree(Vec<(String, EntryInfo)>),
    Matches(Vec<String>),
}

impl Tool for FileRead {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of_library::<Arguments>(FILE_READ, "read").classed(&[Group::Read], &[Risk::Low])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.has_library() && tools.harness.has_tool("read")
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct { is_sensitive: true, ..Conduct::READS }
    }

    fn conduct_of(&self, tools: &Toolbox, Arguments { op, path }: &Arguments) -> Result<Conduct, Refusal> {
        if matches!(op, Question::Writable | Question::Changeable) {
            if !tools.may_write() {
                return Err(not_allowed(format!("this harness, or the role {}, may not write files", tools.role)));
            }
            let decision = tools.decide(Phase::ToolCall, FILE_WRITE, &json!({ "path": path }), None);
            if decision.matched.iter().any(|rule| rule.action == Action::Deny) {
                return Err(not_allowed(format!("Contextual policy deny for writing {path}: {}", decision.reason)));
            }
        }
        Ok(self.conduct(tools))
    }

    fn check(&self, tools: &Toolbox, Arguments { op, path }: &Arguments, _: &Watch) -> Result<Checked> {
        match op {
            Question::Writable => tools.require_access(tools.workspace.locate(path), Access::Write),
            Question::Changeable => tools.require_access(tools.workspace.locate_entry(path), Access::Write),
            _ => tools.require_access(tools.workspace.locate(path), Access::Read),
        }
    }

    fn send(&self, call: &Sending, Arguments { op, path }: Arguments) -> Dispatched<ToolResult> {
        let tools = call.tools;
        let answer = match op {
            Question::Content => {
                let size = tools.workspace.root().join(&path).metadata().map_or(0, |file| file.len());
                if let Err(too_large) =
                    tools.limits.check(Limit::Payload, size as usize, &format!("the size of {path}"))
                {
                    return Dispatched::Unsent(too_large);
                }
                tools.workspace.locate(&path).and_then(|real| content(tools, &real, size as usize))
            }
            Question::Digest => tools.workspace.locate(&path).and_then(|real| {
                let as_read = tools.workspace.before_reading(&real, &real.metadata()?);
                Ok(ToolResult { as_read, ..as_details(&digest(&real)?) })
            }),
            Question::Status | Question::Changeable => status(tools, &path).map(|status| as_details(&status)),
            Question::Writable => {
                let refusal = paths::refusal_to_write(&tools.workspace.root().join(&path));
                status(tools, &path).map(|status| as_details(&Status { refusal, ..status }))
            }
            Question::Scan(request) => scan(call, &path, request).map(|scanned| as_details(&scanned)),
        };
        Dispatched::Answered(answer.unwrap_or_else(|cause| *paths::os_error(&path, &cause)))
    }

    fn files_shown(&self, arguments: &Arguments, _: &ToolResult) -> Vec<String> {
        Vec::from_iter(matches!(arguments.op, Question::Content | Question::Digest).then(|| arguments.path.clone()))
    }
}

fn as_details(answer: &impl Serialize) -> ToolResult {
    ToolResult::text("").with_details(text::to_value(answer))
}

fn content(tools: &Toolbox, real: &Path, size: usize) -> io::Result<ToolResult> {
    if !real.is_dir() {
        paths::require_file(real)?;
    }
    let mut file = Digesting::new(fs::File::open(real)?);
    let mut bytes = Vec::with_capacity(size);
    file.read_to_end(&mut bytes)?;
    let whole = file.digest().map(|digest| (tools.workspace.name_at(real), digest));
    Ok(ToolResult { as_read: AsRead { whole, ..AsRead::default() }, ..ToolResult::of_bytes(bytes) })
}

fn digest(real: &Path) -> io::Result<Piece> {
    paths::require_file(real)?;
    let mut file = BufReader::with_capacity(1 << 20, fs::File::open(real)?);
    let (mut hasher, mut size) = (Sha256::new(), 0);
    while let piece @ [_, ..] = file.fill_buf()? {
        hasher.update(piece);
        let length = piece.len();
        size += length as u64;
        file.consume(length);
    }
    Ok(Piece { size, sha256: hex::encode(hasher.finalize()) })
}

/// `None` where Python's `exists` says that nothing is there.
fn if_present<T>(looked_up: io::Result<T>) -> io::Result<Option<T>> {
    match looked_up {
        Err(cause) if matches!(cause.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP)) => Ok(None),
        looked_up => looked_up.map(Some),
    }
}

fn status(tools: &Toolbox, typed: &str) -> io::Result<Status> {
    let path = tools.workspace.root().join(typed);
    let target = if_present(path.metadata())?.map(|file| Target {
        is_dir: file.is_dir(),
        is_file: file.is_file(),
        mode: file.mode(),
        size: file.len(),
        modified: file.mtime() as f64 + file.mtime_nsec() as f64 / 1e9,
    });
    Ok(Status {
        real: tools.workspace.real_name(typed),
        is_symlink: path.is_symlink(),
        has_parent: path.parent().is_none_or(Path::is_dir),
        refusal: None,
        target,
    })
}

fn scan(call: &Sending, typed: &str, request: Scan) -> io::Result<Scanned> {
    let Scan { max_depth, follow_symlinks, pattern, case_sensitive, recurse_symlinks } = request;
    let arguments = ScanArgs {
        path: MontyPath::new(typed.to_owned()),
        max_depth,
        follow_symlinks,
        pattern,
        case_sensitive,
        recurse_symlinks,
    };
    let mut folder =
        Folder { call, root: call.tools.workspace.locate(typed)?, bytes_left: call.tools.limits.size(Limit::Memory) };
    let absence = if folder.root.exists() { rustix::io::Errno::NOTDIR } else { rustix::io::Errno::NOENT };
    Ok(match collect_scan(&arguments, &mut folder)?.ok_or(absence)? {
        ScanReply::Tree(entries) => Scanned::Tree(entries.into_iter().map(|entry| (entry.path, entry.info)).collect()),
        ScanReply::Matches(paths) => Scanned::Matches(paths),
    })
}

struct Folder<'a> {
    call: &'a Sending<'a>,
    root: PathBuf,
    bytes_left: usize,
}

impl Folder<'_> {
    fn info(&self, path: &Path) -> io::Result<Option<EntryInfo>> {
        let tools = self.call.tools;
        if tools.workspace.is_own_state(path)
            || !tools.may_reveal_name(&tools.workspace.relative(path).to_string_lossy())
        {
            return Ok(None);
        }
        let Some(entry) = if_present(path.symlink_metadata())? else { return Ok(None) };
        let is_symlink = entry.is_symlink();
        let target = if is_symlink { path.metadata().ok() } else { Some(entry) };
        Ok(Some(EntryInfo {
            is_symlink,
            is_dir: target.as_ref().is_some_and(fs::Metadata::is_dir),
            is_file: target.is_some_and(|file| file.is_file()),
        }))
    }

    /// A symlink may lead out of what is granted.
    fn may_enter(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|real| self.call.tools.is_granted(&real, Access::Read))
    }
}

impl ScanSource for Folder<'_> {
    type Error = io::Error;

    fn list(&mut self, dir: &str) -> io::Result<Option<Listing>> {
        let folder = self.root.join(dir);
        if !self.may_enter(&folder) {
            return Ok(None);
        }
        let Some(listing) = if_present(fs::read_dir(folder))? else { return Ok(None) };
        let mut entries = Vec::new();
        for entry in listing {
            let entry = entry?;
            let Some(info) = self.info(&entry.path())? else { continue };
            let not_text = |name| io::Error::other(format!("the name {name:?} is not UTF-8"));
            entries.push((entry.file_name().into_string().map_err(not_text)?, info));
        }
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(Some(entries.into()))
    }

    fn lookup(&mut self, path: &str) -> io::Result<Option<EntryInfo>> {
        let whole = self.root.join(path);
        if path.is_empty() || whole.parent().is_some_and(|parent| self.may_enter(parent)) {
            self.info(&whole)
        } else {
            Ok(None)
        }
    }

    fn visit(&mut self) -> io::Result<()> {
        if self.call.watch.has_fired() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }

    fn charge(&mut self, bytes: usize) -> io::Result<()> {
        self.bytes_left = self
            .bytes_left
            .checked_sub(bytes)
            .ok_or_else(|| io::Error::other("the listing exceeds the limit `memory`"))?;
        Ok(())
    }
}
