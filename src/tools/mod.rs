//! The tools that one task may call: what is offered, what is admitted, and how a call is carried out.

mod catalog;
pub mod evidence;
mod extension;
mod gate;
mod hooks;
mod native;
pub mod policy;
mod remote;
mod search;
mod workbench;

use std::sync::Arc;

use serde_json::Value;

use self::policy::Policy;
pub use self::{
    catalog::Spec,
    extension::{BoxError, Extensions, Tool},
    gate::{Admission, Screening},
    hooks::{Hook, ToolCall, Verdict},
};
use crate::{
    config::harness::Harness,
    domain::{
        Code, Error, Remedy, Result,
        call::Dispatched,
        limits::Limits,
        task::Role,
        tool_result::{ToolErrorKind, ToolResult},
    },
    mcp,
    os::stop::Watch,
    workspace::Workspace,
};

/// Who makes the calls, which decides what is offered and under which names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Caller {
    Program,
    Model,
    /// Code in `python_repl`.
    Bridge,
}

#[derive(Clone)]
pub struct Toolbox {
    pub harness: Arc<Harness>,
    pub workspace: Arc<Workspace>,
    pub policy: Arc<Policy>,
    pub mcp: Arc<mcp::Manager>,
    pub extensions: Arc<Extensions>,
    pub limits: Limits,
    pub caller: Caller,
    pub role: Role,
    /// Remote spend is unknown, so it cannot be reserved under a cap.
    pub caps_spend: bool,
    /// Without a durable record, nothing that has an effect may run.
    pub only_replay_safe: bool,
}

/// A call that has passed validation, hooks and policy.
#[derive(Debug, Clone, Default)]
pub struct Prepared {
    /// The canonical name.
    pub tool: String,
    pub arguments: Value,
    pub replay_safe: bool,
    /// Free, quick and without effect, so that its intent needs no commit of its own.
    pub is_local: bool,
    pub writes_workspace: bool,
    pub sensitive: bool,
    /// A digest of a remote tool's schema.
    pub schema: Option<String>,
}

impl Toolbox {
    pub fn for_caller(&self, caller: Caller) -> Self {
        Self { caller, ..self.clone() }
    }

    pub fn dispatch(&self, call: &Prepared, idempotency_key: &str, watch: &Watch) -> Dispatched<ToolResult> {
        match call.tool.as_str() {
            "mcp_call" => self.call_remote(&call.arguments, idempotency_key, watch),
            "mcp_search" => Dispatched::Answered(self.search_remote(&call.arguments, watch)),
            name if let Some(tool) = self.extensions.tool(name) => extension::call(tool, &call.arguments),
            name => native::call(self, name, &call.arguments, watch).map(|result| self.in_callers_words(call, result)),
        }
    }

    /// What can be reached, by name, so that a continuation can tell what changed.
    pub fn capabilities(&self) -> Vec<String> {
        let tools = self.offered().into_iter().map(|spec| spec.name.clone());
        let remote = self.grants().map(|grant| format!("{}/{}", grant.server, grant.tool));
        tools.chain(remote).chain(self.harness.allow_paths.iter().map(|path| path.display().to_string())).collect()
    }

    /// Whether any call could have an effect.
    pub fn has_effects(&self) -> bool {
        let is_unsafe = |spec: &Spec| match spec.tool.as_str() {
            "mcp_call" => self.reaches_any_remote_tool() || self.grants().any(|grant| !grant.replay_safe),
            name => {
                native::WRITERS.contains(&name) || self.extensions.tool(name).is_some_and(|tool| !tool.replay_safe())
            }
        };
        self.offered().into_iter().any(is_unsafe)
    }

    pub fn can_write_workspace(&self) -> bool {
        self.offered().iter().any(|spec| native::WRITERS.contains(&spec.tool.as_str()))
    }

    fn may_write(&self) -> bool {
        self.harness.allow_write && !self.role.is_evidence_only()
    }

    fn uses_workbench_names(&self) -> bool {
        self.caller == Caller::Bridge || (self.caller == Caller::Model && self.harness.is_workbench)
    }

    fn in_callers_words(&self, call: &Prepared, result: ToolResult) -> ToolResult {
        if self.uses_workbench_names() && result.success {
            workbench::render(&call.tool, &call.arguments, result)
        } else {
            result
        }
    }

    fn refuse_spend(&self) -> Result<()> {
        if !self.caps_spend {
            return Ok(());
        }
        Err(Error::new(
            Code::BudgetExhausted,
            "an MCP call's spend is unknown, so it cannot be reserved under the order's cost or token cap",
        )
        .remedy(Remedy::LiftSpendCapsForMcp))
    }
}

fn not_allowed(message: impl Into<String>) -> ToolResult {
    ToolResult::failure(ToolErrorKind::NotAllowed, message)
}

fn bad_arguments(message: impl Into<String>) -> ToolResult {
    ToolResult::failure(ToolErrorKind::BadArguments, message)
}
