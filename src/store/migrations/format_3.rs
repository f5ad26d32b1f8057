//! Gives format 2's runs their jobs, indexes the effects of those that are not done, and fills the new columns.

use serde_json::{Value, json};

use crate::{
    domain::{JobKey, OrderId, Result, error::WaitKind, order::Order, task::Task, text::to_json},
    store::{calls, jobs, order_rows, queries, sql::Connection},
};

pub fn rewrite_rows(db: &mut dyn Connection) -> Result<()> {
    for mut schedule in db.states::<Value>("SELECT state FROM schedules", &[])? {
        let name = schedule["name"].as_str().unwrap_or_default().to_owned();
        let key = JobKey::of_schedule(&name);
        if schedule["order"]["scope"].is_null() {
            schedule["order"]["scope"] = json!(key);
        }
        schedule["on_failure"] = "continue".into();
        db.execute("UPDATE schedules SET state = ?2 WHERE name = ?1", params![name, to_json(&schedule)])?;
        let sql = "INSERT INTO order_keys SELECT ?1, id FROM orders WHERE id = ?2";
        db.execute(sql, params![key.as_str(), schedule["last_order"].as_str()])?;
    }
    let sql =
        "SELECT name, order_id FROM order_keys WHERE name LIKE 'run:%' OR name LIKE 'id:%' OR name LIKE 'schedule:%'";
    for row in db.query(sql, &[])? {
        give_job(db, &serde_json::from_value(row.text(0).into()).expect("a key is text"), row.text(1).into())?;
    }
    for id in db.texts::<OrderId>("SELECT order_id FROM open_runs", &[])? {
        index_effects(db, &id)?;
    }
    fill_columns(db)
}

fn fill_columns(db: &mut dyn Connection) -> Result<()> {
    let mut last = OrderId::default();
    while let page =
        db.states::<Order>("SELECT facts FROM orders WHERE id > ?1 ORDER BY id LIMIT 200", params![last])?
        && let Some(end) = page.last()
    {
        last = end.id.clone();
        page.iter().try_for_each(|order| order_rows::index_anew(db, order))?;
    }
    for row in db.query("SELECT order_id, state FROM tasks WHERE status = 'waiting'", &[])? {
        let task: Task = row.json(1)?;
        let sql = "UPDATE tasks SET awaits = ?3 WHERE order_id = ?1 AND task_id = ?2";
        db.execute(sql, params![row.text(0), task.id, task.awaits().map(WaitKind::name)])?;
    }
    Ok(())
}

/// To the run that has the key, and to the forks that went on from it.
fn give_job(db: &mut dyn Connection, key: &JobKey, holder: OrderId) -> Result<()> {
    let mut next = queries::order_if_any(db, &holder)?;
    let own_name = next.as_ref().and_then(|first| first.run_name.clone());
    while let Some(mut order) = next.filter(|order| order.run_name == own_name) {
        order.job = Some(key.clone());
        if order.tick.is_some() {
            order.run_name = Some(key.name_in(&order.repository));
            if !order.delivered && order.superseded_by.is_none() {
                db.execute("INSERT INTO open_runs VALUES (?1) ON CONFLICT DO NOTHING", params![order.id])?;
            }
        }
        save(db, &order)?;
        next = order.superseded_by.map(|id| queries::order_if_any(db, &id)).transpose()?.flatten();
    }
    Ok(())
}

fn index_effects(db: &mut dyn Connection, id: &OrderId) -> Result<()> {
    let mut order = queries::order(db, id)?;
    // No command finds it any more, but its effects still count.
    order.job.get_or_insert_with(|| serde_json::from_value(json!(format!("run:{id}"))).expect("a key is text"));
    for row in
        db.query("SELECT task_id, stream, position, state, arguments FROM calls WHERE order_id = ?1", params![id])?
    {
        let mut call = calls::read_outline(&row)?;
        call.request.arguments = row.json(4)?;
        jobs::index(db, &mut order, &call, None)?;
    }
    save(db, &order)
}

fn save(db: &mut dyn Connection, order: &Order) -> Result<()> {
    db.execute("UPDATE orders SET facts = ?2 WHERE id = ?1", params![order.id, to_json(order)])
}
