//! What a task has printed, from its end backwards.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    layout::{self, Tab},
    parts::{encoded, run_path, said},
};
use crate::{
    domain::{Result, TaskId, order::Order, task::Task},
    os::secrets,
    web::visit::Visit,
};

const SHOWN_BYTES: usize = 64 << 10;

pub fn page(visit: &Visit) -> Result<Response> {
    #[derive(Deserialize)]
    struct Query {
        task: Option<TaskId>,
        before: Option<u64>,
    }
    let Query { task, before } = visit.request.query()?;
    let store = visit.store;
    let order = store.order(&visit.order_id()?)?;
    let task = task.map_or_else(|| store.first_task(&order.id), |id| store.task(&order.id, &id))?;
    layout::page(
        visit,
        Tab::Runs,
        "Log",
        html! {
            h1 { a href=(run_path(&order.id)) { (said(&task.title)) } }
            div .tall { (section(visit, &order, &task, before)?) }
        },
    )
}

pub fn section(visit: &Visit, order: &Order, task: &Task, before: Option<u64>) -> Result<Markup> {
    let mut entries = visit.store.log_before(&order.id, &task.id, before.unwrap_or(u64::MAX))?;
    let Some(end) = entries.last().map(|last| last.extent.total()) else { return Ok(html! {}) };
    entries.retain(|entry| end - entry.extent.total() < SHOWN_BYTES as u64);
    let whole: String = entries.iter().map(|entry| entry.text.as_str()).collect();
    let start = end.saturating_sub(whole.len() as u64);
    // It is masked before it is cut, since half a secret is no longer known.
    let masked = secrets::redact(&whole);
    let cut = masked.ceil_char_boundary(masked.len().saturating_sub(16 * SHOWN_BYTES));
    let own = format!("{}/log?task={}", run_path(&order.id), encoded(&task.id));
    Ok(html! {
        section #log {
            h2 { "Log" }
            nav .pager aria-label="Pages of the log" {
                @if start > 0 { a rel="prev" href={ (own) "&before=" (start) } { "Earlier" } }
                @if before.is_some() { a href=(own) { "Latest" } }
            }
            @if cut > 0 { p .faint { (cut) " bytes are left out here. " code { "sq work logs" } " has them." } }
            div .log tabindex="0" role="log" { pre { (said(&masked[cut..])) } }
        }
    })
}
