//! Our end of the line to a script: its messages, and the descriptors that come with them.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, IoSliceMut, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use serde::Serialize;

use super::messages::Envelope;
use crate::domain::{Code, Error, Result, RunRemedy, text};

/// An empty pipe takes this much at once, on any system.
const PIPE_BYTES: usize = 4096;

/// Our commands must not inherit a script's descriptors. Elsewhere than on Linux, they are marked a moment later.
#[cfg(target_os = "linux")]
const FLAGS: RecvFlags = RecvFlags::DONTWAIT.union(RecvFlags::CMSG_CLOEXEC);
#[cfg(not(target_os = "linux"))]
const FLAGS: RecvFlags = RecvFlags::DONTWAIT;

pub struct Link {
    socket: UnixStream,
    chunk: Vec<u8>,
    unread: Vec<u8>,
    descriptors: VecDeque<OwnedFd>,
    pub is_closed: bool,
}

pub struct Message {
    pub envelope: Envelope,
    pub descriptors: Descriptors,
}

pub struct Descriptors(VecDeque<OwnedFd>);

/// A thread of the script that waits for an answer. Dropped unanswered, it waits until it is killed.
pub struct Asker(File);

pub fn garbled(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::InterpreterCrashed, format!("the line to the script's process broke: {cause}"))
        .remedy(RunRemedy::RunAgain)
}

impl Link {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, chunk: vec![0; 64 << 10], unread: Vec::new(), descriptors: VecDeque::new(), is_closed: false }
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// The messages that have come whole. It waits for none.
    pub fn receive(&mut self) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        loop {
            let searched = self.unread.len();
            match self.read_chunk() {
                Ok(0) => self.is_closed = true,
                Ok(_) => {}
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Ok(messages),
                Err(cause) => return Err(garbled(cause)),
            }
            if let Some(end) = memchr::memrchr(b'\n', &self.unread[searched..]) {
                let lines: Vec<_> = self.unread.drain(..=searched + end).collect();
                for line in lines.split_inclusive(|byte| *byte == b'\n') {
                    let envelope: Envelope = serde_json::from_slice(line).map_err(garbled)?;
                    let count = envelope.descriptors.min(self.descriptors.len());
                    messages.push(Message {
                        envelope,
                        descriptors: Descriptors(self.descriptors.drain(..count).collect()),
                    });
                }
            }
            if self.is_closed {
                return Ok(messages);
            }
        }
    }

    fn read_chunk(&mut self) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(8))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let length = recvmsg(&self.socket, &mut [IoSliceMut::new(&mut self.chunk)], &mut attached, FLAGS)?.bytes;
        for message in attached.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                for descriptor in descriptors {
                    #[cfg(not(target_os = "linux"))]
                    rustix::io::fcntl_setfd(&descriptor, rustix::io::FdFlags::CLOEXEC)?;
                    self.descriptors.push_back(descriptor);
                }
            }
        }
        self.unread.extend(&self.chunk[..length]);
        Ok(length)
    }
}

impl Descriptors {
    pub fn optional(&mut self) -> Option<OwnedFd> {
        self.0.pop_front()
    }

    pub fn take(&mut self) -> Result<OwnedFd> {
        self.optional().ok_or_else(|| garbled("a descriptor is missing; the limit on open files may be too low"))
    }

    pub fn asker(&mut self) -> Result<Asker> {
        Ok(Asker(self.take()?.into()))
    }
}

impl Asker {
    /// The asker may have been cancelled or killed, which is no fault.
    pub fn answer(mut self, answer: &impl Serialize) {
        let line = text::to_json(answer) + "\n";
        if line.len() <= PIPE_BYTES {
            let _ = self.0.write_all(line.as_bytes());
        } else {
            // An event loop may be busy with another question, which only we can answer.
            std::thread::spawn(move || self.0.write_all(line.as_bytes()));
        }
    }
}
