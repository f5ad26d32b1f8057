//! Ids, states, budgets and pure transitions. Nothing here does I/O or reads a clock.

pub mod access;
pub mod account;
pub mod budget;
pub mod call;
pub mod delivery;
pub mod error;
pub mod evidence;
pub mod family;
pub mod grant;
pub mod ids;
pub mod job;
mod job_key;
pub mod lifecycle;
pub mod limit;
pub mod limits;
pub mod log;
pub mod merging;
pub mod notice;
pub mod order;
pub mod payload;
pub mod raise;
pub mod rate;
pub mod remedy;
pub mod replay_rule;
pub mod review;
pub mod rounds;
pub mod safety;
pub mod same_job;
pub mod schedule;
pub mod schema;
pub mod status;
pub mod task;
pub mod text;
pub mod time;
pub mod tool_names;
pub mod tool_result;
pub mod webhook;
pub mod worker;

pub use self::{
    error::{Cause, Code, Error, Result},
    ids::{CallId, OrderId, TaskId, TreeId},
    job_key::JobKey,
    payload::Payload,
    remedy::{
        EngineRemedy, FileRemedy, McpRemedy, ModelRemedy, OrderRemedy, Remedy, RunRemedy, StoreRemedy, WorktreeRemedy,
    },
    time::Time,
};

/// Declares an enum whose variants each have one spelling, shared by JSON, SQL, flags and messages.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $text)] $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> std::result::Result<Self, String> {
                let names: Vec<_> = Self::ALL.iter().map(|known| known.name()).collect();
                let position = names.iter().position(|name| *name == text);
                position.map(|at| Self::ALL[at]).ok_or_else(|| $crate::domain::text::unknown("value", text, &names))
            }
        }
    };
}
pub(crate) use named_enum;
