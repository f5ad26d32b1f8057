//! One request, as a handler sees it.

use std::net::IpAddr;

use axum::{
    body::Bytes,
    response::{IntoResponse, Response},
};
use http::{header, request::Parts};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::Server;
use crate::{
    domain::{
        Code, Error, OrderId, Result,
        access::{Bearer, Rank},
        text,
    },
    store::Store,
    views::{self, Hints},
    worker::Runner,
};

pub struct Incoming {
    pub head: Parts,
    pub peer: IpAddr,
    /// The path's one parameter: an id or a name.
    pub subject: String,
    pub body: Bytes,
}

impl Incoming {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        serde_urlencoded::from_str(self.head.uri.query().unwrap_or("")).map_err(|cause| {
            Error::new(Code::Usage, format!("the query is wrong: {cause}"))
                .hint("/api/openapi.json lists what each route takes.")
        })
    }

    pub fn form_field(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(&self.body).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

pub struct Visit<'a> {
    pub server: &'a Server,
    pub runner: &'a Runner,
    pub store: &'a Store,
    pub hints: &'a Hints,
    pub request: &'a Incoming,
    /// Absent on a route that is open to anyone.
    pub bearer: Option<Bearer>,
}

impl Visit<'_> {
    pub fn actor(&self) -> &str {
        self.bearer.as_ref().map_or("", |bearer| &bearer.name)
    }

    pub fn may_act(&self) -> bool {
        self.bearer.as_ref().is_some_and(|bearer| bearer.role == Rank::Operator)
    }

    pub fn order_id(&self) -> Result<OrderId> {
        self.store.find_order(&self.request.subject)
    }
}

pub fn parse_json(what: &str, bytes: &[u8]) -> Result<Value> {
    let invalid = |problem| {
        Error::new(Code::InvalidInput, format!("{what} {problem}")).hint("Nothing was done. Send JSON in UTF-8.")
    };
    let value = serde_json::from_slice(bytes).map_err(|cause| invalid(format!("is not valid JSON: {cause}")))?;
    if text::is_too_deep(&value) {
        return Err(invalid(format!("is nested more than {} levels deep", text::MAX_DEPTH)));
    }
    Ok(value)
}

pub fn typed(content_type: &'static str, body: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}

pub fn json(view: &impl Serialize) -> Response {
    typed("application/json", format!("{}\n", views::redacted(view)))
}
