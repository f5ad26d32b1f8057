//! Schedules. A tick and its order commit together under the schedule's lock, so no tick has two.
//!
//! Only a schedule's latest run can be unfinished, so no two of its runs ever work on the same rows.

use super::{Created, LockedOrder, NewOrder, NewTask, Store, abandoned, calls, orders, queries, sql::Connection};
use crate::{
    domain::{
        Code, Error, OrderId, Remedy, Result, Time,
        call::Call,
        order::{Author, Order, Tick},
        schedule::{Predecessor, Schedule},
        status::{OrderStatus, TaskStatus},
        text::to_json,
    },
    os,
};

fn no_such_schedule(name: &str) -> Error {
    Error::new(Code::NotFound, format!("there is no schedule `{name}`")).remedy(Remedy::ListSchedules)
}

/// The latest run, or the retry that has taken its place. `gc` may have removed it.
fn latest_order(db: &mut dyn Connection, schedule: &Schedule) -> Result<Option<Order>> {
    let mut next = schedule.last_order.clone();
    let mut latest = None;
    while let Some(id) = next {
        latest = queries::order_if_any(db, &id)?;
        next = latest.as_ref().and_then(|order| order.superseded_by.clone());
    }
    Ok(latest)
}

fn latest_run(db: &mut dyn Connection, schedule: &Schedule) -> Result<(Option<Order>, Predecessor)> {
    let latest = latest_order(db, schedule)?;
    let predecessor = match &latest {
        None => Predecessor::Over,
        Some(order) if order.count(TaskStatus::Running) > 0 => Predecessor::Active,
        Some(order) if calls::unsettled(db, &order.id, None)?.iter().any(Call::is_open) => {
            Predecessor::HasUnknownOutcome
        }
        Some(order) if matches!(order.status, OrderStatus::Queued | OrderStatus::Waiting | OrderStatus::Paused) => {
            Predecessor::Active
        }
        Some(order) if order.status == OrderStatus::Blocked && is_half_done(db, &order.id)? => Predecessor::HalfDone,
        Some(_) => Predecessor::Over,
    };
    Ok((latest, predecessor))
}

fn is_half_done(db: &mut dyn Connection, order_id: &OrderId) -> Result<bool> {
    let mut problems = queries::tasks(db, order_id)?.into_iter().filter_map(|task| task.problem);
    Ok(problems.any(|problem| problem.awaits_resume()) || !abandoned::effects(db, order_id)?.is_empty())
}

fn not_settled(name: &str, run: Order) -> Error {
    let message = format!("the last run of `{name}`, {}, is not settled: it is {}", run.id, run.status);
    Error::new(Code::AlreadyRunning, message).remedy(Remedy::SeeStatus(run.id))
}

fn start_run(db: &mut dyn Connection, schedule: &mut Schedule, at: Time) -> Result<OrderId> {
    let new = NewOrder {
        order: Order { tick: Some(Tick { schedule: schedule.name.clone(), at }), ..schedule.order.clone() },
        tasks: vec![NewTask { task: schedule.task.clone(), program: Some(schedule.program.clone()), inherited: None }],
        queue: true,
        ..NewOrder::default()
    };
    let (Created::New(id, _) | Created::Existing(id)) = orders::create(db, &new, &os::random_hex(12))?;
    hand_over(db, schedule, &id)?;
    Ok(id)
}

/// Makes `run` the latest. The one before it is over, and if it is only blocked, it must not be resumed any more.
fn hand_over(db: &mut dyn Connection, schedule: &mut Schedule, run: &OrderId) -> Result<()> {
    if let Some(last) = latest_order(db, schedule)?
        && last.status == OrderStatus::Blocked
    {
        let author = Author { actor: "sq".into(), reason: format!("its schedule went on with {run}") };
        LockedOrder::apply(db, &last.id, |last| last.decide(OrderStatus::Cancelled, &author))?;
    }
    schedule.last_order = Some(run.clone());
    Ok(())
}

/// Makes the fork of an earlier run its schedule's latest, or refuses it if a later run is not over.
pub(super) fn adopt(db: &mut dyn Connection, name: &str, replaced: &OrderId, fork: &OrderId) -> Result<()> {
    let Some(mut schedule) = lock(db, name)? else { return Ok(()) };
    match latest_run(db, &schedule)? {
        (Some(latest), _) if latest.id == *replaced => return Ok(()),
        (Some(latest), predecessor) if predecessor != Predecessor::Over => return Err(not_settled(name, latest)),
        _ => hand_over(db, &mut schedule, fork)?,
    }
    db.execute("UPDATE schedules SET state = ?2 WHERE name = ?1", params![name, to_json(&schedule)])
}

/// Also locks its latest run, so that nobody resumes that between our look at it and the next run's start.
fn lock(db: &mut dyn Connection, name: &str) -> Result<Option<Schedule>> {
    let for_update = db.dialect().for_update;
    let sql = format!("SELECT state FROM schedules WHERE name = ?1{for_update}");
    let Some(schedule) = db.states::<Schedule>(&sql, params![name])?.pop() else { return Ok(None) };
    if let Some(latest) = latest_order(db, &schedule)? {
        db.first(&format!("SELECT 1 FROM orders WHERE id = ?1{for_update}"), params![latest.id])?;
    }
    Ok(Some(schedule))
}

