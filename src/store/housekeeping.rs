//! Removing finished orders, and checking that a store is sound.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Filter, Store, calls, children, evaluations, jobs, queries, sql::Connection};
use crate::{
    domain::{
        JobKey, OrderId, Result,
        call::Call,
        order::Order,
        status::{OrderStatus, TaskStatus},
        text,
    },
    os::witness::Witness,
};

/// Few enough that no live run waits long for the lock.
const LINEAGES_AT_ONCE: usize = 25;

const TABLES_BY_ORDER: [&str; 14] = [
    "order_keys",
    "tasks",
    "dependencies",
    "events",
    "artifacts",
    "programs",
    "calls",
    "blobs",
    "signals",
    "logs",
    "open_runs",
    "effects",
    "notices",
    "children",
];

impl Store {
    /// Removes the orders that finished over `age` seconds ago, and returns them.
    pub fn collect_garbage(&self, age: f64, takes_unreviewed: bool, dry_run: bool) -> Result<Vec<Order>> {
        let cutoff = self.now()? - age;
        let orders = self.each_order(Filter::default()).collect::<Result<Vec<_>>>()?;
        let successors: HashMap<_, _> =
            orders.iter().filter_map(|order| Some((&order.id, order.superseded_by.as_ref()?))).collect();
        // A lineage goes whole or not at all: a command finds its fork through the parent.
        let last_of = |id| std::iter::successors(Some(id), |id| successors.get(id).copied()).last();
        let mut lineages: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for order in &orders {
            lineages.entry(last_of(&order.id)).or_default().push(order);
        }
        let awaits_review = |order: &Order| matches!(order.status, OrderStatus::Reviewing | OrderStatus::Checking);
        let tried_again = evaluations::with_a_later_try(&orders);
        let is_given_up = |order: &Order| tried_again.contains(&order.id) && order.count(TaskStatus::Running) == 0;
        let is_over =
            |order: &Order| order.is_finished() || is_given_up(order) || (takes_unreviewed && awaits_review(order));
        // Such a failure is pending until a retry or a later run takes its place.
        let latest_runs = self.outlooks()?.into_iter().filter_map(|outlook| Some(outlook.latest?.order));
        let failed_nights: HashSet<_> =
            latest_runs.filter(|run| run.status == OrderStatus::Failed).map(|run| run.id).collect();
        let mut removable = Vec::new();
        for lineage in lineages.into_values().rev() {
            if lineage
                .iter()
                .all(|order| is_over(order) && order.updated_at <= cutoff && !failed_nights.contains(&order.id))
                && !self.must_remember(&lineage)?
            {
                removable.push(lineage);
            }
        }
        if dry_run {
            return Ok(removable.concat().iter().map(|order| (*order).clone()).collect());
        }
        let mut removed = Vec::new();
        for batch in removable.chunks(LINEAGES_AT_ONCE) {
            for order in self.write(|db| remove_unchanged(db, batch))? {
                let name = order
                    .run_name
                    .as_ref()
                    .filter(|name| Witness::read(name).is_some_and(|witness| witness.order_id == order.id));
                name.inspect(|name| Witness::forget(name));
                removed.push(order.clone());
            }
        }
        self.write(|db| {
            for table in ["workers", "replies", "evaluations"] {
                db.execute(&format!("DELETE FROM {table} WHERE updated_at <= ?1"), params![cutoff])?;
            }
            // A client needs its row when it reconnects, and one that lives has written since.
            let month_ago = db.now()? - 30.0 * 86_400.0;
            db.execute(
                "DELETE FROM deliveries WHERE updated_at <= ?1 AND updated_at <= ?2",
                params![cutoff, month_ago],
            )?;
            db.execute("DELETE FROM writers WHERE updated_at <= ?1", params![month_ago])
        })?;
        if removed.iter().any(Order::has_children) {
            removed.extend(self.collect_garbage(age, takes_unreviewed, false)?);
        }
        Ok(removed)
    }

