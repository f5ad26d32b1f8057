//! The one error type: a stable code, what happened, why, and what can be done about it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CallId, EngineRemedy, FileRemedy, OrderId, OrderRemedy, Remedy, RunRemedy, StoreRemedy, Time,
    grant::Grant,
    limit::HigherLimit,
    named_enum,
    status::{OrderStatus, TaskStatus},
    text,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

named_enum! {
    /// Scripts see these as `error_code`.
    Code {
        Usage = "usage",
        InvalidInput = "invalid_input",
        InvalidConfig = "invalid_config",
        NotFound = "not_found",
        InvalidState = "invalid_state",
        AlreadyRunning = "already_running",
        StoreUnavailable = "store_unavailable",
        StoreRefused = "store_refused",
        Io = "io",
        ProgramError = "program_error",
        TaskFailed = "task_failed",
        CheckFailed = "check_failed",
        LimitReached = "limit_reached",
        GrantNeeded = "grant_needed",
        BudgetExhausted = "budget_exhausted",
        Drift = "drift",
        Conflict = "conflict",
        ReviewFailed = "review_failed",
        Git = "git",
        UnknownOutcome = "unknown_outcome",
        EffectsCommitted = "effects_committed",
        PolicyDenied = "policy_denied",
        ToolUnavailable = "tool_unavailable",
        LoginRequired = "login_required",
        ModelUnavailable = "model_unavailable",
        ReplyIncomplete = "reply_incomplete",
        InterpreterCrashed = "interpreter_crashed",
        Waiting = "waiting",
        Interrupted = "interrupted",
        Paused = "paused",
        Cancelled = "cancelled",
        Fenced = "fenced",
        Unauthorized = "unauthorized",
        Forbidden = "forbidden",
        RateLimited = "rate_limited",
    }
}

named_enum! {
    WaitKind { Approval = "approval", Signal = "signal", Sleep = "sleep", Child = "child" }
}

/// A call in brief, with its arguments redacted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CallOutline {
    pub invocation_id: CallId,
    pub tool: String,
    pub arguments: Value,
    pub line: u32,
}

/// What the code and the message leave out, for whoever has to act on an error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Wait {
        kind: WaitKind,
        call: Option<CallId>,
        wake_at: Option<Time>,
    },
    /// `exceeded` says what happened without naming a flag.
    Limit {
        exceeded: String,
        higher: HigherLimit,
    },
    Grant(Grant),
    /// `sys.exit` with a status other than 0.
    Exit(u8),
    Budget {
        violation: String,
    },
    /// `fingerprint` stands for the state that an operator can accept.
    Drift {
        fingerprint: String,
        changed_paths: Vec<String>,
    },
    /// The files that two changes disagree on.
    Conflict(Vec<String>),
    OpenCall(CallId),
    Exception {
        traceback: String,
    },
    /// What starting over would repeat.
    Effects(Vec<CallOutline>),
    /// An abandoned run has made the call that this one was about to send.
    Repeats {
        run: OrderId,
        call: CallOutline,
    },
    /// The fault is this process's, and no task's.
    SickWorker,
    /// A task was cancelled because another one failed, and not by a person.
    OrderFailed,
    /// The program is to hear of its cancellation as an exception.
    Cleanup,
    Login {
        scope: Option<String>,
    },
    ModelRefusal {
        may_pass: bool,
    },
    /// The provider has refused a request as too long for the model.
    ContextOverflow,
    /// A rehearsal has reached the first call that would run.
    WouldRun(CallOutline),
    ClosedPipe,
}

