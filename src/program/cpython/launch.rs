//! How a script is started, and what it is told when it has.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use serde::Serialize;
use serde_json::Value;

use super::{confinement, files, interpreter, script::Script};
use crate::tools::vault::Vault;
use crate::{
    domain::{Error, Result, Time, grant::GrantKind, task::Program, text},
    os::{self, secrets},
    program::{
        host::{self, Host, Place},
        source::survey::Survey,
    },
    workspace,
};

const HASH_SEED: &str = "PYTHONHASHSEED";

pub struct Launch {
    pub python: PathBuf,
    /// As the script itself says, which a wrapper such as pyenv's hides from us.
    pub executable: String,
    /// Once it has said so.
    pub version: Option<String>,
    /// A model wrote it.
    pub is_confined: bool,
    root: PathBuf,
    /// The script's `__file__`.
    path: PathBuf,
    seed: String,
    /// Where it writes its stack when it is asked to.
    stack: tempfile::NamedTempFile,
}

#[derive(Serialize)]
pub struct Settings<'a> {
    root: String,
    path: &'a Path,
    source: &'a str,
    argv: Vec<&'a str>,
    modules: BTreeMap<&'a str, StoredModule<'a>>,
    input: &'a Value,
    binds_input: bool,
    results: Value,
    tick: Option<Time>,
    functions: BTreeMap<&'static str, (&'static [&'static str], usize)>,
    seed: &'a str,
    readings: std::collections::HashMap<String, String>,
    own_variables: Vec<&'static str>,
    credentials: Vec<String>,
    withheld_variables: Vec<String>,
    /// If the script can come by any.
    sign_of_placeholders: Option<String>,
    has_environment: bool,
    watches_reads: bool,
    judges_looks: bool,
    has_terminal: bool,
    flushes_lines: bool,
    tallies: PathBuf,
    stack: &'a Path,
}

#[derive(Serialize)]
struct StoredModule<'a> {
    path: PathBuf,
    source: &'a str,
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

    fn path_of_module(&self, program: &Program, file: &str) -> PathBuf {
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

impl Script<'_, '_> {
    pub fn greet(&mut self, version: String, executable: String) -> Result<Settings<'_>> {
        self.state.has_said_hello = true;
        self.launch.executable = executable;
        self.launch.version = Some(version.clone());
        self.observed.require_same(self.host, "Python".into(), version)?;
        self.files.pass(self.launch.stack.path().to_owned());
        let host = &*self.host;
        let program = host.run.program;
        let launch = &self.launch;
        let signatures = host::SIGNATURES.iter().flat_map(|functions| functions.iter());
        // A folder with no `__init__.py` is a package with no file.
        let modules = program.modules.iter().filter(|(_, module)| module.file.ends_with(".py"));
        let stored = |module: &'_ crate::domain::task::Module| launch.path_of_module(program, &module.file);
        let spectator = host.driver.held.spectator;
        Ok(Settings {
            root: launch.root.join("").display().to_string(),
            path: &launch.path,
            source: &program.source,
            argv: [&program.file].into_iter().chain(&program.args).map(String::as_str).collect(),
            modules: modules
                .map(|(name, module)| (name.as_str(), StoredModule { path: stored(module), source: &module.source }))
                .collect(),
            input: &program.input,
            binds_input: !Survey::of(program).calls_input,
            results: host.results()?,
            tick: host.run.tick(),
            functions: signatures.map(|(name, parameters, required)| (*name, (*parameters, *required))).collect(),
            seed: &launch.seed,
            readings: std::mem::take(&mut self.observed.readings),
            own_variables: Vec::from_iter(os::env(HASH_SEED).is_none().then_some(HASH_SEED)),
            credentials: secrets::credentials().map(|(name, _)| name).collect(),
            withheld_variables: if launch.is_confined {
                confinement::withheld_variables(&host.driver.tools)
            } else {
                Vec::new()
            },
            sign_of_placeholders: (program.mentions("secret")
                && host.driver.tools.grants.secret_names().next().is_some())
            .then(|| host.driver.tools.masks.sign_of_placeholders()),
            has_environment: host.driver.tools.grants.has_whole(GrantKind::Env),
            watches_reads: files::watches_reads(host),
            judges_looks: self.files.judges_looks(host),
            has_terminal: self.input.has_terminal(),
            flushes_lines: !spectator.takes_output_in_bulk(),
            tallies: self.files.tallies_path(),
            stack: launch.stack.path(),
        })
    }
}
