use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::OneOrder;
use crate::{
    cli::{
        Context, Exit,
        output::{one_line, table},
    },
    domain::{Result, TaskId, task::parse_task_id},
    pages,
    views::{calls::own_outlines, step::Step},
};

/// Show an order's calls in order: source line, arguments, duration, size, and how each was answered
#[derive(Args)]
pub struct Trace {
    #[command(flatten)]
    order: OneOrder,
    /// Only this task's
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
    /// Also write a self-contained page, with the program beside a timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Trace {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let step = |outline| Step::of(&store.fill_in(&id, outline)?, context.json);
        let steps = own_outlines(&store, &id, self.task.as_ref())?.into_iter().map(step).collect::<Result<Vec<_>>>()?;
        if let Some(path) = &self.html {
            pages::trace::write(path, &store, &id, self.task.as_ref(), &steps)?;
        }
        let row = |step: &Step| {
            let name = step.invocation_id.rsplit('/').next().unwrap_or_default();
            let arguments = one_line(&step.arguments.to_string(), 80);
            let fate = format!("{}{}", step.fate(), if step.error.is_some() { ", failed" } else { "" });
            [
                step.task_id.to_string(),
                name.into(),
                step.place(),
                step.tool.clone(),
                fate,
                step.duration(),
                step.result_bytes.to_string(),
                arguments,
            ]
        };
        context.show(&json!({ "work_order_id": id, "html": self.html, "calls": steps }), || match &self.html {
            Some(path) => format!("Wrote {}.", path.display()),
            None => table(
                ["TASK", "CALL", "LINE", "TOOL", "HOW", "DURATION", "BYTES", "ARGUMENTS"],
                steps.iter().map(row),
                "No calls.",
            ),
        })
    }
}
