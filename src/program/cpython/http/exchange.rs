//! Sending a script's request as it wrote it, and taking the reply.

use std::{
    io::{self, Read, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
        mpsc,
    },
    time::Duration,
};

use flate2::{
    Compression,
    read::{GzEncoder, MultiGzDecoder},
};
use serde::{Deserialize, Serialize};

use super::{
    Failure, Request, Shared,
    front::{Piece, Rest},
    upstream::{Patience, Upstream},
    wire::{Framing, Head},
};
use crate::tools::vault::{Bytes, Content, Spool};
use crate::{
    domain::{
        budget::Spend,
        call::Dispatched,
        rate::Destination,
        text,
        tool_result::{Setback, ToolErrorKind, ToolResult, Work},
    },
    os::{self, stop::Watch},
    program::cpython::running::{may_stream, most_inline},
    tools::{
        Relay, Sending, Toolbox,
        masks::{Audience, tokens},
    },
};

/// An unsafe request is given at least this long, whatever the script's timeout: giving up would need a person.
const LEAST_PATIENCE_WITH_AN_EFFECT: Duration = Duration::from_secs(60);
/// With one of these a client stops reading a stream, so it is held back until the reply is committed.
const LAST_EVENTS: [&str; 4] = ["[DONE]", "message_stop", "response.completed", "\"done\":true"];
const LARGEST_METERED: u64 = 32 << 20;

pub struct Exchange {
    pub request: Request,
    pub timeout: Option<Duration>,
    pub pieces: mpsc::Sender<Piece>,
    pub shared: Arc<Shared>,
    pub has_given_up: Arc<AtomicBool>,
    /// How much of the body the script has had, if it has had the head.
    streamed: AtomicU64,
    pub has_streamed: AtomicBool,
}

/// What is recorded beside the body, which is the output if it is text.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    /// As a person who reconciles it gives them.
    #[serde(skip_serializing)]
    pub headers: std::collections::BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Content>,
    /// With a head, it is why the body was cut short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// A field of ours in a recorded head, for a body that the script is to get compressed again.
const UNPACKED: &str = "sq-unpacked";

struct Reply {
    head: Head,
    body: Bytes,
    cut_by: Option<Failure>,
}

impl Reply {
    /// Tokens can be masked only in text, so a compressed reply that has some is recorded as text.
    fn unpack_tokens(&mut self) {
        let Bytes::Small(packed) = &self.body else { return };
        if !self.head.has("content-encoding", "gzip") {
            return;
        }
        let unpacked = io::read_to_string(MultiGzDecoder::new(packed.as_slice()).take(1 << 20));
        if let Some(text) = unpacked.ok().filter(|text| !tokens::in_body(text, &[]).is_empty()) {
            self.head.fields.retain(|(name, _)| !name.eq_ignore_ascii_case("content-encoding"));
            self.head.fields.push((UNPACKED.into(), "gzip".into()));
            self.body = Bytes::Small(text.into_bytes());
        }
    }
}

enum Fault {
    Unsent(Failure),
    Lost(Failure),
}

impl Exchange {
    pub fn new(request: Request, timeout: Option<Duration>, pieces: mpsc::Sender<Piece>, shared: Arc<Shared>) -> Self {
        Self {
            request,
            timeout,
            pieces,
            shared,
            has_given_up: Arc::default(),
            streamed: 0.into(),
            has_streamed: false.into(),
        }
    }

    /// For a step's request, or a library's login.
    pub fn make_unrecorded(&self) -> Option<Failure> {
        let patience = Patience { timeout: self.timeout, is_over: Arc::new(|| false) };
        match self.make(self.request.head.clone(), None, &patience, self.shared.vault.spool(1 << 20), true) {
            Ok(Reply { head, body, cut_by }) => {
                let size = body.size();
                let body: io::Result<Box<dyn Read + Send>> = match body {
                    Bytes::Small(small) => Ok(Box::new(io::Cursor::new(small))),
                    Bytes::Large { file, .. } => file.reopen().map(|file| Box::new(file) as _),
                };
                body.and_then(|body| self.finish(head, body, size, cut_by.is_none()))
                    .map_or(Some(Failure::Reset), |_| None)
            }
            Err(Fault::Unsent(failure) | Fault::Lost(failure)) => Some(failure),
        }
    }

    /// Gives the script what it has not had of a reply. The receiver hangs up once that is written.
    pub fn finish(
        &self,
        mut head: Head,
        mut body: Box<dyn Read + Send>,
        mut size: u64,
        is_whole: bool,
    ) -> io::Result<mpsc::Receiver<()>> {
        if let Some((name, _)) = head.fields.iter_mut().find(|(name, _)| name == UNPACKED) {
            *name = "Content-Encoding".into();
            let mut packed = Vec::new();
            size = GzEncoder::new(body, Compression::fast()).read_to_end(&mut packed)? as u64;
            body = Box::new(io::Cursor::new(packed));
        }
        let method = self.request.method();
        if is_whole && !head.has_no_body(method) {
            // A hook may have changed the body.
            head.change("content-length", &size.to_string());
        }
        let framing = head.reply_framing(method);
        let closes = !is_whole
            || framing == Framing::UntilClosed
            || head.ends_connection()
            || self.request.head.ends_connection();
        io::copy(&mut body.by_ref().take(self.streamed.load(SeqCst)), &mut io::sink())?;
        let head = if self.has_streamed.load(SeqCst) { Vec::new() } else { head.bytes() };
        let (written, until_written) = mpsc::channel();
        let _ = self.pieces.send(Piece::Rest(Rest { head, framing, body, is_whole, closes, _written: written }));
        Ok(until_written)
    }

