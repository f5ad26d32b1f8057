//! A trace as one page: each program beside its calls, prints and crashes, in the order in which they came.

use std::{collections::HashMap, path::Path};

use super::{Page, escaped};
use crate::{
    domain::{
        OrderId, Result, TaskId, Time,
        log::Extent,
        order::Event,
        task::{Program, Task},
        text,
    },
    os::secrets,
    store::Store,
    views::{step::Step, times},
};

/// Calls are folded in groups, and each group has a time scale of its own.
const GROUP: usize = 200;
/// A browser slows down with many more. Past this, only the last group and those with something wrong are written out.
const MOST_CALLS: usize = 12_000;
const MOST_PRINTED: usize = 2 << 20;

pub const STYLE: &str = include_str!("trace.css");

/// What stands between the calls, and when.
type Aside = (Time, String);

pub fn write(path: &Path, store: &Store, order_id: &OrderId, only_task: Option<&TaskId>, steps: &[Step]) -> Result<()> {
    let snapshot = store.snapshot(order_id)?;
    let mut steps_by_task: HashMap<_, Vec<_>> = HashMap::new();
    for step in steps {
        steps_by_task.entry(&step.task_id).or_default().push(step);
    }
    // Events have no index by task, so they are read once for all.
    let mut events_by_task: HashMap<_, Vec<_>> = HashMap::new();
    for event in store.milestones(order_id, only_task, [Time::EPOCH, Time::NEVER], u64::MAX)? {
        events_by_task.entry(event.task_id.clone()).or_default().push(event);
    }
    let mut sections = String::new();
    for task in snapshot.tasks.iter().filter(|task| only_task.is_none_or(|id| *id == task.id)) {
        let events = events_by_task.remove(&Some(task.id.clone())).unwrap_or_default();
        let mut asides = milestones(&events[events.len().saturating_sub(MOST_CALLS)..]);
        asides.extend(prints(store, order_id, task)?);
        asides.sort_by(|a, b| a.0.total_cmp(&b.0));
        let problem = task.problem.as_ref().map(|problem| problem.traceback().unwrap_or(&problem.message));
        sections += &format!(
            "<h2>{} <span class=\"tag {status}\">{status}</span></h2>{}{}",
            escaped(&task.id),
            problem.map_or(String::new(), |problem| format!("<pre class=\"problem\">{}</pre>", escaped(problem))),
            beside_source(store, order_id, task, steps_by_task.get(&task.id).map_or(&[], Vec::as_slice), asides)?,
            status = task.status,
        );
    }
    let order = &snapshot.order;
    let body = format!(
        "<h1>{}</h1><p class=\"faint\">{} · {} · {} · {} calls</p>{sections}",
        escaped(&order.goal),
        escaped(order_id),
        order.status,
        times::moment(order.created_at),
        steps.len(),
    );
    super::write(path, &Page { title: order_id, style: STYLE, script: "", body: &body })
}

/// Some of a task's calls, with what else befell it within `span`.
pub fn excerpt(store: &Store, order_id: &OrderId, task: &Task, steps: &[&Step], span: [Time; 2]) -> Result<String> {
    let events = store.milestones(order_id, Some(&task.id), span, 4 * GROUP as u64)?;
    beside_source(store, order_id, task, steps, milestones(&events))
}

fn beside_source(
    store: &Store,
    order_id: &OrderId,
    task: &Task,
    steps: &[&Step],
    asides: Vec<Aside>,
) -> Result<String> {
    let program = store.stored_program(order_id, task)?;
    // A private key spans lines.
    let text = program.as_ref().map_or(String::new(), |program| secrets::redact(&program.source));
    let lines: Vec<_> = text.lines().collect();
    Ok(format!(
        "<div class=\"trace\"><div class=\"source\">{}</div><div>{}</div></div>",
        source(task, program.as_ref(), &lines),
        timeline(task, steps, asides, &lines),
    ))
}

fn milestones(events: &[Event]) -> Vec<Aside> {
    let aside = |event: &Event| {
        let (class, words) = milestone(event)?;
        // The store's clock has milliseconds, so an event may seem to come just before the call that it follows.
        let at = if class == "attempt" { event.created_at } else { event.created_at + 0.001 };
        Some((at, format!("<div class=\"note {class}\" id=\"event-{}\">{}</div>", event.sequence, escaped(&words))))
    };
    events.iter().filter_map(aside).collect()
}

fn prints(store: &Store, order_id: &OrderId, task: &Task) -> Result<Vec<Aside>> {
    let mut printed = Vec::new();
    let mut seen = Extent::default();
    while seen.total() < MOST_PRINTED as u64
        && let entries = store.log_after(order_id, &task.id, seen.total())?
        && let Some(last) = entries.last()
    {
        seen = last.extent;
        let entries = entries.iter().filter(|entry| !entry.text.trim().is_empty());
        printed.extend(entries.map(|entry| {
            (
                entry.at,
                format!("<pre class=\"print\">{}</pre>", escaped(&text::abbreviate(entry.text.trim_end(), 4_000))),
            )
        }));
    }
    Ok(printed)
}

fn source(task: &Task, program: Option<&Program>, lines: &[&str]) -> String {
    let Some(program) = program else { return format!("<pre>{}</pre>", escaped(&task.goal)) };
    let line =
        |(line, number): (&&str, usize)| format!("<li id=\"t{}-{number}\">{}</li>", task.position, escaped(line));
    format!("<b>{}</b><ol>{}</ol>", escaped(&program.file), lines.iter().zip(1..).map(line).collect::<String>())
}

