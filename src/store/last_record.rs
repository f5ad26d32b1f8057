//! The record that a thread last read or wrote, beside its JSON. Each commit of a run reads the same order and task.

use std::cell::RefCell;

use serde::de::DeserializeOwned;

use super::sql::Row;
use crate::domain::Result;

pub struct LastRecord<T>(RefCell<Option<(String, T)>>);

impl<T: Clone + DeserializeOwned> LastRecord<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(None))
    }

    /// The row's first column. It goes by the text alone, so a rollback or another's write cannot make it stale.
    pub fn read(&self, row: &Row) -> Result<T> {
        if let Some((json, record)) = &*self.0.borrow()
            && json == row.text(0)
        {
            return Ok(record.clone());
        }
        let record: T = row.json(0)?;
        self.keep(row.text(0).to_owned(), record.clone());
        Ok(record)
    }

    pub fn keep(&self, json: String, record: T) {
        self.0.replace(Some((json, record)));
    }
}
