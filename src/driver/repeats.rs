//! What stands between a new effect and its sending, when the journal alone cannot tell that it is new.

use std::{collections::HashMap, path::Path};

use serde_json::Value;

use super::{Driver, Purpose, SHOWN_CHARACTERS, describe, outline};
use crate::{
    domain::{
        Cause, Code, Error, OrderId, Remedy, Result,
        call::Call,
        order::Order,
        status::OrderStatus,
        text::{self, to_json},
    },
    journal::{Permit, Ticket},
    os::{crash, presence, secrets, witness::Witness},
    store::Claimed,
};

/// The run that made each effect, by the request's fingerprint.
pub(super) type AbandonedEffects = HashMap<String, OrderId>;

impl Driver<'_> {
    /// A run's name changes with its repository's path, its file's, its input, and on stdin its text. This catches
    /// every such change by what the run does.
    pub(super) fn require_not_abandoned(&mut self, ticket: Ticket) -> Result<()> {
        let order = &self.held.claimed.order;
        if order.run_name.is_none() || order.started_over || self.purpose != Purpose::Task {
            return Ok(());
        }
        if self.abandoned.is_none() {
            self.abandoned = Some(self.abandoned_effects()?);
        }
        let call = self.journal.call(ticket);
        let effects = self.abandoned.as_ref().filter(|effects| !effects.is_empty());
        let Some(run) = effects.and_then(|effects| effects.get(&call.request.fingerprint())) else { return Ok(()) };
        let message = format!(
            "the run {run} was left unfinished, and has already sent the call that this one would send:\n  {}",
            describe(call)
        );
        Err(Error::new(Code::EffectsCommitted, message)
            .because(Cause::Repeats { run: run.clone(), call: outline(call) })
            .remedy(Remedy::ReuseOrFresh)
            .remedy(Remedy::TellJobsApart))
    }

    fn abandoned_effects(&self) -> Result<AbandonedEffects> {
        let store = self.held.store;
        let mut effects = HashMap::new();
        let others = store.unfinished_runs()?;
        crash::point("runs-listed");
        for other in others {
            if self.is_abandoned(other.clone())? {
                for call in store.effects(&other.id)? {
                    effects.entry(call.request.fingerprint()).or_insert_with(|| other.id.clone());
                }
            }
        }
        Ok(effects)
    }

    /// A run's record and its process cannot be looked at in one instant, and a run that ends between the two looks
    /// seems dead. So the verdict counts only if the record is the same after it.
    fn is_abandoned(&self, mut other: Order) -> Result<bool> {
        loop {
            let verdict = self.may_be_an_earlier_self(&other);
            if let Ok(false) = verdict {
                return verdict;
            }
            match self.held.store.unfinished_run(&other.id)? {
                None => return Ok(false),
                Some(latest) if latest.event_count == other.event_count => return verdict,
                Some(latest) => other = latest,
            }
        }
    }

    fn may_be_an_earlier_self(&self, other: &Order) -> Result<bool> {
        let store = self.held.store;
        let own = &self.held.claimed.order;
        let was_moved = !other.repository.is_dir();
        let is_unrelated = other.id == own.id
            || other.created_at > own.created_at
            || (!was_moved && (other.repository != own.repository || own.live_beside.contains(&other.id)));
        if is_unrelated || (store.has_given_id(&own.id)? && store.has_given_id(&other.id)?) {
            return Ok(false);
        }
        if was_moved {
            return Ok(true);
        }
        let task = store.first_task(&other.id)?;
        let is_at_rest = (task.was_woken && other.status == OrderStatus::Queued)
            || matches!(other.status, OrderStatus::Waiting | OrderStatus::Reviewing | OrderStatus::Accepted);
        // One that waits, or has its result, is alive for as long as its own command can find it.
        if is_at_rest {
            let path = store.stored_program(&other.id, &task)?.and_then(|program| program.path);
            return Ok(!path.is_some_and(|path| Path::new(&path).exists()));
        }
        Ok(!presence::is_at_work(&task, store.now()?))
    }

    pub(super) fn inherited_holder(&self, ticket: Ticket) -> Option<&Call> {
        self.is_unasked_new_effect(ticket).then(|| self.journal.inherited_holder(self.journal.call(ticket))).flatten()
    }

    fn is_unasked_new_effect(&self, ticket: Ticket) -> bool {
        let call = self.journal.call(ticket);
        let is_new_effect =
            self.flights.has_effect(ticket) && call.progress.sendings() == 0 && !call.request.writes_a_file();
        is_new_effect && !self.held.claimed.task.sends_new_effects
    }

    pub(super) fn is_held(&self, ticket: Ticket) -> bool {
        self.inherited_holder(ticket).is_some() || (self.holds_effects() && self.is_unasked_new_effect(ticket))
    }

    /// Nobody is asked again to approve what the fork would then refuse to send.
    pub(super) fn require_worth_asking(&self, approval: Ticket) -> Result<()> {
        let Claimed { order, task, .. } = self.held.claimed;
        let call = self.journal.call(approval);
        match self.journal.inherited_holder(call) {
            Some(holder) if self.journal.is_retried(call) && !task.sends_new_effects && order.cancelling.is_none() => {
                Err(self.held_by(approval, holder))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn held_by(&self, new: Ticket, inherited: &Call) -> Error {
        let calls = [inherited, self.journal.call(new)];
        let [mut before, now] = calls.map(describe);
        before.extend(inherited.shown_failure().map(|failure| {
            format!(", which failed: {}", text::abbreviate(&secrets::redact(&failure.to_string()), 100))
        }));
        let message = format!(
            "the fork would send a new call while a like one that was made before is unused:\n  before  {before}\n  now     {now}{}",
            first_difference(calls[0].shown_arguments(), calls[1].shown_arguments())
        );
        Error::new(Code::EffectsCommitted, message)
            .because(Cause::Effects(vec![outline(inherited)]))
            .remedy(Remedy::SendNewEffects(self.held.claimed.order.id.clone()))
    }

    pub(super) fn leave_witness(&self, permits: &[Permit]) {
        let order = &self.held.claimed.order;
        if let Some(name) = &order.run_name
            && self.purpose == Purpose::Task
            && permits.iter().any(|permit| permit.safety().has_effect())
        {
            Witness {
                store: self.held.store.location().to_string(),
                order_id: order.id.clone(),
                revision: self.journal.revision(),
            }
            .write(name);
        }
    }
}

/// Further lines, for arguments that differ only past what `describe` shows of them.
pub(super) fn first_difference(before: &Value, now: &Value) -> String {
    let texts = [before, now].map(|arguments| to_json(&secrets::redact_json(arguments)));
    let [was, is] = text::around_first_difference([&texts[0], &texts[1]]);
    let is_shown = |whole: &str, part: &str| text::abbreviate(whole, SHOWN_CHARACTERS).contains(part);
    if is_shown(&texts[0], &was) && is_shown(&texts[1], &is) {
        return String::new();
    }
    format!("\nThey first differ here:\n  before  …{was}…\n  now     …{is}…")
}
