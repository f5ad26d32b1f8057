//! The journal's I/O, for programs and the model loop alike: it commits, sends, waits and delivers.
//!
//! A caller starts a request, hands it to the part that knows its kind, and awaits it. Any error stops the run, which
//! must then be wound down, so that calls in flight finish and are recorded.

pub mod baseline;
mod batch;
mod children;
mod cleanup;
mod lanes;
mod lineage;
mod log;
mod polling;
mod progress;
mod reads;
pub mod recheck;
mod repeats;
mod rewrites;
mod scratch;
mod sending;
mod spectator;
mod summaries;
mod tool_calls;
mod waits;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;

use self::{
    children::Children, lineage::InheritedAhead, progress::Pace, sending::Flights, summaries::Summaries, waits::Waits,
};
pub use self::{
    polling::{Record, line_of},
    reads::Reads,
    scratch::Scratch,
    spectator::{NOBODY, Spectator},
    summaries::stored_totals,
    tool_calls::tool_request,
    waits::{signal_request, sleep_request},
};
use crate::{
    domain::{
        CallId, Cause, Code, Error, Payload, Result, RunRemedy,
        call::{Call, CallEvent, CallKind, Request},
        error::CallOutline,
        log::{Advance, Extent},
        order::Directive,
        text::{self, to_json},
    },
    journal::{Awaited, Delivery, Journal, Owner, Permit, Ticket},
    os::{self, secrets, stop::Stop},
    store::{Claimed, Extras, Store, Syncing},
    tools::{Interpreter, Toolbox, evidence::EvidenceFolder},
};

/// Recorded calls are read this many at a time.
const PAGE: u64 = 64;
/// Calls that need no commit of their own are written at least this often.
const MOST_UNCOMMITTED: usize = 1_000;
/// Of a call's arguments, in a message.
const SHOWN_CHARACTERS: usize = 200;
/// How long an outcome that exists nowhere else waits for the store.
const PATIENCE: Duration = Duration::from_secs(30);

/// A task while a worker holds it.
#[derive(Clone, Copy)]
pub struct HeldTask<'a> {
    pub store: &'a Store,
    pub claimed: &'a Claimed,
    pub stop: &'a Stop,
    pub spectator: &'a Arc<dyn Spectator>,
}

/// What a stream of calls is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The whole of a task, which can give up its worker while it waits.
    Task,
    /// A part of a task, which sleeps where it is.
    Step,
    /// A fork's rehearsal, which stops at the first call that would run.
    Rehearsal,
}

/// The part of the workspace that the run depends on, and so keeps a record of.
pub enum Watched {
    Nothing,
    Reads(Reads),
    Everything { except: Vec<String> },
}

pub struct Driver<'a> {
    pub held: HeldTask<'a>,
    pub tools: Arc<Toolbox>,
    pub journal: Journal,
    /// Goes with the next commit.
    pub extras: Extras,
    pub evidence: Option<EvidenceFolder>,
    pub watched: Watched,
    /// The fingerprint after the latest call that wrote.
    pub workspace: Option<String>,
    /// The latest that the program has reported.
    pub advance: Option<Advance>,
    /// How much is in the log, or on its way there.
    pub logged: Extent,
    /// The positions of the calls that have given the program a credential.
    pub credential_calls: Vec<u64>,
    pace: Pace,
    /// Whether the store has other unfinished runs. It is asked at the first effect.
    has_company: Option<bool>,
    cleanup: cleanup::Cleanup,
    purpose: Purpose,
    flights: Flights,
    waits: Waits,
    children: Children,
    store_away_since: Option<Instant>,
    latest_record: Option<Ticket>,
    inherited_ahead: InheritedAhead,
    summaries: Option<Summaries>,
}

impl<'a> Driver<'a> {
    pub fn open(held: HeldTask<'a>, tools: &Toolbox, stream: String, purpose: Purpose) -> Result<Self> {
        let lease = &held.claimed.lease;
        let is_new = purpose == Purpose::Task && held.claimed.is_first_run();
        let revision = if is_new { 0 } else { held.store.revision(&lease.order_id, &lease.task_id, &stream)? };
        let cleanup = cleanup::Cleanup::at_claim(held, &stream, purpose)?;
        let owner = Owner {
            // A temporary store's ids and positions come again, with other calls.
            key_scope: if held.store.is_durable() { lease.order_id.to_string() } else { os::random_hex(16) },
            task_id: lease.task_id.clone(),
            stream,
            attempt: held.claimed.task.attempts,
            worker_id: lease.worker_id.clone(),
        };
        Ok(Self {
            held,
            tools: Arc::new(tools.clone()),
            journal: Journal::new(owner, revision),
            extras: Extras::default(),
            evidence: None,
            watched: Watched::Nothing,
            workspace: None,
            advance: None,
            logged: Extent::default(),
            credential_calls: Vec::new(),
            pace: Pace::default(),
            has_company: None,
            cleanup,
            purpose,
            flights: Flights::new(),
            waits: Waits::default(),
            children: Children::new(),
            store_away_since: None,
            latest_record: None,
            inherited_ahead: InheritedAhead::default(),
            summaries: None,
        })
    }

