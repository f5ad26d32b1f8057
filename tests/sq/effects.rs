use std::time::Duration;

use crate::{support::*, tools::RAISED};

const RUN: &str = "run p.py --harness ledger";

fn appending(server: Value) -> Project {
    let project = Project::new().with_ledger(server);
    project.write("p.py", format!("{APPEND}try:\n    said = append('one')['output']\nexcept BaseException:\n    said = append('again')\nappend('two')\nsaid"));
    project
}

#[test]
fn an_effect_without_a_reply_blocks_every_route_until_it_is_reconciled() {
    let project = appending(json!({}));
    project.arm("exit");
    let blocked = project.fails(RUN, "unknown_outcome");
    assert_has(text(&blocked["error"]), "ledger/append {\"line\":\"one\"}");
    let id = project.latest_id();
    for route in [
        RUN.into(),
        format!("{RUN} --fresh"),
        format!("{RUN} --reuse"),
        format!("work resume {id}"),
        format!("work fork {id}"),
        format!("work program-run {id} --program-id b --fresh"),
    ] {
        project.fails(&route, "unknown_outcome");
    }
    let open = &project.json(&format!("work invocations {id} --open"))[0];
    assert_eq!(
        json!([open["server"], open["tool"], open["arguments"], open["status"]]),
        json!(["ledger", "append", { "line": "one" }, "uncertain"])
    );
    assert_eq!(project.latest()["tasks"][0]["attempts"], 0);

    let reconcile =
        format!("work reconcile {id} primary program/primary/call-1 --actor me --reason seen --result verified.json");
    for wrong in [
        r#"{"success": true}"#,
        r#"{"value": {"output": "x"}}"#,
        r#"{"value": {"success": true, "outptu": ""}}"#,
        r#"{"value": [true]}"#,
    ] {
        project.write("verified.json", wrong);
        project.fails(&reconcile, "invalid_input");
    }
    project.write("verified.json", r#"{"value": {"success": true, "output": "checked"}}"#);
    project.json(&reconcile);
    project.fails(&reconcile, "not_found");
    let result = project.json(RUN);
    assert_eq!(
        json!([result["value"], result["usage"]["cost_usd"], project.effects()]),
        json!(["checked", null, ["one", "two"]])
    );
}

#[test]
fn a_late_or_garbled_reply_is_an_unknown_outcome() {
    for (fault, server, cause) in
        [("hang", json!({ "timeout": 8 }), "did not reply"), ("garble", json!({ "timeout": 900 }), "cannot be parsed")]
    {
        let project = appending(server);
        project.arm(fault);
        let blocked = project.fails(RUN, "unknown_outcome");
        assert_has(&blocked["error"], cause);
        project.paste(&blocked, "--output");
        project.json(RUN);
        assert_eq!(project.effects(), ["one", "two"]);
    }
}

#[test]
fn a_retry_is_allowed_once_and_keeps_its_key() {
    let project = appending(json!({}));
    for _ in 0..2 {
        project.arm("exit");
        project.paste(&project.fails(RUN, "unknown_outcome"), "--allow-retry");
    }
    assert_eq!(project.json(RUN)["usage"]["tool_calls"], 4);
    let keys: Vec<_> = project.read("../effects.keys").lines().map(str::to_owned).collect();
    assert!(keys[0] == keys[1] && keys[1] == keys[2] && keys[2] != keys[3] && keys[0].len() > 30, "{keys:?}");
}

#[test]
fn an_unknown_outcome_is_retried_only_if_both_declarations_allow_it() {
    for (then, now) in [(true, true), (true, false), (false, true)] {
        let project = appending(json!({}));
        project.write_ledger(json!({}), then);
        assert!(project.crashes_at("after-dispatch", RUN));
        project.write_ledger(json!({}), now);
        assert_eq!(project.sq(RUN).code == Some(0), then && now);
        assert_eq!(project.effects().len(), if then && now { 3 } else { 1 });
    }
}

#[test]
fn known_outcomes_reach_the_program() {
    let project = Project::new().with_ledger(json!({ "args": ["--banner"] }));
    let source = format!(
        "{RAISED}def mcp(tool, arguments={{}}, kind='tool'):\n    return {{'server': 'ledger', 'tool': tool, 'arguments': arguments, 'kind': kind}}\n\
         [tool_call('mcp_execute', mcp('echo', {{'n': 2 ** 70, 'x': 0.5}}))['structured_content'] == {{'n': 2 ** 70, 'x': 0.5}}, tool_call('mcp_call', mcp('picture'))['images_omitted'], \
         raised('mcp_call', mcp('refuse')), raised('mcp_call', mcp('append', {{'line': 1}})), raised('mcp_call', mcp('create')), \
         raised('mcp_call', mcp('doc://rules', kind='resource')), raised('mcp_call', mcp('greet', {{'who': 'you'}}, 'prompt')), \
         raised('mcp_call', mcp('grow')), raised('mcp_call', mcp('echo')), [t.get('tool') for t in tool_search('ticket line')]]"
    );
    project.write("p.py", source);
    let ran = project.sq(&format!("{RUN} --json")).ok();
    assert_eq!(
        ran.json()["value"],
        json!([
            true,
            1,
            "RuntimeError",
            "ValueError",
            "PermissionError",
            "the rules",
            "Greet \"you\"",
            "{}",
            "ValueError",
            ["append"]
        ])
    );
    assert_has(ran.err, "Ledger server 1.0");
}

#[test]
fn no_descendant_outlives_sq() {
    let server =
        json!({ "command": "sh", "args": ["-c", format!("{} --linger; true", example("fixture-server").display())] });
    for is_killed in [false, true] {
        let project = appending(server.clone());
        assert_eq!(project.crashes_at(if is_killed { "after-dispatch" } else { "never" }, RUN), is_killed);
        until(|| process_state(project.read("../effects.pids")).is_none());
    }
}

#[test]
fn odd_cursors_still_list_every_tool() {
    for flag in ["--empty-cursor", "--endless-cursors"] {
        let tools = Project::new().with_ledger(json!({ "args": [flag] })).json("mcp tools --harness ledger")["servers"]
            [0]["tools"]
            .take();
        assert_eq!(column(&tools, "name"), json!(["append", "create", "echo", "grow", "picture", "refuse"]));
        assert_eq!(tools[1]["admitted"], false);
    }
}

#[test]
fn a_changed_schema_blocks_by_name() {
    let project = appending(json!({}));
    project.fails(&format!("{RUN} --limit calls=1"), "limit_reached");
    project.arm("new-schema");
    let blocked = project.fails(RUN, "drift");
    assert_has(&blocked["error"], "ledger/append");
    project.paste(&blocked, "--accept-drift");
    project.json(RUN);
    assert_eq!(project.effects(), ["one", "two"]);
}

#[test]
fn a_server_that_does_not_start_leaves_nothing_uncertain() {
    for (server, said) in [
        (json!({ "args": ["--die"] }), "cannot find the ledger"),
        (json!({ "command": "not-installed" }), "not-installed"),
    ] {
        let project = appending(server);
        assert_has(&project.fails(RUN, "tool_unavailable")["error"], said);
        assert_has(project.sq("mcp tools --harness ledger").out, said);
        assert_eq!(project.json(&format!("work invocations {} --open", project.latest_id())), json!([]));
        project.write_ledger(json!({}), false);
        project.json(RUN);
    }
}

#[test]
fn effects_need_the_right_role_a_record_and_no_spend_cap() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}append('x')"));
    assert_has(&project.fails(&format!("{RUN} --temporary"), "program_error")["error"], "PermissionError");
    for (flags, code) in [
        ("--role investigator", "program_error"),
        ("--max-cost 5", "budget_exhausted"),
        ("--max-tokens 5", "budget_exhausted"),
    ] {
        project.fails(
            &format!("work program-run {}", project.create(&format!("--code p.py --harness ledger --queue {flags}"))),
            code,
        );
    }
    assert_eq!(project.read("../effects.pids"), "");
}

