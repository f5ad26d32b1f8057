use crate::support::*;

fn findings(project: &Project, source: &str) -> Value {
    project.write("p.py", source);
    let ran = project.sq("check p.py --harness ledger --engine monty --json");
    assert_eq!(ran.code, Some(if ran.json()["findings"] == json!([]) { 0 } else { 2 }), "{ran:?}");
    ran.json()["findings"].take()
}

#[test]
fn each_mistake_is_found_on_its_line() {
    let project = Project::new().with_ledger(json!({}));
    let mistakes = [
        "import numpy",
        "def f(): yield 1",
        "del f",
        "class Mine(Exception): pass",
        "tool_call('raed', {'path': 'x'})",
        "tool_call('read', {'pth': 'x'})",
        "tool_call('read', {'path': 'x'})['outptu']",
        "tool_call('mcp_call', {'server': 'ledger', 'tool': 'apend', 'arguments': {'line': 'x'}})",
        "tool_call('mcp_call', {'server': 'ledger', 'tool': 'append', 'arguments': {'lien': 'x'}})",
        "1 + 'a'",
    ];
    let found = findings(&project, &mistakes.join("\n"));
    (1..=mistakes.len()).for_each(|line| {
        assert!(items(&found).iter().any(|finding| finding["line"] == line), "line {line}: {found:#}")
    });
    assert_has(&found, "Build a list");
    assert_has(&found, "did you mean `read`");
    assert_eq!(column(&findings(&project, "x = 1\ny = (\n"), "kind"), json!(["syntax"]));
    assert_has(project.sq("check --stubs --harness ledger").ok().out, "Literal[\"append\"]");
}

#[test]
fn computed_calls_raise_no_false_alarm_and_a_flawed_program_never_starts() {
    let project = Project::new().with_ledger(json!({}));
    let sound = "a = {'path': 'x'}\ntool_call('read', a)\nb = {'line': 'x'}\ntool_call('mcp_call', {'server': 'ledger', 'tool': 'append', 'arguments': b})\n\
        def call(name: str):\n    try:\n        return tool_call(name, {})\n    except PermissionError:\n        return list(map(str, [1]))\nresults = []\n";
    assert_eq!(findings(&project, sound), json!([]));
    project.write("p.py", format!("{APPEND}append('x')\ntypo"));
    assert_eq!((project.sq("run p.py --harness ledger --check").code, project.effects().len()), (Some(2), 0));
}
