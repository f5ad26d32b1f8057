//! Standalone runs that stopped short of their end, and what they have done.

use std::collections::HashSet;

use super::{Store, calls, sql::Connection};
use crate::{
    domain::{OrderId, Result, Time, call::Call, order::Order},
    journal::INHERITED,
    os::presence,
};

/// Those that are running, under a holder that lives.
pub(super) fn runs_at_work(db: &mut dyn Connection, now: Time) -> Result<Vec<OrderId>> {
    let sql = "SELECT order_id, state FROM tasks WHERE status = 'running' \
               AND EXISTS (SELECT 1 FROM open_runs WHERE open_runs.order_id = tasks.order_id)";
    let mut alive = Vec::new();
    for row in db.query(sql, &[])? {
        if presence::is_at_work(&row.json(1)?, now) {
            alive.push(row.text(0).into());
        }
    }
    Ok(alive)
}

pub(super) fn effects(db: &mut dyn Connection, order_id: &OrderId) -> Result<Vec<Call>> {
    let sql = "SELECT task_id, stream, position, state, arguments FROM calls WHERE order_id = ?1";
    let mut effects = Vec::new();
    for row in db.query(sql, params![order_id])? {
        let mut call = calls::read_outline(&row)?;
        if call.is_effect() {
            call.request.arguments = row.json(4)?;
            effects.push(call);
        }
    }
    Ok(effects)
}

fn still_counts(run: &Order) -> bool {
    run.superseded_by.is_none() && !run.is_set_aside
}

impl Store {
    /// Those that no other run has taken the place of or set aside, newest first.
    pub fn unfinished_runs(&self) -> Result<Vec<Order>> {
        let sql = "SELECT (SELECT record FROM orders WHERE id = order_id) FROM open_runs ORDER BY order_id DESC";
        let mut orders: Vec<Order> = self.read(|db| db.states(sql, &[]))?;
        orders.retain(still_counts);
        Ok(orders)
    }

    /// `None` once it is no longer one of those.
    pub fn unfinished_run(&self, order_id: &OrderId) -> Result<Option<Order>> {
        let sql = "SELECT record FROM orders JOIN open_runs ON id = order_id WHERE id = ?1";
        let orders: Vec<Order> = self.read(|db| db.states(sql, params![order_id]))?;
        Ok(orders.into_iter().find(still_counts))
    }

    /// Whether a fork inherited an effect that its program did not ask for again.
    pub fn has_unused_effects(&self, order_id: &OrderId) -> Result<bool> {
        let (inherited, own): (Vec<_>, Vec<_>) =
            self.effects(order_id)?.into_iter().partition(|call| call.place.stream == INHERITED);
        let reused: HashSet<_> = own.iter().filter_map(Call::reused_from).collect();
        Ok(inherited.iter().any(|call| !reused.contains(&call.place.position)))
    }

    /// Whether a person named the run with `--id`.
    pub fn has_given_id(&self, order_id: &OrderId) -> Result<bool> {
        let sql = "SELECT 1 FROM order_keys WHERE order_id = ?1 AND name LIKE 'id:%'";
        Ok(self.read(|db| db.first(sql, params![order_id]))?.is_some())
    }

    /// The calls that had an effect or may have had one, inherited ones included, without their results.
    pub fn effects(&self, order_id: &OrderId) -> Result<Vec<Call>> {
        self.read(|db| effects(db, order_id))
    }
}
