//! Whether a lease's holder is alive, told by an OS lock. A pid could have been reused.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::files;
use crate::domain::{
    status::TaskStatus,
    task::{Holder, Task},
};

static OWN: OnceLock<Option<(Holder, File)>> = OnceLock::new();
static LEAVES_TRACE: AtomicBool = AtomicBool::new(false);

/// A dead holder's file is kept this long. By then its leases have run out anyway.
const KEEP_FOR: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Liveness {
    Alive,
    Dead,
    /// On another host, or without a lock that we can see: only its lease can tell.
    Unknown,
}

/// This process as a holder. Without a usable temporary folder there is none, and leases alone decide.
pub fn own() -> Option<Holder> {
    OWN.get_or_init(|| take_lock().ok()).as_ref().map(|(holder, _)| holder.clone())
}

/// Like `own`, without taking a lock for the purpose.
pub fn own_if_taken() -> Option<Holder> {
    OWN.get()?.as_ref().map(|(holder, _)| holder.clone())
}

/// A second handle on our lock, for a process that must end before we count as dead.
pub fn share_lock() -> Option<File> {
    OWN.get()?.as_ref()?.1.try_clone().ok()
}

/// Keeps our lock file after we end, because a lease could not be given up and others must see that we are dead.
pub fn leave_trace() {
    LEAVES_TRACE.store(true, Ordering::SeqCst);
}

/// Removes our lock file, at the end of the process.
pub fn withdraw() {
    if let (Some(Some((holder, _))), false) = (OWN.get(), LEAVES_TRACE.load(Ordering::SeqCst)) {
        let _ = fs::remove_file(&holder.lock);
    }
}

pub fn liveness(holder: Option<&Holder>) -> Liveness {
    let local = holder.filter(|holder| holder.host == super::hostname());
    local.map_or(Liveness::Unknown, |holder| probe(&holder.lock))
}

/// Whether the task is running, under a holder that is not known to be dead.
pub fn is_at_work(task: &Task) -> bool {
    task.status == TaskStatus::Running && liveness(task.holder.as_ref()) != Liveness::Dead
}

fn probe(lock: &Path) -> Liveness {
    match File::open(lock).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Liveness::Dead,
        Ok(Err(TryLockError::WouldBlock)) => Liveness::Alive,
        _ => Liveness::Unknown,
    }
}

fn take_lock() -> io::Result<(Holder, File)> {
    let user = rustix::process::geteuid().as_raw();
    let dir = std::path::absolute(std::env::temp_dir())?.join(format!("sq-holders-{user}"));
    files::create_private_dir(&dir)?;
    if fs::symlink_metadata(&dir)?.uid() != user || dir.to_str().is_none() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let name = super::random_hex(12);
    // One start in 256 sweeps, so that the others pay nothing for old crashes.
    if name.starts_with("00") {
        for entry in fs::read_dir(&dir)?.flatten() {
            let age = entry.metadata().and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
            if matches!(age, Ok(Ok(age)) if age > KEEP_FOR) && probe(&entry.path()) == Liveness::Dead {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
    let lock = dir.join(name);
    let file = files::private_file().create_new(true).open(&lock)?;
    file.lock()?;
    Ok((Holder { host: super::hostname(), lock }, file))
}
