//! The bare host functions: `tool_call`, `store` and the rest.

use serde_json::{Value, json};

use super::{ProgramHost, Values};
use crate::{
    domain::{
        CallId, Payload, Result,
        call::{CallKind, Request, SignalOutcome, batch_items},
        limit::Limit,
        text,
        tool_result::ToolResult,
    },
    driver,
    program::Mode,
    sandbox::{Answer, HostCall, Raise, Session},
};

/// Each function's parameters, and how many of them are required. The bridge has the first four.
pub const FUNCTIONS: [(&str, &[&str], usize); 7] = [
    ("tool_call", &["name", "arguments"], 1),
    ("tool_parallel", &["calls"], 1),
    ("tool_search", &["query", "limit"], 1),
    ("tool_evidence", &["invocation_id"], 1),
    ("store", &["key", "value"], 2),
    ("load", &["key"], 1),
    ("wait_for", &["name", "timeout"], 1),
];

const KEY_BYTES: usize = 256;
const VALUE_BYTES: usize = 16_000;
const STORE_BYTES: usize = 32_000;

impl ProgramHost<'_> {
    pub(super) fn call_bare(&mut self, session: &mut Session, call: &HostCall) -> Result<Answer> {
        let (_, parameters, required) = FUNCTIONS.iter().find(|(name, ..)| *name == call.name).unwrap_or(&FUNCTIONS[0]);
        let given = match self.bind(call, parameters, *required)? {
            Ok(given) => given,
            Err(raise) => return Ok(Err(raise)),
        };
        self.move_to(call.position);
        match call.name.as_str() {
            "tool_call" => self.tool_call(session, given),
            "tool_parallel" => self.tool_parallel(session, given),
            name => self.function(session, name, given),
        }
    }

    fn tool_call(&mut self, session: &mut Session, mut given: Value) -> Result<Answer> {
        let arguments = Some(given["arguments"].take()).filter(|arguments| !arguments.is_null()).unwrap_or(json!({}));
        let Some(name) = given["name"].as_str() else {
            return Ok(Err(Raise::value_error("tool_call(): the name must be a str")));
        };
        let ticket = self.start(session, self.tool_request(name, arguments))?;
        let delivery = self.driver.call_tool(ticket, None)?;
        let result: ToolResult = delivery.result.read()?;
        if result.success || matches!(self.run.mode, Mode::Bridge { .. }) {
            return Ok(Ok(self.present(&result, &delivery.id)));
        }
        Ok(Err(Raise::of_failure(&result)))
    }

    fn tool_parallel(&mut self, session: &mut Session, mut given: Value) -> Result<Answer> {
        let arguments = given["calls"].take();
        let items =
            batch_items(&arguments).ok().filter(|_| arguments.as_array().into_iter().flatten().all(Value::is_object));
        let Some(count) = items.map(|items| items.len()) else {
            return Ok(Err(Raise::value_error(
                "tool_parallel() takes a list of {\"name\": ..., \"arguments\": {...}}",
            )));
        };
        if count == 0 {
            return Ok(Ok(json!([])));
        }
        self.driver.tools.limits.check(Limit::Parallel, count, &format!("a batch of {count} calls"))?;
        let request = Request { charge: count as u64, ..Request::new(CallKind::Parallel, "tool_parallel", arguments) };
        let ticket = self.start(session, request)?;
        let delivery = self.driver.call_batch(ticket)?;
        let results: Vec<ToolResult> = delivery.result.read()?;
        if results.iter().any(|result| result.refused) && self.run.mode == Mode::Task {
            let warning = "tool_parallel refused an entry, and did not send it. It runs only native reads; other calls overlap with sq.aio";
            self.memory.warnings.insert(warning.into());
        }
        Ok(Ok(results.iter().enumerate().map(|(at, result)| self.present(result, &delivery.id.child(at))).collect()))
    }

    /// A result as the program sees it.
    fn present(&self, result: &ToolResult, id: &CallId) -> Value {
        let mut seen = text::to_value(result);
        seen["error"] = (!result.success).then(|| result.error_message()).into();
        seen["invocation_id"] = id.to_string().into();
        seen["structured_content"] = result.details["structured_content"].clone();
        if matches!(self.run.mode, Mode::Bridge { .. }) {
            seen["truncated"] = result.output_truncated.into();
            seen["structured_truncated"] = result.details_omitted.into();
        }
        seen
    }

    fn wait_for(&mut self, session: &mut Session, name: &str, timeout: &Value) -> Result<Answer> {
        let seconds = timeout.as_f64().filter(|seconds| *seconds >= 0.0);
        if seconds.is_none() && !timeout.is_null() {
            return Ok(Err(Raise::value_error(
                "wait_for(): the timeout must be None or a number of seconds, at least 0",
            )));
        }
        let ticket = self.start(session, driver::signal_request(name, seconds))?;
        self.driver.begin_wait_for(ticket, name, seconds)?;
        Ok(match self.driver.await_one(ticket)?.result.read()? {
            SignalOutcome::Data(data) => Ok(data),
            SignalOutcome::TimedOut(_) => {
                Err(Raise::new("TimeoutError", format!("the signal `{name}` did not come in time")))
            }
        })
    }

    /// A function whose first argument is text, and which sends nothing.
    fn function(&mut self, session: &mut Session, name: &str, given: Value) -> Result<Answer> {
        let Some(subject) = ["query", "invocation_id", "key", "name"].iter().find_map(|key| given[key].as_str()) else {
            return Ok(Err(Raise::value_error(format!("{name}(): the first argument must be a str"))));
        };
        if name == "wait_for" {
            return self.wait_for(session, subject, &given["timeout"]);
        }
        let ticket = self.start(session, Request::new(CallKind::Function, name, given.clone()))?;
        if !self.driver.is_answered(ticket) {
            let outcome = match name {
                "tool_search" => {
                    let limit = given["limit"].as_u64().map(|limit| limit as usize);
                    Payload::of(&self.driver.tools.search(subject, limit, &self.driver.held.stop.watch())?)
                }
                "tool_evidence" => Payload::of(&self.driver.evidence.as_ref().map(|folder| folder.read(subject))),
                "load" => Payload::of(&self.values()?.get(subject)),
                _ => Payload::of(&self.objection_to_storing(subject, &given["value"])?),
            };
            self.driver.resolve(ticket, outcome)?;
        }
        let outcome: Value = self.driver.await_one(ticket)?.result.read()?;
        match (name, outcome.as_str()) {
            ("store", Some(objection)) => return Ok(Err(Raise::value_error(objection))),
            ("store", None) => drop(self.memory.writes.insert(subject.to_owned(), given["value"].clone())),
            ("load", _) if !self.memory.writes.contains_key(subject) => {
                self.memory.reads.entry(subject).or_insert(outcome.clone());
            }
            _ => {}
        }
        Ok(Ok(outcome))
    }

    /// What is stored, with this program's own writes over it.
    fn values(&self) -> Result<Values> {
        let mut values = (self.run.stored_values)()?;
        values.extend(self.memory.writes.clone());
        Ok(values)
    }

    fn objection_to_storing(&self, key: &str, value: &Value) -> Result<Option<String>> {
        let size_with_it = |mut values: Values, counts_deletions: bool| {
            values.insert(key.to_owned(), value.clone());
            values.retain(|_, value| counts_deletions || !value.is_null());
            text::json_size(&values)
        };
        let sizes = [
            ("the key", key.len(), KEY_BYTES),
            ("the value", text::json_size(value), VALUE_BYTES),
            ("the pending writes", size_with_it(self.memory.writes.clone(), true), STORE_BYTES),
            ("the whole store", if value.is_null() { 0 } else { size_with_it(self.values()?, false) }, STORE_BYTES),
        ];
        Ok(sizes
            .iter()
            .find(|(_, size, most)| size > most)
            .map(|(what, size, most)| format!("store(): {what} would take {size} bytes, and the limit is {most}")))
    }
}
