//! What a program's calls mean: each becomes a request of the driver.

mod bare;
mod files;
mod futures;
mod library;

use std::{collections::BTreeMap, time::Duration};

use monty_types::MontyObject;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use self::files::Staging;
use super::{
    Mode, Run,
    checkpoint::{Checkpoints, Future, Memory},
    source::{Bundle, Place},
};
use crate::{
    domain::{
        Payload, Result, Time,
        call::{CallKind, Request},
        grant::GrantKind,
        limit::Limit,
        log::{Extent, LogEntry},
        remedy::Shape,
        task::Dialect,
    },
    driver::{self, Driver},
    journal::{Cursor, Ticket},
    os,
    sandbox::{Answer, FileCall, FutureId, Host, HostCall, Position, Raise, Session},
};

/// Readings and sleeps are not calls, but a loop of them must not fill the store.
const FREE_ENTRIES: u64 = 100_000;

type Values = Map<String, Value>;

pub fn library_functions() -> impl Iterator<Item = &'static str> {
    library::FUNCTIONS.iter().map(|(name, _)| *name)
}

pub struct ProgramHost<'a> {
    run: &'a Run<'a>,
    bundle: &'a Bundle,
    pub driver: Driver<'a>,
    checkpoints: Checkpoints<'a>,
    pub memory: Memory,
    /// How much of the printed text is in the log, or on its way there.
    pub logged: Extent,
    staging: Staging,
    /// Of the call that is being made.
    place: Place,
    reads_structured_content: bool,
}

