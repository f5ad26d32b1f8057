//! Making a worktree fit to run the project in.

use std::{path::Path, time::Duration};

use crate::{
    domain::{Code, Error, FileRemedy, Remedy, Result, TreeId, WorktreeRemedy, order::Order},
    os::{
        process::{self, Exit},
        secrets,
        signals::interrupted,
        stop::Watch,
    },
    tools::{Shell, Toolbox},
    workspace::{Site, Worktree},
};

const LONGEST: Duration = Duration::from_secs(3_600);
const KEPT_OUTPUT: usize = 2_000;

pub struct Furnishing<'a> {
    pub order: &'a Order,
    /// In place of the harness's.
    pub setup: Option<&'a String>,
    pub tools: &'a Toolbox,
    /// Whether a model will work on the files, or has.
    pub is_for_a_model: bool,
    pub watch: &'a Watch,
}

impl Furnishing<'_> {
    /// `repo` is where the user has what `worktree` is a copy of, or a folder in that. It returns the shell to work with.
    pub fn furnish(&self, worktree: &Worktree, tree: &TreeId, repo: &Path) -> Result<Shell> {
        let Self { order, setup, tools, is_for_a_model, watch } = *self;
        let folder = &worktree.dir.join(repo.strip_prefix(&worktree.trees.checkout).unwrap_or(Path::new("")));
        let shell = || {
            let site = Site::in_worktree(worktree, repo)?;
            if is_for_a_model { Shell::confined(&site, tools) } else { Ok(Shell::open(&site)) }
        };
        let set_up = setup.or(tools.harness.setup.as_ref()).map(|line| {
            move || {
                let failed = |how: String| {
                    let remedy: Remedy = if order.is_evaluation() {
                        FileRemedy::CorrectFile.into()
                    } else {
                        WorktreeRemedy::FixSetup(order.id.clone()).into()
                    };
                    Error::new(Code::CheckFailed, format!("the set-up `{line}` {how}")).remedy(remedy)
                };
                // It is the user's command, but it may run a script that an earlier task wrote.
                let online = shell()?.with_bounds(|bounds| bounds.has_network = true);
                let finished = online
                    .command("sh", folder)
                    .and_then(|mut command| process::run(command.args(["-c", line]), &[], LONGEST, KEPT_OUTPUT, watch))
                    .map_err(|cause| failed(format!("did not start: {cause}")))?;
                let said = secrets::redact(&(finished.stdout + &finished.stderr));
                match finished.exit {
                    Exit::Code(0) => Ok(()),
                    Exit::Code(code) => Err(failed(format!("exited with {code}: {}", said.trim()))),
                    Exit::TimedOut => Err(failed("ran for over an hour".into())),
                    Exit::Stopped => Err(interrupted()),
                }
            }
        });
        worktree.furnish(tree, set_up)?;
        shell()
    }
}
