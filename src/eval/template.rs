//! A case with `{{ … }}` in its texts, filled in from one row after another.

use std::{collections::BTreeMap, sync::LazyLock};

use minijinja::{Environment, UndefinedBehavior, value::ValueKind};
use regex::Regex;
use serde_json::{Map, Value};

use crate::domain::text;

static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{(.*?)\}\}").expect("the pattern is valid"));
/// A row's text never becomes code. These get the row as a value.
const CODE: [&str; 3] = ["check", "code", "python"];
/// Here a text that is one expression keeps that expression's type.
const TYPED: [&str; 8] =
    ["input", "expect_equals", "expect_contains", "expect_any", "images", "messages", "turns", "tags"];

const NOT_TEXT: &str =
    "a list or an object is no text. Use `messages` for a conversation, or a filter such as `join` or `tojson`";

pub struct Filler {
    environment: Environment<'static>,
    names: Vec<String>,
    context: minijinja::Value,
}

impl Filler {
    pub fn new() -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_formatter(|out, state, value| match value.kind() {
            ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => {
                Err(minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, NOT_TEXT))
            }
            _ => minijinja::escape_formatter(out, state, value),
        });
        Self { environment, names: Vec::new(), context: minijinja::Value::UNDEFINED }
    }

    /// Its fields are variables, and `row["a name"]` reaches one whose name cannot be.
    pub fn take_row(&mut self, fields: &Map<String, Value>) {
        let mut variables = present(fields);
        self.names = variables.keys().cloned().collect();
        let whole = variables.clone().into();
        variables.entry("row".into()).or_insert(whole);
        self.context = variables.into();
    }

    pub fn case(&self, template: &Map<String, Value>) -> Result<Value, String> {
        let fill = |(key, value): (&String, &Value)| {
            let filled = if CODE.contains(&key.as_str()) {
                Ok(value.clone())
            } else {
                self.value(value, TYPED.contains(&key.as_str()))
            };
            Ok((key.clone(), filled.map_err(|problem| format!("case.{key}: {problem}"))?))
        };
        template.iter().map(fill).collect::<Result<Map<_, _>, String>>().map(Value::Object)
    }

    /// The command with a variable in place of each expression, and those variables. So the shell never parses a value.
    pub fn command(&self, line: &str) -> Result<(String, Vec<(String, String)>), String> {
        let mut variables = Vec::new();
        let mut command = line.to_owned();
        for (found, number) in EXPRESSION.find_iter(line).zip(1..) {
            let name = format!("SQ_VALUE_{number}");
            let quotes = |mark| line[..found.start()].matches(mark).count() % 2 == 1;
            let reference = match (quotes('\''), quotes('"')) {
                (_, true) => format!("${{{name}}}"),
                (true, _) => format!("'\"${name}\"'"),
                _ => format!("\"${name}\""),
            };
            command = command.replacen(found.as_str(), &reference, 1);
            variables.push((name, self.text(found.as_str())?));
        }
        Ok((command, variables))
    }

    fn value(&self, template: &Value, keeps_types: bool) -> Result<Value, String> {
        Ok(match template {
            Value::String(source) => {
                match EXPRESSION.captures(source).filter(|found| keeps_types && found[0].len() == source.len()) {
                    Some(found) => {
                        let evaluated = self
                            .environment
                            .compile_expression(&found[1])
                            .and_then(|expression| expression.eval(self.context.clone()));
                        match evaluated.ok().as_ref().and_then(to_json) {
                            Some(value) => value,
                            None => self.text(source)?.into(),
                        }
                    }
                    None => self.text(source)?.into(),
                }
            }
            Value::Array(items) => items.iter().map(|item| self.value(item, keeps_types)).collect::<Result<_, _>>()?,
            Value::Object(fields) => {
                let filled = fields.iter().map(|(key, field)| Ok((key.clone(), self.value(field, keeps_types)?)));
                filled.collect::<Result<Map<_, _>, String>>()?.into()
            }
            other => other.clone(),
        })
    }

    fn text(&self, source: &str) -> Result<String, String> {
        let template = self.environment.template_from_str(source).map_err(|cause| {
            let advice = "A column whose name has a space or a sign is written row[\"its name\"]";
            format!("the template `{}` has a {cause}. {advice}", text::abbreviate(source, 200))
        })?;
        template.render(self.context.clone()).map_err(|cause| {
            let known: Vec<_> = self.names.iter().map(String::as_str).collect();
            let is_missing = |name: &String| {
                name != "row"
                    && !self.names.contains(name)
                    && self.environment.globals().all(|(global, _)| global != name)
            };
            match template.undeclared_variables(false).into_iter().filter(is_missing).min() {
                Some(name) => format!("the row has no value for `{name}`; it has: {}", text::list_some(&known, 30)),
                None => cause.to_string(),
            }
        })
    }
}

/// A null counts as missing, and not as the word `none`.
fn present(fields: &Map<String, Value>) -> BTreeMap<String, minijinja::Value> {
    fields.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), from_json(value))).collect()
}

/// Serde would show our numbers, which are of any precision, as maps.
fn from_json(value: &Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => number.as_i128().map_or_else(|| number.as_f64().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(from_json).collect::<Vec<_>>().into(),
        Value::Object(fields) => present(fields).into(),
    }
}

fn to_json(value: &minijinja::Value) -> Option<Value> {
    Some(match value.kind() {
        ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => serde_json::from_str(&value.to_string()).ok()?,
        ValueKind::String => value.as_str()?.into(),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter().ok()?.map(|item| to_json(&item)).collect::<Option<_>>()?
        }
        ValueKind::Map => {
            let field = |key: minijinja::Value| Some((key.to_string(), to_json(&value.get_item(&key).ok()?)?));
            value.try_iter().ok()?.map(field).collect::<Option<Map<_, _>>>()?.into()
        }
        _ => return None,
    })
}
