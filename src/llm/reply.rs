//! What a reply can say, whichever API it came through.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::message::{Block, Native, text_or_blocks};
use crate::domain::{budget::Spend, text};

const TOO_LONG: &str = "was cut off at its limit of tokens (max_tokens)";
const OVER_BUDGET: &str = "was cut off at the limit of tokens that the budget had room for";
const ENDED_EARLY: &str = "ended early";
const OUT_OF_CONTEXT: &str = "was cut off at the end of the model's context";

/// It is also the saved shape of a model request's result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    #[serde(deserialize_with = "text_or_blocks")]
    pub content: Vec<Block>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
    /// Why it is no answer, although it was paid for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaw: Option<String>,
    /// Where it was taken from the stored replies: what it cost when it was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused: Option<Spend>,
}

impl Reply {
    /// It stands in the journal for a request that did not fit, so that a replay compacts where the run did.
    pub fn out_of_context() -> Self {
        Self { flaw: Some(OUT_OF_CONTEXT.into()), ..Self::default() }
    }

    /// For one that was cut off at a limit which a cap had lowered.
    pub fn blame_the_budget(&mut self) {
        if self.flaw.as_deref() == Some(TOO_LONG) {
            self.flaw = Some(OVER_BUDGET.into());
        }
    }

    /// Whether it has a flaw that is neither ours nor the provider's.
    pub fn is_models_fault(&self) -> bool {
        self.flaw.as_deref().is_some_and(|flaw| flaw != OVER_BUDGET && !flaw.starts_with(ENDED_EARLY))
    }

    pub fn is_out_of_context(&self) -> bool {
        self.flaw.as_deref() == Some(OUT_OF_CONTEXT)
    }
}

/// A reply as an API's reader gives it.
#[derive(Default)]
pub struct Reading {
    pub content: Vec<Block>,
    /// Empty if there is no reasoning to send back.
    pub native_parts: Vec<Value>,
    pub flaw: Option<String>,
    pub tokens: Tokens,
    /// In US dollars, from a router that says.
    pub cost: Option<f64>,
    /// The service tier that served it, which has prices of its own.
    pub tier: Option<String>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tokens {
    /// With those below.
    pub input: Option<u64>,
    pub cache_read: u64,
    pub cache_written: u64,
    /// Of those, the dearer ones that are kept for an hour.
    pub cache_written_for_an_hour: u64,
    /// With thinking.
    pub output: Option<u64>,
}

/// As both of OpenAI's APIs and the routers write it.
#[derive(Default, Deserialize)]
pub struct Usage {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Caching>,
    input_tokens_details: Option<Caching>,
    cost: Option<Value>,
    is_byok: Option<bool>,
    cost_details: Option<CostDetails>,
}

#[derive(Deserialize)]
struct Caching {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct CostDetails {
    upstream_inference_cost: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> Tokens {
        let input = self.prompt_tokens.or(self.input_tokens);
        let caching = self.prompt_tokens_details.as_ref().or(self.input_tokens_details.as_ref());
        // Some servers count thinking only in the total.
        let rest = self.total_tokens.zip(input).map(|(total, input)| total.saturating_sub(input));
        Tokens {
            input,
            cache_read: caching.and_then(|caching| caching.cached_tokens).unwrap_or(0),
            cache_written: caching.and_then(|caching| caching.cache_write_tokens).unwrap_or(0),
            cache_written_for_an_hour: 0,
            output: self.completion_tokens.or(self.output_tokens).max(rest),
        }
    }

    /// With the user's own key, OpenRouter's `cost` is only its fee, and the provider bills the rest.
    pub fn cost(&self) -> Option<f64> {
        let charged = self.cost.as_ref()?.as_f64()?;
        match self.is_byok {
            Some(true) => Some(charged + self.cost_details.as_ref()?.upstream_inference_cost?),
            _ => Some(charged),
        }
    }
}

/// `None` for the reasons that mean that the model had finished. A reason that is new to us is not one of them.
pub fn flaw_of_ending(reason: &str) -> Option<String> {
    Some(match reason.to_lowercase().as_str() {
        "" | "stop" | "tool_calls" | "tool_call" | "function_call" | "end_turn" | "stop_sequence" | "tool_use"
        | "eos" | "eos_token" | "complete" | "completed" => return None,
        "length" | "max_tokens" | "max_output_tokens" => TOO_LONG.into(),
        "model_length" | "model_context_window_exceeded" => OUT_OF_CONTEXT.into(),
        "refusal" => "is a refusal".into(),
        filter if filter.starts_with("content_filter") || filter == "safety" => {
            "was stopped by a content filter".into()
        }
        other => format!("{ENDED_EARLY}: {}", text::abbreviate(other, 200)),
    })
}

pub fn flaw_of_refusal(words: &str) -> String {
    format!("is a refusal: {}", text::abbreviate(words, 300))
}

/// What is not JSON stays a string, and the tool's schema then tells the model so.
pub fn arguments(written: &Value) -> Value {
    match written.as_str().map(str::trim) {
        Some("") => Value::Object(Default::default()),
        Some(json) => {
            serde_json::from_str(json).ok().filter(|parsed| !text::is_too_deep(parsed)).unwrap_or(json.into())
        }
        None => written.clone(),
    }
}

/// For a stream, in which a string comes in pieces.
pub fn append(whole: &mut Value, piece: &str) {
    match whole {
        Value::String(text) => text.push_str(piece),
        other => *other = piece.into(),
    }
}

/// Servers write null for an empty list or object.
pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
