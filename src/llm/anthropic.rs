//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{
    Reply, Request,
    message::{Block, Message, Role, with_attachments},
};
use crate::domain::budget::Spend;

/// The API requires a limit.
const USUAL_MAX_TOKENS: u64 = 4_096;

pub fn body(request: &Request) -> Value {
    let (messages, is_assistant) =
        (with_attachments(request.messages), |message: &Message| message.role == Role::Assistant);
    // All the results of a batch go in one user turn.
    let turns = messages.chunk_by(|a, b| is_assistant(a) == is_assistant(b)).map(|turn| {
        json!({ "role": if is_assistant(&turn[0]) { "assistant" } else { "user" }, "content": turn.iter().flat_map(blocks).collect::<Value>() })
    });
    let mut body =
        json!({ "max_tokens": request.max_tokens.unwrap_or(USUAL_MAX_TOKENS), "messages": turns.collect::<Value>() });
    if !request.system.is_empty() {
        body["system"] = request.system.into();
    }
    if !request.tools.is_empty() {
        let tool = |tool: &Value| json!({ "name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"] });
        body["tools"] = request.tools.iter().map(tool).collect();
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

pub fn reply(reply: &Value) -> Option<Reply> {
    let block = |block: &Value| match block["type"].as_str()? {
        "text" => Some(Block::Text { text: block["text"].as_str()?.into() }),
        "tool_use" => Some(Block::ToolCall {
            id: block["id"].as_str()?.into(),
            name: block["name"].as_str()?.into(),
            arguments: block["input"].clone(),
        }),
        _ => None,
    };
    let usage = &reply["usage"];
    let cached = ["cache_creation_input_tokens", "cache_read_input_tokens"].map(|key| usage[key].as_u64().unwrap_or(0));
    let tokens_in =
        usage["input_tokens"].as_u64().map(|uncached| cached.into_iter().fold(uncached, u64::saturating_add));
    let content = reply["content"].as_array()?.iter().filter_map(block).collect();
    Some(Reply {
        content,
        is_cut: reply["stop_reason"] == "max_tokens",
        spend: Spend { tokens_in, tokens_out: usage["output_tokens"].as_u64(), cost: None },
    })
}
