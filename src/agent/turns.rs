//! Asking the model and running its tool calls, turn by turn, each step through the journal.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Assignment, Report, request,
    session::{Context, Transcript},
};
use crate::{
    domain::{
        Code, Error, Remedy, Result,
        budget::{BudgetPhase, Spend},
        call::{Call, Request},
        limit::Limit,
        remedy::Cap,
        text,
        tool_result::{Image, ToolResult},
    },
    driver::{Driver, HeldTask, Purpose, Watched, tool_request},
    llm::{
        self,
        message::{Message, Role},
    },
    os::files,
    program::{StepInterpreter, description},
    tools::{Caller, Declaration, Spec, Toolbox},
};

pub const STREAM: &str = "agent";

/// The harness's limits are for programs. The model's own calls need room for a screenful of a file.
pub fn toolbox(tools: &Toolbox) -> Toolbox {
    Toolbox {
        limits: tools.limits.with(Limit::Text, 128 << 10).with(Limit::Payload, 32 << 20),
        ..tools.for_caller(Caller::Model)
    }
}

struct Turns<'a> {
    /// The real task. The journal's may be a scratch one.
    task: HeldTask<'a>,
    assignment: &'a Assignment<'a>,
    driver: Driver<'a>,
    context: Context,
    transcript: Transcript,
    report: Report,
    /// By this run's requests, and by the task's earlier attempts.
    spent: Spend,
    call_ids: HashSet<String>,
}

pub fn run(task: HeldTask, steps: HeldTask, assignment: &Assignment, watched: Watched) -> Result<Report> {
    let tools = toolbox(assignment.tools);
    tools
        .admitted_servers()
        .filter(|server| server.connects_early())
        .for_each(|server| tools.mcp.connect_in_background(server));
    let context = assignment.earlier_session.map(Context::read).transpose()?.unwrap_or_default();
    let transcript = Transcript::begin(assignment, &task.claimed.lease, &context)?;
    let report = Report {
        run_id: super::new_run_id(),
        session_file: transcript.path.display().to_string(),
        ..Report::default()
    };
    let spent = spend_elsewhere(task, steps)?;
    let mut driver = Driver::open(steps, &tools, super::in_this_review(steps, STREAM), Purpose::Step)?;
    driver.watched = watched;
    let mut turns = Turns { task, assignment, driver, context, transcript, report, spent, call_ids: HashSet::new() };
    let conversed = turns.converse();
    turns.driver.wind_down(conversed)?;
    let steps = steps.store.call_outlines(&steps.claimed.order.id, &steps.claimed.task.id)?;
    turns.report.tool_calls_made = steps.iter().map(Call::charged).sum();
    turns.report.note_spend(steps.iter().map(Call::spend).fold(Spend::NOTHING, Spend::plus));
    Ok(turns.report)
}

/// What earlier envelopes and reviews spent. The envelope in flight is open, and its spend unknown only to those outside it.
fn spend_elsewhere(task: HeldTask, steps: HeldTask) -> Result<Spend> {
    let own_stream = super::in_this_review(steps, STREAM);
    let calls = task.store.call_outlines(&task.claimed.order.id, &task.claimed.task.id)?;
    Ok(calls
        .iter()
        .filter(|call| call.place.stream != own_stream)
        .map(Call::reported_spend)
        .fold(Spend::NOTHING, Spend::plus))
}

