//! The user's own files: read as a tree, and changed from one tree to another. Their index and branches are left alone.

use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, File, Permissions},
    io::{self, BufRead, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::fs::Access;

use super::{
    Trees, Worktree,
    difference::Object,
    git::{self, Git},
    trees::CREDENTIAL_FILES,
};
use crate::{
    domain::{Error, Result, TreeId, delivery::Move},
    os::crash,
};

/// A file is written under this name and then renamed. After a kill, the same file takes the name up again.
const TEMPORARY: &str = ".sq-merge.tmp";

pub struct Checkout {
    files: Worktree,
    /// What a sparse checkout leaves out. It is not there, and has not been deleted.
    left_out: HashSet<PathBuf>,
}

#[derive(PartialEq)]
enum Entry {
    Absent,
    File { content: Vec<u8>, is_executable: bool },
    Link(Vec<u8>),
}

struct Edit {
    path: PathBuf,
    old: Entry,
    new: Entry,
}

/// What is left to do of a move. Each file is as it was before, or as it will be after: nothing between is ever seen.
pub struct Plan {
    root: PathBuf,
    edits: Vec<Edit>,
    modes: BTreeMap<String, u32>,
    /// The files that are neither, which the move would overwrite, and those that cannot be written.
    pub obstacles: Vec<String>,
}

impl Checkout {
    /// Waits for any other command that is reading or changing it.
    pub fn open(trees: &Arc<Trees>) -> Result<Self> {
        let lock = File::open(&trees.users_git).and_then(|folder| folder.lock().map(|()| folder));
        let lock = lock.map_err(|cause| Error::io("lock", &trees.users_git, cause))?;
        let listing = Git::in_folder(&trees.checkout).run(&["ls-files", "-z", "-t"])?;
        let left_out =
            git::fields(&listing).filter_map(|line| line.strip_prefix(b"S ")).map(|name| git::path(name).to_owned());
        Ok(Self { files: Worktree::at(trees, "checkout", trees.checkout.clone(), lock), left_out: left_out.collect() })
    }

    /// The files that git does not ignore, and those of `like` even if it does.
    pub fn tree(&self, like: &TreeId) -> Result<TreeId> {
        self.files.git().run(&["read-tree", "--reset", "--no-sparse-checkout", like])?;
        self.files.scan(&CREDENTIAL_FILES, &self.left_out)?;
        self.files.indexed_tree()
    }

    /// The modes of the files that a move replaces, and of their folders, under the names that they have and will have.
    pub fn modes(&self, step: &Move) -> Result<BTreeMap<String, u32>> {
        let mode_of = |name: &Path| Some(self.files.dir.join(name).metadata().ok()?.permissions().mode() & 0o7777);
        let differences = self.files.trees.differences(&step.from, &step.to)?;
        let removed: BTreeMap<_, _> = differences
            .iter()
            .filter(|it| it.new.is_none())
            .filter_map(|it| Some((&it.old.as_ref()?.id, &it.path)))
            .collect();
        let mut modes = BTreeMap::new();
        for changed in &differences {
            let former_name = match (&changed.old, &changed.new) {
                (None, Some(new)) => removed.get(&new.id).copied(),
                _ => Some(&changed.path),
            };
            let mode = former_name.and_then(|name| mode_of(name));
            modes.extend(mode.map(|mode| (changed.path.to_string_lossy().into_owned(), mode)));
        }
        Ok(modes)
    }

    pub fn plan(&self, step: &Move) -> Result<Plan> {
        let root = &self.files.dir;
        let all = self.edits(step)?;
        let removed: HashSet<_> =
            all.iter().filter(|edit| edit.new == Entry::Absent).map(|edit| root.join(&edit.path)).collect();
        let mut plan = Plan { root: root.clone(), edits: Vec::new(), modes: step.modes.clone(), obstacles: Vec::new() };
        for edit in all {
            let path = root.join(&edit.path);
            let is_no_folder = |parent: &&Path| parent.symlink_metadata().is_ok_and(|found| !found.is_dir());
            let in_the_way = path.ancestors().skip(1).take_while(|parent| parent != root).find(is_no_folder);
            let current = match in_the_way {
                Some(_) => Entry::Absent,
                None => Entry::at(&path).map_err(|cause| Error::io("read", &edit.path, cause))?,
            };
            let is_left_out = current == Entry::Absent && self.left_out.contains(&edit.path);
            let obstacle = if is_left_out && edit.new == Entry::Absent {
                Some(" (it is to be deleted, and lies outside the sparse checkout)")
            } else if current == edit.new {
                continue;
            } else if (current != edit.old && !is_left_out) || in_the_way.is_some_and(|file| !removed.contains(file)) {
                Some("")
            } else {
                hindrance(&path, &removed)
            };
            match obstacle {
                Some(why) => plan.obstacles.push(format!("{}{why}", edit.path.display())),
                None => plan.edits.push(edit),
            }
        }
        // A folder may take the place of a file, or a file that of a folder.
        plan.edits.sort_by_key(|edit| edit.new != Entry::Absent);
        Ok(plan)
    }

    fn edits(&self, step: &Move) -> Result<Vec<Edit>> {
        let trees = &self.files.trees;
        let unreadable = || Error::damaged("git's account of a change cannot be read");
        let mut changes = trees.differences(&step.from, &step.to)?;
        changes.retain(|changed| !changed.is_of_a_folder());
        let objects = changes.iter().flat_map(|changed| changed.old.iter().chain(&changed.new));
        let wanted: String = objects.map(|object| format!("{}\n", object.id)).collect();
        let blobs = trees.git().feed(&["cat-file", "--batch=%(objectsize)"], wanted.as_bytes())?;
        let mut blobs = blobs.as_slice();
        let mut edits = Vec::new();
        for changed in changes {
            let old = Entry::next_in(&mut blobs, changed.old).ok_or_else(unreadable)?;
            let new = Entry::next_in(&mut blobs, changed.new).ok_or_else(unreadable)?;
            edits.push(Edit { path: changed.path, old, new });
        }
        Ok(edits)
    }
}

/// Why nothing could be put at `path`, even once the `removed` files are gone.
fn hindrance(path: &Path, removed: &HashSet<PathBuf>) -> Option<&'static str> {
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        let mut inside = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
        if inside.any(|entry| !entry.file_type().is_some_and(|kind| kind.is_dir()) && !removed.contains(entry.path())) {
            return Some(" (a folder with other files is in its place)");
        }
    }
    let folder = path.ancestors().skip(1).find(|folder| folder.is_dir())?;
    rustix::fs::access(folder, Access::WRITE_OK).is_err().then_some(" (its folder cannot be written)")
}

