//! What a tool returns, in the shape that programs, hooks and the journal all see.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{budget::Spend, call::TokenName, text};

/// The Python exception that a failed call raises.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ToolErrorKind {
    /// `FileNotFoundError`.
    #[serde(rename = "FileNotFoundError")]
    NotFound,
    /// `PermissionError`: the path or the call is not allowed.
    #[serde(rename = "PermissionError")]
    NotAllowed,
    /// `ValueError`: the arguments are wrong.
    #[serde(rename = "ValueError")]
    BadArguments,
    /// `RuntimeError`: the tool ran and reported a failure.
    #[serde(rename = "RuntimeError")]
    Failed,
    /// `FileExistsError`.
    #[serde(rename = "FileExistsError")]
    Exists,
    /// `IsADirectoryError`.
    #[serde(rename = "IsADirectoryError")]
    IsADirectory,
    /// `NotADirectoryError`.
    #[serde(rename = "NotADirectoryError")]
    NotADirectory,
    /// `TimeoutError`.
    #[serde(rename = "TimeoutError")]
    TimedOut,
    /// `UnicodeDecodeError`.
    #[serde(rename = "UnicodeDecodeError")]
    NotText,
    /// `OSError`.
    #[serde(rename = "OSError")]
    System,
}

/// The known outcome of a tool call, successful or not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolResult {
    /// Whether the tool did what was asked.
    pub success: bool,
    /// The result as text.
    #[serde(default)]
    pub output: String,
    /// The result as data, so that programs need not parse text.
    #[serde(default)]
    pub details: Value,
    /// Whether `details` was dropped for its size.
    #[serde(default)]
    pub details_omitted: bool,
    /// Whether `output` was cut.
    #[serde(default)]
    pub output_truncated: bool,
    /// How many images the tool returned that the caller does not get.
    #[serde(default)]
    pub images_omitted: usize,
    /// Usage that the tool reported, or null.
    #[serde(default)]
    pub usage: Value,
    /// Why the call failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The exception that the failure raises.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_type: Option<ToolErrorKind>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) images: Vec<Image>,
    /// The failure is ours and holds nothing from the tool, so there is nothing to recheck.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) refused: bool,
    /// What the call cost, if its tool knows.
    #[serde(skip)]
    pub(crate) spend: Option<Spend>,
    /// The credentials that it hands out, if it is a login's.
    #[serde(skip)]
    pub(crate) tokens: Vec<TokenName>,
    /// The failure may pass, and it is safe to send the call again.
    #[serde(skip)]
    pub(crate) may_pass: Option<Setback>,
    #[serde(skip)]
    pub(crate) as_read: AsRead,
}

/// Which content of its files a result shows. By a second look, a file may be another.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AsRead {
    /// For a lone file that was read whole: its real name, and the digest of those very bytes.
    pub whole: Option<(String, String)>,
    /// For the others, by real name: their size, inode and times from before they were read.
    pub stats: BTreeMap<String, [u8; 32]>,
}

/// A failure that may pass.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Setback {
    pub work: Work,
    /// The seconds that a server asked to wait, if it said.
    pub retry_after: Option<f64>,
}

/// What a setback says of the call's work.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    NotDone,
    MayBeDone,
    /// The server is still busy with an earlier sending under the same key.
    UnderWay,
}

impl Setback {
    pub fn of(work: Work) -> Self {
        Self { work, retry_after: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// Base64.
    pub data: String,
    pub mime_type: String,
}

impl Image {
    pub const MOST_BYTES: usize = 4 << 20;
    pub const MOST_PER_MESSAGE: usize = 4;

    pub fn has_usual_extension(path: &std::path::Path) -> bool {
        path.extension().is_some_and(|found| {
            ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|known| found.eq_ignore_ascii_case(known))
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let kind = match bytes {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xff, 0xd8, 0xff, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', ..] => "gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
            _ => return None,
        };
        Some(Self { data: BASE64_STANDARD.encode(bytes), mime_type: format!("image/{kind}") })
    }

    pub fn is_sendable(&self) -> bool {
        let is_supported = matches!(self.mime_type.as_str(), "image/png" | "image/jpeg" | "image/gif" | "image/webp");
        is_supported && self.data.trim_end_matches('=').len() * 3 / 4 <= Self::MOST_BYTES
    }
}

impl ToolResult {
    /// A successful result.
    pub fn text(output: impl Into<String>) -> Self {
        Self { success: true, output: output.into(), ..Self::default() }
    }

    /// A failure that the program can catch.
    pub fn failure(kind: ToolErrorKind, message: impl Into<String>) -> Self {
        Self { error: Some(message.into()), error_type: Some(kind), ..Self::default() }
    }

    /// Adds the result as data.
    pub fn with_details(mut self, details: Value) -> Self {
        self.details = details;
        self
    }

    /// Bytes as a result: as text if they are UTF-8, and otherwise as Base64 with `details.base64` set.
    pub(crate) fn of_bytes(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => Self::text(text),
            Err(not_text) => Self::text(BASE64_STANDARD.encode(not_text.as_bytes()))
                .with_details(serde_json::json!({ "base64": true })),
        }
    }

    pub(crate) fn error_message(&self) -> &str {
        self.error.as_deref().unwrap_or(&self.output)
    }

    /// Cuts the text and drops oversized details, flagging each.
    pub(crate) fn fit(&mut self, bytes: usize) {
        self.output_truncated |= text::cut(&mut self.output, bytes);
        self.error.as_mut().map(|error| text::cut(error, bytes));
        self.drop_details_too_deep();
        if text::json_size(&self.details) > bytes.max(4) {
            (self.details, self.details_omitted) = (Value::Null, true);
        }
    }

    pub(crate) fn drop_details_too_deep(&mut self) {
        if text::is_too_deep(&self.details) {
            (self.details, self.details_omitted) = (Value::Null, true);
        }
    }
}
