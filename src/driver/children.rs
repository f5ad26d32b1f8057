//! Calls that children answer: handing them over, and hearing how they ended.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Driver, describe};
use crate::{
    domain::{
        Cause, Code, Error, JobKey, OrderId, OrderRemedy, Payload, Result, RunRemedy,
        budget::Spend,
        call::Wait,
        error::WaitKind,
        family::ChildState,
        tool_result::{ToolErrorKind, ToolResult},
    },
    journal::Ticket,
    os,
    store::Handover,
    tools::sq_child::{Arguments, Wanted},
};

/// So many are made, or heard of, in one commit. Others wait for the store meanwhile.
const BATCH: usize = 256;
const LOOK_EVERY: Duration = Duration::from_millis(3);
/// A parent of no more children than this may be about to start the next ones, so it stays a moment for them.
const FEW: usize = 256;
const SHORTEST_STAY: Duration = Duration::from_millis(50);
const LONGEST_STAY: Duration = Duration::from_secs(30);

pub(super) struct Children {
    awaited: BTreeSet<Ticket>,
    /// Those that have ended, by their calls' positions.
    ended: BTreeMap<u64, OrderId>,
    next_look: Instant,
    began: Instant,
    /// What it took to get back to where the run had been, and so what leaving would cost.
    replay_took: Option<Duration>,
    last_news: Instant,
}

impl Children {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            awaited: BTreeSet::new(),
            ended: BTreeMap::new(),
            next_look: now,
            began: now,
            replay_took: None,
            last_news: now,
        }
    }

    pub fn forget(&mut self, ticket: Ticket) {
        self.awaited.remove(&ticket);
    }

    pub fn are_awaited(&self) -> bool {
        !self.awaited.is_empty()
    }

    pub fn until_next_look(&self) -> Option<Duration> {
        self.are_awaited().then(|| self.next_look.saturating_duration_since(Instant::now()))
    }

    fn note_news(&mut self) {
        self.last_news = Instant::now();
        self.replay_took.get_or_insert_with(|| self.began.elapsed());
    }

    fn next_ended(&self) -> Vec<(Ticket, OrderId)> {
        let with_ticket =
            |(position, child): (&u64, &OrderId)| Some((*self.awaited.get(&Ticket::at(*position))?, child.clone()));
        self.ended.iter().filter_map(with_ticket).take(BATCH).collect()
    }

    pub fn are_worth_staying_for(&self, has_own_process: bool) -> bool {
        let stay = self.replay_took.unwrap_or_default().clamp(SHORTEST_STAY, LONGEST_STAY);
        let is_expected_soon = (has_own_process || self.awaited.len() <= FEW) && self.last_news.elapsed() < stay;
        self.are_awaited() && (is_expected_soon || !self.next_ended().is_empty())
    }
}

/// The part of a task's result that its parent gets.
#[derive(Deserialize)]
struct Returned {
    value: Value,
}

