//! Stores that released versions wrote. Every later version must open each, and continue all that is in it.

use crate::support::*;

#[test]
fn a_store_of_format_1_opens_and_each_order_continues() {
    let project = Project::on_sqlite().with_ledger(json!({}));
    project.shell(&format!("rm -r .git README.md; cp '{ROOT}'/fixtures/stores/1/workspace/* .; cp '{ROOT}/fixtures/stores/1/store.db' .superqode/work.sqlite3")).ok();
    assert_eq!(project.json("work verify")["orders"], 4);
    let orders = project.json("work list");
    assert_eq!(
        json!([column(&orders, "goal"), column(&orders, "status")]),
        json!([["blocked", "waiting", "suspended", "finished"], ["blocked", "waiting", "queued", "reviewing"]])
    );
    let [blocked, waiting, suspended, finished] = [0, 1, 2, 3].map(|at| text(&orders[at]["work_order_id"]));
    project.paste(&orders[0], "--output");
    project.json(&format!("work resume {blocked}"));
    project.json(&format!("work signal {waiting} go --data 3"));
    for (id, recovery) in [(blocked, "it returned"), (waiting, "3"), (suspended, "second")] {
        assert_has(&project.json(&format!("work run {id} --repo ."))["executions"][0]["value"], recovery);
    }
    assert_eq!(project.effects(), ["second"]);
    assert_eq!(project.json(&format!("work approve {finished}"))["artifacts"][1]["content"], "'notes\\n'");
    project.json("work verify");
}

/// `fixtures/stores/1-runs/make` says how each of these runs was left.
#[cfg(target_os = "linux")]
#[test]
fn runs_that_format_1_left_go_on_and_repeat_nothing() {
    let only_one_at_a_time = std::fs::File::create("/tmp/sq-format-1.lock").unwrap();
    only_one_at_a_time.lock().unwrap();
    let mut project = Project::on_sqlite();
    let fixture = format!("'{ROOT}'/fixtures/stores/1-runs");
    let unpack = format!(
        "rm -rf /tmp/sq-format-1; cp -R {fixture} /tmp/sq-format-1; cd /tmp/sq-format-1; mv store.db repo/.superqode/work.sqlite3"
    );
    project.shell(&unpack).ok();
    project.repo = "/tmp/sq-format-1/repo".into();
    let folders = [SQ.into(), example("fixture-server")].map(|program| program.parent().unwrap().display().to_string());
    project.set("PATH", &format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap()));
    let run = |name: &str| format!("run steps.py --harness ledger --input '\"{name}\"'");
    let before = project.effects().len();
    project.json("work verify");

    let orders = project.json("work list");
    let fork = &orders[1];
    let limited = &orders[4];
    assert_has(project.sq(&format!("work status {}", text(&limited["work_order_id"]))).out, "resume work_");
    project.json(&run("limited"));

    project.paste(&project.fails(&run("killed"), "unknown_outcome"), "--output");
    // Its generator expression is now lazy, so it leaves out a call that it had made.
    let go_on_in_a_fork = |departed: Value| {
        let held = project.fails(&format!("work fork {}", text(&departed["work_order_id"])), "effects_committed");
        project.paste(&held, "--send-new-effects");
        project.json("work run last");
    };
    go_on_in_a_fork(project.fails(&run("killed"), "drift"));

    assert_eq!(project.json("work pending")[0]["arguments"], json!({ "line": "ask first" }));
    for _ in 0..2 {
        project.paste(&project.fails(&run("ask"), "waiting"), "sq work allow");
    }
    project.json(&run("ask"));

    project.json(&format!("work signal {} go", text(&fork["work_order_id"])));
    project.sq(&format!("work run {}", text(&fork["work_order_id"])));
    go_on_in_a_fork(fork.clone());

    let evaluation = "harness eval --spec .superqode/harnesses/ledger.yaml --tasks cases.yaml --live";
    let cases = project.json(&format!("{evaluation} --recovery-store .superqode/work.sqlite3"))["variants"][0].take();
    assert_eq!(column(&cases["tasks"], "recovery"), json!(["reused", "committed"]));

    project.fails(&run("failed"), "effects_committed");
    project.write("steps.py", project.read("steps.py").replace("raise ValueError", "print"));
    project.json(&format!("{} --reuse --send-new-effects", run("failed")));

    assert_eq!(
        project.effects()[before..].join(", "),
        "limited last, killed last, ask first, ask last, forked last, case-b first, case-b last, failed last"
    );
    project.json("work verify");
    project.shell("rm -r /tmp/sq-format-1").ok();
}

