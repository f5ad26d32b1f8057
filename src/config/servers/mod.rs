//! MCP server declarations, from `mcp.json` files and from a harness.

mod lists;
mod variables;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

pub use self::lists::resolve;
use super::document::{Document, Strings};
use crate::{
    domain::{Error, Result},
    os::secrets,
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
    /// What `${workspaceFolder}` stands for.
    #[serde(skip)]
    workspace: PathBuf,
    /// Why its entry in a list cannot be used. It troubles only those who need this server.
    #[serde(skip)]
    pub fault: Option<Error>,
    /// The keys of its entry that mean something to other clients only.
    #[serde(skip)]
    pub ignored_keys: Vec<String>,
    command: Option<String>,
    args: Strings,
    env: BTreeMap<String, String>,
    #[serde(alias = "envFile", skip_serializing_if = "Option::is_none")]
    env_file: Option<String>,
    /// Absolute, once resolved.
    pub cwd: PathBuf,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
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
    #[serde(alias = "includeTools", skip_serializing_if = "Option::is_none")]
    tools: Option<Strings>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    #[serde(alias = "clientId")]
    pub client_id: Option<String>,
    #[serde(alias = "clientSecret")]
    client_secret: Option<String>,
    /// A client id that is the URL of our own metadata, for servers that accept one.
    pub client_metadata_url: Option<String>,
    pub scopes: Strings,
    #[serde(alias = "callbackPort")]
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
            (_, Some(url), _) if !is_http(url) && !url.contains("${") => {
                Some(("url", "expected an http:// or https:// URL"))
            }
            (Some(_), _, None | Some("stdio" | "local"))
            | (_, Some(_), None | Some("http" | "streamable-http" | "streamable_http" | "streamableHttp" | "remote")) => {
                None
            }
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
