//! Every route, and who may take it. The router and the OpenAPI document are both made from this table.

use std::sync::LazyLock;

use axum::response::Response;

use super::{
    actions::{self, Action},
    api, console, hooks, metrics, openapi,
    route::{Access, Description, Handler, Route},
    visit::{self, Visit},
};
use crate::{
    domain::{Code, Error, Result, worker::WorkerReport},
    ops::{pending::Need, schedules::ScheduleView},
    views::{
        calls::InvocationView,
        orders::{EventView, OrderView},
    },
};

impl Route {
    /// One for programs, and one for the console's form.
    fn of_action<A: Action>(api: &str, console: &str) -> [Self; 2] {
        let description = Description::of::<A::Reply>(A::SUMMARY).taking::<A>();
        [
            Self::post(&format!("{api}/{}", A::NAME), api::act::<A>).described(description),
            Self::post(&format!("{console}/{}", A::NAME), console::act::<A>),
        ]
    }

    fn on_order<A: Action>() -> [Self; 2] {
        Self::of_action::<A>("/api/orders/{id}", "/runs/{id}")
    }

    fn on_schedule<A: Action>() -> [Self; 2] {
        Self::of_action::<A>("/api/schedules/{name}", "/schedules/{name}")
    }
}

pub static ALL: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let actions = [
        Route::on_order::<actions::Allow>(),
        Route::on_order::<actions::Deny>(),
        Route::on_order::<actions::Signal>(),
        Route::on_order::<actions::Retry>(),
        Route::on_order::<actions::Cancel>(),
        Route::on_order::<actions::Pause>(),
        Route::on_order::<actions::Resume>(),
        Route::on_order::<actions::Reconcile>(),
        Route::on_order::<actions::Check>(),
        Route::on_order::<actions::Approve>(),
        Route::on_order::<actions::SendBack>(),
        Route::on_schedule::<actions::RunSchedule>(),
        Route::on_schedule::<actions::PauseSchedule>(),
        Route::on_schedule::<actions::ResumeSchedule>(),
    ];
    for_programs().into_iter().chain(for_people()).chain(actions.into_iter().flatten()).collect()
});

pub static NOWHERE: LazyLock<Route> = LazyLock::new(|| {
    let nothing: Handler =
        |_| Err(Error::new(Code::NotFound, "nothing is at this address").hint("Start from / or /api/openapi.json."));
    Route::get("", nothing).open_to(Access::Anyone)
});

fn own_description(_: &Visit) -> Result<Response> {
    Ok(visit::typed("application/json", openapi::document(&ALL).to_string()))
}

fn for_programs() -> Vec<Route> {
    use Description as About;
    vec![
        Route::get("/healthz", api::health)
            .open_to(Access::Anyone)
            .described(About::of::<api::Health>("Whether the store answers")),
        Route::get("/metrics", metrics::show).described(About::of_text("Metrics for Prometheus")),
        Route::get("/api/openapi.json", own_description).described(About::of::<serde_json::Value>("This document")),
        Route::get("/api/orders", api::orders)
            .described(About::of::<Vec<OrderView>>("Orders, newest first").asked::<api::OrderQuery>()),
        Route::get("/api/orders/{id}", api::order).described(About::of::<OrderView>("One order")),
        Route::get("/api/orders/{id}/events", api::events)
            .described(About::of::<Vec<EventView>>("Its events").asked::<api::Paging>()),
        Route::get("/api/orders/{id}/invocations", api::invocations)
            .described(About::of::<Vec<InvocationView>>("Its calls").asked::<api::TaskPaging>()),
        Route::get("/api/orders/{id}/logs", api::logs).described(
            About::of::<Vec<crate::views::LogView>>("What one of its tasks printed").asked::<api::TaskPaging>(),
        ),
        Route::get("/api/orders/{id}/diff", api::diff).described(About::of::<api::Patch>("Its patch")),
        Route::get("/api/pending", api::pending)
            .described(About::of::<Vec<Need>>("What needs a person, from at most 500 orders of each kind")),
        Route::get("/api/schedules", api::schedules).described(About::of::<Vec<ScheduleView>>("Schedules")),
        Route::get("/api/workers", api::workers).described(About::of::<Vec<WorkerReport>>("Workers")),
        Route::get("/api/evaluations", api::evaluations).described(
            About::of::<Vec<serde_json::Value>>("Evaluations that have ended, newest first").asked::<api::Paging>(),
        ),
        Route::get("/api/evaluations/{id}", api::evaluation)
            .described(About::of::<serde_json::Value>("An evaluation's report")),
        // Its signature is its token.
        Route::post("/hooks/{name}", hooks::receive).open_to(Access::Anyone).described(
            About::of::<hooks::Acknowledgement>("A delivery, signed as GitHub or Standard Webhooks does")
                .taking::<serde_json::Value>(),
        ),
    ]
}

fn for_people() -> Vec<Route> {
    vec![
        Route::get("/assets/{name}", console::asset).open_to(Access::Anyone),
        Route::get("/login", console::login::by_link).open_to(Access::Anyone),
        Route::post("/login", console::login::by_form).open_to(Access::Anyone),
        Route::post("/logout", console::login::leave).open_to(Access::Viewer),
        Route::get("/", console::needs::page),
        Route::get("/runs", console::runs::page),
        Route::get("/runs/{id}", console::run::page),
        Route::get("/runs/{id}/log", console::log::page),
        Route::get("/runs/{id}/diff", console::diff::page),
        Route::get("/schedules", console::schedules::list),
        Route::get("/schedules/{name}", console::schedules::page),
        Route::get("/evaluations", console::evaluations::list),
        Route::get("/evaluations/{id}", console::evaluations::page),
        Route::get("/workers", console::workers::page),
    ]
}
