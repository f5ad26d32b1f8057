//! The states of a call, and the only place where it passes from one to another.
//!
//! The invariant: a call that is not replay-safe leaves `Ready` for `InFlight` once for each permission. It begins with
//! one permission, gets it back only if it provably was not sent, and gets another only from a person.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_default;
use crate::domain::{Code, Error, OrderId, Payload, Time, named_enum, safety::Safety, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It may be sent once.
    Ready,
    Parked(Wait),
    /// Its intent is recorded, and it may have been sent.
    InFlight,
    /// It was sent, and has no outcome that can be trusted.
    Unknown {
        cause: Option<String>,
    },
    Done(Outcome),
}

named_enum! {
    /// A state's name, in the store's index and in views.
    CallStatus { Retry = "retry", Parked = "parked", Intent = "intent", Uncertain = "uncertain", Completed = "completed" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// `rule` is the rule that asks, or the program's own question.
    Approval {
        rule: String,
        deadline: Option<Time>,
    },
    Sleep {
        until: Time,
    },
    Signal {
        deadline: Option<Time>,
    },
    /// For a child that knows `parent` to be waiting. A fork of that order must still make itself known.
    Child {
        parent: OrderId,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// It has a column of its own, which an outline leaves unread.
    #[serde(skip)]
    pub result: Payload,
    pub bytes: usize,
    pub sha256: String,
    pub source: Source,
    pub ended_at: Time,
    pub screening: Screening,
    /// For a call that overlapped others: the turn in which the program got it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Live,
    Reconciled,
    /// From this position in a fork's inheritance.
    Reused(u64),
    /// From before the snapshot at which a fork starts. The fork has no other copy of it.
    HeadStart,
}

/// How far a result has come through hooks, policy and limits. Only one that has passed is delivered.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Screening {
    Pending,
    Withheld,
    Passed,
}

/// Who last worked on a call, and since when.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub attempt: u32,
    pub worker_id: String,
    pub at: Time,
}

#[derive(Debug, Clone)]
pub enum CallEvent {
    Park(Wait),
    Allow {
        by: String,
    },
    Deny {
        result: Payload,
        at: Time,
    },
    Send {
        safety: Safety,
        stamp: Stamp,
    },
    /// It becomes a child's work in this very commit, so its fate is never in doubt.
    HandOver {
        parent: OrderId,
        stamp: Stamp,
    },
    /// The sending provably had no effect.
    NotSent,
    /// It failed in a way that may pass, and is sent again later. Unless it is replay-safe, it provably had no effect.
    Postpone {
        until: Time,
        was_lost: bool,
    },
    /// No reply came, or its sender is gone.
    Lose {
        cause: Option<String>,
    },
    /// It was lost while it counted as replay-safe, which it no longer does.
    Distrust {
        cause: String,
    },
    Answer {
        result: Payload,
        screening: Screening,
        at: Time,
    },
    /// An outcome that took no sending: a refusal, a reading, the end of a wait.
    Resolve {
        result: Payload,
        at: Time,
    },
    /// An outcome from a fork's lineage.
    Reuse {
        recorded: Box<Progress>,
        source: Source,
    },
    Screen {
        result: Payload,
    },
    Withhold,
    Deliver {
        turn: u64,
    },
    /// A person says what it returned. A tool's result must still be screened.
    Reconcile {
        result: Payload,
        screening: Screening,
        at: Time,
        spend_is_known: bool,
    },
    /// A person says that it did not happen.
    AllowRetry {
        spend_is_known: bool,
    },
    /// A reply to a sender that had been fenced or cancelled.
    LateReply(Value),
}

/// An event that a call's state does not admit.
#[derive(Debug, PartialEq)]
pub struct Illegal(pub CallStatus);

impl From<Illegal> for Error {
    fn from(Illegal(status): Illegal) -> Self {
        Self::new(Code::InvalidState, format!("that cannot be done to a call whose status is {status}"))
    }
}

/// A call's state, with what it remembers of earlier ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    state: State,
    /// As declared at its last sending.
    safety: Safety,
    sendings: u64,
    stamp: Stamp,
    /// How often it was postponed.
    #[serde(default, skip_serializing_if = "is_default")]
    pauses: u32,
    /// A sending went unanswered, so its cost will never be known.
    #[serde(default, skip_serializing_if = "is_default")]
    lost_a_sending: bool,
    /// When the first sending began that may have had its effect, unless a person has said since that none did.
    #[serde(default, skip_serializing_if = "is_default")]
    in_doubt_since: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    approved_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    late_result: Option<Value>,
}

