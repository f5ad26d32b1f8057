//! The store's figures for Prometheus. All are gauges, since `gc` takes from each.

use std::sync::atomic::AtomicU64;

use axum::response::Response;
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::visit::{self, Visit};
use crate::{
    domain::{JobKey, Result, Time, status::OrderStatus, worker::WorkerStatus},
    ops::workers::known_workers,
};

type Figure = Gauge<f64, AtomicU64>;
type Figures = Family<[(&'static str, String); 1], Figure>;

pub fn show(visit: &Visit) -> Result<Response> {
    let store = visit.store;
    let census = store.census()?;
    let mut registry = Registry::with_prefix("sq");

    let orders = Figures::default();
    for status in OrderStatus::ALL {
        let count = census.by_status.get(status.name()).copied().unwrap_or(0);
        orders.get_or_create(&[("status", status.to_string())]).set(count as f64);
    }
    registry.register("orders", "Orders in the store", orders);

    let successes = Figures::default();
    for schedule in store.schedules()? {
        let at = store.last_success(JobKey::of_schedule(&schedule.name).as_str())?.unwrap_or(Time::EPOCH);
        successes.get_or_create(&[("schedule", schedule.name)]).set(at.seconds());
    }
    registry.register("schedule_last_success_timestamp_seconds", "When a run last succeeded, or else 0", successes);

    let workers = known_workers(store)?.iter().filter(|worker| worker.status == WorkerStatus::Running).count();
    for (name, help, value) in [
        ("queue_delay_seconds", "How long the oldest ready order has waited", store.queue_delay()?),
        ("open_calls", "Calls whose outcome waits for a person", census.open_calls as f64),
        ("workers", "Workers that are alive", workers as f64),
        ("spend_tokens", "Model tokens that finished tasks have used", census.tokens as f64),
        ("spend_usd", "US dollars that finished tasks are known to have cost", census.cost.dollars()),
    ] {
        let figure = Figure::default();
        figure.set(value);
        registry.register(name, help, figure);
    }

    let mut text = String::new();
    encode(&mut text, &registry).expect("a string takes any text");
    Ok(visit::typed("application/openmetrics-text; version=1.0.0; charset=utf-8", text))
}
