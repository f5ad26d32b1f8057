//! What of an order's trees goes into the store: the names of all files, and the content of those that a patch touches.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
};

use super::{
    Trees,
    difference::{self, Difference, Object},
    git,
    trees::pattern_for,
};
use crate::domain::{
    Code, Error, Result, TreeId, WorktreeRemedy,
    delivery::{Move, Pack},
    text,
};

const LARGEST_PACK: usize = 256 << 20;

impl Trees {
    /// With folders, and without submodules.
    pub(super) fn differences(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Difference>> {
        let listing = self.git().run(&["diff-tree", "-r", "-t", "-z", "--raw", "--no-abbrev", from, to])?;
        difference::read(&listing)
    }

    /// From the base commit to the baseline: folders, and edits to tracked files.
    pub fn pack_baseline(&self, step: &Move) -> Result<Option<Pack>> {
        self.pack_of(step, "", |changed| match changed.old {
            Some(_) => changed.new.iter().collect(),
            None => Vec::new(),
        })
    }

    /// What a machine that has `from` needs in order to have `to`, and the patch between them.
    pub fn pack(&self, step: &Move) -> Result<Option<Pack>> {
        let untracked = self.untracked.get().into_iter().flatten();
        let withheld: HashSet<_> = untracked.flat_map(|file| &file.new).map(|object| &object.id).collect();
        self.pack_of(step, "", |changed| {
            changed.old.iter().filter(|old| withheld.contains(&old.id)).chain(&changed.new).collect()
        })
    }

    /// For a move of the checkout, whose own edits are in no other pack: `from` by name, and both sides of each change.
    pub fn pack_both_ways(&self, stored: &TreeId, step: &Move) -> Result<Vec<Pack>> {
        let to_its_start = Move::new(stored.clone(), step.from.clone());
        let names = self.pack_of(&to_its_start, "-names", |_| Vec::new())?;
        let changes = self.pack_of(step, "-both", |changed| changed.old.iter().chain(&changed.new).collect())?;
        Ok(names.into_iter().chain(changes).collect())
    }

    fn pack_of(
        &self,
        Move { from, to, .. }: &Move,
        suffix: &str,
        content_of: impl Fn(&Difference) -> Vec<&Object>,
    ) -> Result<Option<Pack>> {
        if from == to {
            return Ok(None);
        }
        let mut wanted = BTreeSet::from([format!("{to}\n")]);
        for changed in self.differences(from, to)? {
            let objects = if changed.is_of_a_folder() { changed.new.iter().collect() } else { content_of(&changed) };
            wanted.extend(objects.iter().map(|object| format!("{}\n", object.id)));
        }
        let data = self.git().feed(&["pack-objects", "--stdout", "-q"], String::from_iter(wanted).as_bytes())?;
        if data.len() > LARGEST_PACK {
            let files = text::list_some(&self.changed_files(from, to)?, 10);
            let message = format!("the files that are new or changed come to over {} MiB: {files}", LARGEST_PACK >> 20);
            return Err(Error::new(Code::LimitReached, message).remedy(WorktreeRemedy::IgnoreLargeFiles));
        }
        let name = format!("{from}-{to}{suffix}");
        self.note_imported(&name)?;
        Ok(Some(Pack { name, data }))
    }

    pub fn has_tree(&self, tree: &TreeId) -> Result<bool> {
        Ok(self.git().attempt(&["cat-file", "-e", tree], &[])?.status.success())
    }

    pub fn has_pack(&self, name: &str) -> bool {
        self.dir().join("imported").join(name).exists()
    }

    pub fn import(&self, pack: &Pack) -> Result<()> {
        self.git().feed(&["unpack-objects", "-q"], &pack.data)?;
        self.note_imported(&pack.name)
    }

    fn note_imported(&self, name: &str) -> Result<()> {
        let marker = self.dir().join("imported").join(name);
        fs::write(&marker, "").map_err(|cause| Error::io("write", &marker, cause))
    }

    /// Learns which files of the baseline the store lacks.
    pub fn note_untracked(&self, base_commit: Option<&str>, baseline: &TreeId) -> Result<()> {
        if self.untracked.get().is_none() {
            let mut added = self.differences(&self.tree_of(base_commit)?, baseline)?;
            added.retain(|file| file.old.is_none() && file.new.is_some() && !file.is_of_a_folder());
            self.untracked.get_or_init(|| added);
        }
        Ok(())
    }

    /// Takes the untracked files from this checkout if need be. Those that it lacks are named, and are in no worktree.
    pub fn gather_untracked(&self) -> Result<Vec<String>> {
        let mut missing = self.lacking(self.untracked.get().into_iter().flatten().collect())?;
        for file in &missing {
            let path = self.checkout.join(&file.path);
            match fs::read_link(&path) {
                Ok(target) => {
                    self.git().feed(&["hash-object", "-w", "--stdin"], target.as_os_str().as_encoded_bytes())?
                }
                Err(_) if path.is_file() => self.git().run(&["hash-object", "-w", &path.to_string_lossy()])?,
                Err(_) => continue,
            };
        }
        missing = self.lacking(missing)?;
        let names: Vec<_> = missing.iter().map(|file| file.path.to_string_lossy().into_owned()).collect();
        let list = self.dir().join("info/sparse-checkout");
        if !names.is_empty() || list.exists() {
            let left_out: String = names.iter().map(|name| format!("!{}", pattern_for(name))).collect();
            fs::write(&list, format!("/*\n{left_out}")).map_err(|cause| Error::io("write", &list, cause))?;
        }
        Ok(names)
    }

    fn lacking<'a>(&self, files: Vec<&'a Difference>) -> Result<Vec<&'a Difference>> {
        if files.is_empty() {
            return Ok(files);
        }
        let ids: String = files.iter().flat_map(|file| &file.new).map(|object| format!("{}\n", object.id)).collect();
        let answers = git::name(&self.git().feed(&["cat-file", "--batch-check"], ids.as_bytes())?);
        let lacking = files.into_iter().zip(answers.lines()).filter(|(_, answer)| answer.ends_with("missing"));
        Ok(lacking.map(|(file, _)| file).collect())
    }
}
