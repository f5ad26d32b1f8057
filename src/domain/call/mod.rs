//! One entry in the journal: a request, and what is known of its outcome.

mod failure;
mod state;
#[cfg(test)]
mod state_test;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::failure::Failure;
pub use self::state::{CallEvent, CallStatus, Outcome, Progress, Screening, Source, Stamp, State, Wait};
use super::{
    CallId, Cause, Code, Error, OrderId, Payload, Result, RunRemedy, TaskId, Time,
    budget::Spend,
    named_enum,
    remedy::{CallAddress, Shape},
    safety::Safety,
    text,
    tool_names::{CHILD, FILE_READ, FILE_WRITE},
    tool_result::ToolResult,
};

/// The stream in which a fork keeps the calls of its lineage.
pub const INHERITED: &str = "inherited";

named_enum! {
    CallKind {
        Tool = "tool",
        Parallel = "parallel",
        /// A host function that is not a tool, such as `load`.
        Function = "function",
        /// The clock or entropy: journaled for replay, and not a call in anyone's count.
        Reading = "reading",
        Sleep = "sleep",
        Signal = "signal",
        /// `sq.approve`.
        Approval = "approval",
        Model = "model",
        /// A whole model-driven task, journaled as one step.
        Envelope = "envelope",
    }
}

named_enum! {
    /// How a call was answered, as views say it.
    Origin { Live = "live", Retried = "retried", Reconciled = "reconciled", Reused = "reused" }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    /// The key of its row.
    #[serde(skip)]
    pub place: Place,
    pub request: Request,
    pub progress: Progress,
    #[serde(default, skip_serializing_if = "is_default")]
    pub terms: Terms,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Notes,
}

#[derive(Debug, Clone, Default)]
pub struct Place {
    pub task_id: TaskId,
    pub stream: String,
    /// From 1.
    pub position: u64,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}/{}", self.task_id, self.stream, self.position)
    }
}

impl std::str::FromStr for Place {
    type Err = ();

    fn from_str(shown: &str) -> Result<Self, ()> {
        let (task_id, rest) = shown.split_once('/').ok_or(())?;
        let (stream, position) = rest.rsplit_once('/').ok_or(())?;
        Ok(Self { task_id: task_id.into(), stream: stream.into(), position: position.parse().map_err(drop)? })
    }
}

/// What the caller asked for. A replay must ask for the same.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub kind: CallKind,
    pub operation: String,
    pub tool: String,
    /// They have a column of their own, which an outline leaves unread.
    #[serde(skip)]
    pub arguments: Value,
    /// What one sending costs in tool calls: a batch costs its children.
    pub charge: u64,
    pub line: u32,
    /// The imported file that `line` is in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// As `FILE:LINE`, the call of the function that `line` is in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub caller: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shape: Shape,
    /// Its fingerprint, where requests are matched by content. It may stand for more than `arguments` shows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub identity: Option<String>,
    /// The thread or task that made it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strand: String,
    /// Stands for all the program's lines that led to it. It is empty where Monty cannot tell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trail: String,
}

impl Request {
    pub fn new(kind: CallKind, tool: &str, arguments: Value) -> Self {
        let charge = u64::from(matches!(kind, CallKind::Tool | CallKind::Function));
        Self {
            kind,
            operation: String::new(),
            tool: tool.into(),
            arguments,
            charge,
            line: 0,
            file: None,
            caller: None,
            shape: Shape::Text,
            identity: None,
            strand: String::new(),
            trail: String::new(),
        }
    }

    /// Whether it is one of `call-1`, `call-2` and so on.
    pub fn is_numbered(&self) -> bool {
        !matches!(self.kind, CallKind::Reading | CallKind::Sleep)
    }

    /// Whether its outcome comes from time, from chance or from a person, and so cannot be had again.
    pub fn is_of_the_moment(&self) -> bool {
        matches!(self.kind, CallKind::Reading | CallKind::Sleep | CallKind::Signal | CallKind::Approval)
    }

    pub fn reads_a_file(&self) -> bool {
        self.tool == FILE_READ
    }

    pub fn starts_a_child(&self) -> bool {
        self.tool == CHILD
    }

