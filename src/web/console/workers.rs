//! The workers that have used the store, the living first.

use axum::response::Response;
use maud::html;

use super::{
    layout::{self, Tab},
    parts::{self, run_path, said},
};
use crate::{domain::Result, ops::workers::known_workers, web::visit::Visit};

const MOST: usize = 200;

pub fn page(visit: &Visit) -> Result<Response> {
    let mut workers = known_workers(visit.store)?;
    workers.sort_by(|a, b| a.status.cmp(&b.status).then(b.started_at.total_cmp(&a.started_at)));
    let now = visit.store.now()?;
    layout::page(
        visit,
        Tab::Workers,
        "Workers",
        html! {
            h1 { "Workers" }
            @if workers.is_empty() {
                (parts::empty("No workers", html! { "Queued runs and schedules wait for one. Start it with " code { "sq work worker" } }))
            } @else {
                table #workers {
                    thead { tr { th { "Worker" } th { "Status" } th { "Busy" } th { "Succeeded" } th { "Failed" } th { "Last seen" } } }
                    tbody {
                        @for worker in workers.iter().take(MOST) {
                            tr {
                                td .first {
                                    b { (said(&worker.worker_id)) }
                                    span .faint .clipped { "process " (worker.pid) " on " (said(&worker.hostname)) }
                                    @for task in &worker.active { a .clipped href=(run_path(&task.work_order_id)) { (said(&task.work_order_id)) } }
                                }
                                td { (parts::tag(worker.status.name())) }
                                td .faint data-name="busy" { (worker.active.len()) " of " (worker.config.concurrency) }
                                td .faint data-name="succeeded" { (worker.stats.succeeded) }
                                td .faint data-name="failed" { (worker.stats.failed) }
                                td .faint { (parts::when(worker.updated_at.unwrap_or(worker.started_at), now)) }
                            }
                        }
                    }
                }
            }
        },
    )
}
