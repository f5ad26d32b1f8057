//! Running a program: checkpoints, replay, host functions and receipts.

pub mod bookmarks;
pub mod bridge;
pub mod check;
pub mod choice;
pub mod cpython;
pub mod description;
mod ending;
mod engine;
mod failed_calls;
mod host;
mod monty;
mod receipts;
mod report;
mod restore;
pub mod source;
mod step;
mod stubs;

use std::time::Instant;

use serde_json::{Map, Value, json};

use self::{
    choice::Wish,
    cpython::Cpython,
    engine::{Ending, Engine, Traces},
    host::Host,
    monty::Monty,
    receipts::Tally,
    report::{StoredValues, UsageReport},
    source::{Dialect, survey::Survey},
};
pub use self::{
    monty::cursor_of,
    report::{Product, ProgramResult, Recovery, RunReport, TaskOutput},
    step::StepInterpreter,
    stubs::stubs,
};
use crate::{
    domain::{
        Cause, Error, Payload, Result, TaskId, Time,
        budget::{Spend, SpendReport},
        limit::Limit,
        log::Advance,
        order::{Artifact, Order},
        task::{self, Program, Task},
        text,
    },
    driver::{Driver, HeldTask, Purpose},
    journal::Totals,
    sandbox::Sandbox,
    store::{Claimed, Completion, ProgramState, RunUsage, Store},
    tools::{Masks, Toolbox, evidence::EvidenceFolder, masks::Source, vault},
};

/// How a task's work ended, and what it used on the way.
pub struct Outcome {
    pub result: Result<Completion>,
    /// Of a program that did not reach its end.
    pub report: Option<Box<RunReport>>,
    pub usage: Option<RunUsage>,
    pub advance: Option<Advance>,
    pub run_id: String,
    pub session_id: String,
    /// Kept whatever the ending.
    pub artifacts: Vec<Artifact>,
}

