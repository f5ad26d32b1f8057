//! Finding a harness by name or path, and the chain of specs that it inherits from.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::document::Document;
use crate::{
    domain::{Code, Error, FileRemedy, Result, text},
    os::files,
};

const DEEPEST: usize = 16;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const BUILT_IN: [&str; 8] = ["program", "pipy", "workbench", "core", "review", "no-tool", "claude", "codex"];

fn built_in(name: &str) -> Option<Value> {
    let spec = |name, backend, tools: &[&str], config| json!({ "name": name, "runtime": { "backend": backend, "config": config }, "agents": [{ "id": name, "tools": tools }] });
    let workbench = ["read_file", "list_directory", "grep", "glob", "write_file", "edit_file", "bash", "python_repl"];
    Some(match name.to_lowercase().replace('_', "-").as_str() {
        "program" => {
            let config =
                json!({ "monty": { "enabled": true, "limits": { "preset": "large" } }, "whole_results": true });
            spec("program", "pipy", &["read", "grep", "find", "ls"], config)
        }
        "pipy" | "pi" | "pi-python" => spec("pipy", "pipy", &["read", "bash", "edit", "write"], json!({})),
        "workbench" | "coding" | "native" | "build" => spec("workbench", "builtin", &workbench, json!({})),
        "core" | "minimal" => spec("core", "builtin", &["read_file", "write_file", "edit_file", "bash"], json!({})),
        "review" => spec("review", "builtin", &["read_file", "list_directory", "grep", "glob"], json!({})),
        "no-tool" => spec("no-tool", "builtin", &[], json!({})),
        agent if super::backends::is_preset(agent) => json!({ "name": agent, "runtime": { "backend": agent } }),
        _ => return None,
    })
}

/// How to find a typed harness again from any working directory: its name, or a path from the repository.
pub fn anchor(typed: &str, repo: &Path) -> String {
    match Path::new(typed).canonicalize() {
        Ok(file) if file.is_file() => {
            file.strip_prefix(repo).map_or(file.clone(), |inside| Path::new(".").join(inside)).display().to_string()
        }
        _ => typed.to_owned(),
    }
}

/// The spec and its ancestors, the remotest first.
pub fn chain(reference: &str, repo: &Path) -> Result<Vec<Document>> {
    let mut chain = vec![find(reference, repo, repo, &[])?];
    loop {
        let child = &chain[0];
        let Some(key) = ["inherits", "extends"].into_iter().find(|key| child.value[key].is_string()) else {
            return Ok(chain);
        };
        if chain.len() > DEEPEST {
            return Err(child.mistake(&[key], &format!("the chain of specs is a cycle, or over {DEEPEST} deep")));
        }
        let parent = child.value[key].as_str().unwrap_or_default();
        let parent = find(parent, child.path.parent().unwrap_or(repo), repo, &chain).map_err(|error| {
            if error.code == Code::NotFound { child.mistake(&[key], &error.message) } else { error }
        })?;
        chain.insert(0, parent);
    }
}

fn read(path: &Path) -> Result<Document> {
    let mut document = Document::read(path)?.unwrapped("harness");
    document.keep_spelling(|at| {
        matches!(at, ["name"] | [.., "args" | "env" | "headers", _] | [.., "server" | "tool" | "pattern"])
    });
    match document.value == json!({}) {
        true => Err(document.mistake(&[], "the spec is empty; it needs at least `inherits` or `name`")),
        false => Ok(document),
    }
}

fn find(reference: &str, base: &Path, repo: &Path, descendants: &[Document]) -> Result<Document> {
    let is_path = reference.contains('/') || has_spec_extension(Path::new(reference));
    if is_path && base.join(reference).is_file() {
        return read(&base.join(reference).components().collect::<PathBuf>());
    }
    if let Some(spec) = built_in(reference) {
        return Ok(Document::of(format!("the built-in harness {reference}"), spec));
    }
    let mut names = BUILT_IN.map(String::from).to_vec();
    let mut unreadable = None;
    let mut by_file_name = None;
    for file in candidates(repo).into_iter().filter(|file| descendants.iter().all(|other| other.path != *file)) {
        match read(&file) {
            Ok(document) if document.value["name"] == reference => return Ok(document),
            Ok(document) if file.file_stem().is_some_and(|stem| stem == reference) => {
                by_file_name = by_file_name.or(Some(document))
            }
            Ok(document) => names.extend(document.value["name"].as_str().map(str::to_owned)),
            Err(error) => unreadable = unreadable.or(Some(error)),
        }
    }
    // A file that cannot be read may well be the one that was meant.
    by_file_name.ok_or_else(|| {
        let unreadable = if is_path { None } else { unreadable };
        unreadable.unwrap_or_else(|| {
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            let problem = if is_path {
                format!("there is no harness file {reference}")
            } else {
                text::unknown("harness", reference, &names)
            };
            Error::new(Code::NotFound, problem).remedy(FileRemedy::NameHarness)
        })
    })
}

fn has_spec_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn candidates(repo: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = EXTENSIONS.iter().map(|extension| repo.join("harness").with_extension(extension)).collect();
    let home = super::home().map(|home| home.join(files::PROJECT_DIR));
    for dir in super::settings_dirs(repo).into_iter().rev().chain(home) {
        let mut listed: Vec<_> =
            fs::read_dir(dir.join("harnesses")).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        listed.sort();
        found.extend(listed);
    }
    found.retain(|file| has_spec_extension(file) && file.is_file());
    found
}
