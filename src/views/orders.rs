//! Orders and their parts as JSON, in the shapes that scripts rely on, and as text.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Both, Hints, columns::one_line, fix_and_fork, times};
use crate::{
    domain::{
        Code, Error, ModelRemedy, OrderId, Remedy, Result, RunRemedy, TaskId, Time,
        budget::{self, Budget, Money, Risk},
        call::Call,
        family::ChildCounts,
        grant::Grant,
        log::Advance,
        order::{Artifact, Decision, Event, Order},
        status::{OrderStatus, TaskStatus},
        task::{Role, Task},
        text,
    },
    os::{
        presence::{self, Liveness},
        secrets,
    },
    program::TaskOutput,
    store::{Snapshot, Store},
};

/// Why an order is stuck: its own problem, or that of the task that decides its status.
pub fn problem<'a>(order: &'a Order, tasks: &'a [Task]) -> Option<&'a Error> {
    order
        .problem
        .as_ref()
        .or_else(|| tasks.iter().find(|task| task.status.name() == order.status.name())?.problem.as_ref())
}

/// The calls that were in flight when the order ended, and that nobody has settled.
pub fn left_open(store: &Store, order: &Order) -> Result<Vec<Call>> {
    if !matches!(order.status, OrderStatus::Cancelled | OrderStatus::Failed | OrderStatus::Rejected) {
        return Ok(Vec::new());
    }
    Ok(store.unsettled_calls(&order.id)?.into_iter().filter(Call::is_open).collect())
}

/// A view changes nothing, so such a task is `running` until a command or a worker takes it back.
pub fn has_dead_holder(task: &Task) -> bool {
    task.status == TaskStatus::Running && presence::liveness(task.holder.as_ref()) == Liveness::Dead
}

/// What to say of an order that only looks alive.
pub fn death(order: &Order, tasks: &[Task]) -> Option<Error> {
    let id = &order.id;
    if !tasks.iter().any(has_dead_holder) {
        return None;
    }
    let death = Error::new(Code::Interrupted, "its process has died");
    Some(if order.is_evaluation() {
        death.remedy(ModelRemedy::RunEvaluation)
    } else if order.is_standalone && order.tick.is_none() {
        death.hint(format!("Run the same command to continue, or: sq work run {id}"))
    } else {
        death.hint(format!("A worker takes it over. To do that here: sq work run {id}"))
    })
}

#[derive(Serialize, schemars::JsonSchema)]
struct ProblemView {
    error: String,
    error_code: Option<Code>,
    hint: Option<String>,
}

impl ProblemView {
    fn of(hints: &Hints, problem: Option<&Error>) -> Self {
        Self {
            error: problem.map_or(String::new(), |problem| problem.message.clone()),
            error_code: problem.map(|problem| problem.code),
            hint: problem.and_then(|problem| hints.hint(problem)),
        }
    }
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct OrderView<'a> {
    work_order_id: &'a OrderId,
    goal: &'a str,
    repository: &'a Path,
    status: OrderStatus,
    acceptance_tests: &'a [String],
    harness: &'a str,
    harness_version: &'a str,
    policy_lineage: [(); 0],
    budget: BudgetView,
    tasks: Vec<TaskView<'a>>,
    artifacts: &'a [Artifact],
    #[schemars(with = "Option<Decision>")]
    decision: Option<Both<&'a Decision, Value>>,
    created_at: Time,
    updated_at: Time,
    scope: Option<&'a str>,
    forked_from: Option<&'a OrderId>,
    superseded_by: Option<&'a OrderId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schedule: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scheduled_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    webhook: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_id: Option<&'a OrderId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    children: Option<ChildCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<i16>,
    /// Only `status` reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
    #[schemars(with = "Totals")]
    metadata: Both<&'a Map<String, Value>, Totals>,
    #[serde(flatten)]
    problem: ProblemView,
}

