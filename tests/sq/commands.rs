//! Commands behave as under `subprocess.run`, and nothing of one can act once a person is asked about it.

use crate::support::*;

/// The ways to run `argv`, each with its flags.
fn ways(argv: &str) -> [(String, &'static str); 4] {
    let step = format!("import subprocess, sq\n@sq.step\ndef go():\n    subprocess.run({argv})\ngo()");
    [
        (format!("import sq\nsq.run({argv})\nNone"), "-A --engine monty"),
        (format!("import sq\nsq.run({argv})\nNone"), "-A --engine cpython"),
        (format!("import subprocess\nsubprocess.run({argv}, capture_output=True)"), "-A"),
        (step, "-A"),
    ]
}

#[test]
fn a_command_gets_the_whole_environment_and_no_record_has_its_credentials() {
    let script = r#"['sh', '-xc', 'echo "$DATABASE_URL $CACHE_KEY $DB_PASS $HOOK_WEBHOOK_URL" >>../effects']"#;
    for (source, flags) in &ways(script)[..3] {
        let mut project = Project::on_sqlite();
        project.set("DATABASE_URL", "postgres://app:madeUp0word@db.example/app");
        project.set("CACHE_KEY", "madeUp1word");
        project.set("DB_PASS", "madeUp2word");
        project.set("HOOK_WEBHOOK_URL", "https://hooks.example/T0/madeUp3word");
        project.write("p.py", source);
        let ran = project.sq(&format!("run p.py {flags}")).ok();
        let values: Vec<_> = project.env.iter().map(|(_, value)| value.as_str()).collect();
        assert_eq!(project.effects(), [values.join(" ")]);
        assert!(!(project.records() + &ran.err).contains("madeUp"), "{source}");
    }
}

#[test]
fn what_a_command_leaves_running_lives_on() {
    let script = "['sh', '-c', '(until [ -e ../go ]; do sleep 0.02; done; echo late >>../effects) >/dev/null 2>&1 &']";
    for (source, flags) in &ways(script)[..3] {
        let project = Project::new();
        project.write("p.py", source);
        project.json(&format!("run p.py {flags}"));
        project.write("../go", "");
        until(|| project.effects() == ["late"]);
    }
}

#[test]
fn output_is_taken_until_the_last_helper_has_written() {
    let argv = "['sh', '-c', '(sleep 1.3; echo late) & echo early']";
    let project = Project::new();
    assert_eq!(project.value_of(&format!("import sq\nsq.run({argv}).stdout"), "-A"), "early\nlate\n");
    project.write("q.py", format!("import subprocess\nprint(subprocess.check_output({argv}))"));
    assert_eq!(project.sq("run q.py -A").ok().out, "b'early\\nlate\\n'\n");
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_of_a_command_outlives_a_kill_in_any_process_group() {
    let script =
        r#"['sh', '-c', 'setsid sh -c "timeout 60 sh -c \'echo \\$\\$ >../pid; exec sleep 60\' &"; sleep 60']"#;
    for (source, flags) in ways(script) {
        let project = Project::new();
        project.write("p.py", &source);
        let running = project.start(&format!("run p.py {flags}"));
        until(|| project.read("../pid").ends_with('\n'));
        assert!(process_state(project.read("../pid")).is_some(), "{source}");
        drop(running);
        project.fails(&format!("run p.py {flags}"), "unknown_outcome");
        assert_eq!(process_state(project.read("../pid")), None, "{source}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn nor_a_timeout() {
    let project = Project::new();
    project.write("p.py", "import sq\nsq.run(['sh', '-c', 'setsid sleep 60 & echo $! >../pid; wait'], timeout=1)");
    project.fails("run p.py -A", "unknown_outcome");
    assert_eq!(process_state(project.read("../pid")), None);
}

#[test]
fn output_is_shown_as_it_comes_and_logged_through_a_kill() {
    for engine in ENGINES {
        let project = Project::new();
        project.write("p.py", "import sq\nprint('first')\nsq.run(['sh', '-c', 'echo out; echo err >&2; sleep 60'])");
        let mut running = project.start(&format!("run p.py -A {engine}"));
        until(|| project.sq("work logs last").out.len() == "first\nout\nerr\n".len());
        running.0.kill().unwrap();
        let shown = running.finish().err;
        assert!(shown.contains("out\n") && shown.contains("err\n"), "{shown}");
        assert_has(project.sq("work logs last").ok().out, "out\n");
    }
}

#[test]
fn any_amount_is_taken_and_bytes_stay_as_they_were() {
    let source = r#"import sq
many = sq.run(["seq", "1", "1500000"])
raw = sq.run(["printf", "caf\\351"])
try:
    raw.stdout
except UnicodeDecodeError:
    print("not text")
sq.run(["true"])
print(len(many.stdout), many.stdout[-8:-1], raw.stdout_bytes, sq.run(["echo"]).stdout_bytes)
"#;
    for engine in ENGINES {
        let project = Project::new();
        project.write("p.py", source);
        let line = format!("run p.py -A --limit text=10000 {engine}");
        assert!(project.crashes_at("before-dispatch:3", &line));
        project.fails(&line, "unknown_outcome");
        project.json("work reconcile last --all-open --allow-retry --reason unsent");
        assert_eq!(project.sq(&line).ok().out, "not text\n10888896 1500000 b'caf\\xe9' b'\\n'\n");
    }
}

#[test]
fn an_error_begins_with_its_last_line() {
    let project = Project::new();
    project.write("p.py", "import sq\nsq.run(['sh', '-c', 'seq 500 >&2; echo no such table >&2; exit 3'])");
    let report = project.fails("run p.py -A", "program_error");
    assert_eq!(text(&report["error"]).lines().next(), Some("RuntimeError: sh exited with 3: no such table"));
    assert_has(&report["hint"], "exit status 3: no such table");
}

#[test]
fn a_prompt_on_the_terminal_can_be_answered() {
    let typist = r#"import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execvp("sq", ["sq", "run", "p.py", *sys.argv[1:]])
seen = b""
while b"Name? " not in seen:
    seen += os.read(terminal, 1000)
os.write(terminal, b"Ann\n")
try:
    while os.read(terminal, 1000):
        pass
except OSError:
    pass
sys.exit(os.waitpid(pid, 0)[1] != 0)
"#;
    let script = "['sh', '-c', 'printf \"Name? \" >/dev/tty; read name </dev/tty; echo $name >>../effects']";
    for (source, flags) in &ways(script)[..3] {
        let project = Project::new();
        project.write("p.py", source);
        project.write("../typist.py", typist);
        project.shell(&format!("python3 ../typist.py {flags}")).ok();
        assert_eq!(project.effects(), ["Ann"]);
    }
}
