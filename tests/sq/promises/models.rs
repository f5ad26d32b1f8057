use crate::support::{http::reply, model::*, transcript::compare, *};

fn script(prompt: &str, results: &[&str]) -> String {
    match prompt {
        "refuse" => reply(401, &[], &json!({ "error": { "message": "wrong key" } })),
        "vanish" => String::new(),
        "look" if results.is_empty() => calls(&[("read_file", json!({ "path": "README.md" }))]),
        _ => says("four"),
    }
}

#[test]
fn a_models_task() {
    compare("model", |t| {
        let server = attach(&mut t.project, script);
        for goal in ["look", "refuse", "vanish"] {
            t.project.json(&format!("work create {goal} --role investigator --queue"));
            let id = t.project.latest_id();
            t.run(&format!("work run {id}"));
            t.run(&format!("work usage {id}"));
        }
        t.project.json("work create write --queue");
        t.project.json(&format!("work run {} --isolation none", t.project.latest_id()));
        t.note_json("the tools that a model is offered", server.seen().last().unwrap().json()["tools"].take());
        let header = json!({ "type": "session", "version": 3, "id": "s" });
        let message =
            json!({ "type": "message", "id": "1", "parentId": null, "message": { "role": "user", "content": "hi" } });
        t.project.write("s.jsonl", format!("{header}\n{message}\n"));
        t.run("session show s.jsonl");
        t.run("session show README.md");
    });
}

#[test]
fn an_evaluation() {
    compare("evaluation", |t| {
        let _server = attach(&mut t.project, script);
        t.project.write("spec.yaml", "name: plain\ninherits: no-tool");
        let cases = "{id: a, prompt: sum, expect_contains: four}, {id: b, prompt: sum, expect_contains: five}";
        t.project.write("tasks.yaml", format!("tasks: [{cases}]"));
        t.project.write("broken.yaml", "tasks: [{id: c, prompt: refuse, expect_contains: x}]");
        let eval = "harness eval --spec spec.yaml --tasks";
        t.run(&format!("{eval} tasks.yaml"));
        t.run(&format!("{eval} tasks.yaml --live --recovery-store ../e.db"));
        t.run(&format!("{eval} tasks.yaml --live --recovery-store ../e.db --min-score 1"));
        t.run(&format!("{eval} broken.yaml --live"));
        t.run(&format!("{eval} tasks.yaml --concurrency 2"));
    });
}
