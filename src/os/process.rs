//! Child processes that cannot outlive us.

use std::{
    ffi::OsStr,
    io::{self, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use super::{
    presence,
    running::{Input, Running},
    stop::Watch,
};

/// For a process that lasts, as a server does: a group that is killed when this is dropped, or when we die, even by `kill -9`.
///
/// Its leader is a shell that waits for the end of a pipe that only we write to. It also holds
/// our presence lock, so nobody sees us as dead while a member of the group can still act. If we die, it
/// writes to that file, whose time then says when the members did.
pub struct ProcessGroup {
    leader: std::process::Child,
    is_released: bool,
}

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        Self::led_by(&["read -r _".as_ref()])
    }

    /// If we die, its leader first ends the process that `watch` names and then writes to `seal`. So that file's time is
    /// later than anything the process did.
    pub fn sealing(seal: &Path) -> io::Result<Self> {
        Self::led_by(&[r#"read -r pid; read -r _; kill -9 "$pid"; echo >"$0""#.as_ref(), seal.as_os_str()])
    }

    pub fn watch(&mut self, pid: u32) -> io::Result<()> {
        self.leader.stdin.iter_mut().try_for_each(|leader| writeln!(leader, "{pid}"))
    }

    /// Lets the members live on.
    pub fn release(mut self) {
        self.is_released = true;
    }

    pub fn signal(&self, signal: Signal) {
        let _ = kill_process_group(Pid::from_child(&self.leader), signal);
    }

    /// The first of `script` is what the leader waits by, and the rest are its arguments.
    fn led_by(script: &[&OsStr]) -> io::Result<Self> {
        let leader = std::process::Command::new("/bin/sh")
            .args(["-c", &format!("trap '' INT TERM HUP QUIT USR1 USR2; {}; echo; kill -9 0", script[0].display())])
            .args(&script[1..])
            .stdin(Stdio::piped())
            .stdout(presence::share_lock().map_or_else(Stdio::null, Stdio::from))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { leader, is_released: false })
    }

    pub fn id(&self) -> i32 {
        self.leader.id().cast_signed()
    }

    /// Asks the members to end. The leader stays.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// Starts `command` in a group of its own. Call it inside the runtime.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let group = Self::new()?;
        let child = command.process_group(group.id()).kill_on_drop(true).spawn()?;
        Ok((group, child))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if self.is_released {
            let _ = self.leader.kill();
        } else {
            self.signal(Signal::KILL);
        }
        let _ = self.leader.wait();
    }
}

pub struct Finished {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
    /// Whether the start of either stream was dropped.
    pub truncated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    /// A signal counts as 128 plus its number, as in a shell.
    Code(i32),
    TimedOut,
    Stopped,
}

/// Runs a command to its end, and ends all that it leaves running. It keeps the last `keep` bytes of each stream.
pub fn run(command: &mut Command, input: &[u8], timeout: Duration, keep: usize, watch: &Watch) -> io::Result<Finished> {
    let began = Instant::now();
    let mut running = Running::start(command.as_std_mut(), Input::Bytes(input.to_vec()), false)?;
    let mut tails = [Tail::new(keep), Tail::new(keep)];
    let mut pump = |running: &mut Running| {
        running.pump(|stream, piece| {
            tails[stream].push(piece);
            Ok(())
        })
    };
    let exit = loop {
        match running.status() {
            Some(status) => break Exit::Code(status.code().unwrap_or(128 + status.signal().unwrap_or(0))),
            None if watch.has_fired() => break Exit::Stopped,
            None if began.elapsed() > timeout => break Exit::TimedOut,
            None => pump(&mut running)?,
        }
    };
    running.keeper.end();
    // What the keeper cannot reach could hold the pipes open for ever.
    while running.has_open_output() && running.ended_for() < Duration::from_secs(1) {
        pump(&mut running)?;
    }
    let [mut out, mut err] = tails;
    Ok(Finished { exit, stdout: out.text(), stderr: err.text(), truncated: out.dropped || err.dropped })
}

/// The last bytes of a stream.
pub struct Tail {
    bytes: std::collections::VecDeque<u8>,
    keep: usize,
    dropped: bool,
}

impl Tail {
    pub fn new(keep: usize) -> Self {
        Self { bytes: Default::default(), keep, dropped: false }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        self.bytes.extend(chunk);
        let excess = self.bytes.len().saturating_sub(self.keep);
        self.dropped |= excess > 0;
        self.bytes.drain(..excess);
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes.make_contiguous()).into_owned()
    }
}

/// A command line split into words, to run without a shell.
pub fn command_from_line(line: &str) -> io::Result<Command> {
    let words = shlex::split(line).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or(io::Error::other("it is empty, or a quote is not closed"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// Keeps the variables that look like secrets out of a command's environment.
pub fn withhold_secrets(command: &mut Command) -> &mut Command {
    let names = std::env::vars_os()
        .map(|(name, _)| name)
        .filter(|name| super::secrets::is_secret_name(&name.to_string_lossy()));
    names.fold(command, Command::env_remove)
}

/// The file that a command's first word means, from `folder` and with `search` as the PATH.
pub fn find_program(name: &OsStr, search: &OsStr, folder: &Path) -> Option<PathBuf> {
    let is_executable =
        |path: &PathBuf| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(folder.join(name)).filter(is_executable);
    }
    std::env::split_paths(search).map(|entry| folder.join(entry).join(name)).find(is_executable)
}
