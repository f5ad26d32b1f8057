//! Durable sleeps and signals, and what a run does when it can only wait.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use serde_json::json;

use super::{Driver, Purpose};
use crate::{
    domain::{
        Cause, Code, Error, Payload, Result, RunRemedy, Time,
        call::{ApprovalOutcome, CallEvent, CallKind, Request, SignalOutcome, Wait},
        error::WaitKind,
        text,
    },
    journal::{Awaited, Ticket},
    os,
};

/// A shorter sleep keeps its worker, since giving it up would cost more.
const WORTH_LEAVING: f64 = 2.0;
const LONGEST_SECONDS: f64 = 100.0 * 365.0 * 86_400.0;

#[derive(Default)]
pub(super) struct Waits {
    /// By the microsecond at which each ends.
    sleeps: BTreeSet<(u64, Ticket)>,
    /// Calls that only an approval or a signal moves on, each with what the run says when it leaves.
    for_outsiders: BTreeMap<Ticket, Error>,
    /// How far the store's clock is ahead of this machine's, once that has been asked.
    clock_offset: Option<f64>,
    looked_for_a_pause: Option<Instant>,
}

impl Waits {
    pub fn wake_at(&mut self, until: Time, ticket: Ticket) {
        self.sleeps.insert((microseconds(until), ticket));
    }

    pub fn forget(&mut self, ticket: Ticket) {
        self.sleeps.retain(|(_, sleeper)| *sleeper != ticket);
        self.for_outsiders.remove(&ticket);
    }

    pub fn add_for_outsider(&mut self, ticket: Ticket, wait: Error) {
        self.for_outsiders.insert(ticket, wait);
    }
}

pub fn sleep_request(seconds: f64) -> Request {
    Request::new(CallKind::Sleep, "sleep", json!({ "seconds": seconds.min(LONGEST_SECONDS) }))
}

pub fn signal_request(name: &str, timeout: Option<f64>) -> Request {
    let timeout = timeout.map(|seconds| seconds.min(LONGEST_SECONDS));
    Request::new(CallKind::Signal, "wait_for", json!({ "name": name, "timeout": timeout }))
}

fn microseconds(time: Time) -> u64 {
    (time.seconds() * 1e6).ceil() as u64
}

