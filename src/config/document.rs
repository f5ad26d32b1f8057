//! A YAML or JSON file, and mistakes in it reported by file and line.

use std::{
    borrow::Cow,
    fmt,
    path::{Path, PathBuf},
};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};
use serde_json::Value;
use serde_path_to_error::Segment;
use serde_saphyr::Spanned;

use crate::{
    domain::{Code, Error, FileRemedy, Result, text},
    os::files,
};

const LARGEST: usize = 32 << 20;
const MOST_UNKNOWN_KEYS: usize = 100;

#[derive(Debug, Clone)]
pub struct Document {
    pub path: PathBuf,
    source: String,
    pub value: Value,
    /// The key that wraps the whole content, if one does.
    wrapper: Option<&'static str>,
}

fn parse<T: DeserializeOwned>(source: &str) -> Result<T, serde_saphyr::Error> {
    // Under YAML 1.1 the words `no` and `y` would turn into booleans.
    let budget = serde_saphyr::budget! { max_depth: text::MAX_DEPTH };
    serde_saphyr::from_str_with_options(
        source,
        serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget },
    )
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, files::read_text(path, LARGEST)?)
    }

    /// For JSON as editors take it. Comments turn into spaces, so every line keeps its number.
    pub fn read_with_comments(path: &Path) -> Result<Self> {
        let mut source = files::read_text(path, LARGEST)?;
        if source.trim_start().starts_with(['{', '/']) {
            json_strip_comments::strip(&mut source)
                .map_err(|_| invalid(path, None, "a comment or a text is not closed, or a `/` stands alone"))?;
        }
        Self::parse(path, source)
    }

    fn parse(path: &Path, source: String) -> Result<Self> {
        let value =
            parse(&source).map_err(|cause| invalid(path, cause.location().map(|at| at.line()), &cause.to_string()))?;
        Ok(Self { source, ..Self::of(path, value) })
    }

    /// Content that came from no file, under a name for messages.
    pub fn of(name: impl Into<PathBuf>, value: Value) -> Self {
        let value = if value.is_null() { Value::Object(Default::default()) } else { value };
        Self { path: name.into(), source: String::new(), value, wrapper: None }
    }

    /// Accepts the content under a single `key` as well.
    pub fn unwrapped(mut self, key: &'static str) -> Self {
        if self.value.as_object().is_some_and(|fields| fields.len() == 1) && self.value[key].is_object() {
            self.value = self.value[key].take();
            self.wrapper = Some(key);
        }
        self
    }

    pub fn typed<T: DeserializeOwned>(&self) -> Result<T> {
        self.typed_at(&[])
    }

    pub fn typed_at<T: DeserializeOwned>(&self, at: &[&str]) -> Result<T> {
        let mut mistakes = Mistakes::default();
        let typed = self.salvage(at, &mut mistakes);
        mistakes.into_result()?;
        Ok(typed.expect("what cannot be read has a mistake"))
    }

    /// Also returns the keys that it left out.
    pub fn typed_despite_unknown_keys<T: DeserializeOwned>(&self, at: &[&str]) -> Result<(T, Vec<String>)> {
        let mut rest = at.iter().fold(&self.value, |value, step| &value[step]).clone();
        let mut unknown = Vec::new();
        loop {
            let error = match serde_path_to_error::deserialize(&rest) {
                Ok(typed) => return Ok((typed, unknown)),
                Err(error) => error,
            };
            let place = place_in_file(error.path(), &[]);
            let problem = error.inner().to_string();
            if !problem.starts_with("unknown field")
                || unknown.len() == MOST_UNKNOWN_KEYS
                || remove(&mut rest, error.path()).is_none()
            {
                let path: Vec<_> = at.iter().copied().chain(place.iter().map(String::as_str)).collect();
                return Err(self.mistake(&path, &reword(&problem)));
            }
            unknown.push(place.join("."));
        }
    }

    /// Reads what is left once each mistake is noted and taken out, so that one run reports them all.
    pub fn salvage<T: DeserializeOwned>(&self, at: &[&str], mistakes: &mut Mistakes) -> Option<T> {
        let whole = at.iter().fold(&self.value, |value, step| match step.parse::<usize>() {
            Ok(at) if value.is_array() => &value[at],
            _ => &value[step],
        });
        let mut rest = Cow::Borrowed(whole);
        // The places that were taken out, as the file numbers them.
        let mut removed: Vec<Vec<String>> = Vec::new();
        while mistakes.has_room() {
            let error = match serde_path_to_error::deserialize(rest.as_ref()) {
                Ok(typed) => return Some(typed),
                Err(error) => error,
            };
            let place = place_in_file(error.path(), &removed);
            let problem = reword(&error.inner().to_string());
            let is_our_gap = problem.starts_with("missing key") && removed.iter().any(|gone| gone.starts_with(&place));
            if !is_our_gap {
                let path: Vec<_> = at.iter().copied().chain(place.iter().map(String::as_str)).collect();
                mistakes.add(self.mistake(&path, &problem));
            }
            remove(rest.to_mut(), error.path())?;
            removed.push(place);
        }
        None
    }

    /// An error at a path of keys and list indexes.
    pub fn mistake(&self, at: &[&str], problem: &str) -> Error {
        let outline = parse::<Outline>(&self.source).unwrap_or_default();
        let line = self.follow(&outline, at).last().map(|(key, _)| key.referenced.line());
        let place = if at.is_empty() { String::new() } else { format!("{}: ", at.join(".")) };
        invalid(&self.path, line, &format!("{place}{problem}"))
    }

    /// Replaces each number or boolean that `is_text` picks with its spelling, so that `1.10` and `007` stay as typed.
    pub fn keep_spelling(&mut self, is_text: impl Fn(&[&str]) -> bool) {
        fn visit<'a>(
            value: &mut Value,
            outline: &'a Outline,
            path: &mut Vec<&'a str>,
            source: &str,
            is_text: &dyn Fn(&[&str]) -> bool,
        ) {
            for (key, child) in &outline.0 {
                let inner = match &mut *value {
                    Value::Array(items) => key.value.parse().ok().and_then(|at: usize| items.get_mut(at)),
                    other => other.get_mut(&key.value),
                };
                let Some(inner) = inner else { continue };
                path.push(&key.value);
                let span = child.defined.span();
                let spelling = span
                    .byte_offset()
                    .zip(span.byte_len())
                    .and_then(|(at, len)| source.get(at as usize..(at + len) as usize));
                match spelling {
                    Some(typed) if !inner.is_array() && !inner.is_object() && !inner.is_null() && is_text(path) => {
                        if !inner.is_string() {
                            *inner = typed.into();
                        }
                    }
                    _ => visit(inner, &child.value, path, source, is_text),
                }
                path.pop();
            }
        }
        let outline = parse::<Outline>(&self.source).unwrap_or_default();
        let top = self.follow(&outline, &[]).last().map_or(&outline, |(_, child)| &child.value);
        visit(&mut self.value, top, &mut Vec::new(), &self.source, &is_text);
    }

    fn follow<'a>(&self, mut outline: &'a Outline, at: &[&str]) -> Vec<&'a Member> {
        let step = |name: &&str| {
            let member = outline.0.iter().find(|(key, _)| key.value == *name)?;
            outline = &member.1.value;
            Some(member)
        };
        self.wrapper.iter().chain(at).map_while(step).collect()
    }
}

