//! Bounded redaction: the secrets we know of, and the usual shapes of credentials.

use std::sync::{LazyLock, Mutex};

use regex::{Captures, Regex};
use serde_json::Value;

use super::finder::Finder;

pub const REDACTED: &str = "[REDACTED]";
/// Anything shorter would match ordinary text.
pub const SHORTEST: usize = 8;
const LONGEST_WORD: usize = 12;
/// A shorter part of a secret could be an ordinary word.
const SHORTEST_PART: usize = 16;

static KNOWN: LazyLock<Mutex<Finder<()>>> = LazyLock::new(|| {
    let mut known = Finder::default();
    for (name, value) in credentials() {
        add(&mut known, secret_part(&name, &value));
    }
    Mutex::new(known)
});

/// A URL's password, or the parameter by which a signed URL lets its holder in.
static IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    let password = r"(://[A-Za-z0-9._~%+-]*:)([A-Za-z0-9._~%!$&*+,;=:^-]+)(@)";
    let signature =
        r"([?&](?i-u:(?:x-amz-|x-goog-)?signature|sig|access_token|x-amz-security-token)=)([A-Za-z0-9._~%+/=-]{8,})()";
    Regex::new(&format!("{password}|{signature}")).expect("the patterns are valid")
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
    (is_secret_name(name) || password_of(value).is_some()) && !is_store_file(name, value)
}

fn password_of(url: &str) -> Option<&str> {
    let authority = url.split_once("://")?.1.split('/').next()?;
    let password = authority.rsplit_once('@')?.0.split_once(':')?.1;
    (!password.is_empty()).then_some(password)
}

/// What must be hidden of a variable, which may be nothing. A URL's host stays visible, to people and to policy.
pub fn secret_part<'v>(name: &str, value: &'v str) -> &'v str {
    let after_scheme = value.split_once("://").map(|(_, rest)| rest);
    match (password_of(value), after_scheme) {
        _ if !is_credential(name, value) => "",
        // Such as a JSON credential that names a URL.
        _ if value.contains(char::is_whitespace) || value.contains('"') => value,
        (Some(password), _) => password,
        (None, Some(_)) if name == "SQ_STORE" || name.ends_with("DATABASE_URL") => {
            value.split_once("password=").map_or("", |(_, rest)| rest.split('&').next().unwrap_or(rest))
        }
        (None, Some(rest)) if let Some((user, _)) = rest.split_once('@') => user,
        (None, Some(rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        (None, None) => value,
    }
}

/// Whether it could as well be ordinary text, as the password `postgres` could.
pub fn is_plain_word(secret: &str) -> bool {
    let mut letters = secret.bytes();
    let is_a_word = letters.next().is_some_and(|first| first.is_ascii_alphabetic())
        && letters.all(|letter| letter.is_ascii_lowercase());
    secret.len() < SHORTEST || (is_a_word && secret.len() <= LONGEST_WORD)
}

/// Replaces the passwords and signatures of any URLs.
pub fn replace_in_urls(text: &mut String, mut with: impl FnMut(&str) -> String) {
    // Most runs are spared compiling the pattern.
    let has_a_sign = |text: &str| ["@", "ignature=", "sig=", "oken="].iter().any(|sign| text.contains(sign));
    if text.contains("://") && has_a_sign(text) && IN_URL.is_match(text) {
        let replace = |found: &Captures| {
            let (_, [before, secret, after]) = found.extract();
            format!("{before}{}{after}", with(secret))
        };
        *text = IN_URL.replace_all(text, replace).into_owned();
    }
}

/// A store is a secret only as a URL, which may hold a password.
fn is_store_file(name: &str, value: &str) -> bool {
    name == "SQ_STORE" && !value.contains("://") && !value.contains("password=")
}

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('-', "_");
    let parts = ["secret", "passw", "passphrase", "credential", "api_key", "apikey", "private_key", "access_key"];
    let ends = ["token", "_key", "_pat", "_pass", "_pwd", "_dsn", "_auth", "sq_store", "database_url", "signature"];
    parts.iter().chain(&["authorization", "cookie", "webhook"]).any(|part| name.contains(part))
        || ends.iter().any(|end| name.ends_with(end))
}

/// Adds a secret that did not come from the environment, such as a header's value.
pub fn register(secret: &str) {
    add(&mut super::lock(&KNOWN), secret);
}

fn add(known: &mut Finder<()>, secret: &str) {
    let is_known = known.find(secret.as_bytes()).any(|(place, _)| place.len() == secret.len());
    if secret.len() >= SHORTEST && !is_known {
        let texts = [secret].into_iter().chain(telling_parts(secret));
        known.add(texts.map(|text| (text.to_owned(), ())).collect());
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
    super::lock(&KNOWN).replace(&mut text, |()| Some(REDACTED.into()));
    text
}

pub fn redact(text: &str) -> String {
    let mut text = redact_known(text);
    replace_in_urls(&mut text, |_| REDACTED.into());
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
