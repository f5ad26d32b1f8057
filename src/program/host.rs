//! The functions that a program calls, each through the journal.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Map, Value, json};

use super::{Mode, checkpoint::Checkpoints, waits};
use crate::{
    domain::{
        Result, Time,
        call::{Call, CallKind},
        limits::Limit,
        task::Program,
        text,
    },
    journal::{Entry, Journal, ToolCalls},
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
    pub journal: Journal<'a>,
    calls: ToolCalls<'a>,
    checkpoints: Checkpoints<'a>,
    /// What `store` will publish. Null deletes.
    pub writes: Values,
    /// The fingerprint after the latest call that wrote.
    pub workspace: Option<String>,
    stored_values: &'a dyn Fn() -> Result<Values>,
    line_ends: Vec<usize>,
}

impl<'a> ProgramHost<'a> {
    pub fn new(
        mode: Mode,
        program: &Program,
        stored_values: &'a dyn Fn() -> Result<Values>,
        journal: Journal<'a>,
        calls: ToolCalls<'a>,
        checkpoints: Checkpoints<'a>,
    ) -> Self {
        let line_ends = program.source.match_indices('\n').map(|(at, _)| at).collect();
        Self { mode, journal, calls, checkpoints, writes: Values::new(), workspace: None, stored_values, line_ends }
    }

    /// Finds or makes the request's entry, with a checkpoint if one is due.
    fn enter(&mut self, session: &mut Session, offset: u32, request: Call) -> Result<Entry> {
        let before = self.journal.cursor;
        self.require_room(request.charge)?;
        let line = self.line_ends.partition_point(|end| *end < offset as usize) as u32 + 1;
        let mut entry = self.journal.next(Call { line, operation: "pipy.program.host".into(), ..request })?;
        if !entry.is_answered() {
            entry.checkpoint = self.checkpoints.take_if_due(session, before, &self.writes)?;
        }
        Ok(entry)
    }

    fn require_room(&self, charge: u64) -> Result<()> {
        let (cursor, limits) = (self.journal.cursor, &self.calls.tools.limits);
        // What is recorded was within the limits of its time.
        if cursor.position < self.journal.revision() {
            return Ok(());
        }
        let (calls, free) = (cursor.charged + charge, cursor.position.saturating_sub(cursor.charged + FREE_ENTRIES));
        limits.check(Limit::Calls, calls as usize, &format!("call {calls}"))?;
        limits.check(Limit::Calls, free as usize, "the number of clock readings and waits beyond the first 100,000")
    }

    fn reading(&mut self, name: &str, arguments: Value, read: impl FnOnce() -> Value) -> Result<Value> {
        self.require_room(0)?;
        self.journal.reading(name, arguments, read)
    }

    fn tool_call(&mut self, session: &mut Session, offset: u32, mut given: Value) -> Result<Answer> {
        let arguments = Some(given["arguments"].take()).filter(|arguments| !arguments.is_null()).unwrap_or(json!({}));
        let Some(name) = given["name"].as_str() else {
            return Ok(Err(Raise::value_error("tool_call(): the name must be a str")));
        };
        let entry = self.enter(session, offset, ToolCalls::request(name, arguments))?;
        let call = self.calls.call(&mut self.journal, entry, None)?;
        self.workspace = call.notes.workspace.or(self.workspace.take());
        let result = self.present(call.result.unwrap_or_default(), call.id.to_string());
        if result["success"] == true || matches!(self.mode, Mode::Bridge { .. }) {
            return Ok(Ok(result));
        }
        let message = result["error"].as_str().unwrap_or_default();
        Ok(Err(Raise::new(result["error_type"].as_str().unwrap_or("RuntimeError"), message)))
    }

    fn tool_parallel(&mut self, session: &mut Session, offset: u32, mut given: Value) -> Result<Answer> {
        let is_call = |item: &Value| {
            item["name"].is_string()
                && item.as_object().is_some_and(|fields| fields.keys().all(|key| key == "name" || key == "arguments"))
        };
        let Some(count) = given["calls"].as_array().filter(|items| items.iter().all(is_call)).map(Vec::len) else {
            return Ok(Err(Raise::value_error(
                "tool_parallel() takes a list of {\"name\": ..., \"arguments\": {...}}",
            )));
        };
        if count == 0 {
            return Ok(Ok(json!([])));
        }
        self.calls.tools.limits.check(Limit::Parallel, count, &format!("a batch of {count} calls"))?;
        let request = Call {
            kind: CallKind::Parallel,
            tool: "tool_parallel".into(),
            arguments: given["calls"].take(),
            charge: count as u64,
            ..Call::default()
        };
        let entry = self.enter(session, offset, request)?;
        let call = self.calls.parallel(&mut self.journal, entry)?;
        let Some(Value::Array(results)) = call.result else { return Ok(Ok(json!([]))) };
        Ok(Ok(results
            .into_iter()
            .zip(1..)
            .map(|(result, number)| self.present(result, format!("{}/{number}", call.id)))
            .collect()))
    }

