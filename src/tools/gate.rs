//! What every call passes on its way out, and every result on its way back: validation, hooks and policy.

use std::path::Path;

use serde_json::{Value, json};

use super::{
    Caller, Prepared, Spec, ToolCall, Toolbox, catalog,
    masks::{self, Audience, Source},
    policy::{Decision, Question},
    tool::{Checked, Refusal, bad_arguments, not_allowed},
};
use crate::{
    config::{
        harness::ApprovalProfile,
        policy::{Action, Layer, Phase},
    },
    domain::{
        Result,
        limit::Limit,
        safety::Safety,
        text,
        tool_names::{FILE_READ, FILE_WRITE, Group},
        tool_result::ToolResult,
    },
    os::{files, stop::Watch},
};

pub enum Admission {
    Ready(Prepared),
    /// It may run once a person agrees. The text is the rule that asks.
    Ask(Prepared, String),
    /// It never runs, and this is what the caller sees.
    Refused(Refusal),
}

pub enum Screened {
    Passed { result: Box<ToolResult>, rewritten_by: Option<String> },
    Denied(String),
}

impl Toolbox {
    /// Whether a retained call could be judged differently now than when it ran.
    pub fn has_gates(&self) -> bool {
        !self.policy.layers.is_empty() || self.has_hooks()
    }

    /// Whether a hook or a rule may change or withhold a result.
    pub fn screens_results(&self) -> bool {
        let has_a_say = |layer: &Layer| {
            layer.defaults.get(&Phase::ToolResult).is_some_and(|action| *action != Action::Allow)
                || layer.rules.iter().any(|rule| rule.phases.contains(&Phase::ToolResult))
        };
        self.has_result_hooks() || self.policy.layers.iter().any(has_a_say)
    }

    /// An `Err` is for a person to fix, such as a server that does not start.
    pub fn admit(&self, name: &str, arguments: &Value, watch: &Watch) -> Result<Admission> {
        let (mut call, asks) = match self.authorize(name, arguments) {
            Ok(authorized) => authorized,
            Err(refusal) => return Ok(Admission::Refused(refusal)),
        };
        if self.only_replay_safe && call.conduct.safety == Safety::Once {
            return Ok(Admission::Refused(not_allowed(
                "a temporary run keeps no record, so it may make only replay-safe calls",
            )));
        }
        let listed = self.tool(&call.tool).expect("an authorized tool exists");
        let mut arguments = self.for_rules(&call.arguments);
        let record = text::to_json(&call.arguments);
        if listed.tool.takes_secrets() && masks::placeholders_in(&record).next().is_some() {
            masks::placeholders_in(&record).try_for_each(|name| self.require_secret(name))?;
            // What else is missing may come from a new login.
            arguments = self.masks.revealed(&call.arguments, Audience::Receiver).unwrap_or(arguments);
            let host = listed.tool.destination(&arguments).map(|host| self.masks.hidden(&host, Source::Reply));
            self.require_secrets(&record, host.as_deref())?;
        }
        match listed.tool.check(self, &arguments, watch)? {
            Checked::Passed { schema } => call.schema = schema,
            Checked::Refused(mut refusal) => {
                self.hide_result(&call, &mut refusal);
                return Ok(Admission::Refused(refusal));
            }
        }
        Ok(match asks {
            Some(rule) => Admission::Ask(call, rule),
            None => Admission::Ready(call),
        })
    }

    /// All of admission that needs no server. The text is a rule that asks for approval.
    pub fn authorize(&self, name: &str, arguments: &Value) -> Result<(Prepared, Option<String>), Refusal> {
        let listed = self.offered_tool(name).ok_or_else(|| self.not_offered(name))?;
        let tool = &listed.spec.name;
        let mut arguments = validated(self.callers_spec(listed), arguments.clone())?;
        if let Some(view) = self.callers_view(listed) {
            arguments = (view.translate)(&arguments).map_err(|cause| bad_arguments(format!("{name}: {cause}")))?;
        }
        let ask = |hook: &dyn super::Hook, arguments: &Value| hook.tool_call(ToolCall { tool, arguments });
        let rewritten = self
            .run_hooks(&self.harness.hooks.tool_call, &mut arguments, ask)
            .map_err(|reason| not_allowed(format!("{name}: {reason}")))?;
        if rewritten {
            arguments = validated(&listed.spec, arguments)?;
        }
        let conduct = listed.tool.conduct_of(self, &self.for_rules(&arguments)).map_err(|mut refusal| {
            refusal.error.iter_mut().for_each(|error| self.masks.hide(error, Source::Data));
            refusal
        })?;
        let call = Prepared { tool: tool.clone(), arguments, conduct, schema: None, relay: None };
        let Decision { action, reason, .. } = self.decide(Phase::ToolCall, &call.tool, &call.arguments, None);
        match action {
            Action::Allow => Ok((call, None)),
            Action::Ask => Ok((call, Some(reason))),
            Action::Deny => Err(not_allowed(format!("Contextual policy deny for {name}: {reason}"))),
        }
    }

    pub fn screen(&self, call: ToolCall, mut result: ToolResult) -> Screened {
        // No hook's replacement has it.
        let as_read = std::mem::take(&mut result.as_read);
        let rewritten = match self
            .run_hooks(&self.harness.hooks.tool_result, &mut result, |hook, result| hook.tool_result(call, result))
        {
            Ok(rewritten) => rewritten,
            Err(reason) => return Screened::Denied(format!("the result of {} was {reason}", call.tool)),
        };
        let decision = self.decide(Phase::ToolResult, call.tool, call.arguments, Some(&result));
        if decision.action != Action::Allow {
            return Screened::Denied(format!("Contextual policy suppressed tool result: {}", decision.reason));
        }
        result.as_read = as_read;
        if self.caller != Caller::Model {
            result.images_omitted += std::mem::take(&mut result.images).len();
        }
        // Python's own files and commands give all of their text or none.
        if !catalog::built_in(call.tool).is_some_and(|listed| listed.spec.names.is_library()) {
            result.fit(self.limits.size(Limit::Text));
        }
        Screened::Passed { result: Box::new(result), rewritten_by: rewritten.then(|| self.result_hooks_digest()) }
    }

