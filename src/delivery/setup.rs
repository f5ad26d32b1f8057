//! Making a worktree fit to run the project in.

use std::time::Duration;

use super::Delivery;
use crate::{
    domain::{Code, Error, Remedy, Result, TreeId, order::Order},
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
    pub tools: &'a Toolbox,
    /// Whether a model will work on the files, or has.
    pub is_for_a_model: bool,
    pub watch: &'a Watch,
}

impl Delivery<'_> {
    pub(super) fn furnish(&self, worktree: &Worktree, tree: &TreeId, furnishing: &Furnishing) -> Result<Shell> {
        let Furnishing { order, tools, is_for_a_model, watch } = *furnishing;
        let shell = || {
            let site = Site::in_worktree(worktree, &self.repo)?;
            if is_for_a_model { Shell::confined(&site, tools) } else { Ok(Shell::open(&site)) }
        };
        let set_up = order.setup.as_ref().or(tools.harness.setup.as_ref()).map(|line| {
            move || {
                let failed = |how: String| {
                    Error::new(Code::CheckFailed, format!("the set-up `{line}` {how}"))
                        .remedy(Remedy::FixSetup(order.id.clone()))
                };
                // It is the user's command, but it may run a script that an earlier task wrote.
                let online = shell()?.with_bounds(|bounds| bounds.has_network = true);
                let finished = online
                    .command("sh", &worktree.dir.join(self.subfolder()))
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
