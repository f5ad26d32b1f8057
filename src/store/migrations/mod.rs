//! Numbered migrations, and the refusal of databases that are not ours.

mod format_2;
mod format_3;

use super::sql::Connection;
use crate::{
    domain::{Code, Error, Result, StoreRemedy},
    os::crash,
};

const LATEST: u64 = 3;

/// Brings the store to the latest format in one transaction, so that a kill leaves it as it was.
pub fn prepare(db: &mut dyn Connection, name: &str) -> Result<()> {
    let found = version(db, name)?;
    db.adopt()?;
    if found == LATEST {
        return Ok(());
    }
    let dialect = db.dialect();
    db.batch(dialect.begin_migration)?;
    // Another process may have migrated while this one waited for the lock.
    let applied = version(db, name)?;
    if applied == 0 {
        db.batch("CREATE TABLE sq_schema (version BIGINT NOT NULL); INSERT INTO sq_schema VALUES (0)")?;
    }
    let in_dialect = |sql: &str| sql.replace("{blob}", dialect.blob).replace("{clustered}", dialect.clustered);
    if applied < 1 {
        db.batch(&in_dialect(include_str!("1.sql")))?;
    }
    if applied < 2 {
        db.batch(&in_dialect(include_str!("2.sql")))?;
        format_2::rewrite_rows(db)?;
    }
    if applied < 3 {
        db.batch(&in_dialect(include_str!("3.sql")))?;
        format_3::rewrite_rows(db)?;
    }
    // By now the older workers' transactions have ended, and on Postgres new ones are kept out.
    if applied < LATEST {
        format_2::require_idle(db, name)?;
    }
    db.execute("UPDATE sq_schema SET version = ?1", params![LATEST])?;
    crash::point("migrating");
    db.batch("COMMIT")
}

fn version(db: &mut dyn Connection, name: &str) -> Result<u64> {
    let tables: Vec<String> = db.texts(db.dialect().list_tables, &[])?;
    if tables.is_empty() {
        return Ok(0);
    }
    if !tables.iter().any(|table| table == "sq_schema") {
        return Err(Error::new(Code::StoreRefused, format!("{name} is not a store of sq: it holds other tables"))
            .remedy(StoreRemedy::NameEmptyStore));
    }
    let version = db.first("SELECT version FROM sq_schema", &[])?.map_or(0, |row| row.count(0));
    if version > LATEST {
        let message = format!("{name} has format {version}, from a newer sq; this one reads up to {LATEST}");
        return Err(Error::new(Code::StoreRefused, message).remedy(StoreRemedy::Upgrade));
    }
    Ok(version)
}
