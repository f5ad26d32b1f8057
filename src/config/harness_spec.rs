//! The keys of a harness file, and the checks that one file can pass on its own.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    document::{Document, Strings},
    policy::PermissionRule,
    servers,
};
use crate::domain::{
    Result,
    grant::Grants,
    limit::Limit,
    limits::{LimitOverrides, LimitSetting},
    task::Drift,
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
    #[serde(rename = "metadata")]
    _metadata: Value,
    workflow: Value,
    recursion: Value,
    remote_harness: Value,
    context: Value,
    checks: Value,
    observability: Value,
    tool_discovery: Value,
    optimization: Value,
    systemone: Value,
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
    pub recovery: Recovery,
    pub system_prompt: Option<String>,
    pub append_system_prompt: Option<String>,
}

const RUNTIME_CONFIG_KEYS: [&str; 9] = [
    "monty",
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
    context_window: Value,
    reasoning: Value,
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
}

const MODEL_CONFIG_KEYS: [&str; 5] = ["max_tokens", "timeout", "vision", "input_price", "output_price"];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExecutionPolicy {
    sandbox: Option<String>,
    approval_profile: Option<String>,
    pub allow_read: Option<bool>,
    pub allow_write: Option<bool>,
    pub allow_shell: Option<bool>,
    pub allow_network: Option<bool>,
    allowed_commands: Vec<String>,
    blocked_categories: Vec<String>,
    pub permission_rules: Vec<PermissionRule>,
    config: Map<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    #[serde(rename = "id")]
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
    let spec: Spec = document.typed()?;
    let (config, model, execution) = (&spec.runtime.config, &spec.model_policy, &spec.execution_policy);
    limit_overrides(&config.monty.limits).map_err(|(key, problem)| {
        document.mistake(&["runtime", "config", "monty", "limits"].into_iter().chain(key).collect::<Vec<_>>(), &problem)
    })?;
    for key in ["mcp_servers", "mcp"] {
        servers::check(document, &["runtime", "config", key])?;
    }

    let grants_more = |at: &[&str]| {
        Err(document
            .mistake(at, "sq does not enforce this, and to ignore it would grant more than the spec says; remove it"))
    };
    let is_other =
        |setting: &Option<String>, known: &[&str]| setting.as_deref().is_some_and(|value| !known.contains(&value));
    for (unenforced, key) in [
        (is_other(&execution.sandbox, &["local", "none"]), "sandbox"),
        (is_other(&execution.approval_profile, &["yolo", "auto", "never", "none"]), "approval_profile"),
        (!execution.allowed_commands.is_empty() && execution.allow_shell != Some(false), "allowed_commands"),
        (!execution.blocked_categories.is_empty(), "blocked_categories"),
        (!execution.config.is_empty(), "config"),
    ] {
        if unenforced {
            return grants_more(&["execution_policy", key]);
        }
    }
    if !spec.hooks.rules.is_empty() && spec.hooks.enabled != Some(false) {
        return grants_more(&["hooks", "rules"]);
    }
    if is_other(&spec.runtime.backend, &["pipy", "builtin"]) {
        let backend = spec.runtime.backend.as_deref().unwrap_or_default();
        return Err(document.mistake(&["runtime", "backend"], &text::unknown("backend", backend, &["pipy", "builtin"])));
    }

    let mut ignored: Vec<String> = [
        ("workflow", &spec.workflow),
        ("recursion", &spec.recursion),
        ("remote_harness", &spec.remote_harness),
        ("context", &spec.context),
        ("checks", &spec.checks),
        ("observability", &spec.observability),
        ("tool_discovery", &spec.tool_discovery),
        ("optimization", &spec.optimization),
        ("systemone", &spec.systemone),
        ("runtime.fallback_backends", &spec.runtime.fallback_backends),
        ("model_policy.fallbacks", &model.fallbacks),
        ("model_policy.profile", &model.profile),
        ("model_policy.context_window", &model.context_window),
        ("model_policy.reasoning", &model.reasoning),
        ("model_policy.local_hardware", &model.local_hardware),
        ("model_policy.tool_call_format", &model.tool_call_format),
        ("model_policy.pack", &model.pack),
    ]
    .into_iter()
    .filter(|(_, value)| !value.is_null())
    .map(|(key, _)| key.to_owned())
    .collect();
    for (section, known) in [("runtime", &RUNTIME_CONFIG_KEYS[..]), ("model_policy", &MODEL_CONFIG_KEYS[..])] {
        let keys = document.value[section]["config"].as_object().into_iter().flat_map(Map::keys);
        for key in keys.filter(|key| !known.contains(&key.as_str())) {
            if known.iter().any(|name| strsim::damerau_levenshtein(key, name) <= 2) {
                return Err(document.mistake(&[section, "config", key], &text::unknown("key", key, known)));
            }
            ignored.push(format!("{section}.config.{key}"));
        }
    }
    for (at, agent) in spec.agents.iter().flatten().enumerate() {
        ignored.extend(ignored_in_agent(document, at, agent, tools)?);
    }
    let warn = |keys: String| format!("{}: sq does not act on {keys}", document.path.display());
    Ok((!ignored.is_empty()).then(|| warn(ignored.join(", "))).into_iter().collect())
}

fn ignored_in_agent(document: &Document, at: usize, agent: &Agent, tools: &[ToolName]) -> Result<Vec<String>> {
    if at > 0 {
        return Ok(vec![format!("agents.{at} (only the first agent runs)")]);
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
            return Err(document.mistake(&["agents", "0", "tools"], &text::unknown("tool", tool, &known)));
        }
        ignored.push(format!("the tool {tool}"));
    }
    Ok(ignored)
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
