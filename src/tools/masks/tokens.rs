//! Where credentials stand in requests and replies, by the conventions of HTTP, OAuth and the usual services.

use serde::Deserialize;
use serde_json::Value;

use crate::{domain::tool_result::ToolResult, os::secrets};

/// The ends of fields' names, in lower case and without separators.
const FIELD_ENDS: [&str; 12] = [
    "accesstoken",
    "refreshtoken",
    "idtoken",
    "authtoken",
    "apitoken",
    "sessiontoken",
    "bearertoken",
    "apikey",
    "secret",
    "secretaccesskey",
    "privatekey",
    "password",
];
/// Longer names that end so are often cursors, such as `next_page_token`.
const WHOLE_FIELDS: [&str; 3] = ["token", "jwt", "sessionid"];
const TOKEN_HEADERS: [&str; 4] = ["authorization", "x-auth-token", "x-access-token", "x-subject-token"];
/// No reply to a login is longer.
const LONGEST_SEARCHED: usize = 256 << 10;

pub struct Token {
    /// The field or the cookie that held it.
    pub label: String,
    pub value: String,
    /// Later calls may stand on it. Any page may set a cookie, so one counts only in the reply to a POST.
    pub is_of_login: bool,
}

/// What a program says of a call's result: that all of it is secret, or these fields.
#[derive(Default, Deserialize)]
#[serde(untagged)]
enum Declared {
    Whole(bool),
    Fields(Vec<String>),
    #[default]
    Nothing,
}

fn is_credential_field(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    WHOLE_FIELDS.contains(&name.as_str()) || FIELD_ENDS.iter().any(|end| name.ends_with(end))
}

/// The credentials that a result hands out.
pub fn in_reply(arguments: &Value, result: &ToolResult) -> Vec<Token> {
    let declared = Declared::deserialize(&arguments["secret"]).unwrap_or_default();
    let names = if let Declared::Fields(names) = &declared { names.as_slice() } else { &[] };
    let mut tokens = in_body(&result.output, names);
    let mut found = |label: &str, value: &str, is_of_login| {
        tokens.push(Token { label: label.to_owned(), value: value.to_owned(), is_of_login });
    };
    if matches!(declared, Declared::Whole(true)) && !result.output.trim().is_empty() {
        found("output", result.output.trim(), true);
    }
    for (name, value) in headers_of(&result.details) {
        let is_among = |known: &str| known.eq_ignore_ascii_case(name);
        if is_among("set-cookie") {
            // Several are joined by commas, and each has attributes after a semicolon.
            let cookies = value.split(", ").filter_map(|cookie| cookie.split(';').next()?.split_once('='));
            for (name, value) in cookies.filter(|(_, value)| !secrets::is_plain_word(value)) {
                found(name, value, arguments["method"] == "POST");
            }
        } else if TOKEN_HEADERS.into_iter().chain(names.iter().map(String::as_str)).any(is_among)
            && let Some(token) = value.rsplit(' ').next().filter(|token| !secrets::is_plain_word(token))
        {
            found(name, token, true);
        }
    }
    tokens
}

/// As `sq.http` records them, or as a script's request does.
fn headers_of(details: &Value) -> impl Iterator<Item = (&str, &str)> {
    let by_name = details["headers"].as_object().into_iter().flatten();
    let lines = details["head"].as_str().unwrap_or("").lines().filter_map(|line| line.split_once(": "));
    by_name.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))).chain(lines)
}

/// In JSON, or in a form as older OAuth servers send one. `names` are secret whatever they look like.
pub fn in_body(body: &str, names: &[String]) -> Vec<Token> {
    let may_have_some = || {
        let lower = body.to_ascii_lowercase();
        ["token", "secret", "key", "password", "jwt", "session"].iter().any(|word| lower.contains(word))
    };
    let mut tokens = Vec::new();
    if names.is_empty() && (body.len() > LONGEST_SEARCHED || !may_have_some()) {
        return tokens;
    }
    let document = if body.starts_with("access_token=") {
        url::form_urlencoded::parse(body.trim().as_bytes()).map(|(name, value)| (name.into_owned(), value)).collect()
    } else {
        serde_json::from_str(body).unwrap_or_default()
    };
    collect(&document, names, false, &mut tokens);
    tokens
}

fn collect(value: &Value, names: &[String], is_in_list: bool, tokens: &mut Vec<Token>) {
    for item in value.as_array().into_iter().flatten() {
        collect(item, names, true, tokens);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let is_declared = names.contains(name) || (name == "access_token" && !is_in_list);
        match field.as_str() {
            Some(text)
                if is_declared && !text.is_empty() || is_credential_field(name) && !secrets::is_plain_word(text) =>
            {
                // A listing is data, which a fork reads anew.
                tokens.push(Token {
                    label: name.clone(),
                    value: text.to_owned(),
                    is_of_login: is_declared || !is_in_list,
                });
            }
            _ => collect(field, names, is_in_list, tokens),
        }
    }
}

/// Replaces the credentials that a program has put into a call by itself, where their places give them away.
pub fn replace_in_arguments(arguments: &mut Value, with: &mut impl FnMut(&str) -> String) {
    let mut replace = |text: &str| {
        if text.is_empty() || text.contains("{{sq-") { text.to_owned() } else { with(text) }
    };
    replace_fields(arguments, &is_credential_field, &mut replace);
}

fn replace_fields(value: &mut Value, is_secret: &dyn Fn(&str) -> bool, replace: &mut impl FnMut(&str) -> String) {
    // A form is a list of pairs.
    if let Some([Value::String(name), Value::String(text)]) = value.as_array_mut().map(Vec::as_mut_slice)
        && is_secret(name)
    {
        *text = replace(text);
    }
    for item in value.as_array_mut().into_iter().flatten() {
        replace_fields(item, is_secret, replace);
    }
    for (name, field) in value.as_object_mut().into_iter().flatten() {
        match (name.to_ascii_lowercase().as_str(), field) {
            ("cookie", Value::String(cookies)) => {
                let hide = |cookie: &str| match cookie.split_once('=') {
                    Some((name, value)) => format!("{name}={}", replace(value)),
                    None => cookie.to_owned(),
                };
                *cookies = cookies.split(';').map(hide).collect::<Vec<_>>().join(";");
            }
            ("authorization", Value::String(text)) if let Some((scheme, credentials)) = text.split_once(' ') => {
                *text = format!("{scheme} {}", replace(credentials));
            }
            (_, Value::String(text)) if is_secret(name) => *text = replace(text),
            ("headers" | "env", fields) => replace_fields(fields, &is_secret_header, replace),
            (_, other) => replace_fields(other, is_secret, replace),
        }
    }
}

fn is_secret_header(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    (secrets::is_secret_name(name) || lower.contains("signature")) && lower != "idempotency-key"
}
