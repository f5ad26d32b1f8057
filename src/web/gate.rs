//! What every request passes before its handler, and what every reply is given after it.

use std::net::IpAddr;

use axum::response::Response;
use cookie::Cookie;
use http::{HeaderValue, Method, StatusCode, header, request::Parts, uri::Authority};

use super::{
    Server, console,
    route::{Access, Route},
    throttle::Caller,
    visit::{self, Incoming, Visit},
};
use crate::{
    domain::{
        Code, Error, Result,
        access::{Bearer, Pass, Rank},
        text,
    },
    store::Store,
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn answer(server: &Server, route: &Route, request: &Incoming) -> Response {
    let answered = require_own_site(server, request).and_then(|()| {
        require_plain_address(request)?;
        server.with_runner(|runner| {
            let store = &*runner.store;
            let bearer = admit(server, store, route, request)?;
            (route.handler)(&Visit { server, runner, store, hints: &server.hints, request, bearer })
        })
    });
    match answered {
        Ok(response) => guarded(response),
        Err(error) if error.code == Code::Unauthorized => {
            let counted = server.throttle.count(Caller::Stranger(request.peer));
            refusal(server, &request.head, &counted.err().unwrap_or(error))
        }
        Err(error) => refusal(server, &request.head, &error),
    }
}

/// Programs present a token and get JSON. A browser's cookie opens none of their routes.
fn is_for_programs(head: &Parts) -> bool {
    ["/api/", "/hooks/", "/metrics", "/healthz"].iter().any(|start| head.uri.path().starts_with(start))
}

/// Another site can point a name of its own at this machine, and can have a browser send requests here.
fn require_own_site(server: &Server, request: &Incoming) -> Result<()> {
    let authority = request.header("host").unwrap_or("");
    let host = authority.parse::<Authority>().map_or(String::new(), |parsed| parsed.host().to_ascii_lowercase());
    let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    let url = &server.address.url;
    if !(is_address || host == "localhost" || url.host_str() == Some(&host) || server.address.hosts.contains(&host)) {
        return Err(Error::new(Code::Forbidden, format!("this server does not go by the name `{host}`"))
            .hint("Start it with that address as --url, or with --allow-host NAME."));
    }
    let Some(origin) = request.head.headers.get(header::ORIGIN) else { return Ok(()) };
    let own = [format!("http://{authority}"), format!("https://{authority}"), url.origin().ascii_serialization()];
    if own.iter().any(|own| own == origin) {
        return Ok(());
    }
    Err(Error::new(Code::Forbidden, "the request comes from another site's page")
        .hint("If that is a proxy for this server, start it with the proxy's address as --url."))
}

fn require_plain_address(request: &Incoming) -> Result<()> {
    let address = request.head.uri.to_string();
    if percent_encoding::percent_decode_str(&address).any(|byte| byte.is_ascii_control()) {
        return Err(Error::new(Code::Usage, "the address has a control character").hint("Leave it out."));
    }
    Ok(())
}

fn admit(server: &Server, store: &Store, route: &Route, request: &Incoming) -> Result<Option<Bearer>> {
    if route.access == Access::Anyone {
        return Ok(None);
    }
    let bearer = if is_for_programs(&request.head) { by_token(store, request)? } else { by_session(store, request)? };
    server.throttle.count(Caller::Token(bearer.name.clone()))?;
    if route.access == Access::Operator && bearer.role != Rank::Operator {
        return Err(Error::new(Code::Forbidden, format!("{} is a viewer, and can change nothing", bearer.name))
            .hint("Use an operator's token."));
    }
    Ok(Some(bearer))
}

fn by_token(store: &Store, request: &Incoming) -> Result<Bearer> {
    let presented = request.header("authorization").and_then(|value| value.split_once(' '));
    let bearer = match presented {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => store.bearer_of_token(token.trim())?,
        _ => None,
    };
    bearer.ok_or_else(|| {
        Error::new(Code::Unauthorized, "this needs a valid token")
            .hint("Send it as `Authorization: Bearer TOKEN`. To make one: sq token add NAME --role viewer")
    })
}

fn by_session(store: &Store, request: &Incoming) -> Result<Bearer> {
    let bearer = session(request).map(|pass| store.bearer_of_pass(Pass::Session, &pass)).transpose()?.flatten();
    let bearer = bearer.ok_or_else(|| Error::new(Code::Unauthorized, "you are not logged in"))?;
    let proof = request.form_field("proof").unwrap_or_default();
    // Digests are compared, so that the time which this takes says nothing of the proof.
    if request.head.method == Method::POST && text::sha256(proof) != text::sha256(form_proof(request)) {
        return Err(Error::new(Code::Forbidden, "that form is not from this session").hint("Load the page again."));
    }
    Ok(bearer)
}

/// Browsers share cookies between ports, and a machine may serve several stores.
pub fn cookie_name(request: &Incoming) -> String {
    let authority = request.header("host").and_then(|host| host.parse::<Authority>().ok());
    format!(
        "sq_session{}",
        authority.and_then(|authority| authority.port_u16()).map_or(String::new(), |port| format!("_{port}"))
    )
}

pub fn session(request: &Incoming) -> Option<String> {
    let name = cookie_name(request);
    let mut cookies = Cookie::split_parse(request.header("cookie")?).flatten();
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

/// What each form carries, to show that it was one of ours.
pub fn form_proof(request: &Incoming) -> String {
    text::sha256(format!("form:{}", session(request).unwrap_or_default()))
}

pub fn refusal(server: &Server, head: &Parts, error: &Error) -> Response {
    let mut response = match is_for_programs(head) {
        true => visit::json(&server.hints.failure(error)),
        false => console::refusal(&server.hints, head, error),
    };
    *response.status_mut() = match error.code {
        Code::Usage | Code::InvalidInput => StatusCode::BAD_REQUEST,
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::LimitReached => StatusCode::PAYLOAD_TOO_LARGE,
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::StoreUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::StoreRefused | Code::InvalidConfig | Code::Io | Code::Git => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::CONFLICT,
    };
    match error.code {
        Code::Unauthorized => {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
        }
        Code::RateLimited => response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("60")),
        _ => None,
    };
    if response.status().is_server_error() {
        tracing::warn!("{} {}: {error}", head.method, head.uri.path());
    }
    guarded(response)
}

fn guarded(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer`, a browser would send our own forms with no origin.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
