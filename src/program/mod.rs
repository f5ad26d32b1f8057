//! Running a program: checkpoints, replay, host functions and receipts.

pub mod bridge;
pub mod check;
mod checkpoint;
pub mod description;
mod host;
mod receipts;
mod restore;
mod stubs;
mod waits;

use std::time::Instant;

use serde_json::{Map, Value, json};

pub use self::stubs::stubs;
use self::{checkpoint::Checkpoints, host::ProgramHost, receipts::Tally};
use crate::{
    domain::{
        Code, Error, Result, TaskId,
        limits::{Limit, Limits},
        order::{Artifact, Order},
        task::{Program, Task},
        text,
    },
    journal::{Hold, Journal, ToolCalls},
    sandbox::{Halt, Printed, Sandbox, Settings, Start, values},
    store::{Blob, Completion, ProgramState, RunUsage, Store},
    tools::{Toolbox, evidence::EvidenceFolder},
};

/// How a task's work ended, and what it used on the way.
pub struct Outcome {
    pub result: Result<Completion>,
    pub usage: Option<RunUsage>,
    pub run_id: String,
    pub session_id: String,
}

impl From<Result<Completion>> for Outcome {
    fn from(result: Result<Completion>) -> Self {
        Self { result, usage: None, run_id: String::new(), session_id: String::new() }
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
    pub hold: Hold<'a>,
    pub sandbox: &'a Sandbox,
    pub tools: &'a Toolbox,
    pub program: &'a Program,
    pub mode: Mode,
    /// Reads what earlier programs stored.
    pub stored_values: &'a dyn Fn() -> Result<Map<String, Value>>,
}

/// A program that ran to its end.
pub struct Finished {
    pub report: Value,
    pub writes: Map<String, Value>,
    state: ProgramState,
    revision: u64,
}

/// The final values of the tasks that `task` depends on.
pub fn dependency_results(store: &Store, order: &Order, task: &Task) -> Result<Map<String, Value>> {
    let value_of = |id: &TaskId| {
        let result = store.json_blob::<Value>(&order.id, id, Blob::Result)?;
        Ok((id.to_string(), result.map_or(Value::Null, |mut result| result["value"].take())))
    };
    task.dependencies.iter().map(value_of).collect()
}

/// Runs a program as its task.
pub fn run_task(hold: Hold, sandbox: &Sandbox, tools: &Toolbox, program: &Program) -> Outcome {
    let (began, stored_values) = (Instant::now(), || hold.store.scoped_values(&hold.claimed.order.value_scope()));
    let (finished, tally) =
        Run { hold, sandbox, tools, program, mode: Mode::Task, stored_values: &stored_values }.execute();
    let usage = RunUsage {
        invocation_id: Program::stream(&program.id).into(),
        spend: tally.spend,
        tool_calls: tally.tool_calls,
        latency_ms: began.elapsed().as_millis() as u64,
        runtime: "pipy-monty",
        ..RunUsage::default()
    };
    let complete = |Finished { report, writes, state, revision }| {
        let metadata = json!({ "calls": report["calls"], "program_id": program.id, "runtime": "pipy-monty" });
        let artifact = Artifact::of_result(report["output"].as_str().unwrap_or_default(), metadata);
        Completion {
            result: report,
            artifact,
            program: Some((state, revision)),
            scoped_writes: writes,
            events: tally.events(),
            workspace: None,
        }
    };
    Outcome { usage: Some(usage), ..finished.map(complete).into() }
}

impl Run<'_> {
    /// Runs or continues the program. An error's details say what it had printed and called.
    pub fn execute(&self) -> (Result<Finished>, Tally) {
        let (stop, limits) = (self.hold.stop.child(), &self.tools.limits);
        let mut printed = Printed::default();
        let outcome = self.drive(Hold { stop: &stop, ..self.hold }, &mut printed);
        let tally = match Tally::of(self) {
            Ok(tally) => tally,
            Err(error) => return (Err(outcome.err().unwrap_or(error)), Tally::default()),
        };
        let mut warnings = [self.tools.harness.warnings.clone(), tally.warnings.clone()].concat();
        let printed_truncated = printed.stdout.truncated || printed.stderr.truncated;
        let was_cut =
            |what: &str| format!("{what} was truncated at {} bytes (see the limit `text`)", limits.get(Limit::Text));
        warnings.extend(printed_truncated.then(|| was_cut("the printed text")));
        let mut usage = tally.spend.report();
        usage["tool_calls"] = tally.tool_calls.into();
        let mut report = json!({
            "stdout": printed.stdout.text, "stderr": printed.stderr.text, "program_id": self.program.id, "calls": tally.calls,
            "checkpointed": self.hold.store.is_durable(), "printed_truncated": printed_truncated, "usage": usage,
            "composition": tally.receipt, "warnings": warnings,
        });
        let finished = match outcome {
            Ok((mut finished, shown)) => {
                let before = printed.stdout.text.trim_end();
                let mut output = if before.is_empty() { shown } else { format!("{before}\n{shown}") };
                let output_truncated = text::cut(&mut output, limits.size(Limit::Text));
                warnings
                    .extend((output_truncated && !printed_truncated).then(|| was_cut("`output`, though not `value`,")));
                let ending = json!({
                    "output": output, "output_truncated": output_truncated, "program_state": { "writes": finished.writes }, "warnings": warnings,
                });
                [report, ending].into_iter().for_each(|fields| text::merge(&mut finished.report, fields));
                Ok(finished)
            }
            Err(mut error) => {
                error.details.append(report.as_object_mut().unwrap_or(&mut Map::new()));
                Err(error)
            }
        };
        (finished, tally)
    }

