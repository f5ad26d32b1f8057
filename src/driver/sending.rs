//! Intent, sending, fate: the order that keeps an effect from happening twice.

use std::{
    collections::{HashMap, VecDeque},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    time::Duration,
};

use super::{Driver, lanes::Lanes};
use crate::{
    domain::{
        Code, Error, McpRemedy, Payload, Result,
        call::{CallEvent, Dispatched, Notes, Screening},
        limit::Limit,
        safety::Safety,
        tool_result::{Setback, ToolResult, Work},
    },
    journal::{Permit, Ticket},
    os::{
        self, crash, secrets,
        stop::{Stop, Watch},
    },
    tools::{Conduct, Interpreter, Prepared, Turn},
};

/// How often a replay-safe call is sent in one attempt before a person hears of it.
const MOST_SENDINGS: u32 = 3;
/// How often a key that is in use is waited out, beyond the call's own retries. That takes two or three minutes.
const PAUSES_FOR_A_KEY: u32 = 10;

const SHOW_OUTPUT_EVERY: Duration = Duration::from_millis(100);

type Reply = (Ticket, Dispatched<ToolResult>);

/// The tool calls that are admitted and have no outcome yet.
pub(super) struct Flights {
    admitted: HashMap<Ticket, Admitted>,
    /// Those that wait for room, earliest first.
    queue: VecDeque<Ticket>,
    lanes: Lanes,
    in_flight: usize,
    /// Since there last was no call.
    has_had_commands: bool,
    reply_to: mpsc::Sender<Reply>,
    replies: mpsc::Receiver<Reply>,
    /// Tells an engine that does not wait on `replies` of each.
    pub wake: Option<Arc<dyn Fn() + Send + Sync>>,
}

struct Admitted {
    call: Arc<Prepared>,
    /// Sendings that went unanswered in this attempt.
    lost: u32,
    /// From just before its intent until it is sent.
    turn: Turn,
}

