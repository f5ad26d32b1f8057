//! A harness, with everything it inherits applied.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{
    command_agent::CommandAgent,
    document::Document,
    harness_lookup,
    harness_spec::{self, Spec},
    policy::Layer,
    servers::{self, Server},
};
pub use super::{
    harness_lookup::anchor,
    harness_spec::{Api, ApprovalProfile, HookCommand, Hooks, McpGrant, ModelPolicy, ShellSandbox},
};
use crate::domain::{
    Result,
    grant::Grants,
    limit::Limit,
    limits::{Limits, Preset},
    task::{Drift, Engine},
    text,
    tool_names::{Group, ToolName},
};

#[derive(Debug, Clone)]
pub struct Harness {
    pub name: String,
    pub inherits: Option<String>,
    /// Whether tools go by the workbench's names, such as `read_file`.
    pub is_workbench: bool,
    /// Canonical names, less what the execution policy takes away.
    pub tools: Vec<String>,
    pub programs_enabled: bool,
    pub mcp_grants: Vec<McpGrant>,
    pub servers: BTreeMap<String, Server>,
    pub limits: Limits,
    /// Whether reads and searches return everything unless asked for less.
    pub whole_results: bool,
    pub keeps_evidence: bool,
    pub drift: Drift,
    /// `None` leaves the choice to each program.
    pub engine: Option<Engine>,
    pub grants: Grants,
    pub trusts_declarations: bool,
    pub allow_shell: bool,
    pub allow_paths: Vec<PathBuf>,
    pub allow_write: bool,
    pub allow_network: bool,
    /// Whether the spec says so itself. Only then does a sandboxed shell have the network.
    pub grants_network: bool,
    pub sandbox: ShellSandbox,
    pub allow_env: Vec<String>,
    pub approval_profile: ApprovalProfile,
    /// The words with which a command may begin. With none, any command may run.
    pub allowed_commands: Vec<Vec<String>>,
    /// `None` is the usual ones.
    pub instruction_files: Option<Vec<String>>,
    pub rules: Layer,
    pub hooks: Hooks,
    pub model: ModelPolicy,
    pub journals_model_steps: bool,
    pub system_prompt: Option<String>,
    pub appended_prompt: Option<String>,
    /// The command that makes a worktree ready.
    pub setup: Option<String>,
    /// In place of our own loop.
    pub command_agent: Option<CommandAgent>,
    pub warnings: Vec<String>,
    /// Changes with any setting.
    pub digest: String,
}

