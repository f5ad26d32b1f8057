//! An account's credentials, in an owner-only file.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};
use rmcp::transport::auth::OAuthTokenResponse;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    config::{self, servers::Server},
    domain::{Code, Error, McpRemedy, Result, text},
    os::{files, secrets},
};

const LOCK_PATIENCE: Duration = Duration::from_secs(30);
/// A token counts as expired this many seconds early, or halfway through a shorter life.
const MARGIN: i64 = 300;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Credentials {
    pub oauth_tokens: Option<Tokens>,
    pub bearer_token: Option<String>,
    pub api_key: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub issuer: Option<String>,
    pub created_at: Value,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub expires_at: Option<String>,
    pub lifetime: Option<i64>,
    pub token_type: String,
    pub scope: Option<String>,
}

impl Credentials {
    pub fn bearer(&self) -> Option<String> {
        let oauth = self.oauth_tokens.as_ref().map(|tokens| &tokens.access_token);
        oauth.or(self.bearer_token.as_ref()).or(self.api_key.as_ref()).cloned()
    }
}

impl Tokens {
    /// A response that names no scopes grants the ones that were asked for.
    pub fn from_response(response: &OAuthTokenResponse, asked: &[String]) -> Self {
        let response = text::to_value(response);
        let field = |key: &str| response[key].as_str().map(str::to_owned);
        let lifetime = response["expires_in"].as_i64();
        let expiry = lifetime.and_then(|seconds| Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok());
        Self {
            access_token: field("access_token").unwrap_or_default(),
            refresh_token: field("refresh_token"),
            expires_at: expiry.map(|at| at.to_string()),
            lifetime,
            token_type: "Bearer".into(),
            scope: field("scope").or(Some(asked.join(" "))),
        }
    }

    pub fn scopes(&self) -> Vec<String> {
        self.scope.iter().flat_map(|scope| scope.split_whitespace()).map(str::to_owned).collect()
    }

    pub fn has_expired(&self) -> bool {
        let Some(written) = &self.expires_at else { return false };
        // SuperQode writes times without a zone.
        let expiry =
            written.parse().or_else(|_| written.parse().and_then(|at: DateTime| TimeZone::UTC.to_timestamp(at)));
        let margin = self.lifetime.map_or(MARGIN, |lifetime| MARGIN.min(lifetime / 2));
        expiry.map_or(true, |expiry: Timestamp| expiry.as_second() - margin <= Timestamp::now().as_second())
    }
}

pub struct Account<'a> {
    server: &'a Server,
    url: String,
    dir: PathBuf,
}

impl<'a> Account<'a> {
    pub fn of(server: &'a Server) -> Result<Self> {
        server.url.as_ref().ok_or_else(|| {
            Error::new(
                Code::InvalidInput,
                format!("the MCP server `{}` is a local command, and has no login", server.id),
            )
            .remedy(McpRemedy::ListLogins)
        })?;
        Ok(Self {
            server,
            url: server.address()?,
            dir: config::home().unwrap_or_default().join(files::PROJECT_DIR).join("mcp-auth"),
        })
    }

    fn file(&self, identity: &str, extension: &str) -> PathBuf {
        self.dir.join(&text::sha256(identity)[..16]).with_extension(extension)
    }

    fn own_file(&self, extension: &str) -> PathBuf {
        self.file(&format!("{}\0{}", self.server.id, self.url), extension)
    }

    pub(super) fn load(&self) -> Result<Option<Credentials>> {
        read(&self.own_file("json"))
    }

    pub(super) fn save(&self, credentials: &Credentials) -> Result<()> {
        remember_secrets(credentials);
        let mut record = text::to_value(credentials);
        let now = Timestamp::now().to_string();
        let created_at = credentials.created_at.as_str().unwrap_or(&now);
        let identity = json!({ "server_id": self.server.id, "server_url": self.server.url, "created_at": created_at, "updated_at": now });
        text::merge(&mut record, identity);
        let path = self.own_file("json");
        // A rotated refresh token exists nowhere else.
        let saved = files::replace_private(&path, text::to_json(&record).as_bytes()).and_then(|file| file.sync_all());
        saved.map_err(|cause| Error::io("write", &path, cause))
    }

