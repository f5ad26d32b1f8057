//! `sq.child`. It is admitted as any tool is, and then never sent: the commit that records it makes the child.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    domain::{JobKey, Result, call::Dispatched, safety::Safety, tool_names::CHILD, tool_result::ToolResult},
    os::stop::Watch,
    store::NewOrder,
    tools::{
        Spec, Toolbox,
        tool::{Checked, Conduct, Refusal, Sending, Tool, bad_arguments, not_allowed},
    },
};

pub struct SqChild;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pub file: String,
    #[serde(default)]
    pub input: Value,
    pub id: Option<String>,
}

pub struct Wanted<'a> {
    pub job: &'a JobKey,
    /// Whether the job may have a run already.
    pub may_exist: bool,
    pub file: &'a Path,
    pub arguments: Arguments,
    pub rank: u32,
}

/// Makes children's orders, which takes the layers above this one.
pub trait Nursery: Send + Sync {
    /// `None` if the job's run is under way or has succeeded.
    fn plan(&self, wanted: Wanted) -> Result<Result<Option<NewOrder<'static>>, Refusal>>;

    /// Whether the parent has a command of its own that waits for it, and so takes no worker's slot.
    fn has_own_process(&self) -> bool;
}

impl Tool for SqChild {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of_library::<Arguments>(CHILD, CHILD)
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.has_library()
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::of(Safety::Idempotent)
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        if tools.nursery.is_none() || tools.tree.is_some() {
            return Err(not_allowed("only a stored run of a person's program, outside a worktree, can have children"));
        }
        if arguments.id.as_ref().is_some_and(|id| !(1..=512).contains(&id.len()) || id.contains(char::is_control)) {
            return Err(bad_arguments("sq.child: an id is one line of 1 to 512 bytes"));
        }
        Ok(self.conduct(tools))
    }

    fn check(&self, tools: &Toolbox, arguments: &Arguments, _: &Watch) -> Result<Checked> {
        tools.require_readable(&arguments.file)
    }

    fn send(&self, _: &Sending, _: Arguments) -> Dispatched<ToolResult> {
        Dispatched::Answered(*not_allowed("a child is started by sq.child"))
    }
}
