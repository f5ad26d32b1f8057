//! Stored values that have changed since a run loaded them.
//!
//! A nightly job loads its bookmark, and stores the next one at its end. If another run moves it meanwhile, to go on would
//! do that run's work again, and then move the bookmark back.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::ProgramResult;
use crate::{
    domain::{
        Result, RunRemedy, TaskId,
        call::{Call, CallKind, INHERITED},
        order::Order,
        text,
    },
    driver::{HeldTask, baseline},
    store::{LASTING_ACCEPTANCE, Store},
};

/// Blocks a run whose bookmark has moved, whatever it was that let the run go on. A value counts as a bookmark only in a
/// schedule's scope; elsewhere runs may share one freely.
pub(super) fn require_unmoved(held: HeldTask, stream: &str) -> Result<()> {
    let order = &held.claimed.order;
    let task_id = &held.claimed.task.id;
    // A run that is being cancelled has only its clean-up left to do.
    if order.scope.is_none() || order.cancelling.is_some() {
        return Ok(());
    }
    if order.tick.is_none() && !held.store.schedules()?.iter().any(|schedule| schedule.order.scope == order.scope) {
        return Ok(());
    }
    // A fork that has not come to its parent's `load` yet may still be given that answer.
    let moved = moved(held.store, order, task_id, &[stream, INHERITED], &published(held.store, order, task_id)?)?;
    let Some(key) = moved.first() else { return Ok(()) };
    let change = format!("the stored value `{key}` has changed, so going on could do work twice");
    // By key, since a value may well change again before the run goes on.
    let fingerprint = format!("{LASTING_ACCEPTANCE}values:{}", text::sha256(text::to_json(&moved)));
    baseline::require_accepted(held, &change, &fingerprint)
        .map_err(|error| error.remedy(RunRemedy::CancelForNewValue(order.id.clone())))
}

/// The keys that a task loaded in these streams and that now hold something else, though not by its `own_doing`.
pub fn moved(
    store: &Store,
    order: &Order,
    task_id: &TaskId,
    streams: &[&str],
    own_doing: &Map<String, Value>,
) -> Result<Vec<String>> {
    let current = store.scoped_values(&order.value_scope())?;
    // Only the first use of a key can show what others had stored.
    let mut used = HashSet::new();
    let mut moved = Vec::new();
    for stream in streams {
        for outline in store.each_outline(&order.id, task_id, stream, 0) {
            let outline = outline?;
            if !uses_a_value(&outline) {
                continue;
            }
            let call = store.call_at(&order.id, &outline.place)?;
            let Some((key, outcome)) = call.request.arguments["key"].as_str().zip(call.outcome()) else { continue };
            if !used.insert(key.to_owned()) || !is_a_load(&call) {
                continue;
            }
            let now = current.get(key).unwrap_or(&Value::Null);
            if outcome.result.read::<Value>()? != *now && own_doing.get(key) != Some(now) {
                moved.push(key.to_owned());
            }
        }
    }
    Ok(moved)
}

pub fn is_a_load(call: &Call) -> bool {
    uses_a_value(call) && call.request.tool == "load"
}

fn uses_a_value(call: &Call) -> bool {
    call.request.kind == CallKind::Function && matches!(call.request.tool.as_str(), "load" | "store")
}

/// What the task stored when it last succeeded, in this order or in one that it was forked from.
pub fn published(store: &Store, order: &Order, task_id: &TaskId) -> Result<Map<String, Value>> {
    let mut next = Some(order.id.clone());
    while let Some(id) = next {
        if let Some(result) = store.result(&id, task_id)? {
            return Ok(ProgramResult::read(&result)?.product.program_state.writes);
        }
        next = store.order(&id)?.forked_from;
    }
    Ok(Map::new())
}
