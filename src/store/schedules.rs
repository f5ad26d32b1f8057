//! Schedules. A tick and its order commit together under the schedule's lock and its job's, so no tick has two.

use super::{
    Created, LockedOrder, NewOrder, NewTask, OrderKey, Store,
    jobs::{self, Latest},
    notices, orders,
    sql::Connection,
};
use crate::{
    domain::{
        Code, Error, JobKey, OrderId, OrderRemedy, Result, Time,
        job::{self, Ask, Start, Why},
        notice::{Notice, Occasion},
        order::{Order, Tick},
        schedule::Schedule,
        text::to_json,
    },
    os,
};

/// What a tick has come to.
pub enum Fired {
    Run(OrderId),
    /// This run failed halfway, and must be finished before the tick's own can start.
    Finish(Box<(Schedule, OrderId)>),
}

/// A schedule, its job's head, and what a tick would do now.
pub struct Outlook {
    pub schedule: Schedule,
    pub latest: Option<Latest>,
    pub start: Start,
}

fn invalid(problem: String) -> Error {
    Error::new(Code::InvalidConfig, problem)
}

fn stored(schedule: &Schedule) -> String {
    to_json(&Schedule { program: super::blobs::sealed(&schedule.program), ..schedule.clone() })
}

fn read(stored: Schedule) -> Schedule {
    Schedule { program: super::blobs::unsealed(stored.program), ..stored }
}

fn scope_setting(job: &JobKey) -> String {
    format!("scope of {}", job.as_str())
}

fn start_run(
    db: &mut dyn Connection,
    schedule: &Schedule,
    latest: Option<Latest>,
    at: Time,
    actor: Option<&str>,
) -> Result<OrderId> {
    let key = schedule.job();
    let new = NewOrder {
        order: Order {
            tick: Some(Tick { schedule: schedule.name.clone(), at }),
            run_name: Some(key.name_in(&schedule.order.repository)),
            job: Some(key.clone()),
            ..schedule.order.clone()
        },
        tasks: vec![NewTask { task: schedule.task.clone(), program: Some(schedule.program.clone()), inherited: None }],
        queue: true,
        actor: actor.map(str::to_owned),
        key: Some(OrderKey { name: key.as_str().into(), taken_from: latest.as_ref().map(|last| last.holder.clone()) }),
        ..NewOrder::default()
    };
    match orders::create(db, &new, &os::random_hex(12))? {
        Created::New(id, _) => latest.map_or(Ok(()), |last| last.retire(db, &id)).map(|()| id),
        Created::Existing(id) => {
            Err(Error::new(Code::AlreadyRunning, format!("{id} has just begun by hand"))
                .remedy(OrderRemedy::SeeStatus(id)))
        }
    }
}

/// Makes an unsettled run of these jobs the schedule's head, unless it has another scope.
fn take_over(db: &mut dyn Connection, schedule: &Schedule, earlier_jobs: &[JobKey]) -> Result<()> {
    for job in earlier_jobs {
        let Some(last) = jobs::latest(db, job, true)? else { continue };
        let has_other_scope = last.order.scope.is_some() && last.order.scope != schedule.order.scope;
        if !last.is_settled() && !has_other_scope {
            jobs::move_head(db, job, &last, &schedule.job(), schedule.order.scope.as_deref())?;
        }
    }
    Ok(())
}

impl Store {
    fn change_schedule<T>(
        &self,
        name: &str,
        mut body: impl FnMut(&mut dyn Connection, &mut Schedule, Time) -> Result<T>,
    ) -> Result<T> {
        self.write(|db| {
            let sql = format!("SELECT state FROM schedules WHERE name = ?1{}", db.dialect().for_update);
            let mut schedule =
                db.states(&sql, params![name])?.pop().map(read).ok_or_else(|| Schedule::not_found(name))?;
            let now = db.now()?;
            schedule.follow_clock(now).map_err(invalid)?;
            let value = body(db, &mut schedule, now)?;
            db.execute(
                "UPDATE schedules SET due_at = ?2, state = ?3, planned_at = ?4 WHERE name = ?1",
                params![name, schedule.due_at(now), stored(&schedule), now],
            )?;
            Ok(value)
        })
    }

