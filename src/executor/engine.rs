//! Running one request in the sandbox, and describing that sandbox.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Execution, ExecutionError, HostFunction, Request, Status, functions,
    grants::{self, Grants},
};
use crate::{
    domain::{
        Code, Error, Result, Time,
        raise::{Answer, Raise},
        task::Program,
        text,
    },
    os::{self, stop::Stop},
    program::{
        choice,
        source::{Bundle, Dialect, survey::Survey},
    },
    sandbox::{self, Halt, Host, HostCall, Position, Sandbox, Session, Settings, Start, values},
};

/// For the code, the input, the output, and a host function's arguments.
pub const LARGEST_VALUE: usize = 32 << 20;

pub struct Engine {
    pub sandbox: Sandbox,
    pub grants: Grants,
    pub functions: Vec<Arc<dyn HostFunction>>,
    pub memory: usize,
    pub function_timeout: Duration,
}

/// A REPL between two requests. Both fields are empty before the first.
#[derive(Default)]
pub struct State {
    /// A digest of the access that the session began with.
    pub access: String,
    pub interpreter: Vec<u8>,
}

impl Engine {
    pub fn run(
        &self,
        request: &Request,
        session: Option<&mut Option<State>>,
        stop: &Stop,
    ) -> Result<Execution, ExecutionError> {
        let began = Instant::now();
        let stop = stop.child();
        let grants = self.grants.narrowed(request.policy.as_ref().unwrap_or(&self.grants.policy()))?;
        if request.code.len() > LARGEST_VALUE
            || request
                .input
                .as_ref()
                .is_some_and(|input| text::is_too_deep(input) || text::json_size(input) > LARGEST_VALUE)
        {
            let problem = format!(
                "the code and the input may each have {LARGEST_VALUE} bytes, and the input {} levels",
                text::MAX_DEPTH
            );
            return Err(ExecutionError::InvalidRequest(problem));
        }
        let state = session.map(Option::get_or_insert_default);
        let access = text::sha256(format!("{:?}", (&grants.mounts, &grants.environment, grants.clock)));
        let earlier = state.as_deref().filter(|state| !state.interpreter.is_empty());
        if earlier.is_some_and(|earlier| earlier.access != access) {
            let problem =
                "the session began with another policy (mounts, variables or clock); restart it to change that";
            return Err(ExecutionError::UnsupportedPolicy(problem.into()));
        }
        let settings = Settings {
            file: "main.py".into(),
            memory: self.memory,
            compute: None,
            printed: grants.max_stream_bytes,
            seed: None,
            on_print: None,
        };
        let mut session =
            self.sandbox.session(settings, &stop).map_err(|error| ExecutionError::Worker(error.message))?;
        if let Some(earlier) = earlier {
            let unloadable =
                |halt| ExecutionError::Worker(format!("the session cannot be loaded ({halt:?}); restart it"));
            session.restore(earlier.interpreter.clone()).map_err(unloadable)?;
        }
        let inputs = request
            .input
            .clone()
            .or(earlier.is_none().then_some(serde_json::Value::Null))
            .map(|input| ("input", input));
        let program = Program { file: "main.py".into(), source: request.code.clone(), ..Program::default() };
        let mut bundle = Bundle::of(&program, Dialect::Snippet);
        let start = Start::Code {
            prelude: bundle.prelude.take(),
            source: bundle.main(),
            inputs: inputs.into_iter().collect(),
            mounts: grants.open_mounts()?,
            cwd: None,
        };
        stop.after(
            grants.timeout,
            Error::new(Code::LimitReached, format!("TimeoutError: the code ran for over {:?}", grants.timeout)),
        );
        let mut ended = choice::require_no_differences(&Survey::of_snippet(&program).differences)
            .map_err(Halt::Host)
            .and_then(|()| session.run(start, &mut GrantedHost { engine: self, grants: &grants, stop: &stop }));
        let printed = std::mem::take(&mut session.printed);
        // After a timeout or an overrun the interpreter is gone, and the session stays as it was before the request.
        if matches!(ended, Ok(_) | Err(Halt::Raised(_))) {
            match state.map(|state| session.snapshot().map(|interpreter| *state = State { access, interpreter })) {
                Some(Err(halt)) => ended = Err(halt),
                _ => session.finish(),
            }
        }
        let converted = ended.map(|object| values::ToJson::within(LARGEST_VALUE).convert(object.as_ref(), "value"));
        let (status, output, complaint) = match converted {
            Ok(Ok(output)) => (Status::Success, Some(output), String::new()),
            Ok(Err(refusal)) => (Status::Failed, None, format!("ValueError: the code ran, but {refusal}")),
            Err(Halt::Raised(raised)) => (Status::Failed, None, bundle.in_own_files(&raised).to_string()),
            Err(Halt::OutOfMemory) => {
                (Status::Failed, None, format!("MemoryError: the code needed over {} bytes of memory", self.memory))
            }
            Err(Halt::Crashed(cause)) => (Status::Failed, None, format!("the interpreter crashed: {cause}")),
            Err(Halt::Host(error)) if error.code != Code::LimitReached => (Status::Failed, None, error.message),
            Err(Halt::Host(error)) => (Status::Timeout, None, error.message),
            Err(Halt::OutOfCompute) => (Status::Timeout, None, "TimeoutError".into()),
        };
        let mut stderr = printed.stderr.text + &complaint;
        Ok(Execution {
            status,
            output: output.unwrap_or_default(),
            stdout_truncated: printed.stdout.truncated,
            stderr_truncated: text::cut(&mut stderr, grants.max_stream_bytes) | printed.stderr.truncated,
            stdout: printed.stdout.text,
            stderr,
            duration_ms: began.elapsed().as_millis() as u64,
        })
    }

