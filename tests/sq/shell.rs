//! What a model's shell can and cannot do in a worktree.
#![cfg(target_os = "linux")]

use std::os::unix::net::UnixListener;

use crate::support::{
    http::{Server, reply},
    model::attach_shell_user,
    *,
};

fn fetch(server: &Server) -> String {
    format!("python3 -c \"import urllib.request as r; r.urlopen('{}', b'')\"", server.url)
}

#[test]
fn it_reaches_its_worktree_and_nothing_of_ours() {
    let mut project = Project::on_sqlite();
    project.commit_all();
    let _model = attach_shell_user(&mut project);
    let server = Server::start(|_| reply(200, &[], &json!({})));
    let _listener = UnixListener::bind(project.outside.join("socket")).unwrap();
    let repo = project.repo.display();
    let allowed = [
        "echo x > new && mkdir d && mv new d/ && git status --short | grep -q d/ && git log | grep -q work".to_owned(),
        "echo x > $TMPDIR/t && cat $(mktemp) > /dev/null".to_owned(),
        format!("cat {repo}/README.md > /dev/null"),
    ];
    let refused = [
        format!("echo x >> {repo}/README.md"),
        format!("touch {repo}/../new"),
        format!("ln {repo}/README.md link"),
        format!("cat {repo}/.git/config"),
        format!("touch {repo}/.git/hooks/pre-commit"),
        format!("cat {repo}/.superqode/work.sqlite3"),
        "git commit -qam mine".to_owned(),
        "cat /proc/*/environ | grep -qa 'must-stay-secre[t]'".to_owned(),
        format!("python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{repo}/../socket')\""),
        fetch(&server),
    ];
    let lines: Vec<_> = allowed
        .iter()
        .chain(&refused)
        .map(|line| format!("if ({line}) 2>/dev/null; then printf yes; else printf no; fi"))
        .collect();
    let ran = project.json(&format!("work run {}", project.order_of(&[(&lines.join("\n"), "")])));
    assert_eq!(ran["executions"][0]["content"], [["yes"; 3].join("|"), ["no"; 10].join("|")].join("|"));
    assert!(server.seen().is_empty());
    assert_eq!(project.git("status --short"), "");
}

#[test]
fn a_process_that_detaches_ends_with_its_command() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    let goal = "setsid flock lock sh -c 'touch held; sleep 600' >/dev/null 2>&1 & until test -e held; do sleep 0.01; done\n\
                flock -w 60 lock printf free";
    assert_eq!(
        project.json(&format!("work run {}", project.order_of(&[(goal, "")])))["executions"][0]["content"],
        "|free"
    );
}

#[test]
fn a_command_that_had_the_network_is_an_unknown_outcome() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    let server = Server::start(|_| reply(200, &[], &json!({})));
    project.write("h.yaml", "inherits: coding\nexecution_policy: {allow_network: true}");
    let id = project.order_of(&[(&format!("{}; echo sent >> log", fetch(&server)), "--harness h.yaml")]);
    assert!(project.crashes_at("after-dispatch:2", &format!("work run {id}")));
    project.paste(&project.fails(&format!("work run {id}"), "unknown_outcome"), "--output");
    project.json(&format!("work resume {id}"));
    project.json(&format!("work run {id}"));
    assert_has(project.sq(&format!("work diff {id}")).out, "@@ -0,0 +1 @@\n+sent\n");
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn a_harness_decides_whether_it_needs_the_sandbox() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    let run = |policy: &str, flags: &str| {
        project.write("h.yaml", format!("inherits: coding\nexecution_policy: {{{policy}}}"));
        format!("work run {} {flags}", project.order_of(&[("touch x", "--harness h.yaml")]))
    };
    let as_superqode_writes_it = run("sandbox: docker, approval_profile: balanced, allow_network: false", "");
    assert_has(&project.json(&as_superqode_writes_it)["work_order"]["artifacts"], "b/x");
    assert_has(
        &project.fails(&run("sandbox: docker", "--isolation none"), "invalid_config")["error"],
        "demands a sandbox",
    );
    assert_has(project.sq(&run("sandbox: none", "")).ok().err, "not sandboxed");
    project.fails(&run("sandbox: none, approval_profile: balanced", ""), "waiting");
}
