//! Whoever follows a run as it happens.

use std::sync::{Arc, LazyLock};

use crate::domain::{
    call::Call,
    log::{Advance, Channel},
};

pub trait Spectator: Send + Sync {
    fn call_begins(&self, _done: u64, _call: &Call) {}

    fn advanced(&self, _advance: &Advance) {}

    /// `text` starts at `offset` of its channel. Earlier attempts printed all up to `logged`.
    fn printed(&self, _channel: Channel, _offset: usize, _text: &str, _logged: usize) {}

    /// A script's output as it is. It `is_new` unless an earlier attempt wrote it.
    fn wrote(&self, _channel: Channel, _bytes: &[u8], _is_new: bool) {}

    fn command_wrote(&self, _text: &str) {}

    /// Whether a script's output goes to a pipe or a file, for which Python holds it back until there is plenty.
    fn takes_output_in_bulk(&self) -> bool {
        false
    }

    /// Whether a script may read this process's standard input, and ask at its terminal.
    fn lends_console(&self) -> bool {
        false
    }
}

struct Nobody;

impl Spectator for Nobody {}

pub static NOBODY: LazyLock<Arc<dyn Spectator>> = LazyLock::new(|| Arc::new(Nobody));
