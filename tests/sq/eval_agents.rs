//! Agents that are evaluated in repositories of their own, by tests that they cannot see.
#![cfg(target_os = "linux")]

use std::time::Duration;

use crate::support::{model::attach_shell_user, *};

#[test]
fn five_repositories_get_one_score_through_twenty_kills() {
    let mut project = Project::new();
    let model = attach_shell_user(&mut project);
    let mut rows = String::new();
    for number in 1..=5 {
        project.write(&format!("repos/{number}/count"), format!("{number}\n"));
        // The last is not solved.
        let work = format!(
            "sleep 0.1; echo {} >> count\nsleep 0.1; cat ready >> count",
            if number == 5 { "wrong" } else { "right" }
        );
        let test = format!("test \"$(xargs < count)\" = '{number} right set-up'");
        rows += &format!("{}\n", json!({ "number": number, "work": work, "test": test }));
    }
    project.write("rows.jsonl", rows);
    let write = |check: &str| {
        let case = json!({
            "prompt": "{{ work }}", "repo": "repos/{{ number }}", "setup": "echo set-up > ready",
            "hidden": { "tests/hidden.sh": "{{ test }}" }, "check": check,
        });
        project.write("e.yaml", json!({ "dataset": { "path": "rows.jsonl" }, "case": case }).to_string());
    };
    write("sh tests/hidden.sh");
    let mut roll = dice(28);
    let mut kills = 0;
    let mut repeats = 0;
    while kills < 20 {
        repeats += 1;
        let run = format!("eval run e.yaml --concurrency 2 --repeats {repeats} --json");
        let ran = loop {
            let mut running = project.start(&run);
            if kills < 20 {
                std::thread::sleep(Duration::from_millis(100 + roll(500)));
                running.signal_if_running(Signal::KILL);
            }
            let ran = running.finish();
            if ran.code.is_some() {
                break ran.ok();
            }
            kills += 1;
        };
        let scored = &ran.json()["variants"][0];
        assert_eq!((&scored["score"], &scored["errors"]), (&json!(0.8), &json!(0)), "{scored:#}");
        assert_has(&scored["tasks"][0]["diff"], "+right\\n+set-up");
        assert_eq!(column(&scored["tasks"][0]["tool_calls"], "tool"), json!(["bash", "bash"]));
    }
    let asked = model.seen().len();
    write("grep -q wrong count");
    assert_eq!(project.json("eval run e.yaml")["variants"][0]["score"], 0.2);
    assert_eq!((model.seen().len(), project.read("repos/1/count")), (asked, "1\n".into()));
}

#[test]
fn an_agent_finds_the_answers_neither_in_files_nor_in_history() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    project.commit_all();
    let first = project.git("rev-parse HEAD");
    project.write("hidden/expected", "the-answer");
    let search = "{ grep -rs the-ans[w]er . ..; git cat-file --batch-all-objects --batch | grep -a the-ans[w]er; } | wc -l; git log --oneline | wc -l; ln -s /etc expected";
    let case = |id: &str, repo: Value| json!({ "id": id, "prompt": search, "repo": repo, "hidden": "hidden", "expect_equals": "0\n1", "check": "grep -q the-answer expected" });
    project.write("e.yaml", json!({ "tasks": [case("workspace", Value::Null), case("earlier", first.trim().into()), case("head", "HEAD".into())] }).to_string());
    project.commit_all();
    let scored = &project.json("eval run e.yaml --spec coding")["variants"][0];
    assert_eq!(scored["passed"], 3, "{scored:#}");
}
