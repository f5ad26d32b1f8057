//! What a reply can say, whichever API it came through.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::{Block, Native, text_or_blocks};
use crate::domain::{budget::Spend, text};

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
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tokens {
    /// With those below.
    pub input: Option<u64>,
    pub cache_read: u64,
    pub cache_written: u64,
    /// With thinking.
    pub output: Option<u64>,
}

impl Tokens {
    /// Some servers count thinking only in the total.
    pub fn with_total(self, total: Option<u64>) -> Self {
        let rest = total.zip(self.input).map(|(total, input)| total.saturating_sub(input));
        Self { output: self.output.max(rest), ..self }
    }
}

/// `None` for the reasons that mean that the model had finished. A reason that is new to us is not one of them.
pub fn flaw_of_ending(reason: &str) -> Option<String> {
    Some(match reason.to_lowercase().as_str() {
        "" | "stop" | "tool_calls" | "tool_call" | "function_call" | "end_turn" | "stop_sequence" | "tool_use"
        | "eos" | "eos_token" | "complete" | "completed" => return None,
        "length" | "max_tokens" | "max_output_tokens" => {
            "was cut off at its limit of tokens (max_tokens, or the budget)".into()
        }
        "model_length" | "model_context_window_exceeded" => OUT_OF_CONTEXT.into(),
        "refusal" => "is a refusal".into(),
        filter if filter.starts_with("content_filter") || filter == "safety" => {
            "was stopped by a content filter".into()
        }
        other => format!("ended early: {}", text::abbreviate(other, 200)),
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

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
