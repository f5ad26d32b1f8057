//! `find`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{budget::Risk, call::Dispatched, tool_names::Group, tool_result::ToolResult},
    tools::{
        Spec, Toolbox,
        listing::{self, Found},
        spec::Count,
        tool::{Conduct, Refusal, Sending, Tool, View, answered},
    },
};

pub struct Find;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Arguments {
    /// A glob, such as *.py or src/**/*.rs
    pattern: String,
    /// Where to look; the whole repository by default
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// The most results to return
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<Count>,
}

impl Tool for Find {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of::<Arguments>("find", "Find files by name with a glob pattern. Ignored files are skipped.")
            .alias("glob")
            .classed(&[Group::Read, Group::Search], &[Risk::Low])
            .with_details::<FindDetails>()
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.harness.has_tool("find")
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::READS
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        answered(find(call.tools, &arguments))
    }

    fn workbench(&self) -> Option<View> {
        Some(View {
            spec: Spec::of::<WorkbenchArguments>("glob", "Find files by name with a glob pattern."),
            translate,
            render,
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct FindDetails {
    paths: Vec<String>,
    result_count: usize,
    limit_reached: bool,
}

fn find(tools: &Toolbox, arguments: &Arguments) -> Result<ToolResult, Refusal> {
    let mut found = Found::new(tools, arguments.limit, 1_000);
    for (file, name) in listing::files_matching(tools, arguments.path.as_deref().unwrap_or(""), &arguments.pattern)? {
        let path = listing::readable_name(tools, &file);
        let is_file = !file.is_symlink() || tools.workspace.resolve(&path).is_ok_and(|target| target.is_file());
        if is_file && tools.may_reveal_name(&path) && !found.add_name(name, path.into_owned()) {
            break;
        }
    }
    let details = |paths: Vec<_>, limit_reached| FindDetails { result_count: paths.len(), paths, limit_reached };
    Ok(found.into_result("paths", "No files found matching pattern", details))
}

#[derive(Deserialize, JsonSchema)]
struct WorkbenchArguments {
    /// A glob, such as **/*.py
    pattern: String,
    /// Where to look; the whole repository by default
    path: Option<String>,
}

fn translate(given: &Value) -> serde_json::Result<Value> {
    let given = WorkbenchArguments::deserialize(given)?;
    serde_json::to_value(Arguments { pattern: given.pattern, path: given.path, limit: None })
}

fn render(_: &Value, result: &ToolResult) -> Option<Vec<String>> {
    let details = FindDetails::deserialize(&result.details).ok().filter(|details| details.result_count > 0)?;
    Some(listing::with_notice(details.paths, details.limit_reached))
}
