//! An evaluation as one page: the scores with their intervals, and each failed case with the variants side by side.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use super::record::{Record, Trial, Variant};
use crate::{
    cli::page::{self, escaped},
    domain::{Result, text},
};

/// `sq eval show --failed` has them all.
const MOST_CASES: usize = 1_000;

pub fn write(path: &Path, record: &Record) -> Result<()> {
    let mut seen = HashSet::new();
    let trials = record.variants.iter().flat_map(|variant| &variant.tasks);
    let missed: Vec<_> = trials.filter(|trial| trial.is_miss() && seen.insert(&trial.id)).collect();
    let by_case: Vec<_> = record.variants.iter().map(by_case).collect();
    let article = |first: &&Trial| {
        let sides = record
            .variants
            .iter()
            .zip(&by_case)
            .map(|(variant, cases)| side(variant, cases.get(first.id.as_str()).map_or(&[], Vec::as_slice)));
        let prompt = escaped(&text::abbreviate(&first.prompt, 4_000));
        format!(
            "<article><b>{}</b><pre>{prompt}</pre><div class=\"sides\">{}</div></article>",
            escaped(&first.id),
            sides.collect::<String>()
        )
    };
    let rest = if missed.len() > MOST_CASES { format!(", of which {MOST_CASES} are shown") } else { String::new() };
    let body = format!(
        "<h1>{}</h1><p class=\"faint\">{} · {} cases</p><h2>Scores, with 95% intervals</h2>{}\
         <div class=\"score\"><span></span><div class=\"axis faint\"><span>0</span><span>.25</span><span>.5</span><span>.75</span><span>1</span></div></div>\
         <pre>{}</pre><h2>Cases that did not always pass: {}{rest}</h2>{}",
        escaped(&record.tasks_file),
        escaped(record.run_id.as_deref().unwrap_or("not stored")),
        record.task_count,
        record.variants.iter().map(plot).collect::<String>(),
        escaped(&record.differences()),
        missed.len(),
        missed.iter().take(MOST_CASES).map(article).collect::<String>(),
    );
    page::write(path, &record.tasks_file, include_str!("page.css"), &body)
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
        "<div class=\"score\"><div><b>{}</b>{flag}<br>{:.3} <span class=\"faint\">({low:.3} to {high:.3}) · {} errors · {cost}</span></div>\
         <div class=\"track\"><i style=\"left:{:.1}%;width:{:.1}%\"></i><b style=\"left:{:.1}%\"></b></div></div>",
        escaped(&variant.name()),
        variant.score,
        variant.errors,
        low * 100.0,
        (high - low) * 100.0,
        variant.score * 100.0,
    )
}

/// The grade of every repeat, and the reply of the first that missed.
fn side(variant: &Variant, repeats: &[&Trial]) -> String {
    let tags: String =
        repeats.iter().map(|trial| format!(" <span class=\"tag {0}\">{0}</span>", trial.status)).collect();
    let shown = repeats.iter().find(|trial| trial.is_miss()).or(repeats.first());
    let details = shown.map_or(String::new(), |trial| {
        // The reply stands just above.
        let reason = trial.reason.split("; the reply was ").next().unwrap_or("");
        format!(
            "<pre>{}</pre><span class=\"faint\">{}</span>",
            escaped(&text::abbreviate(&trial.reply, 4_000)),
            escaped(reason)
        )
    });
    format!("<div>{}{tags}{details}</div>", escaped(&variant.name()))
}
