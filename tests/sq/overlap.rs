//! Many calls at once. Servers hold their replies until a condition is met, so that no test depends on timing.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use crate::support::{
    http::{Server, reply},
    *,
};

const BACKFILL: &str = "run backfill.py --allow-net=127.0.0.1 --allow-write=scores.csv --id once";

/// The key of each request that landed, by its row.
type Landed = Arc<Mutex<HashMap<u64, Vec<String>>>>;

/// A slow server that turns away the first request for every fifth row. One with a key that it knows lands no more.
fn backfill(rows: u64) -> (Project, Server, Landed) {
    let landed = Landed::default();
    let log = landed.clone();
    let turned_away = Mutex::new(HashSet::new());
    let server = Server::start(move |request| {
        let Some(id) = request.json()["id"].as_str().and_then(|id| id.parse::<u64>().ok()) else {
            return String::new();
        };
        if id % 5 == 0 && turned_away.lock().unwrap().insert(id) {
            return reply([429, 503][id as usize % 2], &[("Retry-After", "0")], &json!(0));
        }
        let key = request.header("idempotency-key").to_owned();
        let mut log = log.lock().unwrap();
        let keys = log.entry(id).or_default();
        if key.is_empty() || !keys.contains(&key) {
            keys.push(key);
        }
        drop(log);
        std::thread::sleep(Duration::from_millis(id % 7));
        reply(200, &[], &json!({ "score": id * 2 }))
    });
    let project = Project::new();
    project.copy_example("backfill.py");
    project.write("backfill.py", project.read("backfill.py").replace("https://api.internal", &server.url));
    project.write("rows.csv", (0..rows).fold("id\n".to_owned(), |all, id| format!("{all}{id}\n")));
    (project, server, landed)
}

fn assert_each_row_landed_once(project: &Project, landed: &Landed, rows: u64) {
    assert_eq!(project.read("scores.csv"), (0..rows).map(|id| format!("{id},{}\r\n", id * 2)).collect::<String>());
    assert!(landed.lock().unwrap().values().all(|keys| keys.len() == 1));
}

#[test]
fn an_idempotent_backfill_survives_fifty_kills_with_no_person() {
    let (project, _server, landed) = backfill(5_000);
    let mut roll = dice(14);
    // A commit holds at most 20 rows, so 50 attempts of at most 5 commits cannot finish.
    for _ in 0..50 {
        let moment = ["before-commit", "after-commit"][roll(2) as usize];
        assert!(project.crashes_at(&format!("{moment}:{}", 3 + roll(3)), BACKFILL));
    }
    project.json(BACKFILL);
    assert_each_row_landed_once(&project, &landed, 5_000);
    assert_has(project.sq(&format!("work status {}", project.latest_id())).ok().out, "5000");
}

#[test]
fn one_command_settles_each_kill_of_an_unsafe_backfill() {
    let (project, server, landed) = backfill(400);
    project.write("backfill.py", project.read("backfill.py").replace("idempotent=True, ", ""));
    for commit in [6, 9, 7, 8] {
        assert!(project.crashes_at(&format!("after-commit:{commit}"), BACKFILL));
        project.await_recovery();
        server.settle();
        let happened = |call: &Value| {
            let id: u64 = text(&call["arguments"]["json"]["id"]).parse().unwrap();
            let line =
                json!({ "invocation_id": call["invocation_id"], "output": json!({ "score": id * 2 }).to_string() });
            landed.lock().unwrap().contains_key(&id).then(|| format!("{line}\r\n\r\n"))
        };
        project.write(
            "../results.jsonl",
            project.open_calls().iter().filter_map(happened).fold("\u{feff}".to_owned(), |all, line| all + &line),
        );
        project.json(&format!(
            "work reconcile {} --results ../results.jsonl --all-open --allow-retry",
            project.latest_id()
        ));
    }
    project.json(BACKFILL);
    assert_each_row_landed_once(&project, &landed, 400);
}

