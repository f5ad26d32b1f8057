use crate::support::*;

#[test]
fn a_diamond_passes_its_results_on_within_max_workers() {
    let project = Project::new();
    project.write("p.py", "import time\ntime.sleep(0.1)\ninput + sum(results.values())");
    let id = project.create("--code p.py --input 1 --task-id top --max-workers 2");
    for (task, needs) in [("a", "top"), ("b", "top"), ("c", "top"), ("end", "a --depends-on b --depends-on c")] {
        project.json(&format!("work add-task {id} g --task-id {task} --code p.py --input 10 --depends-on {needs}"));
    }
    project.json(&format!("work queue {id}"));
    let left_alone = project.create("--queue");
    assert_eq!(project.json("work worker --once --concurrency 4 --id w")["stats"]["succeeded"], 5);
    assert_eq!(project.json(&format!("work program-run {id} --task end"))["value"], 43);
    let mut running = 0;
    for event in items(&project.json(&format!("work events {id}"))) {
        running += i32::from(event["type"] == "task.claimed") - i32::from(event["type"] == "task.completed");
        assert!(running <= 2);
    }
    assert_eq!(project.json(&format!("work status {left_alone}"))["tasks"][0]["attempts"], 0);
    assert_eq!(project.json("work workers")[0]["status"], "stopped");
}

#[test]
fn a_worker_reuses_its_connections_and_drains_on_sigterm() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}append(input)"));
    ["a", "b"]
        .iter()
        .for_each(|line| drop(project.create(&format!("--code p.py --harness ledger --input '\"{line}\"' --queue"))));
    let worker = project.start("work worker --poll 0.05 --json");
    until(|| project.effects().len() == 2);
    project.arm("slow");
    project.create("--code p.py --harness ledger --input '\"c\"' --queue");
    until(|| project.effects().len() == 3);
    worker.signal(Signal::TERM);
    assert_eq!(worker.finish().ok().json()["stats"]["succeeded"], 3);
    assert_eq!(project.read("../effects.pids").lines().count(), 1);
}

/// The lease is long, since a renewal would count as a commit, and could be frozen with the store locked.
fn frozen(project: &Project, point: &str) -> (String, Running) {
    project.write("p.py", format!("{APPEND}append('one')\nappend('two')"));
    let id = project.create("--code p.py --harness ledger --queue");
    let running = project.frozen_at(point, &format!("work program-run {id} --lease 600 --json"));
    assert_ne!(project.json("work recover --stale-after 0"), json!([]));
    (id, running)
}

#[test]
fn a_worker_that_wakes_after_a_takeover_does_nothing() {
    let project = Project::new().with_ledger(json!({}));
    let (id, first) = frozen(&project, "after-commit:4");
    project.json(&format!("work run {id}"));
    assert_eq!(first.thaw().json()["error_code"], "fenced");
    assert_eq!((project.effects(), project.events(&id, "task.completed").len()), (vec!["one".into(), "two".into()], 1));
}

#[test]
fn an_outcome_that_comes_after_fencing_is_kept_as_evidence() {
    let project = Project::new().with_ledger(json!({}));
    let (id, first) = frozen(&project, "after-dispatch");
    project.fails(
        &format!("work reconcile {id} primary program/primary/call-1 --actor a --reason r --allow-retry"),
        "already_running",
    );
    assert_eq!(first.thaw().code, Some(1));
    let open = &project.json(&format!("work invocations {id} --open"))[0];
    assert_eq!(
        json!([open["status"], open["late_result"]["value"]["output"], project.effects()]),
        json!(["uncertain", "recorded one", ["one"]])
    );
}

#[test]
fn a_command_waits_for_the_children_of_a_killed_holder() {
    let project = Project::new();
    project.write("p.py", "1");
    let id = project.create("--code p.py --queue");
    assert!(project.crashes_at("after-commit:1", &format!("work program-run {id}")));
    let child = project.lingering_child();
    let again = project.start(&format!("work run {id} --json"));
    std::thread::sleep(std::time::Duration::from_secs(1));
    drop(child);
    assert_eq!(again.finish().ok().json()["status"], "reviewing");
}

