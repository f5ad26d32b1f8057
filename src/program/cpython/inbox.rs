//! What other threads have for the one that runs a script, which waits on descriptors and so must be woken.

use std::{
    io::{self, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    process::ExitStatus,
    sync::{Arc, mpsc},
};

use super::http;
use crate::tools::vault::Bytes;

pub enum Event {
    Started(io::Result<u32>),
    Exited(ExitStatus),
    /// A connection has a whole request.
    Request(u64, Box<http::Request>),
    /// The server of a connection has been tried.
    Probed(u64, Option<http::Failure>),
    /// Its certificate has been refused.
    Distrusted(u64, http::Failure),
    Disconnected(u64),
    /// A command has all of its input.
    CommandReady(u64, io::Result<Bytes>),
    StepMayRun(u64),
    Input(io::Result<Vec<u8>>),
    /// A connection carries something that cannot be recorded.
    Refused(u64, String),
}

pub struct Inbox {
    events: mpsc::Receiver<Event>,
    bell: UnixStream,
}

#[derive(Clone)]
pub struct Post {
    events: mpsc::Sender<Event>,
    bell: Arc<UnixStream>,
}

pub fn new() -> io::Result<(Post, Inbox)> {
    let (sender, events) = mpsc::channel();
    let (ringer, bell) = UnixStream::pair()?;
    ringer.set_nonblocking(true)?;
    bell.set_nonblocking(true)?;
    Ok((Post { events: sender, bell: ringer.into() }, Inbox { events, bell }))
}

impl Post {
    /// After the script's end nobody listens, which is no fault.
    pub fn send(&self, event: Event) {
        let _ = self.events.send(event);
        self.wake();
    }

    pub fn wake(&self) {
        let _ = (&*self.bell).write(&[0]);
    }
}

impl Inbox {
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    pub fn take(&mut self) -> Vec<Event> {
        let _ = self.bell.read(&mut [0; 1024]);
        self.events.try_iter().collect()
    }
}
