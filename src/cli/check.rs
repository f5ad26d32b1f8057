use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{Context, Exit, arguments::Setting, output::Both};
use crate::{
    domain::{Code, Error, Result, limit::Limit, task::Program},
    os::files,
    program::{self, check},
    tools::Toolbox,
};

/// Find a program's mistakes before it runs: syntax, unsupported Python, types, tools and their arguments
#[derive(Args)]
pub struct Check {
    /// The program, or - for standard input
    #[arg(required_unless_present = "stubs")]
    file: Option<PathBuf>,
    /// Print the harness's Python stubs, for an editor or a model
    #[arg(long)]
    stubs: bool,
    #[command(flatten)]
    setting: Setting,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let tools = self.setting.toolbox(context)?;
        let Some(file) = self.file.filter(|_| !self.stubs) else {
            let stubs = program::stubs(&tools)?;
            return context.show(&json!({ "stubs": stubs }), || stubs.clone());
        };
        let program =
            Program { file: file.display().to_string(), source: files::read_source(&file)?, ..Program::default() };
        match refuse_if_flawed(context, &program, &tools)? {
            Some(exit) => Ok(exit),
            None => context.show(&json!({ "status": "passed", "file": program.file, "findings": [] }), || {
                format!("{}: no problems found", program.file)
            }),
        }
    }
}

pub fn refuse_if_flawed(context: &Context, program: &Program, tools: &Toolbox) -> Result<Option<Exit>> {
    tools.limits.check(Limit::Payload, program.source.len(), "the size of the code")?;
    let findings = check::findings(program, &program::stubs(tools)?);
    if findings.is_empty() {
        return Ok(None);
    }
    let error = Error::new(Code::CheckFailed, format!("{} has {} problem(s)", program.file, findings.len()))
        .hint("Nothing ran. Correct them, then check again.");
    let report = Both(context.failure(&error), json!({ "file": program.file, "findings": findings }));
    context.show(&report, || findings.iter().map(|finding| finding.show(&program.file) + "\n").collect())?;
    context.complain(&error);
    Ok(Some(Exit::Refused))
}
