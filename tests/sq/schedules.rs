//! Schedules, and the workers that fire them.

use std::time::{Duration, Instant};

use crate::support::*;

fn runs(project: &Project, name: &str) -> Vec<Value> {
    items(&project.json(&format!("work list --schedule {name}"))).to_vec()
}

fn schedule(project: &Project) -> Value {
    project.json("schedule list")[0].clone()
}

fn ticks_under_kills(span: Duration) {
    let project = Project::new();
    project.write("p.py", "from pathlib import Path\nPath('README.md').read_text()");
    project.json("schedule add beat p.py --every 1s --overlap queue");
    let start = || project.start("work worker --poll 0.1");
    let mut workers = [start(), start(), start()];
    let mut roll = dice(18);
    let began = Instant::now();
    while began.elapsed() < span || runs(&project, "beat").len() < 5 {
        std::thread::sleep(Duration::from_millis(roll(600)));
        let victim = std::mem::replace(&mut workers[roll(3) as usize], start());
        victim.signal(Signal::KILL);
        victim.finish();
    }
    drop(workers);

    let mut ticks: Vec<_> = runs(&project, "beat").iter().map(|run| run["scheduled_at"].as_f64().unwrap()).collect();
    ticks.sort_by(f64::total_cmp);
    assert!(ticks.windows(2).all(|pair| pair[1] - pair[0] > 0.99), "{ticks:?}");
    project.json("work verify");
}

#[test]
fn three_workers_under_kills_run_no_tick_twice() {
    ticks_under_kills(Duration::from_secs(8));
}

#[test]
#[ignore = "takes a minute"]
fn no_tick_runs_twice_in_a_minute_of_kills() {
    ticks_under_kills(Duration::from_secs(60));
}

#[test]
fn a_schedule_is_added_paused_run_and_removed() {
    let project = Project::new();
    project.write("p.py", "print(input['who'])");
    let line = "schedule add nightly p.py --cron '30 2 1 1 *' --tz Europe/Berlin --arg who=ann";
    assert_has(project.sq(line).ok().err, "no worker is alive");
    assert_has(&project.fails(line, "invalid_input")["hint"], "--replace");
    project.fails("schedule add other p.py --cron '61 * * * *'", "usage");
    project.fails("schedule add other p.py --cron '0 0 30 2 *'", "usage");
    project.fails("schedule add other p.py --cron '0 0 * * *' --tz Mars/Base", "usage");

    assert_eq!(project.json("schedule pause nightly")["next_at"], Value::Null);
    assert_eq!(project.json("schedule resume nightly")["status"], "active");
    project.json("schedule run nightly");
    assert_has(project.sq("work logs last").ok().out, "ann");
    assert_eq!(schedule(&project)["last_outcome"], "succeeded");
    project.json("schedule remove nightly");
    project.fails("schedule run nightly", "not_found");
    assert_eq!(runs(&project, "nightly").len(), 1);
}

#[test]
fn a_failed_run_does_not_block_the_next() {
    let project = Project::new();
    project.write("p.py", "raise ValueError('no rows')");
    project.json("schedule add beat p.py --every 1s");
    let _worker = project.start("work worker --poll 0.1");
    until(|| runs(&project, "beat").iter().filter(|run| run["status"] == "failed").count() >= 2);
}

#[test]
fn an_unknown_outcome_blocks_the_next_run_until_it_is_settled() {
    let project = Project::new();
    project.write("p.py", "import sq\nsq.run(['sh', '-c', 'echo x >> ../effects; [ -e ../calm ] || sleep 600'])");
    project.json("schedule add beat p.py --every 1s --allow-run=sh");
    let doomed = project.start("work worker --poll 0.1");
    until(|| project.effects().len() == 1);
    doomed.signal(Signal::KILL);
    doomed.finish();
    project.write("../calm", "");

    let _worker = project.start("work worker --poll 0.1");
    until(|| schedule(&project)["status"] == "blocked");
    let skipped = schedule(&project)["skipped_ticks"].as_u64();
    until(|| schedule(&project)["skipped_ticks"].as_u64() > skipped);
    assert_eq!(runs(&project, "beat").len(), 1);
    assert_has(project.sq("schedule list").ok().out, "until an unknown outcome is settled");
    project.fails("schedule run beat", "unknown_outcome");

    project.paste(&project.json("work pending --all")[0], "--allow-retry");
    until(|| runs(&project, "beat").len() > 1);
}

#[test]
fn the_same_command_goes_on_with_a_run_that_was_reconciled_or_allowed() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}import sq\nappend('a')\nsq.approve('Go on?')\nappend('b')"));
    project.json("schedule add nightly p.py --every 1d --harness ledger");
    assert!(project.crashes_at("after-dispatch", "schedule run nightly"));
    project.paste(&project.json("work pending --all")[1], "--output");
    assert_eq!(project.json("schedule run nightly")["status"], "waiting");
    project.json("work allow last");
    project.json("schedule run nightly");
    assert_eq!(project.effects(), ["a", "b"]);
    assert_eq!(runs(&project, "nightly").len(), 1);
}

