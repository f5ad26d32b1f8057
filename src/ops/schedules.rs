//! How schedules stand, and running one by hand.

use std::time::Duration;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    domain::{
        Code, Error, OrderId, Result, Time,
        job::{OnFailure, Start, Why},
        order::{Author, Order},
        schedule::{Overlap, Rhythm, Schedule},
        status::OrderStatus,
    },
    store::{Fired, Outlook, Resumption, Store},
    views::{Hints, times},
    worker::{self, Runner},
};

#[derive(Serialize, JsonSchema)]
pub struct ScheduleView {
    pub name: String,
    pub file: String,
    #[serde(flatten)]
    pub rhythm: Rhythm,
    pub overlap: Overlap,
    pub on_failure: OnFailure,
    pub scope: Option<String>,
    /// `active`, `paused` or `blocked`.
    pub status: &'static str,
    pub next_at: Option<Time>,
    pub queued_ticks: usize,
    pub skipped_ticks: u64,
    pub last_work_order_id: Option<OrderId>,
    pub last_started_at: Option<Time>,
    pub last_outcome: Option<&'static str>,
    pub last_error: Option<String>,
    pub hint: Option<String>,
}

impl ScheduleView {
    pub fn all(hints: &Hints, store: &Store) -> Result<Vec<Self>> {
        let view = |Outlook { schedule, latest, start }| {
            let last = latest.map(|latest| latest.order);
            let is_blocked = matches!(start, Start::Refuse(Why::OpenCall | Why::HalfDone));
            let task = last.as_ref().map(|order| store.first_task(&order.id)).transpose()?;
            let until = match start {
                Start::Refuse(Why::HalfDone) => "its last run is resumed or cancelled",
                _ => "an unknown outcome is settled",
            };
            let hint = |order: &Order| {
                hints.pasteable(&format!(
                    "`{}` skips its ticks until {until}: sq work status {}",
                    schedule.name, order.id
                ))
            };
            Ok(Self {
                status: if schedule.is_paused {
                    "paused"
                } else if is_blocked {
                    "blocked"
                } else {
                    "active"
                },
                next_at: Some(schedule.next_at).filter(|next| !schedule.is_paused && *next != Time::NEVER),
                queued_ticks: schedule.backlog.len(),
                skipped_ticks: schedule.skipped,
                last_started_at: last.as_ref().map(|order| order.created_at),
                last_outcome: last.as_ref().map(Order::shown_status),
                last_error: task.and_then(|task| task.problem).map(|problem| problem.message),
                hint: if is_blocked { last.as_ref().map(hint) } else { None },
                last_work_order_id: last.map(|order| order.id),
                name: schedule.name,
                file: schedule.program.file,
                rhythm: schedule.rhythm,
                overlap: schedule.overlap,
                on_failure: schedule.on_failure,
                scope: schedule.order.scope,
            })
        };
        store.outlooks()?.into_iter().map(view).collect()
    }

    pub fn named(hints: &Hints, store: &Store, name: &str) -> Result<Self> {
        let found = Self::all(hints, store)?.into_iter().find(|view| view.name == name);
        found.ok_or_else(|| Schedule::not_found(name))
    }

    pub fn rhythm_in_words(&self) -> String {
        match &self.rhythm {
            Rhythm::Cron { expression, zone } => format!("{expression} {zone}"),
            Rhythm::EverySeconds(seconds) => {
                format!("every {}", humantime::format_duration(Duration::from_secs_f64(*seconds)))
            }
        }
    }
}

/// Starts a run, for now or for the tick `at`, once the last one is finished. `see_to_it` is told of each order that has
/// become ready. It names the one that a person should look at.
pub fn run_now(
    runner: &Runner,
    name: &str,
    at: Option<Time>,
    actor: Option<&str>,
    see_to_it: impl Fn(&OrderId) -> Result<()>,
) -> Result<OrderId> {
    let store = &*runner.store;
    let schedule = store.schedules()?.into_iter().find(|schedule| schedule.name == name);
    if let Some(latest) = store.latest_run(&schedule.ok_or_else(|| Schedule::not_found(name))?.job())? {
        worker::recover(store, &latest.order.id)?;
        worker::guards::require_no_open_call(store, &latest.order.id)?;
    }
    let id = loop {
        let (schedule, failed) = match store.run_schedule(name, at, actor)? {
            Fired::Run(id) => break id,
            Fired::Finish(unfinished) => *unfinished,
        };
        let id = runner.finish_for(&schedule, &failed)?;
        see_to_it(&id)?;
        let fork = store.order(&id)?;
        if fork.tick.as_ref().is_some_and(|tick| Some(tick.at) == at) {
            return Ok(id);
        }
        if !fork.is_finished() {
            store.queue_tick(name, at)?;
            return Ok(id);
        }
    };
    if store.order(&id)?.status == OrderStatus::Blocked {
        let author = Author { actor: actor.unwrap_or("cli").into(), reason: "sq schedule run".into() };
        store.resume(&id, &Resumption { author, ..Resumption::default() })?;
    }
    see_to_it(&id).map(|()| id)
}

/// With no offset, it is in the schedule's zone.
pub fn past_tick(store: &Store, name: &str, typed: &str) -> Result<Time> {
    let refused = |problem| Error::new(Code::Usage, format!("--at: {problem}"));
    let zone = match store.schedules()?.into_iter().find(|schedule| schedule.name == name) {
        Some(Schedule { rhythm: Rhythm::Cron { zone, .. }, .. }) => {
            TimeZone::get(&zone).map_err(|cause| refused(cause.to_string()))?
        }
        _ => TimeZone::system(),
    };
    let at = times::parse_moment(typed, zone).map_err(refused)?;
    if at > store.now()? {
        return Err(refused("it lies in the future".into()).hint("Name a tick that has passed."));
    }
    Ok(at)
}
