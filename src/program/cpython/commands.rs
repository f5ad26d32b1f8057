//! A script's commands, as calls of `sq.run`. The script waits for a stand-in, which is told the status at the end.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsStr,
    fs::File,
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    inbox::{Event, Post},
    link::Descriptors,
    messages::{Spawn, Text},
    observed::{self, Observed},
    running::{Command, Ends},
};
use crate::tools::vault::{self, Bytes, Content, Vault};
use crate::{
    domain::{Result, call::Request, text, tool_result::ToolResult},
    os::{self, process::find_program, stop::Watch},
    program::host::{Host, Place},
    tools::{masks::Source, output::Details},
};

const MOST_INPUT_IN_MEMORY: usize = 1 << 20;
/// As a shell says that a command may not be run.
const REFUSED: i32 = 126;

pub struct Commands {
    vault: Arc<Vault>,
    post: Post,
    under_way: HashMap<u64, UnderWay>,
    /// How often each strand has tried to start each program.
    starts: HashMap<String, u64>,
    count: u64,
}

struct UnderWay {
    command: Arc<Command>,
    strand: String,
    place: Place,
    awaits_input: bool,
}

/// Whether a command can be started, which `Popen` must know at once.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Start {
    errno: i32,
    is_of_folder: bool,
    #[serde(default)]
    number: u64,
}

/// A command that has its input, and so can become a call.
pub struct Ready {
    pub request: Request,
    pub place: Place,
    pub command: Arc<Command>,
}

impl Spawn {
    fn program(&self) -> Option<PathBuf> {
        let search = self.environment.get(&Text::of("PATH")).map_or("/bin:/usr/bin".into(), Text::os);
        find_program(&self.argv[0].os(), &search, &self.folder.path())
    }

    fn start(&self) -> Start {
        let failed = |errno, is_of_folder| Start { errno, is_of_folder, number: 0 };
        let name = self.argv[0].path();
        match self.program() {
            _ if !self.folder.path().is_dir() => failed(libc::ENOENT, true),
            Some(_) => Start::default(),
            None if name.components().count() > 1 && self.folder.path().join(name).exists() => {
                failed(libc::EACCES, false)
            }
            None => failed(libc::ENOENT, false),
        }
    }
}

impl Commands {
    pub fn new(vault: Arc<Vault>, post: Post) -> Self {
        Self { vault, post, under_way: HashMap::new(), starts: HashMap::new(), count: 0 }
    }

    pub fn spawn(
        &mut self,
        host: &mut Host,
        observed: &mut Observed,
        spawn: Spawn,
        strand: String,
        mut descriptors: Descriptors,
        inherits_input: bool,
    ) -> Result<Start> {
        let start =
            if spawn.is_incidental { spawn.start() } else { self.recall_start(host, observed, &spawn, &strand)? };
        if start.errno != 0 {
            return Ok(start);
        }
        self.count += 1;
        let number = self.count;
        let status = UnixStream::from(descriptors.take()?);
        let sinks = [descriptors.take()?.into(), descriptors.take()?.into()];
        let stdin = descriptors.optional().map(File::from);
        let ends = Ends { status, sinks, inherits_input: inherits_input && stdin.is_none() };
        let command = Command::new(spawn.program(), spawn, ends, self.vault.clone()).into();
        self.under_way.insert(number, UnderWay { command, strand, place: host.place.clone(), awaits_input: true });
        let vault = self.vault.clone();
        let post = self.post.clone();
        match stdin {
            None => post.send(Event::CommandReady(number, Ok(Bytes::Small(Vec::new())))),
            // The input is part of what the call is, so it starts only once that is whole.
            Some(mut stdin) => drop(std::thread::spawn(move || {
                let mut spool = vault.spool(MOST_INPUT_IN_MEMORY);
                post.send(Event::CommandReady(number, io::copy(&mut stdin, &mut spool).map(|_| spool.finish())));
            })),
        }
        Ok(Start { number, ..start })
    }

    fn recall_start(&mut self, host: &mut Host, observed: &mut Observed, spawn: &Spawn, strand: &str) -> Result<Start> {
        let subject = format!("start {strand} {}", relative(host, &spawn.argv[0].os()));
        let count = self.starts.entry(subject.clone()).or_default();
        *count += 1;
        let key = format!("{subject} {count}");
        if let Some(recorded) = observed.attempt(&key) {
            return Ok(recorded);
        }
        let mut start = spawn.start();
        // A fork's parent may have run it in a folder that it then removed.
        if start.is_of_folder && host.driver.journal.has_inheritance() {
            start = Start::default();
        }
        observed::note_attempt(host, key, &start).map(|()| start)
    }

