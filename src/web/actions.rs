//! What an operator can do, through the API or a form. Each takes its command's options, but no actor, code or grant.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::visit::Visit;
use crate::{
    domain::{
        CallId, Code, Error, OrderId, Result, TaskId,
        budget::{Budget, Money},
        call::Call,
        limits::{LimitOverrides, LimitSetting},
        order::{Amendment, Author},
        status::OrderStatus,
        text,
    },
    ops::{
        self,
        approvals::{self, Answer, Answered, Signalled},
        reconcile::{Finding, Settled},
        review::{self, Seen},
        schedules::ScheduleView,
    },
    store::Resumption,
    views::orders::{self as views, OrderView},
    worker,
};

const LONGEST_CHECK: Duration = Duration::from_secs(300);

pub trait Action: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const SUMMARY: &str;
    type Reply: Serialize + JsonSchema;

    fn perform(self, visit: &Visit) -> Result<Self::Reply>;

    fn with_options(options: Value) -> Result<Self> {
        serde_path_to_error::deserialize(options).map_err(|cause| {
            Error::new(Code::Usage, format!("the options of `{}` are wrong: {cause}", Self::NAME))
                .hint("Nothing was done. /api/openapi.json lists the options, and no actor or grant is among them.")
        })
    }
}

/// An order as `sq work status` gives it.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Shown(#[schemars(with = "OrderView<'static>")] Value);

pub fn shown(visit: &Visit, id: &OrderId) -> Result<Shown> {
    Ok(Shown(text::to_value(&views::order(visit.hints, &visit.store.snapshot(id)?))))
}

fn author(visit: &Visit, reason: String) -> Author {
    Author { actor: visit.actor().into(), reason }
}

