//! The driver for an engine whose program goes on while its calls are under way, and asks in no fixed order.

use std::{sync::Arc, time::Duration};

use super::{Driver, Watched, describe};
use crate::{
    domain::{
        Cause, Code, EngineRemedy, Error, Payload, Result,
        call::{Call, Request, Terms},
        safety::Safety,
        tool_result::AsRead,
    },
    journal::{Awaited, Delivery, Permit, Ticket},
    os,
    store::LASTING_ACCEPTANCE,
};

/// What a program's engine has done or seen for itself.
pub struct Record {
    pub request: Request,
    pub safety: Safety,
    pub result: Payload,
    /// The file whose content the program was given.
    pub shown: Option<String>,
    pub changes: Vec<String>,
}

/// Begins the fingerprint under which a person says that the calls of a line are the recorded ones.
fn same_calls_at(request: &Request) -> String {
    format!("{LASTING_ACCEPTANCE}same:{}:", request.site())
}

impl Driver<'_> {
    /// `wake` is called from another thread whenever `poll` has a reply to take in.
    pub fn wake_by(&mut self, wake: Arc<dyn Fn() + Send + Sync>) {
        self.flights.wake = Some(wake);
    }

    /// The recorded call that answers a request, if there is one.
    pub fn claim(&mut self, request: &Request) -> Result<Option<Ticket>> {
        let accepted = self.held.claimed.task.accepted_drift.iter();
        let same_up_to = accepted.filter_map(|word| word.strip_prefix(&same_calls_at(request))?.parse().ok()).max();
        let Some(position) = self.journal.claim(request, same_up_to) else { return Ok(None) };
        let mut call = self.recorded_at(position)?;
        // One that is still to be sent goes as it is declared now.
        if call.outcome().is_none() {
            call.request.arguments.clone_from(&request.arguments);
        }
        Ok(Some(self.journal.take_up(call)))
    }

    pub(super) fn recorded_at(&self, position: u64) -> Result<Call> {
        let lease = &self.held.claimed.lease;
        let stream = self.journal.stream();
        let found = self.held.store.calls_after(&lease.order_id, &lease.task_id, stream, position - 1, 1)?.pop();
        found.filter(|call| call.place.position == position).ok_or_else(|| Error::damaged("the journal lacks a call"))
    }

    /// One round of `deliver` that waits for nothing. `is_stuck` says that the program can do no more by itself.
    pub fn poll(&mut self, is_stuck: bool) -> Result<Vec<Delivery>> {
        self.land_replies()?;
        self.hear_of_children()?;
        let is_awaiting = self.is_cancellable(Awaited::Any) && !self.journal.undelivered().is_empty();
        if is_awaiting {
            self.cancel_if_due(Awaited::Any)?;
        }
        self.end_due_sleeps()?;
        self.intend_queued()?;
        let mut chosen = self.journal.choose_recorded(is_stuck);
        chosen.extend(self.journal.choose(Awaited::Any)?);
        let mut permits = Vec::new();
        if self.must_commit(&chosen) {
            permits = self.commit()?;
        }
        if !permits.is_empty() && self.is_cancellable(Awaited::Any) && !permits.iter().any(Permit::is_repeat) {
            self.take_back(permits)?;
        } else {
            permits.into_iter().for_each(|permit| self.launch(permit));
        }
        Ok(chosen.into_iter().map(|ticket| self.journal.deliver(ticket)).collect())
    }

    /// For a run that stops: takes in the replies that have come, and says whether more are to come.
    pub fn has_calls_in_flight(&mut self) -> bool {
        // The run has its reason to stop. What else stands in its way is recorded, and met when it goes on.
        while self.land_replies().is_err() {}
        !self.flights.is_idle()
    }

    pub fn is_idle(&self) -> bool {
        self.flights.is_idle()
    }

    /// How long `poll` has nothing to do, unless it is woken.
    pub fn quiet_for(&mut self) -> Result<Option<Duration>> {
        self.until_next_look()
    }

    pub fn record(&mut self, Record { request, safety, result, shown, changes }: Record) -> Result<()> {
        let ticket = self.journal.record(request, safety, result, os::now())?;
        let terms = Terms { changes, ..Terms::default() };
        if let Watched::Reads(reads) = &mut self.watched {
            reads.note_changes(&terms);
        }
        self.journal.set_terms(ticket, terms);
        // The script opens the file only after this look.
        self.note_shown(ticket, Vec::from_iter(shown), &AsRead::default());
        self.latest_record = Some(ticket);
        Ok(())
    }

    /// Keeps the workspace as the program's own writes have left it, with the record that was just made.
    pub fn note_own_writes(&mut self) -> Result<()> {
        let ticket = self.latest_record.take().expect("a record was just made");
        self.capture_tree(ticket)?;
        self.note_workspace(ticket)
    }

    /// Whether the hold rule keeps a new effect from being made.
    pub fn holds_effects(&self) -> bool {
        self.journal.holding_effect(None).is_some() && !self.held.claimed.task.sends_new_effects
    }

    /// The block for the first call that is held back, if one is. It is for a program that has stopped making progress.
    pub fn held_back(&self) -> Result<Option<Error>> {
        let Some(ticket) = self.flights.first_queued() else { return Ok(None) };
        if let Some(block) = self.held_by_lineage()? {
            return Ok(Some(block));
        }
        let call = self.journal.call(ticket);
        self.is_held(ticket).then(|| self.departs_with(&call.request, &describe(call))).transpose()
    }

    /// The block for a new effect, `shown` in these words, while a recorded one is unclaimed.
    pub fn departs_with(&self, request: &Request, shown: &str) -> Result<Error> {
        let recorded = self.recorded_at(self.journal.holding_effect(Some(request)).expect("an effect holds it"))?;
        let message = format!(
            "the script would make a new call, and has not come to one that it made before:\n  before  {}  {}\n  now     {}  {shown}{}",
            line_of(&recorded.request),
            describe(&recorded),
            line_of(request),
            super::repeats::first_difference(&recorded.request.arguments, &request.arguments),
        );
        let fingerprint = format!("{}{}", same_calls_at(request), self.journal.revision());
        Ok(Error::new(Code::Drift, message)
            .because(Cause::Drift { fingerprint, changed_paths: Vec::new() })
            .remedy(EngineRemedy::SameOrNewCall(self.held.claimed.order.id.clone())))
    }

    /// Refuses a run that ends without an effect that it made before.
    pub fn require_effects_claimed(&self) -> Result<()> {
        if !self.holds_effects() {
            return Ok(());
        }
        let Some(position) = self.journal.holding_effect(None) else { return Ok(()) };
        let recorded = self.recorded_at(position)?;
        let message = format!(
            "the script has ended, and has not come to a call that it made before:\n  before  {}  {}",
            line_of(&recorded.request),
            describe(&recorded)
        );
        Err(Error::new(Code::Drift, message).remedy(EngineRemedy::FindMissingCall(self.held.claimed.order.id.clone())))
    }
}

pub fn line_of(request: &Request) -> String {
    match &request.file {
        Some(file) => format!("{file}:{}", request.line),
        None => format!("line {}", request.line),
    }
}
