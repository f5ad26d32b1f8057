//! What a worktree is given, what of it is stored, and how it comes back to the user.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::{model::attach_shell_user, *};

fn said(project: &Project, goal: &str, flags: &str) -> String {
    text(&project.json(&format!("work run {}", project.order_of(&[(goal, flags)])))["executions"][0]["content"])
}

/// Of a program that has run in a worktree, and been approved.
fn approved(project: &Project, source: &str) -> String {
    project.write("../p.py", format!("import os\n{source}"));
    let id = text(&project.json("run ../p.py --allow-write --isolation worktree")["work_order_id"]);
    project.json(&format!("work approve {id}"));
    id
}

#[test]
fn tests_run_on_the_worktrees_code_with_the_checkouts_dependencies() {
    for policy in ["{}", "{sandbox: none}"] {
        let mut project = Project::new();
        project.write("src/shop.py", "price = 1\n");
        project.commit_all();
        project
            .shell("python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo $OLDPWD/src > shop.pth")
            .ok();
        project.write("../h.yaml", format!("inherits: coding\nexecution_policy: {policy}"));
        let _model = attach_shell_user(&mut project);
        let flags =
            "--harness ../h.yaml --max-rounds 0 --acceptance-test \"python -c 'import shop; assert shop.price == 1'\"";
        assert_eq!(
            said(&project, "echo price = 22 > src/shop.py; python -c 'import shop; print(shop.price)'", flags),
            "22\n"
        );
        assert_has(project.sq("work check last").out, "AssertionError");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn what_is_written_among_dependencies_reaches_neither_the_checkout_nor_the_patch() {
    let mut project = Project::new();
    project.write("web/index.js", "");
    project.write("web/node_modules/pad/index.js", "theirs");
    let _model = attach_shell_user(&mut project);
    assert_eq!(
        said(&project, "cd web/node_modules; cat pad/index.js; (echo mine > pad/index.js) 2>/dev/null; true", ""),
        "theirs"
    );
    assert_eq!(project.read("web/node_modules/pad/index.js"), "theirs");
    assert_eq!(project.sq("work diff last").out, "");
}

#[test]
fn it_has_what_is_included_and_set_up_and_no_other_ignored_file() {
    let mut project = Project::new();
    project.write(".gitignore", "*.local\n");
    project.write(".worktreeinclude", "wanted.local\n");
    project.write("../ignored", "mine\n");
    project.git("config core.excludesFile ~/ignored");
    project.commit_all();
    ["conf/wanted.local", "other.local", "mine", ".env"].iter().for_each(|name| project.write(name, "x"));
    let _model = attach_shell_user(&mut project);
    let flags = "--setup 'echo made >> made; echo edit >> README.md' --acceptance-test 'test -e made'";
    let id = project.order_of(&[("cat made; LC_ALL=C ls -A . conf | xargs", flags)]);
    assert!(project.crashes_at("after-dispatch:2", &format!("work run {id}")));
    let listed = &project.json(&format!("work run {id}"))["executions"][0]["content"];
    assert_eq!(listed, "made\n.: .git .gitignore .worktreeinclude README.md conf made conf: wanted.local\n");
    project.json(&format!("work check {id}"));
    assert_eq!(project.sq(&format!("work diff {id}")).out, "");
    let failing = project.order_of(&[("true", "--setup 'echo no registry; exit 4'")]);
    assert_has(&project.fails(&format!("work run {failing}"), "check_failed")["error"], "exited with 4: no registry");
}

#[test]
fn an_untracked_file_stays_on_its_machine_until_a_task_changes_it() {
    let mut project = Project::new();
    project.commit_all();
    project.write("notes", "private");
    project.write("draft", "first\n");
    let _model = attach_shell_user(&mut project);
    let id = project.order_of(&[("echo second >> draft\nls | xargs; cat draft", "")]);
    assert!(project.crashes_at("after-dispatch:4", &format!("work run {id}")));
    project.shell("rm -r ../.superqode/working; git clone -q . ../clone").ok();
    let blocked = project.fails(&format!("work run {id} --repo ../clone"), "drift");
    assert!(text(&blocked["error"]).ends_with("lacks: notes"), "{blocked}");
    project.paste(&blocked, "--accept-drift");
    assert_has(
        &project.json(&format!("work run {id} --repo ../clone"))["executions"][0]["content"],
        "draft\\nfirst\\nsecond",
    );
    assert_has(project.sq(&format!("work diff {id} --stat --repo ../clone")).out, "1 file changed");

    project.write("later", "private too");
    project.json(&format!("work approve {id}"));
    project.json(&format!("work merge {id} --cleanup"));
    project.shell("rm -rf ../.superqode/working; rm notes later").ok();
    project.json(&format!("work rollback {id}"));
    assert_eq!(project.read("draft"), "first\n");
    let objects =
        "cd ../.superqode/working/repo-*/workspace/*/repository.git && git cat-file --batch-all-objects --batch";
    assert!(!project.shell(&format!("{objects} | tr -dc a-z")).ok().out.contains("private"));
}

#[test]
fn modes_last_through_a_merge_and_a_rollback() {
    let project = Project::new();
    let before = [("keys/secret", 0o600), ("keys", 0o700), ("tool", 0o740), ("old", 0o640)];
    ["keys/secret", "tool", "old"].iter().for_each(|name| project.write(name, name));
    for (name, mode) in before {
        fs::set_permissions(project.repo.join(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    project.commit_all();
    let mode = |name: &str| project.repo.join(name).metadata().unwrap().permissions().mode() & 0o777;
    let id = approved(&project, "os.remove('keys/secret'); open('tool', 'w').write('2'); os.rename('old', 'new')");
    project.json(&format!("work merge {id}"));
    assert_eq!([mode("tool"), mode("new")], [0o740, 0o640]);
    project.json(&format!("work rollback {id}"));
    assert_eq!(before.map(|(name, _)| (name, mode(name))), before);
}

#[test]
fn a_sparse_checkout_has_deleted_nothing() {
    let project = Project::new();
    ["here/a", "away/b", "away/c"].iter().for_each(|name| project.write(name, "1"));
    project.commit_all();
    project.git("sparse-checkout set here");
    let id = approved(&project, "open('here/a', 'w').write(open('away/c').read() * 2); open('away/b', 'w').write('3')");
    project.json(&format!("work merge {id}"));
    assert_eq!(project.git("status --short"), " M away/b\n M here/a\n");
    project.json(&format!("work rollback {id}"));
    assert_eq!(project.git("status --short"), "");
}

#[test]
fn a_merge_that_cannot_finish_does_not_start() {
    let project = Project::new();
    project.write(".gitignore", "*.log\n");
    project.write("z/a", "1");
    project.commit_all();
    let id = approved(
        &project,
        "open('README.md', 'w').write('new'); os.remove('z/a'); os.rmdir('z'); open('z', 'w').write('')",
    );
    project.write("z/kept.log", "mine");
    assert_has(&project.fails(&format!("work merge {id}"), "conflict")["error"], "z (a folder");
    assert_eq!(project.git("status --short"), "");
}

#[test]
fn an_ignored_output_outlasts_its_worktree() {
    let project = Project::new();
    project.write(".gitignore", "reports/\n");
    let id =
        approved(&project, "os.mkdir('reports'); open('reports/q1', 'w').write('7'); open('README.md', 'w').write('')");
    let merged = project.json(&format!("work merge {id} --cleanup"));
    let kept = items(&merged["artifacts"]).iter().find(|artifact| artifact["kind"] == "ignored_files").unwrap();
    assert_eq!(project.read(&format!("{}/reports/q1", text(&kept["path"]))), "7");
}

#[test]
fn a_branch_gets_the_patch_alone_and_the_checkout_nothing() {
    let project = Project::new();
    project.commit_all();
    project.git("branch taken");
    project.write("README.md", "my own edit");
    let id = approved(&project, "open('new', 'w').write('1')");
    for name in ["taken", "a..b"] {
        project.fails(&format!("work merge {id} --branch {name}"), "invalid_input");
    }
    assert!(project.crashes_at("branch-made", &format!("work merge {id} --branch fix/one")));
    assert_eq!(project.json(&format!("work merge {id} --branch fix/one --cleanup"))["status"], "merged");
    assert_eq!(project.git("diff --name-status HEAD fix/one"), "A\tnew\n");
    assert_eq!(project.git("status --short"), " M README.md\n");
    project.git("fsck");
    assert_has(&project.fails(&format!("work rollback {id}"), "invalid_state")["hint"], "git branch -D fix/one");
}

#[test]
fn a_set_ups_file_joins_the_patch_once_a_task_changes_it() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    let id = project.order_of(&[("echo model >> lock", "--setup 'typo'")]);
    assert_has(&project.fails(&format!("work run {id}"), "check_failed")["hint"], "--setup");
    project.json(&format!("work resume {id} --setup 'echo made > lock; echo made > other'"));
    assert!(project.crashes_at("after-dispatch:2", &format!("work run {id}")));
    project.json(&format!("work run {id}"));
    assert!(project.sq(&format!("work diff {id}")).out.ends_with("+++ b/lock\n@@ -0,0 +1,2 @@\n+made\n+model\n"));
}

#[test]
fn a_branch_that_fails_without_the_uncommitted_files_is_not_made() {
    let mut project = Project::new();
    project.commit_all();
    project.write("helper.sh", "true");
    let _model = attach_shell_user(&mut project);
    let id = project.order_of(&[("echo . ./helper.sh > main.sh", "--acceptance-test 'sh main.sh'")]);
    ["run", "check", "approve"].iter().for_each(|step| drop(project.json(&format!("work {step} {id}"))));
    project.paste(&project.fails(&format!("work merge {id} --branch b"), "check_failed"), "work merge");
    assert_eq!((project.git("branch --list b"), project.read("main.sh")), (String::new(), ". ./helper.sh\n".into()));
}
