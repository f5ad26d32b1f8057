//! The thread at the far end of a script's connection. It reads each request whole, and writes what it is given back.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    sync::{Arc, mpsc},
};

use rustls::{StreamOwned, server::Acceptor};

use super::{
    Request, Shared,
    tls::Tls,
    upstream::{Failure, Patience, Route},
    wire::{Framing, Head},
};
use crate::program::cpython::inbox::Event;

const MOST_IN_MEMORY: usize = 8 << 20;
const TLS_HANDSHAKE: u8 = 0x16;

pub enum Piece {
    /// Of a reply that is streamed, framed already.
    Early(Vec<u8>),
    Rest(Rest),
    Close,
}

pub struct Rest {
    pub head: Vec<u8>,
    pub framing: Framing,
    pub body: Box<dyn Read + Send>,
    pub is_whole: bool,
    pub closes: bool,
    /// It is dropped once all is written.
    pub _written: mpsc::Sender<()>,
}

trait Duplex: Read + Write {}

impl<T: Read + Write> Duplex for T {}

/// Reads through a buffer that may hold the start of a handshake, and writes past it.
struct Buffered(BufReader<Box<dyn Duplex>>);

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Buffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.get_mut().flush()
    }
}

pub struct Front {
    pub number: u64,
    pub route: Route,
    pub shared: Arc<Shared>,
    pub pieces: mpsc::Receiver<Piece>,
    pub standing: Standing,
}

/// What is known of the server, whose certificate must fail at the script's handshake if it is to fail.
pub enum Standing {
    Good,
    InDoubt(Patience),
    Distrusted,
}

impl Front {
    pub fn serve(mut self, socket: Arc<UnixStream>) {
        match self.converse(BufReader::new(Box::new(Shareable(socket.clone())))) {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                let Route { host, port, .. } = &self.route;
                self.shared.post.send(Event::Refused(
                    self.number,
                    format!("speak another protocol than HTTP/1.1 with {host}:{port}"),
                ));
            }
            _ => {
                let _ = socket.shutdown(std::net::Shutdown::Both);
                self.shared.post.send(Event::Disconnected(self.number));
            }
        }
    }

    fn converse(&mut self, mut stream: BufReader<Box<dyn Duplex>>) -> io::Result<()> {
        loop {
            match stream.fill_buf()? {
                [] => return Ok(()),
                [TLS_HANDSHAKE, ..] => {
                    stream = BufReader::new(self.accept(Buffered(stream))?);
                    continue;
                }
                [first, ..] if first.is_ascii_uppercase() => {}
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
            let head = Head::read(&mut stream)?;
            if head.word(0) == "CONNECT" {
                self.route.tunnel = Some(head.bytes());
                stream.get_mut().write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
                continue;
            }
            if head.get("upgrade").is_some() {
                return Err(io::ErrorKind::InvalidData.into());
            }
            if head.has("expect", "100-continue") {
                stream.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
            }
            let mut body = self.shared.vault.spool(MOST_IN_MEMORY);
            head.request_framing().read(&mut stream, &mut |piece| body.write_all(piece))?;
            let request = Request::new(self.route.clone(), head, body.finish(), &self.shared)?;
            self.shared.post.send(Event::Request(self.number, request.into()));
            if !self.reply(stream.get_mut())? {
                return Ok(());
            }
        }
    }

    fn accept(&mut self, mut stream: Buffered) -> io::Result<Box<dyn Duplex>> {
        let mut acceptor = Acceptor::default();
        let accepted = loop {
            if acceptor.read_tls(&mut stream)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if let Some(accepted) = acceptor.accept().map_err(|_| io::ErrorKind::InvalidData)? {
                break accepted;
            }
        };
        let hello = accepted.client_hello();
        let trust = hello.alpn().into_iter().flatten().find_map(Tls::trust_named).ok_or(io::ErrorKind::InvalidData)?;
        let name = hello.server_name().map_or_else(|| self.route.far_host(), str::to_owned);
        if self.route.tls.replace((name.clone(), trust)).is_some() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let config = self.shared.tls.posing_as(&name, self.is_server_trusted())?;
        let connection = accepted.into_connection(config).map_err(|(cause, _)| io::Error::other(cause))?;
        Ok(Box::new(Closing(StreamOwned::new(connection, stream))))
    }

    fn is_server_trusted(&self) -> bool {
        let Shared { pool, tls, post, .. } = &*self.shared;
        let Standing::InDoubt(patience) = &self.standing else { return matches!(self.standing, Standing::Good) };
        match pool.take(&self.route, tls, patience) {
            Ok(upstream) => pool.give_back(&self.route, upstream),
            Err(failure @ Failure::Tls { .. }) => {
                post.send(Event::Distrusted(self.number, failure));
                return false;
            }
            // The request meets it again.
            Err(_) => {}
        }
        true
    }

    /// Whether the connection stays open.
    fn reply(&self, stream: &mut impl Write) -> io::Result<bool> {
        loop {
            match self.pieces.recv() {
                Ok(Piece::Early(bytes)) => stream.write_all(&bytes).and_then(|()| stream.flush())?,
                Ok(Piece::Rest(rest)) => {
                    return rest.framing.write(rest.head, rest.body, rest.is_whole, stream).map(|()| !rest.closes);
                }
                Ok(Piece::Close) | Err(_) => return Ok(false),
            }
        }
    }
}

struct Shareable(Arc<UnixStream>);

impl Read for Shareable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Write for Shareable {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A TLS stream that says goodbye, and whose faults are not taken for another protocol.
struct Closing(StreamOwned<rustls::ServerConnection, Buffered>);

impl Read for Closing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(io::Error::other)
    }
}

impl Write for Closing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.conn.send_close_notify();
        let _ = self.0.conn.write_tls(&mut self.0.sock);
    }
}
