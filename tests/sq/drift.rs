use crate::support::*;

const RUN: &str = "run p.py --no-wait";

fn waiting_after_a_read(flags: &str) -> Project {
    let project = Project::new();
    project.write("notes.txt", "a needle");
    project.write(
        "p.py",
        "tool_call('read', {'path': './README.md'})\ntool_call('grep', {'pattern': 'a n[e]edle'})\nwait_for('go')",
    );
    project.fails(&format!("{RUN} {flags}"), "waiting");
    project.json(&format!("work signal {} go", project.latest_id()));
    project
}

#[test]
fn commits_and_other_files_are_no_drift() {
    let project = waiting_after_a_read("");
    project.write("other.txt", "new");
    project.git("add -A");
    project.git("commit -qm more");
    project.shell("set -o pipefail; sq run p.py | tee run.log").ok();
}

#[test]
fn a_file_whose_content_the_run_was_given_blocks_it() {
    for (file, way_on) in [("README.md", "--drift none"), ("notes.txt", "")] {
        let project = waiting_after_a_read("");
        project.write(file, "changed");
        let blocked = project.fails(RUN, "drift");
        assert_eq!(blocked["changed_paths"], json!([file]));
        assert_has(&blocked["hint"], "--drift none");
        if way_on.is_empty() {
            project.paste(&blocked, "--accept-drift");
        }
        project.json(&format!("{RUN} {way_on}"));
    }
}

#[test]
fn all_is_kept_with_the_order_and_is_the_default_of_other_harnesses() {
    for (first, again) in [("--drift all", ""), ("--harness workbench", "--harness workbench")] {
        let project = waiting_after_a_read(first);
        project.write("other.txt", "new");
        project.fails(&format!("{RUN} {again}"), "drift");
    }
}

#[test]
fn an_edit_made_just_after_a_read_is_not_overwritten() {
    let read = "{'name': 'read', 'arguments': {'path': 'count.txt'}}";
    for reading in [
        "open('count.txt').read()",
        "tool_call('read', {'path': 'count.txt'})['output']",
        &format!("tool_parallel([{read}])[0]['output']"),
    ] {
        let project = Project::new();
        project.write("count.txt", "1");
        // The hook stands for another writer, which comes between the read and its record.
        let edit = r#"! grep -q '"output":"1"' || printf 10 > count.txt"#;
        let hooks = json!({ "tool_result": [{ "command": "sh", "args": ["-c", edit] }] });
        project.write("../h.json", json!({ "inherits": "program", "hooks": hooks }).to_string());
        project.write("p.py", format!("count = int({reading})\nopen('count.txt', 'w').write(str(count + 1))"));
        project.fails("run p.py --harness ../h.json --allow-write --engine monty", "drift");
        assert_eq!(project.read("count.txt"), "10", "{reading}");
    }
}

#[test]
fn another_runs_update_does_not_pass_for_that_of_a_command() {
    let bump = "import sq\ncount = int(open('count.txt').read())\nsq.run(['sh', '-c', input])\n\
                with open('count.txt', 'w') as file:\n    file.write(str(count + 1))";
    for engine in ENGINES {
        let project = Project::new();
        project.write("count.txt", "1");
        project.write("p.py", bump);
        let run = |command: &str| format!("run p.py -A {engine} --json --input '\"{command}\"'");
        let slow = project.start(&run("touch ../began; until [ -e ../bumped ]; do sleep 0.02; done"));
        until(|| project.outside.join("began").exists());
        project.sq(&run("true")).ok();
        project.write("../bumped", "");
        assert_eq!(slow.finish().json()["error_code"], "drift", "{engine}");
        assert_eq!(project.read("count.txt"), "2");
        // What its own command does to the file is still its own.
        project.sq(&run("echo 9 > count.txt")).ok();
        assert_eq!(project.read("count.txt"), "3");
    }
}
