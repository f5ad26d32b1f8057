//! Commands that can write only where they are let, and have no network unless they are given it.
//!
//! The limits are put on by a second `sq`, which then becomes the command. It has one thread, so it can do in plain
//! code what would not be safe between a fork and an exec.

#[cfg(target_os = "linux")]
mod filters;
#[cfg(target_os = "linux")]
mod namespaces;

use std::{
    io,
    path::PathBuf,
    process::{self, Stdio},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};

use crate::domain::text;

/// The first argument with which that second `sq` is started.
const ARGUMENT: &str = "confined-subprocess";
/// In the user's home.
const CREDENTIALS: [&str; 10] = [
    ".superqode",
    ".config/superqode",
    ".config/gh",
    ".pgpass",
    ".postgresql",
    ".ssh",
    ".aws",
    ".gnupg",
    ".netrc",
    ".git-credentials",
];

/// A command may read everything that is not hidden.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub writable: Vec<PathBuf>,
    /// Its `TMPDIR`, which is writable too.
    pub scratch: PathBuf,
    pub hidden: Vec<PathBuf>,
    /// Although they lie under something hidden.
    pub readable: Vec<PathBuf>,
    pub has_network: bool,
}

#[derive(Serialize, Deserialize)]
struct Instructions {
    bounds: Bounds,
    /// Namespaces add a private loopback, protect files' modes and times, and end every process with the command.
    uses_namespaces: bool,
}

/// Whether namespaces work here, or why nothing does.
static SUPPORT: LazyLock<Result<bool, String>> =
    LazyLock::new(|| try_out(true).map(|()| true).or_else(|_| try_out(false).map(|()| false)));

fn try_out(uses_namespaces: bool) -> Result<(), String> {
    let tried = Instructions { bounds: Bounds::default(), uses_namespaces }
        .command("/bin/sh")
        .and_then(|mut command| command.args(["-c", ":"]).stdin(Stdio::null()).output())
        .map_err(|cause| cause.to_string())?;
    if tried.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&tried.stderr).trim().to_owned()) }
}

/// Why this system cannot confine a command, if it cannot.
pub fn obstacle() -> Option<&'static str> {
    SUPPORT.as_ref().err().map(String::as_str)
}

impl Bounds {
    /// Landlock cannot take these out of the folders that it allows, but a mount can keep them from being written.
    #[cfg(target_os = "linux")]
    fn hidden_in_writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.hidden.iter().filter(|path| path.exists() && self.writable.iter().any(|folder| path.starts_with(folder)))
    }

    pub fn command(&self, program: &str) -> io::Result<tokio::process::Command> {
        let uses_namespaces = SUPPORT.clone().map_err(io::Error::other)?;
        let mut bounds = self.clone();
        let scratch = &self.scratch;
        std::fs::create_dir_all(scratch)?;
        bounds.writable.push(scratch.clone());
        let home = super::env("HOME").map(PathBuf::from);
        bounds.hidden.extend(home.iter().flat_map(|home| CREDENTIALS.map(|name| home.join(name))));
        let mut command = Instructions { bounds, uses_namespaces }.command(program)?;
        command.env("TMPDIR", scratch).env("XDG_CACHE_HOME", scratch.join("cache"));
        Ok(command.into())
    }
}

impl Instructions {
    fn command(&self, program: &str) -> io::Result<process::Command> {
        // This name still means our own binary after an upgrade has replaced the file.
        let binary = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = process::Command::new(binary);
        command.args([ARGUMENT, &text::to_json(self), program]);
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
fn become_command(Instructions { bounds, uses_namespaces }: &Instructions, command: &mut process::Command) -> Failure {
    use std::os::unix::process::CommandExt;
    if let Some(path) = bounds.hidden_in_writable().next().filter(|_| !uses_namespaces) {
        return format!("without namespaces, {} cannot be protected in a folder that is writable", path.display())
            .into();
    }
    let entered = if *uses_namespaces { namespaces::enter(bounds) } else { Ok(()) };
    match entered.and_then(|()| filters::apply(bounds, *uses_namespaces)) {
        Ok(()) => command.exec().into(),
        Err(failure) => failure,
    }
}

#[cfg(not(target_os = "linux"))]
fn become_command(_: &Instructions, _: &mut process::Command) -> Failure {
    "it needs Linux".into()
}
