//! A folder or a commit as one tree in a repository of its own. Its worktrees see no history, and nothing left out.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Trees, Workspace, Worktree,
    git::{self, Git},
    site,
};
use crate::{
    domain::{Error, Result, TreeId},
    os::files,
};

pub struct Specimen {
    trees: Arc<Trees>,
    pub tree: TreeId,
}

impl Specimen {
    /// It is made in `home`, once.
    pub fn of(source: &Workspace, commit: Option<&str>, home: &Path) -> Result<Self> {
        let nothing = home.join("nothing");
        files::create_private_dir(&nothing.join("objects")).map_err(|cause| Error::io("make", &nothing, cause))?;
        let trees = Arc::new(Trees::at(home, source.root(), nothing, &[])?);
        let reader = Worktree::at(&trees, "source", source.root().to_owned(), trees.lock("source")?);
        let record = reader.beside("tree");
        if let Ok(tree) = fs::read_to_string(&record) {
            return Ok(Self { trees, tree: tree.into() });
        }
        match commit {
            Some(commit) => read_commit(source, commit, &reader)?,
            None => read_folder(source, &reader)?,
        }
        let tree = reader.indexed_tree()?;
        files::replace_private(&record, tree.as_bytes()).map_err(|cause| Error::io("write", &record, cause))?;
        Ok(Self { trees, tree })
    }

    /// With a repository of its own in `home`, so that it shows no other worktree's work.
    pub fn worktree(&self, home: &Path) -> Result<Worktree> {
        Worktree::open(&Trees::at(home, &self.trees.checkout, self.trees.dir(), &[])?.into(), "files")
    }

    /// What git must be able to read besides such a worktree's own repository.
    pub fn lenders(&self) -> PathBuf {
        self.trees.borrowed_objects()
    }
}

fn read_folder(source: &Workspace, reader: &Worktree) -> Result<()> {
    let root = source.root();
    let credentials = site::untracked_credentials(root);
    let mut found = source.files(root, usize::MAX).map_err(|cause| Error::io("read", root, cause))?;
    found.retain(|file| !source.is_own_state(file) && !credentials.contains(file));
    let names: Vec<_> = found.iter().map(|file| source.relative(file).as_os_str().as_encoded_bytes()).collect();
    reader.git().feed(&["update-index", "-z", "--add", "--remove", "--stdin"], &git::terminated(&names)).map(drop)
}

fn read_commit(source: &Workspace, commit: &str, reader: &Worktree) -> Result<()> {
    let root = source.root();
    let listing = Git::in_folder(root).run(&["ls-tree", "-r", "-z", commit])?;
    let mut entries = Vec::new();
    let mut wanted = String::new();
    for entry in git::fields(&listing) {
        let (facts, name) = entry.split_at(entry.iter().position(|byte| *byte == b'\t').unwrap_or(0));
        if let Some((_, id)) = git::name(facts).split_once(" blob ")
            && !source.is_own_state(&root.join(git::path(&name[1..])))
        {
            entries.push(entry);
            wanted += &format!("{id}\n");
        }
    }
    let pack = Git::in_folder(root).feed(&["pack-objects", "--stdout", "-q"], wanted.as_bytes())?;
    reader.git().feed(&["index-pack", "--stdin"], &pack)?;
    reader.git().feed(&["update-index", "-z", "--index-info"], &git::terminated(&entries)).map(drop)
}
