//! The digest by which a file is watched.

use std::{
    fs::{File, Metadata},
    io::{self, BufReader, Read},
    path::Path,
};

use sha2::{Digest, Sha256};

use super::{Stat, Workspace, records::FileDigest, stat_cache};
use crate::domain::tool_result::AsRead;

impl Workspace {
    /// A digest of one file's content, or `None` if it cannot be read.
    pub fn content_digest(&self, name: &str) -> Option<String> {
        let path = Some(self.root.join(name)).filter(|path| path.is_file())?;
        let mut file = Digesting::new(File::open(path).ok()?);
        io::copy(&mut BufReader::with_capacity(32 << 10, &mut file), &mut io::sink()).ok()?;
        file.digest()
    }

    /// For a file whose digest is taken only after it has been read.
    pub fn before_reading(&self, real: &Path, file: &Metadata) -> AsRead {
        AsRead { whole: None, stats: [(self.name_at(real), stat_cache::stat(file))].into() }
    }

    pub fn stat_of(&self, name: &str) -> Option<Stat> {
        self.root.join(name).metadata().ok().as_ref().map(stat_cache::stat)
    }
}

/// Works out a file's digest while it is read. By a second look, the file may be another.
pub struct Digesting<R> {
    source: R,
    hasher: Sha256,
    has_ended: bool,
}

impl<R: Read> Digesting<R> {
    pub fn new(source: R) -> Self {
        Self { source, hasher: Sha256::new(), has_ended: false }
    }

    /// `None` unless it was read to its end.
    pub fn digest(self) -> Option<String> {
        self.has_ended.then(|| hex::encode(shorten(self.hasher)))
    }
}

impl<R: Read> Read for Digesting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.hasher.update(&buffer[..length]);
        self.has_ended = length == 0 && !buffer.is_empty();
        Ok(length)
    }
}

pub(super) fn shorten(hasher: Sha256) -> FileDigest {
    let full = hasher.finalize();
    std::array::from_fn(|at| full[at])
}
