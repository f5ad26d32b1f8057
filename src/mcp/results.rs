//! A server's reply as a tool result.

use serde_json::{Value, json};

use super::{Kind, Request};
use crate::{
    config::servers::Server,
    domain::tool_result::{Image, ToolErrorKind, ToolResult},
};

pub fn convert(server: &Server, request: &Request, reply: Value) -> ToolResult {
    if let Some(kind) = reply["resultType"].as_str().filter(|kind| *kind != "complete") {
        return ToolResult::failure(
            ToolErrorKind::Failed,
            format!("the server answered `{kind}`, which sq cannot follow up"),
        );
    }
    let list = |key: &str| reply[key].as_array().cloned().unwrap_or_default();
    let mut blocks = match request.kind {
        Kind::Tool => list("content"),
        Kind::Resource => list("contents"),
        Kind::Prompt => list("messages").into_iter().map(|message| message["content"].clone()).collect(),
    };
    let images = blocks.extract_if(.., |block| block["type"] == "image").map(|block| {
        let field = |key: &str| block[key].as_str().unwrap_or_default().to_owned();
        Image { data: field("data"), mime_type: field("mimeType") }
    });
    let images = images.collect();
    let structured = &reply["structuredContent"];
    let mut texts: Vec<_> =
        blocks.iter().map(|block| block["text"].as_str().map_or_else(|| block.to_string(), str::to_owned)).collect();
    if texts.is_empty() && !structured.is_null() {
        texts.push(structured.to_string());
    }
    let output = texts.join("\n");
    let result = match reply["isError"] == true {
        true => ToolResult { output: output.clone(), ..ToolResult::failure(ToolErrorKind::Failed, output) },
        false => ToolResult::text(output),
    };
    let details =
        json!({ "server": server.id, "tool": request.name, "structured_content": structured, "content": blocks });
    ToolResult { images, details, ..result }
}
