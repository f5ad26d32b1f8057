//! What a worker says of itself, for `work workers`.

use serde::{Deserialize, Serialize};

use super::{OrderId, TaskId, Time, named_enum, task::Holder};

named_enum! {
    WorkerStatus { Running = "running", Draining = "draining", Stopped = "stopped", Lost = "lost" }
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct WorkerReport {
    pub worker_id: String,
    pub status: WorkerStatus,
    pub pid: u32,
    pub hostname: String,
    pub started_at: Time,
    /// The one order that it works on, or else empty.
    pub reference: String,
    pub active: Vec<ActiveTask>,
    pub stats: Stats,
    pub config: Plan,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Holder>,
    /// By the store's clock.
    pub updated_at: Option<Time>,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ActiveTask {
    pub work_order_id: OrderId,
    pub task_id: TaskId,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Plan {
    pub order_id: Option<OrderId>,
    pub concurrency: usize,
    /// Ends when nothing more can be claimed.
    pub once: bool,
    /// Zero is no limit.
    pub max_tasks: u64,
    pub poll: f64,
    pub stale_after: Option<f64>,
    /// Whether `work workers` lists it.
    #[serde(skip)]
    pub registers: bool,
    /// It leaves `order_id` itself to the command that runs it.
    #[serde(skip)]
    pub only_children: bool,
}

impl Plan {
    /// For a command that works on one order, with up to eight of its tasks at once.
    pub fn of_one_order(order_id: OrderId, at_once: u64) -> Self {
        Self {
            order_id: Some(order_id),
            concurrency: at_once.min(8) as usize,
            once: false,
            max_tasks: 0,
            poll: 1.0,
            stale_after: None,
            registers: false,
            only_children: false,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Stats {
    pub started_at: Time,
    pub claimed: u64,
    pub succeeded: u64,
    pub blocked: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub waiting: u64,
    pub recovered_orders: u64,
    pub execution_errors: u64,
    pub last_activity_at: Option<Time>,
    pub last_error: String,
}
