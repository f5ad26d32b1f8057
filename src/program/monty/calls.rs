//! What Monty asks of the world, as calls of the program's host.

use std::{collections::BTreeMap, time::Duration};

use monty_types::MontyObject;
use serde::Deserialize;
use serde_json::Value;

use super::{
    checkpoint::{Checkpoints, Future, Suspended},
    staged::Staging,
};
use crate::{
    domain::{
        Error, Result, Time,
        call::{CallKind, Request},
        grant::{Grant, GrantKind},
        limit::Limit,
        raise::{Answer, Raise},
    },
    driver,
    journal::{Cursor, Ticket},
    os::{self, secrets},
    program::{
        host::{self, Asked, Host},
        source::Bundle,
    },
    sandbox::{self, FileCall, FutureId, HostCall, Position, Session},
    tools::masks::{Audience, Source},
};

pub struct MontyHost<'h, 'a> {
    pub host: &'h mut Host<'a>,
    pub bundle: &'h Bundle,
    pub checkpoints: Checkpoints<'a>,
    pub suspended: Suspended,
    pub staging: Staging,
}

impl MontyHost<'_, '_> {
    /// Has the next commit keep what was printed for the first time.
    pub fn log(&mut self, session: &mut Session) {
        for (channel, offset, text) in session.pieces.drain(..) {
            self.host.driver.log(channel, offset, &text);
        }
    }

    /// A position in the runtime leaves the place that the runtime has named.
    fn move_to(&mut self, position: Position) {
        if let Some(place) = self.bundle.place_of(position) {
            self.host.place = place;
        }
    }

    /// The call's arguments by name.
    fn bind(&self, call: &HostCall) -> Result<Result<Value, Raise>> {
        let (name, parameters, required) = host::signature(&call.name).expect("only the host's functions are called");
        let limits = &self.host.driver.tools.limits;
        let bound = call.bind(parameters, *required, limits.size(Limit::Payload));
        let bound =
            bound.map_err(|_| limits.reached(Limit::Payload, &format!("the size of the arguments of {name}()")))?;
        // The names of the runtime's own functions would mean nothing to whoever wrote the program.
        let is_of_runtime = name.starts_with('_');
        Ok(bound.map_err(|raise| if is_of_runtime { raise.without_prefix(&format!("{name}(): ")) } else { raise }))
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
    pub(super) fn start_with_checkpoint(&mut self, session: &mut Session, request: Request) -> Result<Ticket> {
        let before = self.host.driver.journal.cursor();
        let ticket = self.host.start(request)?;
        if !self.host.driver.is_answered(ticket) && !self.host.driver.journal.is_stored(ticket) {
            self.checkpoint_if_due(session, before)?;
        }
        Ok(ticket)
    }

    /// The next commit stores it, together with every call before `cursor`.
    pub(super) fn checkpoint_if_due(&mut self, session: &mut Session, cursor: Cursor) -> Result<()> {
        if self.staging.is_empty() && self.host.driver.extras.checkpoint.is_none() {
            let mut taken = self.checkpoints.take_if_due(session, cursor, self.host, &self.suspended)?;
            let masks = &self.host.driver.tools.masks;
            // Only a replay can bring back the credentials of the calls that are under way.
            let needs_replay = masks.knows_tokens() && !self.suspended.futures.is_empty();
            taken.take_if(|checkpoint| needs_replay || masks.has_secret(checkpoint));
            self.host.driver.extras.checkpoint = taken;
        }
        Ok(())
    }

    fn start_sleep(&mut self, session: &mut Session, duration: Duration, position: Position) -> Result<Ticket> {
        self.move_to(position);
        let ticket = self.start(session, driver::sleep_request(duration.as_secs_f64()))?;
        self.host.driver.begin_sleep(ticket, duration.as_secs_f64())?;
        Ok(ticket)
    }
}

impl sandbox::Host for MontyHost<'_, '_> {
    fn functions(&self) -> Vec<&str> {
        self.host.functions()
    }

