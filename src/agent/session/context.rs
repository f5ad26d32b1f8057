//! What a model would see of a session file: its current branch, compacted and edited.

use std::{collections::HashMap, path::Path};

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    branch,
    entry::{Compaction, Entry, Kept, Kind, Record},
};
use crate::{
    domain::{Result, budget::Spend},
    llm::message::{Block, Message, Role},
};

/// By the id of the entry that each changes. `None` takes its message out.
type Edits<'a> = HashMap<&'a str, Option<&'a Vec<Block>>>;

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
    pub(super) branch: Vec<Entry>,
}

impl Context {
    pub fn read(path: &Path) -> Result<Self> {
        let branch = branch::current(path)?;
        let mut context = Self::default();
        let mut edits = Edits::new();
        let mut last_compaction = None;
        for (at, entry) in branch.iter().enumerate() {
            context.account_for(entry);
            match &entry.kind {
                Kind::Edit { target_id: Some(id), content } => {
                    edits.insert(id, content.as_ref());
                }
                Kind::Compaction(compaction) => last_compaction = Some((at, compaction)),
                _ => {}
            }
        }
        let mut uncompacted = branch.as_slice();
        if let Some((at, compaction)) = last_compaction {
            context.add_compacted(compaction, &branch[..at], &edits);
            uncompacted = &branch[at..];
        }
        for record in edited_records(uncompacted, &edits) {
            context.add(record);
        }
        Ok(Self { branch, ..context })
    }

    /// Null deletes.
    pub fn store(&mut self, writes: &Map<String, Value>) {
        self.values.extend(writes.clone());
        self.values.retain(|_, value| !value.is_null());
    }

    /// Usage, tools and stored values follow the whole branch, whatever was edited or compacted.
    fn account_for(&mut self, entry: &Entry) {
        if let Some(spend) = entry.spend {
            self.spend = self.spend.plus(spend);
        }
        match (&entry.kind, &mut self.active_tools) {
            (Kind::ActiveTools(names), active) => active.clone_from(names),
            (Kind::Message(record), Some(active)) => {
                active.extend_from_slice(&record.tools_added);
                active.retain(|name| !record.tools_removed.contains(name));
            }
            (Kind::Stored(writes), _) => self.store(writes),
            _ => {}
        }
    }

    fn add_compacted(&mut self, compaction: &Compaction, before: &[Entry], edits: &Edits) {
        let mut kept = match &compaction.kept {
            Kept::Messages(records) => records.clone(),
            Kept::EntriesFrom(first) => {
                let start = before.iter().position(|entry| Some(&entry.id) == first.as_ref());
                let mut records = edited_records(&before[start.unwrap_or(before.len())..], edits);
                // The compaction's own system message stands for the earlier ones.
                if compaction.system.is_some() {
                    records.retain(|record| record.message.role != Role::System);
                }
                records
            }
        };
        kept.insert(0, compaction.summary.clone());
        for record in compaction.system.clone().into_iter().chain(kept) {
            self.add(record);
        }
    }

    fn add(&mut self, Record { message, sections, .. }: Record) {
        if message.role == Role::System {
            self.system.extend([message.text()].into_iter().chain(sections).filter(|text| !text.is_empty()));
        } else {
            self.messages.push(message);
        }
    }
}

fn edited_records(entries: &[Entry], edits: &Edits) -> Vec<Record> {
    let edited = |entry: &Entry| {
        let Kind::Message(record) = &entry.kind else { return None };
        let mut record = Record::clone(record);
        if let Some(&content) = edits.get(entry.id.as_str()) {
            record.message.content.clone_from(content?);
            record.message.native = None;
        }
        Some(record)
    };
    entries.iter().filter_map(edited).collect()
}
