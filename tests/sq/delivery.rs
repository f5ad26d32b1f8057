//! A patch's way into the checkout, and out again.

use crate::support::{model::attach_shell_user, *};

const EVERY_KIND_OF_CHANGE: &str = "printf '\\0\\1\\377' > 'a b.bin'; ln -s README.md link; chmod +x tool; rm gone; \
    echo x > 'é \"q\".txt'; rm -r folder; echo file > folder; rm plain; mkdir plain; echo x > plain/in; printf 'b\\r\\n' >> crlf.txt";

/// Every file's name, mode and content, and all of `.git`.
fn state(project: &Project) -> String {
    let listing =
        "find . -path ./.superqode -prune -o ! -type d -printf '%p %m %l ' -exec sh -c 'cksum < \"$0\"' {} \\; | sort";
    project.shell(listing).ok().out
}

fn approved(project: &mut Project) -> String {
    for name in ["tool", "gone", "folder/in", "plain", "staged"] {
        project.write(name, format!("{name}\n"));
    }
    project.write("crlf.txt", "a\r\n");
    project.write(".gitattributes", "*.txt text\n");
    project.commit_all();
    project.shell("echo more >> staged; git add staged; echo mine > untracked").ok();
    let _model = attach_shell_user(project);
    let id = project.order_of(&[(EVERY_KIND_OF_CHANGE, "")]);
    project.json(&format!("work run {id}"));
    assert_eq!(project.json(&format!("work approve {id}"))["status"], "ready_to_merge");
    id
}

#[test]
fn merge_and_rollback_survive_a_kill_at_any_point() {
    let mut project = Project::new();
    let id = approved(&mut project);
    let before = state(&project);
    project.shell(&format!("cp -a . ../expected; cd ../expected; {EVERY_KIND_OF_CHANGE}")).ok();
    let repo = std::mem::replace(&mut project.repo, project.outside.join("expected"));
    let expected = state(&project);
    project.repo = repo;

    for (command, wanted, status) in [("merge", &expected, "merged"), ("rollback", &before, "rolled_back")] {
        let line = format!("work {command} {id}");
        assert!(project.crashes_at("before-commit:2", &line));
        assert!(project.crashes_at("after-commit:2", &line));
        assert!(project.crashes_at("file-merged:1", &line));
        let mut kills = 0;
        // Each run gets one file further.
        while project.crashes_at("file-staged:2", &line) {
            kills += 1;
        }
        assert!(kills >= 3);
        assert_eq!(&state(&project), wanted);
        assert_eq!(project.json(&format!("work status {id}"))["status"], status);
        project.fails(&line, "invalid_state");
        project.json(&format!("work cleanup {id}"));
    }
}

#[test]
fn the_users_own_change_to_a_file_is_merged_around_or_refused() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    let lines = |first: &str, last: &str| format!("{first}\n2\n3\n4\n5\n{last}\n");
    project.write("f", lines("1", "6"));
    let id = project.order_of(&[("sed -i 1s/1/agent/ f", "--acceptance-test 'sh -c \"touch litter; grep agent f\"'")]);
    let work = |command: &str| format!("work {command} {id}");
    project.json(&work("run"));
    project.fails(&work("prepare"), "invalid_state");
    project.json(&work("check"));

    project.write("f", lines("user", "6"));
    let refused = project.sq(&work("prepare"));
    assert_eq!(refused.code, Some(2));
    assert_has(refused.out, "CONFLICT f");
    project.write("f", lines("1", "user"));
    project.json(&work("resume"));
    let candidate = project.json(&work("prepare"))["candidate"].take();
    assert_eq!(candidate["files"], json!(["f"]));
    assert_eq!(project.json(&work("diff"))["digest"], candidate["digest"]);
    project.fails(&work("merge"), "invalid_state");
    project.fails(&work("approve --candidate-digest 00"), "invalid_input");
    project.json(&work(&format!("approve --candidate-digest {}", text(&candidate["digest"]))));
    project.fails(&work("cleanup"), "invalid_state");
    project.json(&work("merge --cleanup"));
    assert_eq!(project.read("f"), lines("agent", "user"));

    project.write("f", lines("agent, then user", "user"));
    assert_eq!(project.fails(&work("rollback"), "conflict")["conflicts"], json!(["f"]));
    project.write("f", lines("agent", "later"));
    project.json(&work("rollback"));
    assert_eq!(project.read("f"), lines("1", "later"));
}

