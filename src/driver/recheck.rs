//! Current hooks, policy and schemas, applied to calls that were made earlier.

use std::collections::BTreeMap;

use super::{HeldTask, baseline};
use crate::{
    domain::{
        Cause, Code, Error, OrderId, OrderRemedy, Result, RunRemedy, TaskId,
        call::{Call, Child},
        order::Order,
        task::{Program, Task},
    },
    store::{LASTING_ACCEPTANCE, Store},
    tools::{Screened, Toolbox},
};

/// Rechecks every retained call of a stream.
fn stream(store: &Store, order_id: &OrderId, task_id: &TaskId, stream: &str, tools: &Toolbox) -> Result<()> {
    if !tools.has_gates() {
        return Ok(());
    }
    store.each_call(order_id, task_id, stream).try_for_each(|retained| call(tools, &retained?))
}

/// What a program's stored result must pass before it is reused.
pub fn before_reuse(store: &Store, order: &Order, task: &Task, tools: &Toolbox) -> Result<()> {
    let Some(program_id) = &task.program_id else { return Ok(()) };
    match stream(store, &order.id, &task.id, &Program::stream(program_id), tools) {
        Err(objection) if objection.code == Code::PolicyDenied => {
            let rules = fingerprint(tools);
            if order.waived_rules.contains(&rules) || task.accepted_drift.contains(&rules) {
                return Ok(());
            }
            store.note_objection(&order.id, &rules)?;
            Err(objection.remedy(OrderRemedy::Waive(order.id.clone())))
        }
        judged => judged,
    }
}

fn fingerprint(tools: &Toolbox) -> String {
    format!("{LASTING_ACCEPTANCE}rules:{}", tools.gates_digest().as_deref().unwrap_or("in Rust"))
}

/// All that a stopped run must pass before it goes on. `is_judged` says that these same rules have passed its calls.
pub fn before_continuing(held: HeldTask, name: &str, tools: &Toolbox, is_judged: bool) -> Result<()> {
    let lease = &held.claimed.lease;
    if !is_judged {
        unless_waived(held, tools, stream(held.store, &lease.order_id, &lease.task_id, name, tools))?;
    }
    if tools.admitted_servers().next().is_none() {
        return Ok(());
    }
    let mut by_tool = BTreeMap::new();
    for retained in held.store.each_call(&lease.order_id, &lease.task_id, name) {
        let retained = retained?;
        if retained.terms.schema.is_some() {
            by_tool.insert(retained.label(), retained);
        }
    }
    for retained in by_tool.into_values() {
        let current = tools.remote_schema(retained.effective_arguments(), &held.stop.watch())?;
        if current != retained.terms.schema {
            let label = retained.label();
            let change =
                format!("the MCP tool {label} {}", if current.is_some() { "changed its schema" } else { "is gone" });
            baseline::require_accepted(
                held,
                &change,
                &format!("{LASTING_ACCEPTANCE}{label}:{}", current.unwrap_or_default()),
            )?;
        }
    }
    Ok(())
}

/// A person can waive what exactly these rules have against calls that are past.
pub fn unless_waived(held: HeldTask, tools: &Toolbox, judged: Result<()>) -> Result<()> {
    match judged {
        Err(objection) if objection.code == Code::PolicyDenied => {
            let fingerprint = fingerprint(tools);
            if held.claimed.task.accepted_drift.contains(&fingerprint) {
                return Ok(());
            }
            Err(objection
                .because(Cause::Drift { fingerprint, changed_paths: Vec::new() })
                .remedy(OrderRemedy::Waive(held.claimed.order.id.clone())))
        }
        judged => judged,
    }
}

pub fn call(tools: &Toolbox, retained: &Call) -> Result<()> {
    if !tools.has_gates() {
        return Ok(());
    }
    for child in retained.children()?.into_iter().filter(|child| !child.result.refused) {
        let id = child.id.clone();
        judge(tools, retained, child).map_err(|objection| {
            Error::new(Code::PolicyDenied, format!("{id} was made under other rules, and now {objection}"))
                .remedy(RunRemedy::RestorePolicy)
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
