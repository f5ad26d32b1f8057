use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{OneOrder, reconcile_many};
use crate::{
    agent::Report,
    cli::{Context, Exit, arguments},
    domain::{
        CallId, Code, Error, Payload, Result, TaskId,
        call::{CallKind, Request},
        limits::{Limits, Preset},
        order::{Author, Order},
        remedy::Shape,
        task::parse_task_id,
        text::{self, shell_word},
        tool_result::ToolResult,
    },
    os::files,
    store::{Reconciliation, Store},
    worker,
    workspace::Workspace,
};

const LARGEST_RESULT: usize = 8 << 20;

/// Say what became of a call whose outcome is unknown
#[derive(Args)]
#[command(group = ArgGroup::new("outcome").required(true).multiple(true))]
pub struct Reconcile {
    #[command(flatten)]
    order: OneOrder,
    /// The task
    #[arg(value_parser = parse_task_id, required_unless_present_any = ["all_open", "results"])]
    task_id: Option<TaskId>,
    /// The call, as `work invocations --open` shows it
    #[arg(required_unless_present_any = ["all_open", "results"])]
    invocation_id: Option<CallId>,
    /// Who found out
    #[arg(long, value_parser = arguments::not_blank, required_unless_present_any = ["all_open", "results"])]
    actor: Option<String>,
    /// How they know
    #[arg(long, value_parser = arguments::not_blank, required_unless_present_any = ["all_open", "results"])]
    reason: Option<String>,
    /// With --allow-retry: every open call that --results does not name
    #[arg(long, requires = "allow_retry", conflicts_with_all = ["task_id", "output", "result"])]
    all_open: bool,
    /// Many calls, all or none: a JSON line each, with `invocation_id`, and `output`, `value` or `allow_retry`
    #[arg(long, value_name = "FILE|-", group = "outcome", conflicts_with_all = ["task_id", "output", "result"])]
    results: Option<PathBuf>,
    /// It happened, and returned this: a tool's text or JSON, a command's output, or a reply's body
    #[arg(long, value_name = "TEXT", group = "outcome", conflicts_with = "result", allow_hyphen_values = true)]
    output: Option<String>,
    /// Take --output as plain text, although the program reads structured content
    #[arg(long, requires = "output")]
    as_text: bool,
    /// It happened, with this result: {"value": {"success": true, "output": "..."}}
    #[arg(long, value_name = "FILE|-", group = "outcome")]
    result: Option<PathBuf>,
    /// It did not happen, so it may be sent once more
    #[arg(long, group = "outcome")]
    allow_retry: bool,
    /// The workspace that goes with the result, as `work fingerprint` prints it
    #[arg(long, value_name = "HASH")]
    workspace: Option<String>,
}

impl Reconcile {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        worker::recover(&store, &id)?;
        let author = &Author {
            actor: self.actor.clone().unwrap_or_else(|| "human".into()),
            reason: self.reason.clone().unwrap_or_else(|| "no reason given".into()),
        };
        let Some((task_id, invocation_id)) = self.task_id.as_ref().zip(self.invocation_id.as_ref()) else {
            if self.allow_retry && !self.all_open {
                return Err(Error::new(Code::Usage, "--allow-retry names no call")
                    .hint("Add --all-open, or name a task and a call."));
            }
            return reconcile_many::run(context, &store, &id, author, self.results.as_deref(), self.all_open);
        };
        let repo = store.order(&id)?.repository;
        let calls = store.unsettled_calls(&id)?;
        let call = calls.iter().find(|call| call.place.task_id == *task_id && call.id == *invocation_id);
        let kind = call.map(|call| call.request.kind);
        let value = self.result.as_ref().map(|file| arguments::json_file(file, LARGEST_RESULT)).transpose()?;
        let result =
            call.map(|call| verified_result(&call.request, value, self.output.as_deref())).transpose()?.flatten();
        let is_plain_text =
            self.output.as_ref().is_some_and(|text| serde_json::from_str::<Map<String, Value>>(text).is_err());
        if is_plain_text && !self.as_text && call.is_some_and(|call| call.request.shape == Shape::Json) {
            let message = "this program reads structured content, and --output is not a JSON object";
            return Err(Error::new(Code::InvalidInput, message)
                .hint("Nothing was recorded. Pass the object that the tool would have returned, or add --as-text."));
        }
        let own_files = arguments::own_files(&repo, &self.result);
        let workspace = self.verified_workspace(&store, &repo, &own_files)?;
        if result.is_some() && kind == Some(CallKind::Envelope) && workspace.is_none() {
            return Err(Error::new(Code::Usage, "the result of a whole task also needs --workspace")
                .hint(format!("Look at the repository, then add: --workspace \"$(sq work fingerprint {id})\"")));
        }
        let own_file = own_files.first().map(String::as_str);
        store.reconcile(
            &id,
            &[Reconciliation {
                task_id,
                invocation_id,
                author,
                result: result.as_ref(),
                workspace: workspace.as_deref(),
                own_file,
            }],
        )?;
        let next = context.pasteable(&way_on(&store.order(&id)?));
        let status = if result.is_some() { "completed" } else { "retry" };
        let report = json!({ "status": status, "work_order_id": id, "task_id": task_id, "invocation_id": invocation_id, "hint": next });
        context.show(&report, || format!("Recorded reconciliation for {invocation_id}. {next}"))
    }

    /// The operator may have taken the fingerprint before or after writing the result's file.
    fn verified_workspace(&self, store: &Store, repo: &Path, own_files: &[String]) -> Result<Option<String>> {
        let Some(claimed) = self.workspace.as_deref().filter(|_| repo.is_dir()) else {
            return Ok(self.workspace.clone());
        };
        let current = fingerprint(repo, store.location().files(), &[])?;
        if claimed == current || claimed == fingerprint(repo, store.location().files(), own_files)? {
            return Ok(Some(current));
        }
        Err(Error::new(Code::Drift, "--workspace is not the fingerprint of the workspace as it is now").hint(format!(
            "Nothing was recorded. Look again, then take it with: sq work fingerprint --repo {}",
            shell_word(&repo.display().to_string())
        )))
    }
}

/// The result as the journal keeps it, once it is known to have the shape that this kind of call returns.
pub(super) fn verified_result(
    request: &Request,
    saved: Option<Value>,
    output: Option<&str>,
) -> Result<Option<Payload>> {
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

/// Print the workspace's fingerprint, for `reconcile --workspace`
#[derive(Args)]
pub struct Fingerprint {
    /// Take the repository from this order
    #[arg(value_name = "WORK_ID", conflicts_with = "repo")]
    order: Option<String>,
    /// The repository [default: the git root, or else the current folder]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
}

impl Fingerprint {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let repo = match (self.order, self.repo) {
            (Some(id), _) => OneOrder { id }.open(context).and_then(|(store, id)| store.order(&id))?.repository,
            (_, repo) => repo.map_or_else(files::project_root, Ok)?,
        };
        let workspace = fingerprint(&repo, context.location()?.files(), &[])?;
        context.show(&json!({ "repository": repo, "workspace": workspace }), || workspace.clone())
    }
}
