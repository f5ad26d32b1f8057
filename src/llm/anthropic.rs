//! Anthropic's Messages API.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Model, Offer, Request, closed_schema,
    message::{Block, Message, Role, with_attachments},
    reply::{self, Reading, Tokens, or_empty},
};
use crate::config::harness::Api;

/// The models that take a budget for thinking. Later ones take an effort.
const WITH_BUDGETS: [&str; 5] = ["-3-7", "-4-0", "-4-1", "-4-5", "-4-2025"];
const SMALLEST_BUDGET: u64 = 1_024;

pub fn body(model: &Model, request: &Request) -> Value {
    let messages = with_attachments(request.messages);
    let is_assistant = |message: &Message| message.role == Role::Assistant;
    let parts = |message: &Message| message.native_parts(Api::Messages, &model.name).unwrap_or_else(|| blocks(message));
    // All the results of a batch go in one user turn.
    let turns = messages.chunk_by(|a, b| is_assistant(a) == is_assistant(b)).map(|turn| {
        let role = if is_assistant(&turn[0]) { "assistant" } else { "user" };
        json!({ "role": role, "content": turn.iter().flat_map(parts).collect::<Value>() })
    });
    let tool =
        |tool: &Offer| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters });
    let has_tools = !request.tools.is_empty();
    // The API requires a limit.
    let max_tokens = request.max_tokens.unwrap_or(model.usual_max_tokens());
    let mut body = json!({
        "max_tokens": max_tokens,
        "messages": turns.collect::<Value>(),
        "system": (!request.system.is_empty()).then_some(request.system),
        "tools": has_tools.then(|| request.tools.iter().map(tool).collect::<Value>()),
        // Writing to the cache costs more, so only a conversation that will be sent again does.
        "cache_control": has_tools.then(|| json!({ "type": "ephemeral" })),
        "stop_sequences": model.policy.config.stop,
    });
    match model.effort().filter(|effort| *effort != "none") {
        Some(effort) if WITH_BUDGETS.iter().any(|version| model.name.contains(version)) => {
            let wanted = match effort {
                "minimal" | "low" => 2_048,
                "medium" => 8_192,
                _ => 16_384,
            };
            let budget = (max_tokens / 2).clamp(SMALLEST_BUDGET, wanted);
            body["thinking"] =
                json!((budget < max_tokens).then(|| json!({ "type": "enabled", "budget_tokens": budget })));
        }
        Some(effort) => {
            body["thinking"] = json!({ "type": "adaptive" });
            body["output_config"] = json!({ "effort": if effort == "minimal" { "low" } else { effort } });
        }
        None => {}
    }
    if let Some(schema) = request.schema.and_then(closed_schema::of) {
        body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
    }
    body
}

fn blocks(message: &Message) -> Vec<Value> {
    if message.role == Role::ToolResult {
        let is_error = message.is_error == Some(true);
        return vec![
            json!({ "type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.text(), "is_error": is_error }),
        ];
    }
    let block = |block: &Block| match block {
        Block::Text { text } if !text.trim().is_empty() => Some(json!({ "type": "text", "text": text })),
        Block::Image(image) => Some(
            json!({ "type": "image", "source": { "type": "base64", "media_type": image.mime_type, "data": image.data } }),
        ),
        Block::ToolCall { id, name, arguments } => {
            Some(json!({ "type": "tool_use", "id": id, "name": name, "input": arguments }))
        }
        _ => None,
    };
    message.content.iter().filter_map(block).collect()
}

#[derive(Deserialize)]
struct Response {
    /// As it came, since thinking goes back so.
    content: Vec<Value>,
    stop_reason: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    usage: Usage,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text {
        text: String,
    },
    Thinking {
        thinking: String,
    },
    RedactedThinking,
    ToolUse {
        id: String,
        name: String,
        input: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
struct Usage {
    /// Without those of the cache.
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheCreation>,
    service_tier: Option<String>,
    speed: Option<String>,
}

#[derive(Deserialize)]
struct CacheCreation {
    #[serde(default)]
    ephemeral_1h_input_tokens: u64,
}

pub fn read(reply: &Value) -> Option<Reading> {
    let Response { content: parts, stop_reason, usage } = Response::deserialize(reply).ok()?;
    let mut content = Vec::new();
    let mut native_parts = Vec::new();
    let mut has_thinking = false;
    for written in parts {
        let part = Part::deserialize(&written).ok()?;
        has_thinking |= matches!(part, Part::Thinking { .. } | Part::RedactedThinking);
        // The API sends empty text blocks, and refuses to take them.
        if !matches!(&part, Part::Text { text } if text.trim().is_empty()) {
            native_parts.push(written);
        }
        match part {
            Part::Text { text } => content.push(Block::Text { text }),
            Part::Thinking { thinking } => content.push(Block::Thinking { thinking }),
            Part::ToolUse { id, name, input } => content.push(Block::ToolCall { id, name, arguments: input }),
            Part::RedactedThinking | Part::Other => {}
        }
    }
    let cache_read = usage.cache_read_input_tokens.unwrap_or(0);
    let cache_written = usage.cache_creation_input_tokens.unwrap_or(0);
    let tokens = Tokens {
        input: usage.input_tokens.map(|uncached| uncached.saturating_add(cache_read).saturating_add(cache_written)),
        cache_read,
        cache_written,
        cache_written_for_an_hour: usage.cache_creation.map_or(0, |written| written.ephemeral_1h_input_tokens),
        output: usage.output_tokens,
    };
    Some(Reading {
        content,
        native_parts: if has_thinking { native_parts } else { Vec::new() },
        flaw: reply::flaw_of_ending(stop_reason.as_deref().unwrap_or("")),
        tokens,
        cost: None,
        tier: usage.speed.filter(|speed| speed != "standard").or(usage.service_tier),
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    message: Option<Box<Event>>,
    #[serde(deserialize_with = "or_empty")]
    usage: Map<String, Value>,
    index: usize,
    content_block: Option<Map<String, Value>>,
    #[serde(deserialize_with = "or_empty")]
    delta: Delta,
}

#[derive(Default, Deserialize)]
struct Delta {
    stop_reason: Option<String>,
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
}

/// The reply that a stream's events add up to. `None` if the stream ended before the reply did.
pub fn assemble(events: &[Value]) -> Option<Value> {
    let mut usage = Map::new();
    let mut parts = Vec::new();
    let mut stop_reason = None;
    for event in events {
        let Event { message, usage: counts, index, content_block, delta } = Event::deserialize(event).ok()?;
        let counts = message.into_iter().flat_map(|message| message.usage).chain(counts);
        usage.extend(counts.filter(|(_, count)| !count.is_null()));
        stop_reason = delta.stop_reason.or(stop_reason);
        parts.extend(content_block);
        let pieces = [
            ("text", delta.text),
            ("thinking", delta.thinking),
            ("signature", delta.signature),
            ("partial_json", delta.partial_json),
        ];
        for (field, piece) in pieces {
            if let Some(piece) = piece {
                reply::append(parts.get_mut(index)?.entry(field).or_insert(Value::Null), &piece);
            }
        }
    }
    for part in &mut parts {
        if let Some(written) = part.shift_remove("partial_json") {
            part.insert("input".into(), reply::arguments(&written));
        }
    }
    Some(json!({ "content": parts, "stop_reason": stop_reason?, "usage": usage }))
}
