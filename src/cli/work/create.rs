use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};

use super::OneOrder;
use crate::{
    agent::session,
    cli::{
        Context, Exit,
        arguments::{self, BudgetFlags, Input, LimitFlags, ModelFlags, ProgramFlags},
    },
    config::{backends, harness::anchor, policy},
    domain::{
        Code, Error, Result, TaskId,
        budget::Risk,
        order::Order,
        status::OrderStatus,
        task::{Program, Role, Task, parse_task_id},
        text,
        tool_result::Image,
    },
    os::files,
    store::{Created, NewOrder, NewTask, OrderKey},
    tools::Toolbox,
    worker,
};

/// What `create` and `add-task` both say about a task.
#[derive(Args)]
struct TaskFlags {
    /// Store this program with the task, so that any worker can run it
    #[arg(long, value_name = "FILE")]
    code: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
    /// A name or a path [default: program with --code, else the order's or coding]
    #[arg(long)]
    harness: Option<String>,
    /// investigator, implementer, synthesizer, reviewer, tester or custom [default: custom with --code, else implementer]
    #[arg(long)]
    role: Option<Role>,
    /// What --max-risk is compared with
    #[arg(long, default_value = "auto", value_parser = ["auto", "low", "medium", "high", "critical"])]
    risk: String,
    /// How often a worker may be lost, or report a failure, before the task fails
    #[arg(long, value_name = "N", default_value = "2", value_parser = clap::value_parser!(u32).range(1..))]
    max_attempts: u32,
    /// A command that `work check` runs, without a shell
    #[arg(long, value_name = "COMMAND", value_parser = arguments::not_blank)]
    acceptance_test: Vec<String>,
    #[command(flatten)]
    model: ModelFlags,
    /// Attach an image to the prompt; up to four
    #[arg(long, value_name = "FILE", conflicts_with = "code")]
    image: Vec<PathBuf>,
    /// Have the model continue from this session file
    #[arg(long, value_name = "FILE", conflicts_with = "code")]
    session: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    program: ProgramFlags,
}

impl TaskFlags {
    /// `task` has the id, title, goal and dependencies, and the harness to use if no other is named.
    fn complete(&self, context: &Context, order: &Order, mut task: Task) -> Result<NewTask> {
        let repo = &order.repository;
        let program = self.code.as_deref().map(|file| self.input.program(file, Program::DEFAULT_ID)).transpose()?;
        for line in &self.acceptance_test {
            if let Err(flaw) = crate::delivery::checks::words_of(line) {
                tracing::warn!("the acceptance test `{line}` will fail: {flaw}");
            }
        }
        task.role = self.role.unwrap_or(if program.is_some() { Role::Custom } else { Role::Implementer });
        let problem = match &program {
            Some(_) if !task.role.runs_programs() => Some("a program's task has the role custom or investigator"),
            None if self.input.value()?.is_some() || !self.input.script_args.is_empty() => {
                Some("--input, --arg and arguments after -- are for a program, and there is no --code")
            }
            _ => (self.image.len() > Image::MOST_PER_MESSAGE).then_some("a task takes at most 4 images"),
        };
        problem.map_or(Ok(()), |problem| {
            Err(Error::new(Code::Usage, problem).hint("Correct the flags, then run the command again."))
        })?;
        if let Some(harness) = &self.harness {
            (task.harness, task.harness_source) = (harness.clone(), anchor(harness, repo));
        }
        if backends::is_preset(&self.model.runtime) {
            if self.harness.is_some() || program.is_some() {
                return Err(Error::new(
                    Code::Usage,
                    "--runtime names an agent, and so takes neither --harness nor --code",
                )
                .hint("Leave one out. A harness names its agent in runtime.backend."));
            }
            task.harness.clone_from(&self.model.runtime);
            task.harness_source.clone_from(&self.model.runtime);
        }
        // Another machine can check its own copy, when a task there is claimed.
        if repo.is_dir() {
            let tools = worker::toolbox(
                &task.harness_source,
                repo,
                order.metadata.get("governance"),
                Vec::new(),
                &context.extensions,
            )?;
            tools.harness.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            task.can_write = program.is_none() && worker::lets_model_write(&Toolbox { role: task.role, ..tools });
        }
        self.image.iter().try_for_each(|image| files::read_image(image).map(drop))?;
        self.session.as_deref().map(session::Context::read).transpose()?;
        // A path in the repository holds in any checkout of it.
        let portable = |file: &PathBuf| {
            file.canonicalize()
                .map_or(file.clone(), |real| real.strip_prefix(repo).map_or(real.clone(), Path::to_owned))
        };
        let amendment = self.program.amendment();
        let task = Task {
            risk: self.risk.parse::<Risk>().ok(),
            max_attempts: self.max_attempts,
            provider: self.model.provider.clone(),
            model: self.model.model.clone(),
            runtime: self.model.runtime.clone(),
            images: self.image.iter().map(portable).collect(),
            session: self.session.as_ref().map(portable),
            limits: self.limits.overrides(),
            drift: amendment.drift,
            isolation: amendment.isolation,
            grants: amendment.grants,
            engine: amendment.engine,
            python: if program.is_some() { amendment.python } else { None },
            replay_safe: amendment.replay_safe,
            own_files: arguments::own_files(repo, &self.code),
            ..task
        };
        Ok(NewTask { task, program, inherited: None })
    }
}

