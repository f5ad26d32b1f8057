//! Current hooks, policy and schemas, applied to calls that were made earlier.

use std::collections::BTreeMap;

use super::{HeldTask, baseline};
use crate::{
    domain::{
        Code, Error, OrderId, Remedy, Result, TaskId,
        call::{Call, Child},
    },
    store::{LASTING_ACCEPTANCE, Store},
    tools::{Screened, Toolbox},
};

/// Rechecks every retained call of a stream. Returns one call of each remote tool, with its schema's digest.
pub fn stream(store: &Store, order_id: &OrderId, task_id: &TaskId, stream: &str, tools: &Toolbox) -> Result<Vec<Call>> {
    let (mut remote, mut after) = (BTreeMap::new(), 0);
    while tools.has_gates() || tools.admitted_servers().next().is_some() {
        let page = store.calls_after(order_id, task_id, stream, after, super::PAGE)?;
        let Some(last) = page.last() else { break };
        after = last.place.position;
        for retained in page {
            call(tools, &retained)?;
            if retained.terms.schema.is_some() {
                remote.insert(retained.label(), retained);
            }
        }
    }
    Ok(remote.into_values().collect())
}

/// All that a stopped run must pass before it goes on.
pub fn before_continuing(held: HeldTask, name: &str, tools: &Toolbox) -> Result<()> {
    let lease = &held.claimed.lease;
    for retained in stream(held.store, &lease.order_id, &lease.task_id, name, tools)? {
        let current = tools.remote_schema(retained.effective_arguments(), &held.stop.watch())?;
        if current != retained.terms.schema {
            let change = format!(
                "the MCP tool {} {}",
                retained.label(),
                if current.is_some() { "changed its schema" } else { "is gone" }
            );
            baseline::require_accepted(
                held,
                &change,
                &format!("{LASTING_ACCEPTANCE}{}:{}", retained.label(), current.unwrap_or_default()),
            )?;
        }
    }
    Ok(())
}

pub fn call(tools: &Toolbox, retained: &Call) -> Result<()> {
    if !tools.has_gates() {
        return Ok(());
    }
    for child in retained.children()?.into_iter().filter(|child| !child.result.refused) {
        let id = child.id.clone();
        judge(tools, retained, child).map_err(|objection| {
            Error::new(Code::PolicyDenied, format!("{id} was made under other rules, and now {objection}"))
                .remedy(Remedy::RestorePolicy)
        })?;
    }
    Ok(())
}

fn judge(tools: &Toolbox, retained: &Call, child: Child) -> Result<(), String> {
    let (prepared, asks) = tools
        .authorize(&child.tool, &child.arguments)
        .map_err(|refusal| format!("it is refused: {}", refusal.error_message()))?;
    if let (Some(rule), None) = (asks, retained.progress.approved_by()) {
        return Err(format!("it needs an approval: {rule}"));
    }
    if prepared.arguments != child.effective_arguments {
        return Err("a hook gives it other arguments".into());
    }
    if retained.awaits_screening() {
        return Ok(());
    }
    if let Some(path) = tools.revealed_file(prepared.as_seen(), &child.result) {
        return Err(format!("it shows {path}, which may not be read"));
    }
    match tools.screen(prepared.as_seen(), child.result) {
        Screened::Denied(reason) => Err(format!("its result is refused: {reason}")),
        // A second pass of the same hooks may well change a result again.
        Screened::Passed { rewritten_by: hooks @ Some(_), .. } if hooks != retained.notes.rewritten_by => {
            Err("a hook rewrites its result".into())
        }
        Screened::Passed { .. } => Ok(()),
    }
}
