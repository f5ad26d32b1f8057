//! Small pure helpers for digests, identifiers and text that people read.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Time;

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Like `String::from_utf8_lossy`, and many times faster for what is valid.
pub fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|fault| String::from_utf8_lossy(fault.as_bytes()).into())
}

/// Changes each text of a value, the names of its fields too.
pub fn each_text(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, change)),
        Value::Object(fields) => {
            // Names seldom change, and only then is the map built anew.
            let mut renamed = BTreeMap::new();
            let mut changed = String::new();
            for (name, field) in fields.iter_mut() {
                changed.clone_from(name);
                change(&mut changed);
                if changed != *name {
                    renamed.insert(name.clone(), changed.clone());
                }
                each_text(field, change);
            }
            if !renamed.is_empty() {
                let rename = |(name, field)| (renamed.remove(&name).unwrap_or(name), field);
                *fields = std::mem::take(fields).into_iter().map(rename).collect();
            }
        }
        _ => {}
    }
}

/// A digest that does not depend on the order of object keys.
pub fn json_digest(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sha256(to_json(&sorted))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys and serialize without error")
}

pub fn json_size(value: &impl Serialize) -> usize {
    struct Count(usize);
    impl std::io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut count = Count(0);
    serde_json::to_writer(&mut count, value).expect("our types have string keys and serialize without error");
    count.0
}

pub fn to_value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("our types have string keys and serialize without error")
}

/// How deep JSON may nest. The parser stops at 128, and our records wrap a value a few levels more.
pub const MAX_DEPTH: usize = 100;

pub fn is_too_deep(value: &Value) -> bool {
    fn exceeds(value: &Value, room: usize) -> bool {
        match value {
            Value::Array(items) => room == 0 || items.iter().any(|item| exceeds(item, room - 1)),
            Value::Object(fields) => room == 0 || fields.values().any(|field| exceeds(field, room - 1)),
            _ => false,
        }
    }
    exceeds(value, MAX_DEPTH)
}

/// Lays `over` on `base`: objects merge at every depth, and anything else replaces.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}

/// An id that sorts by time: `work_`, 13 digits of milliseconds, 12 hex digits.
pub fn timed_id(prefix: &str, at: Time, distinguisher: &str) -> String {
    format!("{prefix}_{:013}{}", (at.seconds() * 1000.0) as u64, &sha256(distinguisher)[..12])
}

/// Cuts `text` to at most `bytes` on a character boundary, and says whether anything was lost.
pub fn cut(text: &mut String, bytes: usize) -> bool {
    let too_long = text.len() > bytes;
    text.truncate(text.floor_char_boundary(bytes));
    too_long
}

/// JSON without the code fence that models like to put around it.
pub fn unfenced(reply: &str) -> &str {
    reply.trim().trim_start_matches("```json").trim_matches('`').trim()
}

pub fn abbreviate(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters) {
        Some((at, _)) => format!("{}…", &text[..at]).into(),
        None => text.into(),
    }
}

/// Each text around the first place where the two differ. All but ASCII is escaped, since a byte-order mark, or an accent
/// in another form, does not show.
pub fn around_first_difference(texts: [&str; 2]) -> [String; 2] {
    let common = texts[0].chars().zip(texts[1].chars()).take_while(|(first, second)| first == second).count();
    let shown = |character: char| match character {
        ' '..='~' => character.to_string(),
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    texts.map(|text| text.chars().skip(common.saturating_sub(20)).take(60).map(shown).collect())
}

/// Escapes whatever a terminal would act on, keeping line breaks and tabs.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders_text || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// One word of a command that the reader may paste into a shell.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}

pub fn nearest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    let scored = known.iter().map(|name| (strsim::jaro_winkler(typed, name), *name));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// "unknown key `x`", with the nearest valid spelling or else all of them.
pub fn unknown(kind: &str, typed: &str, known: &[&str]) -> String {
    let advice = match nearest(typed, known) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "there are none here".to_owned(),
        None => format!("expected one of: {}", list_some(known, 30)),
    };
    format!("unknown {kind} `{}`; {advice}", abbreviate(typed, 200))
}

pub fn list_some(items: &[impl AsRef<str>], most: usize) -> String {
    let shown = items.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() > most { format!("{shown} and {} more", items.len() - most) } else { shown }
}
