//! One attempt at a script: the loop that serves its process until it ends or must stop.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags},
    process::Signal,
};

use super::{
    commands::Commands,
    files::{Exposure, Files},
    http::Network,
    inbox::{Inbox, Post},
    input::Input,
    link::{Asker, Link},
    messages::{Raised, Returned},
    observed::Observed,
    output::Output,
    process::Process,
    steps::Steps,
};
use crate::{
    domain::{Error, Result, task::Program},
    journal::{Awaited, Ticket},
    os::{crash, running::wait_for, secrets, supervise},
    program::host::{Host, Presentation},
};

const TICK: Duration = Duration::from_millis(20);
/// What needs no commit of its own is committed this often.
const COMMIT_EVERY: Duration = Duration::from_millis(200);
/// A recorded reply waits this long for the ones before it to be asked for.
const TURN_PATIENCE: Duration = Duration::from_millis(20);
/// Threads have this long to finish what they are doing before the run leaves to wait for a person.
const SETTLING: Duration = Duration::from_millis(500);
/// A script's replay costs more than a snapshot's, so it keeps its process through a shorter sleep.
const WORTH_LEAVING: f64 = 60.0;
/// A script that has a call held back is stuck once it has not computed for this long: without threads, and with.
const STILL: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(5)];
/// Or once it has claimed no call for this long.
const LONGEST_HOLD: Duration = Duration::from_secs(60);
const TIME_TO_FLUSH: Duration = Duration::from_millis(300);

/// Who in the script waits for a call.
pub enum Waiter {
    Function {
        asker: Asker,
        presentation: Presentation,
    },
    Sleep {
        asker: Asker,
        is_alone: bool,
    },
    /// `was_answered` is so if the record had its outcome.
    Connection {
        number: u64,
        was_answered: bool,
    },
    Command(u64),
    Step(u64),
}

impl Waiter {
    pub fn is_of_a_command(&self) -> bool {
        matches!(self, Self::Command(_))
    }
}

pub struct Script<'h, 'a> {
    pub host: &'h mut Host<'a>,
    pub launch: super::launch::Launch,
    pub process: Process,
    pub link: Link,
    pub inbox: Inbox,
    pub post: Post,
    pub output: Output,
    pub input: Input,
    pub observed: Observed,
    pub files: Files,
    pub network: Network,
    pub commands: Commands,
    pub steps: Steps,
    pub waiters: HashMap<Ticket, Waiter>,
    pub exposures: HashMap<Ticket, Exposure>,
    pub state: State,
}

pub struct State {
    /// Until its first message, the process may be a wrapper that has yet to start Python.
    pub has_said_hello: bool,
    pub has_branched: bool,
    /// The timeouts that are running, or that a child has outlasted. Each would start over if the run left to wait.
    pub timeouts: i32,
    /// It has made a call that the record did not have.
    pub has_gone_on: bool,
    /// Nothing new is begun, and only steps that are running are served.
    pub is_stopping: bool,
    pub last_words: LastWords,
    /// When a call last began or ended.
    pub progress_at: Instant,
    /// When the process last said, printed or computed anything.
    pub sign_of_life_at: Instant,
    ticks: Option<u64>,
    tidied_at: Instant,
    has_said_that_it_waits: bool,
}

#[derive(Default)]
pub enum LastWords {
    /// As after `os._exit`.
    #[default]
    None,
    Returned(Returned),
    Exited(Option<String>),
    Raised(Raised),
}

impl Default for State {
    fn default() -> Self {
        let now = Instant::now();
        Self {
            has_said_hello: false,
            has_branched: false,
            timeouts: 0,
            has_gone_on: false,
            is_stopping: false,
            last_words: LastWords::None,
            progress_at: now,
            sign_of_life_at: now,
            ticks: None,
            tidied_at: now,
            has_said_that_it_waits: false,
        }
    }
}

impl Script<'_, '_> {
    pub fn program(&self) -> &Program {
        self.host.run.program
    }

    pub fn is_replaying(&self) -> bool {
        let journal = &self.host.driver.journal;
        !self.state.has_gone_on && (journal.has_unclaimed() || journal.has_inheritance())
    }

