use crate::support::{transcript::compare, *};

const READ: &str = "tool_call('read', {'path': 'README.md'})";
const RUN: &str = "run p.py --harness ledger";

#[test]
fn a_run_that_ends() {
    compare("run", |t| {
        t.project.write(
            "p.py",
            format!("print('hi')\nstore('k', input)\ntool_parallel([{{'name': 'ls', 'arguments': {{}}}}])\n{READ}"),
        );
        t.run("run p.py --arg a=b --id one");
        t.run("run p.py --arg a=b --id one");
        t.run("run p.py --arg a=c --id one");
        let id = t.project.latest_id();
        for view in ["status", "events", "programs", "invocations", "trace", "usage", "artifacts", "tree"] {
            t.run(&format!("work {view} {id}"));
        }
        t.project.write(
            "p.py",
            "[tool_search('', 20), tool_call('grep', {'pattern': 'hello'}), tool_call('find', {'pattern': '*.md'})]",
        );
        t.run("run p.py --temporary");
        t.project.write("p.py", "print('so far')\ntool_call('read', {'pth': 'gone'})");
        t.run("run p.py");
        t.run(&format!("work status {}", t.project.latest_id()));
        for line in ["run gone.py", "run p.py --input {", "run p.py --limit cals=1", "run p.py --harness nope"] {
            t.run(line);
        }
    });
}

#[test]
fn a_run_that_blocks() {
    compare("blocks", |t| {
        t.project.write_ledger(json!({}), false);
        t.project.write("p.py", format!("{APPEND}{READ}\nappend('one')\nappend('two')\ntypo"));
        t.run(&format!("{RUN} --limit calls=1"));
        let id = t.project.latest_id();
        t.run(&format!("work status {id}"));
        t.run(&format!("work run {id}"));
        t.project.write("README.md", "changed");
        t.run(RUN);
        t.run(&format!("work resume {id} --accept-drift --reason fine"));
        t.project.arm("exit");
        t.run(RUN);
        for line in ["status", "invocations --open", "resume", "fork", "fingerprint"] {
            t.run(&format!("work {line} {id}"));
        }
        let reconcile = format!("work reconcile {id} primary program/primary/call-2 --actor me --reason seen");
        t.run(&format!("{reconcile} --result README.md"));
        t.run(&format!("{reconcile} --output done"));
        t.run(&format!("{reconcile} --allow-retry"));
        t.run(&format!("work status {id}"));
        t.run(RUN);
        t.run(RUN);
        t.project.write("../q.py", format!("{APPEND}{READ}\nappend('one')\nappend('two')\nappend('three')['output']"));
        t.run(&format!("work fork {id} --code ../q.py --dry-run"));
        t.run(&format!("work fork {id} --code ../q.py"));
        t.run(&format!("work trace {}", t.project.latest_id()));
        t.project.write("p.py", format!("{READ}\n{READ}"));
        t.run("run p.py --temporary --limit calls=1");
    });
}

#[test]
fn a_run_that_waits() {
    compare("waits", |t| {
        t.project.write_ledger(json!({}), false);
        t.project.write(".superqode/policy.yaml", "rules: [{id: look, tools: ledger/append, action: ask}]");
        t.project.write("p.py", format!("{APPEND}import time\nappend(wait_for('go'))\ntry:\n    append('no')\nexcept PermissionError as e:\n    print(e)\ntime.sleep(3600)"));
        let run = format!("{RUN} --no-wait");
        t.run("work pending");
        t.run(&run);
        let id = t.project.latest_id();
        t.run("work pending");
        t.run(&format!("work signal {id} go --data '\"yes\"'"));
        t.run(&run);
        t.run("work pending");
        t.run(&format!("work allow {id} primary program/primary/call-9 --actor me"));
        t.run(&format!("work allow {id} primary program/primary/call-2 --actor me"));
        t.run(&run);
        t.run(&format!("work deny {id} primary program/primary/call-3 --reason never"));
        t.run(&run);
        t.run(&format!("work invocations {id}"));
        t.run(&format!("work cancel {id} --reason enough"));
        t.run(&format!("work signal {id} go"));
    });
}

#[test]
fn checks_and_the_bare_sandbox() {
    compare("check", |t| {
        t.project.write_ledger(json!({}), false);
        t.project.write("good.py", READ);
        t.project.write("bad.py", "x: int = 'a'\ntool_call('raed', {})");
        for line in ["check good.py", "check bad.py", "run bad.py --check", "check --stubs --harness ledger"] {
            t.run(line);
        }
        for line in ["exec -c 'print(1);2'", "exec -c 1/0", "exec -c 1 --mount /a=gone", "exec --describe"] {
            t.run(line);
        }
    });
}
