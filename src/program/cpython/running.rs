//! Running one command of a script, on the script's own pipes and files.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::{
        net::UnixStream,
        process::{CommandExt, ExitStatusExt},
    },
    path::PathBuf,
    process::{self, ExitStatus, Stdio},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicI32, Ordering::SeqCst},
    },
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags},
    process::Signal,
};

use super::messages::{Spawn, Text};
use crate::{
    domain::{Result, call::Dispatched, limit::Limit, tool_result::ToolResult},
    os::{
        self,
        running::{Input, Running, TICK, wait_for},
        stop::Watch,
    },
    tools::{
        self, Relay, Sending, Toolbox,
        masks::Audience,
        output::Details,
        vault::{Bytes, Spool, Vault},
    },
};

/// What a command leaves running may hold its output open for ever. Unless the script reads that to its end, only what
/// comes in this time is recorded.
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
        let ran =
            self.start(&mut self.command(), None).and_then(|running| self.follow(running, &mut spools, true, watch));
        let status = ran.ok().flatten().map(|(status, mut running)| {
            running.keeper.release();
            status
        });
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

    fn command(&self) -> process::Command {
        let spawn = &self.spawn;
        let mut command = process::Command::new(self.program.clone().unwrap_or_default());
        command.arg0(spawn.argv[0].os()).args(spawn.argv[1..].iter().map(Text::os)).current_dir(spawn.folder.path());
        command.env_clear().envs(spawn.environment.iter().map(|(name, value)| (name.os(), value.os())));
        spawn.attributes.pass_to(&mut command);
        command
    }

    /// The command with its secrets, and its input if that is text.
    fn as_sent(&self, tools: &Toolbox) -> Result<(process::Command, Option<String>)> {
        let fill = |text: &str| tools.as_sent(text, None, Audience::Receiver);
        let mut command = self.command();
        if self.spawn.inherits_environment && !tools.is_for_a_model {
            // The script itself has only their placeholders.
            command.envs(tools.grants.secret_names().filter_map(|name| Some((name, os::env(name)?))));
        }
        for (name, value) in &self.spawn.changes {
            if let Some(text) = value.os().to_str() {
                command.env(name.os(), fill(text)?);
            }
        }
        Ok((command, self.input.get().and_then(Bytes::text).map(fill).transpose()?))
    }

    /// `text` is in place of the script's input.
    fn start(&self, command: &mut process::Command, text: Option<String>) -> io::Result<Running> {
        let input = match (self.input.get(), text) {
            _ if self.inherits_input => Input::Inherited,
            (_, Some(text)) => Input::Bytes(text.into_bytes()),
            (Some(Bytes::Large { file, .. }), None) => Input::File(file.reopen()?),
            (Some(Bytes::Small(bytes)), None) => Input::Bytes(bytes.clone()),
            (None, None) => Input::Bytes(Vec::new()),
        };
        let mut running = Running::start(command, input, self.spawn.merges_output)?;
        running.may_prompt = true;
        self.has_run.store(true, SeqCst);
        Ok(running)
    }

    /// `None` if the watch fired.
    fn follow(
        &self,
        mut running: Running,
        spools: &mut [Spool; 2],
        streams: bool,
        watch: &Watch,
    ) -> io::Result<Option<(ExitStatus, Running)>> {
        self.has_shown_output.store(streams, SeqCst);
        while !watch.has_fired() {
            if let Some(status) = running.status()
                && !self.awaits_output(&running)
            {
                return Ok(Some((status, running)));
            }
            self.pass_on_signals(&running);
            let mut unread = None;
            running.pump(|stream, piece| {
                let sink = &mut os::lock(&self.sinks)[stream];
                if streams && sink.as_mut().is_some_and(|file| Patient(file).write_all(piece).is_err()) {
                    *sink = None;
                    unread = Some(stream);
                }
                spools[stream].write_all(piece)
            })?;
            // As under plain Python, a command whose reader has left gets SIGPIPE.
            if let Some(stream) = unread
                && !self.outlives_script.load(SeqCst)
            {
                running.pipes[stream] = None;
            }
        }
        Ok(None)
    }

    fn awaits_output(&self, running: &Running) -> bool {
        let is_read_to_its_end = |stream: usize| self.spawn.captures[stream] && running.pipes[stream].is_some();
        let is_waited_for = (0..2).any(is_read_to_its_end) && !self.was_signalled.load(SeqCst);
        is_waited_for || (running.has_open_output() && running.ended_for() < LAST_WORDS)
    }

    fn pass_on_signals(&self, running: &Running) {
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
            running.keeper.signal(signal);
        }
    }

    /// What the command has left running goes on writing where the script sent it, also once we have ended.
    fn forward_later_output(&self, running: &mut Running) {
        for (pipe, sink) in running.pipes.iter_mut().zip(os::lock(&self.sinks).iter()) {
            let Some(pipe) = pipe.take() else { continue };
            let sink = sink.as_ref().and_then(|file| file.try_clone().ok()).map_or(Stdio::null(), Stdio::from);
            let mut forwarder = process::Command::new("/bin/sh");
            forwarder.args(["-c", "trap '' PIPE; cat; exec cat >/dev/null"]).process_group(0);
            if let Ok(mut child) = forwarder.stdin(pipe).stdout(sink).stderr(Stdio::null()).spawn() {
                std::thread::spawn(move || child.wait());
            }
        }
    }
}

impl Relay for Command {
    fn send(&self, call: &Sending) -> Dispatched<ToolResult> {
        let tools = call.tools;
        let running = match self.as_sent(tools).map(|(mut command, input)| self.start(&mut command, input)) {
            Ok(Ok(running)) => running,
            Ok(Err(cause)) => return Dispatched::Answered(*tools::os_error(&self.spawn.argv[0].shown(), &cause)),
            Err(refusal) => return Dispatched::Unsent(refusal),
        };
        let cannot_keep = |cause| Dispatched::Unknown(format!("its output cannot be kept: {cause}"));
        let mut spools = [self.vault.spool(most_inline(tools)), self.vault.spool(most_inline(tools))];
        let (status, mut running) = match self.follow(running, &mut spools, may_stream(tools), call.watch) {
            Ok(Some(ended)) => ended,
            Ok(None) => return Dispatched::Unknown("the command was ended when the run stopped".into()),
            Err(cause) => return cannot_keep(cause),
        };
        let was_signalled = self.was_signalled.load(SeqCst);
        let is_scripts_doing = was_signalled || status.signal() == Some(libc::SIGPIPE);
        if let Some(signal) = status.signal()
            && !is_scripts_doing
            && !call.permit.safety().is_replay_safe()
        {
            return Dispatched::Unknown(format!("the command was ended by signal {signal}"));
        }
        let details = Details { returncode: returncode(status), was_signalled, ..Details::default() };
        details.into_result(spools.map(Spool::finish), tools).map_or_else(cannot_keep, |result| {
            if status.code().is_some() {
                self.forward_later_output(&mut running);
                tools.aside.hold(call.permit.ticket(), running.keeper);
            }
            Dispatched::Answered(result)
        })
    }

    fn carried(&self) -> Vec<String> {
        let input = self.input.get().and_then(Bytes::text).map(str::to_owned);
        self.spawn.changes.values().map(Text::shown).chain(input).collect()
    }
}

/// As `subprocess` gives it.
fn returncode(status: ExitStatus) -> i32 {
    status.code().unwrap_or(-status.signal().unwrap_or(0))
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
