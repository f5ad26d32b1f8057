//! `python_repl`: a snippet that is not kept, with the host's tools if the user has turned them on.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Attempt, Mode, Run, RunReport, check};
use crate::{
    domain::{
        Cause, Code, Error,
        call::Dispatched,
        limit::Limit,
        limits::{Limits, Preset},
        task::Program,
        text,
        tool_result::{ToolErrorKind, ToolResult},
    },
    driver::Scratch,
    os::{self, stop::Stop},
    program::source::Dialect,
    sandbox::Sandbox,
    tools::{Caller, Snippet, Toolbox},
};

const MIB: u64 = 1 << 20;
const OUTPUT_CHARACTERS: usize = 20_000;

pub fn is_enabled() -> bool {
    os::env("SUPERQODE_RLM_TOOLS").is_some_and(|value| matches!(value.to_lowercase().as_str(), "1" | "true" | "on"))
}

pub fn toolbox(tools: &Toolbox) -> Toolbox {
    let limits = Limits::preset(Preset::Strict)
        .with(Limit::Text, 64_000)
        .with(Limit::Payload, 256_000)
        .with(Limit::ComputeSeconds, 30);
    Toolbox { limits, ..tools.for_caller(Caller::Bridge) }
}

/// `id` becomes the parent of the snippet's calls.
pub fn run(sandbox: &Sandbox, tools: &Toolbox, snippet: &Snippet, id: &str, stop: &Stop) -> Dispatched<ToolResult> {
    let mut tools = toolbox(tools);
    tools.limits = tools
        .limits
        .with(Limit::Memory, snippet.max_memory.map_or(32 * MIB, |bytes| bytes.0 as u64).clamp(MIB, 128 * MIB));
    let program =
        Program { id: id.into(), file: "snippet.py".into(), source: snippet.code.clone(), ..Program::default() };
    if snippet.type_check {
        let stubs = if is_enabled() { super::stubs::OF_BRIDGE } else { "" };
        let findings: Vec<_> = check::check(&program, Dialect::Snippet, stubs, &tools.grants)
            .findings
            .iter()
            .map(|finding| finding.show(&program.file))
            .collect();
        if !findings.is_empty() {
            return Dispatched::Answered(ToolResult::failure(ToolErrorKind::Failed, findings.join("\n")));
        }
    }
    let scratch = match Scratch::empty() {
        Ok(scratch) => scratch,
        Err(error) => return Dispatched::Unsent(error),
    };
    let own_stop = stop.child();
    let seconds = snippet.max_duration_secs.unwrap_or(2.0).min(30.0);
    own_stop.after(
        Duration::from_secs_f64(seconds),
        Error::new(Code::LimitReached, format!("TimeoutError: the snippet ran for over {seconds} s")),
    );
    let mode = Mode::Bridge { has_functions: is_enabled() };
    let held = scratch.held(&own_stop);
    let Attempt { ending, report, .. } =
        Run { held, sandbox, tools: &tools, program: &program, mode, stored_values: &|| Ok(Map::new()) }.execute();
    let result = match ending {
        Ok(finished) => ToolResult::text(text::abbreviate(&finished.product.output, OUTPUT_CHARACTERS)),
        Err(error) if error.code == Code::UnknownOutcome || error.withholds_effect => {
            return Dispatched::Unknown(error.message);
        }
        Err(error) => failure(&error, &report),
    };
    let details = if is_enabled() { json!({ "composition": report.composition }) } else { Value::Null };
    Dispatched::Answered(result.with_details(details))
}

/// A program's error as its author sees it: what it printed, then the traceback. Flags are no use to a model.
pub fn failure(error: &Error, report: &RunReport) -> ToolResult {
    let cause = match error.cause() {
        Some(Cause::Exception { traceback }) => traceback,
        Some(Cause::Limit { exceeded, .. }) => exceeded,
        _ => &error.message,
    };
    let printed = text::abbreviate(&report.stdout, OUTPUT_CHARACTERS);
    ToolResult::failure(ToolErrorKind::Failed, format!("{printed}{cause}"))
}