impl From<Result<Completion>> for Outcome {
    fn from(result: Result<Completion>) -> Self {
        Self {
            result,
            artifacts: Vec::new(),
            report: None,
            usage: None,
            advance: None,
            run_id: String::new(),
            session_id: String::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// The program is the whole task.
    Task,
    /// A fork's rehearsal, which stops at the first call that would run.
    DryRun,
    /// A model wrote it, as one step of a task.
    Step,
    /// A snippet in `python_repl`.
    Bridge { has_functions: bool },
}

pub struct Run<'a> {
    pub held: HeldTask<'a>,
    pub sandbox: &'a Sandbox,
    pub tools: &'a Toolbox,
    pub program: &'a Program,
    pub mode: Mode,
    /// Reads what earlier programs stored.
    pub stored_values: &'a dyn Fn() -> Result<Map<String, Value>>,
}

/// How one attempt at a program ended.
pub struct Attempt {
    pub ending: Result<Finished>,
    pub report: RunReport,
    pub spend: Spend,
    pub advance: Option<Advance>,
}

/// What a driver knows at its end, whatever the ending.
#[derive(Default)]
struct Leavings {
    advance: Option<Advance>,
    totals: Option<Totals>,
}

/// A program that ran to its end.
pub struct Finished {
    pub product: Product,
    state: ProgramState,
    revision: u64,
    loaded: Map<String, Value>,
}

/// The final values of the tasks that `task` depends on.
pub fn dependency_results(store: &Store, order: &Order, task: &Task) -> Result<Map<String, Value>> {
    let value_of = |id: &TaskId| {
        let output = store.result(&order.id, id)?.as_ref().map(TaskOutput::read).transpose()?;
        Ok((id.to_string(), output.map_or(Value::Null, |output| output.value)))
    };
    task.dependencies.iter().map(value_of).collect()
}

/// Those values, as they follow the goal in a prompt.
pub fn describe_results(by_task: &Map<String, Value>) -> String {
    let describe = |(id, value): (&String, &Value)| {
        format!("\n\nThe result of the task {id}:\n{}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    by_task.iter().map(describe).collect()
}

/// Runs a program as its task.
pub fn run_task(held: HeldTask, sandbox: &Sandbox, tools: &Toolbox, program: &Program) -> Outcome {
    let began = Instant::now();
    let stored_values = || held.store.scoped_values(&held.claimed.order.value_scope());
    let Attempt { ending, report, spend, advance } =
        Run { held, sandbox, tools, program, mode: Mode::Task, stored_values: &stored_values }.execute();
    let usage = Some(RunUsage {
        invocation_id: Program::stream(&program.id).into(),
        spend,
        tool_calls: report.usage.tool_calls,
        latency_ms: began.elapsed().as_millis() as u64,
        runtime: "pipy-monty",
        ..RunUsage::default()
    });
    let Finished { product, state, revision, loaded } =
        match ending.and_then(|finished| as_published(held, tools, finished)) {
            Ok(finished) => finished,
            Err(error) => return Outcome { report: Some(report.into()), usage, advance, ..Err(error).into() },
        };
    let metadata = json!({ "calls": report.calls, "program_id": program.id, "runtime": "pipy-monty" });
    let completion = Completion {
        objections: None,
        artifact: Artifact::of_result(&product.output, metadata),
        program: Some((state, revision)),
        scoped_writes: product.program_state.writes.clone(),
        scoped_reads: loaded,
        events: report.composition.events(),
        workspace: None,
        result: Payload::of(&ProgramResult { product, report }),
    };
    Outcome { usage, advance, ..Ok(completion).into() }
}

/// Leaves of what the program loaded only what must still hold for its own values to be stored.
fn as_published(held: HeldTask, tools: &Toolbox, mut finished: Finished) -> Result<Finished> {
    let Claimed { order, task, .. } = held.claimed;
    let watches = task.drift.unwrap_or(tools.harness.drift) != task::Drift::None;
    finished.loaded.retain(|name, _| watches && !task.accepted_drift.contains(&Error::word_to_overwrite(name)));
    // A fork of a run that succeeded is given what that one loaded, and takes the place of what it stored.
    if order.forked_from.is_some() && !finished.loaded.is_empty() {
        let current = held.store.scoped_values(&order.value_scope())?;
        let own_doing = bookmarks::published(held.store, order, &task.id)?;
        finished.loaded.retain(|name, _| own_doing.get(name) != Some(current.get(name).unwrap_or(&Value::Null)));
    }
    Ok(finished)
}

/// Makes all that an attempt came to fit for the store.
fn hidden(mut ended: Result<Ending>, traces: &mut Traces, masks: &Masks) -> Result<Ending> {
    let hide = |text: &mut String| masks.hide(text, Source::Product);
    hide(&mut traces.printed.stdout.text);
    hide(&mut traces.printed.stderr.text);
    match &mut ended {
        Ok(Ending { value, shown }) => {
            masks.hide_in(value, Source::Product);
            hide(shown);
        }
        Err(error) => {
            error.message = masks.redacted(&error.message);
            if let Some(Cause::Exception { traceback }) = error.cause.as_deref_mut() {
                *traceback = masks.redacted(traceback);
            }
        }
    }
    ended
}

impl Run<'_> {
    /// Runs or continues the program.
    pub fn execute(&self) -> Attempt {
        let stop = self.held.stop.child();
        let mut traces = Traces::default();
        let mut leavings = Leavings::default();
        let mut ending = self.drive(HeldTask { stop: &stop, ..self.held }, &mut traces, &mut leavings);
        let Leavings { advance, totals } = leavings;
        let Traces { printed, warnings, engine, python, .. } = traces;
        let tally = match Tally::of(self, totals) {
            Ok(tally) => tally,
            Err(error) => {
                ending = ending.and(Err(error));
                Tally::default()
            }
        };
        let mut warnings = [self.tools.harness.warnings.clone(), warnings, tally.warnings].concat();
        let printed_truncated = printed.stdout.truncated || printed.stderr.truncated;
        let most_text = self.tools.limits.get(Limit::Text);
        if printed_truncated {
            warnings.push(format!(
                "the log and the result have the printed text truncated at {most_text} bytes (see the limit `text`)"
            ));
        } else if ending.as_ref().is_ok_and(|finished| finished.product.output_truncated) {
            warnings.push(format!(
                "`output`, though not `value`, was truncated at {most_text} bytes (see the limit `text`)"
            ));
        }
        let SpendReport { tokens_in, tokens_out, total_tokens, cost_usd } = tally.spend.report();
        let report = RunReport {
            stdout: printed.stdout.text,
            stderr: printed.stderr.text,
            program_id: self.program.id.clone(),
            engine,
            python_version: python,
            calls: tally.calls,
            checkpointed: self.held.store.is_durable(),
            printed_truncated,
            usage: UsageReport { tokens_in, tokens_out, total_tokens, cost_usd, tool_calls: tally.tool_calls },
            composition: tally.composition,
            warnings,
        };
        Attempt { ending, report, spend: tally.spend, advance }
    }

    fn drive(&self, held: HeldTask, traces: &mut Traces, leavings: &mut Leavings) -> Result<Finished> {
        let program = self.program;
        let limits = &self.tools.limits;
        limits.check(Limit::Payload, program.code_bytes(), "the size of the code")?;
        let purpose = match self.mode {
            Mode::Task => Purpose::Task,
            Mode::DryRun => Purpose::Rehearsal,
            Mode::Step | Mode::Bridge { .. } => Purpose::Step,
        };
        restore::confirm_head_start(self)?;
        let mut driver = Driver::open(held, self.tools, Program::stream(&program.id), purpose)?;
        driver.evidence = Some(self.evidence());
        driver.begin_summaries()?;
        let restored = restore::prepare(self, &mut driver)?;
        let mut host = Host::new(self, driver);
        held.stop.after(limits.duration(Limit::Seconds), limits.reached(Limit::Seconds, "the running time"));
        let engine: &dyn Engine = match traces.engine.insert(restored.state.engine.unwrap_or(task::Engine::Monty)) {
            task::Engine::Cpython => &Cpython,
            task::Engine::Monty => &Monty,
        };
        let mut ended = hidden(engine.run(&mut host, &restored, traces), traces, &host.driver.tools.masks);
        ended = ended.and_then(|ending| host.driver.require_no_skipped_effect().map(|()| ending));
        traces.warnings.extend(std::mem::take(&mut host.memory.warnings));
        *leavings = Leavings { advance: host.driver.advance.take(), totals: host.driver.take_totals() };
        if ended.is_err() {
            host.driver.keep_reads();
            // The calls' own notes do as well, but for what the run's commands changed.
            let _ = host.driver.commit();
        }
        // The exception stands even if the store cannot explain it. An evaluation's case is not retried as an order is.
        if let Some(raised) = &traces.raised
            && self.mode == Mode::Task
            && !held.claimed.task.reserved
            && let Ok(Some(remedy)) = failed_calls::remedy(held, program, raised)
        {
            ended = ended.map_err(|error| error.instead(remedy));
        }
        let Ending { value, shown } = ended?;
        if matches!(self.mode, Mode::Task | Mode::Step) {
            host.driver.tools.vault.note_success();
            vault::sweep(&self.tools.home, &[]);
        }
        let is_incidental = !value.is_null() && Survey::of(program).ends_in_a_statement;
        let before = traces.printed.stdout.text.trim_end();
        let mut output = if before.is_empty() { shown } else { format!("{before}\n{shown}") };
        let product = Product {
            output_truncated: text::cut(&mut output, limits.size(Limit::Text)),
            output,
            value,
            is_incidental,
            recovery: if restored.continued { Recovery::Continued } else { Recovery::Fresh },
            program_state: StoredValues { writes: host.memory.writes },
        };
        let state =
            ProgramState { workspace: host.driver.workspace.unwrap_or(restored.state.workspace), ..restored.state };
        Ok(Finished { product, state, revision: host.driver.journal.revision(), loaded: host.memory.reads })
    }

    /// The engine for a program that has not begun.
    fn choose_engine(&self) -> Result<task::Engine> {
        let task = &self.held.claimed.task;
        let is_persons = matches!(self.mode, Mode::Task | Mode::DryRun) && !task.is_written_by_model;
        let differences = match self.mode {
            Mode::Bridge { .. } => Survey::of_snippet(self.program).differences,
            Mode::Task if task.is_written_by_model && task.engine == Some(task::Engine::Cpython) => {
                return Ok(task::Engine::Cpython);
            }
            _ if !is_persons => Survey::of(self.program).differences,
            _ => {
                let choice = choice::choose(
                    self.program,
                    self.tools,
                    Wish { engine: task.engine, python: task.python.as_deref() },
                );
                return choice::require_no_differences(&choice.differences).map(|()| choice.engine);
            }
        };
        choice::require_no_differences(&differences).map(|()| task::Engine::Monty)
    }

    /// What the program has as `sq.scheduled_at`.
    fn tick(&self) -> Option<Time> {
        self.held.claimed.order.tick.as_ref().map(|tick| tick.at)
    }

    /// The program's variable `results`.
    fn results(&self) -> Result<Map<String, Value>> {
        let mut results = dependency_results(self.held.store, &self.held.claimed.order, &self.held.claimed.task)?;
        results.extend(self.program.results.clone());
        Ok(results)
    }

    fn dialect(&self) -> Dialect {
        if matches!(self.mode, Mode::Bridge { .. }) { Dialect::Snippet } else { Dialect::Full }
    }

    fn evidence(&self) -> EvidenceFolder {
        let order = &self.held.claimed.order;
        let task = &self.held.claimed.task;
        // A temporary run promises to store nothing.
        let is_enabled = self.tools.harness.keeps_evidence && !self.tools.only_replay_safe;
        let name = text::to_json(&(&order.id, &task.id, &self.program.id));
        EvidenceFolder::new(&self.tools.home, &name, task.started_at.unwrap_or_default(), is_enabled, task.claims == 1)
    }
}
