//! One interpreter in a worker, driven from a start to its end.

use std::time::{Duration, Instant};

use monty_pool::{Checkout, MountSpec, PoolError, ResumeValue, TurnEvent, on_print_sync};
use monty_types::{ExcType, MontyException, MontyObject, NamedValues, PrintStream};
use serde_json::Value;

use super::{EXEC_FILE, RUNTIME, Settings, shadowing, values};
use crate::{
    domain::{
        Error,
        log::{Channel, Printed},
    },
    os::stop::Stop,
};

/// Most turns end within this time, and to wake a core that has gone idle would take about as long as they do.
const QUICK_TURN: Duration = Duration::from_micros(100);

pub struct Session {
    checkout: Checkout,
    settings: Settings,
    stop: Stop,
    pub printed: Printed,
    /// Each piece of text since the host last took them, with its offset.
    pub pieces: Vec<(Channel, usize, String)>,
    /// Time spent waiting for the interpreter, which is what a replay would cost.
    pub busy: Duration,
}

/// Code that runs before the program, in its namespace.
#[derive(Clone)]
pub struct Prelude {
    pub code: &'static str,
    pub inputs: Vec<(&'static str, Value)>,
    /// Code that `exec` runs cannot look up host functions. It gets these as the dict `_sq_host`.
    pub functions: Vec<&'static str>,
}

pub enum Start<'a> {
    Code {
        source: &'a str,
        inputs: Vec<(&'a str, Value)>,
        mounts: Vec<MountSpec>,
        prelude: Option<Prelude>,
        /// What relative paths start from.
        cwd: Option<&'a str>,
    },
    /// A snapshot that was taken at a call.
    Snapshot(Vec<u8>),
}

/// Why code did not run to its end.
#[derive(Debug)]
pub enum Halt {
    Raised(Box<MontyException>),
    OutOfMemory,
    OutOfCompute,
    Crashed(String),
    /// The host, or a stop, ended it.
    Host(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Host(error)
    }
}

pub(super) enum Turn<'a> {
    Start(Start<'a>),
    Resume(ResumeValue),
    Futures(Vec<(u32, ResumeValue)>),
    Name(Option<MontyObject>),
    FromMounts,
}

impl Session {
    pub(super) fn new(checkout: Checkout, settings: Settings, stop: Stop) -> Self {
        Self { checkout, settings, stop, printed: Printed::default(), pieces: Vec::new(), busy: Duration::ZERO }
    }

    /// Loads the state that an earlier session had between two pieces of code.
    pub fn restore(&mut self, state: Vec<u8>) -> Result<(), Halt> {
        self.turn(Turn::Start(Start::Snapshot(state))).map(drop)
    }

    /// It is empty if the heap is too large for one.
    pub fn snapshot(&mut self) -> Result<Vec<u8>, Halt> {
        RUNTIME.block_on(self.checkout.dump()).map_err(|error| self.halt(error))
    }

    /// Gives the worker back for reuse. Dropping a session kills its worker instead.
    pub fn finish(self) {
        let _ = RUNTIME.block_on(self.checkout.finish());
    }

    pub(super) fn turn(&mut self, turn: Turn) -> Result<Option<TurnEvent>, Halt> {
        self.stop.check()?;
        let Self { checkout, printed, pieces, settings, stop, .. } = self;
        let mut on_print = on_print_sync(|stream, text| {
            let channel = if stream == PrintStream::Stderr { Channel::Stderr } else { Channel::Stdout };
            let offset = printed.count(channel, text);
            let kept = printed.keep(channel, text, settings.printed).map_or("", |(_, kept)| kept);
            let Some(on_print) = &settings.on_print else { return };
            on_print(channel, offset, text);
            match pieces.last_mut() {
                _ if kept.is_empty() => {}
                Some((last, _, piece)) if *last == channel => piece.push_str(kept),
                _ => pieces.push((channel, offset, kept.to_owned())),
            }
        });
        let exchange = async {
            match turn {
                Turn::Start(Start::Code { source, inputs, mounts, prelude, cwd }) => {
                    if let Some(prelude) = shadowing::prelude(source) {
                        checkout.feed(&prelude, NamedValues::new(), Vec::new(), true, &mut on_print).await?;
                    }
                    if let Some(Prelude { code, inputs, functions }) = prelude {
                        let mut inputs = named(inputs);
                        let entry = |name: &str| {
                            (MontyObject::string(name.trim_start_matches("_sq_")), MontyObject::function(name, None))
                        };
                        inputs.push("_sq_host", MontyObject::dict(functions.into_iter().map(entry)));
                        checkout.feed(code, inputs, Vec::new(), true, &mut on_print).await?;
                    }
                    checkout.feed_with_cwd(source, named(inputs), mounts, cwd, true, &mut on_print).await.map(Some)
                }
                Turn::Start(Start::Snapshot(state)) => {
                    checkout.restore(state, Vec::new(), &mut on_print).await.map(|(event, _)| event)
                }
                Turn::Resume(value) => checkout.resume(value, &mut on_print).await.map(Some),
                Turn::Futures(values) => checkout.resume_futures(values, &mut on_print).await.map(Some),
                Turn::Name(value) => checkout.resume_name_lookup(value, &mut on_print).await.map(Some),
                Turn::FromMounts => checkout.resume_from_mounts(&mut on_print).await,
            }
        };
        let watch = stop.watch();
        let began = Instant::now();
        let stopped = async {
            stay_awake(began).await;
            watch.fired().await;
        };
        let outcome = RUNTIME.block_on(async {
            tokio::select! {
                biased;
                () = stopped => None,
                outcome = exchange => Some(outcome),
            }
        });
        drop(on_print);
        self.busy += began.elapsed();
        outcome.ok_or_else(|| self.stop.reason())?.map_err(|error| self.halt(error))
    }

    fn halt(&self, error: PoolError) -> Halt {
        let says =
            |exception: &MontyException, words| exception.message().is_some_and(|message| message.contains(words));
        match error {
            PoolError::Runtime(raised) => match raised.exc_type() {
                ExcType::MemoryError if says(&raised, "memory limit") => Halt::OutOfMemory,
                ExcType::TimeoutError if says(&raised, "time limit exceeded") => Halt::OutOfCompute,
                kind => {
                    let mut frames = raised.traceback().to_vec();
                    for frame in frames.iter_mut().filter(|frame| frame.filename != EXEC_FILE) {
                        frame.filename.clone_from(&self.settings.file);
                    }
                    let named = MontyException::with_traceback(kind, raised.message().map(str::to_owned), frames);
                    Halt::Raised(named.into())
                }
            },
            PoolError::Timeout { .. } => Halt::OutOfCompute,
            other => Halt::Crashed(other.to_string()),
        }
    }
}

/// Keeps the runtime polling, and gives way to any thread that has work.
async fn stay_awake(since: Instant) {
    while since.elapsed() < QUICK_TURN {
        std::thread::yield_now();
        tokio::task::yield_now().await;
    }
}

fn named(inputs: Vec<(&str, Value)>) -> NamedValues {
    let mut named = NamedValues::new();
    for (name, value) in inputs {
        named.push(name, values::from_json(value));
    }
    named
}
