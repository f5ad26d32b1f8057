//! Seeded histories of one scheduled job with a bookmark, on either engine. It is started and continued by every command
//! that can, through failures, kills, edits and `gc`. The server's log and the job's file must end with each row once.

use std::time::{Duration, Instant};

use crate::{interleaving::seeds, support::*};

const FLAGS: &str = "--harness ledger --allow-write --allow-run=test";
/// Each run sends up to three rows, and fails after the first of them while the file `down` exists.
const JOB: &str = "import sq\nfirst = load('next') or 0\nrows = range(first, min(first + 3, input))\nfor row in rows:\n    append(str(row))\n    \
    with open('sent', 'a') as sent:\n        sent.write(f'{row}\\n')\n    sq.run(['test', '!', '-e', '../down'], replay_safe=True)\n\
    store('next', first + len(rows))\n";
const ROUTES: [&str; 9] = [
    "run p.py",
    "run p.py --reuse --retry-failed",
    "schedule run job",
    "work worker --once",
    "work run last",
    "work retry last --retry-failed",
    "work retry last",
    "work fork last",
    "work gc --older-than 0s",
];

struct Job {
    project: Project,
    flags: String,
    story: Vec<String>,
}

impl Job {
    fn new(rows: u64, engine: &str, every: &str) -> Self {
        let project = Project::new().with_ledger(json!({}));
        project.write("p.py", format!("{APPEND}{JOB}"));
        let flags = format!("{FLAGS} --input {rows} --engine {engine}");
        project.json(&format!("schedule add job p.py --every {every} {flags}"));
        Self { project, flags, story: Vec::new() }
    }

    fn line(&self, route: &str) -> String {
        if route.starts_with("run ") { format!("{route} {}", self.flags) } else { route.into() }
    }

    fn take(&mut self, route: &str, crash_at: &str) {
        let ran: Ran = self.project.command(&self.line(route)).env("SQ_CRASH_AT", crash_at).output().unwrap().into();
        self.story.push(format!("{route} at {crash_at}: {:?} {}", ran.code, ran.err));
        self.project.await_recovery();
        self.reconcile();
    }

    fn reconcile(&self) {
        let project = &self.project;
        for order in items(&project.json("work list --status blocked")) {
            let id = text(&order["work_order_id"]);
            let open = project.json(&format!("work invocations {id} --open"));
            for call in items(&open) {
                let has_happened = project.effects().contains(&text(&call["arguments"]["line"]));
                let outcome = if has_happened { "--output sent" } else { "--allow-retry" };
                let [task, call] = ["task_id", "invocation_id"].map(|key| text(&call[key]));
                project.json(&format!("work reconcile {id} {task} {call} {outcome} --actor test --reason log"));
                // Once the call is settled, a tick may put a new run in this one's place.
                let resumed = project.sq(&format!("work resume {id}"));
                assert!(resumed.code == Some(0) || resumed.err.contains("it is cancelled"), "{}", resumed.err);
            }
        }
    }

    fn set_down(&self, is_down: bool) {
        self.project.shell(if is_down { "touch ../down" } else { "rm -f ../down" }).ok();
    }

    fn require_each_row_once(&self, rows: usize) {
        let wanted: Vec<_> = (0..rows).map(|row| row.to_string()).collect();
        assert_eq!(self.project.effects(), wanted, "{:#?}", self.story);
        assert_eq!(self.project.read("sent").lines().collect::<Vec<_>>(), wanted, "{:#?}", self.story);
        self.project.json("work verify");
    }
}

#[test]
fn no_route_sends_a_row_twice_or_skips_one() {
    for seed in seeds() {
        let mut roll = dice(seed);
        let mut job = Job::new(9, ["monty", "monty", "cpython"][seed as usize % 3], "1d");
        job.story.push(format!("seed {seed}"));
        for _ in 0..8 {
            job.set_down(roll(3) == 0);
            if roll(8) == 0 {
                job.project.write("p.py", job.project.read("p.py") + "# edited\n");
                job.project.json(&format!("schedule add job p.py --every 1d --replace {}", job.flags));
            }
            let point =
                ["before-commit", "after-commit", "before-dispatch", "after-dispatch", "never"][roll(5) as usize];
            let point = format!("{point}:{}", 1 + roll(if point.ends_with("commit") { 12 } else { 5 }));
            job.take(ROUTES[roll(ROUTES.len() as u64) as usize], &point);
        }
        job.set_down(false);
        (0..4).for_each(|_| job.take("schedule run job", "never"));
        job.require_each_row_once(9);
    }
}

fn each_second_for(span: Duration) {
    let mut job = Job::new(1_000_000, "monty", "1s");
    let start = |job: &Job| job.project.start("work worker --poll 0.1");
    let mut worker = start(&job);
    let mut roll = dice(25);
    let began = Instant::now();
    while began.elapsed() < span {
        std::thread::sleep(Duration::from_millis(roll(700)));
        match roll(4) {
            0 => job.set_down(roll(3) == 0),
            1 => drop(std::mem::replace(&mut worker, start(&job))),
            _ => {
                let by_hand = job.project.start(&job.line(ROUTES[roll(2) as usize]));
                std::thread::sleep(Duration::from_millis(roll(300)));
                drop(by_hand);
            }
        }
        job.reconcile();
    }
    drop(worker);
    job.set_down(false);
    (0..2).for_each(|_| job.take("schedule run job", "never"));
    let rows = job.project.effects().len();
    assert!(rows as u64 > span.as_secs() / 2, "{rows} rows: {}", job.project.sq("work list").out);
    job.require_each_row_once(rows);
}

#[test]
fn a_job_of_every_second_sends_each_row_once() {
    each_second_for(Duration::from_secs(std::env::var("SQ_TEST_SECONDS").map_or(10, |span| span.parse().unwrap())));
}

#[test]
fn no_route_repeats_the_effects_of_an_evaluations_cases() {
    const EVALUATE: &str = "harness eval --spec .superqode/harnesses/ledger.json --tasks cases.yaml --live";
    for seed in seeds() {
        let mut roll = dice(seed);
        let project = Project::new().with_ledger(json!({}));
        let named = project.env.iter().find(|(name, _)| name == "SQ_STORE");
        let store = named.map_or(".superqode/work.sqlite3", |(_, url)| url);
        project.write("p.py", format!("{APPEND}append(input)\ninput"));
        let case = |row: u32| json!({ "id": format!("case-{row}"), "program": "p.py", "input": row.to_string(), "expect_contains": row.to_string() });
        project.write("cases.yaml", json!({ "tasks": Vec::from_iter((0..4).map(case)) }).to_string());
        let evaluate = format!("{EVALUATE} --recovery-store '{store}'");
        let mut job = Job { project, flags: String::new(), story: vec![format!("seed {seed}")] };
        for _ in 0..5 {
            let routes = [&evaluate, &evaluate, &evaluate, ROUTES[3], ROUTES[4], ROUTES[5]];
            let point = ["after-commit", "before-dispatch", "after-dispatch"][roll(3) as usize];
            job.take(routes[roll(routes.len() as u64) as usize], &format!("{point}:{}", 1 + roll(3)));
        }
        job.take(&evaluate, "never");
        let mut rows = job.project.effects();
        rows.sort();
        assert_eq!(rows, ["0", "1", "2", "3"], "{:#?}", job.story);
    }
}
