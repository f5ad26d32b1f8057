//! A script on CPython that is stopped, and goes on: what it sees again, and what it leaves alone.

use crate::support::{http::*, *};

/// Gives scripts `post(text)`, an effect on the server in `$API`.
pub const POST: &str = "import os, urllib.request\ndef post(text):\n    return urllib.request.urlopen(os.environ['API'], str(text).encode()).read()\n";
const PAUSE: &str = "import sq\nsq.approve('Go on?')\n";

pub fn with_server() -> (Project, Server) {
    let server = Server::start(|request| reply(200, &[], &json!(request.body)));
    let mut project = Project::new();
    project.set("API", &server.url);
    (project, server)
}

pub fn posted(server: &Server) -> Vec<String> {
    server.seen().into_iter().map(|request| request.body).collect()
}

/// Runs `p.py` until it asks, and answers.
fn run_to_pause(project: &Project) -> Value {
    let waiting = project.fails("run p.py -A", "waiting");
    project.json("work allow last");
    waiting
}

/// Says of each open request what the server's log does.
fn reconcile(project: &Project, server: &Server) {
    server.settle();
    let Some(order) = items(&project.json("work list")).first().map(|order| text(&order["work_order_id"])) else {
        return;
    };
    project.await_recovery();
    for call in project.open_calls() {
        let body = text(&call["arguments"]["data"]);
        let outcome =
            if posted(server).contains(&body) { format!("--output '\"{body}\"'") } else { "--allow-retry".into() };
        project.json(&format!(
            "work reconcile {order} primary {} {outcome} --actor test --reason log",
            text(&call["invocation_id"])
        ));
    }
}

#[test]
fn a_replay_sees_the_same_clock_entropy_input_variables_and_files() {
    let mut project = Project::new();
    let script = "import datetime, glob, os, random, secrets, sys, tempfile, time, uuid\nfrom concurrent.futures import ThreadPoolExecutor\n\
        draw = lambda _: (uuid.uuid4(), random.random(), time.time())\n\
        print(list(ThreadPoolExecutor(4).map(draw, range(8))), secrets.token_hex(), {'a', 'b', 'c', 'd'}, tempfile.mktemp())\n\
        print(datetime.datetime.now(), time.monotonic(), time.strftime('%s'), sys.stdin.read(), os.environ['STAGE'])\n\
        print(open('README.md').read(), glob.glob('*.md'), os.path.exists('late.md'), os.stat('README.md').st_mtime)\n";
    project.write("p.py", format!("{script}{PAUSE}done = True"));
    project.set("STAGE", "first");
    let first = project.shell("echo typed | sq run p.py -A --json || true").json();
    assert_has(&first["stdout"], "typed\\n first");
    project.json("work allow last");
    project.set("STAGE", "second");
    project.write("late.md", "");
    assert_eq!(project.json("run p.py -A")["stdout"], first["stdout"]);
}

#[test]
fn files_come_out_right_after_a_kill_at_any_commit() {
    let script = "import shutil, sqlite3\nfrom pathlib import Path\ndb = sqlite3.connect('n.db')\ndb.execute('CREATE TABLE t (n)')\n\
        with open('README.md', 'a') as log, open('out', 'w') as out:\n    for n in range(2):\n        \
        post(n)\n        print(n, file=log, flush=True)\n        print(n, file=out, flush=True)\n        db.execute('INSERT INTO t VALUES (1)')\n        db.commit()\n        \
        Path('tmp').write_text(Path('count').read_text() + '+')\n        shutil.move('tmp', 'count')\n\
        print(db.execute('SELECT count(*) FROM t').fetchone())";
    let survives = |point: &str| {
        let (project, server) = with_server();
        project.write("p.py", format!("{POST}{script}"));
        project.write("count", "0");
        let was_killed = project.crashes_at(point, "run p.py -A --id a");
        reconcile(&project, &server);
        assert_eq!(project.json("run p.py -A --id a")["stdout"], "(2,)\n", "{point}");
        assert_eq!(
            ["README.md", "out", "count"].map(|file| project.read(file)),
            ["# demo\nhello\n0\n1\n", "0\n1\n", "0++"],
            "{point}"
        );
        assert_eq!(posted(&server), ["0", "1"], "{point}");
        was_killed
    };
    for side in ["before", "after"] {
        let kills = (1..).take_while(|commit| survives(&format!("{side}-commit:{commit}"))).count();
        assert!(kills >= 10, "{kills}");
    }
}

