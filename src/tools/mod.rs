//! The tools that one task may call: what is offered, what is admitted, and how a call is carried out.

mod allowed_commands;
mod appending;
mod aside;
mod builtin;
mod catalog;
pub mod evidence;
mod exchange;
mod extension;
mod foreign;
mod gate;
mod hooks;
mod listing;
mod logins;
pub mod masks;
mod models;
pub mod output;
mod paths;
pub mod policy;
mod rates;
mod remote;
mod search;
mod secret;
mod shell;
mod spec;
mod text_file;
mod tool;
pub mod vault;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use serde_json::Value;

pub use self::{
    appending::expect_append,
    aside::Aside,
    builtin::{file_read, file_write, python_repl::Snippet, sq_child, sq_step},
    catalog::{built_in, canonical, names},
    extension::{Extensions, Tool},
    foreign::BoxError,
    gate::{Admission, Screened},
    hooks::{Hook, ToolCall, Verdict},
    logins::{Logins, is_token_request},
    masks::Masks,
    models::{Ledger, Models, Recall},
    paths::os_error,
    rates::{Lane, Offer, Pacer, Rates, Turn},
    shell::Shell,
    spec::Spec,
    tool::{Conduct, Interpreter, Refusal, Relay, Sending},
};
use self::{
    masks::{Audience, Source, tokens},
    policy::Policy,
    spec::Count,
    tool::not_allowed,
    vault::Vault,
};
use crate::{
    config::harness::Harness,
    domain::{
        Error, OrderId, Result,
        call::Dispatched,
        grant::{Grant, Grants},
        limit::Limit,
        limits::Limits,
        replay_rule::ReplayRule,
        safety::Safety,
        task::Role,
        tool_names::Group,
        tool_result::ToolResult,
    },
    journal::Permit,
    mcp,
    os::stop::{Stop, Watch},
    workspace::{TaskTree, Workspace},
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
    /// The user's repository, where settings, hooks and our state are. Only in a worktree is it not the workspace.
    pub home: PathBuf,
    pub tree: Option<Arc<TaskTree>>,
    pub shell: Shell,
    /// A tester has the shell in a worktree, and where a person has asked for the checkout.
    pub serves_testers: bool,
    /// What the task's dependencies left for it to read, by reference.
    pub handed_over: Arc<BTreeMap<String, String>>,
    pub policy: Arc<Policy>,
    pub mcp: Arc<mcp::Manager>,
    pub extensions: Arc<Extensions>,
    pub limits: Limits,
    pub grants: Arc<Grants>,
    pub models: Arc<Models>,
    /// Whether a program's own `replay_safe=True` and `idempotent=True` count.
    pub trusts_declarations: bool,
    pub replay_safe: Arc<BTreeSet<ReplayRule>>,
    pub masks: Arc<Masks>,
    pub logins: Arc<Logins>,
    pub vault: Arc<Vault>,
    pub aside: Arc<Aside>,
    pub pacer: Pacer,
    pub nursery: Option<Arc<dyn sq_child::Nursery>>,
    /// For a child under a cap on tool calls: the order whose cap it is.
    pub payer: Option<OrderId>,
    pub caller: Caller,
    pub role: Role,
    /// Remote spend is unknown, so it cannot be reserved under a cap.
    pub caps_spend: bool,
    /// Without a durable record, nothing that has an effect may run.
    pub only_replay_safe: bool,
    /// A command of a model's program is not given the user's credentials.
    pub is_for_a_model: bool,
}

/// A call that has passed validation, hooks and policy.
#[derive(Clone)]
pub struct Prepared {
    /// The canonical name.
    pub tool: String,
    pub arguments: Value,
    pub conduct: Conduct,
    /// A digest of a remote tool's schema.
    pub schema: Option<String>,
    pub relay: Option<Arc<dyn Relay>>,
}

impl Prepared {
    pub fn as_seen(&self) -> ToolCall<'_> {
        ToolCall::new(&self.tool, &self.arguments)
    }
}

impl Toolbox {
    pub fn for_caller(&self, caller: Caller) -> Self {
        Self { caller, ..self.clone() }
    }

    pub fn dispatch(
        &self,
        call: &Prepared,
        permit: &Permit,
        stop: &Stop,
        watch: &Watch,
        interpreter: Option<&dyn Interpreter>,
    ) -> Dispatched<ToolResult> {
        assert_eq!(permit.safety(), call.conduct.safety, "a call is sent as it was declared to the journal");
        let sending = Sending { tools: self, permit, stop, watch, interpreter };
        self.send_logged_in(call, &sending).map(|mut result| {
            self.hide_result(call, &mut result);
            let view =
                if result.success { self.tool(&call.tool).and_then(|listed| self.callers_view(listed)) } else { None };
            match view.and_then(|view| (view.render)(&call.arguments, &result)) {
                Some(lines) => ToolResult { output: lines.join("\n"), ..result },
                None => result,
            }
        })
    }

