use clap::Args;

use super::OneOrder;
use crate::{
    cli::{
        Context, Exit, arguments,
        output::{one_line, table},
    },
    domain::{Result, TaskId, order::Artifact, task::parse_task_id},
};

/// List an order's artifacts
#[derive(Args)]
pub struct Artifacts {
    #[command(flatten)]
    order: OneOrder,
}

impl Artifacts {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let artifacts = store.snapshot(&id)?.artifacts;
        let row = |artifact: &Artifact| {
            let Artifact { artifact_id, kind, task_id, path, content, .. } = artifact.clone();
            [
                artifact_id,
                kind,
                task_id.as_deref().unwrap_or("").to_owned(),
                if path.is_empty() { one_line(&content, 60) } else { path },
            ]
        };
        context.show(&artifacts, || {
            table(["ID", "KIND", "TASK", "PATH OR CONTENT"], artifacts.iter().map(row), "No artifacts.")
        })
    }
}

/// Attach a note, or a reference to a file, to an order
#[derive(Args)]
pub struct ArtifactAdd {
    #[command(flatten)]
    order: OneOrder,
    /// Any word
    #[arg(long, value_parser = arguments::not_blank)]
    kind: String,
    /// The task that it belongs to
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
    /// Where the thing is; it is not read
    #[arg(long)]
    path: Option<String>,
    /// The text itself
    #[arg(long)]
    content: Option<String>,
    /// The thing's digest
    #[arg(long)]
    digest: Option<String>,
    /// Who attaches it
    #[arg(long, default_value = "human")]
    actor: String,
}

impl ArtifactAdd {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let [path, content, digest] = [self.path, self.content, self.digest].map(Option::unwrap_or_default);
        let artifact = store.add_artifact(
            &id,
            &Artifact { kind: self.kind, task_id: self.task, path, content, digest, ..Artifact::default() },
            &self.actor,
        )?;
        context.show(&artifact, || format!("Added {} to {id}.", artifact.artifact_id))
    }
}
