//! Leases: claiming, renewing, settling and recovering tasks.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Blob, LockedOrder, ProgramState, Store, Syncing, calls,
    locked_order::Held,
    queries,
    sql::{Connection, NO_TASK, Row},
};
use crate::{
    domain::{
        CallId, Code, Error, OrderId, OrderRemedy, Payload, Result, TaskId, Time,
        budget::{Spend, SpendReport},
        call::Call,
        delivery::Isolation,
        family,
        lifecycle::{self, Ending},
        log::Advance,
        order::{Amendment, Artifact, Order},
        status::TaskStatus,
        task::{Holder, Lease, Program, Task},
        text::to_json,
    },
    os::presence::{self, Liveness},
};

const PAGE: u64 = 16;
/// A worktree loses nothing to a kill, so this many lost attempts in a row are free. More suggest a task that kills its worker.
const PATIENCE: u32 = 10;

/// An empty `source` is any.
fn ready_orders(db: &mut dyn Connection, after: &Cursor, source: &str, most: u64, lock: &str) -> Result<Vec<Row>> {
    let clock = db.dialect().clock;
    let sql = format!(
        "SELECT turn, ready_at, id FROM orders WHERE ready_at IS NOT NULL AND ready_at <= (SELECT {clock}) \
         AND (turn, ready_at, id) > (?1, ?2, ?3) AND (?4 = '' OR source = ?4) ORDER BY turn, ready_at, id LIMIT ?5{lock}"
    );
    db.query(&sql, params![after.0, after.1, after.2, source, most])
}

/// A place in the queue.
type Cursor = (u64, Time, String);

#[derive(Debug, Clone)]
pub struct Claimant {
    pub worker_id: String,
    pub holder: Option<Holder>,
    pub lease_seconds: f64,
}

impl Claimant {
    /// A power cut ends a claim's holder with it. One that is made by hand has been promised to somebody.
    pub(super) fn syncing(&self) -> Syncing {
        if self.holder.is_some() { Syncing::Later } else { Syncing::Now }
    }
}

/// Which orders a claim may be of.
#[derive(Default)]
pub enum Scope {
    #[default]
    Any,
    /// With all that are below it.
    Order(OrderId),
    /// By the family's root.
    Below(OrderId),
}

pub struct Claim<'a> {
    pub claimant: &'a Claimant,
    pub scope: &'a Scope,
    /// It has just had a task, so another is likely to be ready.
    pub is_hopeful: bool,
    /// Whether the claimant can run a task. Others are left for someone who can.
    pub can_run: &'a dyn Fn(&Order, &Task) -> bool,
}

#[derive(Debug, Clone)]
pub struct Claimed {
    pub order: Order,
    pub task: Task,
    pub lease: Lease,
}

impl Claimed {
    /// Whether the store can have nothing yet that the task's program has done.
    pub fn is_first_run(&self) -> bool {
        self.task.claims == 1 && self.order.forked_from.is_none() && !self.task.reserved
    }
}

pub struct Settlement {
    pub ending: Ending,
    pub completion: Option<Completion>,
    /// Kept whatever the ending.
    pub artifacts: Vec<Artifact>,
    /// Counted once, when the task reaches its final state.
    pub usage: Option<RunUsage>,
    pub advance: Option<Advance>,
    pub run_id: String,
    pub session_id: String,
    /// A person sees how it ends, and so needs no notice.
    pub is_watched: bool,
    pub syncing: Syncing,
}

impl From<Ending> for Settlement {
    fn from(ending: Ending) -> Self {
        Self {
            ending,
            completion: None,
            artifacts: Vec::new(),
            usage: None,
            advance: None,
            run_id: String::new(),
            session_id: String::new(),
            is_watched: false,
            syncing: Syncing::Now,
        }
    }
}

/// All that commits together with a task's success.
#[derive(Default)]
pub struct Completion {
    pub result: Payload,
    pub artifact: Artifact,
    /// The finished program, and its journal's revision.
    pub program: Option<(ProgramState, u64)>,
    pub scoped_writes: Map<String, Value>,
    /// What the program loaded, before any write of its own.
    pub scoped_reads: Map<String, Value>,
    /// Each one's type and data.
    pub events: Vec<(String, Value)>,
    /// Why the order's work goes back to its implementer.
    pub objections: Option<String>,
    /// The workspace as this task leaves it, for an order whose tasks build on each other's files.
    pub workspace: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Default)]
