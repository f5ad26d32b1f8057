use crate::support::*;

#[test]
fn an_order_goes_from_draft_to_accepted() {
    let project = Project::new();
    let id = project.create("--max-risk medium");
    let work = |rest: &str| format!("work {}", rest.replace('W', &id));
    project.json(&work("add-task W second --task-id Two_B --depends-on primary --acceptance-test 'test -f built'"));
    project.fails(&work("add-task W g --task-id c --depends-on c"), "invalid_input");
    project.fails(&work("add-task W g --task-id c --depends-on nope"), "invalid_input");
    assert_eq!(project.json("work claim --worker w"), Value::Null);
    project.json(&work("queue W"));
    assert_has(project.sq(&work("tree W")).out, "two-b [implementer/pending] two-b <- primary");
    assert_eq!(
        project.json(&work("policy W --task primary --risk high"))["decision"]["violations"][0]["code"],
        "risk_denied"
    );

    assert_eq!(project.json("work claim --worker w")["task"]["task_id"], "primary");
    project.fails(&work("complete W primary --worker other"), "fenced");
    project.json(&work("fail W primary --worker w --error oops"));
    project.json("work claim --worker w");
    ["heartbeat W primary", "complete W primary", "fail W primary --error e"]
        .iter()
        .for_each(|command| drop(project.fails(&work(&format!("{command} --worker w --attempt 1")), "fenced")));
    project.json(&work("complete W primary --worker w --attempt 2"));
    project.fails(&work("check W"), "invalid_state");
    project.json("work claim --worker w");
    assert_eq!(project.json(&work("complete W two-b --worker w"))["status"], "reviewing");

    project.fails(&work("approve W"), "invalid_state");
    assert_eq!(project.sq(&work("check W")).code, Some(2));
    project.write("built", "");
    assert_eq!(project.json(&work("check W"))["results"][0]["status"], "passed");
    project.json(&work("artifact-add W --kind note --content \"it's; DROP TABLE\""));
    assert_eq!(project.json(&work("approve W"))["decision"]["verdict"], "accepted");
    assert_eq!(project.json(&work("cancel W"))["status"], "accepted");
    assert_eq!(project.json(&work("artifacts W"))[2]["content"], "it's; DROP TABLE");
    assert_eq!(project.json(&work("watch W --events 1"))["events"][0]["type"], "work.accepted");
}

#[test]
fn a_request_id_returns_the_first_order() {
    let project = Project::new();
    assert_eq!(project.create("--request-id r"), project.create("--request-id r"));
    project.fails("work create other --request-id r", "invalid_input");
    project.fails("work create goal --max-attempts 0", "usage");
}

#[test]
fn another_hosts_lease_lasts_until_an_operator_overrides_it() {
    let project = Project::new();
    project.create("--queue");
    for status in ["queued", "failed"] {
        project.json("work claim --worker far-away");
        assert_eq!(project.json("work recover"), json!([]));
        assert_eq!(project.json("work recover --stale-after 0")[0]["status"], status);
    }
}

#[test]
fn gc_removes_only_what_is_finished() {
    let project = Project::new();
    project.value_of("'x' * 2000000", "");
    let (kept, size) = (project.create("--queue"), || {
        std::fs::metadata(project.repo.join(".superqode/work.sqlite3")).map_or(0, |file| file.len())
    });
    assert_eq!(project.json("work gc --older-than 30d")["count"], 0);
    assert_eq!(project.json("work gc --older-than 0s --dry-run")["count"], 1);
    assert_eq!(project.json("work gc --older-than 0s --shrink")["count"], 1);
    assert_eq!(column(&project.json("work list"), "work_order_id"), json!([kept]));
    assert!(size() < 1_000_000);
    project.json("work verify");
}

#[test]
fn an_acceptance_test_that_needs_a_shell_is_warned_of_and_never_passes() {
    let project = Project::new();
    project.write("p.py", "1");
    assert_has(project.sq("work create goal --code p.py --queue --acceptance-test 'true && false'").ok().err, "sh -c");
    project.json("work run last");
    let checked = project.sq("work check last");
    assert_eq!(checked.code, Some(2));
    assert_has(checked.out, "needs a shell");
}
