//! `sq.run`.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;

use crate::{
    domain::{
        Result,
        budget::Risk,
        call::Dispatched,
        grant::{Grant, GrantKind},
        safety::Safety,
        tool_names::Group,
        tool_result::{ToolErrorKind, ToolResult},
    },
    os::{
        self, process,
        running::{Input, Running},
        stop::Watch,
    },
    tools::{
        Spec, Toolbox, masks,
        output::{Details, Echo},
        paths,
        tool::{Checked, Conduct, Refusal, Sending, Tool, bad_arguments, not_allowed},
        vault::{Bytes, Spool},
    },
    workspace,
};

/// A command that has ended is waited for this long in silence.
const QUIET_WAIT: Duration = Duration::from_secs(5);

pub struct SqRun;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    argv: Vec<String>,
    input: Option<String>,
    input_base64: Option<String>,
    cwd: Option<String>,
    /// On top of the inherited variables.
    #[serde(default)]
    env: BTreeMap<String, String>,
    timeout: Option<f64>,
    #[serde(default)]
    replay_safe: bool,
    /// Whether its output is a secret.
    #[serde(default)]
    secret: bool,
}

impl Arguments {
    fn folder(&self, tools: &Toolbox) -> PathBuf {
        tools.workspace.root().join(self.cwd.as_deref().unwrap_or(""))
    }

    /// The program as a grant names it: a bare name, or a path from the repository's root.
    fn granted_name(&self, tools: &Toolbox) -> String {
        grant_spelling(tools, &self.folder(tools), &self.argv[0])
    }

    /// A bare name is looked up on our own PATH, so that `env` cannot make a granted name mean another program.
    fn executable(&self, tools: &Toolbox) -> Option<PathBuf> {
        let program = &self.argv[0];
        if program.contains('/') {
            return Some(self.folder(tools).join(program));
        }
        process::find_program(program.as_ref(), os::env("PATH")?.as_ref(), tools.workspace.root())
    }

    fn start(&self, tools: &Toolbox) -> io::Result<Running> {
        let program = &self.argv[0];
        let mut command = Command::new(self.executable(tools).unwrap_or_else(|| program.into()));
        command.arg0(program).args(&self.argv[1..]).current_dir(self.folder(tools));
        if tools.is_for_a_model {
            process::withhold_secrets(&mut command);
            command.envs(tools.grants.scopes(GrantKind::Env).filter_map(|name| Some((name, os::env(name)?))));
            for name in tools.grants.secret_names() {
                command.env_remove(name);
            }
        }
        let input = match &self.input_base64 {
            Some(encoded) => BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?,
            None => self.input.clone().unwrap_or_default().into_bytes(),
        };
        let mut running = Running::start(command.envs(&self.env).as_std_mut(), Input::Bytes(input), false)?;
        running.may_prompt = !tools.is_for_a_model;
        Ok(running)
    }

    /// Takes its output to the end, as `subprocess.run` does, unless its time runs out or the run stops.
    fn follow(&self, call: &Sending, running: &mut Running, spools: &mut [Spool; 2]) -> io::Result<()> {
        let began = Instant::now();
        let mut echoes = [Echo::new(call.tools, self.secret), Echo::new(call.tools, false)];
        let mut has_explained = false;
        let is_cut_short =
            || call.watch.has_fired() || self.timeout.is_some_and(|most| began.elapsed().as_secs_f64() > most);
        while !(is_over(running) || is_cut_short()) {
            running.pump(|stream, piece| {
                echoes[stream].take(piece);
                spools[stream].write_all(piece)
            })?;
            if running.ended_for() > QUIET_WAIT && !std::mem::replace(&mut has_explained, true) {
                tracing::warn!(
                    "{} has ended, and what it left running holds its output open; to go on without that, send its output to a file",
                    self.argv[0]
                );
            }
        }
        echoes.iter_mut().for_each(Echo::finish);
        Ok(())
    }
}

fn is_over(running: &Running) -> bool {
    running.status().is_some_and(|status| status.code().is_none() || !running.has_open_output())
}

