//! The model loop, as one conservative envelope or with every step journaled.

mod command;
mod compaction;
mod envelope;
mod instructions;
mod outputs;
pub mod request;
pub mod session;
mod turns;

use std::{path::Path, time::Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{command::run_command, turns::toolbox};
use crate::{
    domain::{
        Code, Error, Payload, Result, RunRemedy,
        budget::{Money, Spend},
        order::Artifact,
    },
    driver::{HeldTask, Watched, baseline, recheck},
    llm::{Model, message::Message},
    os,
    program::Outcome,
    sandbox::Sandbox,
    store::{Beginning, Completion, RunUsage},
    tools::{Caller, Toolbox},
};

pub struct Assignment<'a> {
    pub sandbox: &'a Sandbox,
    pub tools: &'a Toolbox,
    pub model: &'a Model,
    pub prompt: &'a str,
    /// A session file whose context comes before the prompt.
    pub earlier_session: Option<&'a Path>,
    /// The folder under whose `.superqode` the transcript goes.
    pub home: &'a Path,
    /// The envelope's invocation id and operation.
    pub envelope: [&'static str; 2],
    /// For the system prompt. Unlike `prompt`, it may differ from one attempt to the next.
    pub briefing: Option<String>,
    pub asking: request::Asking<'a>,
    pub keeps_transcript: bool,
    /// In an evaluation, a model that runs out of turns, is cut off or refuses has failed. Elsewhere that blocks.
    pub is_graded: bool,
    /// What was said before the prompt.
    pub earlier_messages: Vec<Message>,
    /// Each is said once the model has answered the last.
    pub follow_ups: &'a [String],
}

/// The name of a stream or a call. Each review of a reviewer's has its own.
fn in_this_review(held: HeldTask, name: &str) -> String {
    match held.claimed.task.earlier_reviews {
        0 => name.to_owned(),
        earlier => format!("{name}.review-{}", earlier + 1),
    }
}

/// What a model-driven task came to. It is also the saved shape of an envelope's result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub content: String,
    /// To the prompt and the follow-ups, all but the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_replies: Vec<String>,
    #[serde(default)]
    pub error: Option<String>,
    #[serde(default)]
    pub stopped_reason: Option<String>,
    #[serde(default)]
    pub run_id: String,
    #[serde(default)]
    pub session_file: String,
    #[serde(default)]
    pub tokens_in: Option<u64>,
    #[serde(default)]
    pub tokens_out: Option<u64>,
    #[serde(default)]
    pub cost_usd: Option<f64>,
    #[serde(default)]
    pub tool_calls_made: u64,
    #[serde(default)]
    pub iterations: u64,
    /// What the replies that were not asked for again had cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused: Option<Spend>,
    /// Events for the order: each one's type and data.
    #[serde(default)]
    pub events: Vec<(String, Value)>,
}

/// A model's task as its result is stored.
#[derive(Serialize)]
struct ModelResult<'a> {
    output: &'a str,
    value: &'a str,
    session_file: &'a str,
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    earlier_replies: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    reused: Option<Spend>,
}

impl Report {
    fn note_spend(&mut self, spend: Spend) {
        (self.tokens_in, self.tokens_out, self.cost_usd) =
            (spend.tokens_in, spend.tokens_out, spend.cost.map(Money::dollars));
    }

    fn spend(&self) -> Spend {
        Spend { tokens_in: self.tokens_in, tokens_out: self.tokens_out, cost: self.cost_usd.map(Money::from_dollars) }
    }
}

