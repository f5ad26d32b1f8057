//! The orders of a task's children: a new one, or the fork that goes on from one that failed.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Mutex,
};

use super::{Runner, fork::Fork, standalone::UNATTENDED_ATTEMPTS};
use crate::{
    domain::{
        Code, Error, Result, RunRemedy,
        budget::Budget,
        family::{ChildState, DEEPEST, Parentage},
        order::Order,
        task::{Program, Task},
        text,
        tool_result::{ToolErrorKind, ToolResult},
    },
    os,
    program::source,
    store::{Claimed, NewOrder, NewTask, OrderKey},
    tools::{
        self, Refusal,
        sq_child::{self, Wanted},
    },
};

pub struct Nursery {
    runner: Runner,
    parent: Claimed,
    program: Program,
    /// Each file is read once in an attempt.
    programs: Mutex<HashMap<PathBuf, Program>>,
}

fn refused(kind: ToolErrorKind, message: String) -> Refusal {
    ToolResult::failure(kind, format!("sq.child: {message}")).into()
}

impl Nursery {
    pub fn of(runner: &Runner, parent: &Claimed, program: &Program) -> Self {
        Self { runner: runner.clone(), parent: parent.clone(), program: program.clone(), programs: Mutex::default() }
    }

    fn read(&self, path: &Path, name: &str) -> Result<Program, Refusal> {
        let mut programs = os::lock(&self.programs);
        if let Some(program) = programs.get(path) {
            return Ok(program.clone());
        }
        path.metadata().map_err(|cause| tools::os_error(name, &cause))?;
        let read = source::read(path).map_err(|error| refused(ToolErrorKind::BadArguments, error.message))?;
        let Program { folder, variables, .. } = self.program.clone();
        let program = Program { id: Program::DEFAULT_ID.into(), file: name.into(), folder, variables, ..read };
        Ok(programs.entry(path.to_owned()).or_insert(program).clone())
    }

    fn parentage(&self, rank: u32) -> Parentage {
        let order = &self.parent.order;
        let depth = order.parent.as_ref().map_or(1, |own| own.depth + 1);
        Parentage { order_id: order.id.clone(), root: order.family_root().clone(), depth, rank }
    }

    fn program_for(&self, wanted: &Wanted) -> Result<Program, Refusal> {
        let sq_child::Arguments { file, input, .. } = &wanted.arguments;
        if self.parentage(0).depth > DEEPEST {
            return Err(refused(
                ToolErrorKind::Failed,
                format!("children are nested more than {DEEPEST} deep; does {file} start itself?"),
            ));
        }
        // The child would get the mark that stands for it.
        if text::to_json(input).contains("{{sq-") {
            let message =
                "the input has a credential in it; let the child read that itself, as it has its parent's grants";
            return Err(refused(ToolErrorKind::BadArguments, message.into()));
        }
        Ok(Program { input: input.clone(), ..self.read(wanted.file, file)? })
    }

    /// What is left of its parent's time. Its other caps stay with the root, and count for the whole family.
    fn budget(&self) -> Budget {
        let Order { budget, created_at, .. } = &self.parent.order;
        let used = (os::now() - *created_at) as u64;
        Budget {
            max_seconds: budget.max_seconds.map(|cap| cap.saturating_sub(used)),
            max_risk: budget.max_risk,
            ..Budget::default()
        }
    }

