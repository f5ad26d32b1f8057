//! `write`.

use std::fs;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    domain::{budget::Risk, call::Dispatched, tool_names::Group, tool_result::ToolResult},
    tools::{
        Spec, Toolbox, paths,
        tool::{Conduct, Refusal, Sending, Tool, View, answered},
    },
};

pub struct Write;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The file, relative to the repository
    path: String,
    /// The new contents
    content: String,
}

impl Tool for Write {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of::<Arguments>("write", DESCRIPTION).alias("write_file").classed(&[Group::Write], &[Risk::Medium])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.lets_model_write_with("write")
    }

    fn conduct(&self, tools: &Toolbox) -> Conduct {
        tools.conduct_of_writing(None)
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        Ok(tools.conduct_of_writing(Some(&arguments.path)))
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        answered(write(call.tools, &arguments))
    }

    fn workbench(&self) -> Option<View> {
        Some(View {
            spec: Spec::of::<Arguments>("write_file", DESCRIPTION),
            translate: |given| Ok(given.clone()),
            render: |_, _| None,
        })
    }
}

const DESCRIPTION: &str = "Create a file, or replace its contents.";

fn write(tools: &Toolbox, Arguments { path: typed, content }: &Arguments) -> Result<ToolResult, Refusal> {
    let path = paths::writable(tools, typed)?;
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
    written.map_err(|cause| paths::failure(typed, &cause))?;
    Ok(ToolResult::text(format!("Successfully wrote {} bytes to {typed}", content.len())))
}
