use clap::Args;

use super::{OneOrder, views};
use crate::{
    cli::{Context, Exit, output::one_line},
    domain::{Error, OrderId, Result, task::Task},
    store::{Snapshot, Store},
};

/// Show an order, why it is stuck if it is, and the next command
#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    order: OneOrder,
}

impl Status {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        show_order(context, &store, &id)
    }
}

/// Show an order's tasks, and what each depends on
#[derive(Args)]
pub struct Tree {
    #[command(flatten)]
    order: OneOrder,
}

impl Tree {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let snapshot = store.snapshot(&id)?;
        let order = &snapshot.order;
        let count = snapshot.tasks.len();
        let line = |(task, number): (&Task, usize)| {
            let needs = if task.dependencies.is_empty() {
                String::new()
            } else {
                format!(" <- {}", task.dependencies.join(", "))
            };
            format!(
                "\n{} {} [{}/{}] {}{needs}",
                if number == count { "└─" } else { "├─" },
                task.id,
                task.role,
                task.status,
                one_line(&task.title, 100)
            )
        };
        context.show(&views::order(context, &snapshot), || {
            format!(
                "{id} [{}] {}{}",
                order.status,
                one_line(&order.goal, 100),
                snapshot.tasks.iter().zip(1..).map(line).collect::<String>()
            )
        })
    }
}

pub fn show_order(context: &Context, store: &Store, id: &OrderId) -> Result<Exit> {
    let snapshot = store.snapshot(id)?;
    let open_call = views::left_open(store, &snapshot.order)?.first().map(|call| call.unknown_outcome(id));
    context.show(&views::order(context, &snapshot), || describe(context, store, &snapshot, open_call.as_ref()))
}

fn describe(
    context: &Context,
    store: &Store,
    Snapshot { order, tasks, .. }: &Snapshot,
    open_call: Option<&Error>,
) -> String {
    let id = &order.id;
    let mut lines = vec![
        format!("WorkOrder: {id}\nStatus: {}\nGoal: {}", order.shown_status(), one_line(&order.goal, 500)),
        format!("Repository: {}\nHarness: {}", order.repository.display(), order.harness),
        format!("Budget: {}\nTasks: {}", views::describe_budget(&order.budget), tasks.len()),
    ];
    for task in tasks {
        let progress = task.progress.as_ref().map_or(String::new(), |advance| format!(" ({advance})"));
        lines.push(format!("  {}: {}/{} — {}{progress}", task.id, task.role, task.status, one_line(&task.title, 200)));
    }
    lines.extend(order.decision.iter().map(|decision| format!("Decision: {} by {}", decision.verdict, decision.actor)));
    lines.extend(order.forked_from.iter().map(|parent| format!("Forked from: {parent}")));
    lines.extend(order.superseded_by.iter().map(|successor| format!("Superseded by: {successor}")));
    let death = views::death(order, tasks);
    let problem = death.as_ref().or(open_call).or(views::problem(order, tasks));
    lines.extend(problem.map(|problem| format!("Reason: {}", problem.traceback().unwrap_or(&problem.message))));
    lines.extend(
        super::delivery::worktree_to_mend(store, order, problem).map(|dir| format!("Worktree: {}", dir.display())),
    );
    lines.extend(views::next_step(context, order, problem).map(|next| format!("Next: {next}")));
    lines.join("\n")
}