impl Outcome {
    fn new(result: Payload, source: Source, screening: Screening, ended_at: Time) -> Self {
        Self {
            bytes: result.json().len(),
            sha256: text::sha256(result.json()),
            result,
            source,
            ended_at,
            screening,
            turn: None,
        }
    }
}

impl Progress {
    pub fn new(safety: Safety, stamp: Stamp) -> Self {
        Self {
            state: State::Ready,
            safety,
            sendings: 0,
            pauses: 0,
            stamp,
            lost_a_sending: false,
            in_doubt_since: None,
            approved_by: None,
            late_result: None,
        }
    }

    /// An event that is refused changes nothing.
    pub fn apply(&mut self, event: CallEvent) -> Result<(), Illegal> {
        let is_sent = matches!(self.state, State::InFlight | State::Unknown { .. });
        let is_done = self.outcome().is_some();
        // Nothing but a person, or its own reply, moves an open call on.
        let is_free = !is_done && !self.is_open();
        match (event, &mut self.state) {
            (CallEvent::Park(wait), _) if is_free => {
                self.note_loss(is_sent);
                self.approved_by = None;
                self.state = State::Parked(wait);
            }
            (CallEvent::Allow { by }, State::Parked(Wait::Approval { .. })) => {
                self.approved_by = Some(by);
                self.state = State::Ready;
            }
            (CallEvent::Deny { result, at }, State::Parked(Wait::Approval { .. })) => {
                // It was never sent, so it is no effect, and no bytes came back.
                self.safety = Safety::Local;
                self.state =
                    State::Done(Outcome { bytes: 0, ..Outcome::new(result, Source::Live, Screening::Passed, at) });
            }
            (CallEvent::Send { safety, stamp }, _) => {
                if !self.may_send(safety) {
                    return Err(Illegal(self.status()));
                }
                self.note_loss(is_sent);
                self.safety = safety;
                self.stamp = stamp;
                self.sendings += 1;
                self.state = State::InFlight;
            }
            (CallEvent::HandOver { parent, stamp }, State::Ready | State::Parked(Wait::Child { .. })) => {
                self.safety = Safety::Idempotent;
                self.stamp = stamp;
                self.sendings = 1;
                self.state = State::Parked(Wait::Child { parent });
            }
            (CallEvent::NotSent, State::InFlight) => {
                self.sendings -= 1;
                // An earlier sending stays unknown, which matters if the tool is later declared unsafe.
                let was_lost = self.safety.is_replay_safe() && self.lost_a_sending;
                self.state = if was_lost { State::Unknown { cause: None } } else { State::Ready };
            }
            (CallEvent::Postpone { until, was_lost }, State::InFlight) if !was_lost || self.safety.is_replay_safe() => {
                self.note_loss(was_lost);
                self.pauses += 1;
                self.state = State::Parked(Wait::Sleep { until });
            }
            (CallEvent::Lose { cause }, State::InFlight) => self.state = State::Unknown { cause },
            (CallEvent::Distrust { cause }, _) if !is_done && (is_sent || self.lost_a_sending) => {
                self.lost_a_sending = true;
                self.safety = Safety::Once;
                self.state = State::Unknown { cause: Some(cause) };
            }
            (CallEvent::Answer { result, screening, at }, State::InFlight | State::Parked(Wait::Child { .. })) => {
                self.state = State::Done(Outcome::new(result, Source::Live, screening, at));
            }
            (CallEvent::Resolve { result, at }, _) if is_free => {
                self.safety = Safety::Local;
                self.state = State::Done(Outcome::new(result, Source::Live, Screening::Passed, at));
            }
            (CallEvent::Reuse { recorded, source }, State::Ready) if self.sendings == 0 => {
                let State::Done(outcome) = recorded.state else { return Err(Illegal(recorded.status())) };
                self.safety = recorded.safety;
                self.approved_by = recorded.approved_by;
                if recorded.safety == Safety::Idempotent {
                    self.in_doubt_since = recorded.in_doubt_since.or(Some(recorded.stamp.at));
                }
                self.state = State::Done(Outcome { source, ended_at: self.stamp.at, turn: None, ..outcome });
            }
            (CallEvent::Screen { result }, State::Done(outcome)) if outcome.screening != Screening::Passed => {
                *outcome = Outcome::new(result, outcome.source, Screening::Passed, outcome.ended_at);
            }
            (CallEvent::Withhold, State::Done(outcome)) if outcome.screening != Screening::Passed => {
                outcome.screening = Screening::Withheld;
            }
            (CallEvent::Deliver { turn }, State::Done(outcome))
                if outcome.screening == Screening::Passed && outcome.turn.is_none() =>
            {
                outcome.turn = Some(turn);
            }
            (
                CallEvent::Reconcile { result, screening, at, spend_is_known },
                State::Ready | State::InFlight | State::Unknown { .. },
            ) => {
                self.lost_a_sending |= !spend_is_known;
                self.state = State::Done(Outcome::new(result, Source::Reconciled, screening, at));
            }
            (CallEvent::AllowRetry { spend_is_known }, State::Ready | State::InFlight | State::Unknown { .. }) => {
                self.lost_a_sending |= !spend_is_known;
                // A person's permission holds whatever the tool is declared to be by then.
                self.safety = Safety::Once;
                self.in_doubt_since = None;
                self.state = State::Ready;
            }
            (CallEvent::LateReply(result), _) => {
                self.late_result = Some(result);
                // It did happen, so a permission that rests on the opposite is withdrawn.
                if !is_done && !is_sent {
                    self.state = State::Unknown { cause: None };
                }
            }
            _ => return Err(Illegal(self.status())),
        }
        Ok(())
    }

