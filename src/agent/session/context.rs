//! What a model would see of a session file: its current branch, compacted and edited.

use std::{collections::HashMap, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::STORE_ENTRY;
use crate::{
    domain::{
        Code, Error, Remedy, Result,
        budget::{Money, Spend},
        text,
    },
    llm::message::{Message, Role},
    os::files,
};

const LARGEST: usize = 256 << 20;
const ENTRY_TYPES: [&str; 13] = [
    "message",
    "context_edit",
    "usage",
    "compaction",
    "branch_summary",
    "model_change",
    "thinking_level_change",
    "active_tools_change",
    "custom",
    "custom_message",
    "label",
    "session_info",
    "leaf",
];

#[derive(Default, Serialize)]
pub struct Context {
    pub system: Vec<String>,
    pub messages: Vec<Message>,
    /// These only narrow the tools that the host offers.
    pub active_tools: Option<Vec<String>>,
    /// What `load` sees.
    pub values: Map<String, Value>,
    #[serde(skip)]
    pub spend: Spend,
    #[serde(skip)]
    pub(super) branch: Vec<Value>,
}

impl Context {
    pub fn read(path: &Path) -> Result<Self> {
        let mut context = Self { branch: current_branch(path)?, ..Self::default() };
        let branch = std::mem::take(&mut context.branch);
        let mut edits = HashMap::new();
        for entry in &branch {
            context.account_for(entry);
            if entry["type"] == "context_edit" {
                edits.insert(entry["targetId"].as_str(), &entry["replacement"]);
            }
        }
        let compacted_at = branch.iter().rposition(|entry| entry["type"] == "compaction");
        let mut kept = Vec::new();
        if let Some(at) = compacted_at {
            let compaction = &branch[at];
            let system = &compaction["systemMessage"];
            let system =
                if system.is_string() { json!({ "role": "system", "content": system }) } else { system.clone() };
            let summary = json!({ "role": "compactionSummary", "summary": compaction["summary"] });
            let tail = compaction["retainedTail"].as_array();
            [&system, &summary].into_iter().chain(tail.into_iter().flatten()).for_each(|message| context.add(message));
            let first_kept =
                branch[..at].iter().position(|entry| tail.is_none() && entry["id"] == compaction["firstKeptEntryId"]);
            // The compaction's own system message stands for the earlier ones.
            kept.extend(
                branch[first_kept.unwrap_or(at)..at]
                    .iter()
                    .filter(|entry| system.is_null() || entry["message"]["role"] != "system"),
            );
        }
        for entry in kept.into_iter().chain(&branch[compacted_at.map_or(0, |at| at + 1)..]) {
            let mut message = message_of(entry);
            match edits.get(&entry["id"].as_str()) {
                Some(Value::Null) => continue,
                Some(replacement) if message.is_object() => {
                    message["content"] = replacement["content"].clone();
                    message["native"] = Value::Null;
                }
                _ => {}
            }
            context.add(&message);
        }
        Ok(Self { branch, ..context })
    }

    /// Null deletes.
    pub fn store(&mut self, writes: &Map<String, Value>) {
        self.values.extend(writes.clone());
        self.values.retain(|_, value| !value.is_null());
    }

    /// Usage, tools and stored values follow the whole branch, whatever was edited or compacted.
    fn account_for(&mut self, entry: &Value) {
        if let Some(usage) = [&entry["usage"], &entry["message"]["usage"]].into_iter().find(|usage| usage.is_object()) {
            let cached = ["cacheRead", "cacheWrite"].map(|key| usage[key].as_u64().unwrap_or(0));
            let tokens_in = usage["input"].as_u64().map(|input| cached.into_iter().fold(input, u64::saturating_add));
            self.spend = self.spend.plus(Spend {
                tokens_in,
                tokens_out: usage["output"].as_u64(),
                cost: usage["cost"]["total"].as_f64().map(Money::from_dollars),
            });
        }
        if entry["type"] == "active_tools_change" {
            self.active_tools = Vec::deserialize(&entry["activeToolNames"]).ok();
        }
        let names = |key: &str| {
            entry["message"][key]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|tool| tool["name"].as_str().or(tool.as_str()))
        };
        if let Some(active) = &mut self.active_tools {
            active.extend(names("toolsAdded").chain(names("addedToolNames")).map(str::to_owned));
            active.retain(|name| !names("toolsRemoved").any(|removed| removed == name));
        }
        if let Some(writes) = entry["data"]["values"].as_object()
            && entry["customType"] == STORE_ENTRY
        {
            self.store(writes);
        }
    }

    fn add(&mut self, record: &Value) {
        match parse_message(record) {
            Ok(Some(message)) if message.role == Role::System => {
                let sections =
                    record["sections"].as_object().into_iter().flat_map(Map::values).filter_map(Value::as_str);
                self.system.extend(
                    [message.text()].into_iter().chain(sections.map(str::to_owned)).filter(|text| !text.is_empty()),
                );
            }
            parsed => self.messages.extend(parsed.ok().flatten()),
        }
    }
}

