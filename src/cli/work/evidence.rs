use std::path::PathBuf;

use clap::Args;

use super::OneOrder;
use crate::{
    cli::{Context, Exit, output::table},
    delivery::evidence,
    domain::{Code, Error, Result, TaskId, evidence::Chunk, task::parse_task_id},
    os::secrets,
    workspace::Workspace,
};

/// List or read what a task's dependencies left for it, in an order made with --reuse-evidence
#[derive(Args)]
pub struct Evidence {
    #[command(flatten)]
    order: OneOrder,
    /// The task that would read it
    #[arg(long, value_parser = parse_task_id)]
    task: TaskId,
    /// Print the text behind this reference
    #[arg(long, value_name = "REFERENCE")]
    read: Option<String>,
    /// From this character on
    #[arg(long, value_name = "N", default_value = "0")]
    offset: usize,
    /// This many characters
    #[arg(long, value_name = "N", default_value = "4000", value_parser = clap::value_parser!(u16).range(1..=12_000))]
    limit: u16,
    /// The files against which it is current or stale [default: the order's repository]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

impl Evidence {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let snapshot = store.snapshot(&id)?;
        let workspace =
            Workspace::open(self.workspace.as_ref().unwrap_or(&snapshot.order.repository), store.location().files())?;
        let found = evidence::for_task(&store, &snapshot, &store.task(&id, &self.task)?, &workspace)?;
        let Some(reference) = &self.read else {
            let rows = found.iter().map(|each| {
                let source = each.tool.as_deref().unwrap_or("(its reply)");
                [&each.task_id, &*each.reference, each.freshness, each.verification, source].map(str::to_owned)
            });
            return context.show(&found, || {
                table(["TASK", "REFERENCE", "FRESHNESS", "VERIFICATION", "TOOL"], rows, "No evidence.")
            });
        };
        let wanted = found.iter().find(|each| each.reference == *reference).ok_or_else(|| {
            Error::new(Code::NotFound, "Evidence unavailable or denied")
                .hint(format!("See what there is: sq work evidence {id} --task {}", self.task))
        })?;
        let chunk = Chunk::of(reference, &secrets::redact(&wanted.labelled_text()), self.offset, self.limit.into());
        context.show(&chunk, || chunk.text.clone())
    }
}
