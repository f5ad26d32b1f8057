use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{
    Context, Exit,
    arguments::{ProgramFlags, Setting},
    output::Both,
};
use crate::{
    domain::{
        Code, Error, Result,
        grant::Grant,
        limit::Limit,
        task::{Engine, Program},
    },
    program::{
        self,
        check::{self, Checked, Finding},
        choice::Wish,
        source,
    },
    tools::Toolbox,
};

/// Find a program's mistakes before it runs: syntax, unsupported Python, types, tools and their arguments
#[derive(Args)]
pub struct Check {
    /// The program, or - for standard input
    #[arg(required_unless_present_any = ["stubs", "module_stub"])]
    file: Option<PathBuf>,
    /// Print the harness's Python stubs, for an editor or a model
    #[arg(long)]
    stubs: bool,
    /// Print the stub of the module `sq`, to save as sq.pyi for an editor
    #[arg(long, conflicts_with = "stubs")]
    module_stub: bool,
    #[command(flatten)]
    setting: Setting,
    #[command(flatten)]
    program: ProgramFlags,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if self.module_stub {
            return context.show(&json!({ "stubs": source::SQ_STUB }), || source::SQ_STUB.into());
        }
        let tools = self.setting.granted_toolbox(context, &self.program)?;
        let (Some(file), false) = (self.file, self.stubs) else {
            let stubs = program::stubs(&tools)?;
            return context.show(&json!({ "stubs": stubs }), || stubs.clone());
        };
        let program = source::read(&file)?;
        let checked = examine(&program, &tools, &self.program)?;
        if !checked.findings.is_empty() {
            return refuse(context, &program, &checked);
        }
        let report = Report::of(&program, &checked);
        context.show(&Both(json!({ "status": "passed" }), &report), || {
            let needs = if report.grants.is_empty() {
                String::new()
            } else {
                format!("\nIt needs: {}", report.grants.join(" "))
            };
            format!("{}: no problems found{needs}\n{}", program.file, checked.engine_in_words)
        })
    }
}

#[derive(Serialize)]
struct Report<'a> {
    file: &'a str,
    findings: &'a [Finding],
    engine: Option<Engine>,
    engine_reason: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    grants: Vec<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
}

impl<'a> Report<'a> {
    fn of(program: &'a Program, Checked { findings, warnings, needs, engine, engine_in_words }: &'a Checked) -> Self {
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Self {
            file: &program.file,
            findings,
            warnings,
            engine: *engine,
            engine_reason: engine_in_words,
            grants: needs.iter().map(Grant::flag).collect(),
        }
    }
}

pub fn examine(program: &Program, tools: &Toolbox, flags: &ProgramFlags) -> Result<Checked> {
    tools.limits.check(Limit::Payload, program.code_bytes(), "the size of the code")?;
    let amendment = flags.amendment();
    check::for_its_engine(program, tools, Wish { engine: amendment.engine, python: amendment.python.as_deref() })
}

pub fn refuse(context: &Context, program: &Program, checked: &Checked) -> Result<Exit> {
    let findings = &checked.findings;
    let error = Error::new(Code::CheckFailed, format!("{} has {} problem(s)", program.file, findings.len()))
        .hint("Nothing ran. Correct them, then check again.");
    let report = Both(context.failure(&error), Report::of(program, checked));
    context.show(&report, || {
        findings.iter().map(|finding| finding.show(&program.file) + "\n").collect::<String>() + &checked.engine_in_words
    })?;
    context.complain(&error);
    Ok(Exit::Refused)
}