/// Where an error has left its task or order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    Task(TaskStatus),
    Order(OrderStatus),
    Interrupted,
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Task(status) => status.name(),
            Self::Order(status) => status.name(),
            Self::Interrupted => "interrupted",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub cause: Option<Box<Cause>>,
    /// In the order in which they are said.
    pub remedies: Vec<Remedy>,
    /// The order that it is about, where the command did not name one.
    #[serde(skip)]
    pub order_id: Option<OrderId>,
    #[serde(skip)]
    pub standing: Option<Standing>,
    /// An effect has happened, and this error stands in place of its result.
    #[serde(skip)]
    pub withholds_effect: bool,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            cause: None,
            remedies: Vec::new(),
            order_id: None,
            standing: None,
            withholds_effect: false,
        }
    }

    pub fn io(action: &str, path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Io, format!("cannot {action} {}: {cause}", path.display())).remedy(FileRemedy::CheckPath)
    }

    /// A journal that is shorter than it once was, as after a failover to a replica that lagged.
    pub fn went_back(order_id: &OrderId, found: u64, known: u64) -> Self {
        let message = format!(
            "the store has gone back in time: it has {found} calls of {order_id}, and once had {known}. Going on would repeat the others"
        );
        Self::new(Code::StoreRefused, message).remedy(StoreRemedy::StoreWentAway)
    }

    /// For a run that would store a value which it worked out from one that is no longer there.
    pub fn lost_update(order_id: &OrderId, name: &str) -> Self {
        let message = format!(
            "another run has changed the stored value `{name}` since this one loaded it, and that change would be lost"
        );
        let fingerprint = Self::word_to_overwrite(name);
        Self::new(Code::Drift, message)
            .because(Cause::Drift { fingerprint, changed_paths: Vec::new() })
            .remedy(EngineRemedy::LoadAnewOrOverwrite(order_id.clone()))
    }

    /// What a task has among its accepted drift once a person has said that it may.
    pub fn word_to_overwrite(name: &str) -> String {
        format!("lasting:overwrite:{name}")
    }

    /// The block that a missing grant causes. `action` is what the program was about to do.
    pub fn needs(grant: Grant, action: &str) -> Self {
        Self::new(
            Code::GrantNeeded,
            format!("the program may not {} without {}", text::abbreviate(action, 300), grant.flag()),
        )
        .because(Cause::Grant(grant.clone()))
        .remedy(RunRemedy::Grant(grant))
    }

    pub fn paused(order_id: &OrderId) -> Self {
        Self::new(Code::Paused, format!("{order_id} is paused")).remedy(OrderRemedy::Unpause(order_id.clone()))
    }

    /// A stored record that is not what it should be.
    pub fn damaged(what: &str) -> Self {
        Self::new(Code::StoreRefused, format!("the store is damaged: {what}")).remedy(StoreRemedy::VerifyStore)
    }

    pub fn because(mut self, cause: Cause) -> Self {
        self.cause = Some(Box::new(cause));
        self
    }

    /// Adds to what can be done.
    pub fn remedy(mut self, remedy: impl Into<Remedy>) -> Self {
        self.remedies.push(remedy.into());
        self
    }

    /// Replaces what can be done, for a caller that knows better.
    pub fn instead(mut self, remedy: impl Into<Remedy>) -> Self {
        self.remedies = vec![remedy.into()];
        self
    }

    /// For an error that only a person will see, which needs no remedy's name.
    pub fn hint(self, words: impl Into<String>) -> Self {
        self.instead(Remedy::Worded(words.into()))
    }

    pub fn about(mut self, order_id: &OrderId) -> Self {
        self.order_id = Some(order_id.clone());
        self
    }

    pub fn leaving(mut self, standing: Standing) -> Self {
        self.standing = Some(standing);
        self
    }

    pub fn reworded(self, message: String) -> Self {
        Self { message, ..self }
    }

    pub fn cause(&self) -> Option<&Cause> {
        self.cause.as_deref()
    }

    /// What the store said, or else what this kind of error usually means.
    pub fn standing(&self) -> Standing {
        self.standing.unwrap_or(match self.code {
            Code::Conflict
            | Code::ReviewFailed
            | Code::UnknownOutcome
            | Code::EffectsCommitted
            | Code::Drift
            | Code::PolicyDenied
            | Code::GrantNeeded => Standing::Task(TaskStatus::Blocked),
            Code::Waiting => Standing::Task(TaskStatus::Waiting),
            Code::Cancelled => Standing::Task(TaskStatus::Cancelled),
            Code::AlreadyRunning => Standing::Task(TaskStatus::Running),
            Code::Paused => Standing::Order(OrderStatus::Paused),
            Code::Interrupted => Standing::Interrupted,
            _ => Standing::Task(TaskStatus::Failed),
        })
    }

    pub fn traceback(&self) -> Option<&str> {
        if let Some(Cause::Exception { traceback }) = self.cause() { Some(traceback) } else { None }
    }

    /// Whether the block is settled, and all that the task needs is to be resumed.
    pub fn awaits_resume(&self) -> bool {
        matches!(self.remedies.as_slice(), [Remedy::Run(RunRemedy::Resume(_))])
    }

    pub fn awaited_call(&self) -> Option<&CallId> {
        if let Cause::Wait { call, .. } = self.cause()? { call.as_ref() } else { None }
    }

    /// The flag that would let the run go on: a higher limit, or a grant.
    pub fn missing_flag(&self) -> Option<String> {
        match self.cause()? {
            Cause::Limit { higher, .. } => Some(higher.to_string()),
            Cause::Grant(grant) => Some(grant.flag()),
            _ => None,
        }
    }
}
