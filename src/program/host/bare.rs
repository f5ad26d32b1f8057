//! The bare host functions: `tool_call`, `store` and the rest.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Asked, Host, Presentation, Signature, Values};
use crate::{
    domain::{
        CallId, Payload, Result,
        call::{CallKind, Request, SignalOutcome, batch_items},
        limit::Limit,
        raise::{Answer, Raise},
        text,
        tool_result::ToolResult,
    },
    driver,
    journal::Ticket,
    program::Mode,
};

/// The bridge has the first four.
pub const FUNCTIONS: [Signature; 7] = [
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

/// The arguments of the functions that send nothing.
#[derive(Deserialize)]
struct Given {
    /// Each has one of these first.
    #[serde(alias = "query", alias = "invocation_id", alias = "name")]
    key: String,
    #[serde(default)]
    value: Value,
    #[serde(default)]
    limit: Value,
    #[serde(default)]
    timeout: Value,
}

fn refused(message: impl Into<String>) -> Asked {
    Asked::Answered(Err(Raise::value_error(message)))
}

pub(super) fn signal_data(name: &str, outcome: SignalOutcome) -> Answer {
    match outcome {
        SignalOutcome::Data(data) => Ok(data),
        SignalOutcome::TimedOut(_) => {
            Err(Raise::new("TimeoutError", format!("the signal `{name}` did not come in time")))
        }
    }
}

impl Host<'_> {
    pub(super) fn ask_bare(&mut self, function: &str, given: Value) -> Result<Asked> {
        match function {
            "tool_call" => Ok(self.ask_tool_call(given)),
            "tool_parallel" => self.ask_tool_parallel(given),
            _ => Ok(ask_function(function, given)),
        }
    }

    fn ask_tool_call(&self, mut given: Value) -> Asked {
        let arguments = Some(given["arguments"].take()).filter(|arguments| !arguments.is_null()).unwrap_or(json!({}));
        match given["name"].as_str() {
            Some(name) => Asked::Request(self.tool_request(name, arguments), Presentation::Whole),
            None => refused("tool_call(): the name must be a str"),
        }
    }

    fn ask_tool_parallel(&self, mut given: Value) -> Result<Asked> {
        let arguments = given["calls"].take();
        let are_dicts = arguments.as_array().into_iter().flatten().all(Value::is_object);
        let count = match batch_items(&arguments) {
            Ok(items) if are_dicts => items.len(),
            _ => return Ok(refused("tool_parallel() takes a list of {\"name\": ..., \"arguments\": {...}}")),
        };
        if count == 0 {
            return Ok(Asked::Answered(Ok(json!([]))));
        }
        self.driver.tools.limits.check(Limit::Parallel, count, &format!("a batch of {count} calls"))?;
        let request = Request { charge: count as u64, ..Request::new(CallKind::Parallel, "tool_parallel", arguments) };
        Ok(Asked::Request(request, Presentation::Batch))
    }

    pub(super) fn whole_result(&self, result: &ToolResult, id: &CallId) -> Answer {
        if result.success || matches!(self.run.mode, Mode::Bridge { .. }) {
            return Ok(self.present(result, id));
        }
        Err(Raise::of_failure(result))
    }

    pub(super) fn batch_results(&mut self, results: &[ToolResult], id: &CallId) -> Answer {
        if results.iter().any(|result| result.refused) && self.run.mode == Mode::Task {
            let warning = "tool_parallel refused an entry, and did not send it. It runs only native reads; other calls overlap with sq.aio";
            self.memory.warnings.insert(warning.into());
        }
        Ok(results.iter().enumerate().map(|(at, result)| self.present(result, &id.child(at))).collect())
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

    fn given(&self, ticket: Ticket) -> Given {
        Given::deserialize(&self.driver.journal.call(ticket).request.arguments).expect("`ask` has read them")
    }

    pub(super) fn begin_wait_for(&mut self, ticket: Ticket) -> Result<()> {
        let Given { key: name, timeout, .. } = self.given(ticket);
        self.driver.begin_wait_for(ticket, &name, timeout.as_f64())
    }

    pub(super) fn carry_out_function(&mut self, ticket: Ticket) -> Result<()> {
        if self.driver.is_answered(ticket) {
            return Ok(());
        }
        let Given { key, value, limit, .. } = self.given(ticket);
        let outcome = match self.driver.journal.call(ticket).request.tool.as_str() {
            "tool_search" => {
                let limit = limit.as_u64().map(|limit| limit as usize);
                Payload::of(&self.driver.tools.search(&key, limit, &self.driver.held.stop.watch())?)
            }
            "tool_evidence" => Payload::of(&self.driver.evidence.as_ref().map(|folder| folder.read(&key))),
            "load" => Payload::of(&self.values()?.get(&key)),
            _ => Payload::of(&self.objection_to_storing(&key, &value)?),
        };
        self.driver.resolve(ticket, outcome)
    }

    pub(super) fn note_stored(&mut self, key: String, value: Value, objection: Option<String>) -> Answer {
        if let Some(objection) = objection {
            return Err(Raise::value_error(objection));
        }
        self.memory.writes.insert(key, value);
        Ok(Value::Null)
    }

    pub(super) fn note_loaded(&mut self, key: String, value: Value) -> Value {
        if !self.memory.writes.contains_key(&key) {
            self.memory.reads.entry(key).or_insert(value.clone());
        }
        value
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

/// A function whose first argument is text, and which sends nothing.
fn ask_function(function: &str, arguments: Value) -> Asked {
    let Ok(Given { key, value, timeout, .. }) = Given::deserialize(&arguments) else {
        return refused(format!("{function}(): the first argument must be a str"));
    };
    let presentation = match function {
        "wait_for" => return ask_wait_for(key, &timeout),
        "store" => Presentation::Stored { key, value },
        "load" => Presentation::Loaded(key),
        _ => Presentation::AsRecorded,
    };
    Asked::Request(Request::new(CallKind::Function, function, arguments), presentation)
}

fn ask_wait_for(name: String, timeout: &Value) -> Asked {
    let seconds = timeout.as_f64().filter(|seconds| *seconds >= 0.0);
    if seconds.is_none() && !timeout.is_null() {
        return refused("wait_for(): the timeout must be None or a number of seconds, at least 0");
    }
    Asked::Request(driver::signal_request(&name, seconds), Presentation::Signal(name))
}
