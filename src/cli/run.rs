use std::path::PathBuf;

use clap::Args;

use super::{
    Context, Exit,
    arguments::{self, BudgetFlags, Input, LimitFlags, ProgramFlags, Setting},
    check,
    foreground::{self, Foreground},
};
use crate::{
    domain::{Result, job::Consent, order::Amendment, task::Program},
    journal::Failures,
    os::keyring,
    program::source::survey::Survey,
    store::{Location, Store},
    worker::{Runner, standalone::Request, variables},
    workspace::Workspace,
};

/// A program and all that it runs under, as `sq run`, `schedule add` and `webhook add` take them.
#[derive(Args)]
pub struct Job {
    /// The program, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    setting: Setting,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    budget: BudgetFlags,
    /// Share store() and load() with every order of this scope
    #[arg(long, value_name = "NAME", value_parser = arguments::name)]
    scope: Option<String>,
    /// Run `sq check` first
    #[arg(long)]
    check: bool,
}

impl Job {
    pub fn request(&self, context: &Context) -> Result<Request> {
        let mut program = self.input.program(&self.file, Program::DEFAULT_ID)?;
        let repo = self.setting.repo()?;
        program.folder = Workspace::name_of(&repo, ".".as_ref()).unwrap_or_default();
        Ok(Request {
            own_files: arguments::own_files(&repo, [&self.file]),
            harness: self.setting.harness(&repo),
            amendment: Amendment {
                limits: Some(self.limits.overrides()),
                budget: self.budget.budget(),
                ..self.program.amendment()
            },
            consent: Consent::None,
            is_written_by_model: false,
            has_default_store: context.store.is_none() && crate::os::env("SQ_STORE").is_none(),
            failures: Failures::Keep,
            id: None,
            scope: self.scope.clone(),
            program,
            repo,
        })
    }

    /// How the command ends, if `--check` finds a problem.
    pub fn refusal(&self, context: &Context, program: &Program) -> Result<Option<Exit>> {
        if !self.check {
            return Ok(None);
        }
        let checked = check::examine(program, &self.setting.granted_toolbox(context, &self.program)?, &self.program)?;
        (!checked.findings.is_empty()).then(|| check::refuse(context, program, &checked)).transpose()
    }
}

/// Run a Python program; if it is killed, the same command continues it
///
/// A run is known by its repository, file, input and harness, or by --id. Once its result has been printed, the same
/// command starts a new run, unless --id is given.
#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    job: Job,
    /// A name for this run; once it has finished, the command returns the stored result
    #[arg(long, value_name = "KEY", value_parser = arguments::name)]
    id: Option<String>,
    /// Store nothing, and allow only replay-safe calls
    #[arg(long, conflicts_with_all = ["id", "scope", "fresh", "reuse", "isolation"])]
    temporary: bool,
    /// Start over, and repeat the last run's effects; if that run is stopped, the same command continues it
    #[arg(long)]
    fresh: bool,
    /// Go on from the last run's journal, and repeat none of its effects
    #[arg(long, conflicts_with = "fresh")]
    reuse: bool,
    /// With --reuse: send again the calls that ended in an error, and keep the rest
    #[arg(long, requires = "reuse")]
    retry_failed: bool,
    #[command(flatten)]
    foreground: Foreground,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let context = &mut context.clone();
        context.hints.keeps_record = !self.temporary;
        let request = self.job.request(context)?;
        if let Some(exit) = self.job.refusal(context, &request.program)? {
            return Ok(exit);
        }
        if !self.temporary {
            // A stored run may stand on passwords that this machine's keyring has lost.
            request.program.clone().with_input_changed(keyring::seal_urls);
        }
        let store = if self.temporary { Store::open(&Location::Temporary)? } else { context.store()? };
        let runner = Runner::new(store, context.extensions.clone(), self.foreground.options(None))?;
        if Survey::of(&request.program).unknown.is_none() {
            runner.sandbox.start_early();
        }
        let request = Request {
            consent: if self.fresh {
                Consent::Repeat
            } else if self.reuse {
                Consent::Reuse
            } else {
                Consent::None
            },
            failures: if self.retry_failed { Failures::Retry } else { Failures::Keep },
            id: self.id,
            program: Program { variables: Some(variables::digests()), ..request.program },
            ..request
        };
        let chosen = runner.begin(&request).map_err(|error| foreground::explain(&runner, error))?;
        let reuse = || runner.begin(&request);
        self.foreground.finish_or_reuse(context, &runner, chosen, self.reuse.then_some(&reuse))
    }
}
