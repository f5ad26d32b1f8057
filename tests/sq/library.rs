//! The module `sq`, its grants, and imports.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{
    http::{Server, reply},
    *,
};

/// The last line of `body` is an expression. Gives its value, or the exception's type and message.
fn outcome(project: &Project, body: &str, flags: &str) -> Value {
    let source = format!(
        "import os, sq\ntry:\n    value = {body}\nexcept Exception as error:\n    value = f'{{type(error).__name__}}: {{error}}'\nvalue"
    );
    project.value_of(&source, &format!("{flags} --fresh"))
}

#[test]
fn a_missing_grant_blocks_names_its_flag_and_loses_nothing() {
    let mut project = Project::new();
    let server = Server::start(|_| reply(200, &[], &json!(1)));
    project.write("p.py", format!("import sq\nsq.run(['sh', '-c', 'echo once >> ../effects'])\nsq.http('GET', '{}', headers={{'key': sq.secret('KEY')}}).json()", server.url));
    let mut line = "run p.py".to_owned();
    for flag in ["--allow-run=sh", "--allow-secret=KEY"] {
        assert_has(&project.fails(&line, "grant_needed")["hint"], flag);
        line += &format!(" {flag}");
    }
    assert_has(&project.sq(&format!("{line} --json")).json()["error"], "KEY");
    project.set("KEY", "a-long-secret");
    assert_has(&project.fails(&line, "grant_needed")["hint"], "--allow-net=127.0.0.1");
    assert_eq!(project.json("run p.py --allow-net=127.0.0.1")["value"], 1);
    assert_eq!(project.effects(), ["once"]);
}

#[test]
fn commands_take_no_shell_and_fail_as_python_does() {
    let mut project = Project::new();
    project.set("KEY", "a-long-secret");
    project.set("PLAIN", "seen");
    let ran = |body: &str| outcome(&project, body, "-A --allow-secret=KEY --allow-env=PLAIN");
    assert_eq!(ran("sq.run(['echo', '$HOME; `id`', '3']).stdout"), "$HOME; `id` 3\n");
    assert_eq!(ran("sq.run(['cat'], input='{\"a\": 1}').json()"), json!({ "a": 1 }));
    assert_eq!(ran("sq.run(['false'], check=False).returncode"), 1);
    assert_eq!(ran("sq.run(['sh', '-c', 'echo no >&2; exit 4'])"), "RuntimeError: sh exited with 4: no");
    assert_has(ran("sq.run(['no-such-program'])"), "FileNotFoundError");
    assert_eq!(ran("sq.run(['true'])"), json!({ "args": ["true"], "returncode": 0, "stdout": "", "stderr": "" }));
    assert_has(ran("sq.run('ls -l')"), "TypeError");
    assert_eq!(
        ran("sq.run(['sh', '-c', 'echo $K ${#K}'], env={'K': sq.secret('KEY')}).stdout == sq.secret('KEY') + ' 13\\n'"),
        true
    );
    assert_eq!(
        ran("[os.environ['PLAIN'], os.getenv('HOME'), os.getenv('KEY')]"),
        json!(["seen", project.outside, null])
    );
}

#[test]
fn an_unknown_outcome_cannot_be_caught() {
    let server =
        Server::start(|request| if request.path == "/gateway" { reply(504, &[], &json!(0)) } else { String::new() });
    let post = |path| format!("sq.http('POST', '{}{path}', retries=3)", server.url);
    for call in [
        post("/gateway"),
        post("/hangs-up"),
        "sq.run(['sleep', '60'], timeout=0.1)".into(),
        "sq.run(['sh', '-c', 'kill -9 $$'])".into(),
    ] {
        let project = Project::new();
        project.write("p.py", format!("import sq\ntry:\n    {call}\nexcept BaseException:\n    pass"));
        project.fails("run p.py -A", "unknown_outcome");
    }
    assert_eq!(server.seen().len(), 2);
}

#[test]
fn retries_keep_their_key() {
    let count = AtomicUsize::new(0);
    let server = Server::start(move |_| match count.fetch_add(1, Ordering::SeqCst) {
        0 => reply(429, &[("Retry-After", "0")], &json!(0)),
        1 => reply(500, &[("Retry-After", "0")], &json!(0)),
        _ => reply(201, &[("X-Id", "9")], &json!("made")),
    });
    let call = format!(
        "[(r.status, r.headers['X-ID'], r.json()) for r in [sq.http('POST', '{}', params={{'q': 'a&b'}}, json=[1], idempotent=True, retries=2)]]",
        server.url
    );
    assert_eq!(outcome(&Project::new(), &call, "-A"), json!([[201, "9", "made"]]));
    let seen = server.seen();
    assert_eq!(json!([seen.len(), seen[2].path, seen[2].body]), json!([3, "/?q=a%26b", "[1]"]));
    assert!(seen.iter().all(|request| request.headers["idempotency-key"] == seen[0].headers["idempotency-key"]));
}

