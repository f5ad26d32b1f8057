//! A scripted model behind the Chat Completions API.

use super::{
    Project, Value,
    http::{Server, reply},
    items, json,
};

fn completion(message: Value) -> String {
    reply(
        200,
        &[],
        &json!({ "choices": [{ "message": message }], "usage": { "prompt_tokens": 10, "completion_tokens": 5 } }),
    )
}

pub fn says(content: &str) -> String {
    completion(json!({ "role": "assistant", "content": content }))
}

pub fn calls(tools: &[(&str, Value)]) -> String {
    let call = |((name, arguments), number): (&(&str, Value), u32)| json!({ "id": format!("c{number}"), "function": { "name": name, "arguments": arguments.to_string() } });
    completion(
        json!({ "role": "assistant", "content": null, "tool_calls": tools.iter().zip(1..).map(call).collect::<Value>() }),
    )
}

/// `script` gets the prompt, and what the tools have said so far.
pub fn attach(project: &mut Project, script: impl Fn(&str, &[&str]) -> String + Send + Sync + 'static) -> Server {
    let server = Server::start(move |request| {
        let body = request.json();
        let said_by = |role: &str| {
            items(&body["messages"])
                .iter()
                .filter(|message| message["role"] == role)
                .map(|message| message["content"].as_str().unwrap_or(""))
                .collect::<Vec<_>>()
        };
        script(said_by("user")[0], &said_by("tool"))
    });
    project.set("OPENAI_BASE_URL", &format!("{}/v1", server.url));
    project.set("SUPERQODE_MODEL", "gpt-4o-mini");
    project.set("OPENAI_API_KEY", "key-that-must-stay-secret");
    server
}

/// A model that runs each line of its goal in the shell, one a turn, and then says what they printed. As a reviewer it
/// approves, unless it is shown `BUG`.
pub fn attach_shell_user(project: &mut Project) -> Server {
    attach(project, |prompt, said| {
        let goal = prompt.split("\n\n").next().unwrap();
        match goal.lines().nth(said.len()) {
            Some("review") => {
                let verdict = if prompt.contains("BUG") { "Changes-Requested" } else { "approved" };
                says(&format!("Read it.\nSUPERQODE_REVIEW: {}", json!({ "verdict": verdict, "issues": ["a bug"] })))
            }
            Some("mumble") => says("Looks fine."),
            Some(command) => calls(&[("bash", json!({ "command": command }))]),
            None => says(&said.join("|")),
        }
    })
}
