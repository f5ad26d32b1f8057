//! `mcp_call`.

use crate::mcp::Catalog;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    domain::{Code, Error, Result, RunRemedy, call::Dispatched, safety::Safety, text, tool_result::ToolResult},
    mcp::{Kind, Request},
    os::stop::Watch,
    tools::{
        Spec, Toolbox,
        tool::{Checked, Conduct, Refusal, Sending, Tool, bad_arguments},
    },
};

pub struct McpCall;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The server's id
    pub server: String,
    /// The tool's name, the resource's URI or the prompt's name
    pub tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
    kind: Option<Kind>,
}

impl Tool for McpCall {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        let description = "Call a tool, read a resource or render a prompt on an MCP server.";
        let mut spec = Spec::of::<Arguments>("mcp_call", description).alias("mcp_execute");
        // A policy also sees the remote tool's own arguments.
        spec.names.arguments = None;
        spec
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.admitted_servers().next().is_some()
    }

    fn conduct(&self, tools: &Toolbox) -> Conduct {
        let replay_safe = !tools.reaches_any_remote_tool()
            && tools.mcp_grants().all(|grant| grant.replay_safe)
            && !tools.has_mcp_flags();
        Conduct { spends: true, ..Conduct::of(Safety::declared(replay_safe)) }
    }

    fn takes_secrets(&self) -> bool {
        true
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        let request = Request {
            kind: arguments.kind(),
            name: &arguments.tool,
            arguments: &arguments.arguments,
            idempotency_key: call.permit.key(),
        };
        call.tools.mcp.call(&call.tools.harness.servers[&arguments.server], &request, call.watch)
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        let grant = tools.grant_for(&arguments.server, &arguments.tool)?;
        Ok(Conduct {
            safety: Safety::declared(grant.replay_safe),
            writes_workspace: grant.writes_workspace,
            spends: true,
            is_sensitive: grant.sensitive,
            retries: 0,
            has_output: false,
        })
    }

    /// Validates the call against the server's current schema.
    fn check(&self, tools: &Toolbox, arguments: &Arguments, watch: &Watch) -> Result<Checked> {
        if tools.caps_spend {
            let message =
                "an MCP call's spend is unknown, so it cannot be reserved under the order's cost or token cap";
            return Err(Error::new(Code::BudgetExhausted, message).remedy(RunRemedy::LiftSpendCapsForMcp));
        }
        let Arguments { server, tool, .. } = arguments;
        let kind = arguments.kind();
        // A resource may come from a template, which no listing names.
        if kind == Kind::Resource {
            return Ok(Checked::Passed { schema: None });
        }
        let declared = &tools.harness.servers[server];
        let judge = || tools.mcp.catalog(declared, kind, Some(tool), watch).map(|catalog| arguments.fit(&catalog));
        let mut verdict = judge()?;
        if verdict.is_err() {
            tools.mcp.forget_catalogs(declared);
            verdict = judge()?;
        }
        let problem = match verdict {
            Ok(digest) => return Ok(Checked::Passed { schema: Some(digest) }),
            Err(problem) => problem,
        };
        Ok(Checked::Refused(bad_arguments(format!("{server}/{tool}: {problem}"))))
    }
}

impl Arguments {
    /// The digest of the schema that they fit, or what is wrong with them.
    fn fit(&self, catalog: &Catalog) -> Result<String, String> {
        let names = || catalog.keys().map(String::as_str).collect::<Vec<_>>();
        let found = catalog.get(&self.tool).ok_or_else(|| text::unknown(self.kind().name(), &self.tool, &names()))?;
        // Nobody here can mend a server's schema, so the server judges for itself.
        if found.schema.is_valid() {
            found.schema.check(&self.arguments.clone().into())?;
        }
        Ok(found.digest.clone())
    }

    pub fn kind(&self) -> Kind {
        self.kind.unwrap_or(Kind::Tool)
    }
}
