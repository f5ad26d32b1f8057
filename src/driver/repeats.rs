//! What stands between a new effect and its sending, when the journal alone cannot tell that it is new.

use std::path::Path;

use serde_json::Value;

use super::{Driver, HeldTask, Purpose, SHOWN_CHARACTERS, describe, lineage::inherited_at, outline};
use crate::{
    domain::{
        Cause, Code, Error, JobKey, OrderRemedy, Result, RunRemedy,
        order::Order,
        status::OrderStatus,
        text::{self, to_json},
    },
    journal::{Permit, Ticket},
    os::{crash, presence, secrets, witness::Witness},
    store::Claimed,
};

impl Driver<'_> {
    /// A job's key changes with its repository's path, its file's, its input, and on stdin its text. This catches
    /// every such change by what the run does.
    pub(super) fn require_not_abandoned(&mut self, ticket: Ticket) -> Result<()> {
        let HeldTask { store, claimed: Claimed { order, .. }, .. } = self.held;
        if order.job.is_none() || order.started_over || self.purpose != Purpose::Task {
            return Ok(());
        }
        if self.has_company.is_none() {
            self.has_company = Some(store.has_other_open_runs(&order.id)?);
        }
        if self.has_company == Some(false) {
            return Ok(());
        }
        let call = self.journal.call(ticket);
        let fingerprint = call.request.fingerprint();
        let others = store.unfinished_runs_with(&fingerprint, &order.id)?;
        crash::point("runs-listed");
        for id in others {
            let Some(other) = store.unfinished_run(&id)? else { continue };
            if self.is_abandoned(other.clone())? && !self.is_routine(&fingerprint, &other)? {
                let message = format!(
                    "the run {id} was left unfinished, and has already sent the call that this one would send:\n  {}",
                    describe(call)
                );
                return Err(Error::new(Code::EffectsCommitted, message)
                    .because(Cause::Repeats { run: id, call: outline(call) })
                    .remedy(RunRemedy::ReuseOrFresh)
                    .remedy(RunRemedy::TellJobsApart));
            }
        }
        Ok(())
    }

    /// Whether runs that succeeded show that the effect is not the `abandoned` one's own: this job has made it before, or
    /// that file has, for another input.
    fn is_routine(&self, fingerprint: &str, abandoned: &Order) -> Result<bool> {
        let store = self.held.store;
        let program_of = |run: &Order| {
            Ok::<_, Error>(store.stored_program(&run.id, &store.first_task(&run.id)?)?.unwrap_or_default())
        };
        let program = program_of(abandoned)?;
        for finished in store.finished_runs_with(fingerprint)? {
            let other = program_of(&finished)?;
            let is_other_input = other.path.is_some() && other.path == program.path && !other.has_input_of(&program);
            let own_job = &self.held.claimed.order.job;
            if is_other_input || (finished.job == *own_job && abandoned.job != *own_job && other.path != program.path) {
                return Ok(true);
            }
        }
        Ok(false)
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
        let is_unrelated = other.created_at > own.created_at
            || (!was_moved && (other.repository != own.repository || own.live_beside.contains(&other.id)));
        let is_named = |run: &Order| run.job.as_ref().is_some_and(JobKey::is_named);
        if is_unrelated || (is_named(own) && is_named(other)) {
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

    fn inherited_holder(&self, ticket: Ticket) -> Option<u64> {
        if self.is_unasked_new_effect(ticket) { self.journal.inherited_holder(self.journal.call(ticket)) } else { None }
    }

    pub(super) fn is_unasked_new_effect(&self, ticket: Ticket) -> bool {
        let call = self.journal.call(ticket);
        let is_new_effect =
            self.flights.has_effect(ticket) && call.progress.sendings() == 0 && !call.request.writes_a_file();
        is_new_effect && !self.held.claimed.task.sends_new_effects
    }

    pub(super) fn is_held(&self, ticket: Ticket) -> bool {
        self.inherited_holder(ticket).is_some()
            || self.is_held_by_children(ticket)
            || (self.holds_effects() && self.is_unasked_new_effect(ticket))
    }

    /// The block for the first queued call, if what a fork has inherited holds it back.
    pub(super) fn held_by_lineage(&self) -> Result<Option<Error>> {
        let Some(ticket) = self.flights.first_queued() else { return Ok(None) };
        if let Some(holder) = self.inherited_holder(ticket) {
            return self.held_by(ticket, holder).map(Some);
        }
        Ok(self.is_held_by_children(ticket).then(|| self.held_by_children(ticket)))
    }

    /// Nobody is asked again to approve what the fork would then refuse to send.
    pub(super) fn require_worth_asking(&self, approval: Ticket) -> Result<()> {
        let Claimed { order, task, .. } = self.held.claimed;
        let call = self.journal.call(approval);
        match self.journal.inherited_holder(call) {
            Some(holder) if self.journal.is_retried(call) && !task.sends_new_effects && order.cancelling.is_none() => {
                Err(self.held_by(approval, holder)?)
            }
            _ => Ok(()),
        }
    }

    fn held_by(&self, new: Ticket, holder: u64) -> Result<Error> {
        let inherited = &inherited_at(self.held, holder)?;
        let calls = [inherited, self.journal.call(new)];
        let [mut before, now] = calls.map(describe);
        before.extend(inherited.shown_failure().map(|failure| {
            format!(", which failed: {}", text::abbreviate(&secrets::redact(&failure.to_string()), 100))
        }));
        let message = format!(
            "the fork would make a new call, and has not come to one that was made before it:\n  before  {before}\n  now     {now}{}",
            first_difference(calls[0].shown_arguments(), calls[1].shown_arguments())
        );
        let id = self.held.claimed.order.id.clone();
        let may_be_one_call = !self.journal.is_retried(calls[1]) && calls[0].label() == calls[1].label();
        let remedy = if may_be_one_call { OrderRemedy::SendNewEffects(id) } else { OrderRemedy::StartOverOrGoOn(id) };
        Ok(Error::new(Code::EffectsCommitted, message).because(Cause::Effects(vec![outline(inherited)])).remedy(remedy))
    }

    /// A retry that does not come to its parent's rollback must not report, or store, that the work stands.
    pub fn require_no_skipped_effect(&self) -> Result<()> {
        let Claimed { order, task, .. } = self.held.claimed;
        match self.journal.skipped_effect() {
            Some(position) if !task.sends_new_effects && order.cancelling.is_none() => {
                let skipped = &inherited_at(self.held, position)?;
                let message = format!(
                    "the fork would succeed, and has not come to a call that was made before it:\n  {}",
                    describe(skipped)
                );
                Err(Error::new(Code::EffectsCommitted, message)
                    .because(Cause::Effects(vec![outline(skipped)]))
                    .remedy(OrderRemedy::StartOverOrGoOn(order.id.clone())))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn leave_witness(&self, permits: &[Permit]) {
        let order = &self.held.claimed.order;
        if let Some(name) = &order.run_name
            && !order.is_unattended()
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
