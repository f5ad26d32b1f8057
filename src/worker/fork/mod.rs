//! A new order that goes on from an old one's journal, and repeats none of its effects.

mod carry;
mod head_start;

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use super::{Runner, guards};
use crate::{
    domain::{
        Cause, Code, Error, OrderId, OrderRemedy, Result, TaskId,
        call::{Call, CallKind, INHERITED, Origin},
        error::CallOutline,
        order::Order,
        status::TaskStatus,
        task::{Program, Task},
    },
    driver::{self, Scratch},
    journal::Failures,
    os::stop::Stop,
    program::{Mode, Run},
    store::NewOrder,
};

pub struct Fork<'a> {
    pub order_id: &'a OrderId,
    pub task_id: Option<&'a TaskId>,
    /// In place of the stored program. A null input keeps the stored one.
    pub program: Option<Program>,
    /// In place of either program's input, even if it is null.
    pub input: Option<Value>,
    pub own_files: &'a [String],
    /// Calls from this number on run afresh.
    pub from_call: Option<u64>,
    pub failures: Failures,
    /// A run that stopped because it would have repeated this one. The fork takes its place, and works where it does.
    pub for_run: Option<&'a OrderId>,
    /// Whether it is the same work tried again. That may be a model's task, which starts over.
    pub is_retry: bool,
}

#[derive(Default, Serialize)]
pub struct Rehearsal {
    status: &'static str,
    forked_from: OrderId,
    pub would_run: Option<CallOutline>,
    pub would_fail: Option<String>,
    pub reused: Vec<CallOutline>,
    /// Effects that the rehearsal did not reach, and that the fork would answer if it did.
    pub recorded_effects: Vec<CallOutline>,
}

