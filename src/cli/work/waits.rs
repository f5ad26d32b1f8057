use clap::Args;
use serde_json::json;

use super::OneOrder;
use crate::{
    cli::{Context, Exit, arguments},
    domain::{
        CallId, Code, Error, OrderId, Remedy, Result, TaskId, call::Wait, order::Author, task::parse_task_id, text,
    },
    store::Store,
};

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
        let data = arguments::json_argument("--data", &self.data)?;
        let (store, id) = self.order.open(context)?;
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
