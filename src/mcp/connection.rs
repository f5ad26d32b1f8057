//! One live connection, in either generation of the protocol.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use rmcp::{
    RoleClient, ServiceError,
    model::*,
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RunningService},
    transport::Transport,
};
use serde_json::Value;

use super::{Catalog, Kind, Request, catalog, failure::Failure, http, stdio, unavailable};
use crate::{
    config::servers::Server,
    domain::{Cause, Code, Error, McpRemedy, Result, text},
    os::{secrets, stop::Watch},
};

/// How long a server gets to read a cancellation, or to end by itself.
const GRACE: Duration = Duration::from_millis(200);

/// Processes that all start at once slow each other past their timeouts.
static STARTS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(4);
const MOST_STARTS: usize = 2;
/// The error with which SDKs and gateways give up on a request that may still be running.
const TIMED_OUT: ErrorCode = ErrorCode(-32001);
/// With this code and these words, they end the requests that are under way when a connection ends. Servers use the
/// code alone for errors of their own.
const CLOSED: (ErrorCode, &str) = (ErrorCode(-32000), "connection closed");
/// How often a server may ask for its own state back in one call.
const MOST_ROUNDS: u32 = 100;

const LAST_WITH_HANDSHAKE: ProtocolVersion = ProtocolVersion::V_2025_11_25;

enum Link {
    Process(Box<stdio::Process>),
    Http(http::Endpoint),
}

pub struct Connection {
    server: Server,
    service: RunningService<RoleClient, ClientConfig>,
    link: Link,
    catalogs: tokio::sync::Mutex<BTreeMap<Kind, Arc<Catalog>>>,
    lists_changed: Arc<AtomicBool>,
}

