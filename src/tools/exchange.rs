//! Sending a request of `sq.http`, and taking its reply: into the record, the vault or a file.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use flate2::write::MultiGzDecoder;
use futures_util::TryStreamExt;
use reqwest::{Body, RequestBuilder, Response, header};
use serde::Serialize;
use sha2::{Digest, Sha256};
use tokio::{io::AsyncReadExt, sync::Notify};
use tokio_util::io::ReaderStream;

use super::{
    Sending,
    file_write::Piece,
    vault::{Bytes, Content},
};
use crate::{
    domain::{
        call::Dispatched,
        safety::Safety,
        text,
        tool_result::{Setback, ToolErrorKind, ToolResult, Work},
    },
    journal::Permit,
    os::{self, http::describe, replacement::Replacement},
};

pub struct Exchange<'a> {
    call: &'a Sending<'a>,
    /// For all of it or, with a file on either side, for each piece.
    timeout: Duration,
    target: Option<PathBuf>,
    moves_a_file: bool,
    progress: Arc<Notify>,
}

#[derive(Default, Serialize)]
struct Details {
    status: u16,
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    base64: bool,
    /// Where a redirect leads.
    #[serde(skip_serializing_if = "Option::is_none")]
    redirect: Option<Redirect>,
    /// If it is too long for the store.
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Content>,
    /// If it went to a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    saved: Option<Piece>,
}

#[derive(Serialize)]
struct Redirect {
    url: String,
    same_origin: bool,
}

impl<'a> Exchange<'a> {
    pub fn new(call: &'a Sending<'a>, timeout: Duration, target: Option<PathBuf>) -> Self {
        Self { call, timeout, moves_a_file: target.is_some(), target, progress: Arc::default() }
    }

    pub fn with_file(&mut self, request: RequestBuilder, file: File, size: u64) -> RequestBuilder {
        self.moves_a_file = true;
        let progress = self.progress.clone();
        let pieces = ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(size), 256 << 10);
        let body = Body::wrap_stream(pieces.inspect_ok(move |_| progress.notify_one()));
        request.headers([(header::CONTENT_LENGTH, size.into())].into_iter().collect()).body(body)
    }

    pub fn make(&self, request: RequestBuilder) -> Dispatched<ToolResult> {
        let request = if self.moves_a_file { request } else { request.timeout(self.timeout) };
        let stalled = async { while tokio::time::timeout(self.timeout, self.progress.notified()).await.is_ok() {} };
        os::runtime().block_on(async {
            tokio::select! {
                fate = self.fate(request) => fate,
                () = stalled, if self.moves_a_file => Dispatched::Unknown(format!("nothing moved for {:?}", self.timeout)),
                () = self.call.watch.fired() => Dispatched::Unknown("the run was stopped while it was in flight".into()),
            }
        })
    }

    async fn fate(&self, request: RequestBuilder) -> Dispatched<ToolResult> {
        let Sending { tools, permit, .. } = *self.call;
        let response = match request.send().await {
            Ok(response) => response,
            Err(cause) if cause.is_connect() || cause.is_builder() => {
                let failure =
                    ToolResult::failure(ToolErrorKind::System, format!("cannot connect: {}", describe(&cause)));
                return Dispatched::Answered(ToolResult { may_pass: Some(Setback::of(Work::NotDone)), ..failure });
            }
            Err(cause) => return Dispatched::Unknown(format!("no reply came: {}", describe(&cause))),
        };
        let status = response.status().as_u16();
        let has_retry_after = response.headers().contains_key(header::RETRY_AFTER);
        if !permit.safety().is_replay_safe() && os::http::hides_outcome(status, has_retry_after) {
            return Dispatched::Unknown(format!(
                "a gateway answered {status}, and the server behind it may have done the work"
            ));
        }
        let may_pass = setback(&response, permit);
        let mut details = details_of(&response);
        match self.take_body(response, &mut details).await {
            Ok(_) if details.body.is_some() && tools.screens_results() => {
                tools.too_large_to_screen(permit, &format!("the body of a reply with the status {status}"))
            }
            Ok(body) => {
                let result = ToolResult::of_bytes(body);
                details.base64 = !result.details.is_null();
                Dispatched::Answered(ToolResult { may_pass, ..result.with_details(text::to_value(&details)) })
            }
            Err(cause) => Dispatched::Unknown(format!("its reply, with the status {status}, broke off: {cause}")),
        }
    }

    /// What goes into the record. `details` say where anything else went.
    async fn take_body(&self, response: Response, details: &mut Details) -> io::Result<Vec<u8>> {
        let Sending { tools, permit, .. } = *self.call;
        if let Some(target) = self.target.as_ref()
            && response.status().is_success()
        {
            let mut replacement = Replacement::begin(target, permit.key())?;
            let (mut hasher, mut size) = (Sha256::new(), 0);
            let mut save = |piece: &[u8]| {
                hasher.update(piece);
                size += piece.len() as u64;
                replacement.file.write_all(piece)
            };
            self.read(response, &mut save).await?;
            replacement.finish()?;
            details.saved = Some(Piece { size, sha256: hex::encode(hasher.finalize()) });
            return Ok(Vec::new());
        }
        let mut spool = tools.vault.spool(tools.most_recorded());
        self.read(response, &mut |piece| spool.write_all(piece)).await?;
        match spool.finish() {
            Bytes::Small(body) => return Ok(body),
            large => details.body = Some(tools.vault.keep(large)?),
        }
        Ok(Vec::new())
    }

    async fn read(&self, mut response: Response, take: &mut impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let is_packed = is_gzipped(&response);
        let mut unpacking = None;
        while let Some(piece) = response.chunk().await.map_err(|cause| io::Error::other(describe(&cause)))? {
            self.progress.notify_one();
            if !is_packed {
                take(&piece)?;
                continue;
            }
            let decoder = unpacking.get_or_insert_with(|| MultiGzDecoder::new(Vec::new()));
            // A small piece can unpack to a thousand times its size.
            for small in piece.chunks(8 << 10) {
                decoder.write_all(small)?;
                take(&std::mem::take(decoder.get_mut()))?;
            }
        }
        unpacking.map_or(Ok(()), |decoder| take(&decoder.finish()?))
    }
}

