//! Conversations that outgrow a context, a limit on turns or a cap on spend.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use crate::support::{
    http::{Server, reply},
    model::{attach, attach_shell_user, calls, says},
    *,
};

/// A model that takes 12,000 bytes at most, and counts to `last`. Only its summary tells it how far it had got.
fn counter(project: &mut Project, last: u32) -> Server {
    let server = Server::start(move |request| {
        if request.body.len() > 12_000 {
            return reply(400, &[], &json!({ "error": { "code": "context_length_exceeded", "message": "too long" } }));
        }
        let counts = request.body.split("count-").skip(1);
        let count = counts.filter_map(|rest| rest.get(..3)?.parse::<u32>().ok()).max().unwrap_or(0);
        let command = format!("echo count-{:03} | tee -a counts; seq 100", count + 1);
        match request.json().get("tools") {
            None => says(&format!("We are at count-{count:03}.")),
            Some(_) if count == last => says("finished"),
            Some(_) => calls(&[("bash", json!({ "command": command }))]),
        }
        .replace("prompt_tokens", "unknown_field")
    });
    project.set("OPENAI_COMPATIBLE_BASE_URL", &server.url);
    server
}

#[test]
fn three_hundred_turns_fit_a_small_context_through_kills() {
    for (window, last) in [("model_policy: {context_window: 2500}", 300), ("", 40)] {
        let mut project = Project::new();
        let model = counter(&mut project, last);
        project.write("../h.yaml", format!("inherits: pipy\nagents: [{{max_iterations: 400}}]\n{window}"));
        let id = project.order_of(&[("count", "--harness ../h.yaml --model openai-compatible/small")]);
        for point in ["after-dispatch:27", "before-dispatch:30"] {
            assert!(project.crashes_at(point, &format!("work run {id}")));
        }
        assert_eq!(project.json(&format!("work run {id}"))["executions"][0]["content"], "finished");
        let expected: String = (1..=last).map(|count| format!("+count-{count:03}\n")).collect();
        assert_has(project.sq(&format!("work diff {id}")).out, &format!("@@\n{expected}"));
        let compactions = project.events(&id, "model.compacted").len();
        let refused = model.seen().iter().filter(|request| request.body.len() > 12_000).count();
        assert!(compactions > 1);
        assert_eq!(refused > 0, window.is_empty());
        assert!(model.seen().len() <= last as usize + 2 + compactions + refused);
    }
}

#[test]
fn a_prompt_that_cannot_fit_says_so() {
    let mut project = Project::new();
    let _model = counter(&mut project, 1);
    let id = project.order_of(&[(&"long ".repeat(3_000), "--model openai-compatible/small")]);
    assert_has(
        &project.fails(&format!("work run {id}"), "model_unavailable")["error"],
        "too long for the model's context",
    );
}

#[test]
fn the_turn_limit_blocks_and_keeps_the_work() {
    let mut project = Project::new();
    let model = attach_shell_user(&mut project);
    let id = project.order_of(&[("echo 1 >> n\necho 2 >> n\ncat n", "--limit turns=2")]);
    project.paste(&project.fails(&format!("work run {id}"), "limit_reached"), "resume");
    assert_eq!(project.json(&format!("work run {id}"))["executions"][0]["content"], "||1\n2\n");
    assert_eq!(model.seen().len(), 4);
}

#[test]
fn a_folders_instructions_come_with_the_first_file_under_it() {
    let mut project = Project::new();
    project.write("web/AGENTS.md", "Use two spaces.");
    project.write("web/src/a.js", "let a");
    project.write("api/AGENTS.md", "Use types.");
    let _model = attach(&mut project, |_, said| match said.len() {
        0 | 1 => calls(&[("read_file", json!({ "path": "web/src/a.js" }))]),
        2 => calls(&[("bash", json!({ "command": "touch api/new.py" }))]),
        _ => says(&format!("{:?}", said.iter().map(|said| said.matches("Use ").count()).collect::<Vec<_>>())),
    });
    assert_eq!(
        project.json(&format!("work run {}", project.order_of(&[("go", "")])))["executions"][0]["content"],
        "[1, 0, 1]"
    );
}

