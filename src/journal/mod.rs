//! The journal of one stream, with no store, clock or thread: which calls are recorded, which are under way, what must
//! be committed next, and in which order outcomes reach the program.
//!
//! A replay takes the path of the run that it replays. A program's next request depends only on its code, its input,
//! and the outcomes that it has had, in their order. The journal holds each outcome, and the turn in which each
//! overlapping one was delivered; and a turn is committed no later than any request that follows it. So whatever was
//! committed is asked for again, in the same place.

mod by_content;
mod holding;
mod inheritance;
mod matching;
mod passing_on;
mod sequels;
#[cfg(test)]
mod tests;
mod totals;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use self::{inheritance::ReadInherited, matching::Unclaimed};
pub use self::{
    inheritance::{Failures, Inheritance, Lineage, LostCall, as_head_start},
    passing_on::{Candidate, StreamId, pass_on},
    totals::Totals,
};
use crate::domain::{
    CallId, OrderId, Payload, Result, TaskId, Time,
    call::{Call, CallEvent, CallKind, CallStatus, Notes, Place, Progress, Request, Screening, Stamp, Terms},
    safety::Safety,
    text,
};

/// Whose journal it is.
#[derive(Clone)]
pub struct Owner {
    /// Keeps this journal's idempotency keys apart from all others'.
    pub key_scope: String,
    pub task_id: TaskId,
    pub stream: String,
    pub attempt: u32,
    pub worker_id: String,
}

/// How far a run has come. A checkpoint holds one.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cursor {
    pub position: u64,
    /// The `n` of the last `call-n`.
    pub numbered: u64,
    /// Calls as the limit counts them: each child of a batch, and no retry.
    pub charged: u64,
    /// How often overlapping calls have been delivered.
    pub turns: u64,
}

/// A call that has started, until it is delivered. It holds the call's position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket(u64);

impl Ticket {
    pub fn at(position: u64) -> Self {
        Self(position)
    }

    pub fn position(self) -> u64 {
        self.0
    }
}

/// The right to send one call once. Only the journal makes one, and for a call that reaches outside, only when its
/// intent is committed.
#[derive(Debug)]
pub struct Permit {
    ticket: Ticket,
    safety: Safety,
    key: String,
    is_repeat: bool,
    in_doubt_since: Option<Time>,
    rewinds_to: Option<u64>,
    replaces: Option<String>,
}

impl Permit {
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// The digest that a file must have for this write to replace it. An earlier sending may have done so.
    pub fn replaces(&self) -> Option<&str> {
        if self.is_repeat { None } else { self.replaces.as_deref() }
    }

    pub fn safety(&self) -> Safety {
        self.safety
    }

    /// Whether an earlier sending went unanswered.
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    /// When the first sending began whose effect nobody has ruled out.
    pub fn in_doubt_since(&self) -> Option<Time> {
        self.in_doubt_since
    }

    /// The length that a file goes back to before this call adds to it.
    pub fn rewinds_to(&self) -> Option<u64> {
        self.rewinds_to
    }

    /// For a replay-safe login that this call stands on.
    pub fn for_login(&self) -> Self {
        Self::without_effect(self.ticket, Safety::Repeatable)
    }

    fn without_effect(ticket: Ticket, safety: Safety) -> Self {
        Self {
            ticket,
            safety,
            key: String::new(),
            is_repeat: false,
            in_doubt_since: None,
            rewinds_to: None,
            replaces: None,
        }
    }

    /// The idempotency key, which is the same on every sending.
    pub fn key(&self) -> &str {
        &self.key
    }
}

pub fn idempotency_key(scope: &str, call: &Call) -> String {
    let Place { task_id, stream, position } = &call.place;
    call.notes
        .key
        .clone()
        .unwrap_or_else(|| text::sha256(text::to_json(&(scope, task_id, stream, position)))[..32].to_owned())
}

/// What the program is blocked on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Awaited {
    One(Ticket),
    /// Whichever of its overlapping calls finish.
    Any,
}

pub struct Delivery {
    pub ticket: Ticket,
    pub id: CallId,
    pub result: Payload,
    pub raises_cancellation: bool,
}

/// The run asked for something else than the journal has in that place.
#[derive(Debug)]
pub struct Departure {
    /// `None` is a gap.
    pub recorded: Option<Call>,
    pub asked: Call,
}