#[test]
fn modules_that_python_loads_as_it_starts_lead_to_the_journal_too() {
    let mut project = Project::new();
    project.write(
        "../site/sitecustomize.py",
        "import pathlib, random, shutil, tempfile\nfrom os import remove\nfrom time import time",
    );
    project.set("PYTHONPATH", &format!("{}/site", project.outside.display()));
    project.write("old/in/file", "");
    project.write("stale", "");
    let script = "import pathlib, secrets, shutil, sitecustomize, tempfile\nshutil.rmtree('old')\nsitecustomize.remove('stale')\n\
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(dir=folder) as file:\n    \
        pathlib.Path(folder, 'x').write_text('x')\nnow = f'{sitecustomize.time()} {secrets.token_hex()}'\n";
    project.write("p.py", format!("{script}print(now)\n{PAUSE}str(now)"));
    run_to_pause(&project);
    let printed = project.sq("work logs last").ok().out;
    assert_has(printed, &text(&project.json("run p.py -A")["value"]));
    project.shell("test ! -e old && test ! -e stale").ok();
}

#[test]
fn a_fork_keeps_what_the_failed_run_wrote_to_its_log() {
    let (project, _server) = with_server();
    project.write("job.log", "yesterday\n");
    let script = |ending: &str| {
        let begin = "import logging\nlogging.basicConfig(filename='job.log', format='%(message)s')\npost(1)\n";
        project.write("p.py", format!("{POST}{begin}{ending}"));
    };
    script("logging.error('the cause')\nraise ValueError");
    project.fails("run p.py -A", "program_error");
    script("logging.error('done')");
    project.json("run p.py -A --reuse");
    assert_eq!(project.read("job.log"), "yesterday\ndone\n");
    assert_eq!(project.shell("cat .superqode/cache/set-aside/*/job.log").ok().out, "the cause\n");
}

#[test]
fn a_file_that_is_open_while_its_folder_moves_gets_all_its_writes() {
    let script = "import csv\nos.mkdir('out/in')\nnew, log = open('out/in/new', 'w'), open('out/log', 'a')\n\
        def say(word):\n    for file in (new, log):\n        print(word, file=file, flush=True)\n    post(word)\n\
        say('a')\nseen = open('out/in/new').read()\nos.rename('out', 'final')\nos.mkdir('out')\nsay('b')\nsay('c')\n\
        new.close()\nseen + open('final/in/new').read()";
    let survives = |point: &str| {
        let (project, server) = with_server();
        project.write("p.py", format!("{POST}{script}"));
        project.write("out/log", "old\n");
        let was_killed = project.crashes_at(point, "run p.py -A --id a");
        reconcile(&project, &server);
        project.crashes_at("after-dispatch", "run p.py -A --id a");
        reconcile(&project, &server);
        assert_eq!(project.json("run p.py -A --id a")["value"], "a\na\nb\nc\n", "{point}");
        assert_eq!(project.read("final/log"), "old\na\nb\nc\n", "{point}");
        assert_eq!(posted(&server), ["a", "b", "c"], "{point}");
        assert_eq!(project.shell("ls out").ok().out, "", "{point}");
        was_killed
    };
    let kills = (1..).take_while(|commit| survives(&format!("after-commit:{commit}"))).count();
    assert!(kills >= 8, "{kills}");
}

#[test]
fn a_replay_does_not_see_the_scripts_own_later_change_to_a_credential() {
    for change in
        ["open('.env', 'a').write('B=2')", "open('t', 'w').close()\nos.replace('t', '.env')", "os.remove('.env')"]
    {
        let project = Project::new();
        project.write(".env", "A=first-value");
        project.write("other.key", "old");
        let reads = "import csv, os\nopen('.env').read()\nseen = open('.env').read() + open('other.key').read()";
        project.write("p.py", format!("{reads}\n{change}\n{PAUSE}seen == 'A=first-valuerotated'"));
        run_to_pause(&project);
        project.write("other.key", "rotated");
        assert_eq!(project.json("run p.py -A")["value"], true, "{change}");
    }
}

