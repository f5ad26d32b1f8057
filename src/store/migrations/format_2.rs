//! Rewrites the JSON in format 1's rows. It knows both formats only as JSON, so that later types cannot change it.

use serde_json::{Value, json};

use crate::{
    domain::{
        Code, Error, Result, StoreRemedy,
        task::Holder,
        text::{self, to_json},
    },
    os::presence::{self, Liveness},
    store::sql::Connection,
};

const PAGE: u64 = 200;

/// An older worker could not record the outcome of a call that it has in flight.
pub fn require_idle(db: &mut dyn Connection, store: &str) -> Result<()> {
    let now = db.now()?.seconds();
    for row in db.query("SELECT order_id, state FROM tasks WHERE status = 'running'", &[])? {
        let task: Value = row.json(1)?;
        // A worker of one's own, which uses `work claim`, runs whichever `sq` is installed.
        let Ok(holder) = serde_json::from_value::<Holder>(task["holder"].clone()) else { continue };
        let may_be_running = match presence::liveness(Some(&holder)) {
            Liveness::Alive => true,
            Liveness::Dead => false,
            Liveness::Unknown => task["lease_expires_at"].as_f64().is_some_and(|expiry| expiry > now),
        };
        if may_be_running {
            let message =
                format!("{store} cannot be upgraded while an older sq on {} runs {}", holder.host, row.text(0));
            return Err(Error::new(Code::StoreRefused, message).remedy(StoreRemedy::StopOlderWorkers));
        }
    }
    Ok(())
}

pub fn rewrite_rows(db: &mut dyn Connection) -> Result<()> {
    let mut last = String::new();
    loop {
        let sql = "SELECT id, record FROM orders WHERE id > ?1 ORDER BY id LIMIT ?2";
        let orders = db.query(sql, params![last, PAGE])?;
        for row in &orders {
            let order_id = row.text(0);
            let record = to_json(&order(row.json(1)?));
            db.execute("UPDATE orders SET record = ?2 WHERE id = ?1", params![order_id, record])?;
            rewrite_tasks(db, order_id)?;
        }
        match orders.last() {
            Some(row) => last = row.text(0).to_owned(),
            None => return Ok(()),
        }
    }
}

fn rewrite_tasks(db: &mut dyn Connection, order_id: &str) -> Result<()> {
    for row in db.query("SELECT task_id, state FROM tasks WHERE order_id = ?1", params![order_id])? {
        let task_id = row.text(0);
        let state = to_json(&task(row.json(1)?));
        db.execute(
            "UPDATE tasks SET state = ?3 WHERE order_id = ?1 AND task_id = ?2",
            params![order_id, task_id, state],
        )?;
        for stream in db.texts::<String>(
            "SELECT DISTINCT stream FROM calls WHERE order_id = ?1 AND task_id = ?2",
            params![order_id, task_id],
        )? {
            rewrite_calls(db, [order_id, task_id, &stream])?;
        }
    }
    Ok(())
}

fn rewrite_calls(db: &mut dyn Connection, [order_id, task_id, stream]: [&str; 3]) -> Result<()> {
    const IN_STREAM: &str = "order_id = ?1 AND task_id = ?2 AND stream = ?3";
    let next = format!(
        "SELECT position, state, result FROM calls WHERE {IN_STREAM} AND position > ?4 ORDER BY position LIMIT 16"
    );
    let update = format!("UPDATE calls SET state = ?5 WHERE {IN_STREAM} AND position = ?4");
    let mut position = 0;
    loop {
        let rows = db.query(&next, params![order_id, task_id, stream, position])?;
        if rows.is_empty() {
            return Ok(());
        }
        for row in rows {
            position = row.count(0);
            let state = to_json(&call(&row.json(1)?, row.text(2)));
            db.execute(&update, params![order_id, task_id, stream, position, state])?;
        }
    }
}

/// The fields that `old` has, of those that are named.
fn pick(old: &Value, names: &[&str]) -> Value {
    Value::Object(names.iter().filter_map(|name| Some(((*name).to_owned(), old.get(name)?.clone()))).collect())
}

