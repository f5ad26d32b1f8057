use std::{collections::BTreeSet, time::Duration};

use clap::Args;
use serde_json::json;

use crate::{
    cli::{Context, Exit},
    delivery,
    domain::{Code, Error, Result},
    os::keyring,
    tools::vault,
};

/// Remove finished orders, and return their space
#[derive(Args)]
pub struct Gc {
    /// Only those that ended longer ago than this, such as 30d, 12h or 0s
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Duration,
    /// Also those that succeeded and only await a review, unless they hold a patch
    #[arg(long)]
    unreviewed: bool,
    /// Only list them
    #[arg(long)]
    dry_run: bool,
    /// Also give the space back to the system, which locks the store while it is rewritten
    #[arg(long, conflicts_with = "dry_run")]
    shrink: bool,
}

impl Gc {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let removed = store.collect_garbage(self.older_than.as_secs_f64(), self.unreviewed, self.dry_run)?;
        for order in removed.iter().filter(|order| order.worktrees.is_some() && !self.dry_run) {
            delivery::remove_worktrees(&order.repository, &order.id)?;
        }
        if !self.dry_run {
            let ids: Vec<_> = removed.iter().map(|order| &order.id).collect();
            let repositories: BTreeSet<_> = removed.iter().map(|order| &order.repository).collect();
            repositories.into_iter().for_each(|repository| vault::sweep(repository, &ids));
            keyring::sweep();
        }
        let removed: Vec<_> = removed.into_iter().map(|order| order.id).collect();
        if self.shrink {
            store.shrink()?;
        }
        context.show(&json!({ "dry_run": self.dry_run, "count": removed.len(), "removed": removed }), || {
            match self.dry_run {
                true => format!(
                    "{}Would remove {} WorkOrder(s).",
                    removed.iter().map(|id| format!("{id}\n")).collect::<String>(),
                    removed.len()
                ),
                false => format!("Removed {} WorkOrder(s).", removed.len()),
            }
        })
    }
}

/// Check the store's integrity, its checkpoints' hashes and its invariants
#[derive(Args)]
pub struct Verify {}

impl Verify {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (orders, problems) = context.store()?.verify()?;
        if !problems.is_empty() {
            let error = Error::new(
                Code::StoreRefused,
                format!("the store has {} problem(s):\n  {}", problems.len(), problems.join("\n  ")),
            )
            .hint("Nothing was changed. Restore the store from a backup, or cancel the orders that are named.");
            return Ok(context.fail_with(&error, &json!({ "orders": orders, "problems": problems })));
        }
        context.show(&json!({ "status": "ok", "orders": orders, "problems": [] }), || {
            format!("The store is sound: {orders} WorkOrder(s) checked.")
        })
    }
}