    /// A stored result as the program sees it.
    fn present(&self, mut result: Value, id: String) -> Value {
        let error = match result["success"] == true {
            true => Value::Null,
            false => result.get("error").unwrap_or(&result["output"]).clone(),
        };
        (result["error"], result["invocation_id"]) = (error, id.into());
        result["structured_content"] = result["details"]["structured_content"].clone();
        if matches!(self.mode, Mode::Bridge { .. }) {
            (result["truncated"], result["structured_truncated"]) =
                (result["output_truncated"].clone(), result["details_omitted"].clone());
        }
        result
    }

    fn function(&mut self, session: &mut Session, call: &HostCall, given: Value) -> Result<Answer> {
        let (name, subject) =
            (call.name.as_str(), ["query", "invocation_id", "key", "name"].iter().find_map(|key| given[key].as_str()));
        let Some(subject) = subject.map(str::to_owned) else {
            return Ok(Err(Raise::value_error(format!("{name}(): the first argument must be a str"))));
        };
        if name == "wait_for" {
            let Some(request) = waits::signal_request(&subject, &given["timeout"]) else {
                return Ok(Err(Raise::value_error(
                    "wait_for(): the timeout must be None or a number of seconds, at least 0",
                )));
            };
            let entry = self.enter(session, call.offset, request)?;
            return waits::signal(&mut self.journal, entry);
        }
        let request = Call {
            kind: CallKind::Function,
            tool: name.into(),
            arguments: given.clone(),
            charge: 1,
            ..Call::default()
        };
        let entry = self.enter(session, call.offset, request)?;
        let outcome = match name {
            _ if entry.is_answered() => Value::Null,
            "tool_search" => self.calls.tools.search(
                &subject,
                given["limit"].as_u64().map(|limit| limit as usize),
                &self.journal.hold.stop.watch(),
            )?,
            "tool_evidence" => self.calls.evidence.as_ref().map(|folder| folder.read(&subject)).unwrap_or_default(),
            "load" => self.values()?.get(&subject).cloned().unwrap_or_default(),
            _ => self.objection_to_storing(&subject, &given["value"])?.into(),
        };
        let outcome = self.journal.answer(entry, outcome)?.result.unwrap_or_default();
        match (name, outcome.as_str()) {
            ("store", Some(objection)) => return Ok(Err(Raise::value_error(objection))),
            ("store", None) => drop(self.writes.insert(subject, given["value"].clone())),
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

    fn can_wait(&self) -> bool {
        self.mode == Mode::DryRun || (self.mode == Mode::Task && self.journal.hold.store.is_durable())
    }
}

impl Host for ProgramHost<'_> {
    fn functions(&self) -> Vec<&str> {
        let count = match self.mode {
            Mode::Bridge { has_functions } => 4 * usize::from(has_functions),
            _ => FUNCTIONS.len() - usize::from(!self.can_wait()),
        };
        FUNCTIONS[..count].iter().map(|(name, ..)| *name).collect()
    }

    fn call(&mut self, session: &mut Session, call: HostCall) -> Result<Answer> {
        let limits = &self.calls.tools.limits;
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
        Ok(self.reading("clock", Value::Null, || os::now().seconds().into())?.as_f64().map(Time::from_seconds))
    }

    fn entropy(&mut self, bytes: usize) -> Result<String> {
        Ok(self
            .reading("entropy", bytes.into(), || os::random_hex(bytes).into())?
            .as_str()
            .unwrap_or_default()
            .to_owned())
    }

    fn sleep(&mut self, session: &mut Session, duration: Duration, offset: u32) -> Result<()> {
        let (entry, can_wait) = (self.enter(session, offset, waits::sleep_request(duration))?, self.can_wait());
        waits::sleep(&mut self.journal, entry, can_wait, self.mode == Mode::Task)
    }

    fn environment(&self) -> Option<&BTreeMap<String, String>> {
        None
    }
}
