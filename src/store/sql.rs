//! The seam below the SQL: all that SQLite and Postgres do differently.

use serde::de::DeserializeOwned;

use crate::domain::{Error, OrderId, Result, TaskId, Time};

/// In a `task_id` column, for what belongs to the order as a whole.
pub const NO_TASK: &str = "";

pub struct Dialect {
    pub begin_read: &'static str,
    /// Appended to a `SELECT` to lock its rows until the transaction ends.
    pub for_update: &'static str,
    /// Likewise, passing over the rows that others have locked.
    pub skip_locked: &'static str,
    /// An expression for the time now, not at the start of the transaction.
    pub clock: &'static str,
    pub blob: &'static str,
    pub clustered: &'static str,
    pub list_tables: &'static str,
    pub begin_migration: &'static str,
    pub reclaim_space: &'static str,
    /// A query with one row for each fault in the database's own structure.
    pub find_corruption: Option<&'static str>,
    /// Tells idle workers, at the commit, that a task has become ready.
    pub announce_work: Option<&'static str>,
}

/// Parameters are written `?1`, `?2` in either database.
pub trait Connection: Send {
    fn dialect(&self) -> &'static Dialect;
    /// Only inside a transaction, whose next query or commit may be the one to report a failure.
    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<()>;
    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>>;
    /// Runs them in their order, in one round trip.
    fn query_all(&mut self, queries: &[(&str, &[Param])]) -> Result<Vec<Vec<Row>>> {
        queries.iter().map(|(sql, params)| self.query(sql, params)).collect()
    }
    fn batch(&mut self, sql: &str) -> Result<()>;
    /// Called once the database is known to be ours, or empty.
    fn adopt(&mut self) -> Result<()>;
    /// Called once the tables exist.
    fn warn_if_exposed(&mut self) -> Result<()> {
        Ok(())
    }
    fn begin_write(&mut self) -> Result<()>;
    /// After an error: reconnects if the connection was lost, and says how the transaction fared.
    fn recover(&mut self) -> Result<Recovery>;
}

/// When a commit reaches the disk. Either way it outlasts a kill.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Syncing {
    #[default]
    Now,
    /// No later than the next one that is synced, which is enough for what nothing outside rests on yet.
    Later,
}

#[derive(Debug, PartialEq)]
pub enum Recovery {
    /// The connection is sound, so the error stands.
    Unneeded,
    RolledBack,
    Committed,
}

impl dyn Connection + '_ {
    pub fn first(&mut self, sql: &str, params: &[Param]) -> Result<Option<Row>> {
        Ok(self.query(sql, params)?.into_iter().next())
    }

    /// The first column of every row, as JSON.
    pub fn states<T: DeserializeOwned>(&mut self, sql: &str, params: &[Param]) -> Result<Vec<T>> {
        self.query(sql, params)?.iter().map(|row| row.json(0)).collect()
    }

    /// The first column of every row, as text or as an id.
    pub fn texts<T: From<String>>(&mut self, sql: &str, params: &[Param]) -> Result<Vec<T>> {
        Ok(self.query(sql, params)?.iter().map(|row| row.text(0).to_owned().into()).collect())
    }

    pub fn now(&mut self) -> Result<Time> {
        let sql = format!("SELECT {}", self.dialect().clock);
        self.first(&sql, &[])?.ok_or_else(|| Error::damaged("its clock gave no time"))?.time(0)
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Param<'a> {
    Null,
    Int(i64),
    Real(f64),
    Text(&'a str),
    Blob(&'a [u8]),
}

pub trait AsParam {
    fn as_param(&self) -> Param<'_>;
}

macro_rules! as_param {
    ($($kind:ty => |$value:ident| $param:expr),+ $(,)?) => {
        $(impl AsParam for $kind {
            fn as_param(&self) -> Param<'_> {
                let $value = self;
                $param
            }
        })+
    };
}

as_param! {
    str => |text| Param::Text(text),
    String => |text| Param::Text(text),
    [u8] => |bytes| Param::Blob(bytes),
    u64 => |number| Param::Int(i64::try_from(*number).unwrap_or(i64::MAX)),
    Time => |time| Param::Real(time.seconds()),
    OrderId => |id| Param::Text(id),
    TaskId => |id| Param::Text(id),
}

impl<T: AsParam + ?Sized> AsParam for &T {
    fn as_param(&self) -> Param<'_> {
        T::as_param(self)
    }
}

impl<T: AsParam> AsParam for Option<T> {
    fn as_param(&self) -> Param<'_> {
        self.as_ref().map_or(Param::Null, T::as_param)
    }
}

macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::store::sql::AsParam::as_param(&$value)),*]
    };
}

#[derive(Debug)]
pub enum Cell {
    Null,
    Int(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

#[derive(Debug)]
pub struct Row(pub Vec<Cell>);

impl Row {
    /// Null counts as zero.
    pub fn count(&self, column: usize) -> u64 {
        if let Cell::Int(number) = self.0[column] { number.unsigned_abs() } else { 0 }
    }

    pub fn optional_time(&self, column: usize) -> Option<Time> {
        if let Cell::Real(seconds) = self.0[column] { Some(Time::from_seconds(seconds)) } else { None }
    }

    pub fn time(&self, column: usize) -> Result<Time> {
        self.optional_time(column).ok_or_else(|| Error::damaged("a row lacks its time"))
    }

    pub fn text(&self, column: usize) -> &str {
        if let Cell::Text(text) = &self.0[column] { text } else { "" }
    }

    pub fn take_bytes(&mut self, column: usize) -> Vec<u8> {
        if let Cell::Blob(bytes) = &mut self.0[column] { std::mem::take(bytes) } else { Vec::new() }
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        let unreadable = |cause| Error::damaged(&format!("a row cannot be read ({cause})"));
        serde_json::from_str(self.text(column)).map_err(unreadable)
    }
}
