//! A request is made once, whatever a gateway says and however it is retried, and its reply arrives as it was meant.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::{
    http::{Server, reply},
    *,
};

/// Answers with each status in turn, and then with the last for good. 0 hangs up.
fn answering(statuses: &'static [u16]) -> Server {
    let count = AtomicUsize::new(0);
    Server::start(move |_| match statuses[count.fetch_add(1, SeqCst).min(statuses.len() - 1)] {
        0 => String::new(),
        409 => reply(409, &[("Retry-After", "0")], &json!({})),
        status => reply(status, &[], &json!({})),
    })
}

fn charging(server: &Server) -> Project {
    let project = Project::new();
    project.write("p.py", format!("import sq\nsq.http('POST', '{}', json=5, idempotent=True).status", server.url));
    project
}

fn count_keys(server: &Server) -> usize {
    let keys = server.seen().into_iter().map(|request| request.header("idempotency-key").to_owned());
    keys.collect::<std::collections::HashSet<_>>().len()
}

#[test]
fn a_gateways_status_leaves_an_unsafe_request_unknown() {
    for statuses in [&[503], &[520], &[524]] {
        let server = answering(statuses);
        let with_sq = format!("import sq\nsq.http('POST', '{}', retries=3)", server.url);
        let with_urllib = format!("import urllib.request\nurllib.request.urlopen('{}', b'x')", server.url);
        for source in [with_sq, with_urllib] {
            let project = Project::new();
            project.write("p.py", source);
            project.fails("run p.py -A", "unknown_outcome");
        }
        assert_eq!(server.seen().len(), 2);
    }
}

#[test]
fn a_key_lasts_through_every_retry() {
    for engine in ENGINES {
        let server = answering(&[504, 400, 500, 200]);
        let project = charging(&server);
        project.fails(&format!("run p.py -A {engine}"), "program_error");
        for _ in 0..3 {
            project.sq("work retry last --retry-failed");
        }
        assert_eq!((server.seen().len(), count_keys(&server)), (4, 1));
    }
}

#[test]
fn a_key_in_use_is_waited_out_and_any_other_conflict_is_an_answer() {
    let server = answering(&[0, 409, 409, 200]);
    assert_eq!(charging(&server).json("run p.py -A")["value"], 200);
    assert_eq!((server.seen().len(), count_keys(&server)), (4, 1));

    charging(&answering(&[0, 409])).fails("run p.py -A", "unknown_outcome");
    charging(&answering(&[409, 200])).fails("run p.py -A", "program_error");
}

#[test]
fn a_lost_call_whose_key_is_over_a_day_old_needs_a_person() {
    let server = answering(&[200]);
    let project = Project::on_sqlite();
    project.write("p.py", charging(&server).read("p.py"));
    assert!(project.crashes_at("after-dispatch:1", "run p.py -A"));
    let age =
        "UPDATE calls SET state = json_set(state, '$.progress.stamp.at', state ->> '$.progress.stamp.at' - 90000)";
    project.sqlite().execute(age, []).unwrap();
    assert_has(&project.fails("run p.py -A", "unknown_outcome")["error"], "over a day ago");
    assert_eq!(server.seen().len(), 1);
    project.json("work reconcile last --all-open --allow-retry --reason absent");
    assert_eq!(project.json("run p.py -A")["value"], 200);
}

#[test]
fn a_server_cannot_park_a_run_for_long() {
    let server = Server::start(|_| reply(429, &[("Retry-After", "31536000")], &json!({})));
    let project = Project::new();
    project.write("p.py", format!("import sq\nsq.http('GET', '{}', retries=1)", server.url));
    assert_eq!(project.sq("run p.py -A --no-wait --json").json()["status"], "waiting");
    let task = &project.latest()["tasks"][0];
    assert!(task["wake_at"].as_f64().unwrap() - task["started_at"].as_f64().unwrap() < 400.0, "{task:#}");
}

/// Serves the files beside the repository. A name's ending says how its content is encoded.
const FILE_SERVER: &str = r#"import hashlib, http.server, os, shutil
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, charset = self.path[1:].partition("?")
        self.send_response(200 if os.path.exists(name) else 404)
        self.send_header("Content-Type", "text/plain" + (charset and "; charset=" + charset))
        if name.endswith(".gz"):
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        if os.path.exists(name):
            shutil.copyfileobj(open(name, "rb"), self.wfile)
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        print(len(body), hashlib.sha256(body).hexdigest(), file=open("effects", "a"))
        self.send_response(204)
        self.end_headers()
    def log_message(self, *_):
        pass
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", file=open("url", "w"))
server.serve_forever()
"#;

fn serving_files(project: &Project) -> (Running, String) {
    let server = project.program("python3").args(["-c", FILE_SERVER]).current_dir(&project.outside).spawn().unwrap();
    until(|| project.read("../url").ends_with('\n'));
    (Running(server), project.read("../url").trim().to_owned())
}

