//! Policy layers and their rules. A rule that could never match is an error, not a silent gap.

use std::{collections::BTreeMap, path::Path};
use unicode_normalization::UnicodeNormalization;

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;
use serde_json::Value;

use super::document::{Document, Strings};
use crate::{
    domain::{
        Result,
        budget::Risk,
        named_enum, text,
        tool_names::{Group, ToolName},
    },
    os,
};

named_enum! {
    /// In rising order of precedence.
    Action { Allow = "allow", Ask = "ask", Deny = "deny" }
}

named_enum! {
    Phase { ToolCall = "tool_call", ToolResult = "tool_result" }
}

/// What a `tool_result` rule sees besides the call's arguments.
pub const RESULT_FIELDS: [&str; 3] = ["success", "output", "output_length"];
const RUNTIMES: [&str; 2] = ["pipy", "builtin"];

#[derive(Debug, Clone, Default)]
pub struct Layer {
    /// Of the document that it was read from.
    pub digest: String,
    pub name: String,
    pub defaults: BTreeMap<Phase, Action>,
    pub rules: Vec<Rule>,
}

/// Every list that is not empty must have a match.
#[derive(Debug, Clone)]
pub struct Rule {
    pub id: String,
    pub action: Action,
    pub phases: Vec<Phase>,
    pub tools: Vec<GlobMatcher>,
    pub groups: Vec<Group>,
    pub hosts: Vec<GlobMatcher>,
    pub risks: Vec<Risk>,
    pub providers: Vec<GlobMatcher>,
    pub runtimes: Vec<GlobMatcher>,
    pub arguments: Vec<(String, Vec<GlobMatcher>)>,
    pub message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    version: Option<u64>,
    defaults: BTreeMap<String, Action>,
    rules: Vec<RuleSpec>,
    guardrails: BTreeMap<String, Value>,
    credentials: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RuleSpec {
    id: Option<String>,
    action: Option<Action>,
    #[serde(alias = "phase")]
    phases: Option<Strings>,
    #[serde(alias = "tool")]
    tools: Option<Strings>,
    tool_groups: Option<Strings>,
    #[serde(alias = "host")]
    hosts: Option<Strings>,
    #[serde(alias = "risk")]
    risks: Option<Strings>,
    #[serde(alias = "provider")]
    providers: Option<Strings>,
    #[serde(alias = "runtime")]
    runtimes: Option<Strings>,
    #[serde(alias = "argument_patterns")]
    arguments: BTreeMap<String, Strings>,
    message: Option<String>,
}

/// A rule as a harness writes it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PermissionRule {
    pub tool: Option<String>,
    pub pattern: Option<String>,
    pub argument: Option<String>,
    pub action: Action,
}

/// The organization's layer, the project's, the harness's, and the order's.
pub fn layers(repo: &Path, harness: &Layer, governance: Option<&Value>, known: &[ToolName]) -> Result<Vec<Layer>> {
    let organization = os::env("SUPERQODE_ORG_POLICY").map(|path| ("organization", path.into()));
    let project =
        super::settings_dirs(repo).into_iter().map(|dir| dir.join("policy.yaml")).filter(|file| file.exists());
    let mut layers = Vec::new();
    for (name, file) in organization.into_iter().chain(project.map(|file| ("project", file))) {
        layers.push(Layer::parse(name, &read(&file)?, known)?);
    }
    layers.push(harness.clone());
    if let Some(governance) = governance {
        layers.push(Layer::parse("order", &Document::of("the order's policy", governance.clone()), known)?);
    }
    layers.retain(|layer| !layer.rules.is_empty() || !layer.defaults.is_empty());
    Ok(layers)
}

pub fn read(file: &Path) -> Result<Document> {
    let mut document = Document::read(file)?;
    document.keep_spelling(|at| matches!(at, ["rules", _, "id"] | ["rules", _, "arguments" | "argument_patterns", ..]));
    Ok(document)
}

