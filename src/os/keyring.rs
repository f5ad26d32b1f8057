//! Credentials that a record stands on and must not hold. Each is an owner-only file in the user's own state folder,
//! named by its digest. So no copy of a store or of a repository has them.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use super::{files, secrets};
use crate::domain::text;

pub const MARK: &str = "{{sq-kept:";
const ID_LENGTH: usize = 24;
const KEPT_UNUSED: Duration = Duration::from_secs(400 * 24 * 3600);

pub fn id_of(value: &str) -> String {
    text::sha256(value)[..ID_LENGTH].to_owned()
}

pub fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn folder() -> Option<PathBuf> {
    Some(files::state_folder()?.join("keyring"))
}

/// A folder that cannot be written stops nothing, since a run can go on without. `must_last` syncs it.
pub fn keep(value: &str, must_last: bool) {
    let id = id_of(value);
    if fetch(&id).is_some() {
        return;
    }
    let Some(folder) = folder() else { return };
    let kept = files::create_private_dir(&folder).and_then(|()| {
        let mut file = files::private_file().open(folder.join(id))?;
        file.write_all(value.as_bytes())?;
        if must_last { file.sync_all() } else { Ok(()) }
    });
    if let Err(cause) = kept {
        tracing::debug!("cannot keep a credential in {}: {cause}", folder.display());
    }
}

pub fn fetch(id: &str) -> Option<String> {
    let path = folder()?.join(is_id(id).then_some(id)?);
    let value = fs::read_to_string(&path).ok().filter(|value| id_of(value) == id)?;
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    Some(value)
}

/// Removes what nothing has used for over a year.
pub fn sweep() {
    for entry in folder().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten() {
        let used_at = entry.metadata().and_then(|file| file.modified());
        if used_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_UNUSED)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Moves the passwords and signatures of any URLs into the keyring.
pub fn seal_urls(text: &mut String) {
    secrets::replace_in_urls(text, |value| {
        keep(value, true);
        format!("{MARK}{}}}}}", id_of(value))
    });
}

/// The reverse. A mark stays where this machine lacks its value.
pub fn unseal(text: &mut String) {
    let mut pieces = text.split(MARK);
    let mut unsealed = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        match piece.split_once("}}").and_then(|(id, rest)| Some((fetch(id)?, rest))) {
            Some((value, rest)) => unsealed.extend([&value, rest]),
            None => unsealed.extend([MARK, piece]),
        }
    }
    *text = unsealed;
}