impl Store {
    fn change_schedule<T>(
        &self,
        name: &str,
        mut body: impl FnMut(&mut dyn Connection, &mut Schedule, Time) -> Result<T>,
    ) -> Result<T> {
        self.write(|db| {
            let mut schedule = lock(db, name)?.ok_or_else(|| no_such_schedule(name))?;
            let now = db.now()?;
            let value = body(db, &mut schedule, now)?;
            db.execute(
                "UPDATE schedules SET due_at = ?2, state = ?3 WHERE name = ?1",
                params![name, schedule.due_at(now), to_json(&schedule)],
            )?;
            Ok(value)
        })
    }

    /// False if the name is taken.
    pub fn add_schedule(&self, schedule: &Schedule) -> Result<bool> {
        let sql = "INSERT INTO schedules VALUES (?1, ?2, ?3) ON CONFLICT (name) DO NOTHING RETURNING 1";
        self.write(|db| Ok(db.first(sql, params![schedule.name, schedule.next_at, to_json(schedule)])?.is_some()))
    }

    /// It stays paused if it was, and still waits for its latest run.
    pub fn replace_schedule(&self, new: &Schedule) -> Result<()> {
        self.change_schedule(&new.name, |_, old, _| {
            let next_at = if old.rhythm == new.rhythm { old.next_at } else { new.next_at };
            *old = Schedule { last_order: old.last_order.take(), is_paused: old.is_paused, next_at, ..new.clone() };
            Ok(())
        })
    }

    pub fn remove_schedule(&self, name: &str) -> Result<()> {
        let removed = self.write(|db| db.first("DELETE FROM schedules WHERE name = ?1 RETURNING 1", params![name]))?;
        removed.map(drop).ok_or_else(|| no_such_schedule(name))
    }

    /// The ticks of a pause are not made up for.
    pub fn set_schedule_paused(&self, name: &str, is_paused: bool) -> Result<()> {
        self.change_schedule(name, |_, schedule, now| {
            if schedule.is_paused && !is_paused && schedule.next_at <= now {
                schedule.next_at = schedule
                    .rhythm
                    .next(schedule.next_at, now)
                    .map_err(|problem| Error::new(Code::InvalidConfig, problem))?;
            }
            schedule.is_paused = is_paused;
            Ok(())
        })
    }

    /// A run outside the rhythm, for a person. If the last run is ready to go on, it is that one.
    pub fn run_schedule(&self, name: &str) -> Result<OrderId> {
        self.change_schedule(name, |db, schedule, now| match latest_run(db, schedule)? {
            (Some(order), Predecessor::HalfDone) => Ok(order.id),
            (Some(order), Predecessor::Active) if order.status == OrderStatus::Queued => Ok(order.id),
            (Some(order), Predecessor::Active | Predecessor::HasUnknownOutcome) => Err(not_settled(name, order)),
            _ => start_run(db, schedule, now),
        })
    }

    /// Each with its latest run, by name.
    pub fn schedules(&self) -> Result<Vec<(Schedule, Option<Order>, Predecessor)>> {
        self.read_consistently(|db| {
            let mut listed = Vec::new();
            for schedule in db.states::<Schedule>("SELECT state FROM schedules ORDER BY name", &[])? {
                let (latest, predecessor) = latest_run(db, &schedule)?;
                listed.push((schedule, latest, predecessor));
            }
            Ok(listed)
        })
    }

    /// Makes the orders that are due. Returns how many, and the seconds until it is worth calling again.
    pub fn fire_schedules(&self) -> Result<(u64, f64)> {
        let sql = "SELECT name, due_at FROM schedules WHERE due_at IS NOT NULL";
        let (rows, now) = self.read(|db| Ok((db.query(sql, &[])?, db.now()?)))?;
        let mut made = 0;
        let mut soonest = Time::NEVER;
        for row in rows {
            let name = row.text(0);
            let mut due_at = Some(row.time(1)?);
            if due_at <= Some(now) {
                match self.change_schedule(name, fire) {
                    Ok((has_run, next)) => {
                        made += u64::from(has_run);
                        due_at = next;
                    }
                    Err(error) if error.code == Code::StoreUnavailable => return Err(error),
                    // One that was just removed, or whose time zone this machine lacks, must not hold up the others.
                    Err(error) => {
                        tracing::warn!("the schedule {name} cannot run: {error}");
                        due_at = None;
                    }
                }
            }
            soonest = due_at.filter(|due_at| *due_at < soonest).unwrap_or(soonest);
        }
        Ok((made, soonest - now))
    }
}

fn fire(db: &mut dyn Connection, schedule: &mut Schedule, now: Time) -> Result<(bool, Option<Time>)> {
    if schedule.is_paused {
        return Ok((false, None));
    }
    let (_, predecessor) = latest_run(db, schedule)?;
    let tick = schedule.advance(now, predecessor).map_err(|problem| Error::new(Code::InvalidConfig, problem))?;
    let run = tick.map(|tick| start_run(db, schedule, tick)).transpose()?;
    Ok((run.is_some(), schedule.due_at(now)))
}
