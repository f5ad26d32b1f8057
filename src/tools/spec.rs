//! How a tool presents itself, derived from the struct of its arguments.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use crate::domain::{
    budget::Risk,
    schema::Schema,
    tool_names::{Group, ToolName},
};
use crate::llm::Offer;

pub struct Spec {
    /// As the caller knows it.
    pub name: String,
    pub description: String,
    pub schema: Schema,
    /// The schema of a result's `details`, with the title of each struct, where stubs should know it.
    pub details: Option<Value>,
    pub names: ToolName,
}

impl Spec {
    pub fn of<Arguments: JsonSchema>(name: &str, description: &str) -> Self {
        Self::with_schema(name, description, plain(&derived::<Arguments>()))
    }

    /// For a tool behind the module `sq` or Python's files, whose arguments its struct alone validates.
    pub fn of_library<Arguments: JsonSchema>(name: &str, like: &str) -> Self {
        Self { schema: Schema::new(json!({})), ..Self::of::<Arguments>(name, "").alias(like) }
    }

    pub fn with_schema(name: &str, description: &str, schema: Value) -> Self {
        let schema = Schema::new(schema);
        let arguments = Some(schema.parameters().map(|(name, _)| name.to_owned()).collect());
        let names = ToolName { name: name.into(), alias: name.into(), groups: &[], risks: &[Risk::Medium], arguments };
        Self { name: name.into(), description: description.into(), schema, details: None, names }
    }

    pub fn alias(mut self, alias: &str) -> Self {
        self.names.alias = alias.into();
        self
    }

    /// How a policy can pick it out.
    pub fn classed(mut self, groups: &'static [Group], risks: &'static [Risk]) -> Self {
        self.names.groups = groups;
        self.names.risks = risks;
        self
    }

    pub fn with_details<Details: JsonSchema>(mut self) -> Self {
        self.details = Some(derived::<Details>());
        self
    }

    pub fn offer(&self) -> Offer {
        Offer { name: self.name.clone(), description: self.description.clone(), parameters: self.schema.json.clone() }
    }
}

fn derived<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The few keywords that every model provider takes. An optional argument is left out, and is never null.
fn plain(schema: &Value) -> Value {
    let mut kept = Map::new();
    let kind = &schema["type"];
    kept.insert("type".into(), kind.get(0).unwrap_or(kind).clone());
    for keyword in ["minimum", "exclusiveMinimum", "minItems", "description"] {
        kept.extend(schema.get(keyword).map(|value| (keyword.to_owned(), value.clone())));
    }
    if let Some(Value::Array(choices)) = schema.get("enum") {
        kept.insert("enum".into(), choices.iter().filter(|choice| !choice.is_null()).cloned().collect());
    }
    kept.extend(schema.get("items").map(|items| ("items".to_owned(), plain(items))));
    if let Some(Value::Object(properties)) = schema.get("properties") {
        kept.insert("properties".into(), properties.iter().map(|(name, inner)| (name.clone(), plain(inner))).collect());
        kept.insert("required".into(), schema.get("required").cloned().unwrap_or(json!([])));
        kept.insert("additionalProperties".into(), false.into());
    }
    kept.into()
}

/// A whole number from 1. JSON Schema also takes `3.0` for one, and numbers too large to count.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Count(pub usize);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        f64::deserialize(deserializer).map(|count| Self(count as usize))
    }
}

impl JsonSchema for Count {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Count".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({ "type": "integer", "minimum": 1 })
    }
}
