//! One request over HTTP: whether it was sent, and the reply as one JSON document, however it came.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::{StatusCode, header::CONTENT_TYPE};
use serde_json::Value;

use super::{Model, anthropic, chat, responses};
use crate::{
    config::harness::Api,
    domain::text,
    os::{self, http::describe},
};

/// A stream spends a few hundred bytes on each token.
const LARGEST_REPLY: usize = 128 << 20;
const PASSING_KINDS: [&str; 7] =
    ["rate_limit", "overloaded", "server_error", "api_error", "timeout", "unavailable", "resource_exhausted"];

/// How OpenAI, Anthropic, Gemini, llama.cpp, vLLM and Bedrock say that a request is too long for the model.
const OVERFLOWS: [&str; 9] = [
    "context_length_exceeded",
    "context length",
    "context window",
    "context limit",
    "prompt is too long",
    "input is too long",
    "input token count",
    "exceed_context_size",
    "request_too_large",
];

pub enum Failure {
    Unreachable(String),
    Refused(Refusal),
    /// It was sent, and no reply came that can be read.
    Lost(String),
}

pub struct Refusal {
    pub cause: String,
    pub may_pass: bool,
    pub retry_after: Option<Duration>,
    /// The model may have worked on it, and been paid.
    pub may_have_cost: bool,
    pub is_overflow: bool,
}

impl Refusal {
    pub fn of_cause(cause: String, may_pass: bool) -> Self {
        Self { cause, may_pass, retry_after: None, may_have_cost: false, is_overflow: false }
    }

    /// `status` is the HTTP status, or for an error inside a 200 the code that it gives.
    fn of(status: Option<StatusCode>, error: &Value, fallback: &str) -> Self {
        let kind = format!("{} {} {}", error["code"], error["type"], error["status"]).to_lowercase();
        let said = error["message"].as_str().or(error.as_str()).unwrap_or(fallback);
        let is_out_of_money = kind.contains("insufficient_quota") || kind.contains("billing");
        let may_pass = match status {
            Some(status) => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
            None => PASSING_KINDS.iter().any(|passing| kind.contains(passing)),
        };
        let all_words = format!("{kind} {}", said.to_lowercase());
        let is_overflow = OVERFLOWS.iter().any(|words| all_words.contains(words));
        let heading = status.map_or("an error in its reply".into(), |status| format!("HTTP {status}"));
        Self {
            cause: format!("{heading}: {}", text::abbreviate(said.trim(), 500)),
            may_pass: may_pass && !is_out_of_money && !is_overflow,
            is_overflow,
            retry_after: None,
            // 524 is Cloudflare's 504.
            may_have_cost: status.is_some_and(|status| matches!(status.as_u16(), 504 | 524)),
        }
    }

    /// Of a reply or an event that came with a 200.
    fn inside(document: &Value) -> Option<Self> {
        let places = [&document["error"], &document["choices"][0]["error"], &document["response"]["error"]];
        let is_error = |place: &&Value| {
            place.as_object().is_some_and(|fields| !fields.is_empty())
                || place.as_str().is_some_and(|said| !said.is_empty())
        };
        let error = places.into_iter().find(is_error).or((document["type"] == "error").then_some(document))?;
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let status =
            code.filter(|code| (400..600).contains(code)).and_then(|code| StatusCode::from_u16(code as u16).ok());
        Some(Self::of(status, error, &error.to_string()))
    }
}

impl Model {
    pub(super) async fn post(&self, body: &Value) -> Result<Value, Failure> {
        let lost = |cause: reqwest::Error| match (cause.is_connect(), cause.is_builder()) {
            (true, _) => Failure::Unreachable(describe(&cause)),
            (_, true) => Failure::Refused(Refusal::of_cause(describe(&cause), false)),
            _ => Failure::Lost(format!("no reply came from the model: {}", describe(&cause))),
        };
        let mut response = self.post_request().map_err(lost)?.json(body).send().await.map_err(lost)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > LARGEST_REPLY {
                return Err(Failure::Lost(format!("the model's reply is over {} MiB", LARGEST_REPLY >> 20)));
            }
        }
        let headers = response.headers();
        let with_headers = |mut refusal: Refusal| {
            refusal.retry_after = os::http::retry_after(headers);
            refusal.may_pass &= headers.get("x-should-retry").is_none_or(|advice| advice != "false");
            Failure::Refused(refusal)
        };
        let is_stream = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        if is_stream && response.status().is_success() {
            return self.assemble(bytes).await;
        }
        let document = serde_json::from_slice(&bytes).unwrap_or(Value::Null);
        if !response.status().is_success() {
            // Gemini puts its error in a list.
            let error = &document.get(0).unwrap_or(&document)["error"];
            return Err(with_headers(Refusal::of(Some(response.status()), error, &String::from_utf8_lossy(&bytes))));
        }
        Refusal::inside(&document).map_or(Ok(document), |refusal| Err(with_headers(refusal)))
    }

    pub(super) async fn assemble(&self, mut bytes: Vec<u8>) -> Result<Value, Failure> {
        let broken = || Failure::Lost("the model's stream broke off before the end of its reply".into());
        // An event counts only once a blank line follows it.
        bytes.extend(b"\n\n");
        let whole = stream::iter([Ok::<_, std::io::Error>(bytes.as_slice())]);
        let mut events = sse_stream::SseStream::from_bytes_stream(whole);
        let mut documents = Vec::new();
        let mut has_end_mark = false;
        while let Some(event) = events.next().await {
            match event.map_err(|_| broken())?.data.as_deref().map(str::trim) {
                None | Some("") => {}
                Some("[DONE]") => has_end_mark = true,
                Some(json) => {
                    let document = serde_json::from_str(json).map_err(|_| broken())?;
                    if let Some(refusal) = Refusal::inside(&document) {
                        return Err(Failure::Refused(Refusal {
                            may_have_cost: refusal.may_have_cost || !documents.is_empty(),
                            ..refusal
                        }));
                    }
                    documents.push(document);
                }
            }
        }
        match self.api {
            Api::Chat => chat::assemble(&documents, has_end_mark),
            Api::Responses => responses::assemble(&documents),
            Api::Messages => anthropic::assemble(&documents),
        }
        .ok_or_else(broken)
    }
}
