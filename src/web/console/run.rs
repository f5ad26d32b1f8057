//! One run: what it needs, its tasks, and for one of them the log and the calls.

use axum::response::Response;
use maud::{Markup, PreEscaped, html};
use serde::Deserialize;

use super::{
    layout::{self, Tab},
    log, needs,
    parts::{self, encoded, form, run_path, said},
    runs,
};
use crate::{
    domain::{
        Result, TaskId, Time,
        call::{CallKind, Place},
        family,
        order::Order,
        status::{OrderStatus, TaskStatus},
        task::Task,
    },
    ops::pending::{self, Need, NeedKind},
    pages,
    program::TaskOutput,
    store::{CallPage, Direction},
    views::{brief::Brief, columns::one_line, step::Step},
    web::{api::cursor, visit::Visit},
};

const CALLS: u64 = 100;
const TASKS: u64 = 50;
const NEEDS: u64 = 10;
const CHILDREN: u64 = 10;

#[derive(Deserialize)]
struct Query {
    task: Option<TaskId>,
    /// A call's place.
    before: Option<String>,
    after: Option<String>,
}

pub fn page(visit: &Visit) -> Result<Response> {
    let store = visit.store;
    let query: Query = visit.request.query()?;
    let order = store.order(&visit.order_id()?)?;
    let mut needs = pending::needs(visit.hints, store, Some(&order.id), NEEDS)?;
    needs.truncate(NEEDS as usize);
    let task = match query
        .task
        .as_ref()
        .or(needs.iter().filter(|need| need.work_order_id == order.id).find_map(|need| need.task_id.as_ref()))
    {
        Some(task_id) => store.task(&order.id, task_id)?,
        None => most_telling_task(visit, &order)?,
    };
    let now = store.now()?;
    let brief = Brief::of(store, &order, now)?;
    let title = one_line(&brief.goal, 200);
    layout::page(
        visit,
        Tab::Runs,
        &title,
        html! {
            div .heading {
                h1 { (said(&title)) " " (parts::tag(order.shown_status())) }
                @if visit.may_act() { (controls(visit, &order, &needs)) }
            }
            (facts(&order, &brief, now))
            (needs::cards(visit, &needs, None)?)
            @if order.task_total() > 1 { (tasks(visit, &order, &task)?) }
            (outcome(visit, &order, &task, needs.is_empty())?)
            (children(visit, &order)?)
        (log::section(visit, &order, &task, None)?)
            (calls(visit, &order, &task, &query)?)
        },
    )
}

fn most_telling_task(visit: &Visit, order: &Order) -> Result<Task> {
    let telling = [TaskStatus::Failed, TaskStatus::Running].into_iter().find(|status| order.count(*status) > 0);
    let found = telling.map(|status| visit.store.tasks_in(&order.id, status)).transpose()?;
    found.into_iter().flatten().next().map_or_else(|| visit.store.first_task(&order.id), Ok)
}

fn controls(visit: &Visit, order: &Order, needs: &[Need]) -> Markup {
    use OrderStatus::{Blocked, Checking, Failed, Paused, Queued, Reviewing, Running, Waiting};
    let form = |action: &str, content| form(visit, &format!("{}/{action}", run_path(&order.id)), None, content);
    let has_its_card = needs.iter().any(|need| matches!(need.waiting_for, NeedKind::Failed | NeedKind::Blocked));
    html! {
        div #controls {
            @if order.status == Failed && order.superseded_by.is_none() && !order.is_evaluation() && !has_its_card {
                (form("retry", needs::retry_buttons()))
            }
            @if matches!(order.status, Reviewing | Checking) && order.shown_status() != Order::SUCCEEDED && !order.has_open_patch() {
                @if !order.awaits_checks() {
                    (form("approve", html! { button .primary { "Approve" } }))
                } @else {
                    (form("check", html! { button .primary { "Run the tests" } }))
                }
            }
            @if matches!(order.status, Queued | Running | Waiting) { (form("pause", html! { button { "Pause" } })) }
            @if matches!(order.status, Queued | Running | Waiting | Blocked | Paused) {
                details #cancel .choice {
                    summary { "Cancel" }
                    (form("cancel", html! {
                        button .danger name="json:cleanup" value="true" { "Let it clean up, then end it" }
                        button .danger { "End it now" }
                    }))
                }
            }
        }
    }
}

fn facts(order: &Order, brief: &Brief, now: Time) -> Markup {
    let fact = |name: &str, value: Markup| html! { div { dt { (name) } dd { (value) } } };
    html! {
        dl .facts {
            (fact("Id", html! { code { (said(&order.id)) } }))
            (fact("Made", parts::when(order.created_at, now)))
            (fact("Took", said(&brief.took)))
            (fact("Calls", html! { (order.usage.tool_calls) }))
            @if order.usage.tokens() > 0 {
                @let more = if order.usage.unknown_cost_runs > 0 { " or more" } else { "" };
                (fact("Spend", html! { (order.usage.tokens()) " tokens, " (format!("${:.4}{more}", order.usage.cost.dollars())) }))
            }
            @if let Some(name) = order.schedule() { (fact("Schedule", html! { a href=(parts::schedule_path(name)) { (said(name)) } })) }
            @if let Some(name) = &order.webhook { (fact("Webhook", said(name))) }
            @if let Some(parent) = &order.parent { (fact("Started by", html! { a href=(run_path(&parent.order_id)) { "its parent" } })) }
            @if order.priority != 0 { (fact("Priority", html! { (order.priority) })) }
            @if let Some(id) = &order.forked_from { (fact("Goes on from", html! { a href=(run_path(id)) { "an earlier try" } })) }
            @if let Some(id) = &order.superseded_by { (fact("Continued in", html! { a href=(run_path(id)) { "a later try" } })) }
            @if let Some(decision) = &order.decision { (fact("Decision", html! { (decision.verdict) " by " (said(&decision.actor)) })) }
            @if order.worktrees.is_some() { (fact("Patch", html! { a href={ (run_path(&order.id)) "/diff" } { "the diff" } })) }
        }
    }
}

