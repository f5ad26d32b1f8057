//! The digest by which a file is watched.

use std::io::{self, Read};

use sha2::{Digest, Sha256};

use super::records::FileDigest;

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
