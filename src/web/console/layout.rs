//! The frame around each page, and the files that it loads.

use std::sync::LazyLock;

use axum::response::Response;
use http::{HeaderValue, header};
use maud::{DOCTYPE, Markup, html};
use serde::Deserialize;

use super::parts::{form, said};
use crate::{
    domain::{Code, Error, Result, text},
    pages,
    web::visit::{self, Visit},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Needs,
    Runs,
    Schedules,
    Evaluations,
    Workers,
}

const TABS: [(Tab, &str, &str); 5] = [
    (Tab::Needs, "/", "Needs you"),
    (Tab::Runs, "/runs", "Runs"),
    (Tab::Schedules, "/schedules", "Schedules"),
    (Tab::Evaluations, "/evaluations", "Evaluations"),
    (Tab::Workers, "/workers", "Workers"),
];

const SCRIPT: &str = include_str!("console.js");
static STYLE: LazyLock<String> = LazyLock::new(|| {
    [pages::STYLE, pages::trace::STYLE, pages::evaluation::STYLE, include_str!("console.css")].concat()
});
/// In each asset's address, so that a browser can keep it for good.
static EDITION: LazyLock<String> =
    LazyLock::new(|| text::sha256([&STYLE, SCRIPT, pages::evaluation::SCRIPT].concat())[..12].to_owned());

pub fn asset(visit: &Visit) -> Result<Response> {
    let mut response = match visit.request.subject.as_str() {
        "console.css" => visit::typed("text/css; charset=utf-8", STYLE.as_str()),
        "console.js" => visit::typed("text/javascript; charset=utf-8", SCRIPT),
        "evaluation.js" => visit::typed("text/javascript; charset=utf-8", pages::evaluation::SCRIPT),
        "icon.svg" => visit::typed("image/svg+xml", include_str!("icon.svg")),
        _ => return Err(Error::new(Code::NotFound, "there is no such file")),
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("max-age=31536000, immutable"));
    Ok(response)
}

fn asset_path(name: &str) -> String {
    format!("/assets/{name}?{}", *EDITION)
}

fn document(title: &str, script: Option<&str>, body: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (said(title)) " · sq" }
                link rel="icon" href=(asset_path("icon.svg"));
                link rel="stylesheet" href=(asset_path("console.css"));
                @if let Some(script) = script { script type="module" src=(asset_path(script)) {} }
            }
            body { (body) }
        }
    };
    visit::typed("text/html; charset=utf-8", page.into_string())
}

/// For somebody who may not be logged in.
pub fn bare(heading: &str, body: Markup) -> Response {
    document(heading, None, html! { main .alone { span .logo { "sq" } h1 { (heading) } (body) } })
}

/// A page that keeps itself up to date.
pub fn page(visit: &Visit, tab: Tab, title: &str, body: Markup) -> Result<Response> {
    still_page(visit, tab, title, Some("console.js"), body)
}

/// One that stays as it is, but for what its `script` does.
pub fn still_page(visit: &Visit, tab: Tab, title: &str, script: Option<&str>, body: Markup) -> Result<Response> {
    Ok(document(
        title,
        script,
        html! {
            a .skip href="#page" { "Skip to the page" }
            header {
                a .logo href="/" aria-label="sq" { "sq" }
                nav aria-label="Sections" {
                    @for (each, path, name) in TABS {
                        a href=(path) aria-current=[(each == tab).then_some("page")] { (name) }
                    }
                }
                (form(visit, "/logout", None, html! {
                    span .faint { (said(visit.actor())) @if !visit.may_act() { " (viewer)" } }
                    button .quiet { "Log out" }
                }))
            }
            p #offline role="alert" hidden { "The server does not answer, so this page may be out of date." }
            @if let Some(words) = confirmation(visit) { p #done role="status" { (words) } }
            main #page { (body) }
        },
    ))
}

fn confirmation(visit: &Visit) -> Option<&'static str> {
    #[derive(Deserialize)]
    struct Query {
        done: String,
    }
    Some(match visit.request.query::<Query>().ok()?.done.as_str() {
        "allow" => "Allowed.",
        "deny" => "Denied.",
        "signal" => "The signal is sent.",
        "retry" => "It goes on in a fork, which repeats no finished call.",
        "cancel" => "Cancelled.",
        "pause" => "Paused.",
        "resume" => "Resumed.",
        "reconcile" => "Recorded.",
        "approve" => "Approved.",
        "send-back" => "Sent back.",
        "run" => "A run is queued.",
        _ => return None,
    })
}