/// The client's own decoder would stop after a body's first member, and say nothing.
fn is_gzipped(response: &Response) -> bool {
    response.headers().get(header::CONTENT_ENCODING).is_some_and(|coding| coding == "gzip")
}

/// What the status says, if the request is worth sending again.
fn setback(response: &Response, permit: &Permit) -> Option<Setback> {
    let retry_after = os::http::retry_after(response.headers()).map(|wait| wait.as_secs_f64());
    let has_used_its_key = permit.safety() == Safety::Idempotent && permit.in_doubt_since().is_some();
    let work = match response.status().as_u16() {
        408 | 429 => Work::NotDone,
        503 if response.headers().contains_key(header::RETRY_AFTER) => Work::NotDone,
        // With that header, it is the stored reply to the earlier sending.
        409 if has_used_its_key && !response.headers().contains_key("idempotent-replayed") => Work::UnderWay,
        500.. if permit.safety().is_replay_safe() => Work::MayBeDone,
        _ => return None,
    };
    Some(Setback { work, retry_after })
}

fn details_of(response: &Response) -> Details {
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in response.headers() {
        // HTTP's own encoding is Latin-1.
        let value = str::from_utf8(value.as_bytes())
            .map_or_else(|_| encoding_rs::mem::decode_latin1(value.as_bytes()), Into::into);
        headers
            .entry(name.to_string())
            .and_modify(|all| *all += &format!(", {value}"))
            .or_insert_with(|| value.to_string());
    }
    if is_gzipped(response) {
        headers.retain(|name, _| name != "content-encoding" && name != "content-length");
    }
    let status = response.status().as_u16();
    let location =
        if matches!(status, 301 | 302 | 303 | 307 | 308) { headers.get(header::LOCATION.as_str()) } else { None };
    let target = location.and_then(|location| response.url().join(location).ok());
    let redirect = target.map(|url| Redirect { same_origin: url.origin() == response.url().origin(), url: url.into() });
    Details { status, headers, redirect, ..Details::default() }
}
