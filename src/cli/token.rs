use clap::Args;
use serde_json::json;

use super::{
    Context, Exit, arguments,
    output::{self, table},
};
use crate::{
    domain::{
        Result,
        access::{Bearer, Rank},
    },
    views::times,
};

commands! {
    Token { Add(Add), List(List), Remove(Remove) }
}

/// Make a token, and show it once
#[derive(Args)]
pub struct Add {
    /// The actor of all that is done with it
    #[arg(value_parser = arguments::name)]
    name: String,
    /// A viewer changes nothing
    #[arg(long, value_name = "viewer|operator", default_value = "viewer")]
    role: Rank,
}

impl Add {
    fn run(self, context: &Context) -> Result<Exit> {
        let token = context.store()?.add_token(&self.name, self.role, false)?;
        if !context.json {
            output::note(&format!("The token of {}, as {}. It is not shown again:", self.name, self.role));
        }
        context.show(&json!({ "name": self.name, "role": self.role, "token": token }), || token.clone())
    }
}

/// List who has a token
#[derive(Args)]
pub struct List {}

impl List {
    fn run(self, context: &Context) -> Result<Exit> {
        let bearers = context.store()?.bearers()?;
        let view =
            |bearer: &Bearer| json!({ "name": bearer.name, "role": bearer.role, "created_at": bearer.created_at });
        let row = |bearer: &Bearer| [bearer.name.clone(), bearer.role.to_string(), times::moment(bearer.created_at)];
        let views: Vec<_> = bearers.iter().map(view).collect();
        context.show(&views, || table(["NAME", "ROLE", "MADE"], bearers.iter().map(row), "No tokens."))
    }
}

/// Revoke a token at once, with its sessions
#[derive(Args)]
pub struct Remove {
    /// The token's name
    name: String,
}

impl Remove {
    fn run(self, context: &Context) -> Result<Exit> {
        context.store()?.remove_token(&self.name)?;
        context
            .show(&json!({ "status": "removed", "name": self.name }), || format!("Removed the token of {}.", self.name))
    }
}
