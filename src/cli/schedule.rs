use std::{collections::VecDeque, time::Duration};

use clap::{ArgGroup, Args};
use jiff::tz::TimeZone;
use serde_json::json;

use super::{
    Context, Exit, arguments,
    output::{one_line, table},
    run::Job,
    work,
};
use crate::{
    domain::{
        Code, Error, Result, Time,
        job::OnFailure,
        schedule::{self, Overlap, Rhythm},
        webhook::Template,
    },
    ops::{self, schedules::ScheduleView},
    store::Store,
    views::times,
};

commands! {
    Schedule { Add(Add), List(List), Run(Run), Pause(Pause), Resume(Resume), Remove(Remove) }
}

/// Have workers run a program at set times; the program is stored as it is now
#[derive(Args)]
#[command(group = ArgGroup::new("rhythm").required(true))]
pub struct Add {
    /// The schedule's name
    #[arg(value_parser = arguments::name)]
    name: String,
    #[command(flatten)]
    job: Job,
    /// Minute, hour, day, month and weekday, such as '30 2 * * MON-FRI'
    #[arg(long, value_name = "EXPR", group = "rhythm")]
    cron: Option<String>,
    /// The time zone of --cron, such as Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "ZONE", conflicts_with = "every")]
    tz: Option<String>,
    /// An interval, such as 10m
    #[arg(long, value_name = "TIME", group = "rhythm", value_parser = interval)]
    every: Option<Duration>,
    /// What becomes of a tick while the run before it is still going
    #[arg(long, value_name = "skip|queue", default_value = "skip")]
    overlap: Overlap,
    /// After a failure that had effects, whether the next tick finishes that run first, or starts from the top
    #[arg(long, value_name = "continue|restart", default_value = "continue")]
    on_failure: OnFailure,
    /// Take the place of the schedule of this name, as after a change to the program
    #[arg(long)]
    replace: bool,
}

fn interval(typed: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(typed).map_err(|cause| cause.to_string())?;
    Some(interval)
        .filter(|interval| (1..=1_000_000_000).contains(&interval.as_secs()))
        .ok_or("expected 1s or more, up to 30 years".into())
}

impl Add {
    fn run(self, context: &Context) -> Result<Exit> {
        let request = self.job.request(context)?;
        if let Some(exit) = self.job.refusal(context, &request.program)? {
            return Ok(exit);
        }
        let Template { order, task, program } = request.template();
        let runner = context.runner(Default::default())?;
        let store = &runner.store;

        let rhythm = match (self.cron, self.every) {
            (Some(expression), _) => Rhythm::Cron { expression, zone: self.tz.map_or_else(own_zone, Ok)? },
            (None, every) => Rhythm::EverySeconds(every.expect("one of the two is required").as_secs_f64()),
        };
        let now = store.now()?;
        let next_at = rhythm
            .next(now, now)
            .and_then(|next| if next == Time::NEVER { Err("that time never comes".into()) } else { Ok(next) });
        let next_at = next_at.map_err(|problem| {
            Error::new(Code::Usage, problem).hint("For example: --cron '30 2 * * *' --tz Europe/Berlin")
        })?;
        let schedule = schedule::Schedule {
            name: self.name.clone(),
            job_name: None,
            rhythm,
            overlap: self.overlap,
            on_failure: self.on_failure,
            is_paused: false,
            next_at,
            planned_at: now,
            last_tick: None,
            backlog: VecDeque::new(),
            skipped: 0,
            order,
            task,
            program,
        };
        ops::scheduling::add(&runner, schedule, self.replace)?;
        warn_without_worker(context, store)?;
        show_one(context, store, &self.name)
    }
}

/// A schedule keeps its zone by name, so that any worker can look it up.
fn own_zone() -> Result<String> {
    let zone = TimeZone::system();
    let now = jiff::Timestamp::now();
    let is_set = !zone.is_unknown() || crate::os::env("TZ").is_none();
    let is_utc = is_set && zone.to_offset(now).is_zero() && zone.following(now).next().is_none();
    zone.iana_name().or(is_utc.then_some("UTC")).map(str::to_owned).ok_or_else(|| {
        Error::new(Code::Usage, "this machine's time zone has no name").hint("Name one, as in: --tz Europe/Berlin")
    })
}

