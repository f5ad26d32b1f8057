//! Commands with all that they print, less what differs from one run to the next.

use std::sync::LazyLock;

use regex::Regex;

use super::{Project, Ran, Value, example};

/// Ids, times and process numbers, each with what stands in for it.
static VARYING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let patterns = [
        (r"\b(work|event|artifact)_\d{13}[0-9a-f]{12}", "${1}_ID"),
        (r"\beval-[0-9a-f]{24}", "eval-ID"),
        (r"\brun_([0-9A-F]{26}|[0-9a-f]{12})", "run_ID"),
        (r"\b(program|local|eval|serve)-\d+\b", "${1}-PID"),
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "TIME"),
        (r"  [\d.]+m?s  [\d.]+m?s  ", "  Ns  Ns  "),
        (r"\b\d{10}\.\d{3}\b", "TIME"),
        (r"\b\d+\.\d ms\b", "N ms"),
        (r"  [\d.]+m?s( left|  )", "  Ns$1"),
        (r"bytes=\d+", "bytes=N"),
        (r"composition-evidence/[0-9a-f-]+", "composition-evidence/NAME"),
        (r"sessions/[^ \n]+\.jsonl", "sessions/NAME.jsonl"),
    ];
    patterns.into_iter().map(|(pattern, stand_in)| (Regex::new(pattern).unwrap(), stand_in)).collect()
});

static VARYING_FIELDS: LazyLock<Regex> = LazyLock::new(|| {
    let names = "_at$|^since$|^pid$|^hostname$|^duration|latency_ms|^elapsed_|remaining_seconds$|^checkpoint_";
    Regex::new(names).unwrap()
});

/// A table's columns are as wide as their varying cells.
static PADDING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\S)  +").unwrap());

pub struct Transcript {
    pub project: Project,
    wants_json: bool,
    text: String,
}

/// Plays `scenario` once with text and once with `--json`, and compares each with its snapshot.
pub fn compare(name: &str, scenario: impl Fn(&mut Transcript)) {
    for (form, wants_json) in [("text", false), ("json", true)] {
        let mut transcript = Transcript { project: Project::new(), wants_json, text: String::new() };
        scenario(&mut transcript);
        insta::with_settings!({ snapshot_path => "../promises/snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{name}_{form}"), transcript.text);
        });
    }
}

impl Transcript {
    pub fn run(&mut self, line: &str) {
        let line = if self.wants_json { format!("{line} --json") } else { line.to_owned() };
        let Ran { code, out, err } = self.project.sq(&line);
        let out = match serde_json::from_str(&out) {
            Ok(document) if self.wants_json => pretty(document),
            _ => PADDING.replace_all(&out, "$1  ").into_owned(),
        };
        let err: String = err.lines().map(|line| format!("! {line}\n")).collect();
        self.note(&format!("$ sq {line}\n{out}{err}exit {}\n\n", code.unwrap()));
    }

    /// A document that came some other way than from a command.
    pub fn note_json(&mut self, title: &str, document: Value) {
        self.note(&format!("# {title}\n{}\n", pretty(document)));
    }

    fn note(&mut self, text: &str) {
        let mut text = text.replace(example("fixture-server").to_str().unwrap(), "SERVER");
        text = text.replace(self.project.outside.to_str().unwrap(), "/TEMP");
        for (pattern, stand_in) in VARYING.iter() {
            text = pattern.replace_all(&text, *stand_in).into_owned();
        }
        self.text += &text;
    }
}

/// The order of an object's keys is no part of the promise.
fn pretty(mut document: Value) -> String {
    mask(&mut document);
    document.sort_all_objects();
    format!("{document:#}\n")
}

fn mask(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(fields) => {
            for (name, field) in fields {
                match field {
                    Value::Number(_) if VARYING_FIELDS.is_match(name) => *field = "[number]".into(),
                    Value::String(_) if VARYING_FIELDS.is_match(name) => *field = "[text]".into(),
                    _ => mask(field),
                }
            }
        }
        _ => {}
    }
}
