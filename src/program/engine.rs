//! The seam between a program's host and the interpreter that runs it.

use serde_json::Value;

use super::{host::Host, restore::Restored};
use crate::domain::{Result, log::Printed, task};

/// An interpreter. It turns what the program asks into requests of the [`Host`], and keeps what it prints. Whether it
/// goes on from a snapshot or from the top is its own affair.
pub trait Engine {
    /// Runs the program until it ends or is stopped, and winds the host's driver down.
    fn run(&self, host: &mut Host, restored: &Restored, traces: &mut Traces) -> Result<Ending>;
}

/// What an attempt leaves behind, however it ends.
#[derive(Default)]
pub struct Traces {
    pub printed: Printed,
    pub warnings: Vec<String>,
    /// The name of the exception that ended it, if one did.
    pub raised: Option<String>,
    pub engine: Option<task::Engine>,
    /// CPython's version.
    pub python: Option<String>,
}

/// What a program's last expression came to.
pub struct Ending {
    pub value: Value,
    /// As Python's `repr` gives it.
    pub shown: String,
}
