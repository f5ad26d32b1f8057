//! The repository that a task works in: what is in it, what may be reached, and its fingerprint.

mod branch;
mod checkout;
mod difference;
mod digesting;
mod furnishing;
pub mod git;
mod manifest;
mod packs;
mod records;
mod site;
mod specimen;
mod stat_cache;
mod trees;
mod turns;
mod worktree;

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, symlink},
    },
    path::{Component, Path, PathBuf},
};

pub use self::{
    checkout::Checkout,
    digesting::Digesting,
    manifest::Manifest,
    site::Site,
    specimen::Specimen,
    stat_cache::{Stat, settled_stat},
    trees::{Merged, Trees},
    turns::Turn,
    worktree::{TaskTree, Worktree},
};
use crate::{
    domain::{Error, Result},
    os::files::{self, PROJECT_DIR},
};

#[derive(Debug, Clone)]
pub struct Workspace {
    root: PathBuf,
    /// Folders outside the root that tools may also reach.
    allowed: Vec<PathBuf>,
    /// Our own state, beyond what is in `.superqode`.
    hidden: Vec<PathBuf>,
    /// A path under the first stands for the same under the second.
    alias: Option<(PathBuf, PathBuf)>,
}

impl Workspace {
    pub fn open(root: &Path, hidden: Vec<PathBuf>) -> Result<Self> {
        Ok(Self { root: files::canonical_dir(root)?, allowed: Vec::new(), hidden, alias: None })
    }

