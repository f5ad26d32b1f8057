//! `@sq.step`. Only the script's own process can run one, so each call brings a relay to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{
        Result,
        budget::Risk,
        call::Dispatched,
        grant::{Grant, GrantKind},
        safety::Safety,
        tool_names::Group,
        tool_result::ToolResult,
    },
    os::stop::Watch,
    tools::{
        Spec, Toolbox,
        tool::{Checked, Conduct, Refusal, Sending, Tool, not_allowed},
    },
};

pub struct SqStep;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pub name: String,
    pub arguments: Value,
    pub replay_safe: bool,
    pub retries: u32,
}

impl Tool for SqStep {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of_library::<Arguments>("sq.step", "sq.step").classed(&[Group::Shell], &[Risk::Medium])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.has_library()
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::WRITES
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        let harness = &tools.harness;
        if !(tools.may_write() && harness.allow_shell && harness.allow_network && harness.allowed_commands.is_empty()) {
            return Err(not_allowed(format!(
                "a step can do anything, and this harness, or the role {}, may not",
                tools.role
            )));
        }
        Ok(Conduct { safety: Safety::declared(arguments.replay_safe), retries: arguments.retries, ..Conduct::WRITES })
    }

    fn check(&self, tools: &Toolbox, arguments: &Arguments, _: &Watch) -> Result<Checked> {
        // Leave to run any command is leave to do anything.
        tools.require(
            Grant::whole(GrantKind::Run),
            &format!("run the step {}, which can do anything,", arguments.name),
        )?;
        Ok(Checked::Passed { schema: None })
    }

    fn send(&self, _: &Sending, _: Arguments) -> Dispatched<ToolResult> {
        Dispatched::Answered(*not_allowed("a step is a function marked @sq.step"))
    }
}
