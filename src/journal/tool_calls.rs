//! Tool calls through the journal, one at a time or as a batch of reads.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Deserialize;
use serde_json::Value;

use super::{Entry, Journal, recheck};
use crate::{
    domain::{
        Cause, Code, Error, Remedy, Result,
        budget::Spend,
        call::{Call, CallKind, CallStatus, Dispatched},
        error::WaitKind,
        limits::Limit,
        safety::Safety,
        text::{self, to_value},
        tool_names::Group,
        tool_result::{ToolErrorKind, ToolResult},
    },
    os::{self, stop::Watch},
    tools::{self, Admission, Conduct, Interpreter, Prepared, Screening, Toolbox, evidence::EvidenceFolder},
};

/// A tool call by itself, or one of a batch.
pub struct Child<'a> {
    pub id: String,
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub effective_arguments: &'a Value,
    pub result: ToolResult,
}

/// Nothing, unless the call is a completed tool call or batch.
pub fn children(call: &Call) -> impl Iterator<Item = Child<'_>> {
    let (effective, is_batch) = (call.effective_arguments(), call.kind == CallKind::Parallel);
    let results = match (&call.result, call.kind) {
        (Some(Value::Array(results)), CallKind::Parallel) => results.as_slice(),
        (Some(result), CallKind::Tool) => std::slice::from_ref(result),
        _ => &[],
    };
    results.iter().enumerate().map(move |(at, result)| {
        let result = ToolResult::deserialize(result).unwrap_or_default();
        let item = &call.arguments[at];
        match is_batch {
            true => Child {
                id: format!("{}/{}", call.id, at + 1),
                tool: item["name"].as_str().unwrap_or_default(),
                arguments: &item["arguments"],
                effective_arguments: &effective[at]["arguments"],
                result,
            },
            false => Child {
                id: call.id.to_string(),
                tool: &call.tool,
                arguments: &call.arguments,
                effective_arguments: effective,
                result,
            },
        }
    })
}

pub struct ToolCalls<'a> {
    pub tools: &'a Toolbox,
    pub evidence: Option<EvidenceFolder>,
    /// Present where the workspace is fingerprinted: the files to leave out.
    pub own_files: Option<Vec<String>>,
}

