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
        Code, Error, McpRemedy, Result,
        call::Dispatched,
        text,
        tool_result::{ToolErrorKind, ToolResult},
    },
    os::{self, secrets, signals, stop::Watch},
};

const LARGEST_MESSAGE: usize = 128 << 20;

/// It is locked while its server starts, and not during a call.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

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
        let slot = self.slot(server);
        let server = server.clone();
        // A failure is reported to whoever first needs the server.
        os::runtime().spawn(async move { connected(&slot, &server).await.is_ok() });
    }

    /// What the server offers now. The listing is fetched again if it has changed, or lacks `wanted`.
    pub fn catalog(&self, server: &Server, kind: Kind, wanted: Option<&str>, watch: &Watch) -> Result<Arc<Catalog>> {
        let slot = self.slot(server);
        let list = async {
            let connection = connected(&slot, server).await?;
            let mut listed = connection.catalog(kind, wanted).await;
            // An idle connection may have gone stale, and listing has no effect.
            if matches!(listed, Err(Failure::Unsent(_) | Failure::SessionEnded | Failure::Lost(_))) {
                retire(&slot, connection).await;
                listed = connected(&slot, server).await?.catalog(kind, wanted).await;
            }
            listed.map_err(|failure| match failure {
                Failure::Unsent(error) => error,
                Failure::SessionEnded => keeps_no_session(server),
                Failure::Refused(cause) | Failure::Lost(cause) => {
                    unavailable(server, &format!("cannot list its {kind}s: {cause}"))
                }
            })
        };
        unless_stopped(list, watch).unwrap_or_else(|| Err(signals::interrupted()))
    }

    /// Makes the next `catalog` ask the server. Not every server announces its changes.
    pub fn forget_catalogs(&self, server: &Server) {
        let slot = self.slot(server);
        os::runtime().block_on(async {
            let connection = slot.lock().await.clone();
            if let Some(connection) = connection {
                connection.forget_catalogs().await;
            }
        });
    }

    pub fn call(&self, server: &Server, request: &Request, watch: &Watch) -> Dispatched<ToolResult> {
        let slot = self.slot(server);
        let send = || async {
            let connection = connected(&slot, server).await.map_err(Failure::Unsent)?;
            let reply = connection.call(request, watch).await;
            if !matches!(reply, Ok(_) | Err(Failure::Refused(_))) {
                retire(&slot, connection).await;
            }
            reply
        };
        let reply = os::runtime().block_on(async {
            match send().await {
                Err(Failure::SessionEnded) => send().await,
                reply => reply,
            }
        });
        match reply {
            Ok(reply) => Dispatched::Answered(results::convert(server, request, reply)),
            Err(Failure::Refused(message)) => Dispatched::Answered(ToolResult::failure(ToolErrorKind::Failed, message)),
            Err(Failure::Unsent(error)) => Dispatched::Unsent(error),
            Err(Failure::SessionEnded) => Dispatched::Unsent(keeps_no_session(server)),
            Err(Failure::Lost(cause)) => Dispatched::Unknown(cause),
        }
    }

    fn slot(&self, server: &Server) -> Slot {
        os::lock(&self.slots).entry(text::to_json(server)).or_default().clone()
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        self.close();
    }
}

impl Manager {
    pub fn close(&self) {
        let slots = std::mem::take(&mut *os::lock(&self.slots));
        let connections: Vec<_> =
            slots.into_values().filter_map(|slot| Arc::into_inner(slot.try_lock().ok()?.take()?)).collect();
        if !connections.is_empty() {
            os::runtime().block_on(futures_util::future::join_all(connections.into_iter().map(Connection::close)));
        }
    }
}

async fn connected(slot: &Slot, server: &Server) -> Result<Arc<Connection>> {
    let mut slot = slot.lock().await;
    let connection = match slot.take().filter(|connection| connection.is_open()) {
        Some(connection) => connection,
        None => Connection::open(server).await?.into(),
    };
    Ok(slot.insert(connection).clone())
}

/// Gives a connection no new calls. Its server ends with the last of those in flight, and so before the run blocks:
/// it cannot land an effect after a person has looked.
async fn retire(slot: &Slot, connection: Arc<Connection>) {
    slot.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
    if let Some(connection) = Arc::into_inner(connection) {
        connection.close().await;
    }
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

fn keeps_no_session(server: &Server) -> Error {
    unavailable(server, "has ended the session, and a new one too")
}

fn unavailable(server: &Server, problem: &str) -> Error {
    let message = format!("the MCP server `{}` ({}) {problem}", server.id, server.target());
    Error::new(Code::ToolUnavailable, secrets::redact(&message)).remedy(McpRemedy::FixServer)
}
