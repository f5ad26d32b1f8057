//! Finding out what happened, and being told.

use crate::support::{
    http::{Server, reply},
    *,
};

#[test]
fn among_two_hundred_orders_two_commands_find_a_failure_and_a_third_retries_it() {
    let project = Project::new();
    project.write("p.py", "print('loading day', input)\nif input == 137:\n    open('day137.csv').read()");
    project.shell("for day in $(seq 200); do sq work create load --code p.py --input $day --queue; done").ok();
    project.sq("work worker --once --concurrency 2");

    let listed = project.sq("work list --status failed --since 1h").ok().out;
    let [_, row] = listed.lines().collect::<Vec<_>>()[..] else { panic!("{listed}") };
    assert_has(row, " 137 ");
    assert_has(row, "FileNotFoundError");
    let id = row.split(' ').next().unwrap();
    let end = &id[id.len() - 8..];
    assert_has(project.sq(&format!("work logs {end}")).ok().out, "loading day 137");
    project.write("day137.csv", "");
    assert_eq!(project.json(&format!("work retry {end}"))["status"], "reviewing");

    project.json("run p.py --input 0");
    let by_hand = project.latest_id();
    project.sq("work create later --code p.py --input 1 --queue").ok();
    project.sq("work worker --once").ok();
    assert_eq!(project.json("work list --status succeeded")[0]["work_order_id"], by_hand);

    assert_eq!(items(&project.json("work list --limit 3")).len(), 3);
    assert_eq!(project.json("work list --since 2999-01-01"), json!([]));
    project.json("work gc --older-than 0s --unreviewed");
    assert_eq!(project.json("work list --status reviewing"), json!([]));
}

#[test]
fn a_worker_tells_of_a_failure_a_block_and_an_approval() {
    let project = Project::new();
    for source in ["1 / 0", "import sq\nsq.approve('Go?')", "import sq\nsq.run(['sleep', '9'], timeout=0.1)", "1"] {
        project.write("p.py", source);
        project.create("--code p.py --allow-run=sleep --queue");
    }
    let log = project.sq("work worker --once --concurrency 1 --log-format json --notify 'cat >> ../effects'");
    let read = |line: &str| serde_json::from_str::<Value>(line).expect(line);
    let notices: Value = project.effects().iter().map(|line| read(line)).collect();
    assert_eq!(column(&notices, "event"), json!(["failed", "approval", "blocked"]));
    assert_has(&notices[1]["hint"], "work allow");
    assert!(log.err.lines().map(read).filter(|line| line["event"].is_string()).count() >= 4, "{log:?}");

    let pending = project.sq("work pending --all").ok().out;
    assert_has(&pending, "work allow");
    assert_has(&pending, "--allow-retry");
}

#[test]
fn a_word_for_the_wrong_wait_names_the_right_one() {
    let project = Project::new();
    project.write("p.py", "wait_for('deployed')");
    project.fails("run p.py --no-wait", "waiting");
    assert_has(project.sq("work signal last deploy").ok().err, "deployed");
    assert_has(&project.fails("work approve last", "invalid_state")["hint"], "work signal");
    assert_has(project.sq("work worker last --once").err, "nothing");
}

#[test]
fn every_view_hides_a_token() {
    let mut project = Project::new();
    project.set("DEPLOY_TOKEN", "tok-83d1c07e5a");
    project.write("p.py", "print(input)\nraise ValueError(input)");
    let id = project.create("--code p.py --input '\"tok-83d1c07e5a\"' --queue");
    project.sq("work worker --once");
    for view in ["status", "events", "logs", "trace", "invocations"]
        .map(|view| format!("work {view} {id}"))
        .into_iter()
        .chain(["work list".into()])
    {
        for form in ["", "--json"] {
            assert!(!project.sq(&format!("{view} {form}")).out.contains("83d1c07e5a"), "{view} {form}");
        }
    }
    project.sq(&format!("work trace {id} --html trace.html")).ok();
    assert!(!project.read("trace.html").contains("83d1c07e5a"));
}

#[test]
fn a_backfill_names_its_failed_rows_and_its_hint_sends_only_those() {
    let project = Project::new();
    let mended = project.outside.join("mended");
    let server = Server::start(move |request| {
        let is_broken = request.json()["id"] == "row-3" && !mended.exists();
        reply(if is_broken { 500 } else { 200 }, &[], &json!({}))
    });
    let send =
        format!("async def send(n):\n    await sq.aio.http('POST', '{}', json={{'id': f'row-{{n}}'}})", server.url);
    project.write("p.py", format!("import sq\n{send}\nawait sq.map(send, range(6), concurrency=1)"));
    let failed = project.fails("run p.py --allow-net", "program_error");
    let status = project.sq("work status last").ok().out;
    for shown in [text(&failed["hint"]), status] {
        assert_has(&shown, "line 3  HTTP 500  sq.http");
        assert_has(&shown, "row-3");
        assert!(!shown.contains("row-2") && !shown.contains("Fix the program"), "{shown}");
    }
    assert_eq!(column(&project.json("work invocations last --failed"), "error"), json!(["HTTP 500"]));
    assert_has(project.sq("work invocations last").ok().out, "FAILED: HTTP 500");

    project.write("../mended", "");
    project.paste(&failed, "--retry-failed");
    assert_eq!(server.seen().len(), 7);
}

#[test]
fn only_an_exception_that_a_call_raises_is_put_down_to_the_calls() {
    let mut project = Project::new();
    project.set("DEPLOY_SECRET", "first-line-of-it\nsecond-line-of-it");
    let hint = |source: &str| {
        project.write("p.py", format!("import sq\n{source}"));
        text(&project.fails("run p.py --allow-run --fresh", "program_error")["hint"])
    };
    assert_has(hint("sq.run(['false'], check=False)\ntypo"), "Fix the program");
    assert_has(hint("raise RuntimeError('mine')"), "Fix the program");
    assert_has(hint("open('gone.csv')"), "no such file");
    assert_has(hint("sq.approve('Ship?', timeout=0)"), "timed out");
    assert!(!hint("sq.run(['sh', '-c', 'echo \"$DEPLOY_SECRET\" >&2; false'])").contains("line-of-it"));
    let many = hint("for _ in range(12):\n    sq.run(['false'], check=False)\nraise RuntimeError('some failed')");
    assert_has(&many, "12 calls failed");
    assert_has(&many, "--failed");
}
