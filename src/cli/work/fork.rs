use crate::journal::Failures;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::OneOrder;
use crate::{
    cli::{
        Context, Exit,
        arguments::{self, Input, LimitFlags, ProgramFlags},
        foreground::{self, Foreground, Style},
        output::table,
    },
    domain::{
        Result, TaskId,
        order::Amendment,
        task::{Program, parse_task_id},
        text,
    },
    store::{Created, NewOrder},
    worker::{
        Runner,
        fork::{self, Rehearsal},
    },
};

/// Run a corrected program in a new order, answering from the old journal so that no effect is repeated
#[derive(Args)]
pub struct Fork {
    #[command(flatten)]
    order: OneOrder,
    /// Which task [default: the one that failed or is blocked]
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
    /// The corrected program [default: the stored one]
    #[arg(long, value_name = "FILE")]
    code: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
    /// Run call N and all after it afresh, effects included
    #[arg(long, value_name = "N", value_parser = arguments::at_least_one)]
    from_call: Option<u64>,
    /// Dispatch nothing; show what would be reused, and the first call that would run
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    foreground: Foreground,
}

impl Fork {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order_id) = self.order.open(context)?;
        let runner = Runner::new(store, context.extensions.clone(), self.foreground.options(None))?;
        let own_files = arguments::own_files(&runner.store.order(&order_id)?.repository, &self.code);
        let program = self.code.as_deref().map(|file| self.input.program(file, Program::DEFAULT_ID)).transpose()?;
        let fork = fork::Fork {
            order_id: &order_id,
            task_id: self.task.as_ref(),
            program,
            input: self.input.value()?,
            own_files: &own_files,
            failures: Failures::Keep,
            for_run: None,
            is_retry: false,
            from_call: self.from_call,
        };
        let mut new = runner.plan_fork(&fork).map_err(|error| foreground::explain(&runner, error))?;
        new.amend(&self.program.amendment());
        let first = &mut new.tasks[0];
        first.task.limits.amend(&self.limits.overrides());
        let task_id = first.task.id.clone();
        // Where the file lies is no part of the request.
        let program = first.program.clone().map(|program| Program { path: None, ..program });
        new.order.request_digest = text::json_digest(&json!([order_id, task_id, program, self.from_call]));
        if self.dry_run {
            let report = runner.rehearse_fork(new)?;
            return context.show(&report, || describe(&report));
        }
        // The same command continues the fork that it made.
        let last = runner.store.order(new.supersedes.as_ref().map_or(&order_id, |(id, _)| id))?;
        let amendment = Amendment { limits: Some(new.tasks[0].task.limits.clone()), ..self.program.amendment() };
        let created = match last.request_digest == new.order.request_digest && !last.is_finished() {
            true => Created::Existing(last.id),
            false => runner.store.create(&NewOrder { claimant: Some(&runner.claimant()), ..new })?,
        };
        let chosen = match created {
            Created::New(id, claimed) => runner.choose(&id, &task_id, claimed.map(|claimed| *claimed))?,
            Created::Existing(id) => runner.take(&id, &task_id, &amendment)?,
        };
        if !context.json {
            crate::cli::output::note(&format!("Forked {order_id} as {}.", chosen.order_id));
        }
        self.foreground.finish(context, &runner, chosen, None, Style::Output)
    }
}

fn describe(rehearsal: &Rehearsal) -> String {
    let groups = [
        ("reused", rehearsal.reused.as_slice()),
        ("would run", rehearsal.would_run.as_slice()),
        ("reused if reached", &rehearsal.recorded_effects),
    ];
    let rows = groups.into_iter().flat_map(|(fate, calls)| {
        calls
            .iter()
            .map(move |call| [fate.to_owned(), call.line.to_string(), call.tool.clone(), call.arguments.to_string()])
    });
    let ending = match (&rehearsal.would_run, &rehearsal.would_fail) {
        (_, Some(error)) => format!("It would fail with {error}"),
        (None, _) => "It would finish without running any call.".to_owned(),
        _ => "Nothing was dispatched.".to_owned(),
    };
    table(["CALL", "LINE", "TOOL", "ARGUMENTS"], rows, "") + &ending
}
