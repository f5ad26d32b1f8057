//! Trading a token, or the first link, for a session.

use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite, time::Duration};
use http::header;
use maud::html;
use serde::Deserialize;

use super::{layout, parts};
use crate::{
    domain::{
        Code, Error, Result,
        access::{Bearer, Pass},
    },
    web::{gate, visit::Visit},
};

pub fn form(next: &str, problem: Option<&str>) -> Response {
    layout::bare(
        "Log in",
        html! {
            @if let Some(problem) = problem { p .fault role="alert" { (parts::sentence(problem)) } }
            form method="post" action="/login" {
                (parts::hidden("next", next))
                input name="user" value="sq" autocomplete="username" hidden;
            label .field { span { "Your token" } input type="password" name="token" required autofocus autocomplete="current-password"; }
                button .primary { "Log in" }
            }
            p .faint { "Whoever runs this server can make you one:" }
            (parts::hint("sq token add NAME --role operator"))
        },
    )
}

pub fn by_link(visit: &Visit) -> Result<Response> {
    #[derive(Deserialize)]
    struct Query {
        token: Option<String>,
    }
    let Some(invitation) = visit.request.query::<Query>()?.token else { return Ok(form("/", None)) };
    match visit.store.bearer_of_pass(Pass::Invitation, &invitation)? {
        Some(bearer) if visit.store.end_pass(&invitation)? => begin_session(visit, &bearer, "/"),
        _ => Err(Error::new(Code::Unauthorized, "that link has been used, or is over an hour old")),
    }
}

pub fn by_form(visit: &Visit) -> Result<Response> {
    let field = |name| visit.request.form_field(name).unwrap_or_default();
    let bearer = visit.store.bearer_of_token(field("token").trim())?;
    let bearer = bearer.ok_or_else(|| Error::new(Code::Unauthorized, "that is not a token, or it has been removed"))?;
    begin_session(visit, &bearer, parts::own_path(&field("next")))
}

pub fn leave(visit: &Visit) -> Result<Response> {
    visit.store.end_pass(&gate::session(visit.request).unwrap_or_default())?;
    Ok(with_cookie(visit, "", 0.0, "/login"))
}

fn begin_session(visit: &Visit, bearer: &Bearer, next: &str) -> Result<Response> {
    let session = visit.store.issue_pass(Pass::Session, &bearer.name)?;
    Ok(with_cookie(visit, &session, Pass::Session.lifetime_seconds(), next))
}

fn with_cookie(visit: &Visit, value: &str, seconds: f64, next: &str) -> Response {
    let cookie = Cookie::build((gate::cookie_name(visit.request), value))
        .path("/")
        .http_only(true)
        // With `Strict`, the link in a notice would always lead to the login.
        .same_site(SameSite::Lax)
        .secure(visit.server.address.url.scheme() == "https")
        .max_age(Duration::seconds_f64(seconds));
    ([(header::SET_COOKIE, cookie.to_string())], Redirect::to(next)).into_response()
}
