//! `monty_python_code`.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};

use super::{Answer, object_schema};
use crate::{
    domain::{schema::Schema, text},
    executor::{Execution, ExecutionError, Executor, OneShotExecutor, ReplExecutor, Request},
    os::{self, stop::Stop},
};

const SESSION_KEYS: [&str; 3] = ["sq/app", "sq/user", "sq/session"];

enum Executors {
    OneShot(OneShotExecutor),
    /// The sessions are in order of use, the latest last.
    Repl {
        template: ReplExecutor,
        most: usize,
        sessions: Mutex<VecDeque<(Value, Arc<ReplExecutor>)>>,
    },
}

pub struct CodeTool {
    executors: Executors,
    schema: Schema,
}

impl CodeTool {
    pub fn one_shot(executor: OneShotExecutor) -> Self {
        Self::new(Executors::OneShot(executor))
    }

    pub fn repl(template: ReplExecutor, max_sessions: usize) -> Self {
        Self::new(Executors::Repl { template, most: max_sessions.max(1), sessions: Mutex::default() })
    }

    fn new(executors: Executors) -> Self {
        let mut properties = json!({
            "code": { "type": "string", "description": "Python source; its last expression is the output" },
            "input": { "description": "Any JSON value, bound to the variable `input`" },
            "timeout_secs": { "type": "number", "description": "30 by default; kept between 1 and 300" },
        });
        if matches!(executors, Executors::Repl { .. }) {
            properties["reset"] = json!({ "type": "boolean", "description": "Forget the session's variables first" });
        }
        Self { executors, schema: Schema::new(object_schema(properties, &["code"])) }
    }

    pub(super) fn declaration(&self) -> Value {
        let description = match &self.executors {
            Executors::OneShot(executor) => executor.prompt_snippet(),
            Executors::Repl { template, .. } => template.prompt_snippet(),
        };
        let envelope = json!({
            "status": { "type": "string", "enum": ["success", "failed", "timeout", "rejected"] },
            "stdout": { "type": "string" }, "stderr": { "type": "string" }, "output": {},
            "stdoutTruncated": { "type": "boolean" }, "stderrTruncated": { "type": "boolean" }, "durationMs": { "type": "integer" },
        });
        let required = ["status", "stdout", "stderr", "output", "stdoutTruncated", "stderrTruncated", "durationMs"];
        json!({ "name": "monty_python_code", "description": description, "inputSchema": self.schema.json, "outputSchema": object_schema(envelope, &required) })
    }

    pub(super) fn call(&self, arguments: &Value, meta: &Value, stop: &Stop) -> Answer {
        let execution =
            self.schema.check(arguments).map_err(ExecutionError::InvalidRequest).and_then(|()| match &self.executors {
                Executors::OneShot(executor) => execute(executor, arguments, stop),
                Executors::Repl { template, most, sessions } => {
                    let key: Value = SESSION_KEYS.iter().map(|key| meta[key].clone()).collect();
                    let mut sessions = os::lock(sessions);
                    let known = sessions.iter().position(|(known, _)| *known == key).and_then(|at| sessions.remove(at));
                    let session = match known {
                        Some((_, session)) if arguments["reset"] != true => session,
                        _ => template.new_session().into(),
                    };
                    if sessions.len() >= *most {
                        sessions.pop_front();
                    }
                    sessions.push_back((key, session.clone()));
                    drop(sessions);
                    execute(&session, arguments, stop)
                }
            });
        let structured = text::to_value(&execution.unwrap_or_else(Execution::from));
        Answer { text: structured.to_string(), structured, is_error: false }
    }
}

fn execute<Mode>(executor: &Executor<Mode>, arguments: &Value, stop: &Stop) -> Result<Execution, ExecutionError> {
    let mut policy = executor.granted_policy();
    if let Some(seconds) = arguments["timeout_secs"].as_f64() {
        policy.timeout = Duration::from_secs_f64(seconds.clamp(1.0, 300.0));
    }
    let request = Request::new(arguments["code"].as_str().unwrap_or_default()).policy(policy);
    executor.execute_until(&arguments.get("input").cloned().into_iter().fold(request, Request::input), stop)
}
