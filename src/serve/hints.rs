//! Remedies in words for a model, which has the tool's arguments and no shell.

use crate::domain::{Code, Error, McpRemedy, Remedy, RunRemedy};

const AGAIN: &str = "call this tool again with the same `code`, `input` and `id`";

pub fn hint(error: &Error) -> Option<String> {
    let lines: Vec<_> = error.remedies.iter().filter_map(words).collect();
    Some(match error.code {
        _ if !lines.is_empty() => lines.join("\n"),
        _ if error.remedies.is_empty() => return None,
        Code::UnknownOutcome => format!(
            "A call may or may not have happened, so do not send it anew. Ask the user to settle this `work_order_id`; then {AGAIN}."
        ),
        _ => format!(
            "No argument can change this. Tell the user the error and the `work_order_id`. Once they have seen to it, {AGAIN}."
        ),
    })
}

/// `None` for what only a person can do.
fn words(remedy: &Remedy) -> Option<String> {
    Some(match remedy {
        Remedy::Run(RunRemedy::RunAgain) | Remedy::Run(RunRemedy::WaitForSleep) => {
            format!("Nothing is lost. To continue, {AGAIN}.")
        }
        Remedy::Run(RunRemedy::FixProgram) | Remedy::Run(RunRemedy::RetryFailed(_)) => {
            "Correct `code`. If this run had effects, keep its `id` and add `reuse: true`, so that none is repeated."
                .into()
        }
        Remedy::Mcp(McpRemedy::CorrectToolArguments) => "Correct the arguments, then call it again.".into(),
        Remedy::Mcp(McpRemedy::CallAgainWithReuse) | Remedy::Run(RunRemedy::ReuseOrFresh) => {
            "Call it again with `reuse: true` to go on without repeating them.".into()
        }
        Remedy::Run(RunRemedy::ChooseAnotherId) => "Choose another `id`.".into(),
        Remedy::Run(RunRemedy::RaiseLimit(_)) => "Do less in one program.".into(),
        Remedy::Run(RunRemedy::Grant(grant)) => {
            format!("It is not granted. Do without it, or ask the user to start this server with {}.", grant.flag())
        }
        _ => return None,
    })
}