#[test]
fn a_command_has_the_scripts_umask() {
    let project = Project::new();
    let script =
        "import os, subprocess\nos.umask(0o077)\nos.system('touch dump')\nsubprocess.run(['touch', 'open'], umask=0)";
    project.write("p.py", format!("{script}\n[oct(os.stat(name).st_mode)[-3:] for name in ('dump', 'open')]"));
    assert_eq!(project.json("run p.py -A")["value"], json!(["600", "666"]));
}

#[test]
fn a_command_has_the_scripts_niceness_and_limits() {
    let project = Project::new();
    let script = "import os, resource, subprocess\nos.nice(19)\nresource.setrlimit(resource.RLIMIT_NOFILE, (70, 80))\n\
                  subprocess.check_output('nice; ulimit -Sn; ulimit -Hn', shell=True, text=True).split()";
    assert_eq!(project.value_of(script, "-A"), json!(["19", "70", "80"]));
}

#[test]
fn exec_is_refused_with_what_to_write_instead() {
    let project = Project::new();
    project.write("p.py", "import os\nos.execvp('touch', ['touch', 'made'])");
    assert_has(&project.fails("run p.py -A", "policy_denied")["hint"], "subprocess.call");
}

#[test]
fn an_edit_that_was_made_after_the_stop_is_never_overwritten() {
    let project = Project::new();
    let open_at_the_stop = "import csv\nout = open('out', 'w')\nout.write('ours')\nout.flush()\n";
    project.write("p.py", format!("open('closed', 'w').write('ours')\n{open_at_the_stop}{PAUSE}out.write(' too')"));
    run_to_pause(&project);
    std::thread::sleep(std::time::Duration::from_millis(20));
    project.write("closed", "theirs");
    project.write("out", "theirs");
    let blocked = project.fails("run p.py -A", "drift");
    assert_eq!([project.read("closed"), project.read("out")], ["theirs", "theirs"]);
    project.paste(&blocked, "--accept-drift");
    project.json("run p.py -A");
    assert_eq!([project.read("closed"), project.read("out")], ["theirs", "ours too"]);
    assert_eq!(project.shell("cat .superqode/cache/set-aside/*/out").ok().out, "theirs");
}

#[test]
fn what_others_append_meanwhile_stays() {
    let project = Project::new();
    project.write(
        "p.py",
        format!("import csv\nlog = open('log', 'a', 1)\nlog.write('one\\n')\n{PAUSE}log.write('two\\n')"),
    );
    run_to_pause(&project);
    project.shell("echo theirs >> log").ok();
    project.json("run p.py -A");
    assert_eq!(project.read("log"), "one\ntheirs\ntwo\n");
}

#[test]
fn a_replay_that_departs_shows_both_calls_and_a_person_says_whether_they_are_the_same() {
    for (answer, sendings) in [("--accept-drift", 2), ("--send-new-effects", 3)] {
        let (project, server) = with_server();
        project.write("p.py", format!("{POST}post(f'pid {{os.getpid()}}')\n{PAUSE}post('last')"));
        run_to_pause(&project);
        let blocked = project.fails("run p.py -A", "drift");
        assert_has(&blocked["error"], "before  line 3  sq.http");
        assert_has(&blocked["error"], &posted(&server)[0]);
        assert_has(&blocked["error"], "now     line 3  sq.http");
        assert_eq!(posted(&server).len(), 1);
        project.paste(&blocked, answer);
        project.json("run p.py -A");
        assert_eq!(posted(&server).len(), sendings, "{answer}");
    }
}

#[test]
fn a_module_in_the_repository_is_the_runs_code_and_another_that_changes_is_drift() {
    let mut project = Project::new();
    project.set("PYTHONPATH", &format!("{}/lib:{}/vendor", project.repo.display(), project.outside.display()));
    project.write("lib/own.py", "import csv\nWORD = 'own'");
    project.write("../vendor/foreign.py", "WORD = 'old'");
    project.write("p.py", format!("import foreign, own\n{PAUSE}print(own.WORD, foreign.WORD)"));
    run_to_pause(&project);
    project.write("lib/own.py", "import csv\nWORD = 'edited'");
    project.fails("run p.py -A", "effects_committed");
    project.write("lib/own.py", "import csv\nWORD = 'own'");
    project.write("../vendor/foreign.py", "WORD = 'newer'");
    let blocked = project.fails("run p.py -A", "drift");
    assert_has(&blocked["error"], "foreign has changed");
    project.paste(&blocked, "--accept-drift");
    assert_eq!(project.json("run p.py -A")["stdout"], "own newer\n");
}

