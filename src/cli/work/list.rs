use std::time::Duration;

use clap::Args;

use super::views;
use crate::{
    cli::{Context, Exit, output::one_line, times},
    domain::{
        Code, Result, Time,
        order::Order,
        status::{OrderStatus, TaskStatus},
        text,
    },
    os::secrets,
    store::Store,
};

const HEADING: [&str; 8] = ["ID", "STATUS", "AGE", "TOOK", "PROGRESS", "GOAL", "INPUT", "ERROR"];
/// Rows are printed this many at a time, and a column widens when a later one needs it.
const PAGE: usize = 500;

/// List orders, newest first
#[derive(Args)]
pub struct List {
    /// Only those with this status
    #[arg(long)]
    status: Option<OrderStatus>,
    /// Only those made within this time, such as 12h, or since this date or moment
    #[arg(long, value_name = "AGE|DATE", value_parser = since)]
    since: Option<Since>,
    /// Only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only the runs of this schedule
    #[arg(long, value_name = "NAME")]
    schedule: Option<String>,
}

#[derive(Clone, Copy)]
enum Since {
    Ago(Duration),
    At(Time),
}

fn since(typed: &str) -> Result<Since, String> {
    humantime::parse_duration(typed)
        .map(Since::Ago)
        .or_else(|_| times::parse_moment(typed, jiff::tz::TimeZone::system()).map(Since::At))
        .map_err(|_| "expected an age such as 12h, or a date such as 2026-03-01".into())
}

impl List {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let now = store.now()?;
        let earliest = match self.since {
            Some(Since::Ago(age)) => now - age.as_secs_f64(),
            Some(Since::At(moment)) => moment,
            None => Time::EPOCH,
        };
        let is_of_schedule = |order: &Order| self.schedule.as_ref().is_none_or(|name| order.schedule() == Some(name));
        let orders = store
            .each_order(self.status)
            .take_while(|order| !order.as_ref().is_ok_and(|order| order.created_at < earliest))
            .filter(|order| order.as_ref().map_or(true, is_of_schedule))
            .take(self.limit.unwrap_or(usize::MAX));
        if context.json {
            let whole = orders.map(|order| Ok(text::to_value(&views::order(context, &store.snapshot(&order?.id)?))));
            return context.show_each(whole.filter(is_still_there));
        }
        let mut rows = orders.map(|order| row(&store, &order?, now)).filter(is_still_there).peekable();
        if rows.peek().is_none() {
            return context.say("No WorkOrders.").map(|()| Exit::Success);
        }
        let mut rows = [Ok(HEADING.map(str::to_owned))].into_iter().chain(rows).peekable();
        let mut widths = [0; HEADING.len()];
        while rows.peek().is_some() {
            let page = rows.by_ref().take(PAGE).collect::<Result<Vec<_>>>()?;
            context.say(&crate::cli::output::aligned(&page, &mut widths))?;
        }
        Ok(Exit::Success)
    }
}

/// `gc` may be at work beside a long listing.
fn is_still_there<T>(item: &Result<T>) -> bool {
    !item.as_ref().is_err_and(|error| error.code == Code::NotFound)
}

fn row(store: &Store, order: &Order, now: Time) -> Result<[String; HEADING.len()]> {
    let first = store.first_task(&order.id)?;
    let stuck = match order.status {
        OrderStatus::Failed => store.tasks_in(&order.id, TaskStatus::Failed)?,
        OrderStatus::Blocked => store.tasks_in(&order.id, TaskStatus::Blocked)?,
        OrderStatus::Waiting => store.tasks_in(&order.id, TaskStatus::Waiting)?,
        OrderStatus::Running => store.tasks_in(&order.id, TaskStatus::Running)?,
        _ => Vec::new(),
    };
    let death = views::death(order, &stuck);
    let problem = if order.status == OrderStatus::Running { death.as_ref() } else { views::problem(order, &stuck) };
    let error = problem.and_then(|problem| problem.message.lines().next());
    let is_alone = order.task_total() == 1;
    let end = match order.status {
        OrderStatus::Running if death.is_none() => now,
        OrderStatus::Running => order.updated_at,
        _ if is_alone => first.updated_at,
        _ => order.updated_at,
    };
    let progress = match first.progress.as_ref().filter(|_| is_alone) {
        Some(advance) => {
            format!("{}{}", advance.done, advance.total.map_or(String::new(), |total| format!("/{total}")))
        }
        None => format!("{}/{}", order.count(TaskStatus::Succeeded), order.task_total()),
    };
    let input = store.stored_program(&order.id, &first)?.map(|program| program.input).filter(|input| !input.is_null());
    let name = order.schedule().or(order.given_id());
    let goal = name.map_or(order.goal.clone(), |name| format!("{name}: {}", first.title));
    let retried = if order.superseded_by.is_some() { "(continued in a fork) " } else { "" };
    Ok([
        order.id.to_string(),
        order.shown_status().into(),
        times::span(now - order.created_at),
        first.started_at.map_or("-".into(), |start| times::span(end - start)),
        progress,
        one_line(&goal, 40),
        input.map_or("-".into(), |input| one_line(&secrets::redact_json(&input).to_string(), 40)),
        format!("{retried}{}", one_line(error.unwrap_or(""), 100)),
    ])
}
