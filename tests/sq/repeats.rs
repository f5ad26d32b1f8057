//! Routes around the journal, by which an effect could happen twice.

use std::fs;

use crate::support::{
    http::{Server, reply},
    *,
};

const RUN: &str = "run p.py --harness ledger --no-wait";

fn with_program(project: Project, body: &str) -> Project {
    let project = project.with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}{body}"));
    project
}

#[test]
fn a_corrected_program_on_stdin_stops_and_can_reuse_or_repeat() {
    for (flag, effects) in [("--reuse", vec!["a", "b"]), ("--fresh", vec!["a", "a", "b"])] {
        let project = with_program(Project::new(), "append('a')\ntypo");
        let run = |flag: &str| project.shell(&format!("sq run - --harness ledger --json {flag} < p.py")).json();
        let failed = run("");
        project.write("p.py", format!("{APPEND}append('a')\nappend('b')"));
        let stopped = run("");
        assert_eq!(
            [&stopped["error_code"], &stopped["earlier_run"]],
            [&json!("effects_committed"), &failed["work_order_id"]]
        );
        assert_eq!(run(flag)["status"], "succeeded");
        assert_eq!(project.effects(), effects);
        assert_eq!(run("")["status"], "succeeded");
    }
}

#[test]
fn a_moved_repository_goes_on_with_reuse() {
    let mut project = with_program(Project::new(), "append('a')\nwait_for('go')\nappend('b')");
    project.fails(RUN, "waiting");
    project.json(&format!("work signal {} go", project.latest_id()));
    fs::rename(&project.repo, project.outside.join("moved")).unwrap();
    project.repo = project.outside.join("moved");
    project.json(&format!("{RUN} --reuse"));
    assert_eq!(project.effects(), ["a", "b"]);
}

#[test]
fn unrelated_runs_and_queued_orders_may_make_equal_calls() {
    let project = with_program(Project::new(), "append('a')\nwait_for('go') if input == 1 else 1 / input");
    project.fails(&format!("{RUN} --input 1"), "waiting");
    project.json(&format!("{RUN} --input 2"));
    project.fails(&format!("{RUN} --input 0 --id first"), "program_error");
    project.json(&format!("{RUN} --input 2 --id second"));
    let id = project.create("--code p.py --harness ledger --input 2 --queue");
    project.json(&format!("work run {id}"));
    assert_eq!(project.effects().len(), 5);
}

#[test]
fn a_fork_does_not_guess_that_changed_arguments_are_meant() {
    let project = with_program(Project::new(), "append('at noon')\ntypo");
    project.fails(RUN, "program_error");
    project.write("p.py", format!("{APPEND}append('at one')"));
    let stopped = project.fails(&format!("{RUN} --reuse"), "effects_committed");
    ["at noon", "at one"].iter().for_each(|line| assert_has(&stopped["error"], line));
    assert_eq!(project.effects(), ["at noon"]);
    project.paste(&stopped, "--send-new-effects");
    project.json(RUN);
    assert_eq!(project.effects(), ["at noon", "at one"]);
}

#[test]
fn a_fork_keeps_a_lost_calls_key_and_its_doubt() {
    let server = Server::start(|_| reply(200, &[], &json!(0)));
    let project = Project::new();
    let source = format!("import sq\nsq.http('POST', '{}', idempotent=True).status", server.url);
    project.write("p.py", &source);
    assert!(project.crashes_at("after-dispatch", "run p.py -A"));
    project.write("p.py", source + " + 0");
    project.json("run p.py -A --reuse");
    let keys: Vec<_> = server.seen().iter().map(|request| request.headers["idempotency-key"].clone()).collect();
    assert_eq!(keys, [keys[0].clone(), keys[0].clone()]);

    let project = with_program(Project::new(), "append('a')");
    project.write_ledger(json!({}), true);
    assert!(project.crashes_at("after-dispatch", RUN));
    let project = with_program(project, "append('a')  # edited");
    project.fails(&format!("{RUN} --reuse"), "unknown_outcome");
    assert_eq!(project.effects(), ["a"]);
}