#[test]
fn a_store_that_is_locked_past_the_lease_holds_up_dispatch_and_loses_nothing() {
    let project = Project::on_sqlite().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}append('one')\nappend('two')"));
    project.arm("held");
    let running = project.start("run p.py --harness ledger --lease 2 --json");
    until(|| project.effects().len() == 1);
    let db = project.sqlite();
    db.execute_batch("BEGIN IMMEDIATE").unwrap();
    std::fs::remove_file(project.outside.join("effects.held")).unwrap();
    let sql = "SELECT json_extract(state, '$.lease_expires_at') + 0.5 < unixepoch('subsec') FROM tasks";
    until(|| db.query_row(sql, [], |row| row.get(0)).unwrap());
    assert_eq!(project.effects(), ["one"]);
    drop(db);
    running.finish().ok();
    assert_eq!(project.effects(), ["one", "two"]);
}

#[test]
fn a_full_disk_is_a_clear_error_and_the_run_continues_later() {
    let project = Project::on_sqlite();
    project.write("big.txt", "x".repeat(50_000));
    project.write("p.py", "sum([len(tool_call('read', {'path': 'big.txt'})['output']) for _ in range(40)])");
    let full = project.shell("trap '' XFSZ; ulimit -f 600; sq run p.py --json").json();
    assert_eq!(full["error_code"], "store_unavailable");
    assert_has(&full["hint"], "disk has room");
    let result = project.json("run p.py");
    assert_eq!(json!([result["value"], result["recovery"]]), json!([2_000_000, "continued"]));
}

#[test]
fn a_program_continues_in_another_checkout() {
    let project = Project::new();
    project.write("p.py", "[tool_call('read', {'path': 'README.md'})['output'] for _ in range(2)][1]");
    let id = project.create("--code p.py --queue");
    assert!(project.crashes_at("after-commit:2", &format!("work program-run {id}")));
    project.shell("mkdir ../other; cp -R .git README.md p.py ../other; rm README.md").ok();
    assert_eq!(project.json(&format!("work run {id} --repo ../other"))["executions"][0]["value"], "# demo\nhello\n");
}

#[test]
fn the_log_of_a_sqlite_store_starts_over_and_a_slow_reader_stops_nobody() {
    let project = Project::on_sqlite();
    let reads = "len([tool_call('read', {'path': 'README.md'}) for _ in range(600)])";
    let log_bytes = || project.repo.join(".superqode/work.sqlite3-wal").metadata().unwrap().len();
    project.json("work list");
    // While this is open, the log keeps the largest size that it has had.
    let reader = project.sqlite();
    let look = "SELECT count(*) FROM orders";
    reader.query_row(look, [], |_| Ok(())).unwrap();
    assert_eq!(project.value_of(reads, ""), 600);
    assert!(log_bytes() < 5 << 20, "{}", log_bytes());

    reader.execute_batch("BEGIN").unwrap();
    reader.query_row(look, [], |_| Ok(())).unwrap();
    assert_eq!(project.value_of(reads, ""), 600);
    assert!(log_bytes() > 5 << 20, "the reader held nothing back");
    project.json("work verify");
}

#[test]
fn an_idle_worker_is_woken_for_new_work_and_for_a_signal() {
    let project = Project::new();
    project.write("p.py", "wait_for('go')");
    let _worker = project.start("work worker --poll 3600");
    until(|| !items(&project.json("work workers")).is_empty());
    let id = project.create("--code p.py --queue");
    let status = || project.json(&format!("work status {id}"))["status"].take();
    until(|| status() == "waiting");
    project.json(&format!("work signal {id} go"));
    until(|| status() == "reviewing");
}