impl Layer {
    pub fn parse(name: &str, document: &Document, known: &[ToolName]) -> Result<Self> {
        let file: File = document.typed()?;
        if file.version.is_some_and(|version| version != 1) {
            return Err(document.mistake(&["version"], "the only version is 1"));
        }
        for (key, settings) in [("guardrails", &file.guardrails), ("credentials", &file.credentials)] {
            if !settings.is_empty() {
                return Err(document.mistake(&[key], "sq does not enforce this; remove it"));
            }
        }
        let mut layer = Self { name: name.to_owned(), digest: text::json_digest(&document.value), ..Self::default() };
        for (phase, action) in file.defaults {
            match parse_phase(&phase) {
                Ok(Phase::ToolResult) if action == Action::Ask => {
                    return Err(document.mistake(&["defaults", &phase], ASK_TOO_LATE));
                }
                Ok(phase) => drop(layer.defaults.insert(phase, action)),
                Err(_) if action == Action::Allow && UNENFORCED_PHASES.contains(&phase.as_str()) => {}
                Err(problem) => return Err(document.mistake(&["defaults", &phase], &problem)),
            }
        }
        for (at, spec) in file.rules.into_iter().enumerate() {
            layer.rules.push(
                compile(spec, at, known).map_err(|problem| document.mistake(&["rules", &at.to_string()], &problem))?,
            );
        }
        Ok(layer)
    }

    pub fn of_harness(rules: &[PermissionRule], spec: &Document, known: &[ToolName]) -> Result<Self> {
        let convert = |(at, rule): (usize, &PermissionRule)| {
            let one = |text: &String| Strings(vec![text.clone()]);
            let name = rule.argument.clone().filter(|name| !name.is_empty()).unwrap_or("*".into());
            let arguments = rule
                .pattern
                .iter()
                .filter(|pattern| *pattern != "*")
                .map(|pattern| (name.clone(), one(pattern)))
                .collect();
            compile(
                RuleSpec {
                    action: Some(rule.action),
                    tools: rule.tool.as_ref().map(one),
                    arguments,
                    ..RuleSpec::default()
                },
                at,
                known,
            )
            .map_err(|problem| spec.mistake(&["execution_policy", "permission_rules", &at.to_string()], &problem))
        };
        Ok(Self {
            name: "harness".into(),
            digest: text::json_digest(&spec.value),
            rules: rules.iter().enumerate().map(convert).collect::<Result<_>>()?,
            ..Self::default()
        })
    }
}

const UNENFORCED_PHASES: [&str; 3] = ["request", "response", "promotion"];
const ASK_TOO_LATE: &str = "`ask` applies before a call, so only to the phase tool_call";

fn parse_phase(name: &str) -> Result<Phase, String> {
    if UNENFORCED_PHASES.contains(&name) {
        return Err(format!("sq does not enforce the phase `{name}`, only tool_call and tool_result"));
    }
    name.parse()
}

fn parse_group(name: &str) -> Result<Group, String> {
    let known: Vec<_> = Group::ALL.iter().map(|group| group.name()).collect();
    name.parse().map_err(|_| format!("this rule could never match: {}", text::unknown("tool group", name, &known)))
}