pub struct RunUsage {
    pub invocation_id: CallId,
    pub spend: Spend,
    pub tool_calls: u64,
    /// Those of `tool_calls` that no journal has charged to the order yet.
    pub uncharged: u64,
    pub iterations: u64,
    pub latency_ms: u64,
    pub provider: String,
    pub model: String,
    pub runtime: &'static str,
}

/// A `RunUsage` as scripts see it.
#[derive(Serialize)]
pub struct RunUsageReport {
    #[serde(flatten)]
    spend: SpendReport,
    task_id: TaskId,
    attempt: u32,
    observed_at: Time,
    cost_currency: Option<&'static str>,
    tool_calls: u64,
    iterations: u64,
    latency_ms: u64,
    provider: String,
    model: String,
    runtime: &'static str,
}

impl RunUsage {
    pub fn report(&self, task: &Task, observed_at: Time) -> RunUsageReport {
        RunUsageReport {
            spend: self.spend.report(),
            task_id: task.id.clone(),
            attempt: task.attempts,
            observed_at,
            cost_currency: self.spend.cost.map(|_| "USD"),
            tool_calls: self.tool_calls,
            iterations: self.iterations,
            latency_ms: self.latency_ms,
            provider: self.provider.clone(),
            model: self.model.clone(),
            runtime: self.runtime,
        }
    }
}

impl Store {
    /// Claims the first ready task of the order whose turn it is.
    pub fn claim(&self, claim: &Claim) -> Result<Option<Claimed>> {
        self.require_present()?;
        let order_id = match claim.scope {
            Scope::Any => return self.claim_from(claim, ""),
            Scope::Below(root) => return self.claim_from(claim, &family::source_under(root)),
            Scope::Order(id) => id,
        };
        let order = self.order(order_id)?;
        if order.count(TaskStatus::Running) < order.task_total()
            && let Some(claimed) = self.change(order_id, |order| order.claim_next(claim))?
        {
            return Ok(Some(claimed));
        }
        if order.has_children() { self.claim_from(claim, &family::source_under(order.family_root())) } else { Ok(None) }
    }

    fn claim_from(&self, claim: &Claim, source: &str) -> Result<Option<Claimed>> {
        let mut cursor = Cursor::default();
        if claim.is_hopeful
            && let Some(claimed) = self.claim_uncontested(claim, &cursor, source)?
        {
            return Ok(Some(claimed));
        }
        loop {
            let page = self.read(|db| ready_orders(db, &cursor, source, PAGE, ""))?;
            let Some(last) = page.last() else { return Ok(None) };
            if let Some(claimed) = self.claim_uncontested(claim, &cursor, source)? {
                return Ok(Some(claimed));
            }
            cursor = (last.count(0), last.time(1)?, last.text(2).to_owned());
            for row in &page {
                if let Some(claimed) = self.change(&row.text(2).into(), |order| order.claim_next(claim))? {
                    return Ok(Some(claimed));
                }
            }
        }
    }

    pub(super) fn has_ready_order(&self) -> Result<bool> {
        Ok(!self.read(|db| ready_orders(db, &Cursor::default(), "", 1, ""))?.is_empty())
    }

    /// Picks the order under the lock, so that busy workers do not all go for the same one.
    fn claim_uncontested(&self, claim: &Claim, after: &Cursor, source: &str) -> Result<Option<Claimed>> {
        self.write_syncing(claim.claimant.syncing(), |db| {
            let lock = db.dialect().skip_locked;
            let Some(row) = ready_orders(db, after, source, 1, lock)?.pop() else { return Ok(None) };
            LockedOrder::apply(db, &row.text(2).into(), |order| order.claim_next(claim))
        })
    }

    /// Claims one task for a person's command, which also gives a blocked or waiting task another try.
    pub fn claim_task(
        &self,
        order_id: &OrderId,
        task_id: &TaskId,
        claimant: &Claimant,
        amendment: &Amendment,
    ) -> Result<Option<Claimed>> {
        self.change(order_id, |order| {
            let mut task = order.task(task_id)?;
            let stopped = matches!(task.status, TaskStatus::Pending | TaskStatus::Blocked | TaskStatus::Waiting);
            if !stopped || task.unmet_dependencies > 0 || !order.order.has_room_for_a_worker() {
                return Ok(None);
            }
            amendment.apply(&mut order.order, &mut task);
            order.claim_task(task, claimant)
        })
    }

