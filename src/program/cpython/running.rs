//! Running one command of a script, on the script's own pipes and files.

use std::{
    fs::File,
    io::{self, PipeReader, Read, Write},
    os::unix::{
        net::UnixStream,
        process::{CommandExt, ExitStatusExt},
    },
    path::PathBuf,
    process::{self, Child, ExitStatus, Stdio},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicI32, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::Signal,
};
use serde::{Deserialize, Serialize};

use super::{
    messages::Spawn,
    vault::{Bytes, Content, Spool, Vault},
};
use crate::{
    domain::{call::Dispatched, limit::Limit, text, tool_result::ToolResult},
    os::{self, process::ProcessGroup, stop::Watch},
    tools::{self, Relay, Sending, Toolbox},
};

const TICK: Duration = Duration::from_millis(10);
/// What a command leaves running may hold its output open for ever. It has this long to finish writing.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// The script's ends of a command.
pub struct Ends {
    /// To the stand-in. It closes if the script kills that.
    pub status: UnixStream,
    pub sinks: [File; 2],
    pub inherits_input: bool,
}

pub struct Command {
    pub spawn: Spawn,
    pub program: Option<PathBuf>,
    pub status: UnixStream,
    /// One goes when its reader has.
    sinks: Mutex<[Option<File>; 2]>,
    inherits_input: bool,
    input: OnceLock<Bytes>,
    vault: Arc<Vault>,
    /// The signal that the script has sent, until it is passed on.
    unsent_signal: AtomicI32,
    was_signalled: AtomicBool,
    has_run: AtomicBool,
    has_shown_output: AtomicBool,
    outlives_script: AtomicBool,
}

/// As `sq.run` records them, and with what is not text, or too long for the store, apart.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub returncode: i32,
    pub stderr: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_bytes: Option<Content>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_bytes: Option<Content>,
    /// The script ended it, as at a timeout.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_signalled: bool,
}

/// How much of a reply or of a command's output is kept in the store.
pub fn most_inline(tools: &Toolbox) -> usize {
    (tools.limits.size(Limit::Payload) / 16).min(256 << 10)
}

/// Whether output may reach the script before hooks, policy and the hiding of secrets have seen all of it.
pub fn may_stream(tools: &Toolbox) -> bool {
    !tools.screens_results() && tools.grants.secret_names().next().is_none()
}

impl Command {
    pub fn new(program: Option<PathBuf>, spawn: Spawn, ends: Ends, vault: Arc<Vault>) -> Self {
        Self {
            spawn,
            program,
            status: ends.status,
            sinks: ends.sinks.map(Some).into(),
            inherits_input: ends.inherits_input,
            input: OnceLock::new(),
            vault,
            unsent_signal: 0.into(),
            was_signalled: false.into(),
            has_run: false.into(),
            has_shown_output: false.into(),
            outlives_script: false.into(),
        }
    }

    pub fn give_input(&self, input: Bytes) {
        let _ = self.input.set(input);
    }

    pub fn signal(&self, signal: i32) {
        self.unsent_signal.store(signal, SeqCst);
        self.was_signalled.store(true, SeqCst);
    }

    pub fn outlive_script(&self) {
        self.outlives_script.store(true, SeqCst);
    }

    pub fn has_run(&self) -> bool {
        self.has_run.load(SeqCst)
    }

    pub fn run_unrecorded(&self, watch: &Watch) {
        let mut spools = [self.vault.spool(usize::MAX), self.vault.spool(usize::MAX)];
        let status = self.run(&mut spools, true, watch, |text| text.to_owned()).ok().flatten();
        self.end(status.map_or(127, returncode));
    }

    /// `output` is what the record has.
    pub fn finish(&self, output: [Box<dyn Read + Send>; 2], details: &Details) {
        if !self.has_shown_output.load(SeqCst) {
            let sinks = std::mem::take(&mut *os::lock(&self.sinks));
            // The script may read either first.
            std::thread::scope(|scope| {
                for (mut recorded, mut sink) in
                    output.into_iter().zip(&sinks).filter_map(|(from, to)| Some((from, to.as_ref()?)))
                {
                    scope.spawn(move || io::copy(&mut recorded, &mut Patient(&mut sink)));
                }
            });
            *os::lock(&self.sinks) = sinks;
        }
        // One that the script ended runs, in a replay, until the script ends it again.
        while details.was_signalled && !self.was_signalled.load(SeqCst) {
            if self.has_lost_stand_in(TICK) {
                break;
            }
        }
        self.end(details.returncode);
    }

