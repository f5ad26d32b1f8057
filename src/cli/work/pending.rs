use clap::Args;

use super::AnyOrder;
use crate::{
    cli::{
        Context, Exit,
        output::{self, one_line},
    },
    domain::{Result, error::WaitKind},
    ops::pending::{self, Need},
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

fn line(need: &Need) -> String {
    let task = need.task_id.as_deref().unwrap_or("-");
    format!("{}  {task}  {}\n{}\n\n", need.work_order_id, one_line(&need.message, 500), need.hint)
}

impl Pending {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let only = self.order.find(&store)?;
        let views = if self.all {
            // What a killed run needs shows only once it has been taken back.
            store.recover(only.as_ref(), None)?;
            pending::needs(context, &store, only.as_ref(), u64::MAX)?
        } else {
            pending::waits(context, &store, only.as_ref(), WaitKind::ALL, u64::MAX)?
        };
        context.show(&views, || {
            if views.is_empty() { "Nothing is waiting.".into() } else { views.iter().map(line).collect() }
        })?;
        if !self.all && !context.json {
            output::note(&context.pasteable("For what is blocked or needs a person otherwise: sq work pending --all"));
        }
        Ok(Exit::Success)
    }
}
