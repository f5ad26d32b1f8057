//! `sq.ask`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    config::document::Strings,
    domain::{
        Result,
        budget::Spend,
        call::Dispatched,
        grant::{Grant, GrantKind},
        safety::Safety,
        schema::Schema,
        text,
        tool_result::{ToolErrorKind, ToolResult},
    },
    llm::{
        Model, Reply, Request,
        message::{Message, Role},
    },
    os::stop::Watch,
    tools::{
        Spec, Toolbox,
        tool::{Checked, Conduct, Refusal, Sending, Tool, bad_arguments},
    },
};

pub struct SqAsk;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    prompt: String,
    model: Option<String>,
    system: Option<String>,
    schema: Option<Value>,
    max_tokens: Option<u64>,
    input_price: Option<f64>,
    output_price: Option<f64>,
    /// Further fields of the request, such as `temperature`. `reasoning` and `stop` are put in the API's own words.
    #[serde(default)]
    settings: Map<String, Value>,
}

impl Tool for SqAsk {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of_library::<Arguments>("sq.ask", "sq.ask")
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.has_library()
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct { spends: true, ..Conduct::of(Safety::Repeatable) }
    }

    fn conduct_of(&self, tools: &Toolbox, arguments: &Arguments) -> Result<Conduct, Refusal> {
        if let Some(Err(cause)) = arguments.schema.as_ref().map(jsonschema::validator_for) {
            return Err(bad_arguments(format!("sq.ask: the schema is not valid: {cause}")));
        }
        let extra_body = arguments.settings.get("extra_body");
        // These would get round the caps, or change the shape of the reply.
        match ["max_tokens", "max_completion_tokens", "max_output_tokens", "messages", "input", "n", "stream", "tools"]
            .iter()
            .find(|name| {
                arguments.settings.contains_key(**name) || extra_body.is_some_and(|extra| extra.get(**name).is_some())
            }) {
            Some(name) => Err(bad_arguments(format!("sq.ask does not take `{name}`"))),
            None => Ok(self.conduct(tools)),
        }
    }

    fn check(&self, tools: &Toolbox, arguments: &Arguments, _: &Watch) -> Result<Checked> {
        tools.require(Grant::whole(GrantKind::Model), "ask a model")?;
        tools.models.locate(arguments.model.as_deref(), &tools.harness.model)?;
        Ok(Checked::Passed { schema: None })
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        ask(call, &arguments).unwrap_or_else(Dispatched::Unsent)
    }
}

fn ask(call: &Sending, arguments: &Arguments) -> Result<Dispatched<ToolResult>> {
    let models = &call.tools.models;
    let model = with_settings(&*models.locate(arguments.model.as_deref(), &call.tools.harness.model)?, arguments);
    let schema = arguments.schema.as_ref();
    let instruction = schema.map(|schema| format!("Answer with nothing but JSON that fits this schema: {schema}"));
    let request = Request {
        system: &[arguments.system.clone(), instruction].into_iter().flatten().collect::<Vec<_>>().join("\n\n"),
        messages: &[Message::new(Role::User, &arguments.prompt, [])],
        tools: &[],
        max_tokens: arguments.max_tokens.or(model.policy.config.max_tokens),
        schema: schema.filter(|schema| schema["type"] == "object"),
    };
    let position = call.permit.ticket().position();
    let recall = models.recall.get();
    if let Some(reply) = recall.map(|recall| recall.find(&model, request, position)).transpose()?.flatten() {
        return Ok(Dispatched::Answered(answer(reply, Spend::NOTHING, schema)));
    }
    let turn = call.tools.pacer.await_turn(|| model.destination(), call.stop)?;
    Ok(models.send(&model, request, call.permit, &turn, call.stop).map(|(reply, spend)| {
        recall.iter().for_each(|recall| recall.keep(&model, request, position, &reply, spend));
        answer(reply, spend, schema)
    }))
}

fn answer(reply: Reply, spend: Spend, schema: Option<&Value>) -> ToolResult {
    ToolResult { spend: Some(spend), usage: text::to_value(&spend.report()), ..checked(reply, schema) }
}

fn with_settings(usual: &Model, arguments: &Arguments) -> Model {
    let mut model = usual.clone();
    let policy = &mut model.policy;
    policy.config.input_price = arguments.input_price.or(policy.config.input_price);
    policy.config.output_price = arguments.output_price.or(policy.config.output_price);
    for (name, value) in &arguments.settings {
        match (name.as_str(), value) {
            ("reasoning", Value::String(effort)) => policy.reasoning = Some(effort.clone()),
            ("stop", _) if let Ok(stop) = Strings::deserialize(value) => policy.config.stop = Some(stop),
            ("temperature", _) if value.is_number() => policy.temperature = value.as_f64(),
            ("top_p", _) if value.is_number() => policy.config.top_p = value.as_f64(),
            ("seed", _) if value.is_i64() => policy.config.seed = value.as_i64(),
            ("extra_body", Value::Object(fields)) => policy.config.extra_body.extend(fields.clone()),
            _ => drop(policy.config.extra_body.insert(name.clone(), value.clone())),
        }
    }
    model
}

/// With a schema, the output is JSON that fits it.
fn checked(reply: Reply, schema: Option<&Value>) -> ToolResult {
    if let Some(flaw) = reply.flaw {
        return ToolResult::failure(ToolErrorKind::Failed, format!("the reply {flaw}"));
    }
    let said = Message { content: reply.content, ..Message::default() }.text();
    let Some(schema) = schema else { return ToolResult::text(said) };
    let json = text::unfenced(&said);
    let parsed = serde_json::from_str(json).map_err(|cause| cause.to_string());
    match parsed.and_then(|value| Schema::new(schema.clone()).check(&value)) {
        Ok(()) => ToolResult::text(json),
        Err(problem) => {
            *bad_arguments(format!("the reply does not fit the schema ({problem}): {}", text::abbreviate(json, 300)))
        }
    }
}
