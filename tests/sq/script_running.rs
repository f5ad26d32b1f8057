//! A script on CPython: which engine it gets, what binds it, and what it is told when it cannot run.

use crate::{
    script_recovery::{POST, posted, with_server},
    support::*,
};

#[test]
fn a_program_goes_to_cpython_unless_monty_is_known_to_run_it_rightly() {
    let project = Project::new();
    let cases = [
        ("import json\nprint(json.dumps(sorted([2, 1])))", "monty", "known to work"),
        ("import argparse", "cpython", "p.py:1 uses the module `argparse`"),
        ("x = 1\nclass A:\n    def __bool__(self):\n        return False", "cpython", "p.py:3 uses `__bool__`"),
        ("def f():\n    yield 1", "cpython", "`yield 1`"),
        ("import json\njson.dumps({1}, default=list)", "cpython", "json.dumps(default=)"),
    ];
    for (source, engine, reason) in cases {
        project.write("p.py", source);
        let checked = project.json("check p.py");
        assert_has(&checked["engine_reason"], reason);
        assert_eq!([&checked["engine"], &project.json("run p.py")["engine"]], [engine, engine], "{source}");
    }
    assert_has(&project.fails("run p.py --engine monty", "program_error")["error"], "Convert the values first");
}

#[test]
fn arguments_the_folder_streams_and_the_status_are_pythons() {
    let project = Project::new();
    let script = "import os, sys\nprint(sys.argv, __name__, os.path.basename(os.getcwd()), open('here').read(), input())\n\
        sys.stdout.flush()\nsys.stdout.buffer.write(b'bytes')\nprint('said', file=sys.stderr)\nsys.exit(7)";
    project.write("tools/p.py", script);
    project.write("tools/here", "file");
    let ran = project.shell("cd tools; echo typed | sq run p.py -- --json 'a b'");
    assert_eq!((ran.code, ran.out.as_str()), (Some(7), "['p.py', '--json', 'a b'] __main__ tools file typed\nbytes"));
    assert!(ran.err.starts_with("said\n"), "{ran:?}");
}

#[test]
fn all_that_the_manual_gives_a_program_works() {
    let project = Project::new().with_ledger(json!({}));
    let script = "import csv, sq\nappend('bare')\nawait sq.map(lambda n: sq.aio.call('ledger/append', line=str(n)), range(2))\n\
        store('key', input['n'])\n{'n': load('key'), 'said': sq.run(['echo', 'hi']).stdout, 'read': tool_call('read', {'path': 'README.md'})['success']}";
    let value =
        project.value_of(&format!("{APPEND}{script}"), "--harness ledger --allow-run=echo --input '{\"n\": 3}'");
    assert_eq!(value, json!({ "n": 3, "said": "hi\n", "read": true }));
    assert_eq!(project.effects().len(), 3);
}

#[test]
fn workers_schedules_and_worktrees_run_scripts() {
    let project = Project::new();
    project.write("p.py", "import sys\nwith open('made', 'a') as file:\n    print(*sys.argv[1:], file=file)");
    project.commit_all();
    project.sq("schedule add nightly p.py --every 1d --allow-write -- by schedule").ok();
    project.json("schedule run nightly");
    project.sq("work create goal --code p.py --allow-write --queue -- by worker").ok();
    project.json("work worker --once");
    assert_eq!(project.read("made"), "by schedule\nby worker\n");
    project.sq("run p.py --allow-write --isolation worktree -- apart").ok();
    assert_eq!(project.read("made"), "by schedule\nby worker\n");
    assert_has(project.sq("work diff last").ok().out, "+apart");
}

