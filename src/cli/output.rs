//! Data to stdout, and errors, warnings and progress to stderr. Other people's text stays text.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{
    fmt,
    io::{self, IsTerminal, Write},
    time::Duration,
};
use tracing_subscriber::{
    filter::filter_fn,
    fmt::{format::FmtSpan, time::uptime},
};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    prelude::*,
    registry::LookupSpan,
};

use super::{Context, Exit};
pub use crate::views::{
    Both,
    columns::{aligned, one_line, table},
};
use crate::{
    domain::{Cause, Code, Error, Result, text},
    os::secrets,
    views::{self, Summary},
};

impl Context {
    /// Prints `data` as JSON, or else our own text about it.
    pub fn show(&self, data: &impl Serialize, as_text: impl FnOnce() -> String) -> Result<Exit> {
        if self.json { print_data(&(self.render(data) + "\n")) } else { self.say(&as_text()) }.map(|()| Exit::Success)
    }

    /// Every view passes through this or `say`, which is where secrets are taken out.
    fn render(&self, data: &impl Serialize) -> String {
        if !self.is_view {
            return serde_json::to_string_pretty(data).expect("our types serialize without error");
        }
        format!("{:#}", views::redacted(data))
    }

    pub fn say(&self, text: &str) -> Result<()> {
        if self.is_view { print_text(&secrets::redact(text)) } else { print_text(text) }
    }

    /// Prints a JSON list while it is being read, so that it is never in memory whole.
    pub fn show_each<T: Serialize>(&self, items: impl Iterator<Item = Result<T>>) -> Result<Exit> {
        self.print_list(items, "\n")?;
        print_data("\n").map(|()| Exit::Success)
    }

    /// The same for a list that is the last field of an object, which has others.
    pub fn show_with_list<T: Serialize>(
        &self,
        others: &impl Serialize,
        name: &str,
        items: impl Iterator<Item = Result<T>>,
    ) -> Result<Exit> {
        print_data(&format!("{},\n  \"{name}\": ", self.render(others).trim_end_matches("\n}")))?;
        self.print_list(items, "\n  ")?;
        print_data("\n}\n").map(|()| Exit::Success)
    }

    /// `line` is a line's end and the list's own indentation.
    fn print_list<T: Serialize>(&self, items: impl Iterator<Item = Result<T>>, line: &str) -> Result<()> {
        let inner = format!("{line}  ");
        let mut opening = "[";
        for item in items {
            print_data(&format!("{opening}{inner}{}", self.render(&item?).replace('\n', &inner)))?;
            opening = ",";
        }
        print_data(&if opening == "[" { "[]".into() } else { format!("{line}]") })
    }

    pub fn fail(&self, error: &Error) -> Exit {
        self.fail_with(error, &NoMore {})
    }

    /// `more` has further fields for the JSON.
    pub fn fail_with(&self, error: &Error, more: &impl Serialize) -> Exit {
        if self.json && error.cause() != Some(&Cause::ClosedPipe) {
            let _ = self.show(&Both(self.failure(error), more), String::new);
        }
        self.complain(error)
    }

    /// `failure` if there is one, and otherwise `status`.
    pub fn summary<'a>(&self, failure: Option<&'a Error>, status: &'static str) -> Summary<'a> {
        failure.map_or(Summary::Status { status }, |error| Summary::Failure(self.failure(error)))
    }

    /// Says on stderr what went wrong, and what to do next.
    pub fn complain(&self, error: &Error) -> Exit {
        if error.cause() != Some(&Cause::ClosedPipe) {
            let heading = if error.code == Code::Waiting { "Waiting" } else { "Error" };
            let mut lines = Vec::new();
            lines.extend(error.traceback().filter(|traceback| *traceback != error.message).map(str::to_owned));
            lines.push(format!("{heading}: {error}"));
            lines.extend(self.hint(error));
            let said = lines.join("\n");
            note(&if self.is_view { secrets::redact(&said) } else { said });
        }
        if error.code == Code::Usage { Exit::Refused } else { Exit::Failure }
    }
}

#[derive(Serialize)]
struct NoMore {}

pub fn print_json(data: &impl Serialize) -> Result<()> {
    print_data(&(serde_json::to_string_pretty(data).expect("our types serialize without error") + "\n"))
}

