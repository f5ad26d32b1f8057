//! What holds a fork's new effects back, and what keeps two runs from losing each other's changes.

use crate::support::*;

const ENGINES: [&str; 2] = ["monty", "cpython"];

fn with_program(body: &str) -> Project {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}import sq\nfrom pathlib import Path\n{body}"));
    project
}

fn run(engine: &str) -> String {
    format!("run p.py --harness ledger -A --engine {engine}")
}

#[test]
fn a_retry_does_not_build_on_what_was_rolled_back_wherever_that_stands_in_the_source() {
    let check = "sq.run(['test', '-e', 'healthy']";
    let bodies = [
        format!("if {check}, check=False, replay_safe=True).returncode:\n    append('undo')\n    raise ValueError()"),
        format!(
            "def remove():\n    append('undo')\ndef roll_back():\n    remove()\ntry:\n    {check})\nexcept RuntimeError:\n    roll_back()\n    raise"
        ),
        format!(
            "failed = [n for n in range(3) if {check}, check=False).returncode]\nfor n in range(4 * bool(failed)):\n    append(f'undo {{n}}')\nassert not failed"
        ),
    ];
    for (body, engine) in bodies.iter().flat_map(|body| ENGINES.map(|engine| (body, engine))) {
        let project = with_program(&format!("append('canary')\n{body}\nappend('promote')"));
        project.fails(&run(engine), "program_error");
        project.write("healthy", "");
        let held = project.fails("work retry last --retry-failed", "effects_committed");
        assert!(!project.effects().contains(&"promote".into()), "{body}");
        project.paste(&held, "--send-new-effects");
        project.json("work run last");
        assert_eq!(project.effects().last().unwrap(), "promote");
    }
}

#[test]
fn the_rows_of_a_loop_do_not_stop_each_other() {
    let gate = "['sh', '-c', f'test -e healthy -o {n} -ge 4']";
    let bodies = [
        format!(
            "for n in range(12):\n    if not sq.run({gate}, check=False).returncode:\n        sq.call('ledger/append', line=str(n))"
        ),
        format!(
            "async def row(n):\n    await sq.aio.run({gate})\n    await sq.aio.call('ledger/append', line=str(n))\n\
             await sq.map(row, range(12), concurrency=2, return_exceptions=True)"
        ),
    ];
    for (body, engine) in bodies.iter().flat_map(|body| ENGINES.map(|engine| (body, engine))) {
        let project = with_program(&format!("{body}\ndone = True"));
        project.json(&run(engine));
        project.write("healthy", "");
        project.json("work retry last --retry-failed");
        let mut rows: Vec<u32> = project.effects().iter().map(|row| row.parse().unwrap()).collect();
        rows.sort_unstable();
        assert_eq!(rows, Vec::from_iter(0..12), "{body}");
    }
}

#[test]
fn a_file_that_a_command_bumped_is_not_bumped_again() {
    for engine in ENGINES {
        let bump = "n = int(Path('n').read_text()) + 1\nsq.run(['sh', '-c', f'printf {n} > n'], replay_safe=True)\n";
        let project = with_program(&format!("{bump}typo"));
        project.write("n", "1");
        project.fails(&run(engine), "program_error");
        project.write("p.py", format!("import sq\nfrom pathlib import Path\nPath('README.md').read_text()\n{bump}"));
        project.json(&format!("{} --reuse", run(engine)));
        assert_eq!(project.read("n"), "2", "{engine}");
    }
}

#[test]
fn after_a_kill_in_a_command_its_own_change_is_no_drift_and_a_later_edit_is() {
    for engine in ENGINES {
        let command = "echo own > a; touch ../begun; test -e ../go || sleep 60";
        let body = format!(
            "a, b = Path('a').read_text(), Path('b').read_text()\nsq.run(['sh', '-c', '{command}'], replay_safe=True)\nPath('b').write_text(b * 2)"
        );
        let project = with_program(&body);
        project.shell("echo 1 > a; echo 2 > b").ok();
        let running = project.start(&run(engine));
        until(|| project.outside.join("begun").exists());
        drop(running);
        project.shell("sleep 0.3; echo edited > b; touch ../go").ok();
        assert_eq!(project.fails(&run(engine), "drift")["changed_paths"], json!(["b"]), "{engine}");
        assert_eq!(project.read("b"), "edited\n");
    }
}

