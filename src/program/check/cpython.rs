//! Checking a program that CPython will run: that very Python says whether it can read it, and has what it imports.

use std::{path::Path, time::Duration};

use serde::Deserialize;
use serde_json::json;

use super::Finding;
use crate::{
    domain::{Code, EngineRemedy, Error, Result, task::Program, text},
    os::{
        process::{self, Exit},
        stop::Watch,
    },
    program::cpython::interpreter,
};

#[derive(Deserialize)]
pub struct Report {
    pub version: String,
    pub executable: String,
    findings: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    file: String,
    line: u64,
    column: u64,
    message: Option<String>,
    missing: Option<String>,
}

pub fn ask(program: &Program, python: &Path) -> Result<Report> {
    let modules = program.modules.values().map(|module| (&module.file, &module.source));
    let folder = program.path.as_deref().and_then(|path| Path::new(path).parent()).unwrap_or(".".as_ref());
    let asked = json!({ "folder": folder, "files": Vec::from_iter([(&program.file, &program.source)].into_iter().chain(modules)) });
    let mut command = tokio::process::Command::new(python);
    command.arg(interpreter::package()?.join("boot.py")).arg("check");
    let finished =
        process::run(&mut command, asked.to_string().as_bytes(), Duration::from_secs(60), 1 << 20, &Watch::default())
            .map_err(|cause| Error::io("start", python, cause).instead(EngineRemedy::NamePython))?;
    if finished.exit == Exit::Code(interpreter::TOO_OLD) {
        return Err(interpreter::too_old(python, &finished.stdout));
    }
    serde_json::from_str(&finished.stdout).map_err(|_| {
        let said = text::abbreviate(finished.stderr.trim(), 500);
        Error::new(Code::InvalidConfig, format!("{} did not start as a Python does: {said}", python.display()))
            .remedy(EngineRemedy::NamePython)
    })
}

impl Report {
    pub fn findings(&self, program: &Program) -> Vec<Finding> {
        let finding = |found: &Found| Finding {
            file: (found.file != program.file).then(|| found.file.clone()),
            line: found.line,
            column: found.column,
            kind: if found.missing.is_some() { "import" } else { "syntax" },
            message: found
                .message
                .clone()
                .unwrap_or_else(|| format!("no module named `{}`", found.missing.as_deref().unwrap_or(""))),
            is_about_host: false,
            hint: found.missing.as_ref().map(|_| {
                format!(
                    "Install the package that has it, with `{} -m pip install`.",
                    text::shell_word(&self.executable)
                )
            }),
        };
        self.findings.iter().map(finding).collect()
    }
}