    pub fn renew(&self, lease: &Lease, seconds: f64) -> Result<Task> {
        self.change(&lease.order_id, |order| {
            let mut task = order.held_task(lease)?;
            order.extend_lease(&mut task, seconds);
            // A runner's renewals would drown the events that matter.
            if lease.claim.is_none() {
                order.emit(
                    "task.heartbeat",
                    Some(&task.id),
                    &lease.worker_id,
                    json!({ "lease_expires_at": task.lease_expires_at }),
                );
            }
            order.save_task(&task)?;
            Ok(task)
        })
    }

    /// Fails once the lease is no longer the task's. It writes nothing.
    pub fn check_lease(&self, lease: &Lease) -> Result<()> {
        self.read(|db| lifecycle::fence(&queries::task(db, &lease.order_id, &lease.task_id)?, lease, db.now()?))
    }

    pub fn settle(&self, lease: &Lease, settlement: &Settlement) -> Result<Task> {
        let program = settlement.completion.as_ref().and_then(|completion| completion.program.as_ref());
        let stream = program.map_or(String::new(), |(state, _)| Program::stream(&state.program_id));
        let settle = |order: &mut LockedOrder, held| Ok((order.settle(lease, held, settlement)?, order.order.clone()));
        let (task, order) =
            self.write_syncing(settlement.syncing, |db| LockedOrder::apply_held(db, lease, &stream, settle))?;
        // The next recovery makes up for it.
        if let Err(error) = self.wake_if_all_have_ended(&order) {
            tracing::warn!("{error}");
        }
        Ok(task)
    }

    /// Says that a holder who lost its lease has stopped, so that its calls can be reconciled.
    pub fn step_down(&self, lease: &Lease) -> Result<()> {
        self.change(&lease.order_id, |order| {
            let mut task = order.task(&lease.task_id)?;
            if Some(task.claims) != lease.claim {
                return Ok(());
            }
            if task.status == TaskStatus::Running {
                order.take_back(&mut task)?;
            }
            task.holder = None;
            order.save_task(&task)
        })
    }

    /// Takes back tasks whose holder is dead or whose lease has expired, and names the orders that changed.
    pub fn recover(&self, order_id: Option<&OrderId>, stale_after: Option<f64>) -> Result<Vec<OrderId>> {
        let (running, now) = self.read(|db| {
            let parent =
                order_id.map(|id| queries::order_if_any(db, id)).transpose()?.flatten().filter(Order::has_children);
            let family = parent.map(|parent| family::source_under(parent.family_root()));
            let sql = "SELECT order_id, state FROM tasks WHERE status = 'running' \
                       AND (order_id = coalesce(?1, order_id) OR (SELECT source FROM orders WHERE id = order_id) = ?2)";
            Ok((db.query(sql, params![order_id, family])?, db.now()?))
        })?;
        let mut changed = Vec::new();
        for row in running {
            let order_id = &OrderId::from(row.text(0));
            let seen: Task = row.json(1)?;
            let recovered = is_lost(&seen, now, stale_after)
                && self.change(order_id, |order| {
                    let mut task = order.task(&seen.id)?;
                    if !is_lost(&task, order.now, stale_after) {
                        return Ok(false);
                    }
                    order.take_back(&mut task)?;
                    order.save_task(&task).map(|()| true)
                })?;
            if recovered && !changed.iter().any(|id| id == order_id) {
                changed.push(order_id.to_owned());
            }
        }
        self.wake_parents()?;
        Ok(changed)
    }
}

/// Whether a running task's holder is dead, or has let its lease run out.
pub(super) fn is_lost(task: &Task, now: Time, stale_after: Option<f64>) -> bool {
    // After a pause, this process renews its own leases.
    let is_ours = task.holder.is_some() && task.holder == presence::own_if_taken();
    task.status == TaskStatus::Running
        && !is_ours
        && (task.lease_expires_at.is_none_or(|expiry| expiry <= now)
            || stale_after.is_some_and(|age| task.heartbeat_at.is_none_or(|beat| now - beat >= age))
            || presence::liveness(task.holder.as_ref()) == Liveness::Dead)
}

