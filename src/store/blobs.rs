//! What is large or rarely changes: sources, checkpoints, manifests and results, each with its digest.

use crate::{
    journal::{Failures, LostCall},
    os::keyring,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    LockedOrder, Store,
    sql::{self, NO_TASK},
};
use crate::domain::{
    Error, OrderId, Payload, Result, TaskId, Time,
    task::{Engine, Lease, Program, Task},
    text::{self, to_json},
};

/// Marks an accepted change that old calls keep showing, so that it is not asked about again.
pub const LASTING_ACCEPTANCE: &str = "lasting:";

#[derive(Debug, Clone, Copy)]
pub enum Blob<'a> {
    /// By program id.
    Program(&'a str),
    /// By stream.
    Checkpoint(&'a str),
    /// By stream: what its calls add up to, as far as they have their outcomes.
    Totals(&'a str),
    /// The workspace as the task last committed it.
    Manifest,
    /// The files whose content the task was given.
    Reads,
    /// The task's `TreeRecord`.
    Tree,
    /// By its name. It belongs to the order, and to no task.
    Pack(&'a str),
    Result,
}

impl Blob<'_> {
    fn name(self) -> String {
        match self {
            Self::Program(id) => format!("program:{id}"),
            Self::Checkpoint(stream) => format!("checkpoint:{stream}"),
            Self::Totals(stream) => format!("totals:{stream}"),
            Self::Manifest => "manifest".to_owned(),
            Self::Reads => "reads".to_owned(),
            Self::Tree => "tree".to_owned(),
            Self::Pack(name) => format!("pack:{name}"),
            Self::Result => "result".to_owned(),
        }
    }
}

pub struct StoredBlob {
    pub data: Vec<u8>,
    pub intact: bool,
}

/// What a program began with, and so what a continuation must match.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProgramState {
    pub program_id: String,
    pub completed: bool,
    pub code_sha256: String,
    pub input_sha256: String,
    pub capabilities: Vec<String>,
    /// Its fingerprint, where the whole workspace is watched.
    pub workspace: String,
    /// For a fork: how many inherited calls are its parent's own journal, and the workspace they ended on.
    pub inherited_prefix: u64,
    pub inherited_workspace: String,
    /// How many of those came before the snapshot that it starts from. They are in its own stream.
    #[serde(default)]
    pub head_start: u64,
    #[serde(default)]
    pub inherited_failures: Failures,
    /// It is a fork with the code and the input of its parent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_parents_code: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited_lost: Vec<LostCall>,
    /// The digest of the policy and hooks that have judged every call so far.
    #[serde(default)]
    pub judged_under: String,
    pub seed: String,
    /// Absent until the program begins, and for one that began when there was only Monty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    #[serde(default)]
    pub edition: Edition,
    pub attempt: u32,
    pub worker_id: String,
    pub updated_at: Time,
}

impl ProgramState {
    pub fn has_unused_head_start(&self) -> bool {
        self.head_start > 0 && self.attempt == 0
    }
}

/// How a program's doings are spelled as calls. A run and its forks keep one, since a call that was spelled otherwise
/// would pass for a new one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edition {
    /// Only granted secrets are masked, and writes gather until the next call, whether or not their file is closed.
    #[default]
    Format2,
    Current,
}

/// How a task begins or goes on: its program, if any, and the workspace it stands on.
pub struct Beginning {
    pub program: Option<(Program, ProgramState)>,
    /// Absent if the store has it.
    pub manifest: Option<Vec<u8>>,
    pub own_files: Vec<String>,
}

pub struct ProgramSummary {
    pub task_id: TaskId,
    pub state: ProgramState,
    pub revision: u64,
    pub checkpoint: Option<(String, u64)>,
}

/// A program as the store holds it: with no URL's password in its input.
pub(super) fn sealed(program: &Program) -> Program {
    program.clone().with_input_changed(keyring::seal_urls)
}

pub(super) fn unsealed(program: Program) -> Program {
    program.with_input_changed(keyring::unseal)
}

