//! What a program's calls mean, on either engine: each becomes a request of the driver.
//!
//! A call has three parts, so that an engine can block on it or overlap it: `ask` reads its arguments, `carry_out` sets
//! its request going, and `answer` turns the outcome into a value.

mod bare;
mod bodies;
mod library;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::source::Dialect;
use super::{Mode, Run};
use crate::{
    domain::{
        Payload, Result,
        call::{CallKind, Request},
        limit::Limit,
        raise::{Answer, Raise},
        remedy::Shape,
    },
    driver::{self, Driver},
    journal::{Awaited, Delivery, Ticket},
    tools::masks::{Audience, Source},
};

/// Readings and sleeps are not calls, but a loop of them must not fill the store.
const FREE_ENTRIES: u64 = 100_000;

type Values = Map<String, Value>;

/// A place in the program's own files.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Place {
    /// Absent for the main file.
    pub file: Option<String>,
    pub line: u32,
    pub caller: Option<String>,
    /// See `Request::trail`.
    #[serde(default)]
    pub trail: String,
}

/// What the host remembers between calls.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    /// What `store` will publish. Null deletes.
    pub writes: Values,
    /// What `load` first gave for each key, of what others had stored.
    pub reads: Values,
    pub warnings: BTreeSet<String>,
    /// What each variable was when Monty's program first read it, as the record has it.
    #[serde(default)]
    pub variables: BTreeMap<String, Option<String>>,
}

/// A host function's name and parameters, and how many of them are required.
pub type Signature = (&'static str, &'static [&'static str], usize);

#[expect(clippy::large_enum_variant, reason = "each is taken apart at once")]
pub enum Asked {
    /// It needs no request.
    Answered(Answer),
    Request(Request, Presentation),
}

/// How a request's outcome is given to the program.
pub enum Presentation {
    /// As `tool_call` gives a result.
    Whole,
    /// As the module `sq` takes one.
    ForLibrary,
    Batch,
    Signal(String),
    Approval,
    Stored {
        key: String,
        value: Value,
    },
    Loaded(String),
    AsRecorded,
}

pub struct Host<'a> {
    pub run: &'a Run<'a>,
    pub driver: Driver<'a>,
    pub memory: Memory,
    /// Of the call that is being made.
    pub place: Place,
    reads_structured_content: bool,
}

pub const SIGNATURES: [&[Signature]; 2] = [&bare::FUNCTIONS, &library::FUNCTIONS];

pub fn library_functions() -> impl Iterator<Item = &'static str> {
    library::FUNCTIONS.iter().map(|(name, ..)| *name)
}

pub fn signature(name: &str) -> Option<&'static Signature> {
    SIGNATURES.into_iter().flatten().find(|(known, ..)| *known == name)
}

impl<'a> Host<'a> {
    pub fn new(run: &'a Run<'a>, driver: Driver<'a>) -> Self {
        let reads_structured_content = run.program.mentions("structured_content");
        Self { run, driver, memory: Memory::default(), place: Place::default(), reads_structured_content }
    }

    pub fn has_library(&self) -> bool {
        self.run.dialect() == Dialect::Full
    }

