//! Webhooks. A delivery commits together with its run or its signal, so one that comes again does nothing more.

use serde_json::Value;

use super::{Created, LockedOrder, NewOrder, NewTask, OrderKey, Store, blobs, jobs, orders, sql::Connection};
use crate::{
    domain::{
        Code, Error, JobKey, OrderId, OrderRemedy, Result,
        order::Order,
        task::Program,
        text::to_json,
        webhook::{Target, Template, Webhook},
    },
    os,
};

pub struct Receipt {
    pub order_id: OrderId,
    pub is_repeat: bool,
}

fn with_program(mut webhook: Webhook, change: impl Fn(&Program) -> Program) -> Webhook {
    if let Target::Start(template) = &mut webhook.target {
        template.program = change(&template.program);
    }
    webhook
}

fn unsealed(webhook: Webhook) -> Webhook {
    with_program(webhook, |program| blobs::unsealed(program.clone()))
}

fn start_run(db: &mut dyn Connection, name: &str, template: &Template, key: JobKey, input: &Value) -> Result<OrderId> {
    let program = Program { input: input.clone(), ..template.program.clone() };
    let new = NewOrder {
        key: Some(OrderKey { name: key.as_str().into(), taken_from: None }),
        order: Order {
            webhook: Some(name.into()),
            run_name: Some(key.name_in(&template.order.repository)),
            job: Some(key),
            ..template.order.clone()
        },
        tasks: vec![NewTask { task: template.task.clone(), program: Some(program), inherited: None }],
        queue: true,
        actor: Some(format!("webhook:{name}")),
        ..NewOrder::default()
    };
    match orders::create(db, &new, &os::random_hex(12))? {
        Created::New(id, _) => Ok(id),
        Created::Existing(id) => Err(Error::new(Code::InvalidState, format!("the run's id belongs to {id} already"))
            .remedy(OrderRemedy::SeeStatus(id))),
    }
}

fn signal_run(db: &mut dyn Connection, name: &str, signal: &str, key: &JobKey, data: &Value) -> Result<OrderId> {
    let latest = jobs::latest(db, key, true)?.ok_or_else(|| {
        Error::new(Code::NotFound, format!("no run has the id `{}`", key.given_id().unwrap_or_default()))
            .hint("Nothing was recorded. Send it again once that run has begun.")
    })?;
    let id = latest.order.id;
    LockedOrder::apply(db, &id, |order| order.signal(signal, data, &format!("webhook:{name}")))?;
    Ok(id)
}

impl Store {
    /// False if the name is taken, and it does not `replace`.
    pub fn add_webhook(&self, webhook: &Webhook, replace: bool) -> Result<bool> {
        let state = to_json(&with_program(webhook.clone(), blobs::sealed));
        let on_conflict = if replace { "UPDATE SET state = excluded.state" } else { "NOTHING" };
        let sql = format!("INSERT INTO webhooks VALUES (?1, ?2) ON CONFLICT (name) DO {on_conflict} RETURNING 1");
        Ok(self.write(|db| db.first(&sql, params![webhook.name, state]))?.is_some())
    }

    pub fn remove_webhook(&self, name: &str) -> Result<()> {
        let removed = self.write(|db| db.first("DELETE FROM webhooks WHERE name = ?1 RETURNING 1", params![name]))?;
        removed.map(drop).ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no webhook `{name}`")).hint("See them: sq webhook list")
        })
    }

    pub fn webhooks(&self) -> Result<Vec<Webhook>> {
        let stored = self.read(|db| db.states("SELECT state FROM webhooks ORDER BY name", &[]))?;
        Ok(stored.into_iter().map(unsealed).collect())
    }

    pub fn webhook(&self, name: &str) -> Result<Option<Webhook>> {
        Ok(self.read(|db| db.states("SELECT state FROM webhooks WHERE name = ?1", params![name]))?.pop().map(unsealed))
    }

    pub fn receive(&self, webhook: &Webhook, delivery_id: &str, payload: &Value) -> Result<Receipt> {
        let name = &webhook.name;
        let run_id = webhook.run_id(payload)?;
        let key = run_id.map_or_else(|| JobKey::of_delivery(name, delivery_id), |id| JobKey::of_id(&id));
        self.write(|db| {
            let now = db.now()?;
            // The update makes a twin wait for the first one's commit, and has its own commit synced after that one.
            let sql = "INSERT INTO deliveries VALUES (?1, ?2, '', ?3) \
                       ON CONFLICT (webhook, id) DO UPDATE SET updated_at = excluded.updated_at RETURNING order_id";
            let earlier = db.texts::<OrderId>(sql, params![name, delivery_id, now])?.remove(0);
            if !earlier.is_empty() {
                return Ok(Receipt { order_id: earlier, is_repeat: true });
            }
            let order_id = match &webhook.target {
                Target::Start(template) => start_run(db, name, template, key.clone(), payload)?,
                Target::Signal(signal) => signal_run(db, name, signal, &key, payload)?,
            };
            let sql = "UPDATE deliveries SET order_id = ?3 WHERE webhook = ?1 AND id = ?2";
            db.execute(sql, params![name, delivery_id, order_id])?;
            Ok(Receipt { order_id, is_repeat: false })
        })
    }
}