impl ToolCalls<'_> {
    pub fn request(name: &str, arguments: Value) -> Call {
        Call { tool: tools::canonical(name).to_owned(), arguments, charge: 1, ..Call::default() }
    }

    pub fn call(
        &mut self,
        journal: &mut Journal,
        mut entry: Entry,
        interpreter: Option<&dyn Interpreter>,
    ) -> Result<Call> {
        if entry.is_answered() {
            return self.reuse(journal, entry);
        }
        let admission = self.tools.admit(&entry.call.tool, &entry.call.arguments, &journal.hold.stop.watch());
        let prepared = match admission.map_err(|error| journal.hold.stop.check().err().unwrap_or(error))? {
            Admission::Refused(refusal) => {
                return journal.answer(entry, to_value(&ToolResult { refused: true, ..*refusal }));
            }
            Admission::Ask(_, rule) if !journal.hold.store.is_durable() => {
                return journal.answer(
                    entry,
                    to_value(&denial(format!("it needs an approval, which only a journaled run can wait for: {rule}"))),
                );
            }
            Admission::Ask(prepared, rule) => {
                if entry.call.notes.approved_by.is_none() || prepared.arguments != *entry.call.effective_arguments() {
                    return Err(ask(journal, entry, &prepared, &rule)?);
                }
                prepared
            }
            Admission::Ready(prepared) => prepared,
        };
        note_preparation(&mut entry.call, &prepared);
        let send = |watch: &Watch, key: &str| self.tools.dispatch(&prepared, key, watch, interpreter);
        let result = match prepared.conduct.safety == Safety::Local {
            true => match journal.run_locally(&mut entry, |watch| send(watch, ""))? {
                Dispatched::Answered(result) => result,
                Dispatched::Unsent(error) => return Err(error),
                Dispatched::Unknown(cause) => ToolResult::failure(ToolErrorKind::Failed, cause),
            },
            false => journal
                .dispatch(&mut entry, prepared.conduct.safety.is_replay_safe(), |_, watch, key| send(watch, key))?,
        };
        let mut fingerprinted = Ok(());
        if let (true, Some(own_files)) = (prepared.conduct.writes_workspace, &mut self.own_files) {
            fingerprinted = self.tools.workspace.manifest(&self.tools.limits, own_files).map(|manifest| {
                entry.call.notes.workspace = Some(manifest.fingerprint());
                entry.manifest = Some(manifest.0);
            });
        }
        let call = self.conclude(journal, entry, &prepared, result)?;
        fingerprinted.map(|()| call)
    }

    /// `entry` holds a list of `{name, arguments}`. The results keep its order.
    pub fn parallel(&mut self, journal: &mut Journal, mut entry: Entry) -> Result<Call> {
        if entry.is_answered() {
            return self.reuse(journal, entry);
        }
        let (tools, limits, items) =
            (self.tools, &self.tools.limits, entry.call.arguments.as_array().cloned().unwrap_or_default());
        let bytes = AtomicUsize::new(0);
        let run_child = |item: &Value, watch: &Watch| {
            limits.check(Limit::Memory, bytes.load(Ordering::Relaxed), "the size of a batch's results")?;
            let read = read_in_batch(tools, item, watch);
            let size = text::json_size(&read.result);
            bytes.fetch_add(size, Ordering::Relaxed);
            limits.check(Limit::Payload, size, "the size of a result").map(|()| (to_value(&read.result), read))
        };
        let is_heavy = tools.has_gates() || items.iter().any(|item| item["name"] != "read");
        let outcomes = journal.run_locally(&mut entry, |watch| {
            os::in_parallel(&items, if is_heavy { 2 } else { 32 }, |item| run_child(item, watch))
        })?;
        let (mut effective, mut values) = (items.clone(), Vec::new());
        for (at, outcome) in outcomes.into_iter().enumerate() {
            let (value, BatchRead { arguments, result, rewritten_by }) = outcome?;
            let id = format!("{}/{}", entry.call.id, at + 1);
            self.note_result(&mut entry.call, &id, &result, false);
            effective[at]["arguments"] = arguments;
            values.push(value);
            entry.call.notes.rewritten_by = rewritten_by.or(entry.call.notes.rewritten_by);
        }
        entry.call.notes.effective_arguments = (effective != items).then(|| effective.into());
        journal.complete(entry, values.into())
    }

    fn reuse(&mut self, journal: &mut Journal, mut entry: Entry) -> Result<Call> {
        if entry.is_inherited() {
            recheck::call(self.tools, &entry.call)?;
        }
        let Some(raw) =
            entry.call.awaits_screening().then(|| children(&entry.call).next().map(|child| child.result)).flatten()
        else {
            return journal.accept(entry);
        };
        let (tool, arguments) = (entry.call.tool.clone(), entry.call.effective_arguments().clone());
        (entry.call.notes.withheld, entry.call.notes.unscreened) = (false, false);
        self.conclude(
            journal,
            entry,
            &Prepared {
                tool,
                arguments,
                conduct: Conduct { is_sensitive: true, ..Conduct::of(Safety::Once) },
                schema: None,
            },
            raw,
        )
    }

    /// Screens a result and commits it. An effect's result is kept even when it may not be shown.
    fn conclude(
        &mut self,
        journal: &mut Journal,
        mut entry: Entry,
        prepared: &Prepared,
        result: ToolResult,
    ) -> Result<Call> {
        let raw = (prepared.conduct.safety != Safety::Local).then(|| result.clone());
        let screened = match self.tools.screen(prepared.as_seen(), result) {
            Screening::Passed { result, rewritten_by } => {
                entry.call.notes.rewritten_by = rewritten_by;
                Ok(*result)
            }
            Screening::Denied(reason) if entry.call.replay_safe => Ok(denial(reason)),
            Screening::Denied(reason) => Err(Error::new(
                Code::PolicyDenied,
                format!("{} ran, and its result is withheld: {reason}", entry.call.id),
            )
            .remedy(Remedy::ChangePolicy)),
        };
        let fitting = screened.and_then(|result| {
            let size =
                text::json_size(&result).saturating_sub(result.images.iter().map(|image| image.data.len()).sum());
            self.tools.limits.check(Limit::Payload, size, &format!("the result of {}", entry.call.id)).map(|()| result)
        });
        match (fitting, raw) {
            (Ok(result), _) => {
                let id = entry.call.id.clone();
                self.note_result(&mut entry.call, &id, &result, prepared.conduct.is_sensitive);
                journal.complete(entry, to_value(&result))
            }
            (Err(mut error), Some(mut raw)) => {
                raw.drop_details_too_deep();
                entry.call.notes.withheld = true;
                error.withholds_effect = !entry.call.replay_safe;
                journal.complete(entry, to_value(&raw)).and(Err(error))
            }
            (Err(error), None) => Err(error),
        }
    }

    fn note_result(&mut self, call: &mut Call, id: &str, result: &ToolResult, sensitive: bool) {
        call.notes.evidence.extend(self.evidence.as_mut().and_then(|folder| folder.keep(id, result, sensitive)));
        let flaw = match result {
            ToolResult { output_truncated: true, .. } => {
                "its output was truncated (see the tool's `limit`, and the limit `text`)"
            }
            ToolResult { details_omitted: true, .. } => "its details were left out (see the limit `text`)",
            _ if result.details["invalid_utf8"] == true => "the file is not valid UTF-8, so some bytes were replaced",
            _ => return,
        };
        call.notes.warning.get_or_insert(format!("{id}: {flaw}"));
    }
}