    pub fn writes_a_file(&self) -> bool {
        self.tool == FILE_WRITE
    }

    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        if self.identity.is_some() || other.identity.is_some() {
            return self.fingerprint() == other.fingerprint() && self.strand == other.strand;
        }
        self.kind == other.kind && self.tool == other.tool && self.arguments == other.arguments
    }

    /// The tool, and the line that called it.
    pub fn site(&self) -> String {
        format!("{}@{}:{}", self.tool, self.file.as_deref().unwrap_or(""), self.line)
    }

    pub fn fingerprint(&self) -> String {
        if let Some(identity) = &self.identity {
            return identity.clone();
        }
        let mut arguments = self.arguments.clone();
        // What only spells out a default asks for the same thing.
        if let Some(fields) = arguments.as_object_mut()
            && self.tool == "mcp_call"
        {
            fields.retain(|name, value| {
                !(value.is_null() || (name == "kind" && value == "tool") || *value == serde_json::json!({}))
            });
        }
        // How long a file was before is no part of what is appended to it.
        if let Some(fields) = arguments.as_object_mut()
            && self.writes_a_file()
        {
            fields.shift_remove("after");
        }
        text::json_digest(&serde_json::json!([self.tool, arguments]))
    }
}

/// What admission settled about a call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// The arguments after a hook rewrote them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub effective_arguments: Option<Value>,
    /// A digest of the remote tool's schema.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes_workspace: bool,
    /// It may change files in the repository, and does not say which.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes_any_file: bool,
    /// The files and folders that it changes, where it says so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: Vec<String>,
    /// For a write that replaces a file which the run has read: the digest that the file must still have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaces: Option<String>,
}

/// What was learned on the way. Nothing here decides whether the call is sent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Notes {
    /// For a fork's write: the length that the file goes back to first, and the inherited writes that this undoes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rewinds_to: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoes: Vec<u64>,
    /// The idempotency key under which a fork's parent sent it, or by which a child is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// Absent if the call is free.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spend: Option<Spend>,
    /// The known error at which an envelope stopped, after it had had effects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<String>,
    /// A digest of the hooks that rewrote the result, if any did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rewritten_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub warning: Option<String>,
    /// Where each child's evidence is, or why there is none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evidence: Vec<Evidence>,
    /// The workspace fingerprint after a call that may write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workspace: Option<String>,
    /// The files whose content the result shows, each with its digest then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown_files: Vec<(String, String)>,
    /// The program gets the exception of `cancel --cleanup` in place of its outcome.
    #[serde(default, skip_serializing_if = "is_default")]
    pub raises_cancellation: bool,
    /// For an inherited read or write: the file, if the run that read it went on to replace it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overwritten_file: Option<String>,
    /// For a reused call that overlapped others: the turn in which the earlier run got it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_turn: Option<u64>,
    /// For a fork's call that is made again because it failed, or follows one in its row: see `journal::sequels`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequel_end: Option<u64>,
    /// The credentials that it handed out, if it is a login.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: Vec<TokenName>,
}

/// A credential's field, and its id in the keyring.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenName {
    pub label: String,
    pub id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Kept { bytes: usize, redacted: bool, truncated: bool },
    Absent(String),
}

/// What is known after trying to send a request.
pub enum Dispatched<T> {
    Answered(T),
    /// It provably had no effect, so it may be sent later.
    Unsent(Error),
    /// It may or may not have had its effect, for this cause.
    Unknown(String),
    /// An earlier sending may have had its effect, and for this cause it is no longer safe to send it again.
    Unrepeatable(String),
}

impl<T> Dispatched<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Dispatched<U> {
        match self {
            Self::Answered(answer) => Dispatched::Answered(convert(answer)),
            Self::Unsent(error) => Dispatched::Unsent(error),
            Self::Unknown(cause) => Dispatched::Unknown(cause),
            Self::Unrepeatable(cause) => Dispatched::Unrepeatable(cause),
        }
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The recorded result of `sq.approve`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalOutcome {
    Allowed { by: String, reason: String },
    Denied { by: String, reason: String },
    TimedOut,
}

/// The recorded result of `wait_for`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignalOutcome {
    Data(Value),
    TimedOut(bool),
}

/// One entry of `tool_parallel`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BatchItem {
    pub name: String,
    #[serde(default)]
    pub arguments: Value,
}

