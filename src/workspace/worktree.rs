//! A folder whose whole content can be read as a tree, and put back as it was.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use super::{
    Trees,
    git::{self, Git},
};
use crate::{
    domain::{
        Error, Result, TreeId,
        delivery::{Contents, Move, Pack, TreeRecord},
    },
    os::{self, files},
};

pub struct Worktree {
    pub trees: Arc<Trees>,
    pub dir: PathBuf,
    /// Our own, by which git knows what has not changed.
    index: PathBuf,
    _lock: File,
}

impl Worktree {
    /// Waits until no other process has it.
    pub fn open(trees: &Arc<Trees>, name: &str) -> Result<Self> {
        Ok(Self::at(trees, name, trees.home.join(name), trees.lock(name)?))
    }

    /// `None` if another process has it.
    pub fn open_if_free(trees: &Arc<Trees>, name: &str) -> Result<Option<Self>> {
        let lock = trees.lock_file(name)?;
        Ok(lock.try_lock().is_ok().then(|| Self::at(trees, name, trees.home.join(name), lock)))
    }

    pub(super) fn at(trees: &Arc<Trees>, name: &str, dir: PathBuf, lock: File) -> Self {
        // A git that was killed left it.
        let _ = fs::remove_file(trees.home.join(format!("{name}.index.lock")));
        Self { trees: trees.clone(), dir, index: trees.home.join(format!("{name}.index")), _lock: lock }
    }

    pub fn exists(&self) -> bool {
        self.dir.is_dir() && self.index.exists()
    }

    /// The folder's own `.git` is never consulted, since a model can write to it.
    pub(super) fn git(&self) -> Git {
        let mut git = self.trees.git();
        git.0.env("GIT_WORK_TREE", &self.dir).env("GIT_INDEX_FILE", &self.index).current_dir(&self.dir);
        git
    }

    /// A file or a folder of ours that belongs to this worktree.
    pub(super) fn beside(&self, extension: &str) -> PathBuf {
        self.index.with_extension(extension)
    }

    /// What `git ls-files --others` finds in the checkout, of all that this worktree's tree lacks.
    pub(super) fn only_in_checkout(&self, options: &[&str]) -> Result<Vec<PathBuf>> {
        let mut git = self.git();
        git.0.env("GIT_WORK_TREE", &self.trees.checkout).current_dir(&self.trees.checkout);
        let listing = git.run(&[&["ls-files", "-z", "--others"], options].concat())?;
        Ok(git::fields(&listing).map(|name| git::path(name).components().collect()).collect())
    }

    /// Brings the index up to date, but for new files that fit `excluded`, and for missing ones in `absent`.
    pub(super) fn scan(&self, excluded: &[&str], absent: &HashSet<PathBuf>) -> Result<()> {
        let mut listing = vec!["ls-files", "-z", "--others", "--exclude-standard"];
        let own_list = self.beside("exclude").display().to_string();
        if Path::new(&own_list).exists() {
            listing.extend(["--exclude-from", &own_list]);
        }
        listing.extend(excluded.iter().flat_map(|pattern| ["--exclude", pattern]));
        // Unlike `git add`, these do not run git inside a nested repository, whose settings are not ours.
        let (differing, new) = both(
            || self.git().run(&["diff-files", "-z", "--name-status", "--ignore-submodules"]),
            || self.git().run(&listing),
        )?;
        let mut removed = Vec::new();
        let mut written: Vec<_> = git::fields(&new).filter(|path| !path.ends_with(b"/")).collect();
        for [status, path] in git::fields(&differing).collect::<Vec<_>>().as_chunks().0 {
            if *status == b"D" { removed.push(*path) } else { written.push(path) }
        }
        let given = self.given();
        written.extend(given.changed_in(&self.dir));
        removed.retain(|name| !absent.contains(git::path(name)));
        if !removed.is_empty() {
            self.git().feed(&["update-index", "-z", "--force-remove", "--stdin"], &git::terminated(&removed))?;
        }
        if !written.is_empty() {
            self.git().feed(
                &["update-index", "-z", "--add", "--remove", "--replace", "--stdin"],
                &git::terminated(&written),
            )?;
        }
        Ok(())
    }

    pub(super) fn indexed_tree(&self) -> Result<TreeId> {
        Ok(self.git().line(&["write-tree", "--missing-ok"])?.into())
    }