fn posts(server: &Server, body: &str) -> String {
    format!(
        "import asyncio, sq\nasync def post(n):\n    return (await sq.aio.http('POST', '{}', json=n)).json()\n{body}",
        server.url
    )
}

#[test]
fn calls_overlap_up_to_the_limit() {
    let together = Barrier::new(4);
    let inside = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        let has_room = inside.fetch_add(1, Ordering::SeqCst) < 4;
        together.wait();
        inside.fetch_sub(1, Ordering::SeqCst);
        reply(200, &[], &json!([request.json(), has_room]))
    });
    let value = Project::new()
        .value_of(&posts(&server, "await asyncio.gather(*[post(n) for n in range(12)])"), "-A --limit parallel=4");
    assert_eq!(value, (0..12).map(|n| json!([n, true])).collect::<Value>());
}

#[test]
fn siblings_finish_before_a_run_blocks_and_every_open_call_is_listed() {
    let together = Barrier::new(4);
    let server = Server::start(move |request| {
        together.wait();
        if request.json().as_u64() < Some(2) { String::new() } else { reply(200, &[], &request.json()) }
    });
    let project = Project::new();
    project.write("p.py", posts(&server, "await sq.map(post, range(4))"));
    let blocked = project.fails("run p.py -A", "unknown_outcome");
    assert_has(&blocked["error"], "2 calls are open");
    assert_has(&blocked["hint"], "--all-open --allow-retry");

    let line = |number: u32| json!({ "invocation_id": format!("program/primary/call-{number}"), "output": "9" });
    let reconcile = format!("work reconcile {} --results ../r.jsonl", project.latest_id());
    project.write("../r.jsonl", format!("{}\n{}", line(1), line(3)));
    assert_has(&project.fails(&reconcile, "invalid_input")["error"], "line 2");
    assert_eq!(project.open_calls().len(), 2);
    project.write("../r.jsonl", format!("{}\n{}", line(1), line(2)));
    project.json(&reconcile);
    assert_eq!(project.json("run p.py")["value"], json!([9, 9, 2, 3]));
}

#[test]
fn only_failed_calls_are_sent_again() {
    let failed = Mutex::new(HashSet::new());
    let server = Server::start(move |request| {
        let n = request.json().as_u64().unwrap();
        reply(if n % 4 == 1 && failed.lock().unwrap().insert(n) { 500 } else { 200 }, &[], &json!(n))
    });
    let project = Project::new();
    project.write("p.py", posts(&server, "await asyncio.gather(*[post(n) for n in range(8)])"));
    let failed = project.fails("run p.py -A", "program_error");
    assert_has(&failed["traceback"], "answered 500");
    assert_has(&failed["hint"], "--retry-failed");
    project.fails("run p.py -A --reuse", "program_error");
    assert_eq!(server.seen().len(), 8);
    assert_eq!(project.json("run p.py -A --reuse --retry-failed")["value"], json!([0, 1, 2, 3, 4, 5, 6, 7]));
    assert_eq!(server.seen().len(), 10);
}

/// What each coroutine sends depends on who won the races so far. Whatever the kills, what the server saw must be
/// what the finished program believes that it sent.
#[test]
fn racing_coroutines_replay_to_the_same_result() {
    let source = "import asyncio, sq\norder = []\nsent = []\nasync def racer(name):\n    for step in range(6):\n        body = f'{name}{step} after {\"\".join(order)}'\n        sent.append(body)\n        await sq.aio.http('POST', input, json=body, idempotent=True)\n        if step % 3 == 0:\n            await asyncio.sleep(0.002)\n        order.append(name)\nawait asyncio.gather(*[racer(name) for name in 'abcd'])\nsorted(sent)";
    for seed in 0..6 {
        let pause = Mutex::new(dice(seed));
        let server = Server::start(move |_| {
            let milliseconds = pause.lock().unwrap()(12);
            std::thread::sleep(Duration::from_millis(milliseconds));
            reply(200, &[], &json!(0))
        });
        let project = Project::new();
        project.write("p.py", source);
        let line = format!("run p.py -A --id race --input '\"{}\"'", server.url);
        let mut roll = dice(seed + 100);
        // Other limits rule out the snapshot, so that every second attempt replays from the start.
        for attempt in 0..6 {
            project.crashes_at(
                &format!("after-commit:{}", 4 + roll(4)),
                &format!("{line} --limit compute_seconds={}", 100 + attempt / 2),
            );
        }
        let believed = project.json(&line)["value"].take();
        let mut seen: Vec<_> =
            server.seen().iter().filter_map(|request| request.json().as_str().map(str::to_owned)).collect();
        seen.sort();
        seen.dedup();
        assert_eq!(believed, json!(seen), "seed {seed}");
    }
}

