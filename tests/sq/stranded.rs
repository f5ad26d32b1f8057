//! Healthy runs that must not be failed, blocked or taken from a person.

use crate::support::*;

const RUN: &str = "run p.py --harness ledger --no-wait";

fn with_program(body: &str) -> Project {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}{body}"));
    project
}

#[test]
fn a_pause_past_the_lease_costs_nothing_without_a_rival() {
    let project = with_program("append('a')\nappend('b')");
    let running = project.frozen_at("after-dispatch", &format!("{RUN} --lease 1"));
    std::thread::sleep(std::time::Duration::from_millis(1_300));
    running.thaw().ok();
    assert_eq!(project.effects(), ["a", "b"]);
}

#[test]
fn a_live_run_is_neither_resumed_nor_completed_by_others() {
    let project = with_program("append('a')");
    let running = project.frozen_at("after-dispatch", &format!("{RUN} --lease 600"));
    let id = project.latest_id();
    assert_has(&project.fails(&format!("work resume {id}"), "invalid_state")["error"], "running");
    project.fails(&format!("work complete {id} primary --worker program-{}", running.0.id()), "already_running");
    running.thaw().ok();
}

#[test]
fn a_hangup_lets_a_call_finish_and_no_worker_takes_the_run_from_its_person() {
    let project = Project::new();
    project.write("p.py", "import sq\nsq.run(['sh', '-c', 'echo a >> ../effects; until [ -e ../gate ]; do sleep 0.01; done'])\nwhile True:\n    pass");
    // The tests themselves may run under nohup.
    let mut command = project.program("python3");
    command.args(["-c", "import os, signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); os.execvp('sq', 'sq run p.py -A --json'.split())"]);
    let running = Running(command.spawn().unwrap());
    until(|| !project.effects().is_empty());
    running.signal(Signal::HUP);
    project.write("../gate", "");
    assert_eq!(running.finish().json()["error_code"], "interrupted");
    assert!(project.open_calls().is_empty());
    project.sq("work worker --once").ok();
    assert_eq!(project.events(&project.latest_id(), "task.claimed").len(), 1);
}

#[test]
fn only_attempts_that_got_nowhere_count() {
    let project = Project::new();
    project.write("p.py", "import sq\nfor n in range(5):\n    sq.run(['true'], replay_safe=True)");
    let id = project.create("--code p.py -A --max-attempts 2 --queue");
    for _ in 0..3 {
        assert!(project.crashes_at("before-dispatch:2", "work worker --once"));
        project.await_recovery();
    }
    project.sq("work worker --once").ok();
    assert_eq!(project.json(&format!("work status {id}"))["status"], "reviewing");
}

#[test]
fn editing_a_waiting_program_keeps_its_signals() {
    let project = with_program("[wait_for('first'), wait_for('second')]");
    project.fails(RUN, "waiting");
    for name in ["first", "second"] {
        project.json(&format!("work signal {} {name} --data '\"{name}\"'", project.latest_id()));
    }
    project.write("p.py", project.read("p.py") + "  # edited");
    assert_has(&project.fails(RUN, "effects_committed")["error"], "signals");
    assert_eq!(project.json(&format!("{RUN} --reuse"))["value"], json!(["first", "second"]));
}

#[test]
fn a_new_rule_can_be_waived_for_past_calls() {
    let project = with_program("append('a')\nwait_for('go')\nappend('b')");
    project.fails(RUN, "waiting");
    project.json(&format!("work signal {} go", project.latest_id()));
    project.write(".superqode/policy.yaml", "rules: [{tools: ledger/append, action: ask}]");
    project.paste(&project.fails(RUN, "policy_denied"), "--accept-drift");
    project.paste(&project.fails(RUN, "waiting"), "work allow");
    project.json(RUN);
    assert_eq!(project.effects(), ["a", "b"]);
}

#[test]
fn a_new_rule_can_be_waived_for_a_stored_result() {
    let project = with_program("append('a')\n7");
    let run = format!("{RUN} --id once");
    project.json(&run);
    project.write(".superqode/policy.yaml", "rules: [{tools: ledger/append, action: ask}]");
    project.paste(&project.fails(&run, "policy_denied"), "--accept-drift");
    assert_eq!(project.json(&run)["value"], 7);
    assert_eq!(project.events(&project.latest_id(), "task.drift_accepted").len(), 1);
    // The waiver was of those rules alone.
    project.write(".superqode/policy.yaml", "rules: [{tools: ledger/append, action: deny}]");
    project.fails(&run, "policy_denied");
    assert_eq!(project.effects(), ["a"]);
}

