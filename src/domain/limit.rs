//! What can be limited, and how each limit is written.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::named_enum;

named_enum! {
    Limit {
        Calls = "calls",
        Parallel = "parallel",
        Seconds = "seconds",
        ComputeSeconds = "compute_seconds",
        Memory = "memory",
        Checkpoint = "checkpoint",
        Payload = "payload",
        Text = "text",
        WorkspaceFiles = "workspace_files",
        WorkspaceBytes = "workspace_bytes",
        Turns = "turns",
    }
}

pub(super) const MIB: u64 = 1 << 20;
/// Far above any real use, and low enough that sums and deadlines cannot overflow.
const HIGHEST: u64 = 1 << 40;

impl Limit {
    fn counts_bytes(self) -> bool {
        matches!(self, Self::Memory | Self::Checkpoint | Self::Payload | Self::Text | Self::WorkspaceBytes)
    }

    pub(super) fn show(self, value: u64) -> String {
        if self.counts_bytes() && value.is_multiple_of(MIB) { format!("{}MiB", value / MIB) } else { value.to_string() }
    }

    pub fn parse_value(self, text: &str) -> Result<u64, String> {
        let value = if self.counts_bytes() { parse_size::parse_size(text).ok() } else { text.parse().ok() };
        let example = if self.counts_bytes() { "a size such as 64MiB" } else { "a whole number" };
        value
            .filter(|value| (1..=HIGHEST).contains(value))
            .ok_or_else(|| format!("the limit `{self}` takes {example}, from 1 to {HIGHEST}, not `{text}`"))
    }
}

/// A limit that was reached, with a value that has room.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct HigherLimit {
    pub limit: Limit,
    pub value: u64,
}

impl fmt::Display for HigherLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--limit {}={}", self.limit, self.limit.show(self.value))
    }
}
