//! The JSON API. A list comes a page at a time, and `Link` names the next.

use std::{collections::HashMap, str::FromStr};

use axum::response::Response;
use http::header;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    actions::{self, Action},
    visit::{self, Visit, json},
};
use crate::{
    delivery::Delivery,
    domain::{
        Code, Error, JobKey, Result, TaskId,
        call::{Call, CallKind, Place},
        order::Order,
        text,
    },
    ops::{self, review, schedules::ScheduleView},
    os::secrets,
    store::{CallPage, Direction, Filter, StatusFilter},
    views::{LogView, calls, orders as views},
};

const USUAL_PAGE: u64 = 100;
const LARGEST_PAGE: u64 = 500;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// From 1 to 500. The default is 100.
    limit: Option<u64>,
    /// As the `Link` of the page before gives it.
    after: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskPaging {
    task: Option<TaskId>,
    limit: Option<u64>,
    after: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OrderQuery {
    /// An order's status, or `succeeded` for those of `reviewing` that nobody has to review.
    #[schemars(with = "Option<String>")]
    status: Option<StatusFilter>,
    schedule: Option<String>,
    /// Part of an id, an `--id` or a goal.
    search: Option<String>,
    limit: Option<u64>,
    after: Option<String>,
}

fn page_size(asked: Option<u64>) -> Result<u64> {
    match asked.unwrap_or(USUAL_PAGE) {
        size @ 1..=LARGEST_PAGE => Ok(size),
        _ => {
            Err(Error::new(Code::Usage, format!("`limit` goes from 1 to {LARGEST_PAGE}"))
                .hint("Follow `Link` for more."))
        }
    }
}

pub fn cursor<T: FromStr>(given: Option<&str>) -> Result<Option<T>> {
    let refusal = |_| Error::new(Code::Usage, "that is not where a page starts").hint("Start from the first page.");
    given.map(|given| given.parse().map_err(refusal)).transpose()
}

/// The last of the items, if there may be more after it.
fn last_if_full<T>(items: &[T], size: u64) -> Option<&T> {
    items.get(size as usize - 1)
}

fn page(visit: &Visit, items: &impl Serialize, next: Option<String>) -> Response {
    let mut response = json(items);
    let Some(next) = next else { return response };
    let uri = &visit.request.head.uri;
    let kept = url::form_urlencoded::parse(uri.query().unwrap_or("").as_bytes()).filter(|(name, _)| name != "after");
    let query =
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).append_pair("after", &next).finish();
    let link = format!("<{}?{query}>; rel=\"next\"", uri.path());
    response.headers_mut().extend(link.parse().map(|link| (header::LINK, link)));
    response
}

pub fn act<A: Action>(visit: &Visit) -> Result<Response> {
    let body = &visit.request.body;
    let options = visit::parse_json("the body", if body.is_empty() { b"{}" } else { body })?;
    if !options.is_object() {
        return Err(
            Error::new(Code::Usage, "the body is not a JSON object").hint("Send the command's options by name.")
        );
    }
    Ok(json(&A::with_options(options)?.perform(visit)?))
}

#[derive(Serialize, JsonSchema)]
pub struct Health {
    status: &'static str,
}

pub fn health(visit: &Visit) -> Result<Response> {
    visit.store.now().map(|_| json(&Health { status: "ok" }))
}

pub fn orders(visit: &Visit) -> Result<Response> {
    let OrderQuery { status, schedule, search, limit, after } = visit.request.query()?;
    let size = page_size(limit)?;
    let source = schedule.map(|name| JobKey::of_schedule(&name).as_str().to_owned());
    let after = after.map(|id| visit.store.order(&id.into())).transpose()?;
    let orders =
        visit.store.list(&Filter { status, source, words: search, ..Filter::default() }, after.as_ref(), size)?;
    let shown = orders.iter().map(|order| actions::shown(visit, &order.id)).collect::<Result<Vec<_>>>()?;
    Ok(page(visit, &shown, last_if_full(&orders, size).map(|last| last.id.to_string())))
}

pub fn order(visit: &Visit) -> Result<Response> {
    let snapshot = visit.store.snapshot(&visit.order_id()?)?;
    Ok(json(&views::order(visit.hints, &snapshot).with_value(views::value(visit.store, &snapshot)?)))
}

