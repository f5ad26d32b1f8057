//! A server as a child process, one JSON message to a line.

use std::{
    io,
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::StreamExt;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, CustomResult, ServerJsonRpcMessage, ServerResult},
    transport::Transport,
};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStdin, ChildStdout, Command},
};
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    sync::CancellationToken,
};

use super::{LARGEST_MESSAGE, unavailable};
use crate::{
    config::servers::Server,
    domain::{Result, text},
    os::{
        self,
        process::{self, ProcessGroup, Tail},
        secrets,
    },
};

/// Between SIGTERM and SIGKILL.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);
/// Results with one of these stay as the server wrote them, unknown fields and all.
const KEPT_VERBATIM: [&str; 7] =
    ["content", "structuredContent", "contents", "messages", "tools", "resources", "prompts"];

pub struct Process {
    group: ProcessGroup,
    child: Child,
    remains: Arc<Remains>,
}

/// What explains a connection's end.
struct Remains {
    stderr: Mutex<Tail>,
    stderr_closed: CancellationToken,
    fault: Mutex<Option<String>>,
}

pub struct Pipes {
    server_id: String,
    input: Arc<tokio::sync::Mutex<Option<ChildStdin>>>,
    output: FramedRead<ChildStdout, AnyDelimiterCodec>,
    remains: Arc<Remains>,
}

impl Process {
    pub fn start(server: &Server) -> Result<(Self, Pipes)> {
        let launch = server.launch()?;
        let mut command = Command::new(launch.command);
        process::withhold_secrets(&mut command).args(launch.args).envs(launch.environment).current_dir(&server.cwd);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (group, mut child) = ProcessGroup::spawn(&mut command)
            .map_err(|cause| unavailable(server, &format!("did not start: {cause}")))?;
        let (output, mut stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
        let remains = Arc::new(Remains {
            stderr: Tail::new(2_000).into(),
            stderr_closed: CancellationToken::new(),
            fault: None.into(),
        });
        let logged = remains.clone();
        tokio::spawn(async move {
            let mut chunk = vec![0; 4096];
            while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
                os::lock(&logged.stderr).push(&chunk[..read]);
            }
            logged.stderr_closed.cancel();
        });
        let pipes = Pipes {
            server_id: server.id.clone(),
            input: Arc::new(child.stdin.take().into()),
            output: FramedRead::new(
                output,
                AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), LARGEST_MESSAGE),
            ),
            remains: remains.clone(),
        };
        Ok((Self { group, child, remains }, pipes))
    }

    /// Its input has been closed, which is all that most servers need. Whatever is left is killed by the drop.
    pub async fn end(&mut self, grace: Duration) {
        if tokio::time::timeout(grace, self.child.wait()).await.is_err() {
            self.group.terminate();
            // A launcher such as `npx` may go before the server that it started, which shares its stderr.
            let _ = tokio::time::timeout(TIME_TO_CLEAN_UP, self.remains.stderr_closed.cancelled()).await;
        }
    }

    /// Why the connection broke, with the end of the server's stderr.
    pub async fn last_words(&self) -> String {
        let _ = tokio::time::timeout(Duration::from_millis(200), self.remains.stderr_closed.cancelled()).await;
        let fault = os::lock(&self.remains.fault).clone().unwrap_or("it closed its output".into());
        let stderr = os::lock(&self.remains.stderr).text();
        secrets::redact(&if stderr.trim().is_empty() {
            fault
        } else {
            format!("{fault}; its stderr ends with:\n{}", stderr.trim())
        })
    }
}

/// `Ok(None)` is noise, such as a banner. `Err` is meant as a reply, but cannot be read.
fn parse(line: &str) -> Result<Option<ServerJsonRpcMessage>, serde_json::Error> {
    let is_meant = line.starts_with('{') && line.contains("\"jsonrpc\"");
    let mut message: Value = match serde_json::from_str(line) {
        Ok(message) if is_meant => message,
        Err(cause) if is_meant => return Err(cause),
        _ => return Ok(None),
    };
    if KEPT_VERBATIM.iter().any(|key| message["result"].get(key).is_some()) {
        let result = ServerResult::CustomResult(CustomResult(message["result"].take()));
        return Ok(Some(ServerJsonRpcMessage::response(result, serde_json::from_value(message["id"].take())?)));
    }
    match serde_json::from_str(line) {
        Err(_) if message.get("method").is_some() => Ok(None),
        parsed => parsed.map(Some),
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let input = self.input.clone();
        let line = text::to_json(&message) + "\n";
        async move { input.lock().await.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes()).await }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let fault = loop {
            let Ok(line) = self.output.next().await? else {
                break format!("it sent a message of over {LARGEST_MESSAGE} bytes");
            };
            let line = String::from_utf8_lossy(&line);
            let line = line.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
            match parse(line) {
                Ok(Some(message)) => return Some(message),
                Ok(None) if line.is_empty() => {}
                Ok(None) => {
                    tracing::warn!("the MCP server `{}` printed: {}", self.server_id, text::abbreviate(line, 200))
                }
                Err(cause) => break format!("it sent a reply that cannot be parsed ({cause})"),
            }
        };
        *os::lock(&self.remains.fault) = Some(fault);
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        if let Ok(mut input) = self.input.try_lock() {
            *input = None;
        }
        Ok(())
    }
}
