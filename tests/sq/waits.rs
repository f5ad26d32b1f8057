use crate::support::*;

const RUN: &str = "run p.py --harness ledger";

fn asking(body: &str) -> Project {
    let project = Project::new().with_ledger(json!({}));
    project.write(".superqode/policy.yaml", "rules: [{tools: ledger/append, action: ask}]");
    project.write("p.py", format!("{APPEND}{body}"));
    project
}

#[test]
fn a_program_survives_a_kill_in_each_kind_of_wait() {
    let project = asking(
        "import time\nstart = time.time()\ntime.sleep(4)\nslept = time.time() - start\nappend(wait_for('go')['line'])\nslept >= 3.99",
    );
    for kind in ["sleep", "signal"] {
        let _killed_when_dropped = project.start(RUN);
        // On a slow machine, the sleep may be over before it is seen.
        until(|| [json!(kind), json!("signal")].contains(&project.json("work pending")[0]["waiting_for"]));
    }
    let (id, task) = (project.latest_id(), project.latest()["tasks"][0].take());
    assert_eq!(json!([task["status"], task["attempts"], task["lease_expires_at"]]), json!(["waiting", 0, null]));
    project.json(&format!("work signal {id} go --data '{{\"line\": \"ship\"}}'"));
    assert!(project.crashes_at("before-print", RUN));
    let waiting = project.fails(RUN, "waiting");
    assert_eq!(
        json!([waiting["status"], project.json("work pending")[0]["arguments"], project.effects()]),
        json!(["waiting", { "line": "ship" }, []])
    );
    project.paste(&waiting, "sq work allow");
    assert_eq!(project.json("work worker --once")["stats"]["succeeded"], 1);
    assert_eq!(json!([project.json(RUN)["value"], project.effects()]), json!([true, ["ship"]]));
}

#[test]
fn an_approval_is_for_one_call_and_a_denial_can_be_caught() {
    let project = asking("append('x')\ntry:\n    append('x')\nexcept PermissionError as e:\n    said = str(e)\nsaid");
    project.paste(&project.fails(RUN, "waiting"), "sq work allow");
    project.paste(&project.fails(RUN, "waiting"), "sq work deny");
    assert_has(&project.json(RUN)["value"], ": why not");
    assert_eq!(project.effects(), ["x"]);
}

#[test]
fn signals_may_come_first_or_not_at_all() {
    let project = Project::new();
    project.write("p.py", "got = [wait_for('n'), wait_for('n')]\ntry:\n    wait_for('n', timeout=0.2)\nexcept TimeoutError:\n    got.append('late')\ngot");
    let id = project.create("--code p.py --queue");
    [1, 2].iter().for_each(|data| drop(project.json(&format!("work signal {id} n --data {data}"))));
    assert_eq!(project.json(&format!("work program-run {id}"))["value"], json!([1, 2, "late"]));
    project.write("p.py", "import time\ntime.sleep(3600)");
    assert_eq!(project.fails("run p.py --no-wait --limit seconds=30", "waiting")["waiting_for"], "sleep");
    assert_eq!(project.json("work worker --once")["stats"]["claimed"], 0);
}

#[test]
fn the_loser_of_a_race_for_a_signal_keeps_its_timeout() {
    let project = Project::new();
    project.write("../p.py", "wait_for('go', 3600)");
    let id = project.create("--code ../p.py --max-workers 4");
    (1..4).for_each(|n| drop(project.json(&format!("work add-task {id} g --task-id t{n} --code ../p.py"))));
    project.json(&format!("work queue {id}"));
    for losers in (1..4).rev() {
        project.json("work worker --once --concurrency 4");
        project.json(&format!("work signal {id} go --data 1"));
        project.json("work worker --once --concurrency 4");
        let deadlines = column(&project.json("work pending"), "wake_at");
        assert!(items(&deadlines).len() == losers && items(&deadlines).iter().all(Value::is_number), "{deadlines}");
    }
}
