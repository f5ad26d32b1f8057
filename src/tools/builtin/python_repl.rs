//! `python_repl`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    domain::{call::Dispatched, tool_result::ToolResult},
    tools::{
        Caller, Spec, Toolbox,
        spec::Count,
        tool::{Conduct, Sending, Tool, answered, not_allowed},
    },
};

pub struct PythonRepl;

#[derive(Deserialize, JsonSchema)]
pub struct Snippet {
    /// Python source; its last expression is the result
    pub code: String,
    /// Check types before running
    #[serde(default)]
    pub type_check: bool,
    /// 2 by default, 30 at most
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub max_duration_secs: Option<f64>,
    /// Bytes; 32 MiB by default, from 1 MiB to 128 MiB
    pub max_memory: Option<Count>,
}

impl Tool for PythonRepl {
    type Arguments = Snippet;

    fn spec(&self) -> Spec {
        // Its description depends on the limits and the other tools, so it is written when the tool is offered.
        Spec::of::<Snippet>("python_repl", "")
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.caller == Caller::Model && tools.harness.has_tool("python_repl")
    }

    fn conduct(&self, tools: &Toolbox) -> Conduct {
        // A snippet's own calls are not kept, so it is as unsafe as any of them.
        if tools.for_caller(Caller::Bridge).has_effects() { Conduct::WRITES } else { Conduct::READS }
    }

    fn send(&self, call: &Sending, arguments: Snippet) -> Dispatched<ToolResult> {
        match call.interpreter {
            Some(interpreter) => interpreter.run_snippet(&arguments),
            None => answered(Err(not_allowed("code cannot run more code"))),
        }
    }
}
