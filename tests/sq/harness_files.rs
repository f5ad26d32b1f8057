//! Harnesses in the shapes that SuperQode writes.

use crate::support::{
    model::{attach, calls, says},
    *,
};

#[test]
fn every_sandbox_and_approval_profile_loads_and_decides() {
    let project = Project::on_sqlite();
    for (sandbox, profile, action) in [
        ("none", "deny", "deny"),
        ("local", "balanced", "ask"),
        ("docker", "ask", "ask"),
        ("local", "none", "allow"),
        ("local", "yolo", "allow"),
    ] {
        project.write(
            "h.yaml",
            format!(
                "inherits: coding\ntags: [a]\ncontext: {{instruction_files: [], memory: {{}}}}\n\
                 execution_policy: {{sandbox: {sandbox}, approval_profile: {profile}, blocked_categories: [destructive]}}"
            ),
        );
        let ran = project.sq("policy explain write --harness h.yaml --json").ok();
        assert_eq!(ran.json()["action"], action);
        assert_has(&ran.err, "context.memory, the blocked category destructive");
        assert_eq!(ran.err.contains("no container"), sandbox == "docker");
        assert_eq!(project.json("policy explain read --harness h.yaml")["action"], "allow");
    }
    assert_eq!(project.json("policy explain write --harness review")["offered"], false);
}

#[test]
fn all_of_a_files_mistakes_are_reported_at_once() {
    let project = Project::on_sqlite();
    let spec = "nmae: x\nruntime: {backend: adk}\nexecution_policy:\n  sandbox: vm\n  permission_rules:\n    \
                - {action: maybe}\n    - {action: deny}\n    - {action: deny, tol: x}\n";
    project.write("h.yaml", spec);
    let error = text(&project.fails("work create goal --harness h.yaml", "invalid_config")["error"]);
    let lines: Vec<_> = error.lines().map(|line| line.split(':').nth(1).unwrap()).collect();
    assert_eq!(lines, ["1", "4", "6", "8", "2"], "{error}");
}

#[test]
fn only_allowed_commands_run() {
    let mut project = Project::new();
    project.write("h.yaml", "inherits: pipy\nexecution_policy: {allowed_commands: [echo, 'git status']}");
    let _model = attach(&mut project, |_, said| match said {
        [] => calls(
            &["echo a | echo b", "echo a; touch x", "echo $(touch x)", "git stash"]
                .map(|line| ("bash", json!({ "command": line }))),
        ),
        _ => says(&said.iter().map(|said| said.contains("allowed_commands").to_string()).collect::<Vec<_>>().join(" ")),
    });
    let id = project.create("--harness h.yaml --queue");
    assert_eq!(
        project.json(&format!("work run {id} --isolation none"))["executions"][0]["content"],
        "false true true true"
    );
    assert!(!project.repo.join("x").exists());
}

#[test]
fn a_servers_tools_narrow_what_may_be_called() {
    let project = Project::new().with_ledger(json!({ "tools": ["echo"] }));
    project.write("p.py", format!("{APPEND}append('x')"));
    assert_has(&project.fails("run p.py --harness ledger", "program_error")["error"], "not among the `tools`");
    assert!(project.effects().is_empty());
}
