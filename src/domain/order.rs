//! A WorkOrder, and the events and artifacts that belong to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Error, JobKey, OrderId, TaskId, Time,
    account::Account,
    budget::{Budget, Usage},
    delivery::{Isolation, Worktrees},
    family::{self, ChildState, Parentage},
    grant::Grants,
    limits::LimitOverrides,
    replay_rule::ReplayRule,
    status::{OrderStatus, TaskStatus},
    task::{Drift, Engine, Task},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Order {
    pub id: OrderId,
    pub goal: String,
    pub repository: PathBuf,
    pub status: OrderStatus,
    pub acceptance_tests: Vec<String>,
    pub harness: String,
    pub harness_version: String,
    pub budget: Budget,
    /// For all its tasks.
    pub grants: Grants,
    /// For a run by hand or by a schedule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<JobKey>,
    /// These two are kept only for such a run. The second is so once it has waited for an approval or a signal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_written_files: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_asked: bool,
    /// What names its job outside the store. Orders of format 1 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_name: Option<String>,
    /// The standalone runs that were alive when this one was made, and so are not its earlier selves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub live_beside: Vec<OrderId>,
    /// Whether a model can change files in one of its tasks, so that `--isolation auto` means worktrees.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_writers: bool,
    /// From when its first task entered one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktrees: Option<Worktrees>,
    /// The command that makes a worktree ready, in place of the harness's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// How often its work has been sent back.
    #[serde(default, skip_serializing_if = "super::task::is_zero")]
    pub rounds: u32,
    /// Under a cap: what each unfinished task has spent and set aside.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub accounts: BTreeMap<TaskId, Account>,
    /// Whether a task may read its dependencies' replies and tool outputs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reuses_evidence: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_paused: bool,
    /// Who has cancelled it, while its programs clean up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancelling: Option<Author>,
    /// The schedule that made it, and for which moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tick: Option<Tick>,
    /// The one that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parentage>,
    /// From its first child on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root_of_children: Option<OrderId>,
    /// A higher one is claimed first.
    #[serde(default, skip_serializing_if = "super::call::is_default")]
    pub priority: i16,
    pub usage: Usage,
    /// How many tasks are in each state, so that no transition has to count them.
    pub task_counts: BTreeMap<TaskStatus, u64>,
    pub event_count: u64,
    pub decision: Option<Decision>,
    pub checks_passed: bool,
    /// Why the order as a whole is blocked or failed.
    pub problem: Option<Error>,
    /// Where `store` and `load` keep values, when that is not the order itself.
    pub scope: Option<String>,
    /// A digest of the inputs, to tell a repeated request from a conflicting one.
    pub request_digest: String,
    /// Made by one command for one program, and so finished without a review.
    pub is_standalone: bool,
    /// Made with `--fresh`. While it is unfinished, that same command continues it.
    pub started_over: bool,
    /// Another run went ahead in spite of it, so it stops no other until it goes on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_set_aside: bool,
    /// It had failed when a person cancelled it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_given_up: bool,
    /// The fingerprint of the rules that last kept one of its stored results back, and of those that a person has waived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objecting_rules: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waived_rules: Vec<String>,
    /// Set once the command that owns this order has printed its result.
    pub delivered: bool,
    pub forked_from: Option<OrderId>,
    pub superseded_by: Option<OrderId>,
    pub metadata: Map<String, Value>,
    pub created_at: Time,
    pub updated_at: Time,
}

impl Order {
    /// The source of every evaluation's order.
    pub const EVALUATION: &str = "evaluation";

    /// The lowest is its negative.
    pub const HIGHEST_PRIORITY: i16 = 1_000;

