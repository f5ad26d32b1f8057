use clap::Args;
use serde_json::json;

use super::{
    Context, Exit,
    arguments::{self, Setting},
};
use crate::{
    config::policy::Phase,
    domain::{Code, Error, Result, text, tool_result::ToolResult},
    tools::{self, Caller},
};

commands! { Policy { Explain(Explain) } }

/// Show what the policy decides for one call, and by which rules
#[derive(Args)]
pub struct Explain {
    /// A tool's name, or SERVER/TOOL
    #[arg(required_unless_present = "named_tool")]
    tool: Option<String>,
    /// The same, as a flag
    #[arg(long = "tool", value_name = "TOOL", conflicts_with = "tool")]
    named_tool: Option<String>,
    /// The call's arguments
    #[arg(long, value_name = "JSON|@FILE", default_value = "{}")]
    arguments: String,
    /// One argument, as text
    #[arg(long = "arg", value_name = "NAME=TEXT", value_parser = arguments::name_and_value)]
    args: Vec<(String, String)>,
    /// Judge the call, or its result
    #[arg(long, value_name = "tool_call|tool_result", default_value = "tool_call")]
    phase: Phase,
    /// The result's text, for the phase tool_result
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    output: String,
    #[command(flatten)]
    setting: Setting,
}

impl Explain {
    fn run(self, context: &Context) -> Result<Exit> {
        let tools = self.setting.toolbox(context)?;
        let typed = self.tool.or(self.named_tool).unwrap_or_default();
        let mut given = arguments::json_argument("--arguments", &self.arguments)?;
        text::merge(&mut given, self.args.into_iter().collect());
        let (tool, given) = match typed.split_once('/') {
            Some(("ext", name)) if tools.spec(name).is_some() => (name, given),
            Some((server, tool)) => ("mcp_call", json!({ "server": server, "tool": tool, "arguments": given })),
            None if tools::built_in(&typed).is_some() => (tools::canonical(&typed), given),
            None => {
                let names: Vec<_> = tools::names().iter().map(|tool| tool.name.as_str()).collect();
                let problem = text::unknown("tool", &typed, &names);
                return Err(Error::new(Code::Usage, problem).hint("An MCP tool is written SERVER/TOOL."));
            }
        };
        let result = (self.phase == Phase::ToolResult).then(|| ToolResult::text(self.output));
        let decision = tools.decide(self.phase, tool, &given, result.as_ref());
        let is_offered =
            [Caller::Program, Caller::Model].into_iter().any(|caller| tools.for_caller(caller).spec(tool).is_some());
        let mut report = json!({ "tool": typed, "phase": self.phase, "offered": is_offered, "layers": tools.policy.layers.iter().map(|layer| &layer.name).collect::<Vec<_>>() });
        text::merge(&mut report, text::to_value(&decision));
        context.show(&report, || {
            let rules: String = decision
                .matched
                .iter()
                .map(|rule| format!("\n  {}/{}: {}", rule.layer, rule.rule, rule.action))
                .collect();
            let caveat = if is_offered {
                String::new()
            } else {
                format!("\nThe harness {} does not offer this tool at all.", tools.harness.name)
            };
            format!("{} {typed}: {}{rules}{caveat}", decision.action.name().to_uppercase(), decision.reason)
        })
    }
}
