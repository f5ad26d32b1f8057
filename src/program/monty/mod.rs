//! Monty as a program's engine: a fast sandbox that can go on from a snapshot.

mod calls;
mod checkpoint;
mod ending;
mod files;
mod futures;
mod staged;
mod staging;

use std::path::PathBuf;

use monty_types::MontyObject;
use serde_json::Value;

pub use self::checkpoint::{can_load, cursor_of};
use self::{
    calls::MontyHost,
    checkpoint::{Checkpoint, Checkpoints},
    staged::Staging,
};
use super::{
    Mode, Run,
    ending::program_error,
    engine::{Ending, Engine, Traces},
    host::{self, Host},
    restore::Restored,
    source::Bundle,
};
use crate::{
    domain::{
        Result,
        limit::Limit,
        limits::Limits,
        log::{Channel, Printed},
        text,
    },
    sandbox::{Halt, OnPrint, Prelude, Settings, Start, values},
    workspace,
};

pub struct Monty;

impl Engine for Monty {
    fn run(&self, host: &mut Host, restored: &Restored, traces: &mut Traces) -> Result<Ending> {
        let run = host.run;
        let held = host.driver.held;
        let limits = &run.tools.limits;
        let mut bundle = Bundle::of(run.program, run.dialect());
        let prelude = bundle.prelude.take();
        let mut checkpoints = Checkpoints::new(run)?;
        let is_task = run.mode == Mode::Task;
        let logged = host.driver.logged;
        let spectator = held.spectator.clone();
        let on_print = move |channel, offset, text: &str| spectator.printed(channel, offset, text, logged.of(channel));
        let settings = Settings {
            on_print: is_task.then(|| Box::new(on_print.clone()) as OnPrint),
            file: run.program.file.clone(),
            memory: limits.size(Limit::Memory),
            compute: Some(limits.duration(Limit::ComputeSeconds)),
            printed: limits.size(Limit::Text),
            seed: Some(restored.state.seed.clone()),
        };
        let mut session = run.sandbox.session(settings, held.stop)?;
        let checkpoint = restored.checkpoint.as_deref().and_then(Checkpoint::decode);
        let mut suspended = Default::default();
        let folder = folder(run);
        let start = match checkpoint.filter(|checkpoint| checkpoints.can_load(checkpoint)) {
            Some(checkpoint) => {
                host.driver.journal.skip_to(checkpoint.cursor);
                checkpoints.skip_to(checkpoint.cursor);
                host.memory = checkpoint.memory;
                host.driver.recall_credentials(checkpoint.credential_calls)?;
                suspended = checkpoint.suspended;
                session.printed = checkpoint.printed;
                if is_task {
                    // A fork has yet to show and log what its parent printed.
                    let Printed { stdout, stderr } = &session.printed;
                    for (channel, text) in [(Channel::Stdout, &stdout.text), (Channel::Stderr, &stderr.text)] {
                        on_print(channel, 0, text);
                        host.driver.log(channel, 0, text);
                    }
                }
                Start::Snapshot(checkpoint.snapshot)
            }
            None => {
                let inputs = vec![("input", run.program.input.clone()), ("results", host.results()?)];
                let prelude = prelude.map(|prelude| with_host(prelude, run, &inputs));
                let cwd = folder.to_str().filter(|folder| host.has_library() && folder.starts_with('/'));
                Start::Code { source: bundle.main(), inputs, mounts: Vec::new(), prelude, cwd }
            }
        };
        let staging = Staging::new(restored.state.edition);
        let mut calls = MontyHost { host, bundle: &bundle, checkpoints, suspended, staging };
        let mut ended = calls.take_up_futures().map_err(Halt::Host).and_then(|()| session.run(start, &mut calls));
        calls.log(&mut session);
        traces.printed = std::mem::take(&mut session.printed);
        if matches!(ended, Ok(_) | Err(Halt::Raised(_))) {
            session.finish();
            ended = calls.publish().and_then(|()| calls.host.driver.require_replayed()).map_err(Halt::Host).and(ended);
        }
        if ended.is_ok() {
            host.driver.drop_bare_beginning();
        }
        let ended = host.driver.wind_down(ended);
        if let Err(Halt::Raised(raised)) = &ended {
            traces.raised = Some(raised.exc_type().to_string());
        }
        traces.warnings.clone_from(&bundle.warnings);
        ending_of(&ended.or_else(|halt| ending::of_halt(halt, &bundle, run.dialect(), limits))?, limits)
    }
}

/// What the program's relative paths start from.
fn folder(run: &Run) -> PathBuf {
    workspace::normalize(&run.held.claimed.order.repository.join(&run.program.folder))
}

/// Gives the module `sq` its functions, and the program's variables if it asks for them there.
fn with_host(mut prelude: Prelude, run: &Run, variables: &[(&str, Value)]) -> Prelude {
    let program = run.program;
    prelude.functions = host::library_functions().chain(["store", "load", "wait_for"]).collect();
    let mentioned =
        variables.iter().filter(|(name, _)| program.mentions(&format!("sq.{name}")) || program.mentions("from sq "));
    for (name, value) in mentioned.chain(&[("tick", text::to_value(&run.tick()))]) {
        let slot = prelude.inputs.iter_mut().find(|(known, _)| known.strip_prefix("_sq_") == Some(name));
        slot.expect("the prelude has a place for each").1 = value.clone();
    }
    prelude
}

fn ending_of(object: &MontyObject, limits: &Limits) -> Result<Ending> {
    match values::ToJson::within(limits.size(Limit::Payload)).convert(object.as_ref(), "value") {
        Ok(value) => Ok(Ending { value, shown: object.as_ref().py_repr() }),
        Err(values::Refusal::TooLarge) => Err(limits.reached(Limit::Payload, "the size of the final value")),
        Err(refusal) => Err(program_error(&format!("ValueError: the final {refusal}"), None)),
    }
}