    /// `body` is in place of the script's.
    fn make(
        &self,
        head: Head,
        body: Option<&[u8]>,
        patience: &Patience,
        mut spool: Spool,
        may_stream: bool,
    ) -> Result<Reply, Fault> {
        let Shared { pool, tls, .. } = &*self.shared;
        let route = &self.request.route;
        let connecting = Patience { timeout: self.timeout, ..patience.clone() };
        let mut upstream = pool.take(route, tls, &connecting).map_err(Fault::Unsent)?;
        upstream.get_mut().set_patience(patience.clone());
        let own_body = body.map_or_else(|| self.request.body.reader(), |body| Ok(Box::new(body)));
        let sent = own_body.and_then(|body| head.request_framing().write(head.bytes(), body, true, upstream.get_mut()));
        // A server may refuse a request, and say so, before it has all of it.
        let reply =
            final_head(&mut upstream).map_err(|cause| Fault::Lost(sent.as_ref().err().unwrap_or(&cause).into()))?;
        let framing = reply.reply_framing(self.request.method());
        let is_stream = reply.has("content-type", "event-stream") || reply.has("content-type", "ndjson");
        let mut is_streaming = may_stream && is_stream && !matches!(framing, Framing::Length(_));
        if is_streaming {
            self.has_streamed.store(true, SeqCst);
            let _ = self.pieces.send(Piece::Early(reply.bytes()));
        }
        let read = framing.read(&mut upstream, &mut |piece| {
            is_streaming &= LAST_EVENTS.iter().all(|last| memchr::memmem::find(piece, last.as_bytes()).is_none());
            if is_streaming {
                self.streamed.fetch_add(piece.len() as u64, SeqCst);
                let _ = self.pieces.send(Piece::Early(framing.frame(piece)));
            }
            spool.write_all(piece)
        });
        if sent.is_ok()
            && read.is_ok()
            && framing != Framing::UntilClosed
            && !reply.ends_connection()
            && !head.ends_connection()
        {
            pool.give_back(route, upstream);
        }
        Ok(Reply { head: reply, body: spool.finish(), cut_by: read.err().as_ref().map(Failure::from) })
    }

    fn patience(&self, watch: &Watch, is_replay_safe: bool) -> Patience {
        let watch = watch.clone();
        let has_given_up = self.has_given_up.clone();
        Patience {
            timeout: self
                .timeout
                .map(|timeout| if is_replay_safe { timeout } else { timeout.max(LEAST_PATIENCE_WITH_AN_EFFECT) }),
            is_over: Arc::new(move || watch.has_fired() || has_given_up.load(SeqCst)),
        }
    }

    /// The head and, if it differs from the script's, the body, with their secrets filled in.
    fn as_sent(&self, tools: &Toolbox) -> crate::domain::Result<(Head, Option<Vec<u8>>)> {
        let mut head = self.request.head.clone();
        // Hooks, policy and the reader of a model's usage must see a reply's text.
        if self.request.model.is_some() || !may_stream(tools) {
            head.change("accept-encoding", "identity");
        }
        let host = self.request.destination().authority;
        let fill = |text: &str, audience| tools.as_sent(text, Some(&host), audience);
        head.first_line = fill(&head.first_line, Audience::Receiver)?;
        for (_, value) in &mut head.fields {
            *value = fill(value, Audience::Receiver)?;
        }
        let own = self.request.body.text();
        let is_json = own.is_some_and(|text| text.starts_with(['{', '[']) && !text.starts_with("{{"));
        let filled = own.map(|text| fill(text, if is_json { Audience::JsonReceiver } else { Audience::Receiver }));
        let body = filled.transpose()?.filter(|filled| Some(filled.as_str()) != own).map(String::into_bytes);
        body.iter().for_each(|body| head.change("content-length", &body.len().to_string()));
        Ok((head, body))
    }

