//! Runs that start other runs.

use serde::{Deserialize, Serialize};

use super::{OrderId, named_enum};

/// How many generations may follow the run that a person started.
pub const DEEPEST: u32 = 16;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parentage {
    /// The order that started it, for which a fork may stand by now.
    pub order_id: OrderId,
    /// The first order of the run at the top, which pays for all below it.
    pub root: OrderId,
    /// From 1.
    pub depth: u32,
    /// How many of its siblings were under way when it began. Each is claimed before it.
    pub rank: u32,
}

named_enum! {
    ChildState { UnderWay = "under_way", Succeeded = "succeeded", Failed = "failed", Cancelled = "cancelled" }
}

#[derive(Debug, Clone, Copy, Default, Serialize, schemars::JsonSchema)]
pub struct ChildCounts {
    pub total: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub under_way: u64,
}

impl std::fmt::Display for ChildCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} succeeded", self.succeeded, self.total)?;
        let others = [(self.failed, "failed"), (self.cancelled, "cancelled"), (self.under_way, "under way")];
        others.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, how)| write!(f, ", {count} {how}"))
    }
}

/// As `Order::source` gives it for every order below that root.
pub fn source_under(root: &OrderId) -> String {
    format!("child:{root}")
}
