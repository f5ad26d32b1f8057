use crate::support::transcript::compare;

#[test]
fn an_order_from_draft_to_approval() {
    compare("order", |t| {
        t.project.write("p.py", "len(tool_call('read', {'path': 'README.md'})['output'])");
        t.run("work list");
        t.run("work create goal --code p.py --acceptance-test 'test -f ../done' --request-id r");
        t.run("work create other --code p.py --request-id r");
        let id = t.project.latest_id();
        t.run(&format!("work add-task {id} more --task-id b --code p.py --depends-on nope"));
        t.run(&format!("work add-task {id} more --task-id b --code p.py --depends-on primary"));
        for line in ["run", "approve", "queue", "queue", "program-run", "watch --once", "run", "approve", "check"] {
            t.run(&format!("work {line} {id}"));
        }
        t.run(&format!("work status {id}"));
        t.project.write("../done", "");
        for line in ["resume", "check", "artifact-add --kind note --content hi", "approve", "reject"] {
            t.run(&format!("work {line} {id}"));
        }
        for line in ["list", "status nope", "verify", "gc --older-than 0s --dry-run", "gc --older-than 0s"] {
            t.run(&format!("work {line}"));
        }
    });
}

#[test]
fn leases_workers_and_budgets() {
    compare("workers", |t| {
        t.project.write("p.py", "[tool_call('ls')['success'] for _ in range(2)]");
        let id = t.project.create("--queue");
        t.run("work claim --worker w");
        t.run("work claim --worker v");
        t.run(&format!("work heartbeat {id} primary --worker w"));
        t.run(&format!("work complete {id} primary --worker v"));
        t.run(&format!("work fail {id} primary --worker w --error broke"));
        t.project.json("work claim --worker w");
        t.run(&format!("work complete {id} primary --worker w"));
        let id = t.project.create("--queue --max-attempts 1");
        t.project.json("work claim --worker w");
        t.run("work recover --stale-after 0");
        t.run(&format!("work status {id}"));
        let id = t.project.create("--code p.py --queue --max-tool-calls 1");
        t.run("work worker --once --id w");
        // Its table holds the machine's name.
        t.note_json("work workers", t.project.json("work workers"));
        for line in ["run", "policy", "policy --add-tool-calls 5 --phase completion", "resume --max-tool-calls 9"] {
            t.run(&format!("work {line} {id}"));
        }
        t.run(&format!("work run {id}"));
        t.run("work --store ../other.db status nope");
        t.run("work --store mysql://x list");
        t.run("work --store README.md list");
    });
}