/// Format 1 had one flat record, with a status and flags.
fn call(old: &Value, result: &str) -> Value {
    let notes = &old["notes"];
    let state = match (old["status"].as_str(), old["kind"].as_str()) {
        (Some("completed"), _) => json!({ "done": outcome(old, result) }),
        (Some("parked"), Some("sleep")) => json!({ "parked": { "sleep": { "until": notes["wake_at"] } } }),
        (Some("parked"), Some("signal")) => json!({ "parked": { "signal": { "deadline": notes["wake_at"] } } }),
        (Some("parked"), _) => json!({ "parked": { "approval": { "rule": notes["cause"] } } }),
        (Some("retry"), _) => json!("ready"),
        (Some("intent"), _) => json!("in_flight"),
        _ => json!({ "unknown": { "cause": notes["cause"] } }),
    };
    let progress = json!({
        "state": state,
        "safety": if old["replay_safe"] == true && old["status"] != "retry" { "repeatable" } else { "once" },
        "sendings": old["dispatches"],
        "stamp": { "attempt": old["attempt"], "worker_id": old["worker_id"], "at": old["started_at"] },
        "lost_a_sending": notes["lost_a_dispatch"] == true,
        "approved_by": notes["approved_by"],
        "late_result": notes["late_result"],
    });
    json!({
        "id": old["id"],
        "request": pick(old, &["kind", "operation", "tool", "charge", "line"]),
        "progress": progress,
        "terms": pick(notes, &["effective_arguments", "schema", "writes_workspace"]),
        "notes": pick(notes, &["spend", "failure", "rewritten_by", "warning", "evidence", "workspace"]),
    })
}

fn outcome(old: &Value, result: &str) -> Value {
    let notes = &old["notes"];
    let source = match old["origin"].as_str() {
        Some("reused") => json!({ "reused": notes["reused_from"] }),
        Some("reconciled") => json!("reconciled"),
        _ => json!("live"),
    };
    let screening = if notes["withheld"] == true {
        "withheld"
    } else if notes["unscreened"] == true {
        "pending"
    } else {
        "passed"
    };
    let ended_at = if old["ended_at"].is_null() { &old["started_at"] } else { &old["ended_at"] };
    json!({ "bytes": result.len(), "sha256": text::sha256(result), "source": source, "ended_at": ended_at, "screening": screening })
}

fn order(mut order: Value) -> Value {
    order["problem"] = problem(&order["problem"], &Value::Null);
    order["grants"] = json!([]);
    order
}

fn task(mut task: Value) -> Value {
    task["problem"] = problem(&task["problem"], &task["wake_at"]);
    task["drift"] = "all".into();
    task["grants"] = json!([]);
    task["is_written_by_model"] = false.into();
    task
}

/// Format 1 had a map of details, and a hint in words. The words stay as they are.
fn problem(old: &Value, wake_at: &Value) -> Value {
    if old.is_null() {
        return Value::Null;
    }
    let details = &old["details"];
    let has = |key: &str| !details[key].is_null();
    let cause = if has("traceback") {
        json!({ "exception": { "traceback": details["traceback"] } })
    } else if has("waiting_for") {
        json!({ "wait": { "kind": details["waiting_for"], "call": details["invocation_id"], "wake_at": wake_at } })
    } else if has("invocation_id") {
        json!({ "open_call": details["invocation_id"] })
    } else if has("fingerprint") {
        let paths = details.get("changed_paths").cloned().unwrap_or(json!([]));
        json!({ "drift": { "fingerprint": details["fingerprint"], "changed_paths": paths } })
    } else if let Some(value) =
        details["flag"].as_str().and_then(|flag| parse_size::parse_size(flag.split_once('=')?.1).ok())
    {
        json!({ "limit": { "exceeded": old["message"], "higher": { "limit": details["limit"], "value": value } } })
    } else if has("violation") {
        json!({ "budget": { "violation": details["violation"] } })
    } else if has("cause") {
        json!("order_failed")
    } else {
        Value::Null
    };
    let remedies: Vec<_> = old["hint"].as_str().map(|words| json!({ "worded": words })).into_iter().collect();
    json!({ "code": old["code"], "message": old["message"], "cause": cause, "remedies": remedies })
}
