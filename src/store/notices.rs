//! The outbox. A notice commits with what it tells of, and stays due until a delivery has succeeded.

use super::{LockedOrder, Store, sql::Connection};
use crate::domain::{
    Result,
    notice::{Notice, Occasion},
    task::Task,
    text::to_json,
};

/// After this nobody would want to hear of it, as when the first worker with `--notify` finds a long history.
const STALE: f64 = 7.0 * 86_400.0;
const LONGEST_PAUSE: f64 = 300.0;

/// One whose id is there already is not sent again.
pub(super) fn post(db: &mut dyn Connection, notice: &Notice) -> Result<()> {
    let sql = "INSERT INTO notices VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) DO NOTHING";
    db.execute(sql, params![notice.id, notice.order_id, notice.at, to_json(notice)])
}

impl LockedOrder<'_> {
    pub(super) fn tell_of_stop(&mut self, task: &Task) -> Result<()> {
        // An evaluation reports its cases itself.
        match Notice::of_stop(&self.order, task, self.now) {
            Some(notice) if !self.order.is_evaluation() => post(self.db, &notice),
            _ => Ok(()),
        }
    }
}

impl Store {
    pub fn post_notice(&self, notice: &Notice) -> Result<()> {
        self.write(|db| post(db, notice))
    }

    /// The oldest that is due. Nobody else gets it for `seconds`.
    pub fn take_notice(&self, seconds: f64) -> Result<Option<Notice>> {
        let due = "SELECT state FROM notices WHERE due_at IS NOT NULL AND due_at <= ?1 AND due_at > ?2 ORDER BY due_at LIMIT 1";
        let now = self.now()?;
        if self.read(|db| db.first(due, params![now, now - STALE]))?.is_none() {
            return Ok(None);
        }
        self.write(|db| {
            let sql = format!("{due}{}", db.dialect().skip_locked);
            let Some(mut notice) = db.states::<Notice>(&sql, params![now, now - STALE])?.pop() else { return Ok(None) };
            notice.tries += 1;
            let sql = "UPDATE notices SET due_at = ?2, state = ?3 WHERE id = ?1";
            db.execute(sql, params![notice.id, now + seconds, to_json(&notice)])?;
            Ok(Some(notice))
        })
    }

    /// After a failure, the pause before the next try doubles from a second.
    pub fn end_delivery(&self, notice: &Notice, has_succeeded: bool) -> Result<()> {
        self.write(|db| {
            let now = db.now()?;
            let pause = 2f64.powi(notice.tries.min(20).cast_signed() - 1).min(LONGEST_PAUSE);
            let due_at = (!has_succeeded && now - notice.at < STALE).then_some(now + pause);
            db.execute("UPDATE notices SET due_at = ?2 WHERE id = ?1", params![notice.id, due_at])
        })
    }

    /// Those about the store as a whole, which no order shows.
    pub fn recent_setbacks(&self) -> Result<Vec<Notice>> {
        let (mut notices, now) = self
            .read(|db| Ok((db.states::<Notice>("SELECT state FROM notices WHERE order_id = ''", &[])?, db.now()?)))?;
        notices.retain(|notice| notice.occasion == Occasion::StoreWentBack && now - notice.at < STALE);
        Ok(notices)
    }
}