#[test]
fn a_redirect_needs_its_own_grant_and_carries_no_secret() {
    let mut project = Project::new();
    project.set("KEY", "a-long-secret");
    let far = Server::start(|_| reply(200, &[], &json!("far")));
    let target = far.url.clone();
    let near = Server::start(move |_| reply(302, &[("Location", &target)], &json!(0)));
    let [near_host, far_host] = [&near, &far].map(|server| server.url.replace("http://", ""));
    project.write(
        "p.py",
        format!("import sq\nsq.http('GET', '{}', headers={{'X-Key': sq.secret('KEY')}}).json()", near.url),
    );
    project.fails(&format!("run p.py --allow-net={near_host} --allow-secret=KEY@{near_host}"), "grant_needed");
    assert_eq!(project.json(&format!("run p.py --allow-net={far_host}"))["value"], "far");
    assert_eq!([near.seen()[0].header("x-key"), far.seen()[0].header("x-key")], ["a-long-secret", ""]);

    assert_eq!(outcome(&project, &format!("sq.http('GET', '{}')", far.url), "-A")["text"], "\"far\"");
    let injected = format!("sq.http('GET', '{}', headers={{'A': 'b\\r\\nEvil: yes'}})", far.url);
    assert_has(outcome(&project, &injected, "-A"), "ValueError");
    project.write("p.py", format!("import sq\nsq.http('GET', '{}', headers={{'X-Key': sq.secret('KEY')}})", far.url));
    project.fails(&format!("run p.py -A --allow-secret=KEY@{near_host}"), "grant_needed");
    assert_eq!(far.seen().len(), 2);
}

#[test]
fn an_mcp_tool_needs_only_a_grant_and_a_reconciled_one_keeps_its_shape() {
    let project = Project::new();
    let server = json!({ "command": example("fixture-server"), "env": { "EFFECTS": project.outside.join("effects") } });
    project.write(".superqode/mcp.json", json!({ "mcpServers": { "ledger": server } }).to_string());
    project.write("p.py", "import sq\nsq.call('ledger/append', line='one')['id']");
    assert_has(&project.fails("run p.py", "grant_needed")["hint"], "--allow-mcp=ledger/append");
    project.arm("exit");
    project.fails("run p.py --allow-mcp=ledger", "unknown_outcome");
    project.json(&format!(
        "work reconcile {} primary program/primary/call-1 --actor me --reason seen --output '{{\"id\": 41}}'",
        project.latest_id()
    ));
    assert_eq!(project.json("run p.py")["value"], 41);
}

#[test]
fn imported_files_are_stored_with_the_order_and_named_in_tracebacks() {
    let project = Project::new();
    project.write(
        "helpers.py",
        "import sq\n\ndef ship(what):\n    sq.run(['true'], replay_safe=True)\n    return 1 / what",
    );
    project.write("p.py", "import helpers\n\nhelpers.ship(input)");
    let traceback = text(&project.fails("run p.py -A --input 0", "program_error")["traceback"]);
    assert_has(&traceback, "File \"p.py\", line 3");
    assert_has(&traceback, "File \"helpers.py\", line 5");
    assert_has(project.sq(&format!("work trace {}", project.latest_id())).ok().out, "helpers.py:4");
    assert_has(project.sq(&format!("work trace {}", project.latest_id())).ok().out, "p.py:3");

    let id = project.create("--code p.py --input 4 -A --queue");
    project.shell("rm helpers.py").ok();
    project.json(&format!("work run {id}"));
    assert_has(project.json(&format!("work status {id}")), "0.25");
}

#[test]
fn sq_is_an_ordinary_name_until_it_is_imported() {
    assert_eq!(Project::new().value_of("def sq(x):\n    return x * x\nopen = exit = 2\nsq(open + exit)", ""), 16);
}

#[test]
fn what_is_missing_says_what_to_write_instead() {
    let project = Project::new();
    let cases = [
        ("import subprocess", "sq.run"),
        ("import requests", "sq.http"),
        ("import yaml", "tomllib"),
        ("class Oops(Exception):\n    pass", "built-in exception"),
        ("def f():\n    yield 1", "Build a list"),
        ("class A:\n    @property\n    def b(self):\n        return 1", "plain method"),
        ("d = {1: 2}\ndel d[1]", "pop"),
        ("import os\nos.environ['X']", "--allow-env=X"),
        ("from pathlib import PurePosixPath", "PurePosixPath"),
    ];
    for (source, advice) in cases {
        project.write("p.py", source);
        assert_has(project.sq("run p.py --engine monty").err, advice);
        let findings = &project.fails("check p.py --engine monty", "check_failed")["findings"];
        assert_eq!(items(findings).len(), 1, "{findings:#}");
        assert_has(findings, advice);
    }
}

#[test]
fn the_check_knows_the_module_the_imports_and_the_grants() {
    let project = Project::new();
    project.copy_example("release.py");
    let grants = [
        "--allow-run=./test.sh",
        "--allow-run=git",
        "--allow-net=deploy.internal",
        "--allow-write=VERSION",
        "--allow-secret=TOKEN",
    ];
    assert_eq!(project.json("check release.py")["grants"], json!(grants));

    project.shell(&format!("cp -R '{ROOT}/fixtures/cpython'/. .")).ok();
    for script in ["generators", "imports", "logging_and_exit", "questions_about_files", "reading_and_writing"] {
        project.json(&format!("check {script}.py"));
    }
    project.write("helpers.py", "import sq\n\ndef ship():\n    return sq.run(['true'], chek=False)");
    project.write("p.py", "from helpers import ship\nlater = (ship() for _ in range(3))");
    let report = project.fails("check p.py --engine monty", "check_failed");
    assert_eq!(json!([report["findings"][0]["file"], report["findings"][0]["line"]]), json!(["helpers.py", 4]));
    assert_has(&report["findings"][1]["message"], "a generator expression that makes calls");
}
