//! A tool call's way out through admission, and its result's way back through screening.

use std::sync::Arc;

use serde_json::Value;

use super::{Driver, Watched, describe, recheck};
use crate::{
    domain::{
        CallId, Cause, Code, Error, Payload, Result, RunRemedy,
        budget::Spend,
        call::{CallEvent, CallKind, Dispatched, Outcome, Request, Screening, Terms, Wait},
        error::WaitKind,
        limit::Limit,
        safety::Safety,
        tool_result::{AsRead, ToolErrorKind, ToolResult},
    },
    journal::{Awaited, Delivery, Ticket},
    os,
    tools::{self, Admission, Interpreter, Prepared, Relay, Screened, ToolCall, masks},
    workspace::Manifest,
};

pub fn tool_request(name: &str, arguments: Value) -> Request {
    Request::new(CallKind::Tool, tools::canonical(name), arguments)
}

pub(super) fn denial(reason: String) -> ToolResult {
    ToolResult { refused: true, ..ToolResult::failure(ToolErrorKind::NotAllowed, reason) }
}

impl Driver<'_> {
    /// Makes a tool call, and waits for it.
    pub fn call_tool(&mut self, ticket: Ticket, interpreter: Option<&dyn Interpreter>) -> Result<Delivery> {
        self.cancel_if_due(Awaited::One(ticket))?;
        self.submit(ticket, interpreter)?;
        self.deliver(Awaited::One(ticket), interpreter)?.remove(0).unless_cancelled()
    }

    /// Admits a tool call. One that is local runs at once, and any other when the driver next works.
    pub fn submit(&mut self, ticket: Ticket, interpreter: Option<&dyn Interpreter>) -> Result<()> {
        self.submit_through(ticket, interpreter, None)
    }

    /// The same for a call that `relay` sends in its tool's place.
    pub fn submit_relayed(&mut self, ticket: Ticket, relay: Arc<dyn Relay>) -> Result<()> {
        self.submit_through(ticket, None, Some(relay))
    }

    fn submit_through(
        &mut self,
        ticket: Ticket,
        interpreter: Option<&dyn Interpreter>,
        relay: Option<Arc<dyn Relay>>,
    ) -> Result<()> {
        if self.is_answered(ticket) {
            self.tools.recall_login(self.journal.call(ticket), relay);
            return self.take_recorded(ticket);
        }
        let call = self.journal.call(ticket);
        let admission = self.tools.admit(&call.request.tool, &call.request.arguments, &self.held.stop.watch());
        // A server's start may have been cut short.
        let mut prepared = match admission.map_err(|error| self.held.stop.check().err().unwrap_or(error))? {
            Admission::Refused(refusal) => {
                return self.resolve(ticket, Payload::of(&ToolResult { refused: true, ..*refusal }));
            }
            Admission::Ask(_, rule) if !self.held.store.is_durable() => {
                let reason = format!("it needs an approval, which only a journaled run can wait for: {rule}");
                return self.resolve(ticket, Payload::of(&denial(reason)));
            }
            Admission::Ask(prepared, rule)
                if call.progress.approved_by().is_none() || prepared.arguments != *call.effective_arguments() =>
            {
                return self.ask(ticket, &prepared, rule);
            }
            Admission::Ask(prepared, _) | Admission::Ready(prepared) => prepared,
        };
        if let Some(relay) = relay {
            if prepared.arguments != call.request.arguments {
                let message =
                    format!("a hook rewrites {}, which can be sent only as the script made it", describe(call));
                return Err(Error::new(Code::PolicyDenied, message).remedy(RunRemedy::ChangePolicy));
            }
            prepared.conduct.spends = relay.spends();
            prepared.relay = Some(relay);
        }
        if self.await_child_again(ticket) {
            self.flights.admit(ticket, prepared);
            return Ok(());
        }
        self.require_sendable(ticket, prepared.conduct.safety)?;
        if prepared.conduct.safety.has_effect() {
            self.require_not_abandoned(ticket)?;
        }
        self.note_admission(ticket, &prepared);
        self.undo_unused_writes(ticket)?;
        if prepared.conduct.safety == Safety::Local {
            return self.run_locally(ticket, &prepared, interpreter);
        }
        self.flights.admit(ticket, prepared);
        match self.journal.call(ticket).progress.wait() {
            Some(Wait::Sleep { until }) => self.waits.wake_at(*until, ticket),
            _ => self.flights.enqueue(ticket),
        }
        Ok(())
    }

    pub(super) fn note_credentials(&mut self, delivered: &[Ticket]) {
        for ticket in delivered {
            let call = self.journal.call(*ticket);
            let holds_one = |outcome: &Outcome| masks::tokens_in(outcome.result.json()).next().is_some();
            if !call.notes.tokens.is_empty() || call.outcome().is_some_and(holds_one) {
                self.credential_calls.push(ticket.position());
            }
        }
    }

    /// For a run that goes on from a snapshot. No replay shows it what to hide, or how to log in again.
    pub fn recall_credentials(&mut self, positions: Vec<u64>) -> Result<()> {
        for position in &positions {
            let call = self.recorded_at(*position)?;
            self.tools.recall_login(&call, None);
            self.tools.masks.recall_all_in(call.outcome().map_or("", |outcome| outcome.result.json()));
        }
        self.credential_calls = positions;
        Ok(())
    }

    fn note_admission(&mut self, ticket: Ticket, prepared: &Prepared) {
        let was_rewritten = prepared.arguments != self.journal.call(ticket).request.arguments;
        let writes = prepared.conduct.writes_workspace;
        let changes: Vec<_> = self
            .tools
            .files_changed(prepared.as_seen())
            .iter()
            .map(|path| self.tools.workspace.real_name(path))
            .collect();
        let is_rewrite = self.journal.call(ticket).request.writes_a_file();
        let replaces = if is_rewrite { changes.last().and_then(|name| self.digest_as_read(name)) } else { None };
        let terms = Terms {
            replaces,
            effective_arguments: was_rewritten.then(|| prepared.arguments.clone()),
            schema: prepared.schema.clone(),
            writes_workspace: writes && matches!(self.watched, Watched::Everything { .. }),
            changes_any_file: writes && changes.is_empty(),
            changes,
        };
        if let Watched::Reads(reads) = &mut self.watched {
            reads.note_changes(&terms);
        }
        self.journal.set_terms(ticket, terms);
        self.journal.notes(ticket).spend = prepared.conduct.spends.then_some(Spend::UNKNOWN);
    }

    /// What a file must hold for the run to replace it, if the run has read it.
    pub fn digest_as_read(&mut self, name: &str) -> Option<String> {
        let Watched::Reads(reads) = &mut self.watched else { return None };
        reads.expected(&self.tools.workspace, name)
    }

    /// Parks a call for a person.
    fn ask(&mut self, ticket: Ticket, prepared: &Prepared, rule: String) -> Result<()> {
        let call = self.journal.call(ticket);
        if call.progress.wait().is_none() || prepared.arguments != *call.effective_arguments() {
            self.note_admission(ticket, prepared);
            self.journal.apply(ticket, CallEvent::Park(Wait::Approval { rule: rule.clone(), deadline: None }))?;
        }
        let call = self.journal.call(ticket);
        let wait = Error::new(Code::Waiting, format!("{} waits for an approval ({rule}): {}", call.id, describe(call)))
            .because(Cause::Wait { kind: WaitKind::Approval, call: Some(call.id.clone()), wake_at: None })
            .remedy(RunRemedy::AllowOrDeny(call.address(&self.held.claimed.order.id)));
        self.waits.add_for_outsider(ticket, wait);
        Ok(())
    }

    fn run_locally(
        &mut self,
        ticket: Ticket,
        prepared: &Prepared,
        interpreter: Option<&dyn Interpreter>,
    ) -> Result<()> {
        let permit = self.journal.permit_locally(ticket, os::now())?;
        let watch = self.held.stop.watch();
        let fate = self.tools.dispatch(prepared, &permit, self.held.stop, &watch, interpreter);
        // It may have been cut short.
        if watch.has_fired() {
            return Err(self.held.stop.reason());
        }
        let result = match fate {
            Dispatched::Answered(result) => result,
            Dispatched::Unsent(error) => return Err(error),
            Dispatched::Unknown(cause) | Dispatched::Unrepeatable(cause) => {
                ToolResult::failure(ToolErrorKind::Failed, cause)
            }
        };
        let result = self.screen(ticket, result, prepared.conduct.is_sensitive)?;
        self.journal.apply(ticket, CallEvent::Answer { result, screening: Screening::Passed, at: os::now() })
    }

    /// Takes the reply to a call that was sent. It is kept even if it may not be shown.
    pub(super) fn take_result(&mut self, ticket: Ticket, prepared: &Prepared, mut raw: ToolResult) -> Result<()> {
        raw.drop_details_too_deep();
        if let Watched::Reads(reads) = &mut self.watched
            && self.journal.call(ticket).terms.changes_any_file
        {
            reads.note_end_of_command(os::now());
        }
        let captured = if prepared.conduct.writes_workspace { self.capture_tree(ticket) } else { Ok(()) };
        // An outcome without its tree would be of files that a restore takes away.
        if let (Err(error), true) = (&captured, prepared.conduct.safety.is_replay_safe()) {
            self.journal.apply(ticket, CallEvent::Lose { cause: Some(error.message.clone()) })?;
            return captured;
        }
        self.journal.notes(ticket).tokens = std::mem::take(&mut raw.tokens);
        if raw.spend.is_some() {
            self.journal.notes(ticket).spend = raw.spend;
        }
        let answer = CallEvent::Answer { result: Payload::of(&raw), screening: Screening::Pending, at: os::now() };
        self.journal.apply(ticket, answer)?;
        let fingerprinted = if prepared.conduct.writes_workspace { self.note_workspace(ticket) } else { Ok(()) };
        // Hooks take their time, and a kill meanwhile must not cost the reply.
        if self.tools.has_result_hooks() {
            self.commit()?;
        }
        self.screen_kept(ticket, raw, prepared.conduct.is_sensitive).and(fingerprinted).and(captured)
    }

    pub fn capture_tree(&mut self, ticket: Ticket) -> Result<()> {
        if !self.held.store.is_durable() {
            return Ok(());
        }
        let Some(tree) = self.tools.tree.as_ref() else { return Ok(()) };
        let (record, pack) = tracing::debug_span!("tree").in_scope(|| tree.capture())?;
        self.journal.notes(ticket).workspace = Some(record.contents.tree.to_string());
        self.extras.tree = Some(record);
        self.extras.packs.extend(pack);
        Ok(())
    }

    pub(super) fn note_workspace(&mut self, ticket: Ticket) -> Result<()> {
        let Watched::Everything { except: own_files } = &mut self.watched else { return Ok(()) };
        let manifest = self.tools.workspace.manifest(&self.tools.limits, own_files)?;
        self.record_workspace(ticket, manifest);
        Ok(())
    }

    /// Commits, with a call, the workspace that it stands on or leaves.
    pub fn record_workspace(&mut self, ticket: Ticket, manifest: Manifest) {
        self.workspace = Some(manifest.fingerprint());
        self.journal.notes(ticket).workspace.clone_from(&self.workspace);
        self.extras.manifest = Some(manifest.0);
    }

    /// Takes up a tool call or a batch that the record, or a fork's inheritance, has answered.
    pub(super) fn take_recorded(&mut self, ticket: Ticket) -> Result<()> {
        let call = self.journal.call(ticket);
        if !self.journal.is_stored(ticket) {
            recheck::unless_waived(self.held, &self.tools, recheck::call(&self.tools, call))?;
            if let Watched::Reads(reads) = &mut self.watched {
                reads.take_in(call);
                // The fork's parent may have replaced the file since, and the fork then goes on from what that left.
                for (name, _) in &call.notes.shown_files {
                    if let Some(as_it_is) = reads.look_at(&self.tools.workspace, name.clone()) {
                        reads.watch(as_it_is);
                    }
                }
            }
        }
        if call.notes.workspace.is_some() {
            self.workspace.clone_from(&call.notes.workspace);
        }
        match call.outcome() {
            // Whether it was declared sensitive is not recorded.
            Some(outcome) if call.awaits_screening() => self.screen_kept(ticket, outcome.result.read()?, true),
            _ => Ok(()),
        }
    }

    fn screen_kept(&mut self, ticket: Ticket, raw: ToolResult, is_sensitive: bool) -> Result<()> {
        match self.screen(ticket, raw, is_sensitive) {
            Ok(result) => self.journal.apply(ticket, CallEvent::Screen { result }),
            Err(mut error) => {
                self.journal.apply(ticket, CallEvent::Withhold)?;
                error.withholds_effect = self.journal.call(ticket).is_effect();
                Err(error)
            }
        }
    }

    /// The result as the caller may see it, after hooks, policy and limits.
    fn screen(&mut self, ticket: Ticket, raw: ToolResult, is_sensitive: bool) -> Result<Payload> {
        let call = self.journal.call(ticket);
        let id = call.id.clone();
        let result = match self.tools.screen(ToolCall::new(&call.request.tool, call.effective_arguments()), raw) {
            Screened::Passed { result, rewritten_by } => {
                self.journal.notes(ticket).rewritten_by = rewritten_by;
                *result
            }
            Screened::Denied(reason) if !call.progress.safety().has_effect() => denial(reason),
            Screened::Denied(reason) => {
                let message = format!("{id} ran, and its result is withheld: {reason}");
                return Err(Error::new(Code::PolicyDenied, message).remedy(RunRemedy::ChangePolicy));
            }
        };
        self.tools.require_whole(&result, &format!("the result of {id}"))?;
        let payload = Payload::of(&result);
        let size = payload.json().len().saturating_sub(result.images.iter().map(|image| image.data.len()).sum());
        self.tools.limits.check(Limit::Payload, size, &format!("the result of {id}"))?;
        let call = self.journal.call(ticket);
        let shown = self.tools.files_shown(ToolCall::new(&call.request.tool, call.effective_arguments()), &result);
        self.note_shown(ticket, shown, &result.as_read);
        self.note_result(ticket, &id, &result, is_sensitive);
        Ok(payload)
    }

    pub(super) fn note_shown(&mut self, ticket: Ticket, paths: Vec<String>, as_read: &AsRead) {
        let Watched::Reads(reads) = &mut self.watched else { return };
        let workspace = &self.tools.workspace;
        for path in paths {
            let shown =
                as_read.whole.clone().or_else(|| reads.look_back(workspace, workspace.real_name(&path), as_read));
            self.journal.notes(ticket).shown_files.extend(shown.inspect(|shown| reads.watch(shown.clone())));
        }
    }

    pub(super) fn note_result(&mut self, ticket: Ticket, id: &CallId, result: &ToolResult, is_sensitive: bool) {
        let notes = self.journal.notes(ticket);
        notes.evidence.extend(self.evidence.as_mut().and_then(|folder| folder.keep(id, result, is_sensitive)));
        let flaw = match result {
            ToolResult { output_truncated: true, .. } => {
                "its output was truncated (see the tool's `limit`, and the limit `text`)"
            }
            ToolResult { details_omitted: true, .. } => "its details were left out (see the limit `text`)",
            _ if result.details["invalid_utf8"] == true => "its text is not valid UTF-8, so some bytes were replaced",
            _ => return,
        };
        notes.warning.get_or_insert(format!("{id}: {flaw}"));
    }
}
