//! A model's script, which runs in the shell's sandbox. Its word that something needs no record is not taken.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    interpreter,
    messages::{Connect, Says, Spawn, Text, Trust},
};
use crate::tools::vault::Vault;
use crate::{
    domain::{
        Code, EngineRemedy, Error, Result,
        grant::{Grant, GrantKind},
    },
    os::{
        self,
        confine::{self, Bounds},
        files,
    },
    tools::Toolbox,
};

/// What any program needs of the environment.
const ORDINARY_VARIABLES: [&str; 7] = ["PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];

/// The variables that are set, and that the script is not given.
pub fn withheld_variables(tools: &Toolbox) -> Vec<String> {
    let is_given =
        |name: &str| ORDINARY_VARIABLES.contains(&name) || tools.grants.cover(&Grant::of(GrantKind::Env, name));
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| !is_given(name) || os::secrets::is_secret_name(name)).collect()
}

/// `stack` is the file that the script writes its stack to.
pub fn command(python: &Path, tools: &Toolbox, vault: &Vault, stack: &Path) -> Result<Command> {
    if let Some(obstacle) = confine::obstacle() {
        let message = format!("a model's code needs a sandbox to run on CPython, and this system has none: {obstacle}");
        return Err(Error::new(Code::InvalidConfig, message).remedy(EngineRemedy::UseMonty));
    }
    let cannot_start = |cause| Error::io("start", python, cause);
    let root = tools.workspace.root();
    let scratch = vault.scratch().map_err(cannot_start)?;
    let mut writable = vec![vault.path(""), stack.to_owned()];
    writable.extend(granted_folders(tools));
    let mut hidden = vec![root.join(".git"), tools.home.join(files::PROJECT_DIR)];
    hidden.extend_from_slice(tools.workspace.own_files());
    let mut readable = vec![root.to_owned(), interpreter::package()?.to_owned()];
    readable.extend_from_slice(tools.workspace.allowed());
    // The variables are narrowed below, by the same list that the script is told of.
    let inherited = vec!["*".into()];
    let bounds = Bounds { writable, hidden, readable, inherited, scratch: scratch.join("tmp"), ..Bounds::default() };
    let mut command = bounds.command(python, root).map_err(cannot_start)?;
    for name in withheld_variables(tools) {
        command.env_remove(name);
    }
    Ok(command)
}

/// The kernel knows only what exists, so a file that is yet to be made needs its folder.
fn granted_folders(tools: &Toolbox) -> Vec<PathBuf> {
    let scopes = tools.grants.scopes(GrantKind::Write).chain(tools.grants.has_whole(GrantKind::Write).then_some(""));
    let paths = scopes.map(|scope| tools.workspace.root().join(scope));
    paths.filter_map(|path| path.ancestors().find(|folder| folder.is_dir())?.canonicalize().ok()).collect()
}

/// What a message says, without any claim to go unrecorded or unjudged.
pub fn distrusted(says: Says) -> Says {
    match says {
        Says::Pass { .. } => Says::Pass { path: Text::of("/dev/null") },
        Says::Sending { number, timeout, .. } => Says::Sending { number, timeout, is_free: false },
        Says::Connect(connect) => Says::Connect(Connect { is_login: false, ..connect }),
        Says::Spawn(spawn) => Says::Spawn(Spawn { is_incidental: false, ..spawn }),
        Says::Trust(trust) => Says::Trust(Trust { certificate: None, key: None, ..trust }),
        other => other,
    }
}
