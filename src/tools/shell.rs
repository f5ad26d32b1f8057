//! Where a model's commands run, and the tests of what it wrote.

use std::{ffi::OsString, io, path::Path, sync::Arc};

use tokio::process::Command;

use super::Toolbox;
use crate::{
    config::harness::ShellSandbox,
    domain::{Code, Error, Result, WorktreeRemedy, grant::GrantKind},
    os::{
        confine::{self, Bounds},
        process,
    },
    workspace::Site,
};

#[derive(Clone)]
pub enum Shell {
    /// With the user's own rights, and these variables changed.
    Open(Vec<(&'static str, OsString)>),
    Confined(Arc<Bounds>),
}

impl Shell {
    pub fn open(site: &Site) -> Self {
        Self::Open(site.variables(false))
    }

    /// The sandbox, with what the harness and the grants allow besides, unless the harness says that it wants none.
    pub fn confined(site: &Site, tools: &Toolbox) -> Result<Self> {
        let harness = &tools.harness;
        if harness.sandbox == ShellSandbox::Off {
            return Ok(Self::open(site));
        }
        let mut bounds = site.bounds(tools.workspace.own_files());
        bounds.variables = site.variables(confine::can_move_folders());
        bounds.has_network = harness.grants_network;
        bounds.readable.extend_from_slice(tools.workspace.allowed());
        bounds.inherited.extend_from_slice(&harness.allow_env);
        bounds.inherited.extend(tools.grants.scopes(GrantKind::Env).map(str::to_owned));
        match bounds.obstacle() {
            Some(obstacle) => Err(no_sandbox(&obstacle)),
            None => Ok(Self::Confined(bounds.into())),
        }
    }

    /// The same, with its bounds changed if it has any.
    pub fn with_bounds(&self, change: impl FnOnce(&mut Bounds)) -> Self {
        let mut changed = self.clone();
        if let Self::Confined(bounds) = &mut changed {
            change(Arc::make_mut(bounds));
        }
        changed
    }

    pub fn command(&self, program: &str, folder: &Path) -> io::Result<Command> {
        match self {
            Self::Confined(bounds) => Ok(bounds.command(program.as_ref(), folder)?.into()),
            Self::Open(variables) => {
                let mut command = Command::new(program);
                command.envs(variables.iter().cloned()).current_dir(folder);
                Ok(command)
            }
        }
    }

    /// For a line that a model wrote. Even with no sandbox, it gets no variable that looks like a secret.
    pub fn models_command(&self, line: &str, folder: &Path) -> io::Result<Command> {
        let mut command = self.command("bash", folder)?;
        if let Self::Open(_) = self {
            process::withhold_secrets(&mut command);
        }
        // One stream keeps output and errors in the order they were written.
        command.args(["-c", &format!("exec 2>&1; {line}")]);
        Ok(command)
    }
}

fn no_sandbox(obstacle: &str) -> Error {
    let message = format!("what a model writes runs only in a sandbox, and there is none here: {obstacle}");
    Error::new(Code::InvalidConfig, message).remedy(WorktreeRemedy::NeedSandbox)
}
