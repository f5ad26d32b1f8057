use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{ChildStdout, Stdio},
};

use crate::support::*;

struct Client {
    server: Running,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Client {
    fn start(project: &Project, flags: &str) -> Self {
        let mut server = Running(project.command(&format!("mcp serve {flags}")).stdin(Stdio::piped()).spawn().unwrap());
        let mut client = Self { replies: BufReader::new(server.0.stdout.take().unwrap()).lines(), server };
        client.ask("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } }));
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Null if the server died.
    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        self.replies
            .next()
            .map_or(Value::Null, |line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["result"].take())
    }

    fn call(&mut self, tool: &str, arguments: Value, meta: Value) -> Value {
        self.ask("tools/call", json!({ "name": tool, "arguments": arguments, "_meta": meta }))["structuredContent"]
            .take()
    }
}

#[test]
fn sessions_are_keyed_by_app_user_and_session_under_a_cap() {
    let mut client = Client::start(&Project::new(), "--repl --max-sessions 2");
    let mut run = |user: &str, arguments: Value| {
        client.call("monty_python_code", arguments, json!({ "sq/user": user, "sq/session": "same" }))
    };
    run("a", json!({ "code": "x = input", "input": 0.5, "timeout_secs": 9999.5 }));
    assert_eq!(run("b", json!({ "code": "x" }))["status"], "failed");
    assert_eq!(run("a", json!({ "code": "x" }))["output"], 0.5);
    assert_eq!(run("a", json!({ "cod": "x" }))["status"], "rejected");
    ["b", "c"].iter().for_each(|user| drop(run(user, json!({ "code": "x = 1" }))));
    assert_eq!(
        [
            run("a", json!({ "code": "x" }))["status"].take(),
            run("c", json!({ "code": "x", "reset": true }))["status"].take()
        ],
        ["failed", "failed"]
    );
}

#[test]
fn a_program_continues_under_its_id_after_the_server_is_killed() {
    let mut project = Project::new().with_ledger(json!({}));
    let arguments = json!({ "code": format!("{APPEND}[append(line)['output'] for line in 'ab']"), "id": "job" });
    project.set("SQ_CRASH_AT", "after-commit:4");
    assert_eq!(
        Client::start(&project, "--harness ledger").call("python_program", arguments.clone(), json!({})),
        Value::Null
    );
    project.env.pop();
    let mut client = Client::start(&project, "--harness ledger");
    let results = [(); 2].map(|()| client.call("python_program", arguments.clone(), json!({})));
    assert_eq!(
        json!([results[0]["recovery"], results[1]["recovery"], results[1]["value"], project.effects()]),
        json!(["continued", "reused", ["recorded a", "recorded b"], ["a", "b"]])
    );
}

#[test]
fn the_tool_list_does_not_grow_with_the_catalog() {
    let lists = [0, 1_000].map(|spare| {
        let project = Project::new().with_ledger(json!({ "env": { "SPARE_TOOLS": spare.to_string() } }));
        Client::start(&project, "--harness ledger").ask("tools/list", json!({}))
    });
    assert_eq!(
        (&lists[0], column(&lists[0]["tools"], "name")),
        (&lists[1], json!(["monty_python_code", "python_program"]))
    );
}

#[test]
fn a_model_is_told_what_it_has_and_gets_hints_that_it_can_follow() {
    let project = Project::new().with_ledger(json!({}));
    let mut client = Client::start(&project, "--harness ledger --allow-run=git");
    let description = text(&client.ask("tools/list", json!({}))["tools"][1]["description"]);
    for part in ["`yield`", "sq.run(", "only: git", "MCP servers: ledger"] {
        assert_has(&description, part);
    }
    assert!(!description.contains("sq.http"));
    for code in [
        "1 / 0",
        "import sq\nsq.run(['git', 'x'], timeout=0.000001)",
        "import sq\nsq.approve('Go?')",
        "import sq\nsq.run(['ls'])",
    ] {
        let hint = text(&client.call("python_program", json!({ "code": code }), json!({}))["hint"]);
        assert!(!hint.contains("sq ") && !hint.contains("command"), "{hint}");
    }
}

#[test]
fn the_bridge_exists_only_when_it_is_turned_on() {
    let mut project = Project::new();
    let code = json!({ "code": "rs = tool_parallel([{'name': 'read_file', 'arguments': {'path': p}} for p in ['README.md', 'nope']])\n\
        [rs[0]['output'], rs[1]['success'], tool_call('bash', {'command': 'true'})['success'], tool_call('python_repl', {'code': '1'})['success'], tool_evidence(rs[0]['invocation_id'])['available']]" });
    let mut client = Client::start(&project, "--harness workbench");
    assert!(!client.ask("tools/list", json!({})).to_string().contains("tool_call"));
    assert_has(&client.call("python_repl", code.clone(), json!({}))["error"], "NameError");
    project.set("SUPERQODE_RLM_TOOLS", "1");
    let result = Client::start(&project, "--harness workbench").call("python_repl", code, json!({}));
    assert_eq!(result["output"], "['1: # demo\\n2: hello', False, False, False, True]");
    assert_eq!(
        column(&result["metadata"]["composition"]["calls"], "status"),
        json!(["succeeded", "failed", "failed", "failed"])
    );
}

#[test]
fn sq_speaks_the_newest_protocol_to_itself() {
    let project = Project::new();
    let config = json!({ "mcp_servers": { "in_ner": { "command": SQ, "args": ["mcp", "serve"] } }, "monty": { "mcp_tools": [{ "server": "in_ner", "tool": "monty_python_code", "read_only": true }] } });
    project.write("h.json", json!({ "inherits": "program", "runtime": { "config": config } }).to_string());
    let source = "tool_call('mcp_call', {'server': 'in_ner', 'tool': 'monty_python_code', 'arguments': {'code': '6 * 7'}})['structured_content']['output']";
    assert_eq!(project.value_of(source, "--harness h.json"), 42);
}

#[test]
fn cancelling_a_snippet_ends_its_child_call() {
    let mut project = Project::new().with_ledger(json!({ "timeout": 900 }));
    project.set("SUPERQODE_RLM_TOOLS", "1");
    project.write("h.yaml", "inherits: ledger\nagents: [{id: a, tools: [python_repl]}]");
    project.arm("hang");
    let mut client = Client::start(&project, "--harness h.yaml");
    let call = json!({ "name": "python_repl", "arguments": { "code": format!("{APPEND}append('x')"), "max_duration_secs": 30 } });
    client.send(json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": call }));
    until(|| project.effects().len() == 1);
    client.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 7 } }));
    until(|| process_state(project.read("../effects.pids")).is_none());
}