impl Driver<'_> {
    /// Whether the run can give up its worker, and be woken later.
    pub fn can_leave(&self) -> bool {
        self.purpose == Purpose::Rehearsal || (self.purpose == Purpose::Task && self.held.store.is_durable())
    }

    /// By the store's clock, which is the one that wakes a task.
    fn now(&mut self) -> Result<Time> {
        let offset = match self.waits.clock_offset {
            Some(offset) => offset,
            None => *self.waits.clock_offset.insert(self.held.store.now()? - os::now()),
        };
        Ok(os::now() + offset)
    }

    /// After a restart, only the remainder is slept.
    pub fn begin_sleep(&mut self, ticket: Ticket, seconds: f64) -> Result<()> {
        let until = match self.journal.call(ticket).progress.wait() {
            _ if self.is_answered(ticket) => return Ok(()),
            Some(Wait::Sleep { until }) => *until,
            _ => {
                let until = self.now()? + seconds.min(LONGEST_SECONDS);
                self.journal.apply(ticket, CallEvent::Park(Wait::Sleep { until }))?;
                until
            }
        };
        self.waits.wake_at(until, ticket);
        Ok(())
    }

    /// Has a tool call that failed wait before it is sent again.
    pub(super) fn postpone(&mut self, ticket: Ticket, seconds: f64, was_lost: bool) -> Result<()> {
        let until = self.now()? + seconds.min(LONGEST_SECONDS);
        self.journal.apply(ticket, CallEvent::Postpone { until, was_lost })?;
        self.waits.wake_at(until, ticket);
        Ok(())
    }

    /// `sq.approve`. A person's answer completes the call in the store.
    pub fn begin_approval(&mut self, ticket: Ticket, question: &str, timeout: Option<f64>) -> Result<()> {
        if self.is_answered(ticket) {
            return Ok(());
        }
        self.require_worth_asking(ticket)?;
        let now = self.held.store.now()?;
        let deadline = match self.journal.call(ticket).progress.wait() {
            Some(Wait::Approval { deadline, .. }) => *deadline,
            _ => {
                let deadline = timeout.map(|seconds| now + seconds.min(LONGEST_SECONDS));
                let rule = text::abbreviate(question.lines().next().unwrap_or(""), 200).into_owned();
                self.journal.apply(ticket, CallEvent::Park(Wait::Approval { rule, deadline }))?;
                deadline
            }
        };
        if deadline.is_some_and(|deadline| deadline <= now) {
            return self.resolve(ticket, Payload::of(&ApprovalOutcome::TimedOut));
        }
        let call = self.journal.call(ticket);
        let until = deadline.map_or(String::new(), |deadline| format!(" until {deadline}"));
        let wait = Error::new(
            Code::Waiting,
            format!("the program waits for an approval{until}: {}", text::abbreviate(question, 20_000)),
        )
        .because(Cause::Wait { kind: WaitKind::Approval, call: Some(call.id.clone()), wake_at: deadline })
        .remedy(RunRemedy::AllowOrDeny(call.address(&self.held.claimed.order.id)));
        self.waits.add_for_outsider(ticket, wait);
        Ok(())
    }

    pub fn begin_wait_for(&mut self, ticket: Ticket, name: &str, timeout: Option<f64>) -> Result<()> {
        if self.is_answered(ticket) {
            return Ok(());
        }
        let order_id = &self.held.claimed.order.id;
        let now = self.held.store.now()?;
        let parked = self.journal.call(ticket).progress.wait().cloned();
        let deadline = match parked {
            Some(Wait::Signal { deadline }) => deadline,
            _ => timeout.map(|seconds| now + seconds.min(LONGEST_SECONDS)),
        };
        if let Some((sequence, data)) = self.held.store.next_signal(order_id, name, deadline)? {
            self.extras.signals.push((name.to_owned(), sequence));
            return self.resolve(ticket, Payload::of(&SignalOutcome::Data(data)));
        }
        if deadline.is_some_and(|deadline| deadline <= now) {
            return self.resolve(ticket, Payload::of(&SignalOutcome::TimedOut(true)));
        }
        if parked.is_none() {
            self.journal.apply(ticket, CallEvent::Park(Wait::Signal { deadline }))?;
        }
        let until = deadline.map_or(String::new(), |deadline| format!(" until {deadline}"));
        let wait = Error::new(Code::Waiting, format!("the program waits for the signal `{name}`{until}"))
            .because(Cause::Wait {
                kind: WaitKind::Signal,
                call: Some(self.journal.call(ticket).id.clone()),
                wake_at: deadline,
            })
            .remedy(RunRemedy::SendSignal(order_id.clone(), name.to_owned()));
        self.waits.add_for_outsider(ticket, wait);
        Ok(())
    }

    /// A pause or a clean-up is otherwise heard of at a commit, and calls that wait for their turn make none.
    pub(super) fn heed_while_in_line(&mut self) -> Result<()> {
        if self.until_next_turn().is_none()
            || self.waits.looked_for_a_pause.is_some_and(|at| at.elapsed() < Duration::from_secs(1))
        {
            return Ok(());
        }
        self.waits.looked_for_a_pause = Some(Instant::now());
        self.heed(self.held.store.order(&self.held.claimed.order.id)?.directive());
        self.held.stop.check()
    }

    pub(super) fn end_due_sleeps(&mut self) -> Result<()> {
        while self.until_next_wake()? == Some(Duration::ZERO)
            && let Some((_, ticket)) = self.waits.sleeps.pop_first()
        {
            match self.journal.call(ticket).request.kind {
                CallKind::Tool => self.flights.enqueue(ticket),
                _ => self.resolve(ticket, Payload::of(&()))?,
            }
        }
        Ok(())
    }

    pub(super) fn until_next_wake(&mut self) -> Result<Option<Duration>> {
        let Some((end, _)) = self.waits.sleeps.first().copied() else { return Ok(None) };
        Ok(Some(Duration::from_micros(end.saturating_sub(microseconds(self.now()?)))))
    }

    /// The same, or less if there is something to ask the store or to hand over.
    pub(super) fn until_next_look(&mut self) -> Result<Option<Duration>> {
        let has_more = (self.flights.is_idle() && self.next_queued().is_some()).then_some(Duration::ZERO);
        Ok([self.until_next_wake()?, self.until_next_turn(), self.children.until_next_look(), has_more]
            .into_iter()
            .flatten()
            .min())
    }

    /// With nothing in flight: sleeps until the next wake, or leaves with the wait as its error.
    pub(super) fn wait_idly(&mut self, awaited: Awaited) -> Result<()> {
        if let Some(wait) = self.reason_to_leave(awaited, WORTH_LEAVING)? {
            return Err(wait);
        }
        let Some(nap) = self.until_next_look()? else {
            return Err(Error::new(Code::InterpreterCrashed, "the program awaits nothing that can finish"));
        };
        self.spare(nap);
        self.held.stop.sleep(nap)
    }

    /// A task's own sleep does not count towards the limit `seconds`.
    pub fn spare(&self, nap: Duration) {
        if self.purpose == Purpose::Task {
            self.held.stop.postpone(nap);
        }
    }

    /// The wait with which the run gives up its worker, unless it has a sleep that ends within `worth_leaving` seconds.
    pub fn reason_to_leave(&mut self, awaited: Awaited, worth_leaving: f64) -> Result<Option<Error>> {
        let has_own_process = self.tools.nursery.as_ref().is_some_and(|nursery| nursery.has_own_process());
        if self.next_queued().is_some()
            || self.until_next_turn().is_some()
            || self.children.are_worth_staying_for(has_own_process)
        {
            return Ok(None);
        }
        let is_awaited = |ticket: &Ticket| awaited == Awaited::Any || awaited == Awaited::One(*ticket);
        let outsider =
            self.waits.for_outsiders.iter().find(|(ticket, _)| is_awaited(ticket)).map(|(_, wait)| wait.clone());
        let outsider = outsider.or_else(|| self.wait_for_children());
        let Some((end, ticket)) = self.waits.sleeps.iter().find(|(_, ticket)| is_awaited(ticket)).copied() else {
            return Ok(outsider);
        };
        let until = Time::from_seconds(end as f64 / 1e6);
        if !self.can_leave() || until - self.now()? <= worth_leaving {
            return Ok(None);
        }
        let mut wait = outsider.unwrap_or_else(|| {
            Error::new(Code::Waiting, format!("the program sleeps until {until}"))
                .because(Cause::Wait {
                    kind: WaitKind::Sleep,
                    call: Some(self.journal.call(ticket).id.clone()),
                    wake_at: None,
                })
                .remedy(RunRemedy::WaitForSleep)
        });
        if let Some(Cause::Wait { wake_at, .. }) = wait.cause.as_deref_mut() {
            *wake_at = Some(until);
        }
        Ok(Some(wait))
    }

    /// Whether a call waits for a person, a signal or a child.
    pub fn awaits_outsider(&self) -> bool {
        !self.waits.for_outsiders.is_empty() || self.children.are_awaited()
    }
}
