//! Models' tasks in worktrees: kills, conflicts, reviews, and what each is told.

use std::collections::HashSet;
use std::{fs, time::Duration};

use crate::support::{
    model::{attach, attach_shell_user, calls, says},
    *,
};

fn with_numbers() -> Project {
    let project = Project::new();
    project.write("numbers.txt", (1..=30).map(|number| format!("{number}\n")).collect::<String>());
    project.write(".gitignore", "build/\n");
    project.commit_all();
    project
}

/// None of these commands can be run twice unnoticed.
fn team(project: &Project) -> String {
    let work = |name: &str, line: u32| {
        let appends: String = (1..=6)
            .map(|step| format!("\necho {step}a >> {name}/log; sleep 0.05; echo {step}b >> {name}/log"))
            .collect();
        format!(
            "mkdir {name} && mkdir {name}/empty build\nsed -i '{line}s/$/ {name}/' numbers.txt{appends}\ntouch {name}/empty/used"
        )
    };
    let [first, second, third] = [work("one", 1), work("two", 15), work("three", 30)];
    project.order_of(&[
        // Kills that find no new call finished use up attempts, as a crash loop does.
        (&first, "--max-workers 3 --max-attempts 1000"),
        (&second, "--max-attempts 1000"),
        (&third, "--depends-on primary --max-attempts 1000"),
        ("review", "--role reviewer --depends-on t1 --depends-on t2 --max-attempts 1000"),
    ])
}

#[test]
fn three_agents_and_a_reviewer_make_the_same_patch_through_fifty_kills() {
    let mut project = with_numbers();
    let model = attach_shell_user(&mut project);
    let calm = team(&project);
    project.json(&format!("work run {calm}"));
    let expected = project.sq(&format!("work diff {calm}")).ok().out;
    assert_has(&expected, "+15 two");
    assert_has(&model.seen().last().unwrap().body, "+30 three");
    let turns = model.seen().len();

    let mut roll = dice(16);
    let mut kills = 0;
    let mut id = String::new();
    while kills < 50 {
        id = team(&project);
        let asked_before = model.seen().len();
        let killed_before = kills;
        while project.json(&format!("work status {id}"))["status"] != "reviewing" {
            if kills == 50 {
                project.json(&format!("work run {id}"));
                break;
            }
            let different_turns = || {
                model.seen()[asked_before..].iter().map(|request| request.body.clone()).collect::<HashSet<_>>().len()
            };
            let asked = different_turns();
            let mut worker = project.start(&format!("work run {id}"));
            // Most kills wait for a turn that was never asked before, so that a slow machine gets on too.
            if kills % 3 != 0 {
                until(|| different_turns() > asked || worker.0.try_wait().unwrap().is_some());
            }
            std::thread::sleep(Duration::from_millis(roll(150)));
            worker.signal_if_running(Signal::KILL);
            let ran = worker.finish();
            assert_ne!(ran.code, Some(1), "{ran:?}");
            kills += usize::from(ran.code.is_none());
            project.await_recovery();
        }
        assert_eq!(project.sq(&format!("work diff {id}")).ok().out, expected);
        assert!(model.seen().len() - asked_before <= turns + 2 * (kills - killed_before));
    }

    project.write("README.md", "an unrelated edit\n");
    project.json(&format!("work approve {id}"));
    project.json(&format!("work merge {id}"));
    assert_eq!(project.git("status --short"), " M README.md\n M numbers.txt\n?? one/\n?? three/\n?? two/\n");
    project.json(&format!("work rollback {id}"));
    assert_eq!(project.git("status --short"), " M README.md\n");
    project.json("work verify");
}

#[test]
fn a_task_goes_on_in_another_clone_from_the_store_alone() {
    let mut project = with_numbers();
    let model = attach_shell_user(&mut project);
    project.write("draft.txt", "not committed\n");
    let id = project
        .order_of(&[("echo first >> draft.txt; mkdir kept\necho second >> draft.txt; ls -d kept; cat draft.txt", "")]);
    assert!(project.crashes_at("after-dispatch:4", &format!("work run {id}")));
    project.shell("rm -r ../.superqode/working; git init -q ../stranger; git clone -q . ../clone").ok();
    assert_has(&project.fails(&format!("work run {id} --repo ../stranger"), "git")["hint"], "Fetch");
    project.json(&format!("work resume {id}"));
    let ran = project.json(&format!("work run {id} --repo ../clone"));
    assert_eq!(ran["executions"][0]["content"], "|kept\nnot committed\nfirst\nsecond\n");
    assert_eq!(model.seen().len(), 3);
}

#[test]
fn a_conflict_blocks_keeps_both_patches_and_can_be_resolved() {
    let mut project = with_numbers();
    let _model = attach_shell_user(&mut project);
    let id = project
        .order_of(&[("sed -i 1s/1/mine/ numbers.txt", "--max-workers 2"), ("sed -i 1s/1/yours/ numbers.txt", "")]);
    // The first task is left waiting just after it has taken its start.
    assert!(project.crashes_at("before-dispatch:1", &format!("work worker {id} --once")));
    project.await_recovery();
    project.json(&format!("work claim {id} --worker elsewhere"));
    project.json(&format!("work worker {id} --once"));
    project.json(&format!("work recover {id} --stale-after 0"));
    let blocked = project.fails(&format!("work run {id}"), "conflict");
    assert_eq!(project.json(&format!("work watch {id}"))["gates"]["conflicts"], json!(["numbers.txt"]));
    let artifacts = project.json(&format!("work artifacts {id}"));
    let of_kind = |kind: &'static str| items(&artifacts).iter().filter(move |artifact| artifact["kind"] == kind);
    let patches: String = of_kind("task_integration").map(|artifact| text(&artifact["content"])).collect();
    assert!(patches.contains("+mine") && patches.contains("+yours"), "{patches}");

    project.paste(&blocked, "--accept-drift");
    project.fails(&format!("work run {id}"), "conflict");
    let worktree = text(&of_kind("workspace").find(|artifact| artifact["task_id"] == "primary").unwrap()["path"]);
    project.shell(&format!("sed -i '/^[<=>]/d' {worktree}/numbers.txt")).ok();
    project.paste(&blocked, "--accept-drift");
    project.json(&format!("work run {id}"));
    assert_has(project.sq(&format!("work diff {id}")).out, "-1\n+yours\n+mine\n");
}

