//! File digests remembered by size, times and inode, so that a warm fingerprint reads no content.

use std::{
    collections::HashMap,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::records::{FileDigest, records};
use crate::{
    domain::Time,
    os::{self, files},
};

pub type Stat = [u8; 32];
const VALUE_BYTES: usize = size_of::<Stat>() + size_of::<FileDigest>();

pub fn stat(file: &Metadata) -> Stat {
    let nanoseconds =
        |seconds: i64, fraction: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(fraction).cast_unsigned();
    let fields = [
        file.len(),
        file.ino(),
        nanoseconds(file.mtime(), file.mtime_nsec()),
        nanoseconds(file.ctime(), file.ctime_nsec()),
    ];
    std::array::from_fn(|at| fields[at / 8].to_le_bytes()[at % 8])
}

/// A file written within one clock tick of the scan could change again and keep its times.
pub fn is_settled(file: &Metadata, scan_began: Time) -> bool {
    let tick = if file.ctime_nsec() == 0 { 2.0 } else { 0.05 };
    file.ctime() as f64 + file.ctime_nsec() as f64 / 1e9 + tick < scan_began.seconds()
}

/// Stands for a file's content, unless that has only just been written.
pub fn settled_stat(path: &Path) -> Option<Stat> {
    let now = os::now();
    path.metadata().ok().filter(|file| is_settled(file, now)).as_ref().map(stat)
}

pub struct StatCache {
    path: PathBuf,
    content: Vec<u8>,
}

impl StatCache {
    pub fn load(root: &Path) -> Self {
        let path = root.join(files::PROJECT_DIR).join("cache/file-digests");
        Self { content: fs::read(&path).unwrap_or_default(), path }
    }

    /// Each path's stat, followed by its digest.
    pub fn entries(&self) -> HashMap<&[u8], &[u8]> {
        let mut entries = HashMap::with_capacity(self.content.len() / (VALUE_BYTES + 16));
        entries.extend(records(&self.content, VALUE_BYTES));
        entries
    }

    /// A repository that cannot be written to only goes without the cache.
    pub fn save<'a>(&self, entries: impl Iterator<Item = (&'a [u8], &'a Stat, &'a FileDigest)>) {
        let content: Vec<&[u8]> = entries.flat_map(|(path, stat, digest)| [path, b"\0", stat, digest]).collect();
        let _ = files::replace_private(&self.path, &content.concat());
    }
}
