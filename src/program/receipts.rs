//! What a program's calls add up to, and the receipt for each.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Run;
use crate::{
    domain::{
        CallId, Result, Time,
        budget::Spend,
        call::{Call, CallStatus, Child, Evidence},
        task::Program,
        text,
    },
    driver::stored_totals,
    journal::Totals,
    tools::evidence::{EvidenceFolder, RETENTION_SECONDS},
};

#[derive(Default)]
pub struct Tally {
    pub calls: u64,
    /// With retries, and without what a fork reused.
    pub tool_calls: u64,
    pub spend: Spend,
    pub warnings: Vec<String>,
    pub composition: Composition,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Composition {
    parent_id: String,
    pub calls: Vec<Receipt>,
    total_calls: u64,
    total_result_bytes: usize,
    evidence_retention_seconds: u64,
    usage_complete: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    calls_omitted: bool,
    /// Where the omitted calls are.
    #[serde(skip_serializing_if = "Option::is_none")]
    see: Option<String>,
}

/// One call's receipt. Only a call that has a result has the optional fields.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Receipt {
    id: CallId,
    parent_id: String,
    tool: String,
    status: String,
    started_at: Time,
    ended_at: Option<Time>,
    arguments_sha256: String,
    effective_arguments_sha256: String,
    permission: String,
    usage: Value,
    evidence_available: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retained_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_truncated: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence_ref: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence_expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence_redacted: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence_truncated: Option<bool>,
}

impl Tally {
    /// `counted` is what the run's driver has added up, if it had one.
    pub fn of(run: &Run, counted: Option<Totals>) -> Result<Self> {
        let store = run.held.store;
        let lease = &run.held.claimed.lease;
        let stream = Program::stream(&run.program.id);
        let mut totals = counted.map_or_else(|| stored_totals(run.held, &stream), Ok)?;
        for call in store.each_outline(&lease.order_id, &lease.task_id, &stream, totals.position) {
            totals.add(&call?);
        }
        let calls_omitted = totals.omits_calls();
        let Totals { calls, tool_calls, spend, warnings, more_warnings: more, .. } = totals;
        let mut tally = Self { calls, tool_calls, spend, warnings, ..Self::default() };
        if more > 0 {
            let id = &lease.order_id;
            tally.warnings.push(format!("{more} more calls have warnings; see: sq work invocations {id} --json"));
        }
        let mut listed = Vec::new();
        let evidence = run.evidence();
        for stretch in totals.listed.chunk_by(|one, next| one + 1 == *next) {
            for call in
                store.calls_after(&lease.order_id, &lease.task_id, &stream, stretch[0] - 1, stretch.len() as u64)?
            {
                listed.extend(receipts(&call, &evidence)?);
            }
        }
        tally.composition = Composition {
            parent_id: stream,
            calls: listed,
            total_calls: tally.calls,
            total_result_bytes: totals.result_bytes,
            evidence_retention_seconds: RETENTION_SECONDS,
            usage_complete: tally.spend.cost.is_some(),
            calls_omitted,
            see: (calls_omitted && store.is_durable()).then(|| format!("sq work invocations {}", lease.order_id)),
        };
        Ok(tally)
    }
}

impl Composition {
    /// One event for each call's receipt, or one with the totals of a long program.
    pub fn events(&self) -> Vec<(String, Value)> {
        let data = match self.calls_omitted {
            true => vec![text::to_value(self)],
            false => self.calls.iter().map(text::to_value).collect(),
        };
        data.into_iter().map(|data| ("tool.composition".to_owned(), data)).collect()
    }
}

fn receipts(call: &Call, folder: &EvidenceFolder) -> Result<Vec<Receipt>> {
    let permission = match (call.status(), call.progress.approved_by()) {
        (CallStatus::Parked, _) => "pending",
        (_, Some(_)) => "approved",
        (_, None) => "allowed",
    };
    let unanswered = |id: &str, tool: &str, arguments: &Value, effective: &Value| Receipt {
        id: id.into(),
        parent_id: call.place.stream.clone(),
        tool: tool.into(),
        status: "blocked".into(),
        started_at: call.started_at(),
        ended_at: call.ended_at(),
        arguments_sha256: text::json_digest(arguments),
        effective_arguments_sha256: text::json_digest(effective),
        permission: permission.into(),
        ..Receipt::default()
    };
    if call.status() != CallStatus::Completed || call.is_withheld() {
        return Ok(vec![unanswered(&call.id, &call.request.tool, &call.request.arguments, call.effective_arguments())]);
    }
    let receipt = |(at, Child { id, tool, arguments, effective_arguments, result }): (usize, Child)| {
        let mut receipt = Receipt {
            status: if result.success { "succeeded" } else { "failed" }.into(),
            permission: if result.refused { "denied" } else { permission }.into(),
            output_sha256: Some(text::sha256(&result.output)),
            output_bytes: Some(result.output.len()),
            retained_bytes: Some(0),
            truncated: Some(result.output_truncated),
            structured_truncated: Some(result.details_omitted),
            usage: result.usage,
            ..unanswered(&id, &tool, &arguments, &effective_arguments)
        };
        match call.notes.evidence.get(at) {
            Some(Evidence::Kept { .. }) if !folder.path(&id).exists() => {
                receipt.evidence_reason = Some("expired".into())
            }
            Some(Evidence::Kept { bytes, redacted, truncated }) => {
                receipt.evidence_available = true;
                receipt.evidence_ref = Some(folder.path(&id));
                receipt.evidence_expires_at = receipt.ended_at.map(|end| end + RETENTION_SECONDS as f64);
                receipt.retained_bytes = Some(*bytes);
                receipt.evidence_redacted = Some(*redacted);
                receipt.evidence_truncated = Some(*truncated);
            }
            Some(Evidence::Absent(reason)) => receipt.evidence_reason = Some(reason.clone()),
            None if call.progress.sendings() == 0 => receipt.evidence_reason = Some("not_dispatched".into()),
            None => receipt.evidence_reason = Some("program_cap".into()),
        }
        receipt
    };
    Ok(call.children()?.into_iter().enumerate().map(receipt).collect())
}