#[test]
fn starting_over_after_effects_takes_a_word_from_a_person() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}append('one')\ntypo"));
    project.fails(RUN, "program_error");
    assert_has(&project.fails(RUN, "effects_committed")["error"], "ledger/append");
    project.write("p.py", format!("{APPEND}append('one')\nappend('two')"));
    project.fails(RUN, "effects_committed");
    project.fails(&format!("{RUN} --fresh --limit calls=1"), "limit_reached");
    project.fails(&format!("work program-run {} --program-id other", project.latest_id()), "effects_committed");
    assert_eq!(project.effects(), ["one", "one"]);
}

#[test]
fn an_effect_is_committed_even_when_its_result_is_too_large_or_time_is_up() {
    let project = appending(json!({}));
    project.write("p.py", format!("{APPEND}len(append('x' * 300)['output'])"));
    project.fails(&format!("{RUN} --limit payload=500"), "limit_reached");
    assert_eq!((project.json(RUN)["value"].take(), project.effects().len()), (json!(309), 1));
    project.arm("slow");
    project.fails(&format!("{RUN} --limit seconds=1"), "limit_reached");
    assert_eq!((project.json(RUN)["value"].take(), project.effects().len()), (json!(309), 2));
}

#[test]
fn two_hundred_effects_survive_fifty_kills() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}for n in range(200):\n    append(str(n))"));
    let (mut roll, mut kills) = (dice(3), 0);
    loop {
        // The limit keeps a quick machine from finishing before the last kill.
        let calls = if kills < 50 { 199 } else { 200 };
        let before = project.effects().len();
        let mut running = project.start(&format!("{RUN} --limit calls={calls} --json"));
        if kills < 50 {
            // A run that is ahead of its kills gets this one while it starts and recovers.
            let is_ahead = before > kills * 4;
            until(|| is_ahead || project.effects().len() > before || running.0.try_wait().unwrap().is_some());
            std::thread::sleep(Duration::from_micros(roll(if is_ahead { 30_000 } else { 3_000 })));
            let _ = running.0.kill();
        }
        let ran = running.finish();
        match ran.code {
            None => kills += 1,
            Some(0) => break,
            _ if matches!(ran.json()["error_code"].as_str(), Some("already_running" | "limit_reached")) => {}
            _ => {
                let open = &project.json(&format!("work invocations {} --open", project.latest_id()))[0];
                let happened = project.effects().contains(&text(&open["arguments"]["line"]));
                project.paste(&ran.json(), if happened { "--output" } else { "--allow-retry" });
            }
        }
    }
    assert_eq!(kills, 50);
    assert_eq!(project.effects(), (0..200).map(|n| n.to_string()).collect::<Vec<_>>());
    project.json("work verify");
}