/// One commit.
pub struct Batch<'a> {
    pub stream: &'a str,
    /// The last position that the writer knows of. Another value means another copy is running.
    pub revision: u64,
    pub appended: Vec<&'a Call>,
    /// Calls that are there already, each with the status that it must still have.
    pub updated: Vec<(&'a Call, CallStatus)>,
    /// Tool calls to reserve against the order's budget.
    pub charge: u64,
}

struct Slot {
    call: Call,
    /// Its status in the store, once it is there.
    stored: Option<CallStatus>,
    unpaid: u64,
    /// What to go back to if the store refuses the commit that would pay for it.
    before_paying: Option<Progress>,
    is_delivered: bool,
}

pub struct Journal {
    owner: Owner,
    cursor: Cursor,
    /// The last position in the store.
    revision: u64,
    /// Recorded calls that the run has yet to ask for.
    ahead: VecDeque<Call>,
    /// Calls that are not yet both delivered and committed.
    slots: BTreeMap<Ticket, Slot>,
    changed: BTreeSet<Ticket>,
    /// Those that get a permit from the next commit.
    intended: Vec<Ticket>,
    /// Those that can be delivered, by their recorded turn.
    finished: BTreeSet<(Option<u64>, Ticket)>,
    /// Of those with no turn yet, the reused ones by the turn that they had before.
    in_earlier_order: BTreeSet<(u64, Ticket)>,
    inheritance: Inheritance,
    /// Where requests are matched by content: the recorded calls that none has taken, and those that were never sent.
    unclaimed: Unclaimed,
    unsent: Unclaimed,
}

impl Journal {
    pub fn new(owner: Owner, revision: u64) -> Self {
        Self {
            owner,
            cursor: Cursor::default(),
            revision,
            ahead: VecDeque::new(),
            slots: BTreeMap::new(),
            changed: BTreeSet::new(),
            intended: Vec::new(),
            finished: BTreeSet::new(),
            in_earlier_order: BTreeSet::new(),
            inheritance: Inheritance::default(),
            unclaimed: Unclaimed::default(),
            unsent: Unclaimed::default(),
        }
    }

    pub fn inherit(&mut self, inheritance: Inheritance) {
        self.inheritance = inheritance;
    }

    /// Goes on from a checkpoint.
    pub fn skip_to(&mut self, cursor: Cursor) {
        self.cursor = cursor;
    }

    /// Takes up a stored call that was claimed, or was under way when the checkpoint was made.
    pub fn take_up(&mut self, call: Call) -> Ticket {
        let ticket = Ticket(call.place.position);
        let stored = Some(call.status());
        self.slots.insert(ticket, Slot { call, stored, unpaid: 0, before_paying: None, is_delivered: false });
        self.note_if_finished(ticket);
        ticket
    }

