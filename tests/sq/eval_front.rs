//! `sq eval`: datasets, stored replies, graders and the gate.

use std::time::Duration;

use crate::support::{
    http::{Server, reply},
    model::{attach, says},
    *,
};

const GSM8K: &str = "dataset: {path: test.jsonl, limit: 300}\ncase:\n  prompt: \"{{ question }}\"\n  expect_number: \"{{ answer | split('####') | last }}\"\n";

/// Row `n` asks for `n` thousand.
fn with_rows(count: usize) -> Project {
    let project = Project::new();
    let row = |n| {
        format!(
            "{}\n",
            json!({ "question": format!("Thousands: {n}"), "answer": format!("1 <<2*3=6>>6\n#### {n},000") })
        )
    };
    project.write("test.jsonl", (1..=count).map(row).collect::<String>());
    project.write("gsm8k.yaml", GSM8K);
    project
}

/// The model `b` is wrong about every even number, and any other is right.
fn attach_both(project: &mut Project) -> Server {
    let server = Server::start(|request| {
        let body = request.json();
        let prompt = body["messages"][0]["content"].to_string();
        let asked: usize = prompt.chars().filter(char::is_ascii_digit).collect::<String>().parse().unwrap();
        let said =
            format!("It is ${}.00", if body["model"] == "b" && asked.is_multiple_of(2) { 0 } else { asked * 1000 });
        std::thread::sleep(Duration::from_millis(5));
        match request.path.as_str() {
            "/v1/messages" => {
                reply(200, &[], &json!({ "content": [{ "type": "text", "text": said }], "stop_reason": "end_turn" }))
            }
            _ => says(&said),
        }
    });
    project.set("SUPERQODE_MODEL", "gpt-4o-mini");
    project.set("OPENAI_BASE_URL", &server.url);
    project.set("ANTHROPIC_BASE_URL", &server.url);
    server
}

#[test]
fn the_example_runs_through_twenty_kills_and_regrading_asks_nothing() {
    let mut project = with_rows(100);
    let model = attach_both(&mut project);
    let run = "eval run gsm8k.yaml --model openai/a --model anthropic/b --repeats 3 --concurrency 16";
    let mut roll = dice(17);
    for kill in 0..20 {
        let point = ["after-dispatch", "before-commit", "after-commit"][kill % 3];
        assert!(project.crashes_at(&format!("{point}:{}", 5 + roll(20)), run));
    }
    assert_has(project.sq("eval list").ok().out, "gsm8k.yaml: anthropic/b, 0 of 300");
    assert_eq!(project.json("eval list")[0]["state"], "unfinished");
    let report = project.json(run);
    assert_eq!(column(&project.json("eval list"), "state"), json!(["ended"]));
    model.settle();
    let asked = model.seen().len();
    assert!((600..=600 + 20 * 16).contains(&asked), "{asked}");
    assert!(model.seen().iter().all(|request| !request.body.contains("system") && !request.body.contains("tools")));
    assert_eq!(column(&report["variants"], "score"), json!([1.0, 0.5]));
    let second = &report["variants"][1];
    assert_eq!(
        json!([second["model"], second["difference"]["mean"], second["pass_at_k"]["3"]]),
        json!(["anthropic/b", -0.5, 0.5])
    );
    assert!((second["stderr"].as_f64().unwrap() - 0.050_25).abs() < 1e-5);

    project.write("unrelated.txt", "x");
    project.write(
        "gsm8k.yaml",
        format!("{GSM8K}  expect_regex: '5000'\nmodel_policy: {{config: {{input_price: 1, output_price: 0}}}}"),
    );
    assert_eq!(column(&project.json(run)["variants"], "score"), json!([0.11, 0.1]));
    assert_eq!(model.seen().len(), asked);
    project.json(&format!("{run} --fresh --only 7"));
    assert_eq!(model.seen().len(), asked + 6);
}

