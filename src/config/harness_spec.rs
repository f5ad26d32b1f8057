//! The keys of a harness file, and the checks that one file can pass on its own.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    backends,
    document::{Document, Mistakes, Strings},
    policy::PermissionRule,
    servers,
};
use crate::domain::{
    Result,
    grant::Grants,
    limit::Limit,
    limits::{LimitOverrides, LimitSetting},
    named_enum,
    task::{Drift, Engine},
    text,
    tool_names::ToolName,
};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    pub name: Option<String>,
    #[serde(alias = "extends")]
    pub inherits: Option<String>,
    pub flavor: Option<String>,
    pub runtime: Runtime,
    pub model_policy: ModelPolicy,
    pub execution_policy: ExecutionPolicy,
    pub agents: Option<Vec<Agent>>,
    pub hooks: Hooks,
    #[serde(rename = "version")]
    _version: Value,
    #[serde(rename = "description")]
    _description: Value,
    #[serde(rename = "tags")]
    _tags: Value,
    #[serde(rename = "metadata")]
    _metadata: Value,
    workflow: Value,
    recursion: Value,
    remote_harness: Value,
    pub context: Option<ContextPolicy>,
    checks: Value,
    observability: Value,
    tool_discovery: Value,
    optimization: Value,
    systemone: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContextPolicy {
    pub instruction_files: Option<Strings>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runtime {
    pub backend: Option<String>,
    fallback_backends: Value,
    pub config: RuntimeConfig,
}

/// SuperQode allows any key here, so an unknown one is a warning unless it looks like a slip.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RuntimeConfig {
    pub monty: Monty,
    #[serde(alias = "mcp")]
    pub mcp_servers: Map<String, Value>,
    pub mcp_config: Value,
    pub allow_paths: Vec<PathBuf>,
    pub whole_results: bool,
    pub engine: Option<Engine>,
    pub recovery: Recovery,
    pub system_prompt: Option<String>,
    pub append_system_prompt: Option<String>,
    pub setup: Option<String>,
    /// These three are for an agent that is a command.
    pub command: Option<Strings>,
    pub credentials: Vec<String>,
    pub replay_safe: bool,
}

const RUNTIME_CONFIG_KEYS: [&str; 14] = [
    "setup",
    "command",
    "credentials",
    "replay_safe",
    "monty",
    "engine",
    "mcp_servers",
    "mcp",
    "mcp_config",
    "allow_paths",
    "whole_results",
    "recovery",
    "system_prompt",
    "append_system_prompt",
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recovery {
    pub enabled: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Monty {
    pub enabled: bool,
    pub mcp_tools: Vec<McpGrant>,
    pub limits: Value,
    pub evidence: Option<bool>,
    pub drift: Option<Drift>,
    pub grants: Grants,
    /// Whether `replay_safe=True` and `idempotent=True` count in a program that a model wrote.
    pub trust_declarations: bool,
}

/// A remote capability that programs may use, as the host declares it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpGrant {
    pub server: String,
    pub tool: String,
    pub read_only: bool,
    #[serde(default)]
    pub replay_safe: bool,
    #[serde(default)]
    pub writes_workspace: bool,
    /// Keeps its results out of the evidence folder.
    #[serde(default)]
    pub sensitive: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelPolicy {
    pub primary: Option<String>,
    pub temperature: Option<f64>,
    pub config: ModelConfig,
    fallbacks: Value,
    profile: Value,
    /// In tokens.
    pub context_window: Option<u64>,
    /// An effort, such as `low` or `high`.
    #[serde(deserialize_with = "effort")]
    pub reasoning: Option<String>,
    local_hardware: Value,
    tool_call_format: Value,
    pack: Value,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ModelConfig {
    pub max_tokens: Option<u64>,
    pub timeout: Option<u32>,
    pub vision: Option<bool>,
    /// US dollars for a million tokens.
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
    pub seed: Option<i64>,
    pub top_p: Option<f64>,
    pub stop: Option<Strings>,
    /// Laid over each request's body.
    pub extra_body: Map<String, Value>,
    /// For a server that does not speak its provider's usual one.
    pub api: Option<Api>,
    pub stream: Option<bool>,
    /// For how long a request that the server turns away is tried again.
    pub retry_seconds: Option<u32>,
}

named_enum! {
    Api { Chat = "chat", Responses = "responses", Messages = "messages" }
}

/// Any value has always loaded here.
fn effort<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Bool(true) => Some("medium".into()),
        Value::Bool(false) => Some("none".into()),
        Value::String(effort) if effort == "off" => Some("none".into()),
        Value::String(effort) => Some(effort),
        Value::Object(fields) => fields.get("effort").and_then(Value::as_str).map(str::to_owned),
        _ => None,
    })
}