    /// `None` for one that is no call, and has been set going.
    pub fn has_input(&mut self, host: &Host, number: u64, input: Bytes) -> Option<Ready> {
        let under_way = self.under_way.get_mut(&number)?;
        under_way.awaits_input = false;
        let command = under_way.command.clone();
        let request = request_for(host, &command, &input);
        command.give_input(input);
        if command.spawn.is_incidental {
            self.under_way.remove(&number);
            std::thread::spawn(move || command.run_unrecorded(&Watch::default()));
            return None;
        }
        let request = Request { strand: under_way.strand.clone(), ..request };
        Some(Ready { request, place: under_way.place.clone(), command })
    }

    /// The program and the place of a command whose input the script has not ended.
    pub fn awaiting_input(&self) -> Option<(String, Place)> {
        let waiting = self.under_way.values().find(|under_way| under_way.awaits_input)?;
        Some((waiting.command.spawn.argv[0].shown(), waiting.place.clone()))
    }

    pub fn signal(&self, number: u64, signal: i32) {
        if let Some(under_way) = self.under_way.get(&number) {
            under_way.command.signal(signal);
        }
    }

    /// The script is about to be killed, which must not cut its commands short.
    pub fn outlive_script(&self) {
        self.under_way.values().for_each(|under_way| under_way.command.outlive_script());
    }

    pub fn first_running(&self) -> Option<String> {
        self.under_way.values().next().map(|under_way| under_way.command.spawn.argv[0].shown())
    }

    /// Gives the script the output that it has not had, and then the status.
    pub fn deliver(&mut self, host: &Host, number: u64, result: ToolResult) -> Result<()> {
        let Some(command) = self.under_way.get(&number).map(|under_way| under_way.command.clone()) else {
            return Ok(());
        };
        // A result that a person reconciled has only its text.
        let mut details = Details::deserialize(&result.details).unwrap_or_default();
        if !result.success {
            details.returncode = REFUSED;
            details.stderr = format!("{}\n", result.error_message());
        }
        // One that the script ended is ended by it again.
        if !details.was_signalled || command.has_run() {
            self.under_way.remove(&number);
        }
        let masks = &host.driver.tools.masks;
        let stdout = details.stdout_bytes.take().unwrap_or(Content::Text(result.output));
        let stderr = details.stderr_bytes.take().unwrap_or(Content::Text(std::mem::take(&mut details.stderr)));
        let output: [Box<dyn Read + Send>; 2] = [self.vault.read(&stdout, masks)?, self.vault.read(&stderr, masks)?];
        std::thread::spawn(move || command.finish(output, &details));
        Ok(())
    }

    pub fn cancel(&mut self, number: u64) {
        if let Some(under_way) = self.under_way.remove(&number) {
            let _ = writeln!(&under_way.command.status, "-{}", libc::SIGINT);
        }
    }
}

/// A path in the repository is the same call in any checkout of it.
fn relative(host: &Host, word: &OsStr) -> String {
    let root = host.driver.tools.workspace.root().to_string_lossy();
    let word = host.driver.tools.masks.hidden(&word.to_string_lossy(), Source::Arguments);
    if root.len() > 1 { word.replace(&*root, ".") } else { word }
}

fn request_for(host: &Host, command: &Command, input: &Bytes) -> Request {
    let tools = &host.driver.tools;
    let spawn = &command.spawn;
    let words: Vec<_> = spawn.argv.iter().map(|word| relative(host, &word.os())).collect();
    let changes: BTreeMap<_, _> =
        spawn.changes.iter().map(|(name, value)| (name.shown(), relative(host, &value.os()))).collect();
    let folder = spawn.folder.path();
    let folder = tools.workspace.relative(&folder).to_string_lossy();
    let identity = text::json_digest(&json!(["command", words, folder, changes, input.digest(&tools.masks)]));

    let mut argv: Vec<_> = spawn.argv.iter().map(|word| vault::shown(&word.shown(), &tools.masks)).collect();
    // A grant names what our own PATH finds, so a program that the script's PATH finds elsewhere goes by its path.
    let ours =
        find_program(&spawn.argv[0].os(), os::env("PATH").unwrap_or_default().as_ref(), Path::new(&spawn.folder.os()));
    if let Some(program) = command.program.as_ref().filter(|program| ours.as_ref() != Some(program)) {
        argv[0] = program.display().to_string();
    }
    let mut arguments = json!({ "argv": argv });
    if !folder.is_empty() {
        arguments["cwd"] = folder.into();
    }
    if input.size() > 0 {
        arguments["input"] = input.outline(&tools.masks).into();
    }
    if !changes.is_empty() {
        let shown = spawn
            .changes
            .iter()
            .map(|(name, value)| (name.shown(), vault::shown(&value.shown(), &tools.masks)))
            .collect();
        arguments["env"] = os::secrets::redact_json(&shown);
    }
    Request { identity: Some(identity), ..host.tool_request("sq.run", arguments) }
}
