//! What a program has written that is not yet on disk.

use std::collections::{BTreeMap, HashMap};

use crate::store::Edition;

const MOST_FILES: usize = 1_024;
pub const MOST_BYTES: usize = 4 << 20;
/// A run of format 2 went on staging up to this, and then until it opened another file.
const MOST_BYTES_IN_FORMAT_2: usize = 64 << 20;

pub struct Staging {
    pub edition: Edition,
    /// By where each really is.
    pub files: BTreeMap<String, Staged>,
    /// Where each path leads that the program has written by.
    pub real_names: HashMap<String, String>,
    pub bytes: usize,
    /// For the folder that is about to be made. Monty does not pass it on.
    pub next_mode: Option<u32>,
}

pub struct Staged {
    /// The length of the file that `data` is added to. Without one, `data` replaces it.
    pub after: Option<u64>,
    pub data: Vec<u8>,
}

impl Staging {
    pub fn new(edition: Edition) -> Self {
        Self { edition, files: BTreeMap::new(), real_names: HashMap::new(), bytes: 0, next_mode: None }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has(&self, real_name: &str) -> bool {
        self.files.contains_key(real_name)
    }

    pub fn is_full(&self) -> bool {
        let most = if self.edition == Edition::Format2 { MOST_BYTES_IN_FORMAT_2 } else { MOST_BYTES };
        self.files.len() >= MOST_FILES || self.bytes >= most
    }
}