#[test]
fn the_gate_the_table_and_the_views_agree() {
    let mut project = with_rows(20);
    let _model = attach_both(&mut project);
    project.shell("sq eval run gsm8k.yaml --model a --json > ../a.json").ok();
    let first = text(&project.json("eval show last")["run_id"]);
    project.json(&format!("eval run gsm8k.yaml --model a --fresh --baseline {first}"));
    project.json("eval run gsm8k.yaml --model b --baseline ../a.json --max-drop 0.6");
    let gate = "eval run gsm8k.yaml --model b --baseline ../a.json --max-drop 0.1";
    let shown = project.sq(&format!("{gate} --junit j.xml --html page.html"));
    let printed = project.sq(&format!("{gate} --json"));
    assert_eq!((shown.code, printed.code, &printed.json()["status"]), (Some(2), Some(2), &json!("regressed")));
    assert_has(shown.out, "openai/b  regressed  0.500");
    for part in
        [r#"<testsuites name="sq eval""#, r#"<testsuite name="openai/b""#, ">expected 2000, and the answer is 0"]
    {
        assert_has(project.read("j.xml"), part);
    }
    assert_has(project.read("page.html"), "It is $0.00");

    let failed = &project.json("eval show last --failed")["variants"][0]["tasks"];
    assert_eq!(
        json!([items(failed).len(), failed[0]["prompt"], failed[0]["reply"]]),
        json!([10, "Thousands: 2", "It is $0.00"])
    );
    assert_eq!(items(&project.json(&format!("eval compare {first} last"))[0]["worse"]).len(), 10);
    assert_eq!(items(&project.json("eval list")).len(), 3);
    project.fails("eval run gsm8k.yaml --model b --only 1 --baseline ../a.json", "check_failed");
    project.fails("eval run gsm8k.yaml --model b --max-drop 0.1", "usage");
    project.write("reworded.yaml", GSM8K.replace("{{ question }}", "Say: {{ question }}"));
    let reworded = project.json("eval run reworded.yaml --model a --baseline ../a.json");
    assert_eq!(reworded["variants"][0]["difference"]["cases"], 20);
}

#[test]
fn datasets_are_read_as_they_are_saved_and_a_gap_names_its_row() {
    let mut project = Project::on_sqlite();
    let _model = attach(&mut project, |prompt, _| says(&format!("{} letters", prompt.chars().count())));
    let run = |name: &str, content: &str| {
        project.write(name, content);
        project.write(
            "e.yaml",
            format!(
                "dataset: {{path: {name}}}\ncase: {{prompt: '{{{{ q }}}}', expect_number: '{{{{ row[\"the n\"] }}}}'}}"
            ),
        );
        project.sq("eval run e.yaml --json").json()
    };
    for (name, content) in [
        ("a.csv", "\u{feff}q; the n \r\n\r\n\"é;\r\n\";3\r\n;\r\nab;2.0\r\n"),
        ("b.csv", "sep=,\nq,the n,\nabc,3,\nab,2"),
        ("c.tsv", "q\tthe n\na,c\t3\nab\t2\n"),
        ("d.json", "{\"version\": 1, \"data\": [{\"q\": \"abc\", \"the n\": 3}, {\"q\": 12, \"the n\": 2.0}]}"),
        ("e.jsonl", "\u{feff}{\"q\": \"abc\", \"the n\": 3}\r\n\r\n{\"q\": \"ab\", \"the n\": \"2\"}"),
    ] {
        let report = run(name, content);
        assert_eq!(report["variants"][0]["passed"], 2, "{report:#}");
    }
    assert_has(
        &run("f.jsonl", "{\"q\": \"a\", \"the n\": 1}\n\n{\"q\": null, \"the n\": 1}")["error"],
        "f.jsonl:3: case.prompt: the row has no value for `q`",
    );
    assert_has(&run("g.csv", "q;the n\na;1,5")["error"], "g.csv:2: case.expect_number");
}

#[test]
fn a_grader_that_broke_is_an_error_and_is_graded_again() {
    let mut project = Project::new();
    let model = attach(&mut project, |prompt, _| match serde_json::from_str::<Value>(prompt) {
        Ok(question) if question["rubric"] == "mumble" => says("Hard to say."),
        Ok(question) => {
            says(&format!("```json\n{}\n```", json!({ "passed": question["reply"] == "1.0", "reason": "so it is" })))
        }
        Err(_) => says("1.0"),
    });
    let sandboxed = if cfg!(target_os = "linux") { "! touch mark" } else { "true" };
    project.write("rows.jsonl", json!({ "odd": "$(touch mark) ' \"" }).to_string());
    let run = |python: &str, check: Value, rubric: &str| {
        let tasks = json!([
            { "id": "equal", "prompt": "a", "expect_equals": 1 },
            { "id": "spelled", "prompt": "b", "expect_equals": "1" },
            { "id": "near", "prompt": "c", "expect_number": { "value": 1.04, "tolerance": 0.05 } },
            { "id": "python", "prompt": "d", "python": python },
            { "id": "check", "prompt": "e", "check": check },
            { "id": "judged", "prompt": "f", "judge": { "model": "openai/judge", "rubric": rubric } },
        ]);
        let case = json!({ "prompt": "g", "check": format!("test {{{{ odd }}}} = \"$SQ_CASE_ODD\" && test -z \"$OPENAI_API_KEY\" && {sandboxed}") });
        project
            .write("e.json", json!({ "tasks": tasks, "dataset": { "path": "rows.jsonl" }, "case": case }).to_string());
        project.sq("eval run e.json --json").json()["variants"][0].take()
    };
    let broken = run("1 / 0", json!({ "command": "sleep 60", "timeout": 1 }), "mumble");
    assert_eq!(
        column(&broken["tasks"], "status"),
        json!(["passed", "failed", "passed", "error", "failed", "error", "passed"])
    );
    assert_eq!(broken["tasks"][3]["reply"], broken["tasks"][0]["reply"]);
    assert_has(project.sq("eval list").ok().out, "(2 with errors)");
    assert_eq!((&broken["score"], model.seen().len()), (&json!(0.6), 8));
    assert_eq!(broken["score_range"], json!([0.4286, 0.7143]));
    let mended = run("float(reply) == 1 and case['id'] == 'python'", json!("exit 0"), "one");
    assert_eq!(
        column(&mended["tasks"], "status"),
        json!(["passed", "failed", "passed", "passed", "passed", "passed", "passed"])
    );
    assert_eq!((&mended["tasks"][5]["total_tokens"], model.seen().len()), (&json!(30), 9));
    assert!(!project.repo.join("mark").exists());
}

#[test]
fn a_cap_on_cost_holds_over_all_variants_and_loses_nothing() {
    let mut project = with_rows(30);
    let model = attach_both(&mut project);
    project.write(
        "gsm8k.yaml",
        format!("{GSM8K}model_policy: {{config: {{input_price: 0, output_price: 1000, max_tokens: 5}}}}"),
    );
    let run = "eval run gsm8k.yaml --model a --model b --max-cost";
    for _ in 0..2 {
        project.fails(&format!("{run} 0.2"), "budget_exhausted");
        assert_eq!(model.seen().len(), 40);
    }
    project.json(&format!("{run} 1"));
    assert_eq!(model.seen().len(), 60);
}

#[test]
fn a_baseline_that_was_cut_short_passes_no_gate() {
    let mut project = with_rows(20);
    let _model = attach_both(&mut project);
    project.write(
        "gsm8k.yaml",
        format!("{GSM8K}model_policy: {{config: {{input_price: 0, output_price: 1000, max_tokens: 5}}}}"),
    );
    project.shell("sq eval run gsm8k.yaml --model a --max-cost 0.02 --json > ../part.json");
    let refused = project.fails("eval run gsm8k.yaml --model a --baseline ../part.json", "check_failed");
    assert_has(&refused["error"], "no grade for 16 case(s)");
}

#[test]
fn harness_eval_asks_again_only_when_it_is_told_to() {
    let mut project = with_rows(2);
    let _model = attach_both(&mut project);
    let run = "harness eval --spec no-tool --tasks gsm8k.yaml --live --recovery-store ../e.sqlite3";
    assert!(project.crashes_at("after-dispatch:1", run));
    project.fails(run, "unknown_outcome");
    assert_eq!(project.json(&format!("{run} --on-unknown retry"))["variants"][0]["passed"], 2);
}

#[test]
fn an_evaluation_that_a_later_one_has_outrun_needs_nobody() {
    let project = Project::new();
    let cases = |check| format!("tasks: [{{id: a, code: '1', check: {check}}}, {{id: b, code: '2', check: {check}}}]");
    project.write("e.yaml", cases("no-such-command"));
    project.fails("eval run e.yaml", "check_failed");
    let pending = project.json("work pending --all");
    assert!(!text(&pending[0]["hint"]).contains("worker"), "{pending}");
    let shown = project.fails(&format!("eval show {}", text(&pending[0]["work_order_id"])), "not_found");
    assert_has(&shown["hint"], "work status");
    project.write("e.yaml", cases("cat"));
    project.json("eval run e.yaml");
    assert_eq!(project.json("work pending --all"), json!([]));
    project.json("work gc --older-than 0s");
    assert_eq!(project.json("work list"), json!([]));
}

#[test]
fn gc_keeps_an_outrun_evaluation_that_had_effects() {
    let project = Project::new().with_ledger(json!({}));
    let write_cases = |check| {
        let case = json!({ "id": "a", "code": format!("{APPEND}append('a')"), "check": check });
        project.write("e.yaml", json!({ "tasks": [case] }).to_string());
    };
    write_cases("no-such-command");
    project.fails("eval run e.yaml --harness ledger", "check_failed");
    let outrun = project.latest_id();
    write_cases("cat");
    project.json("eval run e.yaml --harness ledger");
    assert_eq!(project.effects(), ["a"]);
    project.json("work gc --older-than 0s");
    assert_eq!(column(&project.json("work list"), "work_order_id"), json!([outrun]));
}

#[test]
fn a_fork_of_a_case_does_not_let_its_evaluation_repeat_an_effect() {
    let front = "eval run e.yaml --spec ledger";
    let classic = "harness eval --tasks e.yaml --spec .superqode/harnesses/ledger.json --live --reuse-unchanged \
                   --recovery-store .superqode/work.sqlite3";
    // The effect is first the fork's, and then the evaluation's own.
    for (run, steps) in [(classic, "wait_for('go')\nappend('a')"), (front, "append('a')\nwait_for('go')")] {
        let project = Project::on_sqlite().with_ledger(json!({}));
        let cases = json!([{ "id": "a", "code": format!("{APPEND}{steps}") }, { "id": "b", "code": "1" }]);
        project.write("e.yaml", json!({ "tasks": cases }).to_string());
        project.fails(run, "waiting");
        project.json("work signal last go");
        let fork = text(&project.json("work fork last")["work_order_id"]);

        assert_has(&project.fails(run, "effects_committed")["hint"], "--retry-errors");
        assert_eq!(project.effects(), ["a"]);
        project.fails(&format!("{run} --retry-errors"), "waiting");
        assert_eq!(project.json(&format!("work status {fork}"))["superseded_by"], project.latest_id());
        assert_eq!(column(&project.json("work pending --all"), "work_order_id"), json!([project.latest_id()]));
    }
}

#[test]
fn an_unfinished_case_keeps_its_effects_through_a_changed_workspace_cancel_and_gc() {
    let project = Project::new().with_ledger(json!({}));
    let case = json!({ "id": "a", "code": format!("{APPEND}append('a')\nwait_for('go')") });
    project.write("e.yaml", json!({ "tasks": [case] }).to_string());
    let run = "eval run e.yaml --spec ledger";
    project.fails(run, "waiting");
    project.write("notes.txt", "new");
    project.fails(run, "effects_committed");
    project.paste(&project.fails("work cancel last --cleanup", "invalid_state"), "work cancel");
    assert_eq!(project.json("work gc --older-than 0s")["count"], 0);
    project.fails(run, "effects_committed");

    project.fails(&format!("{run} --fresh"), "waiting");
    assert_eq!(project.effects(), ["a", "a"]);
    assert_eq!(project.json("work gc --older-than 0s")["count"], 1);
}

#[test]
fn a_grader_in_the_workspace_is_mended_with_no_flag_and_no_new_request() {
    let mut project = Project::new();
    let model = attach(&mut project, |_, _| says("1"));
    project.write("e.yaml", "tasks: [{id: a, prompt: a, check: ./grade}]");
    let run = "eval run e.yaml --model openai/a";
    project.fails(run, "check_failed");
    project.shell("printf '#!/bin/sh\n' > grade; chmod +x grade").ok();
    assert_eq!(project.json(run)["variants"][0]["passed"], 1);
    assert_eq!(model.seen().len(), 1);
}

#[test]
fn a_column_may_have_accents_in_its_name() {
    let project = Project::new();
    project.write("rows.csv", "\u{feff}réponse,Row no\r\n11,1\r\n");
    let file = |expected| {
        let check = "test $SQ_CASE_REPONSE$SQ_CASE_ROW_NO = 111";
        format!("dataset: {{path: rows.csv}}\ncase: {{code: '11', expect_number: '{expected}', check: {check}}}")
    };
    project.write("e.yaml", file("{{ réponse }}"));
    project.json("eval run e.yaml --min-score 1");
    project.write("e.yaml", file("{{ Row no }}"));
    assert_has(project.sq("eval run e.yaml").err, "row[");
}