#[test]
fn a_reply_is_decoded_as_it_says_and_otherwise_raises() {
    let project = Project::new();
    let (_server, url) = serving_files(&project);
    project.write("../latin", b"Zo\xeb");
    project.write("../japanese", b"\x93\xfa\x96\x7b");
    project.shell("printf 'Zoë' | gzip > ../packed.gz").ok();
    let source = format!(
        "import sq\ndef read(name):\n    reply = sq.http('GET', '{url}/' + name)\n    try:\n        return reply.text\n    \
         except ValueError:\n        return list(reply.content)\n\
         [read(name) for name in ['packed.gz', 'latin?ISO-8859-1', 'japanese?shift_jis', 'latin', 'latin?utf-8']]"
    );
    for engine in ENGINES {
        let texts = project.value_of(&source, &format!("-A {engine}"));
        assert_eq!(texts, json!(["Zoë", "Zoë", "日本", [90, 111, 235], [90, 111, 235]]));
    }
}

#[test]
fn files_go_down_and_up_past_every_limit_and_through_kills() {
    let copy = "import sq\nfrom pathlib import Path\nsq.http('GET', input + '/rows', to='rows')\n";
    let upload = "sq.http('PUT', input, data=Path('rows'), idempotent=True).status";
    let by_lines =
        "with open('rows') as rows, open('copy', 'w') as copy:\n    for row in rows:\n        copy.write(row)\n";
    for source in [format!("{copy}{upload}"), format!("{copy}{by_lines}{}", upload.replace("rows", "copy"))] {
        let project = Project::on_sqlite();
        let (_server, url) = serving_files(&project);
        project.shell("seq 1 1500000 > ../rows").ok();
        project.write("p.py", source);
        let line = format!("run p.py -A --input '\"{url}\"' --limit payload=100000 --limit text=10000");
        assert!(project.crashes_at("after-dispatch:1", &line));
        assert!(project.crashes_at("before-dispatch:2", &line));
        assert_eq!(project.json(&line)["value"], 204);
        let digest = project.shell("sha256sum <../rows | cut -c 1-64").ok().out;
        assert_eq!(project.effects(), [format!("10888896 {}", digest.trim())]);
        assert!(project.shell("cat .superqode/work.sqlite3* | wc -c").out.trim().parse::<u64>().unwrap() < 2 << 20);
    }
}

#[test]
fn a_download_needs_a_grant_and_an_error_leaves_its_file_alone() {
    let project = Project::new();
    let (_server, url) = serving_files(&project);
    project.write("p.py", format!("import sq\nsq.http('GET', '{url}/absent', to='README.md', check=False).status"));
    assert_has(&project.fails("run p.py --allow-net", "grant_needed")["hint"], "--allow-write=README.md");
    assert_eq!(project.json("run p.py --allow-write")["value"], 404);
    assert_eq!(project.read("README.md"), "# demo\nhello\n");
}

const MCP_SERVER: &str = r#"import json, sys
schema = {"type": "object", "properties": {"result": {"type": "array"}}}
tools = [{"name": name, "inputSchema": {"type": "object"}, "outputSchema": schema} for name in ("closes", "slow", "rows")]
for line in sys.stdin:
    asked = json.loads(line)
    given = asked.get("params") or {}
    if "id" not in asked:
        continue
    if asked["method"] == "initialize":
        reply = {"result": {"protocolVersion": given["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}}
    elif asked["method"] == "tools/list":
        reply = {"result": {"tools": tools}}
    elif asked["method"] != "tools/call":
        reply = {"error": {"code": -32601, "message": "no such method"}}
    elif given["name"] == "closes":
        reply = {"error": {"code": -32000, "message": "Connection closed"}}
    elif given["name"] == "slow" and given.get("requestState") != "..":
        reply = {"result": {"resultType": "input_required", "requestState": given.get("requestState", "") + "."}}
    else:
        reply = {"result": {"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}], "structuredContent": {"result": ["a", "b"]}}}
    print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
"#;

#[test]
fn an_mcp_server_may_ask_for_its_state_wrap_a_list_and_close() {
    let project = Project::new();
    let server = json!({ "command": "python3", "args": ["-c", MCP_SERVER] });
    project.write(".superqode/mcp.json", json!({ "mcpServers": { "s": server } }).to_string());
    let source = "import sq\n[sq.call('s/rows'), sq.call('s/slow'), tool_search('rows')[0]['output_schema']['type']]";
    assert_eq!(project.value_of(source, "--allow-mcp=s"), json!([["a", "b"], ["a", "b"], "object"]));
    project.write("q.py", "import sq\ntry:\n    sq.call('s/closes')\nexcept RuntimeError:\n    pass");
    project.fails("run q.py --allow-mcp=s", "unknown_outcome");
}
