//! Work that goes back to its implementer: from a reviewer, a failed test or a person.

use crate::support::{
    model::{attach, calls, says},
    *,
};

/// It writes how often the work was sent back to `round`, and as a reviewer wants `approved_at`.
fn team(project: &mut Project, approved_at: &'static str) -> http::Server {
    attach(project, move |prompt, said| match (prompt.contains("You are the reviewer"), said) {
        (true, _) => {
            let verdict = if prompt.contains(approved_at) { "approved" } else { "changes_requested" };
            says(&format!("SUPERQODE_REVIEW: {}", json!({ "verdict": verdict, "issues": ["one more line"] })))
        }
        (false, []) => calls(&[("bash", json!({ "command": "touch log; echo line-$(wc -l < log) >> log" }))]),
        (false, _) => says("done"),
    })
}

fn tasks(project: &Project, id: &str) -> Value {
    column(&project.json(&format!("work status {id}"))["tasks"], "task_id")
}

#[test]
fn a_review_sends_work_back_and_what_follows_it_waits_for_the_last_round() {
    let mut project = Project::new();
    let model = team(&mut project, "+line-2");
    project.write("../after.py", "open('log').read()");
    let id = project.order_of(&[
        ("write", ""),
        ("review", "--role reviewer --depends-on primary"),
        ("read", "--code ../after.py --isolation worktree --depends-on t1"),
    ]);
    let ran = project.json(&format!("work run {id}"));
    assert_has(items(&ran["executions"]).last().unwrap(), "line-2");
    assert_eq!(
        tasks(&project, &id),
        json!(["primary", "t1", "t2", "primary.round-2", "t1.round-2", "primary.round-3", "t1.round-3"])
    );
    assert_has(&model.seen()[3].body, "one more line");
    assert_has(project.sq(&format!("work diff {id} --stat")).out, "log | 3 +++");
    project.json("work verify");
}

#[test]
fn when_the_rounds_are_spent_a_person_can_give_another() {
    let mut project = Project::new();
    let model = team(&mut project, "+line-2");
    let id = project.order_of(&[("write", "--max-rounds 1"), ("review", "--role reviewer --depends-on primary")]);
    let blocked = project.fails(&format!("work run {id}"), "review_failed");
    let asked = model.seen().len();
    project.paste(&blocked, "send-back");
    project.json(&format!("work run {id}"));
    assert_has(&model.seen()[asked].body, "what to change");
    assert_has(&model.seen()[asked].body, "one more line");

    project.json(&format!("work approve {id}"));
    project.json(&format!("work send-back {id} --comment 'and a fourth'"));
    project.fails(&format!("work merge {id}"), "invalid_state");
    project.json(&format!("work run {id}"));
    assert_has(project.sq(&format!("work diff {id}")).out, "+line-3");
    assert_eq!(project.json(&format!("work watch {id}"))["gates"]["approved_reviews"], 2);
}

#[test]
fn a_failed_test_sends_work_back_before_anyone_reviews_it() {
    let mut project = Project::new();
    let model = team(&mut project, "+line-1");
    let test = "--acceptance-test \"sh -c 'grep line-1 log || { echo too short; exit 1; }'\"";
    let id = project.order_of(&[("write", test), ("review", "--role reviewer --depends-on primary")]);
    project.json(&format!("work run {id}"));
    assert_eq!(tasks(&project, &id), json!(["primary", "t1", "primary.round-2"]));
    assert_has(&model.seen()[2].body, "  too short");
    project.json(&format!("work check {id}"));

    let hopeless = project.order_of(&[("write", "--acceptance-test false")]);
    project.json(&format!("work run {hopeless}"));
    assert_eq!(items(&tasks(&project, &hopeless)).len(), 4);
    assert_eq!(project.sq(&format!("work check {hopeless}")).code, Some(2));
}

#[test]
fn a_programs_patch_can_have_a_reviewer() {
    let mut project = Project::new();
    let _model = team(&mut project, "+line-0");
    for (line, ending) in [("line-0", None), ("other", Some("review_failed"))] {
        project.write("../p.py", format!("open('log', 'w').write('{line}')"));
        let id = project.order_of(&[
            ("write", "--code ../p.py --allow-write --isolation worktree"),
            ("review", "--role reviewer --depends-on primary"),
        ]);
        assert_eq!(project.sq(&format!("work run {id} --json")).json()["error_code"].as_str(), ending);
    }
}
