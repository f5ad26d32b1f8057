//! What a server offers, gathered page by page.

use std::collections::{BTreeMap, HashSet};

use rmcp::model::{ClientRequest, ListPromptsRequest, ListResourcesRequest, ListToolsRequest, PaginatedRequestParams};
use serde_json::{Value, json};

use super::failure::Failure;
use crate::domain::{named_enum, schema::Schema, text};

const MOST_PAGES: usize = 1_000;

named_enum! {
    Kind { Tool = "tool", Resource = "resource", Prompt = "prompt" }
}

#[derive(Debug)]
pub struct Capability {
    pub description: String,
    pub schema: Schema,
    /// Of `schema`.
    pub digest: String,
    pub output_schema: Value,
}

/// By name or, for resources, by URI.
pub type Catalog = BTreeMap<String, Capability>;

pub async fn list<Reply: Future<Output = Result<Value, Failure>>>(
    kind: Kind,
    ask: impl Fn(ClientRequest) -> Reply,
) -> Result<Catalog, Failure> {
    let mut catalog = Catalog::new();
    let mut cursor = None;
    let mut seen = HashSet::new();
    for _ in 0..MOST_PAGES {
        let page = PaginatedRequestParams::default().with_cursor(cursor.clone());
        let reply = ask(match kind {
            Kind::Tool => ListToolsRequest::with_param(page).into(),
            Kind::Resource => ListResourcesRequest::with_param(page).into(),
            Kind::Prompt => ListPromptsRequest::with_param(page).into(),
        });
        let reply = match reply.await {
            // Some servers mean "no more" by an empty cursor, and refuse it when it comes back.
            Err(Failure::Refused(_)) if cursor.as_deref() == Some("") => break,
            reply => reply?,
        };
        let before = catalog.len();
        let items = reply[format!("{kind}s")].as_array().map_or(&[][..], Vec::as_slice);
        catalog.extend(items.iter().filter_map(|item| capability(kind, item)));
        let goes_in_circles = !items.is_empty() && catalog.len() == before;
        cursor = reply["nextCursor"].as_str().map(str::to_owned).filter(|next| seen.insert(next.clone()));
        if cursor.is_none() || goes_in_circles {
            break;
        }
    }
    Ok(catalog)
}

fn capability(kind: Kind, item: &Value) -> Option<(String, Capability)> {
    let name = item[if kind == Kind::Resource { "uri" } else { "name" }].as_str()?;
    let schema = match kind {
        Kind::Tool if item["inputSchema"].is_object() => item["inputSchema"].clone(),
        Kind::Prompt => {
            let arguments =
                item["arguments"].as_array().into_iter().flatten().filter(|argument| argument["name"].is_string());
            let name = |argument: &Value| argument["name"].as_str().unwrap_or_default().to_owned();
            let required: Vec<_> =
                arguments.clone().filter(|argument| argument["required"] == true).map(name).collect();
            let properties: Value = arguments.map(|argument| (name(argument), json!({ "type": "string" }))).collect();
            json!({ "type": "object", "properties": properties, "required": required })
        }
        _ => json!({ "type": "object" }),
    };
    let description = item["description"].as_str().unwrap_or_default().to_owned();
    let digest = text::json_digest(&schema)[..16].to_owned();
    Some((
        name.to_owned(),
        Capability { description, schema: Schema::new(schema), digest, output_schema: item["outputSchema"].clone() },
    ))
}
