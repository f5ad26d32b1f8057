//! One program in the foreground: progress, waiting in place, and printing its result.

use std::{
    io::{self, IsTerminal},
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};

use clap::Args;

use super::{Context, Exit, arguments, live::Live, output};
use crate::{
    domain::{
        Cause, Code, Error, OrderId, OrderRemedy, Result, RunRemedy,
        error::WaitKind,
        grant::Grants,
        log::Channel,
        order::{Amendment, Author},
        status::TaskStatus,
        task::Program,
        text,
    },
    driver::{self, Spectator},
    ops::family,
    os::{self, crash, signals, stop::Stop},
    program::{Product, Recovery},
    telemetry,
    tools::masks,
    views::{RunView, fix_and_fork},
    worker::{
        Observer, Options, Runner,
        standalone::{ChosenTask, ProgramRun},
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
        Options {
            worker_id,
            lease_seconds: self.lease,
            is_foreground: true,
            waits_in_place: !self.no_wait,
            ..Options::default()
        }
    }

    /// Runs the task to its end, and prints its result. Only then does a standalone run count as finished.
    pub fn finish(
        &self,
        context: &Context,
        runner: &Runner,
        chosen: ChosenTask,
        program: Option<&Program>,
        style: Style,
    ) -> Result<Exit> {
        let live = Arc::new(Live::new(context.json));
        let run = self.follow(context, runner, chosen, program, &live);
        Self::deliver(context, runner, run, &live, style)
    }

    /// The same for `sq run`. With --reuse, a run that finds it has an earlier self goes on as a fork of that.
    pub fn finish_or_reuse(
        &self,
        context: &Context,
        runner: &Runner,
        chosen: ChosenTask,
        reuse: Option<&impl Fn() -> Result<ChosenTask>>,
    ) -> Result<Exit> {
        let live = Arc::new(Live::new(context.json));
        let mut run = self.follow(context, runner, chosen, None, &live);
        if let (Err(error), Some(reuse)) = (&run.ending, reuse)
            && matches!(error.cause(), Some(Cause::Repeats { .. }))
        {
            let fork = reuse().map_err(|error| explain(runner, error))?;
            run = self.follow(context, runner, fork, None, &live);
        }
        Self::deliver(context, runner, run, &live, Style::Value)
    }

    fn deliver(context: &Context, runner: &Runner, run: ProgramRun, live: &Live, style: Style) -> Result<Exit> {
        let order_id = run.order_id.clone();
        let exit = Self::print(context, runner, run, live, style)?;
        telemetry::export_if_over(&runner.store, &order_id);
        Ok(exit)
    }

    fn print(context: &Context, runner: &Runner, mut run: ProgramRun, live: &Live, style: Style) -> Result<Exit> {
        run.ending = run.ending.map_err(|error| explain(runner, error));
        if let Ok(product) = &mut run.ending {
            text::each_text(&mut product.value, &mut masks::as_made);
            masks::as_made(&mut product.output);
        }
        if let Some(report) = &mut run.report {
            masks::as_made(&mut report.stdout);
            if report.printed_truncated && !context.json && run.ending.is_ok() {
                live.require_shown_beyond(&report.stdout, &report.stderr, &run.order_id)?;
            }
            // A result that was stored has not been shown by this command.
            let is_stored = run.ending.as_ref().is_ok_and(|product| product.recovery == Recovery::Reused);
            if is_stored {
                live.printed(Channel::Stderr, 0, &report.stderr, 0);
            }
            if !context.json {
                live.printed(Channel::Stdout, 0, &report.stdout, if is_stored { 0 } else { report.stdout.len() });
            }
        }
        let printed = run.report.as_ref().map_or("", |report| &report.stdout);
        let line_end = if live.is_in_mid_line() { "\n" } else { "" };
        // Once the result is printed, a kill costs a repeat of the whole run, so nothing slow may come after it.
        runner.close_servers();
        live.require_written()?;
        crash::point("before-print");
        match (&run.ending, style) {
            _ if context.json => output::print_json(&RunView::of(&run, |error| context.hint(error)))?,
            (Ok(product), Style::Output) if product.output_truncated => {
                output::print_data(&format!("{line_end}{}\n", product.value))?
            }
            (Ok(product), Style::Output) => {
                let shown = product.output.strip_prefix(printed.trim_end()).unwrap_or("");
                output::print_data(&format!("{line_end}{}\n", shown.strip_prefix('\n').unwrap_or(shown)))?;
            }
            (Ok(Product { value, is_incidental: false, .. }), Style::Value) if !value.is_null() => {
                output::print_data(&format!("{line_end}{value}\n"))?
            }
            _ => {}
        }
        for warning in run.report.iter().flat_map(|report| &report.warnings) {
            tracing::warn!("{warning}");
        }
        if let Err(error) = &run.ending {
            let exit = context.complain(error);
            return Ok(if let Some(Cause::Exit(status)) = error.cause() { Exit::Program(*status) } else { exit });
        }
        let order = runner.store.order(&run.order_id)?;
        if order.has_open_patch() && order.all_tasks_succeeded() {
            let id = &order.id;
            output::note(&context.pasteable(&format!(
                "Its changes are in a worktree. To have them:\n  sq work diff {id}\n  sq work approve {id}\n  sq work merge {id}"
            )));
        }
        if order.is_standalone {
            runner.store.mark_delivered(&run.order_id)?;
        }
        Ok(Exit::Success)
    }

    fn follow(
        &self,
        context: &Context,
        runner: &Runner,
        chosen: ChosenTask,
        program: Option<&Program>,
        live: &Arc<Live>,
    ) -> ProgramRun {
        let order_id = chosen.order_id.clone();
        let follow = || self.follow_task(context, runner, chosen, program, live);
        if self.no_wait { follow() } else { family::with_children(runner, &order_id, follow) }
    }

    fn follow_task(
        &self,
        context: &Context,
        runner: &Runner,
        mut chosen: ChosenTask,
        program: Option<&Program>,
        live: &Arc<Live>,
    ) -> ProgramRun {
        let spectator: Arc<dyn Spectator> = live.clone();
        loop {
            let run = live.while_running(|| {
                chosen.run(runner, program, Observer { stop: &Stop::default(), spectator: &spectator })
            });
            match &run.ending {
                Err(wait) if wait.code == Code::Waiting && !self.no_wait => {
                    match wait_in_place(context, runner, &chosen, wait.clone()) {
                        Ok(retaken) => chosen = retaken,
                        Err(error) => return chosen.ended(Err(error), run.report),
                    }
                }
                Err(block) if let Some(amendment) = ask_for_grant(block) => {
                    match runner.take(&chosen.order_id, &chosen.task_id, &amendment) {
                        Ok(retaken) => chosen = retaken,
                        Err(error) => return chosen.ended(Err(error), run.report),
                    }
                }
                _ => return run,
            }
        }
    }
}

fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// The next line that a person types. A question that times out is still there for the next caller.
fn typed_line(patience: Duration) -> Result<String, mpsc::RecvTimeoutError> {
    static ASKED: Mutex<Option<mpsc::Receiver<String>>> = Mutex::new(None);
    let mut asked = os::lock(&ASKED);
    let line = asked.get_or_insert_with(|| {
        let (typed, line) = mpsc::channel();
        // A terminal gives a line at a time, and nothing at the end.
        os::stdin::read(None, move |read| {
            if let Some(bytes) = read.ok().filter(|bytes| !bytes.is_empty()) {
                let _ = typed.send(String::from_utf8_lossy(&bytes).into_owned());
            }
        });
        line
    });
    let answer = line.recv_timeout(patience);
    asked.take_if(|_| answer != Err(mpsc::RecvTimeoutError::Timeout));
    answer
}

/// On a terminal, the grant that a blocked run lacks, if a person gives it.
fn ask_for_grant(block: &Error) -> Option<Amendment> {
    if !has_terminal() {
        return None;
    }
    let Some(Cause::Grant(grant)) = block.cause() else { return None };
    output::note(&format!("Blocked: {block}\nGrant it to this run? [y/N]"));
    while signals::received() == 0 {
        match typed_line(POLL) {
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            answer => {
                return is_yes(&answer.ok()?)
                    .then(|| Amendment { grants: Grants([grant.clone()].into()), ..Amendment::default() });
            }
        }
    }
    None
}