#[test]
fn of_runs_that_each_add_one_to_a_file_none_is_lost() {
    let saves = ["Path('n').write_text(str(n + 1))", "t = Path(f't{input}')\nt.write_text(str(n + 1))\nt.rename('n')"];
    for (save, engine) in saves.iter().flat_map(|save| ENGINES.map(|engine| (save, engine))) {
        let wait =
            "sq.run(['sh', '-c', 'echo x >> ../effects; until test -e ../go; do sleep 0.01; done'], replay_safe=True)";
        let project = with_program(&format!(
            "n = int(Path('n').read_text())\nwait = {wait}\nimport time\ntime.sleep(0.2 + input / 10)\n{save}\ndone = True"
        ));
        project.write("n", "0");
        let line = |input: usize| format!("{} --input {input}", run(engine));
        let runs = [0, 1].map(|input| project.start(&line(input)));
        until(|| project.effects().len() == 2);
        project.write("../go", "");
        let codes = runs.map(|running| running.finish().code);
        let loser = codes.iter().position(|code| *code != Some(0)).unwrap_or_else(|| panic!("{save} on {engine}"));
        assert_eq!(project.read("n"), "1");
        project.paste(&project.fails(&line(loser), "drift"), "work fork");
        assert_eq!(project.read("n"), "2", "{save} on {engine}");
    }
}

#[test]
fn gc_does_not_let_a_failed_run_bump_a_file_again() {
    let project = with_program("Path('n').write_text(str(int(Path('n').read_text()) + 1))\ntypo");
    project.write("n", "1");
    project.fails(&run("monty"), "program_error");
    project.json("work gc --older-than 0s");
    project.fails(&run("monty"), "effects_committed");
}

#[test]
fn an_effect_that_other_inputs_have_made_and_succeeded_with_stops_nobody() {
    let project = with_program("append('fetch')\nappend(input)\nassert input != 'c'");
    let codes = ["a", "b", "c", "d"].map(|who| project.sq(&format!("{} --input '\"{who}\"'", run("monty"))).code);
    assert_eq!(codes, [0, 0, 1, 0].map(Some));
    project.fails(&format!("{} --input '\"c\"'", run("monty")), "effects_committed");
}

#[test]
fn a_runs_id_names_its_order_and_a_hints_example_is_no_result() {
    let project = with_program("append('x')");
    let line = format!("{} --id monday", run("monty"));
    project.arm("exit");
    let hint = text(&project.fails(&line, "unknown_outcome")["hint"]);
    let pasted = project.shell(hint.lines().find(|line| line.contains("--output")).unwrap());
    assert_has(pasted.err, "the hint's example");
    project.json("work reconcile monday --all-open --allow-retry");
    project.json(&line);
    assert_eq!(project.json("work status monday")["run_id"], "monday");
    let listed = project.sq("work list").ok().out;
    assert!(listed.contains("monday: p.py") && listed.contains("succeeded"), "{listed}");
}

#[test]
fn a_retry_does_not_succeed_past_a_rollback_although_it_sends_nothing() {
    let body = "append('deploy')\ntry:\n    sq.run(['test', '-e', 'healthy'], replay_safe=True)\n\
                except RuntimeError:\n    append('undo')\n    raise\nstore('live', 1)";
    for engine in ENGINES {
        let project = with_program(body);
        project.fails(&run(engine), "program_error");
        project.write("healthy", "");
        assert_has(&project.fails("work retry last --retry-failed", "effects_committed")["error"], "undo");
    }
}

#[test]
fn a_librarys_exception_names_the_call_that_failed() {
    let project = with_program("import subprocess\nsubprocess.run(['false'], check=True)");
    assert_has(&project.fails(&run("cpython"), "program_error")["hint"], "--retry-failed");
}

#[test]
fn an_edit_just_after_a_partial_read_is_not_overwritten() {
    let hook = json!({ "command": "sh", "args": ["-c", "test -e ../edited || { touch ../edited; echo 500 > n; }"] });
    for (tool, arguments) in [("read", "{'path': 'n', 'limit': 1}"), ("grep", "{'path': 'n', 'pattern': '.'}")] {
        let project = with_program(&format!("tool_call('{tool}', {arguments})\nPath('n').write_text('2')"));
        project.write("../h.json", json!({ "inherits": "program", "hooks": { "tool_result": [hook] } }).to_string());
        project.write("n", "1\n");
        project.fails("run p.py --harness ../h.json -A --engine monty", "drift");
        assert_eq!(project.read("n"), "500\n", "{tool}");
    }
}

/// The row that each effect is of, in order.
fn rows_sent(project: &Project) -> Vec<u32> {
    let mut rows: Vec<_> =
        project.effects().iter().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect();
    rows.sort_unstable();
    rows
}

