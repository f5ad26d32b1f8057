//! A new order that goes on from an old one's journal, and repeats none of its effects.

use std::collections::HashSet;

use serde::Serialize;

use super::{Runner, guards, overwritten};
use crate::{
    domain::{
        Cause, Code, Error, OrderId, Remedy, Result, TaskId,
        call::{Call, CallKind, Origin},
        delivery::Isolation,
        error::CallOutline,
        order::Order,
        safety::Safety,
        status::TaskStatus,
        task::{Drift, Engine, Program, Task},
    },
    driver::{self, Reads, Scratch},
    journal::{Failures, INHERITED, LostCall, bequest, idempotency_key},
    os::stop::Stop,
    program::{
        self, Mode, Run, bookmarks,
        choice::{self, Wish},
    },
    store::{Blob, Edition, NewOrder, NewTask, ProgramState},
    tools::Toolbox,
    workspace::Manifest,
};

pub struct Fork<'a> {
    pub order_id: &'a OrderId,
    pub task_id: Option<&'a TaskId>,
    /// In place of the stored program. A null input keeps the stored one.
    pub program: Option<Program>,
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
                return Err(Error::new(Code::InvalidState, message).remedy(Remedy::SeeStatus(parent.order_id.clone())));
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
            .remedy(Remedy::SeeTasks(parent.id.clone()))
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
        let scratch = Scratch::of(new.order, task)?;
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
                .remedy(Remedy::AwaitOrCancel(id.clone())));
            }
            guards::require_no_open_call(&self.store, &id)?;
            next = order.superseded_by.clone();
            lineage.push(order);
        }
        Ok(lineage)
    }

    /// Whether what the parent's reads returned still holds, and the fingerprint if the whole workspace is watched.
    fn compare_workspace(
        &self,
        parent: &Order,
        tools: &Toolbox,
        (old, task): (&Task, &mut Task),
        program_id: &str,
        began_on: &str,
    ) -> Result<(bool, String)> {
        match task.drift.unwrap_or(tools.harness.drift) {
            _ if task.isolation == Some(Isolation::Worktree) => Ok((true, String::new())),
            Drift::None => Ok((true, String::new())),
            Drift::Reads => {
                let mut reads = Reads::load(&self.store, &parent.id, old, &Program::stream(program_id))?;
                Ok((reads.look_again(&tools.workspace, &task.own_files).is_empty(), String::new()))
            }
            Drift::All => {
                let current = tools.workspace.manifest(&tools.limits, &mut task.own_files)?;
                let is_same = match self.store.blob(&parent.id, &task.id, Blob::Manifest)? {
                    Some(committed) => current.changes_since(&Manifest(committed.data), &task.own_files).is_empty(),
                    None => current.fingerprint() == began_on,
                };
                Ok((is_same, current.fingerprint()))
            }
        }
    }

    /// A task's calls. Those that failed name their idempotency keys, which a fork could not work out for itself.
    fn calls_with_keys(&self, order: &Order, task: &Task) -> Result<Vec<Call>> {
        let mut calls = self.store.calls(&order.id, Some(&task.id))?;
        for call in &mut calls {
            let was_sent_here = call.place.stream != INHERITED && call.progress.sendings() > 0;
            if was_sent_here && call.progress.safety() != Safety::Local && call.failure().is_some() {
                call.notes.key = Some(idempotency_key(&order.id, call));
            }
        }
        Ok(calls)
    }

    /// What the lineage sent and got no answer to. `lost` starts with what the parent inherited of that kind.
    fn lost_calls(&self, lineage: &[Order], task: &Task, mut lost: Vec<LostCall>) -> Result<Vec<LostCall>> {
        for order in lineage {
            if !lost.is_empty() {
                let outlines = self.store.call_outlines(&order.id, &task.id)?;
                let own = outlines.iter().filter(|call| call.place.stream != INHERITED);
                let taken_up: HashSet<_> = own.filter_map(|call| call.notes.key.as_ref()).collect();
                lost.retain(|call| !taken_up.contains(&call.key));
            }
            let mut unsettled = self.store.unsettled_calls(&order.id)?;
            unsettled.retain(|call| call.place.task_id == task.id && call.progress.sendings() > 0);
            unsettled.sort_by_key(|call| call.place.position);
            lost.extend(unsettled.into_iter().map(|call| LostCall {
                fingerprint: call.request.fingerprint(),
                key: idempotency_key(&order.id, &call),
                is_of_a_child: call.request.starts_a_child(),
                progress: call.progress,
            }));
        }
        Ok(lost)
    }

    fn carry(&self, lineage: &[Order], old: &Task, carried: &HashSet<&TaskId>, fork: Option<&Fork>) -> Result<NewTask> {
        let parent = &lineage[0];
        let mut task = old.unstarted();
        task.dependencies.retain(|needed| carried.contains(needed));
        task.own_files.extend_from_slice(fork.map_or(&[], |fork| fork.own_files));
        let mut left_behind = program::dependency_results(&self.store, parent, old)?;
        left_behind.retain(|id, _| !carried.contains(&TaskId::from(id.as_str())));
        let Some(mut program) = self.store.stored_program(&parent.id, old)? else {
            let subject = format!("task {} is a model's, so a fork would start it over", old.id);
            let last = &lineage[lineage.len() - 1].id;
            let remedy = match old.status.is_terminal() {
                true => Remedy::CreateAnew,
                false => Remedy::FinishBeforeFork(last.clone()),
            };
            for order in lineage {
                let refusal = guards::require_no_effects(&self.store, &order.id, &old.id, None, &subject);
                refusal.map_err(|error| error.remedy(remedy.clone()))?;
            }
            task.goal += &program::describe_results(&left_behind);
            return Ok(NewTask { task, program: None, inherited: None });
        };
        let calls_in = |order: &Order| self.calls_with_keys(order, old);
        let mut parents_calls = calls_in(parent)?;
        let tools = self.toolbox(parent, &task)?;
        let earlier = self.store.program_state(&parent.id, &old.id, &program.id)?.unwrap_or_default();
        let mut engine = earlier.engine.or((!parents_calls.is_empty()).then_some(Engine::Monty));
        if engine == Some(Engine::Cpython) {
            overwritten::mark_every_write(&mut parents_calls);
        } else {
            let stream = Program::stream(&program.id);
            overwritten::mark(&mut parents_calls, &stream, &tools.workspace);
            let edited = Reads::load(&self.store, &parent.id, old, &stream)?.look_again(&tools.workspace, &[]);
            overwritten::mark_changed_by_commands(&mut parents_calls, &stream, &tools.workspace, &edited);
        }
        // What it wrote to that file before is gone, and so must be written again.
        let has_restored_a_file =
            parents_calls.iter().any(|call| call.request.writes_a_file() && call.request.arguments["op"] == "restore");
        let failures = fork.map_or(Failures::Keep, |fork| fork.failures);
        let parents_program = program.clone();
        if let Some(new) = fork.and_then(|fork| fork.program.clone()) {
            if !new.has_code_of(&program) {
                engine = engine_for_new_code(engine, &parents_calls, &new, &tools, &task)?;
            }
            let input = if new.input.is_null() { program.input } else { new.input };
            let args = if new.args.is_empty() { program.args } else { new.args };
            program = Program { id: program.id, results: program.results, folder: program.folder, input, args, ..new };
        }
        program.results.extend(left_behind);

        let is_retry = fork.is_some_and(|fork| fork.is_retry);
        if is_retry || parent.tick.is_some() {
            guards::require_values_unchanged(&self.store, parent, old, &Program::stream(&program.id))?;
        }
        let successors = lineage[1..].iter().map(calls_in).collect::<Result<Vec<_>>>()?.concat();
        let from_call = fork.and_then(|fork| fork.from_call);
        let (mut inherited, prefix) = bequest(parents_calls, successors, &Program::stream(&program.id), from_call);

        // That run may have a lineage of its own.
        if let Some(run_id) = fork.and_then(|fork| fork.for_run) {
            inherited.extend(
                self.store.calls_after(run_id, &old.id, INHERITED, 0, u64::MAX)?.into_iter().filter(Call::is_effect),
            );
        }
        // If the parent never began, the first fork that did drew the seed.
        let (mut seed, mut edition) = (earlier.seed, earlier.edition);
        for successor in &lineage[1..] {
            if seed.is_empty() {
                ProgramState { seed, edition, .. } =
                    self.store.program_state(&successor.id, &old.id, &program.id)?.unwrap_or_default();
            }
        }
        if inherited.is_empty() && seed.is_empty() {
            edition = Edition::Current;
        }
        let (is_same, workspace) =
            self.compare_workspace(parent, &tools, (old, &mut task), &program.id, &earlier.workspace)?;
        // A run that went on in spite of drift holds what the files were, and watches what they are.
        let own_doing = bookmarks::published(&self.store, parent, &old.id)?;
        let has_same_values =
            bookmarks::moved(&self.store, parent, &old.id, &[&Program::stream(&program.id)], &own_doing)?.is_empty();
        let saw_what_is =
            is_same && has_same_values && !(is_retry && self.store.has_accepted_drift(&parent.id, &old.id)?);
        let state = ProgramState {
            program_id: program.id.clone(),
            seed,
            engine,
            edition,
            inherited_prefix: if saw_what_is && !has_restored_a_file { prefix } else { 0 },
            inherited_workspace: workspace,
            inherited_lost: if from_call.is_some() {
                Vec::new()
            } else {
                self.lost_calls(lineage, old, earlier.inherited_lost)?
            },
            inherited_failures: failures,
            has_parents_code: program.has_code_of(&parents_program) && program.has_input_of(&parents_program),
            ..ProgramState::default()
        };
        Ok(NewTask { task, program: Some(program), inherited: Some((inherited, state)) })
    }
}

/// CPython runs whatever Monty does, so a fork never goes back. `None` leaves the choice to the fork.
fn engine_for_new_code(
    parents: Option<Engine>,
    calls: &[Call],
    new: &Program,
    tools: &Toolbox,
    task: &Task,
) -> Result<Option<Engine>> {
    if parents != Some(Engine::Monty) {
        return Ok(parents);
    }
    if !calls.iter().any(|call| call.request.writes_a_file()) {
        return Ok(None);
    }
    // The engines record files in different ways, so CPython would add to a file what Monty has added already.
    let choice = choice::choose(new, tools, Wish { engine: Some(Engine::Monty), python: task.python.as_deref() });
    choice::require_no_differences(&choice.differences).map(|()| parents).map_err(|error| {
        let message = format!("the last run wrote files on Monty, so its fork runs there too, and {}", error.message);
        Error::new(Code::EffectsCommitted, message).remedy(Remedy::StartOver)
    })
}
