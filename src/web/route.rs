//! One route: who may take it, what answers it, and how the API describes it.

use axum::response::Response;
use http::Method;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::visit::Visit;
use crate::domain::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Anyone,
    Viewer,
    Operator,
}

pub type Handler = fn(&Visit) -> Result<Response>;

pub struct Route {
    pub method: Method,
    pub path: String,
    pub access: Access,
    pub handler: Handler,
    /// Absent for the console's.
    pub description: Option<Description>,
}

impl Route {
    pub fn get(path: &str, handler: Handler) -> Self {
        Self { method: Method::GET, path: path.into(), access: Access::Viewer, handler, description: None }
    }

    pub fn post(path: &str, handler: Handler) -> Self {
        Self { method: Method::POST, access: Access::Operator, ..Self::get(path, handler) }
    }

    pub fn open_to(self, access: Access) -> Self {
        Self { access, ..self }
    }

    pub fn described(self, description: Description) -> Self {
        Self { description: Some(description), ..self }
    }
}

type Shape = fn(&mut SchemaGenerator) -> Schema;

pub struct Description {
    pub summary: &'static str,
    /// Absent if it is text.
    pub reply: Option<Shape>,
    pub query: Option<Shape>,
    pub body: Option<Shape>,
}

impl Description {
    pub fn of_text(summary: &'static str) -> Self {
        Self { summary, reply: None, query: None, body: None }
    }

    pub fn of<Reply: JsonSchema>(summary: &'static str) -> Self {
        Self { reply: Some(SchemaGenerator::subschema_for::<Reply>), ..Self::of_text(summary) }
    }

    pub fn asked<Query: JsonSchema>(self) -> Self {
        Self { query: Some(Query::json_schema), ..self }
    }

    pub fn taking<Body: JsonSchema>(self) -> Self {
        Self { body: Some(Body::json_schema), ..self }
    }
}
