//! A note outside the store that a run has had effects and is not finished. It outlives `git clean`, a restored backup
//! and a failover. It is a second line of defence, so a home folder that cannot be used stops nothing.

use std::{fs, os::unix::fs::FileExt, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::files;
use crate::domain::{OrderId, text};

#[derive(Serialize, Deserialize)]
pub struct Witness {
    pub store: String,
    pub order_id: OrderId,
    /// The length of the run's journal when it last sent an effect.
    pub revision: u64,
}

fn path_of(run_name: &str) -> Option<PathBuf> {
    Some(files::state_folder()?.join("unfinished").join(run_name))
}

impl Witness {
    pub fn read(run_name: &str) -> Option<Self> {
        let stored = fs::read(path_of(run_name)?).ok()?;
        serde_json::Deserializer::from_slice(&stored).into_iter().next()?.ok()
    }

    /// It overwrites without truncating, so that a kill never leaves the note empty.
    pub fn write(&self, run_name: &str) {
        let Some(path) = path_of(run_name) else { return };
        let open = || files::private_file().open(&path);
        let file = open().or_else(|_| path.parent().map_or(Ok(()), files::create_private_dir).and_then(|()| open()));
        let _ = file.and_then(|file| file.write_all_at(text::to_json(self).as_bytes(), 0));
    }

    pub fn forget(run_name: &str) {
        let _ = path_of(run_name).map(fs::remove_file);
    }
}