    /// Goes on with a tool call or a sleep that was under way at the checkpoint.
    pub fn take_up(&mut self, ticket: Ticket) -> Result<()> {
        let call = self.recorded_at(ticket.position())?;
        let seconds =
            if call.request.kind == CallKind::Sleep { call.request.arguments["seconds"].as_f64() } else { None };
        self.journal.take_up(call);
        match seconds {
            Some(seconds) => self.begin_sleep(ticket, seconds),
            None => self.submit(ticket, None),
        }
    }

    /// Without an id, the call gets the next number.
    pub fn start(&mut self, request: Request, id: Option<CallId>) -> Result<Ticket> {
        self.held.stop.check()?;
        self.keep_summaries_if_due()?;
        if self.journal.lacks_records() {
            self.journal.read_ahead(self.recorded_ahead(PAGE)?);
        }
        let done = self.journal.cursor().charged;
        let ticket = match self.journal.start(request, id, os::now()) {
            Ok(ticket) => ticket,
            Err(departure) => {
                return Err(
                    self.departure(departure.recorded.as_ref(), &format!("asks for {}", describe(&departure.asked)))
                );
            }
        };
        self.journal.answer_from_lineage(ticket, &mut |position| self.inherited_ahead.get(self.held, position))?;
        let call = self.journal.call(ticket);
        let is_new = !self.journal.is_stored(ticket) && call.outcome().is_none();
        if is_new && !matches!(call.request.kind, CallKind::Reading | CallKind::Function) {
            if self.purpose == Purpose::Rehearsal {
                return Err(Error::new(Code::Waiting, "a dry run ends here").because(Cause::WouldRun(outline(call))));
            }
            self.held.spectator.call_begins(done, call);
        }
        Ok(ticket)
    }

    fn recorded_ahead(&self, most: u64) -> Result<Vec<Call>> {
        let lease = &self.held.claimed.lease;
        self.held.store.calls_after(
            &lease.order_id,
            &lease.task_id,
            self.journal.stream(),
            self.journal.cursor().position,
            most,
        )
    }

    pub fn is_answered(&self, ticket: Ticket) -> bool {
        self.journal.call(ticket).outcome().is_some()
    }

    /// Gives a call an outcome that took no sending.
    pub fn resolve(&mut self, ticket: Ticket, result: Payload) -> Result<()> {
        self.journal.apply(ticket, CallEvent::Resolve { result, at: os::now() })
    }

    /// A reading of the clock or of entropy, which a replay gets from the record.
    pub fn reading(&mut self, name: &str, arguments: Value, read: impl FnOnce() -> Payload) -> Result<Payload> {
        let ticket = self.start(Request::new(CallKind::Reading, name, arguments), None)?;
        if !self.is_answered(ticket) {
            self.resolve(ticket, read())?;
        }
        Ok(self.await_one(ticket)?.result)
    }

    pub fn await_one(&mut self, ticket: Ticket) -> Result<Delivery> {
        self.deliver(Awaited::One(ticket), None)?.remove(0).unless_cancelled()
    }

    /// Works until something that is awaited can be delivered. Each round makes at most one commit, which holds all
    /// the replies that have come and all the intents for which there is room.
    pub fn deliver(&mut self, awaited: Awaited, interpreter: Option<&dyn Interpreter>) -> Result<Vec<Delivery>> {
        loop {
            self.land_replies()?;
            self.hear_of_children()?;
            self.cancel_if_due(awaited)?;
            self.end_due_sleeps()?;
            self.intend_queued()?;
            let chosen = self.journal.choose(awaited)?;
            let must_commit = chosen.is_empty() || self.must_commit(&chosen);
            let mut permits = if must_commit { self.commit()? } else { Vec::new() };
            if !permits.is_empty()
                && chosen.is_empty()
                && self.is_cancellable(awaited)
                && !permits.iter().any(Permit::is_repeat)
            {
                self.take_back(permits)?;
                continue;
            }
            // With nothing to overlap, this thread sends the call itself.
            let is_alone = self.flights.is_idle() && permits.len() == 1 && !self.flights.has_output();
            if let Some(permit) = permits.pop_if(|permit| is_alone && awaited == Awaited::One(permit.ticket())) {
                self.send_here(permit, interpreter)?;
                continue;
            }
            permits.into_iter().for_each(|permit| self.launch(permit));
            if !chosen.is_empty() {
                self.note_credentials(&chosen);
                return Ok(chosen.into_iter().map(|ticket| self.journal.deliver(ticket)).collect());
            }
            if self.flights.is_idle() {
                // A child's end, or a call's turn, may let the program come to what holds a call back.
                if !self.children.are_awaited()
                    && self.until_next_turn().is_none()
                    && let Some(block) = self.held_by_lineage()?
                {
                    return Err(block);
                }
                self.wait_idly(awaited)?;
            } else {
                let at_most = self.until_next_look()?;
                self.await_reply(at_most)?;
            }
        }
    }