pub fn run_task(held: HeldTask, assignment: &Assignment) -> Outcome {
    let began = Instant::now();
    let harness = &assignment.tools.harness;
    let is_journaled = match is_journaled(held, assignment) {
        Ok(is_journaled) => is_journaled,
        Err(error) => return Err(error).into(),
    };
    let report = match if is_journaled { run_journaled(held, assignment) } else { envelope::run(held, assignment) } {
        Ok(report) => report,
        Err(error) => return Err(error).into(),
    };
    let usage = RunUsage {
        invocation_id: assignment.envelope[0].into(),
        spend: report.spend(),
        tool_calls: report.tool_calls_made,
        uncharged: if is_journaled { 0 } else { report.tool_calls_made },
        iterations: report.iterations,
        latency_ms: began.elapsed().as_millis() as u64,
        provider: assignment.model.provider.clone(),
        model: assignment.model.name.clone(),
        runtime: harness.runtime(),
    };
    outcome(held, report, usage)
}

fn outcome(held: HeldTask, report: Report, usage: RunUsage) -> Outcome {
    let lease = &held.claimed.lease;
    let result = match report.error.filter(|error| !error.is_empty()) {
        Some(error) => Err(Error::new(Code::TaskFailed, error).remedy(RunRemedy::ReadTranscript(report.session_file))),
        None => Ok(Completion {
            artifact: Artifact {
                path: report.session_file.clone(),
                ..Artifact::of_result(&report.content, json!({ "runtime": usage.runtime }))
            },
            result: Payload::of(&ModelResult {
                output: &report.content,
                value: &report.content,
                session_file: &report.session_file,
                earlier_replies: &report.earlier_replies,
                reused: report.reused,
            }),
            events: report.events,
            ..Completion::default()
        }),
    };
    Outcome {
        result,
        artifacts: Vec::new(),
        report: None,
        advance: None,
        usage: Some(usage),
        run_id: report.run_id,
        session_id: format!("{}-{}", lease.order_id, lease.task_id),
    }
}

/// Unless its harness demands a journal, a task goes on as it began.
fn is_journaled(held: HeldTask, assignment: &Assignment) -> Result<bool> {
    let has_begun =
        |stream| Ok::<_, Error>(held.store.revision(&held.claimed.order.id, &held.claimed.task.id, stream)? > 0);
    let is_demanded = assignment.tools.harness.journals_model_steps || assignment.tools.tree.is_some();
    Ok(is_demanded || has_begun(turns::STREAM)? || (assignment.asking.asks_again && !has_begun(envelope::STREAM)?))
}

fn run_journaled(held: HeldTask, assignment: &Assignment) -> Result<Report> {
    let lease = &held.claimed.lease;
    let tools = assignment.tools;
    let streams = held.store.streams(&lease.order_id, &lease.task_id)?;
    require_no_envelope(held)?;
    let has_begun = streams.contains(&in_this_review(held, turns::STREAM));
    // A worktree is put back as it was, and a model with no tools does not see the files.
    let can_drift = tools.tree.is_none() && !turns::toolbox(tools).offered().is_empty();
    let baseline = can_drift.then(|| baseline::verify(held, tools, has_begun)).transpose()?;
    for stream in &streams {
        let tools =
            if stream.starts_with(turns::STREAM) { turns::toolbox(tools) } else { tools.for_caller(Caller::Program) };
        recheck::before_continuing(held, stream, &tools, false)?;
    }
    let Some(baseline) = baseline else { return turns::run(held, held, assignment, Watched::Nothing) };
    let manifest = baseline.is_new.then_some(baseline.manifest.0);
    let beginning = Beginning { program: None, manifest, own_files: baseline.own_files };
    held.store.begin_run(lease, &beginning)?;
    turns::run(held, held, assignment, Watched::Everything { except: beginning.own_files })
}

/// The journal is blind to what an envelope did, and would repeat its effects.
fn require_no_envelope(held: HeldTask) -> Result<()> {
    if held.store.revision(&held.claimed.order.id, &held.claimed.task.id, envelope::STREAM)? == 0 {
        return Ok(());
    }
    Err(Error::new(Code::Drift, "runtime.config.recovery.enabled changed after the task began")
        .remedy(RunRemedy::RestoreRecoverySetting))
}

fn new_run_id() -> String {
    format!("run_{:012X}{}", (os::now().seconds() * 1e3) as u64, os::random_hex(7).to_uppercase())
}
