//! The Chat Completions API, which Ollama, llama.cpp and vLLM also speak.

use serde_json::{Value, json};

use super::{
    Model, Request,
    message::{Block, Message, Role, with_attachments},
    reply::{self, Reading, Tokens, items},
};
use crate::config::harness::Api;

/// The fields in which servers put reasoning that they want back. Gemini's signatures are in `extra_content`.
const REASONING_FIELDS: [&str; 5] =
    ["reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content"];

pub fn body(model: &Model, request: &Request) -> Value {
    let system = (!request.system.is_empty()).then(|| json!({ "role": "system", "content": request.system }));
    let messages = with_attachments(request.messages);
    let turns = messages
        .iter()
        .flat_map(|each| each.native_parts(Api::Chat, &model.name).unwrap_or_else(|| vec![message(each)]));
    let limit = if model.provider == "openai" { "max_completion_tokens" } else { "max_tokens" };
    let tools: Vec<_> = request.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
    let format = |schema| json!({ "type": "json_schema", "json_schema": { "name": "answer", "schema": schema } });
    let config = &model.policy.config;
    json!({
        "messages": system.into_iter().chain(turns).collect::<Value>(),
        "tools": (!tools.is_empty()).then_some(tools),
        limit: request.max_tokens,
        "reasoning_effort": model.effort(),
        "seed": config.seed,
        "stop": config.stop,
        "response_format": request.schema.map(format),
        "stream_options": model.streams().then(|| json!({ "include_usage": true })),
    })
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

pub fn read(reply: &Value) -> Option<Reading> {
    let choice = &reply["choices"][0];
    let mut flaw = reply::flaw_of_ending(choice["finish_reason"].as_str().unwrap_or(""));
    let said = &choice["message"];
    if !said.is_object() && flaw.is_none() {
        return None;
    }
    let mut content = Vec::new();
    let thinking = said["reasoning_content"].as_str().or(said["reasoning"].as_str());
    content.extend(thinking.map(|thinking| Block::Thinking { thinking: thinking.into() }));
    let parts = items(&said["content"]);
    let texts = parts
        .iter()
        .filter(|part| part["type"] != "reasoning")
        .filter_map(|part| part["text"].as_str().or(part.as_str()));
    let text: String = said["content"].as_str().into_iter().chain(texts).collect();
    if !text.is_empty() {
        content.push(Block::Text { text });
    }
    let refusal =
        [said].into_iter().chain(parts).find_map(|part| part["refusal"].as_str().filter(|words| !words.is_empty()));
    flaw = refusal.map(reply::flaw_of_refusal).or(flaw);

    let legacy_call = said
        .get("function_call")
        .filter(|function| function.is_object())
        .map(|function| json!({ "function": function }));
    let calls: Vec<_> = items(&said["tool_calls"]).iter().chain(&legacy_call).collect();
    for (call, number) in calls.iter().zip(1..).filter(|_| flaw.is_none()) {
        let id =
            call["id"].as_str().filter(|id| !id.is_empty()).map_or_else(|| format!("call_{number}"), str::to_owned);
        let function = &call["function"];
        content.push(Block::ToolCall {
            id,
            name: function["name"].as_str()?.into(),
            arguments: reply::arguments(&function["arguments"]),
        });
    }
    let usage = &reply["usage"];
    let tokens = Tokens {
        input: usage["prompt_tokens"].as_u64(),
        cache_read: usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0),
        cache_written: 0,
        output: usage["completion_tokens"].as_u64(),
    };
    Some(Reading {
        native_parts: with_reasoning(&content, said, &calls).into_iter().collect(),
        content,
        flaw,
        tokens: tokens.with_total(usage["total_tokens"].as_u64()),
        cost: usage["cost"].as_f64(),
    })
}

/// The turn as we would write it, with the server's own fields put back. `None` if it had none.
fn with_reasoning(content: &[Block], said: &Value, calls: &[&Value]) -> Option<Value> {
    let plain = message(&Message { role: Role::Assistant, content: content.to_vec(), ..Message::default() });
    let mut turn = plain.clone();
    let copy = |from: &Value, to: &mut Value| {
        for field in REASONING_FIELDS.into_iter().filter(|field| !from[field].is_null()) {
            to[field] = from[field].clone();
        }
    };
    copy(said, &mut turn);
    for (from, to) in calls.iter().zip(turn.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten()) {
        copy(from, to);
    }
    (turn != plain).then_some(turn)
}

/// The reply that a stream's chunks add up to. `None` if the stream ended before the reply did.
pub fn assemble(chunks: &[Value], has_end_mark: bool) -> Option<Value> {
    let mut said = json!({});
    let mut calls: Vec<Value> = Vec::new();
    let mut ending = &Value::Null;
    let mut usage = &Value::Null;
    for chunk in chunks {
        let choice = &chunk["choices"][0];
        usage = Some(&chunk["usage"]).filter(|usage| usage.is_object()).unwrap_or(usage);
        ending = Some(&choice["finish_reason"])
            .filter(|reason| reason.as_str().is_some_and(|reason| !reason.is_empty()))
            .unwrap_or(ending);
        add_delta(&mut said, &choice["delta"]);
        for delta in items(&choice["delta"]["tool_calls"]) {
            // Some servers give no index, or the same to every call. A new id then begins a new call.
            let has_no_id = delta["id"].as_str().is_none_or(str::is_empty);
            match calls
                .iter_mut()
                .rfind(|call| call["index"] == delta["index"] && (has_no_id || call["id"] == delta["id"]))
            {
                Some(call) => add_delta(call, delta),
                None => calls.push(delta.clone()),
            }
        }
    }
    said["tool_calls"] = calls.into();
    let is_whole = !ending.is_null() || (has_end_mark && !chunks.is_empty());
    is_whole.then(|| json!({ "choices": [{ "message": said, "finish_reason": ending }], "usage": usage }))
}

fn add_delta(whole: &mut Value, delta: &Value) {
    if !whole.is_object() {
        *whole = json!({});
    }
    for (field, piece) in delta.as_object().into_iter().flatten() {
        match (field.as_str(), piece, &mut whole[field]) {
            ("tool_calls", ..) | (_, Value::Null, _) => {}
            ("content" | "refusal" | "reasoning" | "reasoning_content" | "arguments", Value::String(piece), known) => {
                match known {
                    Value::Array(parts) => parts.push(piece.as_str().into()),
                    _ => reply::append(known, piece),
                }
            }
            (_, Value::Array(more), Value::Array(known)) => known.extend_from_slice(more),
            (_, Value::Object(_), known) => add_delta(known, piece),
            (_, Value::String(piece), Value::String(_)) if piece.is_empty() => {}
            (_, _, known) => *known = piece.clone(),
        }
    }
}
