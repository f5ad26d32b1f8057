//! `mcp_search`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    domain::{budget::Risk, call::Dispatched, tool_names::Group, tool_result::ToolResult},
    mcp::Kind,
    tools::{
        Spec, Toolbox, search,
        spec::Count,
        tool::{Conduct, Sending, Tool},
    },
};

pub struct McpSearch;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Words that describe what is needed
    query: String,
    /// Only this server
    server: Option<String>,
    kind: Option<Kind>,
    /// The most results to return
    limit: Option<Count>,
}

impl Tool for McpSearch {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of::<Arguments>("mcp_search", "Find tools, resources or prompts on the MCP servers, with their schemas.")
            .classed(&[Group::Search], &[Risk::Medium])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.admitted_servers().next().is_some()
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::READS
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        let kind = arguments.kind.unwrap_or(Kind::Tool);
        let (entries, failures) = call.tools.remote_entries(kind, arguments.server.as_deref(), call.watch);
        let errors: Vec<_> =
            failures.iter().map(|(server, error)| json!({ "server": server, "error": error.message })).collect();
        let tools = search::rank(entries, &arguments.query, arguments.limit.map(|limit| limit.0));
        let found = json!({ "tools": tools, "errors": errors });
        Dispatched::Answered(ToolResult::text(found.to_string()).with_details(found))
    }
}