impl Driver<'_> {
    /// Goes on waiting for a call that this order has handed over before, and says whether it is one.
    pub(super) fn await_child_again(&mut self, ticket: Ticket) -> bool {
        let own = &self.held.claimed.order.id;
        let is_handed_over =
            matches!(self.journal.call(ticket).progress.wait(), Some(Wait::Child { parent }) if parent == own);
        if is_handed_over {
            self.children.awaited.insert(ticket);
            self.children.last_news = Instant::now();
        }
        is_handed_over
    }

    pub(super) fn has_room_for_a_child(&self) -> bool {
        self.extras.children.len() < BATCH
    }

    /// Whether it names a child that the coming commit makes. It can be compared with that one only afterwards.
    pub(super) fn names_a_new_child(&self, ticket: Ticket) -> bool {
        let call = self.journal.call(ticket);
        if !call.request.starts_a_child() {
            return false;
        }
        let job = Arguments::deserialize(call.effective_arguments())
            .ok()
            .and_then(|arguments| arguments.id)
            .map(|id| JobKey::of_id(&id));
        job.is_some_and(|job| self.extras.children.iter().any(|handover| handover.job == job))
    }

    pub(super) fn hand_over(&mut self, ticket: Ticket) -> Result<()> {
        let arguments =
            Arguments::deserialize(self.journal.call(ticket).effective_arguments()).expect("it was admitted");
        let (call_key, may_exist) = self.journal.child_key(ticket);
        let job = arguments.id.as_deref().map_or_else(|| JobKey::of_child(&call_key), JobKey::of_id);
        let is_named = arguments.id.is_some();
        let wanted = Wanted {
            job: &job,
            may_exist: may_exist || is_named,
            file: &self.tools.workspace.root().join(&arguments.file),
            arguments,
            rank: self.children.awaited.len() as u32,
        };
        let new = match self.tools.nursery.as_ref().expect("it was admitted").plan(wanted)? {
            Ok(new) => new,
            Err(refusal) => {
                self.flights.forget(ticket);
                return self.resolve(ticket, Payload::of(&ToolResult { refused: true, ..*refusal }));
            }
        };
        self.journal.hand_over(ticket, self.held.claimed.order.id.clone(), call_key.clone(), os::now())?;
        self.extras.children.push(Handover { call_key, position: ticket.position(), job, is_named, new });
        self.children.awaited.insert(ticket);
        self.children.note_news();
        Ok(())
    }

    pub(super) fn hear_of_children(&mut self) -> Result<()> {
        if !self.children.are_awaited() {
            return Ok(());
        }
        let lease = &self.held.claimed.lease;
        let mut ended = self.children.next_ended();
        let began = Instant::now();
        if ended.is_empty() && began >= self.children.next_look {
            self.children.ended =
                self.held.store.ended_children(&lease.order_id, &lease.task_id)?.into_iter().collect();
            self.children.next_look = Instant::now() + LOOK_EVERY.max(began.elapsed() * 10);
            ended = self.children.next_ended();
        }
        for (ticket, child) in ended {
            self.children.ended.remove(&ticket.position());
            // A person may have retried it in the meantime.
            let Some(result) = self.outcome_of(ticket, &child)? else { continue };
            self.children.forget(ticket);
            self.children.note_news();
            let prepared = self.flights.release(ticket);
            self.take_result(ticket, &prepared, result)?;
        }
        Ok(())
    }

    fn outcome_of(&self, ticket: Ticket, child: &OrderId) -> Result<Option<ToolResult>> {
        let store = self.held.store;
        let order = store.latest_try(child)?;
        let id = &order.id;
        let file = self.journal.call(ticket).request.arguments["file"].as_str().unwrap_or_default();
        let failure =
            |how: String| ToolResult::failure(ToolErrorKind::Failed, format!("the child {id} ({file}) {how}"));
        let result = match ChildState::of(&order) {
            ChildState::UnderWay => return Ok(None),
            ChildState::Succeeded => {
                let stored = store.result(id, &crate::domain::task::Program::DEFAULT_ID.into())?;
                let returned = stored.map(|stored| stored.read::<Option<Returned>>()).transpose()?.flatten();
                ToolResult::text("")
                    .with_details(json!({ "work_order_id": id, "value": returned.map(|returned| returned.value) }))
            }
            ChildState::Failed => {
                let problem = store.first_task(id)?.problem;
                failure(format!("failed: {}", problem.map_or(String::new(), |problem| problem.message)))
            }
            ChildState::Cancelled => failure("was cancelled".into()),
        };
        let spend = order.usage.as_spend();
        Ok(Some(ToolResult { spend: (spend != Spend::NOTHING).then_some(spend), ..result }))
    }

    pub(super) fn wait_for_children(&self) -> Option<Error> {
        let first = self.journal.call(*self.children.awaited.first()?);
        let message = match self.children.awaited.len() {
            1 => "the program waits for a child".into(),
            _ => "the program waits for its children".to_owned(),
        };
        let wait = Cause::Wait { kind: WaitKind::Child, call: Some(first.id.clone()), wake_at: None };
        Some(
            Error::new(Code::Waiting, message)
                .because(wait)
                .remedy(RunRemedy::AwaitChildren(self.held.claimed.order.id.clone())),
        )
    }

    /// Whether a fork's call is a new child or effect, which may be a child of its lineage in other words.
    pub(super) fn is_held_by_children(&self, ticket: Ticket) -> bool {
        let call = self.journal.call(ticket);
        let is_new =
            if call.request.starts_a_child() { call.notes.key.is_none() } else { self.is_unasked_new_effect(ticket) };
        is_new && self.journal.has_unclaimed_children() && !self.held.claimed.task.sends_new_effects
    }

    pub(super) fn held_by_children(&self, ticket: Ticket) -> Error {
        let message = format!(
            "the fork would make a new call, and has not asked for all the children that were started before it:\n  now  {}",
            describe(self.journal.call(ticket))
        );
        Error::new(Code::EffectsCommitted, message)
            .remedy(OrderRemedy::SendNewEffects(self.held.claimed.order.id.clone()))
    }
}
