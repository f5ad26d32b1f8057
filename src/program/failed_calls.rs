//! The calls that a program's last exception may have come from.

use std::collections::VecDeque;

use crate::{
    domain::{
        Remedy, Result, RunRemedy, call::Call, remedy::FailedCalls, task::Program, text, tool_result::ToolErrorKind,
    },
    driver::{self, HeldTask},
    os::secrets,
};

const MOST_NAMED: usize = 10;
const NEWEST_PYTHON: u8 = 14;

/// `None` if no call failed with an exception of that type, so that the fault is the program's own.
pub fn remedy(held: HeldTask, program: &Program, raised: &str) -> Result<Option<Remedy>> {
    // Each library has its own exceptions for a status or an exit code.
    let is_a_librarys = !ruff_python_stdlib::builtins::is_exception(raised, NEWEST_PYTHON);
    let raised = serde_json::from_value::<ToolErrorKind>(raised.into()).ok();
    // Wrong arguments would be wrong again.
    if raised == Some(ToolErrorKind::BadArguments) || (raised.is_none() && !is_a_librarys) {
        return Ok(None);
    }
    let lease = &held.claimed.lease;
    let stream = Program::stream(&program.id);
    let mut failed_site = None;
    let mut has_cleaned_up = false;
    let mut latest = VecDeque::new();
    let mut are_children = false;
    let mut count = 0;
    let mut explains_it = false;
    let mut last_miss = None;
    for call in held.store.each_call(&lease.order_id, &lease.task_id, &stream) {
        let call = &call?;
        if !call.request.writes_a_file() {
            last_miss = call.missing_file().map(|_| line(call, "no such file"));
        }
        let site = (call.request.site(), call.request.caller.clone());
        if call.is_placed_effect() {
            has_cleaned_up = failed_site.as_ref().is_some_and(|failed| *failed != site);
        }
        let Some(failure) = call.shown_failure() else { continue };
        explains_it |= raised.is_none_or(|raised| failure.exception() == raised);
        failed_site = Some(site);
        are_children = call.request.starts_a_child();
        count += 1;
        latest.push_back(line(call, &failure.to_string()));
        latest.drain(..latest.len().saturating_sub(MOST_NAMED));
    }
    if let (Some(miss), Some(ToolErrorKind::NotFound)) = (last_miss, raised) {
        explains_it = true;
        count += 1;
        latest.push_back(miss);
    }
    let calls =
        FailedCalls { order: lease.order_id.clone(), has_cleaned_up, are_children, count, latest: latest.into() };
    Ok(explains_it.then_some(RunRemedy::RetryFailed(calls).into()))
}

fn line(call: &Call, failure: &str) -> String {
    // A secret is known only while it is whole.
    let redacted = secrets::redact(failure);
    let first_line = redacted.lines().next().unwrap_or("");
    format!("line {}  {}  {}", call.request.line, text::abbreviate(first_line, 100), driver::describe(call))
}
