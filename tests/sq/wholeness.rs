//! Nothing that is cut or garbled passes for whole.

use crate::support::*;

#[test]
fn printed_output_reaches_stdout_whole_also_after_a_kill() {
    for engine in ENGINES {
        let project = Project::new();
        project.write(
            "p.py",
            "import sq\nfor n in range(5000):\n    print(n)\nsq.run(['true'], replay_safe=True)\nprint('last')",
        );
        let line = format!("run p.py -A --limit text=1000 {engine}");
        let whole = String::from_iter((0..5000).map(|number| format!("{number}\n"))) + "last\n";
        assert!(project.crashes_at("after-dispatch:1", &line));
        assert_eq!(project.sq(&line).ok().out, whole);

        // The store has only the start of it.
        assert!(project.crashes_at("before-print:1", &line));
        let stored = project.sq(&line);
        assert_eq!((stored.code, &*stored.out), (Some(1), ""));
        let hint = &stored.err[stored.err.find("sq work fork").unwrap()..];
        assert!(project.shell(hint).ok().out.starts_with(&whole));
    }
}

#[test]
fn a_result_past_the_limit_blocks_until_that_is_raised() {
    let project = Project::new().with_ledger(json!({}));
    project.write("rows", "row\n".repeat(1000));
    let calls = [
        "tool_call('read', {'path': 'rows'})",
        "tool_parallel([{'name': 'read', 'arguments': {'path': 'rows'}}])[0]",
        "tool_call('grep', {'pattern': '^row'})",
    ];
    for call in calls {
        project.write("p.py", format!("{call}['output'].count('\\n') >= 999"));
        project.fails("run p.py --limit text=1000", "limit_reached");
        assert_eq!(project.json("run p.py --limit text=1000000")["value"], true);
    }
}

#[test]
fn bytes_that_are_not_text_raise() {
    let project = Project::new();
    project.write("names.csv", b"Zo\xeb\n");
    for (call, engine) in [("'read', {'path': 'names.csv'}", ENGINES[0]), ("'grep', {'pattern': '^Zo'}", ENGINES[1])] {
        let source = format!(
            "try:\n    got = tool_call({call})\nexcept UnicodeDecodeError as error:\n    got = str(error)\ngot"
        );
        assert_has(project.value_of(&source, engine), "is not UTF-8");
    }
}

#[test]
fn a_heap_within_the_limit_is_no_obstacle_to_a_call() {
    let source = "import sq\nrows = [str(n) + 'a' * 1_000_000 for n in range(input)]\nsq.run(['true'])\nlen(rows)";
    assert_eq!(Project::new().value_of(source, "-A --input 280"), 280);
    assert_eq!(Project::new().value_of(source, "-A --input 24 --limit memory=32MiB"), 24);
}
