//! Limits that all runs of a store share. No test says how fast anything is, only that it is no faster than allowed.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use crate::support::{
    http::{Server, reply},
    model::{attach, says},
    *,
};

const POSTS: &str = "import sq\nlen(await sq.map(lambda n: sq.aio.http('POST', input, json=n), range(5)))";
const SCRIPT: &str =
    "import sys, urllib.request\nfor _ in range(4):\n    urllib.request.urlopen(sys.argv[1], b'1').read()";

fn fine() -> String {
    reply(200, &[], &json!({}))
}

#[test]
fn runs_on_both_engines_share_one_rate() {
    let server = Server::start(|_| fine());
    let project = Project::new();
    project.write("p.py", POSTS);
    project.write("s.py", SCRIPT);
    project.json("rate set 127.0.0.1 5/s");
    let url = &server.url;
    let began = Instant::now();
    let runs = [
        format!("run p.py -A --input '\"{url}\"'"),
        format!("run s.py -A -- {url}"),
        format!("run s.py -A -- {url}/2"),
    ];
    for run in runs.map(|line| project.start(&line)) {
        run.finish().ok();
    }
    assert_eq!(server.seen().len(), 13);
    assert!(began.elapsed() > Duration::from_millis(2_350));
}

#[test]
fn no_more_are_in_flight_than_allowed() {
    let counts = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let seen = counts.clone();
    let server = Server::start(move |_| {
        seen[1].fetch_max(seen[0].fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(50));
        seen[0].fetch_sub(1, SeqCst);
        fine()
    });
    let project = Project::new();
    project.write("p.py", POSTS);
    project.json(&format!("rate set {} --in-flight 2", &server.url[7..]));
    for run in ENGINES
        .map(|engine| project.start(&format!("run p.py -A --input '\"{}/{}\"' {engine}", server.url, engine.len())))
    {
        run.finish().ok();
    }
    assert_eq!(server.seen().len(), 10);
    assert!(counts[1].load(SeqCst) <= 2);
    assert_eq!(project.json("rate list")[0]["in_flight"], 0);
}

#[test]
fn a_dead_runs_share_comes_back() {
    let server = Server::start(|_| fine());
    let project = Project::new();
    project.write("p.py", POSTS);
    project.json("rate set 127.0.0.1 --in-flight 1");
    assert!(project.crashes_at("before-dispatch", &format!("run p.py -A --input '\"{}/dead\"'", server.url)));
    assert_eq!(project.json(&format!("run p.py -A --input '\"{}\"'", server.url))["value"], 5);
}

#[test]
fn a_kill_while_calls_wait_for_their_turn_leaves_none_in_doubt() {
    for engine in ENGINES {
        let server = Server::start(|_| fine());
        let project = Project::new();
        project.write("p.py", POSTS);
        project.json("rate set 127.0.0.1 1/d");
        let run = format!("run p.py -A --input '\"{}\"' --id one {engine}", server.url);
        let running = project.start(&run);
        until(|| {
            project.sq("work invocations one").out.contains("completed  ")
                && server.seen().len() == 1
                && project.open_calls().is_empty()
        });
        running.signal(Signal::KILL);
        running.finish();
        project.json("rate remove 127.0.0.1");
        assert_eq!(project.json(&run)["value"], 5);
        assert_eq!(server.seen().len(), 5);
    }
}

#[test]
fn one_runs_429_holds_the_others_back() {
    for program in [
        "import sq\nsq.http('GET', input, check=False)",
        "import http.client\nc = http.client.HTTPConnection(input[7:])\nc.request('GET', '/')\nc.getresponse().status",
    ] {
        let times = Arc::new(Mutex::new(Vec::new()));
        let seen = times.clone();
        let server = Server::start(move |_| {
            let mut seen = seen.lock().unwrap();
            seen.push(Instant::now());
            if seen.len() == 1 { reply(429, &[("Retry-After", "2")], &json!({})) } else { fine() }
        });
        let project = Project::new();
        project.json("rate set 127.0.0.1 1000/s");
        project.write("first.py", program);
        project.write("p.py", POSTS);
        for file in ["first.py", "p.py"] {
            project.json(&format!("run {file} -A --input '\"{}\"'", server.url));
        }
        let times = times.lock().unwrap();
        assert!(times[1] - times[0] > Duration::from_millis(1_990));
    }
}

#[test]
fn a_models_limit_covers_programs_agents_and_evaluations() {
    let mut project = Project::new();
    let model = attach(&mut project, |_, _| says("fine"));
    project.json("rate set openai/limited 4/s");
    project.json("rate set openai/other 1/d");
    project.write("p.py", "import sq\n[sq.ask(str(n), model='openai/limited') for n in range(3)]");
    let cases =
        [0, 1, 2, 3].map(|n| json!({ "id": format!("c{n}"), "prompt": format!("case {n}"), "expect_equals": "fine" }));
    project.write("cases.json", json!({ "tasks": cases }).to_string());
    let began = Instant::now();
    project.json("run p.py -A");
    let order = project.create("--model openai/limited --role reviewer --queue");
    project.sq(&format!("work run {order}"));
    project.json("eval run cases.json --model openai/limited");
    assert!(model.seen().len() >= 8);
    assert!(began.elapsed() > Duration::from_millis(250 * (model.seen().len() as u64 - 1) - 30));
}

#[test]
fn a_limit_that_could_match_nothing_is_refused() {
    let project = Project::new();
    for target in ["https://example.com", "example.com/v1", "'*.example.com'", "example.com:http", "openai/", "''"] {
        assert_has(project.sq(&format!("rate set {target} 5/s")).err, "expected a host");
    }
    for rate in ["0/s", "5", "1.5/s", "5/week"] {
        assert_has(project.sq(&format!("rate set example.com {rate}")).err, "such as 50/s");
    }
    project.json("rate set API.Example.com 5/s");
    project.json("rate set api.example.com 600/min --in-flight 3");
    let expected = json!({ "target": "api.example.com", "rate": "600/min", "max_in_flight": 3, "in_flight": 0, "paused_until": null });
    assert_eq!(project.json("rate list"), json!([expected]));
    project.fails("rate remove example.com", "not_found");
}

#[test]
fn a_run_that_waits_long_says_so_and_can_be_paused() {
    for engine in ENGINES {
        let server = Server::start(|_| fine());
        let project = Project::new();
        project.write("p.py", POSTS);
        project.json("rate set 127.0.0.1 1/h");
        let running = project.start(&format!("run p.py -A --input '\"{}\"' --id one {engine}", server.url));
        until(|| {
            project.sq("work invocations one").out.contains("completed  ")
                && server.seen().len() == 1
                && project.open_calls().is_empty()
        });
        project.json("work pause one");
        let ran = running.finish();
        assert!(ran.err.contains("for the limit on 127.0.0.1") && ran.err.contains("paused"), "{ran:?}");
    }
}
