//! Runs that make equal calls at the same time, and the moments at which one could be taken for another's earlier self.

use crate::support::*;

fn with_program(project: Project, body: &str) -> Project {
    let project = project.with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}{body}"));
    project
}

/// The lease is long, so that no run is frozen in the middle of renewing it.
fn run(input: u32) -> String {
    format!("run p.py --harness ledger --no-wait --lease 600 --input {input}")
}

/// Starts a run as far as its wait, and sends the signal.
fn signalled(project: &Project, input: u32) {
    let id = text(&project.fails(&run(input), "waiting")["work_order_id"]);
    project.json(&format!("work signal {id} go"));
}

#[test]
fn a_run_that_finishes_while_another_looks_at_it_is_not_unfinished() {
    let project = with_program(Project::new(), "wait_for('go')\nappend('a')");
    signalled(&project, 1);
    signalled(&project, 2);
    let older = project.frozen_at("after-dispatch", &run(1));
    let newer = project.frozen_at("runs-listed", &run(2));
    older.thaw().ok();
    newer.thaw().ok();
    assert_eq!(project.effects(), ["a", "a"]);
}

#[test]
fn a_run_that_gc_removes_while_another_looks_at_it_is_not_unfinished() {
    let project = with_program(Project::new(), "1 / input\nappend('a')");
    project.fails(&run(0), "program_error");
    let newer = project.frozen_at("runs-listed", &run(1));
    assert_eq!(project.json("work gc --older-than 0s")["count"], 1);
    newer.thaw().ok();
}

#[test]
fn a_run_that_has_its_signal_is_as_alive_as_one_that_waits() {
    let project = with_program(Project::new(), "append('a')\nwait_for('go')");
    signalled(&project, 1);
    project.fails(&run(2), "waiting");
    assert_eq!(project.effects(), ["a", "a"]);

    assert!(project.crashes_at("after-commit:1", &run(1)));
    project.await_recovery();
    project.fails(&run(3), "effects_committed");
}

#[test]
fn a_run_that_is_paused_after_its_signal_is_unfinished() {
    let project = with_program(Project::new(), "append('a')\nwait_for('go')");
    signalled(&project, 1);
    project.json("work pause last");
    project.fails(&run(2), "effects_committed");
}

#[test]
fn a_run_whose_locks_went_with_a_reboot_is_dead_once_its_lease_has_run_out() {
    let project = with_program(Project::new(), "append('a')\nappend('b')");
    assert!(project.crashes_at("before-dispatch:2", &run(1).replace("600", "2")));
    project.holder_locks().iter().for_each(|lock| std::fs::remove_file(lock).unwrap());
    std::thread::sleep(std::time::Duration::from_millis(2_100));
    project.fails(&run(2), "effects_committed");
}

#[test]
fn a_run_that_overtook_another_at_the_start_is_not_its_earlier_self() {
    let project = with_program(Project::new(), "if input == 2:\n    wait_for('go')\nappend('a')\ntypo");
    let slow = project.frozen_at("run-planned", &format!("{} --json", run(2)));
    let quick = project.frozen_at("after-dispatch", &run(1));
    let slow_id = text(&slow.thaw().json()["work_order_id"]);
    assert_eq!(quick.thaw().code, Some(1));
    project.json(&format!("work signal {slow_id} go"));
    project.fails(&run(2), "program_error");
    assert_eq!(project.effects(), ["a", "a"]);
}

#[test]
fn a_killed_run_is_not_alive_while_its_children_follow_it() {
    let project = with_program(Project::new(), "append('a')\nappend('b')");
    assert!(project.crashes_at("before-dispatch:2", &run(1)));
    let _child = project.lingering_child();
    project.fails(&run(2), "effects_committed");
    assert_eq!(project.effects(), ["a"]);
}

/// Each input makes a shared effect and one of its own. Then the input 1 fails, until the file `mended` exists.
fn with_a_failed_input() -> Project {
    let body = "append('shared')\nappend(f'own {input}')\ninput != 1 or open('mended').read()";
    let project = with_program(Project::new(), body);
    project.fails(&run(1), "program_error");
    project.write("mended", "");
    project
}

#[test]
fn starting_one_input_over_does_not_repeat_anothers_effects() {
    let project = with_a_failed_input();
    assert_has(&project.fails(&run(2), "effects_committed")["hint"], "--id");
    project.json(&format!("{} --fresh", run(2)));
    project.json(&run(3));

    project.json("work gc --older-than 0s");
    assert_has(&project.fails(&run(1), "effects_committed")["error"], "own 1");
    project.json(&format!("{} --reuse", run(1)));
    assert_eq!(project.effects(), ["shared", "own 1", "shared", "own 2", "shared", "own 3"]);
}

/// The input 1 is killed after the shared effect, and the input 2 has stopped for it.
fn with_a_killed_input(ending: &str) -> Project {
    let project = with_program(Project::new(), &format!("append('shared')\nappend(f'own {{input}}')\n{ending}"));
    assert!(project.crashes_at("after-commit:3", &run(1)));
    project.fails(&run(2), "effects_committed");
    project
}

#[test]
fn a_killed_run_that_another_went_ahead_of_is_left_to_its_own_command() {
    let project = with_a_killed_input("assert input != 1");
    project.json(&format!("{} --fresh", run(2)));
    assert_eq!(project.json("work worker --once")["stats"]["claimed"], 0);
    project.fails(&run(1), "program_error");
    assert_eq!(project.effects(), ["shared", "shared", "own 2", "own 1"]);
    // The second has shown that effect to be every input's.
    project.json(&run(3));
}

#[test]
fn a_run_that_has_gone_on_since_it_stopped_another_is_not_set_aside() {
    let project = with_a_killed_input("input == 1 and wait_for('go')");
    let id = text(&project.fails(&run(1), "waiting")["work_order_id"]);
    project.json(&format!("{} --fresh", run(2)));
    project.json(&format!("work signal {id} go"));
    assert_eq!(project.json("work worker --once")["stats"]["succeeded"], 1);
}

#[test]
fn an_input_whose_run_was_taken_over_does_not_start_anew_unasked() {
    let project = with_a_failed_input();
    let guessed = project.fails(&format!("{} --reuse", run(2)), "effects_committed");
    project.paste(&guessed, "--send-new-effects");
    project.json(&run(2));

    project.json("work gc --older-than 0s");
    let stopped = project.fails(&run(1), "effects_committed");
    assert_has(&stopped["error"], "own 1");
    assert_has(&stopped["error"], "taken over");
    project.json(&format!("{} --reuse", run(1)));
    assert_eq!(project.effects(), ["shared", "own 1", "own 2"]);
    project.json(&run(2));
    project.json(&run(1));
}

#[test]
fn a_run_that_was_taken_over_is_remembered_after_the_other_input_starts_over() {
    let project = with_program(Project::new(), "append('shared')\ninput == 1 and append('own')\nopen('mended').read()");
    project.fails(&run(1), "program_error");
    project.fails(&format!("{} --reuse", run(2)), "program_error");
    project.write("mended", "");
    project.json(&format!("{} --fresh", run(2)));
    assert_has(text(&project.fails(&run(1), "effects_committed")["error"]), "\"own\"");
    project.json(&format!("{} --reuse", run(1)));
    assert_eq!(project.effects(), ["shared", "own", "shared"]);
}
