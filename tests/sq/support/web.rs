//! `sq serve` on a port of its own, and plain HTTP to it.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use super::{Project, Running, Value, text};

pub struct Served {
    /// As `HOST:PORT`.
    pub address: String,
    /// The path that logs in, if it printed one.
    pub link: Option<String>,
    pub process: Running,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn with(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }
}

/// `None` if the server is not there, or dies before it has answered.
pub fn exchange(address: &str, line: &str, headers: &[(&str, &str)], body: &str) -> Option<Reply> {
    let length = body.len().to_string();
    let mut all = HashMap::from([("Host", address), ("Connection", "close"), ("Content-Length", &length)]);
    all.extend(headers.iter().copied());
    let head: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let mut stream = TcpStream::connect(address).ok()?;
    stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n{body}").as_bytes()).ok()?;
    let mut whole = Vec::new();
    // A refusal may close the connection with our request unread.
    let _ = stream.read_to_end(&mut whole);
    let (head, body) = str::from_utf8(&whole).ok()?.split_once("\r\n\r\n")?;
    let headers =
        head.lines().filter_map(|line| line.split_once(": ")).map(|(name, value)| (name.into(), value.into()));
    Some(Reply { status: head[9..12].parse().ok()?, headers: headers.collect(), body: body.into() })
}

impl Project {
    pub fn serve(&self, flags: &str) -> Served {
        let log = std::fs::File::options().create(true).append(true).open(self.outside.join("serve.log")).unwrap();
        let mut process =
            Running(self.command(&format!("serve --listen 0 --json {flags}")).stderr(log).spawn().unwrap());
        let stdout = BufReader::new(process.0.stdout.take().unwrap());
        let lines: String = stdout.lines().map_while(Result::ok).take_while(|line| line != "}").collect();
        let said: Value = serde_json::from_str(&(lines + "}")).unwrap();
        let link = said["login_url"].as_str().map(|link| link[link.find("/login").unwrap()..].to_owned());
        Served { address: text(&said["listen"]), link, process }
    }

    /// The value of `Authorization` for a new token.
    pub fn bearer(&self, name: &str, role: &str) -> String {
        format!("Bearer {}", text(&self.json(&format!("token add {name} --role {role}"))["token"]))
    }
}

impl Served {
    #[track_caller]
    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        exchange(&self.address, line, headers, body).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str, bearer: &str) -> Reply {
        self.send(&format!("GET {path}"), &[("Authorization", bearer)], "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, bearer: &str, options: Value) -> Reply {
        self.send(&format!("POST {path}"), &[("Authorization", bearer)], &options.to_string())
    }

    pub fn log_in(&self, bearer: &str) -> Session<'_> {
        let reply = self.send("POST /login", &[], &bearer.replace("Bearer ", "token=")).with(303);
        let cookie = reply.headers["set-cookie"].split(';').next().unwrap().to_owned();
        let mut session = Session { server: self, cookie, proof: String::new() };
        session.proof = session.page("/").split("name=\"proof\" value=\"").nth(1).unwrap()[..64].to_owned();
        session
    }
}

pub struct Session<'a> {
    server: &'a Served,
    pub cookie: String,
    pub proof: String,
}

impl Session<'_> {
    pub fn send(&self, line: &str, form: &str) -> Reply {
        self.server.send(line, &[("Cookie", &self.cookie)], &format!("proof={}&{form}", self.proof))
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        self.send(&format!("GET {path}"), "").with(200).body
    }
}
