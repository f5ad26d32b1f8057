//! Recording what a person has found out about a call whose outcome was unknown.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{
    agent::Report,
    domain::{
        CallId, Code, Error, OrderId, Payload, Result, TaskId,
        call::{CallKind, Request},
        limits::{Limits, Preset},
        order::{Author, Order},
        remedy::Shape,
        text::{self, shell_word},
        tool_result::ToolResult,
    },
    store::{Reconciliation, Store},
    views::Hints,
    workspace::Workspace,
};

/// With neither `saved` nor `output`, the call did not happen.
pub struct Finding<'a> {
    pub task_id: &'a TaskId,
    pub invocation_id: &'a CallId,
    pub author: &'a Author,
    /// The whole result, as `work invocations` shows one.
    pub saved: Option<Value>,
    pub output: Option<&'a str>,
    /// `output` is meant as plain text, even for a program that reads structured content.
    pub is_text: bool,
    pub workspace: Option<&'a str>,
    /// The result's file, if it lies in the repository.
    pub own_files: &'a [String],
}

#[derive(Serialize, JsonSchema)]
pub struct Settled {
    /// `completed` or `retry`.
    status: &'static str,
    work_order_id: OrderId,
    task_id: TaskId,
    invocation_id: CallId,
    pub hint: String,
}

pub fn settle(hints: &Hints, store: &Store, id: &OrderId, finding: Finding) -> Result<Settled> {
    let Finding { task_id, invocation_id, author, saved, output, is_text, workspace, own_files } = finding;
    let calls = store.unsettled_calls(id)?;
    let call = calls.iter().find(|call| call.place.task_id == *task_id && call.id == *invocation_id);
    let result = call.map(|call| verified_result(&call.request, saved, output)).transpose()?.flatten();
    let is_plain_text = output.is_some_and(|text| serde_json::from_str::<Map<String, Value>>(text).is_err());
    if is_plain_text && !is_text && call.is_some_and(|call| call.request.shape == Shape::Json) {
        let message = "this program reads structured content, and --output is not a JSON object";
        return Err(Error::new(Code::InvalidInput, message)
            .hint("Nothing was recorded. Pass the object that the tool would have returned, or add --as-text."));
    }
    let repo = store.order(id)?.repository;
    let workspace = workspace.map(|claimed| verified_workspace(store, &repo, claimed, own_files)).transpose()?;
    if result.is_some() && workspace.is_none() && call.is_some_and(|call| call.request.kind == CallKind::Envelope) {
        return Err(Error::new(Code::Usage, "the result of a whole task also needs --workspace")
            .hint(format!("Look at the repository, then add: --workspace \"$(sq work fingerprint {id})\"")));
    }
    let reconciliation = Reconciliation {
        task_id,
        invocation_id,
        author,
        result: result.as_ref(),
        workspace: workspace.as_deref(),
        own_file: own_files.first().map(String::as_str),
    };
    store.reconcile(id, &[reconciliation])?;
    Ok(Settled {
        status: if result.is_some() { "completed" } else { "retry" },
        work_order_id: id.clone(),
        task_id: task_id.clone(),
        invocation_id: invocation_id.clone(),
        hint: hints.pasteable(&way_on(&store.order(id)?)),
    })
}

/// The operator may have taken the fingerprint before or after writing the result's file.
fn verified_workspace(store: &Store, repo: &Path, claimed: &str, own_files: &[String]) -> Result<String> {
    if !repo.is_dir() {
        return Ok(claimed.into());
    }
    let current = fingerprint(repo, store.location().files(), &[])?;
    if claimed == current || claimed == fingerprint(repo, store.location().files(), own_files)? {
        return Ok(current);
    }
    Err(Error::new(Code::Drift, "--workspace is not the fingerprint of the workspace as it is now").hint(format!(
        "Nothing was recorded. Look again, then take it with: sq work fingerprint --repo {}",
        shell_word(&repo.display().to_string())
    )))
}

