//! A trace as one HTML page, with no script and nothing to fetch.

use super::trace_step::Step;
use crate::{
    domain::{
        OrderId, Result, TaskId,
        order::Event,
        task::{Program, Task},
        text,
    },
    os::secrets,
    store::Store,
};

/// A browser slows down with many more. The middle of a longer run is left out, unless something went wrong there.
const ROWS_AT_EACH_END: usize = 1_000;

fn escaped(text: &str) -> String {
    html_escape::encode_quoted_attribute(&text::printable(text)).into_owned()
}

pub fn render(store: &Store, order_id: &OrderId, only_task: Option<&TaskId>, steps: &[Step]) -> Result<String> {
    let (snapshot, events) = (store.snapshot(order_id)?, store.events(order_id, Some(0), None)?);
    let mut sections = String::new();
    for task in snapshot.tasks.iter().filter(|task| only_task.is_none_or(|id| *id == task.id)) {
        let program = store.stored_program(order_id, task)?;
        let (steps, events): (Vec<_>, Vec<_>) = (
            steps.iter().filter(|step| step.task_id == task.id).collect(),
            events.iter().filter(|event| event.task_id.as_ref() == Some(&task.id)).collect(),
        );
        let problem = task.problem.as_ref().map(|problem| problem.traceback().unwrap_or(&problem.message));
        sections += &format!(
            "<h2>{} <span class=\"tag {status}\">{status}</span></h2>{}<section><div class=\"source\">{}</div><div>{}</div></section>",
            escaped(&task.id),
            problem.map_or(String::new(), |problem| format!("<pre class=\"problem\">{}</pre>", escaped(problem))),
            source(task, program.as_ref()),
            timeline(task, &steps, &events),
            status = task.status,
        );
    }
    let order = &snapshot.order;
    Ok(format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <title>{id}</title><style>{}</style><h1>{}</h1><p>{id} · {} · created {} · {} calls</p>{sections}</html>\n",
        include_str!("trace_page.css"),
        escaped(&order.goal),
        order.status,
        order.created_at,
        steps.len(),
        id = escaped(order_id),
    ))
}

fn source(task: &Task, program: Option<&Program>) -> String {
    let Some(program) = program else { return format!("<pre>{}</pre>", escaped(&task.goal)) };
    let line = |(line, number): (&str, usize)| format!("<li id=\"t{}-{number}\">{}</li>", task.position, escaped(line));
    format!(
        "<b>{}</b><ol>{}</ol>",
        escaped(&program.file),
        secrets::redact_known(&program.source).lines().zip(1..).map(line).collect::<String>()
    )
}

fn timeline(task: &Task, steps: &[&Step], events: &[&Event]) -> String {
    let start = task.started_at.unwrap_or(task.created_at);
    let longest = steps.iter().filter_map(|step| step.duration_ms).fold(0.01, f64::max);
    let is_shown = |(at, step): &(usize, &&Step)| {
        *at < ROWS_AT_EACH_END
            || at + ROWS_AT_EACH_END >= steps.len()
            || step.error.is_some()
            || !matches!(step.fate(), "live" | "reused")
    };
    let call_row = |(_, step): (usize, &&Step)| {
        let error = step.error.as_ref().map_or(String::new(), |error| {
            format!("<br><span class=\"error\">{}</span>", escaped(&text::abbreviate(error, 300)))
        });
        let row = format!(
            "<tr><td>{:.3}</td><td><a href=\"#t{}-{line}\">{place}</a></td><td title=\"{}\"><b>{}</b> <code>{}</code>{error}</td>\
             <td><span class=\"tag {fate}\">{fate}</span></td><td>{}<div class=\"bar\" style=\"width:{:.0}%\"></div></td><td>{}</td></tr>",
            step.started_at - start,
            task.position,
            escaped(&step.invocation_id),
            escaped(&step.tool),
            escaped(&text::abbreviate(&step.arguments.to_string(), 300)),
            step.duration(),
            step.duration_ms.unwrap_or(0.0) / longest * 100.0,
            step.result_bytes,
            line = if step.file.is_some() { 0 } else { step.line },
            place = escaped(&step.place()),
            fate = step.fate(),
        );
        (step.started_at, row)
    };
    let event_row = |event: &&Event| {
        let (class, words) = milestone(event)?;
        Some((
            event.created_at,
            format!(
                "<tr class=\"{class}\"><td>{:.3}</td><td colspan=\"5\">{}</td></tr>",
                event.created_at - start,
                escaped(&words)
            ),
        ))
    };
    let mut rows: Vec<_> = steps.iter().enumerate().filter(is_shown).map(call_row).collect();
    let note = if rows.len() < steps.len() {
        format!("<p>{} uneventful calls in the middle are left out.</p>", steps.len() - rows.len())
    } else {
        String::new()
    };
    // The store's clock has milliseconds, so an event may seem to come just before the call that it follows.
    rows.extend(
        events
            .iter()
            .filter_map(event_row)
            .map(|(at, row)| (if row.contains("class=\"attempt\"") { at } else { at + 0.001 }, row)),
    );
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let heading = "<tr><th>Seconds</th><th>Line</th><th>Call</th><th>How</th><th>Duration</th><th>Bytes</th></tr>";
    format!("{note}<table>{heading}{}</table>", rows.into_iter().map(|(_, row)| row).collect::<String>())
}

/// An event worth a row: its class, and what it says.
fn milestone(event: &Event) -> Option<(&'static str, String)> {
    let (actor, field) = (&event.actor, |key: &str| event.data[key].as_str().unwrap_or_default());
    Some(match event.kind.as_str() {
        "task.claimed" => ("attempt", format!("Attempt {} begins, on {actor}", event.data["attempt"])),
        "task.recovered" | "task.recovery_blocked" | "task.lease_failed" => {
            ("crash", format!("Crash: {actor} was lost. {}", field("error")))
        }
        "task.failed" | "task.blocked" | "task.retry_scheduled" => ("crash", format!("Stopped: {}", field("error"))),
        "task.waiting" => ("pause", format!("Waiting: {}", field("error"))),
        "task.released" => ("pause", "Interrupted".into()),
        "task.completed" => ("done", "Succeeded".into()),
        kind @ ("invocation.reconciled" | "invocation.allowed" | "invocation.denied" | "task.drift_accepted") => (
            "pause",
            format!("{actor}: {} {} {}", kind.split_once('.')?.1.replace('_', " "), field("id"), field("reason")),
        ),
        _ => return None,
    })
}
