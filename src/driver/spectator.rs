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
}

struct Nobody;

impl Spectator for Nobody {}

pub static NOBODY: LazyLock<Arc<dyn Spectator>> = LazyLock::new(|| Arc::new(Nobody));
