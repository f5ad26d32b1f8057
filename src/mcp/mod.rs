//! The MCP client: connections that start when they are first needed, and calls that are never sent twice.

pub mod auth;
mod catalog;
mod connection;
mod failure;
mod http;
mod results;
mod stdio;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use serde_json::{Map, Value};

pub use self::catalog::{Capability, Catalog, Kind};
use self::{connection::Connection, failure::Failure};
use crate::{
    config::servers::Server,
    domain::{
        Code, Error, Remedy, Result,
        call::Dispatched,
        text,
        tool_result::{ToolErrorKind, ToolResult},
    },
    os::{self, secrets, signals, stop::Watch},
};

type Slot = Arc<tokio::sync::Mutex<Option<Connection>>>;

/// One worker's connections, by declaration: two harnesses may mean different servers by one id.
#[derive(Default)]
pub struct Manager {
    slots: Mutex<HashMap<String, Slot>>,
}

pub struct Request<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub arguments: &'a Map<String, Value>,
    /// The same on every retry, so that a server can deduplicate.
    pub idempotency_key: &'a str,
}

impl Manager {
    pub fn connect_in_background(&self, server: &Server) {
        let (slot, server) = (self.slot(server), server.clone());
        // A failure is reported to whoever first needs the server.
        os::runtime().spawn(async move { connected(&mut *slot.lock().await, &server).await.is_ok() });
    }

    /// What the server offers now. The listing is fetched again if it has changed, or lacks `wanted`.
    pub fn catalog(&self, server: &Server, kind: Kind, wanted: Option<&str>, watch: &Watch) -> Result<Arc<Catalog>> {
        let slot = self.slot(server);
        let list = async {
            let mut slot = slot.lock().await;
            let mut listed = connected(&mut slot, server).await?.catalog(kind, wanted).await;
            // An idle connection may have gone stale, and listing has no effect.
            if matches!(listed, Err(Failure::Unsent(_) | Failure::Lost(_))) {
                *slot = None;
                listed = connected(&mut slot, server).await?.catalog(kind, wanted).await;
            }
            listed.map_err(|failure| match failure {
                Failure::Unsent(error) => error,
                Failure::Refused(cause) | Failure::Lost(cause) => {
                    unavailable(server, &format!("cannot list its {kind}s: {cause}"))
                }
            })
        };
        unless_stopped(list, watch).unwrap_or_else(|| Err(signals::interrupted()))
    }

    pub fn call(&self, server: &Server, request: &Request, watch: &Watch) -> Dispatched<ToolResult> {
        let slot = self.slot(server);
        os::runtime().block_on(async {
            let mut slot = slot.lock().await;
            let reply = match connected(&mut slot, server).await {
                Ok(connection) => connection.call(request, watch).await,
                Err(error) => return Dispatched::Unsent(error),
            };
            match reply {
                Ok(reply) => Dispatched::Answered(results::convert(server, request, reply)),
                Err(Failure::Refused(message)) => {
                    Dispatched::Answered(ToolResult::failure(ToolErrorKind::Failed, message))
                }
                Err(Failure::Unsent(error)) => {
                    *slot = None;
                    Dispatched::Unsent(error)
                }
                Err(Failure::Lost(cause)) => {
                    // Ending the server keeps it from landing the effect after an operator has looked.
                    *slot = None;
                    Dispatched::Unknown(cause)
                }
            }
        })
    }

    fn slot(&self, server: &Server) -> Slot {
        os::lock(&self.slots).entry(text::to_json(server)).or_default().clone()
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        let slots = std::mem::take(&mut *os::lock(&self.slots));
        let connections: Vec<_> = slots.into_values().filter_map(|slot| slot.try_lock().ok()?.take()).collect();
        if !connections.is_empty() {
            os::runtime().block_on(futures_util::future::join_all(connections.into_iter().map(Connection::close)));
        }
    }
}

async fn connected<'a>(slot: &'a mut Option<Connection>, server: &Server) -> Result<&'a mut Connection> {
    Ok(match slot.take().filter(Connection::is_open) {
        Some(connection) => slot.insert(connection),
        None => slot.insert(Connection::open(server).await?),
    })
}

fn unless_stopped<T>(work: impl Future<Output = T>, watch: &Watch) -> Option<T> {
    os::runtime().block_on(async {
        tokio::select! {
            biased;
            outcome = work => Some(outcome),
            () = watch.fired() => None,
        }
    })
}

fn unavailable(server: &Server, problem: &str) -> Error {
    let message = format!("the MCP server `{}` ({}) {problem}", server.id, server.target());
    Error::new(Code::ToolUnavailable, secrets::redact(&message)).remedy(Remedy::FixServer)
}
