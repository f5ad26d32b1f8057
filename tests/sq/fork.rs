use crate::support::*;

const THREE: &str = "for line in ['a', 'b', 'a']:\n    append(line)\n";

fn failed_after(body: &str) -> (Project, String) {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}{body}typo"));
    let id = text(&project.fails("run p.py --harness ledger", "program_error")["work_order_id"]);
    (project, id)
}

#[test]
fn a_fork_finishes_a_fixed_program_and_repeats_no_effect() {
    let (project, id) = failed_after(THREE);
    project.write("p.py", format!("{APPEND}tool_call('read', {{'path': 'README.md'}})\n{THREE}'done'"));
    let rehearsal = project.json(&format!("work fork {id} --code p.py --dry-run"));
    assert_eq!((&rehearsal["would_run"]["tool"], items(&rehearsal["recorded_effects"]).len()), (&json!("read"), 3));
    assert_eq!(project.latest_id(), id);
    let result = project.json(&format!("work fork {id} --code p.py"));
    assert_eq!(
        json!([result["value"], result["usage"]["tool_calls"], project.effects()]),
        json!(["done", 1, ["a", "b", "a"]])
    );
    assert_eq!(project.latest()["forked_from"], id);
    let trace = project.json(&format!("work trace {}", project.latest_id()));
    assert_eq!(
        json!([column(&trace["calls"], "origin"), column(&trace["calls"], "line")]),
        json!([["live", "reused", "reused", "reused"], [3, 2, 2, 2]])
    );
}

#[test]
fn effects_are_inherited_along_the_whole_lineage() {
    let (project, first) = failed_after(THREE);
    project.write("p.py", format!("{APPEND}append('b')\nappend('c')\ntypo"));
    project.fails(&format!("work fork {first} --code p.py --send-new-effects"), "program_error");
    project.write("p.py", format!("{APPEND}append('c')\n{THREE}append('d')\ntypo"));
    project.fails(&format!("work fork {first} --code p.py"), "program_error");
    project.write("p.py", format!("{APPEND}append('d')\nappend('c')\n{THREE}append('a')"));
    assert!(project.crashes_at("after-commit:1", "run p.py --harness ledger --reuse"));
    project.json("run p.py --harness ledger");
    assert_eq!(project.effects(), ["a", "b", "a", "c", "d", "a"]);
}

#[test]
fn reads_follow_the_workspace_and_chance_follows_the_record() {
    let body = "import random, time\nsaid = tool_call('read', {'path': 'README.md'})['output']\nappend(str([random.random(), time.time()]))\n";
    let (project, id) = failed_after(body);
    project.write("p.py", format!("{APPEND}{body}said"));
    assert_eq!(items(&project.json(&format!("work fork {id} --code p.py --dry-run"))["reused"]).len(), 2);
    project.write("README.md", "new");
    assert_eq!(
        (project.json(&format!("work fork {id} --code p.py"))["value"].take(), project.effects().len()),
        (json!("new"), 1)
    );
}

#[test]
fn calls_from_n_on_run_afresh() {
    let (project, id) = failed_after(THREE);
    project.write("p.py", format!("{APPEND}{THREE}"));
    project.json(&format!("work fork {id} --code p.py --from-call 2"));
    assert_eq!(project.effects(), ["a", "b", "a", "b", "a"]);
}

#[test]
fn a_fork_carries_the_rest_of_a_graph() {
    let project = Project::new();
    project.write("one.py", "store('k', 10)\n1");
    project.write("two.py", "typo");
    project.write("three.py", "results['two'] + 1");
    let id = project.create("--code one.py --task-id one");
    project.json(&format!("work add-task {id} g --task-id two --code two.py --depends-on one"));
    project.json(&format!("work add-task {id} g --task-id three --code three.py --depends-on two"));
    project.json(&format!("work queue {id}"));
    project.fails(&format!("work run {id}"), "program_error");
    project.write("two.py", "results['one'] + load('k')");
    let fork = text(&project.json(&format!("work fork {id} --code two.py"))["work_order_id"]);
    assert_eq!(project.json(&format!("work run {fork}"))["executions"][0]["value"], 12);
}

