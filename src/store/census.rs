//! The whole store in figures.

use std::collections::BTreeMap;

use super::{Store, listing::open_calls};
use crate::domain::{Result, Time, budget::Money, order::Order};

pub struct Census {
    pub by_status: BTreeMap<String, u64>,
    pub open_calls: u64,
    pub tokens: u64,
    pub cost: Money,
}

impl Store {
    pub fn census(&self) -> Result<Census> {
        self.read(|db| {
            let counts = db.query("SELECT status, count(*) FROM orders GROUP BY status", &[])?;
            let sql =
                "SELECT CAST(sum(tokens) AS BIGINT), CAST(sum(cost) AS BIGINT) FROM orders WHERE tokens + cost > 0";
            let spent = db.query(sql, &[])?.remove(0);
            Ok(Census {
                by_status: counts.iter().map(|row| (row.text(0).to_owned(), row.count(1))).collect(),
                open_calls: open_calls(db)?.len() as u64,
                tokens: spent.count(0),
                cost: Money(spent.count(1)),
            })
        })
    }

    /// For how many seconds the order at the head of the queue has been ready.
    pub fn queue_delay(&self) -> Result<f64> {
        let sql = "SELECT facts, ready_at FROM orders WHERE ready_at IS NOT NULL AND ready_at <= ?1 ORDER BY ready_at LIMIT 1";
        let now = self.now()?;
        let Some(row) = self.read(|db| db.first(sql, params![now]))? else { return Ok(0.0) };
        Ok((now - row.time(1)?.max(row.json::<Order>(0)?.updated_at)).max(0.0))
    }

    /// When the latest run from that source ended well.
    pub fn last_success(&self, source: &str) -> Result<Option<Time>> {
        let sql = "SELECT (SELECT facts FROM orders WHERE id = listed.id) FROM orders AS listed WHERE source = ?1 \
                   AND status IN ('reviewing', 'checking', 'accepted', 'ready_to_merge', 'merged') \
                   ORDER BY created_at DESC, id DESC LIMIT 1";
        let Some(order) = self.read(|db| db.states::<Order>(sql, params![source]))?.pop() else { return Ok(None) };
        Ok(self.first_task(&order.id)?.ended_at)
    }
}
