//! Replies in the shapes that providers send them.

use std::sync::Mutex;

use crate::support::{
    http::{Server, events, reply},
    model::says,
    *,
};

/// A project whose model gives these replies in turn, and the command that runs a task against it.
fn scripted(policy: &str, replies: Vec<String>) -> (Project, Server, String) {
    let mut project = Project::new();
    let replies = Mutex::new(replies.into_iter());
    let server = Server::start(move |_| replies.lock().unwrap().next().unwrap());
    project.set("SUPERQODE_MODEL", "gpt-4o-mini");
    project.set("OPENAI_BASE_URL", &server.url);
    project.set("ANTHROPIC_BASE_URL", &server.url);
    project.write(
        "h.yaml",
        format!("inherits: pipy\nruntime: {{config: {{recovery: {{enabled: true}}}}}}\nmodel_policy: {policy}"),
    );
    let run = format!("work run {} --isolation none --no-retry", project.create("--harness h.yaml --queue"));
    (project, server, run)
}

fn chat(message: Value, finish_reason: &str) -> String {
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115 });
    reply(200, &[], &json!({ "choices": [{ "message": message, "finish_reason": finish_reason }], "usage": usage }))
}

fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta }] })
}

#[test]
fn a_reply_that_is_not_whole_blocks_runs_no_tool_and_is_asked_for_again() {
    let write = json!([{ "id": "c", "function": { "name": "bash", "arguments": "{\"command\": \"touch x\"}" } }]);
    let flawed = [
        (chat(json!({ "content": "half", "tool_calls": write }), "length"), "cut off"),
        (chat(json!({ "content": null }), "content_filter"), "filter"),
        (chat(json!({ "refusal": "I cannot" }), "stop"), "refusal: I cannot"),
        (chat(json!({ "content": "x" }), "insufficient_system_resource"), "ended early"),
    ];
    let whole =
        chat(json!({ "content": [{ "type": "text", "text": "do" }, { "type": "text", "text": "ne" }] }), "stop");
    let (project, _server, run) =
        scripted("{}", flawed.iter().map(|(reply, _)| reply.clone()).chain([whole]).collect());
    for (_, words) in flawed {
        let blocked = project.fails(&run, "reply_incomplete");
        assert_has(&blocked["error"], words);
        project.paste(&blocked, "resume");
    }
    let execution = &project.json(&run)["executions"][0];
    assert_eq!((&execution["content"], &execution["usage"]["tokens_out"]), (&json!("done"), &json!(5 * 105)));
    assert!(execution["usage"]["cost_usd"].as_f64().unwrap() > 0.0 && !project.repo.join("x").exists());
}

#[test]
fn errors_are_read_wherever_they_are_and_retried_if_they_may_pass() {
    let soon = [("retry-after-ms", "1"), ("Retry-After", "9000")];
    let busy = json!({ "error": { "code": 429, "message": "busy" }, "choices": [{ "message": { "content": "" } }] });
    let (project, _server, run) =
        scripted("{}", vec![reply(200, &soon, &busy), reply(529, &soon, &json!({})), says("done")]);
    assert_eq!(project.json(&run)["executions"][0]["usage"]["total_tokens"], 15);

    let (project, _server, run) = scripted("{}", vec![reply(504, &soon, &json!({})), says("done")]);
    assert_eq!(project.json(&run)["executions"][0]["usage"]["total_tokens"], Value::Null);

    let quota = json!({ "error": { "code": "insufficient_quota", "message": "pay up" } });
    let (project, server, run) = scripted("{}", vec![reply(429, &soon, &quota)]);
    assert_has(&project.fails(&run, "model_unavailable")["error"], "pay up");
    assert_eq!(server.seen().len(), 1);

    let (project, _server, run) = scripted("{}", vec![events(&[delta(json!({ "content": "half" }))])]);
    assert_has(&project.fails(&run, "unknown_outcome")["error"], "broke off");
}

