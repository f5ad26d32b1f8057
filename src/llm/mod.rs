//! Clients for OpenAI, for Anthropic, and for servers that speak either's API.
//!
//! They are our own because a request that was never sent must be told from one whose reply was lost. On its streaming
//! path the crate `genai` gives both as one boxed error, which only a downcast to its own HTTP client's type would part.

mod anthropic;
mod chat;
mod closed_schema;
mod endpoint;
mod foreign;
pub mod message;
mod prices;
mod reply;
mod responses;
mod transport;

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use serde::Serialize;
use serde_json::{Value, json};

pub use self::{
    endpoint::{Choice, Model, providers},
    foreign::ForeignRequest,
    prices::Prices,
    reply::Reply,
};
use self::{
    message::{Block, Message, Native},
    transport::{Failure, Refusal},
};
use crate::{
    config::harness::Api,
    domain::{
        Cause, Code, Error, ModelRemedy, WorktreeRemedy,
        budget::{Money, Spend},
        call::Dispatched,
        rate::Destination,
        text::{self, json_size},
    },
    journal::Permit,
    os::{self, secrets, stop::Stop},
};

const USUAL_RETRY_SECONDS: u32 = 300;
/// An address that has never answered is more likely wrong than restarting.
const PATIENCE_WITH_STRANGERS: Duration = Duration::from_secs(4);
static HAS_BEEN_ANSWERED: AtomicBool = AtomicBool::new(false);

/// A tool as a model is told of it.
#[derive(Serialize)]
pub struct Offer {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [Offer],
    pub max_tokens: Option<u64>,
    /// Of an object, for the APIs that can hold a reply to it.
    pub schema: Option<&'a Value>,
}

/// A request that was turned away, and is to be sent again.
pub struct Retry {
    pub pause: Duration,
    /// The server named the pause.
    pub is_asked_for: bool,
    pub may_have_cost: bool,
}

impl Model {
    pub fn destination(&self) -> Destination {
        let host = url::Url::parse(&self.base).map(|url| Destination::of(&url)).unwrap_or_default();
        Destination { provider: Some(self.provider.clone()), model: Some(self.name.clone()), ..host }
    }

    pub fn body(&self, request: &Request) -> Value {
        let mut body = match self.api {
            Api::Chat => chat::body(self, request),
            Api::Responses => responses::body(self, request),
            Api::Messages => anthropic::body(self, request),
        };
        let policy = &self.policy;
        text::merge(&mut body, json!({ "model": self.name }));
        if self.takes_sampling() {
            text::merge(&mut body, json!({ "temperature": policy.temperature, "top_p": policy.config.top_p }));
        }
        text::merge(&mut body, json!({ "stream": self.streams().then_some(true) }));
        text::merge(&mut body, policy.config.extra_body.clone().into());
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        body
    }

    /// The data of a `model.payload` event: sizes and a digest, and no content.
    pub fn measure(&self, request: &Request, body: &Value) -> Value {
        let messages = body.get("input").unwrap_or(&body["messages"]);
        json!({
            "measurement": "gateway payload UTF-8 bytes", "message_count": messages.as_array().map(Vec::len),
            "messages_bytes": json_size(messages), "system_content_bytes": request.system.len(),
            "tool_count": request.tools.len(), "tool_schema_bytes": body.get("tools").map_or(0, json_size),
            "tool_schema_sha256": text::sha256(text::to_json(&body["tools"])), "catalog_version": request.tools.len(),
            "provider": self.provider, "model": self.name, "provider_input_tokens": null,
        })
    }

