use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    cli::{
        Context, Exit,
        arguments::Setting,
        output::{one_line, table},
    },
    config::servers::Server,
    domain::{Cause, Code, Result},
    mcp::{Capability, Kind},
    os::stop::Watch,
    tools::Toolbox,
};

/// Start each configured server, and show its tools, which of them programs may call, or why it does not start
#[derive(Args)]
pub struct Tools {
    #[command(flatten)]
    setting: Setting,
}

impl Tools {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let tools = self.setting.toolbox(context)?;
        tools
            .harness
            .servers
            .values()
            .filter(|server| is_usable(&tools, server))
            .for_each(|server| tools.mcp.connect_in_background(server));
        let servers: Vec<_> =
            tools.harness.servers.values().map(|server| ServerView::of(context, &tools, server)).collect();
        context.show(&json!({ "harness": tools.harness.name, "servers": servers }), || match servers.is_empty() {
            true => {
                "No MCP servers. Declare them in .superqode/mcp.json, or in a harness's runtime.config.mcp_servers."
                    .into()
            }
            false => servers.iter().map(ServerView::describe).collect::<Vec<_>>().join("\n"),
        })
    }
}

fn is_usable(tools: &Toolbox, server: &Server) -> bool {
    server.is_enabled() && (server.url.is_none() || tools.harness.allow_network)
}

#[derive(Serialize)]
struct ServerView {
    id: String,
    target: String,
    status: &'static str,
    tools: Vec<ToolView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    admitted_but_absent: Option<Vec<String>>,
    #[serde(flatten)]
    problem: Option<Problem>,
}

#[derive(Serialize)]
struct Problem {
    error: String,
    error_code: Code,
    hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Option<String>>,
}

#[derive(Serialize)]
struct ToolView {
    name: String,
    description: String,
    parameters: Value,
    admitted: bool,
    read_only: Option<bool>,
    replay_safe: Option<bool>,
}

impl ServerView {
    fn of(context: &Context, tools: &Toolbox, server: &Server) -> Self {
        let grants = || tools.harness.mcp_grants.iter().filter(|grant| grant.server == server.id);
        let tool = |(name, found): (&String, &Capability)| {
            let grant = grants().find(|grant| grant.tool == *name).or_else(|| grants().find(|grant| grant.tool == "*"));
            ToolView {
                name: name.clone(),
                description: found.description.clone(),
                parameters: found.schema.json.clone(),
                admitted: tools.admits_remote(&server.id, name),
                read_only: grant.map(|grant| grant.read_only),
                replay_safe: grant.map(|grant| grant.replay_safe),
            }
        };
        let mut view = Self {
            id: server.id.clone(),
            target: server.target(),
            status: "disabled",
            tools: Vec::new(),
            admitted_but_absent: None,
            problem: None,
        };
        if !is_usable(tools, server) {
            return view;
        }
        match tools.remote_catalog(server, Kind::Tool, &Watch::default()) {
            Ok(catalog) => {
                view.status = "connected";
                view.tools = catalog.iter().map(tool).collect();
                let absent = grants().filter(|grant| grant.tool != "*" && !catalog.contains_key(&grant.tool));
                view.admitted_but_absent = Some(absent.map(|grant| grant.tool.clone()).collect());
            }
            Err(error) => {
                let scope = if let Some(Cause::Login { scope }) = error.cause() { Some(scope.clone()) } else { None };
                view.status = error.standing().name();
                view.problem =
                    Some(Problem { hint: context.hint(&error), error_code: error.code, error: error.message, scope });
            }
        }
        view
    }

    fn describe(&self) -> String {
        let row = |tool: &ToolView| {
            let access = if tool.read_only == Some(true) { "read-only" } else { "writes" };
            let safety = if tool.replay_safe == Some(true) { "replay-safe" } else { "not replay-safe" };
            let admitted = if tool.admitted { format!("{access}, {safety}") } else { "no".into() };
            [tool.name.clone(), admitted, one_line(&tool.description, 70)]
        };
        let absent = self
            .admitted_but_absent
            .iter()
            .flatten()
            .map(|name| [name.clone(), "yes".into(), "(not among the server's tools)".into()]);
        let problem = self
            .problem
            .as_ref()
            .map_or(String::new(), |problem| format!("{}\n{}\n", problem.error, problem.hint.as_deref().unwrap_or("")));
        let rows = self.tools.iter().map(row).chain(absent);
        format!(
            "{} ({}): {}\n{}",
            self.id,
            self.target,
            self.status,
            table(["TOOL", "ADMITTED", "DESCRIPTION"], rows, &problem)
        )
    }
}
