//! OpenAI's Responses API. Nothing is stored there, so reasoning travels back with each request, encrypted.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Model, Offer, Request,
    message::{Block, Message, Role, with_attachments},
    reply::{self, Reading, Usage, or_empty},
};
use crate::config::harness::Api;

pub fn body(model: &Model, request: &Request) -> Value {
    let messages = with_attachments(request.messages);
    let input = messages
        .iter()
        .flat_map(|each| each.native_parts(Api::Responses, &model.name).unwrap_or_else(|| input_items(each)));
    // Strict mode is the default here, and allows no optional argument.
    let tool = |tool: &Offer| json!({ "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false });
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

#[derive(Deserialize)]
struct Response {
    /// As it came, since it goes back so.
    output: Vec<Value>,
    status: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    incomplete_details: Incomplete,
    #[serde(default, deserialize_with = "or_empty")]
    usage: Usage,
    service_tier: Option<String>,
}

#[derive(Default, Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message {
        #[serde(default, deserialize_with = "or_empty")]
        content: Vec<Part>,
        phase: Option<String>,
    },
    Reasoning {
        #[serde(default, deserialize_with = "or_empty")]
        summary: Vec<Part>,
    },
    FunctionCall {
        call_id: String,
        name: String,
        #[serde(default)]
        arguments: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    refusal: Option<String>,
}

pub fn read(reply: &Value) -> Option<Reading> {
    let response = Response::deserialize(reply).ok()?;
    let ending = response.incomplete_details.reason.or(response.status);
    let mut flaw = reply::flaw_of_ending(ending.as_deref().unwrap_or(""));
    let mut content = Vec::new();
    let mut has_state = false;
    for item in &response.output {
        match Item::deserialize(item).ok()? {
            Item::Message { content: parts, phase } => {
                has_state |= phase.is_some();
                flaw = parts.iter().find_map(|part| part.refusal.as_deref()).map(reply::flaw_of_refusal).or(flaw);
                let text = parts.into_iter().filter_map(|part| part.text).collect();
                let is_answer = phase.is_none_or(|phase| phase == "final_answer");
                content.push(if is_answer { Block::Text { text } } else { Block::Thinking { thinking: text } });
            }
            Item::Reasoning { summary } => {
                has_state = true;
                content.extend(
                    summary.into_iter().filter_map(|part| part.text).map(|thinking| Block::Thinking { thinking }),
                );
            }
            Item::FunctionCall { call_id, name, arguments } => {
                content.push(Block::ToolCall { id: call_id, name, arguments: reply::arguments(&arguments) })
            }
            Item::Other => {}
        }
    }
    Some(Reading {
        content,
        native_parts: if has_state { response.output } else { Vec::new() },
        flaw,
        tokens: response.usage.tokens(),
        cost: response.usage.cost(),
        tier: response.service_tier,
    })
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    response: Value,
}

/// A stream's last event holds the whole reply.
pub fn assemble(events: &[Value]) -> Option<Value> {
    let is_last =
        |event: &Event| ["response.completed", "response.incomplete", "response.failed"].contains(&event.kind.as_str());
    Some(events.iter().rev().filter_map(|event| Event::deserialize(event).ok()).find(is_last)?.response)
}