#[test]
fn a_patch_that_conflicts_with_a_later_commit_goes_to_a_branch() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    project.write("f", "first\n");
    project.commit_all();
    let id = project.order_of(&[("echo agent >> f", "")]);
    project.json(&format!("work run {id}"));
    project.write("f", "first\ncolleague\n");
    project.commit_all();
    assert_has(project.sq(&format!("work approve {id}")).ok().out, &format!("work merge {id} --branch NAME"));
    project.paste(&project.fails(&format!("work merge {id}"), "conflict"), "--branch");
    assert_eq!(project.shell("git show NAME:f").ok().out, "first\nagent\n");
    assert_eq!(project.read("f"), "first\ncolleague\n");
}

#[test]
fn a_merge_does_not_overwrite_an_ignored_file() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    project.write(".gitignore", "local\n");
    project.write("local", "mine");
    let id = project.order_of(&[("rm .gitignore; echo theirs > local", "")]);
    project.json(&format!("work run {id}"));
    project.json(&format!("work approve {id}"));
    assert_eq!(project.fails(&format!("work merge {id}"), "conflict")["conflicts"], json!(["local"]));
    assert_eq!((project.read("local"), project.read(".gitignore")), ("mine".into(), "local\n".into()));
}

#[test]
fn a_program_in_a_worktree_survives_kills_and_a_fix() {
    let project = Project::new();
    project.commit_all();
    let program = "import sq\nfor n in range(3):\n    with open('log', 'a') as f:\n        f.write(f'{n}\\n')\n    \
                   sq.run(['sh', '-c', 'echo run >> log'], replay_safe=True)\n";
    project.write("../p.py", format!("{program}1 / 0"));
    let line = "run ../p.py --allow-write --allow-run --isolation worktree";
    while project.crashes_at("after-dispatch:2", line) {}
    project.write("../p.py", program);
    assert_has(project.sq(&format!("{line} --reuse")).ok().err, "sq work merge");
    assert_eq!(project.read("log"), "");
    assert_eq!(project.json("work gc --older-than 0s")["count"], 0);
    let id = project.latest_id();
    assert_has(project.sq(&format!("work diff {id}")).out, "+run");
    project.json(&format!("work approve {id}"));
    project.json(&format!("work merge {id}"));
    assert_eq!(project.read("log"), "0\nrun\n1\nrun\n2\nrun\n");
    assert_eq!(project.json("work gc --older-than 0s")["count"], 2);
    assert_eq!(project.shell("ls ../.superqode/working/*/workspace").out, "");
}

#[test]
fn what_git_cannot_carry_or_refuses_is_named() {
    let mut project = Project::new();
    let _model = attach_shell_user(&mut project);
    project.git(&format!("update-index --add --cacheinfo 160000,{},vendor", "1".repeat(40)));
    project.git("commit -qm submodule");
    project.shell("mkdir vendor").ok();
    let id = project.order_of(&[("echo x > vendor/patched; git init -q inner; echo x > kept", "")]);
    let blocked = project.fails(&format!("work run {id}"), "invalid_state");
    assert_has(&blocked["error"], "vendor, inner/");
    project.paste(&blocked, "--accept-drift");
    project.json(&format!("work run {id}"));
    assert_eq!(project.json(&format!("work prepare {id}"))["candidate"]["files"], json!(["kept"]));

    project.set("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    project.set("GIT_CONFIG_NOSYSTEM", "1");
    assert_has(
        &project.fails(&format!("work run {}", project.order_of(&[("true", "")])), "git")["error"],
        "safe.directory",
    );
    assert_has(&project.fails("work fingerprint", "io")["error"], "safe.directory");
}
