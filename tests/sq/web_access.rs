//! Who gets into `sq serve`, and what it refuses.

use crate::support::*;

const ASKS: &str = "import sq\nprint(input)\nsq.approve('Ship <b>it</b>?', details=input)['by']";
const PAGES: [&str; 10] = [
    "/",
    "/runs",
    "/runs/last",
    "/runs/last/log",
    "/runs/last/diff",
    "/schedules",
    "/schedules/last",
    "/evaluations",
    "/evaluations/last",
    "/workers",
];

fn waiting() -> Project {
    let project = Project::new();
    project.write("p.py", ASKS);
    project.fails("run p.py --arg 'note=<script>alert(1)</script>' --arg password=hunter2-hunter2", "waiting");
    project
}

#[test]
fn every_route_refuses_no_token_a_revoked_one_and_a_viewers_change() {
    let project = waiting();
    project.json("schedule add last p.py --every 1h");
    let viewer = project.bearer("reader", "viewer");
    let revoked = project.bearer("former", "operator");
    let server = project.serve("--no-worker");
    let sessions = [&viewer, &revoked].map(|bearer| server.log_in(bearer));
    project.json("token remove former");
    let before = [project.json("work events last"), project.json("schedule list")];

    let document = server.get("/api/openapi.json", &viewer).json();
    let mut forms = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        let path = path.replace("{id}", "last").replace("{name}", "last");
        for method in operations.as_object().unwrap().keys() {
            let line = format!("{} {path}", method.to_uppercase());
            let [nobody, former, reader] =
                ["", &revoked, &viewer].map(|bearer| server.send(&line, &[("Authorization", bearer)], "{}").status);
            let by_cookie = sessions[0].send(&line, "").status;
            match method.as_str() {
                _ if path == "/healthz" => assert_eq!([nobody, former, reader, by_cookie], [200; 4]),
                _ if path == "/hooks/last" => assert_eq!([nobody, former, reader, by_cookie], [401; 4]),
                "post" => {
                    assert_eq!([nobody, former, reader, by_cookie], [401, 401, 403, 401], "{line}");
                    forms.push(line.replace("/api/orders", "/runs").replace("/api", ""));
                }
                _ => assert!([nobody, former, by_cookie] == [401; 3] && [200, 404, 409].contains(&reader), "{line}"),
            }
        }
    }
    assert_eq!(forms.len(), 14);
    for line in forms.into_iter().chain(PAGES.map(|path| format!("GET {path}"))) {
        assert_eq!([server.send(&line, &[], "").status, sessions[1].send(&line, "").status], [401; 2], "{line}");
        let allowed: &[u16] = if line.starts_with("POST") { &[403] } else { &[200, 404, 409] };
        assert!(allowed.contains(&sessions[0].send(&line, "").status), "{line}");
    }
    assert_eq!([project.json("work events last"), project.json("schedule list")], before);
    assert!(!sessions[0].page("/").contains("Allow"));
    assert!(!project.records().contains(viewer.trim_start_matches("Bearer ")));
    sessions[0].send("POST /logout", "").with(303);
    sessions[0].send("GET /", "").with(401);
}

#[test]
fn the_first_link_logs_in_once_and_comes_again_only_while_nobody_can_get_in() {
    let project = Project::new();
    drop(project.serve(""));
    let server = project.serve("");
    let line = format!("GET {}", server.link.as_ref().unwrap());
    let cookie = server.send(&line, &[], "").with(303).headers["set-cookie"].clone();
    assert_has(&cookie, "HttpOnly; SameSite=Lax");
    assert_has(server.send("GET /", &[("Cookie", cookie.split(';').next().unwrap())], "").body, "Nothing needs you");
    assert_has(server.send(&line, &[], "").with(401).body, "has been used");
    assert_eq!(project.serve("").link, None);
    assert_eq!(column(&project.json("token list"), "role"), json!(["operator"]));
}

#[test]
fn other_sites_can_neither_reach_it_nor_send_its_forms() {
    let project = waiting();
    let bearer = project.bearer("lead", "operator");
    let server = project.serve("--no-worker --url https://sq.example --allow-host inner");
    for (host, status) in [
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("sq.example", 200),
        ("inner:1", 200),
        ("[::1]:1", 200),
    ] {
        server.send("GET /api/orders", &[("Authorization", &bearer), ("Host", host)], "").with(status);
    }
    let session = server.log_in(&bearer);
    let proof = format!("proof={}", session.proof);
    let allow =
        |origin, form| server.send("POST /runs/last/allow", &[("Cookie", &session.cookie), ("Origin", origin)], form);
    for (origin, form) in [
        ("https://other.example", &*proof),
        ("null", &proof),
        ("https://sq.example", ""),
        ("https://sq.example", "proof=0"),
    ] {
        allow(origin, form).with(403);
    }
    assert_eq!(project.latest()["status"], "waiting");
    let done = allow("https://sq.example", &format!("{proof}&back=//other.example")).with(303);
    assert_eq!(done.headers["location"], "/?done=allow");
    assert_has(&done.headers["content-security-policy"], "default-src 'none'");
    assert_has(&server.send("POST /login", &[], &bearer.replace("Bearer ", "token=")).headers["set-cookie"], "Secure");
}

#[test]
fn what_others_wrote_stays_text_and_secrets_are_masked() {
    let project = waiting();
    let bearer = project.bearer("lead", "operator");
    let server = project.serve("--no-worker");
    let session = server.log_in(&bearer);
    for path in ["/", "/runs", "/runs/last", "/runs/last/log", "/runs?search=%22%3E%3Cscript%3E"] {
        let page = session.page(path);
        assert_has(&page, "&lt;script&gt;");
        assert!(!page.contains("<script>") && !page.contains("<b>it") && !page.contains("hunter2"), "{path}: {page}");
    }
    for path in ["/api/pending", "/api/orders/last/invocations", "/api/orders/last/logs", "/api/orders"] {
        assert!(!server.get(path, &bearer).with(200).body.contains("hunter2"), "{path}");
    }
}

#[test]
fn a_body_a_header_or_a_rate_past_its_limit_is_refused() {
    let project = Project::new();
    let bearer = project.bearer("lead", "operator");
    let server = project.serve("--no-worker");
    let refusal = server.send("POST /api/orders/last/signal", &[("Content-Length", "3000000")], "").with(413);
    assert_has(refusal.body, "2 MiB");
    server.send("GET /healthz", &[("X-Long", &"x".repeat(70_000))], "").with(431);
    server.get("/api/orders/a%00b", &bearer).with(400);
    // The minute may turn once meanwhile.
    let slowed = (0..602).map(|_| server.get("/api/orders", "Bearer guess")).find(|reply| reply.status == 429);
    assert_eq!(slowed.unwrap().headers["retry-after"], "60");
    server.get("/api/orders", &bearer).with(200);
    project.fails(&format!("serve --listen {}", server.address), "io");
}