fn globs(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<GlobMatcher>, String> {
    let compile = |pattern: &str| GlobBuilder::new(pattern).build().map(|glob| glob.compile_matcher());
    patterns.into_iter().map(|pattern| compile(pattern.as_ref()).map_err(|cause| cause.to_string())).collect()
}

fn require_one_path(pattern: &str) -> Result<(), String> {
    let slip = match pattern {
        _ if pattern.contains(", ") => "is several patterns in one; write a list, such as [\"*.env\", \"secrets/\"]",
        _ if pattern.trim() != pattern => "begins or ends with a space",
        _ if pattern.starts_with(['“', '‘', '„']) => "is in typographic quotes; use plain ones",
        _ => return Ok(()),
    };
    Err(format!("the path `{pattern}` {slip}"))
}

fn compile(spec: RuleSpec, at: usize, known: &[ToolName]) -> Result<Rule, String> {
    let list = |key: &str, given: Option<Strings>| match given {
        Some(Strings(items)) if items.is_empty() => Err(format!("the empty list `{key}` could never match")),
        given => Ok(given.unwrap_or_default().0),
    };
    let mut arguments = Vec::new();
    for (name, patterns) in spec.arguments {
        let patterns = list(&name, Some(patterns))?;
        let mut spellings = patterns.clone();
        let paths = if name == "path" || name == "*" { patterns.as_slice() } else { &[] };
        for pattern in paths {
            if name == "path" {
                require_one_path(pattern)?;
            }
            // Paths are matched in their plain form. As in .gitignore, a leading slash can mean the repository's root.
            let plain = pattern.trim_start_matches("./").trim_end_matches('/');
            let from_root = if spec.action == Some(Action::Allow) { None } else { plain.strip_prefix('/') };
            for spelling in [plain].into_iter().chain(from_root) {
                spellings.extend([spelling.nfc().collect::<String>(), spelling.nfd().collect(), spelling.to_owned()]);
            }
        }
        let compiled = globs(spellings)?;
        arguments.push((name, compiled));
    }
    let hosts = list("hosts", spec.hosts)?.into_iter().map(|host| host.to_lowercase());
    let phases: Vec<_> =
        list("phases", spec.phases)?.iter().map(|phase| parse_phase(phase)).collect::<Result<_, _>>()?;
    let rule = Rule {
        id: spec.id.unwrap_or_else(|| format!("rule-{}", at + 1)),
        action: spec.action.unwrap_or(Action::Deny),
        phases: if phases.is_empty() { vec![Phase::ToolCall] } else { phases },
        tools: globs(list("tools", spec.tools)?)?,
        groups: list("tool_groups", spec.tool_groups)?
            .iter()
            .map(|name| parse_group(name))
            .collect::<Result<_, _>>()?,
        hosts: globs(hosts.flat_map(|host| [host.trim_start_matches("*.").to_owned(), host]))?,
        risks: list("risks", spec.risks)?.iter().map(|risk| risk.parse()).collect::<Result<_, _>>()?,
        providers: globs(list("providers", spec.providers)?)?,
        runtimes: globs(list("runtimes", spec.runtimes)?)?,
        arguments,
        message: spec.message,
    };
    require_matchable(&rule, known).map(|()| rule)
}

fn require_matchable(rule: &Rule, known: &[ToolName]) -> Result<(), String> {
    let never = |why: String| Err(format!("this rule could never match: {why}"));
    if rule.action == Action::Ask && rule.phases.contains(&Phase::ToolResult) {
        return Err(ASK_TOO_LATE.into());
    }
    // `server/tool` names a remote tool, and `ext/name` one that an embedding program added.
    let names_tool = |glob: &GlobMatcher, tool: &ToolName| {
        glob.is_match(&tool.name)
            || glob.is_match(&tool.alias)
            || (tool.name == "mcp_call" && glob.glob().glob().contains('/'))
    };
    if let Some(glob) = rule.tools.iter().find(|glob| !known.iter().any(|tool| names_tool(glob, tool))) {
        let names: Vec<_> = known.iter().map(|tool| tool.name.as_str()).collect();
        return never(format!(
            "{} (an MCP tool is written SERVER/TOOL)",
            text::unknown("tool", glob.glob().glob(), &names)
        ));
    }
    if let Some(glob) = rule.runtimes.iter().find(|glob| !RUNTIMES.iter().any(|name| glob.is_match(name))) {
        return never(text::unknown("runtime", glob.glob().glob(), &RUNTIMES));
    }
    let tools: Vec<_> = known
        .iter()
        .filter(|tool| rule.tools.is_empty() || rule.tools.iter().any(|glob| names_tool(glob, tool)))
        .filter(|tool| rule.groups.is_empty() || rule.groups.iter().any(|group| tool.is_in(*group)))
        .filter(|tool| rule.risks.is_empty() || rule.risks.iter().any(|risk| tool.risks.contains(risk)))
        .filter(|tool| rule.hosts.is_empty() || tool.arguments.is_none())
        .collect();
    if tools.is_empty() {
        return never("no tool has all of its names, groups, risks and hosts".into());
    }
    let Some(known) = tools.iter().map(|tool| tool.arguments.clone()).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    let of_result = if rule.phases.contains(&Phase::ToolResult) { &RESULT_FIELDS[..] } else { &[] };
    let known: Vec<_> = known.iter().flatten().map(String::as_str).chain(of_result.iter().copied()).collect();
    match rule.arguments.iter().find(|(name, _)| name != "*" && !known.contains(&name.as_str())) {
        Some((name, _)) => never(text::unknown("argument", name, &known)),
        None => Ok(()),
    }
}