/// A completed tool call by itself, or one of a batch.
pub struct Child {
    pub id: CallId,
    pub tool: String,
    pub arguments: Value,
    pub effective_arguments: Value,
    pub result: ToolResult,
}

impl Call {
    pub fn status(&self) -> CallStatus {
        self.progress.status()
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.progress.outcome()
    }

    pub fn is_open(&self) -> bool {
        self.progress.is_open()
    }

    pub fn is_replay_safe(&self) -> bool {
        self.progress.safety().is_replay_safe()
    }

    /// Whether this call had an effect that must not be repeated, or may have had one.
    pub fn is_effect(&self) -> bool {
        let safety = self.progress.safety();
        let may_have_landed = safety == Safety::Idempotent && self.progress.sendings() > 0;
        self.is_open() || may_have_landed || (safety.has_effect() && self.outcome().is_some())
    }

    /// Writes are gathered and published late, so their place among a run's effects says nothing about the program.
    pub fn is_placed_effect(&self) -> bool {
        self.is_effect() && !self.request.writes_a_file()
    }

    /// Whether the result must still pass hooks and policy, which it does when the run reaches it.
    pub fn awaits_screening(&self) -> bool {
        self.outcome().is_some_and(|outcome| outcome.screening != Screening::Passed)
    }

    pub fn is_withheld(&self) -> bool {
        self.outcome().is_some_and(|outcome| outcome.screening == Screening::Withheld)
    }

    /// A reconciled call has none: it ended when somebody said so.
    pub fn own_end(&self) -> Option<Time> {
        if self.origin() == Origin::Reconciled { None } else { self.ended_at() }
    }

    /// The result, unless it may not be shown.
    pub fn shown_result(&self) -> Option<&Payload> {
        if self.is_withheld() { None } else { self.outcome().map(|outcome| &outcome.result) }
    }

    /// Whether a fork takes this call's outcome from the record even after the two have parted. With another token,
    /// the calls that follow a login would pass for new ones.
    pub fn outlasts_a_difference(&self) -> bool {
        self.progress.safety().has_effect() || self.request.is_of_the_moment() || !self.notes.tokens.is_empty()
    }

    /// The file, if this read saw what its run then replaced.
    pub fn overwritten_read(&self) -> Option<&str> {
        if self.request.reads_a_file() { self.notes.overwritten_file.as_deref() } else { None }
    }

    pub fn reused_from(&self) -> Option<u64> {
        match self.outcome()?.source {
            Source::Reused(position) => Some(position),
            Source::HeadStart => Some(self.place.position),
            Source::Live | Source::Reconciled => None,
        }
    }

    /// Whether it is a fork's record of what an earlier order did.
    pub fn is_inherited(&self) -> bool {
        self.place.stream == INHERITED || self.outcome().is_some_and(|outcome| outcome.source == Source::HeadStart)
    }

    /// Whether it only repeats such a record, which the same task holds too.
    pub fn is_copy(&self) -> bool {
        self.reused_from().is_some() && !self.is_inherited()
    }

    pub fn origin(&self) -> Origin {
        match self.outcome().map(|outcome| outcome.source) {
            Some(Source::Reused(_) | Source::HeadStart) => Origin::Reused,
            Some(Source::Reconciled) => Origin::Reconciled,
            _ if self.progress.sendings() > 1 => Origin::Retried,
            _ => Origin::Live,
        }
    }

    pub fn started_at(&self) -> Time {
        self.progress.stamp().at
    }

    pub fn ended_at(&self) -> Option<Time> {
        self.outcome().map(|outcome| outcome.ended_at)
    }

    pub fn result_bytes(&self) -> usize {
        self.outcome().map_or(0, |outcome| outcome.bytes)
    }

    /// Why the outcome is unknown, or why the call is parked.
    pub fn cause(&self) -> Option<&str> {
        match self.progress.state() {
            State::InFlight | State::Unknown { .. } if self.progress.late_result().is_some() => {
                Some("its reply came after the lease had ended; `work invocations --json` shows it")
            }
            State::Unknown { cause } => cause.as_deref(),
            State::Parked(Wait::Approval { rule, .. }) => Some(rule),
            _ => None,
        }
    }

