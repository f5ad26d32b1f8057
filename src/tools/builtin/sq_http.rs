//! `sq.http`: one request. The module follows a redirect with a call of its own, which so needs its own grant.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Client, Method, RequestBuilder,
    header::{HeaderMap, HeaderName, HeaderValue},
    redirect::Policy,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::file_write::Piece;
use crate::{
    domain::{
        Result,
        call::Dispatched,
        grant::{Grant, GrantKind},
        safety::Safety,
        text,
        tool_result::{ToolErrorKind, ToolResult},
    },
    os::{self, http::describe, stop::Watch},
    tools::{
        Spec, Toolbox,
        exchange::Exchange,
        logins,
        masks::Source,
        paths,
        tool::{Checked, Conduct, Refusal, Sending, Tool, bad_arguments, not_allowed},
    },
};

static CLIENT: LazyLock<reqwest::Result<Client>> =
    LazyLock::new(|| os::http::builder().no_gzip().default_headers(codings()).redirect(Policy::none()).build());

/// Services forget an idempotency key after this many seconds. Stripe's day is the shortest that is usual.
const KEY_LIFE: f64 = 24.0 * 3600.0;

pub struct SqHttp;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    method: String,
    url: String,
    #[serde(default)]
    params: Vec<(String, String)>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    json: Option<Value>,
    form: Option<Vec<(String, String)>>,
    data: Option<String>,
    data_base64: Option<String>,
    #[serde(default = "usual_seconds")]
    timeout: f64,
    #[serde(default)]
    retries: u32,
    #[serde(default)]
    idempotent: bool,
    replay_safe: Option<bool>,
    /// A file to send as the body.
    file: Option<Upload>,
    /// The file that takes the body of a successful reply.
    to: Option<String>,
    /// The fields of the reply that are secrets, or `true` for all of it.
    #[expect(dead_code, reason = "the masks read it")]
    secret: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
struct Upload {
    path: String,
    /// It makes another content another call.
    content: Piece,
}

fn usual_seconds() -> f64 {
    60.0
}

impl Arguments {
    fn parsed_url(&self) -> Result<Url, Refusal> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            bad_arguments(format!("sq.http: `{}` is not an http:// or https:// URL", text::abbreviate(&self.url, 200)))
        })
    }

    fn parsed_method(&self) -> Result<Method, Refusal> {
        self.method.parse().map_err(|_| bad_arguments(format!("sq.http: `{}` is not a method", self.method)))
    }

    fn parsed_headers(&self) -> Result<HeaderMap, Refusal> {
        let parse = |(name, value): (&String, &String)| {
            let parsed = name.parse::<HeaderName>().ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
            parsed.ok_or_else(|| {
                bad_arguments(format!("sq.http: the header {name:?} has a character that HTTP cannot carry"))
            })
        };
        self.headers.iter().map(parse).collect()
    }

    fn request(&self, client: &Client, key: &str) -> Result<RequestBuilder, Refusal> {
        let mut url = self.parsed_url()?;
        if !self.params.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.params);
        }
        let mut request = client.request(self.parsed_method()?, url);
        if self.idempotent {
            request = request.header("Idempotency-Key", key);
        }
        request = match self {
            Self { json: Some(json), .. } => request.json(json),
            Self { form: Some(form), .. } => request.form(form),
            Self { data: Some(data), .. } => request.body(data.clone()),
            Self { data_base64: Some(data), .. } => {
                request.body(BASE64_STANDARD.decode(data).map_err(|cause| bad_arguments(cause.to_string()))?)
            }
            _ => request,
        };
        // The program's own headers replace ours.
        Ok(request.headers(self.parsed_headers()?))
    }

    fn asks_for_a_token(&self) -> bool {
        let form = self
            .form
            .as_ref()
            .map(|form| url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish());
        form.as_ref().or(self.data.as_ref()).is_some_and(|form| logins::is_token_request(form))
    }

    fn exchange<'a>(&self, call: &'a Sending) -> Result<(Exchange<'a>, RequestBuilder), Refusal> {
        let client = CLIENT.as_ref().map_err(|cause| ToolResult::failure(ToolErrorKind::System, describe(cause)))?;
        let locate = |typed: &str| call.tools.workspace.locate(typed).map_err(|cause| paths::os_error(typed, &cause));
        let target = self.to.as_deref().map(locate).transpose()?;
        let mut exchange = Exchange::new(call, Duration::from_secs_f64(self.timeout.min(1e9)), target);
        let mut request = self.request(client, call.permit.key())?;
        if let Some(Upload { path, content }) = &self.file {
            let file = std::fs::File::open(locate(path)?).map_err(|cause| paths::os_error(path, &cause))?;
            if !file.metadata().is_ok_and(|file| file.len() == content.size) {
                return Err(ToolResult::failure(
                    ToolErrorKind::System,
                    format!("{path} changed as it was about to be sent"),
                )
                .into());
            }
            request = exchange.with_file(request, file, content.size);
        }
        Ok((exchange, request))
    }
}

