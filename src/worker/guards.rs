//! Refusals that keep a new run from repeating what an earlier one did, or may have done.

use super::overwritten::FileUse;
use crate::{
    domain::{
        Cause, Code, Error, OrderId, Result, RunRemedy, TaskId,
        call::{Call, INHERITED},
        order::Order,
        status::TaskStatus,
        task::{Program, Task},
        text,
    },
    driver,
    program::bookmarks,
    store::Store,
    workspace::Workspace,
};

const MOST_LISTED: usize = 20;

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
    let mut listed = Vec::new();
    let mut unlisted = 0;
    for stream in store.streams(order_id, task_id)?.iter().filter(|stream| Some(stream.as_str()) != except) {
        for call in store.each_outline(order_id, task_id, stream, 0) {
            let call = call?;
            if !call.is_effect() || call.is_copy() {
                continue;
            }
            if listed.len() < MOST_LISTED {
                listed.push(store.call_at(order_id, &call.place)?);
            } else {
                unlisted += 1;
            }
        }
    }
    if listed.is_empty() {
        return Ok(());
    }
    let lines: String = listed.iter().map(|call| format!("\n  {}  {}", call.id, driver::describe(call))).collect();
    let more = if unlisted > 0 { format!("\n  and {unlisted} more") } else { String::new() };
    Err(Error::new(Code::EffectsCommitted, format!("{subject}, and has had these effects:{lines}{more}"))
        .about(order_id)
        .because(Cause::Effects(listed.iter().map(driver::outline).collect())))
}

/// Replacing a file is safe to redo, but a new run would take what this one wrote for what it had read.
pub fn require_no_rewrites(store: &Store, order: &Order, task: &Task, subject: &str) -> Result<()> {
    let Some(stream) = task.program_id.as_deref().map(Program::stream) else { return Ok(()) };
    let workspace = Workspace::open(&order.repository, store.location().files())?;
    let mut file_use = FileUse::new(&workspace);
    for call in [&stream, INHERITED].into_iter().flat_map(|stream| store.each_call(&order.id, &task.id, stream)) {
        file_use.take_in(&call?);
    }
    let files = file_use.changed_files();
    if files.is_empty() {
        return Ok(());
    }
    let listed = text::list_some(&files, MOST_LISTED);
    let message = format!("{subject}, and has changed files that a new run would change again: {listed}");
    Err(Error::new(Code::EffectsCommitted, message).about(&order.id))
}

/// A retry replays what its parent loaded. If a later run has moved that bookmark on, the retry would do that run's work
/// again, and then move the bookmark back.
pub fn require_values_unchanged(store: &Store, order: &Order, task: &Task, stream: &str) -> Result<()> {
    if order.scope.is_none() && task.status != TaskStatus::Succeeded {
        return Ok(());
    }
    let own_doing =
        if order.tick.is_some() { bookmarks::published(store, order, &task.id)? } else { Default::default() };
    let moved = bookmarks::moved(store, order, &task.id, &[stream], &own_doing)?;
    let Some(key) = moved.first() else { return Ok(()) };
    let id = &order.id;
    let message = format!("the stored value `{key}` has changed since {id} loaded it, so going on could do work twice");
    let latest = order.job.as_ref().map(|job| store.latest_run(job)).transpose()?.flatten();
    let holds_up_its_job = latest.is_some_and(|latest| latest.order.id == *id && latest.head.is_half_done);
    let remedy = match &order.tick {
        Some(_) if holds_up_its_job => RunRemedy::GiveUpForNewValue(id.clone()),
        Some(tick) => RunRemedy::RunSchedule(tick.schedule.clone()),
        None => RunRemedy::RunAnewOrFork(id.clone()),
    };
    Err(Error::new(Code::Drift, message).about(id).remedy(remedy))
}
