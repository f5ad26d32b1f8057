//! Calls that overlap. Monty runs its coroutines until all are blocked, and the journal says which go on next.

use std::collections::HashSet;

use serde_json::Value;

use super::{ProgramHost, library::answer_of};
use crate::{
    domain::Result,
    journal::{Awaited, Ticket},
    program::checkpoint::Future,
    sandbox::{Answer, FutureId, Raise, Session},
};

impl ProgramHost<'_> {
    /// Goes on with the calls that were under way at the checkpoint.
    pub fn take_up_futures(&mut self) -> Result<()> {
        self.memory.futures.keys().try_for_each(|ticket| self.driver.take_up(*ticket))
    }

    pub(super) fn add_future(&mut self, ticket: Ticket, future: Future) {
        self.memory.futures.insert(ticket, future);
    }

    pub(super) fn is_latest_future(&self, id: FutureId) -> bool {
        self.memory.futures.last_key_value().is_some_and(|(_, future)| future.id == id)
    }

    pub(super) fn resolve_futures(
        &mut self,
        session: &mut Session,
        awaited: &[FutureId],
    ) -> Result<Vec<(FutureId, Answer)>> {
        self.log(session);
        if !self.driver.journal.is_replaying() {
            self.checkpoint_if_due(session, self.driver.journal.cursor())?;
        }
        let awaited: HashSet<_> = awaited.iter().collect();
        let mut answers = Vec::new();
        // A coroutine that Monty has dropped leaves a call that nobody awaits.
        while answers.is_empty() {
            for delivery in self.driver.deliver(Awaited::Any, None)? {
                let Some(future) = self.memory.futures.remove(&delivery.ticket) else { continue };
                if awaited.contains(&future.id) {
                    let answer = match (delivery.raises_cancellation, future.is_sleep) {
                        (true, _) => Err(Raise::cancellation()),
                        (false, true) => Ok(Value::Null),
                        (false, false) => answer_of(&delivery)?,
                    };
                    answers.push((future.id, answer));
                }
            }
        }
        Ok(answers)
    }
}
