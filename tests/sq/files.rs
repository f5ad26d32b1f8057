//! Python's own file operations, beyond what `cpython.rs` compares.

use crate::support::*;

#[test]
fn a_write_needs_its_grant_and_no_path_leaves_it() {
    let project = Project::new();
    project.write("../secret.txt", "outside");
    project.shell("mkdir out; ln -s ../.. out/up; ln -s ../README.md out/readme").ok();
    for path in ["README.md", "out/../README.md", "out/readme", "out/up/secret.txt", ".git/config"] {
        project.write("p.py", format!("open({path:?}, 'w').write('changed')"));
        assert_has(&project.fails("run p.py --allow-write=out", "grant_needed")["hint"], "--allow-write=");
    }
    for path in ["../secret.txt", ".git/config"] {
        project.write("p.py", format!("open({path:?}, 'w').write('changed')"));
        project.fails("run p.py --allow-write", "grant_needed");
    }
    project.write("p.py", "open('.superqode/mcp.json', 'w').write('{}')");
    assert_has(&project.fails("run p.py -A", "program_error")["error"], "PermissionError");
    assert_eq!([project.read("README.md"), project.read("../secret.txt")], ["# demo\nhello\n", "outside"]);

    project.write("p.py", "open('out/up/secret.txt').read()");
    project.fails("run p.py", "grant_needed");
    assert_eq!(project.json("run p.py --allow-read=../secret.txt")["value"], "outside");
}

#[test]
fn many_small_writes_are_one_call() {
    let project = Project::new();
    project.write(
        "p.py",
        "with open('big.txt', 'w') as file:\n    for n in range(10_000):\n        file.write(f'{n}\\n')",
    );
    assert_eq!(project.json("run p.py --allow-write")["calls"], 2);
    assert_eq!(project.read("big.txt").lines().count(), 10_000);
}

#[test]
fn an_append_is_made_once_and_is_on_disk_before_the_next_command() {
    let source = "import sq\nseen = []\nfor n in range(3):\n    with open('README.md', 'a') as file:\n        file.write(f'{n}\\n')\n    seen.append(sq.run(['tail', '-1', 'README.md'], replay_safe=True).stdout)\nseen";
    let line = "run p.py -A --id once";
    for commit in 1.. {
        let project = Project::new();
        project.write("p.py", source);
        let was_killed = project.crashes_at(&format!("before-commit:{commit}"), line);
        assert_eq!(project.json(line)["value"], json!(["0\n", "1\n", "2\n"]));
        assert_eq!(project.read("README.md"), "# demo\nhello\n0\n1\n2\n");
        if !was_killed {
            assert!(commit > 6);
            break;
        }
    }
}

#[test]
fn a_fork_leaves_a_file_as_if_it_alone_had_written_it() {
    for (mode, before) in [("w", ""), ("a", "# demo\nhello\n")] {
        let project = Project::new();
        let run = |word: &str, ending: &str, flags: &str| {
            let rows = format!(
                "for n in range(3):\n        sq.run(['sh', '-c', f'echo {{n}} >> ../effects'])\n        file.write(f'{word} {{n}}\\n')"
            );
            project.write(
                "p.py",
                format!("import sq\nwith open('README.md', '{mode}') as file:\n    {rows}\n    {ending}"),
            );
            project.sq(&format!("run p.py -A {flags}"));
            project.read("README.md").strip_prefix(before).unwrap().to_owned()
        };
        assert_eq!(run("row", "typo", ""), "row 0\nrow 1\nrow 2\n");
        assert_eq!(run("row", "file.write('sum\\n'); typo", "--reuse"), "row 0\nrow 1\nrow 2\nsum\n");
        assert_eq!(run("ROW", "typo", "--reuse"), "ROW 0\nROW 1\nROW 2\n");
        assert_eq!(run("row", "pass", "--reuse"), "row 0\nrow 1\nrow 2\n");
        assert_eq!(project.effects(), ["0", "1", "2"]);
    }
}

#[test]
fn a_retried_call_rewrites_its_row_and_no_fork_cuts_off_what_others_added() {
    let project = Project::new();
    let rows = "with open('out', 'w') as file:\n    for name in ['README.md', 'late', '.git']:\n        file.write(f\"{sq.run(['test', '-e', name], check=False).returncode}\\n\")";
    project.write("p.py", format!("import sq\n{rows}\nassert '1' not in open('out').read()"));
    project.fails("run p.py -A", "program_error");
    project.write("late", "");
    project.json("run p.py -A --reuse --retry-failed");
    assert_eq!(project.read("out"), "0\n0\n0\n");

    project.write("p.py", "open('log', 'a').write('old\\n')\ntypo");
    project.fails("run p.py -A", "program_error");
    project.write("log", "old\ntheirs\n");
    project.write("p.py", "open('log', 'a').write('new\\n')");
    let blocked = project.fails("run p.py -A --reuse", "drift");
    assert_eq!(project.read("log"), "old\ntheirs\n");
    project.paste(&blocked, "--accept-drift");
    project.json("run p.py -A --reuse");
    assert_eq!(project.read("log"), "old\ntheirs\nnew\n");
}

