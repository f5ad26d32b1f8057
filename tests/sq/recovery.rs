use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

const READS: &str = "total = 0\nfor n in range(4):\n    print('step', n)\n    total += len(tool_call('read', {'path': 'README.md'})['output'])\n{'total': total}\n";
const SPINS: &str = "tool_call('ls', {})\nwhile True:\n    pass\n";

fn stopped_midway(project: Project) -> Project {
    project.write("p.py", READS);
    assert!(project.crashes_at("after-commit:3", "run p.py"));
    project
}

fn spinning(project: &Project) -> Running {
    project.write("p.py", SPINS);
    let running = project.start("run p.py --json");
    until(|| project.latest()["metadata"]["usage"]["tool_calls"] == 1);
    running
}

#[test]
fn the_walkthrough_runs_as_typed() {
    let project = Project::new();
    project.write("pyproject.toml", "[project]\n");
    project.write("inspect.py", "readme = tool_call(\"read\", {\"path\": \"README.md\"})\nproject = tool_call(\"read\", {\"path\": \"pyproject.toml\"})\n{\"readme_bytes\": len(readme[\"output\"]), \"project_bytes\": len(project[\"output\"])}\n");
    let created = project.sq("work create 'Inspect project metadata' --repo . --harness pipy --role investigator --max-attempts 5 --queue").ok().out;
    assert_has(&created, "Status: queued\nGoal: Inspect project metadata\n");
    assert_has(&created, "Budget: {\"max_workers\": 1}\nTasks: 1\n  primary: investigator/pending — Implementation");
    let id = project.latest_id();
    let command = format!("work program-run {} --code inspect.py --program-id inspect", &id[..20]);
    let result = project.json(&command);
    assert_eq!(
        json!([result["output"], result["calls"], result["recovery"]]),
        json!(["{'readme_bytes': 13, 'project_bytes': 10}", 2, "fresh"])
    );
    assert_eq!(project.sq(&format!("work programs {id}")).out, "primary inspect completed revision=3 bytes=0\n");
    let calls = project.json(&format!("work invocations {id}"));
    assert_eq!(column(&calls, "invocation_id"), json!(["program/inspect/call-1", "program/inspect/call-2"]));
    assert_eq!(json!([calls[0]["replay_safe"], calls[0]["result"]["value"]["output"]]), json!([1, "# demo\nhello\n"]));
    assert_eq!(project.json(&command)["recovery"], "reused");
    assert_eq!(
        json!([project.latest()["status"], project.latest()["metadata"]["usage"]["run_count"]]),
        json!(["reviewing", 1])
    );
}

#[test]
fn a_kill_on_either_side_of_any_commit_changes_nothing() {
    let source = "import random, time\nmine = [random.random(), time.time()]\nstore('mine', mine)\nprint('stored')\n\
        a = tool_call('read', {'path': 'README.md'})['output']\n\
        b = tool_parallel([{'name': 'ls'}, {'name': 'grep', 'arguments': {'pattern': 'hel+o'}}])\nprint('read')\n\
        [a, b[1]['output'], load('mine') == mine]\n";
    let project = Project::new();
    project.write("p.py", source);
    let expected = project.json("run p.py");
    for side in ["before-commit", "after-commit"] {
        let mut nth = 1;
        while project.crashes_at(&format!("{side}:{nth}"), &format!("run p.py --id {side}-{nth}")) {
            let result = project.json(&format!("run p.py --id {side}-{nth}"));
            assert_eq!(
                [&result["value"], &result["stdout"], &result["usage"]],
                [&expected["value"], &expected["stdout"], &expected["usage"]],
                "{side}:{nth}"
            );
            assert_eq!(project.events(&text(&result["work_order_id"]), "invocation.completed").len(), 4);
            nth += 1;
        }
        assert!(nth > 7);
    }
    project.json("work verify");
}

