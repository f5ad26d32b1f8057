//! Current hooks, policy and schemas, applied to calls that were made earlier.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{HeldTask, baseline};
use crate::{
    domain::{
        CallId, Cause, Code, Error, OrderId, OrderRemedy, Result, RunRemedy, TaskId,
        call::{Call, CallKind, Child, Request},
        order::Order,
        task::{Program, Task},
        tool_names::FILE_READ,
    },
    store::{LASTING_ACCEPTANCE, Store},
    tools::{Prepared, Screened, Toolbox},
};

/// Rechecks every retained call of a stream.
fn stream(store: &Store, order_id: &OrderId, task_id: &TaskId, stream: &str, tools: &Toolbox) -> Result<()> {
    if !tools.has_gates() {
        return Ok(());
    }
    // A script on CPython reads its files itself. Its journal has the request, after any question about it.
    let mut asked_about = HashSet::new();
    for retained in store.each_call(order_id, task_id, stream) {
        let retained = retained?;
        let request = &retained.request;
        match request.kind {
            CallKind::Approval => asked_about.extend(read_in_question(request)),
            CallKind::Reading if request.reads_a_file() => {
                let is_approved = asked_about.contains(&request.arguments.to_string());
                judge_own_read(tools, &request.arguments, is_approved).map_err(|why| objection(&retained.id, &why))?;
            }
            _ => call(tools, &retained)?,
        }
    }
    Ok(())
}

/// The arguments of the read, if a rule on reading has asked for this approval.
fn read_in_question(approval: &Request) -> Option<String> {
    let (_, arguments) = approval.arguments["question"].as_str()?.split_once(&format!(": {FILE_READ} "))?;
    Some(arguments.to_owned())
}

/// What a program's stored result must pass before it is reused.
pub fn before_reuse(store: &Store, order: &Order, task: &Task, tools: &Toolbox) -> Result<()> {
    let Some(program_id) = &task.program_id else { return Ok(()) };
    let judged_under = store.program_state(&order.id, &task.id, program_id)?.map(|state| state.judged_under);
    if judged_under.is_some() && judged_under == tools.gates_digest() {
        return Ok(());
    }
    match stream(store, &order.id, &task.id, &Program::stream(program_id), tools) {
        Err(objection) if objection.code == Code::PolicyDenied => {
            let rules = fingerprint(tools);
            if order.waived_rules.contains(&rules) || is_waived(task, tools) {
                return Ok(());
            }
            store.note_objection(&order.id, &rules)?;
            Err(objection.remedy(OrderRemedy::Waive(order.id.clone())))
        }
        judged => judged,
    }
}

/// Whether a person has let the task's past calls stand under exactly these rules.
pub fn is_waived(task: &Task, tools: &Toolbox) -> bool {
    !task.accepted_drift.is_empty() && task.accepted_drift.contains(&fingerprint(tools))
}

fn fingerprint(tools: &Toolbox) -> String {
    format!("{LASTING_ACCEPTANCE}rules:{}", tools.gates_digest().as_deref().unwrap_or("in Rust"))
}

/// All that a stopped run must pass before it goes on. `is_judged` says that these same rules have passed its calls.
pub fn before_continuing(held: HeldTask, name: &str, tools: &Toolbox, is_judged: bool) -> Result<()> {
    let lease = &held.claimed.lease;
    if !is_judged {
        judge_retained(held, name, tools)?;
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

/// Holds the calls of a task's stream to the current rules.
pub fn judge_retained(held: HeldTask, name: &str, tools: &Toolbox) -> Result<()> {
    let lease = &held.claimed.lease;
    unless_waived(held, tools, stream(held.store, &lease.order_id, &lease.task_id, name, tools))
}

/// A person can waive what exactly these rules have against calls that are past.
pub fn unless_waived(held: HeldTask, tools: &Toolbox, judged: Result<()>) -> Result<()> {
    match judged {
        Err(objection) if objection.code == Code::PolicyDenied => {
            if is_waived(&held.claimed.task, tools) {
                return Ok(());
            }
            Err(objection
                .because(Cause::Drift { fingerprint: fingerprint(tools), changed_paths: Vec::new() })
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
        judge(tools, retained, child).map_err(|why| objection(&id, &why))?;
    }
    Ok(())
}

fn objection(id: &CallId, why: &str) -> Error {
    Error::new(Code::PolicyDenied, format!("{id} was made under other rules, and now {why}"))
        .remedy(RunRemedy::RestorePolicy)
}

fn judge_own_read(tools: &Toolbox, arguments: &Value, is_approved: bool) -> Result<(), String> {
    require_authorized(tools, FILE_READ, arguments, arguments, is_approved)?;
    let path = arguments["path"].as_str().unwrap_or_default();
    let has_passed = tools.passes_whole_file(arguments, &tools.workspace.root().join(path));
    if has_passed { Ok(()) } else { Err(format!("the content of {path} is refused or rewritten")) }
}

fn require_authorized(
    tools: &Toolbox,
    tool: &str,
    asked: &Value,
    effective: &Value,
    is_approved: bool,
) -> Result<Prepared, String> {
    match tools.authorize(tool, asked).map_err(|refusal| format!("it is refused: {}", refusal.error_message()))? {
        (_, Some(rule)) if !is_approved => Err(format!("it needs an approval: {rule}")),
        (prepared, _) if prepared.arguments != *effective => Err("a hook gives it other arguments".into()),
        (prepared, _) => Ok(prepared),
    }
}

fn judge(tools: &Toolbox, retained: &Call, child: Child) -> Result<(), String> {
    let is_approved = retained.progress.approved_by().is_some();
    let prepared = require_authorized(tools, &child.tool, &child.arguments, &child.effective_arguments, is_approved)?;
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
