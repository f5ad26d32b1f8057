//! One task on its way to a fork: its program, what it inherits, and how far that still holds.

use std::{collections::HashSet, sync::Arc};

use super::{Fork, head_start};
use crate::{
    domain::{
        Code, EngineRemedy, Error, OrderId, Result, RunRemedy, TaskId,
        call::{Call, INHERITED},
        delivery::Isolation,
        order::Order,
        safety::Safety,
        task::{Drift, Engine, Program, Task},
    },
    driver::Reads,
    journal::{Candidate, Failures, LostCall, StreamId, idempotency_key, pass_on},
    program::{
        self, bookmarks,
        choice::{self, Wish},
    },
    store::{Blob, Edition, Inherited, NewTask, ProgramState},
    tools::Toolbox,
    worker::{Runner, guards, overwritten::FileUse},
    workspace::{Manifest, Workspace},
};

/// What a fork's parent has done.
#[derive(Default)]
struct Past {
    calls: Vec<Candidate>,
    has_calls: bool,
    has_written_a_file: bool,
    /// What it wrote to that file before is gone, and so must be written again.
    has_restored_a_file: bool,
    has_loaded_a_value: bool,
    /// The position of its first call that a fork would not take as it is.
    first_difference: Option<u64>,
}

impl Runner {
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

