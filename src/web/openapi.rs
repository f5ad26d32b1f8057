//! The API as an OpenAPI 3.1 document, derived from the routes and their types.

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::route::{Access, Description, Route};
use crate::views::FailureView;

pub fn document(routes: &[Route]) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut replies = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for route in routes {
        if let Some(description) = &route.description {
            paths[&route.path][route.method.as_str().to_lowercase()] = operation(route, description, &mut replies);
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "sq", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": {
            "schemas": replies.take_definitions(true),
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } },
        },
    })
}

fn operation(route: &Route, description: &Description, replies: &mut SchemaGenerator) -> Value {
    let requests =
        &mut SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    let as_json = |schema: Schema| json!({ "application/json": { "schema": schema } });
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = in_path
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
        .collect();
    let query = description.query.map(|shape| shape(requests));
    let fields = query.as_ref().and_then(|query| query.get("properties")?.as_object());
    parameters.extend(
        fields
            .into_iter()
            .flat_map(Map::iter)
            .map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })),
    );
    let reply =
        description.reply.map_or(json!({ "application/openmetrics-text": {} }), |shape| as_json(shape(replies)));
    let mut operation = json!({
        "summary": description.summary,
        "parameters": parameters,
        "security": if route.access == Access::Anyone { json!([]) } else { json!([{ "bearer": [] }]) },
        "responses": {
            "2XX": { "description": "Done. Where there is more, `Link` names the next page.", "content": reply },
            "default": { "description": "Refused", "content": as_json(replies.subschema_for::<FailureView>()) },
        },
    });
    if let Some(shape) = description.body {
        operation["requestBody"] = json!({ "content": as_json(shape(requests)) });
    }
    operation
}
