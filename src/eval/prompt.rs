//! What a case says to a model: one prompt, a conversation so far, or turns that it answers one by one.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::written::Flaw;
use crate::llm::message::{Message, Role};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Said {
    #[serde(deserialize_with = "speaker")]
    pub role: Role,
    #[serde(deserialize_with = "words")]
    pub content: String,
}

#[derive(Clone, Default, Serialize)]
pub struct Prompt {
    pub before: Vec<Said>,
    /// The first that the model answers.
    pub text: String,
    #[serde(skip)]
    pub images: Vec<PathBuf>,
    pub follow_ups: Vec<String>,
}

fn speaker<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Role, D::Error> {
    match String::deserialize(deserializer)?.to_lowercase().as_str() {
        "system" | "developer" => Ok(Role::System),
        "user" => Ok(Role::User),
        "assistant" => Ok(Role::Assistant),
        other => Err(serde::de::Error::unknown_variant(other, &["system", "user", "assistant"])),
    }
}

/// A text, a number, or a list of parts that are all text.
fn words<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    struct Part {
        text: String,
    }
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        parts => Vec::<Part>::deserialize(parts)
            .map(|parts| parts.into_iter().map(|part| part.text).collect::<Vec<_>>().join("\n"))
            .map_err(|_| serde::de::Error::custom("a message's content must be text")),
    }
}

impl Prompt {
    /// `turns` follow `prompt`, and both follow `messages`. With neither, the last message is what the model answers.
    pub(super) fn of(messages: Option<&Value>, prompt: Option<&String>, turns: &[String]) -> Result<Self, Flaw> {
        let mut before = match messages {
            // Published sets mix the two forms in one column.
            Some(Value::String(text)) => vec![Said { role: Role::User, content: text.clone() }],
            Some(list) => Vec::deserialize(list).map_err(|cause| ("messages", cause.to_string()))?,
            None => Vec::new(),
        };
        let mut asked: Vec<_> = prompt.into_iter().chain(turns).cloned().collect();
        if asked.is_empty() {
            let last = before.pop_if(|last| last.role == Role::User);
            asked.push(
                last.ok_or(("messages", "the last must be the user's, for the model to answer".to_owned()))?.content,
            );
        }
        if asked.iter().any(|text| text.trim().is_empty()) {
            return Err((if turns.is_empty() { "prompt" } else { "turns" }, "it is empty".into()));
        }
        Ok(Self { before, text: asked.remove(0), images: Vec::new(), follow_ups: asked })
    }

    pub fn is_one_message(&self) -> bool {
        self.before.is_empty() && self.follow_ups.is_empty()
    }

    pub fn earlier_messages(&self) -> Vec<Message> {
        self.before.iter().map(|said| Message::new(said.role, &said.content, [])).collect()
    }

    /// Up to the user's last turn, with the model's `replies` to the others.
    pub fn conversation(&self, replies: &[String]) -> Vec<Said> {
        let mut said = self.before.clone();
        said.push(Said { role: Role::User, content: self.text.clone() });
        let mut replies = replies.iter();
        for follow_up in &self.follow_ups {
            said.extend(replies.next().map(|reply| Said { role: Role::Assistant, content: reply.clone() }));
            said.push(Said { role: Role::User, content: follow_up.clone() });
        }
        said
    }

    /// For a report.
    pub fn shown(&self, replies: &[String]) -> String {
        if self.is_one_message() {
            return self.text.clone();
        }
        let line = |said: &Said| format!("{:?}: {}", said.role, said.content);
        self.conversation(replies).iter().map(line).collect::<Vec<_>>().join("\n\n")
    }
}
