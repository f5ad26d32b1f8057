use crate::support::*;

pub const RAISED: &str = "def raised(name, arguments):\n    try:\n        return tool_call(name, arguments)['output']\n    except Exception as e:\n        return type(e).__name__\n";

#[test]
fn failures_are_exceptions_and_paths_stay_inside() {
    let project = Project::new();
    project.write("../secret.txt", "secret");
    project.shell("ln -s ../secret.txt link; ln -s .. up; mkfifo pipe").ok();
    let paths = "['nope', '../secret.txt', 'link', 'up/secret.txt', '.superqode/work.sqlite3', 'pipe']";
    let source = format!(
        "{RAISED}[raised('read', {{'path': p}}) for p in {paths}] + [raised('read', {{'pth': 1}}), raised('grep', {{'pattern': '('}}), raised('bash', {{}})]"
    );
    let [missing, denied, wrong] = ["FileNotFoundError", "PermissionError", "ValueError"];
    assert_eq!(
        project.value_of(&source, ""),
        json!([missing, denied, denied, denied, denied, wrong, wrong, wrong, denied])
    );
    let with_slashes = format!(
        "{RAISED}[raised(tool, {{'path': path + end}}) for tool, path in [('read', 'link'), ('ls', 'up')] for end in ['/', '/.']]"
    );
    assert_eq!(project.value_of(&with_slashes, ""), json!([denied, denied, denied, denied]));
    assert_eq!(project.value_of("tool_call('grep', {'pattern': 'secre[t]'})['details']['matches']", ""), json!([]));
    project.write("wide.yaml", "inherits: program\nruntime: {config: {allow_paths: ['..']}}\n");
    assert_eq!(project.value_of("tool_call('read', {'path': 'link'})['output']", "--harness wide.yaml"), "secret");
}

#[test]
fn searches_return_data_with_paths_that_read_accepts() {
    let project = Project::new();
    project.write("src/é.py", "\u{feff}one\r\n# mark\r\n");
    project.write("src/deep/b.json", "{}");
    project.write("top.json", "{}");
    project.write("skipped/c.json", "mark");
    project.write(".gitignore", "skipped/\n");
    let source = "g, f, l, r, bad = tool_parallel([{'name': 'grep', 'arguments': {'pattern': 'mark$', 'path': 'src'}}, {'name': 'find', 'arguments': {'pattern': '**/*.json'}}, \
        {'name': 'ls', 'arguments': {'path': 'src'}}, {'name': 'read', 'arguments': {'path': 'src/é.py', 'limit': '1'}}, {'name': 'read', 'arguments': {'path': 'nope'}}])\n\
        [g['details']['matches'], g['output'], f['details']['paths'], l['output'], r['output'], bad['success'], bad['error'], bad['invocation_id'], tool_search('search contents of files')[0]['name']]";
    let expected = json!([
        [{ "path": "src/é.py", "line": 2, "text": "# mark" }], "é.py:2: # mark", ["src/deep/b.json", "top.json"], "deep/\né.py", "one\r\n",
        false, "File not found: nope", "program/primary/call-1/5", "grep",
    ]);
    assert_eq!(project.value_of(source, ""), expected);
}

