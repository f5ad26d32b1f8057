//! Numbered migrations, and the refusal of databases that are not ours.

use super::sql::Connection;
use crate::domain::{Code, Error, Result};

const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];
const LATEST: u64 = MIGRATIONS.len() as u64;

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
    for migration in &MIGRATIONS[applied as usize..] {
        db.batch(&migration.replace("{blob}", dialect.blob).replace("{clustered}", dialect.clustered))?;
    }
    db.execute("UPDATE sq_schema SET version = ?1", params![LATEST])?;
    db.batch("COMMIT")
}

fn version(db: &mut dyn Connection, name: &str) -> Result<u64> {
    let tables: Vec<String> = db.texts(db.dialect().list_tables, &[])?;
    if tables.is_empty() {
        return Ok(0);
    }
    if !tables.iter().any(|table| table == "sq_schema") {
        return Err(Error::new(Code::StoreRefused, format!("{name} is not a store of sq: it holds other tables"))
            .hint("It was left untouched. Name a new file or an empty database with --store."));
    }
    let version = db.first("SELECT version FROM sq_schema", &[])?.map_or(0, |row| row.count(0));
    if version > LATEST {
        let message = format!("{name} has format {version}, from a newer sq; this one reads up to {LATEST}");
        return Err(Error::new(Code::StoreRefused, message).hint("It was left untouched. Upgrade sq to open it."));
    }
    Ok(version)
}
