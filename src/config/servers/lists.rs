//! Lists of servers, as this and other MCP clients write them.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Map, Value};

use super::Server;
use crate::{
    config::{self, document::Document},
    domain::{Result, text},
    os::files,
};

/// Where clients keep their servers in a file.
const PLACES: [&[&str]; 4] = [&["mcpServers"], &["servers"], &["context_servers"], &["mcp", "servers"]];

/// The files that `mcp_config` selects, then the inline declarations. A later server replaces an earlier one whole.
pub fn resolve(
    repo: &Path,
    mcp_config: &Value,
    inline: Map<String, Value>,
    spec: &Document,
) -> Result<BTreeMap<String, Server>> {
    let files = match mcp_config {
        Value::Bool(false) => Vec::new(),
        Value::String(path) => vec![repo.join(path)],
        Value::Null | Value::Bool(true) => {
            let in_home = config::home()
                .into_iter()
                .flat_map(|home| [home.join(".config/superqode"), home.join(files::PROJECT_DIR)]);
            in_home
                .chain(config::settings_dirs(repo))
                .map(|dir| dir.join("mcp.json"))
                .filter(|file| file.exists())
                .collect()
        }
        _ => return Err(spec.mistake(&["runtime", "config", "mcp_config"], "expected false, or the path of a file")),
    };
    let mut servers = BTreeMap::new();
    for file in files {
        servers.extend(read_list(&file)?);
    }
    // A harness is ours alone, so a mistake in it is reported at once.
    for (id, server) in Document::of(&spec.path, inline.into()).typed::<BTreeMap<String, Server>>()? {
        if let Some((key, problem)) = server.problem() {
            return Err(spec.mistake(&["runtime", "config", "mcp_servers", &id, key], problem));
        }
        servers.insert(id, server);
    }
    for (id, server) in &mut servers {
        server.id.clone_from(id);
        server.workspace = repo.to_owned();
        match server.working_folder() {
            Ok(folder) => server.cwd = folder,
            Err(fault) => server.fault = Some(fault),
        }
    }
    Ok(servers)
}

fn read_list(file: &Path) -> Result<BTreeMap<String, Server>> {
    let mut document = Document::read_with_comments(file)?;
    document.keep_spelling(|at| matches!(at, [.., "args" | "env" | "headers", _]));
    let keys = PLACES.map(|place| place[0]);
    let stray = document
        .value
        .as_object()
        .and_then(|fields| fields.keys().find(|key| !["$schema", "inputs"].contains(&key.as_str())));
    if let Some(key) = stray
        && keys.iter().all(|known| document.value.get(known).is_none())
    {
        return Err(document.mistake(&[key], &text::unknown("key", key, &keys)));
    }
    let mut servers = BTreeMap::new();
    for place in PLACES {
        for id in document.typed_at::<Option<Map<String, Value>>>(place)?.iter().flat_map(Map::keys) {
            servers.insert(id.clone(), read_entry(&document, &[place, &[id]].concat()));
        }
    }
    Ok(servers)
}

fn read_entry(document: &Document, at: &[&str]) -> Server {
    let (server, ignored_keys) = match document.typed_despite_unknown_keys::<Server>(at) {
        Ok(read) => read,
        Err(fault) => return Server { fault: Some(fault), ..Server::default() },
    };
    match server.problem() {
        Some((key, problem)) => {
            Server { fault: Some(document.mistake(&[at, &[key]].concat(), problem)), ..Server::default() }
        }
        None => Server { ignored_keys, ..server },
    }
}
