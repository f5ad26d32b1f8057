//! `sq.ask`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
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
        models::Prices,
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
    /// Further fields of the request, such as `temperature`.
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
        // These would get round the caps, or change the shape of the reply.
        match ["max_completion_tokens", "messages", "n", "stream", "tools"]
            .iter()
            .find(|name| arguments.settings.contains_key(**name))
        {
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
    let model = models.locate(arguments.model.as_deref(), &call.tools.harness.model)?;
    let config = &model.policy.config;
    let prices = arguments.input_price.or(config.input_price).zip(arguments.output_price.or(config.output_price));
    let prices = prices.map(|(input, output)| Prices(input, output));
    let prompt_bytes = text::json_size(&body(&model, arguments, None)) as u64;
    let reservation = models.reserve(&model.name, prices, prompt_bytes, arguments.max_tokens.or(config.max_tokens))?;
    let fate = model.send(call.permit, &body(&model, arguments, reservation.max_tokens), call.stop).map(|mut reply| {
        let Spend { tokens_in, tokens_out, cost } = reply.spend;
        reply.spend.cost = cost.or_else(|| Some(prices?.of(tokens_in?, tokens_out?)));
        reply
    });
    let spend = match &fate {
        Dispatched::Answered(reply) => reply.spend,
        Dispatched::Unsent(_) => Spend::NOTHING,
        Dispatched::Unknown(_) => Spend::UNKNOWN,
    };
    models.settle(reservation, spend);
    Ok(fate.map(|reply| ToolResult {
        spend: Some(spend),
        usage: text::to_value(&spend.report()),
        ..answer(reply, arguments.schema.as_ref())
    }))
}

fn body(model: &Model, arguments: &Arguments, max_tokens: Option<u64>) -> Value {
    let instruction =
        arguments.schema.as_ref().map(|schema| format!("Answer with nothing but JSON that fits this schema: {schema}"));
    let system = [arguments.system.clone(), instruction].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    let messages = [Message::new(Role::User, &arguments.prompt, [])];
    let mut body = model.body(&Request { system: &system, messages: &messages, tools: &[], max_tokens });
    // Providers enforce only a schema of an object.
    if let Some(schema) = arguments.schema.as_ref().filter(|schema| schema["type"] == "object" && !model.is_anthropic())
    {
        body["response_format"] =
            json!({ "type": "json_schema", "json_schema": { "name": "answer", "schema": schema } });
    }
    text::merge(&mut body, arguments.settings.clone().into());
    body
}

/// With a schema, the output is JSON that fits it.
fn answer(reply: Reply, schema: Option<&Value>) -> ToolResult {
    if reply.is_cut {
        return ToolResult::failure(
            ToolErrorKind::Failed,
            "the reply was cut off at its limit; raise max_tokens or the budget",
        );
    }
    let said = Message { content: reply.content, ..Message::default() }.text();
    let Some(schema) = schema else { return ToolResult::text(said) };
    let json = said.trim().trim_start_matches("```json").trim_matches('`').trim();
    let parsed = serde_json::from_str(json).map_err(|cause| cause.to_string());
    match parsed.and_then(|value| Schema::new(schema.clone()).check(&value)) {
        Ok(()) => ToolResult::text(json),
        Err(problem) => {
            *bad_arguments(format!("the reply does not fit the schema ({problem}): {}", text::abbreviate(json, 300)))
        }
    }
}