    fn end(&self, returncode: i32) {
        *os::lock(&self.sinks) = [None, None];
        let _ = writeln!(&self.status, "{returncode}");
    }

    fn has_lost_stand_in(&self, patience: Duration) -> bool {
        wait_for(&mut [PollFd::new(&self.status, PollFlags::IN)], patience)
    }

    fn start(
        &self,
        group: &ProcessGroup,
        fill: impl Fn(&str) -> String,
    ) -> io::Result<(Child, [Option<PipeReader>; 2])> {
        let spawn = &self.spawn;
        let mut command = process::Command::new(self.program.as_ref().ok_or(rustix::io::Errno::NOENT)?);
        command.arg0(spawn.argv[0].os()).args(spawn.argv[1..].iter().map(|word| word.os()));
        command.current_dir(spawn.folder.path()).process_group(group.id()).env_clear();
        for (name, value) in &spawn.environment {
            command.env(name.os(), value.os().to_str().map_or(value.os(), |text| fill(text).into()));
        }
        let (stdout, into_stdout) = io::pipe()?;
        let (stderr, into_stderr) = io::pipe()?;
        command.stderr(if spawn.merges_output { into_stdout.try_clone()? } else { into_stderr }).stdout(into_stdout);
        command.stdin(match self.input.get() {
            _ if self.inherits_input => Stdio::inherit(),
            Some(Bytes::Large { file, .. }) => file.reopen()?.into(),
            _ => Stdio::piped(),
        });
        let mut child = command.spawn()?;
        if let (Some(mut stdin), Some(input @ Bytes::Small(bytes))) = (child.stdin.take(), self.input.get())
            && !bytes.is_empty()
        {
            let bytes = input.text().map_or(bytes.clone(), |text| fill(text).into_bytes());
            // A command need not read its input.
            std::thread::spawn(move || stdin.write_all(&bytes));
        }
        Ok((child, [Some(stdout), (!spawn.merges_output).then_some(stderr)]))
    }

    /// `None` if the watch fired.
    fn run(
        &self,
        spools: &mut [Spool; 2],
        streams: bool,
        watch: &Watch,
        fill: impl Fn(&str) -> String,
    ) -> io::Result<Option<ExitStatus>> {
        let group = ProcessGroup::new()?;
        let (mut child, mut pipes) = self.start(&group, fill)?;
        self.has_run.store(true, SeqCst);
        self.has_shown_output.store(streams, SeqCst);
        let mut ended: Option<(ExitStatus, Instant)> = None;
        let mut pause = Duration::from_micros(100);
        loop {
            let is_open = pipes.iter().any(Option::is_some);
            if let Some((status, _)) = ended.filter(|(_, at)| !is_open || at.elapsed() > LAST_WORDS) {
                if status.code().is_some() {
                    group.release();
                    for mut pipe in pipes.into_iter().flatten() {
                        std::thread::spawn(move || io::copy(&mut pipe, &mut io::sink()));
                    }
                }
                return Ok(Some(status));
            }
            if watch.has_fired() {
                drop(group);
                return child.wait().map(|_| None);
            }
            self.pass_on_signals(&group);
            if is_open {
                self.pump(&mut pipes, spools, streams)?;
            } else {
                std::thread::sleep(pause);
                pause = TICK.min(pause * 2);
            }
            if ended.is_none() {
                ended = child.try_wait()?.map(|status| (status, Instant::now()));
            }
        }
    }

    fn pass_on_signals(&self, group: &ProcessGroup) {
        if self.outlives_script.load(SeqCst) {
            return;
        }
        if !self.was_signalled.load(SeqCst)
            && self.has_lost_stand_in(Duration::ZERO)
            && !self.outlives_script.load(SeqCst)
        {
            self.signal(libc::SIGKILL);
        }
        if let Some(signal) = Signal::from_named_raw(self.unsent_signal.swap(0, SeqCst)) {
            group.signal(signal);
        }
    }

