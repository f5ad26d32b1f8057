//! A whole model-driven task as one unsafe call, whose steps are not kept.

use serde_json::json;

use super::{Assignment, Report, turns};
use crate::{
    domain::{
        Payload, Result, RunRemedy,
        budget::{Budget, Spend},
        call::{Call, CallKind, Dispatched, Notes, Request, Terms},
        order::Order,
        safety::Safety,
        task::{Program, Task},
        text,
    },
    driver::{Driver, HeldTask, Purpose, Scratch, Watched, baseline},
    store::NewTask,
};

pub const STREAM: &str = "envelope";

pub fn run(held: HeldTask, assignment: &Assignment) -> Result<Report> {
    let mut driver = Driver::open(held, assignment.tools, super::in_this_review(held, STREAM), Purpose::Step)?;
    let report = drive(&mut driver, assignment);
    driver.wind_down(report)
}

fn drive(driver: &mut Driver, assignment: &Assignment) -> Result<Report> {
    let held = driver.held;
    let tools = assignment.tools;
    let [id, operation] = assignment.envelope;
    let arguments = json!({ "prompt_sha256": text::sha256(assignment.prompt) });
    let request = Request { operation: operation.into(), ..Request::new(CallKind::Envelope, "harness", arguments) };
    let ticket = driver.start(request, Some(super::in_this_review(held, id).into()))?;
    let mut baseline = baseline::verify(held, tools, driver.is_answered(ticket))?;
    if !driver.is_answered(ticket) {
        driver.journal.set_terms(ticket, Terms { writes_workspace: true, ..Terms::default() });
        driver.journal.notes(ticket).spend.get_or_insert(Spend::NOTHING);
        driver.record_workspace(ticket, baseline.manifest);
        driver.send_alone(ticket, Safety::Once, |_, notes| {
            attempt(held, assignment, notes).unwrap_or_else(Dispatched::Unsent)
        })?;
        // Whatever became of the workspace, the outcome is committed.
        if let Ok(after) = tools.workspace.manifest(&tools.limits, &mut baseline.own_files) {
            driver.record_workspace(ticket, after);
        }
    }
    let spend = driver.journal.call(ticket).spend();
    let mut report: Report = driver.await_one(ticket)?.result.read()?;
    report.note_spend(spend);
    Ok(report)
}

fn attempt(held: HeldTask, assignment: &Assignment, envelope: &mut Notes) -> Result<Dispatched<Payload>> {
    let order = &held.claimed.order;
    let calls_left = order.budget.max_tool_calls.map(|cap| cap.saturating_sub(order.usage.tool_calls));
    let budget = Budget { max_tool_calls: calls_left, ..Budget::default() };
    let task = Task { id: Program::DEFAULT_ID.into(), max_attempts: 1, ..Task::default() };
    // With the order's own id, so that a remedy names that.
    let stand_in = Order { id: order.id.clone(), repository: order.repository.clone(), budget, ..Order::default() };
    let scratch = Scratch::of(stand_in, NewTask { task, ..NewTask::default() })?;
    let inner = HeldTask { spectator: held.spectator, ..scratch.held(held.stop) };
    let outcome = turns::run(held, inner, assignment, Watched::Nothing);
    let steps = match inner.store.call_outlines(&inner.claimed.order.id, &inner.claimed.task.id) {
        Ok(steps) => steps,
        Err(error) => return Ok(Dispatched::Unknown(error.message)),
    };
    envelope.spend = Some(steps.iter().map(Call::spend).fold(envelope.spend.unwrap_or_default(), Spend::plus));
    Ok(match outcome {
        Ok(report) => Dispatched::Answered(Payload::of(&report)),
        Err(error) if steps.iter().any(Call::is_open) => Dispatched::Unknown(error.message),
        Err(error) if steps.iter().any(|step| step.is_effect() && step.request.kind != CallKind::Model) => {
            envelope.failure = Some(error.message.clone());
            Dispatched::Unknown(format!("it stopped after using a tool with effects: {}", error.message))
        }
        Err(error) if steps.iter().any(Call::is_effect) => Dispatched::Unsent(error.remedy(RunRemedy::EnableRecovery)),
        Err(error) => Dispatched::Unsent(error),
    })
}
