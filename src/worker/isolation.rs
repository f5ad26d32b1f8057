//! Where a task works: in a worktree or in the checkout, and with what kind of shell.

use std::{fs::File, path::Path, sync::Arc};

use tempfile::TempDir;

use super::Runner;
use crate::{
    delivery::Workplace,
    domain::{Error, Result, delivery::Isolation, grant::GrantKind, task::Role, text},
    driver::HeldTask,
    os::files,
    tools::{Caller, Shell, Toolbox},
    workspace::Site,
};

/// What the writers in a checkout hold a shared lock on. It is not the folder itself, which a run locks to replace a file.
fn writers_mark(checkout: &Path) -> Option<File> {
    let folder = files::state_folder()?.join("writers");
    files::create_private_dir(&folder).ok()?;
    files::private_file().open(folder.join(text::sha256(checkout.as_os_str().as_encoded_bytes()))).ok()
}

/// Whether a model could change files with these tools, given a worktree.
pub fn lets_model_write(tools: &Toolbox) -> bool {
    let in_a_worktree = Toolbox { serves_testers: true, ..sandboxed(tools) };
    (tools.harness.command_agent.is_some() && tools.may_write()) || in_a_worktree.can_write_workspace()
}

/// The tools that a model would be offered in the sandbox.
fn sandboxed(tools: &Toolbox) -> Toolbox {
    Toolbox { shell: Shell::Confined(Arc::default()), ..tools.for_caller(Caller::Model) }
}

fn runs_commands(tools: &Toolbox) -> bool {
    tools.harness.command_agent.is_some() || sandboxed(tools).spec("bash").is_some()
}

pub(super) fn move_into(workplace: &Workplace, tools: &mut Toolbox, is_program: bool) -> Result<()> {
    let mut workspace = tools.workspace.moved_to(&workplace.root())?;
    if !is_program {
        let worktree = &workplace.tree.worktree;
        workspace = workspace.shown_at(&worktree.trees.checkout, &worktree.dir);
    }
    tools.workspace = workspace.into();
    tools.tree = Some(workplace.tree.clone());
    tools.serves_testers = true;
    if is_program || runs_commands(tools) {
        tools.shell = workplace.furnish(tools, !is_program)?;
    }
    Ok(())
}

/// For a model with no worktree. Its shell keeps its home and its temporary files in the folder.
pub(super) fn with_shell_in_place(tools: &Toolbox) -> Result<(Toolbox, Option<TempDir>)> {
    if tools.tree.is_some() || !runs_commands(tools) {
        return Ok((tools.clone(), None));
    }
    let scratch = tempfile::tempdir().map_err(|cause| Error::io("make a folder in", &std::env::temp_dir(), cause))?;
    let site = Site::in_place(tools.workspace.root(), &tools.home, scratch.path().to_owned());
    let mut shell = Shell::confined(&site, tools)?;
    // Here nothing would take a change back. A tester's are for the person who asked for this place to judge.
    if !tools.harness.allow_write || matches!(tools.role, Role::Reviewer | Role::Investigator) {
        shell = shell.with_bounds(|bounds| bounds.readable.append(&mut bounds.writable));
    }
    Ok((Toolbox { shell, ..tools.clone() }, Some(scratch)))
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
        Ok(wants_one && (!may_have_begun || held.store.streams(&order.id, &task.id)?.is_empty()))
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
        tools.serves_testers = is_asked_for;
        let writes = match is_program {
            true => tools.grants.has_whole(GrantKind::Write),
            false => lets_model_write(tools),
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
        let Some(checkout) = writers_mark(&tools.home) else { return Ok(None) };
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