impl Harness {
    /// `reference` is a name, or a path as `anchor` gives it.
    pub fn load(reference: &str, repo: &Path, known: &[ToolName]) -> Result<Self> {
        let chain = harness_lookup::chain(reference, repo)?;
        let mut merged = json!({});
        let mut warnings = Vec::new();
        for document in &chain {
            warnings.extend(harness_spec::check(document, known)?);
            let mut spec = normalized(document.value.clone());
            // A list replaces the parent's, but the agent that runs only changes what it names.
            if let Some((inherited, own)) = merged.pointer_mut("/agents/0").zip(spec.pointer_mut("/agents/0")) {
                text::merge(inherited, own.take());
                *own = inherited.take();
            }
            text::merge(&mut merged, spec);
        }
        // A mistake in the whole is reported in the last file that has a say on it.
        let source_of = |pointer: &str| {
            chain.iter().rev().find(|document| document.value.pointer(pointer).is_some()).unwrap_or(&chain[0])
        };
        let leaf = source_of("");
        let digest = text::json_digest(&merged);
        let spec: Spec = Document::of(&leaf.path, merged).typed()?;
        let config = spec.runtime.config;
        let command_agent = spec.runtime.backend.as_deref().and_then(|backend| CommandAgent::of(backend, &config));
        if command_agent.as_ref().is_some_and(|agent| agent.words.is_empty()) {
            let problem = "it needs runtime.config.command, a command line with every quote closed";
            return Err(source_of("/runtime/backend").mistake(&["runtime", "backend"], problem));
        }
        let mut execution = spec.execution_policy;
        let is_blocked = |category: &str| execution.blocked_categories.iter().any(|blocked| blocked == category);
        if is_blocked("filesystem") {
            execution.allow_read = Some(false);
            execution.allow_write = Some(false);
        }
        if is_blocked("shell") {
            execution.allow_shell = Some(false);
        }
        if is_blocked("network") {
            execution.allow_network = Some(false);
        }

        let declares_servers = !config.mcp_servers.is_empty() || !config.mcp_config.is_null();
        let mut servers = servers::resolve(repo, &config.mcp_config, config.mcp_servers, source_of("/runtime/config"))?;
        servers.values_mut().for_each(|server| server.harness = declares_servers.then(|| reference.to_owned()));
        let allow_write = execution.allow_write != Some(false);
        for (at, grant) in config.monty.mcp_tools.iter().enumerate() {
            let mistake = |key, problem: &str| {
                source_of("/runtime/config/monty/mcp_tools")
                    .mistake(&["runtime", "config", "monty", "mcp_tools", &at.to_string(), key], problem)
            };
            if !servers.contains_key(&grant.server) {
                let known: Vec<_> = servers.keys().map(String::as_str).collect();
                return Err(mistake("server", &text::unknown("server", &grant.server, &known)));
            }
            if grant.read_only && grant.writes_workspace {
                return Err(mistake("writes_workspace", "a tool that writes the workspace is not read_only"));
            }
        }

        let agent = spec.agents.into_iter().flatten().next();
        let listed = agent
            .as_ref()
            .and_then(|agent| agent.tools.clone())
            .map_or_else(|| vec!["read_only".into()], |tools| tools.0);
        let mut tools: Vec<String> = Vec::new();
        let has_no_tools =
            is_blocked("tools") || spec.flavor.as_deref().is_some_and(|flavor| flavor.replace('-', "_") == "no_tool");
        let is_switched_off = |group: &Group| match group {
            Group::Read => execution.allow_read == Some(false),
            Group::Write => !allow_write,
            Group::Shell => execution.allow_shell == Some(false) || execution.allow_read == Some(false),
            Group::Search => false,
        };
        for tool in
            listed.iter().flat_map(|name| known.iter().filter(|tool| !tool.is_library() && is_meant_by(name, tool)))
        {
            if !has_no_tools && !tool.groups.iter().any(is_switched_off) && !tools.contains(&tool.name) {
                tools.push(tool.name.clone());
            }
        }

        let mut model = spec.model_policy;
        model.primary = model.primary.or(agent.as_ref().and_then(|agent| agent.model.clone()));
        let mut overrides = harness_spec::limit_overrides(&config.monty.limits).unwrap_or_default();
        let turns = agent.as_ref().and_then(|agent| agent.max_iterations).filter(|turns| *turns > 0);
        overrides.values.extend(turns.map(|turns| (Limit::Turns, turns)));
        let is_for_programs = chain[0].value["name"] == "program";
        let file_stem = leaf.path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Self {
            name: leaf.value["name"].as_str().unwrap_or(&file_stem).to_owned(),
            inherits: spec.inherits,
            is_workbench: spec.runtime.backend.as_deref() == Some("builtin"),
            tools,
            programs_enabled: config.monty.enabled,
            mcp_grants: config.monty.mcp_tools,
            servers,
            limits: Limits::preset(Preset::Strict).overridden(&overrides),
            whole_results: config.whole_results,
            // Not settings of the built-in spec, whose digest stored evaluations are known by.
            drift: config.monty.drift.unwrap_or(if is_for_programs { Drift::Reads } else { Drift::All }),
            engine: config.engine.or((!is_for_programs).then_some(Engine::Monty)),
            grants: config.monty.grants,
            trusts_declarations: config.monty.trust_declarations,
            allow_shell: execution.allow_shell != Some(false),
            keeps_evidence: config.monty.evidence != Some(false),
            allow_paths: config.allow_paths.iter().map(|path| super::from_home(path)).collect(),
            allow_write,
            allow_network: execution.allow_network != Some(false),
            grants_network: execution.allow_network == Some(true),
            sandbox: execution.sandbox.unwrap_or(ShellSandbox::Required),
            allow_env: execution.allow_env,
            approval_profile: execution.approval_profile.unwrap_or(ApprovalProfile::Yolo),
            allowed_commands: execution.allowed_commands.iter().filter_map(|line| shlex::split(line)).collect(),
            instruction_files: spec.context.and_then(|context| context.instruction_files).map(|files| files.0),
            rules: Layer::of_harness(
                &execution.permission_rules,
                source_of("/execution_policy/permission_rules"),
                known,
            )?,
            hooks: spec.hooks,
            model,
            journals_model_steps: config.recovery.enabled,
            system_prompt: config.system_prompt.or(agent.as_ref().and_then(|agent| agent.system_prompt.clone())),
            appended_prompt: config.append_system_prompt,
            setup: config.setup,
            command_agent,
            warnings,
            digest,
        })
    }

    pub fn runtime(&self) -> &'static str {
        match self.command_agent {
            Some(_) => "command",
            None if self.is_workbench => "builtin",
            None => "pipy",
        }
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool == name)
    }
}

fn is_meant_by(listed: &str, tool: &ToolName) -> bool {
    match listed {
        "read_only" => tool.is_in(Group::Read),
        "full" => [Group::Read, Group::Write, Group::Shell].into_iter().any(|group| tool.is_in(group)),
        name => tool.is_called(name),
    }
}

/// Gives each setting one spelling, so that a spec and its parent merge.
fn normalized(mut spec: Value) -> Value {
    let mut rename = |parent: &str, alias: &str, name: &str| {
        if let Some(fields) = spec.pointer_mut(parent).and_then(Value::as_object_mut)
            && let Some(value) = fields.shift_remove(alias)
        {
            fields.insert(name.to_owned(), value);
        }
    };
    rename("", "extends", "inherits");
    rename("/runtime/config", "mcp", "mcp_servers");
    if let Some(limits) = spec.pointer_mut("/runtime/config/monty/limits").filter(|limits| limits.is_string()) {
        *limits = json!({ "preset": limits.take() });
    }
    spec
}
