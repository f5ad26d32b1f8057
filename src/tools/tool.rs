//! What every tool is, built in or added.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Spec, Toolbox, builtin::python_repl::Snippet};
use crate::{
    domain::{
        Result,
        budget::Risk,
        call::Dispatched,
        rate::Destination,
        safety::Safety,
        tool_result::{ToolErrorKind, ToolResult},
    },
    journal::Permit,
    os::stop::{Stop, Watch},
};

/// A failure that the caller sees as the call's result. It is boxed so that `?` can return one.
pub type Refusal = Box<ToolResult>;

pub trait Tool: Send + Sync + 'static {
    type Arguments: DeserializeOwned;

    fn spec(&self) -> Spec;

    fn is_offered(&self, tools: &Toolbox) -> bool;

    /// The most that any of its calls may do.
    fn conduct(&self, tools: &Toolbox) -> Conduct;

    /// What one call may do, for a tool whose calls differ.
    fn conduct_of(&self, tools: &Toolbox, _arguments: &Self::Arguments) -> Result<Conduct, Refusal> {
        Ok(self.conduct(tools))
    }

    /// For a tool whose calls differ in risk. `policy explain` asks with arguments that may not be valid.
    fn risk_of(&self, _arguments: &Value) -> Option<Risk> {
        None
    }

    /// The part of admission that looks outside. An `Err` is for a person to fix.
    fn check(&self, _tools: &Toolbox, _arguments: &Self::Arguments, _watch: &Watch) -> Result<Checked> {
        Ok(Checked::Passed { schema: None })
    }

    /// Whether the placeholders of granted secrets are filled in for it.
    fn takes_secrets(&self) -> bool {
        false
    }

    /// The host and port that those go to, for a tool that knows.
    fn destination(&self, _arguments: &Self::Arguments) -> Option<String> {
        None
    }

    fn send(&self, call: &Sending, arguments: Self::Arguments) -> Dispatched<ToolResult>;

    /// The paths of the files whose content a successful result shows.
    fn files_shown(&self, _arguments: &Self::Arguments, _result: &ToolResult) -> Vec<String> {
        Vec::new()
    }

    /// The paths that a call changes, for a tool that writes the workspace and knows where.
    fn files_changed(&self, _arguments: &Self::Arguments) -> Vec<String> {
        Vec::new()
    }

    /// How the workbench harness shows it, if that differs.
    fn workbench(&self) -> Option<View> {
        None
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Conduct {
    pub safety: Safety,
    pub writes_workspace: bool,
    /// It may cost money, and does not say how much beforehand.
    pub spends: bool,
    /// Its results stay out of the evidence folder.
    pub is_sensitive: bool,
    /// How often a failure that may pass is waited out.
    pub retries: u32,
    /// It has output to show while it runs.
    pub has_output: bool,
}

impl Conduct {
    pub const READS: Self = Self::of(Safety::Local);
    pub const WRITES: Self = Self { writes_workspace: true, ..Self::of(Safety::Once) };

    pub const fn of(safety: Safety) -> Self {
        Self { safety, writes_workspace: false, spends: false, is_sensitive: false, retries: 0, has_output: false }
    }
}

pub enum Checked {
    /// With a digest of a remote tool's schema.
    Passed {
        schema: Option<String>,
    },
    Refused(Refusal),
}

/// What a tool has to work with while it carries out a call.
pub struct Sending<'a> {
    pub tools: &'a Toolbox,
    pub permit: &'a Permit,
    pub stop: &'a Stop,
    pub watch: &'a Watch,
    /// Only a caller that is not itself code has one.
    pub interpreter: Option<&'a dyn Interpreter>,
}

/// Sends one call in its tool's place, from what only the caller holds: a request's headers, a command's pipes, a step's
/// code. The tool still admits it.
pub trait Relay: Send + Sync {
    fn send(&self, call: &Sending) -> Dispatched<ToolResult>;

