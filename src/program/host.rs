//! The functions that a program calls, each through the journal.

use std::{collections::BTreeMap, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{Mode, checkpoint::Checkpoints};
use crate::{
    domain::{
        CallId, Payload, Result, Time,
        call::{CallKind, Request, batch_items},
        limit::Limit,
        log::{Extent, LogEntry},
        task::Program,
        text,
        tool_result::ToolResult,
    },
    driver::{self, Driver, SignalOutcome},
    journal::Ticket,
    os,
    sandbox::{Answer, Host, HostCall, Raise, Session},
};

/// Each function's parameters, and how many of them are required. The bridge has the first four.
const FUNCTIONS: [(&str, &[&str], usize); 7] = [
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
/// Readings and sleeps are not calls, but a loop of them must not fill the store.
const FREE_ENTRIES: u64 = 100_000;

type Values = Map<String, Value>;

pub struct ProgramHost<'a> {
    mode: Mode,
    pub driver: Driver<'a>,
    checkpoints: Checkpoints<'a>,
    /// What `store` will publish. Null deletes.
    pub writes: Values,
    /// How much of the printed text is in the log, or on its way there.
    pub logged: Extent,
    stored_values: &'a dyn Fn() -> Result<Values>,
    line_ends: Vec<usize>,
}

impl<'a> ProgramHost<'a> {
    pub fn new(
        mode: Mode,
        program: &Program,
        stored_values: &'a dyn Fn() -> Result<Values>,
        driver: Driver<'a>,
        checkpoints: Checkpoints<'a>,
    ) -> Self {
        let line_ends = program.source.match_indices('\n').map(|(at, _)| at).collect();
        Self { mode, driver, checkpoints, writes: Values::new(), logged: Extent::default(), stored_values, line_ends }
    }

    /// Has the next commit keep what was printed for the first time.
    pub fn log(&mut self, session: &mut Session) {
        for (channel, offset, text) in session.pieces.drain(..) {
            let text = self.logged.advance(channel, offset, &text).to_owned();
            if !text.is_empty() {
                self.driver.extras.log.push(LogEntry { channel, text, at: os::now(), extent: self.logged });
            }
        }
    }

    /// Starts a request, with a checkpoint if one is due.
    fn start(&mut self, session: &mut Session, offset: u32, request: Request) -> Result<Ticket> {
        self.log(session);
        let before = self.driver.journal.cursor();
        self.require_room(request.charge)?;
        let line = self.line_ends.partition_point(|end| *end < offset as usize) as u32 + 1;
        let ticket = self.driver.start(Request { line, operation: "pipy.program.host".into(), ..request }, None)?;
        if !self.driver.is_answered(ticket) && !self.driver.journal.is_stored(ticket) {
            self.driver.extras.checkpoint = self.checkpoints.take_if_due(session, before, &self.writes)?;
        }
        Ok(ticket)
    }

    fn require_room(&self, charge: u64) -> Result<()> {
        // What is recorded was within the limits of its time.
        if self.driver.journal.is_replaying() {
            return Ok(());
        }
        let cursor = self.driver.journal.cursor();
        let limits = &self.driver.tools.limits;
        let calls = cursor.charged + charge;
        let free = cursor.position.saturating_sub(cursor.charged + FREE_ENTRIES);
        limits.check(Limit::Calls, calls as usize, &format!("call {calls}"))?;
        limits.check(Limit::Calls, free as usize, "the number of clock readings and waits beyond the first 100,000")
    }

    fn reading<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        arguments: Value,
        read: impl FnOnce() -> T,
    ) -> Result<T> {
        self.require_room(0)?;
        self.driver.reading(name, arguments, || Payload::of(&read()))?.read()
    }

    fn tool_call(&mut self, session: &mut Session, offset: u32, mut given: Value) -> Result<Answer> {
        let arguments = Some(given["arguments"].take()).filter(|arguments| !arguments.is_null()).unwrap_or(json!({}));
        let Some(name) = given["name"].as_str() else {
            return Ok(Err(Raise::value_error("tool_call(): the name must be a str")));
        };
        let ticket = self.start(session, offset, driver::tool_request(name, arguments))?;
        let delivery = self.driver.call_tool(ticket, None)?;
        let result: ToolResult = delivery.result.read()?;
        if result.success || matches!(self.mode, Mode::Bridge { .. }) {
            return Ok(Ok(self.present(&result, &delivery.id)));
        }
        Ok(Err(Raise::of_failure(&result)))
    }

    fn tool_parallel(&mut self, session: &mut Session, offset: u32, mut given: Value) -> Result<Answer> {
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
        let ticket = self.start(session, offset, request)?;
        let delivery = self.driver.call_batch(ticket)?;
        let results: Vec<ToolResult> = delivery.result.read()?;
        Ok(Ok(results.iter().enumerate().map(|(at, result)| self.present(result, &delivery.id.child(at))).collect()))
    }

    /// A result as the program sees it.
    fn present(&self, result: &ToolResult, id: &CallId) -> Value {
        let mut seen = text::to_value(result);
        seen["error"] = (!result.success).then(|| result.error_message()).into();
        seen["invocation_id"] = id.to_string().into();
        seen["structured_content"] = result.details["structured_content"].clone();
        if matches!(self.mode, Mode::Bridge { .. }) {
            seen["truncated"] = result.output_truncated.into();
            seen["structured_truncated"] = result.details_omitted.into();
        }
        seen
    }

    fn wait_for(&mut self, session: &mut Session, offset: u32, name: &str, timeout: &Value) -> Result<Answer> {
        let seconds = timeout.as_f64().filter(|seconds| *seconds >= 0.0);
        if seconds.is_none() && !timeout.is_null() {
            return Ok(Err(Raise::value_error(
                "wait_for(): the timeout must be None or a number of seconds, at least 0",
            )));
        }
        let ticket = self.start(session, offset, driver::signal_request(name, seconds))?;
        self.driver.begin_wait_for(ticket, name, seconds)?;
        Ok(match self.driver.await_one(ticket)?.result.read()? {
            SignalOutcome::Data(data) => Ok(data),
            SignalOutcome::TimedOut(_) => {
                Err(Raise::new("TimeoutError", format!("the signal `{name}` did not come in time")))
            }
        })
    }

    /// A function whose first argument is text, and which sends nothing.
    fn function(&mut self, session: &mut Session, call: &HostCall, given: Value) -> Result<Answer> {
        let name = call.name.as_str();
        let Some(subject) = ["query", "invocation_id", "key", "name"].iter().find_map(|key| given[key].as_str()) else {
            return Ok(Err(Raise::value_error(format!("{name}(): the first argument must be a str"))));
        };
        if name == "wait_for" {
            return self.wait_for(session, call.offset, subject, &given["timeout"]);
        }
        let ticket = self.start(session, call.offset, Request::new(CallKind::Function, name, given.clone()))?;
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
            ("store", None) => drop(self.writes.insert(subject.to_owned(), given["value"].clone())),
            _ => {}
        }
        Ok(Ok(outcome))
    }

    /// What is stored, with this program's own writes over it.
    fn values(&self) -> Result<Values> {
        let mut values = (self.stored_values)()?;
        values.extend(self.writes.clone());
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
            ("the pending writes", size_with_it(self.writes.clone(), true), STORE_BYTES),
            ("the whole store", if value.is_null() { 0 } else { size_with_it(self.values()?, false) }, STORE_BYTES),
        ];
        Ok(sizes
            .iter()
            .find(|(_, size, most)| size > most)
            .map(|(what, size, most)| format!("store(): {what} would take {size} bytes, and the limit is {most}")))
    }
}

