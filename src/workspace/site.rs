//! A folder in which commands run: what they may reach of it, and how they find the project's dependencies.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use super::{Worktree, git, trees::CREDENTIAL_FILES};
use crate::{
    domain::Result,
    os::{
        self,
        confine::{Bounds, StandIn},
        files,
    },
};

pub struct Site {
    /// The order's repository, where the user has it.
    repo: PathBuf,
    bounds: Bounds,
}

impl Site {
    /// `folder` is `repo`, or a plain copy of it.
    pub fn in_place(folder: &Path, repo: &Path, scratch: PathBuf) -> Self {
        let mut bounds = Bounds { writable: vec![folder.to_owned()], scratch, ..Bounds::default() };
        bounds.hidden.push(folder.join(files::PROJECT_DIR));
        // A hook or a setting would run as the user, and a remote's URL can hold a token.
        if let Some(top) = files::git_root(folder) {
            bounds.readable.push(top.join(".git"));
            bounds.hidden.push(top.join(".git/config"));
            bounds.hidden.extend(untracked_credentials(folder));
        }
        if let Some(home) = os::env("HOME").filter(|home| Path::new(home).starts_with(folder)) {
            let entries = fs::read_dir(home).into_iter().flatten().flatten();
            let settings = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."));
            bounds.hidden.extend(settings.map(|entry| entry.path()));
        }
        Self { repo: repo.to_owned(), bounds }
    }

    /// Of the user's `.git` it can read only the objects, which `git log` needs.
    pub fn in_worktree(worktree: &Worktree, repo: &Path) -> Result<Self> {
        let trees = &worktree.trees;
        let mut lent = worktree.only_in_checkout(&["--directory"])?;
        lent.retain(|name| {
            let folder = trees.checkout.join(name);
            let has_dependencies = (name.ends_with("node_modules") && folder.is_dir()) || is_venv(&folder);
            // `.worktreeinclude` or the set-up may have given it its own.
            has_dependencies && !fs::read_dir(worktree.dir.join(name)).is_ok_and(|mut own| own.next().is_some())
        });
        let stand_in = StandIn {
            worktree: worktree.dir.clone(),
            checkout: trees.checkout.clone(),
            lent,
            layers: worktree.beside("layers"),
        };
        let bounds = Bounds {
            writable: vec![worktree.dir.clone()],
            readable: vec![trees.dir(), worktree.beside("gitdir"), trees.borrowed_objects()],
            scratch: worktree.beside("tmp"),
            stand_in: Some(stand_in),
            ..Bounds::default()
        };
        Ok(Self { repo: repo.to_owned(), bounds })
    }

    pub fn bounds(&self, own_state: &[PathBuf]) -> Bounds {
        let mut bounds = self.bounds.clone();
        bounds.hidden.extend_from_slice(own_state);
        bounds
    }

    /// `is_moved` says whether a worktree will be seen at the checkout's path.
    pub fn variables(&self, is_moved: bool) -> Vec<(&'static str, OsString)> {
        let active = os::env("VIRTUAL_ENV").map(PathBuf::from);
        let own = [".venv", "venv"].map(|name| self.repo.join(name));
        let mut search = Vec::new();
        if active.is_none() {
            // One that the set-up has yet to make counts too.
            search.extend(own.iter().map(|venv| venv.join("bin")));
        }
        search.push(self.repo.join("node_modules/.bin"));
        let mut variables = Vec::new();
        if let Some(stand_in) = &self.bounds.stand_in
            && !is_moved
        {
            let in_worktree =
                |path: &PathBuf| Some(stand_in.worktree.join(path.strip_prefix(&stand_in.checkout).ok()?));
            search = search.iter().filter_map(in_worktree).chain(search.iter().cloned()).collect();
            let sources = active.iter().chain(&own).flat_map(|venv| editable_sources(venv, &self.repo));
            let sources: Vec<_> = sources.filter_map(|source| in_worktree(&source)).collect();
            variables.extend(before("PYTHONPATH", sources));
        }
        variables.extend(before("PATH", search));
        variables
    }
}

/// A variable that lists folders, with `first` before its own.
fn before(name: &'static str, mut first: Vec<PathBuf>) -> Option<(&'static str, OsString)> {
    if first.is_empty() {
        return None;
    }
    first.extend(std::env::var_os(name).iter().flat_map(std::env::split_paths));
    Some((name, std::env::join_paths(first).ok()?))
}

fn is_venv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file() || folder.join("conda-meta").is_dir()
}

/// The folders from which editable installs import.
fn editable_sources(venv: &Path, repo: &Path) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let installed = entries(venv.join("lib")).flat_map(|python| entries(python.join("site-packages")));
    let mut sources = Vec::new();
    for file in installed.filter(|file| file.extension().is_some_and(|kind| kind == "pth")) {
        for line in fs::read_to_string(file).iter().flat_map(|text| text.lines()) {
            // Setuptools writes a finder for a package that lies at the project's top.
            sources.push(if line.starts_with("import __editable__") { repo.to_owned() } else { line.into() });
        }
    }
    sources
}

pub(super) fn untracked_credentials(folder: &Path) -> Vec<PathBuf> {
    let Ok(listing) = git::Git::in_folder(folder).run(&["ls-files", "-z", "--others", "--directory"]) else {
        return Vec::new();
    };
    let mut patterns = ignore::gitignore::GitignoreBuilder::new(folder);
    for pattern in CREDENTIAL_FILES {
        patterns.add_line(None, pattern).expect("it is a valid pattern");
    }
    let patterns = patterns.build().expect("they are valid patterns");
    let untracked = git::fields(&listing).map(|name| folder.join(git::path(name)));
    untracked.filter(|path| path.is_file() && patterns.matched(path, false).is_ignore()).collect()
}
