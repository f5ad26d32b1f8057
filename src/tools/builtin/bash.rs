//! `bash`.

use std::{io, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    domain::{
        budget::Risk,
        call::Dispatched,
        safety::Safety,
        task::Role,
        tool_names::Group,
        tool_result::{ToolErrorKind, ToolResult},
    },
    os::{
        process::{self, Exit},
        secrets,
    },
    tools::{
        Caller, Shell, Spec, Toolbox, paths,
        spec::Count,
        tool::{Conduct, Refusal, Sending, Tool},
    },
};

const USUAL_SECONDS: usize = 300;
const LONGEST_SECONDS: usize = 86_400;

pub struct Bash;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The command
    command: String,
    /// Seconds; 300 by default
    timeout: Option<Count>,
}

impl Tool for Bash {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of::<Arguments>("bash", "Run a shell command in the repository.")
            .classed(&[Group::Shell], &[Risk::Low, Risk::Medium, Risk::High])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        let harness = &tools.harness;
        // An open shell can do all that these switches forbid.
        let is_within_switches = match tools.shell {
            Shell::Open(_) => harness.allow_write && harness.allow_network,
            Shell::Confined(_) => true,
        };
        let suits_role = !tools.role.is_evidence_only() || (tools.role == Role::Tester && tools.serves_testers);
        tools.caller == Caller::Model && harness.has_tool("bash") && is_within_switches && suits_role
    }

    fn conduct(&self, tools: &Toolbox) -> Conduct {
        Conduct { safety: Safety::declared(tools.is_shell_contained()), ..Conduct::WRITES }
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        tools.require_allowed_line(&arguments.command)?;
        Ok(self.conduct(tools))
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        let seconds = arguments.timeout.map_or(USUAL_SECONDS, |seconds| seconds.0).min(LONGEST_SECONDS);
        let finished = match run(call, &arguments.command, Duration::from_secs(seconds as u64)) {
            Ok(finished) => finished,
            Err(cause) => {
                return Dispatched::Answered(ToolResult::failure(
                    ToolErrorKind::Failed,
                    format!("cannot start bash: {cause}"),
                ));
            }
        };
        let output = secrets::redact_known(&(finished.stdout + &finished.stderr));
        let result = match finished.exit {
            Exit::TimedOut if call.tools.is_shell_contained() => ToolResult::failure(
                ToolErrorKind::TimedOut,
                format!("{}\n\nThe command was killed after {seconds} s", output.trim_end()).trim_start(),
            ),
            Exit::TimedOut => return Dispatched::Unknown(format!("the command was killed after {seconds} s")),
            Exit::Stopped => {
                return Dispatched::Unknown("the command was killed when the run stopped".into());
            }
            Exit::Code(0) => ToolResult::text(output).with_details(json!({ "exit_code": 0 })),
            Exit::Code(code) => ToolResult::failure(
                ToolErrorKind::Failed,
                format!("{}\n\nCommand exited with code {code}", output.trim_end()).trim_start(),
            )
            .with_details(json!({ "exit_code": code })),
        };
        Dispatched::Answered(ToolResult { output_truncated: finished.truncated, ..result })
    }

    fn risk_of(&self, arguments: &Value) -> Option<Risk> {
        let command = Arguments::deserialize(arguments).ok()?.command.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| command.contains(word));
        if has(&["rm", "delete", "drop", "truncate"]) {
            return Some(Risk::High);
        }
        has(&["mv", "cp", "chmod", "chown"]).then_some(Risk::Medium)
    }
}

fn run(call: &Sending, line: &str, timeout: Duration) -> io::Result<process::Finished> {
    let mut command = call.tools.shell.models_command(line, call.tools.workspace.root())?;
    process::run(&mut command, &[], timeout, paths::USUAL_BYTES, call.watch)
}