impl LockedOrder<'_> {
    fn claim_next(&mut self, claim: &Claim) -> Result<Option<Claimed>> {
        let mut skipped = 0u64;
        while self.order.has_room_for_a_worker() {
            let sql = "SELECT state FROM tasks WHERE order_id = ?1 AND ready_at IS NOT NULL AND ready_at <= ?2 \
                       ORDER BY ready_at, position LIMIT ?3 OFFSET ?4";
            // The first task nearly always does; the pages double for an order full of others' tasks.
            let now = self.now;
            let page = skipped + 1;
            let ready: Vec<Task> = self.db.states(sql, params![self.id, now, page, skipped])?;
            if ready.is_empty() {
                break;
            }
            for task in ready {
                if !(claim.can_run)(&self.order, &task) {
                    skipped += 1;
                } else if let Some(claimed) = self.claim_task(task, claim.claimant)? {
                    return Ok(Some(claimed));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn claim_task(&mut self, mut task: Task, claimant: &Claimant) -> Result<Option<Claimed>> {
        let _span = tracing::debug_span!("claim", order = %self.id, task = %task.id).entered();
        let was_blocked = task.status == TaskStatus::Blocked;
        // Only a fork has calls before its first claim.
        let may_have_calls = task.claims > 0 || self.order.forked_from.is_some();
        let open_call = if may_have_calls { self.open_call_problem(&task.id)? } else { None };
        let lease = match open_call {
            Some(problem) => {
                self.block(&mut task, problem);
                None
            }
            None => self.claim(&mut task, &claimant.worker_id, claimant.holder.clone(), claimant.lease_seconds),
        };
        if lease.is_none() && !was_blocked {
            self.tell_of_stop(&task)?;
        }
        self.save_task(&task)?;
        Ok(lease.map(|lease| Claimed { order: self.order.clone(), task, lease }))
    }

    fn take_back(&mut self, task: &mut Task) -> Result<()> {
        task.lost_at = presence::time_of_death(task.holder.as_ref()).or(Some(self.now));
        let open_call = self.abandon_open_calls(&task.id)?;
        let sql = "SELECT state FROM calls WHERE order_id = ?1 AND task_id = ?2 AND stream <> 'inherited' AND status = 'completed' \
           ORDER BY stream DESC, position DESC LIMIT 1";
        let latest: Vec<Call> = self.db.states(sql, params![self.id, task.id])?;
        let made_progress = latest.iter().any(|call| call.progress.stamp().attempt == task.attempts);
        task.fruitless_attempts = if made_progress { 0 } else { task.fruitless_attempts + 1 };
        let is_bound_for_worktree =
            task.holder.is_some() && latest.is_empty() && self.order.has_writers && task.program_id.is_none();
        let is_patient =
            self.order.cancelling.is_some() || task.isolation == Some(Isolation::Worktree) || is_bound_for_worktree;
        task.spared_attempts += u32::from(made_progress || (is_patient && task.fruitless_attempts <= PATIENCE));
        self.expire(task, open_call);
        self.tell_of_stop(task)
    }

    fn settle(&mut self, lease: &Lease, held: Held, settlement: &Settlement) -> Result<Task> {
        let Held { mut task, revision } = held;
        if lease.claim.is_none() && presence::liveness(task.holder.as_ref()) == Liveness::Alive {
            let message = format!("task {} is being run by {}, which settles it itself", task.id, task.worker_id);
            return Err(Error::new(Code::AlreadyRunning, message).remedy(OrderRemedy::WatchOrCancel(self.id.clone())));
        }
        let open_call = self.abandon_open_calls(&task.id)?;
        let mut ending = settlement.ending.clone();
        if let Ending::Waiting { wake_at, problem } = &mut ending
            && !self.still_waits(&task.id, problem.awaited_call())?
        {
            *wake_at = Some(self.now);
        }
        if open_call.is_none() {
            let mut completion = settlement.completion.as_ref();
            if let Some(name) = completion.map(|done| self.value_changed_by_another(done)).transpose()?.flatten() {
                ending = Ending::Blocked(Error::lost_update(&self.id, &name));
                completion = None;
            }
            if let Some(usage) = settlement.usage.as_ref()
                && ending.is_final_for(&task)
            {
                self.record_usage(&task, usage)?;
                task.usage_recorded = true;
            }
            if let Some(completion) = completion {
                if let Some((state, expected)) = &completion.program {
                    calls::require_revision(&self.id, revision, *expected)?;
                    task.metadata.insert("program_id".into(), json!(state.program_id));
                }
                self.publish(&task, completion)?;
                if let Some(objections) = &completion.objections {
                    self.add_round(objections, &task.worker_id)?;
                }
            }
        }
        for (field, value) in [(&mut task.run_id, &settlement.run_id), (&mut task.session_id, &settlement.session_id)] {
            if !value.is_empty() {
                field.clone_from(value);
            }
        }
        for artifact in &settlement.artifacts {
            self.add_artifact(Artifact { task_id: Some(task.id.clone()), ..artifact.clone() }, &task.worker_id)?;
        }
        task.progress = settlement.advance.clone().or(task.progress);
        task.fruitless_attempts = 0;
        self.end(&mut task, ending, open_call);
        if !settlement.is_watched {
            self.tell_of_stop(&task)?;
        }
        self.save_task(&task)?;
        if task.status == TaskStatus::Succeeded && self.order.task_total() > 1 {
            let sql = "SELECT task_id FROM dependencies WHERE order_id = ?1 AND needed_id = ?2";
            for dependent in self.db.texts::<TaskId>(sql, params![self.id, task.id])? {
                let mut dependent = self.task(&dependent)?;
                dependent.unmet_dependencies -= 1;
                self.save_task(&dependent)?;
            }
        }
        Ok(task)
    }

    /// Locks the rows of the values that a program has loaded and would store, and names one that is no longer as it was.
    fn value_changed_by_another(&mut self, completion: &Completion) -> Result<Option<String>> {
        let scope = self.order.value_scope();
        let mut updates: Vec<_> = completion.scoped_reads.iter().collect();
        updates.retain(|(name, _)| completion.scoped_writes.contains_key(*name));
        // Two orders that share a scope lock its rows in the same order.
        updates.sort_by_key(|(name, _)| *name);
        let sql = "INSERT INTO scoped_values VALUES (?1, ?2, 'null') ON CONFLICT (scope, name) DO UPDATE SET name = excluded.name RETURNING data";
        for (name, loaded) in updates {
            if self.db.states::<Value>(sql, params![scope, to_json(name)])?.first() != Some(loaded) {
                return Ok(Some(name.clone()));
            }
        }
        Ok(None)
    }

    fn record_usage(&mut self, task: &Task, run: &RunUsage) -> Result<()> {
        self.close_account(&task.id, run.spend)?;
        self.order.usage.tool_calls += run.uncharged;
        self.order.usage.iterations += run.iterations;
        self.order.usage.latency_ms += run.latency_ms;
        let usage = run.report(task, self.now);
        self.emit("usage.recorded", Some(&task.id), &task.worker_id, json!({ "invocation_id": run.invocation_id }));
        let metadata = json!({ "invocation_id": run.invocation_id, "usage": usage });
        let artifact = Artifact { task_id: Some(task.id.clone()), ..Artifact::new("usage", metadata) };
        self.add_artifact(artifact, &task.worker_id).map(drop)
    }

    fn publish(&mut self, task: &Task, completion: &Completion) -> Result<()> {
        if let Some((state, revision)) = &completion.program {
            let stream = Program::stream(&state.program_id);
            self.put_program_state(&task.id, &ProgramState { completed: true, ..state.clone() })?;
            if *revision > 0 {
                self.delete_blob(&task.id, Blob::Checkpoint(&stream))?;
            }
            let data = json!({ "program_id": state.program_id, "revision": revision + 1, "attempt": task.attempts });
            self.emit("program.completed", Some(&task.id), &task.worker_id, data);
        }
        for (kind, data) in &completion.events {
            self.emit(kind, Some(&task.id), &task.worker_id, data.clone());
        }
        let scope = self.order.value_scope();
        let mut writes: Vec<_> = completion.scoped_writes.iter().collect();
        writes.sort_by_key(|(name, _)| *name);
        for (name, value) in writes {
            let name = to_json(name);
            let data = to_json(value);
            if value.is_null() {
                self.db.execute("DELETE FROM scoped_values WHERE scope = ?1 AND name = ?2", params![scope, name])?;
            } else {
                let sql = "INSERT INTO scoped_values VALUES (?1, ?2, ?3) \
                           ON CONFLICT (scope, name) DO UPDATE SET data = excluded.data";
                self.db.execute(sql, params![scope, name, data])?;
            }
        }
        self.delete_blob(&task.id, Blob::Manifest)?;
        if let Some(manifest) = &completion.workspace {
            self.put_blob(NO_TASK, Blob::Manifest, manifest)?;
        }
        self.put_blob(&task.id, Blob::Result, completion.result.json().as_bytes())?;
        self.add_artifact(Artifact { task_id: Some(task.id.clone()), ..completion.artifact.clone() }, &task.worker_id)
            .map(drop)
    }
}
