//! The pages for people. Each is whole without its script, which only keeps it up to date.

pub mod diff;
pub mod evaluations;
mod layout;
pub mod log;
pub mod login;
pub mod needs;
mod parts;
pub mod run;
pub mod runs;
pub mod schedules;
pub mod workers;

use axum::response::{IntoResponse, Redirect, Response};
use http::{Method, request::Parts};
use maud::html;
use serde_json::{Map, Value};

pub use self::{layout::asset, parts::run_path};
use super::{
    actions::Action,
    visit::{self, Visit},
};
use crate::{
    domain::{Code, Error, Result},
    views::Hints,
};

/// Does what a form asks, and sends the browser on. A field whose name starts with `json:` holds JSON, and any other text.
pub fn act<A: Action>(visit: &Visit) -> Result<Response> {
    let mut options = Map::new();
    for (name, value) in url::form_urlencoded::parse(&visit.request.body) {
        // A browser sends each line end as CRLF.
        let value = value.replace("\r\n", "\n");
        match name.strip_prefix("json:") {
            _ if name == "proof" || name == "back" => None,
            Some(_) if value.trim().is_empty() => None,
            Some(name) => options.insert(name.into(), visit::parse_json(&format!("the {name}"), value.as_bytes())?),
            None => options.insert(name.into(), value.into()),
        };
    }
    A::with_options(Value::Object(options))?.perform(visit)?;
    let page = match visit.request.form_field("back") {
        Some(back) => parts::own_path(&back).to_owned(),
        // A retry goes on as another order.
        None => run_path(&visit.store.latest_try(&visit.order_id()?)?.id),
    };
    Ok(Redirect::to(&format!("{page}?done={}", A::NAME)).into_response())
}

pub fn refusal(hints: &Hints, head: &Parts, error: &Error) -> Response {
    if error.code == Code::Unauthorized {
        let wanted = head.uri.path_and_query().map_or("/", |wanted| wanted.as_str());
        return match (head.uri.path(), &head.method) {
            ("/login", _) => login::form("/", Some(&error.message)),
            (_, &Method::GET) => login::form(wanted, None),
            _ => login::form("/", Some("Nothing was done, since you are no longer logged in.")),
        };
    }
    let heading = if head.method == Method::POST { "That was not done" } else { "That cannot be shown" };
    layout::bare(
        heading,
        html! {
            p { (parts::sentence(&error.message)) }
            (parts::hint(&hints.hint(error).unwrap_or_default()))
            p { a href="/" { "See what needs you" } }
        },
    )
}