    /// A new order for the same work, with nothing done yet.
    pub fn forked(&self) -> Self {
        Self {
            goal: self.goal.clone(),
            repository: self.repository.clone(),
            acceptance_tests: self.acceptance_tests.clone(),
            harness: self.harness.clone(),
            harness_version: self.harness_version.clone(),
            budget: self.budget.clone(),
            grants: self.grants.clone(),
            scope: self.scope.clone(),
            metadata: self.metadata.clone(),
            is_standalone: self.is_standalone,
            job: self.job.clone(),
            run_name: self.run_name.clone(),
            live_beside: self.live_beside.clone(),
            worktrees: self.worktrees.as_ref().map(Worktrees::forked),
            setup: self.setup.clone(),
            rounds: self.rounds,
            reuses_evidence: self.reuses_evidence,
            tick: self.tick.clone(),
            webhook: self.webhook.clone(),
            parent: self.parent.clone(),
            root_of_children: self.root_of_children.clone(),
            priority: self.priority,
            forked_from: Some(self.id.clone()),
            ..Self::default()
        }
    }

    pub fn count(&self, status: TaskStatus) -> u64 {
        self.task_counts.get(&status).copied().unwrap_or(0)
    }

    pub fn task_total(&self) -> u64 {
        self.task_counts.values().sum()
    }

    pub fn all_tasks_succeeded(&self) -> bool {
        self.count(TaskStatus::Succeeded) == self.task_total()
    }

    pub fn has_room_for_a_worker(&self) -> bool {
        !self.is_paused
            && self.status != OrderStatus::Draft
            && !self.status.is_terminal()
            && self.count(TaskStatus::Running) < self.budget.workers()
    }

    pub fn directive(&self) -> Directive {
        match (self.is_paused, &self.cancelling) {
            (true, _) => Directive::Pause,
            (false, Some(_)) => Directive::CleanUp,
            (false, None) => Directive::GoOn,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.status.is_terminal() || self.delivered
    }

    pub const SUCCEEDED: &str = "succeeded";

    /// For people. JSON keeps `reviewing` for a run that has succeeded, although nobody has to review it.
    pub fn shown_status(&self) -> &'static str {
        let needs_nobody = (self.is_standalone || self.is_unattended() || self.delivered) && !self.has_open_patch();
        if self.status == OrderStatus::Reviewing && needs_nobody { Self::SUCCEEDED } else { self.status.name() }
    }

    /// Whether no command is there to print its result, or to see it fail.
    pub fn is_unattended(&self) -> bool {
        self.tick.is_some() || self.webhook.is_some() || self.parent.is_some()
    }

    /// The schedule that made it, or whose job it is a run of.
    pub fn schedule(&self) -> Option<&str> {
        self.tick.as_ref().map(|tick| tick.schedule.as_str()).or_else(|| self.job.as_ref()?.schedule())
    }

    pub fn given_id(&self) -> Option<&str> {
        self.job.as_ref()?.given_id()
    }

    pub fn is_evaluation(&self) -> bool {
        self.metadata.contains_key("evaluation")
    }

    /// What made it, if that was no command.
    pub fn source(&self) -> String {
        match self.schedule() {
            Some(name) => JobKey::of_schedule(name).as_str().into(),
            None if let Some(name) = &self.webhook => format!("webhook:{name}"),
            None if let Some(parent) = &self.parent => family::source_under(&parent.root),
            None if self.is_evaluation() => Self::EVALUATION.into(),
            None => String::new(),
        }
    }

    /// Whether it is worth a closer look by whoever lists what needs one.
    pub fn may_need_a_person(&self) -> bool {
        match self.status {
            OrderStatus::Blocked | OrderStatus::Paused => true,
            // A child's failure is its parent's to handle or to report.
            OrderStatus::Failed => self.superseded_by.is_none() && self.parent.is_none(),
            OrderStatus::Cancelled => self.superseded_by.is_none() && self.cancelling.is_some(),
            _ => self.has_open_patch() && self.all_tasks_succeeded(),
        }
    }

    /// The root of the children that it has or would have.
    pub fn family_root(&self) -> &OrderId {
        self.parent.as_ref().map(|parent| &parent.root).or(self.root_of_children.as_ref()).unwrap_or(&self.id)
    }