    /// Tries again for as long as the server turns the request away for a reason that may pass. `before_another_try`
    /// does the waiting.
    pub fn send(
        &self,
        _: &Permit,
        body: &Value,
        stop: &Stop,
        before_another_try: &dyn Fn(Retry) -> Result<(), Error>,
    ) -> Dispatched<(Reply, Spend)> {
        let began = Instant::now();
        let mut patience = Duration::from_secs(self.policy.config.retry_seconds.unwrap_or(USUAL_RETRY_SECONDS).into());
        let mut may_have_cost = false;
        let mut pauses = 0;
        loop {
            let refusal = match self.post_unless_cancelled(body, stop) {
                Ok(document) => {
                    HAS_BEEN_ANSWERED.store(true, Ordering::Relaxed);
                    return self
                        .read(&document)
                        .map(|(reply, spend)| (reply, if may_have_cost { Spend::UNKNOWN } else { spend }));
                }
                Err(Failure::Lost(cause)) => return Dispatched::Unknown(cause),
                Err(Failure::Refused(refusal)) => refusal,
                Err(Failure::Unreachable(cause)) => {
                    if !HAS_BEEN_ANSWERED.load(Ordering::Relaxed) && self.policy.config.retry_seconds.is_none() {
                        patience = PATIENCE_WITH_STRANGERS;
                    }
                    Refusal::of_cause(cause, true)
                }
            };
            may_have_cost |= refusal.may_have_cost;
            let said =
                format!("{}/{} refused the request: {}", self.provider, self.name, secrets::redact(&refusal.cause));
            // A server that keeps asking for no wait at all still gets longer and longer ones.
            let backoff = os::http::backoff(pauses);
            let pause = refusal.retry_after.filter(|told| pauses < 3 || *told > backoff).unwrap_or(backoff);
            pauses += 1;
            let waited = if refusal.may_pass && began.elapsed().saturating_add(pause) <= patience {
                if pause > PATIENCE_WITH_STRANGERS {
                    tracing::warn!("{said}; trying again in {} s", pause.as_secs());
                }
                before_another_try(Retry {
                    pause,
                    is_asked_for: refusal.retry_after.is_some(),
                    may_have_cost: refusal.may_have_cost,
                })
            } else if refusal.is_overflow {
                let message = format!("the request is too long for the model's context: {said}");
                Err(Error::new(Code::ModelUnavailable, message)
                    .remedy(WorktreeRemedy::ShortenPrompt)
                    .because(Cause::ContextOverflow))
            } else {
                let cause = Cause::ModelRefusal { may_pass: refusal.may_pass };
                Err(Error::new(Code::ModelUnavailable, said).remedy(ModelRemedy::CheckModel).because(cause))
            };
            match waited {
                Ok(()) => {}
                Err(error) if may_have_cost => return Dispatched::Unknown(error.message),
                Err(error) => return Dispatched::Unsent(error),
            }
        }
    }

    fn post_unless_cancelled(&self, body: &Value, stop: &Stop) -> Result<Value, Failure> {
        let watch = stop.watch_cancellation();
        os::runtime().block_on(async {
            tokio::select! {
                sent = self.post(body) => sent,
                () = watch.fired() => Err(Failure::Lost("the run was cancelled while it was in flight".into())),
            }
        })
    }

    fn read(&self, document: &Value) -> Dispatched<(Reply, Spend)> {
        let reading = match self.api {
            Api::Chat => chat::read(document),
            Api::Responses => responses::read(document),
            Api::Messages => anthropic::read(document),
        };
        let mut reading = match reading {
            Some(reading) if !text::is_too_deep(document) => reading,
            _ => return Dispatched::Unknown("the model's reply cannot be parsed".into()),
        };
        // Its arguments may be whole, and still be only half of what the model meant to do.
        reading.content.retain(|block| reading.flaw.is_none() || !matches!(block, Block::ToolCall { .. }));
        let native = (!reading.native_parts.is_empty()).then(|| Native {
            api: self.api,
            model: self.name.clone(),
            parts: reading.native_parts,
        });
        let cost = reading.cost.map(Money::from_dollars).or_else(|| self.cost(reading.tokens, reading.tier.as_deref()));
        let spend = Spend { tokens_in: reading.tokens.input, tokens_out: reading.tokens.output, cost };
        Dispatched::Answered((Reply { content: reading.content, native, flaw: reading.flaw, reused: None }, spend))
    }
}
