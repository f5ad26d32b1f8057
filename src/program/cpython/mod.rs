//! The user's own CPython as a program's engine.
//!
//! The script runs in a child process, with the package in `../python/` between it and the world. There are no snapshots:
//! after a stop it runs again from the top, and is answered from the journal.

mod attributes;
mod calls;
mod commands;
mod confinement;
mod entries;
mod files;
mod greeting;
mod hearing;
mod http;
mod inbox;
mod input;
pub mod interpreter;
mod kernel;
mod launch;
mod link;
mod messages;
mod observed;
mod output;
mod process;
mod running;
mod script;
mod steps;

use std::{os::unix::process::ExitStatusExt, sync::Arc};

use serde_json::Value;

use self::{
    commands::Commands,
    files::{Files, History},
    http::Network,
    input::Input,
    launch::Launch,
    messages::Returned,
    observed::Observed,
    output::Output,
    process::{Launched, Process},
    script::{LastWords, Script},
};
use super::{
    ending::{exit_error, program_error},
    engine::{Ending, Engine, Traces},
    host::Host,
    restore::Restored,
    source::survey::Survey,
};
use crate::domain::{Code, EngineRemedy, Error, Result, RunRemedy, limit::Limit, task, text};
use crate::tools::vault::Vault;

pub struct Cpython;

impl Engine for Cpython {
    fn run(&self, host: &mut Host, restored: &Restored, traces: &mut Traces) -> Result<Ending> {
        let vault = host.driver.tools.vault.clone();
        let ended = attempt(host, restored, &vault, traces);
        host.driver.wind_down(ended)
    }
}

fn attempt(host: &mut Host, restored: &Restored, vault: &Arc<Vault>, traces: &mut Traces) -> Result<Ending> {
    let mut script = start(host, restored, vault)?;
    let served = require_supervision(&script).and_then(|()| script.serve());
    if let Err(reason) = &served {
        script.stop(reason);
    }
    script.files.seal();
    traces.printed = std::mem::take(&mut script.output.printed);
    traces.python = script.launch.version.take();
    served?;
    ending(script, traces)
}

fn start<'h, 'a>(host: &'h mut Host<'a>, restored: &Restored, vault: &Arc<Vault>) -> Result<Script<'h, 'a>> {
    let launch = Launch::new(host, &restored.state.seed)?;
    let cannot_start = |cause| Error::io("start", &launch.python, cause);
    let (post, inbox) = inbox::new().map_err(cannot_start)?;
    let moments = entries::load(host)?;
    let waker = post.clone();
    host.driver.wake_by(Arc::new(move || waker.wake()));

    let history = History::of(&moments, host.driver.tools.workspace.root(), restored.state.inherited_prefix > 0);
    let observed = Observed::of(&moments, &history);
    let mut files = Files::new(host, history, vault.clone());
    files.prepare(host)?;
    let Launched { process, link, output } =
        Process::launch(launch.command(host, vault)?, files.seal_path(), files::watches_reads(host), post.clone())
            .map_err(cannot_start)?;
    Ok(Script {
        output: Output::new(host, output, restored.continued)?,
        input: Input::new(host, &moments, vault.clone(), post.clone()),
        network: Network::new(host, vault.clone(), post.clone()),
        commands: Commands::new(vault.clone(), post.clone()),
        steps: Default::default(),
        waiters: Default::default(),
        exposures: Default::default(),
        state: Default::default(),
        host,
        launch,
        process,
        link,
        inbox,
        post,
        observed,
        files,
    })
}

/// Without the kernel's help, C code is bound by no grant.
fn require_supervision(script: &Script) -> Result<()> {
    let tools = &script.host.driver.tools;
    let was_asked_for =
        script.host.driver.held.claimed.task.engine.or(tools.harness.engine) == Some(task::Engine::Cpython);
    match &script.process.supervisor {
        Err(obstacle) if script.launch.is_confined || (!was_asked_for && !tools.grants.are_unbounded()) => {
            let message = format!(
                "{} needs CPython, and this system cannot hold that to its grants ({obstacle})",
                script.program().file
            );
            Err(Error::new(Code::GrantNeeded, message).remedy(if script.launch.is_confined {
                EngineRemedy::UseMonty
            } else {
                EngineRemedy::AllowAllOrCpython
            }))
        }
        _ => Ok(()),
    }
}

fn ending(script: Script, traces: &mut Traces) -> Result<Ending> {
    let status = script.process.status.expect("it has ended by itself");
    let (Some(code), true) = (status.code(), script.state.has_said_hello) else {
        let Launch { python, .. } = &script.launch;
        return Err(match (status.code(), status.signal()) {
            (Some(interpreter::TOO_OLD), _) => {
                interpreter::too_old(python, &std::mem::take(&mut traces.printed).stdout.text)
            }
            (_, Some(signal)) => Error::new(Code::InterpreterCrashed, format!("Python was ended by signal {signal}"))
                .remedy(RunRemedy::RunAgain),
            _ => {
                let said = text::abbreviate(traces.printed.stderr.text.trim(), 500);
                Error::new(Code::InvalidConfig, format!("{} did not start as a Python does: {said}", python.display()))
                    .remedy(EngineRemedy::NamePython)
            }
        });
    };
    let host = &script.host;
    match script.state.last_words {
        LastWords::Raised(raised) => {
            let error = program_error(&raised.summary, Some(&text::abbreviate(&raised.traceback, 20_000)));
            traces.raised = Some(raised.kind.clone());
            Err(match raised.missing_module {
                Some(_) => error.instead(EngineRemedy::InstallPackage(script.launch.executable)),
                // A cancellation is no fault of the program's.
                None if raised.kind == "KeyboardInterrupt" => Error { remedies: Vec::new(), ..error },
                None => error,
            })
        }
        LastWords::Exited(Some(said)) => Err(exit_error(code as u8, &said)),
        _ if code != 0 => Err(exit_error(code as u8, &format!("the program exited with {code}"))),
        // A script's last line often gives something that it never meant as its value.
        LastWords::Returned(Returned { refusal: Some(refusal), .. }) => {
            let survey = Survey::of(host.run.program);
            if !survey.ends_in_a_statement && !survey.may_end_in_a_statement {
                return Err(program_error(&format!("ValueError: the final {refusal}"), None));
            }
            Ok(Ending { value: Value::Null, shown: "None".into() })
        }
        LastWords::Returned(Returned { value, shown, .. }) => {
            host.driver.tools.limits.check(Limit::Payload, text::json_size(&value), "the size of the final value")?;
            Ok(Ending { value, shown })
        }
        _ => Ok(Ending { value: Value::Null, shown: "None".into() }),
    }
}