/// The page of tasks that has the chosen one.
fn tasks(visit: &Visit, order: &Order, chosen: &Task) -> Result<Markup> {
    let start = chosen.position / TASKS * TASKS;
    let with_neighbours = visit.store.tasks_from(&order.id, start.saturating_sub(1), TASKS + 2)?;
    let at = |position: Option<u64>| with_neighbours.iter().find(|task| Some(task.position) == position);
    let link = |task: &Task| format!("?task={}", encoded(&task.id));
    Ok(html! {
        section #tasks {
            h2 { "Tasks " span .faint { (order.count(TaskStatus::Succeeded)) " of " (order.task_total()) " done" } }
            ul .tasks {
                @for task in with_neighbours.iter().filter(|task| (start..start + TASKS).contains(&task.position)) {
                    li { a href=(link(task)) aria-current=[(task.id == chosen.id).then_some("true")] { (said(&task.id)) " " (parts::tag(task.status.name())) } }
                }
            }
            nav .pager aria-label="Pages of tasks" {
                @if let Some(task) = at(start.checked_sub(1)) { a href=(link(task)) { "Earlier" } }
                @if let Some(task) = at(Some(start + TASKS)) { a href=(link(task)) { "Later" } }
            }
        }
    })
}

fn children(visit: &Visit, order: &Order) -> Result<Markup> {
    let Some(counts) = visit.store.child_counts(order)? else { return Ok(html! {}) };
    let source = family::source_under(order.family_root());
    Ok(html! {
        section #children {
            h2 { "Children" }
            p { progress value=(counts.total - counts.under_way) max=(counts.total) {} (counts) }
            (runs::rows(visit, &visit.store.children(&order.id, CHILDREN)?)?)
            @if counts.total > CHILDREN { nav .pager { a href={ "/runs?source=" (encoded(&source)) } { "All of them" } } }
        }
    })
}

fn outcome(visit: &Visit, order: &Order, task: &Task, shows_problem: bool) -> Result<Markup> {
    let input = visit.store.stored_program(&order.id, task)?.map(|program| program.input).unwrap_or_default();
    let result = visit.store.result(&order.id, &task.id)?.map(|stored| TaskOutput::read(&stored)).transpose()?;
    let result = result.map(|result| if task.program_id.is_some() { result.value } else { result.output.into() });
    Ok(html! {
        section #outcome {
            @if let Some(advance) = &task.progress {
                p { @if let Some(total) = advance.total { progress value=(advance.done) max=(total) {} } (said(&advance.to_string())) }
            }
            @if shows_problem && let Some(problem) = &task.problem {
                pre class={ "hint " (task.status) } { (said(problem.traceback().unwrap_or(&problem.message))) }
            }
            @if !input.is_null() { details #input { summary { "Input" } (parts::value(&input)) } }
            @if let Some(result) = result.filter(|result| !result.is_null()) { h2 { "Result" } (parts::value(&result)) }
        }
    })
}

/// The latest, unless the query names others.
fn calls(visit: &Visit, order: &Order, task: &Task, query: &Query) -> Result<Markup> {
    let direction = if query.after.is_some() { Direction::Forward } else { Direction::Backward };
    let past: Option<Place> = cursor(query.after.as_deref().or(query.before.as_deref()))?;
    let wanted = CallPage { task_id: Some(&task.id), past: past.as_ref(), direction, most: CALLS + 1 };
    let mut calls = visit.store.call_page(&order.id, &wanted)?;
    let beyond = calls.split_off(calls.len().min(CALLS as usize)).pop();
    let (has_earlier, has_later) = match direction {
        Direction::Forward => (past.as_ref().is_some_and(|past| past.position > 0), beyond.is_some()),
        Direction::Backward => (beyond.is_some(), past.is_some()),
    };
    if direction == Direction::Backward {
        calls.reverse();
    }
    let shown = calls.iter().filter(|call| call.request.kind != CallKind::Reading);
    let mut steps = shown.map(|call| Step::of(call, false)).collect::<Result<Vec<_>>>()?;
    steps.sort_by(|a, b| a.started_at.total_cmp(&b.started_at));
    let span = [(steps.first(), has_earlier, Time::EPOCH), (steps.last(), has_later, Time::NEVER)];
    let span = span.map(|(step, has_more, end)| if has_more && let Some(step) = step { step.started_at } else { end });
    let own = format!("?task={}", encoded(&task.id));
    let link = |way: &str, place: &Place| format!("{own}&{way}={}#calls", encoded(&place.to_string()));
    Ok(html! {
        section #calls {
            h2 { "Timeline" }
            nav .pager aria-label="Pages of calls" {
                @if has_earlier && let Some(first) = calls.first() {
                    a href=(link("after", &Place { task_id: task.id.clone(), ..Place::default() })) { "First" }
                    a rel="prev" href=(link("before", &first.place)) { "Earlier" }
                }
                @if has_later && let Some(last) = calls.last() {
                    a rel="next" href=(link("after", &last.place)) { "Later" }
                    a href={ (own) "#calls" } { "Latest" }
                }
            }
            (PreEscaped(pages::trace::excerpt(visit.store, &order.id, task, &steps.iter().collect::<Vec<_>>(), span)?))
        }
    })
}
