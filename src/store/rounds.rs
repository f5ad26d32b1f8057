//! Adding a round to an order whose work is sent back.

use super::{LockedOrder, Store, queries};
use crate::domain::{OrderId, Result, TaskId, status::TaskStatus};

impl LockedOrder<'_> {
    pub(super) fn add_round(&mut self, objections: &str, actor: &str) -> Result<()> {
        let tasks = queries::tasks(self.db, &self.id)?;
        let round = self.send_back(&tasks, objections, actor)?;
        let has_succeeded =
            |id: &TaskId| tasks.iter().any(|task| task.id == *id && task.status == TaskStatus::Succeeded);
        for mut task in round.tasks {
            self.take_in(&mut task);
            task.unmet_dependencies = task.dependencies.iter().filter(|needed| !has_succeeded(needed)).count() as u64;
            task.dependencies.iter().try_for_each(|needed| self.add_dependency(needed, &task.id))?;
            self.save_task(&task)?;
        }
        for (waiting, needed) in round.waits {
            self.add_dependency(&needed, &waiting)?;
            let mut task = self.task(&waiting)?;
            task.dependencies.push(needed);
            task.unmet_dependencies += 1;
            self.requeue(&mut task);
            self.save_task(&task)?;
        }
        self.unblock_order();
        Ok(())
    }

    pub(super) fn add_dependency(&mut self, needed: &TaskId, by: &TaskId) -> Result<()> {
        self.db.execute("INSERT INTO dependencies VALUES (?1, ?2, ?3)", params![self.id, needed, by])
    }
}

impl Store {
    pub fn send_back(&self, order_id: &OrderId, objections: &str, actor: &str) -> Result<()> {
        self.change(order_id, |order| order.add_round(objections, actor))
    }
}
