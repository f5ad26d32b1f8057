//! A Postgres database for one test.

use std::sync::atomic::{AtomicU32, Ordering};

pub struct Database {
    server: String,
    name: String,
}

impl Database {
    pub fn create(server: String) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::SeqCst));
        let database = Self { server, name };
        database.administer(&format!("CREATE DATABASE {}", database.name)).unwrap();
        database
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.server, self.name)
    }

    fn administer(&self, sql: &str) -> Result<(), postgres::Error> {
        postgres::Client::connect(&format!("{}/postgres", self.server), postgres::NoTls)?.batch_execute(sql)
    }
}

/// Each takes 7 MB, and the suite makes hundreds.
impl Drop for Database {
    fn drop(&mut self) {
        let _ = self.administer(&format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}