impl LockedOrder<'_> {
    pub(super) fn begin_run(&mut self, task: &mut Task, beginning: &Beginning) -> Result<()> {
        let before = to_json(task);
        if let Some((program, state)) = &beginning.program {
            if !program.is_stored {
                self.put_blob(&task.id, Blob::Program(&program.id), to_json(&sealed(program)).as_bytes())?;
            }
            self.put_program_state(&task.id, state)?;
            task.program_id = Some(program.id.clone());
            task.metadata.insert("program_id".into(), json!(program.id));
        }
        if let Some(manifest) = &beginning.manifest {
            self.put_blob(&task.id, Blob::Manifest, manifest)?;
        }
        task.own_files.clone_from(&beginning.own_files);
        task.accepted_drift.retain(|accepted| accepted.starts_with(LASTING_ACCEPTANCE));
        if to_json(task) == before { Ok(()) } else { self.save_task(task) }
    }

    pub(super) fn put_blob(&mut self, task_id: &str, blob: Blob, data: &[u8]) -> Result<()> {
        let sql = "INSERT INTO blobs VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (order_id, task_id, name) \
                   DO UPDATE SET sha256 = excluded.sha256, data = excluded.data";
        let name = blob.name();
        let sha256 = text::sha256(data);
        self.db.execute(sql, params![self.id, task_id, name, sha256, data])
    }

    pub(super) fn delete_blob(&mut self, task_id: &TaskId, blob: Blob) -> Result<()> {
        let name = blob.name();
        let sql = "DELETE FROM blobs WHERE order_id = ?1 AND task_id = ?2 AND name = ?3";
        self.db.execute(sql, params![self.id, task_id, name])
    }

    pub(super) fn put_program_state(&mut self, task_id: &TaskId, state: &ProgramState) -> Result<()> {
        let sql = "INSERT INTO programs VALUES (?1, ?2, ?3, ?4) \
                   ON CONFLICT (order_id, task_id, stream) DO UPDATE SET state = excluded.state";
        let stream = Program::stream(&state.program_id);
        let state = to_json(&ProgramState { updated_at: self.now, ..state.clone() });
        self.db.execute(sql, params![self.id, task_id, stream, state])
    }
}

impl Store {
    pub fn blob(&self, order_id: &OrderId, task_id: &TaskId, blob: Blob) -> Result<Option<StoredBlob>> {
        let sql = "SELECT sha256, data FROM blobs WHERE order_id = ?1 AND task_id = ?2 AND name = ?3";
        let name = blob.name();
        Ok(self.read(|db| db.first(sql, params![order_id, task_id, name]))?.map(|mut row| {
            let data = row.take_bytes(1);
            StoredBlob { intact: text::sha256(&data) == row.text(0), data }
        }))
    }

    /// The workspace as the order's latest task left it, if its tasks build on each other's files.
    pub fn order_manifest(&self, order_id: &OrderId) -> Result<Option<Vec<u8>>> {
        Ok(self.blob(order_id, &NO_TASK.into(), Blob::Manifest)?.map(|blob| blob.data))
    }

    /// What a task that has succeeded came to.
    pub fn result(&self, order_id: &OrderId, task_id: &TaskId) -> Result<Option<Payload>> {
        self.json_blob(order_id, task_id, Blob::Result)
    }

    pub fn stored_program(&self, order_id: &OrderId, task: &Task) -> Result<Option<Program>> {
        let Some(id) = &task.program_id else { return Ok(None) };
        let stored = self.json_blob(order_id, &task.id, Blob::Program(id))?;
        stored.map(|stored| stored.read().map(unsealed)).transpose()
    }

    pub fn json_blob(&self, order_id: &OrderId, task_id: &TaskId, blob: Blob) -> Result<Option<Payload>> {
        let Some(stored) = self.blob(order_id, task_id, blob)? else { return Ok(None) };
        match str::from_utf8(&stored.data) {
            Ok(json) if stored.intact => Ok(Some(Payload::from_stored(json))),
            _ => Err(Error::damaged(&format!("{} of {order_id} does not match its digest", blob.name()))),
        }
    }

    pub fn program_state(
        &self,
        order_id: &OrderId,
        task_id: &TaskId,
        program_id: &str,
    ) -> Result<Option<ProgramState>> {
        let sql = "SELECT state FROM programs WHERE order_id = ?1 AND task_id = ?2 AND stream = ?3";
        let stream = Program::stream(program_id);
        self.read(|db| Ok(db.states(sql, params![order_id, task_id, stream])?.pop()))
    }

    pub fn begin_run(&self, lease: &Lease, beginning: &Beginning) -> Result<()> {
        self.change(&lease.order_id, |order| {
            let mut task = order.held_task(lease)?;
            order.begin_run(&mut task, beginning)
        })
    }

    pub fn discard_checkpoint(&self, lease: &Lease, stream: &str) -> Result<()> {
        self.change(&lease.order_id, |order| {
            order.held_task(lease)?;
            order.delete_blob(&lease.task_id, Blob::Checkpoint(stream))
        })
    }

    pub fn programs(&self, order_id: &OrderId) -> Result<Vec<ProgramSummary>> {
        let sql = "SELECT p.task_id, p.state, b.sha256, length(b.data), \
                     (SELECT max(position) FROM calls c \
                      WHERE c.order_id = p.order_id AND c.task_id = p.task_id AND c.stream = p.stream) \
                   FROM programs p LEFT JOIN blobs b \
                     ON b.order_id = p.order_id AND b.task_id = p.task_id AND b.name = 'checkpoint:' || p.stream \
                   WHERE p.order_id = ?1 ORDER BY p.task_id, p.stream";
        let summary = |row: &sql::Row| {
            let state: ProgramState = row.json(1)?;
            Ok(ProgramSummary {
                task_id: row.text(0).into(),
                revision: row.count(4) + u64::from(state.completed),
                checkpoint: (!row.text(2).is_empty()).then(|| (row.text(2).to_owned(), row.count(3))),
                state,
            })
        };
        self.read(|db| db.query(sql, params![order_id]))?.iter().map(summary).collect()
    }
}
