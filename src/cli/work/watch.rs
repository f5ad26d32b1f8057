use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    time::Duration,
};

use clap::Args;
use rustix::termios::Winsize;
use serde::Serialize;

use super::{
    OneOrder,
    budgets::{self, BudgetDecision},
    views::{self, EventView, OrderView},
};
use crate::{
    cli::{
        Context, Exit, arguments,
        output::{self, table},
    },
    domain::{
        Cause, Code, Error, Result, Time,
        budget::BudgetPhase,
        order::{Artifact, Decision, Event},
        status::TaskStatus,
        task::Task,
        text,
        worker::WorkerReport,
    },
    ops::workers::known_workers,
    store::{Snapshot, Store},
    views::times,
};

/// Follow an order live: tasks, leases, budgets and the latest events
#[derive(Args)]
pub struct Watch {
    #[command(flatten)]
    order: OneOrder,
    /// Between two looks
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = arguments::seconds)]
    interval: f64,
    /// How many events to show
    #[arg(long, value_name = "N", default_value = "8")]
    events: u64,
    /// Go on until every task has ended (the default, except with --json)
    #[arg(long, overrides_with = "once")]
    follow: bool,
    /// Look once
    #[arg(long)]
    once: bool,
    /// Redraw in place (the default on a terminal)
    #[arg(long, overrides_with = "no_clear")]
    clear: bool,
    /// Print each view below the last
    #[arg(long)]
    no_clear: bool,
}

impl Watch {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        loop {
            let snapshot = Snapshot { order: store.order_with_all_spend(&id)?, ..store.snapshot(&id)? };
            let events = store.events(&id, None, Some(self.events))?;
            let now = store.now()?;
            let is_last = self.once
                || context.json
                || snapshot.order.status.is_terminal()
                || snapshot.order.all_tasks_succeeded();
            let redraws = !self.once && !context.json && !self.no_clear && io::stdout().is_terminal();
            let screen = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|size| redraws && size.ws_row > 0);
            if redraws {
                output::write_out("\x1b[H\x1b[2J")?;
            }
            context.show(&report(context, &store, &snapshot, &events, now)?, || {
                describe(&snapshot, &events, now, screen)
            })?;
            if is_last {
                return Ok(Exit::Success);
            }
            std::thread::sleep(Duration::from_secs_f64(self.interval));
        }
    }
}

#[derive(Serialize)]
struct WatchView<'a> {
    #[serde(flatten)]
    order: OrderView<'a>,
    observed_at: Time,
    elapsed_seconds: f64,
    usage: views::UsageView,
    task_counts: &'a BTreeMap<TaskStatus, u64>,
    policy: BudgetDecision,
    budget_remaining_seconds: Option<f64>,
    gates: Gates<'a>,
    artifact_counts: BTreeMap<&'a str, u64>,
    workers: Vec<WorkerReport>,
    events: Vec<EventView<'a>>,
}

#[derive(Serialize)]
struct Gates<'a> {
    tasks_succeeded: bool,
    checks_passed: bool,
    decided: bool,
    acceptance_tests: &'a [String],
    check_results: usize,
    last_check_passed: bool,
    reviews: usize,
    approved_reviews: usize,
    conflicts: &'a [String],
    candidate_id: &'a str,
    candidate_digest: &'a str,
    decision: Option<&'a Decision>,
}

impl<'a> Gates<'a> {
    fn of(Snapshot { order, tasks, artifacts, .. }: &'a Snapshot) -> Self {
        let of_kind = |kind: &'a str| artifacts.iter().filter(move |artifact| artifact.kind == kind);
        let says =
            |artifact: &Artifact, key: &str, word: &str| artifact.metadata.get(key).is_some_and(|value| value == word);
        let candidate = order.worktrees.as_ref().and_then(|worktrees| worktrees.candidate.as_ref());
        let conflict = views::problem(order, tasks).filter(|problem| problem.code == Code::Conflict);
        Self {
            tasks_succeeded: order.all_tasks_succeeded(),
            checks_passed: order.checks_passed,
            decided: order.decision.is_some(),
            acceptance_tests: &order.acceptance_tests,
            check_results: of_kind("check_result").count(),
            last_check_passed: of_kind("check_result").next_back().is_some_and(|check| says(check, "status", "passed")),
            reviews: of_kind("review").count(),
            approved_reviews: of_kind("review").filter(|review| says(review, "review_verdict", "approved")).count(),
            conflicts: match conflict.and_then(Error::cause) {
                Some(Cause::Drift { changed_paths, .. } | Cause::Conflict(changed_paths)) => changed_paths,
                _ => &[],
            },
            candidate_id: candidate.map_or("", |name| &name.artifact_id),
            candidate_digest: candidate.map_or("", |name| &name.digest),
            decision: order.decision.as_ref(),
        }
    }
}

