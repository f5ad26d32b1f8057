//! SQLite, in WAL mode.

use std::{
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use rusqlite::{
    ErrorCode, OpenFlags, ToSql,
    config::DbConfig,
    params_from_iter,
    types::{Assign, ValueRef},
};

use super::{
    sql::{Cell, Connection, Dialect, Param, Recovery, Row},
    sqlite_contention::{self, PATIENCE},
};
use crate::{
    domain::{Code, Error, Result, StoreRemedy, text},
    os::files,
};

static DIALECT: Dialect = Dialect {
    begin_read: "BEGIN",
    for_update: "",
    skip_locked: "",
    clock: "unixepoch('subsec')",
    blob: "BLOB",
    clustered: "WITHOUT ROWID",
    list_tables: "SELECT name FROM sqlite_schema WHERE type = 'table'",
    begin_migration: "BEGIN IMMEDIATE",
    reclaim_space: "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)",
    find_corruption: Some("SELECT * FROM pragma_integrity_check WHERE integrity_check <> 'ok'"),
    announce_work: None,
};

pub struct Sqlite {
    db: rusqlite::Connection,
    name: String,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io("open the store", path, cause);
        // Closing a second handle on the file would drop the locks of this process's other connections.
        if !path.is_file() {
            path.parent().map_or(Ok(()), files::create_private_dir).map_err(failed)?;
            files::private_file().open(path).map_err(failed)?;
        }
        // It holds the replies of every call.
        if let Err(cause) = files::keep_out_of_git(path) {
            tracing::warn!("cannot have git ignore the store {}: {cause}", path.display());
        }
        Self::connect(path)
    }

    /// A database with no name, which SQLite keeps in memory and spills to an unlinked file.
    pub fn temporary() -> Result<Self> {
        Self::connect(Path::new(""))
    }

    fn connect(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = rusqlite::Connection::open_with_flags(path, flags).map_err(|cause| explain(&name, &cause))?;
        sqlite_contention::take_turns(&mut db).map_err(|cause| explain(&name, &cause))?;
        // Otherwise a statement with a bound LIMIT is compiled again each time that it runs.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(|cause| explain(&name, &cause))?;
        db.set_prepared_statement_cache_capacity(100);
        Ok(Self { db, name })
    }

    fn explained<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        outcome.map_err(|cause| explain(&self.name, &cause))
    }
}

fn explain(name: &str, cause: &rusqlite::Error) -> Error {
    let (code, remedy) = match cause.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => (Code::StoreRefused, StoreRemedy::NameAnotherStore),
        Some(ErrorCode::DatabaseCorrupt) => (Code::StoreRefused, StoreRemedy::RestoreStore),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => (Code::StoreUnavailable, StoreRemedy::FreeStore),
        _ => (Code::StoreUnavailable, StoreRemedy::CheckDisk),
    };
    Error::new(code, format!("cannot use the store {name}: {cause}")).remedy(remedy)
}

impl Connection for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<()> {
        let changed = self.db.prepare_cached(sql).and_then(|mut statement| statement.execute(params_from_iter(params)));
        self.explained(changed).map(drop)
    }

    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>> {
        self.explained(self.db.prepare_cached(sql).and_then(|mut statement| {
            let columns = statement.column_count();
            let read_row = |row: &rusqlite::Row| {
                (0..columns).map(|at| row.get_ref(at).map(cell)).collect::<Result<_, _>>().map(Row)
            };
            statement.query_map(params_from_iter(params), read_row)?.collect()
        }))
    }

    fn batch(&mut self, sql: &str) -> Result<()> {
        // The commonest by far, and otherwise compiled each time.
        if sql == "COMMIT" {
            return self.execute(sql, &[]);
        }
        self.explained(self.db.execute_batch(sql))
    }

    fn adopt(&mut self) -> Result<()> {
        // So SQLite syncs only around a checkpoint, and `sqlite_log` syncs the commits. The first read makes the log.
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; \
                        PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216; \
                        SELECT 1 FROM sqlite_schema WHERE false";
        // Switching a new file to WAL ignores the busy handler.
        let start = Instant::now();
        loop {
            match self.db.execute_batch(settings) {
                Err(cause)
                    if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && start.elapsed() < PATIENCE =>
                {
                    sleep(Duration::from_millis(2));
                }
                outcome => return self.explained(outcome),
            }
        }
    }

    fn begin_write(&mut self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE", &[])
    }

    fn recover(&mut self) -> Result<Recovery> {
        Ok(Recovery::Unneeded)
    }
}

fn cell(value: ValueRef) -> Cell {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Int(number),
        ValueRef::Real(number) => Cell::Real(number),
        ValueRef::Text(bytes) => Cell::Text(text::lossy(bytes.to_vec())),
        ValueRef::Blob(bytes) => Cell::Blob(bytes.to_vec()),
    }
}

impl ToSql for Param<'_> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match *self {
            Param::Null => slot.assign_null(),
            Param::Int(number) => slot.assign_int(number),
            Param::Real(number) => slot.assign_real(number),
            Param::Text(text) => slot.assign_transient_text(text),
            Param::Blob(bytes) => slot.assign_transient_blob(bytes),
        }
    }
}
