//! When a schedule ticks, and what becomes of each tick.

use std::collections::VecDeque;

use croner::Cron;
use jiff::{
    Timestamp, ZonedDateTime,
    tz::{AmbiguousOffset, TimeZone},
};
use serde::{Deserialize, Serialize};

use super::{
    Code, Error, JobKey, OrderId, OrderRemedy, Time,
    job::{OnFailure, Start, Why},
    named_enum,
    order::Order,
    task::{Program, Task},
};

/// A tick that is found later than this was missed while no worker was alive.
const LATE: f64 = 60.0;
const LONGEST_BACKLOG: usize = 1_000;
/// How often a worker looks whether the run that a queued tick waits for has ended.
const BACKLOG_POLL: f64 = 0.25;

named_enum! {
    Overlap { Skip = "skip", Queue = "queue" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rhythm {
    Cron { expression: String, zone: String },
    EverySeconds(f64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Schedule {
    pub name: String,
    /// What its job is called, if not `name`. Two schedules of one file and input are one job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_name: Option<String>,
    pub rhythm: Rhythm,
    pub overlap: Overlap,
    pub on_failure: OnFailure,
    pub is_paused: bool,
    pub next_at: Time,
    /// When it was last looked at, and its last tick.
    #[serde(default)]
    pub planned_at: Time,
    #[serde(default)]
    pub last_tick: Option<Time>,
    /// Ticks that wait for the run before them.
    pub backlog: VecDeque<Time>,
    pub skipped: u64,
    /// What each run is made of.
    pub order: Order,
    pub task: Task,
    pub program: Program,
}

/// One that does is meant for those times of day. Any other follows the hours as they really pass.
fn names_its_hours(expression: &str) -> bool {
    let fields: Vec<_> = expression.split_whitespace().collect();
    fields.get(if fields.len() > 5 { 2 } else { 1 }).is_some_and(|hours| !hours.starts_with('*'))
}

/// A time of day that the clocks skip comes when their gap ends, and one that they show twice comes the first time.
fn next_on_the_wall(cron: &Cron, from: &ZonedDateTime) -> Option<Timestamp> {
    let zone = from.time_zone();
    let mut wall = from.datetime().to_zoned_datetime(TimeZone::UTC).ok()?;
    loop {
        wall = cron.find_next_occurrence(&wall, false).ok()?;
        let reading = zone.to_ambiguous_timestamp(wall.datetime());
        let is_skipped = matches!(reading.offset(), AmbiguousOffset::Gap { .. });
        let earlier = reading.earlier().ok()?;
        let moment = if is_skipped { zone.following(earlier).next()?.timestamp() } else { earlier };
        if moment > from.timestamp() {
            return Some(moment);
        }
    }
}

impl Rhythm {
    /// The first tick after `now`, or `Time::NEVER`. An interval keeps in step with `previous`.
    pub fn next(&self, previous: Time, now: Time) -> Result<Time, String> {
        match self {
            Self::EverySeconds(seconds) => Ok(previous + (((now - previous) / seconds).floor() + 1.0) * seconds),
            Self::Cron { expression, zone } => {
                let cron: Cron =
                    expression.parse().map_err(|cause| format!("`{expression}` is no cron expression: {cause}"))?;
                let from = Timestamp::from_second(now.seconds() as i64)
                    .and_then(|now| now.in_tz(zone))
                    .map_err(|cause| cause.to_string())?;
                let next = if names_its_hours(expression) {
                    next_on_the_wall(&cron, &from)
                } else {
                    cron.find_next_occurrence(&from, false).ok().map(|next| next.timestamp())
                };
                Ok(next.map_or(Time::NEVER, |next| Time::from_seconds(next.as_second() as f64)))
            }
        }
    }
}

impl Schedule {
    pub fn not_found(name: &str) -> Error {
        Error::new(Code::NotFound, format!("there is no schedule `{name}`")).remedy(OrderRemedy::ListSchedules)
    }

    pub fn job(&self) -> JobKey {
        JobKey::of_schedule(self.job_name.as_ref().unwrap_or(&self.name))
    }

    /// If the clock has been set back, what was planned by it no longer holds. The last tick does not come again.
    pub fn follow_clock(&mut self, now: Time) -> Result<(), String> {
        if std::mem::replace(&mut self.planned_at, now) <= now {
            return Ok(());
        }
        self.backlog.retain(|tick| *tick <= now);
        let mut next = self.rhythm.next(self.next_at, now)?;
        if self.last_tick.is_some_and(|last| (last - next).abs() < 0.001) {
            next = self.rhythm.next(next, next)?;
        }
        if next < self.next_at {
            self.next_at = next;
        }
        Ok(())
    }

    /// Moves on to `now`. A tick that is due joins the backlog or is dropped. However many were missed, they count as one.
    pub fn advance(&mut self, now: Time, start: Start) -> Result<(), String> {
        let tick = self.next_at;
        if tick > now {
            return Ok(());
        }
        self.next_at = self.rhythm.next(tick, now)?;
        self.last_tick = Some(tick);
        let waits = match start {
            Start::Refuse(Why::UnderWay) => {
                self.overlap == Overlap::Queue || (now - tick > LATE && self.backlog.is_empty())
            }
            Start::Refuse(_) => false,
            _ => self.overlap == Overlap::Queue || self.backlog.is_empty(),
        };
        if waits && self.backlog.len() < LONGEST_BACKLOG {
            self.backlog.push_back(tick)
        } else {
            self.skipped += 1
        }
        Ok(())
    }

    pub fn skip_waiting_tick(&mut self) {
        self.skipped += u64::from(self.backlog.pop_front().is_some());
    }

    /// For a run that is still under way at a later tick.
    pub fn is_overdue(run: &Order, tick: Time) -> bool {
        tick - run.created_at > LATE
    }

    pub fn held_up_by(&self, run: &OrderId) -> Error {
        let message = format!("the schedule `{}` has come to its next tick, and {run} has not ended", self.name);
        Error::new(Code::AlreadyRunning, message).remedy(OrderRemedy::SeeStatus(run.clone()))
    }

    pub fn due_at(&self, now: Time) -> Option<Time> {
        let due_at = if self.backlog.is_empty() { self.next_at } else { now + BACKLOG_POLL };
        (!self.is_paused).then_some(due_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(expression: &str, from: &str, count: usize) -> Vec<String> {
        let rhythm = Rhythm::Cron { expression: expression.into(), zone: "Europe/Berlin".into() };
        let start = Time::from_seconds(from.parse::<Timestamp>().unwrap().as_second() as f64);
        let times = std::iter::successors(Some(start), |tick| rhythm.next(*tick, *tick + 0.3).ok());
        times.skip(1).take(count).map(|tick| tick.to_string()[5..16].to_owned()).collect()
    }

    #[test]
    fn a_nightly_job_runs_once_on_both_changes_of_daylight_saving_time() {
        assert_eq!(ticks("30 2 * * *", "2027-03-26T12:00Z", 3), ["03-27T01:30", "03-28T01:00", "03-29T00:30"]);
        assert_eq!(ticks("30 2 * * *", "2027-10-29T12:00Z", 3), ["10-30T00:30", "10-31T00:30", "11-01T01:30"]);
        // A worker that comes up in the repeated hour does not run it again.
        assert_eq!(ticks("30 2 * * *", "2027-10-31T01:10Z", 1), ["11-01T01:30"]);
    }

    #[test]
    fn an_hourly_job_runs_every_real_hour() {
        assert_eq!(ticks("0 * * * *", "2027-03-27T23:30Z", 3), ["03-28T00:00", "03-28T01:00", "03-28T02:00"]);
        assert_eq!(ticks("0 * * * *", "2027-10-30T23:30Z", 3), ["10-31T00:00", "10-31T01:00", "10-31T02:00"]);
    }

    #[test]
    fn lists_and_ranges_of_hours_keep_that_rule() {
        assert_eq!(ticks("30 2,14 * * *", "2027-03-27T20:00Z", 2), ["03-28T01:00", "03-28T12:30"]);
        assert_eq!(ticks("0,30 1-3 * * *", "2027-03-28T00:10Z", 3), ["03-28T00:30", "03-28T01:00", "03-28T01:30"]);
        assert_eq!(ticks("30 2,14 * * *", "2027-10-30T20:00Z", 2), ["10-31T00:30", "10-31T13:30"]);
    }

    fn every_ten_seconds(overlap: Overlap) -> Schedule {
        Schedule {
            name: "s".into(),
            job_name: None,
            rhythm: Rhythm::EverySeconds(10.0),
            overlap,
            on_failure: OnFailure::Continue,
            is_paused: false,
            next_at: Time::from_seconds(10.0),
            planned_at: Time::EPOCH,
            last_tick: None,
            backlog: VecDeque::new(),
            skipped: 0,
            order: Order::default(),
            task: Task::default(),
            program: Program::default(),
        }
    }

    fn ticks_run(mut schedule: Schedule, moments: &[(f64, Start)]) -> Vec<f64> {
        let mut run = Vec::new();
        for (now, start) in moments {
            schedule.follow_clock(Time::from_seconds(*now)).unwrap();
            schedule.advance(Time::from_seconds(*now), *start).unwrap();
            run.extend(schedule.backlog.pop_front_if(|_| *start == Start::New).map(Time::seconds));
        }
        run
    }

    #[test]
    fn missed_ticks_count_as_one_and_overlapping_ones_skip_or_queue() {
        let [over, active, open] = [Start::New, Start::Refuse(Why::UnderWay), Start::Refuse(Why::OpenCall)];
        let seconds = [1_005.0, 1_006.0, 1_010.0, 1_020.0, 1_021.0, 1_022.0, 1_030.0, 1_031.0];
        let moments: Vec<_> = seconds.into_iter().zip([over, over, active, active, over, over, open, over]).collect();
        assert_eq!(ticks_run(every_ten_seconds(Overlap::Skip), &moments), [10.0]);
        assert_eq!(ticks_run(every_ten_seconds(Overlap::Queue), &moments), [10.0, 1_010.0, 1_020.0]);
    }

    #[test]
    fn a_clock_that_is_set_back_stalls_nothing_and_repeats_no_tick() {
        let run = |seconds: &[f64]| {
            ticks_run(every_ten_seconds(Overlap::Skip), &Vec::from_iter(seconds.iter().map(|now| (*now, Start::New))))
        };
        assert_eq!(run(&[10.0, 90_000.0, 90_010.0, 25.0, 30.0]), [10.0, 20.0, 90_010.0, 30.0]);
        assert_eq!(run(&[10.0, 8.0, 10.0, 20.0]), [10.0, 20.0]);
    }
}