    /// False if the name is taken. `earlier_jobs` are those that its work has been so far.
    pub fn add_schedule(&self, schedule: &Schedule, earlier_jobs: &[JobKey]) -> Result<bool> {
        self.write(|db| {
            let sql = "INSERT INTO schedules VALUES (?1, ?2, ?3, ?4) ON CONFLICT (name) DO NOTHING RETURNING 1";
            if db.first(sql, params![schedule.name, schedule.next_at, stored(schedule), schedule.planned_at])?.is_none()
            {
                return Ok(false);
            }
            take_over(db, schedule, earlier_jobs).map(|()| true)
        })
    }

    /// It stays paused if it was, and still waits for its latest run.
    pub fn replace_schedule(&self, new: &Schedule, earlier_jobs: &[JobKey]) -> Result<()> {
        self.change_schedule(&new.name, |db, old, _| {
            let next_at = if old.rhythm == new.rhythm { old.next_at } else { new.next_at };
            *old = Schedule { is_paused: old.is_paused, next_at, ..new.clone() };
            take_over(db, new, earlier_jobs)
        })
    }

    /// `heir` is the job that its command means from now on, and gets its scope and its last run.
    pub fn remove_schedule(&self, name: &str, heir: Option<&JobKey>) -> Result<()> {
        self.write(|db| {
            let removed = db.states("DELETE FROM schedules WHERE name = ?1 RETURNING state", params![name])?.pop();
            let removed: Schedule = removed.ok_or_else(|| Schedule::not_found(name))?;
            let Some(heir) = heir else { return Ok(()) };
            let sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET state = excluded.state";
            db.execute(sql, params![scope_setting(heir), to_json(&removed.order.scope)])?;
            let Some(last) = jobs::latest(db, &removed.job(), true)? else { return Ok(()) };
            if !jobs::move_head(db, &removed.job(), &last, heir, None)? {
                jobs::move_head(db, &removed.job(), &last, &heir.in_scope(removed.order.scope.as_deref()), None)?;
            }
            Ok(())
        })
    }

    /// The scope that a job has kept from a schedule which it no longer has.
    pub fn scope_of(&self, job: &JobKey) -> Result<Option<String>> {
        let sql = "SELECT state FROM settings WHERE name = ?1";
        Ok(self.read(|db| db.states(sql, params![scope_setting(job)]))?.pop().flatten())
    }

    pub fn is_kept_by_a_job(&self, scope: &str) -> Result<bool> {
        Ok(self.read(|db| db.first("SELECT 1 FROM settings WHERE state = ?1", params![to_json(&scope)]))?.is_some())
    }

    /// The ticks of a pause are not made up for.
    pub fn set_schedule_paused(&self, name: &str, is_paused: bool) -> Result<()> {
        self.change_schedule(name, |_, schedule, now| {
            if schedule.is_paused && !is_paused && schedule.next_at <= now {
                schedule.next_at = schedule.rhythm.next(schedule.next_at, now).map_err(invalid)?;
            }
            schedule.is_paused = is_paused;
            Ok(())
        })
    }

    /// A tick outside the rhythm, for a person. If the last run is ready to go on, it is that one.
    pub fn run_schedule(&self, name: &str, at: Option<Time>, actor: Option<&str>) -> Result<Fired> {
        self.change_schedule(name, |db, schedule, now| {
            let latest = jobs::latest(db, &schedule.job(), true)?;
            match (job::decide(latest.as_ref().map(|last| last.head), Ask::TickByHand(schedule.on_failure)), latest) {
                (Start::Continue, Some(last)) if at.is_none() || last.order.tick.as_ref().map(|tick| tick.at) == at => {
                    Ok(Fired::Run(last.order.id))
                }
                (Start::Fork, Some(last)) => Ok(Fired::Finish((schedule.clone(), last.order.id).into())),
                (Start::Refuse(_) | Start::Continue, Some(last)) => Err(last.not_settled()),
                (_, latest) => start_run(db, schedule, latest, at.unwrap_or(now), actor).map(Fired::Run),
            }
        })
    }

