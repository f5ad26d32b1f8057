//! Flags and value parsers that several commands share.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value;

use super::Context;
use crate::{
    config::{backends, harness::anchor},
    domain::{
        Code, Error, Result,
        budget::{Budget, Money, Risk},
        delivery::Isolation,
        grant::{Grant, GrantKind, Grants},
        limits::{LimitOverrides, LimitSetting, Preset},
        order::{Amendment, Author, Order},
        replay_rule::ReplayRule,
        task::{Drift, Engine, Program},
        text,
    },
    llm::Choice,
    os::files,
    program::{cpython::interpreter, source},
    tools::Toolbox,
    worker,
    workspace::Workspace,
};

const LARGEST_JSON: usize = 32 << 20;

#[derive(Args)]
pub struct Input {
    /// The program's variable `input`
    #[arg(long, value_name = "JSON|@FILE", allow_hyphen_values = true)]
    input: Option<String>,
    /// One entry of `input`, which is then a dict of strings
    #[arg(long = "arg", value_name = "NAME=TEXT", value_parser = name_and_value, conflicts_with = "input")]
    args: Vec<(String, String)>,
    /// The program's own arguments, which it finds in sys.argv
    #[arg(last = true, value_name = "ARG")]
    pub script_args: Vec<String>,
}

impl Input {
    pub fn value(&self) -> Result<Option<Value>> {
        match &self.input {
            Some(typed) => json_argument("--input", typed).map(Some),
            None => Ok((!self.args.is_empty()).then(|| self.args.iter().cloned().collect())),
        }
    }

    pub fn program(&self, file: &Path, id: &str) -> Result<Program> {
        Ok(Program {
            id: id.into(),
            input: self.value()?.unwrap_or_default(),
            args: self.script_args.clone(),
            ..source::read(file)?
        })
    }
}

/// JSON as typed, or from `@FILE`.
pub fn json_argument(flag: &str, typed: &str) -> Result<Value> {
    match typed.strip_prefix('@') {
        Some(file) => json_file(Path::new(file), LARGEST_JSON),
        None => parse_json(flag, typed).map_err(|error| Error { code: Code::Usage, ..error }),
    }
}

pub fn json_file(file: &Path, most: usize) -> Result<Value> {
    parse_json(&file.display().to_string(), &files::read_text(file, most)?)
}

fn parse_json(source: &str, json: &str) -> Result<Value> {
    let invalid = |problem: String| {
        Error::new(Code::InvalidInput, format!("{source} {problem}"))
            .hint("Write JSON, such as '{\"name\": \"text\"}', '\"text\"' or 42.")
    };
    let value = serde_json::from_str(json).map_err(|cause| invalid(format!("is not valid JSON: {cause}")))?;
    if text::is_too_deep(&value) {
        Err(invalid(format!("is nested more than {} levels deep", text::MAX_DEPTH)))
    } else {
        Ok(value)
    }
}

#[derive(Args)]
pub struct LimitFlags {
    /// Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes
    #[arg(long, value_name = "NAME=VALUE")]
    limit: Vec<LimitSetting>,
    /// Start from this set of limits, not the harness's
    #[arg(long, value_name = "strict|large")]
    limits: Option<Preset>,
}

impl LimitFlags {
    pub fn overrides(&self) -> LimitOverrides {
        LimitOverrides {
            preset: self.limits,
            values: self.limit.iter().map(|LimitSetting(limit, value)| (*limit, *value)).collect(),
        }
    }
}

/// What a program may do and depend on. An order keeps these.
#[derive(Args)]
pub struct GrantFlags {
    /// Run these programs, or any, outside the sandbox
    #[arg(long, value_name = "PROGRAM", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = |scope: &str| grant(GrantKind::Run, scope))]
    allow_run: Vec<Grant>,
    /// Send HTTP requests to these hosts, or to any
    #[arg(long, value_name = "HOST[:PORT]", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = |scope: &str| grant(GrantKind::Net, scope))]
    allow_net: Vec<Grant>,
    /// Write under these paths, or anywhere in the repository but .git and .superqode
    #[arg(long, value_name = "PATH", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = |scope: &str| grant(GrantKind::Write, scope))]
    allow_write: Vec<Grant>,
    /// Read under these paths outside the repository
    #[arg(long, value_name = "PATH", value_delimiter = ',', value_parser = |scope: &str| grant(GrantKind::Read, scope))]
    allow_read: Vec<Grant>,
    /// Read these environment variables, which are journaled, or any
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "*", value_delimiter = ',', value_parser = |scope: &str| grant(GrantKind::Env, scope))]
    allow_env: Vec<Grant>,
    /// Use these variables as secrets, which are never stored; with @HOST, only there
    #[arg(long, value_name = "NAME[@HOST]", value_delimiter = ',', value_parser = |scope: &str| grant(GrantKind::Secret, scope))]
    allow_secret: Vec<Grant>,
    /// Ask models
    #[arg(long)]
    allow_model: bool,
    /// Call these MCP servers or tools, as not replay-safe
    #[arg(long, value_name = "SERVER[/TOOL]", value_delimiter = ',', value_parser = |scope: &str| grant(GrantKind::Mcp, scope))]
    allow_mcp: Vec<Grant>,
    /// All of these but secrets, and writing anywhere
    #[arg(short = 'A', long)]
    allow_all: bool,
}