fn denial(reason: String) -> ToolResult {
    ToolResult { refused: true, ..ToolResult::failure(ToolErrorKind::NotAllowed, reason) }
}

fn note_preparation(call: &mut Call, prepared: &Prepared) {
    call.notes.effective_arguments = (prepared.arguments != call.arguments).then(|| prepared.arguments.clone());
    call.notes.writes_workspace = prepared.conduct.writes_workspace;
    call.notes.schema.clone_from(&prepared.schema);
    call.notes.spend = prepared.conduct.spends.then_some(Spend::UNKNOWN);
}

/// Parks a call for a person, and returns the wait.
fn ask(journal: &mut Journal, mut entry: Entry, prepared: &Prepared, rule: &str) -> Result<Error> {
    if entry.stored != Some(CallStatus::Parked) || prepared.arguments != *entry.call.effective_arguments() {
        note_preparation(&mut entry.call, prepared);
        (entry.call.notes.approved_by, entry.call.notes.cause) = (None, Some(rule.to_owned()));
        journal.park(&mut entry)?;
    }
    let call = &entry.call;
    Ok(Error::new(Code::Waiting, format!("{} waits for an approval ({rule}): {}", call.id, super::describe(call)))
        .because(Cause::Wait { kind: WaitKind::Approval, call: Some(call.id.clone()), wake_at: None })
        .remedy(Remedy::AllowOrDeny(call.address(&journal.hold.claimed.order.id))))
}

struct BatchRead {
    /// As they ran.
    arguments: Value,
    result: ToolResult,
    rewritten_by: Option<String>,
}

fn read_in_batch(tools: &Toolbox, item: &Value, watch: &Watch) -> BatchRead {
    let (name, arguments) = (item["name"].as_str().unwrap_or_default(), &item["arguments"]);
    let refuse = |refusal: ToolResult| BatchRead {
        arguments: arguments.clone(),
        result: ToolResult { refused: true, ..refusal },
        rewritten_by: None,
    };
    if !tools::built_in(name).is_some_and(|listed| listed.spec.names.is_in(Group::Read)) {
        return refuse(denial(format!("only the native read tools run in parallel; call `{name}` with tool_call")));
    }
    let prepared = match tools.authorize(name, arguments) {
        Ok((prepared, None)) => prepared,
        Ok((_, Some(rule))) => {
            return refuse(denial(format!("it needs an approval, so call it with tool_call: {rule}")));
        }
        Err(refusal) => return refuse(*refusal),
    };
    let Dispatched::Answered(result) = tools.dispatch(&prepared, "", watch, None) else {
        unreachable!("a read always has an outcome")
    };
    match tools.screen(prepared.as_seen(), result) {
        Screening::Passed { result, rewritten_by } => {
            BatchRead { arguments: prepared.arguments, result: *result, rewritten_by }
        }
        Screening::Denied(reason) => refuse(denial(reason)),
    }
}
