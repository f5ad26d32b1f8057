//! Whole jobs from `fixtures/programs/`, under kills.

use std::fs;

use crate::support::{
    http::{Server, reply},
    *,
};

const TOKEN: &str = "tok-5f2c9e71d3";
const RELEASE: &str = "run release.py --arg version=1.2.0 --id release --no-wait --allow-run=git,./test.sh --allow-write=VERSION --allow-net=127.0.0.1 --allow-secret=TOKEN";

fn release() -> (Project, Server) {
    let mut project = Project::new();
    let server = Server::start(|request| reply(200, &[], &json!({ "id": 7, "seen": request.header("authorization") })));
    project.set("TOKEN", TOKEN);
    project.copy_example("release.py");
    project.write("release.py", project.read("release.py").replace("https://deploy.internal", &server.url));
    project.write("VERSION", "1.1.0\n");
    project.write("test.sh", "#!/bin/sh\n");
    project.shell("chmod +x test.sh; git config user.name test; git config user.email test@example.invalid; git add -A; git commit -qm first").ok();
    (project, server)
}

fn paths(server: &Server) -> Vec<String> {
    server.seen().into_iter().map(|request| request.path).collect()
}

/// Does what a person would, until the release is out. False if the kill never came.
fn release_killed_at(point: &str, is_before_approval: bool) -> bool {
    let (project, server) = release();
    let mut was_killed = is_before_approval && project.crashes_at(point, RELEASE);
    for _ in 0..4 {
        let report = project.sq(&format!("{RELEASE} --json")).json();
        match report["error_code"].as_str() {
            None => break,
            Some("waiting") => {
                project.git("commit -qm unrelated --allow-empty");
                project.json(&format!("work allow {}", project.latest_id()));
                if !is_before_approval {
                    was_killed = project.crashes_at(point, RELEASE);
                }
            }
            // The kill fell between the intent and the sending, or between the reply and its record.
            _ => {
                assert_eq!(report["error_code"], "unknown_outcome", "{point}: {report:#}");
                let call = project.open_calls()[0].to_string();
                let was_done = match ["/deploy", "/promote"].iter().find(|path| call.contains(**path)) {
                    Some(path) => paths(&server).iter().any(|seen| seen == path),
                    None => project.git("log --format=%s").contains("Release"),
                };
                let hint = text(&report["hint"]);
                let line = hint
                    .lines()
                    .find(|line| line.contains(if was_done { "--output" } else { "--allow-retry" }))
                    .unwrap();
                let line = line.replace("the body of its reply", "{\"id\": 7}").replace("what it printed", "");
                project.shell(&line[line.find("sq ").unwrap()..]).ok();
            }
        }
    }
    assert_eq!(paths(&server), ["/deploy", "/promote"], "{point}");
    assert_eq!(server.seen()[1].header("authorization"), format!("Bearer {TOKEN}"));
    assert_eq!(project.git("log --format=%s").matches("Release 1.2.0").count(), 1, "{point}");
    assert_eq!(project.read("VERSION"), "1.2.0\n");
    let id = project.latest_id();
    let shown = ["invocations", "events", "logs", "trace", "status"]
        .map(|view| project.sq(&format!("work {view} {id} --json")).ok().out);
    assert!(!shown.concat().contains(TOKEN));
    assert_eq!(project.shell(&format!("grep -rl {TOKEN} .. || true")).out, "");
    was_killed
}

#[test]
fn a_release_killed_at_every_commit_makes_each_effect_once_and_keeps_no_token() {
    for is_before_approval in [true, false] {
        for moment in ["before-commit", "after-commit"] {
            let kills =
                (1..).take_while(|commit| release_killed_at(&format!("{moment}:{commit}"), is_before_approval)).count();
            assert!(kills >= 3, "{moment}: {kills}");
        }
    }
}

#[test]
fn a_denied_release_is_rolled_back() {
    let (project, server) = release();
    project.fails(RELEASE, "waiting");
    assert_has(project.sq("work pending").ok().out, "Promote it?");
    project.json(&format!("work deny {} --reason 'not today'", project.latest_id()));
    let denied = project.fails(RELEASE, "program_error");
    assert_has(&denied["error"], "PermissionError");
    assert_has(&denied["hint"], "--fresh");
    assert_has(&project.fails("work retry last --retry-failed", "effects_committed")["error"], "/rollback");
    assert_eq!(paths(&server), ["/deploy", "/rollback"]);
}

