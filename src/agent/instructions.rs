//! What a repository tells the agents that work in it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;

use crate::{domain::Result, os::files, tools::Toolbox};

const USUAL_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "SUPERQODE.md"];
const LARGEST: usize = 256 << 10;

/// The files that the model has been given. They come from the checkout, so that no agent writes its successors'.
#[derive(Default)]
pub struct Instructions {
    at_the_top: HashSet<PathBuf>,
    nested: HashSet<PathBuf>,
}

/// Where a tool's call names files.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Naming {
    #[serde(alias = "file_path")]
    path: String,
    command: String,
}

impl Instructions {
    /// For the system prompt.
    pub fn of_the_repository(&mut self, tools: &Toolbox) -> Result<Vec<String>> {
        let found = self.in_folder(tools, Path::new(""))?;
        self.at_the_top = std::mem::take(&mut self.nested);
        Ok(found)
    }

    /// Those of the folders that a call is the first to reach into.
    pub fn reached_by(&mut self, tools: &Toolbox, arguments: &Value) -> Result<Vec<String>> {
        let Ok(Naming { path, command }) = Naming::deserialize(arguments) else { return Ok(Vec::new()) };
        let words = command.split(|letter: char| letter.is_whitespace() || "'\";<>|&()=".contains(letter));
        let mut found = Vec::new();
        for real in words.chain([path.as_str()]).filter_map(|typed| tools.workspace.locate(typed).ok()) {
            let Ok(name) = real.strip_prefix(tools.workspace.root()) else { continue };
            let folders: Vec<_> = name.ancestors().filter(|folder| tools.home.join(folder).is_dir()).collect();
            // The first is the repository's top.
            for folder in folders.into_iter().rev().skip(1) {
                found.extend(self.in_folder(tools, folder)?);
            }
        }
        Ok(found)
    }

    /// They were in the part of the conversation that a summary has replaced.
    pub fn forget_nested(&mut self) {
        self.nested.clear();
    }

    fn in_folder(&mut self, tools: &Toolbox, folder: &Path) -> Result<Vec<String>> {
        let names = match &tools.harness.instruction_files {
            Some(listed) => listed.clone(),
            None if tools.harness.tools.is_empty() => return Ok(Vec::new()),
            None => USUAL_FILES.map(str::to_owned).into(),
        };
        let checkout = tools.workspace.moved_to(&tools.home)?;
        let mut found = Vec::new();
        for name in names.iter().map(|name| folder.join(name).display().to_string()) {
            // One is often a link to another.
            if let Ok(path) = checkout.resolve(&name)
                && path.is_file()
                && tools.may_reveal_contents(&name)
                && !self.at_the_top.contains(&path)
                && self.nested.insert(path.clone())
            {
                found.push(format!("Instructions from {name}:\n{}", files::read_text(&path, LARGEST)?));
            }
        }
        Ok(found)
    }
}
