//! What each message of a script, and each event of our own threads, leads to.

use std::{os::unix::net::UnixStream, time::Instant};

use serde_json::json;

use super::{
    confinement,
    entries::Entry,
    http::Sender,
    inbox::Event,
    link::{Descriptors, Message},
    messages::Says,
    script::{LastWords, Script},
};
use crate::domain::{
    Code, EngineRemedy, Error, Remedy, Result,
    grant::{Grant, GrantKind},
};

impl Script<'_, '_> {
    pub fn hear(&mut self, Message { envelope, mut descriptors }: Message) -> Result<()> {
        self.state.has_branched |= envelope.has_branched;
        self.files.may_differ |= envelope.has_branched;
        self.host.place = envelope.place.unwrap_or_default();
        self.launch.name_own_files(&mut self.host.place);
        if let Some(pid) = self.process.pid {
            self.files.close_unreported(self.host, pid)?;
        }
        let says = if self.launch.is_confined { confinement::distrusted(envelope.says) } else { envelope.says };
        // What has happened is recorded even while the run stops.
        match says {
            Says::News {} => {}
            Says::Timeout { is_running } => self.state.timeouts += if is_running { 1 } else { -1 },
            Says::Readings { mut readings } => {
                for path in readings.iter_mut().filter_map(|reading| reading.path.as_mut()) {
                    *path = self.files.name(&path.path());
                }
                Entry::Readings(readings).note(self.host)?;
            }
            Says::Closed { session, length } => self.files.closed(self.host, session, length)?,
            Says::Shared { session } => self.files.shared(self.host, session)?,
            Says::Lent { session } => self.files.lent(session)?,
            Says::Changed { session, errno } => self.files.changed(self.host, session, errno)?,
            Says::Sending { number, timeout, is_free } => self
                .network
                .sending(number, Sender { strand: envelope.strand, place: self.host.place.clone(), timeout, is_free }),
            Says::Signal { number, signal } => self.commands.signal(number, signal),
            Says::Stepped { number, outcome } => self.steps.has_run(number, outcome, descriptors.asker()?),
            Says::Returned(returned) => self.state.last_words = LastWords::Returned(returned),
            Says::Exited { said } => self.state.last_words = LastWords::Exited(said),
            Says::Raised(raised) => self.state.last_words = LastWords::Raised(raised),
            // A step that is let finish may need these.
            Says::Pass { path } => {
                self.files.pass(path.path());
                descriptors.asker()?.answer(&());
            }
            Says::Trust(trust) => self.network.trust(trust, descriptors.asker()?),
            _ if self.state.is_stopping => {}
            question => self.answer(question, envelope.strand, descriptors)?,
        }
        Ok(())
    }

    fn answer(&mut self, question: Says, strand: String, mut descriptors: Descriptors) -> Result<()> {
        let asker = descriptors.asker()?;
        match question {
            Says::Hello { version, executable } => asker.answer(&self.greet(version, executable.shown())?),
            Says::IsReplaying {} => asker.answer(&self.is_replaying()),
            Says::Sleep { seconds, is_alone } => self.sleep(asker, strand, seconds, is_alone)?,
            Says::Variable { name } => {
                let action = name
                    .as_ref()
                    .map_or("list the environment".into(), |name| format!("read the variable {name}, which is set,"));
                asker.answer(&self.host.driver.tools.require(Grant { kind: GrantKind::Env, scope: name }, &action)?);
            }
            Says::Loaded { name, version } => asker.answer(&self.observed.require_same(self.host, name, version)?),
            Says::Input {} => self.input.ask(self.host, asker)?,
            Says::Password { prompt } => asker.answer(&self.input.password(&prompt)),
            Says::Refuse { action, advice: None } => return Err(self.refusal(&action)),
            Says::Refuse { action, advice: Some(words) } => {
                return Err(self.refusal(&action).instead(Remedy::Worded(words)));
            }
            Says::Look { path } => asker.answer(&self.files.look(self.host, &path.path())?),
            Says::Open(open) => asker.answer(&self.files.open(self.host, &open)?),
            Says::Change { change, path, to } => {
                asker.answer(&self.files.change(self.host, change, &path.path(), to.map(|to| to.path()).as_deref())?)
            }
            Says::Connect(connect) => {
                let socket = UnixStream::from(descriptors.take()?);
                let is_replaying = self.is_replaying();
                self.network.connect(self.host, &mut self.observed, is_replaying, (connect, socket, asker), strand)?;
            }
            Says::WhyClosed { number } => asker.answer(&self.network.why_closed(number)),
            Says::Spawn(spawn) => {
                let inherits_input = self.input.is_unread_data();
                asker.answer(&self.commands.spawn(
                    self.host,
                    &mut self.observed,
                    spawn,
                    strand,
                    descriptors,
                    inherits_input,
                )?);
            }
            Says::Function { name, given } => self.call_function(asker, strand, &name, given)?,
            Says::Step(step) => self.call_step(asker, strand, &step)?,
            _ => asker.answer(&json!(null)),
        }
        Ok(())
    }

    pub fn take_event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Started(pid) => {
                pid.and_then(|pid| self.process.has_started(pid)).map_err(|cause| {
                    let message = format!("cannot start {}: {cause}", self.launch.python.display());
                    Error::new(Code::InvalidConfig, message).remedy(EngineRemedy::NamePython)
                })?;
            }
            Event::Exited(status) => {
                self.process.status = Some(status);
                self.state.progress_at = Instant::now();
            }
            Event::StepMayRun(number) => self.steps.let_run(number),
            Event::Disconnected(number) => self.network.disconnected(number),
            Event::Probed(number, failure) => self.network.probed(self.host, number, failure)?,
            Event::Distrusted(number, failure) => self.network.distrusted(self.host, number, failure)?,
            Event::Request(number, request) => self.call_http(number, *request)?,
            _ if self.state.is_stopping => {}
            Event::CommandReady(number, input) => self
                .call_command(number, input.map_err(|cause| Error::io("keep", "a command's input".as_ref(), cause))?)?,
            Event::Input(piece) => self.input.has_come(self.host, piece)?,
            Event::Refused(number, action) => {
                self.host.place = self.network.place_of(number);
                return Err(self.refusal(&action));
            }
        }
        Ok(())
    }

    /// The block for something that would go round the journal.
    pub fn refusal(&self, action: &str) -> Error {
        let place = &self.host.place;
        let file = place.file.as_ref().unwrap_or(&self.program().file);
        let at = if place.line == 0 { file.clone() } else { format!("{file}:{}", place.line) };
        let message = format!("{at} would {action}, which sq cannot record, and so could repeat after a kill");
        Error::new(Code::PolicyDenied, message).remedy(EngineRemedy::UseStep)
    }
}
