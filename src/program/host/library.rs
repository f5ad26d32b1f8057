//! The host's side of `runtime/sq.py`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::ProgramHost;
use crate::{
    domain::{
        Result,
        call::{ApprovalOutcome, CallKind, Request},
        log::Advance,
        tool_result::ToolResult,
    },
    journal::{Delivery, Ticket},
    program::checkpoint::Future,
    sandbox::{Answer, HostCall, Raise, Session},
    tools::secret,
};

pub const FUNCTIONS: [(&str, &[&str]); 6] = [
    ("_sq_start", &["tool", "arguments", "place"]),
    ("_sq_call", &["tool", "arguments", "place"]),
    ("_sq_approve", &["arguments", "place"]),
    ("_sq_secret", &["name"]),
    ("_sq_progress", &["arguments"]),
    ("_sq_place", &["site", "helper"]),
];

/// The arguments of any of those functions.
#[derive(Deserialize)]
struct Given {
    tool: Option<String>,
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
    place: Option<[Option<usize>; 2]>,
    site: Option<usize>,
    helper: Option<usize>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    details: Value,
    timeout: Option<f64>,
}

impl ProgramHost<'_> {
    pub(super) fn call_library(
        &mut self,
        session: &mut Session,
        call: &HostCall,
        parameters: &[&str],
    ) -> Result<Answer> {
        let given = self
            .bind(call, parameters, parameters.len())?
            .map_err(|raise| raise.without_prefix(&format!("{}(): ", call.name)));
        let given: Given = match given.and_then(parsed) {
            Ok(given) => given,
            Err(raise) => return Ok(Err(raise)),
        };
        if let Some(sites) = given.place.or((call.name == "_sq_place").then_some([given.site, given.helper])) {
            self.place = self.bundle.place_of_sites(sites);
        }
        match (call.name.as_str(), given.tool, given.name) {
            ("_sq_call", Some(tool), _) => {
                let ticket = self.start_tool(session, &tool, given.arguments)?;
                answer_of(&self.driver.call_tool(ticket, None)?)
            }
            ("_sq_start", Some(tool), _) => {
                let ticket = self.start_tool(session, &tool, given.arguments)?;
                self.driver.submit(ticket, None)?;
                self.add_future(ticket, Future { id: call.id, is_sleep: false });
                Ok(Ok(Value::Null))
            }
            ("_sq_approve", ..) => self.approve(session, given.arguments),
            ("_sq_secret", _, Some(name)) => {
                self.driver.tools.require_secret(&name)?;
                Ok(Ok(secret::placeholder(&name).into()))
            }
            ("_sq_progress", ..) => {
                Ok(parsed::<Advance>(given.arguments).map(|advance| self.driver.report(advance)).map(|()| Value::Null))
            }
            _ => Ok(Ok(Value::Null)),
        }
    }

    fn start_tool(&mut self, session: &mut Session, tool: &str, arguments: Value) -> Result<Ticket> {
        let ticket = self.start(session, self.tool_request(tool, arguments))?;
        if let Some((server, tool)) =
            self.driver.journal.call(ticket).remote().filter(|_| !self.driver.is_answered(ticket))
        {
            self.driver.tools.require_remote_grant(server, tool)?;
        }
        Ok(ticket)
    }

    fn approve(&mut self, session: &mut Session, arguments: Value) -> Result<Answer> {
        let Question { question, details, timeout } = match parsed(arguments.clone()) {
            Ok(question) => question,
            Err(raise) => return Ok(Err(raise)),
        };
        if !self.driver.can_leave() {
            return Ok(Err(Raise::new(
                "PermissionError",
                "only a run that is stored as a task can wait for an approval",
            )));
        }
        let shown = match details {
            Value::Null => question,
            Value::String(details) => format!("{question}\n{}", details.trim_end()),
            details => format!("{question}\n{details:#}"),
        };
        let ticket = self.start(session, Request::new(CallKind::Approval, "sq.approve", arguments))?;
        self.driver.begin_approval(ticket, &shown, timeout)?;
        Ok(match self.driver.await_one(ticket)?.result.read()? {
            ApprovalOutcome::Allowed { by, reason } => Ok(json!({ "by": by, "reason": reason })),
            ApprovalOutcome::Denied { by, reason } => {
                Err(Raise::new("PermissionError", format!("denied by {by}: {reason}")))
            }
            ApprovalOutcome::TimedOut => Err(Raise::new("TimeoutError", "nobody answered in time")),
        })
    }
}

fn parsed<T: serde::de::DeserializeOwned>(given: Value) -> Result<T, Raise> {
    serde_path_to_error::deserialize(given).map_err(|cause| Raise::new("TypeError", cause.to_string()))
}

/// What the module gets of a tool's result.
pub(super) fn answer_of(delivery: &Delivery) -> Result<Answer> {
    let result: ToolResult = delivery.result.read()?;
    if !result.success {
        return Ok(Err(Raise::of_failure(&result)));
    }
    Ok(Ok(Value::from_iter([("output", result.output.into()), ("details", result.details)])))
}
