//! What a program gets back from its host, whichever engine runs it.

use serde::Serialize;
use serde_json::Value;

use super::{text, tool_result::ToolResult};

pub type Answer = Result<Value, Raise>;

/// An exception that the code can catch.
#[derive(Debug, Clone, Serialize)]
pub struct Raise {
    /// The name of a built-in exception.
    pub kind: String,
    pub message: String,
}

impl Raise {
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into() }
    }

    /// What a tool's failure raises.
    pub fn of_failure(result: &ToolResult) -> Self {
        let kind = text::to_value(&result.error_type);
        Self::new(kind.as_str().unwrap_or("RuntimeError"), result.error_message())
    }

    pub fn without_prefix(self, prefix: &str) -> Self {
        Self { message: self.message.trim_start_matches(prefix).to_owned(), ..self }
    }

    /// Like Ctrl-C in CPython, it passes through `except Exception`.
    pub fn cancellation() -> Self {
        Self::new("KeyboardInterrupt", "the order was cancelled")
    }

    pub fn value_error(message: impl Into<String>) -> Self {
        Self::new("ValueError", message)
    }
}