impl Host for ProgramHost<'_> {
    fn functions(&self) -> Vec<&str> {
        let count = match self.mode {
            Mode::Bridge { has_functions } => 4 * usize::from(has_functions),
            _ => FUNCTIONS.len() - usize::from(!self.driver.can_leave()),
        };
        FUNCTIONS[..count].iter().map(|(name, ..)| *name).collect()
    }

    fn call(&mut self, session: &mut Session, call: HostCall) -> Result<Answer> {
        let limits = &self.driver.tools.limits;
        let (_, parameters, required) = FUNCTIONS.iter().find(|(name, ..)| *name == call.name).unwrap_or(&FUNCTIONS[0]);
        let bound = call.bind(parameters, *required, limits.size(Limit::Payload));
        match bound
            .map_err(|_| limits.reached(Limit::Payload, &format!("the size of the arguments of {}()", call.name)))?
        {
            Err(raise) => Ok(Err(raise)),
            Ok(given) if call.name == "tool_call" => self.tool_call(session, call.offset, given),
            Ok(given) if call.name == "tool_parallel" => self.tool_parallel(session, call.offset, given),
            Ok(given) => self.function(session, &call, given),
        }
    }

    fn clock(&mut self) -> Result<Option<Time>> {
        self.reading("clock", Value::Null, os::now).map(Some)
    }

    fn entropy(&mut self, bytes: usize) -> Result<String> {
        self.reading("entropy", bytes.into(), || os::random_hex(bytes))
    }

    fn sleep(&mut self, session: &mut Session, duration: Duration, offset: u32) -> Result<()> {
        let ticket = self.start(session, offset, driver::sleep_request(duration.as_secs_f64()))?;
        self.driver.begin_sleep(ticket, duration.as_secs_f64())?;
        self.driver.await_one(ticket).map(drop)
    }

    fn environment(&self) -> Option<&BTreeMap<String, String>> {
        None
    }
}
