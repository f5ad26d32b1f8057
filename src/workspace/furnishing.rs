//! The files of a worktree that are in no tree: those that it is given, and those that a task leaves.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Worktree, git,
    trees::{BYPRODUCTS, pattern_for},
};
use crate::{
    domain::{Error, Result, TreeId, delivery::Contents, text},
    os::files,
};

/// It has patterns like `.gitignore`'s, for the ignored files that a worktree should have.
const INCLUDES: &str = ".worktreeinclude";

/// What `furnish` left in a worktree.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Given {
    /// As `Contents::ignored` has them.
    pub names: Vec<String>,
    /// The stamp and the name of each file that the set-up made, and that git does not ignore.
    made: Vec<(String, String)>,
}

impl Given {
    /// Those that a task has changed are its work, such as a lock file after a new dependency.
    pub fn changed_in(&self, folder: &Path) -> impl Iterator<Item = &[u8]> {
        let is_changed =
            |(stamp, name): &&(String, String)| files::stamp(&folder.join(name)).is_some_and(|now| now != *stamp);
        self.made.iter().filter(is_changed).map(|(_, name)| name.as_bytes())
    }
}

impl Worktree {
    /// Copies what the checkout asks to have included, and runs `set_up`, once for this folder. It holds `tree`, and
    /// will afterwards too: nothing of this is part of a patch.
    pub fn furnish(&self, tree: &TreeId, set_up: Option<impl FnOnce() -> Result<()>>) -> Result<()> {
        let includes = self.trees.checkout.join(INCLUDES);
        let marker = self.beside("given");
        if marker.exists() || (set_up.is_none() && !includes.exists()) {
            return Ok(());
        }
        let mut included = Vec::new();
        if includes.exists() {
            included = self.only_in_checkout(&["--ignored", "--exclude-from", INCLUDES])?;
        }
        for name in &included {
            let source = self.trees.checkout.join(name);
            self.copy_in(&source, name).map_err(|cause| Error::io("copy", &source, cause))?;
        }
        set_up.map_or(Ok(()), |set_up| set_up())?;
        let unignored = self.git().run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let unignored: Vec<_> = git::fields(&unignored).map(git::name).collect();
        let excluded = self.beside("exclude");
        let patterns: String = unignored.iter().map(|name| pattern_for(name)).collect();
        fs::write(&excluded, patterns).map_err(|cause| Error::io("write", &excluded, cause))?;
        let made = unignored.into_iter().filter(|name| !included.iter().any(|copied| copied == Path::new(name)));
        let made = made.filter_map(|name| Some((files::stamp(&self.dir.join(&name))?, name))).collect();
        let (found, _) = self.contents(tree)?;
        self.restore(&Contents { tree: tree.clone(), ..found.clone() })?;
        let written = files::replace_private(&marker, text::to_json(&Given { names: found.ignored, made }).as_bytes());
        written.map(drop).map_err(|cause| Error::io("write", &marker, cause))
    }

    fn copy_in(&self, source: &Path, name: &Path) -> io::Result<()> {
        let target = self.dir.join(name);
        // An earlier task could have made a link that leads out of the worktree.
        if source.is_dir() || target.ancestors().take_while(|step| *step != self.dir).any(Path::is_symlink) {
            return Ok(());
        }
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        match fs::read_link(source) {
            Ok(destination) if !source.exists() || destination.is_relative() => symlink(destination, target),
            _ => fs::copy(source, target).map(drop),
        }
    }

    pub(super) fn given(&self) -> Given {
        let stored = fs::read(self.beside("given")).ok();
        stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// `furnish` starts over if a file of the set-up's is gone, or has a change that the restored tree lacks.
    pub(super) fn given_after_restore(&self, outside_the_tree: &[u8]) -> Given {
        let given = self.given();
        let is_outside =
            |name: &[u8]| git::fields(outside_the_tree).any(|top| git::path(name).starts_with(git::path(top)));
        let is_gone = |(_, name): &(String, String)| self.dir.join(name).symlink_metadata().is_err();
        if !given.made.iter().any(is_gone) && !given.changed_in(&self.dir).any(is_outside) {
            return given;
        }
        for (_, name) in given.made.iter().filter(|(_, name)| is_outside(name.as_bytes())) {
            let _ = fs::remove_file(self.dir.join(name));
        }
        let _ = fs::remove_file(self.beside("given"));
        let _ = fs::remove_file(self.beside("exclude"));
        Given::default()
    }

    /// What a task wrote under the `ignored` paths, less caches.
    pub fn outputs(&self, ignored: &[String]) -> Vec<PathBuf> {
        let given_at = self.beside("given").metadata().and_then(|marker| marker.modified()).ok();
        let tops = ignored.iter().map(|name| self.dir.join(name)).filter(|top| !top.is_symlink() && !is_cache(top));
        let walk = |top| {
            ignore::WalkBuilder::new(top).standard_filters(false).filter_entry(|entry| !is_cache(entry.path())).build()
        };
        let is_new = |entry: &ignore::DirEntry| {
            entry.metadata().is_ok_and(|found| found.is_file() && found.modified().ok() > given_at)
        };
        tops.flat_map(walk).flatten().filter(is_new).map(ignore::DirEntry::into_path).collect()
    }

    /// Links those into a folder that outlasts the worktree.
    pub fn keep_outputs(&self, ignored: &[String]) -> Result<Option<PathBuf>> {
        let kept = self.trees.outputs().join(self.dir.file_name().expect("a worktree has a name"));
        for file in self.outputs(ignored) {
            let target = kept.join(file.strip_prefix(&self.dir).expect("it was found there"));
            let _ = fs::remove_file(&target);
            let linked =
                target.parent().map_or(Ok(()), files::create_private_dir).and_then(|()| fs::hard_link(&file, &target));
            linked.map_err(|cause| Error::io("keep", &file, cause))?;
        }
        Ok(kept.exists().then_some(kept))
    }
}

fn is_cache(path: &Path) -> bool {
    BYPRODUCTS.iter().any(|name| path.ends_with(name))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| path.join(mark).exists())
}
