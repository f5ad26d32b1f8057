//! The files of a worktree that are in no tree: those that it is given, and those that a task leaves.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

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

impl Worktree {
    /// Copies what the checkout asks to have included, and runs `set_up`, once for this folder. It holds `tree`, and
    /// will afterwards too: nothing of this is part of a patch.
    pub fn furnish(&self, tree: &TreeId, set_up: Option<impl FnOnce() -> Result<()>>) -> Result<()> {
        let includes = self.trees.checkout.join(INCLUDES);
        let marker = self.beside("given");
        if marker.exists() || (set_up.is_none() && !includes.exists()) {
            return Ok(());
        }
        if includes.exists() {
            for name in self.only_in_checkout(&["--ignored", "--exclude-from", INCLUDES])? {
                let source = self.trees.checkout.join(&name);
                self.copy_in(&source, &name).map_err(|cause| Error::io("copy", &source, cause))?;
            }
        }
        set_up.map_or(Ok(()), |set_up| set_up())?;
        let unignored = self.git().run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let patterns: String = git::fields(&unignored).map(|name| pattern_for(&git::name(name))).collect();
        let excluded = self.trees.dir().join("info/exclude");
        let appended =
            File::options().append(true).open(&excluded).and_then(|mut file| file.write_all(patterns.as_bytes()));
        appended.map_err(|cause| Error::io("write", &excluded, cause))?;
        let (found, _) = self.contents(tree)?;
        self.restore(&Contents { tree: tree.clone(), ..found.clone() })?;
        let written = files::replace_private(&marker, text::to_json(&found.ignored).as_bytes());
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

    /// The ignored files and folders that `furnish` left.
    pub(super) fn given(&self) -> BTreeSet<String> {
        let stored = fs::read(self.beside("given")).ok();
        stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// Links what a task wrote to ignored paths into a folder that outlasts the worktree. Caches are left.
    pub fn keep_outputs(&self, ignored: &[String]) -> Result<Option<PathBuf>> {
        let kept = self.trees.outputs().join(self.dir.file_name().expect("a worktree has a name"));
        let given_at = self.beside("given").metadata().and_then(|marker| marker.modified()).ok();
        let is_cache = |entry: &ignore::DirEntry| {
            BYPRODUCTS.iter().any(|name| entry.file_name() == *name)
                || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| entry.path().join(mark).exists())
        };
        let link = |file: &Path| {
            let target = kept.join(file.strip_prefix(&self.dir).expect("it was found there"));
            target.parent().map_or(Ok(()), files::create_private_dir)?;
            let _ = fs::remove_file(&target);
            fs::hard_link(file, target)
        };
        for name in ignored.iter().filter(|name| !BYPRODUCTS.iter().any(|cache| Path::new(name).ends_with(cache))) {
            let top = self.dir.join(name);
            if top.is_symlink() || top.join("CACHEDIR.TAG").exists() {
                continue;
            }
            let walk = ignore::WalkBuilder::new(top)
                .standard_filters(false)
                .filter_entry(move |entry| !is_cache(entry))
                .build();
            for entry in walk.flatten() {
                let is_output = entry.metadata().is_ok_and(|found| found.is_file() && found.modified().ok() > given_at);
                if is_output {
                    link(entry.path()).map_err(|cause| Error::io("keep", entry.path(), cause))?;
                }
            }
        }
        Ok(kept.exists().then_some(kept))
    }
}