    /// The finished program, and Python's `repr` of its value.
    fn drive(&self, hold: Hold, printed: &mut Printed) -> Result<(Finished, String)> {
        let (program, limits) = (self.program, &self.tools.limits);
        limits.check(Limit::Payload, program.source.len(), "the size of the code")?;
        let mut journal = Journal::open(hold, Program::stream(&program.id))?;
        journal.dry_run = self.mode == Mode::DryRun;
        let restored = restore::prepare(self, &mut journal)?;
        let checkpoints = Checkpoints::new(self.sandbox, limits, hold.store.is_durable());
        let settings = Settings {
            file: program.file.clone(),
            memory: limits.size(Limit::Memory),
            compute: Some(limits.duration(Limit::ComputeSeconds)),
            printed: limits.size(Limit::Text),
            seed: Some(restored.state.seed.clone()),
        };
        let mut session = self.sandbox.session(settings, hold.stop)?;
        let mut writes = Map::new();
        let start = match restored.checkpoint.filter(|checkpoint| checkpoints.can_load(checkpoint)) {
            Some(checkpoint) => {
                (journal.cursor, session.printed, writes) = (checkpoint.cursor, checkpoint.printed, checkpoint.writes);
                Start::Snapshot(checkpoint.snapshot)
            }
            None => {
                let mut results = dependency_results(hold.store, &hold.claimed.order, &hold.claimed.task)?;
                results.extend(program.results.clone());
                let inputs = vec![("input", program.input.clone()), ("results", results.into())];
                Start::Code { source: &program.source, inputs, mounts: Vec::new() }
            }
        };
        let calls = ToolCalls { tools: self.tools, evidence: Some(self.evidence()), own_files: restored.own_files };
        let mut host = ProgramHost::new(self.mode, program, self.stored_values, journal, calls, checkpoints);
        host.writes = writes;
        hold.stop.after(limits.duration(Limit::Seconds), limits.reached(Limit::Seconds, "the running time"));
        let ended = session.run(start, &mut host);
        *printed = std::mem::take(&mut session.printed);
        if matches!(ended, Ok(_) | Err(Halt::Raised { .. })) {
            session.finish();
            host.journal.require_replayed()?;
        }
        let flushed = host.journal.flush();
        let object = ended.map_err(|halt| explain(halt, limits))?;
        flushed?;
        let value = match values::ToJson::within(limits.size(Limit::Payload)).convert(object.as_ref(), "value") {
            Ok(value) => value,
            Err(values::Refusal::TooLarge) => return Err(limits.reached(Limit::Payload, "the size of the final value")),
            Err(refusal) => return Err(program_error(format!("ValueError: the final {refusal}"), "")),
        };
        let report =
            json!({ "output": "", "value": value, "recovery": if restored.continued { "continued" } else { "fresh" } });
        let state = ProgramState { workspace: host.workspace.unwrap_or(restored.state.workspace), ..restored.state };
        Ok((
            Finished { report, writes: host.writes, state, revision: host.journal.revision() },
            object.as_ref().py_repr(),
        ))
    }

    fn evidence(&self) -> EvidenceFolder {
        let (order, task) = (&self.hold.claimed.order, &self.hold.claimed.task);
        // A temporary run promises to store nothing.
        let is_enabled = self.tools.harness.keeps_evidence && !self.tools.only_replay_safe;
        let name = text::to_json(&(&order.id, &task.id, &self.program.id));
        EvidenceFolder::new(
            self.tools.workspace.root(),
            &name,
            task.started_at.unwrap_or_default(),
            is_enabled,
            task.claims == 1,
        )
    }
}

fn program_error(summary: String, traceback: &str) -> Error {
    let traceback = if traceback.is_empty() { &summary } else { traceback };
    Error::new(Code::ProgramError, text::abbreviate(&summary, 2_000))
        .hint("Fix the program, then run it again. `sq check FILE` finds many mistakes before anything runs.")
        .with("traceback", text::abbreviate(traceback, 20_000).as_ref())
}

fn explain(halt: Halt, limits: &Limits) -> Error {
    match halt {
        Halt::Raised { summary, traceback } => program_error(summary, &traceback),
        Halt::OutOfMemory => limits.reached(Limit::Memory, "the program's memory"),
        Halt::OutOfCompute => limits.reached(Limit::ComputeSeconds, "the program's computing time"),
        Halt::Crashed(cause) => Error::new(Code::InterpreterCrashed, format!("the interpreter crashed: {cause}"))
            .hint("Nothing is lost. Run the same command to continue."),
        Halt::Host(error) => error,
    }
}
