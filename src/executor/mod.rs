//! The sandbox as a library: one builder, and a one-shot or a REPL executor.

mod builder;
mod engine;
mod functions;
mod grants;
pub(crate) mod saved;

use std::{
    marker::PhantomData,
    sync::{Arc, Mutex},
};

use serde::Serialize;
use serde_json::Value;

use self::engine::{Engine, State};
pub use self::{
    builder::ExecutorBuilder,
    functions::{HostFunction, HostFuture},
    grants::{PathAccess, SandboxPolicy},
};
use crate::os::{self, signals, stop::Stop};

/// Why nothing was run. What goes wrong in the code itself is an [`Execution`] with another [`Status`].
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ExecutionError {
    /// A grant or a host function cannot be used.
    #[error("{0}")]
    InvalidConfiguration(String),
    /// The request asks for more than was granted, or changes a REPL's policy.
    #[error("{0}")]
    UnsupportedPolicy(String),
    /// The request is too large or too deep.
    #[error("{0}")]
    InvalidRequest(String),
    /// The worker process did not start, or cannot load the session.
    #[error("{0}")]
    Worker(String),
}

/// A piece of code to run.
#[derive(Debug, Clone, Default)]
pub struct Request {
    code: String,
    input: Option<Value>,
    policy: Option<SandboxPolicy>,
}

impl Request {
    /// Runs `code` with all that the executor was granted.
    pub fn new(code: impl Into<String>) -> Self {
        Self { code: code.into(), ..Self::default() }
    }

    /// Binds the variable `input`.
    pub fn input(mut self, input: Value) -> Self {
        self.input = Some(input);
        self
    }

    /// Narrows the grants. Start from [`Executor::granted_policy`].
    pub fn policy(mut self, policy: SandboxPolicy) -> Self {
        self.policy = Some(policy);
        self
    }
}

/// How a piece of code ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It ran to its end.
    Success,
    /// It raised an exception, or ran out of memory. `stderr` says which.
    Failed,
    /// It ran out of time.
    Timeout,
    /// It was not run. `stderr` says why.
    #[default]
    Rejected,
}

/// What a piece of code did. It serializes with camelCase keys.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Execution {
    /// How it ended.
    pub status: Status,
    /// What it printed.
    pub stdout: String,
    /// What it printed there, followed by the traceback if it raised.
    pub stderr: String,
    /// The value of its last expression.
    pub output: Value,
    /// Whether `stdout` was cut.
    pub stdout_truncated: bool,
    /// Whether `stderr` was cut.
    pub stderr_truncated: bool,
    /// How long it took.
    pub duration_ms: u64,
}

impl From<ExecutionError> for Execution {
    fn from(error: ExecutionError) -> Self {
        Self { stderr: error.to_string(), ..Self::default() }
    }
}

/// The mode in which each request gets a new interpreter.
#[derive(Debug)]
pub enum OneShot {}

/// The mode in which variables last from one request to the next.
#[derive(Debug)]
pub enum Repl {}

/// An executor that keeps nothing between requests.
pub type OneShotExecutor = Executor<OneShot>;
/// An executor that keeps one session, through exceptions too.
pub type ReplExecutor = Executor<Repl>;

/// Runs Python in a worker process, within fixed grants. [`ExecutorBuilder`] makes one.
pub struct Executor<Mode> {
    engine: Arc<Engine>,
    /// Only a REPL has one.
    session: Option<Arc<Mutex<Option<State>>>>,
    mode: PhantomData<Mode>,
}

impl<Mode> Executor<Mode> {
    fn new(engine: Arc<Engine>, is_repl: bool) -> Self {
        Self { engine, session: is_repl.then(Arc::default), mode: PhantomData }
    }

    /// Runs a request, from any async runtime. Dropping the future stops the code.
    pub async fn execute(&self, request: Request) -> Result<Execution, ExecutionError> {
        struct StopOnDrop(Stop);
        impl Drop for StopOnDrop {
            fn drop(&mut self) {
                self.0.request(signals::interrupted());
            }
        }
        let guard = StopOnDrop(Stop::default());
        let executor = Executor::<()> { engine: self.engine.clone(), session: self.session.clone(), mode: PhantomData };
        let stop = guard.0.clone();
        let finished = os::runtime().spawn_blocking(move || executor.execute_until(&request, &stop)).await;
        finished.map_err(|cause| ExecutionError::Worker(cause.to_string()))?
    }

    /// Runs a request on this thread, which must not be one that drives async tasks.
    pub fn execute_blocking(&self, request: &Request) -> Result<Execution, ExecutionError> {
        self.execute_until(request, &Stop::default())
    }

    pub(crate) fn execute_until(&self, request: &Request, stop: &Stop) -> Result<Execution, ExecutionError> {
        self.engine.run(request, self.session.as_deref().map(os::lock).as_deref_mut(), stop)
    }

    /// Exactly what this executor offers.
    pub fn granted_policy(&self) -> SandboxPolicy {
        self.engine.grants.policy()
    }

    /// A description for a model, made from what is enforced. It names variables and never shows their values.
    pub fn prompt_snippet(&self) -> String {
        self.engine.describe(self.session.is_some())
    }
}

impl ReplExecutor {
    /// Begins the session, if there is none. The first request would begin one too, and fixes its policy.
    pub fn start(&self) {
        if let Some(session) = &self.session {
            os::lock(session).get_or_insert_default();
        }
    }

    /// Discards the session.
    pub fn stop(&self) {
        self.session.iter().for_each(|session| *os::lock(session) = None);
    }

    /// Discards the session and begins a new one, which may have another policy.
    pub fn restart(&self) {
        self.stop();
        self.start();
    }

    /// Another session with the same grants, functions and workers.
    pub fn new_session(&self) -> Self {
        Self::new(self.engine.clone(), true)
    }
}