const MODEL_CONFIG_KEYS: [&str; 12] = [
    "max_tokens",
    "timeout",
    "vision",
    "input_price",
    "output_price",
    "seed",
    "top_p",
    "stop",
    "extra_body",
    "api",
    "stream",
    "retry_seconds",
];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExecutionPolicy {
    pub sandbox: Option<ShellSandbox>,
    pub approval_profile: Option<ApprovalProfile>,
    pub allow_read: Option<bool>,
    pub allow_write: Option<bool>,
    pub allow_shell: Option<bool>,
    pub allow_network: Option<bool>,
    /// The variables that the sandbox passes on.
    pub allow_env: Vec<String>,
    pub allowed_commands: Vec<String>,
    pub blocked_categories: Vec<String>,
    pub permission_rules: Vec<PermissionRule>,
    config: Map<String, Value>,
}

/// Whether what a model wrote runs in the sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum ShellSandbox {
    #[serde(rename = "none")]
    Off,
    #[serde(rename = "local", alias = "required")]
    Required,
    /// As `Required`. There is no container.
    #[serde(rename = "docker")]
    Docker,
}

/// What becomes of a write or a command that no rule of a policy matches.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalProfile {
    Deny,
    #[serde(alias = "careful")]
    Ask,
    /// Asks, unless the call can change only a worktree.
    Balanced,
    #[serde(alias = "none", alias = "auto", alias = "never")]
    Yolo,
}