impl Tool for SqHttp {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        let mut spec = Spec::of_library::<Arguments>("sq.http", "sq.http");
        // A policy's `hosts` apply to the tools whose arguments it does not know.
        spec.names.arguments = None;
        spec
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.has_library()
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::of(Safety::Once)
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        let only_reads = matches!(arguments.parsed_method()?, Method::GET | Method::HEAD);
        if !tools.harness.allow_network || !((only_reads && arguments.to.is_none()) || tools.may_write()) {
            return Err(not_allowed(format!("this harness, or the role {}, may not send that request", tools.role)));
        }
        if arguments.timeout <= 0.0 {
            return Err(bad_arguments("sq.http: the timeout must be above 0"));
        }
        let is_declared = tools
            .replay_safe
            .iter()
            .any(|rule| arguments.parsed_url().is_ok_and(|url| rule.covers_request(&arguments.method, &url)));
        let safety = match arguments.replay_safe {
            Some(false) => Safety::Once,
            _ if only_reads || is_declared || arguments.asks_for_a_token() => Safety::Repeatable,
            _ if !tools.trusts_declarations => Safety::Once,
            _ if arguments.idempotent => Safety::Idempotent,
            declared => Safety::declared(declared == Some(true)),
        };
        Ok(Conduct { retries: arguments.retries, writes_workspace: arguments.to.is_some(), ..Conduct::of(safety) })
    }

    fn check(&self, tools: &Toolbox, arguments: &Arguments, _: &Watch) -> Result<Checked> {
        let url = match arguments.parsed_headers().and_then(|_| arguments.parsed_url()) {
            Ok(url) => url,
            Err(refusal) => return Ok(Checked::Refused(refusal)),
        };
        // A secret that is part of the host is never shown, so such a host cannot be granted by name.
        let host = tools.masks.hidden(url.host_str().unwrap_or(""), Source::Reply);
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or(80));
        if !tools.grants.cover(&Grant::of(GrantKind::Net, &with_port)) {
            let host = if url.port().is_some() { with_port } else { host };
            tools.require(Grant::of(GrantKind::Net, &host), &format!("send a request to {host}"))?;
        }
        if let Some(Upload { path, .. }) = &arguments.file
            && let refused @ Checked::Refused(_) = tools.require_readable(path)?
        {
            return Ok(refused);
        }
        arguments.to.as_ref().map_or(Ok(Checked::Passed { schema: None }), |to| tools.require_writable(to))
    }

    fn takes_secrets(&self) -> bool {
        true
    }

    fn destination(&self, arguments: &Arguments) -> Option<String> {
        let url = arguments.parsed_url().ok()?;
        Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
    }

    fn files_shown(&self, arguments: &Arguments, _: &ToolResult) -> Vec<String> {
        self.files_changed(arguments)
    }

    fn files_changed(&self, arguments: &Arguments) -> Vec<String> {
        Vec::from_iter(arguments.to.clone())
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        if call.permit.safety() == Safety::Idempotent
            && call.permit.in_doubt_since().is_some_and(|since| os::now() - since > KEY_LIFE)
        {
            let cause = "it was sent over a day ago, and the service may have forgotten its idempotency key";
            return Dispatched::Unrepeatable(cause.into());
        }
        match arguments.exchange(call) {
            Ok((exchange, request)) => exchange.make(request),
            Err(refusal) => Dispatched::Answered(*refusal),
        }
    }
}

/// The exchange unpacks gzip itself, so the client would not offer it.
fn codings() -> reqwest::header::HeaderMap {
    let offered = reqwest::header::HeaderValue::from_static("gzip,deflate,br");
    [(reqwest::header::ACCEPT_ENCODING, offered)].into_iter().collect()
}
