//! `sq.run`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::{
    domain::{
        Result,
        budget::Risk,
        call::Dispatched,
        grant::{Grant, GrantKind},
        limit::Limit,
        safety::Safety,
        text,
        tool_names::Group,
        tool_result::{ToolErrorKind, ToolResult},
    },
    os::{
        self,
        process::{self, Exit, Keep},
        stop::Watch,
    },
    tools::{
        Spec, Toolbox, paths, secret,
        tool::{Checked, Conduct, Refusal, Sending, Tool, bad_arguments, not_allowed},
    },
    workspace,
};

const LONGEST_SECONDS: f64 = 1e9;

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
}

#[derive(Serialize)]
struct Details {
    returncode: i32,
    stderr: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    invalid_utf8: bool,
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
        Conduct::WRITES
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        if !(tools.may_write() && tools.harness.allow_shell) {
            return Err(not_allowed(format!("this harness, or the role {}, may not run commands", tools.role)));
        }
        tools.require_allowed_command(&arguments.argv)?;
        let problem = if arguments.argv.first().is_none_or(String::is_empty) {
            "argv must begin with a program"
        } else if arguments.argv.iter().any(|argument| secret::is_in(argument)) {
            "every user of the machine can see a command's arguments, so pass a secret in `env` or `input`"
        } else if arguments.timeout.is_some_and(|seconds| seconds <= 0.0) {
            "the timeout must be above 0"
        } else {
            let is_declared = tools.replay_safe.iter().any(|rule| rule.covers_command(&arguments.argv));
            let safety = Safety::declared(is_declared || (arguments.replay_safe && tools.trusts_declarations));
            return Ok(Conduct { safety, ..Conduct::WRITES });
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
        tools.require_secrets(&(&arguments.env, &arguments.input), None)?;
        let missing = match arguments.executable(tools).filter(|path| path.exists()) {
            _ if !arguments.folder(tools).is_dir() => arguments.cwd.as_deref().unwrap_or(""),
            None => &arguments.argv[0],
            Some(_) => return Ok(Checked::Passed { schema: None }),
        };
        Ok(Checked::Refused(paths::os_error(missing, &rustix::io::Errno::NOENT.into())))
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        let tools = call.tools;
        let program = &arguments.argv[0];
        let input = match &arguments.input_base64 {
            Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap_or_else(|_| encoded.clone().into_bytes()),
            None => secret::fill(arguments.input.as_deref().unwrap_or("")).into_bytes(),
        };
        let mut command = Command::new(arguments.executable(tools).unwrap_or_else(|| program.into()));
        command.arg0(program).args(&arguments.argv[1..]).current_dir(arguments.folder(tools));
        if !tools.grants.has_whole(GrantKind::Env) {
            process::withhold_secrets(&mut command);
        }
        command.envs(tools.grants.scopes(GrantKind::Env).filter_map(|name| Some((name, os::env(name)?))));
        for name in tools.grants.secret_names() {
            command.env_remove(name);
        }
        command.envs(arguments.env.iter().map(|(name, value)| (name, secret::fill(value))));
        let seconds = arguments.timeout.unwrap_or(LONGEST_SECONDS).min(LONGEST_SECONDS);
        let keep = Keep::AllUpTo(tools.limits.size(Limit::Text));
        let finished =
            match process::run_keeping(&mut command, &input, Duration::from_secs_f64(seconds), keep, call.watch) {
                Ok(finished) => finished,
                Err(cause) => return Dispatched::Answered(*paths::os_error(program, &cause)),
            };
        let is_replay_safe = call.permit.safety().is_replay_safe();
        let too_much = || tools.limits.reached(Limit::Text, &format!("the output of {program}"));
        match (finished.exit, finished.signal) {
            _ if finished.truncated && is_replay_safe => Dispatched::Unsent(too_much()),
            _ if finished.truncated => Dispatched::Unknown(too_much().message),
            (Exit::TimedOut, _) if is_replay_safe => Dispatched::Answered(ToolResult::failure(
                ToolErrorKind::TimedOut,
                format!("{program} was ended after {seconds} s"),
            )),
            (Exit::TimedOut, _) => Dispatched::Unknown(format!("the command was ended after {seconds} s")),
            (Exit::Stopped | Exit::Overflowed, _) => {
                Dispatched::Unknown("the command was ended when the run stopped".into())
            }
            (Exit::Code(_), Some(signal)) => Dispatched::Unknown(format!("the command was ended by signal {signal}")),
            (Exit::Code(returncode), None) => {
                let details = Details { returncode, stderr: finished.stderr, invalid_utf8: finished.is_garbled };
                Dispatched::Answered(ToolResult::text(finished.stdout).with_details(text::to_value(&details)))
            }
        }
    }
}