    /// For a script that reads a file itself, and so gets all of it or, where a hook would change it, none.
    pub fn passes_whole_file(&self, arguments: &Value, path: &Path) -> bool {
        if !self.screens_results() {
            return true;
        }
        let content = files::read_bytes(path, self.limits.size(Limit::Payload));
        let content = content.map_or(ToolResult::text(""), ToolResult::of_bytes);
        matches!(self.screen(ToolCall::new(FILE_READ, arguments), content), Screened::Passed { rewritten_by: None, .. })
    }

    /// Blocks where a program would take a result that is cut for the whole.
    pub fn require_whole(&self, result: &ToolResult, what: &str) -> Result<()> {
        let is_cut = result.output_truncated || result.details_omitted;
        if is_cut && self.caller == Caller::Program && self.harness.whole_results {
            return Err(self.limits.reached(Limit::Text, what));
        }
        Ok(())
    }

    /// A file that a retained result shows, and that `read` is now denied.
    pub fn revealed_file(&self, call: ToolCall, result: &ToolResult) -> Option<String> {
        // A call that names its file has been judged by that name already.
        let is_search = call.arguments.get("pattern").is_some();
        self.files_shown(call, result).into_iter().find(|path| is_search && !self.may_reveal_contents(path))
    }

    pub fn may_reveal_contents(&self, path: &str) -> bool {
        let allows =
            |phase: &Phase| self.decide(*phase, "read", &json!({ "path": path }), None).action == Action::Allow;
        self.policy.layers.is_empty() || Phase::ALL.iter().all(allows)
    }

    /// Only a rule hides a name. A default of `deny` would empty every listing.
    pub(super) fn may_reveal_name(&self, path: &str) -> bool {
        let denies = || {
            self.decide(Phase::ToolCall, "read", &json!({ "path": path }), None)
                .matched
                .iter()
                .any(|rule| rule.action == Action::Deny)
        };
        self.policy.layers.is_empty() || !denies()
    }

    pub fn decide(&self, phase: Phase, tool: &str, arguments: &Value, result: Option<&ToolResult>) -> Decision {
        let revealed = (!self.policy.layers.is_empty()).then(|| self.for_rules(arguments));
        let arguments = revealed.as_ref().unwrap_or(arguments);
        let decision = self.policy.decide(&Question { tool, arguments, phase, result }, &self.workspace);
        let is_unruled = phase == Phase::ToolCall && decision.action == Action::Allow && decision.matched.is_empty();
        match self.profile_action(tool) {
            Some(action) if is_unruled => {
                Decision { action, reason: format!("the harness's approval_profile returned {action}"), ..decision }
            }
            _ => decision,
        }
    }

    fn profile_action(&self, tool: &str) -> Option<Action> {
        let action = match self.harness.approval_profile {
            ApprovalProfile::Yolo => return None,
            ApprovalProfile::Deny => Action::Deny,
            ApprovalProfile::Balanced if self.changes_only_worktree(tool) => return None,
            ApprovalProfile::Ask | ApprovalProfile::Balanced => Action::Ask,
        };
        let names = &catalog::built_in(tool)?.spec.names;
        (names.is_in(Group::Write) || names.is_in(Group::Shell)).then_some(action)
    }

    fn changes_only_worktree(&self, tool: &str) -> bool {
        match catalog::canonical(tool) {
            "bash" => self.is_shell_contained(),
            "write" | "edit" | FILE_WRITE => self.tree.is_some() && self.harness.allow_paths.is_empty(),
            _ => false,
        }
    }

    fn not_offered(&self, name: &str) -> Refusal {
        let offered: Vec<_> = self.offered().iter().map(|spec| spec.name.as_str()).collect();
        let harness = &self.harness.name;
        let listed = if offered.is_empty() { "none".into() } else { offered.join(", ") };
        match catalog::built_in(name).map(|listed| &listed.spec.names) {
            Some(tool) if tool.name.starts_with("mcp_") => not_allowed(format!(
                "the harness {harness} admits no MCP tool here; see runtime.config.monty.mcp_tools"
            )),
            Some(tool) if tool.is_in(Group::Read) => {
                not_allowed(format!("the harness {harness} does not enable `{name}`; its tools: {listed}"))
            }
            Some(_) => not_allowed(format!("`{name}` is not available here; the tools: {listed}")),
            None => not_allowed(text::unknown("tool", name, &offered)),
        }
    }
}

/// `None` counts as absent, and `"3"` as an integer where one is expected, as models often write it.
fn validated(spec: &Spec, mut arguments: Value) -> Result<Value, Refusal> {
    if arguments.is_null() {
        arguments = json!({});
    }
    if let (Some(given), Some(_)) = (arguments.as_object_mut(), catalog::built_in(&spec.name)) {
        given.retain(|_, value| !value.is_null());
        for (name, _) in spec.schema.parameters().filter(|(_, schema)| schema["type"] == "integer") {
            if let Some(number) = given.get(name).and_then(|value| value.as_str()?.parse::<i64>().ok()) {
                given[name] = number.into();
            }
        }
    }
    spec.schema.check(&arguments).map_err(|problem| bad_arguments(format!("{}: {problem}", spec.name)))?;
    Ok(arguments)
}
