//! Orders and their parts as JSON, in the shapes that scripts rely on, and as text.

use serde_json::{Value, json};

use crate::{
    cli::{Context, Exit, output::one_line},
    domain::{
        Code, Error, OrderId, Result,
        budget::{self, Budget, Money},
        order::{Event, Order, OrderStatus},
        task::Task,
        text,
    },
    store::{Snapshot, Store},
};

pub fn show_order(context: &Context, store: &Store, id: &OrderId) -> Result<Exit> {
    let snapshot = store.snapshot(id)?;
    context.show(&order(context, &snapshot), || describe(context, &snapshot))
}

/// Why an order is stuck: its own problem, or that of the task that decides its status.
pub fn problem<'a>(order: &'a Order, tasks: &'a [Task]) -> Option<&'a Error> {
    order
        .problem
        .as_ref()
        .or_else(|| tasks.iter().find(|task| task.status.name() == order.status.name())?.problem.as_ref())
}

fn with_problem(context: &Context, mut view: Value, problem: Option<&Error>) -> Value {
    let hint = problem.and_then(|problem| problem.hint.as_deref()).map(|hint| context.pasteable(hint));
    let fields = json!({ "error": problem.map_or("", |problem| &problem.message), "error_code": problem.map(|problem| problem.code), "hint": hint });
    text::merge(&mut view, fields);
    view
}

pub fn order(context: &Context, Snapshot { order, tasks, artifacts }: &Snapshot) -> Value {
    let mut metadata = Value::Object(order.metadata.clone());
    text::merge(
        &mut metadata,
        json!({ "usage": usage(&order.usage), "acceptance_checks_passed": order.checks_passed }),
    );
    let decision = order.decision.as_ref().map(|decision| {
        json!({ "verdict": decision.verdict, "decided_at": decision.decided_at, "actor": decision.actor, "reason": decision.reason, "metadata": {} })
    });
    let view = json!({
        "work_order_id": order.id, "goal": order.goal, "repository": order.repository, "status": order.status,
        "acceptance_tests": order.acceptance_tests, "harness": order.harness, "harness_version": order.harness_version,
        "policy_lineage": [], "budget": budget(&order.budget), "tasks": tasks.iter().map(|each| task(context, each)).collect::<Value>(),
        "artifacts": artifacts, "decision": decision, "created_at": order.created_at, "updated_at": order.updated_at,
        "scope": order.scope, "forked_from": order.forked_from, "superseded_by": order.superseded_by, "metadata": metadata,
    });
    with_problem(context, view, problem(order, tasks))
}

pub fn task(context: &Context, task: &Task) -> Value {
    let view = json!({
        "task_id": task.id, "title": task.title, "goal": task.goal, "role": task.role, "risk": task.risk.map_or("", |risk| risk.name()),
        "dependencies": task.dependencies, "harness": task.harness, "provider": task.provider, "model": task.model,
        "runtime": task.runtime, "acceptance_tests": task.acceptance_tests, "status": task.status, "max_attempts": task.max_attempts,
        "attempts": task.attempts, "worker_id": task.worker_id, "lease_expires_at": task.lease_expires_at,
        "heartbeat_at": task.heartbeat_at, "wake_at": task.wake_at, "session_id": task.session_id, "run_id": task.run_id,
        "created_at": task.created_at, "updated_at": task.updated_at, "started_at": task.started_at, "ended_at": task.ended_at,
        "metadata": task.metadata,
    });
    with_problem(context, view, task.problem.as_ref())
}

pub fn budget(budget: &Budget) -> Value {
    json!({
        "max_cost_usd": budget.max_cost.map(Money::dollars), "max_tokens": budget.max_tokens, "max_seconds": budget.max_seconds,
        "max_workers": budget.workers(), "max_tool_calls": budget.max_tool_calls, "max_risk": budget.max_risk.map_or("", |risk| risk.name()),
    })
}

