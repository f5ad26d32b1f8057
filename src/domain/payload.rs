//! JSON on its way to or from the store, whose type only its writer and its reader know.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};

use super::{Error, Result, text};

/// It is serialized once, and a copy costs nothing.
#[derive(Debug, Clone, PartialEq)]
pub struct Payload(Arc<str>);

impl Payload {
    pub fn of(value: &impl Serialize) -> Self {
        Self(text::to_json(value).into())
    }

    pub fn from_stored(json: &str) -> Self {
        Self(json.into())
    }

    pub fn json(&self) -> &str {
        &self.0
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(|cause| Error::damaged(&format!("a result cannot be read ({cause})")))
    }
}

impl Default for Payload {
    fn default() -> Self {
        Self::of(&())
    }
}
