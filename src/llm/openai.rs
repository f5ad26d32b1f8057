//! The Chat Completions API, which Ollama, llama.cpp and vLLM also speak.

use serde_json::{Value, json};

use super::{
    Reply, Request,
    message::{Block, Message, Role, with_attachments},
};
use crate::domain::{
    budget::{Money, Spend},
    text,
};

pub fn body(request: &Request, is_openai_itself: bool) -> Value {
    let system = (!request.system.is_empty()).then(|| json!({ "role": "system", "content": request.system }));
    let mut body = json!({ "messages": system.into_iter().chain(with_attachments(request.messages).iter().map(message)).collect::<Value>() });
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
    }
    if let Some(most) = request.max_tokens {
        body[if is_openai_itself { "max_completion_tokens" } else { "max_tokens" }] = most.into();
    }
    body
}

fn message(message: &Message) -> Value {
    let part = |block: &Block| match block {
        Block::Text { text } => Some(json!({ "type": "text", "text": text })),
        Block::Image(image) => Some(
            json!({ "type": "image_url", "image_url": { "url": format!("data:{};base64,{}", image.mime_type, image.data) } }),
        ),
        _ => None,
    };
    let call = |(id, name, arguments): (&str, &str, &Value)| json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments.to_string() } });
    match message.role {
        Role::ToolResult => json!({ "role": "tool", "tool_call_id": message.tool_call_id, "content": message.text() }),
        Role::Assistant if message.tool_calls().next().is_some() => {
            json!({ "role": "assistant", "content": message.text(), "tool_calls": message.tool_calls().map(call).collect::<Value>() })
        }
        Role::User if message.images().next().is_some() => {
            json!({ "role": "user", "content": message.content.iter().filter_map(part).collect::<Value>() })
        }
        role => json!({ "role": role, "content": message.text() }),
    }
}

pub fn reply(reply: &Value) -> Option<Reply> {
    let (message, usage) = (reply["choices"][0].get("message")?, &reply["usage"]);
    let said = message["content"].as_str().or(message["refusal"].as_str()).filter(|text| !text.is_empty());
    let mut content: Vec<_> = said.map(|text| Block::Text { text: text.into() }).into_iter().collect();
    for (call, number) in message["tool_calls"].as_array().into_iter().flatten().zip(1..) {
        let written = &call["function"]["arguments"];
        // What is not JSON stays a string, and the tool's schema then tells the model so.
        let arguments = match written.as_str().map(str::trim) {
            Some("") => json!({}),
            Some(written) => {
                serde_json::from_str(written).ok().filter(|parsed| !text::is_too_deep(parsed)).unwrap_or(written.into())
            }
            None => written.clone(),
        };
        let id = call["id"].as_str().map_or_else(|| format!("call_{number}"), str::to_owned);
        content.push(Block::ToolCall { id, name: call["function"]["name"].as_str()?.into(), arguments });
    }
    let cost = usage["cost"].as_f64().map(Money::from_dollars);
    Some(Reply {
        content,
        is_cut: reply["choices"][0]["finish_reason"] == "length",
        spend: Spend {
            tokens_in: usage["prompt_tokens"].as_u64(),
            tokens_out: usage["completion_tokens"].as_u64(),
            cost,
        },
    })
}
