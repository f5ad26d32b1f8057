//! `worker --notify`: a command that hears of what needs a person.

use std::time::Duration;

use serde::Serialize;
use tokio::process::Command;

use crate::{
    cli::{Context, output},
    domain::{Cause, Code, OrderId, TaskId, error::WaitKind, order::Order, status::TaskStatus, task::Task},
    os::{
        process::{self, Exit},
        stop::Watch,
    },
};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize)]
struct Notice<'a> {
    work_order_id: &'a OrderId,
    task_id: &'a TaskId,
    goal: &'a str,
    schedule: Option<&'a str>,
    status: &'static str,
    error: &'a str,
    error_code: Code,
    hint: Option<String>,
}

/// Does nothing unless the task has failed, is blocked or wants an approval, or has left its order blocked.
pub fn about(context: &Context, line: &str, order: &Order, task: &Task) {
    let Some(problem) = task.problem.as_ref().or(order.problem.as_ref()) else { return };
    let event = match (task.status, problem.cause()) {
        (TaskStatus::Failed, _) => "failed",
        (TaskStatus::Blocked | TaskStatus::Succeeded, _) => "blocked",
        (TaskStatus::Waiting, Some(Cause::Wait { kind: WaitKind::Approval, .. })) => "approval",
        _ => return,
    };
    let notice = Notice {
        work_order_id: &order.id,
        task_id: &task.id,
        goal: &order.goal,
        schedule: order.tick.as_ref().map(|tick| tick.schedule.as_str()),
        status: order.status.name(),
        error: &problem.message,
        error_code: problem.code,
        hint: super::views::next_step(context, order, Some(problem)),
    };
    let input = output::log_line(event, &notice) + "\n";
    let failure =
        match process::run(Command::new("sh").args(["-c", line]), input.as_bytes(), PATIENCE, 500, &Watch::default()) {
            Ok(finished) => match finished.exit {
                Exit::Code(0) => return,
                Exit::Code(code) => format!("it exited with {code}. {}", finished.stderr.trim()),
                _ => format!("it did not end within {PATIENCE:?}"),
            },
            Err(cause) => cause.to_string(),
        };
    tracing::warn!("--notify failed for {}: {failure}", order.id);
}