impl Connection {
    pub async fn open(server: &Server) -> Result<Self> {
        if !server.is_enabled() {
            return Err(unavailable(server, "is disabled"));
        }
        if let Some(fault) = &server.fault {
            return Err(Error::new(Code::ToolUnavailable, &fault.message).remedy(McpRemedy::FixServer));
        }
        if !server.ignored_keys.is_empty() {
            tracing::warn!(
                "the MCP server `{}` has settings that sq ignores: {}",
                server.id,
                server.ignored_keys.join(", ")
            );
        }
        let either = || ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(LAST_WITH_HANDSHAKE),
        };
        let open = || async {
            match Self::start(server, either()).await {
                // Some older servers exit at a request that they do not know, or give it an empty answer.
                Err(error) if error.code != Code::LoginRequired => {
                    Self::start(server, ClientLifecycleMode::Initialize).await
                }
                Err(error) if error.code == Code::LoginRequired && super::auth::refresh_rejected(server).await? => {
                    Self::start(server, either()).await
                }
                opened => opened,
            }
        };
        let wait = server.startup_timeout();
        // The time spent waiting for other servers to start does not count.
        let _turn = if server.url.is_none() { STARTS.acquire().await.ok() } else { None };
        for _ in 0..MOST_STARTS {
            if let Ok(opened) = tokio::time::timeout(wait, open()).await {
                return opened;
            }
        }
        Err(unavailable(server, &format!("did not answer within {wait:?} of its start")))
    }

    async fn start(server: &Server, mode: ClientLifecycleMode) -> Result<Self> {
        let mut client =
            ClientConfig::new(ClientCapabilities::default(), Implementation::new("sq", env!("CARGO_PKG_VERSION")));
        if matches!(mode, ClientLifecycleMode::Initialize) {
            client.protocol_version = LAST_WITH_HANDSHAKE;
        }
        let lists_changed = Arc::<AtomicBool>::default();
        let (link, service) = if server.url.is_some() {
            let (endpoint, inner) = http::Endpoint::connect(server).await?;
            (
                Link::Http(endpoint),
                client.serve_with_lifecycle(Watched { inner, lists_changed: lists_changed.clone() }, mode).await,
            )
        } else {
            let (process, inner) = stdio::Process::start(server)?;
            (
                Link::Process(process.into()),
                client.serve_with_lifecycle(Watched { inner, lists_changed: lists_changed.clone() }, mode).await,
            )
        };
        let service = match (service, &link) {
            (Ok(service), _) => service,
            (Err(ClientInitializeError::JsonRpcError(refusal)), _) => {
                return Err(unavailable(server, &format!("refused the connection: {}", refusal.message)));
            }
            (Err(_), Link::Process(process)) => {
                return Err(unavailable(server, &format!("did not start: {}", process.last_words().await)));
            }
            (Err(cause), Link::Http(_)) => return Err(http::explain_start(server, &cause)),
        };
        let connection = Self { server: server.clone(), service, link, catalogs: Default::default(), lists_changed };
        connection.listen_for_changes().await;
        Ok(connection)
    }

    /// Since 2026-07-28, a server announces changes only to a client that asks.
    async fn listen_for_changes(&self) {
        let Some(info) = self.service.peer_info().filter(|info| info.protocol_version >= ProtocolVersion::V_2026_07_28)
        else {
            return;
        };
        let offered = text::to_value(&info.capabilities);
        let announces = |what: &str| (offered[what]["listChanged"] == true).then_some(true);
        let mut filter = SubscriptionFilter::default();
        filter.tools_list_changed = announces("tools");
        filter.prompts_list_changed = announces("prompts");
        filter.resources_list_changed = announces("resources");
        if filter != SubscriptionFilter::default()
            && let Ok(Ok(mut subscription)) = tokio::time::timeout(GRACE * 10, self.service.listen(filter)).await
        {
            tokio::spawn(async move { while let Ok(Some(_)) = subscription.next().await {} });
        }
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_transport_closed()
    }

    pub async fn close(mut self) {
        let _ = self.service.close_with_timeout(GRACE).await;
        if let Link::Process(process) = &mut self.link {
            process.end(GRACE).await;
        }
    }

    pub async fn forget_catalogs(&self) {
        self.catalogs.lock().await.clear();
    }

    pub async fn catalog(&self, kind: Kind, wanted: Option<&str>) -> Result<Arc<Catalog>, Failure> {
        let mut catalogs = self.catalogs.lock().await;
        if self.lists_changed.swap(false, Ordering::SeqCst) {
            catalogs.clear();
        }
        if let Some(known) = catalogs.get(&kind).filter(|known| wanted.is_none_or(|name| known.contains_key(name))) {
            return Ok(known.clone());
        }
        let offered = self
            .service
            .peer_info()
            .is_some_and(|info| !text::to_value(&info.capabilities)[format!("{kind}s")].is_null());
        let never = Watch::default();
        let listed = match catalog::list(kind, |request| self.request(request, None, &never)).await {
            Err(Failure::Refused(_)) if !offered => Arc::default(),
            listed => Arc::new(listed?),
        };
        catalogs.insert(kind, listed.clone());
        Ok(listed)
    }

    pub async fn call(&self, call: &Request<'_>, watch: &Watch) -> Result<Value, Failure> {
        let mut state = None;
        for round in 0..MOST_ROUNDS {
            let reply = match self.request(request_for(call, state), Some(call.idempotency_key), watch).await {
                // The earlier rounds may have done some of the work.
                Err(Failure::Unsent(_) | Failure::SessionEnded) if round > 0 => {
                    return Err(Failure::Lost("the server went away in the middle of the call".into()));
                }
                reply => reply?,
            };
            state = state_to_return(&reply);
            if state.is_none() {
                return Ok(reply);
            }
            tokio::time::sleep((GRACE / 4 * round).min(Duration::from_secs(1))).await;
        }
        Err(Failure::Lost(format!("the server had not finished after {MOST_ROUNDS} rounds")))
    }

    async fn request(&self, request: ClientRequest, key: Option<&str>, watch: &Watch) -> Result<Value, Failure> {
        let Link::Http(endpoint) = &self.link else { return self.send(request, key, watch).await };
        endpoint.authorize(&self.server).await.map_err(Failure::Unsent)?;
        match self.send(request.clone(), key, watch).await {
            // A 401 comes before execution, so this is not a second sending.
            Err(Failure::Unsent(error)) if error.cause() == Some(&Cause::Login { scope: None }) => {
                if !endpoint.replace_rejected_token(&self.server).await.map_err(Failure::Unsent)? {
                    return Err(Failure::Unsent(error));
                }
                self.send(request, key, watch).await
            }
            outcome => outcome,
        }
    }

    async fn send(&self, request: ClientRequest, key: Option<&str>, watch: &Watch) -> Result<Value, Failure> {
        let mut options = PeerRequestOptions::no_options();
        if let Some(key) = key {
            options = options.with_meta(JsonObject::from_iter([("sq/idempotency-key".to_owned(), key.into())]).into());
        }
        let Ok(mut pending) = self.service.send_request_with_option(request, options).await else {
            return Err(Failure::Unsent(unavailable(&self.server, "closed the connection")));
        };
        let timeout = self.server.timeout();
        let given_up = tokio::select! {
            biased;
            reply = &mut pending.rx => return self.interpret(reply.unwrap_or(Err(ServiceError::TransportClosed))).await,
            () = tokio::time::sleep(timeout) => format!("the server did not reply within {timeout:?}"),
            () = watch.fired() => "the run was stopped while it was in flight".to_owned(),
        };
        let _ = tokio::time::timeout(GRACE, pending.cancel(Some(given_up.clone()))).await;
        tokio::time::sleep(GRACE / 4).await;
        Err(Failure::Lost(given_up))
    }

    async fn interpret(&self, reply: Result<ServerResult, ServiceError>) -> Result<Value, Failure> {
        match (reply, &self.link) {
            (Ok(ServerResult::CustomResult(CustomResult(value))), _) => Ok(value),
            (Ok(result), _) => Ok(text::to_value(&result)),
            (Err(ServiceError::McpError(refusal)), _) if refusal.code == TIMED_OUT => {
                Err(Failure::Lost(format!("the server gave up waiting: {}", refusal.message)))
            }
            (Err(ServiceError::McpError(refusal)), _)
                if refusal.code == CLOSED.0 && refusal.message.to_lowercase().contains(CLOSED.1) =>
            {
                Err(Failure::Lost("the server closed the connection in the middle of the call".into()))
            }
            (Err(ServiceError::McpError(refusal)), _) => Err(Failure::Refused(secrets::redact(&refusal.message))),
            (Err(_), Link::Process(process)) => {
                Err(Failure::Lost(format!("no reply came: {}", process.last_words().await)))
            }
            (Err(cause), Link::Http(_)) => Err(http::classify(&self.server, &cause)),
        }
    }
}