    pub fn has_children(&self) -> bool {
        self.root_of_children.is_some()
    }

    /// Orders are claimed from the lowest: by priority, and then with each parent's first children before any's later ones.
    pub fn turn(&self) -> u64 {
        let below_highest = (i64::from(Self::HIGHEST_PRIORITY) - i64::from(self.priority)).unsigned_abs();
        below_highest << 32 | u64::from(self.parent.as_ref().map_or(0, |parent| parent.rank))
    }

    pub fn value_scope(&self) -> String {
        self.scope.as_ref().map_or_else(|| self.id.to_string(), |name| format!("scope:{name}"))
    }
}

impl ChildState {
    pub fn of(order: &Order) -> Self {
        match order.status {
            _ if order.delivered => Self::Succeeded,
            OrderStatus::Failed => Self::Failed,
            status if status.is_terminal() => Self::Cancelled,
            _ => Self::UnderWay,
        }
    }
}

/// What a person wants of an order's running tasks. They learn of it with each commit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Directive {
    GoOn,
    Pause,
    CleanUp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tick {
    pub schedule: String,
    pub at: Time,
}

/// What a person's command changes about a task and its order.
#[derive(Debug, Clone, Default)]
pub struct Amendment {
    /// In place of the task's.
    pub limits: Option<LimitOverrides>,
    pub drift: Option<Drift>,
    pub sends_new_effects: bool,
    pub engine: Option<Engine>,
    pub python: Option<PathBuf>,
    /// On top of the task's.
    pub replay_safe: BTreeSet<ReplayRule>,
    /// It applies only to a task that has not begun.
    pub isolation: Option<Isolation>,
    /// On top of the task's.
    pub grants: Grants,
    pub budget: Budget,
    pub priority: Option<i16>,
}

impl Amendment {
    pub fn apply(&self, order: &mut Order, task: &mut Task) {
        if let Some(limits) = &self.limits {
            task.limits = limits.clone();
        }
        task.drift = self.drift.or(task.drift);
        if task.claims == 0 {
            task.isolation = self.isolation.or(task.isolation);
        }
        task.engine = self.engine.or(task.engine);
        task.python = self.python.clone().or(task.python.take());
        task.replay_safe.extend(self.replay_safe.iter().cloned());
        task.grants.add(&self.grants);
        task.sends_new_effects |= self.sends_new_effects;
        order.budget = order.budget.amended(&self.budget);
        order.priority = self.priority.unwrap_or(order.priority);
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Decision {
    pub verdict: OrderStatus,
    pub decided_at: Time,
    pub actor: String,
    pub reason: String,
}

/// The person or program behind a decision, and why they made it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Author {
    pub actor: String,
    pub reason: String,
}

#[derive(Debug, Clone)]
pub struct Event {
    pub sequence: u64,
    pub kind: String,
    pub created_at: Time,
    pub task_id: Option<TaskId>,
    pub actor: String,
    pub data: Value,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Artifact {
    pub artifact_id: String,
    pub kind: String,
    pub created_at: Time,
    #[serde(with = "super::ids::blank_for_none")]
    #[schemars(with = "String")]
    pub task_id: Option<TaskId>,
    pub path: String,
    pub content: String,
    pub digest: String,
    pub metadata: Map<String, Value>,
}

impl Artifact {
    pub fn new(kind: &str, metadata: Value) -> Self {
        Self {
            kind: kind.into(),
            metadata: if let Value::Object(fields) = metadata { fields } else { Map::new() },
            ..Self::default()
        }
    }

    /// It is shown with every `status`, so it holds only the start of a long output.
    pub fn of_result(output: &str, metadata: Value) -> Self {
        Self { content: output[..output.floor_char_boundary(64_000)].to_owned(), ..Self::new("agent_result", metadata) }
    }
}
