//! OAuth, with one identity for each server id and exact URL.

mod credentials;
mod login;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde_json::json;

use self::credentials::{Credentials, Tokens};
pub use self::{
    credentials::{Account, AccountStatus},
    login::{Login, log_in},
};
use crate::{
    config::servers::Server,
    domain::{Cause, Code, Error, McpRemedy, Result, remedy::LoginTarget, text},
    os::secrets,
};

fn login_target(server: &Server, scope: Option<&str>) -> LoginTarget {
    LoginTarget { server: server.id.clone(), scope: scope.map(str::to_owned), harness: server.harness.clone() }
}

pub fn login_required(server: &Server, scope: Option<&str>) -> Error {
    let needs = scope.map_or("a login".to_owned(), |scope| format!("the scope `{scope}`"));
    let remedy = match server.has_own_authorization() {
        true => McpRemedy::CorrectAuthorizationHeader,
        false => McpRemedy::LogIn(login_target(server, scope)),
    };
    Error::new(Code::LoginRequired, format!("the MCP server `{}` needs {needs}", server.id))
        .because(Cause::Login { scope: scope.map(str::to_owned) })
        .remedy(remedy)
}

/// The stored token, refreshed first if it has expired or is the one that was `rejected`. No browser opens.
pub async fn access_token(server: &Server, rejected: Option<&str>) -> Result<Option<String>> {
    if server.has_own_authorization() {
        return Ok(None);
    }
    let account = Account::of(server)?;
    let Some(seen) = account.load()? else { return Ok(None) };
    let is_stale = |tokens: &Tokens| tokens.has_expired() || Some(tokens.access_token.as_str()) == rejected;
    if !seen.oauth_tokens.as_ref().is_some_and(|tokens| tokens.refresh_token.is_some() && is_stale(tokens)) {
        return Ok(seen.bearer());
    }
    let _lock = account.lock().await?;
    let Some(mut current) = account.load()? else { return Ok(None) };
    // Whoever held the lock may have refreshed already, and a rotating token works only once.
    if current.oauth_tokens == seen.oauth_tokens {
        match refresh(server, &current).await {
            Ok(tokens) => current.oauth_tokens = Some(tokens),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                return Err(login_required(server, None));
            }
            Err(cause) => return Err(failed(server, "refresh the login", &cause)),
        }
        account.save(&current)?;
    }
    Ok(current.bearer())
}

/// After a 401 with the stored token: whether there is another one now.
pub async fn refresh_rejected(server: &Server) -> Result<bool> {
    let rejected = access_token(server, None).await?;
    Ok(access_token(server, rejected.as_deref()).await? != rejected)
}

async fn refresh(server: &Server, stored: &Credentials) -> Result<Tokens, AuthError> {
    let old = stored.oauth_tokens.as_ref().ok_or(AuthError::AuthorizationRequired)?;
    let (mut manager, issuer) = discover(server).await?;
    let client_id = stored.client_id.clone().or(server.oauth.client_id.clone()).unwrap_or("superqode".into());
    let mut client = OAuthClientConfig::new(&client_id, login::redirect_uri(login::USUAL_PORT));
    client.client_secret = stored.client_secret.clone().or(server.client_secret().ok().flatten());
    manager.configure_client(client)?;
    let response =
        json!({ "access_token": old.access_token, "token_type": "Bearer", "refresh_token": old.refresh_token });
    let held = StoredCredentials::new(client_id, serde_json::from_value(response).ok(), old.scopes(), None);
    let store = InMemoryCredentialStore::new();
    // The manager refuses to send the token to any issuer but this one.
    store.save(held.with_issuer(stored.issuer.clone().or(Some(issuer)))).await?;
    manager.set_credential_store(store);
    Ok(Tokens::from_response(&manager.refresh_token().await?, &old.scopes()))
}

/// A manager with the server's metadata pinned, and the name of its issuer.
async fn discover(server: &Server) -> Result<(AuthorizationManager, String), AuthError> {
    let address = server.address().map_err(|error| AuthError::InternalError(error.message))?;
    let mut manager = AuthorizationManager::new(address).await?;
    let metadata = manager.resolve_metadata_from_challenge(challenge(server).await.as_deref()).await?.metadata;
    let issuer = metadata.issuer.clone().unwrap_or_else(|| metadata.token_endpoint.clone());
    manager.set_metadata(metadata);
    Ok((manager, issuer))
}

/// Some servers say where their metadata is, and which scopes they want, only in answer to a POST.
async fn challenge(server: &Server) -> Option<String> {
    let request = crate::os::http::client(server.timeout()).ok()?.post(server.address().ok()?);
    let ping = json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" });
    let reply = request.header("accept", "application/json, text/event-stream").json(&ping).send().await.ok()?;
    Some(reply.headers().get("www-authenticate")?.to_str().ok()?.to_owned())
}

fn failed(server: &Server, action: &str, cause: &dyn std::fmt::Display) -> Error {
    let cause = secrets::redact(&cause.to_string());
    let cause = text::abbreviate(cause.lines().next().unwrap_or_default(), 300);
    Error::new(Code::LoginRequired, format!("cannot {action} for the MCP server `{}`: {cause}", server.id))
        .remedy(McpRemedy::CheckOauthSettings(login_target(server, None)))
}
