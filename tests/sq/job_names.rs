//! A job stays the same job when it gets, loses or changes its schedule.

use crate::support::*;

const BY_HAND: &str = "run p.py --harness ledger --allow-write --no-wait";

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
fn the_waiting_run_of_a_removed_schedule_is_not_repeated_by_hand() {
    let project = with_job("append('a')\nwait_for('go')");
    project.json(&add("nightly"));
    project.json("schedule run nightly");
    project.json("schedule remove nightly");
    project.fails(BY_HAND, "effects_committed");
    project.fails(&format!("{BY_HAND} --reuse"), "waiting");
    assert_eq!(project.effects(), ["a"]);
}

#[test]
fn a_renamed_schedule_finishes_the_failed_night_and_keeps_its_bookmark() {
    let remove = "schedule remove old".to_owned();
    let add_new = format!("{} --scope schedule:old", add("new"));
    for renaming in [[&remove, &add_new], [&add_new, &remove]] {
        let project = with_job("row = load('next') or 0\nappend(str(row))\nopen('up').read()\nstore('next', row + 1)");
        project.json(&add("old"));
        project.fails("schedule run old", "program_error");
        renaming.iter().for_each(|line| drop(project.json(line)));
        project.write("up", "");
        project.json("schedule run new");
        assert_eq!(project.effects(), ["0", "1"]);
    }
}

#[test]
fn a_schedule_is_not_added_without_the_bookmark_of_its_job() {
    let by_hand = format!("{BY_HAND} --scope s");
    let scoped = |name| format!("{} --scope s", add(name));
    for before in [
        vec![by_hand],
        vec![scoped("new"), "schedule run new".into()],
        vec![scoped("old"), "schedule run old".into()],
        vec![scoped("old"), "schedule run old".into(), "schedule remove old".into()],
    ] {
        let project = with_job("row = load('next') or 0\nappend(str(row))\nstore('next', row + 1)");
        before.iter().for_each(|line| drop(project.json(line)));
        let add = format!("{} --replace", add("new"));
        assert_has(&project.fails(&add, "effects_committed")["hint"], "--scope s ");
        project.json(&format!("{add} --scope s"));
        project.json("schedule run new");
        assert_eq!(project.effects(), ["0", "1"], "{before:?}");
    }
}