    /// Returns once the process has ended by itself, and all its calls have.
    pub fn serve(&mut self) -> Result<()> {
        while self.process.status.is_none()
            || !self.link.is_closed && self.is_line_busy()
            || !self.is_done_with_calls()?
        {
            self.host.driver.held.stop.check()?;
            let patience = self.host.driver.quiet_for()?.map_or(TICK, |quiet| quiet.min(TICK));
            self.listen(patience)?;
            self.advance_calls()?;
            self.tidy()?;
            self.require_progress()?;
        }
        self.process.leave();
        self.drain_output();
        self.files.close_all(self.host)?;
        self.files.show_shadows(self.host)?;
        let mut claimed = self.host.driver.require_effects_claimed();
        if let (Err(block), LastWords::Raised(raised)) = (&mut claimed, &self.state.last_words) {
            block.message += &format!("\nThis time it ended with:\n{}", secrets::redact_known(&raised.traceback));
        }
        claimed
    }

    /// A child that a step forked may hold the line open, so only what is there already is waited for.
    fn is_line_busy(&self) -> bool {
        wait_for(&mut [PollFd::new(&self.link.descriptor(), PollFlags::IN)], Duration::ZERO)
    }

    /// A command that the script left running is a call like any other, whose outcome must be known.
    fn is_done_with_calls(&mut self) -> Result<bool> {
        self.steps.abandon();
        let is_done = self.host.driver.is_idle()
            && !self.waiters.values().any(Waiter::is_of_a_command)
            && self.commands.awaiting_input().is_none();
        if let Some(program) = self.commands.first_running()
            && !is_done
            && self.state.progress_at.elapsed() > Duration::from_secs(2)
            && !std::mem::replace(&mut self.state.has_said_that_it_waits, true)
        {
            tracing::warn!("the script has ended, and its run waits for the command {program}");
        }
        Ok(is_done)
    }

    /// Waits for anything to happen, and deals with it.
    fn listen(&mut self, patience: Duration) -> Result<()> {
        let supervisor = if self.process.status.is_none() { self.process.supervisor.as_ref().ok() } else { None };
        let (numbers, sockets): (Vec<_>, Vec<_>) = self.network.waiting().unzip();
        let mut descriptors = sockets;
        descriptors.extend(supervisor.map(|supervisor| supervisor.descriptor()));
        descriptors.extend((!self.link.is_closed).then(|| self.link.descriptor()));
        descriptors.push(self.inbox.descriptor());
        descriptors.extend(self.output.descriptors());
        let mut polled: Vec<_> = descriptors.iter().map(|descriptor| PollFd::new(descriptor, PollFlags::IN)).collect();
        if !wait_for(&mut polled, patience) {
            return Ok(());
        }
        let given_up: Vec<_> = numbers
            .iter()
            .zip(&polled)
            .filter(|(_, socket)| !socket.revents().is_empty())
            .map(|(number, _)| *number)
            .collect();
        let notice = match supervisor {
            Some(supervisor) if polled[numbers.len()].revents().contains(PollFlags::IN) => supervisor.next(),
            _ => None,
        };

        // In the order in which they can depend on each other: a request follows the word of who sends it.
        let events = self.inbox.take();
        let messages = self.link.receive()?;
        if self.output.read(self.host) || !messages.is_empty() {
            self.state.sign_of_life_at = Instant::now();
        }
        self.output.log(self.host);
        // One that fails must not leave the others unheard, since a step may be among them.
        let mut heard = Ok(());
        for number in given_up {
            self.note(&mut heard, |script| script.give_up(number));
        }
        for message in messages {
            self.note(&mut heard, |script| script.hear(message));
        }
        for event in events {
            self.note(&mut heard, |script| script.take_event(event));
        }
        if let Some(notice) = notice {
            self.note(&mut heard, |script| script.judge(&notice));
        }
        heard
    }

    fn note(&mut self, first_failure: &mut Result<()>, act: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = act(self)
            && first_failure.is_ok()
        {
            self.state.is_stopping = true;
            *first_failure = Err(error);
        }
    }

    fn advance_calls(&mut self) -> Result<()> {
        loop {
            let is_stuck = !self.state.has_branched || self.state.progress_at.elapsed() > TURN_PATIENCE;
            let deliveries = self.host.driver.poll(is_stuck)?;
            if deliveries.is_empty() {
                return Ok(());
            }
            crash::point("before-delivery");
            deliveries.iter().try_for_each(|delivery| self.deliver(delivery))?;
            self.state.progress_at = Instant::now();
        }
    }