#[derive(Args)]
pub struct ProgramFlags {
    #[command(flatten)]
    grants: GrantFlags,
    /// Send a new unsafe call although a recorded one that it may stand for is unused
    #[arg(long)]
    send_new_effects: bool,
    /// These requests or commands may be made again: 'METHOD HOST[/PATH]', with *, or a command's first words
    #[arg(long, value_name = "RULE")]
    replay_safe: Vec<ReplayRule>,
    /// The interpreter [default: Monty if it is known to run the program rightly, and else CPython]
    #[arg(long, value_name = "monty|cpython")]
    engine: Option<Engine>,
    /// The Python for CPython [default: the active virtual environment's, the repository's .venv, or python3]
    #[arg(long, value_name = "PATH", value_parser = python)]
    python: Option<PathBuf>,

    /// What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness's]
    #[arg(long, value_name = "reads|all|none")]
    drift: Option<Drift>,
    /// With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`
    #[arg(long, value_name = "auto|worktree|none")]
    isolation: Option<Isolation>,
    /// Workers claim a higher one first: from -1000 to 1000 [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = priority)]
    priority: Option<i16>,
}

fn priority(typed: &str) -> Result<i16, String> {
    let most = Order::HIGHEST_PRIORITY;
    typed
        .parse()
        .ok()
        .filter(|priority| (-most..=most).contains(priority))
        .ok_or(format!("expected a whole number from -{most} to {most}"))
}

impl GrantFlags {
    pub fn amendment(&self) -> Amendment {
        let named = [
            &self.allow_run,
            &self.allow_net,
            &self.allow_write,
            &self.allow_read,
            &self.allow_env,
            &self.allow_secret,
            &self.allow_mcp,
        ];
        let mut grants = Grants(named.into_iter().flatten().cloned().collect());
        if self.allow_model {
            grants.0.insert(Grant::whole(GrantKind::Model));
        }
        if self.allow_all {
            let unnamed = GrantKind::ALL.iter().filter(|kind| **kind != GrantKind::Secret);
            grants.0.extend(unnamed.copied().map(Grant::whole));
        }
        Amendment { grants, ..Amendment::default() }
    }
}

impl ProgramFlags {
    pub fn amendment(&self) -> Amendment {
        Amendment {
            drift: self.drift,
            priority: self.priority,
            isolation: self.isolation,
            sends_new_effects: self.send_new_effects,
            engine: self.engine,
            // A worker has no environment active, so the task remembers this one.
            python: self.python.clone().or_else(interpreter::active),
            replay_safe: self.replay_safe.iter().cloned().collect(),
            ..self.grants.amendment()
        }
    }
}

/// A path holds from any folder. Links are not followed, since a virtual environment's Python is one.
fn python(typed: &str) -> Result<PathBuf, String> {
    if typed.contains('/') { std::path::absolute(typed).map_err(|cause| cause.to_string()) } else { Ok(typed.into()) }
}

fn grant(kind: GrantKind, scope: &str) -> Result<Grant, String> {
    if scope == "*" { kind.name().parse() } else { format!("{kind}={scope}").parse() }
}

#[derive(Args)]
pub struct BudgetFlags {
    /// The most US dollars that the order may spend
    #[arg(long, value_name = "USD", value_parser = amount)]
    max_cost: Option<f64>,
    /// The most model tokens
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    max_tokens: Option<u64>,
    /// The most seconds, from the order's creation
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    max_seconds: Option<u64>,
    /// The most tool calls, retries included
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    max_tool_calls: Option<u64>,
    /// The most tasks that run at once [default: 1]
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    max_workers: Option<u64>,
    /// The highest risk of a task that may run
    #[arg(long, value_name = "low|medium|high|critical")]
    max_risk: Option<Risk>,
    /// How often a review or a failed acceptance test sends a model's work back [default: 3]
    #[arg(long, value_name = "N")]
    max_rounds: Option<u32>,
}