    /// The texts that it sends, in which tokens are looked for.
    fn carried(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether it can be sent again without its caller noticing.
    fn can_be_repeated(&self) -> bool {
        false
    }

    fn destination(&self) -> Option<Destination> {
        None
    }

    /// Whether it may cost money.
    fn spends(&self) -> bool {
        false
    }
}

/// Runs code that calls tools itself, which takes the layers above this one.
pub trait Interpreter {
    fn run_program(&self, code: &str) -> Dispatched<ToolResult>;
    fn run_snippet(&self, snippet: &Snippet) -> Dispatched<ToolResult>;
}

/// A tool under the workbench's name, with its parameters and its way of writing results.
pub struct View {
    pub spec: Spec,
    /// The tool's own arguments, from valid ones of the view.
    pub translate: fn(&Value) -> serde_json::Result<Value>,
    /// The lines of a successful result, given the tool's own arguments. `None` leaves it as it is.
    pub render: fn(&Value, &ToolResult) -> Option<Vec<String>>,
}

/// A tool in a catalog, where all take their arguments as JSON.
pub struct Listed {
    pub spec: Spec,
    pub workbench: Option<View>,
    pub tool: Box<dyn Tool<Arguments = Value>>,
}

impl Listed {
    pub fn new(tool: impl Tool) -> Self {
        Self { spec: tool.spec(), workbench: tool.workbench(), tool: Box::new(Parsing(tool)) }
    }
}

struct Parsing<T>(T);

fn parse<T: DeserializeOwned>(arguments: &Value) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(arguments).map_err(|cause| bad_arguments(cause.to_string()))
}

impl<T: Tool> Tool for Parsing<T> {
    type Arguments = Value;

    fn spec(&self) -> Spec {
        self.0.spec()
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        self.0.is_offered(tools)
    }

    fn conduct(&self, tools: &Toolbox) -> Conduct {
        self.0.conduct(tools)
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Value) -> Result<Conduct, Refusal> {
        self.0.conduct_of(tools, &parse(arguments)?)
    }

    fn risk_of(&self, arguments: &Value) -> Option<Risk> {
        self.0.risk_of(arguments)
    }

    fn check(&self, tools: &Toolbox, arguments: &Value, watch: &Watch) -> Result<Checked> {
        match parse(arguments) {
            Ok(arguments) => self.0.check(tools, &arguments, watch),
            Err(refusal) => Ok(Checked::Refused(refusal)),
        }
    }

    fn takes_secrets(&self) -> bool {
        self.0.takes_secrets()
    }

    fn destination(&self, arguments: &Value) -> Option<String> {
        self.0.destination(&parse(arguments).ok()?)
    }

    fn files_shown(&self, arguments: &Value, result: &ToolResult) -> Vec<String> {
        parse(arguments).map_or(Vec::new(), |arguments| self.0.files_shown(&arguments, result))
    }

    fn files_changed(&self, arguments: &Value) -> Vec<String> {
        parse(arguments).map_or(Vec::new(), |arguments| self.0.files_changed(&arguments))
    }

    fn send(&self, call: &Sending, arguments: Value) -> Dispatched<ToolResult> {
        match parse(&arguments) {
            Ok(arguments) => self.0.send(call, arguments),
            Err(refusal) => Dispatched::Answered(*refusal),
        }
    }
}

/// For a tool whose outcome is always known.
pub fn answered(outcome: Result<ToolResult, Refusal>) -> Dispatched<ToolResult> {
    Dispatched::Answered(outcome.unwrap_or_else(|failure| *failure))
}

pub fn not_allowed(message: impl Into<String>) -> Refusal {
    ToolResult::failure(ToolErrorKind::NotAllowed, message).into()
}

pub fn bad_arguments(message: impl Into<String>) -> Refusal {
    ToolResult::failure(ToolErrorKind::BadArguments, message).into()
}