    /// A task's finished calls. Those that failed name their idempotency keys, which a fork could not work out for
    /// itself. `look` sees every call, those of `own_stream` first.
    fn candidates(
        &self,
        order_id: &OrderId,
        task_id: &TaskId,
        own_stream: &str,
        mut look: impl FnMut(&mut Call),
    ) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        let mut streams = self.store.streams(order_id, task_id)?;
        streams.sort_by_key(|name| name != own_stream);
        for name in streams {
            let stream = Arc::new(StreamId { order_id: order_id.clone(), task_id: task_id.clone(), name });
            for call in self.store.each_call(order_id, task_id, &stream.name) {
                let mut call = call?;
                look(&mut call);
                if call.outcome().is_none() {
                    continue;
                }
                let mut candidate = Candidate::of(&stream, &call);
                let was_sent_here = !candidate.is_inherited && call.progress.sendings() > 0;
                if was_sent_here && call.progress.safety() != Safety::Local && candidate.has_failed() {
                    candidate.key = Some(idempotency_key(order_id, &call));
                }
                candidates.push(candidate);
            }
        }
        Ok(candidates)
    }

    fn read_parent(
        &self,
        parent: &Order,
        task: &Task,
        stream: &str,
        engine: Option<Engine>,
        failures: Failures,
        workspace: &Workspace,
    ) -> Result<Past> {
        let mut past = Past::default();
        let mut file_use = FileUse::new(workspace);
        past.calls = self.candidates(&parent.id, &task.id, stream, |call| {
            let is_write = call.request.writes_a_file();
            past.has_calls = true;
            past.has_written_a_file |= is_write;
            past.has_restored_a_file |= is_write && call.request.arguments["op"] == "restore";
            past.has_loaded_a_value |= bookmarks::is_a_load(call);
            if call.place.stream == stream && (call.notes.raises_cancellation || failures.sends_again(call)) {
                past.first_difference.get_or_insert(call.place.position);
            }
            match engine {
                // A script on CPython decides for itself what a fork takes from the record.
                Some(Engine::Cpython) if is_write => call.notes.overwritten_file = call.terms.changes.last().cloned(),
                Some(Engine::Cpython) => {}
                _ if [INHERITED, stream].contains(&call.place.stream.as_str()) => file_use.take_in(call),
                _ => {}
            }
        })?;
        if engine != Some(Engine::Cpython) {
            let edited = Reads::load(&self.store, &parent.id, task, stream)?.look_again(workspace, &[]);
            file_use.mark(&mut past.calls, stream, &edited);
        }
        Ok(past)
    }

    /// What the lineage sent and got no answer to. `lost` starts with what the parent inherited of that kind.
    fn lost_calls(&self, lineage: &[Order], task: &Task, mut lost: Vec<LostCall>) -> Result<Vec<LostCall>> {
        for order in lineage {
            if !lost.is_empty() {
                let mut taken_up = HashSet::new();
                for stream in self.store.streams(&order.id, &task.id)?.iter().filter(|stream| *stream != INHERITED) {
                    for call in self.store.each_outline(&order.id, &task.id, stream, 0) {
                        taken_up.extend(call?.notes.key);
                    }
                }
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

    pub(super) fn carry(
        &self,
        lineage: &[Order],
        old: &Task,
        carried: &HashSet<&TaskId>,
        fork: Option<&Fork>,
    ) -> Result<NewTask> {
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
                true => RunRemedy::CreateAnew,
                false => RunRemedy::FinishBeforeFork(last.clone()),
            };
            for order in lineage {
                let refusal = guards::require_no_effects(&self.store, &order.id, &old.id, None, &subject);
                refusal.map_err(|error| error.remedy(remedy.clone()))?;
            }
            task.goal += &program::describe_results(&left_behind);
            return Ok(NewTask { task, program: None, inherited: None });
        };
        let tools = self.toolbox(parent, &task)?;
        let stream = &Program::stream(&program.id);
        let earlier = self.store.program_state(&parent.id, &old.id, &program.id)?.unwrap_or_default();
        let failures = fork.map_or(Failures::Keep, |fork| fork.failures);
        let past = self.read_parent(parent, old, stream, earlier.engine, failures, &tools.workspace)?;
        let mut engine = earlier.engine.or(past.has_calls.then_some(Engine::Monty));
        let parents_program = program.clone();
        if let Some(new) = fork.and_then(|fork| fork.program.clone()) {
            if !new.has_code_of(&program) {
                engine = engine_for_new_code(engine, past.has_written_a_file, &new, &tools, &task)?;
            }
            let input = if new.input.is_null() { program.input } else { new.input };
            let args = if new.args.is_empty() { program.args } else { new.args };
            program = Program { id: program.id, results: program.results, folder: program.folder, input, args, ..new };
        }
        if let Some(input) = fork.and_then(|fork| fork.input.clone()) {
            program.input = input;
        }
        program.results.extend(left_behind);

        let is_retry = fork.is_some_and(|fork| fork.is_retry);
        if past.has_loaded_a_value && (is_retry || parent.tick.is_some()) {
            guards::require_values_unchanged(&self.store, parent, old, stream)?;
        }
        let mut successors = Vec::new();
        for order in &lineage[1..] {
            successors.extend(self.candidates(&order.id, &old.id, stream, |_| {})?);
        }
        let from_call = fork.and_then(|fork| fork.from_call);
        let (mut inherited, prefix) = pass_on(past.calls, successors, stream, from_call);

        // That run may have a lineage of its own.
        if let Some(run_id) = fork.and_then(|fork| fork.for_run) {
            let calls = self.candidates(run_id, &old.id, stream, |_| {})?;
            inherited.extend(calls.into_iter().filter(|call| call.is_inherited && call.is_effect));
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
        let has_same_values = !past.has_loaded_a_value
            || bookmarks::moved(&self.store, parent, &old.id, &[stream], &own_doing)?.is_empty();
        let saw_what_is =
            is_same && has_same_values && !(is_retry && self.store.has_accepted_drift(&parent.id, &old.id)?);
        let state = ProgramState {
            program_id: program.id.clone(),
            seed,
            engine,
            edition,
            inherited_prefix: if saw_what_is && !past.has_restored_a_file { prefix } else { 0 },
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
        let head_start =
            head_start::offer(&self.store, (&parent.id, &old.id), &inherited, &state, past.first_difference)?;
        let inherited = Some(Inherited { calls: inherited, state, head_start });
        Ok(NewTask { task, program: Some(program), inherited })
    }
}

/// CPython runs whatever Monty does, so a fork never goes back. `None` leaves the choice to the fork.
fn engine_for_new_code(
    parents: Option<Engine>,
    has_written_a_file: bool,
    new: &Program,
    tools: &Toolbox,
    task: &Task,
) -> Result<Option<Engine>> {
    if parents != Some(Engine::Monty) {
        return Ok(parents);
    }
    if !has_written_a_file {
        return Ok(None);
    }
    // The engines record files in different ways, so CPython would add to a file what Monty has added already.
    let choice = choice::choose(new, tools, Wish { engine: Some(Engine::Monty), python: task.python.as_deref() });
    choice::require_no_differences(&choice.differences).map(|()| parents).map_err(|error| {
        let message = format!("the last run wrote files on Monty, so its fork runs there too, and {}", error.message);
        Error::new(Code::EffectsCommitted, message).remedy(EngineRemedy::StartOver)
    })
}
