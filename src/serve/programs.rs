//! `python_program`, a durable run, and `python_repl`, a snippet over the workbench's tools.

use crate::journal::Failures;
use std::sync::Mutex;

use serde_json::{Map, Value, json};

use super::{Answer, hints::hint, object_schema};
use crate::{
    domain::{
        Code, Error, McpRemedy, Result,
        job::Consent,
        order::Amendment,
        schema::Schema,
        task::Program,
        text,
        tool_result::{ToolErrorKind, ToolResult},
    },
    driver::{Driver, Purpose, Scratch, tool_request},
    os::{self, stop::Stop},
    program::{StepInterpreter, description},
    sandbox::{self, Sandbox},
    tools::{Caller, Toolbox},
    views::{FailureView, RunView},
    worker::{
        Observer, Runner,
        standalone::{ProgramRun, Request},
    },
};

type NewRunner = Box<dyn Fn() -> Result<Runner> + Send + Sync>;

pub struct ProgramTools {
    tools: Toolbox,
    /// As typed, and as `anchor` gives it.
    harness: (String, String),
    sandbox: Sandbox,
    schema: Schema,
    /// The store is not opened until a program needs it.
    new_runner: NewRunner,
    amendment: Amendment,
    idle: Mutex<Vec<Runner>>,
}

impl ProgramTools {
    pub fn new(tools: Toolbox, harness: (String, String), new_runner: NewRunner, amendment: Amendment) -> Result<Self> {
        let properties = json!({
            "code": { "type": "string", "description": "Python source; its last expression is the result" },
            "input": { "description": "Any JSON value, bound to the variable `input`" },
            "id": { "type": "string", "minLength": 1, "description": "A name for this run. The same id continues the run, or returns its result" },
            "reuse": { "type": "boolean", "description": "With the id of a run that failed: run corrected code without repeating that run's effects" },
        });
        Ok(Self {
            tools,
            harness,
            sandbox: Sandbox::of_current_binary()?,
            schema: Schema::new(object_schema(properties, &["code"])),
            new_runner,
            amendment,
            idle: Mutex::default(),
        })
    }

    pub(super) fn declarations(&self) -> Vec<Value> {
        let declare = |name: &str, description: String, schema: &Value| json!({ "name": name, "description": description, "inputSchema": schema });
        let program = self.tools.harness.programs_enabled.then(|| {
            declare(
                "python_program",
                description::of_served_program(&self.tools, self.amendment.engine),
                &self.schema.json,
            )
        });
        let repl = self.tools.for_caller(Caller::Model).spec("python_repl").map(|spec| {
            let description = format!("{}\n{}", description::of_repl(&self.tools), sandbox::MISSING_SYNTAX);
            declare("python_repl", description, &spec.schema.json)
        });
        program.into_iter().chain(repl).collect()
    }

    pub(super) fn run_program(&self, arguments: &Value, stop: &Stop) -> Answer {
        let reused = os::lock(&self.idle).pop();
        let ran = reused.map_or_else(&self.new_runner, Ok).and_then(|runner| {
            let ran = self.run_with(&runner, arguments, stop);
            os::lock(&self.idle).push(runner);
            ran
        });
        let is_error = !ran.as_ref().is_ok_and(|run| run.ending.is_ok());
        let mut structured = match &ran {
            Ok(run) => text::to_value(&RunView::of(run, hint)),
            Err(error) => text::to_value(&FailureView::new(error, hint(error))),
        };
        // A model needs the result, and has `work_order_id` for the rest.
        structured.as_object_mut().into_iter().for_each(|fields| fields.retain(|name, _| name != "program_state"));
        let mut brief = structured.clone();
        brief
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|name, _| !["composition", "usage", "output"].contains(&name.as_str())));
        Answer { text: brief.to_string(), structured, is_error }
    }

    fn run_with(&self, runner: &Runner, arguments: &Value, stop: &Stop) -> Result<ProgramRun> {
        let invalid = |problem| Error::new(Code::InvalidInput, problem).remedy(McpRemedy::CorrectToolArguments);
        self.schema.check(arguments).map_err(invalid)?;
        if text::is_too_deep(&arguments["input"]) {
            return Err(invalid(format!("the input is nested more than {} levels deep", text::MAX_DEPTH)));
        }
        let source = arguments["code"].as_str().unwrap_or_default();
        let request = Request {
            program: Program {
                id: Program::DEFAULT_ID.into(),
                file: "program.py".into(),
                source: source.into(),
                input: arguments["input"].clone(),
                ..Program::default()
            },
            repo: self.tools.workspace.root().to_owned(),
            harness: self.harness.clone(),
            id: arguments["id"].as_str().map(str::to_owned),
            scope: None,
            amendment: self.amendment.clone(),
            is_written_by_model: true,
            failures: Failures::Keep,
            has_default_store: false,
            own_files: Vec::new(),
            consent: if arguments["reuse"] == true { Consent::Reuse } else { Consent::None },
        };
        let chosen = runner.begin(&request).map_err(|error| match error.code {
            Code::EffectsCommitted => error.instead(McpRemedy::CallAgainWithReuse),
            _ => error,
        })?;
        let run = chosen.run(runner, Some(&request.program), Observer::quiet(stop));
        if run.ending.is_ok() {
            runner.store.mark_delivered(&chosen.order_id)?;
        }
        Ok(run)
    }

    /// The snippet itself is a tool call, so hooks and policy see it too.
    pub(super) fn run_snippet(&self, arguments: &Value, id: &str, stop: &Stop) -> Answer {
        let run = || -> Result<ToolResult> {
            let scratch = Scratch::empty()?;
            let tools = crate::agent::toolbox(&self.tools);
            let mut driver = Driver::open(scratch.held(stop), &tools, "serve".into(), Purpose::Step)?;
            let ticket = driver.start(tool_request("python_repl", arguments.clone()), None)?;
            let interpreter = StepInterpreter {
                held: scratch.held(stop),
                sandbox: &self.sandbox,
                tools: &self.tools,
                id,
                values: &Map::new(),
            };
            driver.call_tool(ticket, Some(&interpreter))?.result.read()
        };
        let result = run().unwrap_or_else(|error| ToolResult::failure(ToolErrorKind::Failed, error.message));
        let structured = json!({ "success": result.success, "output": result.output, "error": result.error, "metadata": result.details });
        Answer {
            text: if result.success { result.output } else { result.error_message().to_owned() },
            structured,
            is_error: !result.success,
        }
    }
}
