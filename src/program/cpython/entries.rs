//! What a script did or saw without a call: readings, imports, input and files. The journal holds each as an entry.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    files::{End, Found, Rewind, Write},
    messages::{Reading, Text},
};
use crate::tools::vault::Content;
use crate::{
    domain::{
        Payload, Result, Time,
        call::{CallKind, INHERITED, Request},
        safety::Safety,
        tool_names::FILE_READ,
    },
    driver::Record,
    program::host::Host,
};

/// Tells an entry from a call.
const OPERATION: &str = "script.entry";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Readings(Vec<Reading>),
    /// The interpreter, a package or a module.
    Loaded {
        name: String,
        version: String,
    },
    Input {
        number: usize,
        content: Content,
    },
    /// How a connection or the start of a command went.
    Tried {
        key: String,
        outcome: Value,
    },
    Read {
        path: Text,
        number: u64,
        found: Found,
    },
    Write(Write),
    End(End),
    Shared {
        path: Text,
        number: usize,
    },
    Rewind(Rewind),
    /// A file is open while the call with this key runs.
    Exposed {
        path: Text,
        key: String,
    },
    /// That call has ended. With `content`, it had changed the file.
    Amended {
        path: Text,
        key: String,
        content: Option<Content>,
    },
}

/// One moment of a run's past.
pub struct Moment {
    pub what: Past,
    pub is_inherited: bool,
    at: Time,
}

pub enum Past {
    Entry(Box<Entry>),
    /// `lets_files_change` is so for a command, a step, a tool or a wait for a person.
    Call {
        lets_files_change: bool,
    },
}

pub fn lets_files_change(request: &Request) -> bool {
    matches!(request.kind, CallKind::Approval | CallKind::Signal)
        || matches!(request.tool.as_str(), "sq.run" | "sq.step" | "sq.child" | "mcp_call")
        // An upload's file must be on the disk, and a download writes one.
        || (request.kind == CallKind::Tool && (request.reads_a_file() || request.arguments.get("to").is_some()))
}

/// The past of a run and of its lineage, earliest first. On the way, the journal learns of the run's own calls.
pub fn load(host: &mut Host) -> Result<Vec<Moment>> {
    let held = host.driver.held;
    let own_stream = host.driver.journal.stream().to_owned();
    let mut moments = Vec::new();
    for stream in [INHERITED, &own_stream] {
        for outline in held.store.each_outline(&held.claimed.order.id, &held.claimed.task.id, stream, 0) {
            let outline = outline?;
            if stream != INHERITED {
                host.driver.journal.match_by_content(&outline);
            }
            let what = if outline.request.operation == OPERATION {
                let call = held.store.call_at(&held.claimed.order.id, &outline.place)?;
                Past::Entry(call.outcome().expect("an entry is made whole").result.read()?)
            } else if !outline.is_copy() {
                Past::Call {
                    lets_files_change: lets_files_change(&outline.request) || !outline.terms.changes.is_empty(),
                }
            } else {
                continue;
            };
            moments.push(Moment { what, is_inherited: stream == INHERITED, at: outline.started_at() });
        }
        // An inheritance begins with the parent's own calls, and goes on with older ones.
        if stream == INHERITED {
            moments.sort_by(|one, other| one.at.total_cmp(&other.at));
        }
    }
    Ok(moments)
}

impl Entry {
    /// The record of an entry that is no call in anyone's count.
    pub fn quietly(&self, host: &Host) -> Record {
        let (tool, arguments) = match self {
            Self::Readings(_) => ("readings", Value::Null),
            Self::Loaded { name, .. } => ("import", json!({ "name": name })),
            Self::Input { .. } => ("stdin", Value::Null),
            Self::Tried { .. } => ("attempt", Value::Null),
            Self::Read { path, .. } => (FILE_READ, json!({ "op": "content", "path": path.shown() })),
            _ => ("file", Value::Null),
        };
        self.as_call(host, Request::new(CallKind::Reading, tool, arguments), Safety::Local)
    }

    pub fn as_call(&self, host: &Host, request: Request, safety: Safety) -> Record {
        let request = Request { operation: OPERATION.into(), ..host.placed(request) };
        Record { request, safety, result: Payload::of(self), shown: None, changes: Vec::new() }
    }

    pub fn note(&self, host: &mut Host) -> Result<()> {
        host.driver.record(self.quietly(host))
    }
}
