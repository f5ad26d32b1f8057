//! An order's patch, to approve or to send back.

use axum::response::Response;
use maud::{Markup, html};

use super::{
    layout::{self, Tab},
    parts::{self, field, form, hidden, run_path, said},
};
use crate::{
    delivery::checks::CheckResult,
    domain::{Code, Result, order::Order, status::TaskStatus, text},
    store::Snapshot,
    views::{columns::one_line, orders as views},
    web::{api::Patch, visit::Visit},
};

const LARGEST_PATCH: usize = 1 << 20;

pub fn page(visit: &Visit) -> Result<Response> {
    let id = visit.order_id()?;
    let patch = Patch::of(visit, &visit.store.order(&id)?)?;
    let Snapshot { order, tasks, artifacts, .. } = visit.store.snapshot(&id)?;
    let blocked = tasks.iter().filter(|task| task.status == TaskStatus::Blocked);
    let problems = order.problem.iter().chain(blocked.flat_map(|task| &task.problem));
    let has_failed_checks = order.problem.as_ref().is_some_and(|problem| problem.code == Code::CheckFailed);
    let results = if has_failed_checks { CheckResult::latest(&order, &artifacts) } else { Vec::new() };
    let is_readable = patch.content.len() <= LARGEST_PATCH;
    let body = html! {
        h1 { a href=(run_path(&id)) { (said(&one_line(&order.goal, 200))) } " " (parts::tag(order.shown_status())) }
        @for problem in problems { pre .hint .failed { (parts::sentence(&problem.message)) } }
        @for result in &results { pre .hint { (said(&result.describe())) } }
        @if !is_readable {
            (parts::empty("The patch is over 1 MiB", html! { "Read it with " code { (visit.hints.pasteable(&format!("sq work diff {id}"))) } }))
        } @else if patch.content.is_empty() {
            (parts::empty("Nothing has changed", html! { "Its tasks have left every file as it was." }))
        } @else {
            (files(&patch.content))
        }
        @if order.is_approved() {
            (parts::hint(&views::next_step(visit.hints, &order, None).unwrap_or_default()))
        } @else if visit.may_act() && order.has_open_patch() && is_readable {
            (verdict(visit, &order, &patch.digest))
        }
    };
    // A patch that changed under its reader would be approved unread.
    layout::still_page(visit, Tab::Runs, "Diff", None, body)
}

fn files(patch: &str) -> Markup {
    let shown = text::printable(patch);
    let lines: Vec<_> = shown.lines().collect();
    let file = |lines: &[&str]| {
        let hunks = lines.iter().position(|line| line.starts_with("@@")).unwrap_or(lines.len());
        let is_plumbing = |line: &str| ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start));
        let name = lines[0].rsplit_once(" b/").map_or(lines[0], |(_, name)| name);
        html! {
            details .file open {
                summary { (name) }
                pre {
                    @for line in lines[1..hunks.max(1)].iter().filter(|line| !is_plumbing(line)) { span .faint { (line) } }
                    @for line in &lines[hunks.max(1)..] {
                        span .added[line.starts_with('+')] .removed[line.starts_with('-')] .faint[line.starts_with('@')] { (line) }
                    }
                }
            }
        }
    };
    html! { @for lines in lines.chunk_by(|_, next| !next.starts_with("diff --git ")) { (file(lines)) } }
}

fn verdict(visit: &Visit, order: &Order, digest: &str) -> Markup {
    let path = |action: &str| format!("{}/{action}", run_path(&order.id));
    html! {
        div .card .review {
            @if !order.all_tasks_succeeded() {
                p { "It can be tested and approved once all its tasks have succeeded." }
            } @else if order.awaits_checks() {
                p { "Its acceptance tests must pass first: " code { (said(&order.acceptance_tests.join("; "))) } }
                (form(visit, &path("check"), Some(&path("diff")), html! { button .primary { "Run the tests" } }))
            } @else {
                (form(visit, &path("approve"), None, html! {
                    (hidden("candidate_digest", digest))
                    (field("Reason, if you like", "reason", false))
                    button .primary { "Approve" }
                }))
            }
            @if order.has_writers {
                (form(visit, &path("send-back"), None, html! { (field("What should change", "comment", true)) button { "Send it back" } }))
            }
        }
    }
}
