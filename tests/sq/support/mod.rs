//! A throwaway project, and ways to run `sq` in it.

mod database;
pub mod http;
pub mod model;
pub mod transcript;
pub mod web;

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

pub use rustix::process::Signal;
pub use serde_json::{Value, json};

use self::database::Database;

pub const SQ: &str = env!("CARGO_BIN_EXE_sq");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Gives programs `append(line)`, an effect on the fixture server.
pub const APPEND: &str = "def append(line):\n    return tool_call('mcp_call', {'server': 'ledger', 'tool': 'append', 'arguments': {'line': line}})\n";

pub const ENGINES: [&str; 2] = ["--engine monty", "--engine cpython"];

pub fn example(name: &str) -> PathBuf {
    Path::new(SQ).with_file_name("examples").join(name)
}

pub struct Project {
    pub outside: PathBuf,
    pub repo: PathBuf,
    pub env: Vec<(String, String)>,
    database: Option<Database>,
    _dir: tempfile::TempDir,
}

impl Project {
    pub fn new() -> Self {
        let mut project = Self::on_sqlite();
        if let Ok(server) = std::env::var("SQ_TEST_POSTGRES") {
            let database = Database::create(server);
            project.set("SQ_STORE", &database.url());
            project.database = Some(database);
        }
        project
    }

