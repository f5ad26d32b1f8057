//! Schedules that are left alone: what follows a failure, and how a person is told.

use crate::support::*;

/// Each run mails two rows, and fails between them while the file `down` exists.
fn with_a_failed_night(flags: &str) -> Project {
    let project = Project::new().with_ledger(json!({}));
    let job = "row = load('next') or 0\nappend(str(row))\nsq.run(['test', '!', '-e', 'down'])\nappend(str(row + 1))\nstore('next', row + 2)";
    project.write("p.py", format!("{APPEND}import sq\n{job}"));
    project.json(&format!("schedule add nightly p.py --harness ledger --allow-run=test {flags}"));
    project.write("down", "");
    project.fails("schedule run nightly", "program_error");
    project
}

#[test]
fn the_next_tick_finishes_a_failed_run_before_it_starts_its_own() {
    let project = with_a_failed_night("--every 1s");
    let _worker = project.start("work worker --poll 0.1");
    until(|| project.json("schedule list")[0]["skipped_ticks"].as_u64() > Some(1));
    assert_eq!(project.effects(), ["0"]);
    project.shell("rm down").ok();
    until(|| project.effects().len() >= 4);
    assert_eq!(project.effects()[..4], ["0", "1", "2", "3"]);
}

#[test]
fn with_restart_it_starts_from_the_top() {
    let project = with_a_failed_night("--every 1d --on-failure restart");
    project.shell("rm down").ok();
    project.json("schedule run nightly");
    assert_eq!(project.effects(), ["0", "0", "1"]);
}

#[test]
fn a_run_knows_its_tick_on_either_engine() {
    for engine in ["monty", "cpython"] {
        let project = Project::new();
        project.write("p.py", "import sq\nprint(sq.scheduled_at)");
        assert_eq!(project.sq(&format!("run p.py --engine {engine}")).ok().out, "None\n");
        project.json(&format!("schedule add nightly p.py --every 1d --engine {engine}"));
        project.json("schedule run nightly --at 2026-03-01T02:30+01:00");
        assert_eq!(project.sq("work logs last").ok().out, "2026-03-01 01:30:00+00:00\n");
        project.fails("schedule run nightly --at 2999-01-01", "usage");
    }
}

#[test]
fn a_zone_with_no_name_is_not_taken_for_utc() {
    let mut project = Project::new();
    project.write("p.py", "1");
    project.set("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    assert_has(&project.fails("schedule add nightly p.py --cron '0 2 * * *'", "usage")["hint"], "--tz");
}

#[test]
fn a_notice_outlasts_a_command_that_fails_and_its_worker() {
    let project = Project::new();
    project.write("p.py", "typo");
    let id = project.create("--code p.py --queue");
    project.json("work worker --once --notify 'cat >> ../tried; false'");
    let _worker = project.start("work worker --notify 'cat >> ../effects'");
    until(|| project.effects().len() == 1);
    let [tried, told] = ["../tried", "../effects"]
        .map(|file| serde_json::from_str::<Value>(project.read(file).lines().next().unwrap()).unwrap());
    assert_eq!([&told["event"], &told["work_order_id"], &told["id"]], [&json!("failed"), &json!(id), &tried["id"]]);
}

#[test]
fn a_clean_up_that_failed_is_told_and_can_be_tried_again() {
    let project = Project::new();
    project.write("p.py", "import sq\ntry:\n    sq.approve('Promote?')\nfinally:\n    sq.run(['rm', 'canary'])");
    let id = project.create("--code p.py --allow-run=rm --queue");
    project.json("work worker --once");
    project.sq(&format!("work cancel {id} --cleanup"));
    project.json("work worker --once --notify 'cat >> ../effects'");
    assert_has(project.effects().last().unwrap(), "cleanup_failed");
    let pending = project.json("work pending --all");
    assert_eq!(column(&pending, "waiting_for"), json!(["cleanup"]));
    project.write("canary", "");
    project.paste(&pending[0], "--retry-failed");
    assert!(!project.repo.join("canary").exists());
    assert_eq!(project.json("work pending --all"), json!([]));
}

#[test]
fn a_run_that_holds_up_a_later_tick_is_overdue_once() {
    let project = Project::on_sqlite();
    project.write("p.py", "wait_for('never')");
    project.json("schedule add beat p.py --every 1s");
    project.json("schedule run beat");
    project
        .sqlite()
        .execute("UPDATE orders SET facts = json_set(facts, '$.created_at', created_at - 3600)", [])
        .unwrap();
    let _worker = project.start("work worker --notify 'cat >> ../effects'");
    until(|| project.json("schedule list")[0]["skipped_ticks"].as_u64() > Some(2));
    assert_eq!(project.effects().len(), 1);
    assert_has(&project.effects()[0], "overdue");
    assert_has(column(&project.json("work pending --all"), "waiting_for"), "overdue");
}

#[test]
fn a_runtime_that_sq_lacks_is_refused() {
    Project::new().fails("work create goal --runtime deepagents", "usage");
}

#[test]
fn a_past_tick_is_in_the_schedules_zone_and_is_done_once_its_run_is_finished() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}import sq\nappend(str(sq.scheduled_at))\nsq.run(['test', '-e', 'up'])"));
    project.json("schedule add nightly p.py --cron '30 2 * * *' --tz Asia/Tokyo --harness ledger --allow-run=test");
    let make_up = "schedule run nightly --at 2026-12-02T02:30";
    project.fails(make_up, "program_error");
    assert_has(project.json("work pending --all"), "--retry-failed");
    project.write("up", "");
    project.json(make_up);
    assert_eq!(project.effects(), ["2026-12-01 17:30:00+00:00"]);
    assert_eq!(column(&project.json("work pending --all"), "waiting_for"), json!(["worker"]));
}
