//! What the command line, the MCP server and the HTTP server show: shapes of JSON, and words.

pub mod brief;
pub mod calls;
pub mod columns;
mod hints;
mod logs;
pub mod orders;
mod runs;
pub mod step;
pub mod times;

use serde::Serialize;
use serde_json::Value;

pub use self::{
    hints::{Hints, fix_and_fork},
    logs::LogView,
    runs::{FailureView, RunView, Summary},
};
use crate::{domain::text, os::secrets};

/// A view as it may leave the process.
pub fn redacted(view: &impl Serialize) -> Value {
    let mut document = text::to_value(view);
    secrets::redact_texts(&mut document);
    document
}

/// The fields of two objects, as one.
pub struct Both<A, B>(pub A, pub B);

impl<A: Serialize, B: Serialize> Serialize for Both<A, B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Joined<'a, A, B> {
            #[serde(flatten)]
            first: &'a A,
            #[serde(flatten)]
            second: &'a B,
        }
        Joined { first: &self.0, second: &self.1 }.serialize(serializer)
    }
}
