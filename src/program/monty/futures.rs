//! Calls that overlap. Monty runs its coroutines until all are blocked, and the journal says which go on next.

use std::collections::HashSet;

use super::calls::MontyHost;
use crate::{
    domain::{Result, raise::Answer},
    journal::Awaited,
    program::host::Presentation,
    sandbox::{FutureId, Session},
};

impl MontyHost<'_, '_> {
    /// Goes on with the calls that were under way at the checkpoint.
    pub fn take_up_futures(&mut self) -> Result<()> {
        self.suspended.futures.keys().try_for_each(|ticket| self.host.driver.take_up(*ticket))
    }

    pub(super) fn resolve_futures(
        &mut self,
        session: &mut Session,
        awaited: &[FutureId],
    ) -> Result<Vec<(FutureId, Answer)>> {
        self.log(session);
        if !self.host.driver.journal.is_replaying() {
            self.checkpoint_if_due(session, self.host.driver.journal.cursor())?;
        }
        let awaited: HashSet<_> = awaited.iter().collect();
        let mut answers = Vec::new();
        // A coroutine that Monty has dropped leaves a call that nobody awaits.
        while answers.is_empty() {
            for delivery in self.host.driver.deliver(Awaited::Any, None)? {
                let Some(future) = self.suspended.futures.remove(&delivery.ticket) else { continue };
                if awaited.contains(&future.id) {
                    let presentation =
                        if future.is_sleep { Presentation::AsRecorded } else { Presentation::ForLibrary };
                    answers.push((future.id, self.host.answer(presentation, &delivery)?));
                }
            }
        }
        Ok(answers)
    }
}
