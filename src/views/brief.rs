//! An order as one row of a list.

use super::{columns::one_line, orders as views, times};
use crate::{
    domain::{
        Result, Time,
        order::Order,
        status::{OrderStatus, TaskStatus},
    },
    os::secrets,
    store::Store,
};

pub struct Brief {
    pub took: String,
    pub progress: String,
    pub goal: String,
    pub input: Option<String>,
    pub error: String,
}

impl Brief {
    pub fn of(store: &Store, order: &Order, now: Time) -> Result<Self> {
        let first = store.first_task(&order.id)?;
        let stuck = match order.status {
            OrderStatus::Failed => store.tasks_in(&order.id, TaskStatus::Failed)?,
            OrderStatus::Blocked => store.tasks_in(&order.id, TaskStatus::Blocked)?,
            OrderStatus::Waiting => store.tasks_in(&order.id, TaskStatus::Waiting)?,
            OrderStatus::Running => store.tasks_in(&order.id, TaskStatus::Running)?,
            _ => Vec::new(),
        };
        let death = views::death(order, &stuck);
        let problem = if order.status == OrderStatus::Running { death.as_ref() } else { views::problem(order, &stuck) };
        let error = problem.and_then(|problem| problem.message.lines().next());
        let is_alone = order.task_total() == 1;
        let end = match order.status {
            OrderStatus::Running if death.is_none() => now,
            OrderStatus::Running => order.updated_at,
            _ if is_alone => first.updated_at,
            _ => order.updated_at,
        };
        let progress = match &first.progress {
            Some(advance) if is_alone => {
                format!("{}{}", advance.done, advance.total.map_or(String::new(), |total| format!("/{total}")))
            }
            _ if let Some(counts) = store.child_counts(order)? => format!("{}/{}", counts.succeeded, counts.total),
            _ => format!("{}/{}", order.count(TaskStatus::Succeeded), order.task_total()),
        };
        let input =
            store.stored_program(&order.id, &first)?.map(|program| program.input).filter(|input| !input.is_null());
        let name = order.schedule().or(order.given_id()).or(order.webhook.as_deref());
        let goal = name.map_or(order.goal.clone(), |name| format!("{name}: {}", first.title));
        let retried = if order.superseded_by.is_some() { "(continued in a fork) " } else { "" };
        Ok(Self {
            took: first.started_at.map_or("-".into(), |start| times::span(end - start)),
            progress,
            goal,
            input: input.map(|input| one_line(&secrets::redact_json(&input).to_string(), 100)),
            error: format!("{retried}{}", one_line(error.unwrap_or(""), 100)),
        })
    }
}
