//! What waits, and what needs a person.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{family, workers};
use crate::{
    domain::{
        Cause, Code, Error, ModelRemedy, OrderId, Result, TaskId, Time,
        call::Call,
        error::{CallOutline, WaitKind},
        job::{Start, Why},
        named_enum,
        order::Order,
        schedule::Schedule,
        status::{OrderStatus, TaskStatus},
        task::Task,
    },
    driver,
    store::{Filter, Outlook, StatusFilter, Store},
    views::{Hints, orders as views},
};

named_enum! {
    NeedKind {
        Approval = "approval",
        Blocked = "blocked",
        Review = "review",
        Failed = "failed",
        Cleanup = "cleanup",
        Overdue = "overdue",
        Paused = "paused",
        Worker = "worker",
        Store = "store",
        Signal = "signal",
        Sleep = "sleep",
        Child = "child",
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Need {
    pub work_order_id: OrderId,
    #[serde(with = "crate::domain::ids::blank_for_none")]
    #[schemars(with = "String")]
    pub task_id: Option<TaskId>,
    pub waiting_for: NeedKind,
    pub since: Time,
    pub wake_at: Option<Time>,
    pub message: String,
    pub hint: String,
    #[serde(flatten)]
    pub call: Option<CallOutline>,
    #[serde(skip)]
    pub problem: Option<Error>,
}

/// The `most` oldest of each kind.
pub fn waits(hints: &Hints, store: &Store, only: Option<&OrderId>, kinds: &[WaitKind], most: u64) -> Result<Vec<Need>> {
    let below = only.map(|id| family::stalled_below(store, &store.order(id)?, most)).transpose()?.unwrap_or_default();
    let mut needs = Vec::new();
    for whose in [only].into_iter().chain(below.iter().map(|order| Some(&order.id))) {
        for kind in kinds {
            for (order_id, task) in store.waiting_tasks(whose, *kind, most)? {
                needs.extend(wait_of(hints, store, order_id, task)?);
            }
        }
    }
    needs.sort_by(|a, b| a.work_order_id.cmp(&b.work_order_id));
    Ok(needs)
}

/// All that neither a live worker nor the passing of time will move on, from at `most` orders of each status.
pub fn needs(hints: &Hints, store: &Store, only: Option<&OrderId>, most: u64) -> Result<Vec<Need>> {
    let survey = Survey {
        hints,
        store,
        has_worker: workers::has_live_worker(store)?,
        outlooks: store.outlooks()?,
        evaluations: store.unfinished_evaluations()?.into_iter().map(|order| order.id).collect(),
    };
    let mut needs = waits(hints, store, only, &[WaitKind::Approval, WaitKind::Signal], most)?;
    // A sleep needs nobody, as long as somebody will wake it.
    if !survey.has_worker {
        needs.extend(waits(hints, store, only, &[WaitKind::Sleep], most)?);
    }
    if let Some(id) = only {
        let order = store.order(id)?;
        needs.extend(survey.needs_of(&order)?);
        for below in family::stalled_below(store, &order, most)? {
            // A pause reaches them all, and is told once.
            if !(order.is_paused && below.is_paused) {
                needs.extend(survey.needs_of(&below)?);
            }
        }
        return Ok(needs);
    }
    needs.extend(survey.needs_of_no_order()?);
    let mut suspects = store.orders_in_need(most)?;
    suspects.extend(survey.outlooks.iter().filter_map(|outlook| Some(outlook.latest.as_ref()?.order.clone())));
    suspects.extend(store.list(
        &Filter { status: Some(StatusFilter::Is(OrderStatus::Queued)), ..Filter::default() },
        None,
        most,
    )?);
    let by_id: BTreeMap<_, _> = suspects.iter().map(|order| (&order.id, order)).collect();
    let mut newest_first: Vec<_> = by_id.into_values().rev().collect();
    newest_first.sort_by(|a, b| b.created_at.total_cmp(&a.created_at));
    for order in newest_first {
        needs.extend(survey.needs_of(order)?);
    }
    Ok(needs)
}

fn wait_of(hints: &Hints, store: &Store, order_id: OrderId, task: Task) -> Result<Option<Need>> {
    let Some(wait) = task.problem else { return Ok(None) };
    let Some(Cause::Wait { kind, call, .. }) = wait.cause() else { return Ok(None) };
    let unsettled = store.unsettled_calls(&order_id)?;
    let parked = unsettled.iter().find(|parked| parked.place.task_id == task.id && Some(&parked.id) == call.as_ref());
    Ok(Some(Need {
        work_order_id: order_id,
        task_id: Some(task.id),
        waiting_for: match kind {
            WaitKind::Approval => NeedKind::Approval,
            WaitKind::Signal => NeedKind::Signal,
            WaitKind::Sleep => NeedKind::Sleep,
            WaitKind::Child => NeedKind::Child,
        },
        since: task.updated_at,
        wake_at: task.wake_at,
        hint: hints.hint(&wait).unwrap_or_default(),
        call: parked.map(driver::outline),
        message: wait.message.clone(),
        problem: Some(wait),
    }))
}

struct Survey<'a> {
    hints: &'a Hints,
    store: &'a Store,
    has_worker: bool,
    outlooks: Vec<Outlook>,
    /// The orders of those that have not ended.
    evaluations: HashSet<OrderId>,
}

impl Survey<'_> {
    fn needs_of_no_order(&self) -> Result<Vec<Need>> {
        let need = |waiting_for, since, problem: Error| Need {
            work_order_id: OrderId::default(),
            task_id: None,
            waiting_for,
            since,
            wake_at: None,
            hint: self.hints.hint(&problem).unwrap_or_default(),
            message: problem.message,
            problem: None,
            call: None,
        };
        let setbacks = self.store.recent_setbacks()?.into_iter();
        let mut needs: Vec<_> = setbacks.map(|notice| need(NeedKind::Store, notice.at, notice.problem)).collect();
        for Outlook { schedule, .. } in
            self.outlooks.iter().filter(|outlook| !outlook.schedule.is_paused && !self.has_worker)
        {
            let message = format!("no worker is alive to run the schedule `{}`", schedule.name);
            needs.push(need(
                NeedKind::Worker,
                schedule.planned_at,
                Error::new(Code::Waiting, message).hint("Start one: sq work worker"),
            ));
        }
        Ok(needs)
    }

    fn needs_of(&self, order: &Order) -> Result<Vec<Need>> {
        use OrderStatus::{Blocked, Cancelled, Checking, Failed, Merging, Paused, Queued, ReadyToMerge, Reviewing};
        let need = |waiting_for, message: &str, problem: Option<&Error>| Need {
            work_order_id: order.id.clone(),
            task_id: None,
            waiting_for,
            since: order.updated_at,
            wake_at: None,
            message: message.into(),
            problem: problem.cloned(),
            hint: views::next_step(self.hints, order, problem).unwrap_or_default(),
            call: None,
        };
        let block = |task_id: Option<&TaskId>, problem: &Error| Need {
            task_id: task_id.cloned(),
            ..need(NeedKind::Blocked, &problem.message, Some(problem))
        };
        // Its command, its schedule and `gc` all wait for the answer.
        let open_calls = views::left_open(self.store, order)?;
        if !open_calls.is_empty() {
            let as_block = |call: &Call| block(Some(&call.place.task_id), &call.unknown_outcome(&order.id));
            return Ok(open_calls.iter().map(as_block).collect());
        }
        let outlook =
            self.outlooks.iter().find(|outlook| outlook.latest.as_ref().is_some_and(|last| last.order.id == order.id));
        if let Some(Outlook { schedule, start: Start::Refuse(Why::UnderWay), .. }) = outlook
            && schedule.last_tick.is_some_and(|tick| Schedule::is_overdue(order, tick))
        {
            let problem = schedule.held_up_by(&order.id);
            return Ok(vec![need(NeedKind::Overdue, &problem.message, Some(&problem))]);
        }
        Ok(match (order.status, &order.problem) {
            _ if order.is_evaluation() && !self.evaluations.contains(&order.id) => Vec::new(),
            (Blocked, Some(problem)) => vec![block(None, problem)],
            (Blocked, None) => {
                let tasks = self.store.tasks_in(&order.id, TaskStatus::Blocked)?;
                tasks.iter().filter_map(|task| Some(block(Some(&task.id), task.problem.as_ref()?))).collect()
            }
            (Cancelled, _) if order.cancelling.is_some() && order.superseded_by.is_none() => {
                let tasks = self.store.tasks_in(&order.id, TaskStatus::Cancelled)?;
                let problems = tasks.iter().filter(|task| task.has_failed_to_clean_up()).flat_map(|task| &task.problem);
                problems
                    .map(|problem| need(NeedKind::Cleanup, &format!("its clean-up failed: {problem}"), Some(problem)))
                    .collect()
            }
            (Failed, _) if order.superseded_by.is_some() || order.parent.is_some() => Vec::new(),
            // Nobody was there to see it fail, or it has left its work half done.
            (Failed, _) if outlook.is_some() || order.webhook.is_some() || self.store.has_effects(&order.id)? => {
                let failed = self.store.tasks_in(&order.id, TaskStatus::Failed)?;
                let problem = views::problem(order, &failed);
                problem.iter().map(|problem| need(NeedKind::Failed, &problem.message, Some(problem))).collect()
            }
            (Paused, _) => vec![need(NeedKind::Paused, "it is paused", None)],
            (Queued, _) => {
                let neglect = self.neglect(order)?;
                neglect.iter().map(|problem| need(NeedKind::Worker, &problem.message, Some(problem))).collect()
            }
            (Reviewing | Checking | ReadyToMerge | Merging, _) if order.has_open_patch() => {
                vec![need(NeedKind::Review, "its patch is not merged", None)]
            }
            _ => Vec::new(),
        })
    }

    /// Why no worker will take a queued order, if none will.
    fn neglect(&self, order: &Order) -> Result<Option<Error>> {
        let first = self.store.first_task(&order.id)?;
        let problem = |message: &str| Error::new(Code::Waiting, message);
        let run_here = format!("Run it here: sq work run {}", order.id);
        Ok(if order.is_evaluation() {
            Some(problem("its evaluation has not ended").remedy(ModelRemedy::RunEvaluation))
        } else if first.was_interrupted {
            Some(problem("a person stopped it, so no worker takes it").hint(run_here))
        } else {
            (!self.has_worker).then(|| problem("it is queued, and no worker is alive").hint(run_here))
        })
    }
}
