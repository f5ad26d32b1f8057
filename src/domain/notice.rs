//! What a person is to be told.

use serde::{Deserialize, Serialize};

use super::{
    Cause, Error, OrderId, TaskId, Time, error::WaitKind, named_enum, order::Order, status::TaskStatus, task::Task,
};

named_enum! {
    Occasion {
        Failed = "failed",
        Blocked = "blocked",
        Approval = "approval",
        Overdue = "overdue",
        CleanupFailed = "cleanup_failed",
        StoreWentBack = "store_went_back",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Notice {
    /// The same on every delivery.
    pub id: String,
    pub occasion: Occasion,
    pub order_id: OrderId,
    pub task_id: Option<TaskId>,
    pub problem: Error,
    pub at: Time,
    pub tries: u32,
}

impl Notice {
    pub fn new(id: String, occasion: Occasion, order_id: &OrderId, problem: Error, at: Time) -> Self {
        Self { id, occasion, order_id: order_id.clone(), task_id: None, problem, at, tries: 0 }
    }

    /// For a task that has just stopped, if it needs a person now or has left its order so.
    pub fn of_stop(order: &Order, task: &Task, now: Time) -> Option<Self> {
        let problem = task.problem.as_ref().or(order.problem.as_ref())?;
        let occasion = match (task.status, problem.cause()) {
            (TaskStatus::Failed, _) if order.parent.is_some() => return None,
            (TaskStatus::Failed, _) => Occasion::Failed,
            (TaskStatus::Blocked | TaskStatus::Succeeded, _) => Occasion::Blocked,
            (TaskStatus::Waiting, Some(Cause::Wait { kind: WaitKind::Approval, .. })) => Occasion::Approval,
            _ if task.has_failed_to_clean_up() => Occasion::CleanupFailed,
            _ => return None,
        };
        let id = format!("{}/{}", order.id, order.event_count);
        Some(Self { task_id: Some(task.id.clone()), ..Self::new(id, occasion, &order.id, problem.clone(), now) })
    }
}
