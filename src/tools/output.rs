//! A command's output: what is recorded of it, and what is shown while it runs.

use std::io;

use serde::{Deserialize, Serialize};

use super::{
    Toolbox,
    vault::{Bytes, Content},
};
use crate::{
    domain::{limit::Limit, text, tool_result::ToolResult},
    os::secrets,
};

/// Of a stream that is kept apart, this much of the end is there for messages.
const TAIL: u64 = 4_000;
/// A line is shown once it is this long, ended or not.
const LONGEST_LINE: usize = 64 << 10;

/// What is recorded beside standard output. A stream that is not text, or is too long for the store, is kept apart.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub returncode: i32,
    pub stderr: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_bytes: Option<Content>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_bytes: Option<Content>,
    /// A script ended it, as at a timeout.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_signalled: bool,
}

impl Details {
    pub fn into_result(mut self, [stdout, stderr]: [Bytes; 2], tools: &Toolbox) -> io::Result<ToolResult> {
        let output = stdout.text().unwrap_or("").to_owned();
        if stdout.text().is_none() {
            self.stdout_bytes = Some(tools.vault.keep(stdout)?);
        }
        match stderr.text() {
            Some(text) => self.stderr = text.to_owned(),
            None => {
                self.stderr = String::from_utf8_lossy(&stderr.tail(TAIL)?).into_owned();
                self.stderr_bytes = Some(tools.vault.keep(stderr)?);
            }
        }
        Ok(ToolResult::text(output).with_details(text::to_value(&self)))
    }
}

/// Passes one stream on, line by line so that a secret is seen whole, and up to the limit `text`.
pub struct Echo<'a> {
    tools: &'a Toolbox,
    rest: Vec<u8>,
    bytes_left: usize,
}

impl<'a> Echo<'a> {
    pub fn new(tools: &'a Toolbox, is_secret: bool) -> Self {
        // A hook or a rule may yet withhold it.
        let is_shown = !is_secret && !tools.screens_results();
        Self { tools, rest: Vec::new(), bytes_left: if is_shown { tools.limits.size(Limit::Text) } else { 0 } }
    }

    pub fn take(&mut self, piece: &[u8]) {
        if self.bytes_left == 0 {
            return;
        }
        self.rest.extend(piece);
        let whole = memchr::memrchr2(b'\n', b'\r', &self.rest).map_or(0, |end| end + 1);
        self.show(if self.rest.len() - whole > LONGEST_LINE { self.rest.len() } else { whole });
    }

    pub fn finish(&mut self) {
        if !self.rest.is_empty() {
            self.take(b"\n");
        }
    }

    fn show(&mut self, length: usize) {
        let lines: Vec<_> = self.rest.drain(..length).collect();
        if lines.contains(&0) {
            return self.stop("it is not text");
        }
        if length >= self.bytes_left {
            return self.stop("it is past the limit `text`");
        }
        self.bytes_left -= length;
        let text = self.tools.masks.redacted(&String::from_utf8_lossy(&lines));
        self.tools.aside.add_output(&secrets::redact(&text));
    }

    fn stop(&mut self, reason: &str) {
        self.bytes_left = 0;
        self.rest.clear();
        self.tools.aside.add_output(&format!("[The rest of this output is not shown, since {reason}.]\n"));
    }
}