/// What its last task has given, once all have succeeded.
pub fn value(store: &Store, Snapshot { order, tasks, .. }: &Snapshot) -> Result<Option<Value>> {
    let Some(last) = tasks.last().filter(|last| last.program_id.is_some() && order.all_tasks_succeeded()) else {
        return Ok(None);
    };
    let output = store.result(&order.id, &last.id)?.as_ref().map(TaskOutput::read).transpose()?;
    Ok(output.map(|output| secrets::redact_json(&output.value)))
}

impl OrderView<'_> {
    pub fn with_value(self, value: Option<Value>) -> Self {
        Self { value, ..self }
    }

    pub fn seen_at(mut self, now: Time) -> Self {
        for task in &mut self.tasks {
            task.lease_remaining_seconds = Some(task.lease_expires_at.map(|end| (end - now).max(0.0)));
        }
        self
    }
}

#[derive(Serialize, schemars::JsonSchema)]
struct Totals {
    usage: UsageView,
    acceptance_checks_passed: bool,
}

pub fn order<'a>(hints: &Hints, Snapshot { order, tasks, artifacts, children }: &'a Snapshot) -> OrderView<'a> {
    OrderView {
        work_order_id: &order.id,
        goal: &order.goal,
        repository: &order.repository,
        status: order.status,
        acceptance_tests: &order.acceptance_tests,
        harness: &order.harness,
        harness_version: &order.harness_version,
        policy_lineage: [],
        budget: budget(&order.budget),
        tasks: tasks.iter().map(|each| task(hints, each)).collect(),
        artifacts,
        decision: order.decision.as_ref().map(|decision| Both(decision, json!({ "metadata": {} }))),
        created_at: order.created_at,
        updated_at: order.updated_at,
        scope: order.scope.as_deref(),
        forked_from: order.forked_from.as_ref(),
        superseded_by: order.superseded_by.as_ref(),
        run_id: order.given_id(),
        schedule: order.schedule(),
        webhook: order.webhook.as_deref(),
        parent_id: order.parent.as_ref().map(|parent| &parent.order_id),
        children: *children,
        priority: (order.priority != 0).then_some(order.priority),
        value: None,
        scheduled_at: order.tick.as_ref().map(|tick| tick.at),
        metadata: Both(
            &order.metadata,
            Totals { usage: usage(&order.usage), acceptance_checks_passed: order.checks_passed },
        ),
        problem: ProblemView::of(hints, problem(order, tasks)),
    }
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct TaskView<'a> {
    task_id: &'a TaskId,
    title: &'a str,
    goal: &'a str,
    role: Role,
    risk: &'static str,
    dependencies: &'a [TaskId],
    harness: &'a str,
    provider: &'a str,
    model: &'a str,
    runtime: &'a str,
    acceptance_tests: &'a [String],
    status: TaskStatus,
    max_attempts: u32,
    attempts: u32,
    worker_id: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    worker_died: bool,
    lease_expires_at: Option<Time>,
    /// Only `watch` knows the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    lease_remaining_seconds: Option<Option<f64>>,
    heartbeat_at: Option<Time>,
    wake_at: Option<Time>,
    session_id: &'a str,
    run_id: &'a str,
    created_at: Time,
    updated_at: Time,
    started_at: Option<Time>,
    ended_at: Option<Time>,
    metadata: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<&'a Advance>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    grants: Vec<&'a Grant>,
    #[serde(flatten)]
    problem: ProblemView,
}

