//! Postgres, with a reconnection that never repeats or loses a commit.

use std::{
    sync::Once,
    time::{Duration, Instant},
};

use super::{
    postgres_endpoint::Endpoint,
    postgres_pipeline::Pipeline,
    sql::{Connection, Dialect, Param, Recovery, Row},
};
use crate::{
    domain::{Code, Error, FileRemedy, Remedy, Result, StoreRemedy},
    os,
};

/// How long a restarting server is waited for.
const PATIENCE: Duration = Duration::from_secs(30);

/// What the guarantee needs, for the session or, if `?1` is 1, for the transaction. The first timeout frees the locks of a
/// client that froze or vanished inside a transaction.
const SAFEGUARDS: &str = "SELECT set_config(name, value, ?1 = 1::int8) FROM (VALUES \
    ('idle_in_transaction_session_timeout', '10s'), ('lock_timeout', '15s'), ('client_min_messages', 'error'), \
    ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))) AS wanted (name, value)";

/// A session that was opened for us alone began with our name. A pooler opens its own, and sets a client's name later.
const GREETING: &str = "SELECT set_config('application_name', NULL, true), current_setting('server_encoding')";

const OTHER_READERS: &str = "SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(grantee)::text END \
    FROM pg_class, aclexplode(relacl) WHERE oid IN ('calls'::regclass, 'orders'::regclass, 'programs'::regclass, 'blobs'::regclass) \
    AND privilege_type = 'SELECT' AND grantee <> relowner AND pg_get_userbyid(grantee) <> current_user ORDER BY 1";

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
    begin_migration: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '15s'; SELECT pg_advisory_xact_lock(hashtext('sq migrations ' || current_schema()))",
    reclaim_space: "VACUUM FULL orders, order_keys, tasks, dependencies, events, artifacts, programs, calls, blobs",
    find_corruption: None,
    announce_work: Some("NOTIFY sq_work"),
};

pub struct Postgres {
    endpoint: Endpoint,
    client: Pipeline,
    writer_id: String,
    /// Numbers this client's write transactions.
    serial: u64,
    /// The latest that the server said it had committed.
    acknowledged: u64,
    is_writing: bool,
    has_gone_back: bool,
    lost: bool,
}

impl Postgres {
    pub fn connect(url: &str) -> Result<Self> {
        let endpoint = Endpoint::parse(url)?;
        let (client, encoding) = connect(&endpoint).map_err(|cause| explain(&endpoint, &cause))?;
        if encoding != "UTF8" {
            let message = format!("{} has the encoding {encoding}, and a store needs UTF8", endpoint.shown);
            return Err(Error::new(Code::StoreRefused, message).remedy(StoreRemedy::CreateUtf8Database));
        }
        Ok(Self {
            endpoint,
            client,
            writer_id: os::random_hex(12),
            serial: 0,
            acknowledged: 0,
            is_writing: false,
            has_gone_back: false,
            lost: false,
        })
    }

    fn explained<T>(&mut self, outcome: Result<T, tokio_postgres::Error>) -> Result<T> {
        outcome.map_err(|cause| {
            let fatal = cause.as_db_error().is_some_and(|error| matches!(error.severity(), "FATAL" | "PANIC"));
            self.lost |= fatal || cause.is_closed() || self.client.is_closed() || io_error(&cause).is_some();
            explain(&self.endpoint, &cause)
        })
    }

    /// Reconnects, waits for the lost transaction to let go of our row, and reads how far we got.
    fn last_committed_serial(&mut self) -> Result<u64, tokio_postgres::Error> {
        (self.client, _) = connect(&self.endpoint)?;
        self.begin()?;
        let sql =
            "INSERT INTO writers VALUES (?1, 0, 0) ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING serial";
        let serial = self.client.query(sql, params![self.writer_id])?[0].count(0);
        self.client.batch("COMMIT")?;
        Ok(serial)
    }

    /// As after a failover to a replica that lagged. Work that was finished would look undone, and be done again.
    fn require_on_track(&self) -> Result<()> {
        if !self.has_gone_back {
            return Ok(());
        }
        let message =
            format!("the store {} has gone back in time: it lacks commits that it had confirmed", self.endpoint.shown);
        Err(Error::new(Code::StoreRefused, message).remedy(StoreRemedy::StoreWentAway))
    }

