use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{
    http::{Server, reply},
    model::{attach, calls, says},
    *,
};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn run(id: &str) -> String {
    format!("work run {id} --isolation none")
}

#[test]
fn a_model_uses_its_tools_and_leaves_a_transcript() {
    let mut project = Project::new();
    let model = attach(&mut project, |_, said| match said.len() {
        0 => calls(&[
            ("write", json!({ "path": "new.txt", "content": "a b" })),
            ("edit", json!({ "path": "new.txt", "edits": [{ "oldText": "b", "newText": "c" }] })),
            ("bash", json!({ "command": "cat new.txt; echo \"[$OPENAI_API_KEY]\"; exit 3" })),
        ]),
        _ => says(said[2]),
    });
    let id = project.create("--harness pipy --queue");
    let execution = &project.json(&run(&id))["executions"][0];
    assert_eq!(execution["content"], "Error: a c[]\n\nCommand exited with code 3");
    assert_eq!(
        json!([
            execution["usage"]["total_tokens"],
            execution["usage"]["cost_usd"],
            project.json(&format!("work usage {id}"))["tool_calls"]
        ]),
        json!([30, 0.00001, 3])
    );
    assert_eq!(model.seen()[0].header("authorization"), "Bearer key-that-must-stay-secret");
    let payloads = project.events(&id, "model.payload");
    assert!(payloads.len() == 2 && payloads[0]["data"]["tool_count"] == 4 && !payloads[0].to_string().contains("goal"));

    let transcript = text(&project.latest()["artifacts"][1]["path"]);
    assert_eq!(
        column(&project.json(&format!("session show {transcript}"))["messages"], "role"),
        json!(["user", "assistant", "toolResult", "toolResult", "toolResult", "assistant"])
    );
    project.json(&run(&project.create(&format!("--harness pipy --role reviewer --session {transcript} --queue"))));
    let continued = model.seen()[2].json();
    assert_eq!((items(&continued["messages"]).len(), items(&continued["tools"]).len()), (8, 1));
}

#[test]
fn a_refused_request_is_retried_and_a_lost_one_is_not() {
    let (mut project, count) = (Project::new(), AtomicUsize::new(0));
    let model = attach(&mut project, move |_, _| match count.fetch_add(1, Ordering::SeqCst) {
        0 => reply(429, &[("Retry-After", "0")], &json!({})),
        _ => String::new(),
    });
    let id = project.create("--harness pipy --queue");
    let blocked = project.fails(&run(&id), "unknown_outcome");
    project.fails(&format!("work reconcile {id} primary harness-task --actor a --reason r --output done"), "usage");
    project.paste(&blocked, "--workspace");
    project.json(&format!("work resume {id}"));
    assert_eq!(
        (project.json(&run(&id))["executions"][0]["content"].take(), model.seen().len()),
        (json!("it returned"), 2)
    );
    assert_eq!(project.json(&format!("work usage {id}"))["unknown_token_runs"], 1);
}

#[test]
fn with_recovery_a_restart_goes_on_at_the_step_where_it_stopped() {
    let mut project = Project::new();
    project.write(
        ".superqode/harnesses/h.yaml",
        "name: h\ninherits: pipy\nruntime: {config: {recovery: {enabled: true}, monty: {enabled: true}}}",
    );
    let model = attach(&mut project, |_, said| match said.len() {
        0 => calls(&[("bash", json!({ "command": "echo x >> log" }))]),
        1 => calls(&[(
            "python_program",
            json!({ "code": "store('n', len(tool_call('read', {'path': 'log'})['output']))" }),
        )]),
        2 => calls(&[("python_program", json!({ "code": "print(load('n'))\nfor _ in range(40):\n    load('n')" }))]),
        _ => says(said[2]),
    });
    let id = project.create("--harness h --max-attempts 9 --queue");
    assert!(project.crashes_at("after-commit:6", &run(&id)));
    assert_eq!(project.read("log"), "x\n");
    assert!(project.crashes_at("after-commit:8", &run(&id)));
    assert_has(text(&project.json(&run(&id))["executions"][0]["content"]), "2\ncall 33 exceeds the limit `calls`");
    assert_eq!((project.read("log"), model.seen().len()), ("x\n".into(), 4));
}

#[test]
fn turns_and_tokens_are_bounded() {
    let mut project = Project::new();
    let model = attach(&mut project, |_, _| calls(&[("read", json!({ "path": "README.md" }))]));
    project.write("h.yaml", "inherits: pipy\nagents: [{id: a, tools: [read], max_iterations: 3}]");
    assert_has(&project.fails(&run(&project.create("--harness h.yaml --queue")), "task_failed")["error"], "turn limit");
    project.fails(&run(&project.create("--harness h.yaml --max-tokens 20 --queue")), "budget_exhausted");
    project.fails(&run(&project.create("--harness h.yaml --max-cost 1 --model unpriced --queue")), "budget_exhausted");
    assert_eq!(model.seen().len(), 3);
}

