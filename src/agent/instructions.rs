//! What a repository tells the agents that work in it.

use crate::{domain::Result, os::files, tools::Toolbox};

const USUAL_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "SUPERQODE.md"];
const LARGEST: usize = 256 << 10;

/// They come from the checkout, so that no agent writes its successors' instructions.
pub fn read(tools: &Toolbox) -> Result<Vec<String>> {
    let names = match &tools.harness.instruction_files {
        Some(listed) => listed.clone(),
        None if tools.harness.tools.is_empty() => return Ok(Vec::new()),
        None => USUAL_FILES.map(str::to_owned).into(),
    };
    let checkout = tools.workspace.moved_to(&tools.home)?;
    let mut seen = Vec::new();
    let mut instructions = Vec::new();
    for name in names.iter().filter(|name| tools.may_reveal_contents(name)) {
        // One is often a link to another.
        if let Some(path) = checkout.resolve(name).ok().filter(|path| path.is_file() && !seen.contains(path)) {
            instructions.push(format!("Instructions from {name}:\n{}", files::read_text(&path, LARGEST)?));
            seen.push(path);
        }
    }
    Ok(instructions)
}
