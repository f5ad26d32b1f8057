//! Evaluations, and one with its cases.

use axum::response::Response;
use maud::{PreEscaped, html};
use serde::Deserialize;

use super::{
    layout::{self, Tab},
    parts::{self, encoded, run_path, said},
};
use crate::{
    domain::{Result, status::TaskStatus},
    eval::record::Record,
    pages,
    web::visit::Visit,
};

const PAGE: usize = 50;

pub fn list(visit: &Visit) -> Result<Response> {
    #[derive(Deserialize)]
    struct Query {
        after: Option<usize>,
    }
    let start = visit.request.query::<Query>()?.after.unwrap_or(0);
    let mut unfinished = visit.store.unfinished_evaluations()?;
    unfinished.retain(|order| !order.all_tasks_succeeded());
    let ended = visit.store.evaluations()?;
    let now = visit.store.now()?;
    layout::page(
        visit,
        Tab::Evaluations,
        "Evaluations",
        html! {
            h1 { "Evaluations" }
            @for order in unfinished.iter().take(PAGE) {
                @let done = order.count(TaskStatus::Succeeded);
                article .card id=(order.id) {
                    p { a href=(run_path(&order.id)) { (said(&order.goal)) } " " (parts::tag(order.shown_status())) }
                    p { progress value=(done) max=(order.task_total()) {} (done) " of " (order.task_total()) " cases" }
                }
            }
            @if ended.is_empty() {
                (parts::empty("No evaluation has ended yet", html! { "Run one with " code { "sq eval run cases.yaml" } }))
            } @else {
                table #ended {
                    thead { tr { th { "Evaluation" } th { "Scores" } th { "Cases" } th { "Last run" } } }
                    tbody {
                        @for (at, summary) in ended.iter().skip(start).take(PAGE) {
                            @let record: Record = summary.read()?;
                            tr {
                                td .first { a href={ "/evaluations/" (encoded(record.run_id.as_deref().unwrap_or("last"))) } { (said(&record.tasks_file)) } }
                                td .wraps {
                                    @for variant in &record.variants {
                                        div { b { (variant.shown_score()) } " " (said(&variant.name())) @if variant.regressed { " " (parts::tag("regressed")) } }
                                    }
                                }
                                td .faint data-name="cases" { (record.task_count) }
                                td .faint { (parts::when(*at, now)) }
                            }
                        }
                    }
                }
                @if ended.len().saturating_sub(start) > PAGE { nav .pager { a rel="next" href={ "?after=" (start + PAGE) } { "Older" } } }
            }
        },
    )
}

pub fn page(visit: &Visit) -> Result<Response> {
    let record: Record = visit.store.evaluation(&visit.request.subject)?.read()?;
    let body = PreEscaped(pages::evaluation::body(&record));
    layout::still_page(visit, Tab::Evaluations, &record.tasks_file, Some("evaluation.js"), body)
}