impl Entry {
    /// Takes a size, a line end, that many bytes and another line end.
    fn next_in(blobs: &mut &[u8], object: Option<Object>) -> Option<Self> {
        let Some(Object { mode, .. }) = object else { return Some(Self::Absent) };
        let mut size = String::new();
        blobs.read_line(&mut size).ok()?;
        let mut content = vec![0; size.trim().parse::<usize>().ok()? + 1];
        blobs.read_exact(&mut content).ok()?;
        content.pop();
        Some(if mode == "120000" {
            Self::Link(content)
        } else {
            Self::File { content, is_executable: mode == "100755" }
        })
    }

    /// A folder counts as absent, as it does in a tree's list of files.
    fn at(path: &Path) -> io::Result<Self> {
        Ok(match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => Self::Link(fs::read_link(path)?.into_os_string().into_encoded_bytes()),
            Ok(found) if found.is_file() => {
                Self::File { content: fs::read(path)?, is_executable: found.permissions().mode() & 0o100 != 0 }
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ => Self::Absent,
        })
    }
}

impl Plan {
    pub fn carry_out(&self) -> Result<()> {
        for edit in &self.edits {
            let path = self.root.join(&edit.path);
            self.put(&path, &edit.new).map_err(|cause| Error::io("write", &path, cause))?;
            crash::point("file-merged");
        }
        Ok(())
    }

    fn recorded_mode(&self, path: &Path) -> Option<u32> {
        self.modes.get(path.strip_prefix(&self.root).ok()?.to_str()?).copied()
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        if folder.is_dir() {
            return Ok(());
        }
        folder.parent().map_or(Ok(()), |parent| self.make_folder(parent))?;
        fs::create_dir(folder)?;
        // A file may have had its name.
        let recorded = self.recorded_mode(folder).filter(|mode| mode & 0o700 == 0o700);
        recorded.map_or(Ok(()), |mode| fs::set_permissions(folder, Permissions::from_mode(mode)))
    }

    fn put(&self, path: &Path, entry: &Entry) -> io::Result<()> {
        let mut folder = path.parent().unwrap_or(&self.root);
        let temporary = folder.join(TEMPORARY);
        self.make_folder(folder)?;
        let _ = fs::remove_file(&temporary);
        match entry {
            Entry::Absent => {
                fs::remove_file(path)?;
                while folder != self.root && fs::remove_dir(folder).is_ok() {
                    folder = folder.parent().unwrap_or(&self.root);
                }
                return File::open(folder)?.sync_all();
            }
            Entry::Link(target) => symlink(git::path(target), &temporary)?,
            Entry::File { content, is_executable } => {
                let usual_mode = if *is_executable { 0o777 } else { 0o666 };
                let mut file = File::options().write(true).create_new(true).mode(usual_mode).open(&temporary)?;
                let present = path.symlink_metadata().ok().filter(fs::Metadata::is_file);
                let known = present.map(|old| old.permissions().mode()).into_iter().chain(self.recorded_mode(path));
                if let Some(mode) = fitting_mode(known.collect(), *is_executable) {
                    file.set_permissions(Permissions::from_mode(mode))?;
                }
                file.write_all(content)?;
                file.sync_all()?;
            }
        }
        crash::point("file-staged");
        // The plan has seen that it holds only empty folders.
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs::remove_dir_all(path)?;
        }
        fs::rename(&temporary, path).inspect_err(|_| drop(fs::remove_file(&temporary)))?;
        File::open(folder)?.sync_all()
    }
}

/// Git knows only whether a file is executable. The rest comes from the modes that the file has had, the latest first.
fn fitting_mode(known: Vec<u32>, is_executable: bool) -> Option<u32> {
    let plain = known.first()? & 0o666;
    let adapted = if is_executable { plain | (plain & 0o444) >> 2 } else { plain };
    Some(known.into_iter().find(|mode| (mode & 0o100 != 0) == is_executable).unwrap_or(adapted))
}
