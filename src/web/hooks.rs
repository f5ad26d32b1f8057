//! Deliveries of webhooks, and the two ways of signing one.

use axum::response::Response;
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use sha2::Sha256;

use super::{
    throttle::Caller,
    visit::{self, Incoming, Visit},
};
use crate::{
    domain::{Code, Error, OrderId, Result},
    os::{self, secrets},
};

/// How far a signed timestamp may be from our clock, in seconds.
const TOLERANCE: f64 = 300.0;
const LONGEST_ID: usize = 256;

#[derive(Serialize, JsonSchema)]
pub struct Acknowledgement {
    /// `accepted`, `duplicate`, or `ignored` for GitHub's ping.
    status: &'static str,
    work_order_id: Option<OrderId>,
}

pub fn receive(visit: &Visit) -> Result<Response> {
    let request = visit.request;
    // A stranger learns nothing of which names there are.
    let webhook = visit.store.webhook(&request.subject)?.ok_or_else(unsigned)?;
    let secret = os::env(&webhook.secret).ok_or_else(|| {
        Error::new(Code::InvalidConfig, format!("the server lacks the variable {}", webhook.secret))
            .hint("Set it, and start the server again.")
    })?;
    secrets::register(&secret);
    let id = signed_id(request, &secret)?;
    if !(1..=LONGEST_ID).contains(&id.len()) {
        return Err(Error::new(Code::InvalidInput, format!("a delivery needs an id of 1 to {LONGEST_ID} bytes"))
            .hint("Send it as X-GitHub-Delivery or webhook-id, the same each time that it is sent."));
    }
    visit.server.throttle.count(Caller::Webhook(webhook.name.clone()))?;
    if request.header("x-github-event") == Some("ping") {
        return Ok(visit::json(&Acknowledgement { status: "ignored", work_order_id: None }));
    }
    let receipt = visit.store.receive(&webhook, id, &payload(request)?)?;
    let (code, status) =
        if receipt.is_repeat { (StatusCode::OK, "duplicate") } else { (StatusCode::ACCEPTED, "accepted") };
    let mut response = visit::json(&Acknowledgement { status, work_order_id: Some(receipt.order_id) });
    *response.status_mut() = code;
    Ok(response)
}

fn unsigned() -> Error {
    Error::new(Code::Unauthorized, "there is no such webhook, or the signature does not match").hint(
        "Sign the body's exact bytes, as X-Hub-Signature-256 or as webhook-signature. See the names: sq webhook list",
    )
}

fn is_signature(key: &[u8], parts: &[&[u8]], signature: &[u8]) -> bool {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("a key can have any length");
    parts.iter().for_each(|part| mac.update(part));
    mac.verify_slice(signature).is_ok()
}

/// The delivery's id, if its signature is good.
fn signed_id<'a>(request: &'a Incoming, secret: &str) -> Result<&'a str> {
    let header = |name| request.header(name).unwrap_or("");
    if let Some(signature) = header("x-hub-signature-256").strip_prefix("sha256=") {
        let is_good =
            hex::decode(signature).is_ok_and(|signature| is_signature(secret.as_bytes(), &[&request.body], &signature));
        return if is_good { Ok(header("x-github-delivery")) } else { Err(unsigned()) };
    }
    let id = header("webhook-id");
    let timestamp = header("webhook-timestamp");
    let signed = [id.as_bytes(), b".", timestamp.as_bytes(), b".", &request.body];
    // The standard's libraries decode a secret with or without its prefix. A sender that has none signs with it as it is.
    let decoded = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret));
    let keys: Vec<&[u8]> =
        decoded.as_deref().into_iter().chain([secret.as_bytes()]).filter(|key| !key.is_empty()).collect();
    let signatures = header("webhook-signature").split(' ').take(8);
    let mut signatures = signatures.filter_map(|each| BASE64_STANDARD.decode(each.strip_prefix("v1,")?).ok());
    if !signatures.any(|signature| keys.iter().any(|key| is_signature(key, &signed, &signature))) {
        return Err(unsigned());
    }
    if !timestamp.parse::<f64>().is_ok_and(|sent| (os::now().seconds() - sent).abs() <= TOLERANCE) {
        return Err(Error::new(
            Code::Unauthorized,
            "webhook-timestamp is more than five minutes from this server's time",
        )
        .hint("Sign each attempt anew, with the time in Unix seconds."));
    }
    Ok(id)
}

/// GitHub sends its JSON in a form's field, unless it is told otherwise.
fn payload(request: &Incoming) -> Result<Value> {
    match request.body.starts_with(b"payload=") {
        true => visit::parse_json("the payload", request.form_field("payload").unwrap_or_default().as_bytes()),
        false => visit::parse_json("the body", &request.body),
    }
}
