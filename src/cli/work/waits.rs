use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{AnyOrder, OneOrder, views};
use crate::{
    cli::{Context, Exit, arguments, output::one_line},
    domain::{
        CallId, Cause, Code, Error, OrderId, Remedy, Result, TaskId, Time,
        call::Wait,
        error::CallOutline,
        order::Author,
        status::{OrderStatus, TaskStatus},
        task::parse_task_id,
        text,
    },
    driver,
    store::Store,
};

/// List what waits for an approval, a signal or the end of a sleep
#[derive(Args)]
pub struct Pending {
    #[command(flatten)]
    order: AnyOrder,
    /// Also all else that needs a person: what is blocked or paused, and patches that await a decision
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct WaitView {
    work_order_id: OrderId,
    #[serde(with = "crate::domain::ids::blank_for_none")]
    task_id: Option<TaskId>,
    /// An approval, a signal or a sleep; with `--all` also `blocked`, `paused` or `review`.
    waiting_for: &'static str,
    since: Time,
    wake_at: Option<Time>,
    message: String,
    hint: String,
    #[serde(flatten)]
    call: Option<CallOutline>,
}

impl Pending {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let mut views = Vec::new();
        let only = self.order.find(&store)?;
        for (order_id, task) in store.waiting_tasks(only.as_ref())? {
            let Some(wait) = task.problem else { continue };
            let Some(Cause::Wait { kind, call, .. }) = wait.cause().cloned() else { continue };
            let hint = context.hint(&wait).unwrap_or_default();
            let unsettled = store.unsettled_calls(&order_id)?;
            let parked =
                unsettled.iter().find(|parked| parked.place.task_id == task.id && Some(&parked.id) == call.as_ref());
            views.push(WaitView {
                call: parked.map(driver::outline),
                work_order_id: order_id,
                task_id: Some(task.id),
                waiting_for: kind.name(),
                since: task.updated_at,
                wake_at: task.wake_at,
                message: wait.message,
                hint,
            });
        }
        let mut more = String::new();
        if self.all {
            // A run that was killed looks alive until someone takes it back.
            store.recover(only.as_ref(), None)?;
            views.extend(stuck(context, &store, only.as_ref())?);
        } else if !context.json
            && let count @ 1.. = stuck(context, &store, only.as_ref())?.len()
        {
            more = context.pasteable(&format!("{count} more need a person. See them: sq work pending --all"));
        }
        context.show(&views, || {
            let line = |view: &WaitView| {
                let task = view.task_id.as_deref().unwrap_or("-");
                format!("{}  {task}  {}\n{}\n\n", view.work_order_id, one_line(&view.message, 500), view.hint)
            };
            if views.is_empty() {
                format!("Nothing is waiting.\n{more}")
            } else {
                views.iter().map(line).collect::<String>() + &more
            }
        })
    }
}

/// What neither a worker nor the passing of time will move on.
fn stuck(context: &Context, store: &Store, only: Option<&OrderId>) -> Result<Vec<WaitView>> {
    use OrderStatus::{Blocked, Cancelled, Checking, Failed, Merging, Paused, ReadyToMerge, Reviewing};
    let mut found = Vec::new();
    for order in only.map_or_else(
        || Box::new(store.each_order(None)) as Box<dyn Iterator<Item = _>>,
        |id| Box::new([store.order(id)].into_iter()),
    ) {
        let order = order?;
        let mut add = |waiting_for, task_id, message: &str, problem: Option<&Error>| {
            let hint = views::next_step(context, &order, problem).unwrap_or_default();
            let work_order_id = order.id.clone();
            found.push(WaitView {
                work_order_id,
                task_id,
                waiting_for,
                since: order.updated_at,
                wake_at: None,
                message: message.into(),
                hint,
                call: None,
            });
        };
        match (order.status, &order.problem) {
            (Blocked, Some(problem)) => add("blocked", None, &problem.message, Some(problem)),
            (Blocked, None) => {
                for task in store.tasks_in(&order.id, TaskStatus::Blocked)? {
                    task.problem
                        .iter()
                        .for_each(|problem| add("blocked", Some(task.id.clone()), &problem.message, Some(problem)));
                }
            }
            // Its schedule waits for the answer.
            (Cancelled | Failed, _) if order.tick.is_some() => {
                for call in store.unsettled_calls(&order.id)?.iter().filter(|call| call.is_open()) {
                    let problem = call.unknown_outcome(&order.id);
                    add("blocked", Some(call.place.task_id.clone()), &problem.message, Some(&problem));
                }
            }
            (Paused, _) => add("paused", None, "it is paused", None),
            (Reviewing | Checking | ReadyToMerge | Merging, _) if order.has_open_patch() => {
                add("review", None, "its patch is not merged", None)
            }
            _ => {}
        }
    }
    Ok(found)
}

