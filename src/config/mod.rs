//! Harnesses, policies and server declarations, read into validated types.

pub mod backends;
pub mod command_agent;
pub mod document;
pub mod harness;
mod harness_lookup;
mod harness_spec;
pub mod policy;
pub mod servers;

use std::path::{Path, PathBuf};

use crate::os::{self, files};

/// The `.superqode` folders whose settings apply to a repository: its git root's, then its own.
pub fn settings_dirs(repo: &Path) -> Vec<PathBuf> {
    let above = files::git_root(repo).filter(|root| *root != repo);
    above.into_iter().chain([repo]).map(|dir| dir.join(files::PROJECT_DIR)).collect()
}

pub fn home() -> Option<PathBuf> {
    os::env("HOME").map(PathBuf::from)
}

/// With the user's home in place of a `~` at its start.
fn from_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), home()) {
        (Ok(inside), Some(home)) => home.join(inside),
        _ => path.to_owned(),
    }
}
