//! What a signed request from another system sets off.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Code, Error, Result,
    order::Order,
    task::{Program, Task},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Webhook {
    pub name: String,
    /// The server's variable that holds the shared secret.
    pub secret: String,
    /// The field of the request that gives a run's `--id`, with a dot between levels.
    pub id_from: Option<String>,
    pub target: Target,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Start(Box<Template>),
    /// The signal's name.
    Signal(String),
}

/// What each run is made of.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Template {
    pub order: Order,
    pub task: Task,
    pub program: Program,
}

impl Webhook {
    pub fn run_id(&self, payload: &Value) -> Result<Option<String>> {
        let Some(field) = &self.id_from else { return Ok(None) };
        match payload.pointer(&format!("/{}", field.replace('.', "/"))) {
            Some(Value::Number(id)) => Ok(Some(id.to_string())),
            Some(Value::String(id)) if (1..=512).contains(&id.len()) && !id.contains(char::is_control) => {
                Ok(Some(id.clone()))
            }
            _ => Err(Error::new(Code::InvalidInput, format!("the request has no `{field}` to name a run by"))
                .hint("Send a number there, or one line of up to 512 bytes.")),
        }
    }
}
