//! Calling an embedding program's code, which may fail or panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Any error that an embedding program's code can return.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub(super) fn guarded<T>(foreign_code: impl FnOnce() -> Result<T, BoxError>) -> Result<T, BoxError> {
    catch_unwind(AssertUnwindSafe(foreign_code)).unwrap_or_else(|_| Err("it panicked".into()))
}
