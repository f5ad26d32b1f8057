//! A scripted HTTP server on loopback, which can also hang up at any point.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use serde_json::Value;

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

/// The bytes of a reply. An empty one hangs up without a word.
pub fn reply(status: u16, headers: &[(&str, &str)], body: &Value) -> String {
    let (headers, body): (String, _) =
        (headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect(), body.to_string());
    format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n{headers}\r\n{body}",
        body.len()
    )
}

/// A reply of server-sent events.
pub fn events(documents: &[Value]) -> String {
    let body: String = documents.iter().map(|document| format!("data: {document}\n\n")).collect();
    format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/event-stream\r\n\r\n{body}")
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
    /// Each connection holds a clone.
    busy: Arc<()>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            seen: Arc::default(),
            busy: Arc::default(),
        };
        let seen = server.seen.clone();
        let busy = server.busy.clone();
        let answer = Arc::new(answer);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let seen = seen.clone();
                let busy = busy.clone();
                let answer = answer.clone();
                std::thread::spawn(move || {
                    let _busy = busy;
                    let request = read_request(&stream)?;
                    seen.lock().unwrap().push(request.clone());
                    stream.write_all(answer(&request).as_bytes()).ok()
                });
            }
        });
        server
    }

    /// Waits until all that a dead client sent has been dealt with.
    pub fn settle(&self) {
        // Connections are accepted in order, so all earlier ones are under way once this empty one is closed.
        let mut last = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        last.shutdown(std::net::Shutdown::Write).unwrap();
        last.read_to_end(&mut Vec::new()).unwrap();
        super::until(|| Arc::strong_count(&self.busy) == 2);
    }

    pub fn seen(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut first = head.first()?.split(' ').map(str::to_owned);
    let headers = head[1..]
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut request = Request { method: first.next()?, path: first.next()?, headers, body: String::new() };
    reader.take(request.header("content-length").parse().unwrap_or(0)).read_to_string(&mut request.body).ok()?;
    Some(request)
}

/// The status line and the rest, as a browser would get them.
pub fn get(url: &str) -> String {
    let url = url::Url::parse(url).unwrap();
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    write!(
        stream,
        "GET {} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
        &url[url::Position::BeforePath..]
    )
    .unwrap();
    let mut response = String::new();
    let _ = stream.read_to_string(&mut response);
    response
}
