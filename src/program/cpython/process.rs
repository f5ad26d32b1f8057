//! A script's process: its start under supervision, and its end.

use std::{
    io::{self, PipeReader},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::{Command, ExitStatus},
    sync::mpsc,
};

use rustix::process::{Pid, Signal, kill_process};

use super::{
    inbox::{Event, Post},
    link::Link,
};
use crate::os::{process::ProcessGroup, supervise::Supervisor};

pub struct Process {
    /// `None` once all of it has been killed.
    group: Option<ProcessGroup>,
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
        command.stdin(OwnedFd::from(theirs)).stdout(into_stdout).stderr(into_stderr).process_group(group.id());
        let (hand_over, supervisor) = mpsc::channel();
        // Supervision cannot be taken off a thread, so the child has one of its own to descend from.
        std::thread::spawn(move || {
            let _ = hand_over.send(Supervisor::of_this_thread(watches_reads));
            let started = command.spawn();
            drop(command);
            match started {
                Ok(mut child) => {
                    post.send(Event::Started(Ok(child.id())));
                    post.send(Event::Exited(child.wait().expect("it is our child")));
                }
                Err(cause) => post.send(Event::Started(Err(cause))),
            }
        });
        let supervisor = supervisor.recv().map_err(io::Error::other)?;
        let process = Self { group: Some(group), pid: None, status: None, supervisor };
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
        // A script can leave its group.
        self.signal(Signal::KILL);
        self.group = None;
    }
}
