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
    project.fails("schedule run beat", "already_running");

    project.paste(&project.json("work pending --all")[0], "--allow-retry");
    let skipped = schedule(&project)["skipped_ticks"].as_u64();
    until(|| schedule(&project)["skipped_ticks"].as_u64() > skipped);
    assert_eq!(runs(&project, "beat").len(), 1);
    project.paste(&schedule(&project), "work resume");
    until(|| runs(&project, "beat").len() > 1);
}

#[test]
fn the_same_command_goes_on_with_a_run_that_was_reconciled_or_allowed() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}import sq\nappend('a')\nsq.approve('Go on?')\nappend('b')"));
    project.json("schedule add nightly p.py --every 1d --harness ledger");
    assert!(project.crashes_at("after-dispatch", "schedule run nightly"));
    project.paste(&project.json("work pending --all")[0], "--output");
    assert_eq!(project.json("schedule run nightly")["status"], "waiting");
    project.json("work allow last");
    project.json("schedule run nightly");
    assert_eq!(project.effects(), ["a", "b"]);
    assert_eq!(runs(&project, "nightly").len(), 1);
}

#[test]
fn an_earlier_run_does_not_go_on_into_a_later_ones_work() {
    // The first run fails on a missing file, or blocks for want of a grant.
    for (stumble, go_on) in [("open('missing')", "retry"), ("sq.run(['true'])", "resume --allow-run=true")] {
        let project = Project::new().with_ledger(json!({}));
        let start = format!("{APPEND}import sq\nrow = load('next') or 0\n");
        let finish = "append(str(row))\nsq.approve('Publish?')\nstore('next', row + 1)";
        let add = "schedule add nightly p.py --every 1d --harness ledger --scope s";
        project.write("p.py", format!("{start}{stumble}\n{finish}"));
        project.json(add);
        assert_eq!(project.sq("schedule run nightly").code, Some(1));
        let go_on = format!("work {go_on} {}", project.latest_id());

        project.write("p.py", format!("{start}{finish}"));
        project.json(&format!("{add} --replace"));
        project.json("schedule run nightly");
        project.fails(&go_on, "already_running");
        project.json("work allow last");
        project.json("schedule run nightly");
        project.paste(&project.fails(&go_on, "drift"), "--dry-run");
        assert_eq!(project.effects(), ["0"]);
    }
}

#[test]
fn a_schedules_failure_is_pending_until_a_run_succeeds() {
    let project = Project::new();
    project.write("p.py", "open('rows.csv').read()");
    project.json("schedule add nightly p.py --every 1d");
    project.sq("schedule run nightly");
    let pending = project.json("work pending --all");
    assert_eq!(column(&pending, "waiting_for"), json!(["failed"]));
    project.write("rows.csv", "");
    project.paste(&pending[0], "work retry");
    assert_eq!(project.json("work pending --all"), json!([]));
}
