//! The host's side of the module `sq`.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Asked, Host, Presentation, Signature, bodies};
use crate::{
    domain::{
        Result,
        call::{ApprovalOutcome, CallKind, Request},
        raise::{Answer, Raise},
        tool_names,
        tool_result::ToolResult,
    },
    journal::Ticket,
};

/// `place` is the engine's to read.
pub const FUNCTIONS: [Signature; 11] = [
    ("_sq_start", &["tool", "arguments", "place"], 3),
    ("_sq_call", &["tool", "arguments", "place"], 3),
    ("_sq_approve", &["arguments", "place"], 2),
    ("_sq_secret", &["name"], 1),
    ("_sq_progress", &["arguments"], 1),
    ("_sq_name", &["name"], 1),
    ("_sq_fetch", &["arguments"], 1),
    ("_sq_decode", &["arguments"], 1),
    // These only tell Monty's engine what Monty does not.
    ("_sq_place", &["place"], 1),
    ("_sq_closed", &[], 0),
    ("_sq_mode", &["mode"], 1),
];

/// The arguments of any of those functions.
#[derive(Deserialize)]
struct Given {
    tool: Option<String>,
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    details: Value,
    timeout: Option<f64>,
}

impl Host<'_> {
    pub(super) fn ask_library(&mut self, function: &str, given: Value) -> Result<Asked> {
        let Given { tool, name, arguments } = match parsed(&given) {
            Ok(given) => given,
            Err(raise) => return Ok(Asked::Answered(Err(raise))),
        };
        Ok(match (function, tool, name) {
            ("_sq_call" | "_sq_start", Some(tool), _) => {
                Asked::Request(self.tool_request(&tool, arguments), Presentation::ForLibrary)
            }
            ("_sq_approve", ..) => self.ask_approval(arguments),
            ("_sq_secret", _, Some(name)) => {
                self.driver.tools.require_secret(&name)?;
                Asked::Answered(Ok(self.driver.tools.masks.placeholder(&name).into()))
            }
            ("_sq_name", _, Some(name)) => Asked::Answered(Ok(self.name_of(&name).into())),
            ("_sq_fetch", ..) => Asked::Answered(
                parsed(&arguments).map_or_else(|raise| Ok(Err(raise)), |asked| self.fetch(asked).map(Ok))?,
            ),
            ("_sq_decode", ..) => Asked::Answered(parsed(&arguments).and_then(bodies::decode)),
            ("_sq_progress", ..) => {
                Asked::Answered(parsed(&arguments).map(|advance| self.driver.report(advance)).map(|()| Value::Null))
            }
            _ => Asked::Answered(Ok(Value::Null)),
        })
    }

    fn ask_approval(&self, arguments: Value) -> Asked {
        if let Err(raise) = parsed::<Question>(&arguments) {
            return Asked::Answered(Err(raise));
        }
        if !self.driver.can_leave() {
            let message = "only a run that is stored as a task can wait for an approval";
            return Asked::Answered(Err(Raise::new("PermissionError", message)));
        }
        Asked::Request(Request::new(CallKind::Approval, tool_names::APPROVE, arguments), Presentation::Approval)
    }

    pub(super) fn begin_approval(&mut self, ticket: Ticket) -> Result<()> {
        let arguments = &self.driver.journal.call(ticket).request.arguments;
        let Question { question, details, timeout } = parsed(arguments).expect("`ask` has read them");
        let shown = match details {
            Value::Null => question,
            Value::String(details) => format!("{question}\n{}", details.trim_end()),
            details => format!("{question}\n{details:#}"),
        };
        self.driver.begin_approval(ticket, &shown, timeout)
    }
}

fn parsed<T: DeserializeOwned>(given: &Value) -> Result<T, Raise> {
    serde_path_to_error::deserialize(given).map_err(|cause| Raise::new("TypeError", cause.to_string()))
}

pub(super) fn verdict(outcome: ApprovalOutcome) -> Answer {
    match outcome {
        ApprovalOutcome::Allowed { by, reason } => Ok(json!({ "by": by, "reason": reason })),
        ApprovalOutcome::Denied { by, reason } => {
            Err(Raise::new("PermissionError", format!("denied by {by}: {reason}")))
        }
        ApprovalOutcome::TimedOut => Err(Raise::new("TimeoutError", "nobody answered in time")),
    }
}

pub(super) fn result_for_module(result: ToolResult) -> Answer {
    if !result.success {
        return Err(Raise::of_failure(&result));
    }
    Ok(Value::from_iter([("output", result.output.into()), ("details", result.details)]))
}
