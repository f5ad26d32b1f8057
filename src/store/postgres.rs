//! Postgres, with a reconnection that never repeats or loses a commit.

use std::time::{Duration, Instant};

use super::{
    postgres_pipeline::Pipeline,
    postgres_url::Endpoint,
    sql::{Connection, Dialect, Param, Recovery, Row},
};
use crate::{
    domain::{Code, Error, Remedy, Result},
    os,
};

/// How long a restarting server is waited for.
const PATIENCE: Duration = Duration::from_secs(30);

/// The first timeout frees the locks of a client that froze or vanished inside a transaction.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '15s'; \
                       SET default_transaction_isolation = 'read committed'; SET client_min_messages = error; \
                       SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// A statement keeps its plan, and the scan that suits a table while it is small would stay as the table grows. So
/// every plan is made once, from an index. JIT is off because the penalty on an unavoidable scan would trigger it.
const PLANNING: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; \
                        SET plan_cache_mode = force_generic_plan; SET jit = off";

static DIALECT: Dialect = Dialect {
    begin_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    for_update: " FOR UPDATE",
    skip_locked: " FOR UPDATE SKIP LOCKED",
    clock: "date_part('epoch', clock_timestamp())",
    blob: "BYTEA",
    clustered: "",
    list_tables: "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()",
    begin_migration: "BEGIN; SELECT pg_advisory_xact_lock(hashtext('sq migrations ' || current_schema()))",
    reclaim_space: "VACUUM FULL orders, order_keys, tasks, dependencies, events, artifacts, programs, calls, blobs",
    find_corruption: None,
};

pub struct Postgres {
    endpoint: Endpoint,
    client: Pipeline,
    writer_id: String,
    /// Numbers this client's write transactions.
    serial: u64,
    lost: bool,
}

impl Postgres {
    pub fn connect(url: &str) -> Result<Self> {
        let endpoint = Endpoint::parse(url)?;
        let client = connect(&endpoint).map_err(|cause| explain(&endpoint, &cause))?;
        Ok(Self { endpoint, client, writer_id: os::random_hex(12), serial: 0, lost: false })
    }

    fn explained<T>(&mut self, outcome: Result<T, tokio_postgres::Error>) -> Result<T> {
        outcome.map_err(|cause| {
            let fatal = cause.as_db_error().is_some_and(|error| matches!(error.severity(), "FATAL" | "PANIC"));
            self.lost |= fatal || cause.is_closed() || self.client.is_closed() || is_io(&cause);
            explain(&self.endpoint, &cause)
        })
    }

    /// Reconnects, waits for the lost transaction to let go of our row, and reads how far we got.
    fn last_committed_serial(&mut self) -> Result<u64, tokio_postgres::Error> {
        self.client = connect(&self.endpoint)?;
        let sql =
            "INSERT INTO writers VALUES (?1, 0, 0) ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING serial";
        Ok(self.client.query(sql, params![self.writer_id])?[0].count(0))
    }
}

fn is_io(cause: &tokio_postgres::Error) -> bool {
    std::error::Error::source(cause).is_some_and(|source| source.is::<std::io::Error>())
}

fn connect(endpoint: &Endpoint) -> Result<Pipeline, tokio_postgres::Error> {
    let mut client = Pipeline::connect(endpoint)?;
    client.batch(&format!("{SESSION}; {PLANNING}"))?;
    Ok(client)
}

fn explain(endpoint: &Endpoint, cause: &tokio_postgres::Error) -> Error {
    let detail = std::error::Error::source(cause).map_or_else(|| cause.to_string(), ToString::to_string);
    Error::new(Code::StoreUnavailable, format!("cannot use the store {}: {detail}", endpoint.shown))
        .remedy(Remedy::CheckDatabaseServer)
}

impl Connection for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<()> {
        let sent = self.client.send(sql, params);
        self.explained(sent)
    }

    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>> {
        let rows = self.client.query(sql, params);
        self.explained(rows)
    }

    fn batch(&mut self, sql: &str) -> Result<()> {
        let outcome = self.client.batch(sql);
        self.explained(outcome)
    }

    fn adopt(&mut self) -> Result<()> {
        Ok(())
    }

    fn begin_write(&mut self) -> Result<()> {
        self.serial += 1;
        let sql = format!(
            "INSERT INTO writers VALUES (?1, ?2, {}) \
             ON CONFLICT (id) DO UPDATE SET serial = excluded.serial, updated_at = excluded.updated_at",
            DIALECT.clock
        );
        let sent =
            self.client.send("BEGIN", &[]).and_then(|()| self.client.send(&sql, params![self.writer_id, self.serial]));
        self.explained(sent)
    }

    fn recover(&mut self) -> Result<Recovery> {
        if !self.lost {
            return Ok(Recovery::Unneeded);
        }
        tracing::warn!("lost the connection to {}; reconnecting", self.endpoint.shown);
        let start = Instant::now();
        loop {
            match self.last_committed_serial() {
                Ok(serial) => {
                    self.lost = false;
                    return Ok(if serial == self.serial { Recovery::Committed } else { Recovery::RolledBack });
                }
                Err(cause) if start.elapsed() > PATIENCE => return Err(explain(&self.endpoint, &cause)),
                Err(_) => std::thread::sleep(Duration::from_millis(200)),
            }
        }
    }
}
