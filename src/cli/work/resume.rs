use clap::Args;

use super::SomeOrders;
use crate::{
    cli::{
        Context, Exit,
        arguments::{self, BudgetFlags, LimitFlags, ProgramFlags},
    },
    domain::{
        Result, TaskId,
        order::{Amendment, Author},
        task::parse_task_id,
    },
    ops::resume::resume,
    store::Resumption,
};

/// Make a paused or blocked order claimable again, with higher limits or budgets if need be
#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    orders: SomeOrders,
    /// Only this task
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
    /// Who resumes it
    #[arg(long, default_value = "human")]
    actor: String,
    /// Go on in spite of what the block named; a program keeps what it has already read
    #[arg(long, requires = "reason")]
    accept_drift: bool,
    /// Remove the token and cost caps, which cannot hold once some spend is unknown
    #[arg(long, conflicts_with_all = ["max_cost", "max_tokens"])]
    no_spend_caps: bool,
    /// Make worktrees ready with this command from now on
    #[arg(long, value_name = "COMMAND", value_parser = arguments::not_blank)]
    setup: Option<String>,
    /// Why; it is recorded
    #[arg(long, value_parser = arguments::not_blank)]
    reason: Option<String>,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    budget: BudgetFlags,
}

impl Resume {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.orders.each(context, |store, id| resume(store, id, self.resumption()).map(|()| id.clone()))
    }

    fn resumption(&self) -> Resumption {
        Resumption {
            task_id: self.task.clone(),
            author: Author { actor: self.actor.clone(), reason: self.reason.clone().unwrap_or_default() },
            accept_drift: self.accept_drift.then(Vec::new),
            limits: self.limits.overrides(),
            amendment: Amendment { budget: self.budget.budget(), ..self.program.amendment() },
            lifts_spend_caps: self.no_spend_caps,
            setup: self.setup.clone(),
        }
    }
}
