//! Python stubs for the host functions, made from a harness's real tools.

use serde_json::{Value, json};

use crate::{
    domain::{Result, text::to_json},
    mcp::Kind,
    os::stop::Watch,
    tools::{self, Toolbox},
};

const PRELUDE: &str = "\
from typing import Any, Literal, NotRequired, TypedDict, overload

input: Any
results: Any
";

const FUNCTIONS: &str = "
def tool_parallel(calls: Any) -> list[ToolResult]: ...
def tool_search(query: str, limit: int = 5) -> list[dict[str, Any]]: ...
def tool_evidence(invocation_id: str) -> dict[str, Any]: ...
def store(key: str, value: Any) -> None: ...
def load(key: str) -> Any: ...
def wait_for(name: str, timeout: float | None = None) -> Any: ...
";

pub const OF_BRIDGE: &str = "\
from typing import Any
def tool_call(name: str, arguments: Any = None) -> dict[str, Any]: ...
def tool_parallel(calls: Any) -> list[dict[str, Any]]: ...
def tool_search(query: str, limit: int = 5) -> list[dict[str, Any]]: ...
def tool_evidence(invocation_id: str) -> dict[str, Any]: ...
";

/// The admitted servers are started, to ask for their schemas.
pub fn stubs(tools: &Toolbox) -> Result<String> {
    let mut writer = Writer { text: PRELUDE.to_owned(), classes: 0, names_classes: true };
    for details in tools::names().iter().filter_map(|tool| tools::built_in(&tool.name)?.spec.details.as_ref()) {
        writer.type_of(details, 0);
    }
    writer.names_classes = false;
    writer.result("ToolResult", "Any", "Any");
    let mut overloads = Vec::new();
    for spec in tools.offered().into_iter().filter(|spec| spec.name != "mcp_call") {
        let arguments = writer.type_of(&spec.schema.json, 0);
        let result = match spec.details.as_ref().and_then(|details| details["title"].as_str()) {
            Some(class) => writer.result(&class.replace("Details", "Result"), class, "Any"),
            None => "ToolResult".to_owned(),
        };
        overloads.push((to_json(&spec.name), format!("{arguments} = ..."), result));
    }
    for server in tools.admitted_servers() {
        let catalog = tools.remote_catalog(server, Kind::Tool, &Watch::default())?;
        let listed = tools.harness.mcp_grants.iter().filter(|grant| grant.server == server.id && grant.tool != "*");
        let mut names: Vec<_> = listed.map(|grant| &grant.tool).collect();
        names.extend(catalog.keys().filter(|name| !names.contains(name)).collect::<Vec<_>>());
        for name in names.into_iter().filter(|name| tools.admits_remote(&server.id, name)) {
            let remote = catalog.get(name);
            let call = json!({
                "type": "object", "required": ["server", "tool"], "additionalProperties": false,
                "properties": {
                    "server": { "const": server.id }, "tool": { "const": name }, "kind": { "type": "string" },
                    "arguments": remote.map_or(&Value::Null, |remote| &remote.schema.json),
                },
            });
            let arguments = writer.type_of(&call, 0);
            let structured = writer.type_of(remote.map_or(&Value::Null, |remote| &remote.output_schema), 0);
            let result = writer.result(&format!("RemoteResult{}", writer.classes), "Any", &structured);
            overloads.push(("\"mcp_call\", \"mcp_execute\"".to_owned(), arguments, result));
        }
    }
    let decorator = if overloads.len() > 1 { "@overload\n" } else { "" };
    for (names, arguments, result) in overloads {
        writer.text +=
            &format!("\n{decorator}def tool_call(name: Literal[{names}], arguments: {arguments}) -> {result}: ...");
    }
    Ok(writer.text + FUNCTIONS)
}

struct Writer {
    text: String,
    classes: usize,
    /// Only the titles in our own schemas are fit to be names in Python.
    names_classes: bool,
}

impl Writer {
    fn result(&mut self, name: &str, details: &str, structured: &str) -> String {
        self.text += &format!(
            "\nclass {name}(TypedDict):\n    success: bool\n    output: str\n    details: {details}\n    structured_content: {structured}\n    \
             error: Any\n    error_type: NotRequired[str]\n    invocation_id: str\n    output_truncated: bool\n    details_omitted: bool\n    \
             images_omitted: int\n    usage: Any\n"
        );
        name.to_owned()
    }

    /// What a schema does not state plainly is `Any`, so that it raises no false alarm.
    fn type_of(&mut self, schema: &Value, depth: usize) -> String {
        if let Some(constant) = schema["const"].as_str() {
            return format!("Literal[{}]", to_json(&constant));
        }
        let properties = schema["properties"].as_object().filter(|properties| !properties.is_empty() && depth < 8);
        match (schema["type"].as_str().unwrap_or_default(), properties) {
            ("string", _) => "str".into(),
            ("integer", _) => "int".into(),
            ("number", _) => "float".into(),
            ("boolean", _) => "bool".into(),
            ("array", _) if depth < 8 => format!("list[{}]", self.type_of(&schema["items"], depth + 1)),
            ("object", Some(properties))
                if let Some(class) = schema["title"].as_str()
                    && self.names_classes =>
            {
                let field =
                    |(name, inner): (&String, &Value)| format!("    {name}: {}\n", self.type_of(inner, depth + 1));
                let fields: String = properties.iter().map(field).collect();
                self.text += &format!("\nclass {class}(TypedDict):\n{fields}");
                class.to_owned()
            }
            ("object", Some(properties)) if schema.get("additionalProperties").is_none_or(|more| *more == false) => {
                let is_required = |name: &str| {
                    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
                };
                let field = |(name, inner): (&String, &Value)| match self.type_of(inner, depth + 1) {
                    kind if is_required(name) => format!("{}: {kind}", to_json(name)),
                    kind => format!("{}: NotRequired[{kind}]", to_json(name)),
                };
                let fields = properties.iter().map(field).collect::<Vec<_>>().join(", ");
                self.classes += 1;
                let name = format!("Fields{}", self.classes);
                self.text += &format!("\n{name} = TypedDict(\"{name}\", {{{fields}}})\n");
                name
            }
            _ => "Any".into(),
        }
    }
}
