//! Python values to JSON and back. What JSON cannot hold is refused, never approximated.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use monty_types::{
    MontyObject, ObjectRef,
    unstable::{MontyNode, NodeId, child, node},
};
use serde_json::{Map, Number, Value};

use crate::domain::text::{self, MAX_DEPTH};

/// The parser takes an object with this key for a number.
const RESERVED_KEY: &str = "$serde_json::private::Number";

#[derive(Debug)]
pub struct TooLarge;

#[derive(Debug)]
pub enum Refusal {
    TooLarge,
    Unrepresentable { place: String, what: String },
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(f, "the value is too large"),
            Self::Unrepresentable { place, what } => {
                write!(f, "{} is {what}, which JSON cannot hold", text::abbreviate(place, 200))
            }
        }
    }
}

impl Refusal {
    fn of(what: impl Into<String>) -> Self {
        Self::Unrepresentable { place: String::new(), what: what.into() }
    }

    fn inside(mut self, step: &str) -> Self {
        if let Self::Unrepresentable { place, .. } = &mut self {
            place.insert_str(0, step);
        }
        self
    }
}

/// Counts bytes as it goes, since a few shared lists can unfold into more than any machine holds.
pub struct ToJson {
    bytes_left: usize,
}

fn one_deeper(depth: usize) -> Result<usize, Refusal> {
    if depth == MAX_DEPTH {
        return Err(Refusal::of(format!("nested more than {MAX_DEPTH} levels deep")));
    }
    Ok(depth + 1)
}

impl ToJson {
    pub fn within(bytes: usize) -> Self {
        Self { bytes_left: bytes }
    }

    pub fn convert(&mut self, value: ObjectRef, place: &str) -> Result<Value, Refusal> {
        self.value(value, 0).map_err(|refusal| refusal.inside(place))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(Refusal::TooLarge)?;
        Ok(())
    }

    fn value(&mut self, value: ObjectRef, depth: usize) -> Result<Value, Refusal> {
        self.spend(2)?;
        match node(value) {
            MontyNode::List(items)
            | MontyNode::Tuple(items)
            | MontyNode::Set(items)
            | MontyNode::FrozenSet(items)
            | MontyNode::NamedTuple { values: items, .. } => {
                let depth = one_deeper(depth)?;
                let convert = |(at, item): (usize, &NodeId)| {
                    self.value(child(value, *item), depth).map_err(|refusal| refusal.inside(&format!("[{at}]")))
                };
                items.iter().enumerate().map(convert).collect()
            }
            MontyNode::Dict(pairs) => self.object(value, pairs, depth),
            MontyNode::ClassInstance { class_type, attrs, .. } if matches!(node(child(value, *class_type)), MontyNode::ClassType(class) if class.is_dataclass) => {
                self.object(value, attrs, depth)
            }
            _ => {
                let scalar = scalar(value)?;
                self.spend(scalar.as_str().or(scalar.as_number().map(Number::as_str)).map_or(2, str::len))?;
                Ok(scalar)
            }
        }
    }

    fn object(&mut self, parent: ObjectRef, pairs: &[(NodeId, NodeId)], depth: usize) -> Result<Value, Refusal> {
        let depth = one_deeper(depth)?;
        let mut fields = Map::with_capacity(pairs.len());
        for (key, item) in pairs {
            let key = child(parent, *key);
            let name = match scalar(key) {
                Ok(Value::String(name)) if name != RESERVED_KEY => name,
                Ok(other) if !other.is_string() => other.to_string(),
                _ => return Err(Refusal::of(format!("a dict with a {} key", key.type_name()))),
            };
            self.spend(name.len() + 2)?;
            if fields.contains_key(&name) {
                return Err(Refusal::of(format!("a dict with two keys that both become {name:?}")));
            }
            let item =
                self.value(child(parent, *item), depth).map_err(|refusal| refusal.inside(&format!("[{name:?}]")))?;
            fields.insert(name, item);
        }
        Ok(fields.into())
    }
}

fn scalar(value: ObjectRef) -> Result<Value, Refusal> {
    let date = |year: i32, month: u8, day: u8| format!("{year:04}-{month:02}-{day:02}");
    Ok(match node(value) {
        MontyNode::None => Value::Null,
        MontyNode::Bool(truth) => (*truth).into(),
        MontyNode::Int(number) => (*number).into(),
        MontyNode::BigInt(number) => {
            number.to_string().parse().map(Value::Number).map_err(|_| Refusal::of("an odd integer"))?
        }
        MontyNode::Float(number) => Number::from_f64(*number).ok_or_else(|| Refusal::of(value.py_repr()))?.into(),
        MontyNode::String(text) | MontyNode::Path(text) | MontyNode::Decimal(text) => text.as_str().into(),
        MontyNode::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        MontyNode::Date(on) => date(on.year, on.month, on.day).into(),
        MontyNode::Time(at) => iso_time([at.hour, at.minute, at.second], at.microsecond, at.offset_seconds).into(),
        MontyNode::DateTime(at) => {
            let time = iso_time([at.hour, at.minute, at.second], at.microsecond, at.offset_seconds);
            format!("{}T{time}", date(at.year, at.month, at.day)).into()
        }
        MontyNode::TimeDelta(span) => {
            (f64::from(span.days) * 86_400.0 + f64::from(span.seconds) + f64::from(span.microseconds) / 1e6).into()
        }
        MontyNode::Cycle(_) => return Err(Refusal::of("a cycle back to its own container")),
        MontyNode::Repr(shown) => return Err(Refusal::of(text::abbreviate(shown, 80))),
        _ => return Err(Refusal::of(format!("a value of type {}", value.type_name()))),
    })
}

/// As Python's `isoformat` writes it.
fn iso_time([hour, minute, second]: [u8; 3], microsecond: u32, offset_seconds: Option<i32>) -> String {
    let fraction = if microsecond == 0 { String::new() } else { format!(".{microsecond:06}") };
    let zone = offset_seconds.map_or(String::new(), |offset| {
        let sign = if offset < 0 { '-' } else { '+' };
        let minutes = offset.abs() / 60;
        format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
    });
    format!("{hour:02}:{minute:02}:{second:02}{fraction}{zone}")
}

pub fn from_json(value: Value) -> MontyObject {
    match value {
        Value::Null => MontyObject::none(),
        Value::Bool(truth) => MontyObject::bool(truth),
        Value::Number(number) => match (number.as_i64(), number.as_str()) {
            (Some(small), _) => MontyObject::int(small),
            (_, digits) => digits
                .parse()
                .map_or_else(|_| MontyObject::float(digits.parse().unwrap_or(f64::NAN)), MontyObject::bigint),
        },
        Value::String(text) => MontyObject::string(text),
        Value::Array(items) => MontyObject::list(items.into_iter().map(from_json)),
        Value::Object(fields) => {
            MontyObject::dict(fields.into_iter().map(|(key, item)| (MontyObject::string(key), from_json(item))))
        }
    }
}