    fn must_commit(&self, chosen: &[Ticket]) -> bool {
        self.journal.has_intents()
            || !self.extras.children.is_empty()
            || self.journal.uncommitted() >= MOST_UNCOMMITTED
            || chosen.iter().any(|ticket| self.journal.needs_commit(*ticket))
    }

    /// Commits all that has changed, if anything has.
    pub fn commit(&mut self) -> Result<Vec<Permit>> {
        if self.journal.uncommitted() == 0 && !self.extras.is_due() {
            return Ok(Vec::new());
        }
        let HeldTask { store, claimed, .. } = self.held;
        // All that leaves the process has a synced commit first: a call its intent, and a wait or a result the task's end.
        self.extras.syncing = Syncing::Later;
        self.extras.payer.clone_from(&self.tools.payer);
        if self.journal.has_intents() {
            store.require_present()?;
            self.extras.syncing = Syncing::Now;
        }
        let mut directive = Directive::GoOn;
        loop {
            let committed = self.journal.commit(|batch| {
                let _span =
                    tracing::debug_span!("commit", new = batch.appended.len(), changed = batch.updated.len()).entered();
                directive = store.write_journal(&claimed.lease, batch, &self.extras)?;
                if let Some(Summaries { totals, .. }) = &mut self.summaries {
                    for call in batch.updated.iter().map(|(call, _)| call).chain(&batch.appended) {
                        totals.add_if_settled(call);
                    }
                }
                Ok(())
            });
            match committed {
                Ok(permits) => {
                    self.extras = Extras::default();
                    self.store_away_since = None;
                    self.leave_witness(&permits);
                    self.tools.aside.release(|ticket| !self.flights.is_admitted(ticket));
                    self.heed(directive);
                    return Ok(permits);
                }
                Err(error) if error.code == Code::StoreUnavailable && self.can_wait_for_store() => {
                    std::thread::sleep(PATIENCE / 100)
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn can_wait_for_store(&mut self) -> bool {
        self.journal.uncommitted_fates().next().is_some()
            && self.store_away_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE
    }

    /// Ends the run: nothing more is sent, and what is in flight finishes and is recorded.
    pub fn wind_down<T, E: From<Error>>(&mut self, ending: Result<T, E>) -> Result<T, E> {
        self.journal.withdraw();
        // These belong to calls that may just have been withdrawn.
        self.extras.checkpoint = None;
        self.extras.signals.clear();
        self.extras.children.clear();
        let mut committed = self.commit();
        while !self.flights.is_idle() {
            // The run has its reason to stop. What else stands in its way is recorded, and met when it goes on.
            let _ = self.await_reply(None).and_then(|()| self.land_replies());
            committed = self.commit();
        }
        if committed.as_ref().is_err_and(|error| matches!(error.code, Code::Fenced | Code::Cancelled)) {
            for call in self.journal.uncommitted_fates().filter(|call| call.is_effect() && call.outcome().is_some()) {
                self.held.store.keep_late_result(&self.held.claimed.lease, call)?;
            }
        }
        if committed.as_ref().is_err_and(|error| error.code == Code::Cancelled) {
            self.held.store.keep_late_log(&self.held.claimed.lease, &self.extras.log)?;
        }
        let value = ending?;
        committed?;
        Ok(value)
    }

    /// For a program that has succeeded. If it made no call, the commit that ends its task says all there is to say.
    pub fn drop_bare_beginning(&mut self) {
        let task = &self.held.claimed.task;
        let has_calls = self.journal.revision() > 0 || self.journal.uncommitted() > 0;
        if !has_calls && self.extras.log.is_empty() {
            self.extras
                .beginning
                .take_if(|beginning| beginning.manifest.is_none() && beginning.own_files == task.own_files);
        }
    }

    /// Has the next commit store the list of files that the run has read, as they are now.
    pub fn keep_reads(&mut self) {
        let position = self.journal.revision();
        if let Watched::Reads(reads) = &mut self.watched {
            self.extras.reads = Some(reads.stored(&self.tools.workspace, position));
        }
    }

    /// Refuses a run that ends before it has made all the calls that are recorded.
    pub fn require_replayed(&self) -> Result<()> {
        if self.journal.is_replaying() { Err(self.departure(self.recorded_ahead(1)?.first(), "ends")) } else { Ok(()) }
    }

    fn departure(&self, recorded: Option<&Call>, now: &str) -> Error {
        let recorded = recorded.map_or("a gap".to_owned(), |call| format!("{} as {}", call.id, describe(call)));
        Error::new(Code::Drift, format!("the run departs from its journal, which has {recorded}; now it {now}"))
            .remedy(RunRemedy::UndoOrFork(self.held.claimed.order.id.clone()))
    }
}

/// The tool and its arguments, redacted and short.
pub fn describe(call: &Call) -> String {
    format!(
        "{} {}",
        call.label(),
        text::abbreviate(&to_json(&secrets::redact_json(call.shown_arguments())), SHOWN_CHARACTERS)
    )
}

pub fn outline(call: &Call) -> CallOutline {
    CallOutline {
        invocation_id: call.id.clone(),
        tool: call.label(),
        arguments: secrets::redact_json(call.shown_arguments()),
        line: call.request.line,
    }
}