fn request_for(call: &Request, state: Option<String>) -> ClientRequest {
    let name = call.name.to_owned();
    let arguments = call.arguments.clone();
    match call.kind {
        Kind::Tool => {
            let mut parameters = CallToolRequestParams::new(name).with_arguments(arguments);
            parameters.request_state = state;
            CallToolRequest::new(parameters).into()
        }
        Kind::Resource => {
            let mut parameters = ReadResourceRequestParams::new(name);
            parameters.request_state = state;
            ReadResourceRequest::new(parameters).into()
        }
        Kind::Prompt => {
            let mut parameters = GetPromptRequestParams::new(name).with_arguments(arguments);
            parameters.request_state = state;
            GetPromptRequest::new(parameters).into()
        }
    }
}

/// The state of a server that asks for nothing but to be called again with it.
fn state_to_return(reply: &Value) -> Option<String> {
    let has_questions = reply["inputRequests"].as_object().is_some_and(|questions| !questions.is_empty());
    if reply["resultType"] != "input_required" || has_questions {
        return None;
    }
    reply["requestState"].as_str().map(str::to_owned)
}

/// Notes list changes as they are read, so that a reply which follows one is never seen first.
struct Watched<T> {
    inner: T,
    lists_changed: Arc<AtomicBool>,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Watched<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.inner.receive().await?;
        if let JsonRpcMessage::Notification(sent) = &message
            && text::to_value(&sent.notification)["method"]
                .as_str()
                .is_some_and(|method| method.ends_with("/list_changed"))
        {
            self.lists_changed.store(true, Ordering::SeqCst);
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
