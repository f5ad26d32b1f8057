//! Code that a model wrote, as one step of a larger task.

use serde_json::{Map, Value, json};

use super::{Attempt, Finished, Mode, Run, bridge};
use crate::{
    domain::{Code, call::Dispatched, task::Program, tool_result::ToolResult},
    driver::HeldTask,
    sandbox::Sandbox,
    tools::{Caller, Interpreter, Snippet, Toolbox},
};

pub struct StepInterpreter<'a> {
    pub held: HeldTask<'a>,
    pub sandbox: &'a Sandbox,
    pub tools: &'a Toolbox,
    /// The step's id, which becomes its program's.
    pub id: &'a str,
    /// What earlier steps stored.
    pub values: &'a Map<String, Value>,
}

impl Interpreter for StepInterpreter<'_> {
    fn run_snippet(&self, snippet: &Snippet) -> Dispatched<ToolResult> {
        bridge::run(self.sandbox, self.tools, snippet, self.id, self.held.stop)
    }

    fn run_program(&self, code: &str) -> Dispatched<ToolResult> {
        let program =
            Program { id: self.id.into(), file: "program.py".into(), source: code.into(), ..Program::default() };
        let run = Run {
            held: self.held,
            sandbox: self.sandbox,
            tools: &Toolbox {
                trusts_declarations: self.tools.harness.trusts_declarations,
                is_for_a_model: true,
                ..self.tools.for_caller(Caller::Program)
            },
            program: &program,
            mode: Mode::Step,
            stored_values: &|| Ok(self.values.clone()),
        };
        let Attempt { ending, report, .. } = run.execute();
        match ending {
            Ok(Finished { product, .. }) => {
                let details = json!({
                    "composition": report.composition, "program_state": product.program_state,
                    "checkpointed": report.checkpointed, "calls": report.calls,
                });
                Dispatched::Answered(ToolResult {
                    output_truncated: product.output_truncated,
                    ..ToolResult::text(product.output).with_details(details)
                })
            }
            // A model that heard of an error in place of an effect's result would ask for the effect again.
            Err(error) if error.withholds_effect => Dispatched::Unsent(error),
            Err(error) if matches!(error.code, Code::ProgramError | Code::LimitReached | Code::GrantNeeded) => {
                Dispatched::Answered(
                    bridge::failure(&error, &report).with_details(json!({ "composition": report.composition })),
                )
            }
            Err(error) => Dispatched::Unsent(error),
        }
    }
}
