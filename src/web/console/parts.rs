//! What several pages are made of.

use maud::{Markup, PreEscaped, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::{
    domain::{Time, text},
    os::secrets,
    pages,
    views::times,
    web::{gate, visit::Visit},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// Characters of one value. The API has the rest.
const LONGEST_VALUE: usize = 20_000;

/// Anybody's text, with its secrets masked.
pub fn said(text: &str) -> Markup {
    PreEscaped(pages::escaped(text))
}

/// A message of ours, which is written to follow "Error:".
pub fn sentence(message: &str) -> Markup {
    let is_prose = message.split(' ').next().is_some_and(|word| word.chars().all(|letter| letter.is_ascii_lowercase()));
    let mut message = text::abbreviate(message, LONGEST_VALUE).into_owned();
    if is_prose && let Some(first) = message.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    said(&message)
}

pub fn encoded(part: &str) -> String {
    utf8_percent_encode(part, RESERVED).to_string()
}

pub fn run_path(order_id: &str) -> String {
    format!("/runs/{}", encoded(order_id))
}

pub fn schedule_path(name: &str) -> String {
    format!("/schedules/{}", encoded(name))
}

/// A path that a browser has sent, unless it could lead to another site.
pub fn own_path(path: &str) -> &str {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && path.starts_with('/') && !path.starts_with("//") { path } else { "/" }
}

pub fn tag(status: &str) -> Markup {
    html! { span class={ "tag " (status) } { (status.replace('_', " ")) } }
}

pub fn when(at: Time, now: Time) -> Markup {
    let words = match now - at {
        ahead @ ..-1.0 => format!("in {}", times::span(-ahead)),
        ..10.0 => "just now".into(),
        ago => format!("{} ago", times::span(ago)),
    };
    html! { time datetime=(at) title=(at) { (words) } }
}

/// A text as it is, an object as a list of its fields, and anything else as JSON.
pub fn value(value: &Value) -> Markup {
    let whole = |value: &Value| {
        let shown = value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
        let is_cut = shown.chars().count() > LONGEST_VALUE;
        html! {
            pre { (said(&text::abbreviate(&shown, LONGEST_VALUE))) }
            @if is_cut { p .fault { "This is only the start of " (shown.len()) " bytes." } }
        }
    };
    match &secrets::redact_json(value) {
        Value::Object(fields) if (1..=100).contains(&fields.len()) => html! {
            dl .value { @for (name, field) in fields { dt { (said(name)) } dd { (whole(field)) } } }
        },
        other => html! { div .value { (whole(other)) } },
    }
}

pub fn hint(words: &str) -> Markup {
    html! { @if !words.is_empty() { pre .hint { (said(words)) } } }
}

pub fn empty(heading: &str, advice: Markup) -> Markup {
    html! { div .empty { h2 { (heading) } p .faint { (advice) } } }
}

pub fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// Enter makes a new line here, so that it cannot press a button that nobody meant.
pub fn field(label: &str, name: &str, is_required: bool) -> Markup {
    html! { label .field { span { (label) } textarea name=(name) rows="1" required[is_required] {} } }
}

/// Without `back`, it leads on to its run.
pub fn form(visit: &Visit, action: &str, back: Option<&str>, content: Markup) -> Markup {
    html! {
        form method="post" action=(action) {
            (hidden("proof", &gate::form_proof(visit.request)))
            @if let Some(back) = back { (hidden("back", back)) }
            (content)
        }
    }
}
