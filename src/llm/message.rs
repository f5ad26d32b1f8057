//! Messages, in the shape of version 3 session files.

use crate::config::harness::Api;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::Value;

use crate::domain::tool_result::Image;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    System,
    #[default]
    User,
    Assistant,
    ToolResult,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Block {
    Text { text: String },
    Thinking { thinking: String },
    Image(Image),
    ToolCall { id: String, name: String, arguments: Value },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub role: Role,
    #[serde(deserialize_with = "text_or_blocks")]
    pub content: Vec<Block>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
}

/// A model's turn as its API wrote it. Reasoning is signed or encrypted, and must go back unchanged and in its place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Native {
    pub api: Api,
    /// Only the model that wrote it can read it.
    pub model: String,
    pub parts: Vec<Value>,
}

pub fn text_or_blocks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Block>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(vec![Block::Text { text }]),
        blocks => serde_json::from_value(blocks).map_err(D::Error::custom),
    }
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>, images: impl IntoIterator<Item = Image>) -> Self {
        let content =
            [Block::Text { text: text.into() }].into_iter().chain(images.into_iter().map(Block::Image)).collect();
        Self { role, content, ..Self::default() }
    }

    pub fn text(&self) -> String {
        let texts = self
            .content
            .iter()
            .filter_map(|block| if let Block::Text { text } = block { Some(text.as_str()) } else { None });
        texts.collect::<Vec<_>>().join("\n")
    }

    pub fn native_parts(&self, api: Api, model: &str) -> Option<Vec<Value>> {
        self.native
            .as_ref()
            .filter(|native| native.api == api && native.model == model)
            .map(|native| native.parts.clone())
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.content.iter().filter_map(|block| if let Block::Image(image) = block { Some(image) } else { None })
    }

    /// Each call's id, tool and arguments.
    pub fn tool_calls(&self) -> impl Iterator<Item = (&str, &str, &Value)> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolCall { id, name, arguments } => Some((id.as_str(), name.as_str(), arguments)),
            _ => None,
        })
    }
}

/// A tool's message holds only text, so its images follow the whole batch as a user's, each with its source.
pub fn with_attachments(messages: &[Message]) -> Vec<Message> {
    let mut sent = Vec::new();
    for batch in messages.chunk_by(|a, b| a.role == Role::ToolResult && b.role == Role::ToolResult) {
        sent.extend_from_slice(batch);
        let attributed = batch.iter().filter(|message| message.role == Role::ToolResult).flat_map(|result| {
            let [tool, id] =
                [&result.tool_name, &result.tool_call_id].map(|field| field.as_deref().unwrap_or_default());
            result.images().map(move |image| {
                [Block::Text { text: format!("Image from the tool {tool} (call {id}):") }, Block::Image(image.clone())]
            })
        });
        let attributed: Vec<_> = attributed.collect();
        sent.extend(
            attributed
                .chunks(Image::MOST_PER_MESSAGE)
                .map(|images| Message { content: images.concat(), ..Message::default() }),
        );
    }
    sent
}