/// The `blocked_categories` that stand for one of our switches.
pub const KNOWN_CATEGORIES: [&str; 4] = ["tools", "filesystem", "shell", "network"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    #[serde(default, rename = "id")]
    _id: String,
    #[serde(default, rename = "role")]
    _role: Value,
    pub model: Option<String>,
    pub system_prompt: Option<String>,
    pub tools: Option<Strings>,
    pub max_iterations: Option<u64>,
    skills: Option<Value>,
    delegates_to: Option<Value>,
    output_schema: Option<Value>,
    config: Option<Value>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    pub tool_call: Vec<HookCommand>,
    pub tool_result: Vec<HookCommand>,
    /// SuperQode's hooks, which are Python functions.
    rules: Vec<Value>,
    enabled: Option<bool>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HookCommand {
    pub command: String,
    #[serde(default)]
    pub args: Strings,
    pub timeout: Option<u32>,
}

/// Checks one file, and returns a warning for each key that is accepted but has no effect.
pub fn check(document: &Document, tools: &[ToolName]) -> Result<Vec<String>> {
    let mut mistakes = Mistakes::default();
    let spec: Spec = document.salvage(&[], &mut mistakes).unwrap_or_default();
    let model = &spec.model_policy;
    let execution = &spec.execution_policy;
    if let Err((key, problem)) = limit_overrides(&spec.runtime.config.monty.limits) {
        let place: Vec<_> = ["runtime", "config", "monty", "limits"].into_iter().chain(key).collect();
        mistakes.add(document.mistake(&place, &problem));
    }
    for key in ["mcp_servers", "mcp"] {
        if let Err(mistake) = servers::check(document, &["runtime", "config", key]) {
            mistakes.add(mistake);
        }
    }
    let grants_more = "sq does not enforce this, and to ignore it would grant more than the spec says; remove it";
    if !execution.config.is_empty() {
        mistakes.add(document.mistake(&["execution_policy", "config"], grants_more));
    }
    if !spec.hooks.rules.is_empty() && spec.hooks.enabled != Some(false) {
        mistakes.add(document.mistake(&["hooks", "rules"], grants_more));
    }
    for (at, command) in execution.allowed_commands.iter().enumerate() {
        if shlex::split(command).is_none_or(|words| words.is_empty()) {
            let place = ["execution_policy", "allowed_commands", &at.to_string()];
            mistakes.add(document.mistake(&place, "it is empty, or a quote is not closed"));
        }
    }
    let backends: Vec<_> = ["pipy", "builtin"].into_iter().chain(backends::names()).collect();
    if let Some(backend) = spec.runtime.backend.as_deref().filter(|backend| !backends.contains(backend)) {
        mistakes.add(document.mistake(&["runtime", "backend"], &text::unknown("backend", backend, &backends)));
    }

    let mut ignored: Vec<String> = [
        ("workflow", &spec.workflow),
        ("recursion", &spec.recursion),
        ("remote_harness", &spec.remote_harness),
        ("checks", &spec.checks),
        ("observability", &spec.observability),
        ("tool_discovery", &spec.tool_discovery),
        ("optimization", &spec.optimization),
        ("systemone", &spec.systemone),
        ("runtime.fallback_backends", &spec.runtime.fallback_backends),
        ("model_policy.fallbacks", &model.fallbacks),
        ("model_policy.profile", &model.profile),
        ("model_policy.local_hardware", &model.local_hardware),
        ("model_policy.tool_call_format", &model.tool_call_format),
        ("model_policy.pack", &model.pack),
    ]
    .into_iter()
    .filter(|(_, value)| !value.is_null())
    .map(|(key, _)| key.to_owned())
    .collect();
    let context_keys = document.value["context"].as_object().into_iter().flat_map(Map::keys);
    ignored.extend(context_keys.filter(|key| *key != "instruction_files").map(|key| format!("context.{key}")));
    let categories = execution.blocked_categories.iter().filter(|name| !KNOWN_CATEGORIES.contains(&name.as_str()));
    ignored.extend(categories.map(|name| format!("the blocked category {name}")));
    for (section, known) in [("runtime", &RUNTIME_CONFIG_KEYS[..]), ("model_policy", &MODEL_CONFIG_KEYS[..])] {
        let keys = document.value[section]["config"].as_object().into_iter().flat_map(Map::keys);
        for key in keys.filter(|key| !known.contains(&key.as_str())) {
            // Any short word is near a short name.
            if known.iter().any(|name| name.len() > 5 && strsim::damerau_levenshtein(key, name) <= 2) {
                mistakes.add(document.mistake(&[section, "config", key], &text::unknown("key", key, known)));
            }
            ignored.push(format!("{section}.config.{key}"));
        }
    }
    for (at, agent) in spec.agents.iter().flatten().enumerate() {
        ignored.extend(ignored_in_agent(document, at, agent, tools, &mut mistakes));
    }
    mistakes.into_result()?;
    let mut warnings = Vec::new();
    if !ignored.is_empty() {
        warnings.push(format!("sq does not act on {}", ignored.join(", ")));
    }
    if execution.sandbox == Some(ShellSandbox::Docker) {
        warnings.push(
            "`sandbox: docker` starts no container; a model's shell runs in sq's own sandbox, or not at all".into(),
        );
    }
    Ok(warnings.iter().map(|warning| format!("{}: {warning}", document.path.display())).collect())
}

fn ignored_in_agent(
    document: &Document,
    at: usize,
    agent: &Agent,
    tools: &[ToolName],
    mistakes: &mut Mistakes,
) -> Vec<String> {
    if at > 0 {
        return vec![format!("agents.{at} (only the first agent runs)")];
    }
    let keys = [
        ("skills", &agent.skills),
        ("delegates_to", &agent.delegates_to),
        ("output_schema", &agent.output_schema),
        ("config", &agent.config),
    ];
    let mut ignored: Vec<_> =
        keys.iter().filter(|(_, value)| value.is_some()).map(|(key, _)| format!("agents.0.{key}")).collect();
    let known: Vec<_> =
        tools.iter().flat_map(|tool| [tool.name.as_str(), &tool.alias]).chain(["full", "read_only"]).collect();
    for tool in agent.tools.iter().flat_map(|tools| &tools.0).filter(|tool| !known.contains(&tool.as_str())) {
        if known.iter().any(|name| strsim::damerau_levenshtein(tool, name) <= 1) {
            mistakes.add(document.mistake(&["agents", "0", "tools"], &text::unknown("tool", tool, &known)));
        }
        ignored.push(format!("the tool {tool}"));
    }
    ignored
}

/// Reads `strict`, `large`, or a map of limits with an optional `preset`. An error names its key.
pub fn limit_overrides(limits: &Value) -> Result<LimitOverrides, (Option<&str>, String)> {
    let spelled = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let Value::Object(settings) = limits else {
        let preset =
            (!limits.is_null()).then(|| spelled(limits).parse()).transpose().map_err(|problem| (None, problem))?;
        return Ok(LimitOverrides { preset, values: BTreeMap::<Limit, u64>::new() });
    };
    let mut overrides = LimitOverrides::default();
    for (key, value) in settings {
        let at_key = |problem| (Some(key.as_str()), problem);
        if key == "preset" {
            overrides.preset = Some(spelled(value).parse().map_err(at_key)?);
        } else {
            let LimitSetting(limit, value) = format!("{key}={}", spelled(value)).parse().map_err(at_key)?;
            overrides.values.insert(limit, value);
        }
    }
    Ok(overrides)
}