fn require_words(name: &str, given: &str) -> Result<()> {
    if given.trim().is_empty() {
        return Err(Error::new(Code::Usage, format!("this needs a {name}")).hint("Nothing was done. Give one."));
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    task_id: Option<TaskId>,
    /// By default, the one call that waits.
    invocation_id: Option<CallId>,
    reason: String,
}

impl Action for Allow {
    const NAME: &str = "allow";
    const SUMMARY: &str = "Let a parked call run, once";
    type Reply = Answered;

    fn perform(self, visit: &Visit) -> Result<Answered> {
        let Self { task_id, invocation_id, reason } = self;
        let answer = Answer { task_id, invocation_id, allows: true, author: author(visit, reason) };
        approvals::answer(visit.store, &visit.order_id()?, answer)
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Deny {
    task_id: Option<TaskId>,
    /// By default, the one call that waits.
    invocation_id: Option<CallId>,
    reason: String,
}

impl Action for Deny {
    const NAME: &str = "deny";
    const SUMMARY: &str = "Refuse a parked call";
    type Reply = Answered;

    fn perform(self, visit: &Visit) -> Result<Answered> {
        let Self { task_id, invocation_id, reason } = self;
        let reason = if reason.trim().is_empty() { "no reason given".into() } else { reason };
        let answer = Answer { task_id, invocation_id, allows: false, author: author(visit, reason) };
        approvals::answer(visit.store, &visit.order_id()?, answer)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    name: String,
    /// What `wait_for` returns.
    #[serde(default)]
    data: Value,
}

impl Action for Signal {
    const NAME: &str = "signal";
    const SUMMARY: &str = "Send a signal";
    type Reply = Signalled;

    fn perform(self, visit: &Visit) -> Result<Signalled> {
        require_words("name", &self.name)?;
        approvals::signal(visit.store, &visit.order_id()?, &self.name, &self.data, visit.actor())
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// Also send again the unsafe calls that ended in an error.
    retry_failed: bool,
}

impl Action for Retry {
    const NAME: &str = "retry";
    const SUMMARY: &str = "Go on with a failed order in a fork, which is the reply";
    type Reply = Shown;

    fn perform(self, visit: &Visit) -> Result<Shown> {
        shown(visit, &ops::retry::retry(visit.runner, &visit.order_id()?, self.retry_failed, Some(visit.actor()))?)
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Cancel {
    /// First let its programs run their `finally` blocks.
    cleanup: bool,
    reason: String,
}

impl Action for Cancel {
    const NAME: &str = "cancel";
    const SUMMARY: &str = "End an order";
    type Reply = Shown;

    fn perform(self, visit: &Visit) -> Result<Shown> {
        let id = visit.order_id()?;
        let author = author(visit, self.reason);
        if self.cleanup {
            visit.store.cancel_with_cleanup(&id, &author)?;
        } else {
            visit.store.decide(&id, OrderStatus::Cancelled, &author)?;
        }
        shown(visit, &id)
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Pause {
    reason: String,
}

impl Action for Pause {
    const NAME: &str = "pause";
    const SUMMARY: &str = "Stop an order at its next call";
    type Reply = Shown;

    fn perform(self, visit: &Visit) -> Result<Shown> {
        let id = visit.order_id()?;
        visit.store.pause(&id, &author(visit, self.reason))?;
        shown(visit, &id)
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Resume {
    task: Option<TaskId>,
    /// Go on in spite of what the block named. It needs a reason.
    accept_drift: bool,
    reason: String,
    /// Each as `NAME=VALUE`.
    limit: Vec<String>,
    max_cost: Option<f64>,
    max_tokens: Option<u64>,
    max_seconds: Option<u64>,
    max_tool_calls: Option<u64>,
    no_spend_caps: bool,
    /// Send a new unsafe call although a recorded one that it may stand for is unused.
    send_new_effects: bool,
}

impl Action for Resume {
    const NAME: &str = "resume";
    const SUMMARY: &str = "Let a paused or blocked order go on";
    type Reply = Shown;

    fn perform(self, visit: &Visit) -> Result<Shown> {
        if self.accept_drift {
            require_words("reason", &self.reason)?;
        }
        let limit = |typed: &String| typed.parse().map(|LimitSetting(limit, value)| (limit, value));
        let values = self.limit.iter().map(limit).collect::<Result<_, String>>();
        let values = values.map_err(|problem| Error::new(Code::Usage, problem).hint("For example: calls=5000"))?;
        let Self { max_cost, max_tokens, max_seconds, max_tool_calls, .. } = self;
        let budget = Budget {
            max_cost: max_cost.map(Money::from_dollars),
            max_tokens,
            max_seconds,
            max_tool_calls,
            ..Budget::default()
        };
        let resumption = Resumption {
            task_id: self.task,
            author: author(visit, self.reason),
            accept_drift: self.accept_drift.then(Vec::new),
            limits: LimitOverrides { preset: None, values },
            amendment: Amendment { budget, sends_new_effects: self.send_new_effects, ..Amendment::default() },
            lifts_spend_caps: self.no_spend_caps,
            setup: None,
        };
        let id = visit.order_id()?;
        ops::resume::resume(visit.store, &id, resumption)?;
        shown(visit, &id)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reconcile {
    task_id: TaskId,
    invocation_id: CallId,
    /// How you know.
    reason: String,
    /// It happened, and returned this.
    output: Option<String>,
    #[serde(default)]
    as_text: bool,
    /// It happened, with this whole result.
    result: Option<Value>,
    /// It did not happen, so it may be sent once more.
    #[serde(default)]
    allow_retry: bool,
    workspace: Option<String>,
    /// If no other call is open, let the order go on.
    #[serde(default)]
    resume: bool,
}

impl Action for Reconcile {
    const NAME: &str = "reconcile";
    const SUMMARY: &str = "Say what became of a call whose outcome is unknown";
    type Reply = Settled;

    fn perform(self, visit: &Visit) -> Result<Settled> {
        require_words("task_id", &self.task_id)?;
        require_words("reason", &self.reason)?;
        let outcomes = [self.output.is_some(), self.result.is_some(), self.allow_retry];
        if outcomes.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err(Error::new(Code::Usage, "this needs just one of `output`, `result` and `allow_retry`")
                .hint("Nothing was recorded."));
        }
        let store = visit.store;
        let id = visit.order_id()?;
        worker::recover(store, &id)?;
        let author = author(visit, self.reason);
        let finding = Finding {
            task_id: &self.task_id,
            invocation_id: &self.invocation_id,
            author: &author,
            saved: self.result,
            output: self.output.as_deref(),
            is_text: self.as_text,
            workspace: self.workspace.as_deref(),
            own_files: &[],
        };
        let mut settled = ops::reconcile::settle(visit.hints, store, &id, finding)?;
        let is_free =
            store.order(&id)?.status == OrderStatus::Blocked && !store.unsettled_calls(&id)?.iter().any(Call::is_open);
        if self.resume && is_free {
            ops::resume::resume(store, &id, Resumption { author, ..Resumption::default() })?;
            settled.hint = "A worker goes on with it.".into();
        }
        Ok(settled)
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Check {}

impl Action for Check {
    const NAME: &str = "check";
    const SUMMARY: &str = "Run an order's acceptance tests";
    type Reply = Shown;

    fn perform(self, visit: &Visit) -> Result<Shown> {
        let order = visit.store.order(&visit.order_id()?)?;
        review::check(visit.store, &visit.runner.extensions, &order, &order.repository, LONGEST_CHECK)?;
        shown(visit, &order.id)
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Approve {
    reason: String,
    /// Refuse unless the patch has this SHA-256.
    candidate_digest: Option<String>,
    candidate_id: Option<String>,
}

impl Action for Approve {
    const NAME: &str = "approve";
    const SUMMARY: &str = "Accept an order, so that its patch can be merged";
    type Reply = Shown;

    fn perform(self, visit: &Visit) -> Result<Shown> {
        let order = visit.store.order(&visit.order_id()?)?;
        let seen = Seen { digest: self.candidate_digest, artifact_id: self.candidate_id };
        review::approve(visit.store, &order, &order.repository, &author(visit, self.reason), &seen)?;
        shown(visit, &order.id)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendBack {
    comment: String,
}

impl Action for SendBack {
    const NAME: &str = "send-back";
    const SUMMARY: &str = "Have the implementer do another round";
    type Reply = Shown;

    fn perform(self, visit: &Visit) -> Result<Shown> {
        require_words("comment", &self.comment)?;
        let order = visit.store.order(&visit.order_id()?)?;
        review::send_back(visit.store, &order, &order.repository, &self.comment, visit.actor())?;
        shown(visit, &order.id)
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct RunSchedule {
    /// A past tick, such as `2026-03-01T02:30` in the schedule's zone.
    at: Option<String>,
}

impl Action for RunSchedule {
    const NAME: &str = "run";
    const SUMMARY: &str = "Run a schedule's program now; the reply is the run";
    type Reply = Shown;

    fn perform(self, visit: &Visit) -> Result<Shown> {
        let at =
            self.at.map(|typed| ops::schedules::past_tick(visit.store, &visit.request.subject, &typed)).transpose()?;
        shown(
            visit,
            &ops::schedules::run_now(visit.runner, &visit.request.subject, at, Some(visit.actor()), |_| Ok(()))?,
        )
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct PauseSchedule {}

impl Action for PauseSchedule {
    const NAME: &str = "pause";
    const SUMMARY: &str = "Stop a schedule from starting runs";
    type Reply = ScheduleView;

    fn perform(self, visit: &Visit) -> Result<ScheduleView> {
        visit.store.set_schedule_paused(&visit.request.subject, true)?;
        ScheduleView::named(visit.hints, visit.store, &visit.request.subject)
    }
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct ResumeSchedule {}

impl Action for ResumeSchedule {
    const NAME: &str = "resume";
    const SUMMARY: &str = "Let a paused schedule go on";
    type Reply = ScheduleView;

    fn perform(self, visit: &Visit) -> Result<ScheduleView> {
        visit.store.set_schedule_paused(&visit.request.subject, false)?;
        ScheduleView::named(visit.hints, visit.store, &visit.request.subject)
    }
}
