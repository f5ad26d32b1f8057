//! `python_program`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    domain::{call::Dispatched, tool_result::ToolResult},
    tools::{
        Caller, Spec, Toolbox,
        tool::{Conduct, Sending, Tool, answered, not_allowed},
    },
};

pub struct PythonProgram;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Python source; its last expression is the result
    code: String,
}

impl Tool for PythonProgram {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        // Its description depends on the limits and the other tools, so it is written when the tool is offered.
        Spec::of::<Arguments>("python_program", "")
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.caller == Caller::Model && tools.harness.programs_enabled
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        // A program's own calls are journaled one by one.
        Conduct::READS
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        match call.interpreter {
            Some(interpreter) => interpreter.run_program(&arguments.code),
            None => answered(Err(not_allowed("code cannot run more code"))),
        }
    }
}
