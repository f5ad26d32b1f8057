//! A write keeps all else that a file has, and an append lands once beside other writers.

use std::{
    fs,
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
};

use crate::support::*;

const NOBODY: u32 = 65_534;

#[test]
fn a_write_keeps_links_owner_and_mode_and_a_folder_gets_its_mode() {
    let source = "import os\nfrom pathlib import Path\nfor name in ['linked', 'owned']:\n    Path(name).write_text('new')\n\
                  Path('a/b').mkdir(0o700, True)\nos.mkdir('c', 0o750)";
    for engine in ENGINES {
        let project = Project::new();
        project.shell("echo old | tee linked >owned; ln linked other; chmod 640 owned").ok();
        let _ = chown(project.repo.join("owned"), Some(NOBODY), Some(NOBODY));
        let status =
            |name: &str| fs::metadata(project.repo.join(name)).map(|file| (file.uid(), file.mode() & 0o777)).unwrap();
        let before = status("owned");
        project.value_of(source, &format!("-A {engine}"));
        assert_eq!([project.read("other"), project.read("owned")], ["new", "new"]);
        assert_eq!((status("owned"), status("a/b").1, status("c").1), (before, 0o700, 0o750));
        assert_ne!(status("a").1, 0o700);
    }
}

#[test]
fn a_read_only_file_is_refused_and_a_file_in_a_read_only_folder_is_not() {
    let project = Project::on_sqlite();
    project
        .shell(&format!(
            "mkdir locked; echo old | tee signed >locked/open; chmod 444 signed; chmod 555 locked; cp '{SQ}' .."
        ))
        .ok();
    let attempt = "def write(name):\n    try:\n        open(name, 'w').write('new')\n    except PermissionError:\n        return name\n";
    project.write("p.py", format!("{attempt}[write(name) for name in ['signed', 'locked/open', 'locked/new']]"));
    let mut command = project.program(project.outside.join("sq"));
    // Root may write anything.
    if rustix::process::geteuid().is_root() {
        project.shell(&format!("chown -R {NOBODY} ..")).ok();
        command.uid(NOBODY).gid(NOBODY);
    }
    let ran = Ran::from(command.args(["run", "p.py", "-A", "--engine", "monty"]).output().unwrap());
    assert_eq!(ran.ok().json(), json!(["signed", null, "locked/new"]));
    assert_eq!([project.read("signed"), project.read("locked/open")], ["old\n", "new"]);
    project.shell("chmod 755 locked").ok();
}

#[test]
fn a_file_that_was_closed_is_on_the_disk() {
    let ways = [
        "with open('out', 'w') as file:\n    file.write('x')",
        "file = open('out', 'a')\nfile.write('x')\nfile.close()",
        "from pathlib import Path\nPath('out').write_bytes(b'x')",
    ];
    for way in ways {
        let project = Project::new();
        project.write("p.py", format!("{way}\nwhile True:\n    pass"));
        let _running = project.start("run p.py -A --engine monty");
        until(|| project.read("out") == "x");
    }
}

#[test]
fn a_run_that_may_write_leaves_the_root_free_for_runs_to_take_turns() {
    let project = Project::new();
    project.write("p.py", "with open('out', 'w') as file:\n    file.write('x')\nwhile True:\n    pass");
    let _running = project.start("run p.py -A --engine monty");
    until(|| project.read("out") == "x");
    std::fs::File::open(&project.repo).unwrap().try_lock().unwrap();
}

#[test]
fn large_writes_pass_every_limit_and_stay_out_of_the_store() {
    let project = Project::on_sqlite();
    project.write(
        "p.py",
        "with open('out', 'w') as file:\n    for n in range(10):\n        file.write(str(n) * 1_000_000)",
    );
    let line = "run p.py -A --limit payload=100000";
    assert!(project.crashes_at("after-dispatch:2", line));
    project.json(line);
    assert!(project.read("out") == String::from_iter((0..10).map(|digit| digit.to_string().repeat(1_000_000))));
    assert!(project.shell("cat .superqode/work.sqlite3* | wc -c").out.trim().parse::<u64>().unwrap() < 1 << 20);
}

#[test]
fn an_append_lands_once_whatever_others_add_after_a_kill() {
    for (point, others, wanted) in [
        ("before-dispatch:1", "7\n", "0\n7\n7\n"),
        ("before-dispatch:1", "17\n", "0\n17\n7\n"),
        ("after-dispatch:1", "7\n", "0\n7\n7\n"),
        ("after-dispatch:1", "8\n", "0\n7\n8\n"),
    ] {
        let project = Project::new();
        project.write("log", "0\n");
        project.write("p.py", "with open('log', 'a') as log:\n    log.write('7\\n')");
        assert!(project.crashes_at(point, "run p.py -A"));
        project.write("log", project.read("log") + others);
        project.json("run p.py -A");
        assert_eq!(project.read("log"), wanted, "{point}");
    }
}

#[test]
fn git_ignores_a_store_that_is_named_inside_the_repository() {
    let project = Project::on_sqlite();
    project.write("p.py", "1");
    for store in ["state.db", "'odd [name].db'", ".superqode/jobs.db"] {
        project.json(&format!("--store {store} run p.py"));
    }
    assert_eq!(project.git("status --short"), "?? README.md\n?? p.py\n");
}
