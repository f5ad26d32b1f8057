//! Bounded redaction: the secrets we know of, and the usual shapes of credentials.

use std::sync::{LazyLock, Mutex};

use regex::Regex;
use serde_json::Value;

pub const REDACTED: &str = "[REDACTED]";
/// Anything shorter would match ordinary text.
const SHORTEST: usize = 8;
/// A shorter part of a secret could be an ordinary word.
const SHORTEST_PART: usize = 16;

static KNOWN: LazyLock<Mutex<Vec<String>>> = LazyLock::new(|| {
    let mut known = Vec::new();
    credentials().for_each(|(_, value)| add(&mut known, &value));
    Mutex::new(known)
});

/// Text without one of these cannot match `SHAPES`, which spares most runs from compiling it.
const MARKERS: [&str; 13] = [
    "sk-",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "xox",
    "akia",
    "bearer ",
    "private key",
    "://",
    "key",
    "token",
    "secret",
];

static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"(?-u:\b)(?:sk-|gh[pos]_|github_pat_|xox[a-z]-)[A-Za-z0-9_-]{12,}",
        r"AKIA[A-Z0-9]{16}",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
        r"(?<bearer>(?i-u:bearer) )[A-Za-z0-9._~+/=-]{8,}",
        r"(?<user>://[A-Za-z0-9._%-]+:)[!-.0-?A-~]+(?<host>@)",
        r#"(?<name>(?i-u:api[_-]?key|secret|token|passw(?:or)?d)["']? ?[:=] ?["']?)[A-Za-z0-9._~+/=!@#$%^*-]{6,}"#,
    ];
    Regex::new(&shapes.join("|")).expect("the patterns are valid")
});

/// The variables that look like credentials, by their names or by a password in a URL.
pub fn credentials() -> impl Iterator<Item = (String, String)> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables.filter(|(name, value)| is_credential(name, value))
}

fn is_credential(name: &str, value: &str) -> bool {
    let has_password = || value.contains('@') && url::Url::parse(value).is_ok_and(|url| url.password().is_some());
    (is_secret_name(name) || has_password()) && !is_store_file(name, value)
}

/// Whether it is a credential that is long enough to be told from ordinary text.
pub fn can_be_hidden(name: &str, value: &str) -> bool {
    value.len() >= SHORTEST && is_credential(name, value)
}

/// A store is a secret only as a URL, which may hold a password.
fn is_store_file(name: &str, value: &str) -> bool {
    name == "SQ_STORE" && !value.contains("://") && !value.contains("password=")
}

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('-', "_");
    ["secret", "passw", "credential", "api_key", "apikey", "private_key", "access_key", "authorization", "cookie"]
        .iter()
        .any(|part| name.contains(part))
        || ["token", "_key", "_pat", "sq_store", "database_url"].iter().any(|end| name.ends_with(end))
}

/// Adds a secret that did not come from the environment, such as a header's value.
pub fn register(secret: &str) {
    add(&mut super::lock(&KNOWN), secret);
}

fn add(known: &mut Vec<String>, secret: &str) {
    if secret.len() >= SHORTEST && !known.iter().any(|other| other == secret) {
        known.push(secret.to_owned());
        known.extend(telling_parts(secret).into_iter().map(str::to_owned));
    }
}

/// What gives a secret away without being all of it: the value without its final newline, and of one with several lines,
/// such as a private key, the random-looking words. Its other words, like a project's name in a JSON credential, may well
/// stand in ordinary files too.
pub fn telling_parts(secret: &str) -> Vec<&str> {
    let trimmed = Some(secret.trim()).filter(|trimmed| *trimmed != secret && trimmed.len() >= SHORTEST);
    let mut parts = Vec::from_iter(trimmed);
    if !secret.contains('\n') && !secret.contains("\\n") {
        return parts;
    }
    let is_separator = |character: char| !character.is_ascii_alphanumeric() && !"+/_-".contains(character);
    for line in secret.lines().flat_map(|line| line.split("\\n")).map(str::trim) {
        let mut label = "";
        for word in line.split(is_separator).filter(|word| !word.is_empty()) {
            let is_set_apart = word == line || is_secret_name(label);
            if word.len() >= SHORTEST_PART && looks_random(word.as_bytes(), is_set_apart) {
                parts.push(word);
            }
            label = word;
        }
    }
    parts
}

/// It mixes letters and digits. So may a name, such as `acme2024`, which has one case and is not hexadecimal. Such a word
/// counts only if it is set apart, by a line of its own or a label such as `password`.
fn looks_random(word: &[u8], is_set_apart: bool) -> bool {
    let has = |kind: fn(&u8) -> bool| word.iter().any(kind);
    let has_both_cases = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    let is_no_name = is_set_apart || has_both_cases || word.iter().all(u8::is_ascii_hexdigit);
    has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && is_no_name
}

/// Removes only what is certainly a secret, and so leaves source code as it is.
pub fn redact_known(text: &str) -> String {
    let mut text = text.to_owned();
    for secret in super::lock(&KNOWN).iter() {
        if text.contains(secret) {
            text = text.replace(secret, REDACTED);
        }
    }
    text
}

pub fn redact(text: &str) -> String {
    let text = redact_known(text);
    let lower = text.to_ascii_lowercase();
    if !MARKERS.iter().chain(&["passw"]).any(|marker| lower.contains(marker)) {
        return text;
    }
    SHAPES.replace_all(&text, format!("${{bearer}}${{user}}${{name}}{REDACTED}${{host}}")).into_owned()
}

/// `redact` for every text of a document of our own, whose keys say nothing about their values.
pub fn redact_texts(value: &mut Value) {
    match value {
        Value::String(text) if text.len() >= SHORTEST => *text = redact(text),
        Value::Array(items) => items.iter_mut().for_each(redact_texts),
        Value::Object(fields) => fields.values_mut().for_each(redact_texts),
        _ => {}
    }
}

pub fn redact_json(value: &Value) -> Value {
    match value {
        Value::String(text) => redact(text).into(),
        Value::Array(items) => items.iter().map(redact_json).collect(),
        Value::Object(fields) => {
            let redact_field =
                |name: &str, value| if is_secret_name(name) { REDACTED.into() } else { redact_json(value) };
            fields.iter().map(|(name, value)| (name.clone(), redact_field(name, value))).collect()
        }
        other => other.clone(),
    }
}

/// `redact_known` for JSON. It comes before escaping, which would disguise a secret that holds a quote.
pub fn redact_strings(value: &Value) -> Value {
    match value {
        Value::String(text) => redact_known(text).into(),
        Value::Array(items) => items.iter().map(redact_strings).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (redact_known(name), redact_strings(value))).collect()
        }
        other => other.clone(),
    }
}