#[test]
fn a_refusal_blocks_until_the_patch_is_mended_and_reviewed_again() {
    let mut project = with_numbers();
    let _model = attach_shell_user(&mut project);
    let id = project
        .order_of(&[("echo B''UG > new.txt", "--max-rounds 0"), ("review", "--role reviewer --depends-on primary")]);
    let blocked = project.fails(&format!("work run {id}"), "review_failed");
    assert_eq!(blocked["error"], "Reviewer requested changes: a bug");
    project.fails(&format!("work approve {id}"), "invalid_state");
    let status = project.sq(&format!("work status {id}")).out;
    let worktree = status.lines().find_map(|line| line.strip_prefix("Worktree: ")).unwrap();
    fs::write(format!("{worktree}/new.txt"), "mended\n").unwrap();
    project.paste(&blocked, "resume");
    project.json(&format!("work run {id}"));
    let gates = &project.json(&format!("work watch {id}"))["gates"];
    assert_eq!((&gates["reviews"], &gates["approved_reviews"]), (&json!(2), &json!(1)));
    assert_has(project.sq(&format!("work diff {id}")).out, "+mended");
}

#[test]
fn a_missing_verdict_blocks_only_in_worktrees_and_a_refusal_anywhere() {
    let mut project = with_numbers();
    let _model = attach_shell_user(&mut project);
    let run = |goal, flags| format!("work run {} {flags}", project.order_of(&[(goal, "--role reviewer")]));
    project.json(&run("mumble", ""));
    project.fails(&run("mumble", "--isolation worktree"), "review_failed");
    let refused = run("review\nBUG", "");
    project.paste(&project.fails(&refused, "review_failed"), "resume");
    project.fails(&refused, "review_failed");
    assert_eq!(project.json(&format!("work watch {}", project.latest_id()))["gates"]["reviews"], 2);
}

#[test]
fn a_tester_has_a_shell_and_may_leave_no_change() {
    let mut project = with_numbers();
    let _model = attach_shell_user(&mut project);
    let id = project.order_of(&[
        ("mkdir build; touch build/out; wc -l < numbers.txt", "--role tester"),
        ("touch x", "--role tester"),
    ]);
    let blocked = project.fails(&format!("work run {id}"), "policy_denied");
    assert_eq!(blocked["executions"][0]["content"], "30\n");
    assert_has(&blocked["work_order"]["artifacts"], "workspace_violation");
    project.paste(&blocked, "--accept-drift");
    project.json(&format!("work run {id}"));
    assert_eq!(project.json(&format!("work approve {id}"))["status"], "accepted");
}

#[test]
fn a_model_gets_the_repositorys_instructions_and_its_dependencies_evidence() {
    let mut project = with_numbers();
    project.write("AGENTS.md", "\u{feff}Use tabs.\r\n");
    let reference = std::sync::Arc::new(std::sync::OnceLock::<String>::new());
    let known = reference.clone();
    let model = attach(&mut project, move |prompt, said| match (prompt.starts_with("look"), said) {
        (true, []) => calls(&[("read_file", json!({ "path": "README.md" }))]),
        (true, _) => says("it is a demo"),
        (false, []) => calls(&[("read_context_chunk", json!({ "reference": known.get() }))]),
        (false, _) => says(said[0]),
    });
    let id = project.order_of(&[("look", "--role investigator --reuse-evidence"), ("build", "--depends-on primary")]);
    project.json(&format!("work run {id} --max-tasks 1"));
    let evidence = || project.json(&format!("work evidence {id} --task t1"));
    assert_eq!(column(&evidence(), "freshness"), json!(["current", "unknown"]));
    reference.set(text(&evidence()[1]["reference"])).unwrap();
    assert_has(&project.json(&format!("work run {id}"))["executions"][0]["content"], "1: # demo");
    let opening = model.seen()[2].json();
    assert_has(&opening["messages"][0], "Use tabs.");
    assert_has(&opening["messages"][1], "it is a demo");

    project.write("README.md", "changed");
    let chunk =
        project.json(&format!("work evidence {id} --task t1 --read {} --limit 27", text(&evidence()[0]["reference"])));
    assert_eq!((&chunk["text"], &chunk["eof"]), (&json!("[WorkOrder evidence: stale;"), &json!(false)));
    project.fails(&format!("work evidence {id} --task primary --read {}", reference.get().unwrap()), "not_found");
}

#[test]
fn a_second_writer_in_one_checkout_is_warned() {
    let mut project = with_numbers();
    let _model = attach_shell_user(&mut project);
    let meet = |own, other| format!("touch {own}; until test -e {other}; do sleep 0.01; done");
    let id = project.order_of(&[(&meet("a", "b"), "--max-workers 2"), (&meet("b", "a"), "")]);
    assert_has(project.sq(&format!("work run {id} --isolation none")).ok().err, "with another writer");
}
