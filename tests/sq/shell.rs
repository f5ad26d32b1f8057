//! What a model's shell can and cannot do in a worktree.
#![cfg(target_os = "linux")]

use std::os::unix::net::UnixListener;

use crate::support::{
    http::{Server, reply},
    model::{attach, attach_shell_user, calls, says},
    *,
};

fn fetch(server: &Server) -> String {
    format!("python3 -c \"import urllib.request as r; r.urlopen('{}', b'')\"", server.url)
}

/// Whether each line succeeds, as one word a line.
fn probes(lines: &[String]) -> String {
    let probe = |line| format!("if ({line}) >/dev/null 2>&1; then printf yes; else printf no; fi");
    lines.iter().map(probe).collect::<Vec<_>>().join("\n")
}

#[test]
fn it_reaches_its_own_folder_and_nothing_of_the_users() {
    for place in ["worktree", "checkout", "plain folder"] {
        let mut project = Project::on_sqlite();
        project.write(".gitignore", ".env\n");
        project.commit_all();
        project.set("REDIS_URL", "redis://cache");
        ["../.npmrc", "../.kube/config", "../.cargo/credentials.toml", "../.cargo/bin/x", "../thesis", ".env"]
            .iter()
            .for_each(|name| project.write(name, "private"));
        let home = project.outside.display().to_string();
        project.set("PATH", &format!("{home}/.cargo/bin:{}", std::env::var("PATH").unwrap()));
        let _model = attach_shell_user(&mut project);
        let server = Server::start(|_| reply(200, &[], &json!({})));
        let _listener = UnixListener::bind(project.outside.join("socket")).unwrap();
        let mut allowed = vec![
            "echo x > new && mkdir d && mv new d/".to_owned(),
            "echo x > /tmp/t && cat $(mktemp) && touch ~/own".to_owned(),
            "cat /tmp/t ~/.cargo/bin/x".to_owned(),
        ];
        let mut refused = vec![
            format!(
                "cat {home}/.npmrc {home}/.kube/config {home}/.cargo/credentials.toml ~/.npmrc /etc/shadow | grep ."
            ),
            format!("rm {home}/thesis"),
            format!("touch {home}/.cargo/bin/x"),
            format!("grep . {home}/repo/.superqode/work.sqlite3"),
            "cat /proc/*/environ | grep -a -e 'must-stay-secre[t]' -e 'redis:/[/]'".to_owned(),
            format!("python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{home}/socket')\""),
            fetch(&server),
        ];
        if place == "plain folder" {
            project.shell("rm -rf .git").ok();
        } else {
            allowed.push("git status --short | grep d/ && git log".to_owned());
            refused.extend([
                format!("grep . {home}/repo/.env"),
                format!("grep . {home}/repo/.git/config"),
                format!("touch {home}/repo/.git/hooks/pre-commit"),
                "git add -A".to_owned(),
            ]);
        }
        let id = project.order_of(&[(&probes(&[allowed.as_slice(), &refused].concat()), "")]);
        let ran =
            project.json(&format!("work run {id} --isolation {}", if place == "checkout" { "none" } else { "auto" }));
        let expected = [vec!["yes"; allowed.len()], vec!["no"; refused.len()]].concat().join("|");
        assert_eq!(ran["executions"][0]["content"], expected, "{place}");
        assert!(server.seen().is_empty());
        assert_eq!(project.repo.join("d").exists(), place != "worktree");
    }
}

#[test]
fn the_tests_of_a_models_patch_have_what_its_shell_has_and_a_harness_can_allow_more() {
    let mut project = Project::new();
    project.set("REDIS_URL", "redis://cache");
    project.write("../data/file", "x");
    project.write(
        "../h.yaml",
        "inherits: coding\nexecution_policy: {allow_env: [REDIS_*]}\nruntime: {config: {allow_paths: [~/data]}}",
    );
    let _model = attach_shell_user(&mut project);
    let tests = format!(
        "--acceptance-test 'printenv REDIS_URL' --acceptance-test 'cat {}/data/file'",
        project.outside.display()
    );
    for (flags, status) in [("", "failed"), ("--isolation none", "failed"), ("--harness ../h.yaml", "passed")] {
        let id = project.order_of(&[("touch x", &format!("{tests} --max-rounds 0 {flags}"))]);
        project.json(&format!("work run {id}"));
        assert_eq!(
            column(&project.sq(&format!("work check {id} --json")).json()["results"], "status"),
            json!([status, status])
        );
    }
}

#[test]
fn a_path_that_the_shell_prints_works_in_the_other_tools() {
    let mut project = Project::new();
    let _model = attach(&mut project, |_, said| match said {
        [] => calls(&[("bash", json!({ "command": "echo changed > README.md; realpath README.md" }))]),
        [path] => calls(&[("read_file", json!({ "path": path.trim() }))]),
        _ => says(said[1]),
    });
    assert_has(
        &project.json(&format!("work run {}", project.order_of(&[("go", "")])))["executions"][0]["content"],
        "changed",
    );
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
    let outside = project.outside.join("open");
    project.write("h.yaml", "inherits: coding\nexecution_policy: {sandbox: none}");
    project.json(&format!(
        "work run {}",
        project.order_of(&[(&format!("touch {}", outside.display()), "--harness h.yaml")])
    ));
    assert!(outside.exists());
    project.fails(&run("sandbox: none, approval_profile: balanced", ""), "waiting");
}
