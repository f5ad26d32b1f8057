//! A server behind streamable HTTP, and what each of its failures says about a request's fate.

use std::cell::Cell;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use futures_util::stream::BoxStream;
use http::{HeaderName, HeaderValue, StatusCode};
use rmcp::{
    ServiceError,
    model::{ClientJsonRpcMessage, JsonRpcMessage},
    service::ClientInitializeError,
    transport::{
        StreamableHttpClientTransport,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
            StreamableHttpResponseLimits,
        },
    },
};
use sse_stream::Sse;

use super::{LARGEST_MESSAGE, auth, failure::Failure, unavailable};
use crate::{
    config::servers::Server,
    domain::{Error, Result, text},
    os::{self, http::describe, secrets},
};

type HttpError = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

tokio::task_local! {
    /// The status of the reply to this task's POST. `rmcp` drops it when the body is a JSON-RPC error, and only it tells
    /// a request that was turned away from one that broke down. A retry policy that never retries gets to see it.
    static STATUS: Cell<Option<StatusCode>>;
}

/// An HTTP client whose token can change while a session lasts.
#[derive(Clone)]
pub struct Endpoint {
    client: reqwest::Client,
    token: Arc<Mutex<Option<String>>>,
}

impl Endpoint {
    pub async fn connect(server: &Server) -> Result<(Self, StreamableHttpClientTransport<Self>)> {
        let mut headers = Headers::new();
        for (name, value) in server.headers()? {
            let invalid = || unavailable(server, &format!("has a header `{name}` that HTTP cannot carry"));
            let mut value = HeaderValue::from_str(&value).map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.insert(name.parse().map_err(|_| invalid())?, value);
        }
        let address = server.address()?;
        let host = url::Url::parse(&address).ok().and_then(|url| url.host_str().map(str::to_owned));
        let host = host.ok_or_else(|| unavailable(server, "has no valid URL once its variables are filled in"))?;
        let note_status = reqwest::retry::for_host(host).classify_fn(|exchange| {
            let _ = STATUS.try_with(|status| status.set(exchange.status()));
            exchange.success()
        });
        let client = os::http::redirecting(server.stream_timeout())
            .retry(note_status)
            .build()
            .map_err(|cause| unavailable(server, &describe(&cause)))?;
        let endpoint = Self { client, token: Arc::default() };
        endpoint.authorize(server).await?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(address).custom_headers(headers);
        config.max_sse_event_size = LARGEST_MESSAGE;
        config.max_json_response_size = LARGEST_MESSAGE;
        // That would send the request again.
        config.reinit_on_expired_session = false;
        Ok((endpoint.clone(), StreamableHttpClientTransport::with_client(endpoint, config)))
    }

    pub async fn authorize(&self, server: &Server) -> Result<()> {
        let token = auth::access_token(server, None).await?;
        *os::lock(&self.token) = token;
        Ok(())
    }

    /// Whether there is now a token other than the one that the server turned down.
    pub async fn replace_rejected_token(&self, server: &Server) -> Result<bool> {
        let rejected = self.token();
        let token = auth::access_token(server, rejected.as_deref()).await?;
        os::lock(&self.token).clone_from(&token);
        Ok(token != rejected)
    }

    fn token(&self) -> Option<String> {
        os::lock(&self.token).clone()
    }
}

impl StreamableHttpClient for Endpoint {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let mut limits = StreamableHttpResponseLimits::default();
        limits.max_sse_event_size = LARGEST_MESSAGE;
        limits.max_json_response_size = LARGEST_MESSAGE;
        let has_session = session.is_some();
        let post = self.client.post_message_with_response_limits(uri, message, session, self.token(), headers, limits);
        let (reply, status) = STATUS.scope(Cell::new(None), async { (post.await, STATUS.with(Cell::get)) }).await;
        let was_turned_away = has_session && status == Some(StatusCode::BAD_REQUEST);
        match reply {
            // An error without an id would answer no request, and ours would wait for its timeout.
            Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _))
                if has_session && refusal.id.is_none() =>
            {
                let reply = format!("HTTP {}: {}", status.map_or(0, u16::from), refusal.error.message);
                Err(if was_turned_away {
                    HttpError::SessionExpired
                } else {
                    HttpError::UnexpectedServerResponse(reply.into())
                })
            }
            Err(HttpError::UnexpectedServerResponse(_)) if was_turned_away => Err(HttpError::SessionExpired),
            reply => reply,
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.client.delete_session(uri, session, self.token(), headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, sse_stream::Error>>, HttpError> {
        self.client
            .get_stream_with_max_sse_event_size(uri, session, last_event, self.token(), headers, LARGEST_MESSAGE)
            .await
    }
}

pub fn explain_start(server: &Server, cause: &ClientInitializeError) -> Error {
    let problem = match cause {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => return explain_start(server, fallback),
        ClientInitializeError::TransportError { error, .. } => {
            match error.error.downcast_ref().map(|cause| fate(server, cause)) {
                Some(Failure::Unsent(error)) => return error,
                Some(Failure::Refused(cause) | Failure::Lost(cause)) => cause,
                Some(Failure::SessionEnded) => "it ended the session at once".into(),
                None => error.error.to_string(),
            }
        }
        other => other.to_string(),
    };
    unavailable(server, &format!("cannot be used: {}", text::abbreviate(&problem, 500)))
}

pub fn classify(server: &Server, cause: &ServiceError) -> Failure {
    match cause {
        ServiceError::TransportSend(error) if let Some(cause) = error.error.downcast_ref() => fate(server, cause),
        _ => Failure::Lost("the connection broke before the reply came".into()),
    }
}

fn fate(server: &Server, cause: &HttpError) -> Failure {
    let unsent = |why: &str| Failure::Unsent(unavailable(server, why));
    match cause {
        HttpError::AuthRequired(_) => Failure::Unsent(auth::login_required(server, None)),
        HttpError::InsufficientScope(needs) => {
            Failure::Unsent(auth::login_required(server, needs.required_scope.as_deref()))
        }
        HttpError::UnexpectedServerResponse(reply) if reply.starts_with("HTTP 401") => {
            Failure::Unsent(auth::login_required(server, None))
        }
        HttpError::UnexpectedServerResponse(reply)
            if ["HTTP 403", "HTTP 404", "HTTP 405", "HTTP 307", "HTTP 308"]
                .iter()
                .any(|status| reply.starts_with(status)) =>
        {
            unsent(&format!("turned the request away: {}", text::abbreviate(reply, 300)))
        }
        HttpError::HttpStatus(refusal) if refusal.status == 429 => unsent("is limiting requests (HTTP 429)"),
        HttpError::SessionExpired => Failure::SessionEnded,
        HttpError::ReservedHeaderConflict(name) => {
            unsent(&format!("declares the header `{name}`, which the protocol reserves"))
        }
        HttpError::Client(cause) if cause.is_connect() => unsent(&format!("cannot be reached: {}", describe(cause))),
        HttpError::Client(cause) => Failure::Lost(describe(cause)),
        other => Failure::Lost(secrets::redact(&text::abbreviate(&other.to_string(), 500))),
    }
}