impl Turns<'_> {
    fn converse(&mut self) -> Result<()> {
        let harness = &self.assignment.tools.harness;
        let root = self.assignment.tools.workspace.root();
        let images = self.task.claimed.task.images.iter().map(|path| files::read_image(&root.join(path)));
        self.say(Message::new(Role::User, self.assignment.prompt, images.collect::<Result<Vec<_>>>()?), None)?;
        self.require_sendable_images()?;
        let usual = "You work on a task in a repository. Use the tools to find things out, and end with your answer.";
        let instructions = super::instructions::read(&self.driver.tools)?;
        let tools = self.tool_schemas();
        let is_agent = self.context.system.is_empty() && !tools.is_empty();
        let opening = harness.system_prompt.as_deref().or(is_agent.then_some(usual));
        let parts = opening
            .into_iter()
            .chain(self.context.system.iter().map(String::as_str))
            .chain(harness.appended_prompt.as_deref())
            .chain(instructions.iter().map(String::as_str))
            .chain(self.assignment.briefing.as_deref());
        let system = parts.collect::<Vec<_>>().join("\n\n");
        for turn in 1..=harness.max_turns {
            let message = self.ask(turn, &system, &tools)?;
            self.report.content = message.text();
            if message.tool_calls().next().is_none() {
                self.report.stopped_reason = Some("complete".into());
                return Ok(());
            }
            message.tool_calls().try_for_each(|(id, name, arguments)| self.call_tool(id, name, arguments))?;
        }
        self.report.stopped_reason = Some("max_iterations".into());
        self.report.error = Some(format!(
            "the model did not finish within the turn limit of {} (agents.max_iterations)",
            harness.max_turns
        ));
        Ok(())
    }

    fn tool_schemas(&self) -> Vec<Value> {
        let offered = self.driver.tools.offered().into_iter();
        let is_active = |name: &String| self.context.active_tools.as_ref().is_none_or(|active| active.contains(name));
        let declare = |spec: &Spec| {
            let description = &description::of(spec, self.assignment.tools);
            text::to_value(&Declaration { description, ..spec.declaration() })
        };
        offered.filter(|spec| is_active(&spec.name)).map(declare).collect()
    }

    fn require_sendable_images(&self) -> Result<()> {
        let model = self.assignment.model;
        let messages = &self.context.messages;
        let problem = if model.is_text_only() && messages.iter().any(|message| message.images().next().is_some()) {
            format!("the model {} is text-only, and takes no images", model.name)
        } else if messages.iter().any(|message| {
            message.images().count() > Image::MOST_PER_MESSAGE || !message.images().all(Image::is_sendable)
        }) {
            "a message takes at most 4 images, each a PNG, JPEG, GIF or WebP of at most 4 MiB".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::new(Code::InvalidInput, problem).remedy(Remedy::LeaveImagesOut))
    }

    fn ask(&mut self, turn: u64, system: &str, tools: &[Value]) -> Result<Message> {
        let model = self.assignment.model;
        let opening = (turn == 1).then(|| text::sha256(text::to_json(&self.context.messages)));
        let mut id = format!("model/turn-{turn}");
        loop {
            let call = request::journaled(json!({ "turn": turn, "opening_sha256": opening }));
            let ticket = self.driver.start(call, Some(super::in_this_review(self.driver.held, &id).into()))?;
            let is_replayed = self.driver.is_answered(ticket);
            let max_tokens = if is_replayed { None } else { self.reserve()? };
            let request = llm::Request { system, messages: &self.context.messages, tools, max_tokens, schema: None };
            self.report.events.push(("model.payload".into(), model.measure(&request, &model.body(&request))));
            let (reply, spend) = self.assignment.asking.ask(&mut self.driver, ticket, model, request)?;
            self.spent = self.spent.plus(spend);
            match &reply.flaw {
                // It stopped the run then, and whoever has had the run go on wants another.
                Some(_) if is_replayed => id = format!("model/turn-{turn}.{}", ticket.position()),
                Some(flaw) => return Err(request::incomplete(flaw)),
                None => {
                    self.assignment.asking.keep(model, request, &reply, spend)?;
                    self.report.iterations = turn;
                    self.report.reused = reply.reused.into_iter().chain(self.report.reused).reduce(Spend::plus);
                    let message = Message {
                        role: Role::Assistant,
                        content: reply.content,
                        native: reply.native,
                        ..Message::default()
                    };
                    self.say(message.clone(), Some(spend))?;
                    return Ok(message);
                }
            }
        }
    }

    /// Refuses a request that the order's caps have no room for, and says how long its reply may be.
    fn reserve(&self) -> Result<Option<u64>> {
        let model = self.assignment.model;
        let order = &self.task.claimed.order;
        let mut usage = if order.budget.caps_spend() {
            self.task.store.order(&order.id)?.usage
        } else {
            return Ok(model.policy.config.max_tokens);
        };
        usage.add_run(self.spent);
        usage.tool_calls = 0;
        if let Some(violation) = order.budget.violations(BudgetPhase::Admission, &usage, 0.0, None).into_iter().next() {
            return Err(violation.into_error(&order.id));
        }
        let price_of_a_million = model.prices().map(|prices| prices.of(0, 1_000_000));
        let affordable = match (order.budget.max_cost, price_of_a_million) {
            (Some(cap), Some(price)) => {
                (cap.0.saturating_sub(usage.cost.0).saturating_mul(1_000_000)).checked_div(price.0)
            }
            (Some(_), None) => {
                return Err(Error::new(
                    Code::BudgetExhausted,
                    format!("the price of {} is unknown, so nothing can be reserved under the cost cap", model.name),
                )
                .remedy(Remedy::SetPrices));
            }
            (None, _) => None,
        };
        let room = [order.budget.max_tokens.map(|cap| cap.saturating_sub(usage.tokens())), affordable]
            .into_iter()
            .flatten()
            .min();
        if room == Some(0) {
            let remedy = Remedy::RaiseBudget(order.id.clone(), Cap::Cost);
            return Err(Error::new(Code::BudgetExhausted, "the order's budget has no room for a reply").remedy(remedy));
        }
        // A limit above what the model can write is an error at some providers.
        Ok(room
            .map(|room| room.min(model.policy.config.max_tokens.unwrap_or(model.usual_max_tokens())))
            .or(model.policy.config.max_tokens))
    }

    fn call_tool(&mut self, model_id: &str, name: &str, arguments: &Value) -> Result<()> {
        let plain = |text: &str| {
            text.chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).take(64).collect::<String>()
        };
        let operation =
            format!("{}tool.{}", if self.driver.tools.harness.is_workbench { "" } else { "pipy." }, plain(name));
        let mut step_id = super::in_this_review(self.driver.held, &plain(model_id));
        if !self.call_ids.insert(step_id.clone()) {
            step_id = format!("{step_id}.{}", self.driver.journal.cursor().position + 1);
        }
        let id = format!("{operation}/{step_id}");
        let ticket =
            self.driver.start(Request { operation, ..tool_request(name, arguments.clone()) }, Some(id.into()))?;
        let interpreter = StepInterpreter {
            held: self.driver.held,
            sandbox: self.assignment.sandbox,
            tools: self.assignment.tools,
            id: &step_id,
            values: &self.context.values,
        };
        let mut result: ToolResult = self.driver.call_tool(ticket, Some(&interpreter))?.result.read()?;
        let receipts = result.details["composition"]["calls"].as_array().into_iter().flatten();
        self.report.events.extend(receipts.map(|receipt| ("tool.composition".to_owned(), receipt.clone())));

        let offered = result.images.len();
        result.images.retain(|image| image.is_sendable() && !self.assignment.model.is_text_only());
        result.images.truncate(Image::MOST_PER_MESSAGE);
        let mut said = if result.success { result.output } else { format!("Error: {}", result.error_message()) };
        said.extend(result.output_truncated.then_some("\n[The output was truncated.]"));
        said.extend(
            (result.images.len() < offered)
                .then(|| format!("\n[{} image(s) cannot be sent to this model.]", offered - result.images.len())),
        );
        let message = Message::new(Role::ToolResult, said, result.images);
        self.say(
            Message {
                tool_call_id: Some(model_id.into()),
                tool_name: Some(name.into()),
                is_error: Some(!result.success),
                ..message
            },
            None,
        )?;
        match result.details["program_state"]["writes"]
            .as_object()
            .filter(|writes| name == "python_program" && !writes.is_empty())
        {
            Some(writes) => {
                self.context.store(writes);
                self.transcript.note_stored(&step_id, writes)
            }
            None => Ok(()),
        }
    }

    fn say(&mut self, message: Message, spend: Option<Spend>) -> Result<()> {
        self.transcript.note_message(&message, spend.map(|spend| (self.assignment.model, spend)))?;
        self.context.messages.push(message);
        Ok(())
    }
}
