use std::time::Duration;

use clap::Args;

use super::views;
use crate::{
    cli::{Context, Exit, output::one_line},
    domain::{Code, JobKey, Result, Time, order::Order, text},
    store::{Filter, StatusFilter, Store},
    views::{brief::Brief, times},
};

const HEADING: [&str; 8] = ["ID", "STATUS", "AGE", "TOOK", "PROGRESS", "GOAL", "INPUT", "ERROR"];
/// Rows are printed this many at a time, and a column widens when a later one needs it.
const PAGE: usize = 500;

/// List orders, newest first
#[derive(Args)]
pub struct List {
    /// Only those with this status
    #[arg(long)]
    status: Option<StatusFilter>,
    /// Only those made within this time, such as 12h, or since this date or moment
    #[arg(long, value_name = "AGE|DATE", value_parser = since)]
    since: Option<Since>,
    /// Only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only the runs of this schedule
    #[arg(long, value_name = "NAME")]
    schedule: Option<String>,
    /// Only those with this in their id, their --id or their goal
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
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
        let source = self.schedule.as_deref().map(|name| JobKey::of_schedule(name).as_str().to_owned());
        let orders = store
            .each_order(Filter { status: self.status, source, words: self.search, ..Filter::default() })
            .take_while(|order| !order.as_ref().is_ok_and(|order| order.created_at < earliest))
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
    let Brief { took, progress, goal, input, error } = Brief::of(store, order, now)?;
    Ok([
        order.id.to_string(),
        order.shown_status().into(),
        times::span(now - order.created_at),
        took,
        progress,
        one_line(&goal, 40),
        input.map_or("-".into(), |input| one_line(&input, 40)),
        one_line(&error, 130),
    ])
}
