//! `sq.http`: one request. The module follows a redirect with a call of its own, which so needs its own grant.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Client, Method, RequestBuilder, Response,
    header::{self, HeaderMap, HeaderName, HeaderValue},
    redirect::Policy,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::{
    domain::{
        Result,
        call::Dispatched,
        grant::{Grant, GrantKind},
        limit::Limit,
        safety::Safety,
        text,
        tool_result::{Setback, ToolErrorKind, ToolResult, Work},
    },
    journal::Permit,
    os::{self, http::describe, stop::Watch},
    tools::{
        Spec, Toolbox, secret,
        tool::{Checked, Conduct, Refusal, Sending, Tool, bad_arguments, not_allowed},
    },
};

static CLIENT: LazyLock<reqwest::Result<Client>> =
    LazyLock::new(|| os::http::builder().redirect(Policy::none()).build());

/// Services forget an idempotency key after this many seconds. Stripe's day is the shortest that is usual.
const KEY_LIFE: f64 = 24.0 * 3600.0;

pub struct SqHttp;

#[derive(Serialize, Deserialize, JsonSchema)]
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
}

fn usual_seconds() -> f64 {
    60.0
}

#[derive(Serialize)]
struct Details {
    status: u16,
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    base64: bool,
    /// Where a redirect leads.
    #[serde(skip_serializing_if = "Option::is_none")]
    redirect: Option<Redirect>,
}

#[derive(Serialize)]
struct Redirect {
    url: String,
    same_origin: bool,
}

impl Arguments {
    fn parsed_url(&self) -> Result<Url, Refusal> {
        let url = Url::parse(&secret::fill(&self.url)).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            bad_arguments(format!("sq.http: `{}` is not an http:// or https:// URL", text::abbreviate(&self.url, 200)))
        })
    }

    fn parsed_method(&self) -> Result<Method, Refusal> {
        self.method.parse().map_err(|_| bad_arguments(format!("sq.http: `{}` is not a method", self.method)))
    }

    fn parsed_headers(&self) -> Result<HeaderMap, Refusal> {
        let parse = |(name, value): (&String, &String)| {
            let parsed =
                name.parse::<HeaderName>().ok().zip(HeaderValue::from_bytes(secret::fill(value).as_bytes()).ok());
            parsed.ok_or_else(|| {
                bad_arguments(format!("sq.http: the header {name:?} has a character that HTTP cannot carry"))
            })
        };
        self.headers.iter().map(parse).collect()
    }

    fn request(&self, client: &Client, key: &str) -> Result<RequestBuilder, Refusal> {
        let filled = |pairs: &[(String, String)]| {
            Vec::from_iter(pairs.iter().map(|(name, value)| (name.clone(), secret::fill(value))))
        };
        let mut url = self.parsed_url()?;
        if !self.params.is_empty() {
            url.query_pairs_mut().extend_pairs(filled(&self.params));
        }
        let mut request =
            client.request(self.parsed_method()?, url).timeout(Duration::from_secs_f64(self.timeout.min(1e9)));
        if self.idempotent {
            request = request.header("Idempotency-Key", key);
        }
        request = match self {
            Self { json: Some(json), .. } => request.json(&secret::fill_json(json)),
            Self { form: Some(form), .. } => request.form(&filled(form)),
            Self { data: Some(data), .. } => request.body(secret::fill(data)),
            Self { data_base64: Some(data), .. } => {
                request.body(BASE64_STANDARD.decode(data).map_err(|cause| bad_arguments(cause.to_string()))?)
            }
            _ => request,
        };
        // The program's own headers replace ours.
        Ok(request.headers(self.parsed_headers()?))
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
        if !tools.harness.allow_network || !(only_reads || tools.may_write()) {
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
            _ if only_reads || is_declared => Safety::Repeatable,
            _ if !tools.trusts_declarations => Safety::Once,
            _ if arguments.idempotent => Safety::Idempotent,
            declared => Safety::declared(declared == Some(true)),
        };
        Ok(Conduct { retries: arguments.retries, ..Conduct::of(safety) })
    }

    fn check(&self, tools: &Toolbox, arguments: &Arguments, _: &Watch) -> Result<Checked> {
        let url = match arguments.parsed_headers().and_then(|_| arguments.parsed_url()) {
            Ok(url) => url,
            Err(refusal) => return Ok(Checked::Refused(refusal)),
        };
        // A secret that is part of the host is never shown, so such a host cannot be granted by name.
        let mut host = ToolResult::text(url.host_str().unwrap_or(""));
        tools.hide_secrets(&mut host);
        let with_port = format!("{}:{}", host.output, url.port_or_known_default().unwrap_or(80));
        tools.require_secrets(arguments, Some(&with_port))?;
        if !tools.grants.cover(&Grant::of(GrantKind::Net, &with_port)) {
            let host = if url.port().is_some() { with_port } else { host.output };
            tools.require(Grant::of(GrantKind::Net, &host), &format!("send a request to {host}"))?;
        }
        Ok(Checked::Passed { schema: None })
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        if call.permit.safety() == Safety::Idempotent
            && call.permit.in_doubt_since().is_some_and(|since| os::now() - since > KEY_LIFE)
        {
            let cause = "it was sent over a day ago, and the service may have forgotten its idempotency key";
            return Dispatched::Unrepeatable(cause.into());
        }
        let client =
            CLIENT.as_ref().map_err(|cause| ToolResult::failure(ToolErrorKind::System, describe(cause)).into());
        let request = match client.and_then(|client| arguments.request(client, call.permit.key())) {
            Ok(request) => request,
            Err(refusal) => return Dispatched::Answered(*refusal),
        };
        os::runtime().block_on(async {
            tokio::select! {
                fate = exchange(call, request) => fate,
                () = call.watch.fired() => Dispatched::Unknown("the run was stopped while it was in flight".into()),
            }
        })
    }
}