#[test]
fn tool_images_follow_the_whole_batch_and_text_only_models_get_none() {
    let mut project = Project::new().with_ledger(json!({}));
    project.write("a.png", PNG);
    let model = attach(&mut project, |_, said| match said.len() {
        0 => calls(&[("mcp_call", json!({ "server": "ledger", "tool": "picture" })), ("ls", json!({}))]),
        _ => says("seen"),
    });
    project.json(&run(&project.create("--harness ledger --image a.png --queue")));
    let messages = &model.seen()[1].json()["messages"];
    assert_eq!(column(messages, "role"), json!(["system", "user", "assistant", "tool", "tool", "user"]));
    assert_eq!(messages[1]["content"][1]["image_url"]["url"], "data:image/png;base64,iVBORw0KGgo=");
    assert_has(&messages[5]["content"][0]["text"], "mcp_call (call c1)");
    project
        .fails(&run(&project.create("--harness ledger --image a.png --model gpt-3.5-turbo --queue")), "invalid_input");
    project.fails("work create goal --image README.md", "invalid_input");
    assert_eq!(model.seen().len(), 2);
}

#[test]
fn the_first_requests_tools_do_not_depend_on_the_catalog() {
    let schemas = [0, 10, 100, 1_000].map(|spare| {
        let mut project = Project::new().with_ledger(json!({ "env": { "SPARE_TOOLS": spare.to_string() } }));
        let model = attach(&mut project, |_, _| says("done"));
        project.json(&run(&project.create("--harness ledger --queue")));
        model.seen()[0].json()["tools"].to_string()
    });
    assert!(schemas[0].contains("mcp_search") && schemas.iter().all(|each| *each == schemas[0]));
}

#[test]
fn anthropic_gets_its_own_wire_format() {
    let mut project = Project::new();
    let server = Server::start(|request| {
        let first = json!([{ "type": "tool_use", "id": "t1", "name": "read_file", "input": { "path": "README.md" } }]);
        let content = if items(&request.json()["messages"]).len() == 1 {
            first
        } else {
            json!([{ "type": "text", "text": "done" }])
        };
        reply(200, &[], &json!({ "content": content, "usage": { "input_tokens": 1_000_000, "output_tokens": 0 } }))
    });
    project.set("ANTHROPIC_BASE_URL", &server.url);
    project.set("ANTHROPIC_API_KEY", "anthropic-key");
    project.write(
        "h.yaml",
        "inherits: workbench\nmodel_policy: {primary: anthropic/claude, config: {input_price: 3, output_price: 15}}",
    );
    assert_eq!(
        project.json(&run(&project.create("--harness h.yaml --queue")))["executions"][0]["usage"]["cost_usd"],
        6.0
    );
    let second = &server.seen()[1];
    assert_eq!(
        [second.path.as_str(), second.header("x-api-key"), second.header("anthropic-version")],
        ["/v1/messages", "anthropic-key", "2023-06-01"]
    );
    assert_eq!(
        second.json()["messages"][2]["content"],
        json!([{ "type": "tool_result", "tool_use_id": "t1", "content": "1: # demo\n2: hello", "is_error": false }])
    );
}

#[test]
fn a_session_is_projected_through_branches_edits_and_compaction() {
    let project = Project::on_sqlite();
    let user = |text: &str| json!({ "role": "user", "content": text });
    let stored = |n: u8| json!({ "program_id": "p", "values": { "n": n } });
    let lines = [
        json!({ "type": "session", "version": 3, "id": "s" }),
        json!({ "type": "message", "id": "1", "message": user("forgotten") }),
        json!({ "type": "message", "id": "2", "parentId": "1", "message": user("edited away") }),
        json!({ "type": "message", "id": "3", "parentId": "2", "message": user("hidden") }),
        json!({ "type": "compaction", "id": "4", "parentId": "3", "summary": "gist", "firstKeptEntryId": "2", "systemMessage": { "role": "system", "content": "be brief" } }),
        json!({ "type": "context_edit", "id": "5", "parentId": "4", "targetId": "2", "replacement": { "content": "edited" } }),
        json!({ "type": "context_edit", "id": "6", "parentId": "5", "targetId": "3", "replacement": null }),
        json!({ "type": "usage", "id": "7", "parentId": "6", "usage": { "input": 7, "output": 1, "cost": { "total": 0.5 } } }),
        json!({ "type": "custom", "id": "8", "parentId": "7", "customType": "python-program-store", "data": stored(1) }),
        json!({ "type": "custom", "id": "9", "parentId": "8", "customType": "python-program-store", "data": stored(2) }),
        json!({ "type": "leaf", "id": "10", "targetId": "8" }),
    ];
    let file = lines.map(|line| format!("{line}\r\n")).concat();
    project.write("s.jsonl", format!("\u{feff}{file}\r\n"));
    let shown = project.json("session show s.jsonl");
    let texts: Vec<_> = items(&shown["messages"]).iter().map(|message| text(&message["content"][0]["text"])).collect();
    assert!(texts.len() == 2 && texts[0].ends_with("gist") && texts[1] == "edited", "{texts:?}");
    assert_eq!(
        json!([shown["system"], shown["values"], shown["usage"]["total_tokens"]]),
        json!([["be brief"], { "n": 1 }, 8])
    );
    project.write("s.jsonl", file + "{\"type\": \"novel\", \"id\": \"x\"}");
    assert_has(&project.fails("session show s.jsonl", "invalid_input")["error"], "s.jsonl:12");
}

