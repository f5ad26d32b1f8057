//! How a script is started.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use super::{confinement, interpreter};
use crate::{
    domain::{Error, Result, task::Program, text},
    os,
    program::host::{Host, Place},
    tools::vault::Vault,
    workspace,
};

pub const HASH_SEED: &str = "PYTHONHASHSEED";

pub struct Launch {
    pub python: PathBuf,
    /// As the script itself says, which a wrapper such as pyenv's hides from us.
    pub executable: String,
    /// Once it has said so.
    pub version: Option<String>,
    /// A model wrote it.
    pub is_confined: bool,
    pub root: PathBuf,
    /// The script's `__file__`.
    pub path: PathBuf,
    pub seed: String,
    /// Where it writes its stack when it is asked to.
    pub stack: tempfile::NamedTempFile,
}

impl Launch {
    pub fn new(host: &Host, seed: &str) -> Result<Self> {
        let tools = &host.driver.tools;
        let claimed = host.driver.held.claimed;
        let program = host.run.program;
        let root = tools.workspace.root().to_owned();
        // In a worktree or another checkout, the script lies where it did in its own.
        let path = match program.path.as_deref().map(Path::new) {
            Some(path) => {
                path.strip_prefix(&claimed.order.repository).map_or(path.to_owned(), |inside| root.join(inside))
            }
            None => root.join(&program.folder).join(&program.file),
        };
        let stack = tempfile::NamedTempFile::new()
            .map_err(|cause| Error::io("make a file in", &std::env::temp_dir(), cause))?;
        let python = interpreter::find(claimed.task.python.as_deref(), &tools.home)?;
        let is_confined = claimed.task.is_written_by_model;
        Ok(Self {
            version: None,
            is_confined,
            executable: python.display().to_string(),
            python,
            root,
            path,
            seed: seed.to_owned(),
            stack,
        })
    }

    pub fn command(&self, host: &Host, vault: &Vault) -> Result<Command> {
        let mut command = if self.is_confined {
            confinement::command(&self.python, &host.driver.tools, vault, self.stack.path())?
        } else {
            Command::new(&self.python)
        };
        command.arg(interpreter::package()?.join("boot.py")).current_dir(self.root.join(&host.run.program.folder));
        for name in host.driver.tools.grants.secret_names() {
            command.env_remove(name);
        }
        // It decides the order of a set.
        if os::env(HASH_SEED).is_none() {
            let digits = &text::sha256(format!("hash {}", self.seed))[..7];
            command.env(HASH_SEED, u32::from_str_radix(digits, 16).expect("they are hex").to_string());
        }
        Ok(command)
    }

    pub fn path_of_module(&self, program: &Program, file: &str) -> PathBuf {
        let folder = Path::new(&program.file).parent().unwrap_or(Path::new(""));
        workspace::normalize(&self.path.with_file_name(Path::new(file).strip_prefix(folder).unwrap_or(file.as_ref())))
    }

    /// Python names files by their whole paths.
    pub fn name_own_files(&self, place: &mut Place) {
        for name in place.file.iter_mut().chain(&mut place.caller) {
            if let Some(inside) = Path::new(name).strip_prefix(&self.root).ok().and_then(Path::to_str) {
                *name = inside.to_owned();
            }
        }
    }

    /// The innermost line of the script on a thread's stack, as `faulthandler` writes it on a signal.
    pub fn place_in_stack(&self) -> Option<Place> {
        let began = Instant::now();
        let mut stack = String::new();
        while began.elapsed() < Duration::from_millis(500) {
            std::thread::sleep(Duration::from_millis(10));
            let written = fs::read_to_string(self.stack.path()).ok()?;
            if !written.is_empty() && std::mem::replace(&mut stack, written) == stack {
                break;
            }
        }
        let frames = stack.lines().filter_map(|line| line.trim().strip_prefix("File \"")?.split_once("\", line "));
        let is_own = |file: &str| {
            Path::new(file) == self.path || (Path::new(file).starts_with(&self.root) && !file.contains("-packages/"))
        };
        let (file, rest) = frames.into_iter().find(|(file, _)| is_own(file))?;
        let mut place = Place {
            file: (Path::new(file) != self.path).then(|| file.to_owned()),
            line: rest.split(' ').next()?.parse().ok()?,
            ..Place::default()
        };
        self.name_own_files(&mut place);
        Some(place)
    }
}
