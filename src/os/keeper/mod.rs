//! A process between us and a command, which ends all that the command started when this is dropped, or when we die.
//!
//! It holds our presence lock until then, so nobody sees us as dead while any of that can still act. On Linux it adopts
//! orphans, and so also reaches what has left the command's process group, as under `timeout` or `setsid`.

mod inside;

use std::{
    io::{self, Read, Write},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd},
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{Child, Command, ExitStatus},
};

use rustix::process::{Pid, Signal, kill_process_group};

use super::presence;

pub struct Keeper {
    /// The keeper itself. It has the command's standard streams, if they are piped.
    pub process: Child,
    line: UnixStream,
    command: Pid,
    last_word: u8,
}

impl Keeper {
    /// `group` is the process group that the command joins, or 0 for one of its own.
    pub fn spawn(command: &mut Command, group: i32) -> io::Result<Self> {
        let (mut line, theirs) = UnixStream::pair()?;
        let lock = presence::share_lock();
        let plan = inside::Plan {
            line: theirs.as_raw_fd(),
            lock: lock.as_ref().map_or(-1, AsRawFd::as_raw_fd),
            group,
            name_length: std::env::args_os().map(|argument| argument.len() + 1).sum::<usize>().max(1),
        };
        // SAFETY: `split` makes only system calls, and its descriptors stay open until `spawn` has returned.
        let process = unsafe { command.pre_exec(move || inside::split(plan)) }.spawn()?;
        drop(theirs);
        let command = Pid::from_raw(number(&mut line)?).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { process, line, command, last_word: inside::END })
    }

    pub fn command(&self) -> Pid {
        self.command
    }

    /// It is readable when `next_status` would not wait.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.line.as_fd()
    }

    /// Waits for the command to end or to stop.
    pub fn next_status(&self) -> ExitStatus {
        // Somebody has killed the keeper.
        ExitStatus::from_raw(number(&mut &self.line).unwrap_or(libc::SIGKILL))
    }

    /// To the command's process group.
    pub fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.command, signal);
    }

    /// Begins to end all of it.
    pub fn end(&self) {
        let _ = (&self.line).write_all(&[inside::END]);
    }

    /// Lets what is left live on, once this is dropped.
    pub fn release(&mut self) {
        self.last_word = inside::RELEASE;
    }
}

fn number(line: &mut impl Read) -> io::Result<i32> {
    let mut bytes = [0; 4];
    line.read_exact(&mut bytes).map(|()| i32::from_ne_bytes(bytes))
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.line.write_all(&[self.last_word]);
        let has_done_its_work = self.process.wait().is_ok_and(|status| status.success());
        // Elsewhere than on Linux, a keeper sees only the command itself.
        if self.last_word == inside::END && !(has_done_its_work && cfg!(target_os = "linux")) {
            self.signal(Signal::KILL);
        }
    }
}
