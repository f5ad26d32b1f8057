//! Removing finished orders, and checking that a store is sound.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Store, calls, queries, sql::Connection};
use crate::domain::{OrderId, Result, call::Call, order::Order, status::TaskStatus, text};

const TABLES_BY_ORDER: [&str; 9] =
    ["tasks", "dependencies", "events", "artifacts", "programs", "calls", "blobs", "signals", "logs"];

impl Store {
    /// Removes the orders that finished over `age` seconds ago, and names them.
    pub fn collect_garbage(&self, age: f64, dry_run: bool) -> Result<Vec<OrderId>> {
        let cutoff = self.now()? - age;
        let orders = self.orders(None)?;
        let successors: HashMap<_, _> =
            orders.iter().filter_map(|order| Some((&order.id, order.superseded_by.as_ref()?))).collect();
        // A lineage goes whole or not at all: a command finds its fork through the parent.
        let last_of = |id| std::iter::successors(Some(id), |id| successors.get(id).copied()).last();
        let mut kept = HashSet::new();
        for order in &orders {
            // An open call is a question that somebody still has to answer.
            if !order.is_finished()
                || order.updated_at > cutoff
                || self.unsettled_calls(&order.id)?.iter().any(Call::is_open)
            {
                kept.insert(last_of(&order.id));
            }
        }
        let removed: Vec<_> =
            orders.iter().map(|order| &order.id).filter(|id| !kept.contains(&last_of(id))).cloned().collect();
        if dry_run {
            return Ok(removed);
        }
        for batch in removed.chunks(200) {
            self.write(|db| batch.iter().try_for_each(|id| remove_order(db, id)))?;
        }
        self.write(|db| {
            db.execute("DELETE FROM order_keys WHERE NOT EXISTS (SELECT 1 FROM orders WHERE id = order_id)", &[])?;
            db.execute("DELETE FROM workers WHERE updated_at <= ?1", params![cutoff])?;
            // A client needs its row only while a commit is in doubt.
            let day_ago = db.now()? - 86_400.0;
            db.execute("DELETE FROM writers WHERE updated_at <= ?1", params![day_ago])
        })?;
        if !removed.is_empty() {
            self.read(|db| db.batch(db.dialect().reclaim_space))?;
        }
        Ok(removed)
    }

    /// How many orders were checked, and everything that is wrong.
    pub fn verify(&self) -> Result<(usize, Vec<String>)> {
        let (ids, mut problems) = self.read(|db| {
            let mut problems = db.dialect().find_corruption.map_or(Ok(Vec::new()), |sql| db.texts(sql, &[]))?;
            for table in TABLES_BY_ORDER {
                let sql = format!(
                    "SELECT DISTINCT order_id FROM {table} WHERE NOT EXISTS (SELECT 1 FROM orders WHERE id = order_id)"
                );
                problems.extend(
                    db.texts::<OrderId>(&sql, &[])?
                        .iter()
                        .map(|id| format!("{id}: it is gone, but has rows in {table}")),
                );
            }
            Ok((db.texts::<OrderId>("SELECT id FROM orders ORDER BY id", &[])?, problems))
        })?;
        for id in &ids {
            let found = self.read_consistently(|db| order_problems(db, id)).unwrap_or_else(|error| vec![error.message]);
            problems.extend(found.iter().map(|problem| format!("{id}: {problem}")));
        }
        Ok((ids.len(), problems))
    }
}

fn remove_order(db: &mut dyn Connection, id: &OrderId) -> Result<()> {
    db.execute("DELETE FROM orders WHERE id = ?1", params![id])?;
    for table in TABLES_BY_ORDER {
        db.execute(&format!("DELETE FROM {table} WHERE order_id = ?1"), params![id])?;
    }
    db.execute("DELETE FROM scoped_values WHERE scope = ?1", params![id])
}

fn order_problems(db: &mut dyn Connection, id: &OrderId) -> Result<Vec<String>> {
    let order: Order = queries::order(db, id)?;
    let tasks = queries::tasks(db, id)?;
    let mut problems = Vec::new();
    let mut require = |holds: bool, problem: String| problems.extend((!holds).then_some(problem));

    let mut counts = BTreeMap::new();
    let statuses: BTreeMap<_, _> = tasks.iter().map(|task| (&task.id, task.status)).collect();
    for task in &tasks {
        *counts.entry(task.status).or_insert(0) += 1;
        let running = task.status == TaskStatus::Running;
        require(
            running == task.lease_expires_at.is_some(),
            format!("task {} has a lease that does not fit its state", task.id),
        );
        let unmet =
            task.dependencies.iter().filter(|needed| statuses.get(needed) != Some(&TaskStatus::Succeeded)).count();
        require(unmet as u64 == task.unmet_dependencies, format!("task {} miscounts its dependencies", task.id));
        require(
            task.status.is_terminal() || !order.status.is_terminal(),
            format!("task {} outlives its order", task.id),
        );
    }
    require(counts == order.task_counts, "its task counts are wrong".into());

    let ready = order.has_room_for_a_worker() && tasks.iter().any(|task| task.ready_at().is_some());
    let listed =
        db.first("SELECT ready_at FROM orders WHERE id = ?1", params![id])?.and_then(|row| row.optional_time(0));
    require(ready == listed.is_some(), "the queue and its tasks disagree".into());

    let events = db.first("SELECT count(*), max(sequence) FROM events WHERE order_id = ?1", params![id])?;
    let complete = events.is_some_and(|row| row.count(0) == order.event_count && row.count(1) == order.event_count);
    require(complete, "events are missing".into());

    let sql = "SELECT task_id FROM events WHERE order_id = ?1 AND kind = 'task.completed' GROUP BY task_id HAVING count(*) > 1";
    for task_id in db.texts::<String>(sql, params![id])? {
        require(false, format!("task {task_id} completed more than once"));
    }
    let sql = "SELECT stream FROM calls WHERE order_id = ?1 GROUP BY task_id, stream HAVING count(*) <> max(position)";
    for stream in db.texts::<String>(sql, params![id])? {
        require(false, format!("the journal of {stream} has a gap"));
    }
    for call in calls::unsettled(db, id, None)?.iter().filter(|call| call.is_open()) {
        require(
            statuses.get(&call.place.task_id) != Some(&TaskStatus::Succeeded),
            format!("{} is open in a finished task", call.id),
        );
    }
    for key in db.query("SELECT task_id, name, sha256 FROM blobs WHERE order_id = ?1", params![id])? {
        let sql = "SELECT data FROM blobs WHERE order_id = ?1 AND task_id = ?2 AND name = ?3";
        let data = db.first(sql, params![id, key.text(0), key.text(1)])?.map(|mut row| row.take_bytes(0));
        let intact = data.is_some_and(|data| text::sha256(data) == key.text(2));
        require(intact, format!("{} of task {} does not match its SHA-256", key.text(1), key.text(0)));
    }
    Ok(problems)
}
