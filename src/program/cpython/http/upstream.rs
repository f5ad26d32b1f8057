//! Connections to the servers that a script means.

use std::{
    collections::HashMap,
    io::{self, BufReader, Read, Write},
    net::{TcpStream, ToSocketAddrs},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags};
use rustls::{ClientConnection, StreamOwned};
use serde::{Deserialize, Serialize};

use super::{tls::Tls, wire::Head};
use crate::{os, os::running::wait_for};

/// A request on a connection that the server has just closed would have an unknown outcome.
const LONGEST_IDLE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(50);
const USUAL_CONNECT_TIMEOUT: Duration = Duration::from_secs(130);

/// The way that the script took to a server.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub host: String,
    pub port: u16,
    /// The CONNECT request, if that host is a proxy.
    pub tunnel: Option<Vec<u8>>,
    /// The server's name, and the number of the trust to check it by.
    pub tls: Option<(String, usize)>,
}

/// Why a script gets no reply, as `network.py` raises it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Failure {
    Cancelled,
    TimedOut,
    NoSuchHost,
    Tls {
        message: String,
    },
    Refused,
    Reset,
    /// The server closed the connection in good order.
    Closed,
    Unreachable,
    NotAllowed,
    /// The script had stopped waiting, and in a replay does so again.
    GaveUp,
}

/// How long a server may be silent, and what ends the wait sooner.
#[derive(Clone)]
pub struct Patience {
    pub timeout: Option<Duration>,
    pub is_over: Arc<dyn Fn() -> bool + Send + Sync>,
}

pub struct Socket {
    tcp: TcpStream,
    patience: Patience,
}

pub enum Stream {
    Plain(Socket),
    Tls(Box<StreamOwned<ClientConnection, Socket>>),
}

pub type Upstream = BufReader<Stream>;

#[derive(Default)]
pub struct Pool(Mutex<HashMap<Route, Vec<(Upstream, Instant)>>>);

impl Route {
    /// The host and port at the end of the way.
    pub fn authority(&self) -> String {
        match self.tunnel.as_deref().and_then(|mut request| Head::read(&mut request).ok()) {
            Some(connect) => connect.word(1).to_owned(),
            None if self.host.contains(':') => format!("[{}]:{}", self.host, self.port),
            None => format!("{}:{}", self.host, self.port),
        }
    }

    pub fn far_host(&self) -> String {
        self.authority().rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']'])).to_owned()
    }
}

impl From<&io::Error> for Failure {
    fn from(cause: &io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::TimedOut => Self::TimedOut,
            io::ErrorKind::ConnectionRefused => Self::Refused,
            io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable | io::ErrorKind::AddrNotAvailable => {
                Self::Unreachable
            }
            io::ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Reset,
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Cancelled => "the order was cancelled",
            Self::TimedOut => "timed out",
            Self::NoSuchHost => "there is no such host",
            Self::Tls { message } => message,
            Self::Refused => "connection refused",
            Self::Reset => "the connection broke",
            Self::Closed => "the server closed the connection",
            Self::Unreachable => "the host cannot be reached",
            Self::NotAllowed => "it is not allowed",
            Self::GaveUp => "the script stopped waiting for it",
        })
    }
}

impl Socket {
    fn connect(host: &str, port: u16, patience: Patience) -> Result<Self, Failure> {
        let mut failure = Failure::NoSuchHost;
        for address in (host, port).to_socket_addrs().map_err(|_| Failure::NoSuchHost)? {
            let connected = TcpStream::connect_timeout(&address, patience.timeout.unwrap_or(USUAL_CONNECT_TIMEOUT));
            match connected.and_then(|tcp| tcp.set_nodelay(true).and(tcp.set_nonblocking(true)).and(Ok(tcp))) {
                Ok(tcp) => return Ok(Self { tcp, patience }),
                Err(cause) => failure = (&cause).into(),
            }
        }
        Err(failure)
    }

