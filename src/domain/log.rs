//! What a program prints, and how far it says that it has come.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Time, named_enum, text};

named_enum! {
    Channel {
        Stdout = "stdout",
        Stderr = "stderr",
        /// Both streams of the commands that `sq.run` runs.
        Commands = "commands",
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Printed {
    pub stdout: Stream,
    pub stderr: Stream,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Stream {
    pub text: String,
    pub truncated: bool,
    /// Of all that was printed, kept or not.
    pub length: usize,
}

impl Printed {
    pub fn is_full(&self, channel: Channel) -> bool {
        if channel == Channel::Stderr { self.stderr.truncated } else { self.stdout.truncated }
    }

    /// The offset of `text`, which has just been printed.
    pub fn count(&mut self, channel: Channel, text: &str) -> usize {
        let stream = if channel == Channel::Stderr { &mut self.stderr } else { &mut self.stdout };
        stream.length += text.len();
        stream.length - text.len()
    }

    /// Adds as much of `text` as fits in `most` bytes, and returns that with its offset. `None` once the channel is full.
    pub fn keep(&mut self, channel: Channel, text: &str, most: usize) -> Option<(usize, &str)> {
        let stream = if channel == Channel::Stderr { &mut self.stderr } else { &mut self.stdout };
        if stream.truncated {
            return None;
        }
        let offset = stream.text.len();
        stream.text.push_str(text);
        stream.truncated = text::cut(&mut stream.text, most);
        Some((offset, &stream.text[offset..]))
    }
}

/// How many bytes each channel has had. A replay prints the same text, so this tells what is new.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Extent(usize, usize, #[serde(default)] usize);

impl Extent {
    pub fn of(self, channel: Channel) -> usize {
        [self.0, self.1, self.2][channel as usize]
    }

    pub fn total(self) -> u64 {
        (self.0 + self.1 + self.2) as u64
    }

    /// The part of `text`, which starts at `offset`, that lies past this extent. The extent then covers it.
    pub fn advance<'t>(&mut self, channel: Channel, offset: usize, text: &'t str) -> &'t str {
        let known = match channel {
            Channel::Stdout => &mut self.0,
            Channel::Stderr => &mut self.1,
            Channel::Commands => &mut self.2,
        };
        let new = &text[text.ceil_char_boundary(known.saturating_sub(offset))..];
        *known = (*known).max(offset + text.len());
        new
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LogEntry {
    pub channel: Channel,
    pub text: String,
    pub at: Time,
    /// With this entry.
    pub extent: Extent,
}

/// What `sq.progress` was last told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Advance {
    pub done: f64,
    pub total: Option<f64>,
    pub text: Option<String>,
    /// Units a second, once some were done in this attempt.
    pub rate: Option<f64>,
    pub seconds_left: Option<f64>,
}

impl fmt::Display for Advance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.done)?;
        self.total.iter().try_for_each(|total| write!(f, "/{total}"))?;
        self.rate.iter().try_for_each(|rate| write!(f, ", {rate:.1}/s"))?;
        if let Some(left) = self.seconds_left.and_then(|left| Duration::try_from_secs_f64(left.ceil()).ok()) {
            write!(f, ", {} left", humantime::format_duration(left))?;
        }
        self.text.iter().try_for_each(|text| write!(f, ", {text}"))
    }
}
