//! One unit of work in an order, and the lease under which a worker holds it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Cause, Error, OrderId, TaskId, Time, budget::Risk, delivery::Isolation, error::WaitKind, grant::Grants,
    limits::LimitOverrides, log::Advance, named_enum, replay_rule::ReplayRule, status::TaskStatus, text,
};

named_enum! {
    #[derive(Default)]
    Role {
        Investigator = "investigator",
        Implementer = "implementer",
        Synthesizer = "synthesizer",
        Reviewer = "reviewer",
        Tester = "tester",
        #[default]
        Custom = "custom",
    }
}

impl Role {
    pub fn is_evidence_only(self) -> bool {
        matches!(self, Self::Investigator | Self::Reviewer | Self::Tester)
    }

    pub fn runs_programs(self) -> bool {
        matches!(self, Self::Investigator | Self::Custom)
    }
}

named_enum! {
    /// The interpreter that runs a program.
    Engine { Monty = "monty", Cpython = "cpython" }
}

named_enum! {
    /// Which changes to the repository block a program that goes on after a stop.
    Drift { Reads = "reads", All = "all", None = "none" }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub position: u64,
    pub title: String,
    pub goal: String,
    pub role: Role,
    pub risk: Option<Risk>,
    pub dependencies: Vec<TaskId>,
    pub unmet_dependencies: u64,
    /// The harness as it was typed.
    pub harness: String,
    /// A name, or a path that holds from any working directory.
    pub harness_source: String,
    pub provider: String,
    pub model: String,
    pub runtime: String,
    pub acceptance_tests: Vec<String>,
    pub images: Vec<PathBuf>,
    /// A session file that the model continues from.
    pub session: Option<PathBuf>,
    /// The id of the program stored with this task.
    pub program_id: Option<String>,
    pub limits: LimitOverrides,
    /// In place of the harness's.
    pub drift: Option<Drift>,
    /// On top of the order's and the harness's.
    pub grants: Grants,
    /// As a person asked for it. The one that its program began on is in that program's state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub replay_safe: BTreeSet<ReplayRule>,
    /// Its program came from a model, whose word on what is replay-safe does not count.
    pub is_written_by_model: bool,
    /// In a fork: a person has said that effects which resemble inherited ones are meant to be new.
    #[serde(default)]
    pub sends_new_effects: bool,
    /// A person stopped it in the foreground, so no worker takes it up unasked.
    #[serde(default)]
    pub was_interrupted: bool,
    /// Pending because its wait has ended, and not because it was stopped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_woken: bool,
    /// Attempts that were lost after making progress, which do not count against `max_attempts`.
    #[serde(default)]
    pub spared_attempts: u32,
    /// As asked for, and `Worktree` from when it has entered one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// Whether its harness, when the task was added, let a model change files or run commands.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub can_write: bool,
    /// Whether its changes have joined the order's tree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_integrated: bool,
    /// How often its verdict has blocked it. Each review is a conversation of its own.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub earlier_reviews: u32,
    /// The task of the first round that this one does again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round_of: Option<TaskId>,
    /// Why the work was sent back to this task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objections: Option<String>,
    /// Attempts in a row that were lost before they finished a call.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub fruitless_attempts: u32,
    /// A cleanup was asked for while it ran, so it must not settle into a wait before it has heard of that.
    #[serde(default, rename = "has_news", skip_serializing_if = "std::ops::Not::not")]
    pub skips_next_wait: bool,
    /// Run only by the command that made it, never by a worker.
    pub reserved: bool,
    pub status: TaskStatus,
    pub max_attempts: u32,
    pub attempts: u32,
    /// Rises with every claim, even one that spends no attempt.
    pub claims: u64,
    pub worker_id: String,
    /// Outlives an expired lease, because the process may still be alive and mid-call.
    pub holder: Option<Holder>,
    pub lease_expires_at: Option<Time>,
    pub heartbeat_at: Option<Time>,
    /// When a holder last died or was given up on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_at: Option<Time>,
    /// When a waiting task becomes claimable without anybody's help.
    pub wake_at: Option<Time>,
    /// Why the task is blocked, waiting or failed.
    pub problem: Option<Error>,
    /// Fingerprints of changes that an operator accepted.
    pub accepted_drift: Vec<String>,
    /// Files in the repository that belong to the run itself, and so are not drift.
    pub own_files: Vec<String>,
    /// Whether the order's totals include what it has spent.
    pub usage_recorded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Advance>,
    pub session_id: String,
    pub run_id: String,
    pub metadata: Map<String, Value>,
    pub created_at: Time,
    pub updated_at: Time,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
}