#[test]
fn a_release_cancelled_while_it_waits_rolls_back_once_through_a_kill_at_any_commit() {
    let rolls_back_when_killed_at = |point: &str| {
        let (project, server) = release();
        project.fails(RELEASE, "waiting");
        let cancel = format!("work cancel {} --cleanup", project.latest_id());
        let was_killed = project.crashes_at(point, &cancel);
        project.await_recovery();
        project.sq(&cancel);
        if project.latest()["status"] == "blocked" {
            let was_sent = paths(&server).len() == 2;
            let pending = &project.json("work pending --all")[0];
            let line = text(&pending["hint"]);
            let line =
                line.lines().find(|line| line.contains(if was_sent { "--output" } else { "--allow-retry" })).unwrap();
            project.shell(&line[line.find("sq ").unwrap()..].replace("the body of its reply", "{}")).ok();
            project.sq(&cancel).ok();
        }
        assert_eq!(project.latest()["status"], "cancelled", "{point}");
        assert_eq!(paths(&server), ["/deploy", "/rollback"], "{point}");
        was_killed
    };
    for moment in ["before-commit", "after-commit"] {
        let kills = (1..).take_while(|commit| rolls_back_when_killed_at(&format!("{moment}:{commit}"))).count();
        assert!(kills >= 3, "{moment}: {kills}");
    }
}

#[test]
fn a_codemod_under_kills_needs_no_person_and_writes_what_cpython_does() {
    let [ours, theirs] = [Project::new(), Project::on_sqlite()];
    for project in [&ours, &theirs] {
        project.copy_example("codemod.py");
        for n in 0..300 {
            let [mark, end] = [["", "\u{feff}"][n % 2], ["\n", "\r\n", "\r"][n % 3]];
            project.write(
                &format!("src/m{}/é{n}.py", n % 7),
                format!("{mark}# café{end}{}", format!("fetch_user({n}){end}").repeat(n % 5)),
            );
        }
    }
    let line = "run codemod.py --allow-write=src,codemod.log --id once";
    let mut roll = dice(13);
    let mut kills = 0;
    while ours.crashes_at(&format!("{}:{}", ["before-commit", "after-commit"][roll(2) as usize], 2 + roll(60)), line) {
        kills += 1;
    }
    assert!(kills >= 3, "{kills}");
    assert_eq!(text(&ours.json(line)["stdout"]), theirs.shell("python3 codemod.py").ok().out);
    ours.shell(&format!("diff -r -x .git -x .superqode . {}", theirs.repo.display())).ok();
}

#[test]
fn documents_are_classified_under_a_cost_cap() {
    let mut project = Project::new();
    let model = model::attach(&mut project, |prompt, _| {
        model::says(&json!({ "label": if prompt.contains('?') { "question" } else { "bug" } }).to_string())
    });
    project.copy_example("classify.py");
    project.write("priced.yaml", "inherits: program\nmodel_policy: {config: {input_price: 100, output_price: 100}}");
    (0..200).for_each(|n| project.write(&format!("inbox/{n:03}.txt"), ["It broke.", "How?"][n % 2]));
    let line = "run classify.py --arg model=openai/small --harness priced.yaml --allow-model --allow-write=labels.csv";

    let stopped = project.fails(&format!("{line} --max-cost 0.1"), "budget_exhausted");
    let asked = model.seen().len();
    assert!(asked > 0 && asked as f64 * 0.0015 <= 0.1, "{asked}: {stopped}");

    assert_eq!(project.json(&format!("{line} --max-cost 1"))["value"], 200);
    assert_eq!(model.seen().len(), 200);
    let labels = fs::read_to_string(project.repo.join("labels.csv")).unwrap();
    assert_eq!(labels, (0..200).map(|n| format!("{n:03}.txt,{}\r\n", ["bug", "question"][n % 2])).collect::<String>());
}