/// Holds no lease meanwhile, so a worker may be the one that goes on.
fn wait_in_place(context: &Context, runner: &Runner, chosen: &ChosenTask, wait: Error) -> Result<ChosenTask> {
    let store = &runner.store;
    let ChosenTask { order_id, task_id, .. } = chosen;

    let Some(Cause::Wait { kind, call, .. }) = wait.cause().cloned() else { return Err(wait) };
    if kind == WaitKind::Child {
        return wait_for_children(runner, chosen);
    } else if kind != WaitKind::Approval {
        let how = if kind == WaitKind::Signal { context.hint(&wait) } else { None };
        output::note(&format!("{order_id} is waiting: {wait}. Ctrl-C is safe.\n{}", how.unwrap_or_default()));
    } else if has_terminal() {
        output::note(&format!("{wait}\nAllow it? [y/N]"));
    } else {
        return Err(wait);
    }
    while signals::received() == 0 {
        let asked = if kind == WaitKind::Approval { call.as_ref() } else { None };
        match asked.map(|call| (call, typed_line(Duration::ZERO))) {
            Some((call, Ok(answer))) => {
                let author = Author {
                    actor: os::env("USER").unwrap_or("human".into()),
                    reason: "answered at the terminal".into(),
                };

                store.answer_approval(order_id, task_id, call, is_yes(&answer), &author)?;
            }
            Some((_, Err(mpsc::RecvTimeoutError::Disconnected))) => return Err(wait),
            _ => {}
        }
        if let Some(retaken) = retake(runner, chosen)? {
            return Ok(retaken);
        }
        std::thread::sleep(POLL);
    }
    Err(signals::interrupted())
}

/// `None` while it waits, or a worker has it.
fn retake(runner: &Runner, ChosenTask { order_id, task_id, .. }: &ChosenTask) -> Result<Option<ChosenTask>> {
    let store = &runner.store;
    let task = store.task(order_id, task_id)?;
    if task.status == TaskStatus::Running {
        return store.recover(Some(order_id), None).map(|_| None);
    }
    if task.status == TaskStatus::Waiting && !task.wake_at.is_some_and(|at| store.now().is_ok_and(|now| now >= at)) {
        return Ok(None);
    }
    match runner.take(order_id, task_id, &Amendment::default()) {
        Err(error) if error.code == Code::AlreadyRunning => Ok(None),
        chosen => chosen.map(Some),
    }
}

fn wait_for_children(runner: &Runner, chosen: &ChosenTask) -> Result<ChosenTask> {
    let store = &runner.store;
    let bar = output::progress("{spinner} children: {msg}", 0);
    let mut turn = 0;
    let ending = loop {
        turn += 1;
        let order = store.order(&chosen.order_id)?;
        let mut standstill = None;
        if turn % 25 == 0 {
            if !bar.is_hidden() {
                bar.set_message(store.child_counts(&order)?.unwrap_or_default().to_string());
            }
            // A child that has ended may give the parent more to do.
            if store.ended_children(&order.id, &chosen.task_id)?.is_empty() {
                standstill = family::standstill(store, &order)?;
            }
        }
        match (retake(runner, chosen)?, standstill) {
            (Some(retaken), _) => break Ok(retaken),
            _ if signals::received() > 0 => break Err(signals::interrupted()),
            _ if order.is_paused => break Err(Error::paused(&order.id)),
            (None, Some(problem)) => break Err(problem),
            (None, None) => std::thread::sleep(POLL / 10),
        }
    };
    bar.finish_and_clear();
    ending
}

/// Adds what the layers below do not know: an uncertain call's arguments, and which command a person typed.
pub fn explain(runner: &Runner, mut error: Error) -> Error {
    if !runner.store.is_durable() {
        error.order_id = None;
    }
    let Some(order_id) = error.order_id.clone() else { return error };
    match error.cause() {
        Some(Cause::OpenCall(id)) => {
            let mut open: Vec<_> = runner.store.unsettled_calls(&order_id).into_iter().flatten().collect();
            open.retain(|call| call.is_open() || call.id == *id);
            if let [_, _, ..] = open.as_slice() {
                error.message += &format!("\n{} calls are open:", open.len());
                error.message.extend(open.iter().map(|call| format!("\n  {}  {}", call.id, driver::describe(call))));
                return error.instead(OrderRemedy::ReconcileAll(order_id));
            }
            error.message.extend(open.iter().map(|call| format!("\n  {}", driver::describe(call))));
            error
        }
        Some(Cause::Exit(_)) => error.instead(RunRemedy::SeeLog(order_id)),
        Some(Cause::Exception { .. }) if runner.store.order(&order_id).is_ok_and(|order| !order.is_standalone) => {
            with_fork_hint(error, &order_id)
        }
        _ => error,
    }
}

/// For a command that names an order, where "run it again" is no way on.
pub fn with_fork_hint(error: Error, order_id: &OrderId) -> Error {
    if error.remedies.contains(&RunRemedy::FixProgram.into()) { error.hint(fix_and_fork(order_id)) } else { error }
}
