//! The user's own files: read as a tree, and changed from one tree to another. Their index and branches are left alone.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, BufRead, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Trees, Worktree, git};
use crate::{
    domain::{Error, Result, TreeId, delivery::Move},
    os::crash,
};

/// A file is written under this name and then renamed. After a kill, the same file takes the name up again.
const TEMPORARY: &str = ".sq-merge.tmp";

pub struct Checkout(Worktree);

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
    /// The files that are neither, which the move would overwrite.
    pub obstacles: Vec<String>,
}

impl Checkout {
    /// Waits for any other command that is reading or changing it.
    pub fn open(trees: &Arc<Trees>) -> Result<Self> {
        let lock = File::open(&trees.users_git).and_then(|folder| folder.lock().map(|()| folder));
        let lock = lock.map_err(|cause| Error::io("lock", &trees.users_git, cause))?;
        Ok(Self(Worktree::at(trees, "checkout", trees.checkout.clone(), lock)))
    }

    /// The files that git does not ignore, and those of `like` even if it does.
    pub fn tree(&self, like: &TreeId) -> Result<TreeId> {
        self.0.git().run(&["read-tree", "--reset", like])?;
        self.0.tree()
    }

    pub fn plan(&self, step: &Move) -> Result<Plan> {
        let root = &self.0.dir;
        let all = self.edits(step)?;
        let removed: Vec<_> =
            all.iter().filter(|edit| edit.new == Entry::Absent).map(|edit| edit.path.clone()).collect();
        let mut plan = Plan { root: root.clone(), edits: Vec::new(), obstacles: Vec::new() };
        for edit in all {
            let is_no_folder = |parent: &&Path| root.join(parent).symlink_metadata().is_ok_and(|found| !found.is_dir());
            let in_the_way = edit.path.ancestors().skip(1).find(is_no_folder);
            let current = match in_the_way {
                Some(_) => Entry::Absent,
                None => Entry::at(&root.join(&edit.path)).map_err(|cause| Error::io("read", &edit.path, cause))?,
            };
            if current == edit.new {
                continue;
            }
            if current == edit.old && in_the_way.is_none_or(|file| removed.iter().any(|gone| gone == file)) {
                plan.edits.push(edit);
            } else {
                plan.obstacles.push(edit.path.display().to_string());
            }
        }
        // A folder may take the place of a file, or a file that of a folder.
        plan.edits.sort_by_key(|edit| edit.new != Entry::Absent);
        Ok(plan)
    }

    fn edits(&self, Move { from, to }: &Move) -> Result<Vec<Edit>> {
        let trees = &self.0.trees;
        let unreadable = || Error::damaged("git's account of a change cannot be read");
        let listing =
            trees.git().run(&["diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--ignore-submodules", from, to])?;
        let mut changes = Vec::new();
        let mut wanted = String::new();
        for [summary, path] in git::fields(&listing).collect::<Vec<_>>().as_chunks().0 {
            let words: Vec<_> = git::name(&summary[1..]).split(' ').map(str::to_owned).collect();
            let [old_mode, new_mode, old_id, new_id, _] = words.try_into().map_err(|_| unreadable())?;
            for (mode, id) in [(&old_mode, old_id), (&new_mode, new_id)] {
                if mode != "000000" {
                    wanted += &format!("{id}\n");
                }
            }
            changes.push((PathBuf::from(OsStr::from_bytes(path)), old_mode, new_mode));
        }
        let blobs = trees.git().feed(&["cat-file", "--batch=%(objectsize)"], wanted.as_bytes())?;
        let mut blobs = blobs.as_slice();
        let mut edits = Vec::new();
        for (path, old_mode, new_mode) in changes {
            let old = Entry::next_in(&mut blobs, &old_mode).ok_or_else(unreadable)?;
            let new = Entry::next_in(&mut blobs, &new_mode).ok_or_else(unreadable)?;
            edits.push(Edit { path, old, new });
        }
        Ok(edits)
    }
}

impl Entry {
    /// Takes a size, a line end, that many bytes and another line end.
    fn next_in(blobs: &mut &[u8], mode: &str) -> Option<Self> {
        if mode == "000000" {
            return Some(Self::Absent);
        }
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

    fn put(&self, path: &Path, entry: &Entry) -> io::Result<()> {
        let mut folder = path.parent().unwrap_or(&self.root);
        let temporary = folder.join(TEMPORARY);
        fs::create_dir_all(folder)?;
        let _ = fs::remove_file(&temporary);
        match entry {
            Entry::Absent => {
                fs::remove_file(path)?;
                while folder != self.root && fs::remove_dir(folder).is_ok() {
                    folder = folder.parent().unwrap_or(&self.root);
                }
                return File::open(folder)?.sync_all();
            }
            Entry::Link(target) => symlink(OsStr::from_bytes(target), &temporary)?,
            Entry::File { content, is_executable } => {
                let usual_mode = if *is_executable { 0o777 } else { 0o666 };
                let mut file = File::options().write(true).create_new(true).mode(usual_mode).open(&temporary)?;
                // A private file stays private.
                if let Some(old) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) {
                    let kept = old.permissions().mode() & 0o666;
                    let mode = if *is_executable { kept | (kept & 0o444) >> 2 } else { kept };
                    file.set_permissions(fs::Permissions::from_mode(mode))?;
                }
                file.write_all(content)?;
                file.sync_all()?;
            }
        }
        crash::point("file-staged");
        // Only an empty folder gives way.
        let _ = fs::remove_dir(path);
        fs::rename(&temporary, path).inspect_err(|_| drop(fs::remove_file(&temporary)))?;
        File::open(folder)?.sync_all()
    }
}