/// The result as the journal keeps it, once it is known to have the shape that this kind of call returns.
pub fn verified_result(request: &Request, saved: Option<Value>, output: Option<&str>) -> Result<Option<Payload>> {
    if output.is_some_and(|text| Shape::ALL.iter().any(|shape| shape.example() == text)) {
        return Err(Error::new(
            Code::InvalidInput,
            "that output is the hint's example, which the program would take for real",
        )
        .hint(
            "Nothing was recorded. Put what the call gave in its place, or pass --output '' if that does not matter.",
        ));
    }
    let kind = request.kind;
    let mut saved = match (saved, output) {
        (Some(saved), _) => saved,
        (_, Some(text)) if kind == CallKind::Tool => json!({ "value": as_returned(request, text) }),
        (_, Some(text)) => json!({ "content": text }),
        _ => return Ok(None),
    };
    let is_wrapped = saved.as_object().is_some_and(|fields| fields.len() == 1 && fields.contains_key("value"));
    let inner = if is_wrapped { saved["value"].take() } else { saved };
    let (checked, example) = match kind {
        CallKind::Envelope => (in_shape::<Report>(inner), r#"{"content": "the model's last words"}"#),
        CallKind::Model => (in_shape::<crate::llm::Reply>(inner), r#"{"value": {"content": "the model's reply"}}"#),
        _ if is_wrapped => {
            (in_shape::<ToolResult>(as_tool_result(inner)), r#"{"value": {"success": true, "output": "..."}}"#)
        }
        _ => (Err("it must have the one key `value`".into()), r#"{"value": {"success": true, "output": "..."}}"#),
    };
    let invalid = |problem| Error::new(Code::InvalidInput, format!("the result has the wrong shape: {problem}"));
    checked.map(Some).map_err(|problem| {
        invalid(problem).hint(format!("Nothing was recorded. Write it as {example}, or pass --output TEXT."))
    })
}

/// The result of a tool call that succeeded with this text. The module `sq` takes it as a command's output, a reply's
/// body or a model's answer, and a JSON object is also an MCP tool's structured content.
fn as_returned(request: &Request, text: &str) -> ToolResult {
    let result = ToolResult::text(text);
    match serde_json::from_str(text) {
        Ok(Value::Object(content)) if request.tool == "mcp_call" => {
            result.with_details(json!({ "structured_content": content }))
        }
        _ => result,
    }
}

/// Accepts a result as a program saw it too, with the fields that are added on the way there.
fn as_tool_result(mut given: Value) -> Value {
    if let Some(fields) = given.as_object_mut() {
        fields.shift_remove("invocation_id");
        if let Some(structured) = fields.shift_remove("structured_content").filter(|structured| !structured.is_null()) {
            text::merge(&mut given, json!({ "details": { "structured_content": structured } }));
        }
    }
    given
}

fn in_shape<T: DeserializeOwned + serde::Serialize>(given: Value) -> Result<Payload, String> {
    if !given.is_object() {
        return Err("expected an object".into());
    }
    serde_path_to_error::deserialize::<_, T>(given).map(|typed| Payload::of(&typed)).map_err(|cause| cause.to_string())
}

/// What to do once an order's calls are settled.
pub fn way_on(order: &Order) -> String {
    let id = &order.id;
    match order.status.is_terminal() {
        true if order.is_evaluation() => "Run its evaluation again.".into(),
        true => format!("The order stays {}. A program can go on in a fork: sq work fork {id}", order.status),
        false if order.is_standalone || order.is_evaluation() => {
            format!("Run the same command again, or: sq work resume {id}")
        }
        false => format!("Let it go on: sq work resume {id}"),
    }
}

pub fn fingerprint(repo: &Path, hidden: Vec<PathBuf>, own_files: &[String]) -> Result<String> {
    Ok(Workspace::open(repo, hidden)?.manifest(&Limits::preset(Preset::Large), &mut own_files.to_vec())?.fingerprint())
}