    pub fn on_sqlite() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let outside = dir.path().canonicalize().unwrap();
        let project = Self { repo: outside.join("repo"), outside, env: Vec::new(), database: None, _dir: dir };
        project.write("README.md", "# demo\nhello\n");
        project.git("init -q");
        project
    }

    /// Adds the harness `ledger`, which admits the fixture server's tools. `server` is merged into its declaration.
    pub fn with_ledger(self, server: Value) -> Self {
        self.write_ledger(server, false);
        self
    }

    pub fn write_ledger(&self, server: Value, is_replay_safe: bool) {
        let mut declaration =
            json!({ "command": example("fixture-server"), "env": { "EFFECTS": self.outside.join("effects") } });
        declaration.as_object_mut().unwrap().extend(server.as_object().unwrap().clone());
        let mut grants =
            vec![json!({ "server": "ledger", "tool": "append", "read_only": false, "replay_safe": is_replay_safe })];
        grants.extend(
            ["echo", "refuse", "picture", "grow", "greet", "doc://rules"]
                .map(|tool| json!({ "server": "ledger", "tool": tool, "read_only": true })),
        );
        let config = json!({ "mcp_servers": { "ledger": declaration }, "monty": { "mcp_tools": grants } });
        self.write(
            ".superqode/harnesses/ledger.json",
            json!({ "name": "ledger", "inherits": "program", "runtime": { "config": config } }).to_string(),
        );
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.repo.join(name).parent().unwrap()).unwrap();
        fs::write(self.repo.join(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.repo.join(name)).unwrap_or_default()
    }

    pub fn effects(&self) -> Vec<String> {
        self.read("../effects").lines().map(str::to_owned).collect()
    }

    pub fn arm(&self, fault: &str) {
        self.write(&format!("../effects.{fault}"), "");
    }

    pub fn git(&self, line: &str) -> String {
        self.shell(&format!("git -c user.name=test -c user.email=test@example.invalid {line}")).ok().out
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:{}", Path::new(SQ).parent().unwrap().display(), std::env::var("PATH").unwrap());
        command.env_clear().env("PATH", path).env("HOME", &self.outside).env("TMPDIR", &self.outside);
        command
            .envs(self.env.iter().cloned())
            .current_dir(&self.repo)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(SQ);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn sq(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub fn shell(&self, script: &str) -> Ran {
        self.program("bash").args(["-ec", script]).output().unwrap().into()
    }

    pub fn start(&self, line: &str) -> Running {
        Running(self.command(line).spawn().unwrap())
    }

    /// Runs `line` until the process kills itself at `point`, such as `after-commit:3`. False if it got to its end first.
    pub fn crashes_at(&self, point: &str, line: &str) -> bool {
        let before = self.holder_locks();
        let has_crashed = self.command(line).env("SQ_CRASH_AT", point).output().unwrap().status.code().is_none();
        // It counts as dead once its children have followed it. A lock that stays held is another process's.
        let began = Instant::now();
        for lock in self
            .holder_locks()
            .iter()
            .filter(|lock| !before.contains(lock))
            .filter_map(|lock| fs::File::open(lock).ok())
        {
            while lock.try_lock_shared().is_err() && began.elapsed() < Duration::from_secs(10) {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        has_crashed
    }

    /// Starts `line`, and waits until the process has stopped itself at `point`. `Signal::CONT` lets it go on.
    pub fn frozen_at(&self, point: &str, line: &str) -> Running {
        let running = Running(self.command(line).env("SQ_FREEZE_AT", point).spawn().unwrap());
        until(|| process_state(running.0.id()) == Some('T'));
        running
    }

    /// Holds the lock of the one process that has crashed, as a child does that has not followed it yet.
    pub fn lingering_child(&self) -> fs::File {
        let shared = self.holder_locks().into_iter().find(|lock| lock.extension().is_none()).unwrap();
        let child = fs::File::open(shared).unwrap();
        child.lock().unwrap();
        child
    }

    pub fn holder_locks(&self) -> Vec<PathBuf> {
        let folder = self.outside.join(format!("sq-holders-{}", rustix::process::geteuid().as_raw()));
        fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.sq(&format!("{line} --json")).ok().json()
    }

    /// The JSON of a command that must fail with `error_code`, and say what to do next.
    #[track_caller]
    pub fn fails(&self, line: &str, error_code: &str) -> Value {
        let ran = self.sq(&format!("{line} --json"));
        let report = ran.json();
        assert!(
            ran.code != Some(0) && report["error_code"] == error_code && report["hint"].is_string(),
            "{line}: {report:#}"
        );
        report
    }

    #[track_caller]
    pub fn value_of(&self, source: &str, flags: &str) -> Value {
        self.write("p.py", source);
        self.json(&format!("run p.py {flags}"))["value"].take()
    }

    pub fn create(&self, flags: &str) -> String {
        text(&self.json(&format!("work create goal {flags}"))["work_order_id"])
    }

    /// Queues an order of models' tasks, each a goal and further flags. They are named `primary`, `t1`, `t2` and so on.
    pub fn order_of(&self, tasks: &[(&str, &str)]) -> String {
        let [(goal, flags), rest @ ..] = tasks else { panic!("an order has a task") };
        let id = text(&self.json(&format!("work create {} {flags}", shlex::try_quote(goal).unwrap()))["work_order_id"]);
        for ((goal, flags), number) in rest.iter().zip(1..) {
            self.json(&format!("work add-task {id} {} --task-id t{number} {flags}", shlex::try_quote(goal).unwrap()));
        }
        self.json(&format!("work queue {id}"));
        id
    }

    pub fn commit_all(&self) {
        self.git("add -A");
        self.git("commit -qm work");
    }

    pub fn latest(&self) -> Value {
        self.json("work list")[0].clone()
    }

    pub fn latest_id(&self) -> String {
        text(&self.latest()["work_order_id"])
    }

    pub fn events(&self, id: &str, kind: &str) -> Vec<Value> {
        items(&self.json(&format!("work events {id}"))).iter().filter(|event| event["type"] == kind).cloned().collect()
    }

    /// Runs the line of a hint that holds `needle`, as a person would paste it.
    #[track_caller]
    pub fn paste(&self, report: &Value, needle: &str) {
        let hint = text(&report["hint"]);
        let line = hint.lines().find(|line| line.contains(needle)).unwrap_or_else(|| panic!("no `{needle}` in {hint}"));
        // The example of a call's output has to be replaced.
        let line = line.replace("'what it ", "'it ").replace("'the body of ", "'").replace("as JSON", "real");
        self.shell(&line[line.find("sq ").unwrap()..]).ok();
    }

    /// Copies a program of `fixtures/programs/` into the repository.
    pub fn copy_example(&self, name: &str) {
        self.write(name, fs::read(format!("{ROOT}/fixtures/programs/{name}")).unwrap());
    }

    /// Waits until what a killed process held has been taken back. Its children take a moment to follow it.
    pub fn await_recovery(&self) {
        until(|| {
            self.json("work recover");
            items(&self.json("work list"))
                .iter()
                .flat_map(|order| items(&order["tasks"]))
                .all(|task| task["status"] != "running")
        });
    }

    pub fn open_calls(&self) -> Vec<Value> {
        items(&self.json(&format!("work invocations {} --open", self.latest_id()))).to_vec()
    }

    /// All that the store, the evidence and the views have of the latest run.
    pub fn records(&self) -> String {
        let id = self.latest_id();
        let views = ["status", "invocations", "logs", "events", "artifacts"];
        let views = views.map(|view| self.sq(&format!("work {view} {id} --json")).out);
        let files = self.shell("find .superqode -type f -exec cat {} + | tr -cd '[:print:]'").ok().out;
        views.concat() + &files
    }

    pub fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.repo.join(".superqode/work.sqlite3")).unwrap()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!err.contains("panicked"), "{err}");
        Self { code: output.status.code(), out, err }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// Killed when it is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn signal_if_running(&mut self, signal: Signal) {
        if self.0.try_wait().unwrap().is_none() {
            self.signal(signal);
        }
    }

    /// Lets a frozen process go on to its end.
    pub fn thaw(self) -> Ran {
        self.signal(Signal::CONT);
        self.finish()
    }

    pub fn finish(mut self) -> Ran {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        self.0.stdout.iter_mut().for_each(|pipe| drop(pipe.read_to_end(&mut stdout)));
        self.0.stderr.iter_mut().for_each(|pipe| drop(pipe.read_to_end(&mut stderr)));
        Output { status: self.0.wait().unwrap(), stdout, stderr }.into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(90), "it never came to pass");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The first letter of a process's state, or `None` once it has ended.
pub fn process_state(pid: impl ToString) -> Option<char> {
    let listed = Command::new("ps").args(["-o", "stat=", "-p", pid.to_string().trim()]).output().unwrap().stdout;
    String::from_utf8(listed).unwrap().trim().chars().next().filter(|state| *state != 'Z')
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}")).to_owned()
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

pub fn column(list: &Value, key: &str) -> Value {
    items(list).iter().map(|item| item[key].clone()).collect()
}

#[track_caller]
pub fn assert_has(whole: impl ToString, part: &str) {
    assert!(whole.to_string().contains(part), "no `{part}` in: {}", whole.to_string());
}

/// Seeded numbers below `bound`.
pub fn dice(mut seed: u64) -> impl FnMut(u64) -> u64 {
    move |bound| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % bound
    }
}
