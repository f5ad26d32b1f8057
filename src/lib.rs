//! Sandboxed Python for Rust programs, and the `sq` command as something to build on.
//!
//! Code runs in a worker process, because only there can its memory be limited and a crash be survived. The worker is
//! your own program, started again: it needs [`Allocator`] as its global allocator, and must call [`serve_if_worker`]
//! before anything else. Or name an installed `sq` with [`ExecutorBuilder::worker_binary`], and skip both.
//!
//! ```standalone_crate
//! use serde_json::json;
//! use sq_work::{ExecutorBuilder, PathAccess, Request, Status};
//!
//! #[global_allocator]
//! static ALLOCATOR: sq_work::Allocator = sq_work::Allocator;
//!
//! fn main() -> Result<(), sq_work::BoxError> {
//!     sq_work::serve_if_worker();
//!
//!     let repl = ExecutorBuilder::new()
//!         .allow_path("/data", std::env::temp_dir(), PathAccess::ReadOnly)
//!         .environ_var("PROJECT", "acme")
//!         .function_fn("row_count", "Count the rows.", |_args, _kwargs| async { Ok(json!(21)) })
//!         .build_repl()?;
//!
//!     repl.execute_blocking(&Request::new("rows = row_count()"))?;
//!     let execution = repl.execute_blocking(&Request::new("rows * input").input(json!(2)))?;
//!     assert_eq!((execution.status, execution.output), (Status::Success, json!(42)));
//!     Ok(())
//! }
//! ```
//!
//! [`App`] is the whole command line, with your own [`Tool`]s and [`Hook`]s.

#![warn(missing_docs)]

mod agent;
mod cli;
mod config;
mod delivery;
mod domain;
mod driver;
mod eval;
mod executor;
mod journal;
mod llm;
mod mcp;
mod ops;
mod os;
mod pages;
mod program;
mod sandbox;
mod serve;
mod store;
mod telemetry;
mod tools;
mod views;
mod web;
mod worker;
mod workspace;

/// The global allocator that lets a worker enforce its memory limit. It limits no other process.
pub use monty_alloc::LimitedAllocator as Allocator;

pub use self::{
    cli::App,
    domain::tool_result::{ToolErrorKind, ToolResult},
    executor::{
        Execution, ExecutionError, Executor, ExecutorBuilder, HostFunction, HostFuture, OneShot, OneShotExecutor,
        PathAccess, Repl, ReplExecutor, Request, SandboxPolicy, Status,
    },
    sandbox::subprocess::serve_if_worker,
    tools::{BoxError, Hook, Tool, ToolCall, Verdict},
};
