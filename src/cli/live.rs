//! A run in the foreground as it happens: its prints, and a line of progress on a terminal.

use std::{
    io::{self, IsTerminal},
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
};

use indicatif::{ProgressBar, ProgressStyle};

use super::output;
use crate::{
    domain::{
        Code, Error, OrderId, Result,
        call::Call,
        log::{Advance, Channel, Extent},
    },
    driver::{self, Spectator},
    os,
};

const STEPS: u64 = 1_000;
const SPINNER: &str = "{spinner} {elapsed} {pos} calls done {wide_msg}";

pub struct Live {
    /// With `--json`, stdout is kept for the document.
    keeps_stdout: bool,
    shown: Mutex<Extent>,
    bar: Mutex<ProgressBar>,
    first_failure: OnceLock<Error>,
    attempts: AtomicU32,
    /// A script's output has been passed on as it was, so its recorded text is not needed.
    has_raw_output: AtomicBool,
    is_in_mid_line: AtomicBool,
}

impl Live {
    pub fn new(keeps_stdout: bool) -> Self {
        Self {
            keeps_stdout,
            shown: Mutex::default(),
            bar: ProgressBar::hidden().into(),
            first_failure: OnceLock::new(),
            attempts: 0.into(),
            has_raw_output: false.into(),
            is_in_mid_line: false.into(),
        }
    }

    /// Fails if any of the output could not be written.
    pub fn require_written(&self) -> Result<()> {
        self.first_failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Fails if the record, which is cut, is all that this command has of the output.
    pub fn require_shown_beyond(&self, stdout: &str, stderr: &str, order_id: &OrderId) -> Result<()> {
        let has_seen_it = self.has_raw_output.load(Relaxed) || os::lock(&self.shown).of(Channel::Stdout) > 0;
        if has_seen_it || stdout.len() < stderr.len() {
            return Ok(());
        }
        let message = format!("{order_id} has succeeded, and printed more than the limit `text` lets the store keep");
        Err(Error::new(Code::LimitReached, message)
            .hint(format!("To print all of it again, and repeat no effect: sq work fork {order_id}")))
    }

    pub fn is_in_mid_line(&self) -> bool {
        self.is_in_mid_line.load(Relaxed)
    }

    fn note_end(&self, data: &[u8]) {
        data.last().iter().for_each(|last| self.is_in_mid_line.store(**last != b'\n', Relaxed));
    }

    pub fn while_running<T>(&self, run: impl FnOnce() -> T) -> T {
        *os::lock(&self.bar) = output::progress(SPINNER, 0);
        self.attempts.fetch_add(1, Relaxed);
        let outcome = run();
        os::lock(&self.bar).finish_and_clear();
        outcome
    }
}

impl Spectator for Live {
    fn call_begins(&self, done: u64, call: &Call) {
        let bar = os::lock(&self.bar);
        // The program's own account says more than its calls do.
        if bar.is_hidden() || bar.is_finished() || bar.length() != Some(0) {
            return;
        }
        // A spinner would draw over a command's prompt.
        if call.request.tool == "sq.run" {
            bar.disable_steady_tick();
            bar.set_style(ProgressStyle::with_template("").expect("our templates are valid"));
            bar.tick();
            return;
        }
        bar.set_style(ProgressStyle::with_template(SPINNER).expect("our templates are valid"));
        bar.enable_steady_tick(output::SPIN_EVERY);
        bar.set_position(done);
        bar.set_message(output::one_line(&driver::describe(call), 200));
    }

    fn command_wrote(&self, text: &str) {
        os::lock(&self.bar).suspend(|| output::print_aside(text));
    }

    fn advanced(&self, advance: &Advance) {
        let bar = os::lock(&self.bar);
        if bar.is_hidden() {
            return;
        }
        if bar.length() == Some(0) {
            let template = if advance.total.is_some() {
                "{elapsed} {bar:30} {wide_msg}"
            } else {
                "{spinner} {elapsed} {wide_msg}"
            };
            bar.set_style(ProgressStyle::with_template(template).expect("our templates are valid"));
            bar.set_length(STEPS);
        }
        bar.set_position(advance.total.map_or(0, |total| (advance.done / total * STEPS as f64) as u64));
        bar.set_message(output::one_line(&advance.to_string(), 200));
    }

    fn wrote(&self, channel: Channel, bytes: &[u8], is_new: bool) {
        self.has_raw_output.store(true, Relaxed);
        let is_data = channel == Channel::Stdout && !self.keeps_stdout;
        // A pipe or a file gets the whole output of the run, and has had it if this command has replayed before.
        let wants_all = is_data && self.takes_output_in_bulk() && self.attempts.load(Relaxed) == 1;
        if !is_new && !wants_all {
            return;
        }
        // A script's own prompts and progress leave a line unfinished, which a bar would draw over.
        os::lock(&self.bar).finish_and_clear();
        if is_data {
            self.note_end(bytes);
        }
        if !is_data {
            output::print_script_aside(bytes);
        } else if let Err(failure) = output::write_out(bytes) {
            self.first_failure.get_or_init(|| failure);
        }
    }

    fn takes_output_in_bulk(&self) -> bool {
        !self.keeps_stdout && !io::stdout().is_terminal()
    }

    fn lends_console(&self) -> bool {
        true
    }

    fn printed(&self, channel: Channel, offset: usize, text: &str, logged: usize) {
        if self.has_raw_output.load(Relaxed) {
            return;
        }
        let is_data = channel == Channel::Stdout && !self.keeps_stdout;
        let mut shown = os::lock(&self.shown);
        // A pipe or a file gets the whole output of the run, however often it was restarted. A person has seen it.
        if !is_data || io::stdout().is_terminal() {
            shown.advance(channel, logged, "");
        }
        let new = shown.advance(channel, offset, text);
        if is_data {
            self.note_end(new.as_bytes());
        }
        // A closed pipe is reported with the result, and must not cut an effect short.
        os::lock(&self.bar).suspend(|| {
            if !is_data {
                output::print_aside(new);
            } else if let Err(failure) = output::print_data(new) {
                self.first_failure.get_or_init(|| failure);
            }
        });
    }
}