pub fn task<'a>(hints: &Hints, task: &'a Task) -> TaskView<'a> {
    TaskView {
        task_id: &task.id,
        title: &task.title,
        goal: &task.goal,
        role: task.role,
        risk: task.risk.map_or("", Risk::name),
        dependencies: &task.dependencies,
        harness: &task.harness,
        provider: &task.provider,
        model: &task.model,
        runtime: &task.runtime,
        acceptance_tests: &task.acceptance_tests,
        status: task.status,
        max_attempts: task.max_attempts,
        attempts: task.attempts,
        worker_id: &task.worker_id,
        worker_died: has_dead_holder(task),
        lease_expires_at: task.lease_expires_at,
        lease_remaining_seconds: None,
        heartbeat_at: task.heartbeat_at,
        wake_at: task.wake_at,
        session_id: &task.session_id,
        run_id: &task.run_id,
        created_at: task.created_at,
        updated_at: task.updated_at,
        started_at: task.started_at,
        ended_at: task.ended_at,
        metadata: &task.metadata,
        progress: task.progress.as_ref(),
        grants: task.grants.0.iter().collect(),
        problem: ProblemView::of(hints, task.problem.as_ref()),
    }
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct BudgetView {
    max_cost_usd: Option<f64>,
    max_tokens: Option<u64>,
    max_seconds: Option<u64>,
    max_workers: u64,
    max_tool_calls: Option<u64>,
    max_risk: &'static str,
}

pub fn budget(budget: &Budget) -> BudgetView {
    BudgetView {
        max_cost_usd: budget.max_cost.map(Money::dollars),
        max_tokens: budget.max_tokens,
        max_seconds: budget.max_seconds,
        max_workers: budget.workers(),
        max_tool_calls: budget.max_tool_calls,
        max_risk: budget.max_risk.map_or("", Risk::name),
    }
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct UsageView {
    run_count: u64,
    tokens_in: u64,
    tokens_out: u64,
    total_tokens: u64,
    cost_usd: f64,
    tool_calls: u64,
    iterations: u64,
    latency_ms: u64,
    token_reports: u64,
    cost_reports: u64,
    tool_call_reports: u64,
    currencies: &'static [&'static str],
    unknown_token_runs: u64,
    unknown_cost_runs: u64,
    unknown_tool_call_runs: u64,
}

pub fn usage(usage: &budget::Usage) -> UsageView {
    let cost_reports = usage.runs.saturating_sub(usage.unknown_cost_runs);
    UsageView {
        run_count: usage.runs,
        tokens_in: usage.tokens_in,
        tokens_out: usage.tokens_out,
        total_tokens: usage.tokens(),
        cost_usd: usage.cost.dollars(),
        tool_calls: usage.tool_calls,
        iterations: usage.iterations,
        latency_ms: usage.latency_ms,
        token_reports: usage.runs.saturating_sub(usage.unknown_token_runs),
        cost_reports,
        tool_call_reports: usage.runs,
        currencies: if cost_reports > 0 { &["USD"] } else { &[] },
        unknown_token_runs: usage.unknown_token_runs,
        unknown_cost_runs: usage.unknown_cost_runs,
        unknown_tool_call_runs: 0,
    }
}

pub fn describe_usage(usage: &budget::Usage) -> String {
    let unknown = |runs| if runs > 0 { format!(" and unknown for {runs} run(s)") } else { String::new() };
    format!(
        "{} run(s), {} tool call(s), {} tokens{}, ${:.4}{}",
        usage.runs,
        usage.tool_calls,
        usage.tokens(),
        unknown(usage.unknown_token_runs),
        usage.cost.dollars(),
        unknown(usage.unknown_cost_runs)
    )
}

pub fn describe_budget(caps: &Budget) -> String {
    let view = text::to_value(&budget(caps));
    let set = view.as_object().into_iter().flatten().filter(|(_, cap)| !cap.is_null() && *cap != "");
    format!("{{{}}}", set.map(|(name, cap)| format!("\"{name}\": {cap}")).collect::<Vec<_>>().join(", "))
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct EventView<'a> {
    event_id: String,
    work_order_id: &'a OrderId,
    #[serde(rename = "type")]
    kind: &'a str,
    created_at: Time,
    task_id: &'a str,
    actor: &'a str,
    data: &'a Value,
    sequence: u64,
}