    fn when_ready(
        &mut self,
        flags: PollFlags,
        mut act: impl FnMut(&mut TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let began = Instant::now();
        loop {
            if (self.patience.is_over)() {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            match act(&mut self.tcp) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
                done => return done,
            }
            let left = self.patience.timeout.map_or(Some(TICK), |timeout| timeout.checked_sub(began.elapsed()));
            wait_for(&mut [PollFd::new(&self.tcp, flags)], TICK.min(left.ok_or(io::ErrorKind::TimedOut)?));
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::IN, |tcp| tcp.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, |tcp| tcp.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream {
    fn socket(&mut self) -> &mut Socket {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => &mut stream.sock,
        }
    }

    pub fn set_patience(&mut self, patience: Patience) {
        self.socket().patience = patience;
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(buffer),
            Self::Tls(stream) => stream.read(buffer),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.write(bytes),
            Self::Tls(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(_) => Ok(()),
            Self::Tls(stream) => stream.flush(),
        }
    }
}

impl Pool {
    /// Tries a host, and keeps the connection for the request that is likely to follow.
    pub fn probe(&self, route: &Route, patience: Patience) -> Option<Failure> {
        let connected = Socket::connect(&route.host, route.port, patience);
        connected.map(|socket| self.give_back(route, BufReader::new(Stream::Plain(socket)))).err()
    }

    pub fn give_back(&self, route: &Route, upstream: Upstream) {
        os::lock(&self.0).entry(route.clone()).or_default().push((upstream, Instant::now()));
    }

    /// Closes what has been idle for too long. A server that serves one connection at a time waits for that.
    pub fn tidy(&self) {
        os::lock(&self.0).retain(|_, idle| {
            idle.retain(|(_, since)| since.elapsed() < LONGEST_IDLE);
            !idle.is_empty()
        });
    }

    fn idle(&self, route: &Route) -> Option<Upstream> {
        let mut pool = os::lock(&self.0);
        let idle = pool.get_mut(route)?;
        while let Some((mut upstream, since)) = idle.pop() {
            let has_spoken =
                wait_for(&mut [PollFd::new(&upstream.get_mut().socket().tcp, PollFlags::IN)], Duration::ZERO);
            if since.elapsed() < LONGEST_IDLE && !has_spoken && upstream.buffer().is_empty() {
                return Some(upstream);
            }
        }
        None
    }

    /// If it fails, nothing of the request has been sent.
    pub fn take(&self, route: &Route, tls: &Tls, patience: &Patience) -> Result<Upstream, Failure> {
        if let Some(upstream) = self.idle(route) {
            return Ok(upstream);
        }
        let mut socket = match self.idle(&Route { tunnel: None, tls: None, ..route.clone() }).map(BufReader::into_inner)
        {
            Some(Stream::Plain(probed)) => Socket { patience: patience.clone(), ..probed },
            _ => Socket::connect(&route.host, route.port, patience.clone())?,
        };
        if let Some(connect) = &route.tunnel {
            let reply =
                socket.write_all(connect).and_then(|()| Head::read(&mut BufReader::with_capacity(1, &mut socket)));
            if !(200..300).contains(&reply.map_err(|cause| Failure::from(&cause))?.status()) {
                return Err(Failure::Refused);
            }
        }
        let stream = match &route.tls {
            None => Stream::Plain(socket),
            Some((name, trust)) => Stream::Tls(shake_hands(socket, name, *trust, tls).map_err(tls_failure)?.into()),
        };
        Ok(BufReader::with_capacity(64 << 10, stream))
    }
}

fn shake_hands(
    mut socket: Socket,
    name: &str,
    trust: usize,
    tls: &Tls,
) -> io::Result<StreamOwned<ClientConnection, Socket>> {
    let name = name.to_owned().try_into().map_err(io::Error::other)?;
    let mut connection = ClientConnection::new(tls.towards_server(trust)?, name).map_err(io::Error::other)?;
    while connection.is_handshaking() {
        connection.complete_io(&mut socket)?;
    }
    Ok(StreamOwned::new(connection, socket))
}

fn tls_failure(cause: io::Error) -> Failure {
    match cause.get_ref().map(|inner| (inner.downcast_ref(), inner)) {
        Some((Some(rustls::Error::InvalidCertificate(_)), inner)) => {
            Failure::Tls { message: format!("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: {inner}") }
        }
        Some((_, inner)) => Failure::Tls { message: inner.to_string() },
        None => (&cause).into(),
    }
}
