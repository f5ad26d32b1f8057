//! A whole model-driven task as one unsafe call, whose steps are not kept.

use serde_json::json;

use super::{Assignment, Report, turns};
use crate::{
    domain::{
        Code, Error, Remedy, Result,
        budget::{Budget, Spend},
        call::{Call, CallKind, Dispatched},
        text,
    },
    journal::{Hold, Journal, Scratch, baseline},
};

pub const STREAM: &str = "envelope";

pub fn run(hold: Hold, assignment: &Assignment) -> Result<Report> {
    let (tools, [id, operation]) = (assignment.tools, assignment.envelope);
    super::require_no_record_in(hold, turns::STREAM)?;
    let mut journal = Journal::open(hold, STREAM.into())?;
    let arguments = json!({ "prompt_sha256": text::sha256(assignment.prompt) });
    let mut entry = journal.next(Call {
        id: id.into(),
        kind: CallKind::Envelope,
        operation: operation.into(),
        tool: "harness".into(),
        arguments,
        ..Call::default()
    })?;
    let mut baseline = baseline::verify(hold, tools, entry.is_answered())?;
    let call = if entry.is_answered() {
        entry.call
    } else {
        entry.call.notes.writes_workspace = true;
        entry.call.notes.spend.get_or_insert(Spend::NOTHING);
        entry.call.notes.workspace = Some(baseline.manifest.fingerprint());
        entry.manifest = Some(std::mem::take(&mut baseline.manifest.0));
        let report = journal.dispatch(&mut entry, false, |call, _, _| {
            attempt(hold, assignment, call).unwrap_or_else(Dispatched::Unsent)
        })?;
        entry.manifest = None;
        // Whatever became of the workspace, the outcome is committed.
        if let Ok(after) = tools.workspace.manifest(&tools.limits, &mut baseline.own_files) {
            entry.call.notes.workspace = Some(after.fingerprint());
            entry.manifest = Some(after.0);
        }
        journal.complete(entry, text::to_value(&report))?
    };
    let spend = call.spend();
    let mut report: Report = serde_json::from_value(call.result.unwrap_or_default()).map_err(|cause| {
        Error::new(Code::StoreRefused, format!("the result of {id} cannot be read: {cause}"))
            .remedy(Remedy::VerifyStore)
    })?;
    report.note_spend(spend);
    Ok(report)
}

fn attempt(hold: Hold, assignment: &Assignment, envelope: &mut Call) -> Result<Dispatched<Report>> {
    let order = &hold.claimed.order;
    let calls_left = order.budget.max_tool_calls.map(|cap| cap.saturating_sub(order.usage.tool_calls));
    let scratch = Scratch::empty(order.id.clone(), Budget { max_tool_calls: calls_left, ..Budget::default() })?;
    let inner = Hold { progress: hold.progress, ..scratch.hold(hold.stop) };
    let outcome = turns::run(hold, inner, assignment, None);
    let steps = inner.store.call_outlines(&inner.claimed.order.id, &inner.claimed.task.id).unwrap_or_default();
    envelope.notes.spend =
        Some(steps.iter().map(Call::spend).fold(envelope.notes.spend.unwrap_or_default(), Spend::plus));
    Ok(match outcome {
        Ok(report) => Dispatched::Answered(report),
        Err(error) if steps.iter().any(Call::is_open) => Dispatched::Unknown(error.message),
        Err(error) if steps.iter().any(|step| step.is_effect() && step.kind != CallKind::Model) => {
            envelope.notes.failure = Some(error.message.clone());
            Dispatched::Unknown(format!("it stopped after using a tool with effects: {}", error.message))
        }
        Err(error) if steps.iter().any(Call::is_effect) => Dispatched::Unsent(error.remedy(Remedy::EnableRecovery)),
        Err(error) => Dispatched::Unsent(error),
    })
}
