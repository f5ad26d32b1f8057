//! What sandboxed code can ask of the world outside it.

use std::{collections::BTreeMap, time::Duration};

use monty_types::{CallArgs, ExcType, MontyException, MontyObject, SourceRange};
use serde_json::{Map, Value};

use super::{FileCall, Session, values};
use crate::domain::{
    Result, Time,
    raise::{Answer, Raise},
};

/// An `Err` from any method ends the run, and the code cannot catch it. Only one for `Cause::Cleanup` is raised.
pub trait Host {
    fn functions(&self) -> Vec<&str>;
    fn call(&mut self, session: &mut Session, call: HostCall) -> Result<Answer>;
    /// `None` if the clock is not granted.
    fn clock(&mut self) -> Result<Option<Time>>;
    /// Random bytes, in hex.
    fn entropy(&mut self, bytes: usize) -> Result<String>;
    fn sleep(&mut self, session: &mut Session, duration: Duration, position: Position) -> Result<()>;
    /// All the variables that are granted, or with a `name` only that one.
    fn environment(&mut self, name: Option<&str>) -> Result<BTreeMap<String, String>>;
    /// Begins `asyncio.sleep`, or returns false to have it block as `time.sleep` does.
    fn begin_sleep(&mut self, _: &mut Session, _: FutureId, _: Duration, _: Position) -> Result<bool> {
        Ok(false)
    }
    /// Whether the call that was just made has its answer later, from `resolve`.
    fn is_pending(&self, _: FutureId) -> bool {
        false
    }
    /// Waits until one or more of the awaited futures have an answer.
    fn resolve(&mut self, _: &mut Session, _awaited: &[FutureId]) -> Result<Vec<(FutureId, Answer)>> {
        Ok(Vec::new())
    }
    /// `None` if the host has no files.
    fn file(
        &mut self,
        _session: &mut Session,
        _call: FileCall,
        _position: Position,
    ) -> Result<Option<Result<MontyObject, Raise>>> {
        Ok(None)
    }
}

/// Monty's number for a call.
pub type FutureId = u32;

impl From<Raise> for MontyException {
    fn from(raise: Raise) -> Self {
        Self::new(raise.kind.parse().unwrap_or(ExcType::RuntimeError), Some(raise.message))
    }
}

/// The file name that Monty gives code which `exec` runs.
pub const EXEC_FILE: &str = "<string>";

/// Where a call stands in the source.
#[derive(Debug, Clone, Copy)]
pub struct Position {
    pub is_in_exec: bool,
    pub offset: u32,
}

impl From<SourceRange> for Position {
    fn from(range: SourceRange) -> Self {
        Self { is_in_exec: range.filename == EXEC_FILE, offset: range.start }
    }
}

pub struct HostCall {
    pub id: FutureId,
    pub name: String,
    pub position: Position,
    pub(super) arguments: CallArgs,
}

impl HostCall {
    /// The positional and the keyword arguments, together within `bytes`.
    pub fn to_json(&self, bytes: usize) -> Result<(Vec<Value>, Map<String, Value>), values::Refusal> {
        self.convert(&[], bytes)
    }

    /// The arguments by parameter name, as Python would bind them. The first `required` have no default.
    pub fn bind(
        &self,
        parameters: &[&str],
        required: usize,
        bytes: usize,
    ) -> Result<Result<Value, Raise>, values::TooLarge> {
        let (positional, mut named) = match self.convert(parameters, bytes) {
            Ok(arguments) => arguments,
            Err(values::Refusal::TooLarge) => return Err(values::TooLarge),
            Err(refusal) => return Ok(Err(Raise::value_error(format!("{}(): {refusal}", self.name)))),
        };
        let mut fits =
            positional.len() <= parameters.len() && named.keys().all(|name| parameters.contains(&name.as_str()));
        for (name, value) in parameters.iter().zip(positional) {
            fits &= named.insert((*name).to_owned(), value).is_none();
        }
        if fits && parameters[..required].iter().all(|name| named.contains_key(*name)) {
            return Ok(Ok(named.into()));
        }
        Ok(Err(Raise::value_error(format!("wrong arguments: the call is {}({})", self.name, parameters.join(", ")))))
    }

    fn convert(&self, names: &[&str], bytes: usize) -> Result<(Vec<Value>, Map<String, Value>), values::Refusal> {
        let mut converter = values::ToJson::within(bytes);
        let mut positional = Vec::new();
        for (at, argument) in self.arguments.args().enumerate() {
            let place = names.get(at).map_or_else(|| format!("argument {}", at + 1), |name| (*name).to_owned());
            positional.push(converter.convert(argument, &place)?);
        }
        let mut named = Map::new();
        for (name, argument) in self.arguments.kwargs() {
            let name = name.as_str().unwrap_or_default();
            named.insert(name.to_owned(), converter.convert(argument, name)?);
        }
        Ok((positional, named))
    }
}