#[test]
fn a_blocked_run_holds_up_its_schedule_only_if_it_has_had_an_effect() {
    let project = Project::new().with_ledger(json!({}));
    let add = "schedule add nightly p.py --every 1d --harness ledger --replace";
    project.write("p.py", "import sq\nsq.run(['true'])");
    project.json(add);
    project.fails("schedule run nightly", "grant_needed");
    project.write("p.py", format!("{APPEND}import sq\nappend('a')\nsq.run(['true'])"));
    project.json(add);
    project.fails("schedule run nightly", "grant_needed");
    assert_eq!(schedule(&project)["status"], "blocked");

    project.paste(&project.fails("schedule run nightly", "grant_needed"), "work resume");
    project.json("schedule run nightly");
    assert_eq!(column(&runs(&project, "nightly").into(), "status"), json!(["reviewing", "cancelled"]));
    assert_eq!(project.effects(), ["a"]);
}

#[test]
fn the_same_command_continues_a_run_that_was_killed() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}append('a')\nappend('b')"));
    project.json("schedule add nightly p.py --every 1d --harness ledger");
    assert!(project.crashes_at("before-commit:1", "schedule run nightly"));
    project.json("schedule run nightly");
    assert_eq!(runs(&project, "nightly").len(), 1);
    assert_eq!(project.effects(), ["a", "b"]);
}

/// Each run ships the next row, once the file `up` exists, and then waits for an approval.
fn with_a_failed_night() -> (Project, String) {
    let project = Project::new().with_ledger(json!({}));
    let job = "row = load('next') or 0\nopen('up')\nappend(str(row))\nsq.approve('Publish?')\nstore('next', row + 1)";
    project.write("p.py", format!("{APPEND}import sq\n{job}"));
    project.json("schedule add nightly p.py --every 1d --harness ledger --scope s");
    project.fails("schedule run nightly", "program_error");
    let monday = project.latest_id();
    (project, monday)
}

#[test]
fn an_earlier_run_does_not_go_on_into_a_later_ones_work() {
    let (project, monday) = with_a_failed_night();
    let routes = ["retry", "fork"].map(|route| format!("work {route} {monday}"));
    project.write("up", "");
    project.json("schedule run nightly");
    routes.iter().for_each(|route| drop(project.fails(route, "already_running")));
    project.json("work allow last");
    project.json("schedule run nightly");
    routes.iter().for_each(|route| assert_has(&project.fails(route, "drift")["hint"], "schedule run"));
    project.json("work fork last");
    assert_eq!(project.effects(), ["0"]);
}

fn move_bookmark(project: &Project, to: u32) {
    project.write("move.py", format!("store('next', {to})"));
    project.json("run move.py --scope s");
}

#[test]
fn a_blocked_run_does_not_go_on_after_somebody_has_caught_up_by_hand() {
    let project = Project::new().with_ledger(json!({}));
    let job = "row = load('next') or 0\nappend(str(row))\nsq.run(['true'])\nstore('next', row + 1)";
    project.write("p.py", format!("{APPEND}import sq\n{job}"));
    project.json("schedule add nightly p.py --every 1d --harness ledger --scope s");
    let blocked = text(&project.fails("schedule run nightly", "grant_needed")["work_order_id"]);
    move_bookmark(&project, 5);
    project.json(&format!("work resume {blocked} --allow-run=true"));
    project.paste(&project.fails("schedule run nightly", "drift"), "work cancel");
    project.fails("schedule run nightly", "grant_needed");
    assert_eq!(project.effects(), ["0", "5"]);
}

#[test]
fn a_waiting_run_goes_on_past_a_moved_bookmark_only_once_that_is_accepted() {
    let project = Project::new().with_ledger(json!({}));
    let job = "row = load('next') or 0\nsq.approve('Ship?')\nappend(str(row))\nsq.run(['true'])";
    project.write("p.py", format!("{APPEND}import sq\n{job}"));
    project.json("schedule add nightly p.py --every 1d --harness ledger --scope s");
    let night = text(&project.json("schedule run nightly")["work_order_id"]);
    move_bookmark(&project, 5);
    project.json(&format!("work allow {night}"));
    let blocked = project.fails("schedule run nightly", "drift");
    assert!(project.effects().is_empty());

    project.paste(&blocked, "--accept-drift");
    move_bookmark(&project, 6);
    project.paste(&project.fails("schedule run nightly", "grant_needed"), "work resume");
    project.json("schedule run nightly");
    assert_eq!(project.effects(), ["0"]);
}

