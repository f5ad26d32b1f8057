use std::{collections::BTreeMap, time::Duration};

use clap::Args;

use super::OneOrder;
use crate::{
    cli::{Context, Exit, output},
    domain::{Result, TaskId, log::Extent, status::TaskStatus, task::parse_task_id},
    os::secrets,
    views::LogView,
};

const POLL: Duration = Duration::from_millis(200);

/// Show what an order's programs printed and logged
#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    order: OneOrder,
    /// Only this task's
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
    /// Go on until every task has ended or is blocked
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let mut seen = BTreeMap::<TaskId, Extent>::new();
        let mut views = Vec::new();
        let mut last_shown = None;
        loop {
            // Read before the log, so that a task's last words are not missed.
            let tasks = match &self.task {
                Some(task_id) => vec![store.task(&id, task_id)?],
                None => store.tasks(&id)?,
            };
            for task in tasks.iter().filter(|task| task.claims > 0) {
                let seen = seen.entry(task.id.clone()).or_default();
                while let page = store.log_after(&id, &task.id, seen.total())?
                    && !page.is_empty()
                {
                    for entry in page {
                        *seen = entry.extent;
                        if context.json {
                            views.push(LogView::of(&task.id, entry));
                            continue;
                        }
                        if tasks.len() > 1 && last_shown.replace(task.id.clone()).as_ref() != Some(&task.id) {
                            output::print_text(&format!("==> {} <==", task.id))?;
                        }
                        output::print_data(&secrets::redact(&entry.text))?;
                    }
                }
            }
            let is_blocked = tasks.iter().any(|task| task.status == TaskStatus::Blocked);
            let goes_on = |status| status == TaskStatus::Running || !(is_blocked || TaskStatus::is_terminal(status));
            if !self.follow || !tasks.iter().any(|task| goes_on(task.status)) {
                return context.show(&views, String::new);
            }
            std::thread::sleep(POLL);
        }
    }
}
