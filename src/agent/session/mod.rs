//! Version 3 session files: JSON lines that form a tree, of which one branch is current.

mod branch;
mod context;
mod entry;
mod transcript;

pub use self::{context::Context, transcript::Transcript};

/// The `customType` of the entries that hold what `store()` published.
const STORE_ENTRY: &str = "python-program-store";
