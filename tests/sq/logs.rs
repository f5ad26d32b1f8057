use std::io::{BufRead, BufReader};

use crate::support::*;

#[test]
fn prints_come_through_a_pipe_as_they_happen() {
    let project = Project::new();
    project.write("p.py", "print('before')\nwait_for('go')\nprint('after', end='')\n7");
    let mut running = project.start("run p.py");
    let mut lines = BufReader::new(running.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "before");
    project.json(&format!("work signal {} go", project.latest_id()));
    assert_eq!(lines.collect::<Vec<_>>(), ["after", "7"]);
    running.finish().ok();
}

#[test]
fn the_log_has_each_line_once_whatever_the_kills_and_the_ending() {
    let project = Project::new();
    project.write("p.py", "import sys\nfor n in range(3):\n    print(n)\n    print('é', file=sys.stderr)\n    tool_call('ls')\nprint('last')\ntypo");
    assert!(project.crashes_at("after-commit:3", "run p.py"));
    assert!(project.crashes_at("before-commit:4", "run p.py --limit compute_seconds=299"));
    assert_eq!(project.sq("run p.py").out, "0\n1\n2\nlast\n");
    assert_eq!(project.sq(&format!("work logs {} -f", project.latest_id())).ok().out, "0\né\n1\né\n2\né\nlast\n");
}

#[test]
fn a_failed_worker_task_leaves_its_prints() {
    let project = Project::new();
    project.write("p.py", "print('why')\ntypo");
    let id = project.create("--code p.py --queue");
    project.json("work worker --once");
    assert_eq!(column(&project.json(&format!("work logs {id} --task primary")), "text"), json!(["why\n"]));
}
