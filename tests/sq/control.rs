//! Pausing, retrying, and cancelling with a clean-up.

use crate::support::*;

const NOTE: &str = "import sq\ndef note(word):\n    sq.run(['sh', '-c', 'echo $0 >> ../effects', word])\n";
/// Notes `held`, and ends when the test opens the gate.
const HOLD: &str = "sq.run(['sh', '-c', 'echo held >> ../effects; until [ -e ../gate ]; do sleep 0.02; done'])\n";

#[test]
fn a_pause_stops_before_the_next_call_and_resume_goes_on() {
    let project = Project::new();
    project.write("p.py", format!("{NOTE}{HOLD}note('after')"));
    let running = project.start("run p.py --allow-run=sh --json");
    until(|| project.effects() == ["held"]);
    project.json("work pause last");
    project.write("../gate", "");
    assert_eq!(running.finish().json()["error_code"], "paused");
    project.json("work worker --once");
    assert_eq!(project.latest()["status"], "paused");
    assert_eq!(project.effects(), ["held"]);

    project.json("work resume last");
    project.json("work worker --once");
    assert_eq!(project.effects(), ["held", "after"]);
}

#[test]
fn a_cleanup_raises_at_the_next_call_and_passes_except_exception() {
    let project = Project::new();
    let body = "try:\n    note('never')\nexcept Exception:\n    note('caught')\nfinally:\n    note('undone')";
    project.write("p.py", format!("{NOTE}{HOLD}{body}"));
    let running = project.start("run p.py --allow-run=sh");
    until(|| project.effects() == ["held"]);
    project.json("work cancel last --cleanup");
    project.write("../gate", "");
    assert_ne!(running.finish().code, Some(0));
    assert_eq!(project.effects(), ["held", "undone"]);
    assert_eq!(project.latest()["status"], "cancelled");
}

#[test]
fn a_cleanup_reaches_every_coroutine() {
    for both in [
        "asyncio.gather(job('a'), job('b'), return_exceptions=True)",
        "sq.map(job, 'abc', concurrency=2, return_exceptions=True)",
    ] {
        let project = Project::new();
        let job = "async def job(name):\n    try:\n        await asyncio.sleep(3600)\n    finally:\n        await sq.aio.run(['sh', '-c', 'echo $0 >> ../effects', name])\n";
        project.write("p.py", format!("{NOTE}import asyncio\n{job}await {both}\nnote('never')"));
        project.fails("run p.py --allow-run=sh --no-wait", "waiting");
        assert_eq!(project.json("work cancel last --cleanup")["status"], "cancelled");
        let mut effects = project.effects();
        effects.sort();
        assert_eq!(effects, ["a", "b"], "{both}");
    }
}

#[test]
fn a_plain_cancel_runs_nothing_and_takes_several_ids() {
    let project = Project::new();
    project.write("p.py", format!("{NOTE}try:\n    sq.approve('Go?')\nfinally:\n    note('undone')"));
    let ids = ["a", "b"].map(|id| {
        project.fails(&format!("run p.py --allow-run=sh --no-wait --id {id}"), "waiting");
        project.latest_id()
    });
    let cancelled = project.json(&format!("work cancel {}", ids.join(" ")));
    assert_eq!(column(&cancelled, "status"), json!(["cancelled", "cancelled"]));
    assert!(project.effects().is_empty());
}

#[test]
fn a_retry_goes_on_in_a_fork_and_repeats_no_effect() {
    let project = Project::new();
    project.write("p.py", format!("{NOTE}note('first')\nopen('rows.txt').read()\nnote('second')"));
    project.fails("run p.py --allow-run=sh", "program_error");
    let failed = project.latest_id();
    let said = project.sq(&format!("work retry {failed}")).err;
    assert!(said.starts_with("Traceback"), "{said}");
    project.write("rows.txt", "1\n");
    project.json(&format!("work retry {failed}"));
    assert_eq!(project.effects(), ["first", "second"]);
    project.fails(&format!("work retry {failed}"), "invalid_state");
}

#[test]
fn a_retry_does_not_build_on_what_was_rolled_back() {
    let project = Project::new();
    let body = "note('deploy')\ntry:\n    sq.run(['sh', '-c', 'test -e ../healthy'])\n    note('promote')\nexcept Exception:\n    note('rollback')\n    raise";
    project.write("p.py", format!("{NOTE}{body}"));
    project.fails("run p.py --allow-run=sh", "program_error");
    project.write("../healthy", "");
    assert_has(&project.fails("work retry last --retry-failed", "effects_committed")["error"], "rollback");
    assert_eq!(project.effects(), ["deploy", "rollback"]);
    project.json("run p.py --allow-run=sh --fresh");
    assert_eq!(project.effects(), ["deploy", "rollback", "deploy", "promote"]);
}

