use clap::Args;

use crate::{
    cli::{
        Context, Exit,
        arguments::{ProgramFlags, Setting},
        exec::Grants,
    },
    domain::Result,
    serve::{self, CodeTool, ProgramTools, Server},
    worker::Options,
};

/// Offer sandboxed Python, and durable programs over other MCP servers, to an MCP client on stdio
///
/// In the client's settings: {"mcpServers": {"sq": {"command": "sq", "args": ["mcp", "serve", "--repl"]}}}
#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    grants: Grants,
    #[command(flatten)]
    setting: Setting,
    #[command(flatten)]
    program: ProgramFlags,
    /// Keep each session's variables between calls of monty_python_code
    #[arg(long)]
    repl: bool,
    /// The least recently used session beyond this many is forgotten
    #[arg(long, value_name = "N", default_value = "100")]
    max_sessions: usize,
}

impl Serve {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let builder = self.grants.builder();
        let tools = self.setting.granted_toolbox(context, &self.program)?;
        let context = context.clone();
        let code = if self.repl {
            CodeTool::repl(builder.build_repl()?, self.max_sessions)
        } else {
            CodeTool::one_shot(builder.build_one_shot()?)
        };
        let harness = self.setting.harness(tools.workspace.root());
        let new_runner = move || {
            context.runner(Options {
                worker_id: format!("serve-{}", std::process::id()),
                lease_seconds: 30.0,
                ..Options::default()
            })
        };
        serve::serve(Server {
            code,
            programs: ProgramTools::new(tools, harness, Box::new(new_runner), self.program.amendment())?,
        })
        .map(|()| Exit::Success)
    }
}
