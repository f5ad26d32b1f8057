//! Orders, tasks and journals in SQLite or Postgres. Both share every transition and all the SQL here.

#[macro_use]
mod sql;

mod accounts;
mod blobs;
mod calls;
mod census;
mod children;
mod claims;
mod evaluations;
mod housekeeping;
mod inherited;
mod jobs;
mod last_record;
#[cfg(test)]
mod late_result_test;
mod listing;
mod locked_order;
mod logs;
mod migrations;
#[cfg(test)]
mod model_test;
mod notices;
mod operator;
mod order_rows;
mod orders;
mod paging;
mod postgres;
mod postgres_endpoint;
mod postgres_passfile;
mod postgres_pipeline;
mod postgres_url;
mod queries;
mod rates;
mod rounds;
mod schedules;
mod sqlite;
mod sqlite_contention;
mod sqlite_log;
mod tokens;
mod trees;
mod waits;
mod watch;
mod webhooks;

use std::{
    fmt,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

pub use self::{
    accounts::Spender,
    blobs::{Beginning, Blob, Edition, LASTING_ACCEPTANCE, ProgramState},
    calls::Extras,
    children::Handover,
    claims::{Claim, Claimant, Claimed, Completion, RunUsage, RunUsageReport, Scope, Settlement},
    inherited::{HeadStart, Inherited},
    jobs::Latest,
    listing::{Filter, StatusFilter},
    operator::{Reconciliation, Resumption},
    orders::{Created, NewOrder, NewTask, OrderKey},
    paging::{CallPage, Direction},
    queries::Snapshot,
    rates::Asked,
    schedules::{Fired, Outlook},
    sql::Syncing,
    trees::TreeChange,
    watch::Watcher,
};
use self::{
    locked_order::LockedOrder,
    sql::{Connection, Recovery},
    sqlite_log::Log,
};
use crate::{
    domain::{Code, Error, OrderId, Result, StoreRemedy, Time},
    os::{self, crash, files},
};

#[derive(Debug, Clone)]
pub enum Location {
    File(PathBuf),
    Postgres(String),
    /// Gone when the process ends.
    Temporary,
}

impl Location {
    pub fn resolve(typed: Option<&str>) -> Result<Self> {
        match typed {
            None => Ok(Self::File(files::project_root()?.join(files::PROJECT_DIR).join("work.sqlite3"))),
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Ok(Self::Postgres(url.into()))
            }
            Some(other) if other.contains("://") || other.contains("password=") => {
                Err(Error::new(Code::Usage, "the store is neither a file's path nor a postgres:// URL")
                    .remedy(StoreRemedy::NameStore))
            }
            Some(path) => std::path::absolute(path)
                .map(Self::File)
                .map_err(|cause| Error::io("open the store", Path::new(path), cause)),
        }
    }

    fn inode(&self) -> Option<u64> {
        let Self::File(path) = self else { return None };
        path.metadata().ok().map(|file| file.ino())
    }

    /// The files that the store writes. The second is its log.
    pub fn files(&self) -> Vec<PathBuf> {
        let Self::File(path) = self else { return Vec::new() };
        let path = path.canonicalize().unwrap_or_else(|_| path.clone());
        let with_suffix = |suffix| {
            let mut name = path.clone().into_os_string();
            name.push(suffix);
            name.into()
        };
        ["", "-wal", "-shm", "-journal"].map(with_suffix).into()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(url) => postgres_url::without_password(url).fmt(f),
            Self::Temporary => "(temporary)".fmt(f),
        }
    }
}

pub struct Store {
    location: Location,
    db: Mutex<Box<dyn Connection>>,
    /// Of the file that was opened.
    inode: Option<u64>,
    /// Postgres syncs each commit itself, and a temporary store none.
    log: Option<Log>,
}

/// How often one operation may lose its connection before it gives up.
const RECONNECTIONS: usize = 5;