#[test]
fn a_killed_run_is_among_what_needs_a_person() {
    let project = Project::new();
    project.write("p.py", format!("{NOTE}{HOLD}"));
    let running = project.start("run p.py --allow-run=sh");
    until(|| project.effects() == ["held"]);
    drop(running);
    until(|| project.sq("work pending --all").out.contains("--allow-retry"));
}

#[test]
fn a_cleanup_that_cannot_run_here_is_an_error() {
    let mut project = Project::new();
    project.set("TOKEN", "tok-1234");
    project.write("p.py", format!("{NOTE}try:\n    sq.approve('Go?')\nfinally:\n    note('undone')"));
    project.fails("run p.py --allow-run=sh --allow-secret=TOKEN --no-wait", "waiting");
    project.env.pop();
    assert_has(&project.fails("work cancel last --cleanup", "invalid_state")["error"], "TOKEN");
    let pending = &project.json("work pending --all")[0];
    assert_eq!(pending["waiting_for"], "worker");
    assert_has(&pending["hint"], "yet to clean up");
    project.set("TOKEN", "tok-1234");
    project.json("work cancel last --cleanup");
    assert_eq!(project.effects(), ["undone"]);
}

#[test]
fn a_denied_approval_is_asked_again_only_with_retry_failed() {
    let project = Project::new();
    project.write("p.py", format!("{NOTE}note('built')\nsq.approve('Ship?')\nnote('shipped')"));
    project.fails("run p.py --allow-run=sh", "waiting");
    project.json("work deny last --reason 'not today'");
    project.fails("run p.py --allow-run=sh", "program_error");
    project.fails("work retry last", "program_error");
    assert_eq!(project.json("work retry last --retry-failed")["status"], "waiting");
    project.json("work allow last");
    project.json("work run last");
    assert_eq!(project.effects(), ["built", "shipped"]);
}

#[test]
fn list_and_status_say_that_a_killed_run_is_dead_and_change_nothing() {
    let project = Project::new();
    project.write("p.py", format!("{NOTE}{HOLD}"));
    let running = project.start("run p.py --allow-run=sh");
    until(|| project.effects() == ["held"]);
    assert!(!project.sq("work list").ok().out.contains("died"));
    drop(running);
    until(|| project.latest()["tasks"][0]["worker_died"] == true);
    assert_has(project.sq("work list").ok().out, "its process has died");
    assert_has(project.sq("work status last").ok().out, "Run the same command");
    assert_eq!(project.latest()["status"], "running");
}

#[test]
fn failed_calls_of_a_run_that_succeeded_can_be_retried() {
    let project = Project::new();
    let flaky = "sq.run(['sh', '-c', 'test -e ../up && echo late >> ../effects'], check=False)";
    project.write("p.py", format!("{NOTE}{flaky}\nnote('other')"));
    project.json("run p.py --allow-run=sh");
    project.write("../up", "");
    project.fails("work retry last", "invalid_state");
    // The later effect may have undone the ground for it.
    project.paste(&project.fails("work retry last --retry-failed", "effects_committed"), "--send-new-effects");
    project.json("work run last");
    assert_eq!(project.effects(), ["other", "late"]);
    project.fails("work retry last --retry-failed", "invalid_state");
}

#[test]
fn a_failed_call_is_not_sent_again_after_the_lock_around_it_was_released() {
    let project = Project::new();
    let body = "note('lock')\ntry:\n    sq.run(['sh', '-c', 'echo work >> ../effects; false'], check=False)\nfinally:\n    note('unlock')";
    project.write("p.py", format!("{NOTE}{body}"));
    project.json("run p.py --allow-run=sh");
    project.fails("work retry last --retry-failed", "effects_committed");
    assert_eq!(project.effects(), ["lock", "work", "unlock"]);
}

#[test]
fn each_hint_after_a_reconciliation_leads_on() {
    for is_cancelled in [false, true] {
        let project = Project::new().with_ledger(json!({}));
        project.write("p.py", format!("{APPEND}append('a')\nappend('b')"));
        let id = project.create("--code p.py --harness ledger --queue");
        let run = format!("work run {id}");
        assert!(project.crashes_at("after-dispatch", &run));
        if is_cancelled {
            project.json("work cancel last");
        }
        assert_eq!(column(&project.json("work pending --all"), "waiting_for"), json!(["blocked"]));
        assert_has(project.sq("work status last").ok().out, "sq work reconcile");
        let settle = format!("work reconcile {id} primary program/primary/call-1 --actor a --reason r --output done");
        let reconciled = project.json(&settle);
        if is_cancelled {
            assert_eq!(project.json("work pending --all"), json!([]));
            project.paste(&reconciled, "sq work");
        } else {
            assert!(!text(&reconciled["hint"]).contains("same command"));
            project.paste(&project.fails(&run, "invalid_state"), "Before you run it again");
            project.json(&run);
        }
        assert_eq!(project.effects(), ["a", "b"]);
    }
}
