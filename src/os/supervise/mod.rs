//! A process that must ask us before it connects, starts a program or changes a file.
//!
//! It guards against accidents, and not against hostile code: what a call points at can change after we have looked.

#[cfg(target_os = "linux")]
mod linux;

use std::{net::SocketAddr, path::PathBuf};

#[cfg(target_os = "linux")]
pub use self::linux::{Supervisor, interrupt, position_in, processor_ticks};
#[cfg(not(target_os = "linux"))]
pub use self::other::{Supervisor, interrupt, position_in, processor_ticks};

#[derive(Debug)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub enum Attempt {
    Reach(Address),
    /// With the name that the program is given, its `argv[0]`.
    Execute {
        program: PathBuf,
        name: String,
    },
    Open {
        path: PathBuf,
        flags: i32,
    },
    /// Makes, removes or renames.
    Change(PathBuf),
}

#[derive(Debug)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub enum Address {
    Network(SocketAddr),
    Local(PathBuf),
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub enum Verdict {
    Allow,
    Fail(i32),
    /// It opens this file in place of the one that it named.
    Give(std::fs::File),
}

/// An attempt whose thread waits for its verdict.
pub struct Notice {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    id: u64,
    pub thread: u32,
    pub attempt: Attempt,
}

#[cfg(not(target_os = "linux"))]
mod other {
    use std::{io, os::fd::BorrowedFd, path::Path};

    use super::{Notice, Verdict};

    pub enum Supervisor {}

    impl Supervisor {
        pub fn of_this_thread(_watches_reads: bool) -> io::Result<Self> {
            Err(io::Error::other("it needs Linux"))
        }

        pub fn descriptor(&self) -> BorrowedFd<'_> {
            match *self {}
        }

        pub fn next(&self) -> Option<Notice> {
            match *self {}
        }

        pub fn answer(&self, _: &Notice, _: Verdict) {}
    }

    pub fn interrupt(_pid: u32, _thread: u32, _signal: i32) {}

    pub fn position_in(_pid: u32, _: &Path) -> Option<u64> {
        None
    }

    pub fn processor_ticks(_pid: u32) -> Option<u64> {
        None
    }
}
