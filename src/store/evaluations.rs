//! What outlasts one evaluation's orders: models' replies, and reports.

use std::collections::HashSet;

use super::{Filter, Store};
use crate::domain::{Code, Error, ModelRemedy, OrderId, OrderRemedy, Payload, Result, Time, order::Order};

/// The evaluations among `orders` that are not the latest of their kind. An edited file gets a new order.
pub(super) fn with_a_later_try(orders: &[Order]) -> HashSet<OrderId> {
    // Only the goals of `sq eval` name the file and the model, and so tell variants apart.
    let is_comparable = |order: &&Order| order.is_evaluation() && order.metadata.contains_key("command");
    let mut latest_first: Vec<_> = orders.iter().filter(is_comparable).collect();
    latest_first.sort_by(|a, b| b.updated_at.total_cmp(&a.updated_at));
    let mut seen = HashSet::new();
    latest_first.retain(|order| !seen.insert((&order.repository, &order.goal)));
    latest_first.into_iter().map(|order| order.id.clone()).collect()
}

impl Store {
    pub fn reply(&self, name: &str) -> Result<Option<Payload>> {
        let row = self.read(|db| db.first("SELECT state FROM replies WHERE name = ?1", params![name]))?;
        Ok(row.map(|row| Payload::from_stored(row.text(0))))
    }

    pub fn keep_reply(&self, name: &str, reply: &Payload) -> Result<()> {
        let sql = "INSERT INTO replies VALUES (?1, ?2, ?3) \
                   ON CONFLICT (name) DO UPDATE SET updated_at = excluded.updated_at, state = excluded.state";
        self.write(|db| {
            let now = db.now()?;
            db.execute(sql, params![name, now, reply.json()])
        })
    }

    pub fn keep_evaluation(&self, id: &str, summary: &Payload, report: &Payload) -> Result<()> {
        let sql = "INSERT INTO evaluations VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) \
                   DO UPDATE SET updated_at = excluded.updated_at, summary = excluded.summary, report = excluded.report";
        self.write(|db| {
            let now = db.now()?;
            db.execute(sql, params![id, now, summary.json(), report.json()])
        })
    }

    /// The orders that hold evaluations' cases, newest first.
    pub fn evaluation_orders(&self) -> Result<Vec<Order>> {
        self.each_order(Filter { source: Some(Order::EVALUATION.into()), ..Filter::default() }).collect()
    }

    /// Those that have not ended, and that have no later try.
    pub fn unfinished_evaluations(&self) -> Result<Vec<Order>> {
        let mut orders = self.evaluation_orders()?;
        let tried_again = with_a_later_try(&orders);
        orders.retain(|order| !order.is_finished() && !tried_again.contains(&order.id));
        orders.sort_by(|a, b| b.updated_at.total_cmp(&a.updated_at));
        Ok(orders)
    }

    /// Each one's time and summary, newest first.
    pub fn evaluations(&self) -> Result<Vec<(Time, Payload)>> {
        let rows =
            self.read(|db| db.query("SELECT updated_at, summary FROM evaluations ORDER BY updated_at DESC", &[]))?;
        rows.iter().map(|row| Ok((row.time(0)?, Payload::from_stored(row.text(1))))).collect()
    }

    /// The report of `last`, or of the one whose id holds `typed`.
    pub fn evaluation(&self, typed: &str) -> Result<Payload> {
        let mut ids: Vec<String> =
            self.read(|db| db.texts("SELECT id FROM evaluations ORDER BY updated_at DESC", &[]))?;
        if typed == "last" {
            ids.truncate(1)
        } else {
            ids.retain(|id| id.contains(typed))
        }
        let refuse =
            |code, how: &str| Error::new(code, format!("`{typed}` matches {how}")).remedy(ModelRemedy::ListEvaluations);
        let id = match ids.as_slice() {
            [id] => id,
            [] if typed.starts_with("eval-") => {
                let message = format!("`{typed}` is an order's id, and only an evaluation that has ended has a report");
                return Err(Error::new(Code::NotFound, message).remedy(OrderRemedy::SeeStatus(typed.into())));
            }
            [] => return Err(refuse(Code::NotFound, "no evaluation")),
            _ => return Err(refuse(Code::InvalidInput, "several evaluations")),
        };
        let row = self.read(|db| db.first("SELECT report FROM evaluations WHERE id = ?1", params![id]))?;
        row.map(|row| Payload::from_stored(row.text(0))).ok_or_else(|| refuse(Code::NotFound, "no evaluation"))
    }
}
