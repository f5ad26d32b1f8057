//! What commands have for their driver besides their outcomes.

use std::sync::Mutex;

use crate::{
    journal::Ticket,
    os::{self, keeper::Keeper},
};

#[derive(Default)]
pub struct Aside {
    /// Output that has yet to be shown and logged.
    output: Mutex<String>,
    /// Those of commands that have ended. What one left running dies with us until its outcome is committed, since a
    /// person would be asked about it.
    keepers: Mutex<Vec<(Ticket, Keeper)>>,
}

impl Aside {
    pub fn add_output(&self, text: &str) {
        os::lock(&self.output).push_str(text);
    }

    pub fn take_output(&self) -> String {
        std::mem::take(&mut os::lock(&self.output))
    }

    pub fn hold(&self, ticket: Ticket, keeper: Keeper) {
        os::lock(&self.keepers).push((ticket, keeper));
    }

    pub fn release(&self, is_committed: impl Fn(Ticket) -> bool) {
        for (_, mut keeper) in os::lock(&self.keepers).extract_if(.., |(ticket, _)| is_committed(*ticket)) {
            keeper.release();
        }
    }
}