    fn begin(&mut self) -> Result<(), tokio_postgres::Error> {
        self.client.send("BEGIN ISOLATION LEVEL READ COMMITTED", &[])?;
        // A session's settings would pass to the pooler's other clients, and might miss our next transaction.
        if self.client.is_pooled {
            self.client.send(SAFEGUARDS, params![1_u64])?;
        }
        Ok(())
    }
}

fn io_error(cause: &tokio_postgres::Error) -> Option<&std::io::Error> {
    std::error::Error::source(cause)?.downcast_ref()
}

fn tls_error(cause: &tokio_postgres::Error) -> Option<&rustls::Error> {
    io_error(cause)?.get_ref()?.downcast_ref()
}

/// Also returns the database's encoding.
fn connect(endpoint: &Endpoint) -> Result<(Pipeline, String), tokio_postgres::Error> {
    let mut client = Pipeline::connect(endpoint)?;
    let greeting = client.query(GREETING, &[])?.remove(0);
    if endpoint.config.get_application_name() == Some(greeting.text(0)) {
        client.query(SAFEGUARDS, params![0_u64])?;
        client.batch(PLANNING)?;
        client.is_pooled = false;
    }
    Ok((client, greeting.text(1).to_owned()))
}

fn explain(endpoint: &Endpoint, cause: &tokio_postgres::Error) -> Error {
    let detail = std::error::Error::source(cause).map_or_else(|| cause.to_string(), ToString::to_string);
    let remedy: Remedy = match tls_error(cause) {
        Some(rustls::Error::InvalidCertificate(_)) => StoreRemedy::NameAuthority.into(),
        // The driver gives this one no code or type.
        _ if detail == "password missing" => FileRemedy::SetVariable("PGPASSWORD".into()).into(),
        _ => StoreRemedy::CheckDatabaseServer.into(),
    };
    Error::new(Code::StoreUnavailable, format!("cannot use the store {}: {detail}", endpoint.shown)).remedy(remedy)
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

    fn query_all(&mut self, queries: &[(&str, &[Param])]) -> Result<Vec<Vec<Row>>> {
        let answers = self.client.query_all(queries);
        self.explained(answers)
    }

    fn batch(&mut self, sql: &str) -> Result<()> {
        let outcome = self.client.batch(sql);
        if std::mem::take(&mut self.is_writing) && sql == "COMMIT" && outcome.is_ok() {
            self.acknowledged = self.serial;
        }
        self.explained(outcome)
    }

    fn adopt(&mut self) -> Result<()> {
        Ok(())
    }

    fn warn_if_exposed(&mut self) -> Result<()> {
        static WARNING: Once = Once::new();
        let rows = self.query(OTHER_READERS, &[])?;
        let readers = rows.iter().map(|row| row.text(0)).collect::<Vec<_>>().join(", ");
        if !readers.is_empty() {
            let advice = "They hold programs, inputs and results. REVOKE that, or give sq a schema of its own";
            WARNING.call_once(|| {
                tracing::warn!("the tables of {} can be read by {readers}. {advice}", self.endpoint.shown)
            });
        }
        Ok(())
    }

    /// Every commit is synced, since a client outlives its server's crash, and must find all that it wrote.
    fn begin_write(&mut self) -> Result<()> {
        self.require_on_track()?;
        self.serial += 1;
        self.is_writing = true;
        let sql = format!(
            "INSERT INTO writers VALUES (?1, ?2, {}) \
             ON CONFLICT (id) DO UPDATE SET serial = excluded.serial, updated_at = excluded.updated_at",
            DIALECT.clock
        );
        let sent = self.begin().and_then(|()| self.client.send(&sql, params![self.writer_id, self.serial]));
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
                    self.has_gone_back |= serial < self.acknowledged;
                    self.require_on_track()?;
                    return Ok(if serial == self.serial { Recovery::Committed } else { Recovery::RolledBack });
                }
                Err(cause) if start.elapsed() > PATIENCE => return Err(explain(&self.endpoint, &cause)),
                Err(_) => std::thread::sleep(Duration::from_millis(200)),
            }
        }
    }
}