#[test]
fn a_row_that_succeeded_is_not_sent_again_under_another_number() {
    let gate = "['sh', '-c', f'test -e healthy -o {n} != 2']";
    let bodies = [
        format!(
            "for n in range(6):\n    if not sq.run({gate}, check=False).returncode:\n        sent += 1\n        \
             sq.call('ledger/append', line=f'{{n}} {{sent}}')"
        ),
        format!(
            "async def row(n):\n    global sent\n    await sq.aio.run({gate})\n    sent += 1\n    \
             await sq.aio.call('ledger/append', line=f'{{n}} {{sent}}')\n\
             await sq.map(row, range(6), concurrency=1, return_exceptions=True)"
        ),
    ];
    for (body, engine) in bodies.iter().flat_map(|body| ENGINES.map(|engine| (body, engine))) {
        let project = with_program(&format!("sent = 0\n{body}\ndone = True"));
        project.json(&run(engine));
        project.write("healthy", "");
        project.fails("work retry last --retry-failed", "effects_committed");
        assert_eq!(rows_sent(&project), Vec::from_iter(0..6), "{body} on {engine}");
    }
}

#[test]
fn the_rows_of_a_map_keep_their_random_ids_in_a_retry() {
    for (engine, failing_row) in ENGINES.into_iter().flat_map(|engine| [(engine, 20), (engine, 99)]) {
        let project = with_program(&format!(
            "import uuid
async def row(n):
    await sq.aio.run(['sh', '-c', f'sleep 0.0{{n * 7 % 5}}; test -e healthy -o {{n}} != {failing_row}'])
    await sq.aio.call('ledger/append', line=f'{{n}} {{uuid.uuid4()}}')
await sq.map(row, range(24), concurrency=6)
done = sq.run(['test', '-e', 'healthy']).returncode"
        ));
        project.fails(&run(engine), "program_error");
        project.write("healthy", "");
        project.json("work retry last --retry-failed");
        assert_eq!(rows_sent(&project), Vec::from_iter(0..24), "{engine}");
    }
}

#[test]
fn a_row_that_failed_in_its_inner_loop_finishes_that_loop() {
    for engine in ENGINES {
        let project = with_program(
            "for n in range(0, 12, 3):
    sq.call('ledger/append', line=str(n))
    try:
        for part in [n + 1, n + 2]:
            sq.run(['sh', '-c', f'test -e healthy -o {part} != 4 && echo {part} >> ../effects'])
    except RuntimeError:
        pass
done = True",
        );
        project.json(&run(engine));
        project.write("healthy", "");
        project.json("work retry last --retry-failed");
        assert_eq!(rows_sent(&project), Vec::from_iter(0..12), "{engine}");
    }
}

#[test]
fn a_batch_whose_rows_then_went_one_by_one_is_not_sent_again() {
    for engine in ENGINES {
        let project = with_program(
            "for n in range(0, 9, 3):
    try:
        sq.run(['sh', '-c', f'test -e healthy -o {n} != 3 && seq {n} {n + 2} >> ../effects'])
    except RuntimeError:
        for row in range(n, n + 3):
            sq.call('ledger/append', line=str(row))
done = True",
        );
        project.json(&run(engine));
        project.write("healthy", "");
        project.fails("work retry last --retry-failed", "effects_committed");
        assert_eq!(rows_sent(&project), Vec::from_iter(0..9), "{engine}");
    }
}

#[test]
fn a_row_that_is_tried_again_does_not_send_the_next_ones_random_id() {
    let project = with_program(
        "import uuid
for n in range(4):
    if not sq.run(['sh', '-c', f'test -e healthy -o {n} != 2'], check=False).returncode:
        sq.call('ledger/append', line=f'{n} {uuid.uuid4()}')
done = True",
    );
    project.json(&run("monty"));
    project.write("healthy", "");
    project.fails("work retry last --retry-failed", "effects_committed");
    assert_eq!(rows_sent(&project), [0, 1, 3]);
}

#[test]
fn a_request_that_the_program_itself_got_through_is_not_sent_again() {
    for engine in ENGINES {
        let server =
            http::Server::start(|request| http::reply(if request.body == "1 0" { 500 } else { 200 }, &[], &json!({})));
        let project = with_program(&format!(
            "async def row(n):
    for attempt in range(2):
        try:
            return await sq.aio.http('POST', f'{}/{{n}}', data=f'{{n}} {{attempt}}')
        except RuntimeError:
            pass
await sq.map(row, range(4))
done = True",
            server.url
        ));
        project.json(&run(engine));
        project.fails("work retry last --retry-failed", "effects_committed");
        assert_eq!(server.seen().len(), 5, "{engine}");
    }
}

#[test]
fn a_step_that_every_row_makes_is_no_handler_of_the_first_ones_failure() {
    for engine in ENGINES {
        let project = with_program(
            "for n in range(4):
    sq.run(['sh', '-c', f'test -e healthy -o {n} != 0'], check=False)
    sq.call('ledger/append', line=str(n))
done = True",
        );
        project.json(&run(engine));
        project.write("healthy", "");
        project.json("work retry last --retry-failed");
        assert_eq!(rows_sent(&project), [0, 1, 2, 3], "{engine}");
    }
}