    fn note_loss(&mut self, was_lost: bool) {
        if was_lost {
            self.lost_a_sending = true;
            self.in_doubt_since.get_or_insert(self.stamp.at);
        }
    }

    /// How a fork begins a call that failed in its parent. `may_have_landed` is so if the failure leaves that open.
    pub fn for_retry(&self, may_have_landed: bool) -> Self {
        let mut progress = Self::new(self.safety, self.stamp.clone());
        if self.safety == Safety::Idempotent {
            progress.in_doubt_since = self.in_doubt_since;
            progress.note_loss(may_have_landed || self.in_doubt_since.is_some());
        }
        progress
    }

    pub fn in_doubt_since(&self) -> Option<Time> {
        self.in_doubt_since
    }

    /// Whether it may be sent now, if it is declared as `safety`. A call that was lost needs both declarations.
    pub fn may_send(&self, safety: Safety) -> bool {
        match self.state {
            State::Done(_) => false,
            State::InFlight | State::Unknown { .. } => self.safety.is_replay_safe() && safety.is_replay_safe(),
            State::Ready | State::Parked(_) => {
                safety.is_replay_safe() || !(self.safety.is_replay_safe() && self.lost_a_sending)
            }
        }
    }

    /// Whether it may have had an effect that nobody has confirmed or ruled out.
    pub fn is_open(&self) -> bool {
        self.safety == Safety::Once && matches!(self.state, State::InFlight | State::Unknown { .. })
    }

    /// Puts back the result, which is stored apart. False if it is not the one that was recorded.
    #[must_use]
    pub fn load_result(&mut self, stored: Payload) -> bool {
        let State::Done(outcome) = &mut self.state else { return false };
        outcome.result = stored;
        text::sha256(outcome.result.json()) == outcome.sha256
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn status(&self) -> CallStatus {
        match self.state {
            State::Ready => CallStatus::Retry,
            State::Parked(_) => CallStatus::Parked,
            State::InFlight => CallStatus::Intent,
            State::Unknown { .. } => CallStatus::Uncertain,
            State::Done(_) => CallStatus::Completed,
        }
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        if let State::Done(outcome) = &self.state { Some(outcome) } else { None }
    }

    pub fn wait(&self) -> Option<&Wait> {
        if let State::Parked(wait) = &self.state { Some(wait) } else { None }
    }

    pub fn safety(&self) -> Safety {
        self.safety
    }

    pub fn sendings(&self) -> u64 {
        self.sendings
    }

    pub fn pauses(&self) -> u32 {
        self.pauses
    }

    pub fn stamp(&self) -> &Stamp {
        &self.stamp
    }

    pub fn lost_a_sending(&self) -> bool {
        self.lost_a_sending
    }

    pub fn approved_by(&self) -> Option<&str> {
        self.approved_by.as_deref()
    }

    pub fn late_result(&self) -> Option<&Value> {
        self.late_result.as_ref()
    }
}
