//! An agent that is a command. All its work is one call, of which only the end is journaled.

use std::{
    io,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{Report, outputs};
use crate::{
    config::{backends::Dialect, command_agent::CommandAgent},
    domain::{
        Code, Error, Payload, Result, RunRemedy, WorktreeRemedy,
        budget::Spend,
        call::{CallKind, Dispatched, Request, Terms},
        log::Channel,
        safety::Safety,
        text,
    },
    driver::{Driver, HeldTask, Purpose},
    os::{
        process::{self, Exit, Finished},
        secrets,
    },
    program::Outcome,
    store::RunUsage,
    tools::Toolbox,
};

const STREAM: &str = "command";
/// In a word of the command. Without it, the prompt comes on standard input.
const PROMPT: &str = "{prompt}";
const LONGEST: Duration = Duration::from_secs(86_400);
const SHORTEST_TOKEN: usize = 16;
/// Of each stream, the last.
const KEPT_OUTPUT: usize = 16 << 20;

struct Errand<'a> {
    tools: &'a Toolbox,
    agent: &'a CommandAgent,
    prompt: &'a str,
    /// Empty for the agent's own default.
    model: &'a str,
}

pub fn run_command(held: HeldTask, tools: &Toolbox, agent: &CommandAgent, prompt: &str, model: &str) -> Outcome {
    let began = Instant::now();
    let done = Driver::open(held, tools, super::in_this_review(held, STREAM), Purpose::Step).and_then(|mut driver| {
        let report = Errand { tools, agent, prompt, model }.drive(&mut driver);
        let report = driver.wind_down(report)?;
        Ok((report, held.store.task_spend(&held.claimed.order.id, &held.claimed.task.id)?))
    });
    let (report, spend) = match done {
        Ok(done) => done,
        Err(error) => return Err(error).into(),
    };
    let usage = RunUsage {
        invocation_id: "agent".into(),
        spend,
        iterations: report.iterations,
        latency_ms: began.elapsed().as_millis() as u64,
        model: model.to_owned(),
        runtime: tools.harness.runtime(),
        ..RunUsage::default()
    };
    super::outcome(held, report, usage)
}

impl Errand<'_> {
    fn drive(&self, driver: &mut Driver) -> Result<Report> {
        let held = driver.held;
        let order_id = &held.claimed.order.id;
        driver.resume_log()?;
        let mut id = "agent".to_owned();
        loop {
            let arguments = json!({ "prompt_sha256": text::sha256(self.prompt) });
            let request =
                Request { operation: "agent.command".into(), ..Request::new(CallKind::Envelope, "agent", arguments) };
            let ticket = driver.start(request, Some(super::in_this_review(held, &id).into()))?;
            let is_replayed = driver.is_answered(ticket);
            if !is_replayed {
                if self.tools.caps_spend {
                    let message = "an agent that is a command spends on its own, so no cost or token cap can hold it";
                    return Err(
                        Error::new(Code::BudgetExhausted, message).remedy(RunRemedy::LiftSpendCaps(order_id.clone()))
                    );
                }
                driver
                    .journal
                    .set_terms(ticket, Terms { writes_workspace: true, changes_any_file: true, ..Terms::default() });
                driver.journal.notes(ticket).spend.get_or_insert(Spend::NOTHING);
                let mut printed = String::new();
                let sent = driver.send_alone(ticket, Safety::declared(self.agent.is_replay_safe), |_, notes| {
                    self.attempt(held, &mut printed).map(|report| {
                        notes.spend = Some(report.spend());
                        Payload::of(&report)
                    })
                });
                driver.log(Channel::Commands, driver.logged.of(Channel::Commands), &printed);
                sent?;
                driver.capture_tree(ticket)?;
            }
            let report: Report = driver.await_one(ticket)?.result.read()?;
            match report.error {
                None => return Ok(report),
                // It stopped the run then, and whoever has had the run go on wants it to go on from those files.
                Some(_) if is_replayed => id = format!("agent.{}", ticket.position() + 1),
                Some(error) => {
                    return Err(
                        Error::new(Code::ToolUnavailable, error).remedy(WorktreeRemedy::FixAgent(order_id.clone()))
                    );
                }
            }
        }
    }

    fn attempt(&self, held: HeldTask, printed: &mut String) -> Dispatched<Report> {
        let name = &self.agent.words[0];
        let Finished { exit, stdout, stderr, .. } = match self.run(held) {
            Ok(finished) => finished,
            Err(cause) => {
                let error = Error::new(Code::ToolUnavailable, format!("cannot start {name}: {cause}"));
                return Dispatched::Unsent(error.remedy(RunRemedy::Resume(held.claimed.order.id.clone())));
            }
        };
        let [stdout, stderr] = [stdout, stderr].map(|said| secrets::redact_known(&said));
        *printed += &format!("{stderr}{stdout}");
        let mut report = outputs::read(self.agent.dialect, &stdout);
        report.run_id = super::new_run_id();
        match exit {
            Exit::Code(0) => {}
            Exit::Code(code) => {
                let last_line = stderr.trim_end().lines().next_back().or(stdout.trim_end().lines().next_back());
                let said = report.error.as_deref().or(last_line).unwrap_or("it printed nothing");
                report.error = Some(format!("{name} exited with {code}: {}", text::abbreviate(said, 500)));
            }
            Exit::TimedOut => return Dispatched::Unknown(format!("{name} was killed after a day")),
            Exit::Stopped => return Dispatched::Unknown(format!("{name} was killed when the run stopped")),
        }
        Dispatched::Answered(report)
    }

    fn run(&self, held: HeldTask) -> io::Result<Finished> {
        let Self { tools, agent, prompt, model } = *self;
        // It could print its own login.
        for content in agent.logins.iter().filter_map(|file| std::fs::read_to_string(file).ok()) {
            let words = content.split(|letter: char| letter.is_whitespace() || "\"'=:,".contains(letter));
            words.filter(|word| word.len() >= SHORTEST_TOKEN).for_each(secrets::register);
        }
        let search = std::env::var_os("PATH").unwrap_or_default();
        let program = process::find_program(agent.words[0].as_ref(), &search, &tools.home)
            .ok_or_else(|| io::Error::other("there is no such program"))?;
        let shell = tools.shell.with_bounds(|bounds| {
            bounds.has_network = true;
            bounds.inherited.extend_from_slice(&agent.variables);
            bounds.writable.extend_from_slice(&agent.logins);
            bounds.readable.extend_from_slice(&agent.settings);
            // The agent is often a script that its command names.
            let named = agent.words[1..].iter().map(std::path::PathBuf::from).chain([program.clone()]);
            bounds
                .readable
                .extend(named.filter(|file| file.is_absolute() && file.is_file() && !file.starts_with(&tools.home)));
            // npm links a package's command into a folder beside it.
            let packages =
                program.ancestors().find(|folder| folder.ends_with("node_modules") && !folder.starts_with(&tools.home));
            bounds.readable.extend(packages.map(Into::into));
            // Claude Code will not skip its questions for root without it.
            bounds.variables.push(("IS_SANDBOX", "1".into()));
        });
        let mut command = shell.command(&program.to_string_lossy(), tools.workspace.root())?;
        command.args(agent.words[1..].iter().map(|word| word.replace(PROMPT, prompt))).env("SQ_MODEL", model);
        if agent.dialect != Dialect::Plain && !model.is_empty() {
            command.args(["--model", model]);
        }
        let input = if agent.words.iter().any(|word| word.contains(PROMPT)) { "" } else { prompt };
        process::run(&mut command, input.as_bytes(), LONGEST, KEPT_OUTPUT, &held.stop.watch())
    }
}
