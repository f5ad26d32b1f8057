//! Secrets: a program holds a placeholder, which is filled in as a call leaves and put back in what returns.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Toolbox;
use crate::{
    domain::{
        Code, Error, Remedy, Result,
        grant::{Grant, GrantKind},
        text,
        tool_result::ToolResult,
    },
    os::{self, secrets},
};

const MARK: &str = "{{sq-secret:";
/// Stands for some of a secret, and so is never filled in.
const PART_MARK: &str = "{{sq-secret-part:";
/// Replacing anything shorter would garble ordinary text.
const SHORTEST: usize = 4;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{sq-secret:([^{}]+)\}\}").expect("the pattern is valid"));

pub fn placeholder(name: &str) -> String {
    format!("{MARK}{name}}}}}")
}

pub fn is_in(text: &str) -> bool {
    text.contains(MARK)
}

/// Whether writing it down would put a mark where a secret, or some of one, was meant.
pub fn is_hidden_in(text: &str) -> bool {
    is_in(text) || text.contains(PART_MARK)
}

/// For text that `require_secrets` has passed.
pub fn fill(text: &str) -> String {
    if !is_in(text) {
        return text.to_owned();
    }
    PLACEHOLDER
        .replace_all(text, |found: &Captures| os::env(&found[1]).unwrap_or_else(|| found[0].to_owned()))
        .into_owned()
}

pub fn fill_json(value: &Value) -> Value {
    let mut filled = value.clone();
    each_text(&mut filled, &mut |text| *text = fill(text));
    filled
}

pub fn fill_fields(fields: &Map<String, Value>) -> Map<String, Value> {
    fields.iter().map(|(name, value)| (name.clone(), fill_json(value))).collect()
}

pub(super) fn each_text(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, change)),
        Value::Object(fields) => {
            for (mut name, mut field) in std::mem::take(fields) {
                change(&mut name);
                each_text(&mut field, change);
                fields.insert(name, field);
            }
        }
        _ => {}
    }
}

/// The ways in which a server or a command usually echoes a value.
fn spellings(value: &str) -> Vec<String> {
    let escaped = |plain: &str| {
        let quoted = text::to_json(&plain);
        quoted[1..quoted.len() - 1].to_owned()
    };
    let in_form: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let mut spellings = vec![
        value.to_owned(),
        escaped(value),
        escaped(&escaped(value)),
        in_form.replace('+', "%20"),
        in_form,
        BASE64_STANDARD.encode(value),
    ];
    // Inside longer Base64, such as Basic credentials, the whole groups of three bytes depend on where it begins.
    let groups = (0..3).map(|skipped| &value.as_bytes()[skipped..]).map(|rest| &rest[..rest.len() / 3 * 3]);
    spellings.extend(groups.filter(|whole| whole.len() >= 6).map(|whole| BASE64_STANDARD.encode(whole)));
    spellings.dedup();
    spellings
}

impl Toolbox {
    /// Blocks unless the variable is granted as a secret, to some host, and is set.
    pub fn require_secret(&self, name: &str) -> Result<()> {
        if !self.grants.secret_names().any(|granted| granted == name) {
            return Err(Error::needs(Grant::of(GrantKind::Secret, name), &format!("use the secret {name}")));
        }
        let refuse = |problem: String, remedy| Err(Error::new(Code::InvalidConfig, problem).remedy(remedy));
        match os::env(name) {
            None => refuse(
                format!("the secret {name} is granted, but that variable is not set"),
                Remedy::SetVariable(name.into()),
            ),
            Some(value) if value.len() < SHORTEST => refuse(
                format!("the secret {name} has under {SHORTEST} characters, too few to keep it out of the journal"),
                Remedy::LengthenSecret,
            ),
            Some(value) => {
                secrets::register(&value);
                Ok(())
            }
        }
    }

    /// Blocks unless each secret in `arguments` may go to `host`, or without one, anywhere.
    pub fn require_secrets(&self, arguments: &impl Serialize, host: Option<&str>) -> Result<()> {
        let json = text::to_json(arguments);
        if !is_in(&json) {
            return Ok(());
        }
        for found in PLACEHOLDER.captures_iter(&json) {
            let name = &found[1];
            self.require_secret(name)?;
            let scope = host.map_or_else(|| name.to_owned(), |host| format!("{name}@{host}"));
            self.require(
                Grant::of(GrantKind::Secret, scope),
                &format!("send the secret {name} to {}", host.unwrap_or("a command or a tool")),
            )?;
        }
        Ok(())
    }

    /// Each spelling of each granted secret, and what takes its place. Whole secrets come before their parts.
    fn disguises(&self) -> Vec<(String, String)> {
        let mut wholes = Vec::new();
        let mut parts = Vec::new();
        for name in self.grants.secret_names() {
            let Some(value) = os::env(name).filter(|value| value.len() >= SHORTEST) else { continue };
            wholes.extend(spellings(&value).into_iter().map(|spelling| (spelling, placeholder(name))));
            parts.extend(
                secrets::telling_parts(&value)
                    .into_iter()
                    .map(|part| (part.to_owned(), format!("{PART_MARK}{name}}}}}"))),
            );
        }
        [wholes, parts].concat()
    }

    pub(super) fn hide_secrets(&self, result: &mut ToolResult) {
        for (spelling, placeholder) in self.disguises() {
            let mut hide = |text: &mut String| {
                if text.contains(&spelling) {
                    *text = text.replace(&spelling, &placeholder);
                }
            };
            hide(&mut result.output);
            result.error.iter_mut().for_each(&mut hide);
            each_text(&mut result.details, &mut hide);
        }
    }

    /// Bytes as a result: as text if they are UTF-8, and otherwise as Base64 with `details.base64` set.
    pub fn bytes_result(&self, bytes: Vec<u8>) -> ToolResult {
        let mut bytes = match String::from_utf8(bytes) {
            Ok(text) => return ToolResult::text(text),
            Err(not_text) => not_text.into_bytes(),
        };
        for (spelling, placeholder) in self.disguises() {
            let pattern = regex::bytes::Regex::new(&regex::escape(&spelling)).expect("an escaped pattern is valid");
            bytes = pattern.replace_all(&bytes, regex::bytes::NoExpand(placeholder.as_bytes())).into_owned();
        }
        ToolResult::text(BASE64_STANDARD.encode(bytes)).with_details(serde_json::json!({ "base64": true }))
    }
}
