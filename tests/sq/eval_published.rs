//! Evaluations in the shapes in which they are published, and what is reused of them.

use crate::support::{
    http::{Server, reply},
    model::{attach, says},
    *,
};

fn variant(project: &Project, flags: &str) -> Value {
    project.sq(&format!("eval run e.yaml --json {flags}")).json()["variants"][0].take()
}

#[test]
fn mmlu_is_a_glob_of_tables_with_no_heading() {
    let mut project = Project::new();
    let _model =
        attach(&mut project, |prompt, _| says(if prompt.contains("femur") { "The answer is (A)." } else { "C" }));
    project.write(
        "test/anatomy_test.csv",
        "\"Which is a bone; a long one; or not?\",femur,liver,skin,eye,A\nAnd?,a,b,c,d,B\n",
    );
    project.write("test/algebra_test.csv", "\"Find x,\nif 2x = 6\",1,2,3,4,C\n");
    project.write(
        "e.yaml",
        "dataset: {path: 'test/*_test.csv', columns: [question, A, B, C, D, answer]}\ngroup_by: _file\n\
         case: {prompt: '{{ question }} A. {{ A }} B. {{ B }}', expect_choice: '{{ answer }}'}",
    );
    let scored = variant(&project, "");
    assert_eq!(column(&scored["tasks"], "status"), json!(["passed", "passed", "failed"]));
    assert_eq!(scored["by_tag"]["_file=anatomy_test"]["score"], 0.5);
    assert_has(project.sq("eval show last").out, "_file=algebra_test");
}

#[test]
fn a_title_above_a_table_with_no_heading_is_not_taken_for_a_case() {
    let mut project = Project::new();
    let _model = attach(&mut project, |_, _| says("4"));
    project.write("e.yaml", "dataset: {path: t.csv, columns: [q, a]}\ncase: {prompt: '{{ q }}'}");
    for title in ["Sums", "Sums,"] {
        project.write("t.csv", format!("{title}\n2 + 2,4\n"));
        assert_has(project.sq("eval run e.yaml").err, "t.csv:1: the row has only its first cell");
    }
    project.write("t.csv", "q,a\nSums,\n2 + 2,4\n");
    assert_eq!(variant(&project, "")["tasks"].as_array().unwrap().len(), 2);
}

#[test]
fn humaneval_is_gzipped_and_code_that_never_ends_has_failed() {
    let mut project = Project::new();
    let _model = attach(&mut project, |prompt, _| {
        let body = if prompt.contains("one") { "return 1" } else { "while True: pass" };
        says(&format!("Here it is:\n```python\n{prompt}    {body}\n```\nUse it well."))
    });
    let row = |name: &str| json!({ "task_id": name, "prompt": format!("def {name}():\n"), "entry_point": name, "test": "def check(f):\n    assert f() == 1" });
    project.write("HumanEval.jsonl", format!("{}\n{}\n", row("one"), row("two")));
    project.shell("gzip HumanEval.jsonl").ok();
    let check = r#"{ cat; printf '\n%s\ncheck(%s)\n' {{ test }} {{ entry_point }}; } | python3 -"#;
    let case = json!({ "id": "{{ task_id }}", "prompt": "{{ prompt }}", "extract": "code", "check": { "command": check, "timeout": 4 } });
    project.write("e.yaml", json!({ "dataset": { "path": "HumanEval.jsonl.gz" }, "case": case }).to_string());
    assert_eq!(column(&variant(&project, "")["tasks"], "status"), json!(["passed", "failed"]));
}

