//! What stands for a secret in a record, and the spellings that one can stand for.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    domain::text,
    os::{keyring, secrets},
};

pub const START: &str = "{{sq-";
/// What `START` becomes where data has it, so that it is never filled in.
pub const ESCAPED: &str = "{{sq-}}";
const END: &str = "}}";

/// Places in `spellings`.
pub const IN_JSON: usize = 1;
pub const IN_FORM: usize = 4;
pub const IN_BASE64: usize = 5;
/// From here on they stand for some of the value.
pub const FIRST_PARTIAL: usize = 6;
/// No secret has this spelling: it is a placeholder that a program has encoded together with other text.
pub const GARBLED: usize = 999_999;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A granted secret, of which a program holds only a placeholder.
    Placeholder,
    /// A variable. Its mark is the same after it has been rotated.
    Variable,
    /// A value in the keyring.
    Kept,
}

#[derive(Clone, Copy)]
pub struct Mark<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub spelling: usize,
}

impl<'a> Mark<'a> {
    /// The mark that `text` begins with, after `START`, and the rest.
    fn read(text: &'a str) -> Option<(Self, &'a str)> {
        let (kind, rest) = [("secret:", Kind::Placeholder), ("env:", Kind::Variable), ("kept:", Kind::Kept)]
            .into_iter()
            .find_map(|(word, kind)| Some((kind, text.strip_prefix(word)?)))?;
        let (inside, rest) = rest.split_once(END)?;
        let (name, spelling) = inside.split_once('~').unwrap_or((inside, "0"));
        let is_name = if kind == Kind::Kept { keyring::is_id(name) } else { !name.contains(['{', '}', '#']) };
        is_name.then_some((Self { kind, name, spelling: spelling.parse().ok()? }, rest))
    }

    /// As a program holds it. Data cannot spell this, since it cannot know the nonce.
    pub fn with_nonce(self, nonce: &str) -> String {
        self.to_string().replace(END, &format!("#{nonce}{END}"))
    }
}

impl fmt::Display for Mark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.kind {
            Kind::Placeholder => "secret",
            Kind::Variable => "env",
            Kind::Kept => "kept",
        };
        match self.spelling {
            0 => write!(f, "{START}{word}:{}{END}", self.name),
            spelling => write!(f, "{START}{word}:{}~{spelling}{END}", self.name),
        }
    }
}

pub fn all_in(text: &str) -> impl Iterator<Item = Mark<'_>> {
    text.split(START).skip(1).filter_map(|piece| Some(Mark::read(piece)?.0))
}

/// Replaces the marks for which `with` has a text.
pub fn replace<E>(
    text: &mut String,
    unescapes: bool,
    mut with: impl FnMut(Mark) -> Result<Option<String>, E>,
) -> Result<(), E> {
    if !text.contains(START) {
        return Ok(());
    }
    let mut pieces = text.split(START);
    let mut replaced = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        match Mark::read(piece) {
            Some((mark, rest)) if let Some(value) = with(mark)? => replaced.extend([&value, rest]),
            None if unescapes && let Some(rest) = piece.strip_prefix(END) => replaced.extend([START, rest]),
            _ => replaced.extend([START, piece]),
        }
    }
    *text = replaced;
    Ok(())
}

/// The ways in which a server or a command usually echoes a value. Marks name them by their places, so one that does not
/// apply is empty.
pub fn spellings(value: &str) -> Vec<String> {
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
    for skipped in 0..3 {
        let rest = value.as_bytes().get(skipped..).unwrap_or_default();
        let groups = &rest[..rest.len() / 3 * 3];
        spellings.push(if groups.len() >= 6 { BASE64_STANDARD.encode(groups) } else { String::new() });
    }
    spellings.extend(secrets::telling_parts(value).into_iter().map(str::to_owned));
    spellings
}
