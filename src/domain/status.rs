//! Where an order or a task stands.

use super::named_enum;

named_enum! {
    #[derive(Default)]
    OrderStatus {
        #[default]
        Draft = "draft",
        Queued = "queued",
        Running = "running",
        Waiting = "waiting",
        Blocked = "blocked",
        Paused = "paused",
        Reviewing = "reviewing",
        Checking = "checking",
        ReadyToMerge = "ready_to_merge",
        Merging = "merging",
        Merged = "merged",
        RolledBack = "rolled_back",
        Accepted = "accepted",
        Rejected = "rejected",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl OrderStatus {
    pub fn is_terminal(self) -> bool {
        matches!(
            self,
            Self::Merged | Self::RolledBack | Self::Accepted | Self::Rejected | Self::Failed | Self::Cancelled
        )
    }
}

named_enum! {
    #[derive(Default)]
    TaskStatus {
        #[default]
        Pending = "pending",
        Running = "running",
        Waiting = "waiting",
        Blocked = "blocked",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl TaskStatus {
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}
