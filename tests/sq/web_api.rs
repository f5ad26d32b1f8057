//! What `sq serve` lets an operator see and do.

use crate::support::{
    model::{attach, calls, says},
    web::Served,
    *,
};

fn served(project: &Project) -> (Served, String) {
    let bearer = project.bearer("lead", "operator");
    (project.serve(""), bearer)
}

fn until_latest_is(project: &Project, status: &str) {
    until(|| project.latest()["status"] == status);
}

/// Follows `Link` to the end.
fn all_of(server: &Served, bearer: &str, path: &str) -> Value {
    let mut all = Vec::new();
    let mut next = Some(path.to_owned());
    while let Some(path) = next {
        let page = server.get(&path, bearer).with(200);
        all.extend_from_slice(items(&page.json()));
        next = page.headers.get("link").map(|link| link[1..link.find('>').unwrap()].to_owned());
    }
    all.into()
}

#[test]
fn its_pages_add_up_to_what_the_commands_print_and_fit_the_openapi_document() {
    let project = Project::new();
    for n in 0..5 {
        project.value_of(
            "for n in range(7):\n    print(n, tool_call('read', {'path': 'README.md'})['success'])",
            &format!("--id run-{n}"),
        );
    }
    project.json("schedule add nightly p.py --every 1h");
    let (server, bearer) = served(&project);
    for (path, command) in [
        ("orders?limit=2", "list"),
        ("orders?search=RUN-3", "list --search run-3"),
        ("orders/run-1/events?limit=3", "events run-1"),
        ("orders/run-1/invocations?limit=3", "invocations run-1"),
        ("orders/run-1/logs?limit=2", "logs run-1"),
    ] {
        assert_eq!(
            all_of(&server, &bearer, &format!("/api/{path}")),
            project.json(&format!("work {command}")),
            "{path}"
        );
    }
    assert_eq!(server.get("/api/orders/run-2", &bearer).json(), project.json("work status run-2"));
    server.get("/api/orders?limit=0", &bearer).with(400);
    server.get("/api/orders/nothing", &bearer).with(404);

    project.write("asks.py", "import sq\nsq.approve('Go?')");
    project.fails("run asks.py", "waiting");
    let document = server.get("/api/openapi.json", &bearer).json();
    let body = &document["paths"]["/api/orders/{id}/reconcile"]["post"]["requestBody"]["content"]["application/json"];
    assert_eq!(body["schema"]["required"], json!(["task_id", "invocation_id", "reason"]));
    let mut checked = 0;
    for (path, operations) in document["paths"].as_object().unwrap() {
        let reply = server.get(&path.replace("{id}", "last"), &bearer);
        let status = if reply.status == 200 { "2XX" } else { "default" };
        let schema = &operations["get"]["responses"][status]["content"]["application/json"]["schema"];
        if !schema.is_null() {
            let schema = json!({ "allOf": [schema], "components": document["components"] });
            jsonschema::validate(&schema, &reply.json()).unwrap_or_else(|fault| panic!("{path}: {fault}"));
            checked += 1;
        }
    }
    assert!(checked >= 12);
}

#[test]
fn the_token_is_the_actor_and_no_route_takes_another_or_a_grant() {
    let project = Project::new();
    project.write("p.py", "import sq\n[sq.approve('Go?'), wait_for('go')]");
    project.fails("run p.py --id one", "waiting");
    let (server, bearer) = served(&project);
    let act = |name: &str, options| server.post(&format!("/api/orders/one/{name}"), &bearer, options);
    act("allow", json!({ "actor": "another" })).with(400);
    act("pause", json!({})).with(200);
    for options in
        [json!({ "allow_all": true }), json!({ "setup": "touch x" }), json!({ "accept_drift": true }), json!([])]
    {
        act("resume", options).with(400);
    }
    act("resume", json!({})).with(200);
    assert_eq!(act("allow", json!({ "reason": "read it" })).json()["status"], "allowed");
    act("deny", json!({})).with(404);
    act("signal", json!({ "name": "go", "data": { "n": 1 } })).with(200);
    until_latest_is(&project, "reviewing");
    assert_eq!(project.json("run p.py --id one")["value"], json!([{ "by": "lead", "reason": "read it" }, { "n": 1 }]));

    project.fails("run p.py --id two", "waiting");
    assert_eq!(server.post("/api/orders/two/cancel", &bearer, json!({})).json()["decision"]["actor"], "lead");
    server.post("/api/orders/two/pause", &bearer, json!({})).with(409);
}

#[test]
fn an_open_call_is_settled_and_a_failure_retried_with_no_effect_repeated() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}append('once')\nopen('later.txt').read()"));
    assert!(project.crashes_at("after-dispatch:1", "run p.py --harness ledger"));
    let (server, bearer) = served(&project);
    until_latest_is(&project, "blocked");
    assert_has(server.get("/metrics", &bearer).body, "sq_open_calls 1");
    let call = &project.open_calls()[0];
    let finding = |more: Value| {
        let mut options = json!({ "task_id": call["task_id"], "invocation_id": call["invocation_id"], "resume": true });
        options.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        server.post("/api/orders/last/reconcile", &bearer, options)
    };
    for wrong in [
        json!({ "reason": "seen" }),
        json!({ "output": "" }),
        json!({ "reason": "seen", "output": "", "allow_retry": true }),
    ] {
        finding(wrong).with(400);
    }
    finding(json!({ "reason": "seen", "output": "ok" })).with(200);
    until_latest_is(&project, "failed");
    assert_eq!(column(&server.get("/api/pending", &bearer).json(), "waiting_for"), json!(["failed"]));
    project.write("later.txt", "here");
    let fork = server.post("/api/orders/last/retry", &bearer, json!({ "retry_failed": true })).with(200).json();
    until_latest_is(&project, "reviewing");
    assert_eq!(project.effects(), ["once"]);
    assert_eq!(project.events(&text(&fork["work_order_id"]), "work.created")[0]["actor"], "lead");
}