impl Flights {
    pub fn new() -> Self {
        let (reply_to, replies) = mpsc::channel();
        Self {
            admitted: HashMap::new(),
            queue: VecDeque::new(),
            lanes: Lanes::default(),
            in_flight: 0,
            has_had_commands: false,
            reply_to,
            replies,
            wake: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    pub fn admit(&mut self, ticket: Ticket, call: Prepared) {
        self.has_had_commands = call.conduct.has_output || (self.has_had_commands && !self.admitted.is_empty());
        self.admitted.insert(ticket, Admitted { call: call.into(), lost: 0, turn: Turn::default() });
    }

    pub fn is_admitted(&self, ticket: Ticket) -> bool {
        self.admitted.contains_key(&ticket)
    }

    /// Whether a call may have output to show, for which this thread must stay free.
    pub fn has_output(&self) -> bool {
        self.has_had_commands
    }

    pub fn first_queued(&self) -> Option<Ticket> {
        self.queue.front().copied()
    }

    pub fn has_effect(&self, ticket: Ticket) -> bool {
        self.admitted[&ticket].call.conduct.safety.has_effect()
    }

    pub fn forget(&mut self, ticket: Ticket) {
        self.admitted.remove(&ticket);
        self.queue.retain(|queued| *queued != ticket);
        self.lanes.forget(ticket);
    }

    /// For a call that is not in the queue.
    pub fn release(&mut self, ticket: Ticket) -> Arc<Prepared> {
        self.admitted.remove(&ticket).expect("the call was admitted").call
    }

    pub fn enqueue(&mut self, ticket: Ticket) {
        self.queue.push_back(ticket);
    }

    fn entry(&mut self, ticket: Ticket) -> &mut Admitted {
        self.admitted.get_mut(&ticket).expect("the call was admitted")
    }
}

/// Uses up a permit.
fn send<T>(permit: Permit, stop: &Stop, send: impl FnOnce(&Permit, &Watch) -> Dispatched<T>) -> Dispatched<T> {
    crash::point("before-dispatch");
    let watch = if permit.safety().is_replay_safe() { stop.watch() } else { stop.watch_cancellation() };
    // The commit may have taken longer than the lease.
    let fate = stop.check().map_or_else(Dispatched::Unsent, |()| send(&permit, &watch));
    crash::point("after-dispatch");
    fate
}

/// The same for a tool call, which passes on a server's request to slow down.
fn send_in_turn(
    permit: Permit,
    turn: Turn,
    stop: &Stop,
    dispatch: impl FnOnce(&Permit, &Watch) -> Dispatched<ToolResult>,
) -> Dispatched<ToolResult> {
    let fate = send(permit, stop, dispatch);
    if let Dispatched::Answered(ToolResult { may_pass: Some(setback), .. }) = &fate
        && let Setback { work: Work::NotDone, retry_after: Some(seconds) } = setback
    {
        turn.hold_all_back(*seconds);
    }
    fate
}

impl Driver<'_> {
    /// Refuses a call that was lost under a declaration that no longer holds.
    pub(super) fn require_sendable(&mut self, ticket: Ticket, safety: Safety) -> Result<()> {
        if self.journal.call(ticket).progress.may_send(safety) {
            return Ok(());
        }
        let cause = "it was in flight, and is no longer declared replay-safe".into();
        self.journal.apply(ticket, CallEvent::Distrust { cause })?;
        Err(self.journal.call(ticket).unknown_outcome(&self.held.claimed.order.id))
    }

    /// Records the intents of as many queued calls as the limit `parallel` has room for.
    pub(super) fn intend_queued(&mut self) -> Result<()> {
        self.heed_while_in_line()?;
        for _ in 0..self.room() {
            let Some((ticket, turn)) = self.next_to_send()? else { break };
            let admitted = self.flights.entry(ticket);
            admitted.turn = turn;
            self.journal.intend(ticket, admitted.call.conduct.safety, os::now())?;
        }
        Ok(())
    }

    fn room(&self) -> usize {
        self.tools.limits.size(Limit::Parallel).saturating_sub(self.flights.in_flight)
    }

    /// On the way, it hands over children, and has calls that are under a shared limit line up.
    fn next_to_send(&mut self) -> Result<Option<(Ticket, Turn)>> {
        loop {
            if let Some(due) = self.flights.lanes.next()? {
                return self.held.stop.check().map(|()| Some(due));
            }
            if !self.has_room_for_a_child() {
                return Ok(None);
            }
            let Some(at) = self.next_queued().filter(|at| !self.names_a_new_child(self.flights.queue[*at])) else {
                return Ok(None);
            };
            let ticket = self.flights.queue.remove(at).expect("it was just found");
            self.held.stop.check()?;
            if self.journal.call(ticket).request.starts_a_child() {
                self.hand_over(ticket)?;
                continue;
            }
            let admitted = self.flights.entry(ticket);
            // An intent that was taken back has left its turn here.
            admitted.turn = Turn::default();
            match self.tools.lane_of(&admitted.call)? {
                Some(lane) => self.flights.lanes.join(lane, ticket),
                None => return Ok(Some((ticket, Turn::default()))),
            }
        }
    }

    /// `None` if no call waits for its turn, or there would be no room for it.
    pub(super) fn until_next_turn(&self) -> Option<Duration> {
        if self.room() == 0 { None } else { self.flights.lanes.until_next_ask() }
    }

    /// A coroutine that has yet to run may still claim what holds a call back.
    pub(super) fn next_queued(&self) -> Option<usize> {
        self.flights.queue.iter().position(|ticket| !self.is_held(*ticket))
    }

    fn span(&self, ticket: Ticket) -> tracing::Span {
        let call = self.journal.call(ticket);
        tracing::debug_span!("dispatch", call = %call.id, tool = %call.label())
    }

    pub(super) fn send_here(&mut self, permit: Permit, interpreter: Option<&dyn Interpreter>) -> Result<()> {
        let ticket = permit.ticket();
        let turn = std::mem::take(&mut self.flights.entry(ticket).turn);
        let call = &self.flights.admitted[&ticket].call;
        let dispatch =
            |permit: &Permit, watch: &Watch| self.tools.dispatch(call, permit, self.held.stop, watch, interpreter);
        let fate = self.span(ticket).in_scope(|| send_in_turn(permit, turn, self.held.stop, dispatch));
        self.land(ticket, fate)
    }

    /// Sends a call from a thread of its own.
    pub(super) fn launch(&mut self, permit: Permit) {
        let ticket = permit.ticket();
        let call = self.flights.admitted[&ticket].call.clone();
        let turn = std::mem::take(&mut self.flights.entry(ticket).turn);
        let tools = self.tools.clone();
        let stop = self.held.stop.clone();
        let reply_to = self.flights.reply_to.clone();
        let wake = self.flights.wake.clone();
        let span = self.span(ticket);
        self.flights.in_flight += 1;
        os::runtime().spawn_blocking(move || {
            let dispatch = |permit: &Permit, watch: &Watch| tools.dispatch(&call, permit, &stop, watch, None);
            // The driver waits for every reply, so even a panic must give one.
            let fate = catch_unwind(AssertUnwindSafe(|| span.in_scope(|| send_in_turn(permit, turn, &stop, dispatch))));
            drop((tools, span));
            let _ = reply_to.send((ticket, fate.unwrap_or_else(|_| Dispatched::Unknown("its sender panicked".into()))));
            wake.iter().for_each(|wake| wake());
        });
    }

    pub(super) fn land_replies(&mut self) -> Result<()> {
        self.show_output_of_commands();
        while let Ok((ticket, fate)) = self.flights.replies.try_recv() {
            self.flights.in_flight -= 1;
            self.land(ticket, fate)?;
        }
        Ok(())
    }

    pub(super) fn await_reply(&mut self, at_most: Option<Duration>) -> Result<()> {
        let longest = if self.flights.has_output() { SHOW_OUTPUT_EVERY } else { Duration::MAX };
        let Ok((ticket, fate)) = self.flights.replies.recv_timeout(at_most.unwrap_or(longest).min(longest)) else {
            return Ok(());
        };
        self.flights.in_flight -= 1;
        self.land(ticket, fate)
    }

    fn land(&mut self, ticket: Ticket, mut fate: Dispatched<ToolResult>) -> Result<()> {
        self.show_output_of_commands();
        let mut admitted = self.flights.admitted.remove(&ticket).expect("only an admitted call is sent");
        let Conduct { safety, retries, .. } = admitted.call.conduct;
        let was_lost = matches!(fate, Dispatched::Unknown(_)) && safety.is_replay_safe();
        let may_pass = match &fate {
            Dispatched::Answered(result) => result.may_pass,
            _ => was_lost.then_some(Setback::of(Work::MayBeDone)),
        };
        let pauses = self.journal.call(ticket).progress.pauses();
        if let Some(Setback { work, retry_after }) = may_pass {
            let most_pauses = if work == Work::UnderWay { retries.saturating_add(PAUSES_FOR_A_KEY) } else { retries };
            if pauses < most_pauses {
                self.flights.admitted.insert(ticket, admitted);
                let seconds = retry_after.unwrap_or_else(|| os::http::backoff(pauses).as_secs_f64());
                return self.postpone(ticket, seconds, work != Work::NotDone);
            }
            if work == Work::UnderWay {
                fate = Dispatched::Unrepeatable("the server goes on answering 409 to its idempotency key".into());
            }
        }
        if was_lost {
            admitted.lost += 1;
            if admitted.lost < MOST_SENDINGS {
                self.flights.admitted.insert(ticket, admitted);
                self.flights.queue.push_front(ticket);
                return Ok(());
            }
        }
        let result = self.answer_or_stop(ticket, fate)?;
        self.take_result(ticket, &admitted.call, result)
    }

    /// Records a fate that is no answer, and says what follows from it.
    fn answer_or_stop<T>(&mut self, ticket: Ticket, fate: Dispatched<T>) -> Result<T> {
        let cause = match fate {
            Dispatched::Answered(answer) => return Ok(answer),
            Dispatched::Unsent(error) => return self.journal.apply(ticket, CallEvent::NotSent).and(Err(error)),
            Dispatched::Unknown(cause) => secrets::redact(&cause),
            Dispatched::Unrepeatable(cause) => {
                self.journal.apply(ticket, CallEvent::Distrust { cause })?;
                return Err(self.journal.call(ticket).unknown_outcome(&self.held.claimed.order.id));
            }
        };
        self.journal.apply(ticket, CallEvent::Lose { cause: Some(cause.clone()) })?;
        let call = self.journal.call(ticket);
        if call.is_open() {
            return Err(call.unknown_outcome(&self.held.claimed.order.id));
        }
        self.held.stop.check()?;
        let message = format!("{} ({}) went unanswered {MOST_SENDINGS} times: {cause}", call.id, call.label());
        Err(Error::new(Code::ToolUnavailable, message).remedy(McpRemedy::FixReplaySafeServer))
    }

    /// Sends a call that is not a tool's, such as a model request, while nothing else is under way.
    pub fn send_alone(
        &mut self,
        ticket: Ticket,
        safety: Safety,
        mut dispatch: impl FnMut(&Permit, &mut Notes) -> Dispatched<Payload>,
    ) -> Result<()> {
        self.require_sendable(ticket, safety)?;
        let mut sendings = 0;
        let fate = loop {
            self.journal.intend(ticket, safety, os::now())?;
            let permit = self.commit()?.pop().expect("a committed intent has a permit");
            let span = self.span(ticket);
            let notes = self.journal.notes(ticket);
            let fate = span.in_scope(|| send(permit, self.held.stop, |permit, _| dispatch(permit, notes)));
            sendings += 1;
            let goes_again = safety.is_replay_safe() && sendings < MOST_SENDINGS && self.held.stop.check().is_ok();
            if !(goes_again && matches!(fate, Dispatched::Unknown(_))) {
                break fate;
            }
        };
        let result = self.answer_or_stop(ticket, fate)?;
        self.journal.apply(ticket, CallEvent::Answer { result, screening: Screening::Passed, at: os::now() })
    }
}
