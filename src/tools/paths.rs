//! What the file tools share: reaching a path, and saying why one cannot be used.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{
    Toolbox,
    tool::{Refusal, bad_arguments, not_allowed},
};
use crate::domain::{
    text,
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

/// Opening a pipe or a device could wait for ever.
pub fn require_file(path: &Path) -> io::Result<()> {
    let file = path.metadata()?;
    if file.is_file() {
        return Ok(());
    }
    let problem = if file.is_dir() { "it is a directory" } else { "it is not a regular file" };
    Err(io::Error::new(io::ErrorKind::InvalidInput, problem))
}
