//! A journal whose program does not ask in the same order twice, so that its requests are matched by their content.

use super::{Journal, Slot, Ticket};
use crate::domain::{
    Payload, Result, Time,
    call::{Call, CallEvent, CallStatus, Request, Screening},
    safety::Safety,
};

impl Journal {
    /// Takes in the stream's next call, without arguments and result, in place of replaying it in order.
    pub fn match_by_content(&mut self, call: &Call) {
        self.cursor.position = call.place.position;
        self.cursor.numbered += u64::from(call.request.is_numbered());
        self.cursor.charged += call.request.charge;
        self.cursor.turns = self.cursor.turns.max(call.outcome().and_then(|outcome| outcome.turn).unwrap_or(0));
        match &call.request.identity {
            None => {}
            Some(_) if call.status() == CallStatus::Retry && call.progress.sendings() == 0 => self.unsent.add(call),
            Some(_) => self.unclaimed.add(call),
        }
    }

    /// The position of the recorded call that answers a request. `same_up_to` is how far a person has said that the
    /// effects recorded at its line are the same calls, whatever their content.
    pub fn claim(&mut self, request: &Request, same_up_to: Option<u64>) -> Option<u64> {
        let found = self.unclaimed.claim(request);
        found.or_else(|| self.unclaimed.claim_at_site(request, same_up_to?)).or_else(|| self.unsent.claim(request))
    }

    /// The recorded effect that holds a new one back: the one that it most likely stands for.
    pub fn holding_effect(&self, request: Option<&Request>) -> Option<u64> {
        request.and_then(|request| self.unclaimed.effect_at_site(request)).or(self.unclaimed.first_effect())
    }

    /// Whether a fork has calls of its lineage left to reuse.
    pub fn has_inheritance(&self) -> bool {
        self.inheritance.has_unused_calls()
    }

    pub fn has_unclaimed(&self) -> bool {
        !self.unclaimed.is_empty()
    }

    /// The claimed calls of the next recorded turn. They wait for those of earlier turns to be asked for, unless the
    /// program is `stuck` without them.
    pub fn choose_recorded(&mut self, is_stuck: bool) -> Vec<Ticket> {
        let Some((Some(turn), _)) = self.finished.range((Some(0), Ticket(0))..).next().copied() else {
            return Vec::new();
        };
        if self.unclaimed.has_turn_before(turn) && !is_stuck {
            return Vec::new();
        }
        self.unclaimed.pass_turns_before(turn);
        let in_turn = (Some(turn), Ticket(0))..=(Some(turn), Ticket(u64::MAX));
        self.finished.extract_if(in_turn, |_| true).map(|(_, ticket)| ticket).collect()
    }

    /// Whether a recorded outcome waits for its turn.
    pub fn has_recorded_waiting(&self) -> bool {
        self.finished.last().is_some_and(|(turn, _)| turn.is_some())
    }

    /// Adds what the program's engine has done or seen for itself. It goes with the next commit, and answers no request.
    pub fn record(&mut self, request: Request, safety: Safety, result: Payload, now: Time) -> Result<Ticket> {
        let ticket = self.advance(&request);
        let mut call = self.new_call(request, None, now);
        call.progress.apply(CallEvent::Send { safety, stamp: self.stamp(now) })?;
        call.progress.apply(CallEvent::Answer { result, screening: Screening::Passed, at: now })?;
        let unpaid = call.request.charge;
        self.slots.insert(ticket, Slot { call, stored: None, unpaid, before_paying: None, is_delivered: true });
        self.changed.insert(ticket);
        Ok(ticket)
    }
}
