//! What a program's calls add up to, and the receipt for each.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Run;
use crate::{
    domain::{
        CallId, Result, Time,
        budget::Spend,
        call::{Call, CallKind, CallStatus, Child, Evidence},
        task::Program,
        text,
    },
    store::Blob,
    tools::evidence::{EvidenceFolder, RETENTION_SECONDS},
};

/// A longer program gets totals, and a pointer to the journal.
const MOST_LISTED: u64 = 64;
const MOST_WARNINGS: usize = 10;
/// Fewer calls are added up sooner than their totals are written.
const WORTH_KEEPING: u64 = 200;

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

/// What a stream's calls add up to, as far as `position`.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Totals {
    position: u64,
    calls: u64,
    tool_calls: u64,
    spend: Spend,
    result_bytes: usize,
    warnings: Vec<String>,
    more_warnings: u64,
    /// The positions of the calls that get receipts, while those are few.
    listed: Vec<u64>,
}

impl Totals {
    /// A run that stops to wait keeps them, so that a wake costs no more as its journal grows.
    fn of(run: &Run, stream: &str, is_waiting: bool) -> Result<Self> {
        let store = run.held.store;
        let lease = &run.held.claimed.lease;
        let is_new = run.held.claimed.is_first_run();
        let kept =
            if is_new { None } else { store.json_blob(&lease.order_id, &lease.task_id, Blob::Totals(stream))? };
        let mut totals: Self = kept.map(|kept| kept.read()).transpose()?.unwrap_or_default();
        let kept_up_to = totals.position;
        let mut settled = None;
        for call in store.each_outline(&lease.order_id, &lease.task_id, stream, kept_up_to) {
            let call = call?;
            if settled.is_none() && (call.outcome().is_none() || call.awaits_screening()) {
                settled = Some(totals.clone());
            }
            totals.add(&call);
        }
        let settled = settled.as_ref().unwrap_or(&totals);
        if is_waiting && settled.position - kept_up_to > WORTH_KEEPING {
            store.keep_totals(lease, stream, text::to_json(settled).as_bytes())?;
        }
        Ok(totals)
    }

    fn add(&mut self, call: &Call) {
        self.position = call.place.position;
        if call.request.charge == 0 {
            return;
        }
        self.calls += call.request.charge;
        self.tool_calls += call.charged();
        self.spend = self.spend.plus(call.spend());
        self.result_bytes += call.result_bytes();
        match &call.notes.warning {
            Some(warning) if self.warnings.len() < MOST_WARNINGS => self.warnings.push(warning.clone()),
            Some(_) => self.more_warnings += 1,
            None => {}
        }
        if self.calls > MOST_LISTED {
            self.listed.clear();
        } else if call.request.kind != CallKind::Function {
            self.listed.push(call.place.position);
        }
    }
}

impl Tally {
    pub fn of(run: &Run, is_waiting: bool) -> Result<Self> {
        let store = run.held.store;
        let lease = &run.held.claimed.lease;
        let stream = Program::stream(&run.program.id);
        let totals = Totals::of(run, &stream, is_waiting)?;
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
        let calls_omitted = tally.calls > MOST_LISTED;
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