    /// Held until the file is dropped, or its process dies.
    pub(super) async fn lock(&self) -> Result<File> {
        let path = self.own_file("lock");
        let start = Instant::now();
        let failed = |cause| Error::io("lock", &path, cause);
        let file =
            files::create_private_dir(&self.dir).and_then(|()| files::private_file().open(&path)).map_err(failed)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_PATIENCE => {
                    tokio::time::sleep(Duration::from_millis(10)).await
                }
                Err(cause) => return Err(failed(cause.into())),
            }
        }
    }

    /// Whether there was anything to forget.
    pub async fn log_out(&self) -> Result<bool> {
        let _lock = self.lock().await?;
        let path = self.own_file("json");
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|cause| Error::io("remove", &path, cause)),
        }
    }

    /// Gives this account the credentials that were stored for its URL alone.
    pub async fn adopt(&self) -> Result<()> {
        let _lock = self.lock().await?;
        let legacy = self.file(&self.url, "json");
        let migrating = self.file(&self.url, "migrating");
        let refuse = |message: String, remedy| Err(Error::new(Code::InvalidState, message).remedy(remedy));
        let id = text::shell_word(&self.server.id);
        if self.own_file("json").exists() {
            return refuse(format!("{id} has credentials already"), McpRemedy::LogOutFirst(self.server.id.clone()));
        }
        if migrating.exists() {
            return refuse(
                format!("an interrupted adoption left {}", migrating.display()),
                McpRemedy::InspectLeftover(legacy),
            );
        }
        let Some(credentials) = read(&legacy)? else {
            return refuse(
                format!("there are no URL-only credentials for {id}"),
                McpRemedy::LogInInstead(self.server.id.clone()),
            );
        };
        // Of two accounts that adopt at once, only one can rename the file.
        fs::rename(&legacy, &migrating).map_err(|cause| Error::io("rename", &legacy, cause))?;
        crate::os::crash::point("adopting");
        self.save(&credentials)?;
        fs::remove_file(&migrating).map_err(|cause| Error::io("remove", &migrating, cause))
    }

    /// The account's state, without any secret.
    pub fn status(&self) -> Result<AccountStatus> {
        let credentials = self.load()?;
        let tokens = credentials.as_ref().and_then(|credentials| credentials.oauth_tokens.as_ref());
        let status = match (&credentials, tokens) {
            _ if self.server.has_own_authorization() => "header",
            (_, Some(tokens)) if tokens.has_expired() && tokens.refresh_token.is_none() => "expired",
            (Some(_), _) => "logged_in",
            (None, _) if self.file(&self.url, "json").exists() => "adoptable",
            (None, _) => "logged_out",
        };
        Ok(AccountStatus {
            server: self.server.id.clone(),
            url: self.server.target(),
            status,
            scopes: tokens.map_or(Vec::new(), Tokens::scopes),
            expires_at: tokens.and_then(|tokens| tokens.expires_at.clone()),
        })
    }
}

#[derive(Serialize)]
pub struct AccountStatus {
    pub server: String,
    pub url: String,
    pub status: &'static str,
    pub scopes: Vec<String>,
    pub expires_at: Option<String>,
}

fn read(path: &std::path::Path) -> Result<Option<Credentials>> {
    let content = match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        content => content.map_err(|cause| Error::io("read", path, cause))?,
    };
    // The parser's own message could quote a token.
    let credentials = serde_json::from_slice(&content).map_err(|_| {
        Error::new(Code::LoginRequired, format!("the credentials in {} are damaged", path.display()))
            .remedy(McpRemedy::LogOutAndIn)
    })?;
    remember_secrets(&credentials);
    Ok(Some(credentials))
}

fn remember_secrets(credentials: &Credentials) {
    let refresh_token = credentials.oauth_tokens.as_ref().and_then(|tokens| tokens.refresh_token.clone());
    [credentials.bearer(), refresh_token, credentials.client_secret.clone()]
        .iter()
        .flatten()
        .for_each(|secret| secrets::register(secret));
}