    fn pump(&self, pipes: &mut [Option<PipeReader>; 2], spools: &mut [Spool; 2], streams: bool) -> io::Result<()> {
        wait_for(&mut Vec::from_iter(pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN))), TICK);
        let mut chunk = [0; 64 << 10];
        for (at, slot) in pipes.iter_mut().enumerate() {
            let Some(pipe) =
                slot.as_mut().filter(|pipe| wait_for(&mut [PollFd::new(pipe, PollFlags::IN)], Duration::ZERO))
            else {
                continue;
            };
            let length = pipe.read(&mut chunk)?;
            spools[at].write_all(&chunk[..length])?;
            let sink = &mut os::lock(&self.sinks)[at];
            let is_unread =
                streams && sink.as_mut().is_some_and(|file| Patient(file).write_all(&chunk[..length]).is_err());
            if is_unread {
                *sink = None;
            }
            // As under plain Python, a command whose reader has left gets SIGPIPE.
            if length == 0 || (is_unread && !self.outlives_script.load(SeqCst)) {
                *slot = None;
            }
        }
        Ok(())
    }

    fn result(&self, status: ExitStatus, spools: [Spool; 2], tools: &Toolbox) -> io::Result<ToolResult> {
        let keep = |spool: Spool| {
            let bytes = spool.finish();
            // The toolbox masks a result's text itself.
            if let Some(text) = bytes.text() {
                return Ok((text.to_owned(), None));
            }
            io::Result::Ok((String::new(), Some(self.vault.keep(bytes, &tools.masks)?)))
        };
        let [stdout, stderr] = spools;
        let (stdout, stdout_bytes) = keep(stdout)?;
        let (stderr, stderr_bytes) = keep(stderr)?;
        let was_signalled = self.was_signalled.load(SeqCst);
        let details = Details { returncode: returncode(status), stderr, stdout_bytes, stderr_bytes, was_signalled };
        Ok(ToolResult::text(stdout).with_details(text::to_value(&details)))
    }
}

impl Relay for Command {
    fn send(&self, call: &Sending) -> Dispatched<ToolResult> {
        let tools = call.tools;
        let changes: Vec<_> = self.spawn.changes.values().collect();
        if let Err(refusal) = tools.require_secrets(&(changes, self.input.get().and_then(Bytes::text)), None) {
            return Dispatched::Unsent(refusal);
        }
        let mut spools = [self.vault.spool(most_inline(tools)), self.vault.spool(most_inline(tools))];
        let status = match self.run(&mut spools, may_stream(tools), call.watch, tools::secret::fill) {
            Ok(Some(status)) => status,
            Ok(None) => return Dispatched::Unknown("the command was ended when the run stopped".into()),
            Err(cause) if self.has_run() => return Dispatched::Unknown(format!("its output cannot be kept: {cause}")),
            Err(cause) => return Dispatched::Answered(*tools::os_error(&self.spawn.argv[0].shown(), &cause)),
        };
        let is_scripts_doing = self.was_signalled.load(SeqCst) || status.signal() == Some(libc::SIGPIPE);
        if let Some(signal) = status.signal()
            && !is_scripts_doing
            && !call.permit.safety().is_replay_safe()
        {
            return Dispatched::Unknown(format!("the command was ended by signal {signal}"));
        }
        match self.result(status, spools, tools) {
            Ok(result) => Dispatched::Answered(result),
            Err(cause) => Dispatched::Unknown(format!("its output cannot be kept: {cause}")),
        }
    }
}

/// As `subprocess` gives it.
fn returncode(status: ExitStatus) -> i32 {
    status.code().unwrap_or(-status.signal().unwrap_or(0))
}

/// Whether any of them became ready in time.
pub fn wait_for(descriptors: &mut [PollFd], patience: Duration) -> bool {
    poll(descriptors, Timespec::try_from(patience).ok().as_ref()).is_ok_and(|ready| ready > 0)
}

/// Writes to a descriptor that the script may have made non-blocking.
struct Patient<W>(W);

impl<W: Write> Write for Patient<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => std::thread::sleep(TICK / 10),
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