impl Task {
    /// The same work, as it was before any attempt.
    pub fn unstarted(&self) -> Self {
        let work = self.clone();
        Self {
            id: work.id,
            title: work.title,
            goal: work.goal,
            role: work.role,
            risk: work.risk,
            dependencies: work.dependencies,
            harness: work.harness,
            harness_source: work.harness_source,
            provider: work.provider,
            model: work.model,
            runtime: work.runtime,
            acceptance_tests: work.acceptance_tests,
            images: work.images,
            session: work.session,
            limits: work.limits,
            drift: work.drift,
            grants: work.grants,
            engine: work.engine,
            python: work.python,
            replay_safe: work.replay_safe,
            is_written_by_model: work.is_written_by_model,
            isolation: work.isolation,
            can_write: work.can_write,
            round_of: work.round_of,
            objections: work.objections,
            reserved: work.reserved,
            max_attempts: work.max_attempts,
            own_files: work.own_files,
            ..Self::default()
        }
    }

    /// Whether the order's files may hold a model's code once this task has run.
    pub fn lets_model_write(&self) -> bool {
        self.can_write || self.is_written_by_model
    }

    pub fn effective_risk(&self) -> Risk {
        self.risk.unwrap_or(if self.role.is_evidence_only() { Risk::Low } else { Risk::Medium })
    }

    pub fn has_attempts_left(&self) -> bool {
        self.attempts.saturating_sub(self.spared_attempts) < self.max_attempts
    }

    /// A clean-up that goes well ends in the exception that began it.
    pub fn has_failed_to_clean_up(&self) -> bool {
        let is_another_exception = |problem: &Error| {
            matches!(problem.cause(), Some(Cause::Exception { .. }))
                && !problem.message.starts_with("KeyboardInterrupt")
        };
        self.status == TaskStatus::Cancelled && self.problem.as_ref().is_some_and(is_another_exception)
    }

    pub fn awaits(&self) -> Option<WaitKind> {
        match (self.status, self.problem.as_ref()?.cause()?) {
            (TaskStatus::Waiting, Cause::Wait { kind, .. }) => Some(*kind),
            _ => None,
        }
    }

    /// From when the task can be claimed, if its order has room.
    pub fn ready_at(&self) -> Option<Time> {
        match self.status {
            TaskStatus::Pending if self.unmet_dependencies == 0 => Some(Time::EPOCH),
            TaskStatus::Waiting => self.wake_at,
            _ => None,
        }
    }
}

pub(super) fn is_zero(count: &u32) -> bool {
    *count == 0
}

pub fn parse_task_id(typed: &str) -> Result<TaskId, String> {
    let id = typed.trim().to_lowercase().replace(['_', ' '], "-");
    let valid = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
    if valid && (1..=200).contains(&id.len()) {
        Ok(id.into())
    } else {
        Err("a task id has 1 to 200 of the characters a-z, 0-9, `.` and `-`".to_owned())
    }
}

/// The process behind a lease: where it runs, and the file it keeps locked while it lives.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Holder {
    pub host: String,
    pub lock: PathBuf,
}

/// The right to write to a running task. Every worker write presents one.
#[derive(Debug, Clone)]
pub struct Lease {
    pub order_id: OrderId,
    pub task_id: TaskId,
    pub worker_id: String,
    /// Absent only for the manual commands, which know a worker's name and perhaps its attempt.
    pub claim: Option<u64>,
    pub attempt: Option<u32>,
}

/// A program as it is stored with its task.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub id: String,
    /// The name that tracebacks show.
    pub file: String,
    pub source: String,
    /// The files beside it that it imports, by their dotted names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub modules: BTreeMap<String, Module>,
    /// Its `__file__`, if it came from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    pub input: Value,
    /// `sys.argv[1:]`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Its current folder, from the repository's root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// For a run by hand: a short digest of each variable that its command had, but for credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<BTreeMap<String, String>>,
    /// In a fork: the values of the dependencies that stayed behind in the parent order.
    pub results: Map<String, Value>,
    /// Whether the store holds it just so.
    #[serde(skip)]
    pub is_stored: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub file: String,
    pub source: String,
}

impl Program {
    pub const DEFAULT_ID: &str = "primary";

    pub fn code_sha256(&self) -> String {
        if self.modules.is_empty() {
            return text::sha256(&self.source);
        }
        let modules: Vec<_> = self.modules.iter().map(|(name, module)| (name, &module.source)).collect();
        text::sha256(text::to_json(&(&self.source, modules)))
    }

    pub fn input_sha256(&self) -> String {
        if self.args.is_empty() {
            return text::json_digest(&self.input);
        }
        text::json_digest(&serde_json::json!([self.input, self.args]))
    }

    pub fn with_input_changed(mut self, mut change: impl FnMut(&mut String)) -> Self {
        text::each_text(&mut self.input, &mut change);
        self.args.iter_mut().for_each(change);
        self
    }

    pub fn has_input_of(&self, other: &Self) -> bool {
        self.input == other.input && self.args == other.args
    }

    pub fn has_code_of(&self, other: &Self) -> bool {
        self.code_sha256() == other.code_sha256()
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.source.contains(word) || self.modules.values().any(|module| module.source.contains(word))
    }

    pub fn code_bytes(&self) -> usize {
        self.source.len() + self.modules.values().map(|module| module.source.len()).sum::<usize>()
    }

    pub fn stream(id: &str) -> String {
        format!("program/{id}")
    }
}