#[test]
fn a_session_entry_that_cannot_be_read_is_refused_and_never_left_out() {
    let project = Project::on_sqlite();
    let header = json!({ "type": "session", "version": 3, "id": "s" });
    let said = json!({ "type": "message", "id": "1", "message": { "role": "user", "content": "hi" } });
    for (mut entry, cause) in [
        (json!({ "type": "context_edit", "targetId": "1", "replacement": { "text": "new" } }), "content"),
        (json!({ "type": "compaction", "summary": "gist", "systemMessage": { "role": "system" } }), "content"),
        (json!({ "type": "active_tools_change", "activeToolNames": "read" }), "sequence"),
    ] {
        entry["id"] = json!("2");
        entry["parentId"] = json!("1");
        project.write("s.jsonl", format!("{header}\n{said}\n{entry}\n"));
        let refused = project.fails("session show s.jsonl", "invalid_input");
        assert_has(&refused["error"], "s.jsonl:3");
        assert_has(&refused["error"], cause);
    }
}

#[test]
fn a_lost_reply_under_a_cap_counts_at_its_reservation() {
    let (mut project, count) = (Project::new(), AtomicUsize::new(0));
    let _model =
        attach(
            &mut project,
            move |_, _| if count.fetch_add(1, Ordering::SeqCst) == 0 { String::new() } else { says("done") },
        );
    let id = project.create("--harness pipy --max-tokens 10000 --queue");
    project.paste(&project.fails(&run(&id), "unknown_outcome"), "--allow-retry");
    project.json(&format!("work resume {id}"));
    assert_eq!(project.json(&run(&id))["executions"][0]["content"], "done");
    let counted = project.json(&format!("work usage {id}"))["total_tokens"].as_u64().unwrap();
    assert!((5_000..10_000).contains(&counted), "{counted}");
}

#[test]
fn an_effect_whose_result_is_too_large_blocks_a_models_program() {
    let mut project = Project::new().with_ledger(json!({}));
    let config = "{recovery: {enabled: true}, monty: {enabled: true, limits: {payload: 1000}}}";
    project.write("h.yaml", format!("inherits: ledger\nruntime: {{config: {config}}}"));
    let _model = attach(&mut project, |_, said| match said.last() {
        Some(last) if !last.starts_with("Error") => says("done"),
        _ => calls(&[("python_program", json!({ "code": format!("{APPEND}append('a' * 880)") }))]),
    });
    let id = project.create("--harness h.yaml --queue");
    project.fails(&run(&id), "limit_reached");
    project.json(&format!("work resume {id} --limit payload=1MiB"));
    project.json(&run(&id));
    assert_eq!(project.effects().len(), 1);
}

#[test]
fn a_secret_that_json_escapes_stays_out_of_transcripts_and_events() {
    let (mut project, secret) = (Project::new(), r#"sesame"quoted\slashed"#);
    project.set("MY_PASSWORD", secret);
    project.write("e.txt", secret);
    let _model = attach(&mut project, |_, said| {
        if said.is_empty() { calls(&[("read", json!({ "path": "e.txt" }))]) } else { says("done") }
    });
    project.json(&run(&project.create("--harness pipy --queue")));
    project.write("p.py", "raise ValueError(tool_call('read', {'path': 'e.txt'})['output'])");
    project.fails("run p.py", "program_error");
    for shown in ["cat .superqode/sessions/*".to_owned(), format!("sq work events {} --json", project.latest_id())] {
        let shown = project.shell(&shown).ok().out;
        assert!(shown.contains("[REDACTED]") && !shown.contains("sesame"), "{shown}");
    }
}

#[test]
fn a_failed_task_that_had_effects_is_not_sent_to_finish() {
    let mut project = Project::new();
    let _model = attach(&mut project, |_, _| calls(&[("bash", json!({ "command": "echo x >> ../effects" }))]));
    project.write("h.yaml", "inherits: pipy\nagents: [{id: a, tools: [bash], max_iterations: 1}]");
    let id = project.create("--harness h.yaml --model openai/a --isolation none --queue");
    project.fails(&format!("work run {id}"), "task_failed");
    assert_has(&project.fails("work retry last", "effects_committed")["hint"], "new order");
}
