//! `sq eval` and `sq harness eval`: two sets of defaults for one engine.

mod job;
mod report;
mod runs;

use std::path::PathBuf;

use clap::Args;

use self::job::Job;
use super::{
    Context, Exit,
    arguments::{self, GrantFlags, LimitFlags},
};
use crate::{
    domain::{Result, order::Amendment},
    eval::defaults::{self, Defaults, Files},
    os::files,
};

commands! {
    Eval { Run(Run), List(runs::List), Show(runs::Show), Compare(runs::Compare) }
}

commands! {
    Harness { Eval(HarnessEval) }
}

#[derive(Args)]
struct Shared {
    /// A model's name, or PROVIDER/NAME; give several to compare them
    #[arg(long)]
    model: Vec<String>,
    /// openai, anthropic, ollama, llamacpp, vllm or openai-compatible
    #[arg(long, default_value = "", hide_default_value = true)]
    provider: String,
    /// How often each case is asked
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..=1_000))]
    repeats: u32,
    /// Only the case with this id
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// Which cases to run
    #[arg(long, default_value = "all", value_parser = ["all", "held-in", "held-out"])]
    split: String,
    /// The most US dollars that all variants and judges may spend
    #[arg(long, value_name = "USD", value_parser = arguments::amount)]
    max_cost: Option<f64>,
    /// Run every case and ask the models again, whatever is stored
    #[arg(long)]
    fresh: bool,
    /// Also run again the cases that met an error after using a tool with effects
    #[arg(long)]
    retry_errors: bool,
    /// Exit 1 if a variant scores below this, from 0 to 1
    #[arg(long, value_name = "X", value_parser = fraction)]
    min_score: Option<f64>,
    /// Compare with this earlier run, or with a report that --json wrote, in place of the first variant
    #[arg(long, value_name = "RUN|FILE")]
    baseline: Option<String>,
    /// Exit 2 if a score is more than this below its baseline's, and noise does not explain it [default with --baseline: 0]
    #[arg(long, value_name = "X", value_parser = fraction)]
    max_drop: Option<f64>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write one page, with the scores plotted and the replies side by side
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
}

fn fraction(typed: &str) -> Result<f64, String> {
    typed.parse().ok().filter(|score| (0.0..=1.0).contains(score)).ok_or("expected a number from 0 to 1".into())
}

/// Ask models a file's cases, and score them; if it is killed, the same command continues
///
/// Exit 1 if a case has an error or a variant misses --min-score, and 2 on a drop beyond --max-drop.
#[derive(Args)]
pub struct Run {
    /// The evaluation's file
    file: PathBuf,
    /// A harness, for cases that need tools; give several to compare them
    #[arg(long, value_name = "FILE|NAME", alias = "harness")]
    spec: Vec<PathBuf>,
    /// How many cases run at once
    #[arg(long, value_name = "N", default_value = "8", value_parser = arguments::concurrency)]
    concurrency: usize,
    /// The folder of which each case with tools gets a copy [default: the git root, or else the current folder]
    #[arg(long, value_name = "DIR")]
    working_dir: Option<PathBuf>,
    #[command(flatten)]
    grants: GrantFlags,
    #[command(flatten)]
    shared: Shared,
}

impl Run {
    fn run(self, context: &Context) -> Result<Exit> {
        let job = Job {
            file: self.file,
            specs: self.spec,
            workspace: self.working_dir.as_deref().map_or_else(files::project_root, files::canonical_dir)?,
            concurrency: self.concurrency,
            shared: self.shared,
            defaults: Defaults::of_eval(),
            amendment: self.grants.amendment(),
        };
        job.run(context)
    }
}

/// Run a file of tasks against one harness or several, and score them
///
/// Exit 1 if a variant has an error or misses --min-score, and 2 if one fails a task that the baseline passed. With
/// --repeats, --baseline or --max-drop, exit 2 is for a drop that noise does not explain.
#[derive(Args)]
pub struct HarnessEval {
    /// A harness spec; the first is the baseline
    #[arg(long, value_name = "FILE", required = true)]
    spec: Vec<PathBuf>,
    /// The tasks file
    #[arg(long, value_name = "FILE")]
    tasks: PathBuf,
    /// A spec to compare with the baseline
    #[arg(long, value_name = "FILE")]
    variant: Vec<PathBuf>,
    /// The folder that cases work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    working_dir: PathBuf,
    /// Commit each case here, so that the same command continues after a kill
    #[arg(long, value_name = "FILE|URL")]
    recovery_store: Option<String>,
    /// How many cases run at once; more than one needs --fresh-workspace
    #[arg(long, value_name = "N", default_value = "1", value_parser = arguments::concurrency)]
    concurrency: usize,
    #[command(flatten)]
    classic: Classic,
    #[command(flatten)]
    shared: Shared,
}

/// The flags for what `sq eval run` decides by itself.
#[derive(Args)]
struct Classic {
    /// builtin or pipy; the harness decides between them
    #[arg(long, default_value = "", hide_default_value = true, value_parser = ["", "builtin", "pipy"], hide_possible_values = true)]
    runtime: String,
    /// Tools run on this machine, so any other sandbox is refused
    #[arg(long, default_value = "local", value_parser = ["local", "none"])]
    sandbox: String,
    /// Run the cases; without it, the files are only checked
    #[arg(long)]
    live: bool,
    /// Do not exit 2 for a regression
    #[arg(long)]
    allow_regressions: bool,
    /// Give each case its own copy of the working directory
    #[arg(long)]
    fresh_workspace: bool,
    /// Take over from earlier evaluations each case whose definition, configuration and workspace are the same
    #[arg(long, conflicts_with = "fresh")]
    reuse_unchanged: bool,
    /// Continue although the workspace has changed
    #[arg(long, conflicts_with = "fresh")]
    accept_drift: bool,
    /// With `retry`, a model request that got no reply is sent again, and does not wait for a person
    #[arg(long, default_value = "block", value_parser = ["block", "retry"])]
    on_unknown: String,
}

impl Classic {
    fn defaults(self, has_store: bool) -> Defaults {
        Defaults {
            command: defaults::Command::HarnessEval,
            is_live: self.live,
            is_stored: self.live && has_store,
            files: if self.fresh_workspace { Files::Copied } else { Files::Shared },
            asks_again: self.on_unknown == "retry",
            counts_errors: true,
            most_refusals: usize::MAX,
            reuses_unchanged: self.reuse_unchanged,
            accepts_drift: self.accept_drift,
            gates_variants: true,
            allows_regressions: self.allow_regressions,
            labels: [self.runtime, self.sandbox],
        }
    }
}

impl HarnessEval {
    fn run(self, context: &Context) -> Result<Exit> {
        let context = context.clone().with_store(self.recovery_store.or(context.store.clone()));
        let ran = files::canonical_dir(&self.working_dir).and_then(|workspace| {
            let specs = [self.spec, self.variant].concat();
            Job {
                file: self.tasks,
                specs,
                workspace,
                concurrency: self.concurrency,
                shared: self.shared,
                defaults: self.classic.defaults(context.store.is_some()),
                amendment: Amendment::default(),
            }
            .run(&context)
        });
        Ok(ran.unwrap_or_else(|error| context.fail(&error)))
    }
}
