//! `edit`.

use crate::tools::text_file::{self, TextFile};
use std::fs;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{budget::Risk, call::Dispatched, text, tool_names::Group, tool_result::ToolResult},
    tools::{
        Spec, Toolbox, paths,
        tool::{Conduct, Refusal, Sending, Tool, View, answered, bad_arguments},
    },
};

pub struct Edit;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Arguments {
    /// The file, relative to the repository
    path: String,
    #[schemars(length(min = 1))]
    edits: Vec<Replacement>,
}

impl Tool for Edit {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of::<Arguments>("edit", "Replace pieces of text in a file.")
            .alias("edit_file")
            .classed(&[Group::Write], &[Risk::Medium])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.lets_model_write_with("edit")
    }

    fn conduct(&self, tools: &Toolbox) -> Conduct {
        tools.conduct_of_writing(None)
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        Ok(tools.conduct_of_writing(Some(&arguments.path)))
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        answered(edit(call.tools, &arguments))
    }

    fn workbench(&self) -> Option<View> {
        Some(View { spec: Spec::of::<WorkbenchArguments>("edit_file", "Replace text in a file."), translate, render })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Replacement {
    /// Text that occurs exactly once
    old_text: String,
    /// What replaces it
    new_text: String,
    /// Replace every occurrence
    #[serde(default)]
    all: bool,
}

#[derive(Serialize, Deserialize)]
struct EditDetails {
    replaced: usize,
    first_changed_line: Option<usize>,
}

/// Every edit is looked up in the original, and either all are made or none.
fn edit(tools: &Toolbox, Arguments { path: typed, edits }: &Arguments) -> Result<ToolResult, Refusal> {
    let path = paths::writable(tools, typed)?;
    let original = TextFile::decode(fs::read(&path).map_err(|cause| paths::failure(typed, &cause))?);
    let mut splices = Vec::new();
    for edit in edits {
        let old = text_file::plain(&edit.old_text);
        let places: Vec<_> =
            if old.is_empty() { Vec::new() } else { original.text.match_indices(&old).map(|(at, _)| at).collect() };
        if places.is_empty() || (places.len() > 1 && !edit.all) {
            let shown = text::abbreviate(&old, 80);
            let times = places.len();
            return Err(bad_arguments(format!(
                "the text {shown:?} occurs {times} times in {typed}, and must occur once"
            )));
        }
        splices.extend(places.into_iter().map(|at| (at..at + old.len(), text_file::plain(&edit.new_text))));
    }
    splices.sort_by_key(|(place, _)| place.start);
    let edited = original.spliced(&splices).map_err(|problem| bad_arguments(format!("{typed}: {problem}")))?;
    fs::write(&path, edited).map_err(|cause| paths::failure(typed, &cause))?;
    let first_changed_line = splices.first().map(|(place, _)| original.text[..place.start].matches('\n').count() + 1);
    let details = EditDetails { replaced: splices.len(), first_changed_line };
    let plural = if edits.len() == 1 { "" } else { "s" };
    let output = format!("Successfully applied {} edit{plural} to {typed}", edits.len());
    Ok(ToolResult::text(output).with_details(text::to_value(&details)))
}

#[derive(Deserialize, JsonSchema)]
struct WorkbenchArguments {
    /// The file, relative to the repository
    path: String,
    /// Text that occurs exactly once
    old_text: String,
    /// What replaces it
    new_text: String,
    /// Replace every occurrence
    replace_all: Option<bool>,
}

fn translate(given: &Value) -> serde_json::Result<Value> {
    let given = WorkbenchArguments::deserialize(given)?;
    let edit = Replacement { old_text: given.old_text, new_text: given.new_text, all: given.replace_all == Some(true) };
    serde_json::to_value(Arguments { path: given.path, edits: vec![edit] })
}

fn render(arguments: &Value, result: &ToolResult) -> Option<Vec<String>> {
    let path = Arguments::deserialize(arguments).ok()?.path;
    let replaced = EditDetails::deserialize(&result.details).ok()?.replaced;
    Some(vec![format!("Replaced {replaced} occurrence(s) in {path}")])
}
