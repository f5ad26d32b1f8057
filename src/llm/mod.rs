//! Clients for OpenAI-compatible endpoints and for Anthropic.

mod anthropic;
mod endpoint;
pub mod message;
mod openai;

use std::time::Duration;

use reqwest::StatusCode;
use serde_json::{Value, json};

pub use self::endpoint::{Choice, Model};
use self::message::{Block, Message};
use crate::{
    domain::{
        Cause, Code, Error, Remedy,
        budget::Spend,
        call::Dispatched,
        text::{self, json_size},
    },
    journal::Permit,
    os::{self, http::describe, secrets, stop::Stop},
};

/// The waits between tries of a request that was refused.
const BACKOFF: [Duration; 4] =
    [Duration::from_millis(200), Duration::from_millis(400), Duration::from_secs(1), Duration::from_secs(2)];
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const LARGEST_REPLY: usize = 32 << 20;

pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    /// Each has `name`, `description` and `parameters`.
    pub tools: &'a [Value],
    pub max_tokens: Option<u64>,
}

pub struct Reply {
    pub content: Vec<Block>,
    pub spend: Spend,
    /// It stopped at the limit on its length.
    pub is_cut: bool,
}

enum Failure {
    /// The server did not take the request. `Some` says that it may later, and when if it told us.
    Refused(String, Option<Option<Duration>>),
    Unknown(String),
}

impl Model {
    pub fn body(&self, request: &Request) -> Value {
        let mut body = if self.is_anthropic() {
            anthropic::body(request)
        } else {
            openai::body(request, self.provider == "openai")
        };
        body["model"] = self.name.as_str().into();
        if let Some(temperature) = self.policy.temperature {
            body["temperature"] = temperature.into();
        }
        body
    }

    /// The data of a `model.payload` event: sizes and a digest, and no content.
    pub fn measure(&self, request: &Request, body: &Value) -> Value {
        json!({
            "measurement": "gateway payload UTF-8 bytes", "message_count": body["messages"].as_array().map(Vec::len),
            "messages_bytes": json_size(&body["messages"]), "system_content_bytes": request.system.len(),
            "tool_count": request.tools.len(), "tool_schema_bytes": body.get("tools").map_or(0, json_size),
            "tool_schema_sha256": text::sha256(text::to_json(&body["tools"])), "catalog_version": request.tools.len(),
            "provider": self.provider, "model": self.name, "provider_input_tokens": null,
        })
    }

    pub fn send(&self, _: &Permit, body: &Value, stop: &Stop) -> Dispatched<Reply> {
        let mut backoff = BACKOFF.into_iter();
        loop {
            let watch = stop.watch_cancellation();
            let sent = os::runtime().block_on(async {
                tokio::select! {
                    sent = self.post(body) => sent,
                    () = watch.fired() => Err(Failure::Unknown("the run was cancelled while it was in flight".into())),
                }
            });
            let (cause, retry) = match sent {
                Ok(reply) => return Dispatched::Answered(reply),
                Err(Failure::Unknown(cause)) => return Dispatched::Unknown(cause),
                Err(Failure::Refused(cause, retry)) => (secrets::redact(&cause), retry),
            };
            let wait = retry.zip(backoff.next()).map(|(told, usual)| told.unwrap_or(usual));
            let Some(wait) = wait.filter(|wait| *wait <= LONGEST_RETRY_AFTER) else {
                let error = Error::new(
                    Code::ModelUnavailable,
                    format!("{}/{} refused the request: {cause}", self.provider, self.name),
                );
                return Dispatched::Unsent(
                    error.remedy(Remedy::CheckModel).because(Cause::ModelRefusal { may_pass: retry.is_some() }),
                );
            };
            if let Err(stopped) = stop.sleep(wait) {
                return Dispatched::Unsent(stopped);
            }
        }
    }

    async fn post(&self, body: &Value) -> Result<Reply, Failure> {
        let lost = |cause: reqwest::Error| match cause.is_connect() || cause.is_builder() {
            true => Failure::Refused(describe(&cause), cause.is_connect().then_some(None)),
            false => Failure::Unknown(format!("no reply came from the model: {}", describe(&cause))),
        };
        let mut response = self.post_request().map_err(lost)?.json(body).send().await.map_err(lost)?;
        let (status, retry_after, mut bytes) =
            (response.status(), os::http::retry_after(response.headers()), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(lost)?.filter(|_| bytes.len() <= LARGEST_REPLY) {
            bytes.extend_from_slice(&chunk);
        }
        let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if !status.is_success() {
            let said = reply["error"]["message"].as_str().map_or_else(|| String::from_utf8_lossy(&bytes), Into::into);
            let may_pass = status.is_server_error()
                || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
            return Err(Failure::Refused(
                format!("HTTP {status}: {}", text::abbreviate(said.trim(), 500)),
                may_pass.then_some(retry_after),
            ));
        }
        let parsed = if self.is_anthropic() { anthropic::reply(&reply) } else { openai::reply(&reply) };
        let mut parsed = parsed
            .filter(|_| !text::is_too_deep(&reply))
            .ok_or_else(|| Failure::Unknown("the model's reply cannot be parsed".into()))?;
        parsed.spend.cost = parsed.spend.cost.or(self.price(parsed.spend));
        Ok(parsed)
    }
}
