//! Whether a lease's holder is alive, told by an OS lock. A pid could have been reused.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::files;
use crate::domain::{
    Time,
    status::TaskStatus,
    task::{Holder, Task},
};

static OWN: OnceLock<Option<Presence>> = OnceLock::new();
static LEAVES_TRACE: AtomicBool = AtomicBool::new(false);

/// A dead holder's files are kept this long. By then its leases have run out anyway.
const KEEP_FOR: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Liveness {
    Alive,
    Dead,
    /// On another host, or without a lock that we can see: only its lease can tell.
    Unknown,
}

struct Presence {
    holder: Holder,
    /// Free once we and our children have ended, and so can have no more effects.
    shared_lock: File,
    /// Free as soon as we have.
    _private_lock: File,
}

/// This process as a holder. Without a usable temporary folder there is none, and leases alone decide.
pub fn own() -> Option<Holder> {
    OWN.get_or_init(|| take_locks().ok()).as_ref().map(|own| own.holder.clone())
}

/// Like `own`, without taking a lock for the purpose.
pub fn own_if_taken() -> Option<Holder> {
    OWN.get()?.as_ref().map(|own| own.holder.clone())
}

/// A second handle on our lock, for a process that must end before we count as dead.
pub fn share_lock() -> Option<File> {
    OWN.get()?.as_ref()?.shared_lock.try_clone().ok()
}

/// Keeps our lock files after we end, because a lease could not be given up and others must see that we are dead.
pub fn leave_trace() {
    LEAVES_TRACE.store(true, Ordering::SeqCst);
}

/// Removes our lock files, at the end of the process.
pub fn withdraw() {
    if let (Some(Some(own)), false) = (OWN.get(), LEAVES_TRACE.load(Ordering::SeqCst)) {
        let _ = fs::remove_file(&own.holder.lock);
        let _ = fs::remove_file(private_path(&own.holder.lock));
    }
}

/// A holder is alive until its children have ended too.
pub fn liveness(holder: Option<&Holder>) -> Liveness {
    local_lock(holder).map_or(Liveness::Unknown, probe)
}

/// Whether the task is running, and its holder may still go on with it. One that was killed cannot, even while its
/// children live.
pub fn is_at_work(task: &Task, now: Time) -> bool {
    let holder = task.holder.as_ref();
    task.status == TaskStatus::Running
        && match liveness(holder) {
            Liveness::Alive => !was_killed(holder),
            Liveness::Dead => false,
            Liveness::Unknown => task.lease_expires_at.is_some_and(|expiry| expiry > now),
        }
}

/// Whether the holder itself has died. Its children may still be following it.
pub fn was_killed(holder: Option<&Holder>) -> bool {
    local_lock(holder).is_some_and(|lock| probe(&private_path(lock)) == Liveness::Dead)
}

/// When the children of a dead holder were ended.
pub fn time_of_death(holder: Option<&Holder>) -> Option<Time> {
    let lock = local_lock(holder).filter(|lock| probe(lock) == Liveness::Dead)?.metadata().ok()?;
    (lock.len() > 0).then(|| Time::from_seconds(lock.mtime() as f64 + lock.mtime_nsec() as f64 / 1e9))
}

fn local_lock(holder: Option<&Holder>) -> Option<&Path> {
    holder.filter(|holder| holder.host == super::hostname()).map(|holder| holder.lock.as_path())
}

fn private_path(shared: &Path) -> PathBuf {
    shared.with_extension("private")
}

fn probe(lock: &Path) -> Liveness {
    match File::open(lock).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Liveness::Dead,
        Ok(Err(TryLockError::WouldBlock)) => Liveness::Alive,
        _ => Liveness::Unknown,
    }
}

fn take_locks() -> io::Result<Presence> {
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
    let shared_lock = create_locked(&lock)?;
    let private_lock = create_locked(&private_path(&lock))?;
    Ok(Presence { holder: Holder { host: super::hostname(), lock }, shared_lock, _private_lock: private_lock })
}

fn create_locked(path: &Path) -> io::Result<File> {
    let file = files::private_file().create_new(true).open(path)?;
    file.lock()?;
    Ok(file)
}
