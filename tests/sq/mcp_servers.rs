//! Server lists that were written for other clients, and servers that misbehave.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{
    http::{Request, Server, events, reply},
    *,
};

const ACT: &str = "import sq\ndef act(**arguments):\n    return sq.call('web/act', **arguments)\n";

/// A server with sessions. `special` may answer a request in its place.
fn web_server(
    project: &mut Project,
    special: impl Fn(&Value, &Request) -> Option<String> + Send + Sync + 'static,
) -> Server {
    let sessions = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        let message = request.json();
        special(&message, request).unwrap_or_else(|| match message["method"].as_str() {
            Some("initialize") => {
                let session = sessions.fetch_add(1, Ordering::SeqCst).to_string();
                let result = json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "web", "version": "1" } });
                reply(200, &[("Mcp-Session-Id", &session)], &answer(&message, result))
            }
            Some("tools/list") => listing(&message, json!({ "type": "object" })),
            Some("tools/call") => reply(200, &[], &says(&message, "done")),
            Some("notifications/initialized") => reply(202, &[], &Value::Null),
            Some(_) => reply(200, &[], &json!({ "jsonrpc": "2.0", "id": message["id"], "error": { "code": -32601, "message": "no" } })),
            None => reply(405, &[], &Value::Null),
        })
    });
    project.set("WEB", &server.url);
    project.write(".superqode/mcp.json", json!({ "mcpServers": { "web": { "url": "${env:WEB}/mcp" } } }).to_string());
    server
}

fn answer(message: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })
}

fn says(message: &Value, text: &str) -> Value {
    answer(message, json!({ "content": [{ "type": "text", "text": text }] }))
}

fn listing(message: &Value, schema: Value) -> String {
    reply(200, &[], &answer(message, json!({ "tools": [{ "name": "act", "inputSchema": schema }] })))
}

/// Answers the calls of the first session with `status`, and an error that has no id.
fn failing_at_first(project: &mut Project, status: u16) -> Server {
    web_server(project, move |message, request| {
        let error = json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32000, "message": "no such session" } });
        (message["method"] == "tools/call" && request.header("mcp-session-id") == "0")
            .then(|| reply(status, &[], &error))
    })
}

fn calls(server: &Server) -> usize {
    server.seen().iter().filter(|request| request.json()["method"] == "tools/call").count()
}

#[test]
fn an_editors_list_loads_as_it_is() {
    let mut project = Project::new();
    project.set("SERVER", example("fixture-server").to_str().unwrap());
    project.set("LEDGER_FLAG", "--banner");
    project
        .write(".env", format!("\u{feff}# local\r\n\r\nexport EFFECTS=\"{}/effects\"\r\n", project.outside.display()));
    let list = r#"// Ours.
{
	"inputs": [{"id": "ledger-flag", "type": "promptString"}],
	"servers": {
		// "retired": {"command": "touch", "args": ["started"]},
		"old": {"type": "sse", "url": "http://127.0.0.1:1/sse"}, /* for Zoë */
		"odd": {"command": {"path": "x"}},
		"ledger": {
			"command": "${env:SERVER}",
			"args": ["${input:ledger-flag}",],
			"cwd": "${workspaceFolder}",
			"envFile": "${workspaceFolder}/.env",
			"autoApprove": [],
		},
	},
}"#;
    project.write(".vscode/mcp.json", format!("\u{feff}{}", list.replace('\n', "\r\n")));
    project.write("editor.yaml", "inherits: program\nruntime: {config: {mcp_config: .vscode/mcp.json}}");
    project.write("p.py", "import sq\nsq.call(input + '/append', line='a')");
    let warnings = project.sq("run p.py --harness editor.yaml --allow-mcp=ledger,old --input '\"ledger\"'").ok().err;
    assert_has(&warnings, "ignores: autoApprove");
    assert_has(&warnings, "Ledger server 1.0");
    assert_eq!(project.effects(), ["a"]);
    assert!(!project.repo.join("started").exists());
    let refusal =
        project.fails("run p.py --harness editor.yaml --allow-mcp=ledger,old --input '\"old\"'", "tool_unavailable");
    assert_has(&refusal["error"], "mcp.json:6: servers.old");
}

#[test]
fn a_lost_session_is_opened_again() {
    for status in [400, 404] {
        let mut project = Project::new();
        let server = failing_at_first(&mut project, status);
        assert_eq!(project.value_of(&format!("{ACT}act()"), "--allow-mcp=web"), "done");
        assert_eq!(calls(&server), 2);
    }
}

#[test]
fn a_breakdown_that_looks_like_a_lost_session_is_an_unknown_outcome() {
    let mut project = Project::new();
    let server = failing_at_first(&mut project, 500);
    project.write("p.py", format!("{ACT}act()"));
    assert_has(&project.fails("run p.py --allow-mcp=web", "unknown_outcome")["error"], "HTTP 500");
    assert_eq!(calls(&server), 1);
}

#[test]
fn arguments_are_not_refused_for_an_old_or_a_broken_schema() {
    let mut project = Project::new();
    let listings = AtomicUsize::new(0);
    let _server = web_server(&mut project, move |message, _| {
        let schemas = [json!({ "required": ["old"] }), json!({ "properties": { "new": { "required": false } } })];
        (message["method"] == "tools/list")
            .then(|| listing(message, schemas[listings.fetch_add(1, Ordering::SeqCst).min(1)].clone()))
    });
    assert_eq!(project.value_of(&format!("{ACT}[act(old=1), act(new=1)]"), "--allow-mcp=web"), json!(["done", "done"]));
}

#[test]
fn a_large_reply_and_every_part_of_a_resource_arrive() {
    let mut project = Project::new();
    let _server = web_server(&mut project, |message, _| match message["method"].as_str()? {
        "tools/call" => {
            let mut done = says(message, "done");
            done["result"]["_meta"] = json!({ "padding": "x".repeat(17 << 20) });
            Some(if message["params"]["arguments"]["streams"] == true {
                events(&[done])
            } else {
                reply(200, &[], &done)
            })
        }
        "resources/read" => Some(reply(
            200,
            &[],
            &answer(
                message,
                json!({ "contents": [{ "uri": "a:1", "text": "north" }, { "uri": "a:2", "text": "south" }] }),
            ),
        )),
        _ => None,
    });
    let resource = "tool_call('mcp_call', {'server': 'web', 'tool': 'a:all', 'kind': 'resource'})['output']";
    assert_eq!(
        project.value_of(&format!("{ACT}[act(), act(streams=True), {resource}]"), "--allow-mcp=web"),
        json!(["done", "done", "north\nsouth"])
    );
}

#[test]
fn a_server_that_outlives_its_input_gets_sigterm() {
    let script = format!("trap ': > ../cleaned; exit' TERM; '{}' --linger", example("fixture-server").display());
    let project = Project::new().with_ledger(json!({ "command": "sh", "args": ["-c", script] }));
    project.value_of(&format!("{APPEND}append('a')"), "--harness ledger");
    assert!(project.outside.join("cleaned").exists());
}
