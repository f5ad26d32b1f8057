//! A script's calls on their way through the driver, and back to whoever in the script waits for them.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use super::{
    entries,
    http::{self, Failure},
    link::Asker,
    script::{Script, Waiter},
};
use crate::tools::vault::Bytes;
use crate::{
    domain::{
        Cause, Code, Error, Result, RunRemedy, Time,
        call::{CallKind, Request},
        error::WaitKind,
        limit::Limit,
        raise::{Answer, Raise},
        text,
    },
    driver,
    journal::{Delivery, Ticket},
    os::secrets,
    program::host::Asked,
    tools::{
        masks::{Audience, Source},
        sq_step,
    },
};

/// A recorded reply is given this long to reach the script before the next one is sent, so that they keep their order.
const TIME_TO_ARRIVE: Duration = Duration::from_millis(5);

impl Script<'_, '_> {
    fn start(&mut self, request: Request) -> Result<Ticket> {
        let lets_files_change = entries::lets_files_change(&request);
        let acts_here = request.kind == CallKind::Tool && !request.starts_a_child();
        let fingerprint = (lets_files_change && acts_here).then(|| request.fingerprint());
        let (ticket, is_new) = self.host.start_by_content(request)?;
        self.state.progress_at = Instant::now();
        if is_new && !std::mem::replace(&mut self.state.has_gone_on, true) && !self.state.has_branched {
            self.output.forget_old_lines();
        }
        let is_answered = self.host.driver.is_answered(ticket);
        if lets_files_change && !is_answered {
            self.files.show_shadows(self.host)?;
            self.files.expect_changes();
        }
        if let Some(fingerprint) = fingerprint {
            self.exposures.insert(ticket, self.files.expose(self.host, fingerprint, is_answered)?);
        }
        Ok(ticket)
    }

    pub fn call_function(&mut self, asker: Asker, strand: String, name: &str, given: Value) -> Result<()> {
        if !self.host.functions().contains(&name) {
            asker.answer(&Answer::Err(Raise::new("NameError", format!("name '{name}' is not defined"))));
            return Ok(());
        }
        let tools = self.host.driver.tools.clone();
        tools.limits.check(
            Limit::Payload,
            text::json_size(&given),
            &format!("the size of the arguments of {name}()"),
        )?;
        match self.host.ask(name, given)? {
            Asked::Answered(answer) => asker.answer(&answer),
            Asked::Request(request, presentation) => {
                let ticket = self.start(Request { strand, ..request })?;
                self.host.carry_out(ticket, &presentation, false)?;
                self.waiters.insert(ticket, Waiter::Function { asker, presentation });
            }
        }
        Ok(())
    }

    pub fn sleep(&mut self, asker: Asker, strand: String, seconds: f64, is_alone: bool) -> Result<()> {
        let ticket = self.start(Request { strand, ..driver::sleep_request(seconds) })?;
        self.host.driver.begin_sleep(ticket, seconds)?;
        if is_alone && !self.host.driver.is_answered(ticket) {
            self.host.driver.spare(Duration::try_from_secs_f64(seconds.min(3600.0)).unwrap_or_default());
            self.host.driver.commit()?;
        }
        self.waiters.insert(ticket, Waiter::Sleep { asker, is_alone });
        Ok(())
    }

    pub fn call_step(&mut self, asker: Asker, strand: String, step: &sq_step::Arguments) -> Result<()> {
        if self.host.driver.held.claimed.task.is_written_by_model {
            asker.answer(
                &serde_json::json!({ "done": Answer::Err(Raise::new("PermissionError", "there are no steps here")) }),
            );
            return Ok(());
        }
        let mut arguments = text::to_value(step);
        let masks = self.host.driver.tools.masks.clone();
        masks.hide_in(&mut arguments, Source::Arguments);
        // How it is declared is no part of what it is.
        let identity = text::json_digest(&serde_json::json!(["step", step.name, arguments["arguments"]]));
        arguments["arguments"] = match text::to_json(&secrets::redact_json(&arguments["arguments"])) {
            json if json.len() > 8_000 => text::abbreviate(&json, 2_000).into(),
            _ => secrets::redact_json(&arguments["arguments"]),
        };
        let ticket =
            self.start(Request { strand, identity: Some(identity), ..self.host.tool_request("sq.step", arguments) })?;
        let (number, relay) = self.steps.begin(asker, self.post.clone());
        self.waiters.insert(ticket, Waiter::Step(number));
        self.host.driver.submit_relayed(ticket, relay)
    }

