//! What a task's work is, a program or a model's, and whether this worker can do it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{Execution, Observer, Runner};
use crate::{
    agent::{self, Assignment},
    config::{harness::Harness, policy},
    domain::{
        Code, Error, Remedy, Result,
        order::Order,
        task::{Program, Role, Task},
    },
    driver::{HeldTask, recheck},
    llm::{Choice, Model},
    program::{self, Outcome, ProgramResult, Recovery},
    store::Claimed,
    tools::{self, Caller, Extensions, Models, Toolbox, policy::Policy},
    workspace::Workspace,
};

/// A harness's tools in a repository, as a `custom` task's program would have them.
pub fn toolbox(
    harness: &str,
    repo: &Path,
    governance: Option<&Value>,
    hidden: Vec<PathBuf>,
    extensions: &Arc<Extensions>,
) -> Result<Toolbox> {
    let workspace = Workspace::open(repo, hidden)?;
    let harness = Harness::load(harness, workspace.root(), tools::names())?;
    let layers = policy::layers(workspace.root(), &harness.rules, governance, tools::names())?;
    Ok(Toolbox {
        policy: Arc::new(Policy { layers, provider: String::new(), runtime: harness.runtime() }),
        workspace: Arc::new(workspace.allowing(&harness.allow_paths)),
        limits: harness.limits,
        grants: Arc::new(harness.grants.clone()),
        trusts_declarations: harness.trusts_declarations,
        models: Arc::default(),
        harness: Arc::new(harness),
        mcp: Arc::default(),
        extensions: extensions.clone(),
        caller: Caller::Program,
        role: Role::Custom,
        caps_spend: false,
        only_replay_safe: false,
    })
}

impl Runner {
    pub fn toolbox(&self, order: &Order, task: &Task) -> Result<Toolbox> {
        let repo = self.options.repo.as_ref().unwrap_or(&order.repository);
        let mut tools = toolbox(
            &task.harness_source,
            repo,
            order.metadata.get("governance"),
            self.store.location().files(),
            &self.extensions,
        )?;
        let choice = self.choice(task, &tools);
        Arc::make_mut(&mut tools.policy).provider.clone_from(&choice.provider);
        Arc::make_mut(&mut tools.grants).add(&order.grants);
        Arc::make_mut(&mut tools.grants).add(&task.grants);
        tools.trusts_declarations |= !task.is_written_by_model;
        tools.limits = tools.limits.overridden(&task.limits).overridden(&self.options.limits);
        tools.models = Arc::new(Models::new(choice, order));
        Ok(Toolbox { mcp: self.mcp.clone(), role: task.role, caps_spend: order.budget.caps_spend(), ..tools })
    }

    /// Runs `program`, or else what is stored with the task.
    pub fn execute(&self, claimed: &Claimed, program: Option<&Program>, observer: Observer) -> Execution {
        let (order, task) = (&claimed.order, &claimed.task);
        let work = |held: HeldTask| -> Result<Outcome> {
            let mut tools = self.toolbox(order, task)?;
            tools.only_replay_safe = !self.store.is_durable();
            let stored = if program.is_none() { self.store.stored_program(&order.id, task)? } else { None };
            let stored = stored.map(|program| Program { is_stored: true, ..program });
            match program.or(stored.as_ref()) {
                Some(program) => Ok(program::run_task(held, &self.sandbox, &tools, program)),
                None => self.converse(held, &tools, &self.prompt(order, task)?, ["harness-task", "harness.task"]),
            }
        };
        self.work_under_lease(claimed, observer, |held| work(held).unwrap_or_else(|error| Err(error).into()))
    }

    pub fn converse(
        &self,
        held: HeldTask,
        tools: &Toolbox,
        prompt: &str,
        envelope: [&'static str; 2],
    ) -> Result<Outcome> {
        let (order, task) = (&held.claimed.order, &held.claimed.task);
        let model = Model::locate(&self.choice(task, tools), &tools.harness.model)?;
        let home = self.options.repo.as_ref().unwrap_or(&order.repository);
        let earlier_session = self.options.session.clone().or(task.session.as_ref().map(|file| home.join(file)));
        let assignment = Assignment {
            sandbox: &self.sandbox,
            tools,
            model: &model,
            prompt,
            earlier_session: earlier_session.as_deref(),
            home,
            envelope,
        };
        Ok(agent::run_task(held, &assignment))
    }

    /// A succeeded task's result, once current hooks and policy have passed it.
    pub fn stored_result(&self, order: &Order, task: &Task) -> Result<ProgramResult> {
        let missing = || {
            Error::new(Code::InvalidState, format!("task {} has succeeded, and not by a program", task.id))
                .remedy(Remedy::SeeStatus(order.id.clone()))
        };
        let program_id = task.program_id.as_deref().ok_or_else(missing)?;
        let mut result = ProgramResult::read(&self.store.result(&order.id, &task.id)?.ok_or_else(missing)?)?;
        let stream = Program::stream(program_id);
        recheck::stream(&self.store, &order.id, &task.id, &stream, &self.toolbox(order, task)?)?;
        result.product.recovery = Recovery::Reused;
        Ok(result)
    }

    /// Why a task is left for someone else, if it is. A mistake in its settings is no reason: that blocks it.
    pub fn objection(&self, order: &Order, task: &Task) -> Option<Error> {
        let refuse = |message: String, remedy| {
            Some(Error::new(Code::InvalidState, format!("task {} {message}", task.id)).remedy(remedy))
        };
        let repo = self.options.repo.as_ref().unwrap_or(&order.repository);
        if task.reserved {
            return refuse("belongs to an evaluation".into(), Remedy::RunEvaluation);
        }
        if !repo.is_dir() {
            return refuse(format!("works in {}, which is not here", repo.display()), Remedy::NameCheckout);
        }
        if let Some(ceiling) = &self.options.ceiling
            && let Some(excess) = self.toolbox(order, task).ok()?.grants.0.iter().find(|grant| !ceiling.cover(grant))
        {
            return refuse(
                format!("has {}, which is above this worker's ceiling", excess.flag()),
                Remedy::RaiseCeiling,
            );
        }
        if task.program_id.is_some() {
            return None;
        }
        let tools = self.toolbox(order, task).ok()?.for_caller(Caller::Model);
        if task.harness_source == "program" {
            return refuse("has no program".into(), Remedy::GiveProgram(order.id.clone()));
        }
        if tools.can_write_workspace() && !self.options.without_isolation {
            return refuse("can write files and run commands".into(), Remedy::WaiveIsolation);
        }
        Model::locate(&self.choice(task, &tools), &tools.harness.model).err()
    }

    pub fn choice(&self, task: &Task, tools: &Toolbox) -> Choice {
        self.options
            .model
            .settled(&[Choice { provider: task.provider.clone(), model: task.model.clone() }], &tools.harness.model)
    }

    fn prompt(&self, order: &Order, task: &Task) -> Result<String> {
        let mut prompt = task.goal.clone();
        if task.goal != order.goal {
            prompt += &format!("\n\nThis is one task towards a larger goal: {}", order.goal);
        }
        for (id, value) in program::dependency_results(&self.store, order, task)? {
            prompt += &format!(
                "\n\nThe result of the task {id}:\n{}",
                value.as_str().map_or_else(|| value.to_string(), str::to_owned)
            );
        }
        Ok(prompt)
    }
}
