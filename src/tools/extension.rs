//! Tools and hooks that a program adds when it embeds `sq`.

use serde_json::Value;

use super::{
    Hook, Spec, Toolbox,
    foreign::{BoxError, guarded},
    tool::{self, Conduct, Listed, Sending},
};
use crate::domain::{call::Dispatched, safety::Safety, tool_result::ToolResult};

/// A tool that programs and models can call, under the same journal, hooks and policy as the built-in ones.
pub trait Tool: Send + Sync {
    /// The name that callers use. A policy names the tool as `ext/NAME`.
    fn name(&self) -> &str;
    /// What it does, for models and for `tool_search`.
    fn description(&self) -> &str;
    /// The JSON Schema of its arguments, which are validated before `call`.
    fn parameters(&self) -> Value;
    /// Whether evidence-only roles may use it.
    fn read_only(&self) -> bool {
        false
    }
    /// Whether a call may be made again when nobody knows how the first one ended.
    fn replay_safe(&self) -> bool {
        false
    }
    /// `Ok` is a known outcome, successful or not. `Err` means that the outcome is unknown.
    fn call(&self, arguments: &Value) -> Result<ToolResult, BoxError>;
}

#[derive(Default)]
pub struct Extensions {
    pub(super) tools: Vec<Listed>,
    pub hooks: Vec<Box<dyn Hook>>,
}

impl Extensions {
    pub fn add_tool(&mut self, tool: Box<dyn Tool>) {
        self.tools.push(Listed::new(Added(tool)));
    }
}

struct Added(Box<dyn Tool>);

impl tool::Tool for Added {
    type Arguments = Value;

    fn spec(&self) -> Spec {
        Spec::with_schema(self.0.name(), self.0.description(), self.0.parameters())
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        self.0.read_only() || tools.may_write()
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct { spends: true, ..Conduct::of(Safety::declared(self.0.replay_safe())) }
    }

    fn send(&self, _: &Sending, arguments: Value) -> Dispatched<ToolResult> {
        guarded(|| self.0.call(&arguments))
            .map_or_else(|cause| Dispatched::Unknown(cause.to_string()), Dispatched::Answered)
    }
}
