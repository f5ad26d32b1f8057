//! Refusals that keep a new run from repeating what an earlier one did, or may have done.

use std::collections::HashSet;

use serde_json::Value;

use super::overwritten;
use crate::{
    domain::{
        Cause, Code, Error, OrderId, Remedy, Result, TaskId,
        call::{Call, CallKind},
        order::Order,
        status::TaskStatus,
        task::{Program, Task},
        text,
    },
    driver,
    journal::INHERITED,
    store::Store,
    workspace::Workspace,
};

pub fn require_no_open_call(store: &Store, order_id: &OrderId) -> Result<()> {
    for call in store.unsettled_calls(order_id)?.into_iter().filter(Call::is_open) {
        // A running task's call is merely in flight.
        if store.task(order_id, &call.place.task_id)?.status != TaskStatus::Running {
            return Err(call.unknown_outcome(order_id).about(order_id));
        }
    }
    Ok(())
}

/// Lists a task's committed effects in an error, leaving out one stream's.
pub fn require_no_effects(
    store: &Store,
    order_id: &OrderId,
    task_id: &TaskId,
    except: Option<&str>,
    subject: &str,
) -> Result<()> {
    let mut effects = store.call_outlines(order_id, task_id)?;
    // What a fork reused is in its inheritance too.
    effects.retain(|call| {
        call.is_effect()
            && Some(call.place.stream.as_str()) != except
            && (call.place.stream == INHERITED || call.reused_from().is_none())
    });
    let mut listed = Vec::new();
    for effect in effects.iter().take(20) {
        listed.extend(store.calls_after(order_id, task_id, &effect.place.stream, effect.place.position - 1, 1)?);
    }
    if listed.is_empty() {
        return Ok(());
    }
    let lines: String = listed.iter().map(|call| format!("\n  {}  {}", call.id, driver::describe(call))).collect();
    let more = if effects.len() > listed.len() {
        format!("\n  and {} more", effects.len() - listed.len())
    } else {
        String::new()
    };
    Err(Error::new(Code::EffectsCommitted, format!("{subject}, and has had these effects:{lines}{more}"))
        .about(order_id)
        .because(Cause::Effects(listed.iter().map(driver::outline).collect())))
}

/// Replacing a file is safe to redo, but a new run would take what this one wrote for what it had read.
pub fn require_no_rewrites(store: &Store, order: &Order, task: &Task, subject: &str) -> Result<()> {
    let Some(stream) = task.program_id.as_deref().map(Program::stream) else { return Ok(()) };
    let workspace = Workspace::open(&order.repository, store.location().files())?;
    let files = overwritten::changed_files(&store.calls(&order.id, Some(&task.id))?, &stream, &workspace);
    if files.is_empty() {
        return Ok(());
    }
    let listed = text::list_some(&files, 20);
    let message = format!("{subject}, and has changed files that a new run would change again: {listed}");
    Err(Error::new(Code::EffectsCommitted, message).about(&order.id))
}

/// A retry replays what its parent loaded. If a later run has moved that bookmark on, the retry would do that run's work
/// again, and then move the bookmark back.
pub fn require_values_unchanged(store: &Store, order: &Order, task: &Task, calls: &[Call]) -> Result<()> {
    if order.scope.is_none() && task.status != TaskStatus::Succeeded {
        return Ok(());
    }
    let current = store.scoped_values(&order.value_scope())?;
    let is_own_doing = |key: &str| {
        let last_store =
            calls.iter().rfind(|call| call.request.tool == "store" && call.request.arguments["key"] == key);
        let is_published = order.tick.is_some() && task.status == TaskStatus::Succeeded;
        is_published && last_store.is_some_and(|call| current.get(key) == Some(&call.request.arguments["value"]))
    };
    // Only the first use of a key can show what others had stored.
    let mut used = HashSet::new();
    for call in calls.iter().filter(|call| call.request.kind == CallKind::Function && call.place.stream != INHERITED) {
        let Some((key, outcome)) = call.request.arguments["key"].as_str().zip(call.outcome()) else { continue };
        if used.insert(key)
            && call.request.tool == "load"
            && outcome.result.read::<Value>()? != *current.get(key).unwrap_or(&Value::Null)
            && !is_own_doing(key)
        {
            let message = format!(
                "the stored value `{key}` has changed since {} loaded it, so going on could do work twice",
                order.id
            );
            let remedy = match &order.tick {
                Some(tick) => Remedy::RunSchedule(tick.schedule.clone()),
                None => Remedy::RunAnewOrFork(order.id.clone()),
            };
            return Err(Error::new(Code::Drift, message).about(&order.id).remedy(remedy));
        }
    }
    Ok(())
}