/// An item that was taken out of a list has moved the later ones up.
fn place_in_file(path: &serde_path_to_error::Path, removed: &[Vec<String>]) -> Vec<String> {
    let mut place = Vec::new();
    for segment in path {
        let is_sibling = |gone: &&Vec<String>| gone.len() == place.len() + 1 && gone.starts_with(&place);
        let step = match segment {
            Segment::Seq { index } => (index + removed.iter().filter(is_sibling).count()).to_string(),
            other => other.to_string(),
        };
        place.push(step);
    }
    place
}

fn remove(mut value: &mut Value, path: &serde_path_to_error::Path) -> Option<Value> {
    let segments: Vec<_> = path.iter().collect();
    let (last, parents) = segments.split_last()?;
    for segment in parents {
        value = match segment {
            Segment::Seq { index } => value.get_mut(index)?,
            other => value.get_mut(other.to_string())?,
        };
    }
    match (value, last) {
        (Value::Array(items), Segment::Seq { index }) if *index < items.len() => Some(items.remove(*index)),
        (Value::Object(fields), key) => fields.shift_remove(&key.to_string()),
        _ => None,
    }
}

/// What is wrong with a file, gathered to be reported together.
#[derive(Default)]
pub struct Mistakes(Vec<Error>);

impl Mistakes {
    const MOST: usize = 20;

    pub fn add(&mut self, mistake: Error) {
        self.0.push(mistake);
    }

    pub fn has_room(&self) -> bool {
        self.0.len() < Self::MOST
    }

    pub fn into_result(self) -> Result<()> {
        let mut lines: Vec<_> = self.0.iter().map(|mistake| mistake.message.as_str()).collect();
        if !self.has_room() {
            lines.push("There may be more.");
        }
        self.0.first().map_or(Ok(()), |first| Err(first.clone().reworded(lines.join("\n"))))
    }
}

fn invalid(path: &Path, line: Option<u64>, problem: &str) -> Error {
    let line = line.map_or(String::new(), |line| format!(":{line}"));
    Error::new(Code::InvalidConfig, format!("{}{line}: {problem}", path.display())).remedy(FileRemedy::CorrectFile)
}

/// Turns serde's "unknown field `a`, expected one of `b`, `c`" into advice.
fn reword(message: &str) -> String {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((typed, known)) if message.starts_with("unknown field") => text::unknown("key", typed, known),
        Some((typed, known)) if message.starts_with("unknown variant") => text::unknown("value", typed, known),
        _ => message.replace("missing field", "missing key"),
    }
}

type Member = (Spanned<String>, Spanned<Outline>);

/// Where each key and list item stands in the source.
#[derive(Default)]
struct Outline(Vec<Member>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! scalars_have_no_members {
    ($($method:ident($($kind:ty)?)),+) => {
        $(fn $method<E: de::Error>(self $(, _: $kind)?) -> Result<Self, E> { Ok(self) })+
    };
}

impl<'de> de::Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars_have_no_members!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));
    scalars_have_no_members!(visit_f64(f64), visit_str(&str), visit_unit(), visit_none());

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.push((Spanned::new(self.0.len().to_string(), item.referenced, item.defined), item));
        }
        Ok(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(member) = fields.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// One string or a list of them.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Strings(pub Vec<String>);

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Array(items) => items,
            one => vec![one],
        };
        let as_text = |item| match item {
            Value::String(text) => Ok(text),
            Value::Number(_) | Value::Bool(_) => Ok(item.to_string()),
            _ => Err(de::Error::custom("expected text, or a list of texts")),
        };
        items.into_iter().map(as_text).collect::<Result<_, _>>().map(Self)
    }
}