fn warn_without_worker(context: &Context, store: &Store) -> Result<()> {
    if !ops::workers::has_live_worker(store)? {
        tracing::warn!(
            "{}",
            context.pasteable("no worker is alive, and a schedule runs only while one is. Start one: sq work worker")
        );
    }
    Ok(())
}

fn describe(views: &[ScheduleView], now: Time) -> String {
    let row = |view: &ScheduleView| {
        let next = |at: Time| {
            format!(
                "{} ({})",
                times::moment(at),
                if at > now { format!("in {}", times::span(at - now)) } else { "due".into() }
            )
        };
        [
            view.name.clone(),
            view.status.into(),
            view.rhythm_in_words(),
            view.next_at.map_or("-".into(), next),
            view.last_outcome
                .zip(view.last_started_at)
                .map_or("-".into(), |(outcome, at)| format!("{outcome}, {} ago", times::span(now - at))),
            view.skipped_ticks.to_string(),
            one_line(view.last_error.as_deref().and_then(|error| error.lines().next()).unwrap_or(""), 60),
        ]
    };
    let hints: String = views.iter().filter_map(|view| view.hint.as_ref()).map(|hint| format!("{hint}\n")).collect();
    table(["NAME", "STATUS", "WHEN", "NEXT", "LAST", "SKIPPED", "ERROR"], views.iter().map(row), "No schedules.")
        + &hints
}

fn show_one(context: &Context, store: &Store, name: &str) -> Result<Exit> {
    let view = ScheduleView::named(context, store, name)?;
    let now = store.now()?;
    context.show(&view, || describe(std::slice::from_ref(&view), now))
}

/// List schedules, with the next time and the last outcome
#[derive(Args)]
pub struct List {}

impl List {
    fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let views = ScheduleView::all(context, &store)?;
        if views.iter().any(|view| view.next_at.is_some()) {
            warn_without_worker(context, &store)?;
        }
        let now = store.now()?;
        context.show(&views, || describe(&views, now))
    }
}

/// Run a schedule's program now: by a worker if one is alive, and otherwise here
#[derive(Args)]
pub struct Run {
    /// The schedule
    name: String,
    /// Run it for this past tick, such as 2026-03-01T02:30 in the schedule's zone, which the program has as sq.scheduled_at
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
}

impl Run {
    fn run(self, context: &Context) -> Result<Exit> {
        let runner = context.runner(Default::default())?;
        let store = &*runner.store;
        let at = self.at.map(|typed| ops::schedules::past_tick(store, &self.name, &typed)).transpose()?;
        let id = ops::schedules::run_now(&runner, &self.name, at, None, |id| work::see_to_it(context, store, id))?;
        work::show_order(context, store, &id)
    }
}

/// Stop a schedule from starting runs
#[derive(Args)]
pub struct Pause {
    /// The schedule
    name: String,
}

impl Pause {
    fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        store.set_schedule_paused(&self.name, true)?;
        show_one(context, &store, &self.name)
    }
}

/// Let a paused schedule go on with its next tick
#[derive(Args)]
pub struct Resume {
    /// The schedule
    name: String,
}

impl Resume {
    fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        store.set_schedule_paused(&self.name, false)?;
        warn_without_worker(context, &store)?;
        show_one(context, &store, &self.name)
    }
}

/// Remove a schedule; its runs stay
#[derive(Args)]
pub struct Remove {
    /// The schedule
    name: String,
}

impl Remove {
    fn run(self, context: &Context) -> Result<Exit> {
        ops::scheduling::remove(&context.runner(Default::default())?, &self.name)?;
        context
            .show(&json!({ "status": "removed", "name": self.name }), || format!("Removed the schedule {}.", self.name))
    }
}
