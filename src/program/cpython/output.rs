//! What a script and its commands print. It is shown as it is, and logged once whatever the restarts.
//!
//! A replay prints its past again, and threads may do so in another order. So a line is new unless the log has it.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    io::{PipeReader, Read},
    os::fd::{AsFd, BorrowedFd},
};

use crate::{
    domain::{
        Result,
        limit::Limit,
        log::{Channel, Extent, Printed},
    },
    program::{Mode, host::Host},
    tools::Masks,
};

/// A line is passed on once it is this long, ended or not.
const LONGEST_LINE: usize = 64 << 10;

pub struct Output {
    streams: [Stream; 2],
    hasher: RandomState,
    /// What the next commit is to log.
    unlogged: Vec<(Channel, String)>,
    pub printed: Printed,
}

struct Stream {
    channel: Channel,
    /// `None` at its end.
    pipe: Option<PipeReader>,
    /// What has not been passed on, which is less than a line.
    rest: Vec<u8>,
    /// How often the log has each line that this attempt has yet to print.
    old_lines: HashMap<u64, u32>,
    /// The log's last line, if it was not ended.
    old_start: Vec<u8>,
}

impl Output {
    pub fn new(host: &Host, [stdout, stderr]: [PipeReader; 2], is_continued: bool) -> Result<Self> {
        let stream = |channel, pipe: PipeReader| {
            rustix::io::ioctl_fionbio(&pipe, true).expect("a pipe can be made non-blocking");
            Stream { channel, pipe: Some(pipe), rest: Vec::new(), old_lines: HashMap::new(), old_start: Vec::new() }
        };
        let mut output = Self {
            streams: [stream(Channel::Stdout, stdout), stream(Channel::Stderr, stderr)],
            hasher: RandomState::new(),
            unlogged: Vec::new(),
            printed: Printed::default(),
        };
        if is_continued {
            output.read_log(host)?;
        }
        Ok(output)
    }

    fn read_log(&mut self, host: &Host) -> Result<()> {
        let held = host.driver.held;
        let mut seen = Extent::default();
        while let page = held.store.log_after(&held.claimed.order.id, &held.claimed.task.id, seen.total())?
            && let Some(last) = page.last()
        {
            seen = last.extent;
            for entry in &page {
                let Some(stream) = self.streams.get_mut(entry.channel as usize) else { continue };
                for piece in entry.text.split_inclusive('\n') {
                    stream.old_start.extend(piece.as_bytes());
                    if piece.ends_with('\n') {
                        let line = std::mem::take(&mut stream.old_start);
                        *stream.old_lines.entry(self.hasher.hash_one(line.as_slice())).or_default() += 1;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.streams.iter().filter_map(|stream| Some(stream.pipe.as_ref()?.as_fd()))
    }

    /// Takes in what has been printed, and says whether there was any.
    pub fn read(&mut self, host: &Host) -> bool {
        let mut has_read = false;
        let mut chunk = [0; 64 << 10];
        for at in 0..self.streams.len() {
            let stream = &mut self.streams[at];
            match stream.pipe.as_mut().map(|pipe| pipe.read(&mut chunk)) {
                Some(Ok(0)) => stream.pipe = None,
                Some(Ok(length)) => {
                    has_read = true;
                    stream.rest.extend(&chunk[..length]);
                    let whole = memchr::memrchr(b'\n', &stream.rest).map_or(0, |end| end + 1);
                    let whole = if stream.rest.len() - whole > LONGEST_LINE { stream.rest.len() } else { whole };
                    self.pass_on(host, at, whole);
                }
                _ => {}
            }
        }
        has_read
    }

    /// Passes on lines that are not ended, such as a prompt. Before the end, it waits for the rest of a character.
    pub fn flush(&mut self, host: &Host, is_at_end: bool) {
        for at in 0..self.streams.len() {
            let rest = &self.streams[at].rest;
            let whole = match str::from_utf8(rest) {
                Err(fault) if fault.error_len().is_none() && !is_at_end => fault.valid_up_to(),
                _ => rest.len(),
            };
            self.pass_on(host, at, whole);
        }
    }

    /// From here on, a line that equals an old one is printed for a new reason.
    pub fn forget_old_lines(&mut self) {
        self.streams.iter_mut().for_each(|stream| stream.old_lines = HashMap::new());
    }

    fn pass_on(&mut self, host: &Host, at: usize, length: usize) {
        let stream = &mut self.streams[at];
        let channel = stream.channel;
        let bytes: Vec<_> = stream.rest.drain(..length).collect();
        if stream.old_lines.is_empty() && stream.old_start.is_empty() {
            return self.take(host, channel, &bytes, true);
        }
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            let known = self.streams[at].known_part(line, &self.hasher, &host.driver.tools.masks);
            self.take(host, channel, &line[..known], false);
            self.take(host, channel, &line[known..], true);
        }
    }

    fn take(&mut self, host: &Host, channel: Channel, bytes: &[u8], is_new: bool) {
        if bytes.is_empty() {
            return;
        }
        let is_task = host.run.mode == Mode::Task;
        if is_task {
            host.driver.held.spectator.wrote(channel, bytes, is_new);
        }
        if self.printed.is_full(channel) {
            return;
        }
        let most = host.driver.tools.limits.size(Limit::Text);
        let Some((_, kept)) = self.printed.keep(channel, &String::from_utf8_lossy(bytes), most) else { return };
        if !is_new || !is_task || kept.is_empty() {
            return;
        }
        self.unlogged.push((channel, kept.to_owned()));
    }

    /// Has the next commit keep what is new.
    pub fn log(&mut self, host: &mut Host) {
        for (channel, text) in self.unlogged.drain(..) {
            host.driver.log(channel, host.driver.logged.of(channel), &text);
        }
    }
}

impl Stream {
    /// How much of a line's start the log has.
    fn known_part(&mut self, line: &[u8], hasher: &RandomState, masks: &Masks) -> usize {
        let hash = hasher.hash_one(masks.redacted(&String::from_utf8_lossy(line)).as_bytes());
        if let Some(count) = self.old_lines.get_mut(&hash).filter(|count| **count > 0) {
            *count -= 1;
            return line.len();
        }
        let shared = line.len().min(self.old_start.len());
        if line[..shared] != self.old_start[..shared] {
            return 0;
        }
        self.old_start.drain(..shared);
        shared
    }
}