    pub fn describe(&self, is_repl: bool) -> String {
        let Grants { mounts, environment, clock, timeout, max_stream_bytes } = &self.grants;
        let listed = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
        let files = mounts.iter().map(|(path, (_, access))| format!("{path} ({})", grants::describe(*access)));
        let persistence = match is_repl {
            true => "Variables and functions persist from one call to the next.",
            false => "Each call starts in a new interpreter, and nothing persists.",
        };
        let exchange = "The variable `input` holds the call's input. \
                        The last expression comes back as `output`, and printed text as `stdout`.";
        let memory = self.memory >> 20;
        let mut lines = vec![
            format!("Runs a sandboxed subset of Python, with these modules: {}.", sandbox::MODULES.join(", ")),
            sandbox::MISSING_SYNTAX.into(),
            persistence.into(),
            format!("Files, through pathlib: {}. Any other path raises OSError.", listed(files.collect())),
            format!("Environment variables: {}.", listed(environment.keys().cloned().collect())),
            format!("The clock is {}.", if *clock { "available" } else { "not available: reading it raises OSError" }),
            "There is no network, and there are no subprocesses.".into(),
            exchange.into(),
            format!("Limits: {timeout:?}, {memory} MiB of memory, {max_stream_bytes} bytes for each stream."),
        ];
        if !self.functions.is_empty() {
            let stub = |function: &Arc<dyn HostFunction>| {
                format!(
                    "def {}{}:\n    \"\"\"{}\"\"\"\n",
                    function.name(),
                    function.signature().unwrap_or("(*args, **kwargs)"),
                    function.description()
                )
            };
            lines.push(format!(
                "Host functions, called without await:\n```python\n{}```",
                self.functions.iter().map(stub).collect::<String>()
            ));
        }
        lines.join("\n")
    }
}

struct GrantedHost<'a> {
    engine: &'a Engine,
    grants: &'a Grants,
    stop: &'a Stop,
}

impl Host for GrantedHost<'_> {
    fn functions(&self) -> Vec<&str> {
        self.engine.functions.iter().map(|function| function.name()).collect()
    }

    fn call(&mut self, _: &mut Session, call: HostCall) -> Result<Answer> {
        let function = self.engine.functions.iter().find(|function| function.name() == call.name);
        let began = Instant::now();
        let answer = match (function, call.to_json(LARGEST_VALUE)) {
            (Some(function), Ok((args, kwargs))) => {
                functions::call(function.clone(), args, kwargs, self.engine.function_timeout)
                    .map_err(|(kind, message)| Raise::new(kind, message))
            }
            (_, Err(refusal)) => Err(Raise::value_error(format!("{}(): {refusal}", call.name))),
            (None, _) => Err(Raise::new("NameError", call.name)),
        };
        self.stop.postpone(began.elapsed());
        Ok(answer.and_then(|value| {
            if text::is_too_deep(&value) {
                Err(Raise::value_error("the result is nested too deeply"))
            } else {
                Ok(value)
            }
        }))
    }

    fn clock(&mut self) -> Result<Option<Time>> {
        Ok(self.grants.clock.then(os::now))
    }

    fn entropy(&mut self, bytes: usize) -> Result<String> {
        Ok(os::random_hex(bytes))
    }

    fn sleep(&mut self, _: &mut Session, duration: Duration, _: Position) -> Result<()> {
        self.stop.sleep(duration)
    }

    fn environment(&mut self, name: Option<&str>) -> Result<BTreeMap<String, String>> {
        let mut variables = self.grants.environment.clone();
        variables.retain(|granted, _| name.is_none_or(|name| name == granted));
        Ok(variables)
    }
}
