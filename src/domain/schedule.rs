//! When a schedule ticks, and what becomes of each tick.

use std::collections::VecDeque;

use croner::Cron;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    OrderId, Time, named_enum,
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rhythm {
    Cron { expression: String, zone: String },
    EverySeconds(f64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Schedule {
    pub name: String,
    pub rhythm: Rhythm,
    pub overlap: Overlap,
    pub is_paused: bool,
    pub next_at: Time,
    /// Ticks that wait for the run before them.
    pub backlog: VecDeque<Time>,
    pub skipped: u64,
    pub last_order: Option<OrderId>,
    /// What each run is made of.
    pub order: Order,
    pub task: Task,
    pub program: Program,
}

/// How the schedule's latest run stands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Predecessor {
    /// It has ended, well or badly, or blocked before it did anything, or there is none.
    Over,
    Active,
    /// The next run could repeat an effect that nobody has confirmed.
    HasUnknownOutcome,
    /// Blocked after an effect or a reconciliation. It has to go on first, or the next run would repeat what it did.
    HalfDone,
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
                let next = cron.find_next_occurrence(&from, false);
                Ok(next.map_or(Time::NEVER, |next| Time::from_seconds(next.timestamp().as_second() as f64)))
            }
        }
    }
}

impl Schedule {
    /// Whether a run by hand is this job too. With a shared scope it works from the same bookmark, whatever its input.
    pub fn is_job_of(&self, order: &Order, program: &Program) -> bool {
        let is_same_file = program.path.is_some() && self.program.path == program.path;
        self.order.repository == order.repository
            && self.order.scope == order.scope
            && (order.scope.is_some() || self.program.has_input_of(program))
            && (is_same_file || self.program.has_code_of(program))
    }

    /// Moves on to `now`, and returns the tick that is to run, if one is. However many were missed, they count as one.
    pub fn advance(&mut self, now: Time, predecessor: Predecessor) -> Result<Option<Time>, String> {
        let tick = self.next_at;
        if tick <= now {
            self.next_at = self.rhythm.next(tick, now)?;
            let waits = match predecessor {
                Predecessor::Over => self.overlap == Overlap::Queue || self.backlog.is_empty(),
                Predecessor::Active => self.overlap == Overlap::Queue || (now - tick > LATE && self.backlog.is_empty()),
                Predecessor::HasUnknownOutcome | Predecessor::HalfDone => false,
            };
            if waits && self.backlog.len() < LONGEST_BACKLOG { self.backlog.push_back(tick) } else { self.skipped += 1 }
        }
        Ok(if predecessor == Predecessor::Over { self.backlog.pop_front() } else { None })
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
    fn missed_ticks_count_as_one_and_overlapping_ones_skip_or_queue() {
        let at = Time::from_seconds;
        let schedule = |overlap| Schedule {
            name: "s".into(),
            rhythm: Rhythm::EverySeconds(10.0),
            overlap,
            is_paused: false,
            next_at: at(10.0),
            backlog: VecDeque::new(),
            skipped: 0,
            last_order: None,
            order: Order::default(),
            task: Task::default(),
            program: Program::default(),
        };
        use Predecessor::{Active, HasUnknownOutcome, Over};
        let moments = [
            (1_005.0, Over),
            (1_006.0, Over),
            (1_010.0, Active),
            (1_020.0, Active),
            (1_021.0, Over),
            (1_022.0, Over),
            (1_030.0, HasUnknownOutcome),
            (1_031.0, Over),
        ];
        let run = |mut schedule: Schedule| {
            moments.iter().filter_map(|(now, last)| schedule.advance(at(*now), *last).unwrap()).collect::<Vec<_>>()
        };
        assert_eq!(run(schedule(Overlap::Skip)), [at(10.0)]);
        assert_eq!(run(schedule(Overlap::Queue)), [at(10.0), at(1_010.0), at(1_020.0)]);
    }
}
