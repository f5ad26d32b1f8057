//! A tick that finds the run before it failed halfway.

use super::{Runner, fork::Fork};
use crate::{
    domain::{OrderId, Result, order::Tick, schedule::Schedule, task::Program},
    journal::Failures,
    store::Created,
};

impl Runner {
    /// Queues the fork that finishes it, with the schedule's program as it is now and its failed calls made anew.
    pub fn finish_for(&self, schedule: &Schedule, failed: &OrderId) -> Result<OrderId> {
        let fork = Fork {
            order_id: failed,
            task_id: None,
            // It keeps the input that it began with.
            program: Some(Program { input: Default::default(), args: Vec::new(), ..schedule.program.clone() }),
            own_files: &[],
            input: None,
            from_call: None,
            failures: Failures::Retry,
            for_run: None,
            is_retry: true,
        };
        let mut new = self.plan_fork(&fork)?;
        if let Some((successor, _)) = new.supersedes.as_ref().filter(|(last, _)| last != failed) {
            return Ok(successor.clone());
        }
        let began = self.store.order(failed)?.created_at;
        new.order.tick.get_or_insert(Tick { schedule: schedule.name.clone(), at: began });
        new.order.is_standalone = false;
        new.tasks[0].task.grants.add(&schedule.task.grants);
        let (Created::New(id, _) | Created::Existing(id)) = self.store.create(&new)?;
        Ok(id)
    }
}