#[test]
fn a_patch_is_approved_only_as_it_was_read() {
    let mut project = Project::new();
    project.commit_all();
    let _model = attach(&mut project, |_, said| {
        if said.is_empty() { calls(&[("bash", json!({ "command": "echo '<line>' >> log" }))]) } else { says("done") }
    });
    let id = project.order_of(&[("write", "--acceptance-test 'test -f log'")]);
    let (server, bearer) = served(&project);
    let session = server.log_in(&bearer);
    until_latest_is(&project, "reviewing");
    assert_has(session.page("/"), "Read the diff");
    assert_has(session.page("/runs/last/diff"), "+&lt;line&gt;");
    let digest = || server.get("/api/orders/last/diff", &bearer).json()["digest"].take();
    let first = digest();
    session.send("POST /runs/last/send-back", "comment=once+more").with(303);
    until_latest_is(&project, "reviewing");
    server.post("/api/orders/last/check", &bearer, json!({})).with(200);
    server.post("/api/orders/last/approve", &bearer, json!({ "candidate_digest": first })).with(400);
    server.post("/api/orders/last/approve", &bearer, json!({ "candidate_digest": digest() })).with(200);
    assert_has(session.page("/"), "approved, and not yet merged");
    project.json(&format!("work merge {id}"));
    assert_eq!(project.read("log"), "<line>\n<line>\n");
}

#[test]
fn a_patch_whose_tests_fail_is_not_called_ready() {
    let mut project = Project::new();
    project.commit_all();
    let _model = model::attach_shell_user(&mut project);
    project.order_of(&[("echo line > log", "--acceptance-test 'cat missing' --max-rounds 0")]);
    let (server, bearer) = served(&project);
    let session = server.log_in(&bearer);
    until_latest_is(&project, "reviewing");
    assert_has(session.page("/"), "its tests have not passed");
    session.send("POST /runs/last/check", "").with(303);
    assert_has(session.page("/runs/last/diff"), "No such file");
}

#[test]
fn a_schedule_is_run_and_paused_and_a_notice_links_to_its_page() {
    let project = Project::new();
    project.write("p.py", "import sq\nsq.approve('Go?')");
    project.json("schedule add 'night/ly job' p.py --every 1h");
    let bearer = project.bearer("lead", "operator");
    let server = project.serve("--notify 'cat >> ../told'");
    let act = |name: &str| {
        server.post(&format!("/api/schedules/night%2Fly%20job/{name}"), &bearer, json!({})).with(200).json()
    };
    assert_eq!([&act("pause")["status"], &act("resume")["status"]], ["paused", "active"]);
    let id = text(&act("run")["work_order_id"]);
    until(|| project.read("../told").ends_with('\n'));
    assert_has(project.read("../told"), &format!("\"http://{}/runs/{id}\"", server.address));
    let session = server.log_in(&bearer);
    assert_has(session.page("/schedules/night%2Fly%20job"), &id);
    let last_success =
        || server.get("/metrics", &bearer).body.split("{schedule=\"night/ly job\"} ").nth(1).unwrap()[..1].to_owned();
    assert_eq!(last_success(), "0");
    session.send(&format!("POST /runs/{id}/allow"), "").with(303);
    until(|| last_success() != "0");
    server.process.signal(Signal::TERM);
    server.process.finish().ok();
}

#[test]
fn a_long_run_is_paged_to_its_first_call() {
    let project = Project::new();
    project.value_of("for n in range(250):\n    tool_call('read', {'path': 'README.md'})", "");
    let (server, bearer) = served(&project);
    let session = server.log_in(&bearer);
    let mut counts = Vec::new();
    let mut query = Some(String::new());
    while let Some(asked) = query {
        let page = session.page(&format!("/runs/last{asked}"));
        counts.push(page.matches("class=\"call\"").count());
        query =
            page.split("rel=\"prev\" href=\"").nth(1).map(|link| link[..link.find('#').unwrap()].replace("&amp;", "&"));
    }
    assert_eq!(counts, [100, 100, 50]);
}

#[test]
fn a_run_does_not_go_on_in_a_worker_that_lacks_its_variables() {
    for engine in ENGINES {
        let project = Project::new();
        let (server, bearer) = served(&project);
        project.write(
            "p.py",
            "import os, sq\nsq.approve(os.getenv('TARGET'))\n[os.getenv('TARGET'), os.getenv('DRY_RUN')]",
        );
        let run = |variables| project.shell(&format!("{variables} sq run p.py -A --json {engine}")).json();
        run("TARGET=staging DRY_RUN=1");
        server.post("/api/orders/last/allow", &bearer, json!({})).with(200);
        until_latest_is(&project, "blocked");
        assert_has(&project.latest()["error"], "DRY_RUN, TARGET");
        assert_eq!(run("TARGET=other DRY_RUN=1")["value"], json!(["staging", "1"]));
    }
}

#[test]
fn a_script_that_asks_may_end_in_any_call_and_a_signals_secret_is_masked() {
    let project = Project::new();
    project.write("p.py", "import sq, subprocess\nsq.wait_for('go')\nsubprocess.run(['true'])");
    project.fails("run p.py -A --no-wait", "waiting");
    let (server, bearer) = served(&project);
    server
        .post("/api/orders/last/signal", &bearer, json!({ "name": "go", "data": { "api_key": "not-to-be-shown" } }))
        .with(200);
    until_latest_is(&project, "reviewing");
    assert!(!server.get("/api/orders/last/invocations", &bearer).body.contains("not-to-be-shown"));
}
