//! Writing an order's row, and the columns that repeat some of its facts.

use super::sql::Connection;
use crate::domain::{
    JobKey, Result, Time,
    family::ChildState,
    order::Order,
    text::{self, to_json},
};

/// A search sees this much of an order's id and goal.
const LABEL_BYTES: usize = 300;

fn label(order: &Order) -> String {
    let words =
        format!("{} {} {}", order.given_id().unwrap_or(""), order.source(), text::abbreviate(&order.goal, LABEL_BYTES));
    let mut label = text::printable(words.trim_start()).to_lowercase();
    text::cut(&mut label, LABEL_BYTES);
    label
}

pub(super) fn insert(db: &mut dyn Connection, order: &Order) -> Result<()> {
    let sql = "INSERT INTO orders (id, status, created_at, facts, source, label) VALUES (?1, 'draft', ?2, ?3, ?4, ?5)";
    db.execute(sql, params![order.id, order.created_at, to_json(order), order.source(), label(order)])
}

/// For an order from before these columns.
pub(super) fn index_anew(db: &mut dyn Connection, order: &Order) -> Result<()> {
    let sql = "UPDATE orders SET source = ?2, label = ?3, in_need = ?4, tokens = ?5, cost = ?6 WHERE id = ?1";
    let in_need = u64::from(order.may_need_a_person());
    db.execute(sql, params![order.id, order.source(), label(order), in_need, order.usage.tokens(), order.usage.cost.0])
}

pub(super) fn update(db: &mut dyn Connection, order: &Order, ready_at: Option<Time>) -> Result<()> {
    let sql = "UPDATE orders SET facts = ?2, status = ?3, ready_at = ?4, in_need = ?5, tokens = ?6, cost = ?7, turn = ?8 WHERE id = ?1";
    let in_need = u64::from(order.may_need_a_person());
    let Order { id, status, usage, .. } = order;
    // A parent counts what its children spend.
    let (tokens, cost) = if order.parent.is_some() { (0, 0) } else { (usage.tokens(), usage.cost.0) };
    db.execute(sql, params![id, to_json(order), status.name(), ready_at, in_need, tokens, cost, order.turn()])
}

/// For a child that has ended, or that a fork goes on from.
pub(super) fn note_child_state(db: &mut dyn Connection, child: &Order) -> Result<()> {
    let sql = "UPDATE children SET child_id = ?2, state = ?3 WHERE job = ?1";
    db.execute(sql, params![child.job.as_ref().map(JobKey::as_str), child.id, ChildState::of(child).name()])
}
