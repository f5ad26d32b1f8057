//! Seeded histories of kills, edits, renames, moves, forks, `gc`, cancels, pauses and policy changes. The person in them
//! does only what `sq` prints, and the server's own log must end with each effect once.

use std::{fs, time::Duration};

use crate::support::*;

const LINES: [&str; 8] = ["0", "1", "2", "3", "4", "5", "6", "7"];

struct History {
    project: Project,
    file: String,
    /// Flags that the last report asked for.
    flags: &'static str,
    story: Vec<String>,
}

impl History {
    fn command(&self) -> String {
        format!("run {} --harness ledger --no-wait --json {}", self.file, self.flags)
    }

    /// Whether the result was printed.
    fn run(&mut self, crash_at: &str) -> bool {
        let ran = self.project.command(&self.command()).env("SQ_CRASH_AT", crash_at).output().unwrap().into();
        self.follow(ran)
    }

    fn run_with_pause(&mut self) -> bool {
        let mut command = self.project.command(&format!("{} --lease 0.6", self.command()));
        let running = Running(command.env("SQ_FREEZE_AT", "after-dispatch").spawn().unwrap());
        until(|| matches!(process_state(running.0.id()), Some('T') | None));
        std::thread::sleep(Duration::from_millis(650));
        self.follow(running.thaw())
    }

    fn follow(&mut self, ran: Ran) -> bool {
        self.project.await_recovery();
        if ran.out.is_empty() {
            return false;
        }
        let report = ran.json();
        self.story.push(format!("{} {}", report["error_code"], report["error"]));
        let hint = report["hint"].as_str().unwrap_or("");
        match report["error_code"].as_str() {
            None => return true,
            Some("effects_committed") if hint.contains("--reuse") => self.flags = "--reuse",
            Some("policy_denied") => self.project.paste(&report, "--accept-drift"),
            Some("waiting") => self.project.paste(&report, "work allow"),
            Some("unknown_outcome") => {
                let open = self.project.json(&format!("work invocations {} --open", text(&report["work_order_id"])));
                let has_happened = self.project.effects().contains(&text(&open[0]["arguments"]["line"]));
                self.project.paste(&report, if has_happened { "--output" } else { "--allow-retry" });
            }
            _ => panic!("no way on from {report:#} after {:#?}", self.story),
        }
        false
    }

    /// Whether it brought the run to its end.
    fn disturb(&mut self, way: u64) -> bool {
        let project = &mut self.project;
        let step = self.story.len();
        let latest = project.latest()["work_order_id"].as_str().unwrap_or("none").to_owned();
        self.story.push(format!("disturbance {way}"));
        match way {
            0 => project.write(&self.file, project.read(&self.file) + "\n# edited"),
            1 => {
                let renamed = format!("p{step}.py");
                fs::rename(project.repo.join(&self.file), project.repo.join(&renamed)).unwrap();
                self.file = renamed;
            }
            2 => {
                let moved = project.outside.join(format!("repo{step}"));
                fs::rename(&project.repo, &moved).unwrap();
                project.repo = moved;
            }
            3 => {
                let mut fork = project.command(&format!("work fork {latest} --no-wait --json"));
                let ran: Ran = fork.env("SQ_CRASH_AT", "before-dispatch").output().unwrap().into();
                project.await_recovery();
                return !ran.out.is_empty() && ran.json()["status"] == "succeeded";
            }
            4 => drop(project.json("work gc --older-than 0s")),
            5 => drop(project.sq(&format!("work cancel {latest}"))),
            6 => {
                let rule =
                    json!({ "tools": "ledger/append", "arguments": { "line": LINES[step % 8] }, "action": "ask" });
                project.write(".superqode/policy.yaml", json!({ "rules": [rule] }).to_string());
            }
            _ => return self.run_with_pause(),
        }
        false
    }
}

pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SQ_TEST_SEEDS").map_or(12, |count| count.parse().unwrap())
}

#[test]
fn no_history_repeats_an_effect_or_strands_the_run() {
    for seed in seeds() {
        let project = Project::new().with_ledger(json!({}));
        project.write("p.py", format!("{APPEND}for n in range(8):\n    append(str(n))"));
        let mut history = History { project, file: "p.py".into(), flags: "", story: vec![format!("seed {seed}")] };
        let mut roll = dice(seed);
        let is_done = (0..8).any(|_| {
            let point = ["before-commit", "after-commit", "before-dispatch", "after-dispatch"][roll(4) as usize];
            let point = format!("{point}:{}", 1 + roll(if point.ends_with("commit") { 5 } else { 2 }));
            history.story.push(point.clone());
            history.run(&point) || history.disturb(roll(8))
        });
        assert!(is_done || (0..12).any(|_| history.run("never")), "{:#?}", history.story);
        assert_eq!(history.project.effects(), LINES, "{:#?}", history.story);
    }
}