    fn new_order(&self, wanted: &Wanted, program: Program) -> NewOrder<'static> {
        let Claimed { order: parent, task, .. } = &self.parent;
        let goal = format!("Run {}", program.file);
        let task = Task {
            id: Program::DEFAULT_ID.into(),
            title: program.file.clone(),
            goal: goal.clone(),
            dependencies: Vec::new(),
            acceptance_tests: Vec::new(),
            max_attempts: UNATTENDED_ATTEMPTS,
            ..task.unstarted()
        };
        let governance = parent.metadata.iter().filter(|(name, _)| *name == "governance");
        let order = Order {
            goal,
            repository: parent.repository.clone(),
            harness: parent.harness.clone(),
            grants: parent.grants.clone(),
            budget: self.budget(),
            priority: parent.priority,
            metadata: governance.map(|(name, value)| (name.clone(), value.clone())).collect(),
            job: Some(wanted.job.clone()),
            parent: Some(self.parentage(wanted.rank)),
            ..Order::default()
        };
        NewOrder {
            order,
            tasks: vec![NewTask { task, program: Some(program), inherited: None }],
            queue: true,
            key: Some(OrderKey { name: wanted.job.as_str().into(), taken_from: None }),
            actor: Some(parent.id.to_string()),
            ..NewOrder::default()
        }
    }

    /// With the file as it is now, and with what a person has said of its parent's failed calls.
    fn retry(&self, child: &Order, wanted: &Wanted, program: Program) -> Result<NewOrder<'static>> {
        let Claimed { order: parent, task, .. } = &self.parent;
        let state = self.runner.store.program_state(&parent.id, &task.id, &self.program.id)?.unwrap_or_default();
        let fork = Fork {
            order_id: &child.id,
            task_id: None,
            program: Some(program),
            own_files: &[],
            input: None,
            from_call: None,
            failures: state.inherited_failures,
            for_run: None,
            is_retry: true,
        };
        let mut new = self.runner.plan_fork(&fork).map_err(|error| {
            let message = format!("the child {} cannot go on: {}", child.id, error.message);
            Error { remedies: error.remedies, ..Error::new(Code::InvalidState, message) }
                .remedy(RunRemedy::Resume(parent.id.clone()))
        })?;
        new.order.parent = Some(self.parentage(wanted.rank));
        new.order.budget = self.budget();
        new.order.grants = parent.grants.clone();
        new.tasks[0].task.grants = task.grants.clone();
        new.actor = Some(parent.id.to_string());
        Ok(new)
    }

    /// Why the run that has a child's id is not that child, if it is not.
    fn objection_to(&self, run: &Order, wanted: &Wanted) -> Result<Option<&'static str>> {
        let store = &self.runner.store;
        let stored = store.stored_program(&run.id, &store.first_task(&run.id)?)?.unwrap_or_default();
        let own = self.parentage(0);
        Ok(match &run.parent {
            None => Some("is nobody's child"),
            _ if stored.input != wanted.arguments.input || stored.file != wanted.arguments.file => {
                Some("has another file or input")
            }
            Some(other) if !run.is_finished() && other.root == own.root && other.depth != own.depth => {
                Some("is under way in another generation of this family")
            }
            // To wait for it would put this run at the mercy of that parent's pause or cancellation.
            Some(other) if !run.is_finished() && other.root != own.root => {
                let message = format!("the child {} is under way for another parent, {}", run.id, other.order_id);
                return Err(Error::new(Code::InvalidState, message).hint(
                    "Nothing was started. Once that child has ended, run the same command, or resume this order.",
                ));
            }
            Some(_) => None,
        })
    }
}

impl sq_child::Nursery for Nursery {
    fn has_own_process(&self) -> bool {
        self.runner.options.waits_in_place
    }

    fn plan(&self, wanted: Wanted) -> Result<Result<Option<NewOrder<'static>>, Refusal>> {
        let head = wanted.may_exist.then(|| self.runner.store.latest_run(wanted.job)).transpose()?.flatten();
        let head = head.map(|head| head.order);
        if let (Some(run), Some(id)) = (&head, &wanted.arguments.id)
            && let Some(objection) = self.objection_to(run, &wanted)?
        {
            return Ok(Err(refused(
                ToolErrorKind::BadArguments,
                format!("the id `{id}` belongs to {}, which {objection}", run.id),
            )));
        }
        if head.as_ref().is_some_and(|run| matches!(ChildState::of(run), ChildState::UnderWay | ChildState::Succeeded))
        {
            return Ok(Ok(None));
        }
        Ok(match (self.program_for(&wanted), head) {
            (Err(refusal), _) => Err(refusal),
            (Ok(program), None) => Ok(Some(self.new_order(&wanted, program))),
            (Ok(program), Some(failed)) => Ok(Some(self.retry(&failed, &wanted, program)?)),
        })
    }
}
