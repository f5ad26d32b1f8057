//! `bash`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    domain::{
        budget::Risk,
        call::Dispatched,
        tool_names::Group,
        tool_result::{ToolErrorKind, ToolResult},
    },
    os::{
        process::{self, Exit},
        secrets,
    },
    tools::{
        Spec, Toolbox, paths,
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
        tools.lets_model_write_with("bash")
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::WRITES
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        tools.require_allowed_line(&arguments.command)?;
        Ok(self.conduct(tools))
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        let seconds = arguments.timeout.map_or(USUAL_SECONDS, |seconds| seconds.0).min(LONGEST_SECONDS);
        let mut command = Command::new("bash");
        // One stream keeps output and errors in the order they were written.
        command.args(["-c", &format!("exec 2>&1; {}", arguments.command)]).current_dir(call.tools.workspace.root());
        let finished = match process::run(
            process::withhold_secrets(&mut command),
            &[],
            Duration::from_secs(seconds as u64),
            paths::USUAL_BYTES,
            call.watch,
        ) {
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
            Exit::TimedOut => return Dispatched::Unknown(format!("the command was killed after {seconds} s")),
            Exit::Stopped | Exit::Overflowed => {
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