impl Store {
    pub fn open(location: &Location) -> Result<Self> {
        let mut db: Box<dyn Connection> = match location {
            Location::File(path) => Box::new(sqlite::Sqlite::open(path)?),
            Location::Postgres(url) => Box::new(postgres::Postgres::connect(url)?),
            Location::Temporary => Box::new(sqlite::Sqlite::temporary()?),
        };
        migrations::prepare(db.as_mut(), &location.to_string())?;
        db.warn_if_exposed()?;
        let open_log = |path: &PathBuf| Log::open(path).map_err(|cause| Error::io("open", path, cause));
        let log = location.files().get(1).map(open_log).transpose()?;
        Ok(Self { location: location.clone(), db: Mutex::new(db), inode: location.inode(), log })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn is_durable(&self) -> bool {
        !matches!(self.location, Location::Temporary)
    }

    /// SQLite goes on writing to a file that was deleted, where no restart would find the record.
    pub fn require_present(&self) -> Result<()> {
        if self.location.inode() == self.inode {
            return Ok(());
        }
        let message = format!("the store {} was deleted, moved or replaced while it was in use", self.location);
        Err(Error::new(Code::StoreRefused, message).remedy(StoreRemedy::StoreWentAway))
    }

    /// Syncs the commits that were left for later, beside those that go on.
    pub fn sync_what_is_left(&self) {
        // Nothing rests on these commits yet. Whatever comes to will hear of a failure.
        let _ = self.sync();
    }

    fn sync(&self) -> Result<()> {
        let Some(log) = &self.log else { return Ok(()) };
        log.sync().map_err(|cause| {
            Error::new(Code::StoreRefused, format!("cannot sync the store {}: {cause}", self.location))
                .remedy(StoreRemedy::CheckDisk)
        })
    }

    pub fn now(&self) -> Result<Time> {
        self.read(|db| db.now())
    }

    fn read<T>(&self, mut body: impl FnMut(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let mut db = os::lock(&self.db);
        for _ in 0..RECONNECTIONS {
            match body(db.as_mut()) {
                Err(_) if db.recover()? != Recovery::Unneeded => {}
                outcome => return outcome,
            }
        }
        body(db.as_mut())
    }

    /// Several queries that see one moment.
    fn read_consistently<T>(&self, mut body: impl FnMut(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.read(|db| {
            db.batch(db.dialect().begin_read)?;
            let outcome = body(db);
            let _ = db.batch("ROLLBACK");
            outcome
        })
    }

    /// For what is reported to a person or a script. Another process may have committed it, and not synced it yet.
    fn once_synced<T>(&self, read: T) -> Result<T> {
        if let Some(log) = &self.log {
            log.note_version(self.version()?);
        }
        self.sync().map(|()| read)
    }

    /// On SQLite, it changes whenever another connection has committed.
    fn version(&self) -> Result<u64> {
        Ok(self.read(|db| db.first("PRAGMA data_version", &[]))?.map_or(0, |row| row.count(0)))
    }

    /// One transaction. `body` runs again only if a lost connection rolled it back.
    fn write<T>(&self, body: impl FnMut(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.write_syncing(Syncing::Now, body)
    }

    fn write_syncing<T>(&self, syncing: Syncing, body: impl FnMut(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let value = self.commit(body)?;
        self.log.iter().for_each(Log::note_commit);
        if syncing == Syncing::Now {
            self.sync()?;
        }
        Ok(value)
    }

    fn commit<T>(&self, mut body: impl FnMut(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let mut db = os::lock(&self.db);
        let mut reconnections = 0;
        loop {
            let (value, error) = match db.begin_write().and_then(|()| body(db.as_mut())) {
                Ok(value) => {
                    crash::point("before-commit");
                    let committed = db.batch("COMMIT");
                    crash::point("after-commit");
                    match committed {
                        Ok(()) => return Ok(value),
                        Err(error) => (Some(value), error),
                    }
                }
                Err(error) => (None, error),
            };
            let _ = db.batch("ROLLBACK");
            match (db.recover()?, value) {
                (Recovery::Committed, Some(value)) => return Ok(value),
                (Recovery::RolledBack, _) if reconnections < RECONNECTIONS => reconnections += 1,
                _ => return Err(error),
            }
        }
    }

    /// One transaction on one order: lock it, read the clock, apply `body`, write rows and events.
    fn change<T>(&self, order_id: &OrderId, mut body: impl FnMut(&mut LockedOrder) -> Result<T>) -> Result<T> {
        self.write(|db| LockedOrder::apply(db, order_id, &mut body))
    }
}