impl Runner {
    /// The forked task comes first, and the parent's other unfinished tasks after it.
    pub fn plan_fork(&self, fork: &Fork) -> Result<NewOrder<'static>> {
        let mut lineage = self.stopped_lineage(fork.order_id)?;
        let as_read = |order: &Order| (order.id.clone(), order.event_count);
        let supersedes = lineage.last().map(as_read);
        let mut tasks = self.store.tasks(fork.order_id)?;
        // The fork takes over the children of the latest try.
        lineage[0].root_of_children = lineage.iter().rev().find_map(|order| order.root_of_children.clone());
        let mut also_supersedes = None;
        if let Some(run_id) = fork.for_run {
            if let Some(parent) = &lineage[0].parent {
                let message =
                    format!("{} is a child of {}, so no other run can take it over", fork.order_id, parent.order_id);
                return Err(
                    Error::new(Code::InvalidState, message).remedy(OrderRemedy::SeeStatus(parent.order_id.clone()))
                );
            }
            let run = self.stopped_lineage(run_id)?.remove(0);
            let Task { harness, harness_source, grants, .. } = self.store.first_task(run_id)?;
            tasks[0] = Task { harness, harness_source, grants, ..tasks[0].clone() };
            lineage[0].repository.clone_from(&run.repository);
            lineage[0].run_name.clone_from(&run.run_name);
            lineage[0].job.clone_from(&run.job);
            also_supersedes = Some(as_read(&run));
            lineage.push(run);
        }
        let parent = &lineage[0];
        let has_program = |task: &&Task| task.program_id.is_some() || fork.is_retry;
        let is_stuck = |task: &&Task| matches!(task.status, TaskStatus::Failed | TaskStatus::Blocked);
        let chosen = match fork.task_id {
            Some(id) => Some(self.store.task(&parent.id, id)?),
            None => {
                let unfinished = || tasks.iter().filter(has_program).find(|task| task.status != TaskStatus::Succeeded);
                tasks
                    .iter()
                    .filter(has_program)
                    .find(is_stuck)
                    .or_else(unfinished)
                    .or(tasks.iter().rfind(has_program))
                    .cloned()
            }
        };
        let chosen = chosen.filter(|task| has_program(&task) && task.unmet_dependencies == 0).ok_or_else(|| {
            Error::new(
                Code::InvalidState,
                format!(
                    "{} has no such task: only a program whose dependencies have succeeded can be forked",
                    parent.id
                ),
            )
            .remedy(OrderRemedy::SeeTasks(parent.id.clone()))
        })?;
        let others = tasks.iter().filter(|task| task.status != TaskStatus::Succeeded && task.id != chosen.id);
        let carried: Vec<_> = [&chosen].into_iter().chain(others).collect();
        let ids: HashSet<_> = carried.iter().map(|task| &task.id).collect();
        let new_tasks =
            carried.iter().map(|task| self.carry(&lineage, task, &ids, (task.id == chosen.id).then_some(fork)));
        Ok(NewOrder {
            order: parent.forked(),
            tasks: new_tasks.collect::<Result<_>>()?,
            queue: true,
            supersedes,
            also_supersedes,
            ..NewOrder::default()
        })
    }

    /// What the fork would reuse, and the first call that it would run.
    pub fn rehearse_fork(&self, mut new: NewOrder) -> Result<Rehearsal> {
        let mut task = new.tasks.swap_remove(0);
        let parent_id = new.order.forked_from.clone().unwrap_or_default();
        let program = task.program.clone().unwrap_or_default();
        let tools = self.toolbox(&new.order, &task.task)?;
        let scope = Order { id: parent_id.clone(), ..new.order.clone() }.value_scope();
        task.task.dependencies.clear();
        let scratch = Scratch::of_fork(&self.store, new.order, task)?;
        let stop = Stop::default();
        let held = scratch.held(&stop);
        let stored_values = || self.store.scoped_values(&scope);
        let attempt = Run {
            held,
            sandbox: &self.sandbox,
            tools: &tools,
            program: &program,
            mode: Mode::DryRun,
            stored_values: &stored_values,
        }
        .execute();
        let mut rehearsal = Rehearsal { status: "dry_run", forked_from: parent_id, ..Rehearsal::default() };
        if let Err(error) = attempt.ending {
            match error.cause() {
                Some(Cause::WouldRun(call)) => rehearsal.would_run = Some(call.clone()),
                _ if error.code == Code::ProgramError => rehearsal.would_fail = Some(error.message),
                _ => return Err(error),
            }
        }
        let calls = held.store.calls(&held.claimed.order.id, None)?;
        let taken: HashSet<_> =
            calls.iter().filter(|call| call.place.stream != INHERITED).filter_map(|call| call.reused_from()).collect();
        let list = |keep: &dyn Fn(&Call) -> bool| {
            calls
                .iter()
                .filter(|call| call.request.kind != CallKind::Reading && keep(call))
                .map(driver::outline)
                .collect()
        };
        rehearsal.reused = list(&|call| call.place.stream != INHERITED && call.origin() == Origin::Reused);
        rehearsal.recorded_effects =
            list(&|call| call.place.stream == INHERITED && call.is_effect() && !taken.contains(&call.place.position));
        Ok(rehearsal)
    }

    /// The order and all that have taken its place since.
    fn stopped_lineage(&self, order_id: &OrderId) -> Result<Vec<Order>> {
        let mut lineage = Vec::new();
        let mut next = Some(order_id.to_owned());
        while let Some(id) = next {
            super::recover(&self.store, &id)?;
            let order = self.store.order(&id)?;
            if order.count(TaskStatus::Running) > 0 {
                return Err(Error::new(
                    Code::AlreadyRunning,
                    format!("{id} is running, and only a stopped order can be forked"),
                )
                .remedy(OrderRemedy::AwaitOrCancel(id.clone())));
            }
            guards::require_no_open_call(&self.store, &id)?;
            next = order.superseded_by.clone();
            lineage.push(order);
        }
        Ok(lineage)
    }
}
