//! Writing a task's conversation as a session file.

use std::{fs::File, io::Write, path::PathBuf};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{Context, STORE_ENTRY};
use crate::{
    agent::Assignment,
    config::harness::Api,
    domain::{
        Error, Result,
        budget::{Money, Spend},
        task::Lease,
        text,
    },
    llm::{Model, message::Message},
    os::{self, files, secrets},
};

pub struct Transcript {
    pub path: PathBuf,
    file: Option<File>,
    leaf: Option<String>,
}

impl Transcript {
    /// Each attempt has a file of its own, which starts with the branch that it continues.
    pub fn begin(assignment: &Assignment, lease: &Lease, earlier: &Context) -> Result<Self> {
        if !assignment.keeps_transcript {
            return Ok(Self { path: PathBuf::new(), file: None, leaf: None });
        }
        let dir = os::env("SUPERQODE_PIPY_SESSION_DIR")
            .map_or_else(|| assignment.home.join(files::PROJECT_DIR).join("sessions"), PathBuf::from);
        let id = format!("{}-{}", lease.order_id, lease.task_id);
        let now = Timestamp::now();
        let path = dir.join(format!("{}_{id}.jsonl", now.strftime("%Y-%m-%dT%H-%M-%S-%3fZ")));
        let opened = files::create_private_dir(&dir).and_then(|()| files::private_file().truncate(true).open(&path));
        let file = Some(opened.map_err(|cause| Error::io("write", &path, cause))?);
        let mut transcript = Self { path, file, leaf: earlier.branch.last().map(|entry| entry.id.clone()) };
        let mut header = json!({ "type": "session", "version": 3, "id": id, "timestamp": now.to_string(), "cwd": assignment.tools.workspace.root() });
        if let Some(parent) = assignment.earlier_session {
            header["parentSession"] = parent.display().to_string().into();
        }
        transcript.write(&header)?;
        earlier.branch.iter().try_for_each(|entry| transcript.write(&entry.written))?;
        Ok(transcript)
    }

    pub fn note_message(&mut self, message: &Message, reply: Option<(&Model, Spend)>) -> Result<()> {
        let mut record = text::to_value(message);
        record["timestamp"] = Timestamp::now().as_millisecond().into();
        if let Some((model, spend)) = reply {
            let usage = json!({
                "input": spend.tokens_in, "output": spend.tokens_out, "cacheRead": 0, "cacheWrite": 0, "totalTokens": spend.tokens(),
                "cost": { "total": spend.cost.map(Money::dollars) },
            });
            let api = match model.api {
                Api::Chat => "openai-completions",
                Api::Responses => "openai-responses",
                Api::Messages => "anthropic-messages",
            };
            let stop_reason = if message.tool_calls().next().is_some() { "toolUse" } else { "stop" };
            text::merge(
                &mut record,
                json!({ "api": api, "provider": model.provider, "model": model.name, "usage": usage, "stopReason": stop_reason }),
            );
        }
        self.append("message", json!({ "message": record }))
    }

    /// `kept` is all that stands beside the summary from here on.
    pub fn note_compaction(&mut self, summary: &str, kept: &[&Message]) -> Result<()> {
        self.append("compaction", json!({ "summary": summary, "retainedTail": kept }))
    }

    pub fn note_stored(&mut self, program_id: &str, values: &Map<String, Value>) -> Result<()> {
        self.append(
            "custom",
            json!({ "customType": STORE_ENTRY, "data": { "program_id": program_id, "values": values } }),
        )
    }

    fn append(&mut self, kind: &str, fields: Value) -> Result<()> {
        let id = os::random_hex(6);
        let mut entry = json!({ "type": kind, "id": id, "parentId": self.leaf.replace(id.clone()), "timestamp": Timestamp::now().to_string() });
        text::merge(&mut entry, fields);
        self.write(&entry)
    }

    fn write(&mut self, line: &Value) -> Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let line = secrets::redact_strings(line).to_string() + "\n";
        file.write_all(line.as_bytes()).map_err(|cause| Error::io("write", &self.path, cause))
    }
}
