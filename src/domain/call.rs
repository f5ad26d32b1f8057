//! One entry in the journal: a request, and what is known of its outcome.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CallId, Cause, Code, Error, OrderId, Remedy, TaskId, Time, budget::Spend, named_enum, remedy::CallAddress, text,
};

named_enum! {
    #[derive(Default)]
    CallStatus {
        /// Committed, and perhaps dispatched.
        #[default]
        Intent = "intent",
        Completed = "completed",
        /// Dispatched, with no outcome that can be trusted.
        Uncertain = "uncertain",
        /// May be dispatched once: it was never sent, or a person allowed a retry.
        Retry = "retry",
        /// Not dispatched: it awaits an approval, a signal or the end of a sleep.
        Parked = "parked",
    }
}

named_enum! {
    #[derive(Default)]
    CallKind {
        #[default]
        Tool = "tool",
        Parallel = "parallel",
        /// A host function that is not a tool, such as `load`.
        Function = "function",
        /// The clock or entropy: journaled for replay, and not a call in anyone's count.
        Reading = "reading",
        Sleep = "sleep",
        Signal = "signal",
        Model = "model",
        /// A whole model-driven task, journaled as one step.
        Envelope = "envelope",
    }
}

named_enum! {
    #[derive(Default)]
    Origin {
        #[default]
        Live = "live",
        Retried = "retried",
        Reconciled = "reconciled",
        Reused = "reused",
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub id: CallId,
    #[serde(skip)]
    pub task_id: TaskId,
    #[serde(skip)]
    pub stream: String,
    /// Its place in the stream, from 1.
    #[serde(skip)]
    pub position: u64,
    pub kind: CallKind,
    pub operation: String,
    pub tool: String,
    #[serde(skip)]
    pub arguments: Value,
    /// Present once the call is completed.
    #[serde(skip)]
    pub result: Option<Value>,
    pub status: CallStatus,
    pub origin: Origin,
    pub replay_safe: bool,
    /// What one dispatch costs in tool calls: a batch costs its children.
    pub charge: u64,
    pub dispatches: u64,
    pub attempt: u32,
    pub worker_id: String,
    pub line: u32,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub result_bytes: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub notes: CallNotes,
}

/// What only some calls have.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallNotes {
    /// The arguments after a hook rewrote them.
    #[serde(skip_serializing_if = "is_default")]
    pub effective_arguments: Option<Value>,
    /// A digest of the remote tool's schema at dispatch.
    #[serde(skip_serializing_if = "is_default")]
    pub schema: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub spend: Option<Spend>,
    /// Whether a dispatch went unanswered, so that its cost will never be known.
    #[serde(skip_serializing_if = "is_default")]
    pub lost_a_dispatch: bool,
    /// The result is raw: policy or a limit has not let it through yet.
    #[serde(skip_serializing_if = "is_default")]
    pub withheld: bool,
    /// The result is an operator's, and hooks and policy have not seen it yet.
    #[serde(skip_serializing_if = "is_default")]
    pub unscreened: bool,
    /// A digest of the hooks that rewrote the result, if any did.
    #[serde(skip_serializing_if = "is_default")]
    pub rewritten_by: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub warning: Option<String>,
    /// Why the outcome is unknown, or why the call is parked.
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<String>,
    /// The known error at which an envelope stopped, after it had had effects.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<String>,
    /// An outcome that arrived after the task was cancelled or taken over.
    #[serde(skip_serializing_if = "is_default")]
    pub late_result: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub approved_by: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub wake_at: Option<Time>,
    /// The position in a fork's inheritance that answered this call.
    #[serde(skip_serializing_if = "is_default")]
    pub reused_from: Option<u64>,
    /// Where each child's evidence is, or why there is none.
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: Vec<Evidence>,
    #[serde(skip_serializing_if = "is_default")]
    pub writes_workspace: bool,
    /// The workspace fingerprint after a call that may write.
    #[serde(skip_serializing_if = "is_default")]
    pub workspace: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Kept { bytes: usize, redacted: bool, truncated: bool },
    Absent(String),
}

/// A call in brief, with its arguments redacted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallOutline {
    pub invocation_id: CallId,
    pub tool: String,
    pub arguments: Value,
    pub line: u32,
}

/// What is known after trying to send a request.
pub enum Dispatched<T> {
    Answered(T),
    /// It provably had no effect, so it may be sent later.
    Unsent(Error),
    /// It may or may not have had its effect, for this cause.
    Unknown(String),
}