    fn send(&self, call: &Prepared, sending: &Sending) -> Dispatched<ToolResult> {
        let Some(listed) = self.tool(&call.tool) else {
            return Dispatched::Answered(*not_allowed("there is no such tool"));
        };
        if let Some(relay) = &call.relay {
            return relay.send(sending);
        }
        let audience = if listed.tool.takes_secrets() { Audience::Receiver } else { Audience::Tool };
        match self.masks.revealed(&call.arguments, audience) {
            Ok(arguments) => listed.tool.send(sending, arguments),
            Err(missing) => Dispatched::Unsent(missing),
        }
    }

    /// Makes a result fit for the record.
    fn hide_result(&self, call: &Prepared, result: &mut ToolResult) {
        let is_from_outside = call.conduct.safety != Safety::Local;
        if is_from_outside {
            result.tokens = self.masks.learn_tokens(&tokens::in_reply(&call.arguments, result));
        }
        // A placeholder would spoil Base64.
        let is_text = result.details["base64"] != true;
        let source = if is_from_outside && is_text { Source::Reply } else { Source::Data };
        self.masks.hide(&mut result.output, source);
        result.error.iter_mut().for_each(|error| self.masks.hide(error, source));
        for (name, field) in result.details.as_object_mut().into_iter().flatten() {
            self.masks
                .hide_in(field, if field.get("base64").is_some() || name == "pickle" { Source::Data } else { source });
        }
        if !result.details.is_object() {
            self.masks.hide_in(&mut result.details, source);
        }
    }

    /// A call's arguments with the hosts and paths in them as they are.
    fn for_rules(&self, arguments: &Value) -> Value {
        self.masks.revealed(arguments, Audience::Rules).expect("rules are shown what there is")
    }

    pub fn files_shown(&self, call: ToolCall, result: &ToolResult) -> Vec<String> {
        let listed = if result.success { self.tool(call.tool) } else { None };
        listed.map_or(Vec::new(), |listed| listed.tool.files_shown(&self.for_rules(call.arguments), result))
    }

    pub fn files_changed(&self, call: ToolCall) -> Vec<String> {
        self.tool(call.tool).map_or(Vec::new(), |listed| listed.tool.files_changed(&self.for_rules(call.arguments)))
    }

    /// What can be reached, by name, so that a continuation can tell what changed.
    pub fn capabilities(&self) -> Vec<String> {
        // Grants only grow, and are given in order to go on.
        let ungranted = Self { grants: Arc::default(), ..self.clone() };
        let tools = ungranted.offered().into_iter().map(|spec| spec.name.clone());
        let remote = self.mcp_grants().map(|grant| format!("{}/{}", grant.server, grant.tool));
        tools.chain(remote).chain(self.harness.allow_paths.iter().map(|path| path.display().to_string())).collect()
    }

    /// Whether any call could have an effect.
    pub fn has_effects(&self) -> bool {
        self.offered_tools().any(|listed| listed.tool.conduct(self).safety == Safety::Once)
    }

    pub fn can_write_workspace(&self) -> bool {
        self.offered_tools()
            .any(|listed| listed.spec.names.is_in(Group::Write) || listed.spec.names.is_in(Group::Shell))
    }

    /// Whether all that a command can change is in the task's worktree.
    pub fn is_shell_contained(&self) -> bool {
        self.tree.is_some() && matches!(&self.shell, Shell::Confined(bounds) if !bounds.has_network)
    }

    /// A worktree is put back before a task goes on, so a write there can be made again.
    fn conduct_of_writing(&self, typed: Option<&str>) -> Conduct {
        let is_outside =
            |typed| self.workspace.locate(typed).is_ok_and(|real| !real.starts_with(self.workspace.root()));
        Conduct { safety: Safety::declared(self.tree.is_some() && !typed.is_some_and(is_outside)), ..Conduct::WRITES }
    }

    /// Whether the module `sq` and Python's files are there.
    fn has_library(&self) -> bool {
        self.caller == Caller::Program
    }

    /// The block that a missing grant causes.
    pub fn require(&self, grant: Grant, action: &str) -> Result<()> {
        if self.grants.cover(&grant) { Ok(()) } else { Err(Error::needs(grant, action)) }
    }

    pub fn may_write(&self) -> bool {
        self.harness.allow_write && !self.role.is_evidence_only()
    }

    fn lets_model_write_with(&self, tool: &str) -> bool {
        self.caller == Caller::Model && self.may_write() && self.harness.has_tool(tool)
    }

    /// How much of a reply or of an output goes into the store. The vault takes any more.
    fn most_recorded(&self) -> usize {
        self.limits.size(Limit::Text).min(self.limits.size(Limit::Payload) / 2)
    }

    /// The fate of a call whose result would go to the vault, past the hooks and the rules that must see it.
    fn too_large_to_screen(&self, permit: &Permit, what: &str) -> Dispatched<ToolResult> {
        let refusal = self.limits.reached(Limit::Text, what);
        if permit.safety().is_replay_safe() {
            Dispatched::Unsent(refusal)
        } else {
            Dispatched::Unknown(refusal.message)
        }
    }

    fn gives_whole_results(&self) -> bool {
        self.harness.whole_results && self.caller != Caller::Model
    }

    /// What the caller asked for, or else the harness's default.
    fn most_results(&self, asked_for: Option<Count>, usual: usize) -> usize {
        asked_for.map_or(if self.gives_whole_results() { usize::MAX } else { usual }, |limit| limit.0)
    }
}
