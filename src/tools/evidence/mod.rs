//! Selected output of a program's calls, redacted, in owner-only files that expire.

mod retention;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

pub use self::retention::RETENTION_SECONDS;
use crate::{
    domain::{Time, call::Evidence, text, tool_result::ToolResult},
    os::{self, files, secrets},
};

const BYTES_PER_RESULT: usize = 64_000;
const BYTES_PER_PROGRAM: usize = 1 << 20;
/// So that one long program neither slows down nor pushes out every other's evidence.
const FILES_PER_PROGRAM: usize = 128;

pub struct EvidenceFolder {
    dir: PathBuf,
    /// Starts with the program's start time, so that names sort by age and pruning need not look at each file.
    prefix: String,
    enabled: bool,
    /// This program's files and bytes, once the folder has been looked at.
    used: Option<(usize, usize)>,
}

impl EvidenceFolder {
    /// A program that `is_new` has no files yet.
    pub fn new(repo: &Path, program: &str, started_at: Time, enabled: bool, is_new: bool) -> Self {
        let prefix = format!("{:08x}{}", started_at.seconds() as u64, &text::sha256(program)[..16]);
        Self {
            dir: repo.join(files::PROJECT_DIR).join("composition-evidence"),
            prefix,
            enabled,
            used: is_new.then_some((0, 0)),
        }
    }

    /// `None` once the program has had its share.
    pub fn keep(&mut self, id: &str, result: &ToolResult, sensitive: bool) -> Option<Evidence> {
        if sensitive || !self.enabled {
            return Some(Evidence::Absent("opted_out".into()));
        }
        let (files, bytes) = match self.used {
            Some(used) => used,
            None => *self.used.insert(self.count_own_files()),
        };
        if files >= FILES_PER_PROGRAM || bytes >= BYTES_PER_PROGRAM {
            return None;
        }
        let source = if result.success { &result.output } else { result.error_message() };
        let room = BYTES_PER_RESULT.min(BYTES_PER_PROGRAM - bytes);
        // A secret that straddles the cut is still seen whole.
        let seen = &source[..source.floor_char_boundary(room + 4_096)];
        let mut output = secrets::redact(seen);
        super::masks::redact_marks(&mut output);
        let redacted = output != seen;
        let truncated = text::cut(&mut output, room) || seen.len() < source.len();
        let now = os::now();
        let record = json!({
            "available": true, "id": id, "created_at": now, "expires_at": now + RETENTION_SECONDS as f64, "output": output,
            "source_bytes": source.len(), "retained_bytes": output.len(), "truncated": truncated, "redacted": redacted,
        });
        self.used = Some((files + 1, bytes + output.len()));
        Some(match self.write(id, record.to_string().as_bytes()) {
            Ok(()) => Evidence::Kept { bytes: output.len(), redacted, truncated },
            Err(cause) => Evidence::Absent(format!("unwritable: {}", cause.kind())),
        })
    }

    /// What `tool_evidence` returns.
    pub fn read(&self, id: &str) -> Value {
        let record = fs::read(self.path(id)).ok().and_then(|content| serde_json::from_slice::<Value>(&content).ok());
        match record.filter(|record| record["id"] == id) {
            Some(record) if record["expires_at"].as_f64().is_some_and(|expiry| expiry > os::now().seconds()) => record,
            Some(_) => json!({ "available": false, "reason": "expired" }),
            None => json!({ "available": false, "reason": "missing" }),
        }
    }

    pub fn path(&self, id: &str) -> PathBuf {
        self.dir.join(format!("{}-{}.json", self.prefix, &text::sha256(id)[..8]))
    }

    fn count_own_files(&self) -> (usize, usize) {
        let own = retention::names(&self.dir).into_iter().filter(|name| name.starts_with(&self.prefix));
        let sizes: Vec<_> =
            own.flat_map(|name| fs::metadata(self.dir.join(name))).map(|file| file.len() as usize).collect();
        (sizes.len(), sizes.iter().sum())
    }

    fn write(&self, id: &str, record: &[u8]) -> io::Result<()> {
        let path = self.path(id);
        retention::make_room(&self.dir, &self.prefix, &path);
        // Emptying a reused file first would make some file systems flush it.
        let mut file = files::private_file().open(path)?;
        file.write_all(record).and_then(|()| file.set_len(record.len() as u64))
    }
}
