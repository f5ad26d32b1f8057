//! A fork of the same program starts from its parent's snapshot, and must come to what a replay would.

use crate::support::*;

const RUN: &str = "run p.py --harness ledger -A --engine monty";
/// Fails until the file `healthy` is there.
const CHECK: &str = "tool_call('read', {'path': 'healthy'})\n";

/// Without the module `sq` a snapshot is small, so each of the first calls gets one.
fn failed(body: &str) -> Project {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}import sys\n{body}"));
    project.fails(RUN, "program_error");
    project.write("healthy", "");
    project
}

/// How many calls the latest order has passed over.
fn head_start(project: &Project) -> u64 {
    let events = project.events(&project.latest_id(), "program.head_start");
    events.last().map_or(0, |event| event["data"]["revision"].as_u64().unwrap())
}

#[test]
fn a_retry_has_all_that_came_before_the_snapshot() {
    let project = failed(&format!(
        "for n in range(3):\n    print('row', n)\n    append(str(n))\nprint('aside', file=sys.stderr)\nstore('k', 1)\n\
         {CHECK}append('end')\nprint('done')"
    ));
    let ran = project.sq("work fork last").ok();
    assert_eq!(head_start(&project), 4);
    assert_has(&ran.out, "row 0\nrow 1\nrow 2\ndone\n");
    assert_has(&ran.err, "aside\n");
    assert_has(project.sq("work logs last").out, "row 0\nrow 1\nrow 2\n");
    assert_eq!(project.effects(), ["0", "1", "2", "end"]);
    let origins = column(&project.json("work trace last")["calls"], "origin");
    assert_eq!(origins, json!(["reused", "reused", "reused", "reused", "live", "live"]));
    assert_eq!(project.latest()["metadata"]["usage"]["tool_calls"], 2);
    project.json("work verify");
}

#[test]
fn its_effects_stop_a_new_run_and_pass_to_the_next_fork() {
    let project = failed("append('a')\nappend('b')\ntool_call('read', {'path': 'README.md'})\ntypo");
    for _ in 0..2 {
        project.fails("work retry last", "program_error");
        assert_eq!(head_start(&project), 2);
    }
    project.write("p.py", format!("{APPEND}append('b')\nappend('a')\nappend('c')"));
    project.fails(RUN, "effects_committed");
    let fork = project.latest_id();
    project.write("copy.py", project.read("p.py"));
    project.fails("run copy.py --harness ledger", "effects_committed");
    project.json(&format!("work fork {fork} --code p.py"));
    assert_eq!(project.effects(), ["a", "b", "c"]);
}

#[test]
fn there_is_none_where_a_replay_would_go_otherwise() {
    let caught = format!("try:\n    ok = {CHECK}except OSError:\n    ok = False\n");
    let project = failed(&format!("{caught}tool_call('read', {{'path': 'README.md'}})\nassert ok"));
    project.json("work retry last --retry-failed");
    assert_eq!(head_start(&project), 0);

    let project = failed("append('a')\nappend('b')\nassert input\ninput");
    assert_eq!(project.json("work fork last --input 7")["value"], 7);
    assert_eq!(head_start(&project), 0);

    let project =
        failed("said = tool_call('read', {'path': 'README.md'})['output']\nappend('a')\nassert said == 'new'");
    project.write("README.md", "new");
    project.json("work retry last");
    assert_eq!((head_start(&project), project.effects().len()), (0, 1));
}

#[test]
fn overlapping_calls_keep_their_order_whether_or_not_the_snapshot_can_be_loaded() {
    // The loop makes a snapshot worth taking, while calls are under way.
    let project = failed(
        "import sq
order = []
async def row(n):
    await sq.aio.run(['sleep', f'0.{n % 2}'])
    order.append(n)
await sq.map(row, range(5), concurrency=3)
append(str(order))
async def late(n):
    if n == 2:
        for _ in range(20_000_000):
            pass
    await sq.aio.call('ledger/append', line=str(n))
await sq.map(late, range(4), concurrency=4)
assert False, f'order {order}'",
    );
    let effects = project.effects();
    let error = project.fails("work fork last", "program_error");
    assert_has(&error["error"], &format!("order {}", effects[0]));
    assert!(head_start(&project) > 6);
    let error = project.fails("work fork last --limit memory=200MB", "program_error");
    assert_has(&error["error"], &format!("order {}", effects[0]));
    assert_eq!(head_start(&project), 0);
    assert_eq!(project.effects(), effects);
}

