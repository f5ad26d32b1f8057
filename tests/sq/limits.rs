use crate::support::*;

#[test]
fn each_limit_blocks_and_a_higher_one_continues() {
    let project = Project::new();
    let read = "tool_call('read', {'path': 'README.md'})";
    let cases = [
        ("calls=2", format!("len([{read} for _ in range(3)])")),
        ("parallel=2", "len(tool_parallel([{'name': 'ls'}] * 3))".into()),
        ("memory=2MiB", format!("{read}\nlen('x' * 30000000) // 10000000")),
        ("checkpoint=100", format!("{read}\n3")),
        ("payload=100", "tool_call('grep', {'pattern': 'x' * 200})\n3".into()),
        ("payload=100", format!("{read}\n3")),
        ("workspace_files=1", "3".into()),
        ("workspace_bytes=1", "3".into()),
    ];
    project.write("other.txt", "");
    for (limit, source) in cases {
        project.write("p.py", source);
        let blocked = project.fails(&format!("run p.py --drift all --limit {limit}"), "limit_reached");
        assert_has(&blocked["error"], &format!("--limit {}=", limit.split('=').next().unwrap()));
        assert_eq!(json!([blocked["status"], project.latest()["tasks"][0]["attempts"]]), json!(["blocked", 0]));
        let result = project.json("run p.py");
        assert_eq!([&result["value"], &result["work_order_id"]], [&json!(3), &blocked["work_order_id"]], "{limit}");
    }
}

#[test]
fn the_33rd_call_blocks_under_strict() {
    let project = Project::new();
    project.write("p.py", "len([tool_call('ls') for _ in range(40)])");
    assert_eq!(project.fails("run p.py --limits strict", "limit_reached")["calls"], 32);
    let result = project.json("run p.py --limits strict --limit calls=100");
    assert_eq!(
        json!([result["value"], result["recovery"], result["usage"]["tool_calls"]]),
        json!([40, "continued", 40])
    );
}

#[test]
fn runaway_programs_are_stopped() {
    let project = Project::new();
    for (source, flags, limit) in [
        ("while True:\n    pass", "--limit compute_seconds=1", "compute_seconds"),
        ("while True:\n    print('x' * 1000)", "--limit seconds=1 --limit text=1000", "seconds"),
        (
            "x = []\nwhile True:\n    x.append('y' * 100000 + str(len(x)))",
            "--limits strict --limit compute_seconds=60",
            "memory",
        ),
        ("x = [1]\nfor _ in range(60):\n    x = [x, x]\nx", "--limits strict", "payload"),
    ] {
        project.write("p.py", source);
        assert_eq!(project.fails(&format!("run p.py {flags}"), "limit_reached")["limit"], limit);
    }
    project.json("work verify");
}

#[test]
fn text_that_pipy_cuts_is_flagged_everywhere() {
    let project = Project::new();
    project.write("big.txt", "é".repeat(9_000));
    project.write("p.py", "r = tool_call('read', {'path': 'big.txt'})\n[r['output_truncated'], len(r['output'])]");
    let ran = project.sq("run p.py --harness pipy --limits strict --json").ok();
    assert_eq!(ran.json()["value"], json!([true, 4_000]));
    assert_has(&ran.json()["warnings"], "call-1");
    assert_has(ran.err, "truncated");
}

#[test]
fn budgets_block_and_can_be_raised() {
    let project = Project::new();
    project.write("p.py", "len(tool_parallel([{'name': 'ls'}] * 2) + [tool_call('ls')])");
    let id = project.create("--code p.py --max-tool-calls 2 --queue");
    project.fails(&format!("work program-run {id}"), "budget_exhausted");
    project.json(&format!("work resume {id} --max-tool-calls 3"));
    assert_eq!(project.json(&format!("work program-run {id}"))["value"], 3);
    project.write("p.py", "while True:\n    pass");
    project.fails(
        &format!("work program-run {}", project.create("--code p.py --max-seconds 1 --queue")),
        "budget_exhausted",
    );
}

#[test]
fn values_cross_the_boundary_exactly_or_not_at_all() {
    let project = Project::new();
    let exact = project.value_of(
        "import datetime\n[input + 1, (1, 2), {3}, b'hi', datetime.date(2026, 1, 2), {1: 0.1}]",
        "--input 99999999999999999999999",
    );
    assert_eq!(exact.to_string(), r#"[100000000000000000000000,[1,2],[3],"aGk=","2026-01-02",{"1":0.1}]"#);
    let source = "cycle = []\ncycle.append(cycle)\ndeep = []\nfor _ in range(200):\n    deep = [deep]\nsaid = []\n\
        for bad in [float('nan'), {1: 0, '1': 0}, cycle, deep, len]:\n    try:\n        tool_call('read', {'path': [bad]})\n    \
        except ValueError as e:\n        said.append(str(e))\nsaid";
    project.write("p.py", source);
    let result = project.json("run p.py");
    assert_eq!((items(&result["value"]).len(), &result["calls"]), (5, &json!(0)));
    items(&result["value"]).iter().for_each(|said| assert_has(text(said), "arguments[\"path\"][0]"));
    project.write("p.py", "{'a': [float('inf')]}");
    assert_has(text(&project.fails("run p.py", "program_error")["error"]), "[\"a\"][0]");
    project.fails(&format!("run p.py --input {}{}", "[".repeat(110), "]".repeat(110)), "usage");
}

#[test]
fn stored_values_are_published_on_success_and_bounded() {
    let project = Project::new();
    let counts = "store('n', (load('n') or 0) + 1)\nload('n')";
    assert_eq!(
        ["--scope s", "--scope s", "", "--scope other"].map(|flags| project.value_of(counts, flags)),
        [1, 2, 1, 1]
    );
    project.write("p.py", "store('n', 50)\n1 / 0");
    project.fails("run p.py --scope s", "program_error");
    assert_eq!(project.value_of(counts, "--scope s"), 3);
    let too_large = "try:\n    store('k', 'x' * 16001)\nexcept ValueError as e:\n    said = str(e)\nsaid";
    assert_has(project.value_of(too_large, ""), "16000");
}

#[test]
fn values_and_files_nest_a_hundred_levels_and_no_more() {
    let project = Project::new();
    project.write("p.py", "value = 1\nfor _ in range(input):\n    value = [value]\nvalue");
    project.sq("run p.py --input 100").ok();
    assert_has(project.sq("run p.py --input 101").err, "more than 100 levels");
    let with_levels = |levels: usize| {
        project.write(
            "deep.yaml",
            format!("inherits: program\nmetadata: {{a: {}{}}}", "[".repeat(levels - 2), "]".repeat(levels - 2)),
        );
        project.sq("run p.py --input 1 --harness deep.yaml")
    };
    with_levels(100).ok();
    assert_has(with_levels(101).err, "deep.yaml");
}