fn timeline(task: &Task, steps: &[&Step], asides: Vec<Aside>, lines: &[&str]) -> String {
    let mut asides = asides.into_iter().peekable();
    let mut html = String::new();
    for (group, first) in steps.chunks(GROUP).zip((0..).step_by(GROUP)) {
        let scale = Scale::of(group);
        let mut rows = String::new();
        for step in group {
            while let Some((_, aside)) = asides.next_if(|(at, _)| *at <= step.started_at) {
                rows += &aside;
            }
            rows += &call_row(task, step, &scale, lines);
        }
        let troubled =
            group.iter().filter(|step| step.error.is_some() || !matches!(step.fate(), "live" | "reused")).count();
        let last = first + group.len();
        if steps.len() <= GROUP {
            html += &rows;
            continue;
        }
        if last > MOST_CALLS && last < steps.len() && troubled == 0 {
            rows = "<p class=\"faint\">Nothing went wrong in these. <code>sq work trace</code> lists them.</p>".into();
        }
        let tag = if troubled > 0 {
            format!(" <span class=\"tag failed\">{troubled} failed, retried or open</span>")
        } else {
            String::new()
        };
        let open = if last == steps.len() { " open" } else { "" };
        html += &format!(
            "<details class=\"page\"{open}><summary>Calls {} to {last}{tag}</summary>{rows}</details>",
            first + 1
        );
    }
    html.extend(asides.map(|(_, aside)| aside));
    html
}

/// Time from 0 to 100. Where nothing starts or ends for long, it is cut short, so that a night's wait leaves room for the rest.
struct Scale {
    moments: Vec<f64>,
    places: Vec<f64>,
}

impl Scale {
    fn ends(step: &Step) -> [f64; 2] {
        let start = step.started_at.seconds();
        [start, start + step.duration_ms.unwrap_or(0.0) / 1e3]
    }

    fn of(steps: &[&Step]) -> Self {
        let mut moments: Vec<_> = steps.iter().flat_map(|step| Self::ends(step)).collect();
        moments.sort_by(f64::total_cmp);
        let mut places = vec![0.0];
        for pair in moments.windows(2) {
            let gap = pair[1] - pair[0];
            places.push(places[places.len() - 1] + if gap > 1.0 { 1.0 + gap.ln() / 4.0 } else { gap });
        }
        let whole = places[places.len() - 1].max(1e-6);
        Self { moments, places: places.iter().map(|place| place / whole * 100.0).collect() }
    }

    fn place(&self, moment: f64) -> f64 {
        self.places[self.moments.partition_point(|known| *known < moment)]
    }
}

fn call_row(task: &Task, step: &Step, scale: &Scale, lines: &[&str]) -> String {
    let line = if step.file.is_some() { 0 } else { step.line as usize };
    let [start, end] = Scale::ends(step).map(|moment| scale.place(moment));
    let fate = if step.error.is_some() { "failed" } else { step.fate() };
    let tag = if fate == "live" { String::new() } else { format!("<span class=\"tag {fate}\">{fate}</span> ") };
    let error = step.error.as_ref().map_or(String::new(), |error| {
        format!("<span class=\"fault\">{}</span>", escaped(&text::abbreviate(error, 300)))
    });
    let arguments = step.arguments.as_str().map_or_else(|| step.arguments.to_string(), str::to_owned);
    format!(
        "<details class=\"call{}\" id=\"call-{}-{}\"><summary><span class=\"faint\">{}</span><span class=\"what\">{tag}<b>{}</b> <code>{}</code></span>\
         <span class=\"faint\">{}</span><svg class=\"lane\"><rect x=\"{:.1}%\" width=\"{:.1}%\" height=\"8\"/></svg>{error}</summary>\
         <a href=\"#t{}-{line}\">line {}</a> <code>{}</code> · {} · {} bytes<pre>{}</pre><pre class=\"print\">{}</pre></details>",
        if step.error.is_some() { " bad" } else { "" },
        task.position,
        escaped(&step.invocation_id),
        times::span(step.started_at - task.started_at.unwrap_or(task.created_at)),
        escaped(&step.tool),
        escaped(&text::abbreviate(&arguments, 150)),
        step.duration_ms.map_or("-".into(), |milliseconds| times::span(milliseconds / 1e3)),
        start.min(99.0),
        (end - start).max(1.0),
        task.position,
        escaped(&step.place()),
        escaped(&text::abbreviate(lines.get(line.wrapping_sub(1)).map_or("", |line| line.trim()), 200)),
        escaped(&step.invocation_id),
        step.result_bytes,
        escaped(&text::abbreviate(&arguments, 600)),
        escaped(&step.result),
    )
}

/// An event worth a row: its class, and what it says.
fn milestone(event: &Event) -> Option<(&'static str, String)> {
    let actor = &event.actor;
    let field = |key: &str| event.data[key].as_str().unwrap_or_default();
    Some(match event.kind.as_str() {
        "task.claimed" => ("attempt", format!("Attempt {} begins, on {actor}", event.data["attempt"])),
        "task.recovered" | "task.recovery_blocked" | "task.lease_failed" => {
            ("crash", format!("Crash: {actor} was lost. {}", field("error")))
        }
        "task.failed" | "task.blocked" | "task.retry_scheduled" => ("crash", format!("Stopped: {}", field("error"))),
        "task.waiting" => ("pause", format!("Waiting: {}", field("error"))),
        "task.cancelled" => ("pause", "Cancelled, after its cleanup".into()),
        "task.released" => ("pause", "Interrupted".into()),
        "task.completed" => ("done", "Succeeded".into()),
        kind @ ("invocation.reconciled" | "invocation.allowed" | "invocation.denied" | "task.drift_accepted") => (
            "pause",
            format!("{actor}: {} {} {}", kind.split_once('.')?.1.replace('_', " "), field("id"), field("reason")),
        ),
        _ => return None,
    })
}
