use clap::Args;

use super::{OneOrder, views};
use crate::{
    cli::{Context, Exit, output::one_line},
    domain::{Error, OrderId, Result, order::Order, task::Task},
    ops::family,
    store::{Snapshot, Store},
    views::brief::Brief,
};

/// Of each parent.
const SHOWN_CHILDREN: u64 = 20;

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
        let children = describe_children(&store, order, "   ")?;
        context.show(&views::order(context, &snapshot), || {
            format!(
                "{id} [{}] {}{}{children}",
                order.shown_status(),
                one_line(&order.goal, 100),
                snapshot.tasks.iter().zip(1..).map(line).collect::<String>()
            )
        })
    }
}

fn describe_children(store: &Store, parent: &Order, indent: &str) -> Result<String> {
    let Some(counts) = store.child_counts(parent)? else { return Ok(String::new()) };
    let mut text = format!("\n{indent}Children: {counts}");
    for child in store.children(&parent.id, SHOWN_CHILDREN)? {
        let Brief { goal, input, error, .. } = Brief::of(store, &child, child.updated_at)?;
        let line = format!(
            "{} [{}] {goal} {} {error}",
            child.id,
            child.shown_status(),
            input.map_or(String::new(), |input| format!("on {input}"))
        );
        text += &format!("\n{indent}├─ {}", one_line(line.trim_end(), 300));
        text += &describe_children(store, &child, &format!("{indent}│  "))?;
    }
    if counts.total > SHOWN_CHILDREN {
        text += &format!("\n{indent}└─ and {} more", counts.total - SHOWN_CHILDREN);
    }
    Ok(text)
}

pub fn show_order(context: &Context, store: &Store, id: &OrderId) -> Result<Exit> {
    let snapshot = store.snapshot(id)?;
    let open_call = views::left_open(store, &snapshot.order)?.first().map(|call| call.unknown_outcome(id));
    let value = views::value(store, &snapshot)?;
    let mut text = describe(context, store, &snapshot, open_call.as_ref());
    if let Some(value) = value.as_ref().filter(|value| !value.is_null()) {
        text += &format!("\nValue: {}", one_line(&value.to_string(), 2_000));
    }
    for child in
        family::stalled_below(store, &snapshot.order, SHOWN_CHILDREN / 4)?.iter().filter(|child| !child.is_paused)
    {
        let problem = store.first_task(&child.id)?.problem;
        let why = problem.as_ref().map_or(String::new(), |problem| one_line(&problem.message, 500));
        let next = views::next_step(context, child, problem.as_ref()).unwrap_or_default();
        text += &format!("\nIts child {} is {}: {why}\n{next}", child.id, child.status);
    }
    context.show(&views::order(context, &snapshot).with_value(value), || text)
}

fn describe(
    context: &Context,
    store: &Store,
    Snapshot { order, tasks, children, .. }: &Snapshot,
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
    lines.extend(children.map(|counts| format!("Children: {counts}")));
    lines.extend(order.parent.iter().map(|parent| format!("Parent: {}", parent.order_id)));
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
