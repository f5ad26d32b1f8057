use std::collections::HashSet;

use clap::Args;
use serde::Serialize;

use super::{AnyOrder, views, workers};
use crate::{
    cli::{
        Context, Exit,
        output::{self, one_line},
    },
    domain::{
        Cause, Code, Error, OrderId, Remedy, Result, TaskId, Time,
        call::Call,
        error::CallOutline,
        job::{Start, Why},
        order::Order,
        schedule::Schedule,
        status::{OrderStatus, TaskStatus},
        task::Task,
    },
    driver,
    store::{Outlook, Store},
};

/// List what waits for an approval, a signal or the end of a sleep
#[derive(Args)]
pub struct Pending {
    #[command(flatten)]
    order: AnyOrder,
    /// Also all else that needs a person: what is blocked, paused, overdue, half done or left with no worker, and patches to decide on
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct WaitView {
    work_order_id: OrderId,
    #[serde(with = "crate::domain::ids::blank_for_none")]
    task_id: Option<TaskId>,
    /// An approval, a signal or a sleep; with `--all` also `blocked`, `failed`, `cleanup`, `overdue`, `paused`, `worker`, `store` or `review`.
    waiting_for: &'static str,
    since: Time,
    wake_at: Option<Time>,
    message: String,
    hint: String,
    #[serde(flatten)]
    call: Option<CallOutline>,
}

impl WaitView {
    fn line(&self) -> String {
        let task = self.task_id.as_deref().unwrap_or("-");
        format!("{}  {task}  {}\n{}\n\n", self.work_order_id, one_line(&self.message, 500), self.hint)
    }
}

impl Pending {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let only = self.order.find(&store)?;
        let mut views = Vec::new();
        for (order_id, task) in store.waiting_tasks(only.as_ref())? {
            views.extend(wait_of(context, &store, order_id, task)?);
        }
        if self.all {
            // What a killed run needs shows only once it has been taken back.
            store.recover(only.as_ref(), None)?;
            let survey = Survey {
                context,
                store: &store,
                has_worker: workers::has_live_worker(&store)?,
                outlooks: store.outlooks()?,
                evaluations: store.unfinished_evaluations()?.into_iter().map(|order| order.id).collect(),
            };
            // A sleep needs nobody, as long as somebody will wake it.
            views.retain(|view| view.waiting_for != "sleep" || !survey.has_worker);
            match &only {
                Some(id) => views.extend(survey.needs_of(&store.order(id)?)?),
                None => {
                    views.extend(survey.needs_of_no_order()?);
                    for order in store.each_order(None) {
                        views.extend(survey.needs_of(&order?)?);
                    }
                }
            }
        }
        context.show(&views, || {
            if views.is_empty() { "Nothing is waiting.".into() } else { views.iter().map(WaitView::line).collect() }
        })?;
        if !self.all && !context.json {
            output::note(&context.pasteable("For what is blocked or needs a person otherwise: sq work pending --all"));
        }
        Ok(Exit::Success)
    }
}

fn wait_of(context: &Context, store: &Store, order_id: OrderId, task: Task) -> Result<Option<WaitView>> {
    let Some(wait) = task.problem else { return Ok(None) };
    let Some(Cause::Wait { kind, call, .. }) = wait.cause() else { return Ok(None) };
    let unsettled = store.unsettled_calls(&order_id)?;
    let parked = unsettled.iter().find(|parked| parked.place.task_id == task.id && Some(&parked.id) == call.as_ref());
    Ok(Some(WaitView {
        work_order_id: order_id,
        task_id: Some(task.id),
        waiting_for: kind.name(),
        since: task.updated_at,
        wake_at: task.wake_at,
        hint: context.hint(&wait).unwrap_or_default(),
        call: parked.map(driver::outline),
        message: wait.message,
    }))
}

/// Finds what neither a live worker nor the passing of time will move on.
struct Survey<'a> {
    context: &'a Context,
    store: &'a Store,
    has_worker: bool,
    outlooks: Vec<Outlook>,
    /// The orders of those that have not ended.
    evaluations: HashSet<OrderId>,
}

impl Survey<'_> {
    fn needs_of_no_order(&self) -> Result<Vec<WaitView>> {
        let need = |waiting_for, since, problem: Error| WaitView {
            work_order_id: OrderId::default(),
            task_id: None,
            waiting_for,
            since,
            wake_at: None,
            hint: self.context.hint(&problem).unwrap_or_default(),
            message: problem.message,
            call: None,
        };
        let setbacks = self.store.recent_setbacks()?.into_iter();
        let mut needs: Vec<_> = setbacks.map(|notice| need("store", notice.at, notice.problem)).collect();
        for Outlook { schedule, .. } in
            self.outlooks.iter().filter(|outlook| !outlook.schedule.is_paused && !self.has_worker)
        {
            let message = format!("no worker is alive to run the schedule `{}`", schedule.name);
            needs.push(need(
                "worker",
                schedule.planned_at,
                Error::new(Code::Waiting, message).hint("Start one: sq work worker"),
            ));
        }
        Ok(needs)
    }

    fn needs_of(&self, order: &Order) -> Result<Vec<WaitView>> {
        use OrderStatus::{Blocked, Cancelled, Checking, Failed, Merging, Paused, Queued, ReadyToMerge, Reviewing};
        let need = |waiting_for, message: &str, problem: Option<&Error>| WaitView {
            work_order_id: order.id.clone(),
            task_id: None,
            waiting_for,
            since: order.updated_at,
            wake_at: None,
            message: message.into(),
            hint: views::next_step(self.context, order, problem).unwrap_or_default(),
            call: None,
        };
        let block = |task_id: Option<&TaskId>, problem: &Error| WaitView {
            task_id: task_id.cloned(),
            ..need("blocked", &problem.message, Some(problem))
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
            return Ok(vec![need("overdue", &problem.message, Some(&problem))]);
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
                    .map(|problem| need("cleanup", &format!("its clean-up failed: {problem}"), Some(problem)))
                    .collect()
            }
            (Failed, _) if order.superseded_by.is_some() => Vec::new(),
            // Nobody was there to see it fail, or it has left its work half done.
            (Failed, _) if outlook.is_some() || self.store.has_effects(&order.id)? => {
                let failed = self.store.tasks_in(&order.id, TaskStatus::Failed)?;
                let problem = views::problem(order, &failed);
                problem.iter().map(|problem| need("failed", &problem.message, Some(problem))).collect()
            }
            (Paused, _) => vec![need("paused", "it is paused", None)],
            (Queued, _) => {
                let neglect = self.neglect(order)?;
                neglect.iter().map(|problem| need("worker", &problem.message, Some(problem))).collect()
            }
            (Reviewing | Checking | ReadyToMerge | Merging, _) if order.has_open_patch() => {
                vec![need("review", "its patch is not merged", None)]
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
            Some(problem("its evaluation has not ended").remedy(Remedy::RunEvaluation))
        } else if first.was_interrupted {
            Some(problem("a person stopped it, so no worker takes it").hint(run_here))
        } else {
            (!self.has_worker).then(|| problem("it is queued, and no worker is alive").hint(run_here))
        })
    }
}