    pub fn allowing(mut self, paths: &[PathBuf]) -> Self {
        self.allowed = paths.iter().filter_map(|path| self.root.join(path).canonicalize().ok()).collect();
        self
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Keeps these files and folders from tools, as our own state is kept.
    pub fn hiding(&self, paths: &[PathBuf]) -> Self {
        Self { hidden: [&self.hidden, paths].concat(), ..self.clone() }
    }

    pub fn allowed(&self) -> &[PathBuf] {
        &self.allowed
    }

    /// A model's shell shows its worktree at the checkout's path, and so the model names files from there.
    pub fn shown_at(self, checkout: &Path, worktree: &Path) -> Self {
        Self { alias: Some((checkout.to_owned(), worktree.to_owned())), ..self }
    }

    pub fn moved_to(&self, root: &Path) -> Result<Self> {
        Ok(Self { root: files::canonical_dir(root)?, alias: None, ..self.clone() })
    }

    /// A workspace in `dir` with a copy of the files that git tracks or would track. `keep` spares a copy that is there.
    pub fn copied_to(&self, dir: &Path, keep: bool) -> Result<Self> {
        let copy = || {
            let _ = fs::remove_dir_all(dir);
            fs::DirBuilder::new().mode(0o700).create(dir)?;
            self.files(&self.root, usize::MAX)?.iter().filter(|file| !self.is_own_state(file)).try_for_each(|file| {
                let target = dir.join(self.relative(file));
                target.parent().map_or(Ok(()), fs::create_dir_all)?;
                if file.is_symlink() { symlink(fs::read_link(file)?, target) } else { fs::copy(file, target).map(drop) }
            })
        };
        if !(keep && dir.is_dir()) {
            copy().map_err(|cause| Error::io("copy the workspace to", dir, cause))?;
        }
        self.moved_to(dir)
    }

    /// A file's name in the manifest, if it lies in the workspace. It need not exist yet.
    pub fn name_of(root: &Path, file: &Path) -> Option<String> {
        let whole = Self { root: PathBuf::new(), allowed: Vec::new(), hidden: Vec::new(), alias: None }
            .locate(std::path::absolute(file).ok()?.to_str()?)
            .ok()?;
        Some(whole.strip_prefix(root).ok()?.to_str()?.to_owned())
    }

    /// Where a path leads once every symlink is followed, whether or not the file is there.
    pub fn locate(&self, typed: &str) -> io::Result<PathBuf> {
        // With a slash after it, a link to a file would pass for something that is not there.
        let mut joined: PathBuf = self.root.join(typed).components().collect();
        if let Some((checkout, worktree)) = &self.alias
            && !joined.starts_with(worktree)
            && let Ok(inside) = joined.strip_prefix(checkout)
        {
            joined = worktree.join(inside);
        }
        for ancestor in joined.ancestors() {
            let missing = joined.strip_prefix(ancestor).unwrap_or(Path::new(""));
            match ancestor.canonicalize() {
                Ok(real) => return Ok(normalize(&real.join(missing))),
                // A link that leads nowhere now could lead anywhere once it is written through.
                Err(cause) if ancestor.is_symlink() => return Err(cause),
                // `missing/../link` would hide a link from the check.
                Err(cause) if ancestor.ends_with("..") => return Err(cause),
                Err(_) => {}
            }
        }
        Err(io::ErrorKind::NotFound.into())
    }

    /// The real location of a path that tools may reach.
    pub fn resolve(&self, typed: &str) -> io::Result<PathBuf> {
        let real = self.locate(typed)?;
        let refuse = |why| Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        if !self.may_reach(&real) {
            return refuse("it is outside the repository (runtime.config.allow_paths widens that)");
        }
        if self.is_own_state(&real) {
            return refuse("it is sq's own state");
        }
        Ok(real)
    }

    pub fn may_reach(&self, real: &Path) -> bool {
        real.starts_with(&self.root) || self.allowed.iter().any(|allowed| real.starts_with(allowed))
    }

    /// Like `locate`, but a last component that is a symlink is the link itself.
    pub fn locate_entry(&self, typed: &str) -> io::Result<PathBuf> {
        let path = Path::new(typed);
        match path.parent().and_then(Path::to_str).zip(path.file_name()) {
            Some((parent, name)) => Ok(self.locate(parent)?.join(name)),
            None => self.locate(typed),
        }
    }

    /// Where a path really leads, from the root if it lies inside.
    pub fn real_name(&self, typed: &str) -> String {
        self.locate(typed).map_or_else(|_| typed.to_owned(), |real| self.name_at(&real))
    }

    pub fn name_at(&self, real: &Path) -> String {
        self.relative(real).to_string_lossy().into_owned()
    }

    /// The files of our own state that lie outside `.superqode`.
    pub fn own_files(&self) -> &[PathBuf] {
        &self.hidden
    }

    pub fn is_own_state(&self, real: &Path) -> bool {
        self.relative(real).iter().any(|part| part.eq_ignore_ascii_case(PROJECT_DIR))
            || self.hidden.iter().any(|file| real.starts_with(file))
    }

    /// A path that `resolve` accepts: relative inside the repository, absolute outside.
    pub fn relative<'a>(&self, real: &'a Path) -> &'a Path {
        real.strip_prefix(&self.root).unwrap_or(real)
    }

    /// The files and symlinks under `dir` that git tracks or would track, sorted. It stops after `most`.
    pub fn files(&self, dir: &Path, most: usize) -> io::Result<Vec<PathBuf>> {
        std::thread::scope(|scope| {
            let tracked = scope.spawn(|| git::view(&self.root));
            let walked = self.walk(dir, most);
            let tracked = tracked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(self.with_tracked(walked?, dir, &tracked))
        })
    }

    fn walk(&self, dir: &Path, most: usize) -> io::Result<Vec<PathBuf>> {
        let in_git = files::git_root(dir).is_some();
        let walker = ignore::WalkBuilder::new(dir)
            .hidden(false)
            .ignore(false)
            .require_git(in_git)
            .parents(in_git)
            .git_global(in_git)
            .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != PROJECT_DIR)
            .build();
        let is_file =
            |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink());
        let mut found = Vec::new();
        for entry in walker {
            match entry.map_err(ignore::Error::into_io_error) {
                Ok(entry) if is_file(&entry) && !self.hidden.iter().any(|own| bytes(own) == bytes(entry.path())) => {
                    found.push(entry.into_path())
                }
                Err(Some(cause)) => pass_over(cause)?,
                _ => {}
            }
            if found.len() >= most {
                break;
            }
        }
        found.sort_unstable_by(|a, b| bytes(a).cmp(bytes(b)));
        Ok(found)
    }

    /// Adds the files that git tracks although an ignore rule matches them.
    fn with_tracked(&self, mut found: Vec<PathBuf>, dir: &Path, git: &git::View) -> Vec<PathBuf> {
        if !dir.starts_with(&self.root) {
            return found;
        }
        let root_length = bytes(&self.root.join("")).len();
        let mut walked = found.iter().map(|path| &bytes(path)[root_length..]).peekable();
        let mut missed = Vec::new();
        for tracked in git.tracked() {
            while walked.next_if(|path| *path < tracked).is_some() {}
            if walked.peek() == Some(&tracked) {
                continue;
            }
            let path = self.root.join(OsStr::from_bytes(tracked));
            // A tracked folder may since have become a link to somewhere else.
            let in_place =
                || path.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real == parent));
            let is_file = || fs::symlink_metadata(&path).is_ok_and(|file| file.is_file() || file.is_symlink());
            if path.starts_with(dir) && !self.is_own_state(&path) && is_file() && in_place() {
                missed.push(path);
            }
        }
        if !missed.is_empty() {
            found.extend(missed);
            found.sort_by(|a, b| bytes(a).cmp(bytes(b)));
            found.dedup();
        }
        found
    }
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Resolves `.` and `..` by their spelling alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

/// What has just vanished, or is not ours to read, is left out of a search. Any other fault would make its answer wrong.
pub fn pass_over(cause: io::Error) -> io::Result<()> {
    match cause.kind() {
        io::ErrorKind::NotFound => Ok(()),
        io::ErrorKind::PermissionDenied => {
            tracing::warn!("something that cannot be read is left out: {cause}");
            Ok(())
        }
        _ => Err(cause),
    }
}