#[test]
fn a_chat_streams_reasoning_goes_back_even_after_a_kill() {
    let signature = json!({ "google": { "thought_signature": "c2ln" } });
    let first = events(&[
        delta(json!({ "role": "assistant", "reasoning_content": "Read " })),
        delta(json!({ "reasoning_content": "it." })),
        delta(
            json!({ "tool_calls": [{ "index": 0, "id": "a", "function": { "name": "read", "arguments": "{\"path\":" }, "extra_content": signature }] }),
        ),
        delta(json!({ "tool_calls": [{ "index": 0, "function": { "arguments": "\"README.md\"}" } }] })),
        json!({ "choices": [{ "delta": {}, "finish_reason": "tool_calls" }] }),
        json!({ "choices": [], "usage": { "prompt_tokens": 1, "completion_tokens": 2 } }),
    ]);
    let policy = "{primary: m, reasoning: high, config: {seed: 7, top_p: 0.5, stop: END, extra_body: {top_k: 3}}}";
    let (project, server, run) = scripted(policy, vec![first, says("done")]);
    assert!(project.crashes_at("after-commit:4", &run));
    assert_eq!(project.json(&run)["executions"][0]["usage"]["total_tokens"], 18);
    let body = server.seen()[1].json();
    let settings =
        json!([body["reasoning_effort"], body["seed"], body["top_p"], body["stop"], body["top_k"], body["stream"]]);
    assert_eq!(settings, json!(["high", 7, 0.5, ["END"], 3, true]));
    let turn = &body["messages"][2];
    assert_eq!((&turn["reasoning_content"], &turn["tool_calls"][0]["extra_content"]), (&json!("Read it."), &signature));
    assert_has(&body["messages"][3], "# demo");
}

#[test]
fn anthropics_thinking_goes_back_and_its_cache_is_used_and_priced() {
    let start = |index, block| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let piece = |index, delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let first = events(&[
        json!({ "type": "message_start", "message": { "usage": { "input_tokens": 0, "cache_read_input_tokens": 100_000, "output_tokens": 1 } } }),
        start(0, json!({ "type": "thinking", "thinking": "", "signature": "" })),
        piece(0, json!({ "type": "thinking_delta", "thinking": "Hm." })),
        piece(0, json!({ "type": "signature_delta", "signature": "c2ln" })),
        start(1, json!({ "type": "tool_use", "id": "t", "name": "read", "input": {} })),
        piece(1, json!({ "type": "input_json_delta", "partial_json": "{\"path\": \"README.md\"}" })),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" }, "usage": { "output_tokens": 1_000 } }),
    ]);
    let usage = json!({ "input_tokens": 0, "output_tokens": 0 });
    let last = reply(
        200,
        &[],
        &json!({ "content": [{ "type": "text", "text": "done" }], "stop_reason": "end_turn", "usage": usage }),
    );
    let (project, server, run) = scripted("{primary: anthropic/claude-sonnet-4-5, reasoning: low}", vec![first, last]);
    assert_eq!(project.json(&run)["executions"][0]["usage"]["cost_usd"], 0.045);
    let body = server.seen()[1].json();
    assert_eq!(
        json!([body["max_tokens"], body["thinking"]["type"], body["cache_control"]["type"]]),
        json!([32_000, "enabled", "ephemeral"])
    );
    let expected = json!([
        { "type": "thinking", "thinking": "Hm.", "signature": "c2ln" },
        { "type": "tool_use", "id": "t", "name": "read", "input": { "path": "README.md" } },
    ]);
    assert_eq!(body["messages"][1]["content"], expected);
}

