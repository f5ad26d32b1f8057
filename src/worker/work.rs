//! What a task's work is, a program or a model's, and whether this worker can do it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{Execution, Observer, Runner, isolation, ledger::StoredLedger, nursery::Nursery, review, variables};
use crate::{
    agent::{self, Assignment, request::Asking},
    config::{harness::Harness, policy},
    delivery::{Workplace, evidence},
    domain::{
        Code, Error, FileRemedy, ModelRemedy, OrderRemedy, Remedy, Result, RunRemedy,
        order::{Artifact, Order},
        task::{Program, Role, Task},
        text,
    },
    driver::{HeldTask, recheck},
    llm::{Choice, Model, message::Message},
    program::{self, Outcome, ProgramResult, Recovery, TaskOutput},
    store::{Claimed, Completion, Store},
    tools::{self, Caller, Extensions, Masks, Models, Pacer, Shell, Toolbox, policy::Policy, vault::Vault},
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
        home: workspace.root().to_owned(),
        tree: None,
        shell: Shell::Open(Vec::new()),
        serves_testers: false,
        handed_over: Arc::default(),
        workspace: Arc::new(workspace.allowing(&harness.allow_paths)),
        limits: harness.limits,
        grants: Arc::new(harness.grants.clone()),
        masks: Arc::new(Masks::of_grants(&harness.grants)),
        logins: Arc::default(),
        vault: Arc::new(Vault::temporary()),
        aside: Arc::default(),
        pacer: Pacer::default(),
        nursery: None,
        payer: None,
        is_for_a_model: false,
        trusts_declarations: harness.trusts_declarations,
        models: Arc::default(),
        harness: Arc::new(harness),
        mcp: Arc::default(),
        extensions: extensions.clone(),
        replay_safe: Arc::default(),
        caller: Caller::Program,
        role: Role::Custom,
        caps_spend: false,
        only_replay_safe: false,
    })
}

/// The parts of an `Assignment` that do not follow from the task.
pub struct Conversation<'a> {
    pub prompt: &'a str,
    pub envelope: [&'static str; 2],
    pub briefing: Option<String>,
    pub asking: Asking<'a>,
    pub keeps_transcript: bool,
    pub earlier_messages: Vec<Message>,
    pub follow_ups: &'a [String],
}

/// A task's tools, less all that depends on who runs it.
pub fn task_toolbox(
    store: &Store,
    order: &Order,
    task: &Task,
    repo: &Path,
    extensions: &Arc<Extensions>,
) -> Result<Toolbox> {
    let governance = order.metadata.get("governance");
    let mut tools = toolbox(&task.harness_source, repo, governance, store.location().files(), extensions)?;
    Arc::make_mut(&mut tools.grants).add(&order.grants);
    Arc::make_mut(&mut tools.grants).add(&task.grants);
    tools.masks = Arc::new(Masks::of_grants(&tools.grants));
    tools.is_for_a_model = task.is_written_by_model;
    tools.trusts_declarations |= !task.is_written_by_model;
    tools.replay_safe = Arc::new(task.replay_safe.clone());
    tools.limits = tools.limits.overridden(&task.limits);
    Ok(Toolbox { role: task.role, caps_spend: order.budget.caps_spend(), ..tools })
}

/// All that can still block a task whose work is done, or send that work back.
fn conclude(
    held: HeldTask,
    tools: &Toolbox,
    workplace: Option<&Workplace>,
    mut completion: Completion,
    kept: &mut Vec<Artifact>,
) -> Result<Completion> {
    if let Some(workplace) = workplace {
        workplace.finish(tools.may_write(), kept)?;
    }
    completion.objections = if held.claimed.task.role == Role::Reviewer {
        review::judge(held, &TaskOutput::read(&completion.result)?.output, workplace.is_some(), kept)?
    } else {
        review::try_acceptance_tests(held, tools, workplace, kept)?
    };
    if held.claimed.order.reuses_evidence {
        kept.push(evidence::artifact(&tools.workspace)?);
    }
    Ok(completion)
}

