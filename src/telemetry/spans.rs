//! An order as spans: itself, each attempt at a task, and each call. No argument, result or print is among them.

use std::collections::HashMap;

use opentelemetry_proto::tonic::{
    common::v1::{AnyValue, KeyValue, any_value},
    trace::v1::{
        Span, Status,
        span::{Link, SpanKind},
        status::StatusCode,
    },
};
use sha2::{Digest, Sha256};

use crate::{
    domain::{
        OrderId, Result, TaskId, Time,
        call::{Call, CallKind},
        order::{Event, Order},
    },
    store::{CallPage, Direction, Store},
    views::{brief::Brief, columns::one_line},
};

const PAGE: u64 = 512;
const ROOT: &str = "";

fn attribute(key: &str, value: any_value::Value) -> KeyValue {
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() }
}

pub fn text(key: &str, value: &str) -> KeyValue {
    attribute(key, any_value::Value::StringValue(one_line(value, 300)))
}

fn count(key: &str, value: u64) -> KeyValue {
    attribute(key, any_value::Value::IntValue(value.cast_signed()))
}

fn trace_id(order_id: &OrderId) -> Vec<u8> {
    Sha256::digest(order_id.as_bytes())[..16].into()
}

fn span_id(order_id: &OrderId, part: &str) -> Vec<u8> {
    Sha256::digest(format!("{order_id}/{part}"))[..8].into()
}

/// A child of the order's span. `part` tells it from the others.
fn span(order_id: &OrderId, part: &str, name: &str, [start, end]: [Time; 2], error: Option<&str>) -> Span {
    Span {
        trace_id: trace_id(order_id),
        span_id: span_id(order_id, part),
        parent_span_id: span_id(order_id, ROOT),
        name: one_line(name, 200),
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: (start.seconds() * 1e9) as u64,
        end_time_unix_nano: (end.max(start).seconds() * 1e9) as u64,
        status: error.map(|error| Status { code: StatusCode::Error.into(), message: one_line(error, 300) }),
        ..Span::default()
    }
}

/// Hands them to `send` in batches, the order's own last.
pub fn of_order(store: &Store, order: &Order, send: &mut dyn FnMut(Vec<Span>) -> Result<()>) -> Result<()> {
    let mut batch = Vec::new();
    let mut add = |span: Span| {
        batch.push(span);
        if batch.len() as u64 == PAGE { send(std::mem::take(&mut batch)) } else { Ok(()) }
    };
    attempts(store, order, &mut add)?;
    let mut past = None;
    while let wanted = (CallPage { task_id: None, past: past.as_ref(), direction: Direction::Forward, most: PAGE })
        && let calls = store.call_page(&order.id, &wanted)?
        && let Some(last) = calls.last()
    {
        past = Some(last.place.clone());
        calls
            .iter()
            .filter(|call| call.request.kind != CallKind::Reading)
            .try_for_each(|call| add(of_call(order, call)))?;
    }
    batch.push(root(store, order)?);
    send(batch)
}

fn root(store: &Store, order: &Order) -> Result<Span> {
    let brief = Brief::of(store, order, order.updated_at)?;
    let error = if brief.error.is_empty() { order.status.name() } else { &brief.error };
    let error = (!order.all_tasks_succeeded()).then_some(error);
    let mut attributes = vec![
        text("sq.work_order_id", &order.id),
        text("sq.status", order.shown_status()),
        count("sq.tokens", order.usage.tokens()),
    ];
    for (key, value) in
        [("sq.run_id", order.given_id()), ("sq.schedule", order.schedule()), ("sq.webhook", order.webhook.as_deref())]
    {
        attributes.extend(value.map(|value| text(key, value)));
    }
    let link = |earlier| Link { trace_id: trace_id(earlier), span_id: span_id(earlier, ROOT), ..Link::default() };
    Ok(Span {
        parent_span_id: Vec::new(),
        attributes,
        links: order.forked_from.iter().map(link).collect(),
        ..span(&order.id, ROOT, &order.goal, [order.created_at, order.updated_at], error)
    })
}

/// An attempt lasts from its claim to the event that ends it.
fn attempts(store: &Store, order: &Order, add: &mut impl FnMut(Span) -> Result<()>) -> Result<()> {
    let attempt = |task_id: &TaskId, claim: &Event, end: Time, error: Option<&str>| Span {
        attributes: vec![text("sq.task_id", task_id), text("sq.worker_id", &claim.actor)],
        ..span(
            &order.id,
            &format!("claim/{}", claim.sequence),
            &format!("attempt at {task_id}"),
            [claim.created_at, end],
            error,
        )
    };
    let mut claims: HashMap<TaskId, Event> = HashMap::new();
    let mut after = 0;
    while let events = store.events(&order.id, Some(after), Some(8 * PAGE))?
        && let Some(last) = events.last()
    {
        after = last.sequence;
        for event in &events {
            let Some(task_id) = &event.task_id else { continue };
            let error = match event.kind.as_str() {
                "task.claimed" => {
                    claims.insert(task_id.clone(), event.clone());
                    continue;
                }
                "task.completed" | "task.waiting" | "task.released" => None,
                "task.recovered" | "task.recovery_blocked" | "task.lease_failed" => Some("its process was lost"),
                "task.failed" | "task.blocked" | "task.retry_scheduled" | "task.cancelled" => {
                    event.data["error"].as_str()
                }
                _ => continue,
            };
            if let Some(claim) = claims.remove(task_id) {
                add(attempt(task_id, &claim, event.created_at, error))?;
            }
        }
    }
    claims.iter().try_for_each(|(task_id, claim)| add(attempt(task_id, claim, order.updated_at, Some("cancelled"))))
}

fn of_call(order: &Order, call: &Call) -> Span {
    let failure = call.shown_failure().map(|failure| failure.to_string());
    let error = failure.as_deref().or(call.is_open().then_some("its outcome is unknown"));
    let times = [call.started_at(), call.ended_at().unwrap_or(order.updated_at)];
    let mut attributes = vec![
        text("sq.task_id", &call.place.task_id),
        text("sq.invocation_id", &call.id),
        text("sq.origin", call.origin().name()),
        count("code.line.number", call.request.line.into()),
    ];
    let spend = call.notes.spend.unwrap_or_default();
    for (key, tokens) in
        [("gen_ai.usage.input_tokens", spend.tokens_in), ("gen_ai.usage.output_tokens", spend.tokens_out)]
    {
        attributes.extend(tokens.filter(|tokens| *tokens > 0).map(|tokens| count(key, tokens)));
    }
    Span { attributes, ..span(&order.id, &format!("call/{}", call.place), &call.label(), times, error) }
}
