//! OpenAI's Responses API. Nothing is stored there, so reasoning travels back with each request, encrypted.

use serde_json::{Value, json};

use super::{
    Model, Request,
    message::{Block, Message, Role, with_attachments},
    reply::{self, Reading, Tokens, items},
};
use crate::config::harness::Api;

pub fn body(model: &Model, request: &Request) -> Value {
    let messages = with_attachments(request.messages);
    let input = messages
        .iter()
        .flat_map(|each| each.native_parts(Api::Responses, &model.name).unwrap_or_else(|| input_items(each)));
    // Strict mode is the default here, and allows no optional argument.
    let tool = |tool: &Value| json!({ "type": "function", "name": tool["name"], "description": tool["description"], "parameters": tool["parameters"], "strict": false });
    let tools: Vec<_> = request.tools.iter().map(tool).collect();
    let format =
        |schema| json!({ "format": { "type": "json_schema", "name": "answer", "schema": schema, "strict": false } });
    json!({
        "instructions": (!request.system.is_empty()).then_some(request.system),
        "input": input.collect::<Value>(),
        "tools": (!tools.is_empty()).then_some(tools),
        "max_output_tokens": request.max_tokens,
        "reasoning": model.effort().map(|effort| json!({ "effort": effort })),
        "text": request.schema.map(format),
        "store": false,
        "include": model.can_reason().then_some(["reasoning.encrypted_content"]),
    })
}

fn input_items(message: &Message) -> Vec<Value> {
    let text = message.text();
    match message.role {
        Role::ToolResult => {
            vec![json!({ "type": "function_call_output", "call_id": message.tool_call_id, "output": text })]
        }
        Role::Assistant => {
            let said = (!text.is_empty()).then(|| json!({ "role": "assistant", "content": text }));
            let calls = message.tool_calls().map(|(id, name, arguments)| {
                json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() })
            });
            said.into_iter().chain(calls).collect()
        }
        role => {
            let part = |block: &Block| match block {
                Block::Text { text } => Some(json!({ "type": "input_text", "text": text })),
                Block::Image(image) => Some(json!({
                    "type": "input_image", "detail": "auto", "image_url": format!("data:{};base64,{}", image.mime_type, image.data),
                })),
                _ => None,
            };
            vec![json!({ "role": role, "content": message.content.iter().filter_map(part).collect::<Value>() })]
        }
    }
}

pub fn read(reply: &Value) -> Option<Reading> {
    let output = reply["output"].as_array()?;
    let mut flaw = reply::flaw_of_ending(
        reply["incomplete_details"]["reason"].as_str().or(reply["status"].as_str()).unwrap_or(""),
    );
    let mut content = Vec::new();
    for item in output {
        match item["type"].as_str() {
            Some("message") => {
                let parts = items(&item["content"]);
                flaw = parts.iter().find_map(|part| part["refusal"].as_str()).map(reply::flaw_of_refusal).or(flaw);
                content.push(Block::Text { text: parts.iter().filter_map(|part| part["text"].as_str()).collect() });
            }
            Some("reasoning") => {
                let summaries = items(&item["summary"]).iter().filter_map(|part| part["text"].as_str());
                content.extend(summaries.map(|thinking| Block::Thinking { thinking: thinking.into() }));
            }
            Some("function_call") => content.push(Block::ToolCall {
                id: item["call_id"].as_str()?.into(),
                name: item["name"].as_str()?.into(),
                arguments: reply::arguments(&item["arguments"]),
            }),
            _ => {}
        }
    }
    let usage = &reply["usage"];
    let cached = |key: &str| usage["input_tokens_details"][key].as_u64().unwrap_or(0);
    let tokens = Tokens {
        input: usage["input_tokens"].as_u64(),
        cache_read: cached("cached_tokens"),
        cache_written: cached("cache_write_tokens"),
        output: usage["output_tokens"].as_u64(),
    };
    let has_state = output.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string());
    let native_parts = if has_state { output.clone() } else { Vec::new() };
    Some(Reading { content, native_parts, flaw, tokens: tokens.with_total(usage["total_tokens"].as_u64()), cost: None })
}

/// A stream's last event holds the whole reply.
pub fn assemble(events: &[Value]) -> Option<Value> {
    let is_last = |event: &&Value| {
        matches!(event["type"].as_str(), Some("response.completed" | "response.incomplete" | "response.failed"))
    };
    Some(events.iter().rfind(is_last)?["response"].clone())
}