impl Runner {
    pub fn toolbox(&self, order: &Order, task: &Task) -> Result<Toolbox> {
        let repo = self.options.repo.as_ref().unwrap_or(&order.repository);
        let mut tools = task_toolbox(&self.store, order, task, repo, &self.extensions)?;
        let choice = self.choice(task, &tools);
        Arc::make_mut(&mut tools.policy).provider.clone_from(&choice.provider);
        tools.limits = tools.limits.overridden(&self.options.limits);
        tools.models = Arc::new(Models::new(choice, order, None));
        Ok(Toolbox { mcp: self.mcp.clone(), pacer: Pacer::new(&self.rates, order, task), ..tools })
    }

    /// Runs `program`, or else what is stored with the task.
    pub fn execute(&self, claimed: &Claimed, program: Option<&Program>, observer: Observer) -> Execution {
        self.work_under_lease(claimed, observer, |held| {
            self.work(held, program).unwrap_or_else(|error| Err(error).into())
        })
    }

    fn work(&self, held: HeldTask, program: Option<&Program>) -> Result<Outcome> {
        let Claimed { order, task, .. } = held.claimed;
        let mut tools = self.toolbox(order, task)?;
        tools.only_replay_safe = !self.store.is_durable();
        if let Some(ledger) = StoredLedger::open(&self.store, held.claimed, tools.caps_spend)? {
            tools.models = Arc::new(Models::new(self.choice(task, &tools), order, Some(Box::new(ledger))));
        }
        if let Some(parent) = &order.parent {
            self.spend_from(&self.store.latest_try(&parent.root)?, held.claimed, &mut tools)?;
        }
        let stored = if program.is_none() { self.store.stored_program(&order.id, task)? } else { None };
        let stored = stored.map(|program| Program { is_stored: true, ..program });
        let program = program.or(stored.as_ref());
        let is_program = program.is_some();
        if self.options.is_standing
            && let Some(program) = program
        {
            variables::require_as_at_the_start(held, program)?;
        }
        if self.store.is_durable()
            && !task.is_written_by_model
            && let Some(program) = program
        {
            tools.nursery = Some(Arc::new(Nursery::of(self, held.claimed, program)));
        }

        let workplace =
            self.needs_worktree(held, &tools, is_program)?.then(|| Workplace::open(held, &tools.home)).transpose()?;
        let _writers_mark = match &workplace {
            Some(workplace) => isolation::move_into(workplace, &mut tools, is_program).map(|()| None)?,
            None => self.stay_in_checkout(held, &mut tools, is_program)?,
        };
        let mut outcome = match program {
            Some(program) => program::run_task(held, &self.sandbox, &tools, program),
            None => {
                let mut prompt = self.prompt(order, task)?;
                if task.role == Role::Reviewer {
                    prompt += &review::prompt(workplace.as_ref())?;
                }
                let briefing = self.hand_over_evidence(order, task, &mut tools)?;
                let asking = Asking { asks_again: workplace.is_some(), ..Asking::default() };
                self.converse(
                    held,
                    &tools,
                    Conversation {
                        prompt: &prompt,
                        envelope: ["harness-task", "harness.task"],
                        briefing,
                        asking,
                        keeps_transcript: true,
                        earlier_messages: Vec::new(),
                        follow_ups: &[],
                    },
                )?
            }
        };
        outcome.result = outcome
            .result
            .and_then(|completion| conclude(held, &tools, workplace.as_ref(), completion, &mut outcome.artifacts));
        Ok(outcome)
    }

    /// Puts a child under the caps of the order at the top of its family.
    fn spend_from(&self, payer: &Order, child: &Claimed, tools: &mut Toolbox) -> Result<()> {
        tools.payer = payer.budget.max_tool_calls.map(|_| payer.id.clone());
        if payer.budget.caps_spend() {
            let ledger = StoredLedger::of_child(&self.store, &payer.id, &child.order.id)?;
            tools.caps_spend = true;
            tools.models = Arc::new(Models::new(self.choice(&child.task, tools), payer, Some(Box::new(ledger))));
        }
        Ok(())
    }

    /// Lets the model read what its dependencies left, and returns the words that tell it so.
    fn hand_over_evidence(&self, order: &Order, task: &Task, tools: &mut Toolbox) -> Result<Option<String>> {
        if !order.reuses_evidence || task.dependencies.is_empty() {
            return Ok(None);
        }
        let found = evidence::for_task(&self.store, &self.store.snapshot(&order.id)?, task, &tools.workspace)?;
        tools.handed_over = Arc::new(found.iter().map(|each| (each.reference.clone(), each.labelled_text())).collect());
        Ok(Some(format!(
            "Earlier tasks left this evidence, which read_context_chunk reads:\n{}",
            text::to_json(&found)
        )))
    }

