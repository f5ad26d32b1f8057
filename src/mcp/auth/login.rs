//! The one flow that involves a person: PKCE, with a callback on loopback.

use std::{collections::BTreeMap, time::Duration};

use axum::{
    http::{StatusCode, Uri},
    routing::get,
};
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::timeout,
};
use url::Url;

use super::{
    Account,
    credentials::{Credentials, Tokens},
    discover, failed,
};
use crate::{config::servers::Server, domain::Result, os};

/// Where a client that was registered by hand expects its callback.
pub const USUAL_PORT: u16 = 19_876;
const CALLBACK_PATH: &str = "/mcp/oauth/callback";
const STATE_LIFETIME: Duration = Duration::from_secs(600);

pub struct Login<'a> {
    /// Asked for on top of those already granted.
    pub scopes: &'a [String],
    /// Shows the person where to go.
    pub visit: &'a dyn Fn(&str),
}

pub fn redirect_uri(port: u16) -> String {
    format!("http://localhost:{port}{CALLBACK_PATH}")
}

pub fn log_in(server: &Server, login: &Login) -> Result<()> {
    let fail = |cause: &dyn std::fmt::Display| failed(server, "log in", cause);
    let account = Account::of(server)?;
    let granted = account
        .load()
        .ok()
        .flatten()
        .and_then(|earlier| earlier.oauth_tokens)
        .map_or(Vec::new(), |tokens| tokens.scopes());
    let is_registered = server.oauth.client_id.is_some() || server.oauth.client_metadata_url.is_some();
    let port = server.oauth.callback_port.unwrap_or(if is_registered { USUAL_PORT } else { 0 });
    let listener = os::runtime().block_on(TcpListener::bind(("127.0.0.1", port)));
    let listener = listener.map_err(|cause| fail(&format!("port {port}: {cause}")))?;
    let redirect = redirect_uri(listener.local_addr().map_or(port, |address| address.port()));

    let mut request = AuthorizationRequest::new(redirect).with_client_name("sq");
    request.client_id.clone_from(&server.oauth.client_id);
    request.client_secret = server.client_secret()?;
    request.client_metadata_url.clone_from(&server.oauth.client_metadata_url);
    let wanted = [&granted, &server.oauth.scopes.0, login.scopes].concat();
    let (session, mut credentials) =
        os::runtime().block_on(begin(server, request, wanted)).map_err(|cause| fail(&cause))?;

    let sent = parameters(&session.auth_url).map_err(|cause| fail(&cause))?;
    let (tell, mut callbacks) = mpsc::channel(1);
    let (end, until_ended) = oneshot::channel();
    let listening = listen(listener, sent.get("state").cloned(), tell, until_ended);
    (login.visit)(&session.auth_url);
    let callback = os::runtime().block_on(async { timeout(STATE_LIFETIME, callbacks.recv()).await.ok().flatten() });
    let Callback { received, answer } = callback.ok_or_else(|| fail(&"nobody finished it within 10 minutes"))?;
    drop(callbacks);
    // The state is good for one callback, whatever becomes of it.
    let outcome = received.map_err(|cause| fail(&cause)).and_then(|received| {
        let field = |name: &str| received.get(name).map(String::as_str);
        let (Some(code), Some(state), None) = (field("code"), field("state"), field("error")) else {
            return Err(fail(&format!(
                "the authorization server answered `{}`",
                field("error").unwrap_or("with no code")
            )));
        };
        os::secrets::register(code);
        os::runtime().block_on(async {
            let response =
                session.handle_callback_with_issuer(code, state, field("iss")).await.map_err(|cause| fail(&cause))?;
            let asked: Vec<_> = sent.get("scope").into_iter().cloned().collect();
            credentials.oauth_tokens = Some(Tokens::from_response(&response, &asked));
            credentials.client_id = sent.get("client_id").cloned();
            let _lock = account.lock().await?;
            account.save(&credentials)
        })
    });
    let _ = answer.send(outcome.is_ok());
    let _ = end.send(());
    // The browser gets its page before the process ends.
    let _ = os::runtime().block_on(async { timeout(Duration::from_secs(1), listening).await });
    outcome
}

async fn begin(
    server: &Server,
    mut request: AuthorizationRequest,
    mut scopes: Vec<String>,
) -> Result<(AuthorizationSession, Credentials), AuthError> {
    let (mut manager, issuer): (AuthorizationManager, _) = discover(server).await?;
    if scopes.is_empty() {
        scopes = manager.select_initial_scopes(&[]).await;
    }
    scopes.sort();
    scopes.dedup();
    let mut credentials = Credentials { issuer: Some(issuer), ..Credentials::default() };
    // Registering here, not in the session, is the only way to learn the secret that a refresh needs.
    if request.client_id.is_none() && request.client_metadata_url.is_none() {
        let client = manager
            .register_client("sq", &request.redirect_uri, &scopes.iter().map(String::as_str).collect::<Vec<_>>())
            .await?;
        credentials.client_secret.clone_from(&client.client_secret);
        (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
    }
    let session = AuthorizationSession::new(manager, request.with_initial_scope_selection().with_scopes(scopes)).await;
    Ok((session.map_err(|(_, cause)| cause)?, credentials))
}

type Parameters = BTreeMap<String, String>;

fn parameters(url: &str) -> Result<Parameters, String> {
    let mut found = Parameters::new();
    for (name, value) in Url::parse(url).map_err(|cause| cause.to_string())?.query_pairs() {
        if found.insert(name.to_string(), value.into_owned()).is_some() {
            return Err(format!("the parameter `{name}` came twice"));
        }
    }
    Ok(found)
}

struct Callback {
    received: Result<Parameters, String>,
    /// Takes whether the login has succeeded.
    answer: oneshot::Sender<bool>,
}

/// Passes on the callback of this login. A request with another state is turned away, and the wait goes on.
fn listen(
    listener: TcpListener,
    state: Option<String>,
    tell: mpsc::Sender<Callback>,
    until_ended: oneshot::Receiver<()>,
) -> JoinHandle<()> {
    let take = async move |uri: Uri| {
        let received = parameters(&format!("http://localhost{uri}"));
        if received.as_ref().is_ok_and(|received| received.get("state") != state.as_ref()) {
            return (StatusCode::BAD_REQUEST, "This is not the login that sq waits for.");
        }
        let (answer, outcome) = oneshot::channel();
        let _ = tell.send(Callback { received, answer }).await;
        match outcome.await {
            Ok(true) => (StatusCode::OK, "Logged in. You can close this page."),
            _ => (StatusCode::BAD_REQUEST, "The login failed. The terminal says why."),
        }
    };
    os::runtime().spawn(async {
        let routes = axum::Router::new().route(CALLBACK_PATH, get(take));
        let _ = axum::serve(listener, routes).with_graceful_shutdown(async { drop(until_ended.await) }).await;
    })
}