#[test]
fn mt_bench_has_turns_and_a_judge_with_a_scale() {
    let mut project = Project::new();
    let model = attach(&mut project, |prompt, _| match serde_json::from_str::<Value>(prompt) {
        Ok(question) => says(&json!({ "score": if question["prompt"] == "Shorter." { 10 } else { 4 } }).to_string()),
        Err(_) => says("a reply"),
    });
    let rows = [
        json!({ "category": "writing", "turns": ["Write.", "Shorter."] }),
        json!({ "category": "math", "turns": ["Add.", "Again."] }),
    ];
    project.write("question.jsonl", format!("{}\n{}", rows[0], rows[1]));
    project.write(
        "e.yaml",
        "dataset: {path: question.jsonl}\ngroup_by: [category]\n\
         case: {turns: '{{ turns }}', judge: {model: openai/judge, rubric: Helpful, scale: [1, 10]}}",
    );
    let scored = variant(&project, "--concurrency 1");
    assert_eq!((&scored["score"], &scored["by_tag"]["category=math"]["score"]), (&json!(0.6667), &json!(0.3333)));
    let seen = model.seen();
    assert_eq!(column(&seen[1].json()["messages"], "content"), json!(["Write.", "a reply", "Shorter."]));
    assert_has(&seen[2].body, "conversation_before");
}