    fn tidy(&mut self) -> Result<()> {
        self.files.beat();
        if self.state.sign_of_life_at.elapsed() >= TICK {
            self.output.flush(self.host, false);
        }
        if self.state.tidied_at.elapsed() < COMMIT_EVERY {
            return Ok(());
        }
        self.state.tidied_at = Instant::now();
        let ticks = self.process.pid.and_then(supervise::processor_ticks);
        // A thread that only polls takes a tick now and then.
        if ticks.zip(std::mem::replace(&mut self.state.ticks, ticks)).is_some_and(|(now, before)| now > before + 1) {
            self.state.sign_of_life_at = Instant::now();
        }
        self.network.tidy();
        self.output.flush(self.host, false);
        self.output.log(self.host);
        self.host.driver.commit().map(drop)
    }

    /// Leaves to wait, or blocks, if nothing more will happen by itself.
    fn require_progress(&mut self) -> Result<()> {
        if !self.host.driver.is_idle() || self.network.is_connecting() || self.input.is_awaited() {
            self.state.sign_of_life_at = Instant::now();
            return Ok(());
        }
        let since_progress = self.state.progress_at.elapsed();
        let has_settled = !self.state.has_branched || since_progress > SETTLING;
        let sleeps_beside_threads =
            self.waiters.values().any(|waiter| matches!(waiter, Waiter::Sleep { is_alone: false, .. }));
        let awaits_outsider = self.host.driver.awaits_outsider();
        if has_settled
            && self.state.timeouts == 0
            && (awaits_outsider || !sleeps_beside_threads)
            && self.process.is_alive()
        {
            let worth_leaving = if awaits_outsider { 0.0 } else { WORTH_LEAVING };
            if let Some(wait) = self.host.driver.reason_to_leave(Awaited::Any, worth_leaving)? {
                return Err(wait);
            }
        }
        let is_asleep = self.host.driver.quiet_for()?.is_some();
        let stillness = if is_asleep { Duration::ZERO } else { self.state.sign_of_life_at.elapsed() };
        if stillness > STILL[usize::from(self.state.has_branched)] || (since_progress > LONGEST_HOLD && !is_asleep) {
            self.host.driver.held_back()?.map_or(Ok(()), Err)?;
        }
        if stillness > STILL[1]
            && let Some((program, place)) = self.commands.awaiting_input()
        {
            self.host.place = place;
            return Err(self
                .refusal(&format!("hold a dialogue with {program}: a command starts only once its input has ended")));
        }
        Ok(())
    }

    /// Lets what is in flight finish, and then ends the process where it stands. Nothing is raised into it.
    pub fn stop(&mut self, reason: &Error) {
        self.state.is_stopping = true;
        self.host.driver.journal.withdraw();
        self.commands.outlive_script();
        let is_abandoned = reason.code == crate::domain::Code::Cancelled;
        while self.steps.is_one_under_way(self.host.driver.has_calls_in_flight())
            && self.process.is_alive()
            && !is_abandoned
        {
            let _ = self.listen(TICK);
            self.files.beat();
        }
        let began = Instant::now();
        let mut is_told = false;
        while self.process.status.is_none() && self.state.has_said_hello && began.elapsed() < TIME_TO_FLUSH {
            if !std::mem::replace(&mut is_told, true) {
                self.process.signal(Signal::VTALARM);
            }
            let _ = self.listen(TICK);
        }
        self.process.kill();
        // Its last write must be over before the seal says so.
        while self.process.is_alive() {
            let _ = self.listen(TICK);
        }
        self.steps.abandon();
        self.drain_output();
    }

    /// Commands that are still running may write to the script's own output.
    pub fn drain_output(&mut self) {
        loop {
            let is_written_to = self.host.driver.has_calls_in_flight();
            if self.output.read(self.host) {
                continue;
            }
            if !is_written_to {
                break;
            }
            wait_for(&mut [PollFd::new(&self.inbox.descriptor(), PollFlags::IN)], TICK);
            self.inbox.take();
        }
        self.output.flush(self.host, true);
        self.output.log(self.host);
    }
}
