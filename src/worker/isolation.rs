//! Where a task works: in a worktree or in the checkout, and with what kind of shell.

use std::{fs::File, sync::Arc};

use super::Runner;
use crate::{
    config::harness::ShellSandbox,
    delivery::Workplace,
    domain::{Code, Error, Remedy, Result, delivery::Isolation, grant::GrantKind},
    driver::HeldTask,
    os::{confine, files},
    tools::{Caller, Shell, Toolbox},
};

/// Whether a model could change files with these tools, given a worktree.
pub fn lets_model_write(tools: &Toolbox) -> bool {
    Toolbox { shell: Shell::Confined(Arc::default()), ..tools.for_caller(Caller::Model) }.can_write_workspace()
}

impl Runner {
    pub(super) fn needs_worktree(&self, held: HeldTask, tools: &Toolbox, is_program: bool) -> Result<bool> {
        let order = &held.claimed.order;
        let task = &held.claimed.task;
        if task.isolation == Some(Isolation::Worktree) {
            return Ok(true);
        }
        let asked = task.isolation.filter(|asked| *asked != Isolation::Auto).unwrap_or(self.options.isolation);
        let wants_one = match asked {
            Isolation::Worktree => true,
            _ if is_program => false,
            // Anywhere else, it would not see what the tasks before it did.
            _ if order.worktrees.is_some() => true,
            Isolation::None => false,
            Isolation::Auto => (order.has_writers || lets_model_write(tools)) && files::git_root(&tools.home).is_some(),
        };
        // A task that began in the checkout goes on there.
        let may_have_begun = task.claims > 1 || order.forked_from.is_some();
        Ok(wants_one && (!may_have_begun || held.store.call_outlines(&order.id, &task.id)?.is_empty()))
    }

    pub(super) fn move_into(&self, workplace: &Workplace, tools: &mut Toolbox, is_program: bool) -> Result<()> {
        tools.workspace = tools.workspace.moved_to(&workplace.root())?.into();
        tools.tree = Some(workplace.tree.clone());
        tools.shell = Shell::Open { serves_testers: true };
        if is_program || !tools.harness.has_tool("bash") {
            return Ok(());
        }
        let obstacle = match tools.harness.sandbox {
            ShellSandbox::Off => Some("the harness has `sandbox: none`"),
            _ => confine::obstacle(),
        };
        match obstacle {
            Some(obstacle) => {
                require_sandbox_optional(tools, obstacle)?;
                tracing::warn!(
                    "the model's shell is not sandboxed, and a command that is cut short needs a person: {obstacle}"
                );
            }
            None => {
                let mut bounds = workplace.tree.worktree.bounds(&self.store.location().files());
                bounds.hidden.push(tools.home.join(files::PROJECT_DIR));
                bounds.has_network = tools.harness.grants_network;
                tools.shell = Shell::Confined(bounds.into());
            }
        }
        Ok(())
    }

    /// The file marks the checkout as having a writer, for as long as it is open.
    pub(super) fn stay_in_checkout(
        &self,
        held: HeldTask,
        tools: &mut Toolbox,
        is_program: bool,
    ) -> Result<Option<File>> {
        let task = &held.claimed.task;
        let is_asked_for = self.options.isolation == Isolation::None || task.isolation == Some(Isolation::None);
        tools.shell = Shell::Open { serves_testers: is_asked_for };
        let writes = match is_program {
            true => tools.grants.has_whole(GrantKind::Write),
            false => tools.for_caller(Caller::Model).can_write_workspace(),
        };
        if !writes {
            return Ok(None);
        }
        if !is_program && !is_asked_for {
            tracing::warn!(
                "task {} has no worktree, so the model writes straight into {}",
                task.id,
                tools.home.display()
            );
        }
        let Ok(checkout) = File::open(&tools.home) else { return Ok(None) };
        // A program blocks before it would lose an update.
        if checkout.try_lock().is_err() && !is_program {
            tracing::warn!(
                "task {} shares {} with another writer, and either may overwrite the other's edits; --isolation worktree keeps them apart",
                task.id,
                tools.home.display()
            );
        }
        Ok(checkout.lock_shared().is_ok().then_some(checkout))
    }
}

/// Refuses an open shell to a harness that demands a sandbox.
pub(super) fn require_sandbox_optional(tools: &Toolbox, obstacle: &str) -> Result<()> {
    let is_demanded = matches!(tools.harness.sandbox, ShellSandbox::Required | ShellSandbox::Docker);
    if !is_demanded || !tools.harness.has_tool("bash") {
        return Ok(());
    }
    let message = format!("the harness {} demands a sandbox for its shell, and {obstacle}", tools.harness.name);
    Err(Error::new(Code::InvalidConfig, message).remedy(Remedy::NeedSandbox))
}
