//! A server's settings with their variables filled in. That happens at its start, so that no value is ever stored.

use std::{collections::BTreeMap, path::PathBuf, sync::LazyLock};

use regex::Regex;

use super::Server;
use crate::{
    config,
    domain::{Code, Error, FileRemedy, Result},
    os::{self, files, secrets},
};

const LARGEST_ENV_FILE: usize = 1 << 20;

/// `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `${input:name}`.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?:(?<source>env|input):)?(?<name>\w[\w.-]*|/)(?::-(?<default>[^}]*))?\}").expect("it is valid")
});

type Variables = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Plain,
    Secret,
    /// It may be a shell's script, with variables of its own.
    Argument,
}

pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
    pub environment: Variables,
}

impl Server {
    pub fn launch(&self) -> Result<Launch> {
        let from_file = self.file_variables()?;
        let mut environment = from_file.clone();
        for (name, value) in &self.env {
            let field = if secrets::is_secret_name(name) { Field::Secret } else { Field::Plain };
            environment.insert(name.clone(), self.expand(value, field, &from_file)?);
        }
        let command = self.expand(self.command.as_deref().unwrap_or(""), Field::Plain, &environment)?;
        let args =
            self.args.0.iter().map(|word| self.expand(word, Field::Argument, &environment)).collect::<Result<_>>()?;
        Ok(Launch { command, args, environment })
    }

    /// The URL to connect to. It may hold a secret, so `target` is what to show.
    pub fn address(&self) -> Result<String> {
        self.expand(self.url.as_deref().unwrap_or(""), Field::Plain, &self.file_variables()?)
    }

    pub fn headers(&self) -> Result<Vec<(&str, String)>> {
        let from_file = self.file_variables()?;
        self.headers
            .iter()
            .map(|(name, value)| Ok((name.as_str(), self.expand(value, Field::Secret, &from_file)?)))
            .collect()
    }

    pub fn client_secret(&self) -> Result<Option<String>> {
        let expand = |secret| self.expand(secret, Field::Secret, &self.file_variables()?);
        self.oauth.client_secret.as_deref().map(expand).transpose()
    }

    pub(super) fn working_folder(&self) -> Result<PathBuf> {
        self.path_of(&self.cwd.to_string_lossy())
    }

    fn path_of(&self, template: &str) -> Result<PathBuf> {
        Ok(self.workspace.join(self.expand(template, Field::Plain, &Variables::new())?))
    }

    fn file_variables(&self) -> Result<Variables> {
        let Some(template) = &self.env_file else { return Ok(Variables::new()) };
        let file = self.path_of(template)?;
        // The parser's own message would quote the line.
        let unreadable = |_| {
            let message =
                format!("{} has a line that is not NAME=VALUE; a value with spaces needs quotes", file.display());
            Error::new(Code::ToolUnavailable, message).remedy(FileRemedy::CorrectFile)
        };
        let content = files::read_text(&file, LARGEST_ENV_FILE)?;
        let variables: Variables =
            dotenvy::from_read_iter(content.as_bytes()).collect::<Result<_, _>>().map_err(unreadable)?;
        variables
            .iter()
            .filter(|(name, _)| secrets::is_secret_name(name))
            .for_each(|(_, value)| secrets::register(value));
        Ok(variables)
    }

    /// What editors define.
    fn predefined(&self, name: &str) -> Option<String> {
        match name {
            "workspaceFolder" | "workspaceRoot" => Some(self.workspace.display().to_string()),
            "workspaceFolderBasename" => self.workspace.file_name().map(|name| name.display().to_string()),
            "userHome" => config::home().map(|home| home.display().to_string()),
            "pathSeparator" | "/" => Some("/".into()),
            _ => None,
        }
    }

    /// `own` comes before the variables of this process.
    fn expand(&self, template: &str, field: Field, own: &Variables) -> Result<String> {
        let mut expanded = String::new();
        let mut copied = 0;
        for found in REFERENCE.captures_iter(template) {
            let part = |group| found.name(group).map(|part| part.as_str());
            let name = match part("source") {
                // An editor would ask a person for it.
                Some("input") => found["name"].to_uppercase().replace(['-', '.'], "_"),
                _ => found["name"].to_owned(),
            };
            let value = self.predefined(&name).or_else(|| own.get(&name).cloned()).or_else(|| os::env(&name));
            let value = match value.or(part("default").map(str::to_owned)) {
                Some(value) => value,
                None if field == Field::Argument && part("source").is_none() => {
                    tracing::warn!("{name} is not set, so the MCP server `{}` gets {} as it is", self.id, &found[0]);
                    continue;
                }
                None => {
                    let message = format!("the MCP server `{}` needs the variable {name}, which is not set", self.id);
                    return Err(Error::new(Code::ToolUnavailable, message).remedy(FileRemedy::SetVariable(name)));
                }
            };
            if field == Field::Secret {
                secrets::register(&value);
            }
            expanded.extend([&template[copied..found.get_match().start()], &value]);
            copied = found.get_match().end();
        }
        expanded.push_str(&template[copied..]);
        if field == Field::Secret {
            secrets::register(&expanded);
            // The token of `Bearer TOKEN`.
            expanded.rsplit(' ').take(1).for_each(secrets::register);
        }
        Ok(expanded)
    }
}
