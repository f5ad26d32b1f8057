use clap::Args;

use super::OneOrder;
use crate::{
    cli::{Context, Exit, arguments},
    domain::{CallId, Result, TaskId, order::Author, task::parse_task_id, text},
    ops::approvals::{self, Answer},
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
        let answer = Answer { task_id: self.task_id, invocation_id: self.invocation_id, allows, author };
        let report = approvals::answer(&store, &id, answer)?;
        context.show(&report, || {
            format!(
                "{} is {}. Run the same command again, or leave it to a worker.",
                report.invocation_id, report.status
            )
        })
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
        let report = approvals::signal(&store, &id, &self.name, &data, &self.actor)?;
        let awaited = &report.awaited;
        if !awaited.contains(&self.name) {
            let instead = if awaited.is_empty() {
                String::new()
            } else {
                format!(" It waits for: {}.", text::list_some(awaited, 20))
            };
            tracing::warn!("no task of {id} is waiting for `{}`, so the signal is kept for later.{instead}", self.name);
        }
        context.show(&report, || format!("Sent {} to {id}.", self.name))
    }
}