    /// What it has cost in tool calls. A refusal costs as much as one sending.
    pub fn charged(&self) -> u64 {
        let was_answered_here = self.outcome().is_some() && self.reused_from().is_none();
        self.request.charge * self.progress.sendings().max(u64::from(was_answered_here))
    }

    pub fn spend(&self) -> Spend {
        if self.is_open() && self.notes.spend.is_some() && self.notes.failure.is_none() {
            Spend::UNKNOWN
        } else {
            self.reported_spend()
        }
    }

    /// Its spend in parts, so that a lost sending does not hide what a later one reported.
    pub fn spends(&self) -> [Spend; 2] {
        match self.notes.spend {
            Some(reported) if self.outcome().is_some() && self.progress.lost_a_sending() => [reported, Spend::UNKNOWN],
            _ => [self.spend(), Spend::NOTHING],
        }
    }

    /// Leaves out a sending that is still in flight.
    pub fn reported_spend(&self) -> Spend {
        match self.notes.spend {
            Some(_) if self.progress.lost_a_sending() => Spend::UNKNOWN,
            Some(spend) if self.progress.sendings() > 0 || self.request.kind == CallKind::Envelope => spend,
            _ => Spend::NOTHING,
        }
    }

    pub fn effective_arguments(&self) -> &Value {
        self.terms.effective_arguments.as_ref().unwrap_or(&self.request.arguments)
    }

    /// The server and the tool of an MCP call.
    pub fn remote(&self) -> Option<(&str, &str)> {
        if self.request.tool != "mcp_call" {
            return None;
        }
        let arguments = self.effective_arguments();
        arguments["server"].as_str().zip(arguments["tool"].as_str())
    }

    /// The tool as people know it: `read`, or `tickets/create` for a remote one.
    pub fn label(&self) -> String {
        self.remote().map_or_else(|| self.request.tool.clone(), |(server, tool)| format!("{server}/{tool}"))
    }

    /// The arguments that go with `label`.
    pub fn shown_arguments(&self) -> &Value {
        self.remote().map_or(self.effective_arguments(), |_| &self.effective_arguments()["arguments"])
    }

    /// Nothing, unless the call is a completed tool call or batch.
    pub fn children(&self) -> Result<Vec<Child>> {
        let Some(outcome) = self.outcome() else { return Ok(Vec::new()) };
        match self.request.kind {
            CallKind::Tool => Ok(vec![Child {
                id: self.id.clone(),
                tool: self.request.tool.clone(),
                arguments: self.request.arguments.clone(),
                effective_arguments: self.effective_arguments().clone(),
                result: outcome.result.read()?,
            }]),
            CallKind::Parallel => {
                let items =
                    batch_items(&self.request.arguments)?.into_iter().zip(batch_items(self.effective_arguments())?);
                let results: Vec<ToolResult> = outcome.result.read()?;
                let child = |(at, ((asked, ran), result)): (usize, ((BatchItem, BatchItem), ToolResult))| Child {
                    id: self.id.child(at),
                    tool: asked.name,
                    arguments: asked.arguments,
                    effective_arguments: ran.arguments,
                    result,
                };
                Ok(items.zip(results).enumerate().map(child).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    pub fn tool_result(&self) -> Option<ToolResult> {
        if self.request.kind == CallKind::Tool { self.outcome()?.result.read().ok() } else { None }
    }

    /// The block that an open call causes.
    pub fn unknown_outcome(&self, order_id: &OrderId) -> Error {
        let cause = self.cause().unwrap_or("the run ended while it was in flight");
        let reconcile = RunRemedy::Reconcile {
            address: self.address(order_id),
            needs_workspace: self.terms.writes_workspace,
            has_transcript: self.notes.failure.is_some(),
            shape: self.request.shape,
        };
        Error::new(Code::UnknownOutcome, format!("the outcome of {} ({}) is unknown: {cause}", self.id, self.label()))
            .because(Cause::OpenCall(self.id.clone()))
            .remedy(reconcile)
    }

    pub fn address(&self, order_id: &OrderId) -> CallAddress {
        CallAddress { order: order_id.clone(), task: self.place.task_id.clone(), call: self.id.clone() }
    }
}

pub fn batch_items(arguments: &Value) -> Result<Vec<BatchItem>> {
    Vec::deserialize(arguments).map_err(|cause| Error::damaged(&format!("a batch cannot be read ({cause})")))
}
