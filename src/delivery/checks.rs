//! An order's acceptance tests, run on its files as they are now.

use std::{io, path::Path, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Delivery, setup::Furnishing};
use crate::{
    domain::{
        Error, Result, TreeId,
        delivery::Contents,
        order::{Artifact, Order},
        text,
    },
    os::{
        process::{self, Exit},
        secrets,
        stop::Watch,
    },
    store::Store,
    tools::{Shell, Toolbox},
    workspace::Site,
};

/// Where nobody has set a limit. Only a test that hangs should meet it.
pub const LONGEST_TEST: Duration = Duration::from_secs(1_800);
const ARTIFACT_KIND: &str = "check_result";
const KEPT_OUTPUT: usize = 6_000;

pub struct Checks<'a> {
    pub store: &'a Store,
    pub order: &'a Order,
    pub tools: &'a Toolbox,
    /// Then the tests are its code too, and run in its sandbox.
    pub has_model_written: bool,
    /// For each command.
    pub timeout: Duration,
    pub watch: &'a Watch,
    /// In place of the order's.
    pub tree: Option<&'a TreeId>,
}

#[derive(Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    pub status: String,
    pub returncode: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Checks<'_> {
    pub fn run(&self) -> Result<Vec<CheckResult>> {
        let Self { store, order, tools, has_model_written, watch, .. } = *self;
        let repo = &tools.home;
        let run_all = |shell: &Shell, folder: &Path| {
            order.acceptance_tests.iter().map(|line| self.run_one(line, shell, folder)).collect()
        };
        if order.worktrees.is_none() {
            let scratch =
                tempfile::tempdir().map_err(|cause| Error::io("make a folder in", &std::env::temp_dir(), cause))?;
            let site = Site::in_place(repo, repo, scratch.path().to_owned());
            let shell = if has_model_written { Shell::confined(&site, tools)? } else { Shell::Open(Vec::new()) };
            return Ok(run_all(&shell, repo));
        }
        let delivery = Delivery::open(store, order, repo)?;
        let integration = delivery.integration("human")?;
        let furnishing =
            Furnishing { order, setup: order.setup.as_ref(), tools, is_for_a_model: has_model_written, watch };
        integration.discarding_changes(|| {
            let shell = furnishing.furnish(&integration.worktree, &integration.tree, repo)?;
            if let Some(tree) = self.tree {
                let (found, _) = integration.worktree.contents(&integration.tree)?;
                integration.worktree.restore(&Contents { tree: tree.clone(), ..found })?;
            }
            Ok(run_all(&shell, &integration.root))
        })?
    }

    fn run_one(&self, line: &str, shell: &Shell, folder: &Path) -> CheckResult {
        let finished = words_of(line).map_err(io::Error::other).and_then(|words| {
            let mut command = shell.command(&words[0], folder)?;
            process::run(command.args(&words[1..]), &[], self.timeout, KEPT_OUTPUT, self.watch)
        });
        // The codes are a shell's for a command that is missing, and `timeout`'s.
        let (code, stdout, stderr) = match finished {
            Ok(process::Finished { exit: Exit::Code(code), stdout, stderr, .. }) => (code, stdout, stderr),
            Ok(finished) => (124, finished.stdout, format!("timed out after {:?}", self.timeout)),
            Err(cause) => (127, String::new(), format!("cannot run it: {cause}")),
        };
        CheckResult {
            command: line.into(),
            status: if code == 0 { "passed" } else { "failed" }.into(),
            returncode: code,
            stdout: secrets::redact(stdout.trim()),
            stderr: secrets::redact(stderr.trim()),
        }
    }
}

impl CheckResult {
    pub fn has_failed(&self) -> bool {
        self.returncode != 0
    }

    pub fn artifact(&self) -> Artifact {
        Artifact { content: text::to_json(self), ..Artifact::new(ARTIFACT_KIND, text::to_value(self)) }
    }

    /// The latest of each of the order's tests, in their order.
    pub fn latest(order: &Order, artifacts: &[Artifact]) -> Vec<Self> {
        let newest_first = artifacts.iter().rev().filter(|artifact| artifact.kind == ARTIFACT_KIND);
        let results = newest_first.filter_map(|artifact| serde_json::from_str::<Self>(&artifact.content).ok());
        order
            .acceptance_tests
            .iter()
            .filter_map(|line| results.clone().find(|result| result.command == *line))
            .collect()
    }

    /// With what it printed, if it failed.
    pub fn describe(&self) -> String {
        let mut lines = format!("{} {} (exit {})\n", self.status.to_uppercase(), self.command, self.returncode);
        if self.has_failed() {
            lines.extend(self.stdout.lines().chain(self.stderr.lines()).map(|line| format!("  {line}\n")));
        }
        lines
    }
}

/// A test has no shell, where `a && b` would pass on `a` alone.
pub fn words_of(line: &str) -> Result<Vec<String>, String> {
    let words = shlex::split(line).filter(|words| !words.is_empty()).ok_or("it is empty, or a quote is not closed")?;
    let is_bare = |operator: &&&str| {
        words.iter().any(|word| word == **operator) && line.split_whitespace().any(|word| word == **operator)
    };
    match ["&&", "||", "|"].iter().find(is_bare) {
        Some(operator) => Err(format!("`{operator}` needs a shell; write: sh -c {}", text::shell_word(line))),
        None => Ok(words),
    }
}