#[test]
fn the_same_command_continues_a_run_that_started_over() {
    let project = appending(json!({}));
    project.fails(&format!("{RUN} --limit calls=1"), "limit_reached");
    project.fails(&format!("{RUN} --scope other"), "effects_committed");
    project.fails("run p.py --harness .superqode/harnesses/ledger.json --limit calls=1", "limit_reached");
    project.fails(&format!("{RUN} --fresh --limit calls=1"), "limit_reached");
    project.json(&format!("{RUN} --fresh"));
    assert_eq!(project.effects(), ["one", "one", "two"]);
}

#[test]
fn a_lost_call_stays_unknown_although_its_retry_was_never_sent() {
    let starts_once = format!("[ -e ../effects ] && exit 1; exec {}", example("fixture-server").display());
    let project = appending(json!({}));
    project.write_ledger(json!({ "command": "sh", "args": ["-c", starts_once] }), true);
    project.arm("exit");
    project.fails(RUN, "tool_unavailable");
    project.write_ledger(json!({}), false);
    project.fails(RUN, "unknown_outcome");
    assert_eq!(project.effects(), ["one"]);
}

#[test]
fn a_failing_task_does_not_cost_its_sibling_an_outcome() {
    let project = appending(json!({}));
    project.write("q.py", "wait_for('go')\ntypo");
    let id = project.create("--code p.py --harness ledger --max-workers 2");
    project.json(&format!("work add-task {id} g --task-id other --code q.py"));
    project.json(&format!("work queue {id}"));
    project.arm("slow");
    let worker = project.start("work worker --once --concurrency 2 --poll 0.02");
    until(|| !project.effects().is_empty());
    project.json(&format!("work signal {id} go --data 1"));
    worker.finish();
    let calls = project.json(&format!("work invocations {id} --task primary"));
    assert_has(json!([calls[0]["result"], calls[0]["late_result"]]), "recorded one");
}

#[test]
fn verbose_shows_a_commit_on_each_side_of_a_dispatch() {
    let project = appending(json!({}));
    let said = project.sq(&format!("{RUN} -v")).ok().err;
    let spans: Vec<_> = said.lines().filter_map(|line| line.split_once("s ")?.1.split('{').next()).collect();
    assert_eq!(spans.join(" "), "claim commit dispatch commit commit dispatch commit", "{said}");
    assert_has(said, "tool=ledger/append");
}
