//! `ls`.

use std::{fs, io, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{budget::Risk, call::Dispatched, tool_names::Group, tool_result::ToolResult},
    tools::{
        Spec, Toolbox,
        listing::{self, Found},
        paths,
        spec::Count,
        tool::{Conduct, Refusal, Sending, Tool, View, answered},
    },
};

pub struct Ls;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Arguments {
    /// Where to look; the whole repository by default
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// How many levels to list; 1 by default
    #[serde(skip_serializing_if = "Option::is_none")]
    depth: Option<Count>,
    /// The most results to return
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<Count>,
}

impl Tool for Ls {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of::<Arguments>("ls", DESCRIPTION)
            .alias("list_directory")
            .classed(&[Group::Read], &[Risk::Low])
            .with_details::<LsDetails>()
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.harness.has_tool("ls")
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::READS
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        answered(ls(call.tools, &arguments))
    }

    fn workbench(&self) -> Option<View> {
        Some(View { spec: Spec::of::<WorkbenchArguments>("list_directory", DESCRIPTION), translate, render })
    }
}

const DESCRIPTION: &str = "List the entries of a directory.";

#[derive(Serialize, Deserialize, JsonSchema)]
struct LsDetails {
    entries: Vec<LsEntry>,
    entry_count: usize,
    limit_reached: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(title = "LsEntry")]
struct LsEntry {
    name: String,
    path: String,
    #[serde(rename = "type")]
    kind: String,
}

fn ls(tools: &Toolbox, arguments: &Arguments) -> Result<ToolResult, Refusal> {
    let folder = arguments.path.as_deref().unwrap_or("");
    let depth = arguments.depth.map_or(1, |depth| depth.0);
    let mut found = Found::new(tools, arguments.limit, 500);
    list(tools, &paths::resolve(tools, folder)?, "", depth, &mut found)
        .map_err(|cause| paths::failure(folder, &cause))?;
    let details = |entries: Vec<_>, limit_reached| LsDetails { entry_count: entries.len(), entries, limit_reached };
    Ok(found.into_result("entries", "(empty directory)", details))
}

fn list(tools: &Toolbox, dir: &Path, prefix: &str, depth: usize, found: &mut Found<LsEntry>) -> io::Result<()> {
    let mut entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(|entry| (entry.file_name().to_string_lossy().to_lowercase(), entry.file_name()));
    for entry in entries {
        let file = entry.path();
        let path = listing::readable_name(tools, &file);
        if tools.workspace.is_own_state(&file) || !tools.may_reveal_name(&path) {
            continue;
        }
        let file_type = entry.file_type()?;
        let kind = if file_type.is_dir() {
            "directory"
        } else if file_type.is_symlink() {
            "symlink"
        } else {
            "file"
        };
        let name = format!("{prefix}{}", entry.file_name().display());
        let line = if file_type.is_dir() { format!("{name}/") } else { name.clone() };
        if found.has_more || !found.add_name(line.clone(), LsEntry { name, path: path.into_owned(), kind: kind.into() })
        {
            break;
        }
        if file_type.is_dir() && depth > 1 && entry.file_name() != ".git" {
            list(tools, &file, &line, depth - 1, found)?;
        }
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
struct WorkbenchArguments {
    /// Where to look; the whole repository by default
    path: Option<String>,
    /// List subdirectories too
    recursive: Option<bool>,
    /// 3 by default
    max_depth: Option<Count>,
}

fn translate(given: &Value) -> serde_json::Result<Value> {
    let given = WorkbenchArguments::deserialize(given)?;
    let depth = (given.recursive == Some(true)).then(|| given.max_depth.unwrap_or(Count(3)));
    serde_json::to_value(Arguments { path: given.path, depth, limit: None })
}

fn render(_: &Value, result: &ToolResult) -> Option<Vec<String>> {
    let details = LsDetails::deserialize(&result.details).ok()?;
    let line =
        |entry: &LsEntry| format!("{} {}", if entry.kind == "directory" { "[DIR] " } else { "[FILE]" }, entry.name);
    Some(listing::with_notice(details.entries.iter().map(line).collect(), details.limit_reached))
}
