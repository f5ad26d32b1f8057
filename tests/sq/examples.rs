//! The programs in `fixtures/programs/`, and the commands in the README and the manual.

use std::fs;

use crate::support::{
    http::{Server, reply},
    *,
};

fn with_examples() -> Project {
    let project = Project::on_sqlite();
    let server = json!({ "command": example("fixture-server"), "env": { "EFFECTS": project.outside.join("effects") } });
    project.write(".superqode/mcp.json", json!({ "mcpServers": { "tickets": server } }).to_string());
    project.shell("git config user.name test; git config user.email test@example.invalid").ok();
    project.write(".git/info/exclude", "fixtures\n");
    project.shell(&format!("mkdir fixtures; cp -R '{ROOT}/fixtures/programs' fixtures")).ok();
    project
}

#[test]
fn each_example_passes_the_check_and_does_its_job() {
    let project = with_examples();
    let grant = "{server: tickets, tool: create, read_only: false}";
    project.write(
        ".superqode/harnesses/tickets.yaml",
        format!("inherits: program\nruntime: {{config: {{monty: {{mcp_tools: [{grant}]}}}}}}"),
    );
    (0..600).for_each(|n| project.write(&format!("src/m{}/f{n}.py", n % 7), "# TODO\r\nx = 1\n".repeat(n % 3)));
    project.write("docs/a.md", "[ok](../README.md#top) [gone](b.md)\n# FIXME: write b\n");
    project.write("CHANGELOG.md", "1.2.0\n");
    project.git("add -A");
    for example in fs::read_dir(project.repo.join("fixtures/programs")).unwrap() {
        project.json(&format!("check {} --harness tickets", example.unwrap().path().display()));
    }
    let run = |rest: &str| project.json(&format!("run fixtures/programs/{rest}"))["value"].take();
    assert!(project.crashes_at("after-commit:4", "run fixtures/programs/todos.py"));
    assert_eq!(run("todos.py")["total"], project.git("grep TODO").lines().count());
    assert_eq!(run("broken_links.py"), json!([{ "page": "docs/a.md", "line": 1, "target": "b.md" }]));
    assert_eq!(
        [(); 2].map(|()| run("file_tickets.py --harness tickets --scope tickets")),
        [json!(["recorded docs/a.md: write b"]), json!([])]
    );
    project.fails("run fixtures/programs/release_gate.py --arg version=1.2.0 --no-wait", "waiting");
    project.json(&format!("work signal {} go --data '{{\"by\": \"lead\"}}'", project.latest_id()));
    assert_eq!(run("release_gate.py --arg version=1.2.0")["approved_by"], "lead");
}

/// A page's `sh` blocks run as one script. A block whose first line is `# file: NAME` is written to that file first.
#[test]
fn the_commands_in_the_manual_work() {
    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut scripts = 0;
    let service =
        Server::start(|_| reply(200, &[], &json!({ "state": "done", "access_token": "a-token-for-an-hour" })));
    for page in pages
        .chain([format!("{ROOT}/README.md").into()])
        .filter(|page| page.extension().is_some_and(|kind| kind == "md"))
    {
        let mut project = with_examples();
        project.set("API", &service.url);
        let mut script = String::new();
        for block in fs::read_to_string(&page).unwrap().split("\n```").skip(1).step_by(2) {
            let (language, body) = block.split_once('\n').unwrap();
            match body.strip_prefix("# file: ").and_then(|body| body.split_once('\n')) {
                Some((name, content)) => project.write(name, format!("{content}\n")),
                None if language == "sh" => script += &format!("{body}\n"),
                None => {}
            }
        }
        if page.ends_with("recipes.md") {
            project.commit_all();
        }
        // The server of the page on effects dies at its first call.
        if page.ends_with("effects.md") {
            project.arm("exit");
        }
        let ran = project.shell(&script);
        assert_eq!(ran.code, Some(0), "{}: {ran:?}", page.display());
        scripts += usize::from(!script.is_empty());
    }
    assert!(scripts >= 6);
}
