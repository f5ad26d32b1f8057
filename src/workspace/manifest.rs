//! A digest for each file of a workspace: its content, its owner's mode bits, or its link's target.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File, Metadata},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::{
    Workspace, bytes,
    digesting::shorten,
    git,
    records::{FileDigest, records},
    stat_cache::{self, StatCache},
};
use crate::{
    domain::{Result, limit::Limit, limits::Limits, text},
    os,
};

const REVISION: &[u8] = b"(the git revision)";
/// Running a Python server or its tests makes these.
const BYPRODUCTS: [&[u8]; 3] = [b".venv", b"__pycache__", b".pytest_cache"];
/// Below this much to read, a cache or a second thread costs more than it saves.
const FEW_FILES: usize = 32;
const FEW_BYTES: u64 = 1 << 20;

/// Records of a path, a NUL and a digest.
#[derive(Debug, Clone, PartialEq)]
pub struct Manifest(pub Vec<u8>);

impl Manifest {
    pub fn fingerprint(&self) -> String {
        text::sha256(&self.0)
    }

    /// Of the files alone, so that it is the same in a worktree and in the checkout.
    pub fn content_fingerprint(&self) -> String {
        text::sha256(self.0.get(REVISION.len() + 1 + size_of::<FileDigest>()..).unwrap_or(&[]))
    }

    /// Each path that differs from `earlier`, and how.
    pub fn changes_since(&self, earlier: &Self, ignored: &[String]) -> Vec<(String, &'static str)> {
        if self == earlier {
            return Vec::new();
        }
        let mut before: BTreeMap<_, _> = records(&earlier.0, size_of::<FileDigest>()).collect();
        let mut changes = Vec::new();
        for (path, digest) in records(&self.0, size_of::<FileDigest>()) {
            match before.remove(path) {
                None => changes.push((path, "added")),
                Some(old) if old != digest => changes.push((path, "changed")),
                Some(_) => {}
            }
        }
        changes.extend(before.into_keys().map(|path| (path, "removed")));
        let named = changes.into_iter().map(|(path, how)| (String::from_utf8_lossy(path).into_owned(), how));
        named.filter(|(path, _)| !ignored.contains(path)).collect()
    }
}

struct Entry<'a> {
    path: &'a PathBuf,
    name: &'a [u8],
    file: Metadata,
}

impl Workspace {
    /// Leaves out `own_files`, and adds to them the files that our own output is redirected to.
    pub fn manifest(&self, limits: &Limits, own_files: &mut Vec<String>) -> Result<Manifest> {
        let began = os::now();
        let paths = self.files(&self.root, limits.size(Limit::WorkspaceFiles).saturating_add(1));
        let paths = paths.map_err(|cause| crate::domain::Error::io("list the files of", &self.root, cause))?;
        if paths.len() > limits.size(Limit::WorkspaceFiles) {
            return Err(limits.reached(Limit::WorkspaceFiles, "the number of files in the workspace"));
        }
        let root_length = bytes(&self.root.join("")).len();
        let looked_at = os::in_parallel(&paths, FEW_FILES * 8, |path| {
            let name = &bytes(path)[root_length..];
            let is_byproduct = name.split(|byte| *byte == b'/').any(|part| BYPRODUCTS.contains(&part));
            if is_byproduct { None } else { Some(Entry { path, name, file: fs::symlink_metadata(path).ok()? }) }
        });
        let outputs = [rustix::fs::fstat(io::stdout()), rustix::fs::fstat(io::stderr())];
        let mut entries = Vec::with_capacity(paths.len());
        for entry in looked_at.into_iter().flatten() {
            #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
            let is_output = outputs
                .iter()
                .flatten()
                .any(|output| (output.st_dev as u64, output.st_ino) == (entry.file.dev(), entry.file.ino()));
            if own_files.iter().any(|own| own.as_bytes() == entry.name) {
                continue;
            } else if is_output {
                own_files.push(String::from_utf8_lossy(entry.name).into_owned());
            } else {
                entries.push(entry);
            }
        }
        let total: u64 = entries.iter().map(|entry| entry.file.len()).sum();
        limits.check(Limit::WorkspaceBytes, total as usize, "the size of the workspace")?;

        let cache = StatCache::load(&self.root);
        let known = cache.entries();
        let digests = os::in_parallel(&entries, FEW_FILES * 8, |entry| digest(entry, &known));
        let read =
            entries.iter().zip(&digests).filter(|(_, (_, _, cached))| !cached).map(|(entry, _)| entry.file.len());
        if read.clone().count() > FEW_FILES || read.sum::<u64>() > FEW_BYTES {
            let settled = entries.iter().zip(&digests).filter(|(entry, _)| stat_cache::is_settled(&entry.file, began));
            cache.save(settled.map(|(entry, (stat, digest, _))| (entry.name, stat, digest)));
        }

        let view = git::view(&self.root)
            .map_err(|cause| crate::domain::Error::io("read the revision of", &self.root, cause))?;
        let revision = shorten(Sha256::new_with_prefix(&view.revision));
        let named = entries.iter().zip(&digests).map(|(entry, (_, digest, _))| (entry.name, digest));
        let parts: Vec<&[u8]> =
            [(REVISION, &revision)].into_iter().chain(named).flat_map(|(name, digest)| [name, b"\0", digest]).collect();
        Ok(Manifest(parts.concat()))
    }
}

/// The file's stat and digest, and whether the cache had them.
fn digest(entry: &Entry, known: &HashMap<&[u8], &[u8]>) -> (stat_cache::Stat, FileDigest, bool) {
    let stat = stat_cache::stat(&entry.file);
    if let Some(Ok(digest)) = known.get(entry.name).and_then(|value| value.strip_prefix(&stat)).map(TryInto::try_into) {
        return (stat, digest, true);
    }
    let mut hasher = Sha256::new();
    if let Err(cause) = hash_content(entry, &mut hasher) {
        // Tools cannot read it either, so all that matters is that it stays unreadable.
        hasher.update(cause.kind().to_string());
    }
    (stat, shorten(hasher), false)
}

fn hash_content(entry: &Entry, hasher: &mut Sha256) -> io::Result<()> {
    if entry.file.is_symlink() {
        hasher.update([b"link", bytes(&fs::read_link(entry.path)?)].concat());
        return Ok(());
    }
    // The other bits follow the umask, which differs between two machines' checkouts.
    hasher.update((entry.file.mode() & 0o700).to_le_bytes());
    hash_file(entry.path, hasher)
}

fn hash_file(path: &Path, hasher: &mut Sha256) -> io::Result<()> {
    let mut file = File::open(path)?;
    let mut buffer = [0; 32 << 10];
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(())
}
