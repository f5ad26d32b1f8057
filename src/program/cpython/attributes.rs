//! What a command would inherit from the script's process, had the script started it.

use std::{io, os::unix::process::CommandExt, process::Command};

use rustix::fs::Mode;
use serde::Deserialize;

#[derive(Clone, Deserialize)]
pub struct Attributes {
    /// If the script has set one.
    umask: Option<u16>,
    niceness: i32,
    /// Each resource's number, with its soft and its hard limit.
    limits: Vec<(u8, u64, u64)>,
}

impl Attributes {
    pub fn pass_to(&self, command: &mut Command) {
        let attributes = self.clone();
        // SAFETY: `take_on` makes only system calls.
        unsafe { command.pre_exec(move || attributes.take_on()) };
    }

    fn take_on(&self) -> io::Result<()> {
        if let Some(mask) = self.umask {
            rustix::process::umask(Mode::from_bits_truncate(mask.into()));
        }
        // It is refused only if we are nicer than the script by now.
        let _ = rustix::process::setpriority_process(None, self.niceness);
        for &(resource, soft, hard) in &self.limits {
            let limit = libc::rlimit { rlim_cur: soft, rlim_max: hard };
            // SAFETY: the pointer is to one valid `rlimit`.
            if unsafe { libc::setrlimit(resource.into(), &raw const limit) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    }
}
