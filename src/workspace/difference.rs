//! Where two trees differ.

use std::path::PathBuf;

use super::git;
use crate::domain::{Error, Result};

const FOLDER: &str = "040000";
const SUBMODULE: &str = "160000";
const ABSENT: &str = "000000";

/// One path in which two trees differ.
pub(super) struct Difference {
    pub path: PathBuf,
    pub old: Option<Object>,
    pub new: Option<Object>,
}

pub(super) struct Object {
    pub mode: String,
    pub id: String,
}

impl Difference {
    pub fn is_of_a_folder(&self) -> bool {
        self.old.iter().chain(&self.new).any(|object| object.mode == FOLDER)
    }
}

/// From what `git diff-tree -z --raw` printed. Submodules are left out.
pub(super) fn read(listing: &[u8]) -> Result<Vec<Difference>> {
    let object = |mode: String, id| if mode == ABSENT || mode == SUBMODULE { None } else { Some(Object { mode, id }) };
    let mut differences = Vec::new();
    for [summary, path] in git::fields(listing).collect::<Vec<_>>().as_chunks().0 {
        let words: Vec<_> = git::name(&summary[1..]).split(' ').map(str::to_owned).collect();
        let [old_mode, new_mode, old_id, new_id, _] =
            words.try_into().map_err(|_| Error::damaged("git's account of a change cannot be read"))?;
        let path = git::path(path).to_owned();
        differences.push(Difference { path, old: object(old_mode, old_id), new: object(new_mode, new_id) });
    }
    Ok(differences)
}
