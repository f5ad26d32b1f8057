use clap::Args;

use super::{OneOrder, views};
use crate::{
    cli::{Context, Exit, output::one_line},
    domain::{Result, task::Task},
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
        views::show_order(context, &store, &id)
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