impl<'a> ProgramHost<'a> {
    pub fn new(run: &'a Run<'a>, bundle: &'a Bundle, driver: Driver<'a>, checkpoints: Checkpoints<'a>) -> Self {
        Self {
            run,
            bundle,
            driver,
            checkpoints,
            memory: Memory::default(),
            logged: Extent::default(),
            staging: Staging::default(),
            place: Place::default(),
            reads_structured_content: bundle.mentions("structured_content"),
        }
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

    /// A position in the runtime leaves the place that the runtime has named.
    fn move_to(&mut self, position: Position) {
        if let Some(place) = self.bundle.place_of(position) {
            self.place = place;
        }
    }

    fn bind(&self, call: &HostCall, parameters: &[&str], required: usize) -> Result<Result<Value, Raise>> {
        let limits = &self.driver.tools.limits;
        let bound = call.bind(parameters, required, limits.size(Limit::Payload));
        bound.map_err(|_| limits.reached(Limit::Payload, &format!("the size of the arguments of {}()", call.name)))
    }

    fn tool_request(&self, name: &str, arguments: Value) -> Request {
        let request = driver::tool_request(name, arguments);
        let shape = match request.tool.as_str() {
            "sq.run" => Shape::Stdout,
            "sq.http" => Shape::Body,
            "mcp_call" if self.reads_structured_content => Shape::Json,
            _ => Shape::Text,
        };
        Request { shape, ..request }
    }

    /// Starts the one request that a call of the program makes, once the files that it wrote are on disk.
    fn start(&mut self, session: &mut Session, request: Request) -> Result<Ticket> {
        self.log(session);
        if request.kind != CallKind::Function {
            self.publish()?;
        }
        self.start_with_checkpoint(session, request)
    }

    /// A snapshot announces its call again when it is loaded, so it goes only with a call's first request.
    fn start_with_checkpoint(&mut self, session: &mut Session, request: Request) -> Result<Ticket> {
        let before = self.driver.journal.cursor();
        let ticket = self.start_request(request)?;
        if !self.driver.is_answered(ticket) && !self.driver.journal.is_stored(ticket) {
            self.checkpoint_if_due(session, before)?;
        }
        Ok(ticket)
    }

    /// The next commit stores it, together with every call before `cursor`.
    fn checkpoint_if_due(&mut self, session: &mut Session, cursor: Cursor) -> Result<()> {
        if self.staging.is_empty() && self.driver.extras.checkpoint.is_none() {
            self.driver.extras.checkpoint = self.checkpoints.take_if_due(session, cursor, &self.memory)?;
        }
        Ok(())
    }

    fn start_request(&mut self, request: Request) -> Result<Ticket> {
        self.require_room(request.charge)?;
        let Place { file, line, caller } = self.place.clone();
        self.driver.start(Request { line, file, caller, operation: "pipy.program.host".into(), ..request }, None)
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

    fn has_library(&self) -> bool {
        self.run.dialect() == Dialect::Full
    }
}

impl Host for ProgramHost<'_> {
    fn functions(&self) -> Vec<&str> {
        let count = match self.run.mode {
            Mode::Bridge { has_functions } => 4 * usize::from(has_functions),
            _ => bare::FUNCTIONS.len() - usize::from(!self.driver.can_leave()),
        };
        let of_library = library_functions().filter(|_| self.has_library());
        bare::FUNCTIONS[..count].iter().map(|(name, ..)| *name).chain(of_library).collect()
    }

    fn call(&mut self, session: &mut Session, call: HostCall) -> Result<Answer> {
        match library::FUNCTIONS.iter().find(|(name, _)| *name == call.name) {
            Some((_, parameters)) => self.call_library(session, &call, parameters),
            None => self.call_bare(session, &call),
        }
    }

    fn clock(&mut self) -> Result<Option<Time>> {
        self.reading("clock", Value::Null, os::now).map(Some)
    }

    fn entropy(&mut self, bytes: usize) -> Result<String> {
        self.reading("entropy", bytes.into(), || os::random_hex(bytes))
    }

    fn sleep(&mut self, session: &mut Session, duration: Duration, position: Position) -> Result<()> {
        self.move_to(position);
        let ticket = self.start(session, driver::sleep_request(duration.as_secs_f64()))?;
        self.driver.begin_sleep(ticket, duration.as_secs_f64())?;
        self.driver.await_one(ticket).map(drop)
    }

    fn begin_sleep(
        &mut self,
        session: &mut Session,
        id: FutureId,
        duration: Duration,
        position: Position,
    ) -> Result<bool> {
        if !self.has_library() {
            return Ok(false);
        }
        self.move_to(position);
        let ticket = self.start(session, driver::sleep_request(duration.as_secs_f64()))?;
        self.driver.begin_sleep(ticket, duration.as_secs_f64())?;
        self.add_future(ticket, Future { id, is_sleep: true });
        Ok(true)
    }

    fn is_pending(&self, id: FutureId) -> bool {
        self.is_latest_future(id)
    }

    fn resolve(&mut self, session: &mut Session, awaited: &[FutureId]) -> Result<Vec<(FutureId, Answer)>> {
        self.resolve_futures(session, awaited)
    }

    fn environment(&mut self, name: Option<&str>) -> Result<BTreeMap<String, String>> {
        if !self.has_library() {
            return Ok(BTreeMap::new());
        }
        let grants = self.driver.tools.grants.clone();
        let is_wanted = |granted: &&str| {
            name.is_none_or(|name| name == *granted) && !grants.secret_names().any(|secret| secret == *granted)
        };
        let granted = grants.scopes(GrantKind::Env).filter(is_wanted);
        let read = || granted.filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?))).collect();
        let variables: BTreeMap<_, _> = self.reading("environment", name.into(), read)?;
        if let Some(name) = name.filter(|name| variables.is_empty() && os::env(name).is_some()) {
            self.memory.warnings.insert(format!("{name} is set, but the program sees it only with --allow-env={name}"));
        }
        Ok(variables)
    }

    fn file(
        &mut self,
        session: &mut Session,
        call: FileCall,
        position: Position,
    ) -> Result<Option<Result<MontyObject, Raise>>> {
        if !self.has_library() {
            return Ok(None);
        }
        self.move_to(position);
        self.log(session);
        self.file_call(session, call).map(Some)
    }
}
