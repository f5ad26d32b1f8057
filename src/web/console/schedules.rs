//! Schedules, and one with its history.

use axum::response::Response;
use maud::{Markup, html};

use super::{
    layout::{self, Tab},
    parts::{self, form, run_path, said, schedule_path},
    runs,
};
use crate::{
    domain::{JobKey, Result, Time},
    ops::schedules::ScheduleView,
    web::visit::Visit,
};

pub fn list(visit: &Visit) -> Result<Response> {
    let schedules = ScheduleView::all(visit.hints, visit.store)?;
    let now = visit.store.now()?;
    layout::page(
        visit,
        Tab::Schedules,
        "Schedules",
        html! {
            h1 { "Schedules" }
            @if schedules.is_empty() {
                (parts::empty("No schedules", html! { "Add one with " code { "sq schedule add nightly script.py --cron '30 2 * * *'" } }))
            }
            @for schedule in &schedules { (card(visit, schedule, "/schedules", now)) }
        },
    )
}

pub fn page(visit: &Visit) -> Result<Response> {
    let name = &visit.request.subject;
    let schedule = ScheduleView::named(visit.hints, visit.store, name)?;
    let mut query: runs::Query = visit.request.query()?;
    query.source = JobKey::of_schedule(name).as_str().into();
    layout::page(
        visit,
        Tab::Schedules,
        name,
        html! {
            h1 { "Schedule" }
            (card(visit, &schedule, &schedule_path(name), visit.store.now()?))
            h2 { "History" }
            (runs::table(visit, &query, parts::empty("It has not run yet", html! { "Each tick's run appears here." }))?)
        },
    )
}

fn card(visit: &Visit, schedule: &ScheduleView, back: &str, now: Time) -> Markup {
    let path = schedule_path(&schedule.name);
    let (switch, switch_name) = if schedule.status == "paused" { ("resume", "Resume") } else { ("pause", "Pause") };
    html! {
        article .card id=(path) {
            div .heading {
                h2 { a href=(path) { (said(&schedule.name)) } " " (parts::tag(schedule.status)) }
                @if visit.may_act() {
                    (form(visit, &format!("{path}/run"), Some(back), html! {
                        button { "Run now" }
                        button formaction={ (path) "/" (switch) } { (switch_name) }
                    }))
                }
            }
            dl .facts {
                div { dt { "Program" } dd { code { (said(&schedule.file)) } } }
                div { dt { "When" } dd { code { (said(&schedule.rhythm_in_words())) } } }
                @if let Some(next) = schedule.next_at { div { dt { "Next" } dd { (parts::when(next, now)) } } }
                @if let (Some(id), Some(outcome), Some(at)) = (&schedule.last_work_order_id, schedule.last_outcome, schedule.last_started_at) {
                    div { dt { "Last" } dd { (parts::tag(outcome)) " " a href=(run_path(id)) { (parts::when(at, now)) } } }
                }
                @if schedule.skipped_ticks > 0 { div { dt { "Skipped" } dd { (schedule.skipped_ticks) } } }
            }
            @if let Some(error) = &schedule.last_error { p .faint .clipped { (parts::sentence(error)) } }
            (parts::hint(schedule.hint.as_deref().unwrap_or("")))
        }
    }
}
