//! An evaluation as one page: the scores with their intervals, and every case with the variants side by side.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

use super::{Page, escaped};
use crate::{
    domain::{Result, text},
    eval::{
        ToolUse,
        record::{Record, Trial, Variant},
    },
};

pub const STYLE: &str = include_str!("evaluation.css");
pub const SCRIPT: &str = include_str!("evaluation.js");

pub fn write(path: &Path, record: &Record) -> Result<()> {
    super::write(path, &Page { title: &record.tasks_file, style: STYLE, script: SCRIPT, body: &body(record) })
}

pub fn body(record: &Record) -> String {
    let mut seen = HashSet::new();
    let trials = record.variants.iter().flat_map(|variant| &variant.tasks);
    let cases: Vec<_> = trials.filter(|trial| seen.insert(&trial.id)).collect();
    let by_case: Vec<_> = record.variants.iter().map(by_case).collect();
    let folded = |first: &&Trial| {
        let repeats = by_case.iter().map(|cases| cases.get(first.id.as_str()).map_or(&[][..], Vec::as_slice));
        case(first, &record.variants.iter().zip(repeats).collect::<Vec<_>>())
    };
    let tags: BTreeSet<_> = cases.iter().flat_map(|case| &case.tags).collect();
    let tags: String = tags.into_iter().map(|tag| format!("<option>{}</option>", escaped(tag))).collect();
    format!(
        "<h1>{}</h1><p class=\"faint\">{} · {} cases</p><h2>Scores, with 95% intervals</h2>{}\
         <div class=\"score\"><span></span><div class=\"axis faint\"><span>0</span><span>.25</span><span>.5</span><span>.75</span><span>1</span></div></div>\
         <pre>{}</pre>{}<h2>Cases</h2><div id=\"filters\">\
         <input id=\"words\" type=\"search\" placeholder=\"Search prompts and replies\" aria-label=\"Search\">\
         <select id=\"kind\" aria-label=\"Grade\"><option value=\"\">Any grade</option><option value=\"missed\">Did not always pass</option>\
         <option value=\"passed\">Always passed</option><option value=\"mixed\">Grades differ</option><option value=\"error\">Errors</option></select>\
         <select id=\"tag\" aria-label=\"Tag\"{}><option value=\"\">Any tag</option>{tags}</select>\
         <label><input id=\"unfold\" type=\"checkbox\"> Unfold</label> <output id=\"count\" class=\"faint\"></output></div>{}",
        escaped(&record.tasks_file),
        escaped(record.run_id.as_deref().unwrap_or("not stored")),
        record.task_count,
        record.variants.iter().map(plot).collect::<String>(),
        escaped(&record.differences()),
        fold("Scores by tag", record.groups().trim()),
        if tags.is_empty() { " hidden" } else { "" },
        cases.iter().map(folded).collect::<String>(),
    )
}

fn fold(summary: &str, text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("<details><summary>{}</summary><pre>{}</pre></details>", escaped(summary), escaped(text))
    }
}

fn case(first: &Trial, sides: &[(&Variant, &[&Trial])]) -> String {
    let trials = || sides.iter().flat_map(|(_, repeats)| repeats.iter());
    let mut kinds = vec![if trials().any(|trial| trial.is_miss()) { "missed" } else { "passed" }];
    if trials().any(|trial| trial.status != first.status) {
        kinds.push("mixed");
    }
    if trials().any(|trial| !trial.status.is_judged()) {
        kinds.push("error");
    }
    format!(
        "<details class=\"case\" data-kinds=\"{}\" data-tags=\"{}\"><summary><b>{}</b>{} <span class=\"faint\">{}</span></summary>\
         <pre>{}</pre><div class=\"sides\">{}</div></details>",
        kinds.join(" "),
        escaped(&text::to_json(&first.tags)),
        escaped(&first.id),
        trials().map(|trial| grade(trial)).collect::<String>(),
        escaped(&text::abbreviate(first.prompt.lines().next().unwrap_or(""), 100)),
        escaped(&first.prompt),
        sides.iter().map(|(variant, repeats)| side(variant, repeats, &first.prompt)).collect::<String>()
    )
}

fn grade(trial: &Trial) -> String {
    let is_plain = trial.score == 0.0 || trial.score == 1.0;
    let said = if is_plain { trial.status.to_string() } else { format!("{:.2}", trial.score) };
    format!(" <span class=\"tag {}\">{said}</span>", trial.status)
}

fn by_case(variant: &Variant) -> HashMap<&str, Vec<&Trial>> {
    let mut cases: HashMap<_, Vec<_>> = HashMap::new();
    for trial in &variant.tasks {
        cases.entry(trial.id.as_str()).or_default().push(trial);
    }
    cases
}

fn plot(variant: &Variant) -> String {
    let [low, high] = variant.interval();
    let cost = variant.cost_usd.map_or("unknown cost".into(), |cost| format!("${cost:.4}"));
    let flag = if variant.regressed { " <span class=\"tag regressed\">regressed</span>" } else { "" };
    format!(
        "<div class=\"score\"><div><b>{}</b>{flag}<br>{} <span class=\"faint\">({low:.3} to {high:.3}) · {} errors · {cost}</span></div>\
         <div class=\"track\"><svg><rect x=\"{:.1}%\" width=\"{:.1}%\" y=\"9\" height=\"4\"/>\
         <circle cx=\"{:.1}%\" cy=\"11\" r=\"6\"/></svg></div></div>",
        escaped(&variant.name()),
        variant.shown_score(),
        variant.errors,
        low * 100.0,
        (high - low) * 100.0,
        variant.score * 100.0,
    )
}

/// `prompt` stands above. In a conversation, each repeat has its own earlier turns.
fn side(variant: &Variant, repeats: &[&Trial], prompt: &str) -> String {
    let repeat = |trial: &&Trial| {
        let call = |ToolUse { tool, arguments, output, .. }: &ToolUse| {
            format!("{tool} {arguments}\n{}\n\n", output.trim_end())
        };
        // The reply stands just above.
        let reason = if trial.reply.is_empty() {
            &trial.reason
        } else {
            trial.reason.split("; the reply was ").next().unwrap_or("")
        };
        format!(
            "<div class=\"repeat\">{}{}{}<pre>{}</pre>{} <span class=\"faint\">{}</span></div>",
            fold("Conversation", if trial.prompt == prompt { "" } else { &trial.prompt }),
            fold(
                &format!("{} tool calls", trial.tool_calls.len()),
                &trial.tool_calls.iter().map(call).collect::<String>()
            ),
            fold("Diff", &trial.diff),
            escaped(&trial.reply),
            grade(trial),
            escaped(reason)
        )
    };
    format!("<div><b>{}</b>{}</div>", escaped(&variant.name()), repeats.iter().map(repeat).collect::<String>())
}
