//! What a program prints.

use serde::{Deserialize, Serialize};

use super::{Time, named_enum};

named_enum! {
    Channel { Stdout = "stdout", Stderr = "stderr" }
}

/// How many bytes each channel has had. A replay prints the same text, so this tells what is new.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Extent([usize; 2]);

impl Extent {
    pub fn of(self, channel: Channel) -> usize {
        self.0[channel as usize]
    }

    pub fn total(self) -> u64 {
        (self.0[0] + self.0[1]) as u64
    }

    /// The part of `text`, which starts at `offset`, that lies past this extent. The extent then covers it.
    pub fn advance<'t>(&mut self, channel: Channel, offset: usize, text: &'t str) -> &'t str {
        let known = &mut self.0[channel as usize];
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