/// A token costs ten millionths of a dollar. It is billed for the longest reply that it is allowed.
fn greedy(project: &mut Project) -> (Server, Arc<AtomicU64>) {
    let billed = Arc::new(AtomicU64::new(0));
    let bill = billed.clone();
    let server = Server::start(move |request| {
        let usage = [request.body.len() as u64 / 2, request.json()["max_tokens"].as_u64().unwrap()];
        bill.fetch_add(10 * (usage[0] + usage[1]), Ordering::SeqCst);
        let call = json!({ "id": "c", "function": { "name": "bash", "arguments": r#"{"command": "seq 200"}"# } });
        let usage = json!({ "prompt_tokens": usage[0], "completion_tokens": usage[1] });
        reply(200, &[], &json!({ "choices": [{ "message": { "tool_calls": [call] } }], "usage": usage }))
    });
    project.set("OPENAI_COMPATIBLE_BASE_URL", &server.url);
    let config = "{input_price: 10, output_price: 10, max_tokens: 500}";
    project.write(
        "../h.yaml",
        format!("inherits: pipy\nmodel_policy: {{primary: openai-compatible/m, config: {config}}}"),
    );
    (server, billed)
}

#[test]
fn no_kill_and_no_second_agent_gets_past_a_cap() {
    let mut project = Project::new();
    let (model, billed) = greedy(&mut project);
    let id = project.order_of(&[("a", "--harness ../h.yaml --max-cost 0.3 --max-workers 2"), ("b", "")]);
    for _ in 0..2 {
        assert!(project.crashes_at("after-dispatch:1", &format!("work run {id}")));
    }
    let asked = model.seen().len();
    assert_has(&project.fails(&format!("work run {id}"), "budget_exhausted")["hint"], "--max-cost");
    assert!(model.seen().len() > asked + 2);
    let counted = project.json(&format!("work usage {id}"))["cost_usd"].as_f64().unwrap();
    let billed = billed.load(Ordering::SeqCst) as f64 / 1e6;
    assert!(billed <= counted && counted <= 0.3, "{billed} {counted}");
}

#[test]
fn with_no_cap_a_lost_reply_hides_no_other() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    let id = project.order_of(&[("true\ntrue", "")]);
    assert!(project.crashes_at("after-dispatch:3", &format!("work run {id}")));
    project.json(&format!("work run {id}"));
    let usage = &project.json(&format!("work usage {id}"));
    assert_eq!((&usage["total_tokens"], &usage["unknown_token_runs"]), (&json!(45), &json!(1)));
}

#[test]
fn a_long_poller_counts_each_call_once_over_its_wakes() {
    let project = Project::new();
    project.write("p.py", "import sq\nwhile True:\n    for _ in range(600):\n        tool_call('ls', {})\n    if not sq.wait_for('more'):\n        break");
    for (round, more) in [(1, true), (2, false)] {
        assert_eq!(project.fails("run p.py --id poller --no-wait", "waiting")["calls"], 600 * round);
        project.json(&format!("work signal poller more --data {more}"));
    }
    assert_eq!(project.json("run p.py --id poller")["calls"], 1_200);
    assert_eq!(items(&project.json("work trace poller")["calls"]).len(), 1_202);
}

#[test]
fn a_long_run_that_is_killed_still_knows_its_early_reads_and_their_count() {
    let project = Project::new();
    project.write("early", "1");
    let read = |path: &str| format!("tool_call('read', {{'path': '{path}'}})");
    project.write("p.py", format!("{}\nfor _ in range(450):\n    {}\n1", read("early"), read("README.md")));
    assert!(project.crashes_at("after-commit:430", "run p.py"));
    project.write("early", "2");
    assert_has(&project.fails("run p.py", "drift")["error"], "early");
    project.write("early", "1");
    let result = project.json("run p.py");
    assert_eq!(json!([result["calls"], result["usage"]["tool_calls"]]), json!([451, 451]));
}