#[test]
fn it_is_given_up_if_the_fork_begins_with_anything_else() {
    let body = "seen = tool_call('ls', {'path': 'in'})['output']\nappend('a')\n";
    let cases = [
        ("--drift all", json!(["a\nb", ["x", "y"]])),
        (r#"--input '{"y": 1, "x": 1}'"#, json!(["a", ["y", "x"]])),
        ("--limit memory=200MB", json!(["a", ["x", "y"]])),
    ];
    for (flags, wanted) in cases {
        let project = Project::new().with_ledger(json!({}));
        project.write("in/a", "");
        project.write("p.py", format!("{APPEND}{body}{CHECK}[seen, list(input)]"));
        project.fails(&format!(r#"{RUN} --input '{{"x": 1, "y": 1}}'"#), "program_error");
        project.write("in/b", "");
        project.write("healthy", "");
        assert_eq!(project.json(&format!("work fork last {flags}"))["value"], wanted);
        assert_eq!((head_start(&project), project.effects().len()), (0, 1));
        project.json("work verify");
    }
}

#[test]
fn a_task_gets_the_new_result_of_one_that_it_depends_on() {
    let project = Project::new();
    project.write("one.py", "'wrong'");
    project.write("two.py", format!("tool_call('ls')\n{CHECK}results['one']"));
    let id = project.create("--code one.py --task-id one");
    project.json(&format!("work add-task {id} g --task-id two --code two.py --depends-on one"));
    project.json(&format!("work queue {id}"));
    project.fails(&format!("work run {id}"), "program_error");
    project.write("healthy", "");
    project.write("one.py", "'right'");
    project.json(&format!("work fork {id} --task one --code one.py"));
    assert_eq!(project.json("work run last")["executions"][0]["value"], "right");
}

#[test]
fn the_rows_before_it_still_show_that_a_failure_is_of_a_loop() {
    let project = failed(
        "bad = 0
for n in range(4):
    try:
        tool_call('read', {'path': 'healthy' if n == 3 else 'README.md'})
    except OSError:
        bad += 1
        continue
    append(str(n))
assert not bad",
    );
    project.json("work retry last --retry-failed");
    assert_eq!((head_start(&project), project.effects().len()), (6, 4));
}

#[test]
fn todays_policy_judges_the_calls_before_it() {
    let project = failed(&format!("tool_call('read', {{'path': 'README.md'}})\n{CHECK}append('end')"));
    project.write(".superqode/policy.yaml", "rules: [{tools: read}]");
    project.fails("work retry last --retry-failed", "policy_denied");
    assert_eq!((head_start(&project), project.effects().len()), (1, 0));
}

#[test]
fn a_fork_that_never_began_passes_on_what_was_read_before_it() {
    let bump = "n = int(Path('n').read_text()) + 1\nappend('a')\nPath('n').write_text(str(n))\n";
    let project = Project::new().with_ledger(json!({}));
    project.write("n", "1");
    project.write("p.py", format!("{APPEND}from pathlib import Path\n{bump}typo"));
    project.fails(RUN, "program_error");
    assert!(project.crashes_at("after-commit:1", "work retry last"));
    assert_eq!(head_start(&project), 2);
    project.write("p.py", format!("{APPEND}from pathlib import Path\nPath('README.md').read_text()\n{bump}"));
    project.json("work fork last --code p.py");
    assert_eq!((project.read("n"), project.effects().len()), ("2".into(), 1));
}

#[test]
fn a_retry_that_is_killed_at_any_commit_repeats_nothing() {
    for commit in 1.. {
        let project = failed("append('a')\nappend('b')\ntool_call('read', {'path': 'healthy'})\nprint('done')");
        let has_crashed = project.crashes_at(&format!("after-commit:{commit}"), "work retry last");
        project.sq("work retry last");
        assert_eq!((head_start(&project), project.effects().len()), (2, 2), "{commit}");
        assert_eq!(project.sq("work logs last").out, "done\n", "{commit}");
        project.json("work verify");
        if !has_crashed {
            break;
        }
    }
}