/// Our own text, which may quote anybody's.
pub fn print_text(text: &str) -> Result<()> {
    if text.is_empty() { Ok(()) } else { write_out(text::printable(text.trim_end_matches('\n')) + "\n") }
}

/// Exact in a pipe, and harmless on a terminal.
pub fn print_data(data: &str) -> Result<()> {
    if io::stdout().is_terminal() { write_out(text::printable(data)) } else { write_out(data) }
}

/// A program's own text on stderr, line ends as they are.
pub fn print_aside(text: &str) {
    let _ = io::stderr().write_all(text::printable(&secrets::redact_known(text)).as_bytes());
}

/// The same for a script on CPython, which drives the terminal as it would by itself.
pub fn print_script_aside(bytes: &[u8]) {
    let redacted = str::from_utf8(bytes).map(secrets::redact_known);
    let _ = io::stderr().write_all(redacted.as_ref().map_or(bytes, |text| text.as_bytes()));
}

/// What code printed, then its value as JSON unless that is `None`.
pub fn print_result(printed: &str, value: &serde_json::Value) -> Result<()> {
    let line_end = if value.is_null() || printed.is_empty() || printed.ends_with('\n') { "" } else { "\n" };
    print_data(&format!("{printed}{line_end}{}", if value.is_null() { String::new() } else { format!("{value}\n") }))
}

/// Like `print_data`, for what need not be UTF-8.
pub fn print_bytes(data: &[u8]) -> Result<()> {
    if io::stdout().is_terminal() { print_data(&String::from_utf8_lossy(data)) } else { write_out(data) }
}

pub fn write_out(data: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()).map_err(|cause| match cause.kind() {
        io::ErrorKind::BrokenPipe => Error::new(Code::Io, "standard output was closed").because(Cause::ClosedPipe),
        _ => Error::new(Code::Io, format!("cannot write to standard output: {cause}"))
            .hint("Make room, then run the same command."),
    })
}

pub fn note(text: &str) {
    if !text.is_empty() {
        let _ = writeln!(io::stderr(), "{}", text::printable(secrets::redact_known(text).trim_end_matches('\n')));
    }
}

/// Draws nothing when stderr is not a terminal.
pub fn progress(template: &str, length: u64) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let bar =
        ProgressBar::new(length).with_style(ProgressStyle::with_template(template).expect("our templates are valid"));
    bar.enable_steady_tick(SPIN_EVERY);
    bar
}

pub const SPIN_EVERY: Duration = Duration::from_millis(120);

/// Whether a worker's log, warnings included, is JSON lines.
pub static LOGS_JSON: AtomicBool = AtomicBool::new(false);

pub fn log_line(event: &str, fields: &impl Serialize) -> String {
    let mut line = text::to_value(&Both(
        serde_json::json!({ "time": jiff::Timestamp::now().to_string(), "event": event }),
        fields,
    ));
    secrets::redact_texts(&mut line);
    line.to_string()
}

/// Only our own warnings are shown: a library's could hold a token.
pub fn start_logging(verbose: bool) {
    struct AsWarning;
    impl<S: tracing::Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N>
        for AsWarning
    {
        fn format_event(&self, context: &FmtContext<S, N>, mut writer: Writer, event: &tracing::Event) -> fmt::Result {
            let mut message = String::new();
            context.format_fields(Writer::new(&mut message), event)?;
            if LOGS_JSON.load(Ordering::Relaxed) {
                return writeln!(writer, "{}", log_line("warning", &serde_json::json!({ "message": message })));
            }
            writeln!(writer, "warning: {}", text::printable(&secrets::redact(&message)))
        }
    }
    let warnings = tracing_subscriber::fmt::layer().log_internal_errors(false).with_writer(io::stderr);
    let warnings =
        warnings.event_format(AsWarning).with_filter(Targets::new().with_target("sq_work", LevelFilter::WARN));
    // A span is shown when it ends, with how long it took. Spans hold ids and tools' names, and never arguments.
    let is_our_span = |seen: &tracing::Metadata| seen.is_span() && seen.target().starts_with("sq_work");
    let spans = tracing_subscriber::fmt::layer().log_internal_errors(false).with_writer(io::stderr);
    let spans = spans.with_span_events(FmtSpan::CLOSE).with_timer(uptime()).with_target(false).with_level(false);
    let spans = verbose.then(|| spans.with_filter(filter_fn(is_our_span)));
    let _ = tracing_subscriber::registry().with(warnings).with(spans).try_init();
}
