//! Deciding on a call or a result by the rules of every layer.

use std::path::Path;

use globset::GlobMatcher;
use serde::Serialize;
use serde_json::Value;

use super::catalog;
use crate::{
    config::policy::{Action, Layer, Phase, Rule},
    domain::{budget::Risk, tool_names::Group, tool_result::ToolResult},
    workspace::{self, Workspace},
};

#[derive(Clone)]
pub struct Policy {
    pub layers: Vec<Layer>,
    pub provider: String,
    pub runtime: &'static str,
}

pub struct Question<'a> {
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub phase: Phase,
    pub result: Option<&'a ToolResult>,
}

#[derive(Debug, Serialize)]
pub struct Decision {
    pub action: Action,
    pub reason: String,
    pub matched: Vec<Matched>,
}

#[derive(Debug, Serialize)]
pub struct Matched {
    pub layer: String,
    pub rule: String,
    pub action: Action,
    pub message: Option<String>,
}

/// A call in all the ways that a rule may name it.
struct Subject {
    names: Vec<String>,
    groups: &'static [Group],
    risk: Risk,
    hosts: Vec<String>,
    /// Argument names and values. A path is where it really leads.
    values: Vec<(String, String)>,
    /// Other spellings of a path, and its folders. They can restrict a call, and never allow one.
    aliases: Vec<(String, String)>,
}

impl Policy {
    pub fn decide(&self, question: &Question, workspace: &Workspace) -> Decision {
        let subject = (!self.layers.is_empty()).then(|| Subject::of(question, workspace));
        let mut matched = Vec::new();
        for (layer, rule) in self.layers.iter().flat_map(|layer| layer.rules.iter().map(move |rule| (layer, rule))) {
            if rule.phases.contains(&question.phase)
                && subject.as_ref().is_some_and(|subject| self.matches(rule, subject))
            {
                matched.push(Matched {
                    layer: layer.name.clone(),
                    rule: rule.id.clone(),
                    action: rule.action,
                    message: rule.message.clone(),
                });
            }
        }
        let default =
            self.layers.iter().rev().find_map(|layer| Some((&layer.name, *layer.defaults.get(&question.phase)?)));
        let (action, reason) = match (matched.iter().rev().max_by_key(|rule| rule.action), default) {
            (Some(Matched { layer, rule, action, message }), _) => (
                *action,
                format!(
                    "{layer}/{rule} returned {action}{}",
                    message.as_ref().map_or(String::new(), |message| format!(": {message}"))
                ),
            ),
            (None, Some((layer, action))) => (action, format!("no rule matches, and the {layer} default is {action}")),
            (None, None) => (Action::Allow, "no rule matches".to_owned()),
        };
        Decision { action, reason, matched }
    }

    fn matches(&self, rule: &Rule, subject: &Subject) -> bool {
        fn any<T: AsRef<Path>>(globs: &[GlobMatcher], texts: &[T]) -> bool {
            globs.is_empty() || texts.iter().any(|text| globs.iter().any(|glob| glob.is_match(text)))
        }
        let aliases = if rule.action == Action::Allow { &[][..] } else { &subject.aliases };
        let has_argument = |(wanted, globs): &(String, Vec<GlobMatcher>)| {
            subject
                .values
                .iter()
                .chain(aliases)
                .any(|(name, value)| (wanted == "*" || wanted == name) && any(globs, &[value]))
        };
        any(&rule.tools, &subject.names)
            && any(&rule.hosts, &subject.hosts)
            && any(&rule.providers, &[&self.provider])
            && any(&rule.runtimes, &[self.runtime])
            && (rule.groups.is_empty() || rule.groups.iter().any(|group| subject.groups.contains(group)))
            && (rule.risks.is_empty() || rule.risks.contains(&subject.risk))
            && rule.arguments.iter().all(has_argument)
    }
}

impl Subject {
    fn of(question: &Question, workspace: &Workspace) -> Self {
        let Question { tool, arguments, result, .. } = *question;
        let listed = catalog::built_in(tool);
        let known = listed.map(|listed| &listed.spec.names);
        let word = |name: &str| arguments[name].as_str().unwrap_or_default();
        let mut subject = Self {
            names: known
                .map_or_else(|| vec![format!("ext/{tool}")], |known| vec![known.name.clone(), known.alias.clone()]),
            groups: known.map_or(&[], |known| known.groups),
            risk: listed
                .map_or(Risk::Medium, |listed| listed.tool.risk_of(arguments).unwrap_or(listed.spec.names.risks[0])),
            hosts: Vec::new(),
            values: Vec::new(),
            aliases: Vec::new(),
        };
        let is_remote = catalog::canonical(tool) == "mcp_call";
        if is_remote {
            subject.names.push(format!("{}/{}", word("server"), word("tool")));
        }
        let inner = if is_remote { arguments["arguments"].as_object() } else { None };
        for (name, value) in arguments.as_object().into_iter().chain(inner).flatten() {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            match name.as_str() {
                "path" => subject.add_path(&value, workspace),
                "url" => subject
                    .hosts
                    .extend(url::Url::parse(&value).ok().as_ref().and_then(url::Url::host_str).map(plain_host)),
                "host" => subject.hosts.push(plain_host(&value)),
                _ => {}
            }
            if name != "path" {
                subject.values.push((name.clone(), value));
            }
        }
        if let Some(result) = result {
            let output = if result.success { &result.output } else { result.error_message() };
            let fields = [
                ("success", result.success.to_string()),
                ("output", output.to_owned()),
                ("output_length", output.chars().count().to_string()),
            ];
            subject.values.extend(fields.map(|(name, value)| (name.to_owned(), value)));
        }
        subject
    }

    fn add_path(&mut self, typed: &str, workspace: &Workspace) {
        let spelled = workspace::normalize(&workspace.root().join(typed));
        let real = workspace.locate(typed).unwrap_or_else(|_| spelled.clone());
        let entry = |path: &Path| {
            ("path".to_owned(), if path == Path::new("") { ".".into() } else { path.to_string_lossy().into_owned() })
        };
        self.values.extend([workspace.relative(&real), &real].map(entry));
        let others = [&real, &spelled]
            .map(|path| workspace.relative(path).ancestors().filter(|folder| *folder != Path::new("")));
        self.aliases.extend(others.into_iter().flatten().chain([Path::new(typed)]).map(entry));
    }
}

fn plain_host(host: &str) -> String {
    host.trim_end_matches('.').to_lowercase()
}
