//! Finding orders among many, by the columns that repeat some of their facts.

use std::str::FromStr;

use serde::Deserialize;

use super::{Store, Syncing, calls, queries, sql::Connection};
use crate::domain::{OrderId, Result, Time, call::Call, order::Order, status::OrderStatus, text};

/// A status, as JSON has it or as people are shown it.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum StatusFilter {
    Is(OrderStatus),
    /// Those of `reviewing` that nobody has to review.
    Succeeded,
}

impl FromStr for StatusFilter {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        if typed == Order::SUCCEEDED {
            return Ok(Self::Succeeded);
        }
        let names: Vec<_> = OrderStatus::ALL.iter().map(|status| status.name()).chain([Order::SUCCEEDED]).collect();
        typed.parse().map(Self::Is).map_err(|_| text::unknown("value", typed, &names))
    }
}

impl TryFrom<String> for StatusFilter {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

#[derive(Default, Clone)]
pub struct Filter {
    pub status: Option<StatusFilter>,
    /// As `Order::source` gives it.
    pub source: Option<String>,
    /// Part of an order's id, its `--id`, its goal or its source, in any case.
    pub words: Option<String>,
    pub leaves_out_children: bool,
}

/// The calls that are on their way or were lost, in tasks that have stopped.
pub(super) fn open_calls(db: &mut dyn Connection) -> Result<Vec<(OrderId, Call)>> {
    let sql = "SELECT task_id, stream, position, state, order_id FROM calls \
               WHERE status <> 'completed' AND status IN ('intent', 'uncertain') AND 'running' <> \
               (SELECT status FROM tasks WHERE tasks.order_id = calls.order_id AND tasks.task_id = calls.task_id)";
    let rows = db.query(sql, &[])?;
    let mut open =
        rows.iter().map(|row| Ok((row.text(4).into(), calls::read_outline(row)?))).collect::<Result<Vec<_>>>()?;
    open.retain(|(_, call)| call.is_open());
    Ok(open)
}

impl Store {
    /// Newest first, from just past the order `after`.
    pub fn list(&self, filter: &Filter, after: Option<&Order>, most: u64) -> Result<Vec<Order>> {
        self.orders_after(filter.clone(), after.cloned(), most).take(most as usize).collect()
    }

    /// Newest first, read a page at a time.
    pub fn each_order(&self, filter: Filter) -> impl Iterator<Item = Result<Order>> {
        self.orders_after(filter, None, 256)
    }

    fn orders_after(
        &self,
        filter: Filter,
        after: Option<Order>,
        page_size: u64,
    ) -> impl Iterator<Item = Result<Order>> {
        let wants_succeeded = filter.status == Some(StatusFilter::Succeeded);
        let mut cursor = Some(after);
        let pages = std::iter::from_fn(move || match self.page(&filter, cursor.take()?.as_ref(), page_size) {
            Ok(mut page) => {
                if page.len() as u64 == page_size {
                    cursor = page.last().cloned().map(Some);
                }
                page.retain(|order| !wants_succeeded || order.shown_status() == Order::SUCCEEDED);
                Some(page.into_iter().map(Ok).collect())
            }
            Err(error) => Some(vec![Err(error)]),
        });
        pages.flatten()
    }

    /// Those that the columns alone let through.
    fn page(&self, filter: &Filter, after: Option<&Order>, most: u64) -> Result<Vec<Order>> {
        let sql = "SELECT (SELECT facts FROM orders WHERE id = listed.id) FROM orders AS listed \
                   WHERE (created_at, id) < (?1, ?2) AND ?3 IN ('', status) AND ?4 IN ('', source) \
                   AND (?5 = '%%' OR label LIKE ?5 ESCAPE '!' OR id LIKE ?5 ESCAPE '!') \
                   AND source NOT LIKE ?7 ORDER BY created_at DESC, id DESC LIMIT ?6";
        let unwanted = if filter.leaves_out_children { "child:%" } else { "-" };
        let (before, id) = after.map_or((Time::NEVER, ""), |last| (last.created_at, &last.id));
        let status = match filter.status {
            Some(StatusFilter::Is(status)) => status.name(),
            Some(StatusFilter::Succeeded) => OrderStatus::Reviewing.name(),
            None => "",
        };
        let source = text::printable(filter.source.as_deref().unwrap_or(""));
        let words = text::printable(filter.words.as_deref().unwrap_or("")).trim().to_lowercase();
        let pattern = format!("%{}%", words.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
        self.once_synced(self.read(|db| db.states(sql, params![before, id, status, source, pattern, most, unwanted]))?)
    }

    /// Some of the orders that have no more to run, and whose trace has not been sent.
    pub fn unexported(&self, only: Option<&OrderId>) -> Result<Vec<Order>> {
        let which = if only.is_none() { "CAST(?1 AS TEXT) IS NULL" } else { "id = ?1" };
        let sql = format!(
            "SELECT (SELECT facts FROM orders WHERE id = listed.id) FROM orders AS listed WHERE {which} AND is_exported = 0 \
             AND status NOT IN ('draft', 'queued', 'running', 'waiting', 'blocked', 'paused') ORDER BY created_at DESC LIMIT 256"
        );
        self.read(|db| db.states(&sql, params![only]))
    }

    pub fn mark_exported(&self, id: &OrderId) -> Result<()> {
        self.write_syncing(Syncing::Later, |db| {
            db.execute("UPDATE orders SET is_exported = 1 WHERE id = ?1", params![id])
        })
    }

    /// Those that may need a person, the `most` newest of each status, and those that have left a call open.
    pub fn orders_in_need(&self, most: u64) -> Result<Vec<Order>> {
        let sql = "SELECT facts FROM orders WHERE in_need = 1 AND status = ?1 ORDER BY created_at DESC LIMIT ?2";
        self.read_consistently(|db| {
            let mut orders: Vec<Order> = Vec::new();
            for status in OrderStatus::ALL {
                orders.extend(db.states(sql, params![status.name(), most])?);
            }
            let mut ids: Vec<_> = open_calls(db)?.into_iter().map(|(id, _)| id).collect();
            ids.dedup();
            for id in ids.iter().take(most as usize) {
                orders.push(queries::order(db, id)?);
            }
            Ok(orders)
        })
    }
}
