//! Runs that start runs.

use crate::support::{
    http::{Server, reply},
    model::{attach, says},
    *,
};

const GATHER: &str = "import asyncio, sq\nsum(await asyncio.gather(*[sq.aio.child('c.py', n) for n in range(input)]))";

/// Its child `c.py` runs `before`, posts its input, runs `after`, and gives the input's square.
fn family(parent: &str, before: &str, after: &str) -> (Project, Server) {
    let server = Server::start(|_| reply(200, &[], &json!({})));
    let project = Project::new();
    project.write("p.py", parent);
    project.write(
        "c.py",
        format!("import sq\n{before}\nsq.http('POST', '{}', json=input)\n{after}\ninput * input", server.url),
    );
    (project, server)
}

fn posted(server: &Server) -> Vec<u64> {
    let mut numbers: Vec<_> = server.seen().iter().map(|request| request.json().as_u64().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

fn statuses_of_children(project: &Project) -> Vec<String> {
    let orders = project.json("work list");
    let children =
        items(&orders).iter().filter(|order| order["parent_id"].is_string() && order["superseded_by"].is_null());
    let mut statuses: Vec<_> = children.map(|order| text(&order["status"])).collect();
    statuses.sort();
    statuses
}

#[test]
fn a_run_does_its_children_itself_gathered_mapped_or_one_by_one() {
    let mapped = "import sq\nasync def one(n):\n    return await sq.aio.child('c.py', n)\nsum(await sq.map(one, range(input), concurrency=3))";
    let in_turn = "import sq\nsum([sq.child('c.py', n) for n in range(input)])";
    for engine in ENGINES {
        for parent in [GATHER, mapped, in_turn] {
            let (project, server) = family(parent, "", "");
            assert_eq!(project.json(&format!("run p.py -A --input 7 --id top {engine}"))["value"], 91);
            assert_eq!(posted(&server), Vec::from_iter(0..7));
            let status = project.json("work status top");
            assert_eq!(json!([status["value"], status["children"]["succeeded"]]), json!([91, 7]));
            assert_has(project.sq("work tree top").out, "[succeeded] Run c.py on 6");
            assert_eq!(items(&project.json("work gc --older-than 0s")["removed"]).len(), 8);
            project.json("work verify");
        }
    }
}

#[test]
fn a_kill_at_any_commit_makes_no_child_twice() {
    for engine in ENGINES {
        for commit in (1..40).step_by(if engine == ENGINES[0] { 1 } else { 5 }) {
            let (project, _server) = family(GATHER, "", "");
            project.write("c.py", "input * input");
            let run = format!("run p.py --input 3 --id top {engine}");
            if !project.crashes_at(&format!("after-commit:{commit}"), &run) {
                break;
            }
            assert_eq!(project.json(&run)["value"], 5);
            assert_eq!(statuses_of_children(&project), ["reviewing"; 3]);
        }
    }
}

#[test]
fn the_parent_holds_no_slot_and_one_worker_does_it_all() {
    for engine in ENGINES {
        let (project, server) = family(GATHER, "", "");
        project.fails(&format!("run p.py -A --input 300 --id top --no-wait {engine}"), "waiting");
        // On a busy machine, a script on CPython may go to wait before it has started them all.
        let under_way = project.json("work status top")["children"]["under_way"].as_u64().unwrap();
        assert!(under_way == 300 || (engine == ENGINES[1] && under_way > 2), "{engine}: {under_way}");
        // Neither waits behind those children.
        project.write("../small.py", "1");
        let ordinary = project.create("--code ../small.py --queue");
        let urgent = project.create("--code ../small.py --queue --priority 5");
        for (next, tasks) in [(urgent, 1), (ordinary, 2)] {
            project.json(&format!("work worker --once --max-tasks {tasks}"));
            assert_eq!(project.json(&format!("work status {next}"))["status"], "reviewing");
        }
        if engine == ENGINES[0] {
            project.json("work worker --once");
            assert_eq!(project.json("work status top")["value"], 8_955_050);
            assert_eq!(posted(&server), Vec::from_iter(0..300));
        }
    }
}

#[test]
fn a_retry_goes_on_with_the_failed_children_and_leaves_the_others() {
    for engine in ENGINES {
        let (project, server) = family(GATHER, "", "assert input % 3 != 1, 'a bad row'");
        let run = format!("run p.py -A --input 6 --id top {engine}");
        let failure = project.fails(&run, "program_error");
        assert!(
            ["the child work_", "(c.py) failed: AssertionError: a bad row"]
                .iter()
                .all(|part| text(&failure["error"]).contains(part)),
            "{failure}"
        );
        project.json("work gc --older-than 0s");
        project.write("c.py", project.read("c.py").replace("assert", "#"));
        assert_eq!(project.json("work retry top")["value"], 55);
        assert_eq!(posted(&server), Vec::from_iter(0..6));
        assert_eq!(statuses_of_children(&project), ["reviewing"; 6]);
        assert_eq!(project.json("work pending --all"), json!([]));
        project.json("work verify");
    }
}

#[test]
fn neither_a_rerun_nor_an_edit_starts_the_children_again() {
    let (project, server) = family(GATHER, "", "assert input != 0");
    project.fails("run p.py -A --input 4", "program_error");
    project.json("work worker --once");
    project.fails("run p.py -A --input 4", "effects_committed");
    project.write("p.py", GATHER.replace("'c.py', n", "'c.py', n + 10"));
    project.fails("run p.py -A --input 4 --reuse", "effects_committed");
    assert_eq!(posted(&server), Vec::from_iter(0..4));
}

#[test]
fn a_pause_and_a_cancellation_reach_the_grandchildren() {
    for (id, cancel) in [("one", "cancel"), ("two", "cancel --cleanup")] {
        let (project, server) = family(
            "import sq\nsq.child('middle.py', 2)",
            "try:\n    sq.wait_for('go')\nfinally:\n    print('cleaned')",
            "",
        );
        project.write("middle.py", GATHER);
        project.fails(&format!("run p.py -A --id {id} --no-wait"), "waiting");
        project.json("work worker --once");
        project.json(&format!("work pause {id}"));
        assert_eq!(statuses_of_children(&project), ["paused"; 3]);
        project.json(&format!("work resume {id}"));
        assert_eq!(
            column(&project.json(&format!("work pending {id} --all")), "waiting_for"),
            json!(["signal", "signal"])
        );
        project.json(&format!("work {cancel} {id}"));
        assert_eq!(statuses_of_children(&project), ["cancelled"; 3]);
        assert_eq!(project.sq("work logs last").out.contains("cleaned"), id == "two");
        assert!(posted(&server).is_empty());
    }
}

#[test]
fn what_a_child_needs_shows_under_its_parent_and_it_has_only_its_parents_grants() {
    let (project, server) = family(GATHER, "if input == 1:\n    sq.approve('This one too?')", "");
    let run = "run p.py --input 2 --id top";
    assert_eq!(project.fails(run, "grant_needed")["flag"], format!("--allow-net={}", &server.url[7..]));
    let waiting = project.fails(&format!("{run} --allow-net"), "waiting");
    assert_has(project.sq("work status top").out, "This one too?");
    let bearer = project.bearer("lead", "operator");
    assert_has(project.serve("--no-worker").log_in(&bearer).page("/runs/top"), "1 of 2 succeeded");
    project.paste(&waiting, "sq work allow");
    project.fails(run, "grant_needed");
    assert_eq!(project.json(&format!("{run} --allow-net"))["value"], 1);
    assert_eq!(posted(&server), [0, 1]);
}

#[test]
fn children_spend_from_their_parents_budget() {
    let mut project = Project::new();
    let model = attach(&mut project, |_, _| says("fine"));
    project.write("p.py", "import sq\nlen([sq.child('c.py', n) for n in range(input)])");
    project.write("c.py", "import sq\nsq.ask(str(input), max_tokens=20)");
    let tokens = |id| project.json(&format!("work status {id}"))["metadata"]["usage"]["total_tokens"].take();
    project.json("run p.py -A --input 3 --id free");
    assert_eq!(tokens("free"), 45);
    project.fails("run p.py -A --input 20 --id capped --max-tokens 250", "budget_exhausted");
    assert!(tokens("capped").as_u64().unwrap() <= 250 && model.seen().len() > 5);
    project.json("run p.py -A --input 20 --id capped --max-tokens 2500");
    assert_eq!((tokens("capped"), model.seen().len()), (json!(300), 23));
    project.fails("run p.py -A --input 3 --id counted --max-tool-calls 4", "budget_exhausted");
    assert_eq!(model.seen().len(), 25);
}

#[test]
fn an_id_names_one_child_for_good() {
    let (project, server) = family("import sq\nsq.child('c.py', input, id='invoice-7')", "", "");
    assert_eq!([(); 2].map(|()| project.json("run p.py -A --input 3")["value"].take()), [9, 9]);
    assert_eq!(project.json("work status invoice-7")["value"], 9);
    assert_has(&project.fails("run p.py -A --input 4", "program_error")["error"], "has another file or input");
    assert_eq!(posted(&server), [3]);
}

#[test]
fn bad_children_are_refused_before_anything_is_made() {
    let mut project = Project::new();
    project.set("API_TOKEN", "a-token-that-is-secret");
    for (call, flags, words) in [
        ("'gone.py'", "", "FileNotFoundError"),
        ("'README.md', id=''", "", "an id is one line"),
        ("'p.py', sq.secret('API_TOKEN')", "--allow-secret API_TOKEN", "has a credential"),
        ("'p.py'", "--temporary", "PermissionError"),
    ] {
        project.write("p.py", format!("import sq\nsq.child({call})"));
        assert_has(&project.fails(&format!("run p.py {flags}"), "program_error")["error"], words);
    }
    assert!(statuses_of_children(&project).is_empty());
    assert_has(&project.fails("run p.py", "program_error")["error"], "more than 16 deep");
    assert_eq!(statuses_of_children(&project), ["failed"; 16]);
}

#[test]
fn a_timeout_around_a_child_holds() {
    let parent = "import asyncio, sq\ntry:\n    await asyncio.wait_for(sq.aio.child('c.py', 1), 1)\nexcept asyncio.TimeoutError:\n    print('too slow')";
    let (project, _server) = family(parent, "sq.approve('Now?')", "");
    assert_eq!(project.json("run p.py -A")["stdout"], "too slow\n");
}

#[test]
fn a_fork_that_leaves_out_a_child_has_no_effect_in_its_place() {
    let (project, server) = family("import sq\nsq.child('c.py', 2)", "", "assert input != 2");
    assert_has(&project.fails("run p.py -A --id top", "program_error")["hint"], "If a child's file is at fault");
    project.write("other.py", format!("import sq\nsq.http('POST', '{}', json=3)", server.url));
    project.fails("work fork top --code other.py", "effects_committed");
    assert_eq!(posted(&server), [2]);
}

#[test]
fn a_child_that_is_under_way_for_another_run_blocks_until_it_has_ended() {
    let (project, server) = family("import sq\nsq.child('c.py', 3, id='shared')", "", "");
    project.fails("run p.py -A --id first --no-wait", "waiting");
    assert_eq!(project.fails("run p.py -A --id second", "invalid_state")["status"], "blocked");
    assert_eq!(["first", "second"].map(|id| project.json(&format!("run p.py -A --id {id}"))["value"].take()), [9, 9]);
    assert_eq!(posted(&server), [3]);
}

#[test]
fn a_parent_that_gave_up_on_a_child_frees_the_only_slot_and_gives_up_again_in_a_replay() {
    let parent = "import asyncio, sq\ntry:\n    first = await asyncio.wait_for(sq.aio.child('c.py', 1), 0.3)\n\
                  except asyncio.TimeoutError:\n    first = 'late'\n[first, await sq.aio.child('c.py', 2)]";
    let (project, server) = family(parent, "", "");
    let id = project.create("--code p.py -A --queue");
    project.json("work worker --once");
    assert_eq!(project.json(&format!("work status {id}"))["value"], json!(["late", 4]));
    assert_eq!(posted(&server), [1, 2]);
}

#[test]
fn one_id_twice_in_a_gather_is_one_child_or_a_mistake() {
    let parent =
        "import asyncio, sq\nawait asyncio.gather(*[sq.aio.child('c.py', n, id=f'x{input[0]}') for n in input])";
    let (project, server) = family(parent, "", "assert input != 3");
    assert_has(&project.fails("run p.py -A --input [1,2]", "program_error")["error"], "has another file or input");
    project.fails("run p.py -A --input [3,3] --id twice", "program_error");
    project.write("c.py", project.read("c.py").replace("assert", "#"));
    assert_eq!(project.json("work retry twice")["value"], json!([9, 9]));
    project.json("work worker --once");
    assert_eq!(posted(&server), [1, 3]);
}

#[test]
fn a_second_fork_of_an_old_order_takes_over_the_children_of_the_first() {
    let (project, server) = family("1 / 0", "", "");
    let old = text(&project.fails("run p.py -A --input 2", "program_error")["work_order_id"]);
    project.write("fixed.py", GATHER);
    project.fails(&format!("work fork {old} --code fixed.py --no-wait"), "waiting");
    project.write("again.py", format!("{GATHER} + 10"));
    assert_eq!(project.json(&format!("work fork {old} --code again.py"))["value"], 11);
    assert_eq!(statuses_of_children(&project), ["reviewing"; 2]);
    assert_eq!(posted(&server), [0, 1]);
}

#[test]
fn a_script_that_failed_while_a_child_was_under_way_gets_its_value_in_a_retry() {
    let (project, _server) = family(GATHER, "if input == 1:\n    sq.wait_for('go')", "assert input != 0");
    project.fails("run p.py -A --input 2 --id top --engine cpython", "program_error");
    project.json("work worker --once");
    project.json(&format!("work signal {} go", text(&project.json("work pending")[0]["work_order_id"])));
    project.write("c.py", project.read("c.py").replace("assert", "#"));
    assert_eq!(project.json("work retry top")["value"], 1);
}
