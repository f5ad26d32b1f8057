//! Monty in pooled worker processes, and the one driver that runs code in them.

mod file_calls;
mod host;
mod os_calls;
mod run;
mod session;
mod shadowing;
pub mod subprocess;
pub mod values;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex},
    thread::JoinHandle,
    time::Duration,
};

use monty_pool::{Pool, PoolConfig, ReplConfig};
use monty_types::{
    AssertMessageAnnotations, DateTimeSource, OsPolicy, RandomSeed, RandomStart, ResourceLimits, SandboxTimeZone,
    SleepMode,
};
use tokio::runtime::{Builder, Runtime};

pub use self::{
    file_calls::{FileCall, Operation},
    host::{EXEC_FILE, FutureId, Host, HostCall, Position},
    session::{Halt, Prelude, Session, Start},
};
use crate::{
    domain::{Code, Error, OrderRemedy, Result, log::Channel},
    os::{self, files, stop::Stop},
};

pub const MODULES: &[&str] = monty_types::SANDBOX_MODULE_NAMES;
/// What habit writes and Monty refuses, in words for a model.
pub const MISSING_SYNTAX: &str = "It has no `yield`, `del`, `import *`, base classes (so no exception classes or enums of \
    your own), or decorators on methods (such as `@property`), and lacks some built-ins, such as `callable` and `vars`.";

/// Driven by whichever thread waits for a worker, which saves a thread switch on every call.
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().expect("the system can poll a pipe"));

pub struct Sandbox {
    pool: Arc<Pool>,
    /// A worker that is being started ahead of its first use.
    starting: Mutex<Option<JoinHandle<()>>>,
    binary: PathBuf,
    identity: Option<String>,
}

/// Hears each line as it is printed, with its offset in its channel.
pub type OnPrint = Box<dyn Fn(Channel, usize, &str) + Send + Sync>;

pub struct Settings {
    /// The name that tracebacks show.
    pub file: String,
    pub memory: usize,
    pub compute: Option<Duration>,
    /// Bytes kept of each printed stream.
    pub printed: usize,
    /// Makes `random` repeat itself on replay.
    pub seed: Option<String>,
    pub on_print: Option<OnPrint>,
}

impl Sandbox {
    /// Workers are this very program, started with the argument `subprocess`.
    pub fn of_current_binary() -> Result<Self> {
        let binary =
            std::env::current_exe().map_err(|cause| Error::io("find", Path::new("the running program"), cause))?;
        Self::new(binary)
    }

    pub fn new(binary: PathBuf) -> Result<Self> {
        let config = PoolConfig { min_processes: 0, max_processes: 256, ..PoolConfig::subprocess(&binary) };
        // With no worker to start, this is ready at once, and so is safe inside another runtime.
        let pool = futures_util::FutureExt::now_or_never(Pool::new(config)).expect("an empty pool waits for nothing");
        Ok(Self {
            pool: pool.map_err(|cause| cannot_start(&cause))?.into(),
            starting: Mutex::default(),
            identity: files::stamp(&binary),
            binary,
        })
    }

    /// Starts a worker while the caller claims its task and looks at its workspace.
    pub fn start_early(&self) {
        let pool = self.pool.clone();
        let start = async move {
            if let Ok(checkout) = pool.checkout(&ReplConfig::default()).await {
                let _ = checkout.finish().await;
            }
        };
        // The first look-up lists all the system's zones, which takes about as long.
        let list_zones = async { local_zone() };
        *os::lock(&self.starting) = Some(std::thread::spawn(|| {
            RUNTIME.block_on(futures_util::future::join(start, list_zones));
        }));
    }

    /// Names the worker binary, which alone may load its snapshots. `None` once it has been replaced.
    pub fn identity(&self) -> Option<&str> {
        if files::stamp(&self.binary) == self.identity { self.identity.as_deref() } else { None }
    }

    pub fn session(&self, settings: Settings, stop: &Stop) -> Result<Session> {
        let limits = ResourceLimits {
            max_memory: Some(settings.memory),
            max_feed_duration: settings.compute,
            // Hosts count calls themselves.
            max_suspensions: usize::MAX,
            ..ResourceLimits::default()
        };
        let os_policy = OsPolicy {
            datetime: DateTimeSource::CallHost,
            timezone: local_zone(),
            sleep: SleepMode::CallHost,
            random_start: settings
                .seed
                .clone()
                .map_or(RandomStart::System, |seed| RandomStart::Seed(RandomSeed::Str(seed))),
            ..OsPolicy::default()
        };
        let config = ReplConfig {
            script_name: settings.file.clone(),
            limits: Some(limits),
            os_policy,
            assert_message_annotations: AssertMessageAnnotations::Off,
            print_flush_interval: settings.on_print.is_some().then_some(Duration::ZERO),
            ..ReplConfig::default()
        };
        let _ = os::lock(&self.starting).take().map(JoinHandle::join);
        // An idle worker may have been killed since it was last used.
        let checkout =
            RUNTIME.block_on(self.pool.checkout(&config)).or_else(|_| RUNTIME.block_on(self.pool.checkout(&config)));
        Ok(Session::new(checkout.map_err(|cause| cannot_start(&cause))?, settings, stop.clone()))
    }
}

/// A zone with no name, such as `TZ=CET-1`, is taken at its offset of now.
fn local_zone() -> SandboxTimeZone {
    let zone = jiff::tz::TimeZone::system();
    zone.iana_name().and_then(|name| SandboxTimeZone::named(name).ok()).unwrap_or_else(|| SandboxTimeZone::Fixed {
        offset_seconds: zone.to_offset(jiff::Timestamp::now()).seconds(),
        name: None,
    })
}

fn cannot_start(cause: &dyn std::fmt::Display) -> Error {
    Error::new(Code::InterpreterCrashed, format!("cannot start the interpreter: {cause}"))
        .because(crate::domain::Cause::SickWorker)
        .remedy(OrderRemedy::CheckBinary)
}
