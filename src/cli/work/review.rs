use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::{OneOrder, delivery::Located, views};
use crate::{
    cli::{
        Context, Exit,
        arguments::{self, Signature},
    },
    delivery::checks::CheckResult,
    domain::{Result, status::OrderStatus},
    ops::review::{self, Seen},
};

/// Run an order's acceptance tests; exit 2 if one fails
#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    order: Located,
    /// For each command
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = arguments::seconds)]
    timeout: f64,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        let id = &order.id;
        let results = review::check(&store, &context.extensions, &order, &repo, Duration::from_secs_f64(self.timeout))?;
        let snapshot = store.snapshot(id)?;
        context.show(&json!({ "work_order": views::order(context, &snapshot), "results": results }), || {
            format!(
                "{}WorkOrder status: {}",
                results.iter().map(CheckResult::describe).collect::<String>(),
                snapshot.order.status
            )
        })?;
        Ok(if results.iter().any(CheckResult::has_failed) { Exit::Refused } else { Exit::Success })
    }
}

/// Accept an order whose tasks have succeeded, and whose acceptance tests have passed; a patch can then be merged
#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    order: Located,
    #[command(flatten)]
    signature: Signature,
    /// Refuse unless the patch has this SHA-256
    #[arg(long, value_name = "DIGEST")]
    candidate_digest: Option<String>,
    /// Refuse unless this is the candidate that `prepare` last made
    #[arg(long, value_name = "ARTIFACT_ID")]
    candidate_id: Option<String>,
}

impl Approve {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        let seen = Seen { digest: self.candidate_digest, artifact_id: self.candidate_id };
        review::approve(&store, &order, &repo, &self.signature.author(), &seen)?;
        super::show_order(context, &store, &order.id)
    }
}

/// Have the implementer do another round, with your comment
#[derive(Args)]
pub struct SendBack {
    #[command(flatten)]
    order: Located,
    /// What should change; the latest objections and failed tests go with it
    #[arg(long, alias = "reason", value_name = "TEXT", value_parser = arguments::not_blank)]
    comment: String,
    /// Who sends it back
    #[arg(long, default_value = "human")]
    actor: String,
}

impl SendBack {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, order, repo) = self.order.open(context)?;
        review::send_back(&store, &order, &repo, &self.comment, &self.actor)?;
        super::show_order(context, &store, &order.id)
    }
}

/// End an order as rejected
#[derive(Args)]
pub struct Reject {
    #[command(flatten)]
    order: OneOrder,
    #[command(flatten)]
    signature: Signature,
}

impl Reject {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        store.decide(&id, OrderStatus::Rejected, &self.signature.author())?;
        super::show_order(context, &store, &id)
    }
}
