//! Shared limits. A request takes its turn under all of its limits in one transaction, or under none.

use super::{Store, Syncing, claims, sql::Connection};
use crate::domain::{
    Code, Error, Result,
    rate::{Frequency, Obstacle, Rate, Sender},
    status::TaskStatus,
    task::Task,
    text::to_json,
};

/// What a request was told when it asked for its turn.
pub enum Asked {
    /// With whether it holds a share of those in flight, which it must give back.
    Taken {
        holds_share: bool,
    },
    Refused(Obstacle),
}

/// `targets` are sorted, so all lock them in one order. One that has been removed is left out.
fn load(db: &mut dyn Connection, targets: &[String], locks: bool) -> Result<Vec<Rate>> {
    let lock = if locks { db.dialect().for_update } else { "" };
    let sql = format!("SELECT state FROM rates WHERE target = ?1{lock}");
    let mut rates = Vec::new();
    for target in targets {
        rates.extend(db.states(&sql, params![target])?);
    }
    Ok(rates)
}

fn save(db: &mut dyn Connection, rate: &Rate) -> Result<()> {
    let sql = "INSERT INTO rates VALUES (?1, ?2) ON CONFLICT (target) DO UPDATE SET state = excluded.state";
    db.execute(sql, params![rate.target, to_json(rate)])
}

impl Store {
    pub fn rates(&self) -> Result<Vec<Rate>> {
        self.read(|db| db.states("SELECT state FROM rates ORDER BY target", &[]))
    }

    pub fn set_rate(&self, target: &str, frequency: Option<Frequency>, most_in_flight: Option<u32>) -> Result<Rate> {
        self.write(|db| {
            let earlier = load(db, &[target.into()], true)?.pop();
            let rate = Rate { frequency, most_in_flight, ..earlier.unwrap_or_else(|| Rate::new(target.into())) };
            save(db, &rate).map(|()| rate)
        })
    }

    pub fn remove_rate(&self, target: &str) -> Result<()> {
        let removed = self.write(|db| db.first("DELETE FROM rates WHERE target = ?1 RETURNING 1", params![target]))?;
        removed.map(drop).ok_or_else(|| {
            Error::new(Code::NotFound, format!("`{target}` has no limit")).hint("See them: sq rate list")
        })
    }

    fn change_rates<T>(
        &self,
        targets: &[String],
        mut change: impl FnMut(&mut dyn Connection, &mut [Rate]) -> Result<T>,
    ) -> Result<T> {
        self.write_syncing(Syncing::Later, |db| {
            let mut rates = load(db, targets, true)?;
            let value = change(db, &mut rates)?;
            rates.iter().try_for_each(|rate| save(db, rate)).map(|()| value)
        })
    }

    /// Without a sender, it is for a request that is in flight already, and is sent again.
    pub fn take_turn(&self, targets: &[String], sender: Option<&Sender>) -> Result<Asked> {
        let obstacle = |rates: &[Rate], now| rates.iter().find_map(|rate| rate.obstacle(now, sender.is_some()));
        // Most who ask are turned away, and need no lock for that.
        if let Some(obstacle) = self.read(|db| Ok(obstacle(&load(db, targets, false)?, db.now()?)))? {
            return Ok(Asked::Refused(obstacle));
        }
        self.change_rates(targets, |db, rates| {
            let now = db.now()?;
            if let Some(obstacle) = obstacle(rates, now) {
                return Ok(Asked::Refused(obstacle));
            }
            rates.iter_mut().for_each(|rate| rate.take_turn(now, sender));
            Ok(Asked::Taken { holds_share: sender.is_some() && rates.iter().any(|rate| rate.most_in_flight.is_some()) })
        })
    }

    pub fn give_back_share(&self, targets: &[String], sender: &Sender) -> Result<()> {
        self.change_rates(targets, |_, rates| {
            rates.iter_mut().for_each(|rate| rate.give_back(sender));
            Ok(())
        })
    }

    pub fn pause_rates(&self, targets: &[String], seconds: f64) -> Result<()> {
        self.change_rates(targets, |db, rates| {
            let until = db.now()? + seconds;
            rates.iter_mut().for_each(|rate| rate.pause_until(until));
            Ok(())
        })
    }

    /// Those whose attempts have ended, or whose workers are dead or cut off.
    pub fn free_lost_shares(&self, targets: &[String]) -> Result<()> {
        let lost = self.read(|db| {
            let now = db.now()?;
            let mut lost = Vec::new();
            for sender in load(db, targets, false)?.into_iter().flat_map(|rate| rate.in_flight) {
                let sql = "SELECT state FROM tasks WHERE order_id = ?1 AND task_id = ?2";
                let is_at_work = |task: &Task| {
                    task.status == TaskStatus::Running
                        && task.claims == sender.claim
                        && !claims::is_lost(task, now, None)
                };
                if !db.states(sql, params![sender.order_id, sender.task_id])?.iter().any(is_at_work) {
                    lost.push(sender);
                }
            }
            Ok(lost)
        })?;
        if lost.is_empty() {
            return Ok(());
        }
        self.change_rates(targets, |_, rates| {
            rates.iter_mut().for_each(|rate| rate.in_flight.retain(|sender| !lost.contains(sender)));
            Ok(())
        })
    }
}
