use std::path::PathBuf;

use clap::{ArgGroup, Args};
use serde_json::json;

use super::{OneOrder, reconcile_many};
use crate::{
    cli::{Context, Exit, arguments},
    domain::{CallId, Code, Error, Result, TaskId, order::Author, task::parse_task_id},
    ops::reconcile::{self, Finding, fingerprint},
    os::files,
    worker,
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
        let finding = Finding {
            task_id,
            invocation_id,
            author,
            saved: self.result.as_ref().map(|file| arguments::json_file(file, LARGEST_RESULT)).transpose()?,
            output: self.output.as_deref(),
            is_text: self.as_text,
            workspace: self.workspace.as_deref(),
            own_files: &arguments::own_files(&store.order(&id)?.repository, &self.result),
        };
        let report = reconcile::settle(context, &store, &id, finding)?;
        context.show(&report, || format!("Recorded reconciliation for {invocation_id}. {}", report.hint))
    }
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
