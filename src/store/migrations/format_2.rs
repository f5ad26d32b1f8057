//! Rewrites the JSON in format 1's rows. It knows both formats only as JSON, so that later types cannot change it.

use serde_json::{Value, json};

use crate::{
    domain::{Code, Error, Remedy, Result, task::Holder, text::to_json},
    os::presence::{self, Liveness},
    store::sql::Connection,
};

const PAGE: u64 = 200;

/// A worker of format 1 could not record the outcome of a call that it has in flight.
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
            return Err(Error::new(Code::StoreRefused, message).remedy(Remedy::StopOlderWorkers));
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
    }
    Ok(())
}

fn order(mut order: Value) -> Value {
    order["problem"] = problem(&order["problem"], &Value::Null);
    order
}

fn task(mut task: Value) -> Value {
    task["problem"] = problem(&task["problem"], &task["wake_at"]);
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
