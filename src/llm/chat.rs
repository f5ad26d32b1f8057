//! The Chat Completions API, which Ollama, llama.cpp and vLLM also speak.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Model, Request,
    message::{Block, Message, Role, with_attachments},
    reply::{self, Reading, Usage, or_empty},
};
use crate::{config::harness::Api, domain::text};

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

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
    #[serde(default, deserialize_with = "or_empty")]
    usage: Usage,
    service_tier: Option<String>,
}

#[derive(Deserialize)]
struct Choice {
    message: Option<Said>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Said {
    content: Option<Content>,
    refusal: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    tool_calls: Vec<ToolCall>,
    /// The older form of one call.
    function_call: Option<Function>,
    #[serde(flatten)]
    reasoning: Reasoning,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Parts(Vec<Content>),
    Part {
        #[serde(rename = "type")]
        kind: Option<String>,
        text: Option<String>,
        refusal: Option<String>,
    },
}

#[derive(Deserialize)]
struct ToolCall {
    id: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    function: Function,
    #[serde(flatten)]
    reasoning: Reasoning,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
}

/// Where servers put reasoning that they want back. Gemini's signatures are in `extra_content`.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Reasoning {
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_blocks: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

impl Content {
    fn gather(self, said: &mut String, refused: &mut Option<String>) {
        match self {
            Self::Text(text) => said.push_str(&text),
            Self::Parts(parts) => parts.into_iter().for_each(|part| part.gather(said, refused)),
            Self::Part { kind: Some(kind), .. } if kind == "reasoning" => {}
            Self::Part { text, refusal, .. } => {
                said.extend(text);
                *refused = refusal.or(refused.take());
            }
        }
    }
}

pub fn read(reply: &Value) -> Option<Reading> {
    let Completion { choices, usage, service_tier } = Completion::deserialize(reply).ok()?;
    let choice = choices.into_iter().next()?;
    let ending = reply::flaw_of_ending(choice.finish_reason.as_deref().unwrap_or(""));
    if choice.message.is_none() && ending.is_none() {
        return None;
    }
    let mut said = choice.message.unwrap_or_default();
    let mut text = String::new();
    said.content.into_iter().for_each(|content| content.gather(&mut text, &mut said.refusal));
    let flaw = said.refusal.filter(|words| !words.is_empty()).map(|words| reply::flaw_of_refusal(&words)).or(ending);

    let mut content = Vec::new();
    let thinking =
        [&said.reasoning.reasoning_content, &said.reasoning.reasoning].into_iter().flatten().find_map(Value::as_str);
    content.extend(thinking.map(|thinking| Block::Thinking { thinking: thinking.into() }));
    if !text.is_empty() {
        content.push(Block::Text { text });
    }
    let mut calls = said.tool_calls;
    calls.extend(said.function_call.map(|function| ToolCall { id: None, function, reasoning: Reasoning::default() }));
    if flaw.is_some() {
        calls.clear();
    }
    for (call, number) in calls.iter().zip(1..) {
        let id = call.id.clone().filter(|id| !id.is_empty()).unwrap_or_else(|| format!("call_{number}"));
        let arguments = reply::arguments(&call.function.arguments);
        content.push(Block::ToolCall { id, name: call.function.name.clone()?, arguments });
    }
    let native_parts = with_reasoning(&content, &said.reasoning, &calls).into_iter().collect();
    Some(Reading { native_parts, content, flaw, tokens: usage.tokens(), cost: usage.cost(), tier: service_tier })
}

/// The turn as we would write it, with the server's own fields put back. `None` if it had none.
fn with_reasoning(content: &[Block], reasoning: &Reasoning, calls: &[ToolCall]) -> Option<Value> {
    let plain = message(&Message { role: Role::Assistant, content: content.to_vec(), ..Message::default() });
    let mut turn = plain.clone();
    text::merge(&mut turn, text::to_value(reasoning));
    for (from, to) in calls.iter().zip(turn.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten()) {
        text::merge(to, text::to_value(&from.reasoning));
    }
    (turn != plain).then_some(turn)
}

#[derive(Deserialize)]
struct Chunk {
    #[serde(default, deserialize_with = "or_empty")]
    choices: Vec<ChunkChoice>,
    usage: Option<Value>,
    service_tier: Option<String>,
}

#[derive(Deserialize)]
struct ChunkChoice {
    /// Any field may come in pieces, also one that we do not know.
    #[serde(default)]
    delta: Value,
    finish_reason: Option<String>,
}

/// Some servers give no index, or the same to every call. A new id then begins a new call.
#[derive(Deserialize)]
struct CallName {
    index: Option<u64>,
    id: Option<String>,
}

/// The reply that a stream's chunks add up to. `None` if the stream ended before the reply did.
pub fn assemble(chunks: &[Value], has_end_mark: bool) -> Option<Value> {
    let mut said = json!({});
    let mut calls: Vec<(CallName, Value)> = Vec::new();
    let mut ending = None;
    let mut usage = None;
    let mut tier = None;
    for chunk in chunks {
        let chunk = Chunk::deserialize(chunk).ok()?;
        usage = chunk.usage.or(usage);
        tier = chunk.service_tier.or(tier);
        let Some(ChunkChoice { delta, finish_reason }) = chunk.choices.into_iter().next() else { continue };
        ending = finish_reason.filter(|reason| !reason.is_empty()).or(ending);
        add_delta(&mut said, &delta);
        for piece in delta.get("tool_calls").and_then(Value::as_array).into_iter().flatten() {
            let name = CallName::deserialize(piece).ok()?;
            let has_no_id = name.id.as_deref().is_none_or(str::is_empty);
            match calls.iter_mut().rfind(|(known, _)| known.index == name.index && (has_no_id || known.id == name.id)) {
                Some((_, call)) => add_delta(call, piece),
                None => calls.push((name, piece.clone())),
            }
        }
    }
    said["tool_calls"] = calls.into_iter().map(|(_, call)| call).collect();
    let is_whole = ending.is_some() || (has_end_mark && !chunks.is_empty());
    is_whole.then(
        || json!({ "choices": [{ "message": said, "finish_reason": ending }], "usage": usage, "service_tier": tier }),
    )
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
