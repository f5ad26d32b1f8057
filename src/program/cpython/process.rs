//! A script's process: its start under supervision, and its end.

use std::{
    io::{self, PipeReader},
    os::unix::process::CommandExt,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    path::Path,
    process::{Command, ExitStatus},
    sync::{Arc, Mutex, OnceLock, mpsc},
};

use rustix::process::{Pid, Signal, kill_process};

use super::{
    inbox::{Event, Post},
    link::Link,
};
use crate::os::{self, keeper::Keeper, process::ProcessGroup, supervise::Supervisor};

pub struct Process {
    /// `None` once all of it has been killed.
    group: Option<ProcessGroup>,
    /// It ends what a step has started, in whatever group. It is there once the process is.
    keeper: Arc<OnceLock<Keeper>>,
    pub pid: Option<u32>,
    pub status: Option<ExitStatus>,
    /// Why there is none, if the system gives none.
    pub supervisor: io::Result<Supervisor>,
}

pub struct Launched {
    pub process: Process,
    pub link: Link,
    pub output: [PipeReader; 2],
}

impl Process {
    /// `command` gets its line to us as its standard input. Its `Started` event comes only once its attempts to
    /// start have been answered.
    pub fn launch(mut command: Command, seal: &Path, watches_reads: bool, post: Post) -> io::Result<Launched> {
        let group = ProcessGroup::sealing(seal)?;
        let (ours, theirs) = UnixStream::pair()?;
        let (stdout, into_stdout) = io::pipe()?;
        let (stderr, into_stderr) = io::pipe()?;
        command.stdin(OwnedFd::from(theirs)).stdout(into_stdout).stderr(into_stderr);
        let keeper = Arc::new(OnceLock::new());
        let (group_id, own_keeper) = (group.id(), keeper.clone());
        let (hand_over, supervisor) = mpsc::channel();
        // Supervision cannot be taken off a thread, so the child has one of its own to descend from.
        std::thread::spawn(move || {
            // Until its `exec`, a fork has all our descriptors. With a supervisor's, it would wait for an answer for ever
            // if we died. So it closes its own supervisor's, and no two forks have each other's.
            static STARTING: Mutex<()> = Mutex::new(());
            let starting = os::lock(&STARTING);
            let supervisor = Supervisor::of_this_thread(watches_reads);
            if let Ok(descriptor) = supervisor.as_ref().map(|supervisor| supervisor.descriptor().as_raw_fd()) {
                // SAFETY: it is one system call, on the fork's own copy.
                unsafe {
                    command.pre_exec(move || {
                        libc::close(descriptor);
                        Ok(())
                    })
                };
            }
            let _ = hand_over.send(supervisor);
            let started = Keeper::spawn(&mut command, group_id);
            drop((command, starting));
            match started {
                Ok(keeper) => {
                    let keeper = own_keeper.get_or_init(|| keeper);
                    post.send(Event::Started(Ok(keeper.command().as_raw_pid().cast_unsigned())));
                    let mut statuses = std::iter::repeat_with(|| keeper.next_status());
                    let status = statuses.find(|status| status.stopped_signal().is_none());
                    drop(own_keeper);
                    post.send(Event::Exited(status.expect("the statuses never end")));
                }
                Err(cause) => post.send(Event::Started(Err(cause))),
            }
        });
        let supervisor = supervisor.recv().map_err(io::Error::other)?;
        let process = Self { group: Some(group), keeper, pid: None, status: None, supervisor };
        Ok(Launched { process, link: Link::new(ours), output: [stdout, stderr] })
    }

    pub fn has_started(&mut self, pid: u32) -> io::Result<()> {
        self.pid = Some(pid);
        self.group.iter_mut().try_for_each(|group| group.watch(pid))
    }

    pub fn is_alive(&self) -> bool {
        self.pid.is_some() && self.status.is_none()
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = self.pid.and_then(|pid| Pid::from_raw(pid.cast_signed()))
            && self.is_alive()
        {
            let _ = kill_process(pid, signal);
        }
    }

    pub fn kill(&mut self) {
        self.keeper.get().into_iter().for_each(Keeper::end);
        self.group = None;
    }

    /// For a script that has ended by itself. What its steps have left running lives on, unless a signal ended it.
    pub fn leave(&mut self) {
        if self.status.is_none_or(|status| status.code().is_none()) {
            return self.kill();
        }
        Arc::get_mut(&mut self.keeper).and_then(OnceLock::get_mut).into_iter().for_each(Keeper::release);
        self.group.take().into_iter().for_each(ProcessGroup::release);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_alive() {
            self.kill();
        }
    }
}