#[test]
fn receipts_point_at_redacted_private_evidence() {
    let mut project = Project::new();
    project.set("MY_API_KEY", "hunter2hunter2");
    project.write("notes.txt", "use hunter2hunter2 or ghp_abcdefghijklmnopqrstu");
    project.write("p.py", "r = tool_call('read', {'path': 'notes.txt'})\n[tool_evidence(r['invocation_id'])['output'], tool_evidence('nope')['reason']]");
    let result = project.json("run p.py");
    assert_eq!(result["value"], json!(["use [REDACTED] or [REDACTED]", "missing"]));
    let receipt = &result["composition"]["calls"][0];
    assert_eq!(
        json!([receipt["status"], receipt["evidence_redacted"], receipt["output_bytes"]]),
        json!(["succeeded", true, 54])
    );
    assert!(project.shell(&format!("ls -l {}", receipt["evidence_ref"])).out.starts_with("-rw-------"));
    assert_eq!(project.events(&project.latest_id(), "tool.composition")[0]["data"], *receipt);
    project.write("p.py", "for _ in range(5):\n    tool_parallel([{'name': 'ls'}] * 256)");
    let long = &project.json("run p.py")["composition"];
    assert_eq!(json!([long["total_calls"], long["calls"]]), json!([1_280, []]));
    assert!(std::fs::read_dir(project.repo.join(".superqode/composition-evidence")).unwrap().count() <= 129);
}

#[test]
fn a_mistake_in_a_spec_gets_its_file_line_and_nearest_key() {
    let project = Project::new();
    project.write("p.py", "1");
    project.write(
        "h.yaml",
        "\u{feff}name: h\r\n\r\ninherits: program\r\nruntime:\r\n  config:\r\n    monty:\r\n      enabeld: true\r\n",
    );
    let error = text(&project.fails("work create goal --harness h.yaml", "invalid_config")["error"]);
    assert_has(&error, "h.yaml:7");
    assert_has(&error, "`enabled`");
    project.write("h.yaml", "inherits: program\nexecution_policy: {config: {chroot: true}}\n");
    project.fails("run p.py --harness h.yaml", "invalid_config");
    project.write("h.yaml", "inherits: program\nworkflow: {mode: chain}\n");
    assert_has(&project.json("run p.py --harness h.yaml")["warnings"], "workflow");
    project.write("h.yaml", "");
    assert_has(&project.fails("run p.py --harness h.yaml", "invalid_config")["error"], "empty");
    project.write("h.yaml", "inherits: h.yaml\n");
    assert_has(&project.fails("run p.py --harness h.yaml", "invalid_config")["error"], "cycle");
}

#[test]
fn other_peoples_text_never_acts_on_the_terminal() {
    let project = Project::new();
    project.write("p.py", "tool_call('read', {'path': '\\x1b[2J\\x9b'})");
    let (failed, id) = (project.sq("run p.py"), project.latest_id());
    let shown = ["status", "invocations", "trace", "events"]
        .map(|command| project.sq(&format!("work {command} {id}")).ok().out)
        .concat()
        + &failed.err;
    assert!(shown.contains("[2J") && !shown.contains(['\x1b', '\u{9b}']));
}

#[test]
fn an_embedding_program_adds_tools_and_hooks() {
    let project = Project::new();
    let run =
        || Ran::from(project.program(example("embedding")).args(["run", "p.py", "--json"]).output().unwrap()).json();
    project
        .write("p.py", format!("{RAISED}[raised('shout', a) for a in [{{'text': 'hi'}}, {{'text': 'secret'}}, {{}}]]"));
    assert_eq!(run()["value"], json!(["HI", "PermissionError", "ValueError"]));
    project.write("p.py", "tool_call('shout', {'text': ''})");
    assert_eq!(run()["error_code"], "unknown_outcome");
}

#[test]
fn the_oldest_evidence_gives_way_under_the_cap() {
    let project = Project::new();
    project.write("p.py", "ids = [tool_call('read', {'path': 'README.md'})['invocation_id'] for _ in range(40)]\n[tool_evidence(each)['output'] for each in ids]");
    let folder = ".superqode/composition-evidence";
    (0..1_100).for_each(|n| project.write(&format!("{folder}/{n:08x}.json"), "older and longer ".repeat(99)));
    assert_eq!(project.json("run p.py")["value"], json!(vec!["# demo\nhello\n"; 40]));
    let names = project.shell(&format!("ls {folder}")).out;
    assert!(names.lines().count() <= 1_024 && names.contains("0000044b.json") && !names.contains("00000000.json"));
}