#[test]
fn a_fork_reuses_effects_whichever_engine_made_them() {
    let (project, server) = with_server();
    let url = &server.url;
    let on_monty =
        format!("import sq\nrow = load('row') or 0\nsq.http('POST', '{url}', data=str(row))\nstore('row', row + 1)\n");
    project.write("p.py", &on_monty);
    assert_eq!(project.json("run p.py -A --scope s")["engine"], "monty");
    project.write("p.py", format!("{on_monty}{POST}post('one')\ntypo"));
    assert_eq!(project.fails("work fork last --code p.py", "program_error")["engine"], "cpython");
    project.write("p.py", format!("{on_monty}{POST}post('one')\nreply = post('two')"));
    project.json("work fork last --code p.py");
    assert_eq!(posted(&server), ["0", "one", "two"]);
}

#[test]
fn a_corrected_script_builds_on_the_files_as_its_parent_found_them() {
    let (project, server) = with_server();
    let script = |step, end| {
        let bump = format!(
            "count = int(open('count').read()) + {step}\nwith open('count', 'w') as file:\n    print(count, file=file)\n"
        );
        project.write(
            "p.py",
            format!("{POST}{bump}post('once')\nwith open('log', 'a') as log:\n    print('line', file=log)\n{end}"),
        );
    };
    project.write("count", "5");
    script(1, "typo");
    project.fails("run p.py -A", "program_error");
    script(10, "pass");
    project.fails("run p.py -A", "effects_committed");
    project.json("run p.py -A --reuse");
    assert_eq!([project.read("count"), project.read("log")], ["15\n", "line\n"]);
    assert_eq!(posted(&server), ["once"]);
}

#[test]
fn a_step_is_one_call_whose_value_exception_and_prints_are_replayed() {
    let project = Project::new();
    let script = "import os, sq\nclass Odd(Exception): pass\n@sq.step\ndef work(n):\n    os.system(f'echo {n} >> ../effects')\n    print('in', n)\n    \
        if n % 2:\n        raise Odd(n)\n    return {n}\nfor n in range(2):\n    try:\n        print(work(n))\n    except Odd as odd:\n        print(repr(odd))\n";
    project.write("p.py", format!("{script}{PAUSE}done = True"));
    assert_eq!(run_to_pause(&project)["stdout"], "in 0\n{0}\nin 1\nOdd(1)\n");
    assert_eq!(project.json("run p.py -A")["stdout"], "in 0\n{0}\nin 1\nOdd(1)\n");
    assert_eq!(project.effects(), ["0", "1"]);
}

#[test]
fn a_step_or_a_command_that_was_cut_short_waits_unless_it_is_declared_safe() {
    let body = "os.system('echo x >> ../effects; [ -e ../go ] || sleep 60')";
    let cases = [
        (format!("@sq.step\ndef work():\n    {body}\nwork()"), "", false),
        (format!("@sq.step(replay_safe=True)\ndef work():\n    {body}\nwork()"), "", true),
        (body.to_owned(), "", false),
        (body.to_owned(), "--replay-safe 'echo x'", false),
        (body.replace("os.system(", "subprocess.run(['sh', '-c', ").replace("')", "'])"), "--replay-safe sh", true),
    ];
    for (script, flags, is_safe) in cases {
        let project = Project::new();
        project.write("p.py", format!("import os, sq, subprocess\n{script}"));
        let command = format!("run p.py -A {flags}");
        let running = project.start(&command);
        until(|| project.effects().len() == 1);
        drop(running);
        project.await_recovery();
        project.write("../go", "");
        assert_eq!(
            project.sq(&format!("{command} --json")).json()["error_code"] == "unknown_outcome",
            !is_safe,
            "{script}"
        );
        assert_eq!(project.effects().len(), 1 + usize::from(is_safe), "{script}");
    }
}

#[test]
fn a_long_sleep_holds_no_process() {
    let project = Project::new();
    project.write("p.py", "import csv, time\ntime.sleep(3600)");
    let id = project.create("--code p.py --queue");
    project.json("work worker --once");
    assert_eq!(project.json(&format!("work status {id}"))["status"], "waiting");
}

/// Stops the script at `pause()`, lets it go on, and gives what it printed.
fn printed_around_a_pause(project: &Project, script: &str) -> String {
    let pause = "import os, sq, sqlite3, subprocess, sys, time\npause = lambda: sq.approve('Go on?')\n";
    project.write("p.py", format!("{POST}{pause}{script}\ndone = True"));
    run_to_pause(project);
    text(&project.json("run p.py -A")["stdout"])
}