    /// The content now, and what a machine that has the tree `known` lacks of it.
    pub fn contents(&self, known: &TreeId) -> Result<(Contents, Option<Pack>)> {
        self.scan(&[], &HashSet::new())?;
        let pack = || {
            let step = Move::new(known.clone(), self.indexed_tree()?);
            Ok((self.trees.pack(&step)?, step.to))
        };
        let ((pack, tree), outside) = both(pack, || self.outside_the_tree())?;
        let mut contents = Contents::of(tree);
        for name in git::fields(&outside).map(git::name) {
            match self.empty_folders_at(&name) {
                Some(folders) => contents.empty_folders.extend(folders),
                None => contents.ignored.push(name),
            }
        }
        Ok((contents, pack))
    }

    fn outside_the_tree(&self) -> Result<Vec<u8>> {
        self.git().run(&["ls-files", "-z", "--others", "--directory"])
    }

    /// It and the folders in it, unless there is a file among them.
    fn empty_folders_at(&self, name: &str) -> Option<Vec<String>> {
        let entries = ignore::WalkBuilder::new(self.dir.join(name)).standard_filters(false).build();
        let name_if_folder = |entry: ignore::DirEntry| {
            let is_folder = name.ends_with('/') && entry.file_type()?.is_dir();
            is_folder.then_some(entry.path().strip_prefix(&self.dir).ok()?.to_str()?.to_owned())
        };
        entries.map(|entry| name_if_folder(entry.ok()?)).collect()
    }

    pub fn restore(&self, contents: &Contents) -> Result<()> {
        let failed = |cause| Error::io("restore", &self.dir, cause);
        files::create_private_dir(&self.dir).map_err(failed)?;
        self.git().run(&["read-tree", "--reset", "-u", "--no-recurse-submodules", &contents.tree])?;
        let outside = self.outside_the_tree()?;
        let given = self.given_after_restore(&outside);
        let kept: HashSet<_> = given.names.iter().chain(&contents.ignored).collect();
        for later in git::fields(&outside).filter(|path| !kept.contains(&git::name(path))) {
            remove(&self.dir.join(git::path(later))).map_err(failed)?;
        }
        contents.empty_folders.iter().try_for_each(|folder| fs::create_dir_all(self.dir.join(folder))).map_err(failed)
    }

    /// Lets `git status`, `diff` and `log` work in the folder, with `start` as the latest commit.
    pub fn show_to_git(&self, start: &TreeId, base_commit: Option<&str>) -> Result<()> {
        let git_dir = self.beside("gitdir");
        let head = self.trees.commit(start, base_commit, "The work so far")?;
        let link = || {
            remove(&git_dir)?;
            fs::create_dir(&git_dir)?;
            fs::write(git_dir.join("HEAD"), format!("{head}\n"))?;
            fs::write(git_dir.join("commondir"), format!("{}\n", self.trees.dir().display()))?;
            // What the copy knows of the files spares each `git status` from reading them all.
            fs::copy(&self.index, git_dir.join("index"))?;
            remove(&self.dir.join(".git"))?;
            fs::write(self.dir.join(".git"), format!("gitdir: {}\n", git_dir.display()))
        };
        link().map_err(|cause| Error::io("set up", &git_dir, cause))?;
        let mut git = self.git();
        git.0.env("GIT_INDEX_FILE", git_dir.join("index"));
        git.run(&["read-tree", "--reset", start]).map(drop)
    }

    /// The folders with work that no tree holds: submodules that are not empty, and repositories made here.
    pub fn nested_repositories(&self, tree: &TreeId) -> Result<Vec<String>> {
        let mut found = self.trees.submodules(tree)?;
        found.retain(|name| fs::read_dir(self.dir.join(name)).is_ok_and(|mut entries| entries.next().is_some()));
        let new = self.git().run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        found.extend(git::fields(&new).filter(|path| path.ends_with(b"/")).map(git::name));
        Ok(found)
    }
}

/// A worktree in which a task is at work.
pub struct TaskTree {
    pub worktree: Worktree,
    /// As it was last handed to the store.
    pub record: Mutex<TreeRecord>,
}

impl TaskTree {
    /// The record as of now, and the pack that must be committed with it.
    pub fn capture(&self) -> Result<(TreeRecord, Option<Pack>)> {
        let mut record = os::lock(&self.record);
        let (contents, pack) = self.worktree.contents(&record.contents.tree)?;
        record.contents = contents;
        Ok((record.clone(), pack))
    }
}

fn both<A: Send, B>(first: impl FnOnce() -> Result<A> + Send, second: impl FnOnce() -> Result<B>) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        Ok((first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, second?))
    })
}

/// A file, a link, a whole folder or nothing.
fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => files::remove_folder(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