    fn call(&mut self, session: &mut Session, call: HostCall) -> Result<Answer> {
        let given = match self.bind(&call)? {
            Ok(given) => given,
            Err(raise) => return Ok(Err(raise)),
        };
        match call.name.as_str() {
            "_sq_closed" => {
                self.log(session);
                return self.publish_early().map(|()| Ok(Value::Null));
            }
            "_sq_mode" => self.staging.next_mode = given["mode"].as_u64().map(|mode| mode as u32),
            _ => {}
        }
        match Deserialize::deserialize(&given["place"]) {
            Ok(sites) => self.host.place = self.bundle.place_of_sites(sites),
            Err(_) => self.move_to(call.position),
        }
        let (request, presentation) = match self.host.ask(&call.name, given)? {
            Asked::Answered(answer) => return Ok(answer),
            Asked::Request(request, presentation) => (request, presentation),
        };
        let ticket = self.start(session, request)?;
        let overlaps = call.name == "_sq_start";
        self.host.carry_out(ticket, &presentation, !overlaps)?;
        if overlaps {
            self.suspended.futures.insert(ticket, Future { id: call.id, is_sleep: false });
            return Ok(Ok(Value::Null));
        }
        let delivery = self.host.driver.await_one(ticket)?;
        self.host.answer(presentation, &delivery)
    }

    fn clock(&mut self) -> Result<Option<Time>> {
        self.host.reading("clock", Value::Null, os::now).map(Some)
    }

    fn entropy(&mut self, bytes: usize) -> Result<String> {
        self.host.reading("entropy", bytes.into(), || os::random_hex(bytes))
    }

    fn sleep(&mut self, session: &mut Session, duration: Duration, position: Position) -> Result<()> {
        let ticket = self.start_sleep(session, duration, position)?;
        self.host.driver.await_one(ticket).map(drop)
    }

    fn begin_sleep(
        &mut self,
        session: &mut Session,
        id: FutureId,
        duration: Duration,
        position: Position,
    ) -> Result<bool> {
        if !self.host.has_library() {
            return Ok(false);
        }
        let ticket = self.start_sleep(session, duration, position)?;
        self.suspended.futures.insert(ticket, Future { id, is_sleep: true });
        Ok(true)
    }

    fn is_pending(&self, id: FutureId) -> bool {
        self.suspended.futures.last_key_value().is_some_and(|(_, future)| future.id == id)
    }

    fn resolve(&mut self, session: &mut Session, awaited: &[FutureId]) -> Result<Vec<(FutureId, Answer)>> {
        self.resolve_futures(session, awaited)
    }

    fn environment(&mut self, name: Option<&str>) -> Result<BTreeMap<String, String>> {
        if !self.host.has_library() {
            return Ok(BTreeMap::new());
        }
        let tools = self.host.driver.tools.clone();
        let is_secret = |name: &str| tools.grants.secret_names().any(|secret| secret == name);
        let by_name: Vec<_> = tools.grants.scopes(GrantKind::Env).collect();
        if let Some(name) =
            name.filter(|name| !by_name.contains(name) && !is_secret(name) && std::env::var_os(name).is_some())
            && !self.host.driver.journal.is_replaying()
        {
            // The journal and the snapshots would hold it, so only its own name grants a credential here.
            let is_credential = secrets::credentials().any(|(known, _)| known == name);
            if is_credential || !tools.grants.has_whole(GrantKind::Env) {
                return Err(Error::needs(
                    Grant::of(GrantKind::Env, name),
                    &format!("read the variable {name}, which is set,"),
                ));
            }
        }
        let mut names = name.map_or(by_name, |name| vec![name]);
        names.retain(|name| !is_secret(name));
        let seen = &self.host.memory.variables;
        let now = |name| Some(tools.masks.hidden(&std::env::var(name).ok()?, Source::Data));
        let as_first_seen = |name: &str| seen.get(name).cloned().unwrap_or_else(|| now(name.to_owned()));
        let read = names.iter().filter_map(|name| Some(((*name).to_owned(), as_first_seen(name)?))).collect();
        let mut variables: BTreeMap<String, String> = self.host.reading("environment", name.into(), || read)?;
        self.host.memory.variables.extend(names.iter().map(|name| ((*name).to_owned(), variables.get(*name).cloned())));
        variables.values_mut().try_for_each(|value| tools.masks.reveal(value, Audience::Program))?;
        Ok(variables)
    }

    fn file(
        &mut self,
        session: &mut Session,
        call: FileCall,
        position: Position,
    ) -> Result<Option<Result<MontyObject, Raise>>> {
        if !self.host.has_library() {
            return Ok(None);
        }
        self.move_to(position);
        self.log(session);
        self.file_call(session, call).map(Some)
    }
}