#[test]
fn a_moved_bookmark_stops_neither_a_clean_up_nor_a_run_that_watches_nothing() {
    for (flags, way_on) in [("", "cancel --cleanup"), ("--drift none", "allow")] {
        let project = Project::new().with_ledger(json!({}));
        let job = "load('next')\ntry:\n    sq.approve('Ship?')\nfinally:\n    append('unlock')";
        project.write("p.py", format!("{APPEND}import sq\n{job}"));
        project.json(&format!("schedule add nightly p.py --every 1d --harness ledger --scope s {flags}"));
        let night = text(&project.json("schedule run nightly")["work_order_id"]);
        move_bookmark(&project, 5);
        project.json(&format!("work {way_on} {night}"));
        project.json("work worker --once");
        assert_eq!(project.effects(), ["unlock"], "{way_on}");
    }
}

#[test]
fn forks_of_a_finished_run_are_not_stopped_by_its_own_move_of_the_bookmark() {
    let project = Project::new().with_ledger(json!({}));
    let job = format!("{APPEND}import sq\nrow = load('next') or 0\nappend(str(row))\nstore('next', row + 1)\n");
    project.write("p.py", &job);
    project.json("schedule add nightly p.py --every 1d --harness ledger --scope s");
    project.json("schedule run nightly");
    project.write("p.py", format!("{job}sq.run(['true'])\ntypo"));
    let fork = format!("work fork {} --code p.py", project.latest_id());
    project.fails(&fork, "grant_needed");
    project.fails(&format!("{fork} --allow-run=true"), "program_error");
    project.write("p.py", &job);
    project.json("work fork last --code p.py");
    assert_eq!(project.effects(), ["0"]);
}

#[test]
fn the_same_job_by_hand_does_not_start_beside_an_unsettled_run() {
    let project = Project::new().with_ledger(json!({}));
    project.write("job.py", format!("{APPEND}append('row')"));
    project.json("schedule add nightly job.py --every 1d --harness ledger --scope s");
    project.arm("exit");
    let unknown = project.fails("schedule run nightly", "unknown_outcome");
    project.write("other/job.py", "1");
    project.json("run other/job.py --scope s");
    project.write("job.py", format!("{APPEND}append('row') # edited"));
    let by_hand = "run ./job.py --harness ledger --scope s";
    project.fails(by_hand, "unknown_outcome");
    assert_eq!(project.effects(), ["row"]);

    project.paste(&unknown, "--output");
    project.json("schedule run nightly");
    project.json(by_hand);
    assert_eq!(project.effects(), ["row", "row"]);
}

#[test]
fn a_night_waits_for_a_run_by_hand_which_has_the_schedules_bookmark() {
    let (project, _) = with_a_failed_night();
    project.write("up", "");
    let by_hand = "run p.py --harness ledger";
    let waiting = project.fails(by_hand, "waiting");
    project.fails("schedule run nightly", "already_running");
    project.paste(&waiting, "work allow");
    project.json(by_hand);
    project.json("schedule run nightly");
    assert_eq!(project.effects(), ["0", "1"]);
}

#[test]
fn a_run_by_hand_with_other_input_does_not_miss_the_bookmark() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}row = load('next') or 0\nappend(str(row))\nstore('next', row + 1)"));
    project.json("schedule add nightly p.py --every 1d --harness ledger");
    project.json("schedule run nightly");
    let by_hand = "run p.py --harness ledger --arg verbose=yes";
    assert_has(&project.fails(by_hand, "effects_committed")["hint"], "--scope schedule:nightly");
    project.json(&format!("{by_hand} --scope schedule:nightly"));
    project.json(&format!("{by_hand} --fresh"));
    assert_eq!(project.effects(), ["0", "1", "0"]);
}

#[test]
fn a_tick_that_fails_as_the_last_did_says_how_to_start_anew() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}append('alert')\nraise ValueError"));
    let add = "schedule add check p.py --every 1d --harness ledger";
    project.json(add);
    (0..2).for_each(|_| drop(project.fails("schedule run check", "program_error")));
    let flags = "--replace --on-failure restart";
    assert_has(project.sq("work status last").out, flags);
    project.json(&format!("{add} {flags}"));
    project.fails("schedule run check", "program_error");
    assert_eq!(project.effects(), ["alert", "alert"]);
}

#[test]
fn no_run_starts_beside_the_retry_of_an_earlier_one() {
    let (project, monday) = with_a_failed_night();
    project.fails("schedule run nightly", "program_error");
    let tuesday = project.latest_id();
    project.write("up", "");
    assert_eq!(project.json(&format!("work retry {monday}"))["status"], "waiting");
    project.fails("schedule run nightly", "already_running");
    project.fails(&format!("work retry {tuesday}"), "already_running");
    assert_eq!(project.effects(), ["0"]);
}

#[test]
fn a_schedules_failure_is_pending_until_a_run_succeeds() {
    let project = Project::new();
    project.write("p.py", "open('rows.csv').read()");
    project.json("schedule add nightly p.py --every 1d");
    project.sq("schedule run nightly");
    project.json("work gc --older-than 0s");
    let pending = project.json("work pending --all");
    assert_eq!(column(&pending, "waiting_for"), json!(["worker", "failed"]));
    project.write("rows.csv", "");
    project.paste(&pending[1], "work retry");
    assert_eq!(column(&project.json("work pending --all"), "waiting_for"), json!(["worker"]));
}
