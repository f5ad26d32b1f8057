//! A task's log: what its program prints, and the output of its commands.

use super::{Driver, Purpose};
use crate::{
    domain::{
        Result,
        log::{Channel, LogEntry},
    },
    os,
};

impl Driver<'_> {
    /// For a task that goes on.
    pub fn resume_log(&mut self) -> Result<()> {
        let claimed = self.held.claimed;
        self.logged = self.held.store.log_extent(&claimed.order.id, &claimed.task.id)?;
        Ok(())
    }

    /// Has the next commit keep what is new of `text`, which starts at `offset` of its channel.
    pub fn log(&mut self, channel: Channel, offset: usize, text: &str) {
        let new = self.logged.advance(channel, offset, text);
        if new.is_empty() {
            return;
        }
        let text = self.tools.masks.redacted(new);
        match self.extras.log.last_mut() {
            Some(last) if last.channel == channel => {
                last.text.push_str(&text);
                last.extent = self.logged;
            }
            _ => self.extras.log.push(LogEntry { channel, text, at: os::now(), extent: self.logged }),
        }
    }

    pub(super) fn show_output_of_commands(&mut self) {
        let output = self.tools.aside.take_output();
        if self.purpose == Purpose::Task && !output.is_empty() {
            self.held.spectator.command_wrote(&output);
            self.log(Channel::Commands, self.logged.of(Channel::Commands), &output);
        }
    }
}