    pub fn converse(&self, held: HeldTask, tools: &Toolbox, conversation: Conversation) -> Result<Outcome> {
        let Conversation { prompt, envelope, briefing, asking, keeps_transcript, earlier_messages, follow_ups } =
            conversation;
        let (tools, _scratch) = &isolation::with_shell_in_place(tools)?;
        let order = &held.claimed.order;
        let task = &held.claimed.task;
        if let Some(agent) = &tools.harness.command_agent {
            if !earlier_messages.is_empty() || !follow_ups.is_empty() {
                let refusal =
                    Error::new(Code::InvalidConfig, "an agent that is a command takes one prompt, and no conversation");
                return Err(refusal.remedy(FileRemedy::CorrectFile));
            }
            return Ok(agent::run_command(held, tools, agent, prompt, &self.named_model(task, tools)));
        }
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
            briefing,
            asking,
            keeps_transcript,
            is_graded: order.is_evaluation(),
            earlier_messages,
            follow_ups,
        };
        Ok(agent::run_task(held, &assignment))
    }

    /// A succeeded task's result, once current hooks and policy have passed it.
    pub fn stored_result(&self, order: &Order, task: &Task) -> Result<ProgramResult> {
        let missing = || {
            Error::new(Code::InvalidState, format!("task {} has succeeded, and not by a program", task.id))
                .remedy(OrderRemedy::SeeStatus(order.id.clone()))
        };
        if task.program_id.is_none() {
            return Err(missing());
        }
        let mut result = ProgramResult::read(&self.store.result(&order.id, &task.id)?.ok_or_else(missing)?)?;
        recheck::before_reuse(&self.store, order, task, &self.toolbox(order, task)?)?;
        result.product.recovery = Recovery::Reused;
        Ok(result)
    }

    /// Why a task is left for someone else, if it is. A mistake in its settings is no reason: that blocks it.
    pub fn objection(&self, order: &Order, task: &Task) -> Option<Error> {
        let refuse = |message: String, remedy: Remedy| {
            Some(Error::new(Code::InvalidState, format!("task {} {message}", task.id)).remedy(remedy))
        };
        let repo = self.options.repo.as_ref().unwrap_or(&order.repository);
        if task.reserved {
            return refuse("belongs to an evaluation".into(), ModelRemedy::RunEvaluation.into());
        }
        if !repo.is_dir() {
            return refuse(format!("works in {}, which is not here", repo.display()), OrderRemedy::NameCheckout.into());
        }
        if let Some(ceiling) = &self.options.ceiling
            && let Some(excess) = self.toolbox(order, task).ok()?.grants.0.iter().find(|grant| !ceiling.cover(grant))
        {
            return refuse(
                format!("has {}, which is above this worker's ceiling", excess.flag()),
                RunRemedy::RaiseCeiling.into(),
            );
        }
        if task.program_id.is_some() {
            return None;
        }
        let tools = self.toolbox(order, task).ok()?.for_caller(Caller::Model);
        if task.harness_source == "program" {
            return refuse("has no program".into(), OrderRemedy::GiveProgram(order.id.clone()).into());
        }
        if tools.harness.command_agent.is_some() {
            return None;
        }
        Model::locate(&self.choice(task, &tools), &tools.harness.model).err()
    }

    /// For an agent that has a default of its own, and its own names for providers.
    fn named_model(&self, task: &Task, tools: &Toolbox) -> String {
        let named = [Some(&self.options.model.model), Some(&task.model), tools.harness.model.primary.as_ref()];
        if named.into_iter().flatten().all(String::is_empty) { String::new() } else { self.choice(task, tools).model }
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
        if let Some(objections) = &task.objections {
            prompt += &format!(
                "\n\nThe files have the work of an earlier round, which was sent back. Mend this:\n{objections}"
            );
        }
        Ok(prompt + &program::describe_results(&program::dependency_results(&self.store, order, task)?))
    }
}
