//! A schema as Anthropic's structured output takes it: every object closed, and only the keywords that it enforces.

use serde_json::{Map, Value};

const KEPT: [&str; 7] = ["type", "enum", "const", "required", "title", "description", "$ref"];
/// One of these says what kind of value it is.
const DECIDING: [&str; 6] = ["type", "enum", "const", "$ref", "anyOf", "allOf"];

/// `None` if closing it would forbid what the schema allows or demands. The prompt has the whole schema in any case.
pub fn of(schema: &Value) -> Option<Value> {
    let mut closed = Map::new();
    for (keyword, value) in schema.as_object()? {
        let each_named = || {
            value
                .as_object()?
                .iter()
                .map(|(name, inner)| Some((name.clone(), of(inner)?)))
                .collect::<Option<Map<_, _>>>()
        };
        let each_listed = || value.as_array()?.iter().map(of).collect::<Option<Value>>();
        let (keyword, value) = match keyword.as_str() {
            "properties" | "$defs" => (keyword.as_str(), each_named()?.into()),
            "anyOf" | "oneOf" => ("anyOf", each_listed()?),
            "allOf" => ("allOf", each_listed()?),
            "items" => ("items", of(value)?),
            "additionalProperties" if *value == false => continue,
            "additionalProperties" | "patternProperties" | "definitions" => return None,
            kept if KEPT.contains(&kept) => (kept, value.clone()),
            _ => continue,
        };
        closed.insert(keyword.to_owned(), value);
    }
    let is_object = |kind: &Value| *kind == "object";
    if closed
        .get("type")
        .is_some_and(|kind| is_object(kind) || kind.as_array().is_some_and(|kinds| kinds.iter().any(is_object)))
    {
        let properties = closed.get("properties")?;
        let mut required =
            closed.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        if required.any(|name| properties.get(name).is_none()) {
            return None;
        }
        closed.insert("additionalProperties".into(), false.into());
    }
    DECIDING.iter().any(|keyword| closed.contains_key(*keyword)).then(|| closed.into())
}