    /// The functions that this program may call.
    pub fn functions(&self) -> Vec<&'static str> {
        let count = match self.run.mode {
            Mode::Bridge { has_functions } => 4 * usize::from(has_functions),
            _ => bare::FUNCTIONS.len() - usize::from(!self.driver.can_leave()),
        };
        let mut functions: Vec<_> = bare::FUNCTIONS[..count].iter().map(|(name, ..)| *name).collect();
        if self.has_library() {
            functions.extend(library_functions());
        }
        functions
    }

    /// `given` has the function's arguments by name.
    pub fn ask(&mut self, function: &str, mut given: Value) -> Result<Asked> {
        let masks = &self.driver.tools.masks;
        match function {
            "_sq_call" | "_sq_start" => masks.hide_in(&mut given["arguments"], Source::Arguments),
            "tool_call" | "tool_parallel" => masks.hide_in(&mut given, Source::Arguments),
            // Nothing of these is recorded.
            "_sq_secret" | "_sq_name" | "_sq_fetch" | "_sq_decode" | "_sq_place" => {}
            _ => masks.hide_in(&mut given, Source::Product),
        }
        if library_functions().any(|name| name == function) {
            self.ask_library(function, given)
        } else {
            self.ask_bare(function, given)
        }
    }

    /// A whole path as calls name it: from the repository's root, if it lies inside. Monty sees the repository where the
    /// order was made, so that a run goes on in any checkout.
    pub fn name_of(&self, seen: &str) -> String {
        let roots = [self.driver.tools.workspace.root(), &self.driver.held.claimed.order.repository];
        match roots.into_iter().find_map(|root| Path::new(seen).strip_prefix(root).ok()).and_then(Path::to_str) {
            Some("") => ".".into(),
            inside => inside.unwrap_or(seen).into(),
        }
    }

    pub fn tool_request(&self, name: &str, arguments: Value) -> Request {
        let request = driver::tool_request(name, arguments);
        let shape = match request.tool.as_str() {
            "sq.run" => Shape::Stdout,
            "sq.http" => Shape::Body,
            "mcp_call" if self.reads_structured_content => Shape::Json,
            _ => Shape::Text,
        };
        Request { shape, ..request }
    }

    /// The request as made from the current place.
    pub fn placed(&self, request: Request) -> Request {
        let Place { file, line, caller, trail } = self.place.clone();
        Request { line, file, caller, trail, operation: "pipy.program.host".into(), ..request }
    }

    pub fn start(&mut self, request: Request) -> Result<Ticket> {
        self.require_room(request.charge)?;
        self.driver.start(self.placed(request), None)
    }

    /// For an engine that asks in no fixed order. It also says whether the call is new, with no outcome in any record.
    pub fn start_by_content(&mut self, request: Request) -> Result<(Ticket, bool)> {
        let request = self.placed(Request { identity: Some(request.fingerprint()), ..request });
        if let Some(ticket) = self.driver.claim(&request)? {
            return Ok((ticket, false));
        }
        let ticket = self.start(request)?;
        Ok((ticket, !self.driver.is_answered(ticket)))
    }

    pub fn require_room(&self, charge: u64) -> Result<()> {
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

    pub fn reading<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        arguments: Value,
        read: impl FnOnce() -> T,
    ) -> Result<T> {
        self.require_room(0)?;
        self.driver.reading(name, arguments, || Payload::of(&read()))?.read()
    }

    /// Sets a request going that `ask` gave and that has been started. `is_alone` says that the program waits for it.
    pub fn carry_out(&mut self, ticket: Ticket, presentation: &Presentation, is_alone: bool) -> Result<()> {
        let call = self.driver.journal.call(ticket);
        let kind = call.request.kind;
        if let (Some((server, tool)), Presentation::ForLibrary, None) = (call.remote(), presentation, call.outcome()) {
            self.driver.tools.require_remote_grant(server, tool)?;
        }
        if is_alone && matches!(kind, CallKind::Tool | CallKind::Parallel) {
            self.driver.cancel_if_due(Awaited::One(ticket))?;
        }
        match kind {
            CallKind::Tool => self.driver.submit(ticket, None),
            CallKind::Parallel => self.driver.submit_batch(ticket),
            CallKind::Approval => self.begin_approval(ticket),
            CallKind::Signal => self.begin_wait_for(ticket),
            _ => self.carry_out_function(ticket),
        }
    }

    pub fn answer(&mut self, presentation: Presentation, delivery: &Delivery) -> Result<Answer> {
        if delivery.raises_cancellation {
            return Ok(Err(Raise::cancellation()));
        }
        let result = &delivery.result;
        let is_of_a_tool = matches!(presentation, Presentation::Whole | Presentation::ForLibrary | Presentation::Batch);
        let answer = match presentation {
            Presentation::Whole => self.whole_result(&result.read()?, &delivery.id),
            Presentation::ForLibrary => library::result_for_module(result.read()?),
            Presentation::Batch => self.batch_results(&result.read::<Vec<_>>()?, &delivery.id),
            Presentation::Signal(name) => bare::signal_data(&name, result.read()?),
            Presentation::Approval => library::verdict(result.read()?),
            Presentation::Stored { key, value } => self.note_stored(key, value, result.read()?),
            Presentation::Loaded(key) => Ok(self.note_loaded(key, result.read()?)),
            Presentation::AsRecorded => Ok(result.read()?),
        };
        self.revealed(answer, if is_of_a_tool { Audience::Program } else { Audience::Reader })
    }

    fn revealed(&self, mut answer: Answer, audience: Audience) -> Result<Answer> {
        let masks = &self.driver.tools.masks;
        match &mut answer {
            Ok(value) => masks.reveal_in(value, audience)?,
            Err(raise) => masks.reveal(&mut raise.message, audience)?,
        }
        Ok(answer)
    }

    /// The program's variable `results`.
    pub fn results(&self) -> Result<Value> {
        self.driver.tools.masks.revealed(&self.run.results()?.into(), Audience::Reader)
    }
}