#[derive(Args)]
struct Parked {
    #[command(flatten)]
    order: OneOrder,
    /// The task [default: that of the one call that waits]
    #[arg(value_parser = parse_task_id)]
    task_id: Option<TaskId>,
    /// The call, as `work pending` shows it [default: the one that waits]
    invocation_id: Option<CallId>,
}

impl Parked {
    fn answer(self, context: &Context, allows: bool, author: Author) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let (task_id, call_id) = match self.task_id.clone().zip(self.invocation_id.clone()) {
            Some(named) => named,
            None => self.only_waiting(&store, &id)?,
        };
        store.answer_approval(&id, &task_id, &call_id, allows, &author)?;
        let status = if allows { "allowed" } else { "denied" };
        let report = json!({ "status": status, "work_order_id": id, "task_id": task_id, "invocation_id": call_id });
        context.show(&report, || format!("{call_id} is {status}. Run the same command again, or leave it to a worker."))
    }

    fn only_waiting(&self, store: &Store, id: &OrderId) -> Result<(TaskId, CallId)> {
        let mut waiting = store.unsettled_calls(id)?;
        waiting.retain(|call| matches!(call.progress.wait(), Some(Wait::Approval { .. })));
        waiting.retain(|call| self.task_id.as_ref().is_none_or(|task| *task == call.place.task_id));
        match waiting.as_slice() {
            [call] => Ok((call.place.task_id.clone(), call.id.clone())),
            [] => {
                Err(Error::new(Code::NotFound, format!("nothing in {id} waits for an approval"))
                    .remedy(Remedy::SeePending))
            }
            several => {
                let error = Error::new(
                    Code::InvalidInput,
                    format!("{} calls in {id} wait for an approval; name one", several.len()),
                );
                Err(error.remedy(Remedy::SeeOpenCalls(id.clone())))
            }
        }
    }
}

/// Let a parked call run, once, with exactly its arguments
#[derive(Args)]
pub struct Allow {
    #[command(flatten)]
    call: Parked,
    /// Who allows it
    #[arg(long, default_value = "human", value_parser = arguments::not_blank)]
    actor: String,
    /// Why; it is recorded
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
}

impl Allow {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.call.answer(context, true, Author { actor: self.actor, reason: self.reason })
    }
}

/// Refuse a parked call, which raises PermissionError in the program
#[derive(Args)]
pub struct Deny {
    #[command(flatten)]
    call: Parked,
    /// Who refuses it
    #[arg(long, default_value = "human", value_parser = arguments::not_blank)]
    actor: String,
    /// Why; the program sees it
    #[arg(long, default_value = "no reason given", value_parser = arguments::not_blank)]
    reason: String,
}

impl Deny {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.call.answer(context, false, Author { actor: self.actor, reason: self.reason })
    }
}

/// Send a signal, which one wait_for(NAME) of the order receives, now or later
#[derive(Args)]
pub struct Signal {
    #[command(flatten)]
    order: OneOrder,
    /// The signal's name
    #[arg(allow_hyphen_values = true)]
    name: String,
    /// What wait_for returns
    #[arg(long, value_name = "JSON|@FILE", default_value = "null", allow_hyphen_values = true)]
    data: String,
    /// Who sends it
    #[arg(long, default_value = "human")]
    actor: String,
}

impl Signal {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (data, (store, id)) = (arguments::json_argument("--data", &self.data)?, self.order.open(context)?);
        let awaited = store.signal(&id, &self.name, &data, &self.actor)?;
        if !awaited.contains(&self.name) {
            let instead = if awaited.is_empty() {
                String::new()
            } else {
                format!(" It waits for: {}.", text::list_some(&awaited, 20))
            };
            tracing::warn!("no task of {id} is waiting for `{}`, so the signal is kept for later.{instead}", self.name);
        }
        context.show(&json!({ "status": "sent", "work_order_id": id, "name": self.name, "awaited": awaited }), || {
            format!("Sent {} to {id}.", self.name)
        })
    }
}
