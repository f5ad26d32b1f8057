use std::process::{Command, Stdio};

use clap::Args;

use crate::{
    cli::{Context, Exit, arguments::Setting, output},
    config::servers::Server,
    domain::{Code, Error, Result, text},
    mcp::auth::{self, Account, AccountStatus},
    os,
};

#[derive(Args)]
pub struct Named {
    /// The server's id
    server: String,
    #[command(flatten)]
    setting: Setting,
}

impl Named {
    fn find(&self, context: &Context) -> Result<Server> {
        let servers = &self.setting.toolbox(context)?.harness.servers;
        servers.get(&self.server).cloned().ok_or_else(|| {
            Error::new(
                Code::NotFound,
                text::unknown("MCP server", &self.server, &servers.keys().map(String::as_str).collect::<Vec<_>>()),
            )
            .hint("If a harness declares it, name that with --harness.")
        })
    }
}

fn done(context: &Context, server: &Server, what: &str) -> Result<Exit> {
    context.show(&Account::of(server)?.status()?, || format!("{what} {}.", server.id))
}

/// Log in to a remote server with OAuth
#[derive(Args)]
pub struct Login {
    #[command(flatten)]
    named: Named,
    /// A scope to ask for, on top of those already granted
    #[arg(long, num_args = 1.., value_delimiter = ' ')]
    scope: Vec<String>,
    /// Only print the address to visit
    #[arg(long)]
    no_browser: bool,
}

impl Login {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let server = self.named.find(context)?;
        let visit = |url: &str| {
            output::note(&format!("To log in to {}, visit:\n{url}", server.id));
            // The address comes from the server, and an opener would start a program for any other scheme.
            if !self.no_browser && (url.starts_with("https://") || url.starts_with("http://")) {
                let opener =
                    os::env("BROWSER").unwrap_or(if cfg!(target_os = "macos") { "open" } else { "xdg-open" }.into());
                let _ = Command::new(opener)
                    .arg(url)
                    .stdin(Stdio::null())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn();
            }
        };
        auth::log_in(&server, &auth::Login { scopes: &self.scope, visit: &visit })?;
        done(context, &server, "Logged in to")
    }
}

/// Forget a server's credentials
#[derive(Args)]
pub struct Logout {
    #[command(flatten)]
    named: Named,
}

impl Logout {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let server = self.named.find(context)?;
        let was_logged_in = os::runtime().block_on(Account::of(&server)?.log_out())?;
        done(context, &server, if was_logged_in { "Logged out of" } else { "There was no login for" })
    }
}

/// Give a server the credentials that were stored for its URL alone
#[derive(Args)]
pub struct Adopt {
    #[command(flatten)]
    named: Named,
}

impl Adopt {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let server = self.named.find(context)?;
        os::runtime().block_on(Account::of(&server)?.adopt())?;
        done(context, &server, "Adopted the credentials for")
    }
}

/// Show which remote servers have a login; nothing is sent
#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    setting: Setting,
}

impl Status {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let harness = self.setting.toolbox(context)?.harness;
        let remote = harness.servers.values().filter(|server| server.url.is_some());
        let accounts = remote.map(|server| Account::of(server)?.status()).collect::<Result<Vec<_>>>()?;
        let rows = accounts.iter().map(|account: &AccountStatus| {
            let expiry = account.expires_at.clone().unwrap_or_default();
            [account.server.clone(), account.status.into(), account.scopes.join(" "), expiry, account.url.clone()]
        });
        context.show(&accounts, || {
            output::table(["SERVER", "STATUS", "SCOPES", "EXPIRES", "URL"], rows, "No remote MCP servers.")
        })
    }
}
