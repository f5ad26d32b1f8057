//! How a call that has its outcome can still have ended in an error.

use std::fmt;

use serde::{Deserialize, de::IgnoredAny};

use super::{ApprovalOutcome, Call, CallKind, SignalOutcome};
use crate::domain::tool_result::{ToolErrorKind, ToolResult};

#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    /// The tool's own error, or a refusal to send the call.
    Raised {
        kind: ToolErrorKind,
        message: String,
    },
    /// A request's, from 400 up.
    Status(u16),
    Exit {
        status: i64,
        stderr: String,
    },
    Denied {
        by: String,
        reason: String,
    },
    /// An approval or a signal did not come.
    TimedOut,
}

/// The part of `sq.http`'s details that says how it went. A result that a person reconciled has none.
#[derive(Deserialize)]
struct Replied {
    status: u16,
}

/// The same for `sq.run`.
#[derive(Deserialize)]
struct Exited {
    returncode: i64,
    #[serde(default)]
    stderr: String,
}

/// The same for a look at a file's status.
#[derive(Deserialize)]
struct Looked {
    real: String,
    #[serde(deserialize_with = "Option::deserialize")]
    target: Option<IgnoredAny>,
}

impl Failure {
    /// The exception that it raises in a program.
    pub fn exception(&self) -> ToolErrorKind {
        match self {
            Self::Raised { kind, .. } => *kind,
            Self::Status(_) | Self::Exit { .. } => ToolErrorKind::Failed,
            Self::Denied { .. } => ToolErrorKind::NotAllowed,
            Self::TimedOut => ToolErrorKind::TimedOut,
        }
    }

    fn of_tool(tool: &str, result: &ToolResult) -> Option<Self> {
        match tool {
            _ if !result.success => Some(Self::Raised {
                kind: result.error_type.unwrap_or(ToolErrorKind::Failed),
                message: result.error_message().to_owned(),
            }),
            "sq.http" => {
                let Replied { status } = Replied::deserialize(&result.details).ok()?;
                (status >= 400).then_some(Self::Status(status))
            }
            "sq.run" => {
                let Exited { returncode, stderr } = Exited::deserialize(&result.details).ok()?;
                (returncode != 0).then_some(Self::Exit { status: returncode, stderr })
            }
            _ => None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Raised { message, .. } => f.write_str(message),
            Self::Status(status) => write!(f, "HTTP {status}"),
            Self::Exit { status, stderr } => match stderr.trim().rsplit(['\n', '\r']).next() {
                None | Some("") => write!(f, "exit status {status}"),
                Some(last_line) => write!(f, "exit status {status}: {}", last_line.trim()),
            },
            Self::Denied { by, reason } => write!(f, "denied by {by}: {reason}"),
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}

impl Call {
    pub fn failure(&self) -> Option<Failure> {
        let result = &self.outcome()?.result;
        match self.request.kind {
            CallKind::Tool => Failure::of_tool(&self.request.tool, &self.tool_result()?),
            CallKind::Approval => match result.read().ok()? {
                ApprovalOutcome::Allowed { .. } => None,
                ApprovalOutcome::Denied { by, reason } => Some(Failure::Denied { by, reason }),
                ApprovalOutcome::TimedOut => Some(Failure::TimedOut),
            },
            CallKind::Signal => matches!(result.read(), Ok(SignalOutcome::TimedOut(_))).then_some(Failure::TimedOut),
            _ => None,
        }
    }

    /// The failure, unless the result may not be shown.
    pub fn shown_failure(&self) -> Option<Failure> {
        if self.is_withheld() { None } else { self.failure() }
    }

    /// The file that it asked after, if that was not there. That is no failure for `exists`, and is one for `open`.
    pub fn missing_file(&self) -> Option<String> {
        if !self.request.reads_a_file() {
            return None;
        }
        let look = Looked::deserialize(&self.tool_result()?.details).ok()?;
        look.target.is_none().then_some(look.real)
    }

    /// Whether it failed in a way that lets it be sent again with no person's word.
    pub fn failed_harmlessly(&self) -> bool {
        match self.failure() {
            None | Some(Failure::Denied { .. } | Failure::TimedOut) => false,
            Some(Failure::Status(408 | 429 | 503)) => true,
            Some(_) => self.is_replay_safe(),
        }
    }
}