    /// Has workers start a run once the one that is under way has succeeded.
    pub fn queue_tick(&self, name: &str, at: Option<Time>) -> Result<()> {
        self.change_schedule(name, |_, schedule, now| {
            schedule.backlog.push_back(at.unwrap_or(now));
            Ok(())
        })
    }

    pub fn drop_tick(&self, name: &str) -> Result<()> {
        self.change_schedule(name, |_, schedule, _| {
            schedule.skip_waiting_tick();
            Ok(())
        })
    }

    /// By name.
    pub fn schedules(&self) -> Result<Vec<Schedule>> {
        let stored = self.read(|db| db.states("SELECT state FROM schedules ORDER BY name", &[]))?;
        Ok(stored.into_iter().map(read).collect())
    }

    pub fn outlooks(&self) -> Result<Vec<Outlook>> {
        let outlook = |schedule: Schedule| {
            let latest = self.latest_run(&schedule.job())?;
            let start = job::decide(latest.as_ref().map(|last| last.head), Ask::Tick(schedule.on_failure));
            Ok(Outlook { schedule, latest, start })
        };
        self.schedules()?.into_iter().map(outlook).collect()
    }

    /// Makes the orders that are due. It also gives the seconds until it is worth calling again.
    pub fn fire_schedules(&self) -> Result<(Vec<Fired>, f64)> {
        let sql = "SELECT name, due_at, planned_at FROM schedules WHERE due_at IS NOT NULL";
        let (rows, now) = self.read(|db| Ok((db.query(sql, &[])?, db.now()?)))?;
        let mut fired = Vec::new();
        let mut soonest = Time::NEVER;
        for row in rows {
            let name = row.text(0);
            let mut due_at = Some(row.time(1)?);
            if due_at <= Some(now) || row.time(2)? > now {
                match self
                    .change_schedule(name, |db, schedule, now| Ok((fire(db, schedule, now)?, schedule.due_at(now))))
                {
                    Ok((tick, next)) => {
                        fired.extend(tick);
                        due_at = next;
                    }
                    Err(error) if matches!(error.code, Code::StoreUnavailable | Code::StoreRefused) => {
                        return Err(error);
                    }
                    // One that was just removed, or whose time zone this machine lacks, must not hold up the others.
                    Err(error) => {
                        tracing::warn!("the schedule {name} cannot run: {error}");
                        due_at = None;
                    }
                }
            }
            soonest = due_at.filter(|due_at| *due_at < soonest).unwrap_or(soonest);
        }
        Ok((fired, soonest - now))
    }
}

fn fire(db: &mut dyn Connection, schedule: &mut Schedule, now: Time) -> Result<Option<Fired>> {
    if schedule.is_paused {
        return Ok(None);
    }
    let latest = jobs::latest(db, &schedule.job(), true)?;
    let start = job::decide(latest.as_ref().map(|last| last.head), Ask::Tick(schedule.on_failure));
    let was_due = schedule.next_at <= now;
    schedule.advance(now, start).map_err(invalid)?;
    match (start, latest, schedule.backlog.front().copied()) {
        (Start::New, latest, Some(tick)) => {
            schedule.backlog.pop_front();
            return start_run(db, schedule, latest, tick, None).map(|id| Some(Fired::Run(id)));
        }
        // A tick has one try at it.
        (Start::Fork, Some(last), Some(tick)) if last.order.forked_from.is_some() && last.order.created_at >= tick => {
            schedule.skip_waiting_tick();
        }
        (Start::Fork, Some(last), Some(_)) => return Ok(Some(Fired::Finish((schedule.clone(), last.order.id).into()))),
        // It was made while the clock was ahead, and no worker would take it before that time has come.
        (_, Some(last), _) if last.order.created_at > now => LockedOrder::apply(db, &last.order.id, |run| {
            run.order.created_at = now;
            run.reconsider();
            Ok(())
        })?,
        (Start::Refuse(Why::UnderWay), Some(last), _) if was_due && Schedule::is_overdue(&last.order, now) => {
            let id = &last.order.id;
            let problem = schedule.held_up_by(id);
            notices::post(db, &Notice::new(format!("{id}/overdue"), Occasion::Overdue, id, problem, now))?;
        }
        _ => {}
    }
    Ok(None)
}
