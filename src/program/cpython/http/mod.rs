//! A script's HTTP, as calls of `sq.http`. Each of its connections ends in a thread of ours, which speaks for the server.

mod exchange;
mod front;
mod request;
mod tls;
mod upstream;
mod wire;

use std::{
    collections::HashMap,
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    sync::{Arc, atomic::Ordering::SeqCst, mpsc},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use self::{
    exchange::{Details, Exchange},
    front::{Front, Piece, Standing},
    tls::Tls,
    upstream::{Patience, Pool, Route},
    wire::Head,
};
pub use self::{request::Request, upstream::Failure};
use super::{
    inbox::{Event, Post},
    link::Asker,
    messages::{Connect, Trust},
    observed::{self, Observed},
};
use crate::tools::vault::{Content, Vault};
use crate::{
    config::harness::ModelPolicy,
    domain::{
        Error, Result, call,
        grant::{Grant, GrantKind},
        tool_result::ToolResult,
    },
    os,
    program::host::{Host, Place},
    tools::{Masks, Relay, masks::Audience},
};

/// A host that has answered this lately is taken to be there.
const TRUSTED_FOR: Duration = Duration::from_secs(2);
const PROXY_VARIABLES: [&str; 6] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy", "http_proxy", "all_proxy"];

/// What the threads of all connections use.
pub struct Shared {
    post: Post,
    vault: Arc<Vault>,
    masks: Arc<Masks>,
    model_policy: ModelPolicy,
    tls: Tls,
    pool: Pool,
}

pub struct Network {
    shared: Arc<Shared>,
    connections: HashMap<u64, Connection>,
    count: u64,
    /// Why a connection was closed with no reply, until the script has asked.
    failures: HashMap<u64, Failure>,
    answered_at: HashMap<String, Instant>,
    /// For each strand and host.
    tries: HashMap<String, Tries>,
}

#[derive(Default)]
struct Tries {
    /// Requests, and connections that carried none. Whether a request finds a connection in a pool is left to chance.
    count: u64,
    has_unused_connection: bool,
}

struct Connection {
    socket: Arc<UnixStream>,
    host: String,
    pieces: mpsc::Sender<Piece>,
    /// Whoever waits for the server to be tried.
    connecting: Option<Asker>,
    /// How that went is recorded under it.
    key: String,
    sender: Sender,
    exchange: Option<Arc<Exchange>>,
}

/// Who is sending on a connection now.
#[derive(Clone, Default)]
pub struct Sender {
    pub strand: String,
    pub place: Place,
    pub timeout: Option<f64>,
    /// It is a step or a login, whose requests are no calls.
    pub is_free: bool,
}

/// A request that is to be a call.
pub struct Outgoing {
    pub request: call::Request,
    pub place: Place,
    pub relay: Arc<dyn Relay>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Connected {
    Number(u64),
    Failure(Failure),
}

fn duration(seconds: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds?).ok()
}

impl Network {
    pub fn new(host: &Host, vault: Arc<Vault>, post: Post) -> Self {
        let tools = &host.driver.tools;
        let shared = Shared {
            post,
            vault,
            masks: tools.masks.clone(),
            model_policy: tools.harness.model.clone(),
            tls: Tls::default(),
            pool: Pool::default(),
        };
        Self {
            shared: shared.into(),
            connections: HashMap::new(),
            count: 0,
            failures: HashMap::new(),
            answered_at: HashMap::new(),
            tries: HashMap::new(),
        }
    }

    pub fn trust(&self, trust: Trust, asker: Asker) {
        let (authority, token) = self.shared.tls.introduce(trust);
        asker.answer(&json!({ "authority": authority, "token": token }));
    }

    /// A connection that fails must fail here, as it would for the script, so a host that is in doubt is tried first.
    pub fn connect(
        &mut self,
        host: &Host,
        observed: &mut Observed,
        is_replaying: bool,
        (connect, socket, asker): (Connect, UnixStream, Asker),
        strand: String,
    ) -> Result<()> {
        let route = Route { host: connect.host.to_lowercase(), port: connect.port, tunnel: None, tls: None };
        let authority = route.authority();
        let tries = self.tries.entry(format!("{strand} {authority}")).or_default();
        tries.count += u64::from(std::mem::replace(&mut tries.has_unused_connection, true));
        let key = format!("connect {strand} {authority} {}", tries.count);
        let is_there = self.answered_at.get(&authority).is_some_and(|at| at.elapsed() < TRUSTED_FOR);
        let known = match observed.attempt(&key) {
            _ if !host.driver.tools.harness.allow_network => Some(Some(Failure::NotAllowed)),
            None if (is_replaying && !connect.is_login) || is_there => Some(None),
            recorded => recorded,
        };
        let standing = match known {
            None => {
                require_grant(host, &route)?;
                Standing::InDoubt(Patience { timeout: duration(connect.timeout), is_over: Arc::new(|| false) })
            }
            Some(None) => Standing::Good,
            Some(Some(Failure::Tls { .. })) => Standing::Distrusted,
            Some(Some(failure)) => {
                asker.answer(&Connected::Failure(failure));
                return Ok(());
            }
        };
        self.count += 1;
        let number = self.count;
        let connecting = if let Standing::InDoubt(_) = standing {
            Some(asker)
        } else {
            asker.answer(&Connected::Number(number));
            None
        };
        let socket = Arc::new(socket);
        let (pieces, for_front) = mpsc::channel();
        let sender = Sender { strand, place: host.place.clone(), timeout: connect.timeout, is_free: connect.is_login };
        self.connections.insert(
            number,
            Connection { socket: socket.clone(), host: authority, pieces, connecting, key, sender, exchange: None },
        );
        let front = Front { number, route, shared: self.shared.clone(), pieces: for_front, standing };
        std::thread::spawn(move || {
            if let Standing::InDoubt(patience) = &front.standing {
                front.shared.post.send(Event::Probed(number, front.shared.pool.probe(&front.route, patience.clone())));
            }
            front.serve(socket);
        });
        Ok(())
    }

    pub fn probed(&mut self, host: &mut Host, number: u64, failure: Option<Failure>) -> Result<()> {
        let Some(connection) = self.connections.get_mut(&number) else { return Ok(()) };
        let Some(asker) = connection.connecting.take() else {
            // It was an unrecorded request that failed.
            failure.into_iter().for_each(|failure| self.fail(number, failure));
            return Ok(());
        };
        if !connection.sender.is_free {
            observed::note_attempt(host, connection.key.clone(), &failure)?;
        }
        asker.answer(&failure.map_or(Connected::Number(number), Connected::Failure));
        Ok(())
    }

    pub fn distrusted(&self, host: &mut Host, number: u64, failure: Failure) -> Result<()> {
        let Some(connection) = self.connections.get(&number) else { return Ok(()) };
        // The script is shown a self-signed certificate, whatever is wrong with the real one.
        tracing::warn!("{}: {failure}", connection.host);
        observed::note_attempt(host, connection.key.clone(), &Some(failure))
    }

    pub fn place_of(&self, number: u64) -> Place {
        self.connections.get(&number).map(|connection| connection.sender.place.clone()).unwrap_or_default()
    }

    pub fn is_connecting(&self) -> bool {
        self.connections.values().any(|connection| connection.connecting.is_some())
    }

    pub fn sending(&mut self, number: u64, sender: Sender) {
        if let Some(connection) = self.connections.get_mut(&number).filter(|connection| connection.exchange.is_none()) {
            // An event loop may write from a callback, where no line of the script is on the stack.
            let place = if sender.place.line == 0 { connection.sender.place.clone() } else { sender.place };
            connection.sender = Sender { place, ..sender };
        }
    }

    /// `None` for one that is no call, and has been set going.
    pub fn take(&mut self, host: &Host, number: u64, request: Request) -> Result<Option<Outgoing>> {
        let Some(connection) = self.connections.get_mut(&number) else { return Ok(None) };
        let Sender { strand, place, timeout, is_free } = connection.sender.clone();
        let exchange =
            Arc::new(Exchange::new(request, duration(timeout), connection.pieces.clone(), self.shared.clone()));
        if is_free || exchange.request.fetches_a_secret() {
            require_grant(host, &exchange.request.route)?;
            std::thread::spawn(move || exchange.shared.post.send(Event::Probed(number, exchange.make_unrecorded())));
            return Ok(None);
        }
        let tries = self.tries.entry(format!("{strand} {}", connection.host)).or_default();
        *tries = Tries { count: tries.count + 1, has_unused_connection: false };
        connection.exchange = Some(exchange.clone());
        let identity = Some(exchange.request.identity.clone());
        let request = call::Request {
            identity,
            strand,
            ..host.tool_request("sq.http", exchange.request.arguments(&self.shared))
        };
        Ok(Some(Outgoing { request, place, relay: exchange }))
    }

    /// The connections that wait for a reply. A client says nothing more on one unless it is leaving.
    pub fn waiting(&self) -> impl Iterator<Item = (u64, BorrowedFd<'_>)> {
        let waiting = self.connections.iter().filter(|(_, connection)| connection.exchange.is_some());
        waiting.map(|(number, connection)| (*number, connection.socket.as_fd()))
    }

    /// The script has stopped waiting. An effect must still be heard to its end, unless its reply has begun. It says
    /// whether the script was left with a wrong idea of such a call.
    pub fn give_up(&mut self, number: u64, is_replay_safe: bool) -> bool {
        let Some(connection) = self.connections.remove(&number) else { return false };
        let _ = connection.pieces.send(Piece::Close);
        let Some(exchange) = connection.exchange else { return false };
        let may_end = is_replay_safe || exchange.has_streamed.load(SeqCst);
        exchange.has_given_up.store(may_end, SeqCst);
        !may_end
    }

    pub fn disconnected(&mut self, number: u64) {
        if self.connections.get(&number).is_some_and(|connection| connection.exchange.is_none()) {
            self.connections.remove(&number);
        }
    }

    pub fn fail(&mut self, number: u64, failure: Failure) {
        if let Some(connection) = self.connections.remove(&number) {
            self.answered_at.remove(&connection.host);
            self.failures.insert(number, failure);
            let _ = connection.pieces.send(Piece::Close);
        }
    }

    pub fn why_closed(&mut self, number: u64) -> Option<Failure> {
        self.failures.remove(&number)
    }

    pub fn tidy(&self) {
        self.shared.pool.tidy();
    }

    /// The receiver hangs up once the script can read all of the reply.
    pub fn deliver(&mut self, number: u64, result: ToolResult, is_news: bool) -> Result<Option<mpsc::Receiver<()>>> {
        let Some(connection) = self.connections.get_mut(&number) else { return Ok(None) };
        let details = Details::deserialize(&result.details).unwrap_or_default();
        let has_given_up = matches!(details.failure, Some(Failure::GaveUp));
        if !result.success {
            if !has_given_up {
                self.fail(number, details.failure.unwrap_or(Failure::NotAllowed));
            }
            return Ok(None);
        }
        let Some(exchange) = connection.exchange.take() else { return Ok(None) };
        if is_news {
            self.answered_at.insert(connection.host.clone(), Instant::now());
        }
        let Shared { vault, masks, .. } = &*self.shared;
        let mut head = head_of(&details, &result.output);
        head.fields.iter_mut().try_for_each(|(_, value)| masks.reveal(value, Audience::Program))?;
        let is_whole = details.failure.is_none();
        if let Some(failure) = details.failure
            && !has_given_up
        {
            self.failures.insert(number, failure);
        }
        let content = details.body.unwrap_or(Content::Text(result.output));
        let mut body = vault.read(&content, masks)?;
        let unreadable = |cause| Error::io("read", &vault.path(""), cause);
        let size = match content {
            Content::Kept { size, .. } => size,
            _ => io::copy(&mut std::mem::replace(&mut body, vault.read(&content, masks)?), &mut io::sink())
                .map_err(unreadable)?,
        };
        exchange.finish(head, body, size, is_whole).map(Some).map_err(unreadable)
    }
}

/// The host of a proxy needs none: the one behind it does.
fn require_grant(host: &Host, route: &Route) -> Result<()> {
    let tools = &host.driver.tools;
    let authority = route.authority();
    let is_proxy = PROXY_VARIABLES.iter().filter_map(|name| os::env(name)).any(|proxy| proxy.contains(&authority));
    if is_proxy || tools.grants.cover(&Grant::of(GrantKind::Net, &authority)) {
        return Ok(());
    }
    let named = authority.strip_suffix(":443").or(authority.strip_suffix(":80")).unwrap_or(&authority);
    tools.require(Grant::of(GrantKind::Net, named), &format!("connect to {named}"))
}

/// A reply that a person reconciled has a body, and perhaps a status and some fields.
fn head_of(details: &Details, body: &str) -> Head {
    let recorded = details.head.as_ref().map(|text| encoding_rs::mem::encode_latin1_lossy(text));
    if let Some(head) = recorded.and_then(|bytes| Head::read(&mut &*bytes).ok()) {
        return head;
    }
    let status = http::StatusCode::from_u16(details.status.unwrap_or(200)).unwrap_or_default();
    let mut head =
        Head { first_line: format!("HTTP/1.1 {status}"), fields: details.headers.clone().into_iter().collect() };
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok();
    let usual = [
        ("Content-Type", if is_json { "application/json" } else { "text/plain; charset=utf-8" }),
        ("Content-Length", "0"),
    ];
    for (name, value) in usual {
        if head.get(name).is_none() {
            head.fields.push((name.into(), value.into()));
        }
    }
    head
}