fn grant_spelling(tools: &Toolbox, from: &Path, program: &str) -> String {
    if !program.contains('/') {
        return program.to_owned();
    }
    let whole = workspace::normalize(&from.join(program));
    Path::new(".").join(tools.workspace.relative(&whole)).display().to_string()
}

impl Tool for SqRun {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of_library::<Arguments>("sq.run", "sq.run").classed(&[Group::Shell], &[Risk::Medium])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.has_library()
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct { has_output: true, ..Conduct::WRITES }
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        if !(tools.may_write() && tools.harness.allow_shell) {
            return Err(not_allowed(format!("this harness, or the role {}, may not run commands", tools.role)));
        }
        tools.require_allowed_command(&arguments.argv)?;
        let problem = if arguments.argv.first().is_none_or(String::is_empty) {
            "argv must begin with a program"
        } else if arguments.argv.iter().any(|argument| masks::placeholders_in(argument).next().is_some()) {
            "every user of the machine can see a command's arguments, so pass a secret in `env` or `input`"
        } else if arguments.timeout.is_some_and(|seconds| seconds <= 0.0) {
            "the timeout must be above 0"
        } else {
            let is_declared = tools.replay_safe.iter().any(|rule| rule.covers_command(&arguments.argv));
            let safety = Safety::declared(is_declared || (arguments.replay_safe && tools.trusts_declarations));
            return Ok(Conduct { safety, ..self.conduct(tools) });
        };
        Err(bad_arguments(format!("sq.run: {problem}")))
    }

    fn check(&self, tools: &Toolbox, arguments: &Arguments, _: &Watch) -> Result<Checked> {
        let name = arguments.granted_name(tools);
        if !tools
            .grants
            .scopes(GrantKind::Run)
            .any(|granted| grant_spelling(tools, tools.workspace.root(), granted) == name)
        {
            tools.require(Grant::of(GrantKind::Run, &name), &format!("run {name}"))?;
        }
        let missing = match arguments.executable(tools).filter(|path| path.exists()) {
            _ if !arguments.folder(tools).is_dir() => arguments.cwd.as_deref().unwrap_or(""),
            None => &arguments.argv[0],
            Some(_) => return Ok(Checked::Passed { schema: None }),
        };
        Ok(Checked::Refused(paths::os_error(missing, &rustix::io::Errno::NOENT.into())))
    }

    fn takes_secrets(&self) -> bool {
        true
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        let tools = call.tools;
        let program = &arguments.argv[0];
        let mut running = match arguments.start(tools) {
            Ok(running) => running,
            Err(cause) => return Dispatched::Answered(*paths::os_error(program, &cause)),
        };
        let cannot_keep = |cause| Dispatched::Unknown(format!("its output cannot be kept: {cause}"));
        let mut spools = [tools.vault.spool(tools.most_recorded()), tools.vault.spool(tools.most_recorded())];
        if let Err(cause) = arguments.follow(call, &mut running, &mut spools) {
            return cannot_keep(cause);
        }
        let seconds = arguments.timeout.unwrap_or_default();
        let status = if is_over(&running) { running.status() } else { None };
        let returncode = match status {
            Some(status) if let Some(code) = status.code() => code,
            Some(status) => {
                return Dispatched::Unknown(format!(
                    "the command was ended by signal {}",
                    status.signal().unwrap_or(0)
                ));
            }
            None if call.watch.has_fired() => {
                return Dispatched::Unknown("the command was ended when the run stopped".into());
            }
            None if call.permit.safety().is_replay_safe() => {
                let message = format!("{program} was ended after {seconds} s");
                return Dispatched::Answered(ToolResult::failure(ToolErrorKind::TimedOut, message));
            }
            None => return Dispatched::Unknown(format!("the command was ended after {seconds} s")),
        };
        let output = spools.map(Spool::finish);
        if tools.screens_results() && output.iter().any(|stream| matches!(stream, Bytes::Large { .. })) {
            return tools.too_large_to_screen(call.permit, &format!("the output of {program}"));
        }
        let kept = Details { returncode, ..Details::default() }.into_result(output, tools);
        kept.map_or_else(cannot_keep, |result| {
            tools.aside.hold(call.permit.ticket(), running.keeper);
            Dispatched::Answered(result)
        })
    }
}
