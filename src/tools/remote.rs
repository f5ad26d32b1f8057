//! Which remote capabilities a caller may use.

use serde::Deserialize;
use serde_json::Value;

use super::{
    Caller, Toolbox,
    builtin::mcp_call,
    tool::{Refusal, not_allowed},
};
use crate::{
    config::{harness::McpGrant, servers::Server},
    domain::{
        Result,
        grant::{Grant, GrantKind},
        text,
    },
    mcp::{Catalog, Kind},
    os::stop::Watch,
};

impl Toolbox {
    pub(super) fn mcp_grants(&self) -> impl Iterator<Item = &McpGrant> {
        self.harness.mcp_grants.iter().filter(|grant| grant.read_only || self.may_write())
    }

    /// A program gets only what is listed. A model that may write gets every configured tool.
    pub(super) fn reaches_any_remote_tool(&self) -> bool {
        let is_trusted = match self.caller {
            Caller::Program => false,
            Caller::Model => !self.harness.tools.is_empty(),
            Caller::Bridge => self.harness.has_tool("mcp_call"),
        };
        is_trusted && self.may_write()
    }

    pub fn admitted_servers(&self) -> impl Iterator<Item = &Server> {
        let usable = self
            .harness
            .servers
            .values()
            .filter(|server| server.is_enabled() && (server.url.is_none() || self.harness.allow_network));
        usable.filter(|server| {
            self.reaches_any_remote_tool()
                || self.has_flag_for(&server.id)
                || self.mcp_grants().any(|grant| grant.server == server.id)
        })
    }

    /// Whether `--allow-mcp` grants anything.
    pub(super) fn has_mcp_flags(&self) -> bool {
        self.harness.servers.keys().any(|server| self.has_flag_for(server))
    }

    fn has_flag_for(&self, server: &str) -> bool {
        let is_named = self.grants.scopes(GrantKind::Mcp).any(|scope| scope.split('/').next() == Some(server));
        self.has_library() && self.may_write() && (is_named || self.grants.has_whole(GrantKind::Mcp))
    }

    /// Blocks `sq.call` of a tool that only lacks its grant. Any other refusal is the program's to catch.
    pub fn require_remote_grant(&self, server: &str, tool: &str) -> Result<()> {
        if self.admits_remote(server, tool)
            || !self.may_write()
            || !self.harness.servers.get(server).is_some_and(|declared| declared.admits(tool))
        {
            return Ok(());
        }
        self.require(Grant::of(GrantKind::Mcp, format!("{server}/{tool}")), &format!("call {server}/{tool}"))
    }

    pub fn admits_remote(&self, server: &str, name: &str) -> bool {
        self.grant_for(server, name).is_ok()
    }

    pub(super) fn grant_for(&self, server: &str, tool: &str) -> Result<McpGrant, Refusal> {
        if self.harness.servers.get(server).is_some_and(|declared| !declared.admits(tool)) {
            return Err(not_allowed(format!("`{tool}` is not among the `tools` of the MCP server `{server}`")));
        }
        let is_it = |grant: &&McpGrant| grant.server == server && grant.tool == tool;
        let is_usable = self.admitted_servers().any(|admitted| admitted.id == server);
        let is_for_all = |grant: &&McpGrant| grant.server == server && grant.tool == "*";
        let refusal = match self.mcp_grants().find(is_it).or_else(|| self.mcp_grants().find(is_for_all)) {
            Some(grant) if is_usable => return Ok(grant.clone()),
            None if is_usable
                && self.has_flag_for(server)
                && self.grants.cover(&Grant::of(GrantKind::Mcp, format!("{server}/{tool}"))) =>
            {
                return Ok(McpGrant { writes_workspace: true, ..McpGrant::default() });
            }
            // Nobody has said what it does, so it may do anything.
            None if is_usable && self.reaches_any_remote_tool() => {
                return Ok(McpGrant { writes_workspace: true, ..McpGrant::default() });
            }
            Some(_) => format!("the MCP server `{server}` is disabled, or the harness does not allow the network"),
            None if self.harness.mcp_grants.iter().any(|grant| is_it(&grant)) => {
                format!("{server}/{tool} is not read_only, and this task (role {}) may not write", self.role)
            }
            None => {
                let listed: Vec<_> =
                    self.mcp_grants().map(|grant| format!("{}/{}", grant.server, grant.tool)).collect();
                let listed: Vec<_> = listed.iter().map(String::as_str).collect();
                format!(
                    "not listed in monty.mcp_tools: {}",
                    text::unknown("MCP tool", &format!("{server}/{tool}"), &listed)
                )
            }
        };
        Err(not_allowed(refusal))
    }

    pub fn remote_catalog(&self, server: &Server, kind: Kind, watch: &Watch) -> Result<std::sync::Arc<Catalog>> {
        self.mcp.catalog(server, kind, None, watch)
    }

    /// The digest of a tool's current schema, if the server still has the tool.
    pub fn remote_schema(&self, arguments: &Value, watch: &Watch) -> Result<Option<String>> {
        let Ok(call) = mcp_call::Arguments::deserialize(arguments) else { return Ok(None) };
        let Some(server) = self.harness.servers.get(&call.server) else { return Ok(None) };
        let catalog = self.mcp.catalog(server, call.kind(), Some(&call.tool), watch)?;
        Ok(catalog.get(&call.tool).map(|found| found.digest.clone()))
    }
}
