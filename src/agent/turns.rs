//! Asking the model and running its tool calls, turn by turn, each step through the journal.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Assignment, Report,
    compaction::{self, Gauge},
    instructions::Instructions,
    request::{self, Asking},
    session::{Context, Transcript},
};
use crate::{
    domain::{
        Code, Error, ModelRemedy, Payload, Result, WorktreeRemedy,
        budget::Spend,
        call::{Call, Request},
        limit::{HigherLimit, Limit},
        text,
        tool_result::{Image, ToolResult},
    },
    driver::{Driver, HeldTask, Purpose, Watched, tool_request},
    journal::Ticket,
    llm::{
        self, Offer, Reply,
        message::{Message, Role},
    },
    os::files,
    program::{StepInterpreter, description},
    tools::{Caller, Spec, Toolbox},
};

pub const STREAM: &str = "agent";
/// The second leaves out the last turn too. After that there is nothing left to drop.
const MOST_COMPACTIONS_IN_A_ROW: u32 = 2;
/// How often the record to summarize is halved.
const MOST_SHORTENINGS: u32 = 4;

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
    call_ids: HashSet<String>,
    instructions: Instructions,
    gauge: Gauge,
    /// Where the task's own prompt is among the messages.
    prompt_at: usize,
}

pub fn run(task: HeldTask, steps: HeldTask, assignment: &Assignment, watched: Watched) -> Result<Report> {
    let tools = toolbox(assignment.tools);
    tools
        .admitted_servers()
        .filter(|server| server.connects_early())
        .for_each(|server| tools.mcp.connect_in_background(server));
    let mut context = assignment.earlier_session.map(Context::read).transpose()?.unwrap_or_default();
    for message in &assignment.earlier_messages {
        match message.role {
            Role::System => context.system.push(message.text()),
            _ => context.messages.push(message.clone()),
        }
    }
    let transcript = Transcript::begin(assignment, &task.claimed.lease, &context)?;
    let report = Report {
        run_id: super::new_run_id(),
        session_file: transcript.path.display().to_string(),
        ..Report::default()
    };
    let mut driver = Driver::open(steps, &tools, super::in_this_review(steps, STREAM), Purpose::Step)?;
    driver.watched = watched;
    let mut turns = Turns {
        task,
        assignment,
        driver,
        transcript,
        report,
        call_ids: HashSet::new(),
        instructions: Instructions::default(),
        gauge: Gauge::default(),
        prompt_at: context.messages.len(),
        context,
    };
    let conversed = turns.converse();
    turns.driver.wind_down(conversed)?;
    let steps = steps.store.call_outlines(&steps.claimed.order.id, &steps.claimed.task.id)?;
    turns.report.tool_calls_made = steps.iter().map(Call::charged).sum();
    turns.report.note_spend(steps.iter().map(Call::spend).fold(Spend::NOTHING, Spend::plus));
    Ok(turns.report)
}

