//! Finding tools by words, so that no catalog has to be shown whole.

use serde_json::{Value, json};

use super::Toolbox;
use crate::{
    domain::{Error, Result, text},
    mcp::Kind,
    os::stop::Watch,
};

const USUAL_RESULTS: usize = 5;
const MOST_RESULTS: usize = 20;

impl Toolbox {
    /// `tool_search`: built-in tools and admitted remote ones together.
    pub fn search(&self, query: &str, limit: Option<usize>, watch: &Watch) -> Result<Value> {
        let (remote, mut failures) = self.remote_entries(Kind::Tool, None, watch);
        // A missing answer would be journaled as if the tool did not exist.
        if let Some((_, error)) = failures.pop() {
            return Err(error);
        }
        let as_call = |mut entry: Value| {
            let server = entry["server"].clone();
            let tool = entry["name"].take();
            let call =
                json!({ "name": "mcp_call", "tool": tool, "call_arguments": { "server": server, "tool": tool } });
            text::merge(&mut entry, call);
            entry
        };
        let entries = self
            .offered()
            .iter()
            .map(|spec| text::to_value(&spec.offer()))
            .chain(remote.into_iter().map(as_call))
            .collect();
        Ok(rank(entries, query, limit).into())
    }

    pub(super) fn remote_entries(
        &self,
        kind: Kind,
        only: Option<&str>,
        watch: &Watch,
    ) -> (Vec<Value>, Vec<(&str, Error)>) {
        let mut entries = Vec::new();
        let mut failures = Vec::new();
        for server in self.admitted_servers().filter(|server| only.is_none_or(|id| id == server.id)) {
            match self.remote_catalog(server, kind, watch) {
                Ok(catalog) => {
                    for (name, found) in catalog.iter().filter(|(name, _)| self.admits_remote(&server.id, name)) {
                        let mut entry = json!({
                            "server": server.id,
                            "name": name,
                            "description": found.description,
                            "parameters": found.schema.json,
                        });
                        if !found.output_schema.is_null() {
                            entry["output_schema"] = found.output_schema.clone();
                        }
                        entries.push(entry);
                    }
                }
                Err(error) => failures.push((server.id.as_str(), error)),
            }
        }
        (entries, failures)
    }
}

/// The best matches by BM25, after any exact name. An empty query takes the first few.
pub(super) fn rank(entries: Vec<Value>, query: &str, limit: Option<usize>) -> Vec<Value> {
    let limit = limit.unwrap_or(USUAL_RESULTS).clamp(1, MOST_RESULTS);
    if query.trim().is_empty() || entries.is_empty() {
        return entries.into_iter().take(limit).collect();
    }
    let words = |text: &str| text.replace(|character: char| !character.is_alphanumeric(), " ");
    let name = |entry: &Value| entry.get("tool").unwrap_or(&entry["name"]).as_str().unwrap_or_default().to_owned();
    let describe = |entry: &Value| {
        let field = |key: &str| entry[key].as_str().unwrap_or_default();
        words(&[&name(entry), &name(entry), field("server"), field("description")].join(" "))
    };
    let engine =
        bm25::SearchEngineBuilder::<u32>::with_corpus(bm25::Language::English, entries.iter().map(describe)).build();
    let mut scores = vec![0.0; entries.len()];
    engine.search(&words(query), entries.len()).iter().for_each(|hit| scores[hit.document.id as usize] = hit.score);
    let scored = scores
        .into_iter()
        .zip(entries)
        .map(|(score, entry)| (if name(&entry) == query.trim() { f32::MAX } else { score }, entry));
    let mut hits: Vec<_> = scored.filter(|(score, _)| *score > 0.0).collect();
    hits.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    hits.into_iter().take(limit).map(|(_, entry)| entry).collect()
}