#[test]
fn a_fork_does_not_build_on_its_parents_write_as_if_that_were_the_original() {
    for save in ["Path('n').write_text(new)", "Path('tmp').write_text(new); Path('tmp').rename('n')"] {
        let bump =
            |step: u32| format!("for _ in range(2):\n    new = str(int(Path('n').read_text()) + {step})\n    {save}\n");
        // The fork's step, what a person writes between the two runs, and how the file ends.
        for (step, edit, expected) in [(1, None, "7"), (10, None, "25"), (10, Some("100"), "120")] {
            let project = Project::new();
            project.write("n", "5");
            project.write("p.py", format!("from pathlib import Path\n{}typo", bump(1)));
            project.fails("run p.py -A --engine monty", "program_error");
            edit.iter().for_each(|edit| project.write("n", edit));
            project.write("p.py", format!("from pathlib import Path\nPath('README.md').read_text()\n{}", bump(step)));
            project.json("run p.py -A --reuse");
            assert_eq!(project.read("n"), expected, "{save}");
        }
    }
}

#[test]
fn a_new_run_does_not_bump_a_file_again_unless_it_was_put_back() {
    let project = Project::new();
    let bump = "from pathlib import Path\nPath('n').write_text(str(int(Path('n').read_text()) + 1))\n";
    project.write("n", "5");
    project.write("p.py", format!("{bump}typo"));
    project.fails("run p.py -A", "program_error");
    project.write("p.py", format!("typo\n{bump}"));
    project.fails("run p.py -A --reuse", "program_error");
    project.write("p.py", bump);
    assert_has(&project.fails("run p.py -A", "effects_committed")["error"], "change again: n");
    project.write("n", "5");
    project.json("run p.py -A");
    assert_eq!(project.read("n"), "6");
}

#[test]
fn forks_that_fail_early_do_not_make_a_later_one_bump_a_file_again() {
    for save in ["Path('n').write_text(new)", "Path('tmp').write_text(new); Path('tmp').rename('n')"] {
        let read = "new = str(int(Path('n').read_text()) + 1)\n";
        let bump = format!("{read}{save}\n");
        for before_the_typo in ["", read, &bump] {
            let project = Project::new();
            let write = |code: String| project.write("p.py", format!("from pathlib import Path\n{code}"));
            project.write("n", "5");
            write(format!("{bump}{bump}typo"));
            project.fails("run p.py -A", "program_error");
            for typo in ["tpyo", "tyop"] {
                write(format!("{before_the_typo}{typo}"));
                project.fails("run p.py -A --reuse", "program_error");
            }
            write(format!("Path('README.md').read_text()\n{bump}{bump}"));
            project.fails("run p.py -A", "effects_committed");
            project.json("run p.py -A --reuse");
            assert_eq!(project.read("n"), "7", "{save} after {before_the_typo}");
        }
    }
}

#[test]
fn a_new_run_does_not_bump_a_file_again_that_the_last_one_had_to_make() {
    for (before, make) in
        [(None, "n.exists() or n.write_text('0')"), (Some("0"), "n.rename('old'); n.write_text(open('old').read())")]
    {
        let project = Project::new();
        before.iter().for_each(|count| project.write("n", count));
        let bump =
            format!("from pathlib import Path\nn = Path('n')\n{make}\nn.write_text(str(int(n.read_text()) + 1))\n");
        project.write("p.py", format!("{bump}typo"));
        project.fails("run p.py -A", "program_error");
        project.write("p.py", bump);
        project.fails("run p.py -A", "effects_committed");
        project.json("run p.py -A --reuse");
        assert_eq!(project.read("n"), "1");
    }
}

#[test]
fn a_new_run_may_write_again_what_does_not_build_on_the_last_ones() {
    let rewrite = |more| format!("Path('n').write_text(Path('n').read_text() + '{more}')");
    let rebuild = format!("Path('n').write_text('a')\n{}", rewrite("b"));
    for harmless in [rewrite(""), format!("Path('n').exists() and Path('n').unlink()\n{rebuild}"), rebuild] {
        let project = Project::new();
        project.write("n", "5");
        project.write("p.py", format!("from pathlib import Path\n{harmless}\ntypo"));
        project.fails("run p.py -A", "program_error");
        project.fails("run p.py -A", "program_error");
    }
}

#[test]
fn a_fork_of_a_run_that_was_killed_at_any_commit_bumps_a_file_once() {
    let bumps_once = |point: &str| {
        let project = Project::new();
        project.write("n", "5");
        project.write("p.py", "from pathlib import Path\nPath('n').write_text(str(int(Path('n').read_text()) + 1))");
        let id = project.create("--code p.py -A --queue");
        let was_killed = project.crashes_at(point, &format!("work run {id}"));
        project.json(&format!("work fork {id}"));
        assert_eq!(project.read("n"), "6", "{point}");
        was_killed
    };
    let kills = (1..).take_while(|commit| bumps_once(&format!("before-commit:{commit}"))).count();
    assert!(kills >= 3, "{kills}");
}