impl<T> Dispatched<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Dispatched<U> {
        match self {
            Self::Answered(answer) => Dispatched::Answered(convert(answer)),
            Self::Unsent(error) => Dispatched::Unsent(error),
            Self::Unknown(cause) => Dispatched::Unknown(cause),
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Call {
    /// Whether this call may have had an effect that nobody has confirmed or ruled out.
    pub fn is_open(&self) -> bool {
        !self.replay_safe && matches!(self.status, CallStatus::Intent | CallStatus::Uncertain)
    }

    /// Whether this call had an effect that must not be repeated, or may have had one.
    pub fn is_effect(&self) -> bool {
        self.is_open() || (!self.replay_safe && self.status == CallStatus::Completed)
    }

    /// Whether the result must still pass hooks and policy, which it does when the run reaches it.
    pub fn awaits_screening(&self) -> bool {
        self.notes.withheld || self.notes.unscreened
    }

    /// Whether a fork takes this call's outcome from the record even after the two have parted.
    pub fn outlasts_a_difference(&self) -> bool {
        !self.replay_safe || matches!(self.kind, CallKind::Reading | CallKind::Sleep | CallKind::Signal)
    }

    /// What it has cost in tool calls. A refusal costs as much as one dispatch.
    pub fn charged(&self) -> u64 {
        let was_answered_here = self.status == CallStatus::Completed && self.origin != Origin::Reused;
        self.charge * self.dispatches.max(u64::from(was_answered_here))
    }

    /// Whether it is one of `call-1`, `call-2` and so on.
    pub fn is_numbered(&self) -> bool {
        !matches!(self.kind, CallKind::Reading | CallKind::Sleep)
    }

    pub fn spend(&self) -> Spend {
        if self.is_open() && self.notes.spend.is_some() && self.notes.failure.is_none() {
            Spend::UNKNOWN
        } else {
            self.reported_spend()
        }
    }

    /// Leaves out a dispatch that is still in flight.
    pub fn reported_spend(&self) -> Spend {
        match self.notes.spend {
            Some(_) if self.notes.lost_a_dispatch => Spend::UNKNOWN,
            Some(spend) if self.dispatches > 0 || self.kind == CallKind::Envelope => spend,
            _ => Spend::NOTHING,
        }
    }

    /// The arguments that go with `label`.
    pub fn shown_arguments(&self) -> &Value {
        self.server().map_or(self.effective_arguments(), |_| &self.effective_arguments()["arguments"])
    }

    pub fn is_same_request(&self, other: &Self) -> bool {
        self.kind == other.kind && self.tool == other.tool && self.arguments == other.arguments
    }

    pub fn effective_arguments(&self) -> &Value {
        self.notes.effective_arguments.as_ref().unwrap_or(&self.arguments)
    }

    pub fn server(&self) -> Option<&str> {
        (self.tool == "mcp_call").then(|| self.effective_arguments()["server"].as_str()).flatten()
    }

    /// The tool as people know it: `read`, or `tickets/create` for a remote one.
    pub fn label(&self) -> String {
        match (self.server(), self.effective_arguments()["tool"].as_str()) {
            (Some(server), Some(tool)) => format!("{server}/{tool}"),
            _ => self.tool.clone(),
        }
    }

    /// The block that an open call causes, with the commands that settle it.
    pub fn unknown_outcome(&self, order_id: &OrderId) -> Error {
        let cause = self.notes.cause.as_deref().unwrap_or("the run ended while it was in flight");
        let reconcile = Remedy::Reconcile {
            address: self.address(order_id),
            needs_workspace: self.notes.writes_workspace,
            has_transcript: self.notes.failure.is_some(),
        };
        Error::new(Code::UnknownOutcome, format!("the outcome of {} ({}) is unknown: {cause}", self.id, self.label()))
            .because(Cause::OpenCall(self.id.clone()))
            .remedy(reconcile)
    }

    pub fn address(&self, order_id: &OrderId) -> CallAddress {
        CallAddress { order: order_id.clone(), task: self.task_id.clone(), call: self.id.clone() }
    }

    pub fn fingerprint(&self) -> String {
        let mut arguments = self.arguments.clone();
        // What only spells out a default asks for the same thing.
        if let Some(fields) = arguments.as_object_mut().filter(|_| self.tool == "mcp_call") {
            fields.retain(|name, value| {
                !(value.is_null() || (name == "kind" && value == "tool") || *value == serde_json::json!({}))
            });
        }
        text::json_digest(&serde_json::json!([self.tool, arguments]))
    }
}
