use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs},
    time::Duration,
};

use clap::Args;
use serde_json::json;
use url::Url;

use super::{Context, Exit, work::Duty};
use crate::{
    domain::{Code, Error, Result},
    os::{self, secrets, signals},
    store::Store,
    telemetry,
    web::{self, Address, Server},
};

/// Serve the console, the API, webhooks and metrics, and be a worker
#[derive(Args)]
#[command(mut_arg("concurrency", |concurrency| concurrency.default_value("4")))]
pub struct Serve {
    /// An address and a port, or a port on this machine alone
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878", value_parser = socket)]
    listen: SocketAddr,
    /// Where people reach it, if that is a proxy: https://sq.example.com
    #[arg(long, value_parser = site)]
    url: Option<Url>,
    /// Another name that it answers to, besides localhost and that of --url
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Leave all work to other workers
    #[arg(long, conflicts_with = "notify")]
    no_worker: bool,
    #[command(flatten, next_help_heading = "Its worker")]
    duty: Duty,
}

fn socket(typed: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = typed.parse() {
        return Ok(SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    }
    let first = typed.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    first.ok_or("expected an address and a port, such as 127.0.0.1:7878".into())
}

fn site(typed: &str) -> Result<Url, String> {
    let is_root = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && *url.as_str() == url.origin().ascii_serialization() + "/"
    };
    typed.parse().ok().filter(is_root).ok_or("expected http or https, a host, and no path".into())
}

impl Serve {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.duty.prepare();
        let unusable = |cause| {
            Error::new(Code::Io, format!("cannot listen on {}: {cause}", self.listen))
                .hint("If another server has that port, choose one with --listen, as in: --listen 7879")
        };
        let listener = TcpListener::bind(self.listen).map_err(unusable)?;
        let mut own = listener.local_addr().map_err(unusable)?;
        if !own.ip().is_loopback() && self.url.as_ref().is_none_or(|url| url.scheme() != "https") {
            tracing::warn!(
                "tokens will cross the network in the clear. Put a proxy with TLS in front, and name it with --url"
            );
        }
        if own.ip().is_unspecified() {
            own.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let url = self.url.clone().map_or_else(|| site(&format!("http://{own}")), Ok);
        let url = url.map_err(|problem| Error::new(Code::Usage, problem).hint("Name its address with --url."))?;
        let runner = context.runner(Default::default())?;
        look_up_secrets(&runner.store)?;
        let link = web::first_link(&runner.store, &url, &os::env("USER").unwrap_or("admin".into()))?;
        let hosts = self.allow_host.iter().map(|host| host.to_ascii_lowercase()).collect();
        let _serving =
            Server::new(runner, context.hints.clone(), Address { url: url.clone(), hosts }).start(listener)?;
        context.show(&json!({ "status": "serving", "listen": own, "url": url.as_str(), "login_url": link }), || {
            match &link {
                Some(link) => format!("Serving {url}\nThis link logs you in, once and within the hour:\n  {link}"),
                None => context.pasteable(&format!(
                    "Serving {url}\nFor a token to log in with: sq token add NAME --role operator"
                )),
            }
        })?;
        if !self.no_worker {
            return self.duty.work(context, None, false).map(|_| Exit::Success);
        }
        let location = context.location()?;
        std::thread::scope(|scope| {
            let _exporting = telemetry::export_beside(scope, &location);
            while signals::received() == 0 {
                std::thread::sleep(Duration::from_millis(50));
            }
        });
        Ok(Exit::Success)
    }
}

fn look_up_secrets(store: &Store) -> Result<()> {
    for webhook in store.webhooks()? {
        match os::env(&webhook.secret) {
            Some(secret) => secrets::register(&secret),
            None => tracing::warn!(
                "{} is not set, so the webhook `{}` refuses every delivery",
                webhook.secret,
                webhook.name
            ),
        }
    }
    Ok(())
}