/// Null for an entry that puts nothing in the context.
fn message_of(entry: &Value) -> Value {
    match entry["type"].as_str() {
        Some("message") => entry["message"].clone(),
        Some("custom_message") => json!({ "role": "user", "content": entry["content"] }),
        Some("branch_summary") => json!({ "role": "branchSummary", "summary": entry["summary"] }),
        _ => Value::Null,
    }
}

fn parse_message(record: &Value) -> Result<Option<Message>, String> {
    let summary = |of_what: &str| {
        Message::new(
            Role::User,
            format!("A summary of {of_what}:\n{}", record["summary"].as_str().unwrap_or_default()),
            [],
        )
    };
    match record["role"].as_str() {
        _ if record.is_null() => Ok(None),
        Some("compactionSummary") => Ok(Some(summary("the conversation so far"))),
        Some("branchSummary") => Ok(Some(summary("a branch that was left"))),
        _ => Message::deserialize(record).map(Some).map_err(|cause| cause.to_string()),
    }
}

fn check_entry(entry: &Value) -> Result<(), String> {
    let kind = entry["type"].as_str().unwrap_or_default();
    if !ENTRY_TYPES.contains(&kind) {
        return Err(text::unknown("entry type", kind, &ENTRY_TYPES));
    }
    if !entry["id"].is_string() || (kind == "message" && entry["message"].is_null()) {
        return Err("the entry lacks its `id` or its `message`".into());
    }
    let replacement = entry["replacement"].get("content").map(|content| json!({ "role": "user", "content": content }));
    let tail = entry["retainedTail"].as_array().into_iter().flatten();
    [message_of(entry)].iter().chain(&replacement).chain(tail).try_for_each(|message| parse_message(message).map(drop))
}

/// From the root to the leaf. Any line that we do not understand rejects the file.
fn current_branch(path: &Path) -> Result<Vec<Value>> {
    let invalid = |line: usize, problem: &str| {
        Error::new(Code::InvalidInput, format!("{}:{line}: {problem}", path.display()))
            .remedy(Remedy::CorrectSessionFile)
    };
    let source = files::read_text(path, LARGEST)?;
    let mut lines = source.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let parse = |(line, number): (&str, usize)| {
        serde_json::from_str::<Value>(line).map_err(|cause| invalid(number, &format!("not JSON ({cause})")))
    };
    let header = parse(lines.next().ok_or_else(|| invalid(1, "the file is empty"))?)?;
    if header["type"] != "session" || header["version"] != 3 {
        return Err(invalid(
            1,
            &format!("expected the header of a version 3 session, and the version is {}", header["version"]),
        ));
    }
    let mut entries = HashMap::new();
    let mut leaf = None;
    for (line, number) in lines {
        let entry = parse((line, number))?;
        check_entry(&entry).map_err(|problem| invalid(number, &problem))?;
        let field = |key: &str| entry[key].as_str().map(str::to_owned);
        let is_leaf = entry["type"] == "leaf";
        if let Some(unknown) =
            field(if is_leaf { "targetId" } else { "parentId" }).filter(|id| !entries.contains_key(id))
        {
            return Err(invalid(number, &format!("it refers to `{unknown}`, which no earlier line has as its id")));
        }
        leaf = field(if is_leaf { "targetId" } else { "id" });
        if entries.insert(field("id").unwrap_or_default(), entry).is_some() {
            return Err(invalid(number, "an earlier line has the same id"));
        }
    }
    let mut branch = Vec::new();
    while let Some(entry) = leaf.and_then(|id| entries.remove(&id)) {
        leaf = entry["parentId"].as_str().map(str::to_owned);
        branch.push(entry);
    }
    branch.reverse();
    Ok(branch)
}