#[test]
fn a_run_is_finished_only_once_it_is_printed() {
    let project = Project::new();
    project.write("p.py", READS);
    assert!(project.crashes_at("before-print", "run p.py"));
    let (delivered, next) = (project.json("run p.py"), project.json("run p.py"));
    assert_eq!([&delivered["recovery"], &next["recovery"]], ["reused", "fresh"]);
    assert_ne!(delivered["work_order_id"], next["work_order_id"]);
    assert_eq!(project.sq("run p.py --id k").ok().out, "step 0\nstep 1\nstep 2\nstep 3\n{\"total\":52}\n");
    assert_eq!(project.json("run p.py --id k")["recovery"], "reused");
    project.fails("run p.py --id k --input 1", "invalid_input");
    project.write("p.py", "None");
    assert_eq!(project.sq("run p.py").ok().out, "");
}

#[test]
fn drift_blocks_until_it_is_undone_or_accepted() {
    let project = stopped_midway(Project::new());
    project.write("README.md", "changed\n");
    project.write("new.txt", "");
    let blocked = project.fails("run p.py", "drift");
    assert_eq!(json!([blocked["status"], blocked["changed_paths"]]), json!(["blocked", ["README.md"]]));
    assert_has(project.sq(&format!("work status {}", project.latest_id())).out, "--accept-drift");
    project.paste(&blocked, "--accept-drift");
    assert_eq!(project.json("run p.py")["value"]["total"], 13 * 2 + 8 * 2);
    assert_eq!(project.events(&project.latest_id(), "task.drift_accepted").len(), 1);

    let project = Project::new();
    project.write("p.py", READS);
    assert!(project.crashes_at("after-commit:3", "run p.py --drift all"));
    let readme = project.repo.join("README.md");
    fs::set_permissions(&readme, fs::Permissions::from_mode(0o755)).unwrap();
    project.fails("run p.py", "drift");
    fs::set_permissions(&readme, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(project.shell("sq run p.py --json > out.json; cat out.json").ok().json()["recovery"], "continued");
}

#[test]
fn an_edited_file_starts_anew_after_safe_calls() {
    let project = stopped_midway(Project::new());
    assert_eq!(project.value_of("7", ""), 7);
    assert_eq!(column(&project.json("work list"), "status"), json!(["reviewing", "cancelled"]));
}

#[test]
fn another_binary_replays_the_journal() {
    let project = stopped_midway(Project::new());
    let upgraded = project.outside.join("sq-upgraded");
    let result = project.shell(&format!("cp {SQ} {0}; {0} run p.py --json", upgraded.display())).ok().json();
    assert_eq!(
        json!([result["recovery"], result["stdout"], result["usage"]["tool_calls"]]),
        json!(["continued", "step 0\nstep 1\nstep 2\nstep 3\n", 4])
    );
}

#[test]
fn a_damaged_checkpoint_is_never_loaded() {
    let project = stopped_midway(Project::on_sqlite());
    project.sqlite().execute("UPDATE blobs SET data = x'00' WHERE name LIKE 'checkpoint:%'", []).unwrap();
    assert_has(&project.fails("work verify", "store_refused")["error"], "SHA-256");
    project.paste(&project.fails("run p.py", "drift"), "--accept-drift");
    assert_eq!(project.json("run p.py")["value"]["total"], 52);
}

#[test]
fn a_signal_releases_the_lease_and_spends_no_attempt() {
    let project = Project::new();
    let running = spinning(&project);
    assert_eq!(project.fails("run p.py", "already_running")["status"], "running");
    running.signal(Signal::TERM);
    let ran = running.finish();
    assert_eq!((ran.code, &ran.json()["status"]), (Some(1), &json!("interrupted")));
    assert_has(ran.err, "same command");
    let task = &project.latest()["tasks"][0];
    assert_eq!(json!([task["status"], task["attempts"], task["lease_expires_at"]]), json!(["pending", 0, null]));
}

#[test]
fn cancelling_stops_a_program_and_no_kill_leaves_a_worker_behind() {
    let project = Project::new();
    let running = spinning(&project);
    project.json(&format!("work cancel {}", project.latest_id()));
    assert_eq!(running.finish().json()["status"], "cancelled");

    let worker_of = |project: &Project, running: &Running| {
        project.shell(&format!("pgrep -P {} -f subprocess", running.0.id())).ok().out
    };
    let project = Project::new();
    let running = spinning(&project);
    let worker = worker_of(&project, &running);
    drop(running);
    until(|| process_state(&worker).is_none());

    let project = Project::new();
    let running = spinning(&project);
    project.shell(&format!("kill -9 {}", worker_of(&project, &running))).ok();
    assert_eq!(running.finish().json()["error_code"], "interpreter_crashed");
    project.json("work verify");
}

#[test]
fn a_bug_gives_a_traceback_and_what_was_printed() {
    let project = Project::new();
    project.write("p.py", "print('before')\nrow = {}\nrow['outptu']\n");
    let failed = project.fails("run p.py", "program_error");
    assert_eq!([&failed["status"], &failed["stdout"]], ["failed", "before\n"]);
    assert_has(text(&failed["traceback"]), "File \"p.py\", line 3, in <module>\n    row['outptu']");
    assert_has(project.sq(&format!("work status {}", project.latest_id())).out, "sq work fork");
}

#[test]
fn many_open_a_new_store_and_one_runs_the_task() {
    let project = Project::new();
    let opening: Vec<_> = (0..16).map(|_| project.start("work list")).collect();
    opening.into_iter().for_each(|running| drop(running.finish().ok()));
    project.write("p.py", READS);
    let id = project.create("--code p.py --queue");
    let racing: Vec<_> = (0..4).map(|_| project.start(&format!("work program-run {id} --json"))).collect();
    assert_eq!(racing.into_iter().map(Running::finish).filter(|ran| ran.json()["recovery"] == "fresh").count(), 1);
    assert_eq!(project.events(&id, "task.claimed").len(), 1);
}

#[test]
fn state_is_private_and_ignored_and_other_databases_are_refused() {
    let project = Project::on_sqlite();
    project.write("sub/p.py", READS);
    project.write(".superqode/policy.yaml", "version: 1\n");
    project.shell("cd sub; sq run p.py").ok();
    assert_eq!(project.git("status --porcelain -uall .superqode"), "?? .superqode/policy.yaml\n");
    assert_eq!(fs::metadata(project.repo.join(".superqode/work.sqlite3")).unwrap().permissions().mode() & 0o777, 0o600);
    project.sqlite().execute("UPDATE sq_schema SET version = 999", []).unwrap();
    assert_has(&project.fails("work list", "store_refused")["error"], "newer");
    rusqlite::Connection::open(project.repo.join("theirs.db")).unwrap().execute("CREATE TABLE t (x)", []).unwrap();
    let before = fs::read(project.repo.join("theirs.db")).unwrap();
    project.fails("work --store theirs.db list", "store_refused");
    assert_eq!(fs::read(project.repo.join("theirs.db")).unwrap(), before);
}

#[test]
fn a_backup_that_is_not_in_wal_mode_opens() {
    let project = Project::on_sqlite();
    project.value_of(READS, "");
    project.sqlite().execute("VACUUM INTO ?1", [project.outside.join("backup").to_str()]).unwrap();
    assert_eq!(items(&project.json("work list --store ../backup")).len(), 1);
}

#[test]
fn a_temporary_run_stores_nothing() {
    let project = Project::on_sqlite();
    project.write("p.py", READS);
    assert_eq!(project.json("run p.py --temporary")["checkpointed"], false);
    assert!(!project.repo.join(".superqode").exists());
}

#[test]
fn a_closed_pipe_loses_nothing() {
    let project = Project::new();
    project.write("p.py", "print('x' * 1000000)");
    assert_eq!(project.shell("sq run p.py | true").err, "");
    assert_eq!(project.json("run p.py")["recovery"], "reused");
}
