use std::{path::Path, time::Duration};

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{
    OneOrder,
    delivery::{Located, with_edits},
    views,
};
use crate::{
    cli::{
        Context, Exit,
        arguments::{self, Signature},
    },
    delivery::Delivery,
    domain::{
        Code, Error, Remedy, Result,
        lifecycle::Change,
        order::{Artifact, Order},
        status::OrderStatus,
        text,
    },
    os::{process, secrets, stop::Watch},
};

const KEPT_OUTPUT: usize = 2_000;

/// Run an order's acceptance tests; exit 2 if one fails
#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    order: Located,
    /// For each command
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = arguments::seconds)]
    timeout: f64,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        let id = &order.id;
        store.require(id, Change::require_checkable)?;
        let timeout = Duration::from_secs_f64(self.timeout);
        let run_all =
            |dir: &Path| order.acceptance_tests.iter().map(|line| run_test(line, dir, timeout)).collect::<Vec<_>>();
        let results = match order.worktrees {
            Some(_) => {
                let integration = Delivery::open(&store, &order, &repo)?.integration("human")?;
                integration.discarding_changes(|| run_all(&integration.root))?
            }
            None => run_all(&repo),
        };
        let failed = order.acceptance_tests.iter().zip(&results).filter(|(_, result)| result.returncode != 0);
        let failed: Vec<_> = failed.map(|(line, _)| line.clone()).collect();
        let artifacts: Vec<_> = results
            .iter()
            .map(|result| Artifact {
                content: text::to_json(result),
                ..Artifact::new("check_result", text::to_value(result))
            })
            .collect();
        store.record_checks(id, &artifacts, &failed)?;
        let snapshot = store.snapshot(id)?;
        let line = |CheckResult { command, status, returncode, stdout, stderr }: &CheckResult| {
            let said = [stdout, stderr].into_iter().filter(|said| *returncode != 0 && !said.is_empty());
            let said: String = said.map(|said| format!("  {said}\n")).collect();
            format!("{} {command} (exit {returncode})\n{said}", status.to_uppercase())
        };
        context.show(&json!({ "work_order": views::order(context, &snapshot), "results": results }), || {
            format!("{}WorkOrder status: {}", results.iter().map(line).collect::<String>(), snapshot.order.status)
        })?;
        Ok(if failed.is_empty() { Exit::Success } else { Exit::Refused })
    }
}

#[derive(Serialize)]
struct CheckResult {
    command: String,
    status: &'static str,
    returncode: i32,
    stdout: String,
    stderr: String,
}

/// With no shell, `a && b` would pass on `a` alone.
pub fn require_runnable(line: &str) -> Result<(), String> {
    let words = shlex::split(line).filter(|words| !words.is_empty()).ok_or("it is empty, or a quote is not closed")?;
    let is_bare = |operator: &&&str| {
        words.iter().any(|word| word == **operator) && line.split_whitespace().any(|word| word == **operator)
    };
    match ["&&", "||", "|"].iter().find(is_bare) {
        Some(operator) => Err(format!("`{operator}` needs a shell; write: sh -c {}", text::shell_word(line))),
        None => Ok(()),
    }
}

fn run_test(line: &str, repo: &Path, timeout: Duration) -> CheckResult {
    let finished = require_runnable(line)
        .map_err(std::io::Error::other)
        .and_then(|()| process::command_from_line(line))
        .and_then(|mut command| process::run(command.current_dir(repo), &[], timeout, KEPT_OUTPUT, &Watch::default()));
    // The codes are a shell's for a command that is missing, and `timeout`'s.
    let (code, stdout, stderr) = match finished {
        Ok(process::Finished { exit: process::Exit::Code(code), stdout, stderr, .. }) => (code, stdout, stderr),
        Ok(finished) => (124, finished.stdout, format!("timed out after {timeout:?}")),
        Err(cause) => (127, String::new(), format!("cannot run it: {cause}")),
    };
    let [stdout, stderr] = [stdout, stderr].map(|said| secrets::redact(said.trim()).replace('\n', " "));
    CheckResult {
        command: line.into(),
        status: if code == 0 { "passed" } else { "failed" },
        returncode: code,
        stdout,
        stderr,
    }
}

/// Accept an order whose tasks have succeeded, and whose acceptance tests have passed; a patch can then be merged
#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    order: Located,
    #[command(flatten)]
    signature: Signature,
    /// Refuse unless the patch has this SHA-256
    #[arg(long, value_name = "DIGEST")]
    candidate_digest: Option<String>,
    /// Refuse unless this is the candidate that `prepare` last made
    #[arg(long, value_name = "ARTIFACT_ID")]
    candidate_id: Option<String>,
}

impl Approve {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        let id = &order.id;
        let author = self.signature.author();
        if order.has_open_patch() {
            let delivery = with_edits(&store, &order, &repo, &author.actor)?;
            let order = store.order(id)?;
            if order.status != OrderStatus::ReadyToMerge && order.has_open_patch() {
                delivery.prepare(&author.actor)?;
                store.order(id)?.problem.map_or(Ok(()), Err)?;
            }
        }
        store.deliver(id, &[], None, &author.actor, |order, _| {
            self.require_named_candidate(&order.order)?;
            order.decide(OrderStatus::Accepted, &author)
        })?;
        views::show_order(context, &store, id)
    }

    fn require_named_candidate(&self, order: &Order) -> Result<()> {
        let candidate = order.worktrees.as_ref().and_then(|worktrees| worktrees.candidate.as_ref());
        let claims = [
            (&self.candidate_digest, candidate.map(|name| &name.digest)),
            (&self.candidate_id, candidate.map(|name| &name.artifact_id)),
        ];
        match claims.iter().find_map(|(typed, current)| typed.as_ref().filter(|typed| Some(*typed) != *current)) {
            Some(typed) => {
                Err(Error::new(Code::InvalidInput, format!("{typed} is not the latest candidate of {}", order.id))
                    .remedy(Remedy::Approve(order.id.clone())))
            }
            None => Ok(()),
        }
    }
}

/// End an order as rejected
#[derive(Args)]
pub struct Reject {
    #[command(flatten)]
    order: OneOrder,
    #[command(flatten)]
    signature: Signature,
}

impl Reject {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        store.decide(&id, OrderStatus::Rejected, &self.signature.author())?;
        views::show_order(context, &store, &id)
    }
}
