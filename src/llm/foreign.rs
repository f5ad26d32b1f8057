//! Model requests that a script makes with a client of its own. They are only recognized, and their usage read.

use futures_util::FutureExt;
use serde::{Deserialize, de::IgnoredAny};
use url::Url;

use super::{Model, reply::Tokens};
use crate::{
    config::harness::{Api, ModelPolicy},
    domain::{budget::Spend, call::Dispatched},
    os,
};

#[derive(Deserialize)]
struct Body {
    model: String,
    #[serde(alias = "max_completion_tokens", alias = "max_output_tokens")]
    max_tokens: Option<u64>,
    #[serde(alias = "input", alias = "prompt")]
    #[expect(dead_code, reason = "a body without one is not a model's")]
    messages: IgnoredAny,
    #[serde(default)]
    tools: Vec<Tool>,
    /// With one of these, the provider acts for the caller or keeps its state.
    conversation: Option<IgnoredAny>,
    mcp_servers: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Tool {
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// What a reply with no text, such as an embedding, says of its usage.
#[derive(Deserialize)]
struct Metered {
    usage: Usage,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: u64,
    #[serde(default)]
    completion_tokens: u64,
}

pub struct ForeignRequest {
    pub model: Model,
    pub max_tokens: Option<u64>,
    /// It gives the provider tools that act in the world, or adds to a conversation that the provider keeps.
    pub has_effects: bool,
}

impl ForeignRequest {
    /// `None` unless it is a POST of OpenAI's or Anthropic's API, to whichever server.
    pub fn recognize(url: &Url, body: &[u8], policy: &ModelPolicy) -> Option<Self> {
        let (api, longest_reply) = match url.path().rsplit('/').next()? {
            "completions" => (Api::Chat, None),
            "embeddings" => (Api::Chat, Some(1)),
            "responses" => (Api::Responses, None),
            "messages" => (Api::Messages, None),
            _ => return None,
        };
        let body: Body = serde_json::from_slice(body).ok()?;
        // Services that send people messages have such a path too. Anthropic's API demands this field.
        if api == Api::Messages && body.max_tokens.is_none() {
            return None;
        }
        let is_at = |variable, usual| {
            url.host_str() == Some(usual) || os::env(variable).is_some_and(|base| url.as_str().starts_with(&base))
        };
        let provider = match api {
            Api::Messages if is_at("ANTHROPIC_BASE_URL", "api.anthropic.com") => "anthropic",
            _ if is_at("OPENAI_BASE_URL", "api.openai.com") => "openai",
            _ => "openai-compatible",
        };
        let calls_servers = body.tools.iter().any(|tool| tool.kind.as_deref() == Some("mcp"));
        Some(Self {
            has_effects: calls_servers || body.conversation.is_some() || body.mcp_servers.is_some(),
            max_tokens: body.max_tokens.or(longest_reply),
            model: Model::for_metering(provider, body.model, api, url.as_str(), policy),
        })
    }

    /// What a successful reply cost.
    pub fn spend(&self, reply: &[u8], is_stream: bool) -> Spend {
        let document = match is_stream {
            // The whole stream is at hand, so reading it waits for nothing.
            true => self.model.assemble(reply.to_vec()).now_or_never().and_then(Result::ok),
            false => serde_json::from_slice(reply).ok(),
        };
        let Some(document) = document else { return Spend::UNKNOWN };
        if let Dispatched::Answered((_, spend)) = self.model.read(&document) {
            return spend;
        }
        let Ok(Metered { usage }) = Metered::deserialize(&document) else { return Spend::UNKNOWN };
        let tokens =
            Tokens { input: Some(usage.prompt_tokens), output: Some(usage.completion_tokens), ..Tokens::default() };
        Spend { tokens_in: tokens.input, tokens_out: tokens.output, cost: self.model.cost(tokens, None) }
    }
}