pub fn event<'a>(order_id: &'a OrderId, event: &'a Event) -> EventView<'a> {
    EventView {
        event_id: text::timed_id("event", event.created_at, &format!("{order_id}/{}", event.sequence)),
        work_order_id: order_id,
        kind: &event.kind,
        created_at: event.created_at,
        task_id: event.task_id.as_deref().unwrap_or(""),
        actor: &event.actor,
        data: &event.data,
        sequence: event.sequence,
    }
}

pub fn describe_event(event: &Event) -> String {
    let task = event.task_id.as_ref().map_or(String::new(), |id| format!(" [{id}]"));
    format!("{}  {}{task} @{}\n", times::moment(event.created_at), event.kind, one_line(&event.actor, 100))
}

pub fn next_step(hints: &Hints, order: &Order, problem: Option<&Error>) -> Option<String> {
    let id = &order.id;
    let is_stuck_tick = order.tick.is_some() && order.forked_from.is_some() && order.superseded_by.is_none();
    let candidate = order.worktrees.as_ref().and_then(|worktrees| worktrees.candidate.as_ref());
    let has_conflicts = candidate.is_some_and(|candidate| candidate.has_conflicts);
    let words = match (order.status, problem) {
        // No worker takes its cases.
        (OrderStatus::Blocked, Some(problem)) if order.is_evaluation() => return hints.hint(problem),
        (OrderStatus::Draft, _) => format!("sq work queue {id}"),
        (OrderStatus::Reviewing, _) if !order.acceptance_tests.is_empty() => format!("sq work check {id}"),
        (OrderStatus::Paused, _) => format!("sq work resume {id}"),
        (OrderStatus::Queued, _) if order.cancelling.is_some() => {
            format!("It has yet to clean up. Leave it to a worker, or: sq work run {id}")
        }
        (OrderStatus::Merging, _) => format!("sq work merge {id}"),
        (OrderStatus::ReadyToMerge, _) if order.is_approved() && has_conflicts => format!(
            "sq work merge {id} --branch NAME\nOr, once your files no longer conflict with it: sq work merge {id}"
        ),
        (OrderStatus::ReadyToMerge, _) if order.is_approved() => format!("sq work merge {id}"),
        (OrderStatus::Reviewing | OrderStatus::Checking | OrderStatus::ReadyToMerge, _) if order.has_open_patch() => {
            format!("sq work diff {id}\nThen: sq work approve {id}")
        }
        (OrderStatus::Reviewing | OrderStatus::Checking, _) if !order.delivered => format!("sq work approve {id}"),
        (OrderStatus::Running, Some(death)) if death.code == Code::Interrupted => return hints.hint(death),
        (OrderStatus::Running, _) => format!("sq work watch {id}\nIf its worker is gone: sq work recover {id}"),
        (OrderStatus::Failed, Some(problem))
            if let [Remedy::Run(RunRemedy::RetryFailed(_))] = problem.remedies.as_slice() =>
        {
            return hints.hint(problem);
        }
        (OrderStatus::Failed, Some(problem)) if problem.code == Code::ProgramError && is_stuck_tick => format!(
            "This went on from an earlier run, with what that had read, and each tick will do the same.\n{}\n\
             If the job may repeat its effects, add its schedule again with --replace --on-failure restart.",
            fix_and_fork(id)
        ),
        (OrderStatus::Failed, Some(problem)) if problem.code == Code::ProgramError && order.superseded_by.is_none() => {
            format!("{}\nOr, if the cause has passed: sq work retry {id} --retry-failed", fix_and_fork(id))
        }
        (OrderStatus::Blocked, Some(problem)) if let Some(flag) = problem.missing_flag() => {
            format!("Run the same command with {flag}, or for a worker: sq work resume {id} {flag}")
        }
        (OrderStatus::Blocked, Some(problem)) if !problem.remedies.iter().any(Remedy::acts_on_the_order) => {
            return hints
                .hint(&problem.clone().remedy(Remedy::Worded(format!("Or for a worker: sq work resume {id}"))));
        }
        _ => return hints.hint(problem?),
    };
    Some(hints.pasteable(&words))
}