#[test]
fn the_trace_page_escapes_all_text() {
    let (project, id) = failed_after("append('<script>alert(1)</script>')\n");
    project.json(&format!("work trace {id} --html ../trace.html"));
    let page = project.read("../trace.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("src="));
    assert_has(page, "Attempt 1 begins");
}

#[test]
fn the_same_command_continues_a_fork_which_keeps_unread_signals() {
    let (project, id) = failed_after("append('a')\n");
    project.write("p.py", format!("{APPEND}append('a')\nappend(wait_for('go'))"));
    let fork = format!("work fork {id} --code p.py --from-call 1 --no-wait");
    let waiting = [(); 2].map(|()| text(&project.fails(&fork, "waiting")["work_order_id"]));
    assert_eq!(waiting[0], waiting[1]);
    project.json(&format!("work signal {} go --data '\"b\"'", waiting[0]));
    project.write("p.py", project.read("p.py").replace("'tool': 'append'", "'tool': 'append', 'kind': 'tool'"));
    project.json(&format!("work fork {} --code p.py --no-wait", waiting[0]));
    assert_eq!(project.effects(), ["a", "a", "b"]);
}

#[test]
fn a_second_fork_keeps_the_first_ones_clock_and_signals() {
    let (project, id) = failed_after("");
    let (body, fork) =
        ("import time\nappend(str([wait_for('go'), time.time()]))\n", format!("work fork {id} --code p.py --no-wait"));
    project.write("p.py", format!("{APPEND}{body}typo"));
    project.paste(&project.fails(&fork, "waiting"), "sq work signal");
    project.fails(&fork, "program_error");
    project.write("p.py", format!("{APPEND}{body}"));
    project.json(&fork);
    assert_eq!(project.effects().len(), 1);
}

#[test]
fn a_failed_read_is_tried_again_only_if_the_parent_ended_on_it() {
    let project = Project::new().with_ledger(json!({}));
    project.write(".gitignore", "*.txt");
    project.write("n.txt", "1");
    let body = "def read(path):\n    return tool_call('read', {'path': path})['output']\n\
                try:\n    read('optional.txt')\nexcept FileNotFoundError:\n    append(read('n.txt'))\nread('needed.txt')";
    project.write("p.py", format!("{APPEND}{body}"));
    project.fails("run p.py --harness ledger --drift all", "program_error");
    project.write("n.txt", "2");
    project.write("needed.txt", "here");
    assert_eq!(
        json!([project.json("run p.py --harness ledger --reuse")["value"], project.effects()]),
        json!(["here", ["1"]])
    );
}

#[test]
fn gc_keeps_a_parent_for_as_long_as_its_fork() {
    let (project, id) = failed_after("append('a')\n");
    project.write("p.py", format!("{APPEND}append('a')\nappend('b')"));
    project.arm("exit");
    let blocked = project.fails(&format!("work fork {id} --code p.py"), "unknown_outcome");
    project.json("work gc --older-than 0s");
    project.fails("run p.py --harness ledger", "unknown_outcome");
    project.paste(&blocked, "--output");
    project.json("run p.py --harness ledger");
    project.json("work gc --older-than 0s");
    assert_eq!(json!([project.json("work list"), project.effects()]), json!([[], ["a", "b"]]));
}

#[test]
fn a_models_task_is_not_started_over_by_a_second_fork() {
    let mut project = Project::new();
    let _model = model::attach(&mut project, |_, said| match said {
        [] => model::calls(&[("bash", json!({ "command": "echo deploy >> deployed" }))]),
        _ => model::says("done"),
    });
    project.write("../one.py", "typo");
    let id = project.create("--code ../one.py --task-id one");
    project.json(&format!("work add-task {id} g --task-id two --harness pipy --depends-on one"));
    project.json(&format!("work queue {id}"));
    project.fails(&format!("work run {id} --isolation none"), "program_error");
    project.write("../one.py", "1");
    let fork = text(&project.json(&format!("work fork {id} --code ../one.py"))["work_order_id"]);
    project.json(&format!("work run {fork} --isolation none"));
    project.write("../one.py", "2");
    project.fails(&format!("work fork {id} --code ../one.py"), "effects_committed");
    assert_eq!(project.read("deployed"), "deploy\n");
}

#[test]
fn a_file_that_was_missing_at_the_end_is_looked_for_again() {
    for again in ["work fork last", "work retry last", "run p.py --allow-write --reuse"] {
        let project = Project::new();
        project.write("p.py", "open('log', 'a').write('began\\n')\nopen('rows.txt').read()");
        project.fails("run p.py --allow-write", "program_error");
        project.write("rows.txt", "1\n");
        project.json(again);
        assert_eq!(project.read("log"), "began\n", "{again}");
    }
}

#[test]
fn a_retry_is_refused_if_a_later_run_has_moved_its_bookmark() {
    let project = Project::new();
    let ship = "sq.run(['sh', '-c', 'test -e ../up && echo $0 >> ../effects', str(n)])";
    project.write(
        "p.py",
        format!("import sq\nfor n in range(load('next') or 0, input):\n    {ship}\n    store('next', n + 1)"),
    );
    let [first, second] =
        [2, 4].map(|end| project.create(&format!("--code p.py --input {end} --scope s --allow-run=sh --queue")));
    project.fails(&format!("work run {first}"), "program_error");
    project.write("../up", "");
    project.json(&format!("work run {second}"));
    assert_has(&project.fails(&format!("work retry {first} --retry-failed"), "drift")["error"], "`next`");
    assert_eq!(project.effects(), ["0", "1", "2", "3"]);
    assert_eq!(project.value_of("load('next')", "--scope s"), 4);
}

#[test]
fn a_retry_reads_again_a_file_whose_drift_was_accepted() {
    let project = Project::new();
    project.write("n.txt", "bad");
    project.write("p.py", "text = open('n.txt').read()\nwait_for('go')\nint(text)");
    project.fails("run p.py --no-wait", "waiting");
    project.write("n.txt", "7");
    project.json("work signal last go");
    assert_has(&project.fails("run p.py", "drift")["hint"], "work fork");
    project.json("work resume last --accept-drift --reason mended");
    project.fails("run p.py", "program_error");
    assert_eq!(project.json("work retry last")["status"], "reviewing");
}

#[test]
fn a_file_that_the_parent_went_on_to_make_is_still_missing_for_its_fork() {
    let project = Project::new();
    let source = |last| {
        format!("import os\nis_first = not os.path.exists('marker')\nif is_first:\n    os.mkdir('marker')\n{last}")
    };
    project.write("p.py", source("typo"));
    project.fails("run p.py --allow-write", "program_error");
    assert_eq!(project.value_of(&source("is_first"), "--allow-write --reuse"), true);
}

#[test]
fn a_failure_that_a_retry_has_made_good_stops_no_later_fork() {
    let project = Project::new();
    let send =
        "import sq\ndef send(row):\n    sq.run(['sh', '-c', f'test -e ../up && echo {row} >> ../effects'])\nsend(1)\n";
    project.write("p.py", format!("{send}typo"));
    project.fails("run p.py -A", "program_error");
    project.write("../up", "");
    project.fails("run p.py -A --reuse --retry-failed", "program_error");
    project.write("p.py", format!("{send}send(2)"));
    project.json("run p.py -A --reuse");
    assert_eq!(project.effects(), ["1", "2"]);
}

#[test]
fn a_long_inheritance_answers_in_any_order() {
    let rows = |order: &str| format!("for n in {order}:\n    tool_call('ls', {{}})\n    append(str(n))\n");
    let (project, id) = failed_after(&rows("range(150)"));
    project.write("p.py", format!("{APPEND}{}", rows("[*range(100, 150), *range(99, 49, -1), *range(50), 150]")));
    project.json(&format!("work fork {id} --code p.py"));
    assert_eq!(project.effects(), Vec::from_iter((0..=150).map(|number| number.to_string())));
}