fn report<'a>(
    context: &Context,
    store: &Store,
    snapshot: &'a Snapshot,
    events: &'a [Event],
    now: Time,
) -> Result<WatchView<'a>> {
    let order = &snapshot.order;
    let elapsed = now - order.created_at;
    let mut artifact_counts = BTreeMap::new();
    for artifact in &snapshot.artifacts {
        *artifact_counts.entry(artifact.kind.as_str()).or_default() += 1;
    }
    Ok(WatchView {
        order: views::order(context, snapshot).seen_at(now),
        observed_at: now,
        elapsed_seconds: elapsed,
        usage: views::usage(&order.usage),
        task_counts: &order.task_counts,
        policy: budgets::decision(order, BudgetPhase::Admission, &order.usage, now, None),
        budget_remaining_seconds: order.budget.max_seconds.map(|seconds| (seconds as f64 - elapsed).max(0.0)),
        gates: Gates::of(snapshot),
        artifact_counts,
        workers: known_workers(store)?,
        events: events.iter().map(|event| views::event(&order.id, event)).collect(),
    })
}

fn describe(Snapshot { order, tasks, .. }: &Snapshot, events: &[Event], now: Time, screen: Option<Winsize>) -> String {
    let row = |task: &Task| {
        let lease = task.lease_expires_at.map_or(String::new(), |end| format!("{:.0}s left", end - now));
        let note = task
            .problem
            .as_ref()
            .map(|problem| problem.message.clone())
            .or(task.progress.as_ref().map(ToString::to_string));
        let note = output::one_line(note.as_deref().unwrap_or(""), 60);
        [task.id.to_string(), task.status.to_string(), task.attempts.to_string(), task.worker_id.clone(), lease, note]
    };
    let heading = format!(
        "{}  {}  {}  {}\nBudget: {}\nUsed: {}\n\n",
        order.id,
        order.status,
        times::span(now - order.created_at),
        output::one_line(&order.goal, 80),
        views::describe_budget(&order.budget),
        views::describe_usage(&order.usage),
    );
    let height = screen.map_or(usize::MAX, |size| size.ws_row.into());
    let events = &events[events.len().saturating_sub(height / 4)..];
    let room = height.saturating_sub(events.len() + 8).max(1);
    let mut shown: Vec<_> = tasks.iter().collect();
    let mut rest = String::new();
    if shown.len() > room {
        use TaskStatus::{Blocked, Failed, Pending, Running, Waiting};
        shown.sort_by_key(|task| {
            [Failed, Blocked, Running, Waiting, Pending]
                .iter()
                .position(|status| *status == task.status)
                .unwrap_or(usize::MAX)
        });
        shown.truncate(room);
        let counts: Vec<_> = order.task_counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
        rest = format!("and {} more; in all {}\n", tasks.len() - room, counts.join(", "));
    }
    let tasks = table(["TASK", "STATUS", "ATTEMPTS", "WORKER", "LEASE", "NOTE"], shown.into_iter().map(row), "");
    let whole = format!("{heading}{tasks}{rest}\n{}", events.iter().map(views::describe_event).collect::<String>());
    // A line that wrapped would push the heading off the screen.
    let width = screen.map_or(usize::MAX, |size| usize::from(size.ws_col).saturating_sub(1));
    whole.lines().map(|line| format!("{}\n", text::abbreviate(line, width))).collect()
}