#[test]
fn the_responses_api_carries_tools_and_encrypted_reasoning() {
    let output = json!([
        { "type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "opaque" },
        { "type": "function_call", "id": "fc", "call_id": "c", "name": "read", "arguments": "{\"path\": \"README.md\"}" },
    ]);
    let said = json!([{ "type": "message", "content": [{ "type": "output_text", "text": "done" }] }]);
    let replies = vec![
        events(&[
            json!({ "type": "response.created" }),
            json!({ "type": "response.completed", "response": { "status": "completed", "output": output, "error": null } }),
        ]),
        reply(
            200,
            &[],
            &json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" }, "output": said }),
        ),
        reply(200, &[], &json!({ "status": "completed", "output": said })),
    ];
    let (project, server, run) = scripted("{primary: gpt-5, config: {api: responses}}", replies);
    project.paste(&project.fails(&run, "reply_incomplete"), "resume");
    assert_eq!(project.json(&run)["executions"][0]["content"], "done");
    let last = &server.seen()[2];
    let input = &last.json()["input"];
    assert_eq!((last.path.as_str(), &last.json()["store"]), ("/responses", &json!(false)));
    assert_eq!(json!([input[1], input[2]]), output);
    assert_eq!(input[3], json!({ "type": "function_call_output", "call_id": "c", "output": "# demo\nhello\n" }));
}

fn ask(project: &Project, arguments: &str) -> Value {
    project.write("p.py", format!("import sq\nsq.ask('a', {arguments})"));
    project.json("run p.py --allow-model --fresh")
}

#[test]
fn only_the_final_answer_is_the_answer_and_a_tier_has_its_price() {
    let message = |phase, text| json!({ "type": "message", "phase": phase, "content": [{ "text": text }] });
    let served_by = |tier| {
        let output = [message("commentary", "Let me see."), message("final_answer", "42")];
        let usage = json!({ "input_tokens": 100_000, "output_tokens": 0 });
        reply(200, &[], &json!({ "output": output, "status": "completed", "service_tier": tier, "usage": usage }))
    };
    let (mut project, server, run) =
        scripted("{primary: gpt-5.4, config: {api: responses}}", vec![served_by("default"), served_by("flex")]);
    project.set("OPENAI_PROJECT_ID", "proj_1");
    let again = format!("work run {}", project.create("--harness h.yaml --queue"));
    let [usual, flex] = [run, again].map(|run| project.json(&run)["executions"][0].take());
    assert_eq!(usual["content"], "42");
    assert_eq!(usual["usage"]["cost_usd"].as_f64(), flex["usage"]["cost_usd"].as_f64().map(|cost| cost * 2.0));
    assert_eq!(server.seen()[0].header("openai-project"), "proj_1");
}

#[test]
fn a_routers_fee_is_not_the_whole_cost() {
    let usage = json!({ "cost": 0.01, "is_byok": true, "cost_details": { "upstream_inference_cost": 0.25 } });
    let (project, _server, run) = scripted(
        "{}",
        vec![reply(200, &[], &json!({ "choices": [{ "message": { "content": "a" } }], "usage": usage }))],
    );
    assert_eq!(project.json(&run)["executions"][0]["usage"]["cost_usd"], 0.26);
}

#[test]
fn anthropic_gets_a_closed_schema_a_token_and_no_sampling_settings() {
    let said =
        reply(200, &[], &json!({ "content": [{ "type": "text", "text": "{\"n\": 1}" }], "stop_reason": "end_turn" }));
    let (mut project, server, _) = scripted("{}", vec![said.clone(), said]);
    project.set("ANTHROPIC_AUTH_TOKEN", "a-gateways-token");
    let closed = "{'type': 'object', 'properties': {'n': {'type': 'integer', 'minimum': 1}}}";
    for schema in [closed, "{'type': 'object', 'required': ['n']}"] {
        let asked = ask(&project, &format!("model='anthropic/claude-sonnet-5-5', temperature=0, schema={schema}"));
        assert_eq!(asked["value"], json!({ "n": 1 }));
    }
    let seen = server.seen();
    let schema =
        json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "additionalProperties": false });
    assert_eq!(seen[0].json()["output_config"], json!({ "format": { "type": "json_schema", "schema": schema } }));
    assert_eq!((seen[0].json().get("temperature"), seen[1].json().get("output_config")), (None, None));
    assert_eq!(seen[0].header("authorization"), "Bearer a-gateways-token");
}

#[test]
fn with_no_model_named_the_error_names_the_flag() {
    let project = Project::new();
    let refused = project.fails(&format!("work run {}", project.create("--queue")), "model_unavailable");
    assert_has(&refused["hint"], "--model");
}
