//! Hooks, in Rust or as commands, that may block a call or rewrite its arguments or result.

use std::{path::Path, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{BoxError, Toolbox, foreign::guarded};
use crate::{
    config::harness::HookCommand,
    domain::{text, tool_result::ToolResult},
    os::{
        process::{self, Exit},
        secrets,
        stop::Watch,
    },
};

const USUAL_SECONDS: u32 = 10;
const LARGEST_REPLY: usize = 64 << 20;

/// A call, as a hook sees it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ToolCall<'a> {
    /// The canonical name: `read`, not `read_file`.
    pub tool: &'a str,
    /// The arguments, after the hooks before this one.
    pub arguments: &'a Value,
}

impl<'a> ToolCall<'a> {
    pub(crate) fn new(tool: &'a str, arguments: &'a Value) -> Self {
        Self { tool, arguments }
    }
}

/// What a hook decides.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Verdict<T> {
    /// Go on unchanged.
    Allow,
    /// Refuse, for this reason.
    Block(String),
    /// Go on with this in its place.
    Replace(T),
}

/// Sees every call and result, and sees them again before a stopped run continues. An `Err` denies.
pub trait Hook: Send + Sync {
    /// Runs before the call. Replaced arguments are validated and authorized again.
    fn tool_call(&self, _call: ToolCall) -> Result<Verdict<Value>, BoxError> {
        Ok(Verdict::Allow)
    }

    /// Runs before the caller sees the result.
    fn tool_result(&self, _call: ToolCall, _result: &ToolResult) -> Result<Verdict<ToolResult>, BoxError> {
        Ok(Verdict::Allow)
    }
}

struct CommandHook<'a> {
    command: &'a HookCommand,
    dir: &'a Path,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Reply {
    block: bool,
    reason: Option<String>,
    arguments: Option<Value>,
    result: Option<Value>,
}

impl CommandHook<'_> {
    fn ask<T>(
        &self,
        question: &Value,
        replacement: impl FnOnce(Reply) -> Result<Option<T>, BoxError>,
    ) -> Result<Verdict<T>, BoxError> {
        let HookCommand { command: line, args, timeout } = self.command;
        let mut command = if args.0.is_empty() { process::command_from_line(line)? } else { Command::new(line) };
        command.args(&args.0).current_dir(self.dir);
        let timeout = Duration::from_secs(timeout.unwrap_or(USUAL_SECONDS).into());
        let finished =
            process::run(&mut command, text::to_json(question).as_bytes(), timeout, LARGEST_REPLY, &Watch::default());
        let finished = finished.map_err(|cause| format!("{line}: {cause}"))?;
        let reply: Reply = match finished.exit {
            Exit::Code(0) if finished.stdout.trim().is_empty() => Reply::default(),
            Exit::Code(0) => serde_json::from_str(&finished.stdout)
                .map_err(|cause| format!("{line} printed no valid reply: {cause}"))?,
            Exit::Code(code) => {
                return Err(
                    format!("{line} exited with {code}: {}", text::abbreviate(finished.stderr.trim(), 500)).into()
                );
            }
            _ => return Err(format!("{line} did not end within {timeout:?}").into()),
        };
        if reply.block {
            return Ok(Verdict::Block(reply.reason.unwrap_or("no reason given".into())));
        }
        Ok(replacement(reply)?.map_or(Verdict::Allow, Verdict::Replace))
    }
}

impl Hook for CommandHook<'_> {
    fn tool_call(&self, call: ToolCall) -> Result<Verdict<Value>, BoxError> {
        self.ask(&json!({ "phase": "tool_call", "tool": call.tool, "arguments": call.arguments }), |reply| {
            Ok(reply.arguments)
        })
    }

    fn tool_result(&self, call: ToolCall, result: &ToolResult) -> Result<Verdict<ToolResult>, BoxError> {
        let question =
            json!({ "phase": "tool_result", "tool": call.tool, "arguments": call.arguments, "result": result });
        // Nothing but `success` carries over, or redacted text could live on in `details`.
        let replacement = |fields| {
            let mut whole = json!({ "success": result.success });
            text::merge(&mut whole, fields);
            serde_json::from_value(whole)
        };
        self.ask(&question, |reply| Ok(reply.result.map(replacement).transpose()?))
    }
}

impl Toolbox {
    pub fn has_hooks(&self) -> bool {
        self.has_result_hooks() || !self.harness.hooks.tool_call.is_empty()
    }

    pub fn has_result_hooks(&self) -> bool {
        !(self.harness.hooks.tool_result.is_empty() && self.extensions.hooks.is_empty())
    }

    /// It changes with the policy, the hooks, and the files that a hook's command line names. `None` if there are
    /// hooks in Rust, of which nothing tells a change.
    pub fn gates_digest(&self) -> Option<String> {
        let hooks = [&self.harness.hooks.tool_call, &self.harness.hooks.tool_result].map(|hooks| {
            let words = |hook: &HookCommand| -> Vec<_> {
                let content = |word: &String| {
                    Some(self.home.join(word)).filter(|path| path.is_file()).and_then(|path| std::fs::read(path).ok())
                };
                [&hook.command]
                    .into_iter()
                    .chain(&hook.args.0)
                    .map(|word| (word.clone(), content(word).map(text::sha256)))
                    .collect()
            };
            hooks.iter().map(words).collect::<Vec<_>>()
        });
        let layers: Vec<_> = self.policy.layers.iter().map(|layer| &layer.digest).collect();
        let gates = (hooks, layers, &self.policy.provider, self.policy.runtime, self.capabilities());
        self.extensions.hooks.is_empty().then(|| text::sha256(text::to_json(&gates)))
    }

    pub(super) fn result_hooks_digest(&self) -> String {
        let commands: Vec<_> =
            self.harness.hooks.tool_result.iter().map(|hook| (&hook.command, &hook.args.0)).collect();
        text::json_digest(&json!([commands, self.extensions.hooks.len()]))
    }

    /// Passes `subject` through each hook in turn. `Ok` says whether it changed; `Err` is why it is denied.
    pub(super) fn run_hooks<T: PartialEq>(
        &self,
        commands: &[HookCommand],
        subject: &mut T,
        ask: impl Fn(&dyn Hook, &T) -> Result<Verdict<T>, BoxError>,
    ) -> Result<bool, String> {
        let commands: Vec<_> = commands.iter().map(|command| CommandHook { command, dir: &self.home }).collect();
        let mut changed = false;
        for hook in commands.iter().map(|hook| hook as &dyn Hook).chain(self.extensions.hooks.iter().map(Box::as_ref)) {
            match guarded(|| ask(hook, subject)) {
                Ok(Verdict::Allow) => {}
                Ok(Verdict::Block(reason)) => return Err(format!("blocked by a hook: {reason}")),
                Ok(Verdict::Replace(replacement)) => changed |= std::mem::replace(subject, replacement) != *subject,
                Err(cause) => return Err(secrets::redact(&format!("denied, because a hook failed: {cause}"))),
            }
        }
        Ok(changed)
    }
}