impl BudgetFlags {
    pub fn budget(&self) -> Budget {
        let Self { max_cost, max_tokens, max_seconds, max_tool_calls, max_workers, max_risk, max_rounds } = *self;
        Budget {
            max_cost: max_cost.map(Money::from_dollars),
            max_tokens,
            max_seconds,
            max_tool_calls,
            max_workers,
            max_risk,
            max_rounds,
        }
    }
}

#[derive(Args)]
pub struct ModelFlags {
    /// openai, anthropic, ollama, llamacpp, vllm or openai-compatible
    #[arg(long, default_value = "", hide_default_value = true)]
    pub provider: String,
    /// The model's name, or PROVIDER/NAME
    #[arg(long, default_value = "", hide_default_value = true)]
    pub model: String,
    /// claude or codex runs that agent; between builtin and pipy the harness decides
    #[arg(long, default_value = "", hide_default_value = true, value_parser = runtime)]
    pub runtime: String,
}

impl ModelFlags {
    pub fn choice(&self) -> Choice {
        Choice { provider: self.provider.clone(), model: self.model.clone() }
    }
}

#[derive(Args)]
pub struct Signature {
    /// Who decides
    #[arg(long, default_value = "human")]
    actor: String,
    /// Why; it is recorded
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
}

impl Signature {
    pub fn author(&self) -> Author {
        Author { actor: self.actor.clone(), reason: self.reason.clone() }
    }
}

/// Which harness, in which repository.
#[derive(Args)]
pub struct Setting {
    /// A harness's name, or the path of its spec
    #[arg(long, default_value = "program")]
    harness: String,
    /// The repository [default: the git root, or else the current folder]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
}

impl Setting {
    pub fn repo(&self) -> Result<PathBuf> {
        self.repo.as_deref().map_or_else(files::project_root, files::canonical_dir)
    }

    /// As typed, and in a form that holds from any working directory.
    pub fn harness(&self, repo: &Path) -> (String, String) {
        (self.harness.clone(), anchor(&self.harness, repo))
    }

    pub fn granted_toolbox(&self, context: &Context, flags: &ProgramFlags) -> Result<Toolbox> {
        let mut tools = self.toolbox(context)?;
        std::sync::Arc::make_mut(&mut tools.grants).add(&flags.amendment().grants);
        Ok(tools)
    }

    pub fn toolbox(&self, context: &Context) -> Result<Toolbox> {
        let repo = self.repo()?;
        let tools =
            worker::toolbox(&self.harness(&repo).1, &repo, None, context.location()?.files(), &context.extensions)?;
        tools.harness.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(tools)
    }
}

/// The files among `paths` that lie in the repository, by their names there.
pub fn own_files<'a>(repo: &Path, paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().filter_map(|path| Workspace::name_of(repo, path)).collect()
}

pub fn name_and_value(typed: &str) -> Result<(String, String), String> {
    let (name, value) = typed.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub fn amount(typed: &str) -> Result<f64, String> {
    typed
        .parse()
        .ok()
        .filter(|amount| (0.0..=1e9).contains(amount))
        .ok_or("expected a number from 0 to 1000000000".into())
}

pub fn seconds(typed: &str) -> Result<f64, String> {
    amount(typed).ok().filter(|seconds| *seconds > 0.0).ok_or("expected seconds, above 0 and up to 1000000000".into())
}

pub fn at_least_one(typed: &str) -> Result<u64, String> {
    typed
        .parse()
        .ok()
        .filter(|number| (1..=1 << 53).contains(number))
        .ok_or("expected a whole number, at least 1".into())
}

pub fn concurrency(typed: &str) -> Result<usize, String> {
    typed.parse().ok().filter(|number| (1..=64).contains(number)).ok_or("expected a whole number from 1 to 64".into())
}

pub fn name(typed: &str) -> Result<String, String> {
    let is_valid = !typed.trim().is_empty() && typed.chars().count() <= 512 && !typed.contains(char::is_control);
    is_valid.then(|| typed.to_owned()).ok_or("expected 1 to 512 characters, none of them a control character".into())
}

pub fn not_blank(typed: &str) -> Result<String, String> {
    (!typed.trim().is_empty()).then(|| typed.to_owned()).ok_or("it must not be empty".into())
}

pub fn runtime(typed: &str) -> Result<String, String> {
    match typed {
        "" | "builtin" | "pipy" => Ok(typed.into()),
        agent if backends::is_preset(agent) => Ok(typed.into()),
        _ => Err("sq has the runtimes `builtin`, `pipy`, `claude` and `codex`".into()),
    }
}
