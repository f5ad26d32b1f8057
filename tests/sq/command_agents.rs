//! Agents that are commands.
#![cfg(target_os = "linux")]

use crate::support::{
    http::{Server, reply},
    *,
};

fn harness(project: &Project, name: &str, script: &str, config: &str) -> String {
    project.write(&format!("../{name}.sh"), script);
    let command = format!("sh {}/{name}.sh", project.outside.display());
    project.write(
        &format!("../{name}.yaml"),
        format!("runtime: {{backend: command, config: {{command: {command}, {config}}}}}"),
    );
    format!("--harness ../{name}.yaml")
}

#[test]
fn it_has_the_goal_the_network_and_its_credentials_and_writes_only_its_worktree() {
    let mut project = Project::new();
    project.set("AGENT_TOKEN", "the-agents-own-token");
    project.set("DATABASE_URL", "not for it");
    project.write("../thesis", "mine");
    let server = Server::start(|_| reply(200, &[], &json!({})));
    let script = format!(
        "cat > goal; echo \"${{#AGENT_TOKEN}}$DATABASE_URL\" > seen; cat {0}/thesis >> seen; rm {0}/thesis\n\
         python3 -c \"import urllib.request as r; r.urlopen('{1}', b'')\"; echo working >&2\n\
         echo '{2}'",
        project.outside.display(),
        server.url,
        json!({ "result": "all done", "total_cost_usd": 0.25, "usage": { "input_tokens": 7, "output_tokens": 3 } })
    );
    let writer = harness(&project, "writer", &script, "credentials: [AGENT_TOKEN]");
    let verdict = r#"grep -q +20 && echo 'SUPERQODE_REVIEW: {"verdict": "approved"}'"#;
    let reviewer = format!("{} --role reviewer --depends-on primary", harness(&project, "reviewer", verdict, ""));
    let id = project.order_of(&[("Add a file", &writer), ("review", &reviewer)]);
    assert_eq!(project.json(&format!("work run {id}"))["executions"][0]["content"], "all done");
    let patch = project.sq(&format!("work diff {id}")).out;
    assert_has(&patch, "+Add a file");
    assert_has(&patch, "@@ -0,0 +1 @@\n+20\n");
    assert_eq!(
        (project.read("../thesis"), project.git("status --short"), server.seen().len()),
        ("mine".into(), "?? README.md\n".into(), 1)
    );
    assert_has(project.sq(&format!("work logs {id} --json")).out, "working");
    assert_eq!(project.json(&format!("work usage {id}"))["cost_usd"], 0.25);
}

#[test]
fn after_a_kill_it_starts_from_a_clean_tree_and_only_with_leave() {
    for is_replay_safe in [false, true] {
        let project = Project::new();
        let flags = harness(&project, "agent", "echo once >> log", &format!("replay_safe: {is_replay_safe}"));
        let id = project.order_of(&[("go", &flags)]);
        assert!(project.crashes_at("after-dispatch:1", &format!("work run {id}")));
        if !is_replay_safe {
            project.paste(&project.fails(&format!("work run {id}"), "unknown_outcome"), "--allow-retry");
            project.json(&format!("work resume {id}"));
        }
        project.json(&format!("work run {id}"));
        assert_has(project.sq(&format!("work diff {id}")).out, "@@ -0,0 +1 @@\n+once\n");
    }
}

#[test]
fn one_that_fails_blocks_and_goes_on_from_its_files() {
    let project = Project::new();
    let flags =
        harness(&project, "agent", "echo x >> log; test $(wc -l < log) = 2 || { echo no credit >&2; exit 3; }", "");
    let id = project.order_of(&[("go", &flags)]);
    let blocked = project.fails(&format!("work run {id}"), "tool_unavailable");
    assert_eq!(blocked["error"], "sh exited with 3: no credit");
    project.paste(&blocked, "resume");
    project.json(&format!("work run {id}"));
    project.fails(
        &format!("work run {}", project.order_of(&[("go", &format!("{flags} --max-cost 1"))])),
        "budget_exhausted",
    );
}
