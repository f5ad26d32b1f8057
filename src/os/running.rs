//! A command while it runs under a keeper: its input, its output as it comes, and its status.

use std::{
    fs::File,
    io::{self, PipeReader, Read, Write},
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::Signal,
};

use super::{keeper::Keeper, terminal::Loan};

/// The longest that `pump` waits.
pub const TICK: Duration = Duration::from_millis(10);

pub enum Input {
    Bytes(Vec<u8>),
    File(File),
    Inherited,
}

pub struct Running {
    pub keeper: Keeper,
    /// Standard output and standard error, each until its end.
    pub pipes: [Option<PipeReader>; 2],
    ended: Option<(ExitStatus, Instant)>,
    /// Whether it may have our terminal, should it ask.
    pub may_prompt: bool,
    wants_terminal: bool,
    loan: Option<Loan>,
}

impl Running {
    /// With `merges_output`, both streams are the first.
    pub fn start(command: &mut Command, input: Input, merges_output: bool) -> io::Result<Self> {
        let (stdout, into_stdout) = io::pipe()?;
        let (stderr, into_stderr) = io::pipe()?;
        command.stderr(if merges_output { into_stdout.try_clone()? } else { into_stderr }).stdout(into_stdout);
        let (stdin, bytes) = match input {
            Input::Bytes(bytes) => (Stdio::piped(), bytes),
            Input::File(file) => (file.into(), Vec::new()),
            Input::Inherited => (Stdio::inherit(), Vec::new()),
        };
        let spawned = Keeper::spawn(command.stdin(stdin), 0);
        // Our copies of its ends would keep the pipes open.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut keeper = spawned?;
        if let Some(mut stdin) = keeper.process.stdin.take()
            && !bytes.is_empty()
        {
            // A command need not read its input.
            std::thread::spawn(move || stdin.write_all(&bytes));
        }
        let pipes = [Some(stdout), (!merges_output).then_some(stderr)];
        Ok(Self { keeper, pipes, ended: None, may_prompt: false, wants_terminal: false, loan: None })
    }

    pub fn status(&self) -> Option<ExitStatus> {
        self.ended.map(|(status, _)| status)
    }

    /// How long ago the command itself ended. What it started may live on.
    pub fn ended_for(&self) -> Duration {
        self.ended.map_or(Duration::ZERO, |(_, at)| at.elapsed())
    }

    pub fn has_open_output(&self) -> bool {
        self.pipes.iter().any(Option::is_some)
    }

    /// Waits a moment for news. `take` gets the number of a stream and a piece of it.
    pub fn pump(&mut self, mut take: impl FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let line = self.keeper.descriptor();
        let mut watched: Vec<_> = self.pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        if self.ended.is_none() {
            watched.push(PollFd::new(&line, PollFlags::IN));
        }
        wait_for(&mut watched, TICK);
        let ready: Vec<_> = watched.iter().map(|descriptor| !descriptor.revents().is_empty()).collect();
        let mut ready = ready.into_iter();
        let mut piece = [0; 64 << 10];
        for (stream, slot) in self.pipes.iter_mut().enumerate() {
            if let Some(pipe) = slot
                && ready.next() == Some(true)
            {
                match pipe.read(&mut piece)? {
                    0 => *slot = None,
                    length => take(stream, &piece[..length])?,
                }
            }
        }
        if ready.next() == Some(true) {
            self.note_status(self.keeper.next_status());
        }
        if self.wants_terminal && self.loan.is_none() {
            self.loan = Loan::to(self.keeper.command());
        }
        // With the terminal it can also be stopped by Ctrl-Z, which no shell would notice.
        if self.loan.is_some() && std::mem::take(&mut self.wants_terminal) {
            self.keeper.signal(Signal::CONT);
        }
        Ok(())
    }

    fn note_status(&mut self, status: ExitStatus) {
        match status.stopped_signal() {
            // The system stops what uses a terminal from the background.
            Some(libc::SIGTTIN | libc::SIGTTOU) => self.wants_terminal = self.may_prompt,
            Some(signal) => self.wants_terminal = signal == libc::SIGTSTP && self.loan.is_some(),
            None => {
                self.ended = Some((status, Instant::now()));
                self.wants_terminal = false;
                self.loan = None;
            }
        }
    }
}

/// Whether any of them became ready in time.
pub fn wait_for(descriptors: &mut [PollFd], patience: Duration) -> bool {
    poll(descriptors, Timespec::try_from(patience).ok().as_ref()).is_ok_and(|ready| ready > 0)
}
