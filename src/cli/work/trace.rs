use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::OneOrder;
use crate::{
    cli::{
        Context, Exit,
        output::{aligned, one_line},
    },
    domain::{Result, TaskId, task::parse_task_id},
    pages,
    views::{calls::own_calls, step::Step},
};

const ROWS_AT_ONCE: usize = 2_000;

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
        let calls = own_calls(&store, &id, self.task.as_ref(), &|_| true)?;
        let steps = calls.map(|call| Step::of(&call?, context.json));
        let Some(path) = &self.html else {
            if context.json {
                return context.show_with_list(&json!({ "work_order_id": id, "html": null }), "calls", steps);
            }
            return print_table(context, steps);
        };
        let steps = steps.collect::<Result<Vec<_>>>()?;
        pages::trace::write(path, &store, &id, self.task.as_ref(), &steps)?;
        context.show(&json!({ "work_order_id": id, "html": path, "calls": steps }), || {
            format!("Wrote {}.", path.display())
        })
    }
}

fn print_table(context: &Context, steps: impl Iterator<Item = Result<Step>>) -> Result<Exit> {
    let mut steps = steps.peekable();
    if steps.peek().is_none() {
        context.say("No calls.")?;
    }
    let mut rows = vec![["TASK", "CALL", "LINE", "TOOL", "HOW", "DURATION", "BYTES", "ARGUMENTS"].map(str::to_owned)];
    let mut widths = Default::default();
    while let Some(step) = steps.next() {
        rows.push(row(&step?).map(|cell| one_line(&cell, 300)));
        if rows.len() == ROWS_AT_ONCE || steps.peek().is_none() {
            context.say(&aligned(&std::mem::take(&mut rows), &mut widths))?;
        }
    }
    Ok(Exit::Success)
}

fn row(step: &Step) -> [String; 8] {
    [
        step.task_id.to_string(),
        step.invocation_id.rsplit('/').next().unwrap_or_default().into(),
        step.place(),
        step.tool.clone(),
        format!("{}{}", step.fate(), if step.error.is_some() { ", failed" } else { "" }),
        step.duration(),
        step.result_bytes.to_string(),
        one_line(&step.arguments.to_string(), 80),
    ]
}
