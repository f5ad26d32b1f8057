//! One program in the foreground: progress, waiting in place, and printing its result.

use std::{
    io::{self, IsTerminal},
    sync::mpsc,
    time::Duration,
};

use clap::Args;
use serde_json::Value;

use super::{Context, Exit, arguments, output};
use crate::{
    domain::{
        Code, Error, OrderId, Result,
        call::Call,
        order::Author,
        task::{Program, TaskStatus},
    },
    journal,
    os::{self, crash, signals, stop::Stop},
    worker::{
        Observer, Options, Runner,
        standalone::{State, Taken},
    },
};

const POLL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Foreground {
    /// Seconds for which another machine waits before it takes over a run that has gone silent
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = arguments::seconds)]
    lease: f64,
    /// Exit at a sleep or a signal, with the status `waiting`
    #[arg(long)]
    no_wait: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// What the program printed, then its value as JSON.
    Value,
    /// What it printed, then Python's `repr` of its value.
    Output,
}

impl Foreground {
    pub fn options(&self, worker_id: Option<String>) -> Options {
        // A second signal abandons a call that is in flight.
        signals::tolerate(1);
        let worker_id = worker_id.unwrap_or_else(|| format!("program-{}", std::process::id()));
        Options { worker_id, lease_seconds: self.lease, ..Options::default() }
    }

    /// Runs the task to its end, and prints its result. Only then does a standalone run count as finished.
    pub fn finish(
        &self,
        context: &Context,
        runner: &Runner,
        taken: Taken,
        program: Option<&Program>,
        style: Style,
    ) -> Result<Exit> {
        let result = taken.label(self.follow(context, runner, &taken, program));
        let field = |name: &str| result.as_ref().map_or_else(|error| error.detail(name), |report| &report[name]);
        let text = |name: &str| field(name).as_str().unwrap_or_default();
        crash::point("before-print");
        match (&result, style) {
            (Ok(report), _) if context.json => output::print_json(report)?,
            (Ok(_), Style::Output) => output::print_data(&format!("{}\n", text("output")))?,
            _ if context.json => {}
            _ => output::print_result(text("stdout"), field("value"))?,
        }
        output::note(text("stderr"));
        field("warnings")
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .for_each(|warning| tracing::warn!("{warning}"));
        result.map_err(|error| explain(runner, error))?;
        if runner.store.order(&taken.order_id)?.is_standalone {
            runner.store.mark_delivered(&taken.order_id)?;
        }
        Ok(Exit::Success)
    }

    fn follow(&self, context: &Context, runner: &Runner, taken: &Taken, program: Option<&Program>) -> Result<Value> {
        let mut retaken: Option<Taken> = None;
        loop {
            let claimed = match &retaken.as_ref().unwrap_or(taken).state {
                State::Claimed(claimed) => claimed,
                State::Finished(result) => return Ok(result.clone()),
            };
            let bar = output::progress("{spinner} {elapsed} {pos} calls done {wide_msg}", 0);
            let progress = |done: u64, call: &Call| {
                if !bar.is_hidden() {
                    bar.set_position(done);
                    bar.set_message(output::one_line(&journal::describe(call), 200));
                }
            };
            let result =
                runner.execute(claimed, program, Observer { stop: &Stop::default(), progress: &progress }).result;
            bar.finish_and_clear();
            match result {
                Err(wait) if wait.code == Code::Waiting && !self.no_wait => {
                    retaken = Some(wait_in_place(context, runner, taken, wait)?)
                }
                result => return result,
            }
        }
    }
}

/// Holds no lease meanwhile, so a worker may be the one that goes on.
fn wait_in_place(context: &Context, runner: &Runner, taken: &Taken, wait: Error) -> Result<Taken> {
    let (store, Taken { order_id, task_id, .. }) = (&runner.store, taken);
    let (typed, answers) = mpsc::channel();
    if wait.detail("waiting_for") != "approval" {
        let how =
            wait.hint.as_deref().filter(|_| wait.detail("waiting_for") == "signal").map(|hint| context.pasteable(hint));
        output::note(&format!("{order_id} is waiting: {wait}. Ctrl-C is safe.\n{}", how.unwrap_or_default()));
    } else if io::stdin().is_terminal() && io::stderr().is_terminal() {
        output::note(&format!("{wait}\nAllow it? [y/N]"));
        std::thread::spawn(move || typed.send(io::stdin().lines().next()));
    } else {
        return Err(wait);
    }
    while signals::received() == 0 {
        match answers.try_recv() {
            Ok(Some(Ok(answer))) => {
                let author = Author {
                    actor: os::env("USER").unwrap_or("human".into()),
                    reason: "answered at the terminal".into(),
                };
                let allows = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
                store.answer_approval(
                    order_id,
                    task_id,
                    &wait.detail("invocation_id").as_str().unwrap_or_default().into(),
                    allows,
                    &author,
                )?;
            }
            Ok(_) => return Err(wait),
            Err(_) => {}
        }
        let task = store.task(order_id, task_id)?;
        if task.status == TaskStatus::Running {
            store.recover(Some(order_id), None)?;
        } else if task.status != TaskStatus::Waiting
            || task.wake_at.is_some_and(|at| store.now().is_ok_and(|now| now >= at))
        {
            match runner.take(order_id, task_id, None) {
                Err(error) if error.code == Code::AlreadyRunning => {}
                taken => return taken,
            }
        }
        std::thread::sleep(POLL);
    }
    Err(signals::interrupted())
}

/// Adds what the layers below do not know: an uncertain call's arguments, and which command a person typed.
pub fn explain(runner: &Runner, mut error: Error) -> Error {
    let order_id = OrderId::from(error.detail("work_order_id").as_str().unwrap_or_default());
    if !runner.store.is_durable() {
        let flag = error
            .detail("flag")
            .as_str()
            .map(|flag| format!("A temporary run keeps nothing. Run it again with {flag}."));
        error.details.shift_remove("work_order_id");
        error.hint = flag.or(error.hint.map(|hint| hint.replace("Nothing is lost. ", "")));
    } else if error.code == Code::UnknownOutcome
        && let Some(call) = runner
            .store
            .unsettled_calls(&order_id)
            .unwrap_or_default()
            .iter()
            .find(|call| *call.id == *error.detail("invocation_id"))
    {
        error.message += &format!("\n  {}", journal::describe(call));
    } else if error.code == Code::ProgramError && runner.store.order(&order_id).is_ok_and(|order| !order.is_standalone)
    {
        error.hint = Some(format!(
            "Fix the program, then go on without repeating its effects: sq work fork {order_id} --code FILE"
        ));
    }
    error
}
