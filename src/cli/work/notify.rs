//! `worker --notify`: a command that hears of what needs a person, at least once.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::Duration,
};

use serde::Serialize;
use tokio::process::Command;

use crate::{
    cli::{Context, output},
    domain::{Code, OrderId, Result, TaskId, notice::Notice},
    os::{
        process::{self, Exit},
        stop::Watch,
    },
    store::Store,
    web,
};

const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(250);

#[derive(Serialize)]
struct View<'a> {
    id: &'a str,
    work_order_id: Option<&'a OrderId>,
    task_id: Option<&'a TaskId>,
    goal: Option<&'a str>,
    schedule: Option<&'a str>,
    webhook: Option<&'a str>,
    run_id: Option<&'a str>,
    status: Option<&'static str>,
    error: &'a str,
    error_code: Code,
    hint: Option<String>,
    /// Its page in the console.
    url: Option<String>,
}

/// Delivers what is due, until `worker` hangs up and once more after that.
pub fn deliver_beside(worker: &Receiver<()>, context: &Context, line: &str) -> Result<()> {
    let store = context.store()?;
    loop {
        let has_ended = worker.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout);
        if let Err(error) = deliver_due(context, &store, line) {
            tracing::warn!("{error}");
        }
        if has_ended {
            return Ok(());
        }
    }
}

fn deliver_due(context: &Context, store: &Store, line: &str) -> Result<()> {
    while let Some(notice) = store.take_notice(PATIENCE.as_secs_f64() + 5.0)? {
        let sent = send(context, store, line, &notice);
        store.end_delivery(&notice, sent.is_ok())?;
        if let Err(failure) = sent {
            tracing::warn!("--notify failed for {}, and will be tried again: {failure}", notice.id);
            break;
        }
    }
    Ok(())
}

fn send(context: &Context, store: &Store, line: &str, notice: &Notice) -> Result<(), String> {
    let order = store.order(&notice.order_id).ok();
    let order = order.as_ref();
    let problem = &notice.problem;
    let view = View {
        id: &notice.id,
        work_order_id: order.map(|order| &order.id),
        task_id: notice.task_id.as_ref(),
        goal: order.map(|order| order.goal.as_str()),
        schedule: order.and_then(|order| order.schedule()),
        webhook: order.and_then(|order| order.webhook.as_deref()),
        run_id: order.and_then(|order| order.given_id()),
        status: order.map(|order| order.status.name()),
        error: &problem.message,
        error_code: problem.code,
        url: web::link_to(store, &notice.order_id).map_err(|error| error.message)?,
        hint: order.and_then(|order| super::views::next_step(context, order, Some(problem))).or(context.hint(problem)),
    };
    let input = output::log_line(notice.occasion.name(), &view) + "\n";
    let finished =
        process::run(Command::new("sh").args(["-c", line]), input.as_bytes(), PATIENCE, 500, &Watch::default());
    let finished = finished.map_err(|cause| cause.to_string())?;
    match finished.exit {
        Exit::Code(0) => Ok(()),
        Exit::Code(code) => Err(format!("it exited with {code}. {}", finished.stderr.trim())),
        _ => Err(format!("it did not end within {PATIENCE:?}")),
    }
}
