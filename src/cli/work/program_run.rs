use std::path::PathBuf;

use clap::Args;

use super::OneOrder;
use crate::{
    cli::{
        Context, Exit,
        arguments::{self, Input, LimitFlags, ProgramFlags},
        foreground::{self, Foreground, Style},
    },
    domain::{
        Code, Error, OrderId, Result, TaskId,
        status::TaskStatus,
        task::{Program, Task, parse_task_id},
    },
    worker::{
        self, Options, Runner, guards,
        standalone::{ChosenTask, State},
    },
};

/// Run a program as one of an order's tasks, or continue it
#[derive(Args)]
pub struct ProgramRun {
    #[command(flatten)]
    order: OneOrder,
    /// The program [default: the one stored with the task]
    #[arg(long, value_name = "FILE")]
    code: Option<PathBuf>,
    /// The program's name in the task [default: primary]
    #[arg(long, value_parser = arguments::name)]
    program_id: Option<String>,
    /// Which task [default: the first that is ready]
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    program: ProgramFlags,
    /// Start under another --program-id although that repeats the earlier program's effects
    #[arg(long)]
    fresh: bool,
    /// This worker's name
    #[arg(long, value_parser = arguments::name)]
    worker: Option<String>,
    #[command(flatten)]
    foreground: Foreground,
}

impl ProgramRun {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order_id) = self.order.open(context)?;
        let options = Options { limits: self.limits.overrides(), ..self.foreground.options(self.worker.clone()) };
        let runner = Runner::new(store, context.extensions.clone(), options)?;
        runner.sandbox.start_early();
        let (chosen, program) = self.begin(&runner, &order_id).map_err(|error| foreground::explain(&runner, error))?;
        self.foreground.finish(context, &runner, chosen, Some(&program), Style::Output)
    }

    fn begin(&self, runner: &Runner, order_id: &OrderId) -> Result<(ChosenTask, Program)> {
        worker::recover(&runner.store, order_id)?;
        let task = self.choose(runner, order_id)?;
        let stored = runner.store.stored_program(order_id, &task)?;
        let mut program = match (&self.code, stored.clone()) {
            (Some(file), _) => self.input.program(file, Program::DEFAULT_ID)?,
            (None, Some(stored)) => stored,
            (None, None) => {
                return Err(Error::new(Code::Usage, format!("task {} has no stored program", task.id))
                    .hint("Name one with --code FILE."));
            }
        };
        program.id = self.program_id.clone().unwrap_or(program.id);
        if let Some(stored) = stored {
            program.input = self.input.value()?.unwrap_or(stored.input.clone());
            if program.args.is_empty() {
                program.args.clone_from(&stored.args);
            }
            program.results = stored.results.clone();
            self.require_no_repetition(runner, order_id, &task, &stored, &program)?;
        }
        let mut chosen = runner.take(order_id, &task.id, &self.program.amendment())?;
        if let State::Claimed(claimed) = &mut chosen.state {
            let own = arguments::own_files(&claimed.order.repository, &self.code);
            claimed.task.own_files.retain(|file| !own.contains(file));
            claimed.task.own_files.extend(own);
        }
        Ok((chosen, program))
    }

    /// One that this program has begun, then one that is free, then one that has its result or its error.
    fn choose(&self, runner: &Runner, order_id: &OrderId) -> Result<Task> {
        let wanted = self.program_id.as_deref().unwrap_or(Program::DEFAULT_ID);
        let rank = |task: &Task| {
            let is_ours = task.program_id.as_deref() == Some(wanted);
            match task.status {
                _ if task.unmet_dependencies > 0 => 6,
                TaskStatus::Running => 3,
                TaskStatus::Succeeded if is_ours => 4,
                status if status.is_terminal() => 5,
                _ if is_ours && task.claims > 0 => 0,
                _ => 1 + u8::from(task.program_id.is_some() == self.code.is_some()),
            }
        };
        let tasks = self
            .task
            .as_ref()
            .map_or_else(|| runner.store.tasks(order_id), |id| Ok(vec![runner.store.task(order_id, id)?]))?;
        tasks.into_iter().filter(|task| task.role.runs_programs() && !task.reserved).min_by_key(rank).ok_or_else(|| {
            Error::new(
                Code::InvalidState,
                format!("No claimable program task in {order_id}: a program needs the role investigator or custom"),
            )
            .hint("Create the order with --role investigator, or with --code FILE.")
        })
    }

    fn require_no_repetition(
        &self,
        runner: &Runner,
        order_id: &OrderId,
        task: &Task,
        stored: &Program,
        program: &Program,
    ) -> Result<()> {
        let fork = format!("sq work fork {order_id} --task {} --code FILE", task.id);
        if task.status == TaskStatus::Succeeded
            && !(stored.id == program.id && stored.has_code_of(program) && stored.has_input_of(program))
        {
            return Err(Error::new(
                Code::InvalidState,
                format!("No claimable program task in {order_id}: it has succeeded, with another program or input"),
            )
            .hint(format!("Create a new order, or run this one without repeating effects: {fork}")));
        }
        if stored.id == program.id || task.status == TaskStatus::Running {
            return Ok(());
        }
        guards::require_no_open_call(&runner.store, order_id)?;
        let stream = Program::stream(&program.id);
        let subject = format!("task {} has begun as the program `{}`", task.id, stored.id);
        let refusal = if self.fresh {
            Ok(())
        } else {
            guards::require_no_effects(&runner.store, order_id, &task.id, Some(&stream), &subject)
        };
        refusal.map_err(|error| {
            error.hint(format!("Go on without repeating them: {fork}\nOr add --fresh to start over and repeat them."))
        })
    }
}