#[test]
fn a_map_keeps_its_pace_and_can_return_exceptions() {
    let source = "import sq, time\nasync def one(n):\n    return 6 // n\nbegan = time.time()\nresults = await sq.map(one, [1, 0, 2, 3], per_second=20, return_exceptions=True)\n[[str(type(r).__name__) if isinstance(r, Exception) else r for r in results], time.time() - began > 0.14]";
    assert_eq!(Project::new().value_of(source, ""), json!([[6, "ZeroDivisionError", 3, 2], true]));
}

#[test]
fn a_map_of_a_plain_function_stops_at_its_first_item() {
    let project = Project::new();
    project.write("p.py", "import sq\nawait sq.map(lambda n: sq.run(['sh', '-c', 'echo >> ../effects']), range(5), return_exceptions=True)");
    assert_has(&project.fails("run p.py -A", "program_error")["error"], "async def");
    assert_eq!(project.effects().len(), 1);
}

#[test]
fn mcp_calls_share_one_server() {
    let project = Project::new().with_ledger(json!({}));
    let source =
        "import sq\nawait sq.map(lambda n: sq.aio.call('ledger/append', line=str(n)), range(30), concurrency=10)";
    assert_eq!(items(&project.value_of(source, "--harness ledger")).len(), 30);
    assert_eq!(project.effects().len(), 30);
}

#[test]
fn calls_that_do_not_overlap_get_a_warning() {
    let project = Project::new();
    for source in [
        "tool_parallel([{'name': 'mcp_call', 'arguments': {}}])",
        "import sq\nawait sq.run(['true'])",
        "import asyncio, sq\nasync def one():\n    sq.run(['true'])\nawait asyncio.gather(one(), one())",
    ] {
        project.write("p.py", source);
        assert_has(&project.sq("run p.py -A --fresh --json").json()["warnings"], "sq.aio");
    }
}

#[test]
fn a_wake_judges_no_call_again_and_a_signal_wakes_one_task() {
    let project = Project::new();
    project.write("hook.sh", "echo ran >> ../effects");
    project.write("h.yaml", "inherits: program\nhooks: {tool_call: [{command: sh, args: [hook.sh]}]}");
    project.write("p.py", "for _ in range(4):\n    tool_call('read', {'path': 'README.md'})\n    wait_for('go')");
    let line = "run p.py --harness h.yaml --no-wait";
    for round in 1..=3 {
        project.fails(line, "waiting");
        assert_eq!(project.effects().len(), round);
        project.json(&format!("work signal {} go", project.latest_id()));
    }
    project.write("hook.sh", "exit 1");
    project.fails(line, "policy_denied");

    project.write("p.py", "wait_for('go')");
    let id = project.create("--code p.py");
    project.json(&format!("work add-task {id} other --code p.py --task-id other"));
    project.json(&format!("work queue {id}"));
    project.sq("work worker --once");
    project.json(&format!("work signal {id} go"));
    assert_eq!(column(&project.json(&format!("work status {id}"))["tasks"], "status"), json!(["waiting", "pending"]));
}
