//! MCP server declarations, from `mcp.json` files and from a harness.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::document::{Document, Strings};
use crate::{
    domain::{Code, Error, Remedy, Result},
    os::{self, files, secrets},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    #[serde(skip_deserializing)]
    pub id: String,
    /// The harness that must be named to find this declaration again.
    #[serde(skip)]
    pub harness: Option<String>,
    pub command: Option<String>,
    pub args: Strings,
    env: BTreeMap<String, String>,
    /// Absolute, once resolved.
    pub cwd: PathBuf,
    pub url: Option<String>,
    headers: BTreeMap<String, String>,
    pub oauth: OAuth,
    #[serde(alias = "type")]
    transport: Option<String>,
    timeout: Option<f64>,
    startup_timeout: Option<f64>,
    sse_read_timeout: Option<f64>,
    enabled: Option<bool>,
    disabled: bool,
    #[serde(alias = "autoConnect")]
    auto_connect: Option<bool>,
    name: Option<String>,
    description: Option<String>,
    /// The only tools of this server that anyone may call.
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Strings>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    pub client_id: Option<String>,
    client_secret: Option<String>,
    /// A client id that is the URL of our own metadata, for servers that accept one.
    pub client_metadata_url: Option<String>,
    pub scopes: Strings,
    pub callback_port: Option<u16>,
}

impl Server {
    pub fn is_enabled(&self) -> bool {
        !self.disabled && self.enabled != Some(false)
    }

    pub fn admits(&self, tool: &str) -> bool {
        self.tools.as_ref().is_none_or(|listed| listed.0.iter().any(|name| name == tool || name == "*"))
    }

    pub fn connects_early(&self) -> bool {
        self.is_enabled() && self.auto_connect != Some(false)
    }

    /// Whether the declaration brings its own credentials, in place of a login.
    pub fn has_own_authorization(&self) -> bool {
        self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    /// For one request.
    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs_f64)
    }

    pub fn startup_timeout(&self) -> Duration {
        self.startup_timeout.map_or(self.timeout().max(DEFAULT_TIMEOUT), Duration::from_secs_f64)
    }

    pub fn stream_timeout(&self) -> Duration {
        Duration::from_secs_f64(self.sse_read_timeout.unwrap_or(300.0)).max(self.timeout())
    }

    /// The command line or the URL, safe to show.
    pub fn target(&self) -> String {
        let words = self.command.iter().chain(&self.args.0).map(|word| crate::domain::text::shell_word(word));
        secrets::redact(&self.url.clone().unwrap_or_else(|| words.collect::<Vec<_>>().join(" ")))
    }

    pub fn environment(&self) -> Result<Vec<(&str, String)>> {
        self.env
            .iter()
            .map(|(name, value)| Ok((name.as_str(), self.expand(value, secrets::is_secret_name(name))?)))
            .collect()
    }

    pub fn headers(&self) -> Result<Vec<(&str, String)>> {
        self.headers.iter().map(|(name, value)| Ok((name.as_str(), self.expand(value, true)?))).collect()
    }

    pub fn client_secret(&self) -> Result<Option<String>> {
        self.oauth.client_secret.as_deref().map(|secret| self.expand(secret, true)).transpose()
    }

    /// Fills in `${VAR}` and `${VAR:-default}`.
    fn expand(&self, template: &str, is_secret: bool) -> Result<String> {
        let (mut expanded, mut rest) = (String::new(), template);
        while let Some((before, (reference, after))) =
            rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        {
            let (name, default) =
                reference.split_once(":-").map_or((reference, None), |(name, default)| (name, Some(default)));
            let value = os::env(name).or(default.map(str::to_owned)).ok_or_else(|| {
                Error::new(
                    Code::ToolUnavailable,
                    format!("the MCP server `{}` needs the variable {name}, which is not set", self.id),
                )
                .remedy(Remedy::SetVariable(name.to_owned()))
            })?;
            if is_secret {
                secrets::register(&value);
            }
            expanded.extend([before, &value]);
            rest = after;
        }
        expanded.push_str(rest);
        if is_secret {
            secrets::register(&expanded);
            secrets::register(expanded.rsplit(' ').next().unwrap_or_default());
        }
        Ok(expanded)
    }

    fn problem(&self) -> Option<(&'static str, &'static str)> {
        let is_http = |url: &str| url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let timeouts = [
            ("timeout", self.timeout),
            ("startup_timeout", self.startup_timeout),
            ("sse_read_timeout", self.sse_read_timeout),
        ];
        if let Some((key, _)) =
            timeouts.iter().find(|(_, seconds)| seconds.is_some_and(|seconds| seconds <= 0.0 || seconds > 1e6))
        {
            return Some((key, "expected seconds, above 0 and up to 1000000"));
        }
        match (&self.command, &self.url, self.transport.as_deref()) {
            _ if !self.is_enabled() => None,
            (Some(_), Some(_), _) => Some(("url", "a server has a `command` or a `url`, not both")),
            (None, None, _) => Some(("command", "a server needs a `command` or a `url`")),
            (_, Some(url), _) if !is_http(url) => Some(("url", "expected an http:// or https:// URL")),
            (Some(_), _, None | Some("stdio"))
            | (_, Some(_), None | Some("http" | "streamable-http" | "streamable_http")) => None,
            (_, _, Some("sse")) => {
                Some(("transport", "the HTTP+SSE transport is not supported; use the server's streamable HTTP URL"))
            }
            _ => Some(("transport", "expected `stdio` with a command, or `http` with a url")),
        }
    }
}