#[test]
fn grants_bind_a_script_and_name_their_flags() {
    let (mut project, server) = with_server();
    project.set("DRY_RUN", "1");
    project.write("../private", "text");
    let port = server.url.rsplit(':').next().unwrap();
    let cases = [
        ("open('out', 'w').close()".to_owned(), "--allow-write=out".to_owned()),
        ("open('../private').read()".into(), "--allow-read".into()),
        ("subprocess.run(['touch', '../ran'])".into(), "--allow-run=touch".into()),
        (format!("urllib.request.urlopen('{}', b'sent').status", server.url), format!("--allow-net=127.0.0.1:{port}")),
        ("os.getenv('DRY_RUN')".into(), "--allow-env=DRY_RUN".into()),
    ];
    for (line, flag) in &cases {
        project.write(
            "p.py",
            format!(
                "import os, subprocess, urllib.request\ntry:\n    {line}\nexcept BaseException:\n    print('caught')"
            ),
        );
        let blocked = project.fails("run p.py --fresh", "grant_needed");
        assert_has(&blocked["hint"], flag);
        assert_eq!(blocked["stdout"], "");
    }
    assert!(!project.repo.join("out").exists() && !project.outside.join("ran").exists() && server.seen().is_empty());
    let lines: Vec<_> = cases.iter().map(|(line, _)| line.as_str()).collect();
    let flags = format!(
        "--fresh --allow-read={} {}",
        project.outside.display(),
        cases.iter().filter(|(_, flag)| flag.contains('=')).map(|(_, flag)| format!("{flag} ")).collect::<String>()
    );
    assert_eq!(
        project.value_of(&format!("import csv, os, sq, subprocess, urllib.request\n{}", lines.join("\n")), &flags),
        "1"
    );
}

#[test]
fn what_would_go_round_the_journal_is_refused_before_it_happens() {
    let (project, server) = with_server();
    let port = server.url.rsplit(':').next().unwrap();
    let address = format!("('127.0.0.1', {port})");
    let routes = [
        "ctypes.CDLL(None).system(b'touch ran')".to_owned(),
        "os.posix_spawnp('touch', ['touch', 'ran'], os.environ)".into(),
        "os.fork()".into(),
        "ctypes.CDLL(None).mkdir(b'ran', 0o777)".into(),
        format!("socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {address})"),
        format!("_socket.socket().connect({address})"),
        format!("s = socket.create_connection({address}); s.send(b'*1\\r\\n'); s.recv(1)"),
        "socket.socket(socket.AF_UNIX).connect('own.socket')".into(),
    ];
    for route in routes {
        project.write("p.py", format!("import _socket, ctypes, os, socket\n{route}"));
        let refused = project.fails("run p.py -A --fresh", "policy_denied");
        assert_has(&refused["error"], "p.py:2 would");
        assert_has(&refused["hint"], "@sq.step");
    }
    server.settle();
    assert!(!project.repo.join("ran").exists() && server.seen().is_empty());
}

#[test]
fn policy_sees_a_scripts_requests() {
    let (project, server) = with_server();
    project.write(
        ".superqode/harnesses/h.json",
        json!({ "inherits": "program", "execution_policy": { "allow_network": false } }).to_string(),
    );
    project.write("p.py", format!("{POST}post('x')"));
    assert_has(&project.fails("run p.py -A --harness h", "program_error")["error"], "Permission denied");
    assert!(posted(&server).is_empty());
}

#[test]
fn a_script_that_cannot_run_is_told_why() {
    let project = Project::new();
    project.write("p.py", "import argparse\nimport no_such_package");
    let missing = project.fails("run p.py", "program_error");
    assert_has(&missing["hint"], "-m pip install");
    assert_has(&project.fails("check p.py", "check_failed")["findings"], "no module named `no_such_package`");
    assert_has(&project.fails("run p.py --python ./nowhere", "invalid_config")["error"], "there is no Python at");
    assert_has(project.shell(&format!("PATH=/nowhere {SQ} run p.py --fresh")).err, "python3");

    let old = "#!/bin/sh\nexec python3 -c 'import sys; sys.version_info = (3, 8); sys.version = \"3.8.1\"; exec(open(sys.argv[1]).read())' \"$@\"";
    project.write("old", old);
    project.shell("chmod +x old").ok();
    assert_has(
        &project.fails("run p.py --fresh --python ./old", "invalid_config")["error"],
        "Python 3.8.1, and sq needs 3.10",
    );
    project.write("deploy.sh", "#!/bin/bash\necho hi\n");
    assert_has(project.sq("run deploy.sh").err, "a script for a shell");
}