#[cfg(target_os = "linux")]
#[test]
fn what_format_2_left_goes_on() {
    go_on_with_format(2, |_| {});
}

#[cfg(target_os = "linux")]
#[test]
fn what_format_3_left_goes_on() {
    go_on_with_format(3, |project| {
        project.write("effects", "");
        let family = "run family.py --id family --allow-run=sh --allow-write=log";
        project.paste(&project.fails(family, "waiting"), "sq work allow");
        assert_eq!(project.json(family)["value"], "gathered");
        project.json("work allow script");
        let script = "run script.py --id script --allow-run=sh --engine cpython";
        // This machine's Python may be another.
        if project.sq(script).code != Some(0) {
            project.json("work resume script --accept-drift --reason 'another Python'");
            project.json(script);
        }
        assert_eq!(project.read("effects"), "child-last\nscript-last\n");
        let kept = [("rate", "rate"), ("token", "name"), ("webhook", "name")]
            .map(|(kind, field)| project.json(&format!("{kind} list"))[0][field].take());
        assert_eq!(kept, ["50/s", "ops", "hook"]);
    });
}

/// `make`, beside each store, says what is in it.
#[cfg(target_os = "linux")]
fn go_on_with_format(format: u32, more: impl FnOnce(&Project)) {
    let place = format!("/tmp/sq-format-{format}");
    let only_one_at_a_time = std::fs::File::create(format!("{place}.lock")).unwrap();
    only_one_at_a_time.lock().unwrap();
    let mut project = Project::on_sqlite();
    let unpack = format!(
        "rm -rf {place}; cp -R repo {place}; cp log {place}; mkdir {place}/.superqode; cp store.db {place}/.superqode/work.sqlite3"
    );
    project.shell(&format!("cd '{ROOT}/fixtures/stores/{format}'; {unpack}")).ok();
    project.repo = place.clone().into();
    let run = |name: &str| format!("run steps.py --input '\"{name}\"' --no-wait");
    let only = |status: &str| text(&project.json(&format!("work list --status {status}"))[0]["work_order_id"]);

    project.paste(&project.fails(&run("unknown"), "unknown_outcome"), "--output");
    project.json(&run("unknown"));
    project.paste(&project.fails(&run("asks"), "waiting"), "sq work allow");
    project.json(&run("asks"));
    project.json(&format!("work resume {}", only("paused")));
    project.paste(&project.fails(&run("paused"), "waiting"), "sq work allow");
    project.json(&run("paused"));
    project.write("missing.txt", "");
    project.json(&format!("work retry {}", only("failed")));
    assert_eq!(project.read("effects"), "unknown-last\nasks-last\npaused-last\nfailed-last\n");

    project.json("schedule run yearly");
    assert_eq!(project.read("log").replace("child\n", ""), "failed\nunknown\nasks\npaused\nscheduled\n");
    assert_eq!(items(&project.json("eval list")).len(), 1);
    more(&project);
    project.json("work verify");
    project.shell(&format!("rm -r {place}")).ok();
}

fn with_format_1() -> Project {
    let project = Project::on_sqlite();
    project
        .shell(&format!("mkdir .superqode; cp '{ROOT}/fixtures/stores/1-runs/store.db' .superqode/work.sqlite3"))
        .ok();
    project
}

fn format_of(project: &Project) -> i64 {
    project.sqlite().query_one("SELECT version FROM sq_schema", [], |row| row.get(0)).unwrap()
}

#[test]
fn a_killed_migration_leaves_the_store_as_it_was() {
    let project = with_format_1();
    assert!(project.crashes_at("migrating", "work list"));
    assert_eq!(format_of(&project), 1);
    let older_worker = project.sqlite();
    let first_read = "SELECT state FROM orders LIMIT 1";
    older_worker.query_one(first_read, [], |_| Ok(())).unwrap();
    assert_eq!(project.json("work verify")["orders"], 7);
    assert_eq!(format_of(&project), 3);
    older_worker.query_one(first_read, [], |_| Ok(())).unwrap_err();
}

#[test]
fn a_store_is_not_migrated_under_an_older_worker_that_is_at_work() {
    let project = with_format_1();
    let renew = "UPDATE tasks SET state = json_set(state, '$.lease_expires_at', 1e11) WHERE status = 'running'";
    project.sqlite().execute(renew, []).unwrap();
    assert_has(&project.fails("work list", "store_refused")["error"], "an older sq on elsewhere");
    assert_eq!(format_of(&project), 1);
}