pub fn events(visit: &Visit) -> Result<Response> {
    let Paging { limit, after } = visit.request.query()?;
    let size = page_size(limit)?;
    let id = visit.order_id()?;
    let events = visit.store.events(&id, cursor(after.as_deref())?.or(Some(0)), Some(size))?;
    let shown: Vec<_> = events.iter().map(|event| views::event(&id, event)).collect();
    Ok(page(visit, &shown, last_if_full(&events, size).map(|last| last.sequence.to_string())))
}

pub fn invocations(visit: &Visit) -> Result<Response> {
    let TaskPaging { task, limit, after } = visit.request.query()?;
    let most = page_size(limit)?;
    let id = visit.order_id()?;
    let past: Option<Place> = cursor(after.as_deref())?;
    let wanted = CallPage { task_id: task.as_ref(), past: past.as_ref(), direction: Direction::Forward, most };
    let found = visit.store.call_page(&id, &wanted)?;
    let programs = visit.store.programs(&id)?.into_iter();
    let workspaces: HashMap<_, _> = programs.map(|program| (program.task_id, program.state.workspace)).collect();
    let view = |call: &Call| {
        let workspace = call.notes.workspace.as_ref().or(workspaces.get(&call.place.task_id));
        calls::invocation(&id, call, workspace.map(String::as_str))
    };
    let shown =
        found.iter().filter(|call| call.request.kind != CallKind::Reading).map(view).collect::<Result<Vec<_>>>()?;
    Ok(page(visit, &shown, last_if_full(&found, most).map(|last| last.place.to_string())))
}

pub fn logs(visit: &Visit) -> Result<Response> {
    let TaskPaging { task, limit, after } = visit.request.query()?;
    let id = visit.order_id()?;
    let task = task.map_or_else(|| visit.store.first_task(&id), |task| visit.store.task(&id, &task))?;
    let mut entries = visit.store.log_after(&id, &task.id, cursor(after.as_deref())?.unwrap_or(0))?;
    entries.truncate(page_size(limit)? as usize);
    let end = visit.store.log_extent(&id, &task.id)?.total();
    let next = entries.last().map(|last| last.extent.total()).filter(|seen| *seen < end);
    let shown: Vec<_> = entries.into_iter().map(|entry| LogView::of(&task.id, entry)).collect();
    Ok(page(visit, &shown, next.map(|seen| seen.to_string())))
}

#[derive(Serialize, JsonSchema)]
pub struct Patch {
    pub content: String,
    /// For `candidate_digest`.
    pub digest: String,
}

impl Patch {
    /// For an operator it has what a person has mended in the worktree, as an approval would.
    pub fn of(visit: &Visit, order: &Order) -> Result<Self> {
        let delivery = match visit.may_act() {
            true => review::with_edits(visit.store, order, &order.repository, visit.actor())?,
            false => Delivery::open(visit.store, order, &order.repository)?,
        };
        let patch = delivery.patch()?;
        // Masking all that merely looks like a password would hide code from its reviewer.
        Ok(Self { content: secrets::redact_known(&String::from_utf8_lossy(&patch)), digest: text::sha256(&patch) })
    }
}

pub fn diff(visit: &Visit) -> Result<Response> {
    let patch = Patch::of(visit, &visit.store.order(&visit.order_id()?)?)?;
    Ok(visit::typed("application/json", text::to_json(&patch)))
}

pub fn pending(visit: &Visit) -> Result<Response> {
    Ok(json(&ops::pending::needs(visit.hints, visit.store, None, LARGEST_PAGE)?))
}

pub fn schedules(visit: &Visit) -> Result<Response> {
    Ok(json(&ScheduleView::all(visit.hints, visit.store)?))
}

pub fn workers(visit: &Visit) -> Result<Response> {
    Ok(json(&ops::workers::known_workers(visit.store)?))
}

pub fn evaluations(visit: &Visit) -> Result<Response> {
    let Paging { limit, after } = visit.request.query()?;
    let start: usize = cursor(after.as_deref())?.unwrap_or(0);
    let all = visit.store.evaluations()?;
    let wanted = all.iter().skip(start).take(page_size(limit)? as usize);
    let shown = wanted.map(|(_, summary)| summary.read()).collect::<Result<Vec<Value>>>()?;
    let end = start.saturating_add(shown.len());
    Ok(page(visit, &shown, (end < all.len()).then(|| end.to_string())))
}

pub fn evaluation(visit: &Visit) -> Result<Response> {
    Ok(json(&visit.store.evaluation(&visit.request.subject)?.read::<Value>()?))
}