    pub fn call_http(&mut self, number: u64, request: http::Request) -> Result<()> {
        let Some(outgoing) = self.network.take(self.host, number, request)? else { return Ok(()) };
        if self.state.is_stopping {
            return Ok(());
        }
        self.host.place = outgoing.place;
        let ticket = self.start(outgoing.request)?;
        self.waiters.insert(ticket, Waiter::Connection { number, was_answered: self.host.driver.is_answered(ticket) });
        self.host.driver.submit_relayed(ticket, outgoing.relay)
    }

    pub fn call_command(&mut self, number: u64, input: Bytes) -> Result<()> {
        let Some(ready) = self.commands.has_input(self.host, number, input) else { return Ok(()) };
        self.host.place = ready.place;
        let ticket = self.start(ready.request)?;
        self.waiters.insert(ticket, Waiter::Command(number));
        self.host.driver.submit_relayed(ticket, ready.command)
    }

    /// The script has closed a connection before its reply came, as at a timeout of asyncio's.
    pub fn give_up(&mut self, number: u64) -> Result<()> {
        let is_it = |waiter: &Waiter| matches!(waiter, Waiter::Connection { number: known, was_answered: false } if *known == number);
        let ticket = self.waiters.iter().find(|(_, waiter)| is_it(waiter)).map(|(ticket, _)| *ticket);
        let (Some(ticket), false) = (ticket, self.state.is_stopping) else {
            self.network.give_up(number, !self.state.is_stopping);
            return Ok(());
        };
        let call = self.host.driver.journal.call(ticket);
        let was_sent = call.progress.sendings() > 0;
        if !self.network.give_up(number, call.is_replay_safe() || !was_sent) {
            return Ok(());
        }
        // It now believes in a failure, and might try again. A replay shows it the reply at once.
        let message = format!(
            "the script stopped waiting for {} ({}), so it is replayed with that reply",
            call.id,
            driver::line_of(&call.request)
        );
        let wait = Cause::Wait { kind: WaitKind::Sleep, call: None, wake_at: Some(Time::EPOCH) };
        Err(Error::new(Code::Waiting, message).because(wait).remedy(RunRemedy::RunAgain))
    }

    pub fn deliver(&mut self, delivery: &Delivery) -> Result<()> {
        let Some(waiter) = self.waiters.remove(&delivery.ticket) else { return Ok(()) };
        if let Some(exposure) = self.exposures.remove(&delivery.ticket) {
            // What a step writes through the script's own handles is no less the step's.
            let writer = if matches!(waiter, Waiter::Step(_)) { None } else { self.process.pid };
            self.files.end_exposure(self.host, exposure, writer)?;
        }
        let masks = self.host.driver.tools.masks.clone();
        let is_cancelled = delivery.raises_cancellation;
        match waiter {
            Waiter::Function { asker, presentation } => asker.answer(&self.host.answer(presentation, delivery)?),
            Waiter::Sleep { asker, .. } => asker.answer(&is_cancelled.then_some("cancelled")),
            Waiter::Connection { number, .. } if is_cancelled => self.network.fail(number, Failure::Cancelled),
            Waiter::Connection { number, was_answered } => {
                let written = self.network.deliver(number, delivery.result.read()?, !was_answered)?;
                if let Some(written) = written
                    && was_answered
                    && self.state.has_branched
                {
                    let _ = written.recv_timeout(TIME_TO_ARRIVE);
                }
            }
            Waiter::Command(number) if is_cancelled => {
                self.process.signal(Signal::INT);
                self.commands.cancel(number);
            }
            Waiter::Command(number) => self.commands.deliver(self.host, number, delivery.result.read()?)?,
            Waiter::Step(number) if is_cancelled => self.steps.deliver(number, None),
            Waiter::Step(number) => {
                let mut result: Value = delivery.result.read()?;
                masks.reveal_in(&mut result, Audience::Program)?;
                self.steps.deliver(number, Some(crate::domain::Payload::of(&result).read()?));
            }
        }
        Ok(())
    }
}
