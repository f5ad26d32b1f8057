//! Rust functions that sandboxed code can call.

use std::{
    pin::Pin,
    sync::{Arc, mpsc},
    time::Duration,
};

use serde_json::{Map, Value};

use crate::{os, tools::BoxError};

/// What a host function returns. An `Err` becomes a `RuntimeError` that the code can catch.
pub type HostFuture<'a> = Pin<Box<dyn Future<Output = Result<Value, BoxError>> + Send + 'a>>;

/// A function that Python calls by name, without `await`. It runs outside the sandbox.
pub trait HostFunction: Send + Sync {
    /// A Python identifier that is neither a keyword nor a built-in.
    fn name(&self) -> &str;
    /// What it does, for a model.
    fn description(&self) -> &str;
    /// Such as `(city: str) -> dict`, for a model.
    fn signature(&self) -> Option<&str> {
        None
    }
    /// Gets the positional and the keyword arguments.
    fn call(&self, args: Vec<Value>, kwargs: Map<String, Value>) -> HostFuture<'_>;
}

pub struct Closure<F> {
    pub name: String,
    pub description: String,
    pub body: F,
}

impl<F: Fn(Vec<Value>, Map<String, Value>) -> HostFuture<'static> + Send + Sync> HostFunction for Closure<F> {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn call(&self, args: Vec<Value>, kwargs: Map<String, Value>) -> HostFuture<'_> {
        (self.body)(args, kwargs)
    }
}

const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield abs all any ascii bin bool bytearray bytes \
    callable chr classmethod compile complex delattr dict dir divmod enumerate eval exec filter float format frozenset getattr globals \
    hasattr hash hex id input int isinstance issubclass iter len list locals map max min next object oct open ord pow print property \
    range repr reversed round set setattr slice sorted staticmethod str sum super tuple type vars zip";

pub fn problem_with_name(name: &str) -> Option<&'static str> {
    let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_identifier {
        Some("is not a Python identifier")
    } else if RESERVED.split(' ').any(|reserved| reserved == name) || name.parse::<monty_types::ExcType>().is_ok() {
        Some("is a Python keyword or built-in")
    } else {
        None
    }
}

/// On a thread of its own, so that even a function that blocks is timed out. `Err` is an exception's type and message.
pub fn call(
    function: Arc<dyn HostFunction>,
    args: Vec<Value>,
    kwargs: Map<String, Value>,
    timeout: Duration,
) -> Result<Value, (&'static str, String)> {
    let name = function.name().to_owned();
    let (answer, answered) = mpsc::channel();
    std::thread::spawn(move || {
        answer.send(os::runtime().block_on(async { tokio::time::timeout(timeout, function.call(args, kwargs)).await }))
    });
    match answered.recv_timeout(timeout) {
        Ok(Ok(returned)) => returned.map_err(|cause| ("RuntimeError", cause.to_string())),
        Err(mpsc::RecvTimeoutError::Disconnected) => {
            Err(("RuntimeError", format!("the host function {name} panicked")))
        }
        _ => Err(("TimeoutError", format!("the host function {name} did not return within {timeout:?}"))),
    }
}
