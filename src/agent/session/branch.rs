//! Finding the current branch of a session file.

use std::{collections::HashMap, path::Path};

use serde::Deserialize;
use serde_json::Value;

use super::entry::{Entry, Kind};
use crate::{
    domain::{Code, Error, FileRemedy, Result},
    os::files,
};

const LARGEST: usize = 256 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    r#type: String,
    version: Value,
}

/// From the root to the leaf. Any line that we do not understand rejects the file.
pub fn current(path: &Path) -> Result<Vec<Entry>> {
    let invalid = |line: usize, problem: &str| {
        Error::new(Code::InvalidInput, format!("{}:{line}: {problem}", path.display()))
            .remedy(FileRemedy::CorrectSessionFile)
    };
    let source = files::read_text(path, LARGEST)?;
    let mut lines = source.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let parse = |(line, number): (&str, usize)| {
        serde_json::from_str::<Value>(line).map_err(|cause| invalid(number, &format!("not JSON ({cause})")))
    };
    let first = parse(lines.next().ok_or_else(|| invalid(1, "the file is empty"))?)?;
    let Header { r#type, version } = Header::deserialize(first).unwrap_or_default();
    if r#type != "session" || version != 3 {
        return Err(invalid(1, &format!("expected the header of a version 3 session, and the version is {version}")));
    }
    let mut entries = HashMap::new();
    let mut leaf = None;
    for (line, number) in lines {
        let entry = Entry::read(parse((line, number))?).map_err(|problem| invalid(number, &problem))?;
        let earlier;
        (earlier, leaf) = match &entry.kind {
            Kind::Leaf(target) => (target, target.clone()),
            _ => (&entry.parent_id, Some(entry.id.clone())),
        };
        if let Some(id) = earlier
            && !entries.contains_key(id)
        {
            return Err(invalid(number, &format!("it refers to `{id}`, which no earlier line has as its id")));
        }
        if entries.insert(entry.id.clone(), entry).is_some() {
            return Err(invalid(number, "an earlier line has the same id"));
        }
    }
    let mut branch = Vec::new();
    while let Some(entry) = leaf.and_then(|id| entries.remove(&id)) {
        leaf = entry.parent_id.clone();
        branch.push(entry);
    }
    branch.reverse();
    Ok(branch)
}
