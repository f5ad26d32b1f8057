//! What a script is told once it has started.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::Value;

use super::{confinement, files, launch::HASH_SEED, script::Script};
use crate::{
    domain::{Result, Time, grant::GrantKind},
    os::{self, secrets},
    program::{host, source::survey::Survey},
};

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
