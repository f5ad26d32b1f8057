//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{
    Model, Request,
    message::{Block, Message, Role, with_attachments},
    reply::{self, Reading, Tokens},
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
    let tool = |tool: &Value| {
        json!({
            "name": tool["name"],
            "description": tool["description"],
            "input_schema": tool["parameters"],
        })
    };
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

pub fn read(reply: &Value) -> Option<Reading> {
    let parts = reply["content"].as_array()?;
    let block = |block: &Value| match block["type"].as_str()? {
        "text" => Some(Block::Text { text: block["text"].as_str()?.into() }),
        "thinking" => Some(Block::Thinking { thinking: block["thinking"].as_str()?.into() }),
        "tool_use" => Some(Block::ToolCall {
            id: block["id"].as_str()?.into(),
            name: block["name"].as_str()?.into(),
            arguments: block["input"].clone(),
        }),
        _ => None,
    };
    let usage = &reply["usage"];
    let cache_read = usage["cache_read_input_tokens"].as_u64().unwrap_or(0);
    let cache_written = usage["cache_creation_input_tokens"].as_u64().unwrap_or(0);
    let input = usage["input_tokens"]
        .as_u64()
        .map(|uncached| uncached.saturating_add(cache_read).saturating_add(cache_written));
    let has_thinking = parts.iter().any(|part| part["type"] == "thinking" || part["type"] == "redacted_thinking");
    // The API sends empty text blocks, and refuses to take them.
    let native_parts =
        parts.iter().filter(|part| has_thinking && part["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    Some(Reading {
        content: parts.iter().filter_map(block).collect(),
        native_parts: native_parts.cloned().collect(),
        flaw: reply::flaw_of_ending(reply["stop_reason"].as_str().unwrap_or("")),
        tokens: Tokens { input, cache_read, cache_written, output: usage["output_tokens"].as_u64() },
        cost: None,
    })
}

/// The reply that a stream's events add up to. `None` if the stream ended before the reply did.
pub fn assemble(events: &[Value]) -> Option<Value> {
    let mut usage = serde_json::Map::new();
    let mut parts = Vec::new();
    let mut stop_reason = None;
    for event in events {
        let counts = event["usage"].as_object().or(event["message"]["usage"].as_object()).into_iter().flatten();
        usage.extend(counts.filter(|(_, count)| !count.is_null()).map(|(name, count)| (name.clone(), count.clone())));
        stop_reason = event["delta"]["stop_reason"].as_str().or(stop_reason);
        parts.extend(event["content_block"].as_object().cloned());
        for field in ["text", "thinking", "signature", "partial_json"] {
            if let Some(piece) = event["delta"][field].as_str() {
                let part = parts.get_mut(usize::try_from(event["index"].as_u64()?).ok()?)?;
                reply::append(part.entry(field).or_insert(Value::Null), piece);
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