#[test]
fn a_store_that_was_cleaned_away_or_is_elsewhere_is_noticed() {
    let project = with_program(Project::on_sqlite(), "append('a')\nwait_for('go')");
    project.fails(&format!("{RUN} --id x"), "waiting");
    let elsewhere =
        project.shell("cd ..; sq run repo/p.py --repo repo --harness ledger --id x --no-wait --json").json();
    assert_has(&elsewhere["hint"], "--store");
    project.shell("rm .superqode/work.sqlite3*").ok();
    assert_has(&project.fails(&format!("{RUN} --id x"), "store_refused")["error"], "git clean");
    assert_eq!(project.effects(), ["a"]);
    project.fails(&format!("{RUN} --id x --fresh"), "waiting");
}

#[test]
fn a_store_that_went_back_in_time_is_noticed() {
    let project = with_program(Project::on_sqlite(), "append('a')\nwait_for('go')\nappend('b')\nwait_for('go')");
    project.fails(RUN, "waiting");
    project.json(&format!("work signal {} go", project.latest_id()));
    project.shell("cp -R .superqode ../backup").ok();
    project.fails(RUN, "waiting");
    project.shell("rm -r .superqode; mv ../backup .superqode").ok();
    assert_has(&project.fails(RUN, "store_refused")["error"], "back in time");
    assert_eq!(project.effects(), ["a", "b"]);
}

#[test]
fn a_run_whose_store_is_deleted_sends_nothing_more() {
    let project = with_program(
        Project::on_sqlite(),
        "import sq\nsq.run(['sh', '-c', 'rm .superqode/work.sqlite3*'])\nappend('a')",
    );
    assert_has(&project.fails(&format!("{RUN} -A"), "store_refused")["error"], "deleted");
    assert!(project.effects().is_empty());
}

#[test]
fn gc_keeps_a_failed_runs_effects_until_it_is_dealt_with() {
    let project = with_program(Project::new(), "append('a')\ntypo");
    project.fails(RUN, "program_error");
    assert_eq!(project.json("work gc --older-than 0s")["count"], 0);
    project.fails(RUN, "effects_committed");
    project.write("p.py", format!("{APPEND}append('a')"));
    project.json(&format!("{RUN} --reuse"));
    assert!(project.crashes_at("after-commit:1", "work gc --older-than 0s"));
    project.json("work verify");
    project.json(RUN);
    assert_eq!(project.effects(), ["a", "a"]);
}

#[test]
fn a_damaged_result_fails_verify_and_is_never_replayed() {
    let project = with_program(Project::on_sqlite(), "paid = append('1000')['output']\nwait_for('go')\nappend(paid)");
    project.fails(RUN, "waiting");
    project.json(&format!("work signal {} go", project.latest_id()));
    project.sqlite().execute("UPDATE calls SET result = replace(result, '1000', '9000')", []).unwrap();
    assert_has(project.sq("work verify --json").out, "does not match its SHA-256");
    assert_ne!(project.sq(&format!("{RUN} --limit compute_seconds=99")).code, Some(0));
    assert_eq!(project.effects(), ["1000"]);
}

#[test]
fn a_difference_that_does_not_show_is_spelled_out() {
    for (before, now, shown) in
        [("'\\ufeffid'", "'id'", "\\ufeffid"), ("'x' * 300 + 'one'", "'x' * 300 + 'two'", "xxtwo")]
    {
        let project = with_program(Project::new(), &format!("append({before})\ntypo"));
        project.fails(RUN, "program_error");
        project.write("p.py", format!("{APPEND}append({now})"));
        assert_has(text(&project.fails(&format!("{RUN} --reuse"), "effects_committed")["error"]), shown);
    }
}
