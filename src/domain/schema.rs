//! A tool's JSON Schema, compiled when it is first needed.

use std::sync::OnceLock;

use serde_json::Value;

use super::text;

#[derive(Debug)]
pub struct Schema {
    pub json: Value,
    validator: OnceLock<Result<jsonschema::Validator, String>>,
}

impl Schema {
    pub fn new(json: Value) -> Self {
        Self { json, validator: OnceLock::new() }
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.json["properties"].as_object().into_iter().flatten().map(|(name, schema)| (name.as_str(), schema))
    }

    pub fn is_valid(&self) -> bool {
        self.validator().is_ok()
    }

    fn validator(&self) -> Result<&jsonschema::Validator, &String> {
        let compile =
            || jsonschema::validator_for(&self.json).map_err(|cause| format!("its schema is not valid: {cause}"));
        self.validator.get_or_init(compile).as_ref()
    }

    /// Says what is wrong with `arguments`, without repeating their values.
    pub fn check(&self, arguments: &Value) -> Result<(), String> {
        let Err(problem) = self.validator()?.validate(arguments) else { return Ok(()) };
        let known: Vec<_> = self.parameters().map(|(name, _)| name).collect();
        let stray = arguments.as_object().and_then(|given| given.keys().find(|name| !known.contains(&name.as_str())));
        Err(match (stray, problem.instance_path().to_string().strip_prefix('/')) {
            (Some(name), _) if self.json["additionalProperties"] == false => text::unknown("argument", name, &known),
            (_, Some(place)) => format!("`{place}`: {}", problem.masked()),
            (_, None) => problem.masked().to_string(),
        })
    }
}
