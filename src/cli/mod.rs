//! The command line: arguments, rendering, hints and exit codes.

/// Declares a set of subcommands, each of which has a `run(self, &Context)`.
macro_rules! commands {
    ($name:ident { $($(#[$meta:meta])* $variant:ident($arguments:ty)),+ $(,)? }) => {
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        #[allow(clippy::large_enum_variant, reason = "there is one, made once")]
        pub enum $name { $($(#[$meta])* $variant($arguments)),+ }

        impl $name {
            pub fn run(self, context: &$crate::cli::Context) -> $crate::domain::Result<$crate::cli::Exit> {
                match self { $(Self::$variant(arguments) => arguments.run(context)),+ }
            }
        }
    };
}

mod arguments;
mod check;
mod eval;
mod exec;
mod foreground;
#[cfg(test)]
mod generated;
mod help;
mod live;
mod mcp;
mod output;
mod policy;
mod rate;
mod run;
mod schedule;
mod serve;
mod session;
mod token;
mod webhook;
mod work;

use std::{ops::Deref, process::ExitCode, sync::Arc};

use clap::{Parser, error::ErrorKind};

use crate::{
    domain::{Code, Error, Result},
    os::presence,
    sandbox::subprocess,
    store::{Location, Store},
    tools::{Extensions, Hook, Tool},
    views::Hints,
    worker::{Options, Runner},
};

/// Runs Python programs, coding agents and evaluations, and survives being killed at any instant.
#[derive(Parser)]
#[command(name = "sq", version, propagate_version = false, disable_help_subcommand = true, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]
    #[arg(long, global = true, value_name = "FILE|URL", help_heading = "Global options")]
    store: Option<String>,
    /// Print one JSON document, also on failure
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Show each claim, commit and dispatch on stderr, with the time that it took
    #[arg(short, long, global = true, help_heading = "Global options")]
    verbose: bool,
}

commands! {
    Command {
        Run(run::Run),
        Check(check::Check),
        Exec(exec::Exec),
        /// WorkOrders: queues, task graphs, workers, review and repair
        #[command(subcommand)]
        Work(work::Work),
        /// Programs that workers run at set times
        #[command(subcommand)]
        Schedule(schedule::Schedule),
        /// Limits on requests, which all runs and workers share
        #[command(subcommand)]
        Rate(rate::Rate),
        Serve(serve::Serve),
        /// Who may use `sq serve`
        #[command(subcommand)]
        Token(token::Token),
        /// Programs and signals that other systems set off through `sq serve`
        #[command(subcommand)]
        Webhook(webhook::Webhook),
        /// Evaluations of models and harnesses
        #[command(subcommand)]
        Eval(eval::Eval),
        /// Evaluations, with SuperQode's flags
        #[command(subcommand)]
        Harness(eval::Harness),
        /// MCP servers: list their tools, log in to them, or be one
        #[command(subcommand)]
        Mcp(mcp::Mcp),
        /// The rules for tool calls
        #[command(subcommand)]
        Policy(policy::Policy),
        /// Transcripts of model-driven tasks
        #[command(subcommand)]
        Session(session::Session),
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Success,
    Failure,
    /// A usage error, a failed check, or a regression.
    Refused,
    /// What a program gave `sys.exit`.
    Program(u8),
}

#[derive(Clone)]
pub struct Context {
    /// As given with `--store`.
    store: Option<String>,
    json: bool,
    hints: Hints,
    /// Whether what the command prints is about a run, and so redacted, and not a run's own result.
    is_view: bool,
    extensions: Arc<Extensions>,
}

impl Deref for Context {
    type Target = Hints;

    fn deref(&self) -> &Hints {
        &self.hints
    }
}

impl Context {
    fn with_store(self, store: Option<String>) -> Self {
        Self { hints: Hints::new(store.as_deref()), store, ..self }
    }

    fn location(&self) -> Result<Location> {
        Location::resolve(self.store.clone().or_else(|| crate::os::env("SQ_STORE")).as_deref())
    }

    fn store(&self) -> Result<Store> {
        Store::open(&self.location()?)
    }

    fn runner(&self, options: Options) -> Result<Runner> {
        Runner::new(self.store()?, self.extensions.clone(), options)
    }
}

/// The `sq` command, to which a program can add tools and hooks of its own.
///
/// The program needs [`Allocator`](crate::Allocator) as its global allocator.
#[derive(Default)]
pub struct App {
    extensions: Extensions,
}

impl App {
    /// `sq` as it is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Offers a tool to programs and models.
    ///
    /// # Panics
    /// If a built-in tool has its name.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        assert!(crate::tools::built_in(tool.name()).is_none(), "`{}` is a built-in tool", tool.name());
        self.extensions.add_tool(Box::new(tool));
        self
    }

    /// Adds a hook, which runs after those of the harness.
    pub fn hook(mut self, hook: impl Hook + 'static) -> Self {
        self.extensions.hooks.push(Box::new(hook));
        self
    }

    /// Carries out the process's arguments. It must be the first thing that `main` does.
    pub fn run(self) -> ExitCode {
        subprocess::serve_if_worker();
        crate::os::confine::enter_if_asked();
        let mut context = Context {
            store: None,
            json: false,
            hints: Hints::new(None),
            is_view: false,
            extensions: self.extensions.into(),
        };
        let outcome = match Cli::try_parse() {
            Ok(Cli { command, store, json, verbose }) => {
                output::start_logging(verbose);
                context = context.with_store(store);
                context.json = json;
                context.is_view = matches!(&command, Command::Work(work) if !work.prints_results())
                    || matches!(command, Command::Schedule(_));
                command.run(&context)
            }
            Err(refusal) if refusal.use_stderr() && std::env::args_os().any(|argument| argument == "--json") => {
                context.json = true;
                let shown = refusal.render().to_string();
                let (message, usage) = shown.trim_start_matches("error: ").split_once("\n\n").unwrap_or((&shown, ""));
                Err(Error::new(Code::Usage, message).hint(usage.trim()))
            }
            Err(refusal) if refusal.kind() == ErrorKind::DisplayVersion => refusal.exit(),
            // Building and grouping all the commands takes time that only a request for help has to spare.
            Err(refusal) => help::command().try_get_matches().err().unwrap_or(refusal).exit(),
        };
        let exit = outcome.unwrap_or_else(|error| context.fail(&error));
        presence::withdraw();
        ExitCode::from(match exit {
            Exit::Success => 0,
            Exit::Failure => 1,
            Exit::Refused => 2,
            Exit::Program(status) => status,
        })
    }
}
