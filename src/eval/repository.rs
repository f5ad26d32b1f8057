//! The files that a case works on, and those that it is only graded with.

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;

use super::written::{Flaw, beside};
use crate::{
    domain::{
        Result,
        limits::{Limits, Preset},
        text,
    },
    os::files,
    workspace::{Workspace, git::Git},
};

#[derive(Clone, Default)]
pub struct Files {
    /// In place of the evaluation's workspace.
    pub folder: Option<PathBuf>,
    pub commit: Option<String>,
    pub setup: Option<String>,
    pub hidden_folder: Option<PathBuf>,
    hidden_texts: BTreeMap<PathBuf, String>,
    /// Of the folder's content or the commit.
    pub digest: String,
    pub hidden_digest: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LongRepo {
    path: Option<PathBuf>,
    commit: Option<String>,
}

/// Many cases name one folder.
#[derive(Default)]
pub(super) struct Fingerprints(HashMap<PathBuf, String>);

impl Fingerprints {
    fn of(&mut self, folder: &Path) -> Result<String> {
        if let Some(known) = self.0.get(folder) {
            return Ok(known.clone());
        }
        let manifest =
            Workspace::open(folder, Vec::new())?.manifest(&Limits::preset(Preset::Large), &mut Vec::new())?;
        Ok(self.0.entry(folder.to_owned()).or_insert(manifest.content_fingerprint()).clone())
    }
}

impl Files {
    /// `dir` has the evaluation's file.
    pub(super) fn of(
        repo: Option<&Value>,
        hidden: Option<&Value>,
        dir: &Path,
        known: &mut Fingerprints,
    ) -> Result<Self, Flaw> {
        let mut files = Self::default();
        if let Some(repo) = repo {
            files.find_repository(repo, dir, known).map_err(|problem| ("repo", problem))?;
        }
        if let Some(hidden) = hidden {
            files.find_hidden(hidden, dir).map_err(|problem| ("hidden", problem))?;
        }
        Ok(files)
    }

    fn find_repository(&mut self, written: &Value, dir: &Path, known: &mut Fingerprints) -> Result<(), String> {
        let LongRepo { path, commit } = match written.as_str() {
            Some(folder) if beside(dir, folder.as_ref()).is_dir() => {
                LongRepo { path: Some(folder.into()), commit: None }
            }
            Some(commit) => LongRepo { path: None, commit: Some(commit.into()) },
            None => LongRepo::deserialize(written).map_err(|cause| cause.to_string())?,
        };
        let mut folder = files::canonical_dir(&beside(dir, path.as_deref().unwrap_or(".".as_ref())))
            .map_err(|error| error.message)?;
        if path.is_none() {
            folder =
                files::git_root(&folder).map(Path::to_owned).or_else(|| files::project_root().ok()).unwrap_or(folder);
        }
        self.digest = match commit {
            Some(named) => {
                let asked = ["rev-parse", "--verify", "--end-of-options", &format!("{named}^{{commit}}")];
                let found = Git::in_folder(&folder).line(&asked);
                let id = found.map_err(|_| format!("`{named}` is no folder, and no commit of {}", folder.display()))?;
                self.commit.insert(id).clone()
            }
            None => known.of(&folder).map_err(|error| error.message)?,
        };
        self.folder = Some(folder);
        Ok(())
    }

    fn find_hidden(&mut self, written: &Value, dir: &Path) -> Result<(), String> {
        let Some(folder) = written.as_str() else {
            self.hidden_texts =
                BTreeMap::deserialize(written).map_err(|_| "it is a folder, or maps paths to their text")?;
            let is_inside = |name: &PathBuf| {
                name.file_name().is_some()
                    && name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            };
            return match self.hidden_texts.keys().find(|name| !is_inside(name)) {
                Some(stray) => Err(format!("{} is not in the repository", stray.display())),
                None => Ok(()),
            };
        };
        let folder = files::canonical_dir(&beside(dir, folder.as_ref())).map_err(|error| error.message)?;
        let mut digests = String::new();
        for name in files_in(&folder) {
            let content = fs::read(folder.join(&name)).map_err(|cause| format!("{}: {cause}", name.display()))?;
            digests += &format!("{} {}\n", name.display(), text::sha256(content));
        }
        self.hidden_digest = text::sha256(digests);
        self.hidden_folder = Some(folder);
        Ok(())
    }

    pub fn are_its_own(&self) -> bool {
        self.folder.is_some() || self.setup.is_some() || self.hidden_folder.is_some() || !self.hidden_texts.is_empty()
    }

    /// Lays the hidden files over whatever the case left at their paths.
    pub fn reveal_in(&self, root: &Path) -> io::Result<()> {
        if let Some(folder) = &self.hidden_folder {
            for name in files_in(folder) {
                fs::copy(folder.join(&name), cleared(root, &name)?)?;
            }
        }
        self.hidden_texts.iter().try_for_each(|(name, content)| fs::write(cleared(root, name)?, content))
    }
}

/// Also those that git ignores, in a fixed order.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let is_wanted = |entry: &ignore::DirEntry| entry.file_name() != "__pycache__" && entry.file_name() != ".git";
    let walk = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .filter_entry(is_wanted)
        .sort_by_file_name(Ord::cmp)
        .build();
    let files = walk.flatten().filter(|entry| entry.path().is_file());
    files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned())).collect()
}

/// A place for a new file. A link on the way is removed, since an agent may have made one that leads out of `root`.
fn cleared(root: &Path, name: &Path) -> io::Result<PathBuf> {
    let target = root.join(name);
    let mut step = root.to_owned();
    for part in name.components() {
        step.push(part);
        match step.symlink_metadata() {
            Ok(found) if !found.is_dir() => fs::remove_file(&step)?,
            Ok(_) if step == target => files::remove_folder(&step)?,
            _ => {}
        }
    }
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(target)
}