async fn exchange(call: &Sending<'_>, request: RequestBuilder) -> Dispatched<ToolResult> {
    let response = match request.send().await {
        Ok(response) => response,
        Err(cause) if cause.is_connect() || cause.is_builder() => {
            let failure = ToolResult::failure(ToolErrorKind::System, format!("cannot connect: {}", describe(&cause)));
            return Dispatched::Answered(ToolResult { may_pass: Some(Setback::of(Work::NotDone)), ..failure });
        }
        Err(cause) => return Dispatched::Unknown(format!("no reply came: {}", describe(&cause))),
    };
    let status = response.status().as_u16();
    let is_replay_safe = call.permit.safety().is_replay_safe();
    if !is_replay_safe && os::http::hides_outcome(status, response.headers().contains_key(header::RETRY_AFTER)) {
        return Dispatched::Unknown(format!(
            "a gateway answered {status}, and the server behind it may have done the work"
        ));
    }
    let may_pass = setback(&response, call.permit);
    let mut details = details_of(&response);
    let limits = &call.tools.limits;
    let too_large = || limits.reached(Limit::Text, &format!("the body of a reply with the status {status}"));
    let mut result = match read_body(response, limits.size(Limit::Text)).await {
        Ok(Some(body)) => call.tools.bytes_result(body),
        Ok(None) if is_replay_safe => return Dispatched::Unsent(too_large()),
        Ok(None) => return Dispatched::Unknown(too_large().message),
        Err(cause) => {
            return Dispatched::Unknown(format!(
                "its reply, with the status {status}, broke off: {}",
                describe(&cause)
            ));
        }
    };
    details.base64 = !result.details.is_null();
    result.may_pass = may_pass;
    Dispatched::Answered(result.with_details(text::to_value(&details)))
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
        let value = String::from_utf8_lossy(value.as_bytes());
        headers
            .entry(name.to_string())
            .and_modify(|all| *all += &format!(", {value}"))
            .or_insert_with(|| value.to_string());
    }
    let status = response.status().as_u16();
    let location = headers.get(header::LOCATION.as_str()).filter(|_| matches!(status, 301 | 302 | 303 | 307 | 308));
    let target = location.and_then(|location| response.url().join(location).ok());
    let redirect = target.map(|url| Redirect { same_origin: url.origin() == response.url().origin(), url: url.into() });
    Details { status, headers, base64: false, redirect }
}

/// `None` if it has more than `most` bytes.
async fn read_body(mut response: Response, most: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > most {
            return Ok(None);
        }
    }
    Ok(Some(body))
}