    fn fate(&self, call: &Sending, made: Result<Reply, Fault>) -> Dispatched<ToolResult> {
        let is_replay_safe = call.permit.safety().is_replay_safe();
        let has_given_up = self.has_given_up.load(SeqCst);
        let has_streamed = self.has_streamed.load(SeqCst);
        let is_whole = made.as_ref().is_ok_and(|reply| reply.cut_by.is_none());
        match made {
            _ if !is_whole && call.watch.has_fired() => {
                Dispatched::Unknown("the run was stopped while it was in flight".into())
            }
            _ if has_given_up && !has_streamed => Dispatched::Answered(failed(Failure::GaveUp)),
            Err(Fault::Unsent(failure)) => Dispatched::Answered(failed(failure)),
            Err(Fault::Lost(failure)) if is_replay_safe => Dispatched::Answered(failed(failure)),
            Err(Fault::Lost(failure)) => Dispatched::Unknown(format!("no reply came: {failure}")),
            Ok(Reply { head, .. })
                if !is_replay_safe && os::http::hides_outcome(head.status(), head.get("retry-after").is_some()) =>
            {
                Dispatched::Unknown(format!(
                    "a gateway answered {}, and the server behind it may have done the work",
                    head.status()
                ))
            }
            Ok(Reply { head, cut_by: Some(failure), .. }) if !is_replay_safe && !has_given_up => {
                Dispatched::Unknown(format!("its reply, with the status {}, broke off: {failure}", head.status()))
            }
            Ok(mut reply) => {
                reply.unpack_tokens();
                let Reply { head, body, cut_by } = reply;
                let failure = cut_by.map(|failure| if has_given_up { Failure::GaveUp } else { failure });
                let details =
                    Details { status: Some(head.status()), head: Some(head.text()), failure, ..Details::default() };
                match body.text().map(str::to_owned) {
                    Some(text) => Dispatched::Answered(ToolResult::text(text).with_details(text::to_value(&details))),
                    None => match self.shared.vault.keep(body) {
                        Ok(content) => Dispatched::Answered(
                            ToolResult::text("")
                                .with_details(text::to_value(&Details { body: Some(content), ..details })),
                        ),
                        Err(cause) => Dispatched::Unknown(format!("its reply cannot be kept: {cause}")),
                    },
                }
            }
        }
    }

    fn spend(&self, made: &Result<Reply, Fault>) -> Option<Spend> {
        let model = self.request.model.as_ref()?;
        Some(match made {
            Err(Fault::Unsent(_)) => Spend::NOTHING,
            Ok(Reply { head, .. }) if head.status() >= 400 => Spend::NOTHING,
            Ok(Reply { head, body, cut_by: None }) => {
                let mut reply = Vec::new();
                let read = body.reader().and_then(|body| body.take(LARGEST_METERED).read_to_end(&mut reply));
                read.map_or(Spend::UNKNOWN, |_| model.spend(&reply, head.has("content-type", "event-stream")))
            }
            _ => Spend::UNKNOWN,
        })
    }
}

impl Relay for Exchange {
    fn send(&self, call: &Sending) -> Dispatched<ToolResult> {
        let tools = call.tools;
        let reserve = |foreign: &crate::llm::ForeignRequest| {
            tools.models.reserve_whole(&foreign.model, self.request.body.size(), foreign.max_tokens)
        };
        let prepared =
            self.as_sent(tools).and_then(|sent| Ok((sent, self.request.model.as_ref().map(reserve).transpose()?)));
        let ((head, body), reservation) = match prepared {
            Ok(prepared) => prepared,
            Err(refusal) => return Dispatched::Unsent(refusal),
        };
        let patience = self.patience(call.watch, call.permit.safety().is_replay_safe());
        let made =
            self.make(head, body.as_deref(), &patience, self.shared.vault.spool(most_inline(tools)), may_stream(tools));
        let spend = self.spend(&made);
        if let Some((reservation, spend)) = reservation.zip(spend) {
            tools.models.settle(reservation, spend);
        }
        let retry_after = made.as_ref().ok().and_then(|reply| asked_pause(&reply.head));
        self.fate(call, made).map(|result| ToolResult {
            may_pass: retry_after.is_some().then_some(Setback { work: Work::NotDone, retry_after }),
            spend,
            usage: text::to_value(&spend.map(|spend| spend.report())),
            ..result
        })
    }

    fn carried(&self) -> Vec<String> {
        let Request { head, body, .. } = &self.request;
        let values = head.fields.iter().map(|(_, value)| value.as_str());
        values.chain([head.first_line.as_str()]).chain(body.text()).map(str::to_owned).collect()
    }

    fn can_be_repeated(&self) -> bool {
        true
    }

    fn destination(&self) -> Option<Destination> {
        Some(self.request.destination())
    }

    fn spends(&self) -> bool {
        self.request.model.is_some()
    }
}

/// The seconds for which a server that is too busy asks to be left alone.
fn asked_pause(head: &Head) -> Option<f64> {
    if !matches!(head.status(), 429 | 503) {
        return None;
    }
    let fields = head
        .fields
        .iter()
        .filter_map(|(name, value)| Some((name.parse::<http::HeaderName>().ok()?, value.parse().ok()?)));
    os::http::retry_after(&fields.collect()).map(|pause| pause.as_secs_f64())
}

fn failed(failure: Failure) -> ToolResult {
    let kind = if matches!(failure, Failure::TimedOut) { ToolErrorKind::TimedOut } else { ToolErrorKind::System };
    let result = ToolResult::failure(kind, format!("no reply came: {failure}"));
    result.with_details(text::to_value(&Details { failure: Some(failure), ..Details::default() }))
}

fn final_head(upstream: &mut Upstream) -> io::Result<Head> {
    loop {
        let head = Head::read(upstream)?;
        if head.status() >= 200 {
            return Ok(head);
        }
    }
}
