use std::{path::PathBuf, time::Duration};

use clap::Args;
use serde_json::json;

use super::{
    Context, Exit,
    arguments::{self, Input},
    output,
};
use crate::{
    domain::{Code, Error, Result, limit::Limit},
    executor::{Execution, ExecutionError, ExecutorBuilder, PathAccess, Request, Status, saved::SavedSession},
    os::files,
};

/// Run Python in the sandbox, with only what is granted here: no tools, and no journal
#[derive(Args)]
pub struct Exec {
    /// The code's file, or - for standard input
    #[arg(required_unless_present_any = ["code", "describe", "reset"])]
    file: Option<PathBuf>,
    /// The code itself
    #[arg(short = 'c', long, conflicts_with = "file", allow_hyphen_values = true)]
    code: Option<String>,
    #[command(flatten)]
    grants: Grants,
    #[command(flatten)]
    input: Input,
    /// Keep variables between commands, under this name
    #[arg(long, value_name = "NAME", value_parser = arguments::name)]
    session: Option<String>,
    /// Forget the session's variables first
    #[arg(long, requires = "session")]
    reset: bool,
    /// Print the sandbox's description for a model, and run nothing
    #[arg(long)]
    describe: bool,
}

#[derive(Args)]
pub struct Grants {
    /// Show the folder HOST as the path VIRTUAL; read-only unless it ends in :rw
    #[arg(long, value_name = "VIRTUAL=HOST[:ro|rw]", value_parser = arguments::name_and_value)]
    mount: Vec<(String, String)>,
    /// Put a variable in os.environ
    #[arg(long, value_name = "NAME=VALUE", value_parser = arguments::name_and_value)]
    env: Vec<(String, String)>,
    /// Let the code read the time
    #[arg(long)]
    clock: bool,
    /// Seconds for each piece of code
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = arguments::seconds)]
    timeout: f64,
    /// Memory for the code
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = |typed: &str| Limit::Memory.parse_value(typed))]
    memory: u64,
}

impl Grants {
    pub fn builder(&self) -> ExecutorBuilder {
        let mut builder =
            ExecutorBuilder::new().timeout(Duration::from_secs_f64(self.timeout)).memory_limit(self.memory as usize);
        for (path, host) in &self.mount {
            builder = match host.strip_suffix(":rw") {
                Some(host) => builder.allow_path(path, host, PathAccess::ReadWrite),
                None => builder.allow_path(path, host.strip_suffix(":ro").unwrap_or(host), PathAccess::ReadOnly),
            };
        }
        let builder = self.env.iter().fold(builder, |builder, (name, value)| builder.environ_var(name, value));
        if self.clock { builder.system_clock() } else { builder }
    }
}

impl From<ExecutionError> for Error {
    fn from(error: ExecutionError) -> Self {
        Self::new(Code::InvalidInput, error.to_string()).hint("Correct the grants, then run the command again.")
    }
}

impl Exec {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let builder = self.grants.builder();
        if self.describe {
            let snippet = if self.session.is_some() {
                builder.build_repl()?.prompt_snippet()
            } else {
                builder.build_one_shot()?.prompt_snippet()
            };
            return context.show(&json!({ "description": snippet }), || snippet.clone());
        }
        let code = self.file.as_deref().map_or(Ok(self.code.unwrap_or_default()), files::read_source)?;
        let request = self.input.value()?.into_iter().fold(Request::new(code), Request::input);
        let execution = match &self.session {
            None => builder.build_one_shot().and_then(|executor| executor.execute_blocking(&request)),
            Some(name) => {
                let session = SavedSession::open(&files::project_root()?, name)?;
                if self.reset {
                    session.reset()?;
                }
                builder
                    .build_repl()
                    .map_or_else(|refusal| Ok(Err(refusal)), |executor| session.execute(&executor, &request))?
            }
        };
        let mut execution = execution.unwrap_or_else(Execution::from);
        if execution.status == Status::Rejected {
            execution.stderr = execution.stderr.replace("restart it", "restart it with --reset");
        }
        if context.json {
            output::print_json(&execution)?;
        } else {
            output::print_result(&execution.stdout, &execution.output)?;
            output::note(&execution.stderr);
        }
        if execution.stdout_truncated || execution.stderr_truncated {
            tracing::warn!("the printed text was truncated at 1 MB; `sq run` prints any amount");
            // The JSON has a flag for it, and plain text has not.
            if !context.json {
                return Ok(Exit::Failure);
            }
        }
        Ok(if execution.status == Status::Success { Exit::Success } else { Exit::Failure })
    }
}