#[test]
fn a_waiver_covers_the_result_of_the_run_that_it_let_go_on() {
    let project = with_program("append('a')\nwait_for('go')\n7");
    project.fails(RUN, "waiting");
    project.json(&format!("work signal {} go", project.latest_id()));
    project.write(".superqode/policy.yaml", "rules: [{tools: ledger/append, action: ask}]");
    project.paste(&project.fails(RUN, "policy_denied"), "--accept-drift");
    assert!(project.crashes_at("before-print", RUN));
    assert_eq!(project.json(RUN)["value"], 7);
    assert_eq!(project.effects(), ["a"]);
}

#[test]
fn a_new_rule_covers_a_file_that_was_read_on_either_engine() {
    let rules = [
        "{tools: read, arguments: {path: prod.env}, action: deny}",
        "{phase: tool_result, arguments: {output: 'region*'}, action: deny}",
    ];
    for (engine, rule) in ENGINES.into_iter().flat_map(|engine| rules.map(|rule| (engine, rule))) {
        let project = with_program("seen = open('prod.env').read()\nappend('a')\nwait_for('go')\nprint(seen)");
        project.write("prod.env", "region=west");
        let run = format!("{RUN} {engine} --id once");
        project.fails(&run, "waiting");
        project.json("work signal last go");
        // First for the run that waits, and then for its stored result.
        for id in ["first", "second"] {
            project.write(".superqode/policy.yaml", format!("rules: [{{id: {id}, {}]", &rule[1..]));
            project.paste(&project.fails(&run, "policy_denied"), "--accept-drift");
            assert_has(&project.json(&run)["stdout"], "west");
        }
        assert_eq!(project.effects(), ["a"]);
    }
}

#[test]
fn a_read_that_a_person_allowed_stands_under_a_further_rule() {
    let project = with_program("print(open('README.md').read())");
    let ask = "{tools: read, arguments: {path: README.md}, action: ask}";
    project.write(".superqode/policy.yaml", format!("rules: [{ask}]"));
    let run = format!("{RUN} --engine cpython --id once");
    project.paste(&project.fails(&run, "waiting"), "work allow");
    project.json(&run);
    project.write(".superqode/policy.yaml", format!("rules: [{ask}, {{tools: write, action: deny}}]"));
    project.json(&run);
}

#[test]
fn a_worker_that_cannot_start_a_sandbox_hands_its_task_back_and_exits() {
    let project = Project::new();
    project.write("p.py", "1");
    project.shell(&format!("cp {SQ} ../sq-copy")).ok();
    let worker = Running(
        project.program(project.outside.join("sq-copy")).args(["work", "worker", "--poll", "0.05"]).spawn().unwrap(),
    );
    until(|| project.sq("work workers --json").out.contains("running"));
    project.shell("rm ../sq-copy").ok();
    let id = project.create("--code p.py --queue");
    assert_eq!(worker.finish().code, Some(1));
    assert_eq!(project.json(&format!("work status {id}"))["tasks"][0]["status"], "pending");
}

#[test]
fn an_id_does_not_hide_another_harness() {
    let project = with_program("append('a')\nwait_for('go')");
    project.fails(&format!("{RUN} --id x"), "waiting");
    project.write("other.yaml", "inherits: ledger");
    assert_has(
        &project.fails("run p.py --harness other.yaml --id x --no-wait", "effects_committed")["error"],
        "--harness",
    );
}

#[test]
fn a_run_does_not_overwrite_a_value_that_another_has_changed() {
    let project = with_program("n = load('n') or 0\nif input:\n    wait_for('go')\nstore('n', n + 1)");
    project.fails(&format!("{RUN} --scope s --input 1"), "waiting");
    let id = project.latest_id();
    assert_eq!(project.sq(&format!("{RUN} --scope s")).ok().err, "");
    project.json(&format!("work signal {id} go"));
    project.paste(&project.fails(&format!("{RUN} --scope s --input 1"), "drift"), "work fork");
    assert_eq!(project.value_of("load('n')", "--scope s"), 2);
}

#[test]
fn a_path_pattern_denies_what_it_seems_to_or_does_not_load() {
    let project = Project::new();
    for (pattern, file, said) in [
        ("/secrets/", "secrets/key", "PermissionError"),
        ("r\u{e9}sum\u{e9}.txt", "re\u{301}sume\u{301}.txt", "PermissionError"),
        ("*.env, secrets/", "a.env", "several patterns"),
        ("*.env ", "a.env", "space"),
        ("“*.env”", "a.env", "quotes"),
    ] {
        project.write(file, "secret");
        project.write(
            ".superqode/policy.yaml",
            json!({ "rules": [{ "tools": "read", "arguments": { "path": pattern } }] }).to_string(),
        );
        project.write("p.py", format!("tool_call('read', {})", json!({ "path": file })));
        assert_has(project.sq("run p.py").err, said);
    }
}