/// Create a WorkOrder with its first task
#[derive(Args)]
pub struct Create {
    /// What the order is for, and a model's prompt
    #[arg(value_parser = arguments::not_blank)]
    goal: String,
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// Make it claimable at once
    #[arg(long, overrides_with = "draft")]
    queue: bool,
    /// Leave it open for add-task (the default)
    #[arg(long)]
    draft: bool,
    /// The first task's id
    #[arg(long, default_value = "primary", value_parser = parse_task_id)]
    task_id: TaskId,
    /// The first task's title
    #[arg(long, default_value = "Implementation")]
    task_title: String,
    #[command(flatten)]
    task: TaskFlags,
    #[command(flatten)]
    budget: BudgetFlags,
    /// The same id returns the same order, and fails if the other arguments differ
    #[arg(long, value_name = "KEY", value_parser = arguments::name)]
    request_id: Option<String>,
    /// Share store() and load() with every order of this scope
    #[arg(long, value_name = "NAME", value_parser = arguments::name)]
    scope: Option<String>,
    /// A policy file that applies to this order, on top of the others
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// A shell command that makes each worktree ready, such as `npm ci`; it has the network
    #[arg(long, value_name = "COMMAND", value_parser = arguments::not_blank)]
    setup: Option<String>,
    /// A label, recorded with the order
    #[arg(long, default_value = "", hide_default_value = true)]
    harness_version: String,
    /// Let each model read the replies and tool outputs of the tasks that it depends on
    #[arg(long)]
    reuse_evidence: bool,
}

impl Create {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let harness =
            self.task.harness.clone().unwrap_or(if self.task.code.is_some() { "program" } else { "coding" }.into());
        let mut order = Order {
            goal: self.goal.clone(),
            repository: files::canonical_dir(&self.repo)?,
            acceptance_tests: self.task.acceptance_test.clone(),
            harness: harness.clone(),
            harness_version: self.harness_version,
            budget: self.budget.budget(),
            grants: self.task.program.amendment().grants,
            priority: self.task.program.amendment().priority.unwrap_or(0),
            scope: self.scope,
            setup: self.setup,
            reuses_evidence: self.reuse_evidence,
            ..Order::default()
        };
        if let Some(document) = self.policy.as_deref().map(policy::read).transpose()? {
            policy::Layer::parse("order", &document, crate::tools::names())?;
            order.metadata.insert("governance".into(), document.value);
        }
        let first = Task {
            id: self.task_id,
            title: self.task_title,
            goal: self.goal,
            harness: harness.clone(),
            harness_source: harness,
            ..Task::default()
        };
        let first = self.task.complete(context, &order, first)?;
        let digest = text::json_digest(&request_of(&order, &first, self.queue));
        order.request_digest.clone_from(&digest);
        let key = self.request_id.as_ref().map(|id| OrderKey { name: format!("request:{id}"), taken_from: None });
        let store = context.store()?;
        match store.create(&NewOrder { order, tasks: vec![first], queue: self.queue, key, ..NewOrder::default() })? {
            Created::Existing(id) if store.order(&id)?.request_digest != digest => {
                Err(Error::new(Code::InvalidInput, format!("the request id was used for {id}, with other inputs"))
                    .hint("Repeat that command exactly, or choose another --request-id."))
            }
            Created::New(id, _) | Created::Existing(id) => super::show_order(context, &store, &id),
        }
    }
}

/// What a request id stands for. Its digest is stored, so a field that format 1 lacked counts only where it is set.
fn request_of(order: &Order, first: &NewTask, queue: bool) -> Value {
    let mut request = json!([order, first.task, first.program, queue]);
    let unset = json!([{ "grants": [], "reuses_evidence": true }, { "grants": [], "drift": null, "is_written_by_model": false, "can_write": true }]);
    for part in 0..2 {
        if let Some(fields) = request[part].as_object_mut() {
            fields.retain(|name, value| unset[part].get(name) != Some(value));
        }
    }
    if let Some(program) = request[2].as_object_mut() {
        program.shift_remove("path");
    }
    request
}

/// Add a task to a draft
#[derive(Args)]
pub struct AddTask {
    #[command(flatten)]
    order: OneOrder,
    /// What the task is for, and a model's prompt
    #[arg(value_parser = arguments::not_blank)]
    goal: String,
    /// Its id in the order
    #[arg(long, value_parser = parse_task_id)]
    task_id: TaskId,
    /// [default: its id]
    #[arg(long)]
    title: Option<String>,
    /// A task that must succeed first; a program sees its value in `results`
    #[arg(long, value_name = "TASK_ID", value_parser = parse_task_id)]
    depends_on: Vec<TaskId>,
    #[command(flatten)]
    task: TaskFlags,
}

impl AddTask {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let order = store.order(&id)?;
        let first = store.first_task(&id)?;
        // A task takes the order's harness only if that was chosen for the same kind of work.
        let (harness, harness_source) = match self.task.code.is_some() {
            true if first.program_id.is_none() => ("program".into(), "program".into()),
            false if first.program_id.is_some() => ("coding".into(), "coding".into()),
            _ => (first.harness, first.harness_source),
        };
        let task = Task {
            title: self.title.unwrap_or_else(|| self.task_id.to_string()),
            id: self.task_id,
            goal: self.goal,
            dependencies: self.depends_on,
            acceptance_tests: self.task.acceptance_test.clone(),
            harness,
            harness_source,
            ..Task::default()
        };
        store.add_task(&id, &self.task.complete(context, &order, task)?)?;
        super::show_order(context, &store, &id)
    }
}

/// Make a draft claimable
#[derive(Args)]
pub struct Queue {
    #[command(flatten)]
    order: OneOrder,
}

impl Queue {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        match store.order(&id)?.status {
            OrderStatus::Blocked => store.resume(&id, &Default::default())?,
            _ => store.queue(&id)?,
        }
        super::show_order(context, &store, &id)
    }
}
