//! What all the readers of a case share.

use std::path::{Path, PathBuf};

/// A key of a case, and what is wrong with it.
pub(super) type Flaw = (&'static str, String);

/// A path is looked for beside the tasks file, and then from the working directory.
pub(super) fn beside(dir: &Path, path: &Path) -> PathBuf {
    if !dir.join(path).exists() && path.exists() { path.to_owned() } else { dir.join(path) }
}