    /// Whether anything still reaches it: an open call, an unmerged patch, or a command that would do its work again.
    fn must_remember(&self, lineage: &[&Order]) -> Result<bool> {
        let mut has_unfinished_evaluation = false;
        for order in lineage.iter().filter(|order| order.is_evaluation() && !order.delivered) {
            has_unfinished_evaluation |= self.has_key(&order.id)?;
        }
        for order in lineage {
            let is_open_run = order.status != OrderStatus::Accepted && self.is_open_run(&order.id)?;
            // The fork of another input or file has not done its parent's job.
            let is_takeover = lineage.iter().any(|other| other.run_name != order.run_name);
            if (order.has_open_patch() && order.superseded_by.is_none())
                || (is_open_run && (order.has_written_files || self.has_effects(&order.id)?))
                || (is_takeover && self.read(|db| jobs::has_unused_effects(db, &order.id))?)
                || (has_unfinished_evaluation && self.calls(&order.id, None)?.iter().any(Call::is_effect))
                || self.is_needed_by_family(order)?
                || self.unsettled_calls(&order.id)?.iter().any(Call::is_open)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A retry of its parent would start a child again that is gone.
    fn is_needed_by_family(&self, order: &Order) -> Result<bool> {
        let job = order.job.as_ref().map(JobKey::as_str);
        self.read(|db| {
            let has_parent = order.parent.is_some()
                && db.first("SELECT 1 FROM children WHERE job = ?1 LIMIT 1", params![job])?.is_some();
            Ok(has_parent || (order.has_children() && children::has_one_under_way(db, &order.id)?))
        })
    }

    fn is_open_run(&self, order_id: &OrderId) -> Result<bool> {
        Ok(self.read(|db| db.first("SELECT 1 FROM open_runs WHERE order_id = ?1", params![order_id]))?.is_some())
    }

    /// Whether the command that made the order would still find it.
    fn has_key(&self, order_id: &OrderId) -> Result<bool> {
        Ok(self.read(|db| db.first("SELECT 1 FROM order_keys WHERE order_id = ?1", params![order_id]))?.is_some())
    }

    /// Gives free space back to the system. It locks the store for as long as rewriting it takes.
    pub fn shrink(&self) -> Result<()> {
        self.read(|db| db.batch(db.dialect().reclaim_space))
    }

    /// How many orders were checked, and everything that is wrong.
    pub fn verify(&self) -> Result<(usize, Vec<String>)> {
        let (ids, mut problems) = self.read(|db| {
            let mut problems = db.dialect().find_corruption.map_or(Ok(Vec::new()), |sql| db.texts(sql, &[]))?;
            for table in TABLES_BY_ORDER {
                let sql = format!(
                    "SELECT DISTINCT order_id FROM {table} WHERE order_id <> '' AND NOT EXISTS (SELECT 1 FROM orders WHERE id = order_id)"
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

/// An order that has had an event since it was read, such as a fork, keeps its whole lineage.
fn remove_unchanged<'a>(db: &mut dyn Connection, lineages: &[Vec<&'a Order>]) -> Result<Vec<&'a Order>> {
    let sql = format!("SELECT facts FROM orders WHERE id = ?1{}", db.dialect().for_update);
    let mut removed = Vec::new();
    for lineage in lineages {
        let mut is_unchanged = true;
        for order in lineage {
            let current: Vec<Order> = db.states(&sql, params![order.id])?;
            is_unchanged &= current.iter().any(|current| current.event_count == order.event_count);
        }
        if is_unchanged {
            lineage.iter().try_for_each(|order| remove_order(db, &order.id))?;
            removed.extend(lineage);
        }
    }
    Ok(removed)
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
    // What a fork inherited goes on where its head start ends.
    let sql = "SELECT stream FROM calls WHERE order_id = ?1 GROUP BY task_id, stream \
               HAVING count(*) <> max(position) - CASE stream WHEN 'inherited' THEN min(position) - 1 ELSE 0 END";
    for stream in db.texts::<String>(sql, params![id])? {
        require(false, format!("the journal of {stream} has a gap"));
    }
    for call in calls::unsettled(db, id, None)?.iter().filter(|call| call.is_open()) {
        require(
            statuses.get(&call.place.task_id) != Some(&TaskStatus::Succeeded),
            format!("{} is open in a finished task", call.id),
        );
    }
    let sql = format!(
        "SELECT {} FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3 AND position = ?4",
        calls::COLUMNS
    );
    for key in db.query("SELECT task_id, stream, position FROM calls WHERE order_id = ?1", params![id])? {
        let row = db.first(&sql, params![id, key.text(0), key.text(1), key.count(2)])?;
        if let Some(Err(damage)) = row.as_ref().map(calls::read_call) {
            require(false, damage.message);
        }
    }
    for key in db.query("SELECT task_id, name, sha256 FROM blobs WHERE order_id = ?1", params![id])? {
        let sql = "SELECT data FROM blobs WHERE order_id = ?1 AND task_id = ?2 AND name = ?3";
        let data = db.first(sql, params![id, key.text(0), key.text(1)])?.map(|mut row| row.take_bytes(0));
        let intact = data.is_some_and(|data| text::sha256(data) == key.text(2));
        require(intact, format!("{} of task {} does not match its SHA-256", key.text(1), key.text(0)));
    }
    Ok(problems)
}