#[test]
fn what_a_command_or_a_step_wrote_to_an_open_file_is_there_after_a_stop() {
    let insert = "import sqlite3; db = sqlite3.connect('a.db'); db.execute('INSERT INTO t VALUES (2)'); db.commit()";
    let cases = [
        ("import tempfile\nwith tempfile.NamedTemporaryFile() as t:\n    os.system(f'echo dump > {t.name}')\n    pause()\n    os.system(f'cat {t.name}')".into(), "dump\n"),
        ("with open('f', 'w') as f:\n    print('own', file=f, flush=True)\n    os.system('echo shell >> f')\n    pause()\nprint(open('f').read(), end='')".into(), "own\nshell\n"),
        ("with open('f', 'w') as f:\n    subprocess.run(['echo', 'one'], stdout=f)\n    pause()\n    f.write('two')\nprint(open('f').read())".into(), "one\ntwo\n"),
        ("with open('f', 'w') as f:\n    f.write('a')\n    sq.step(lambda: f.write('b'))()\n    pause()\n    f.write('c')\nprint(open('f').read())".into(), "abc\n"),
        (format!("db = sqlite3.connect('a.db', isolation_level=None)\ndb.execute('PRAGMA journal_mode=wal')\ndb.execute('CREATE TABLE t (n)')\n\
            subprocess.run([sys.executable, '-c', \"{insert}\"])\npause()\nprint(db.execute('SELECT * FROM t').fetchall())"), "[(2,)]\n"),
        ("import shutil\nshutil.copy2('README.md', 'b')\nos.remove('README.md')\nos.system('true')\npause()\nprint(len(open('b').read()))".into(), "13\n"),
    ];
    for (script, printed) in cases {
        assert_eq!(printed_around_a_pause(&Project::new(), &script), printed, "{script}");
    }
}

#[test]
fn timeouts_and_a_databases_clock_go_as_they_went() {
    let slow = "subprocess.run(['sleep', '0.3'])";
    let scripts = [
        format!("from concurrent import futures\nf = futures.ThreadPoolExecutor().submit(lambda: {slow})\n\
            try:\n    f.result(0.05)\nexcept futures.TimeoutError:\n    post(len(futures.wait([f], 0.01).done))\nf.result()"),
        "p = subprocess.Popen(['sleep', '0.2'])\nlooks = 0\nwhile p.poll() is None:\n    looks += 1\n    time.sleep(0.02)\npost(looks)".into(),
        format!("import threading\nstop = threading.Event()\ndef beat():\n    while not stop.wait(0.1):\n        post('beat')\n\
            t = threading.Thread(target=beat)\nt.start()\n{slow}\nstop.set()\nt.join()"),
        format!("import asyncio\nasync def main():\n    task = asyncio.create_task(asyncio.to_thread(lambda: {slow}))\n    \
            post(len((await asyncio.wait([task], timeout=0.05))[0]))\n    await task\nasyncio.run(main())"),
        "db = sqlite3.connect('a.db')\ndb.execute(\"CREATE TABLE t (at DEFAULT (strftime('%f', 'now')), day DEFAULT CURRENT_TIMESTAMP)\")\n\
            db.execute('INSERT INTO t DEFAULT VALUES')\npost(db.execute(\"SELECT *, random(), date('2026-01-31', '+1 day') FROM t\").fetchall())".into(),
    ];
    for script in scripts {
        let (project, server) = with_server();
        printed_around_a_pause(&project, &format!("{script}\npause()\npost('last')"));
        let posted = posted(&server);
        assert!(posted.len() > 1 && posted.ends_with(&["last".into()]), "{script}");
    }
}

#[test]
fn a_credential_from_an_env_file_is_not_stored() {
    let (project, server) = with_server();
    project.write(".env", "API_TOKEN=dummy-0123456789\n");
    let script = "token = open('.env').read().strip().split('=')[1]\nassert token in post(token).decode()\npause()";
    printed_around_a_pause(&project, script);
    assert_eq!(posted(&server), ["dummy-0123456789"]);
    assert_eq!(project.shell("sq work invocations last --json | grep -rl dummy-0123 - .superqode || true").out, "");
}
