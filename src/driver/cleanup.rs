//! A person's word to a run: pause, or cancel and clean up.
//!
//! A cancellation is a mark on the calls that the program awaits, all committed together before the program sees any.
//! So a replay raises it at the same places, and it is raised only once.

use super::{Driver, HeldTask, Purpose, tool_calls::denial};
use crate::{
    domain::{
        Cause, Code, Error, Payload, Result,
        call::{CallEvent, CallKind, CallStatus},
        order::Directive,
    },
    journal::{Awaited, Delivery, Permit, Ticket},
};

#[derive(PartialEq)]
pub(super) enum Cleanup {
    NotAsked,
    Due,
    Raised,
}

impl Cleanup {
    pub fn at_claim(held: HeldTask, stream: &str, purpose: Purpose) -> Result<Self> {
        let order = &held.claimed.order;
        if order.cancelling.is_none() || purpose != Purpose::Task {
            return Ok(Self::NotAsked);
        }
        for call in held.store.each_outline(&order.id, &held.claimed.task.id, stream, 0) {
            if call?.notes.raises_cancellation {
                return Ok(Self::Raised);
            }
        }
        Ok(Self::Due)
    }
}

impl Delivery {
    pub fn unless_cancelled(self) -> Result<Self> {
        if self.raises_cancellation {
            return Err(Error::new(Code::Cancelled, "the order was cancelled").because(Cause::Cleanup));
        }
        Ok(self)
    }
}

impl Driver<'_> {
    pub(super) fn heed(&mut self, directive: Directive) {
        match directive {
            Directive::Pause => self.held.stop.request(Error::paused(&self.held.claimed.order.id)),
            Directive::CleanUp if self.cleanup == Cleanup::NotAsked && self.purpose == Purpose::Task => {
                self.cleanup = Cleanup::Due
            }
            Directive::CleanUp | Directive::GoOn => {}
        }
    }

    /// Whether the program would hear of its cancellation here, if what it awaits had not been sent.
    pub(super) fn is_cancellable(&self, awaited: Awaited) -> bool {
        let can_raise = |ticket| {
            let request = &self.journal.call(ticket).request;
            // The program's `write` has long returned.
            !matches!(request.kind, CallKind::Reading | CallKind::Function) && !request.writes_a_file()
        };
        self.cleanup == Cleanup::Due
            && self.journal.is_caught_up()
            && match awaited {
                Awaited::One(ticket) => can_raise(ticket) && !self.is_answered(ticket),
                Awaited::Any => true,
            }
    }

    /// A call that the program awaits alone gets its answer if it was sent, and the next call raises. Overlapping calls
    /// all raise, so that every coroutine hears of it; those that were sent finish first.
    pub fn cancel_if_due(&mut self, awaited: Awaited) -> Result<()> {
        if !self.is_cancellable(awaited) || matches!(awaited, Awaited::One(ticket) if !self.is_unsent(ticket)) {
            return Ok(());
        }
        self.cleanup = Cleanup::Raised;
        for ticket in self.journal.undelivered() {
            self.journal.notes(ticket).raises_cancellation = true;
            if self.is_unsent(ticket) {
                self.flights.forget(ticket);
                self.waits.forget(ticket);
                self.children.forget(ticket);
                let result = match self.journal.call(ticket).request.kind {
                    CallKind::Tool => Payload::of(&denial("the order was cancelled".into())),
                    CallKind::Parallel => Payload::of(&[(); 0]),
                    _ => Payload::default(),
                };
                self.resolve(ticket, result)?;
            }
        }
        Ok(())
    }

    fn is_unsent(&self, ticket: Ticket) -> bool {
        matches!(self.journal.call(ticket).status(), CallStatus::Retry | CallStatus::Parked)
    }

    /// For intents whose own commit brought the news.
    pub(super) fn take_back(&mut self, permits: Vec<Permit>) -> Result<()> {
        for permit in permits {
            self.journal.apply(permit.ticket(), CallEvent::NotSent)?;
            self.flights.enqueue(permit.ticket());
        }
        Ok(())
    }
}