pub fn usage(usage: &budget::Usage) -> Value {
    let cost_reports = usage.runs - usage.unknown_cost_runs;
    json!({
        "run_count": usage.runs, "tokens_in": usage.tokens_in, "tokens_out": usage.tokens_out, "total_tokens": usage.tokens(),
        "cost_usd": usage.cost.dollars(), "tool_calls": usage.tool_calls, "iterations": usage.iterations, "latency_ms": usage.latency_ms,
        "token_reports": usage.runs - usage.unknown_token_runs, "cost_reports": cost_reports, "tool_call_reports": usage.runs,
        "currencies": if cost_reports > 0 { vec!["USD"] } else { Vec::new() }, "unknown_token_runs": usage.unknown_token_runs,
        "unknown_cost_runs": usage.unknown_cost_runs, "unknown_tool_call_runs": 0,
    })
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
    let view = budget(caps);
    let set = view.as_object().into_iter().flatten().filter(|(_, cap)| !cap.is_null() && *cap != "");
    format!("{{{}}}", set.map(|(name, cap)| format!("\"{name}\": {cap}")).collect::<Vec<_>>().join(", "))
}

pub fn event(order_id: &OrderId, event: &Event) -> Value {
    json!({
        "event_id": text::timed_id("event", event.created_at, &format!("{order_id}/{}", event.sequence)), "work_order_id": order_id,
        "type": event.kind, "created_at": event.created_at, "task_id": event.task_id.as_deref().unwrap_or(""), "actor": event.actor, "data": event.data,
        "sequence": event.sequence,
    })
}

pub fn describe_event(event: &Event) -> String {
    let task = event.task_id.as_ref().map_or(String::new(), |id| format!(" [{id}]"));
    format!("{:.3}  {}{task} @{}\n", event.created_at.seconds(), event.kind, one_line(&event.actor, 100))
}

fn describe(context: &Context, Snapshot { order, tasks, .. }: &Snapshot) -> String {
    let id = &order.id;
    let mut lines = vec![
        format!("WorkOrder: {id}\nStatus: {}\nGoal: {}", order.status, one_line(&order.goal, 500)),
        format!("Repository: {}\nHarness: {}", order.repository.display(), order.harness),
        format!("Budget: {}\nTasks: {}", describe_budget(&order.budget), tasks.len()),
    ];
    lines.extend(
        tasks
            .iter()
            .map(|task| format!("  {}: {}/{} — {}", task.id, task.role, task.status, one_line(&task.title, 200))),
    );
    lines.extend(order.decision.iter().map(|decision| format!("Decision: {} by {}", decision.verdict, decision.actor)));
    lines.extend(order.forked_from.iter().map(|parent| format!("Forked from: {parent}")));
    lines.extend(order.superseded_by.iter().map(|successor| format!("Superseded by: {successor}")));
    let problem = problem(order, tasks);
    lines.extend(
        problem.map(|problem| format!("Reason: {}", problem.detail("traceback").as_str().unwrap_or(&problem.message))),
    );
    let hint = problem.and_then(|problem| problem.hint.clone());
    let next = match order.status {
        OrderStatus::Draft => Some(format!("sq work queue {id}")),
        OrderStatus::Reviewing if !order.acceptance_tests.is_empty() => Some(format!("sq work check {id}")),
        OrderStatus::Reviewing | OrderStatus::Checking if !order.delivered => Some(format!("sq work approve {id}")),
        OrderStatus::Failed
            if problem.is_some_and(|problem| problem.code == Code::ProgramError) && order.superseded_by.is_none() =>
        {
            Some(format!("Fix the program, then go on without repeating its effects: sq work fork {id} --code FILE"))
        }
        OrderStatus::Blocked if let Some(flag) = problem.and_then(|problem| problem.detail("flag").as_str()) => {
            Some(format!("Run the same command with {flag}, or for a worker: sq work resume {id} {flag}"))
        }
        OrderStatus::Blocked => hint.map(|hint| {
            if hint.contains("sq work ") { hint } else { format!("{hint}\nOr for a worker: sq work resume {id}") }
        }),
        OrderStatus::Running => Some(format!("sq work watch {id}\nIf its worker is gone: sq work recover {id}")),
        _ => hint,
    };
    lines.extend(next.map(|next| format!("Next: {}", context.pasteable(&next))));
    lines.join("\n")
}