impl Turns<'_> {
    fn converse(&mut self) -> Result<()> {
        let harness = &self.assignment.tools.harness;
        let root = self.assignment.tools.workspace.root();
        let images = self.task.claimed.task.images.iter().map(|path| files::read_image(&root.join(path)));
        self.say(Message::new(Role::User, self.assignment.prompt, images.collect::<Result<Vec<_>>>()?), None)?;
        self.require_sendable_images()?;
        let usual = "You work on a task in a repository. Use the tools to find things out, and end with your answer.";
        let instructions = self.instructions.of_the_repository(&self.driver.tools)?;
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
        let limits = self.assignment.tools.limits;
        let most_turns = limits.get(Limit::Turns) + self.assignment.follow_ups.len() as u64;
        // A limit that was lowered since takes back no turn.
        for turn in 1.. {
            if turn > most_turns && !self.driver.journal.is_replaying() {
                break;
            }
            let Some(message) = self.ask(turn, &system, &tools)? else { return Ok(()) };
            self.report.content = message.text();
            if message.tool_calls().next().is_none() {
                let Some(follow_up) = self.assignment.follow_ups.get(self.report.earlier_replies.len()) else {
                    self.report.stopped_reason = Some("complete".into());
                    return Ok(());
                };
                self.report.earlier_replies.push(message.text());
                self.say(Message::new(Role::User, follow_up, []), None)?;
            }
            message.tool_calls().try_for_each(|(id, name, arguments)| self.call_tool(id, name, arguments))?;
        }
        if !self.assignment.is_graded && self.driver.held.store.is_durable() {
            let higher = HigherLimit { limit: Limit::Turns, value: most_turns * 4 };
            let remedy = WorktreeRemedy::ResumeWithLimit(self.task.claimed.order.id.clone(), higher);
            return Err(limits.reached(Limit::Turns, "the model's work").instead(remedy));
        }
        self.report.stopped_reason = Some("max_iterations".into());
        self.report.error =
            Some(format!("the model did not finish within the turn limit of {most_turns} (agents.max_iterations)"));
        Ok(())
    }

    fn tool_schemas(&self) -> Vec<Offer> {
        let offered = self.driver.tools.offered().into_iter();
        let is_active = |name: &String| self.context.active_tools.as_ref().is_none_or(|active| active.contains(name));
        let declare = |spec: &Spec| Offer {
            description: description::of(spec, self.assignment.tools).to_string(),
            ..spec.offer()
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
        Err(Error::new(Code::InvalidInput, problem).remedy(ModelRemedy::LeaveImagesOut))
    }

    /// `None` if a model that is graded has failed.
    fn ask(&mut self, turn: u64, system: &str, tools: &[Offer]) -> Result<Option<Message>> {
        let model = self.assignment.model;
        let asking = self.assignment.asking;
        let opening = (turn == 1).then(|| text::sha256(text::to_json(&self.context.messages)));
        let mut id = format!("model/turn-{turn}");
        let mut compactions = 0;
        loop {
            let ticket = self.start_request(&id, json!({ "turn": turn, "opening_sha256": opening }))?;
            id = format!("model/turn-{turn}.{}", ticket.position());
            let is_replayed = self.driver.is_answered(ticket);
            let messages = &self.context.messages;
            // A conversation that is only graded must be the one that the case gives.
            let is_scripted = self.assignment.is_graded && tools.is_empty();
            let can_compact = messages.len() > 1 && !is_scripted && compactions < MOST_COMPACTIONS_IN_A_ROW;
            let max_tokens = model.policy.config.max_tokens;
            let request = llm::Request { system, messages, tools, max_tokens, schema: None };
            let is_unsent = !is_replayed && self.driver.journal.call(ticket).progress.sendings() == 0;
            if is_unsent
                && compactions == 0
                && can_compact
                && self.gauge.is_full(model, system.len() + text::json_size(&tools), messages)
            {
                self.driver.resolve(ticket, Payload::of(&Reply::out_of_context()))?;
            } else {
                self.report.events.push(("model.payload".into(), model.measure(&request, &model.body(&request))));
            }
            let (reply, spend) =
                Asking { takes_overflow: can_compact, ..asking }.ask(&mut self.driver, ticket, model, request)?;
            match &reply.flaw {
                Some(_) if reply.is_out_of_context() && can_compact => {
                    compactions += 1;
                    self.compact(turn, compactions == 1)?;
                }
                Some(flaw) if self.assignment.is_graded && reply.is_models_fault() => {
                    asking.keep(model, request, &reply, spend)?;
                    self.report.reused = reply.reused.into_iter().chain(self.report.reused).reduce(Spend::plus);
                    let said = Message { content: reply.content.clone(), ..Message::default() }.text();
                    let so_far = if said.is_empty() {
                        said
                    } else {
                        format!("; the reply was {:?}", text::abbreviate(&said, 200))
                    };
                    self.report.error = Some(request::incomplete(flaw).message + &so_far);
                    return Ok(None);
                }
                // It stopped the run then, and whoever has had the run go on wants another.
                Some(_) if is_replayed => {}
                Some(flaw) => return Err(request::incomplete(flaw)),
                None => {
                    asking.keep(model, request, &reply, spend)?;
                    self.report.iterations = turn;
                    self.report.reused = reply.reused.into_iter().chain(self.report.reused).reduce(Spend::plus);
                    let message = Message {
                        role: Role::Assistant,
                        content: reply.content,
                        native: reply.native,
                        ..Message::default()
                    };
                    self.say(message.clone(), Some(spend))?;
                    self.gauge.note(reply.reused.unwrap_or(spend).tokens(), &self.context.messages);
                    return Ok(Some(message));
                }
            }
        }
    }

    fn start_request(&mut self, id: &str, arguments: Value) -> Result<Ticket> {
        let id = super::in_this_review(self.driver.held, id);
        self.driver.start(request::journaled(arguments), Some(id.into()))
    }

    /// Leaves the prompt, a summary and perhaps the last turn.
    fn compact(&mut self, turn: u64, keeps_last_turn: bool) -> Result<()> {
        let model = self.assignment.model;
        let mut messages = std::mem::take(&mut self.context.messages);
        let start_of_tail = if keeps_last_turn { compaction::start_of_tail(&messages) } else { messages.len() };
        let tail = messages.split_off(start_of_tail.max(self.prompt_at + 1));
        let mut refusals = 0;
        let summary = loop {
            let id = format!("model/compaction-{}", self.driver.journal.cursor().position + 1);
            let ticket = self.start_request(&id, json!({ "compaction_before_turn": turn }))?;
            let room = compaction::room(model, &messages, refusals);
            let question = [Message::new(Role::User, compaction::record(&messages, room), [])];
            let max_tokens = model.policy.config.max_tokens;
            let request =
                llm::Request { system: compaction::BRIEF, messages: &question, tools: &[], max_tokens, schema: None };
            let asking = Asking { takes_overflow: refusals < MOST_SHORTENINGS, ..self.assignment.asking };
            let (reply, spend) = asking.ask(&mut self.driver, ticket, model, request)?;
            if reply.is_out_of_context() && asking.takes_overflow {
                refusals += 1;
                continue;
            }
            asking.keep(model, request, &reply, spend)?;
            // Even one that was cut off is better than none.
            let said = Message { content: reply.content, ..Message::default() }.text();
            break if said.trim().is_empty() { compaction::record(&messages, room / 4) } else { said };
        };
        let prompt = messages.swap_remove(self.prompt_at);
        self.transcript.note_compaction(&summary, &[&prompt].into_iter().chain(&tail).collect::<Vec<_>>())?;
        self.context.messages = [vec![prompt, compaction::summary_message(&summary)], tail].concat();
        self.prompt_at = 0;
        self.gauge = Gauge::default();
        self.instructions.forget_nested();
        self.report.events.push(("model.compacted".into(), json!({ "turn": turn })));
        Ok(())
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
        for instructions in self.instructions.reached_by(&self.driver.tools, arguments)? {
            said += &format!("\n\n{instructions}");
        }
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
