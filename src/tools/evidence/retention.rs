//! Keeping the evidence folder under its cap, and free of what has expired.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::os::{self, files};

pub const RETENTION_SECONDS: u64 = 86_400;
/// The cap is 1,024. The rest is for what other processes add before they look again.
const MOST_FILES: usize = 896;
const FILES_PER_LISTING: usize = 32;
const LISTING_HOLDS: Duration = Duration::from_secs(60);

/// What one listing of the folder found. A worker uses it for many programs.
struct Listing {
    dir: PathBuf,
    at: Instant,
    /// Files that may be added.
    room: usize,
    /// Files that give way after that, the oldest last.
    oldest: Vec<String>,
}

static LAST_LISTING: Mutex<Option<Listing>> = Mutex::new(None);

/// Sorted, and so by age.
pub fn names(dir: &Path) -> Vec<String> {
    let listing = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<_> = listing.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_unstable();
    names
}

/// Makes room for the file `new`. Files that start with `spared` do not give way.
pub fn make_room(dir: &Path, spared: &str, new: &Path) {
    let mut last = os::lock(&LAST_LISTING);
    let current =
        last.as_mut().filter(|listing| listing.dir == dir && listing.at.elapsed() < LISTING_HOLDS && dir.is_dir());
    if !current.is_some_and(|listing| listing.vacate(spared, new)) {
        last.insert(Listing::at(dir)).vacate(spared, new);
    }
}

impl Listing {
    /// Also removes what has expired, or is over the cap.
    fn at(dir: &Path) -> Self {
        let mut names = names(dir);
        if names.is_empty() {
            // A folder that cannot be made shows in the receipt, when the file cannot be written.
            let _ = files::create_private_dir(dir);
        }
        let cutoff = format!("{:08x}", os::now().seconds() as u64 - RETENTION_SECONDS);
        let age = |name: &str| fs::metadata(dir.join(name))?.modified()?.elapsed().map_err(io::Error::other);
        let is_small = names.len() <= FILES_PER_LISTING;
        let mut left = names.len();
        names.retain(|name| {
            // In a small folder every file is looked at.
            let has_expired =
                (is_small || *name < cutoff) && age(name).is_ok_and(|age| age.as_secs() > RETENTION_SECONDS);
            let goes = has_expired || left > MOST_FILES;
            if goes {
                let _ = fs::remove_file(dir.join(name));
                left -= 1;
            }
            !goes
        });
        let room = (MOST_FILES - names.len()).min(FILES_PER_LISTING);
        // One program's share, which may be spared, and some more.
        names.truncate(if room < FILES_PER_LISTING { super::FILES_PER_PROGRAM + FILES_PER_LISTING } else { 0 });
        names.reverse();
        Self { dir: dir.to_owned(), at: Instant::now(), room, oldest: names }
    }

    fn vacate(&mut self, spared: &str, new: &Path) -> bool {
        if self.room > 0 {
            self.room -= 1;
            return true;
        }
        // Renaming a file is far cheaper than removing one and making another.
        std::iter::from_fn(|| self.oldest.pop())
            .any(|old| !old.starts_with(spared) && fs::rename(self.dir.join(old), new).is_ok())
    }
}
