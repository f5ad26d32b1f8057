//! The verdict on what a script's process asks of the kernel without having told us: what C code does, mostly.

use std::path::Path;

use rustix::process::Signal;

use super::script::Script;
use crate::{
    domain::{Error, Result},
    os::supervise::{self, Address, Attempt, Notice, Verdict},
    workspace,
};

/// The name under which a command's stand-in is started.
const STAND_IN: &str = "sq-command";
/// The C library looks up names and users through these, and writes to the system's log.
const SYSTEM_SOCKETS: [&str; 5] = ["/var/run/nscd", "/run/nscd", "/run/systemd", "/var/lib/sss", "/dev/log"];
const DNS_PORT: u16 = 53;

impl Script<'_, '_> {
    pub fn judge(&mut self, notice: &Notice) -> Result<()> {
        let is_free = !self.state.has_said_hello || self.steps.is_one_running();
        let verdict = if is_free { Ok(Verdict::Allow) } else { self.verdict(&notice.attempt)? };
        match (verdict, &self.process.supervisor) {
            (Ok(verdict), Ok(supervisor)) => supervisor.answer(notice, verdict),
            (Err(action), _) if !self.state.is_stopping => return Err(self.refuse_attempt(notice, &action)),
            _ => {}
        }
        Ok(())
    }

    /// An `Err` is what the script would do.
    fn verdict(&mut self, attempt: &Attempt) -> Result<Result<Verdict, String>> {
        let shown = |path: &Path| self.host.driver.tools.workspace.relative(path).display().to_string();
        Ok(match attempt {
            // A resolver connects to port 0 only to learn which address it would send from.
            Attempt::Reach(Address::Network(address)) if matches!(address.port(), 0 | DNS_PORT) => Ok(Verdict::Allow),
            Attempt::Reach(Address::Network(address)) => {
                Err(format!("connect to {address} from outside Python's HTTP"))
            }
            Attempt::Reach(Address::Local(path)) if SYSTEM_SOCKETS.iter().any(|known| path.starts_with(known)) => {
                Ok(Verdict::Allow)
            }
            Attempt::Reach(Address::Local(path)) => Err(format!("connect to the socket {}", path.display())),
            Attempt::Execute { name, .. } if name == STAND_IN => Ok(Verdict::Allow),
            Attempt::Execute { program, .. } => Err(format!("start {} without `subprocess`", program.display())),
            Attempt::Change(path) => {
                let path = workspace::normalize(path);
                self.files
                    .judge_change(&path)
                    .ok_or_else(|| format!("change {} from outside Python's own file functions", shown(&path)))
            }
            Attempt::Open { path, flags } => {
                let path = workspace::normalize(path);
                let action = format!("write to {} from outside Python's own file functions", shown(&path));
                if self.state.is_stopping {
                    self.files.judge_change(&path)
                } else {
                    self.files.judge_open(self.host, &path, *flags)?
                }
                .ok_or(action)
            }
        })
    }

    /// The thread stays where it is, in the middle of its call. Only from there can Python say which line that is, so it
    /// is made to write out its stack, which takes no lock.
    fn refuse_attempt(&mut self, notice: &Notice, action: &str) -> Error {
        if let Some((pid, supervisor)) = self.process.pid.zip(self.process.supervisor.as_ref().ok()) {
            supervise::interrupt(pid, notice.thread, libc::SIGPROF);
            // A thread takes no signal while its new child has yet to start a program.
            if matches!(notice.attempt, Attempt::Execute { .. }) {
                self.process.signal(Signal::VTALARM);
                supervisor.answer(notice, Verdict::Fail(libc::EPERM));
            }
        }
        self.host.place = self.launch.place_in_stack().unwrap_or_default();
        self.refusal(action)
    }
}