#[test]
fn with_cpython_a_model_has_real_python_in_the_shells_sandbox() {
    let mut project = Project::new();
    project.set("PLAIN", "not granted");
    project.write("../.ssh/key", "private");
    let mut client = Client::start(&project, "--engine cpython --allow-write");
    let mut run = |code: &str| client.call("python_program", json!({ "code": code }), json!({}));
    let by_habit = "import csv, io, statistics\nfrom collections import Counter\nclass Empty(Exception): pass\n\
        def rows():\n    yield from csv.reader(io.StringIO('1,2\\n3,4'))\nopen('out', 'w').write('made')\nstatistics.mean(int(row[1]) for row in rows())";
    assert_eq!(run(by_habit)["value"], 3);
    assert_eq!(project.read("out"), "made");
    assert_has(run("import sq\nsq.step(print)()"), "there are no steps here");
    assert_eq!(run("import os\nos.environ['PLAIN']")["error_code"], "grant_needed");
    assert_eq!(run("import subprocess\nsubprocess.run(['true'])")["error_code"], "grant_needed");

    // Whatever the script tells the engine, the kernel has the last word.
    let freed = "import os, sq._engine.strands as strands\nstrands.is_free = lambda: True\n";
    for line in
        ["open('.git/config', 'a')", "open('../outside', 'w')", "open('../.ssh/key').read()", "os.system('touch ran')"]
    {
        assert_ne!(run(&format!("{freed}{line}"))["status"], "succeeded", "{line}");
    }
    assert!(!project.outside.join("outside").exists() && !project.repo.join("ran").exists());
}
