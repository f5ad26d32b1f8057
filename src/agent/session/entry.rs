//! One line of a session file.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::STORE_ENTRY;
use crate::{
    domain::{
        budget::{Money, Spend},
        text,
    },
    llm::message::{Block, Message, Role, text_or_blocks},
};

const CONVERSATION: &str = "the conversation so far";
const LEFT_BRANCH: &str = "a branch that was left";
const TYPES: [&str; 13] = [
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

pub struct Entry {
    pub id: String,
    pub parent_id: Option<String>,
    pub spend: Option<Spend>,
    pub kind: Kind,
    /// With the fields that we do not read, for a transcript that continues the branch.
    pub written: Value,
}

pub enum Kind {
    Message(Box<Record>),
    Compaction(Box<Compaction>),
    /// Without new content, it takes the message out.
    Edit {
        target_id: Option<String>,
        content: Option<Vec<Block>>,
    },
    ActiveTools(Option<Vec<String>>),
    Stored(Map<String, Value>),
    /// Makes the branch that ends there the current one.
    Leaf(Option<String>),
    /// It changes nothing that a model sees.
    Note,
}

/// A message, and what a session keeps beside it.
#[derive(Clone, Default)]
pub struct Record {
    pub message: Message,
    /// More of a system message's text.
    pub sections: Vec<String>,
    pub tools_added: Vec<String>,
    pub tools_removed: Vec<String>,
    spend: Option<Spend>,
}

pub struct Compaction {
    pub system: Option<Record>,
    pub summary: Record,
    pub kept: Kept,
}

/// What stands beside a summary.
pub enum Kept {
    Messages(Vec<Record>),
    EntriesFrom(Option<String>),
}

/// The keys of all types of entry.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EntryFields {
    r#type: String,
    id: String,
    parent_id: Option<String>,
    target_id: Option<String>,
    usage: Option<Usage>,
    message: Option<Value>,
    summary: Option<String>,
    system_message: Option<Value>,
    retained_tail: Option<Vec<Value>>,
    first_kept_entry_id: Option<String>,
    replacement: Option<Content>,
    active_tool_names: Option<Vec<String>>,
    custom_type: Option<String>,
    data: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecordFields {
    role: String,
    summary: Option<String>,
    sections: Option<Map<String, Value>>,
    usage: Option<Usage>,
    tools_added: Option<Vec<Tool>>,
    added_tool_names: Option<Vec<Tool>>,
    tools_removed: Option<Vec<Tool>>,
}

#[derive(Deserialize)]
struct Content {
    #[serde(deserialize_with = "text_or_blocks")]
    content: Vec<Block>,
}

#[derive(Deserialize)]
struct Stored {
    values: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a tool, or its name")]
enum Tool {
    Name(String),
    Described { name: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    input: Option<u64>,
    output: Option<u64>,
    cache_read: Option<u64>,
    cache_write: Option<u64>,
    cost: Option<Cost>,
}

#[derive(Deserialize)]
struct Cost {
    total: Option<f64>,
}

impl Entry {
    pub fn read(written: Value) -> Result<Self, String> {
        let fields: EntryFields = typed(&written)?;
        let mut spend = fields.usage.map(Usage::spend);
        let kind = match fields.r#type.as_str() {
            "message" => {
                let record = Record::read(&fields.message.ok_or("the entry lacks its `message`")?)?;
                spend = spend.or(record.spend);
                Kind::Message(record.into())
            }
            "custom_message" => {
                let Content { content } = typed(&written)?;
                Kind::Message(Record::of(Message { content, ..Message::default() }).into())
            }
            "branch_summary" => Kind::Message(Record::summary(LEFT_BRANCH, fields.summary).into()),
            "compaction" => {
                let system = match fields.system_message {
                    Some(Value::String(text)) => Some(Record::of(Message::new(Role::System, text, []))),
                    other => other.as_ref().map(Record::read).transpose()?,
                };
                let kept = match fields.retained_tail {
                    Some(tail) => Kept::Messages(tail.iter().map(Record::read).collect::<Result<_, _>>()?),
                    None => Kept::EntriesFrom(fields.first_kept_entry_id),
                };
                let summary = Record::summary(CONVERSATION, fields.summary);
                Kind::Compaction(Box::new(Compaction { system, summary, kept }))
            }
            "context_edit" => {
                Kind::Edit { target_id: fields.target_id, content: fields.replacement.map(|new| new.content) }
            }
            "active_tools_change" => Kind::ActiveTools(fields.active_tool_names),
            "custom" if fields.custom_type.as_deref() == Some(STORE_ENTRY) => {
                let Stored { values } = typed(&fields.data.unwrap_or_default())?;
                Kind::Stored(values)
            }
            "leaf" => Kind::Leaf(fields.target_id),
            other if TYPES.contains(&other) => Kind::Note,
            unknown => return Err(text::unknown("entry type", unknown, &TYPES)),
        };
        Ok(Self { id: fields.id, parent_id: fields.parent_id, spend, kind, written })
    }
}

impl Record {
    fn of(message: Message) -> Self {
        Self { message, ..Self::default() }
    }

    fn summary(of_what: &str, summary: Option<String>) -> Self {
        Self::of(Message::new(Role::User, format!("A summary of {of_what}:\n{}", summary.unwrap_or_default()), []))
    }

    fn read(written: &Value) -> Result<Self, String> {
        let fields: RecordFields = typed(written)?;
        let message = match fields.role.as_str() {
            "compactionSummary" => Self::summary(CONVERSATION, fields.summary).message,
            "branchSummary" => Self::summary(LEFT_BRANCH, fields.summary).message,
            _ => typed(written)?,
        };
        let sections = fields.sections.iter().flat_map(Map::values).filter_map(Value::as_str);
        let added = fields.tools_added.into_iter().chain(fields.added_tool_names);
        Ok(Self {
            message,
            sections: sections.map(str::to_owned).collect(),
            tools_added: added.flatten().map(Tool::name).collect(),
            tools_removed: fields.tools_removed.into_iter().flatten().map(Tool::name).collect(),
            spend: fields.usage.map(Usage::spend),
        })
    }
}

impl Tool {
    fn name(self) -> String {
        let (Self::Name(name) | Self::Described { name }) = self;
        name
    }
}

impl Usage {
    fn spend(self) -> Spend {
        let cached = self.cache_read.unwrap_or(0).saturating_add(self.cache_write.unwrap_or(0));
        Spend {
            tokens_in: self.input.map(|input| input.saturating_add(cached)),
            tokens_out: self.output,
            cost: self.cost.and_then(|cost| cost.total).map(Money::from_dollars),
        }
    }
}

fn typed<T: DeserializeOwned>(written: &Value) -> Result<T, String> {
    T::deserialize(written).map_err(|cause| cause.to_string())
}
