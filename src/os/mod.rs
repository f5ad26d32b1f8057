//! The operating system, as the layers above need it: files, processes, signals and time.

pub mod confine;
pub mod crash;
pub mod files;
pub mod finder;
pub mod http;
pub mod keeper;
pub mod keyring;
pub mod presence;
pub mod process;
pub mod replacement;
pub mod running;
pub mod secrets;
pub mod signals;
pub mod stdin;
pub mod stop;
pub mod supervise;
mod terminal;
pub mod witness;

use std::{
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use tokio::runtime::{Builder, Runtime};

use crate::domain::Time;

/// The time by this machine's clock. Leases use the database's instead.
pub fn now() -> Time {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or(Duration::ZERO);
    Time::from_seconds(since_epoch.as_micros() as f64 / 1e6)
}

pub fn random_hex(bytes: usize) -> String {
    let mut buffer = vec![0; bytes];
    getrandom::fill(&mut buffer).expect("the system provides entropy");
    hex::encode(buffer)
}

/// From 0 to 1.
pub fn random_fraction() -> f64 {
    f64::from(getrandom::u32().expect("the system provides entropy")) / f64::from(u32::MAX)
}

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

pub fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The runtime for connections and child processes, which need attention between calls.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("the system can start a thread")
    });
    &RUNTIME
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Maps `items` in order, on several threads if there are at least `worthwhile`.
pub fn in_parallel<'a, T: Sync, U: Send>(
    items: &'a [T],
    worthwhile: usize,
    convert: impl Fn(&'a T) -> U + Sync,
) -> Vec<U> {
    if items.len() < worthwhile.max(1) {
        return items.iter().map(convert).collect();
    }
    let threads = std::thread::available_parallelism().map_or(1, |count| count.get().min(8));
    std::thread::scope(|scope| {
        let start = |chunk: &'a [T]| scope.spawn(|| chunk.iter().map(&convert).collect::<Vec<_>>());
        let running: Vec<_> = items.chunks(items.len().div_ceil(threads)).map(start).collect();
        running
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
