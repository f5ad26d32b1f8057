//! A job stays the same job when it gets, loses or changes its schedule.

use crate::support::*;

const BY_HAND: &str = "run p.py --harness ledger --allow-write --no-wait";
/// Sends the next row, and then fails unless the file `up` exists.
const ROWS: &str = "row = load('next') or 0\nappend(str(row))\nopen('up').read()\nstore('next', row + 1)";

fn with_job(job: &str) -> Project {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}{job}"));
    project
}

fn add(name: &str) -> String {
    format!("schedule add {name} p.py --every 1d --harness ledger --allow-write")
}

#[test]
fn a_waiting_run_gets_no_twin_from_a_new_schedule() {
    for job in ["wait_for('go')\nappend('a')", "append('a')\nwait_for('go')"] {
        let project = with_job(job);
        project.fails(BY_HAND, "waiting");
        project.json(&add("nightly"));
        project.fails(BY_HAND, "waiting");
        project.fails("schedule run nightly", "already_running");
        project.json("work signal last go");
        project.json(BY_HAND);
        assert_eq!(items(&project.json("work list")).len(), 1);
        assert_eq!(project.effects(), ["a"]);
    }
}

#[test]
fn a_schedule_that_had_the_name_before_waits_for_a_run_by_hand() {
    for is_replaced in [false, true] {
        let project = with_job("append('a')\nwait_for('go')");
        project.write("other.py", "1");
        project.json("schedule add nightly other.py --every 1d");
        project.json("schedule run nightly");
        if !is_replaced {
            project.json("schedule remove nightly");
        }
        project.fails(BY_HAND, "waiting");
        project.json(&format!("{} --replace", add("nightly")));
        project.fails("schedule run nightly", "already_running");
        assert_eq!(project.effects(), ["a"]);
    }
}

#[test]
fn a_failed_run_by_hand_is_finished_by_its_new_schedule() {
    let bump = "count = int(open('count').read())\nopen('count', 'w').write(str(count + 1))";
    let project = with_job(&format!("{bump}\nopen('up').read()\nappend(str(count))"));
    project.write("count", "0");
    project.fails(BY_HAND, "program_error");
    project.json(&add("nightly"));
    project.fails(BY_HAND, "effects_committed");
    project.write("up", "");
    project.json("schedule run nightly");
    assert_eq!(project.effects(), ["0", "1"]);
    assert_eq!(project.read("count"), "2");
}

#[test]
fn what_an_adopted_run_stores_is_there_for_the_next_tick() {
    let project = with_job(ROWS);
    project.fails(BY_HAND, "program_error");
    project.json(&add("nightly"));
    project.write("up", "");
    project.json("schedule run nightly");
    assert_eq!(project.effects(), ["0", "1"]);
}

#[test]
fn a_run_by_hand_goes_on_from_a_removed_schedule() {
    let project = with_job("row = load('next') or 0\nappend(str(row))\nwait_for('go')\nstore('next', row + 1)");
    project.json(&add("nightly"));
    project.json("schedule run nightly");
    project.json("schedule remove nightly");
    project.fails(BY_HAND, "waiting");
    project.json("work signal last go");
    project.json(BY_HAND);
    project.json("work gc --older-than 0s --unreviewed");
    project.fails(BY_HAND, "waiting");
    assert_eq!(project.effects(), ["0", "1"]);
}

#[test]
fn under_another_name_a_schedule_finishes_the_failed_night_and_keeps_its_bookmark() {
    let remove = "schedule remove old".to_owned();
    for steps in [vec![remove.clone(), add("new")], vec![add("new"), remove], vec![add("new")]] {
        let project = with_job(ROWS);
        project.json(&add("old"));
        project.fails("schedule run old", "program_error");
        steps.iter().for_each(|line| drop(project.json(line)));
        project.write("up", "");
        project.json("schedule run new");
        assert_eq!(project.effects(), ["0", "1"], "{steps:?}");
    }
}

#[test]
fn a_name_that_is_used_again_is_another_job() {
    let project = with_job(ROWS);
    project.write("up", "");
    project.json(&add("old"));
    project.json("schedule run old");
    project.json(&add("new"));
    project.json("schedule remove old");
    project.json(&format!("{} --arg other=work", add("old")));
    project.json("schedule run old");
    project.json("schedule run new");
    assert_eq!(project.effects(), ["0", "0", "1"]);
}

#[test]
fn a_schedule_with_no_scope_has_that_of_its_job() {
    let scoped = |name| format!("{} --scope s", add(name));
    let gc = "work gc --older-than 0s --unreviewed".to_owned();
    for before in [
        vec![format!("{BY_HAND} --scope s")],
        vec![scoped("new"), "schedule run new".into()],
        vec![scoped("old"), "schedule run old".into()],
        vec![scoped("old"), "schedule run old".into(), "schedule remove old".into(), gc],
    ] {
        let project = with_job(ROWS);
        project.write("up", "");
        before.iter().for_each(|line| drop(project.json(line)));
        assert_eq!(project.json(&format!("{} --replace", add("new")))["scope"], "s");
        project.json("schedule run new");
        assert_eq!(project.effects(), ["0", "1"], "{before:?}");
    }
}

#[test]
fn schedules_of_one_file_in_two_scopes_keep_their_own_runs() {
    let project = with_job(ROWS);
    let scopes = ["one", "two"];
    for scope in scopes {
        project.json(&format!("{} --scope {scope}", add(scope)));
        project.fails(&format!("schedule run {scope}"), "program_error");
    }
    project.json("schedule remove one");
    project.fails(&format!("{BY_HAND} --scope one"), "effects_committed");
    project.json("schedule remove two");
    project.write("up", "");
    for scope in scopes.into_iter().rev() {
        project.json(&format!("{} --scope {scope}", add(&format!("new-{scope}"))));
        project.json(&format!("schedule run new-{scope}"));
    }
    assert_eq!(project.effects(), ["0", "0", "1", "1"]);
}

#[test]
fn other_work_does_not_get_the_bookmark_of_a_name_or_of_a_twin() {
    let project = with_job(ROWS);
    project.write("up", "");
    let other_work = format!("{} --arg other=work --replace", add("first"));
    project.json(&add("first"));
    project.json("schedule run first");
    project.json("schedule remove first");
    assert_has(&project.fails(&other_work, "invalid_input")["hint"], "--scope schedule:first");
    for line in [add("first"), add("twin"), other_work] {
        project.json(&line);
    }
    project.json("schedule run first");
    project.json("schedule run twin");
    assert_eq!(project.effects(), ["0", "0", "1"]);
}

#[test]
fn a_failed_night_whose_bookmark_has_moved_can_be_given_up() {
    let project = with_job(ROWS);
    project.json(&format!("{} --scope s", add("nightly")));
    project.fails("schedule run nightly", "program_error");
    project.write("move.py", "store('next', 5)");
    project.json("run move.py --scope s");
    project.write("up", "");
    project.paste(&project.fails("schedule run nightly", "drift"), "work cancel");
    project.json("schedule run nightly");
    assert_eq!(project.effects(), ["0", "5"]);
}
