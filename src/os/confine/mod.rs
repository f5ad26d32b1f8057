//! The sandbox for what a model wrote. It starts from nothing: no file, variable or network is there unless it is listed.
//!
//! The limits are put on by a second `sq`, which then becomes the command. It has one thread, so it can do in plain
//! code what would not be safe between a fork and an exec.

#[cfg(target_os = "linux")]
mod filters;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
mod root;
mod usual;

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::{self, Stdio},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};

use super::files;
use crate::domain::text;

/// The first argument with which that second `sq` is started.
const ARGUMENT: &str = "confined-subprocess";

/// What a command has besides the system, the toolchains on its PATH and a few harmless variables.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub writable: Vec<PathBuf>,
    /// Read-only, also where they lie in something writable or hidden.
    pub readable: Vec<PathBuf>,
    /// Although they lie in something that is listed.
    pub hidden: Vec<PathBuf>,
    /// Its home and its temporary folder are made here.
    pub scratch: PathBuf,
    pub has_network: bool,
    /// Names, of which one that ends in `*` is a prefix.
    #[serde(skip)]
    pub inherited: Vec<String>,
    #[serde(skip)]
    pub variables: Vec<(&'static str, OsString)>,
    pub stand_in: Option<StandIn>,
}

/// A worktree that is shown at the checkout's path, where editable installs and scripts look for the code.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StandIn {
    pub worktree: PathBuf,
    pub checkout: PathBuf,
    /// The checkout's folders that show through, from its top.
    pub lent: Vec<PathBuf>,
    /// What is written to those goes here.
    pub layers: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Instructions {
    bounds: Bounds,
    /// Without them there is only Landlock, which can neither move a folder nor hide what is in a writable one.
    uses_namespaces: bool,
    /// The user's own.
    home: Option<PathBuf>,
}

/// Whether namespaces work here, or why nothing does.
static SUPPORT: LazyLock<Result<bool, String>> =
    LazyLock::new(|| try_out(true).map(|()| true).or_else(|_| try_out(false).map(|()| false)));

fn try_out(uses_namespaces: bool) -> Result<(), String> {
    let tried = || {
        let scratch = tempfile::tempdir()?;
        let bounds = Bounds { scratch: scratch.path().to_owned(), ..Bounds::default() };
        let mut command = bounds.prepare("/bin/sh".as_ref(), "/".as_ref(), uses_namespaces)?;
        command.args(["-c", ":"]).stdin(Stdio::null()).output()
    };
    let tried = tried().map_err(|cause| cause.to_string())?;
    if tried.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&tried.stderr).trim().to_owned()) }
}

/// Whether a `StandIn` takes effect here.
pub fn can_move_folders() -> bool {
    *SUPPORT == Ok(true)
}

/// Why this system cannot confine a command, if it cannot.
pub fn obstacle() -> Option<&'static str> {
    SUPPORT.as_ref().err().map(String::as_str)
}

impl Bounds {
    /// Why this system cannot hold a command to these bounds, if it cannot.
    pub fn obstacle(&self) -> Option<String> {
        let is_in_writable = |path: &&PathBuf| path.exists() && self.writable.iter().any(|top| path.starts_with(top));
        match (&*SUPPORT, self.hidden.iter().chain(&self.readable).find(is_in_writable)) {
            (Err(obstacle), _) => Some(obstacle.clone()),
            (Ok(false), Some(path)) => Some(format!("without user namespaces, {} cannot be protected", path.display())),
            _ => None,
        }
    }

    pub fn command(&self, program: &Path, folder: &Path) -> io::Result<process::Command> {
        match self.obstacle() {
            Some(obstacle) => Err(io::Error::other(obstacle)),
            None => self.prepare(program, folder, can_move_folders()),
        }
    }

    fn prepare(&self, program: &Path, folder: &Path, uses_namespaces: bool) -> io::Result<process::Command> {
        let mut bounds = self.clone();
        files::create_private_dir(&self.scratch)?;
        bounds.scratch = self.scratch.canonicalize()?;
        let temporary = bounds.scratch.join("tmp");
        let own_home = bounds.scratch.join("home");
        for own in [&temporary, &own_home] {
            fs::create_dir_all(own)?;
            bounds.writable.push(own.clone());
        }
        let home = super::env("HOME").map(PathBuf::from);
        let mut variables = usual::variables(&self.inherited, self.has_network);
        variables.extend(self.variables.iter().map(|(name, value)| (name.into(), value.clone())));
        let mut usual = usual::paths(&variables, program, home.as_deref());
        // A folder of the project's that is on PATH is no toolchain, and must not cover the code that is worked on.
        let projects: Vec<_> = self.writable.iter().chain(self.stand_in.as_ref().map(|it| &it.checkout)).collect();
        usual.retain(|path| !projects.iter().any(|project| path.starts_with(project)));
        bounds.readable.extend(usual);

        // This name still means our own binary after an upgrade has replaced the file.
        let binary = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = process::Command::new(binary);
        command.arg(ARGUMENT).arg(text::to_json(&Instructions { bounds, uses_namespaces, home })).arg(program);
        command.env_clear().envs(variables).env("TMPDIR", temporary).env("HOME", own_home).current_dir(folder);
        Ok(command)
    }
}

/// If this process was started to confine a command, becomes that command. Otherwise it does nothing.
pub fn enter_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    let (Some(instructions), Some(program)) = (arguments.next(), arguments.next()) else { process::exit(2) };
    let failure = match serde_json::from_slice(instructions.as_encoded_bytes()) {
        Ok(instructions) => become_command(&instructions, process::Command::new(program).args(arguments)),
        Err(cause) => cause.into(),
    };
    let _ = io::Write::write_all(&mut io::stderr(), format!("the sandbox cannot be set up: {failure}\n").as_bytes());
    process::exit(126)
}

type Failure = Box<dyn std::error::Error>;

#[cfg(target_os = "linux")]
fn checked(returned: libc::c_long) -> io::Result<libc::c_long> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

#[cfg(target_os = "linux")]
fn become_command(instructions: &Instructions, command: &mut process::Command) -> Failure {
    use std::os::unix::process::CommandExt;
    let Instructions { bounds, uses_namespaces, home } = instructions;
    let entered = if *uses_namespaces { namespaces::enter(bounds) } else { filters::restrict_files(bounds) };
    if let Err(failure) = entered.and_then(|()| filters::restrict_calls(bounds, *uses_namespaces)) {
        return failure;
    }
    // Toolchains look for their parts from HOME. An earlier command may have put anything there, so this comes last.
    let listed = bounds.readable.iter().chain(&bounds.writable);
    for path in listed.filter(|path| !path.starts_with(&bounds.scratch) && !bounds.scratch.starts_with(path)) {
        if let Some(name) = home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
            let link = bounds.scratch.join("home").join(name);
            let _ = link.parent().map(fs::create_dir_all);
            let _ = std::os::unix::fs::symlink(path, link);
        }
    }
    let cause = command.exec();
    let said = format!("cannot run {}: {cause}\n", command.get_program().display());
    let _ = io::Write::write_all(&mut io::stderr(), said.as_bytes());
    process::exit(127)
}

#[cfg(not(target_os = "linux"))]
fn become_command(_: &Instructions, _: &mut process::Command) -> Failure {
    "it needs Linux".into()
}