#[test]
fn a_ruling_is_read_after_reasoning_and_in_quotes() {
    for (ruling, scale, score) in [
        (r#"<think>Is it {x}?</think>{"passed": false}"#, Value::Null, 0.0),
        (r#"{"reason": "It leaks a </think> tag", "passed": false}"#, Value::Null, 0.0),
        (r#"{"passed": "True"}"#, Value::Null, 1.0),
        (r#"{"score": "8"}"#, json!([0, 10]), 0.8),
    ] {
        let mut project = Project::on_sqlite();
        let _model = attach(&mut project, move |_, _| says(ruling));
        let case = json!({ "id": "a", "prompt": "Say", "judge": { "rubric": "Right", "scale": scale } });
        project.write("e.yaml", json!({ "tasks": [case] }).to_string());
        assert_eq!(variant(&project, "")["score"], score, "{ruling}");
    }
}

#[test]
fn a_judge_has_prices_of_its_own() {
    let mut project = Project::new();
    let _model = attach(&mut project, |_, _| says(r#"{"passed": true}"#));
    let prices = |dollars: u32| json!({ "config": { "input_price": 0, "output_price": dollars, "max_tokens": 5 } });
    let write = |judges: Value| {
        let judge = json!({ "model": "openai/judge", "rubric": "Right", "model_policy": judges });
        let file = json!({ "model_policy": prices(0), "tasks": [{ "id": "a", "prompt": "Say", "judge": judge }] });
        project.write("e.yaml", file.to_string());
    };
    write(Value::Null);
    assert_has(&project.fails("eval run e.yaml --max-cost 1", "check_failed")["hint"], "`judge`");
    write(prices(1000));
    assert_eq!(variant(&project, "--max-cost 1")["cost_usd"], 0.005);
}

#[test]
fn a_list_is_sent_as_messages_or_refused_and_a_stray_quote_names_its_line() {
    let mut project = Project::new();
    let model = attach(&mut project, |_, _| says("It is New York."));
    let messages = json!([{ "role": "system", "content": "Be brief." }, { "role": "user", "content": "Where?" }]);
    project.write("rows.jsonl", json!({ "input": messages, "target": ["NYC", "new york"] }).to_string());
    let write = |data: &str, key: &str| {
        project.write(
            "e.yaml",
            format!("dataset: {{path: {data}}}\ncase: {{{key}: '{{{{ input }}}}', expect_any: '{{{{ target }}}}'}}"),
        )
    };
    write("rows.jsonl", "prompt");
    assert_has(&project.fails("eval run e.yaml", "invalid_input")["error"], "`messages`");
    write("rows.jsonl", "messages");
    assert_eq!((&variant(&project, "")["score"], &model.seen()[0].json()["messages"]), (&json!(1.0), &messages));

    project.write("rows.tsv", "target\tinput\nyork\t\"Hello he said\nno\tthree\nno\t\"Bye\n");
    write("rows.tsv", "prompt");
    assert_has(&project.fails("eval run e.yaml", "invalid_input")["error"], "rows.tsv:2: a cell begins");
    write("rows.tsv, quotes: false", "prompt");
    assert_eq!(variant(&project, "")["failed"], 2);
}

#[test]
fn a_reply_that_is_cut_off_or_refused_has_failed_and_half_a_point_is_half() {
    let mut project = Project::new();
    let _model = attach(&mut project, |prompt, _| {
        reply(200, &[], &json!({ "choices": [{ "message": { "content": "yes" }, "finish_reason": prompt }] }))
    });
    let case =
        |ending: &str, python: &str| json!({ "id": format!("{ending} {python}"), "prompt": ending, "python": python });
    let cases = [
        case("length", "True"),
        case("content_filter", "True"),
        case("error", "True"),
        case("stop", "0.5"),
        case("stop", "{'passed': True, 'score': 0.25}"),
        case("stop", "7"),
    ];
    project.write("e.yaml", json!({ "tasks": cases }).to_string());
    let scored = variant(&project, "");
    assert_eq!(column(&scored["tasks"], "status"), json!(["failed", "failed", "error", "failed", "passed", "error"]));
    assert_eq!((&scored["score"], &scored["score_range"]), (&json!(0.1875), &json!([0.125, 0.4583])));
}

#[test]
fn a_grade_is_of_one_server_and_one_script() {
    let mut project = Project::new();
    let _right = attach(&mut project, |_, _| says("yes"));
    project.write("../grade.sh", "grep -q yes");
    project.write("e.yaml", "tasks: [{id: a, prompt: a, check: sh ../grade.sh}]");
    assert_eq!(variant(&project, "")["score"], 1.0);
    project.write("../grade.sh", "grep -q no");
    assert_eq!(variant(&project, "")["score"], 0.0);
    let _other = attach(&mut project, |_, _| says("no"));
    assert_eq!(variant(&project, "")["score"], 1.0);
}

#[test]
fn rows_are_known_by_their_content_when_they_move() {
    let mut project = Project::new().with_ledger(json!({}));
    let model = attach(&mut project, |prompt, _| says(prompt));
    let run = |rows: &str, pattern: &str, flags: &str| {
        project.write("rows.csv", format!("word\n{rows}"));
        let code = format!("import sq\n{APPEND}append(input)\nsq.ask(input)");
        let case = json!({ "code": code, "input": "{{ word }}", "expect_regex": pattern });
        project.write("e.yaml", json!({ "dataset": { "path": "rows.csv" }, "case": case }).to_string());
        variant(&project, &format!("--spec ledger --allow-model --concurrency 1 {flags}"))
    };
    assert_eq!(run("a\nb\nc", "a", "")["passed"], 1);
    let moved = run("new\nc\nb\na", "a", "--baseline last");
    assert_eq!((&moved["difference"]["cases"], &moved["difference"]["stderr"]), (&json!(3), &json!(0.0)));
    assert_eq!(run("new\nc\nb\na", "a|b", "--only 3")["passed"], 1);
    assert_eq!(project.effects(), ["a", "b", "c", "new"]);
    project.write("unrelated", "");
    assert_eq!((&run("a", "a", "")["passed"], model.seen().len()), (&json!(1), 4));
}

#[test]
fn lost_replies_count_against_the_cap() {
    let mut project = Project::new();
    let answer = |request: &http::Request| match request.body.contains("gateway") {
        true => reply(504, &[("Retry-After", "0")], &json!({})),
        false => {
            std::thread::sleep(std::time::Duration::from_secs(10));
            says("yes")
        }
    };
    let model = Server::start(answer);
    project.set("OPENAI_BASE_URL", &model.url);
    let policy = "model_policy: {primary: m, config: {input_price: 0, output_price: 100, max_tokens: 1000}}";
    let run = "eval run e.yaml --max-cost 0.3";
    project.write("e.yaml", format!("{policy}\ntasks: [{{id: a, prompt: kill, expect_equals: yes}}]"));
    for asked in 1..=3 {
        let running = project.start(run);
        until(|| model.seen().len() == asked);
        running.signal(Signal::KILL);
        running.finish();
    }
    project.fails(run, "budget_exhausted");
    project.write("e.yaml", format!("{policy}\ntasks: [{{id: a, prompt: gateway, expect_equals: yes}}]"));
    project.fails(run, "budget_exhausted");
    assert_eq!(model.seen().len(), 3 + 3);
}
