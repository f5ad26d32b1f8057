//! What a script's process says to us. `python/sq/_engine/` is the other side.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::attributes::Attributes;
use crate::{program::host::Place, tools::sq_step};

/// A name or an argument, which may be any bytes. One that is not UTF-8 is a zero byte and then hex.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Text(String);

impl Text {
    pub fn of(name: impl AsRef<OsStr>) -> Self {
        let name = name.as_ref();
        Self(name.to_str().map_or_else(|| format!("\0{}", hex::encode(name.as_bytes())), str::to_owned))
    }

    pub fn os(&self) -> OsString {
        match self.0.strip_prefix('\0').and_then(|digits| hex::decode(digits).ok()) {
            Some(bytes) => OsString::from_vec(bytes),
            None => self.0.clone().into(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.os().into()
    }

    pub fn shown(&self) -> String {
        self.os().to_string_lossy().into_owned()
    }
}

#[derive(Deserialize)]
pub struct Envelope {
    pub says: Says,
    /// How many came with it. For a question, the first is the pipe for its answer.
    #[serde(default)]
    pub descriptors: usize,
    #[serde(default)]
    pub strand: String,
    /// Whether the script has started a thread or a task, and so may do things in another order next time.
    #[serde(default)]
    pub has_branched: bool,
    pub place: Option<Place>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Says {
    Hello {
        version: String,
        executable: Text,
    },
    /// It only carries the reports that go before every message.
    News {},
    Readings {
        readings: Vec<Reading>,
    },
    IsReplaying {},
    /// One of asyncio's has begun, or the last has ended.
    Timeout {
        is_running: bool,
    },
    Sleep {
        seconds: f64,
        is_alone: bool,
    },
    /// With no name, all of them.
    Variable {
        name: Option<String>,
    },
    Loaded {
        name: String,
        version: String,
    },
    Input {},
    Password {
        prompt: String,
    },
    Refuse {
        action: String,
        /// Where a step would not help.
        advice: Option<String>,
    },

    /// A library's own file, which the kernel is to let through.
    Pass {
        path: Text,
    },
    Look {
        path: Text,
    },
    Open(Open),
    /// `length` is where an appender's own bytes end.
    Closed {
        session: u64,
        length: Option<u64>,
    },
    /// Another process has written to this database.
    Shared {
        session: u64,
    },
    /// A command writes to this file too, so its writer can no longer tell which bytes are the run's.
    Lent {
        session: u64,
    },
    Change {
        change: Change,
        path: Text,
        to: Option<Text>,
    },
    Changed {
        session: u64,
        errno: i32,
    },

    Connect(Connect),
    Sending {
        number: u64,
        timeout: Option<f64>,
        is_free: bool,
    },
    WhyClosed {
        number: u64,
    },
    Trust(Trust),

    Spawn(Spawn),
    Signal {
        number: u64,
        signal: i32,
    },

    Function {
        name: String,
        given: Value,
    },
    Step(sq_step::Arguments),
    Stepped {
        number: u64,
        outcome: StepOutcome,
    },

    Returned(Returned),
    Exited {
        said: Option<String>,
    },
    Raised(Raised),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reading {
    pub key: String,
    /// JSON, which only the script reads.
    pub value: String,
    /// The file that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Text>,
}

#[derive(Deserialize)]
pub struct Open {
    pub path: Text,
    pub how: How,
    pub creates: bool,
    pub is_exclusive: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    Read,
    /// A database that is only read.
    Query,
    Replace,
    Append,
    Update,
    Database,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Remove,
    RemoveFolder,
    MakeFolder,
    Rename,
    Link,
    Truncate,
    Attributes,
}

#[derive(Deserialize)]
pub struct Connect {
    pub host: String,
    pub port: u16,
    pub timeout: Option<f64>,
    /// A library makes it to fetch a credential.
    pub is_login: bool,
}

/// Whom an `SSLContext` trusts, and who it says that it is.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Trust {
    pub verifies: bool,
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub pem: Vec<String>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Spawn {
    pub argv: Vec<Text>,
    pub folder: Text,
    pub environment: BTreeMap<Text, Text>,
    /// The part of it that the script has set.
    pub changes: BTreeMap<Text, Text>,
    /// Whether that has all of the script's own.
    pub inherits_environment: bool,
    pub attributes: Attributes,
    pub merges_output: bool,
    /// For each stream, whether the script reads it from a pipe.
    pub captures: [bool; 2],
    /// A library runs it to learn about the machine, or to fetch a credential.
    pub is_incidental: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct StepOutcome {
    /// Its value, if JSON holds that exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<String>,
    /// Otherwise its value, or its exception, in Base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pickle: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raised: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub printed: Option<String>,
    /// Where it left the files that the script has open.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub offsets: BTreeMap<String, u64>,
}

#[derive(Deserialize)]
pub struct Returned {
    pub value: Value,
    pub shown: String,
    /// Why the value is not JSON.
    pub refusal: Option<String>,
}

#[derive(Deserialize)]
pub struct Raised {
    pub kind: String,
    pub summary: String,
    pub traceback: String,
    pub missing_module: Option<String>,
}