    pub fn stream(&self) -> &str {
        &self.owner.stream
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn is_replaying(&self) -> bool {
        self.cursor.position < self.revision
    }

    /// Whether the program has had all that it had before, so that what comes next is not yet decided.
    pub fn is_caught_up(&self) -> bool {
        !self.is_replaying() && !self.has_recorded_waiting() && self.unclaimed.first_effect().is_none()
    }

    pub fn undelivered(&self) -> Vec<Ticket> {
        self.slots.iter().filter(|(_, slot)| !slot.is_delivered).map(|(ticket, _)| *ticket).collect()
    }

    /// Whether the next request needs records that have not been handed to `read_ahead`.
    pub fn lacks_records(&self) -> bool {
        self.is_replaying() && self.ahead.is_empty()
    }

    /// Takes the recorded calls that follow the cursor.
    pub fn read_ahead(&mut self, recorded: Vec<Call>) {
        self.ahead = recorded.into();
    }

    /// Finds the request in the record, or else makes a new call of it.
    pub fn start(&mut self, request: Request, id: Option<CallId>, now: Time) -> Result<Ticket, Box<Departure>> {
        let was_recorded = self.is_replaying();
        let ticket = self.advance(&request);
        let mut call = self.new_call(request, id, now);
        let mut stored = None;
        if was_recorded {
            match self.ahead.pop_front() {
                Some(recorded) if recorded.request.asks_the_same_as(&call.request) => call = recorded,
                recorded => return Err(Departure { recorded, asked: call }.into()),
            }
            stored = Some(call.status());
        }
        self.slots.insert(ticket, Slot { call, stored, unpaid: 0, before_paying: None, is_delivered: false });
        self.note_if_finished(ticket);
        Ok(ticket)
    }

    /// Fills a new call in from a fork's inheritance, if that has it.
    pub fn answer_from_lineage(&mut self, ticket: Ticket, read: ReadInherited) -> Result<()> {
        let slot = self.slots.get_mut(&ticket).expect("the call has just started");
        if slot.stored.is_none() && self.inheritance.answer(&mut slot.call, read)? {
            self.changed.insert(ticket);
            self.note_if_finished(ticket);
        }
        self.inheritance.sequels.note_start(&self.slots[&ticket].call);
        Ok(())
    }

    fn advance(&mut self, request: &Request) -> Ticket {
        self.cursor.position += 1;
        self.cursor.numbered += u64::from(request.is_numbered());
        self.cursor.charged += request.charge;
        Ticket(self.cursor.position)
    }

    fn new_call(&self, request: Request, id: Option<CallId>, now: Time) -> Call {
        let Owner { task_id, stream, .. } = &self.owner;
        let Cursor { position, numbered, .. } = self.cursor;
        let id = id.unwrap_or_else(|| match request.is_numbered() {
            true => format!("{stream}/call-{numbered}").into(),
            false => format!("{stream}/{}-{position}", request.kind).into(),
        });
        // Until admission says otherwise, anything that can be sent is unsafe.
        let safety = if request.is_of_the_moment() { Safety::Local } else { Safety::Once };
        Call {
            id,
            place: Place { task_id: task_id.clone(), stream: stream.clone(), position },
            request,
            progress: Progress::new(safety, self.stamp(now)),
            terms: Terms::default(),
            notes: Notes::default(),
        }
    }

    fn stamp(&self, at: Time) -> Stamp {
        Stamp { attempt: self.owner.attempt, worker_id: self.owner.worker_id.clone(), at }
    }

    pub fn call(&self, ticket: Ticket) -> &Call {
        &self.slots[&ticket].call
    }

    /// The position of the inherited effect that holds a fork's new call back.
    pub fn inherited_holder(&self, call: &Call) -> Option<u64> {
        self.inheritance.holder(call)
    }

    pub fn skipped_effect(&self) -> Option<u64> {
        self.inheritance.skipped_effect()
    }

    pub fn is_retried(&self, call: &Call) -> bool {
        self.inheritance.is_retried(call)
    }

    pub fn unused_writes(&self, path: &str) -> Vec<u64> {
        self.inheritance.unused_writes(path)
    }

    /// The positions of the inherited reads that would still show a file as it was before the parent wrote it.
    pub fn unused_reads(&self, path: &str) -> Vec<u64> {
        self.inheritance.unused_reads(path)
    }

    /// Notes that a write undoes inherited ones, which can then answer no request.
    pub fn undo(&mut self, ticket: Ticket, positions: Vec<u64>, rewinds_to: Option<u64>) {
        self.inheritance.forget(&positions);
        let notes = self.notes(ticket);
        notes.undoes = positions;
        notes.rewinds_to = rewinds_to;
    }

    pub fn is_stored(&self, ticket: Ticket) -> bool {
        self.slots[&ticket].stored.is_some()
    }

    pub fn set_terms(&mut self, ticket: Ticket, terms: Terms) {
        self.change(ticket).call.terms = terms;
    }

    pub fn notes(&mut self, ticket: Ticket) -> &mut Notes {
        &mut self.change(ticket).call.notes
    }

    fn change(&mut self, ticket: Ticket) -> &mut Slot {
        self.changed.insert(ticket);
        self.slots.get_mut(&ticket).expect("a ticket is not used after its delivery")
    }

    pub fn apply(&mut self, ticket: Ticket, event: CallEvent) -> Result<()> {
        let is_paid_for =
            matches!(event, CallEvent::Send { .. } | CallEvent::HandOver { .. } | CallEvent::Resolve { .. });
        let slot = self.change(ticket);
        let before = is_paid_for.then(|| slot.call.progress.clone());
        slot.call.progress.apply(event)?;
        if let Some(before) = before {
            slot.unpaid += slot.call.request.charge;
            slot.before_paying.get_or_insert(before);
        }
        self.note_if_finished(ticket);
        Ok(())
    }

    fn note_if_finished(&mut self, ticket: Ticket) {
        let call = &self.slots[&ticket].call;
        let Some(outcome) = call.outcome().filter(|outcome| outcome.screening == Screening::Passed) else { return };
        self.finished.insert((outcome.turn, ticket));
        if let (None, Some(earlier)) = (outcome.turn, call.notes.earlier_turn) {
            self.in_earlier_order.insert((earlier, ticket));
        }
    }

    /// Records the intent to send a call. Its permit comes from the next commit.
    pub fn intend(&mut self, ticket: Ticket, safety: Safety, now: Time) -> Result<()> {
        self.apply(ticket, CallEvent::Send { safety, stamp: self.stamp(now) })?;
        self.intended.push(ticket);
        Ok(())
    }

    /// The key of a call's child, and whether an earlier order of the lineage may have started it.
    pub fn child_key(&self, ticket: Ticket) -> (String, bool) {
        let call = self.call(ticket);
        (idempotency_key(&self.owner.key_scope, call), call.notes.key.is_some())
    }

    /// The next commit must make the child, or take it over.
    pub fn hand_over(&mut self, ticket: Ticket, parent: OrderId, key: String, now: Time) -> Result<()> {
        self.notes(ticket).key = Some(key);
        self.apply(ticket, CallEvent::HandOver { parent, stamp: self.stamp(now) })
    }

    pub fn has_unclaimed_children(&self) -> bool {
        self.inheritance.has_unclaimed_children()
    }

    /// The permit for a call that is free and has no effect. Its intent shares the commit of its outcome.
    pub fn permit_locally(&mut self, ticket: Ticket, now: Time) -> Result<Permit> {
        self.apply(ticket, CallEvent::Send { safety: Safety::Local, stamp: self.stamp(now) })?;
        Ok(Permit::without_effect(ticket, Safety::Local))
    }

    pub fn uncommitted(&self) -> usize {
        self.changed.len()
    }

    pub fn has_intents(&self) -> bool {
        !self.intended.is_empty()
    }

    /// Sent calls of which this journal knows more than the store does. That knowledge exists nowhere else.
    pub fn uncommitted_fates(&self) -> impl Iterator<Item = &Call> {
        let changed = self.changed.iter().map(|ticket| &self.slots[ticket]);
        changed
            .filter(|slot| slot.stored == Some(CallStatus::Intent) && slot.call.status() != CallStatus::Intent)
            .map(|slot| &slot.call)
    }

    /// Hands `write` all that has changed, to commit as one. If it succeeds, the intended calls may be sent.
    pub fn commit(&mut self, write: impl FnOnce(&Batch) -> Result<()>) -> Result<Vec<Permit>> {
        // The stream has no gaps, so a new call goes with any that comes after it.
        let last = self.changed.last().map_or(0, |ticket| ticket.0).max(self.revision);
        let new = self.slots.range(Ticket(self.revision + 1)..Ticket(last + 1));
        self.changed.extend(new.map(|(ticket, _)| *ticket));
        let mut batch = Batch {
            stream: &self.owner.stream,
            revision: self.revision,
            appended: Vec::new(),
            updated: Vec::new(),
            charge: 0,
        };
        for slot in self.changed.iter().map(|ticket| &self.slots[ticket]) {
            batch.charge += slot.unpaid;
            match slot.stored {
                Some(status) => batch.updated.push((&slot.call, status)),
                None => batch.appended.push(&slot.call),
            }
        }
        write(&batch)?;
        self.revision = last;
        for ticket in std::mem::take(&mut self.changed) {
            let slot = self.slots.get_mut(&ticket).expect("a changed call has a slot");
            slot.stored = Some(slot.call.status());
            slot.unpaid = 0;
            slot.before_paying = None;
            if slot.is_delivered {
                self.slots.remove(&ticket);
            }
        }
        Ok(std::mem::take(&mut self.intended).into_iter().map(|ticket| self.permit(ticket)).collect())
    }

    fn permit(&self, ticket: Ticket) -> Permit {
        let key = idempotency_key(&self.owner.key_scope, self.call(ticket));
        let progress = &self.call(ticket).progress;
        Permit {
            ticket,
            safety: progress.safety(),
            key,
            is_repeat: progress.lost_a_sending(),
            in_doubt_since: progress.in_doubt_since(),
            rewinds_to: self.call(ticket).notes.rewinds_to,
            replaces: self.call(ticket).terms.replaces.clone(),
        }
    }

    /// For a run that stops: takes back what was neither committed nor seen, so that the rest can be committed.
    pub fn withdraw(&mut self) {
        self.intended.clear();
        for slot in self.slots.values_mut() {
            if let Some(before) = slot.before_paying.take() {
                slot.call.progress = before;
                slot.unpaid = 0;
            }
        }
        while let Some(last) = self.slots.last_entry()
            && last.get().stored.is_none()
            && last.get().call.status() == CallStatus::Retry
        {
            self.changed.remove(&last.remove_entry().0);
        }
    }

    /// The calls that the program gets next, if any can be delivered. A recorded turn comes before any new one.
    pub fn choose(&mut self, awaited: Awaited) -> Result<Vec<Ticket>> {
        if let Awaited::One(ticket) = awaited {
            let turn = self.call(ticket).outcome().and_then(|outcome| outcome.turn);
            return Ok(Vec::from_iter(self.finished.remove(&(turn, ticket)).then_some(ticket)));
        }
        let turn = self.cursor.turns + 1;
        let mut chosen = self.in_turn(Some(turn));
        if chosen.is_empty() {
            chosen = self.next_turn();
            for ticket in &chosen {
                self.finished.remove(&(None, *ticket));
                self.apply(*ticket, CallEvent::Deliver { turn })?;
            }
        }
        for ticket in &chosen {
            self.finished.remove(&(Some(turn), *ticket));
        }
        self.cursor.turns += u64::from(!chosen.is_empty());
        Ok(chosen)
    }

    fn in_turn(&self, turn: Option<u64>) -> Vec<Ticket> {
        self.finished.range((turn, Ticket(0))..=(turn, Ticket(u64::MAX))).map(|(_, ticket)| *ticket).collect()
    }

    /// Of the calls that have no turn yet. A fork gets those that it reuses as its parent did, and so takes the same path.
    fn next_turn(&mut self) -> Vec<Ticket> {
        while let Some((earlier, _)) = self.in_earlier_order.first().copied() {
            let together = self.in_earlier_order.extract_if(..=(earlier, Ticket(u64::MAX)), |_| true);
            let mut tickets: Vec<_> = together.map(|(_, ticket)| ticket).collect();
            tickets.retain(|ticket| self.finished.contains(&(None, *ticket)));
            if !tickets.is_empty() {
                return self.one_sequel_at_most(tickets);
            }
        }
        self.one_sequel_at_most(self.in_turn(None))
    }

    fn one_sequel_at_most(&self, tickets: Vec<Ticket>) -> Vec<Ticket> {
        let (mut alone, together): (Vec<_>, Vec<_>) =
            tickets.into_iter().partition(|ticket| self.inheritance.needs_own_turn(self.call(*ticket)));
        alone.truncate(1);
        if together.is_empty() { alone } else { together }
    }

    /// Whether the program must not see this outcome before a commit. Nothing outside knows of a reading, and an
    /// inherited outcome is on disk already, so those can go with whatever is committed next.
    pub fn needs_commit(&self, ticket: Ticket) -> bool {
        let call = self.call(ticket);
        self.changed.contains(&ticket) && call.request.kind != CallKind::Reading && call.reused_from().is_none()
    }

    /// Gives up a chosen call's outcome, and with it the ticket.
    pub fn deliver(&mut self, ticket: Ticket) -> Delivery {
        assert!(!self.needs_commit(ticket), "an outcome is committed before it is delivered");
        let call = &self.slots[&ticket].call;
        self.inheritance.sequels.note_delivery(call);
        let result = call.outcome().expect("a chosen call is done").result.clone();
        let delivery =
            Delivery { ticket, id: call.id.clone(), result, raises_cancellation: call.notes.raises_cancellation };
        if self.changed.contains(&ticket) {
            let slot = self.change(ticket);
            slot.is_delivered = true;
            slot.before_paying = None;
        } else {
            self.slots.remove(&ticket);
        }
        delivery
    }
}