/// Checks the shape of the declarations under `at`. A child spec may still add to them.
pub fn check(document: &Document, at: &[&str]) -> Result<BTreeMap<String, Server>> {
    Ok(document.typed_at::<Option<_>>(at)?.unwrap_or_default())
}

/// The files that `mcp_config` selects, then the inline declarations. A later server replaces an earlier one whole.
pub fn resolve(
    repo: &Path,
    mcp_config: &Value,
    inline: Map<String, Value>,
    spec: &Document,
) -> Result<BTreeMap<String, Server>> {
    let files = match mcp_config {
        Value::Bool(false) => Vec::new(),
        Value::String(path) => vec![repo.join(path)],
        Value::Null | Value::Bool(true) => {
            let in_home = super::home()
                .into_iter()
                .flat_map(|home| [home.join(".config/superqode"), home.join(files::PROJECT_DIR)]);
            in_home
                .chain(super::settings_dirs(repo))
                .map(|dir| dir.join("mcp.json"))
                .filter(|file| file.exists())
                .collect()
        }
        _ => return Err(spec.mistake(&["runtime", "config", "mcp_config"], "expected false, or the path of a file")),
    };
    let mut servers = BTreeMap::new();
    let mut add = |declared: BTreeMap<String, Server>, document: &Document, at: &[&str]| {
        for (id, server) in declared {
            if let Some((key, problem)) = server.problem() {
                return Err(document.mistake(&[at, &[id.as_str(), key]].concat(), problem));
            }
            servers.insert(id.clone(), Server { id, cwd: repo.join(&server.cwd), ..server });
        }
        Ok(())
    };
    for file in files {
        let mut document = Document::read(&file)?;
        document.keep_spelling(|at| matches!(at, [.., "args" | "env" | "headers", _]));
        let keys = ["mcpServers", "servers"];
        let stray = document.value.as_object().and_then(|fields| fields.keys().find(|key| *key != "$schema"));
        if let Some(key) = stray.filter(|_| keys.iter().all(|key| document.value.get(key).is_none())) {
            return Err(document.mistake(&[key], &crate::domain::text::unknown("key", key, &keys)));
        }
        for key in keys {
            add(check(&document, &[key])?, &document, &[key])?;
        }
    }
    add(Document::of(&spec.path, inline.into()).typed()?, spec, &["runtime", "config", "mcp_servers"])?;
    Ok(servers)
}
