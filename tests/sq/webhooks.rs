//! Signed requests that start or signal runs.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};

use crate::support::{
    web::{Reply, exchange},
    *,
};

const SECRET: &str = "It's a Secret to Everybody";

fn signature(key: &[u8], signed: &str) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(key).unwrap().chain_update(signed).finalize().into_bytes().to_vec()
}

fn from_github(address: &str, hook: &str, id: &str, body: &str) -> Option<Reply> {
    let signature = format!("sha256={}", hex::encode(signature(SECRET.as_bytes(), body)));
    exchange(
        address,
        &format!("POST /hooks/{hook}"),
        &[("X-Hub-Signature-256", &signature), ("X-GitHub-Delivery", id)],
        body,
    )
}

fn with_hook(source: &str, flags: &str) -> Project {
    let mut project = Project::new().with_ledger(json!({}));
    project.set("SHARED", SECRET);
    project.write("p.py", source);
    project.json(&format!("webhook add push p.py --secret SHARED {flags}"));
    project
}

#[test]
fn a_delivery_starts_one_run_and_only_with_a_good_signature() {
    let project = with_hook(&format!("{APPEND}append('deploy')\ninput['n']"), "--harness ledger");
    let server = project.serve("");
    let deliver = |id, body| from_github(&server.address, "push", id, body).unwrap();
    let first = deliver("a", r#"{"n": 1}"#).with(202).json();
    assert_eq!(deliver("a", r#"{"n": 1}"#).with(200).json()["work_order_id"], first["work_order_id"]);
    deliver("b", "payload=%7B%22n%22%3A+1%7D").with(202);
    deliver("c", "{}").with(202);
    deliver("", "{}").with(400);
    deliver("d", "{").with(400);
    from_github(&server.address, "other", "e", "{}").unwrap().with(401);
    // GitHub's manual gives this signature.
    let known = ("X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17");
    let ping = [known, ("X-GitHub-Delivery", "f"), ("X-GitHub-Event", "ping")];
    assert_eq!(server.send("POST /hooks/push", &ping, "Hello, World!").json()["status"], "ignored");
    server.send("POST /hooks/push", &ping[..2], "{}").with(401);

    until(|| column(&project.json("work list"), "status") == json!(["failed", "reviewing", "reviewing"]));
    assert_eq!(project.effects(), ["deploy"; 3]);
    assert_eq!(column(&project.json("work pending --all"), "waiting_for"), json!(["failed"]));
    assert_eq!(items(&project.json("work gc --older-than 0s")["removed"]).len(), 2);
    deliver("a", r#"{"n": 1}"#).with(200);
    assert!(!(project.records() + &project.read("../serve.log")).contains(SECRET));
}

#[test]
fn a_standard_webhook_signals_a_run_by_its_id() {
    let mut project =
        with_hook("import sq\nprint(wait_for('paid'))\nwait_for('paid', timeout=0)", "--id-from order.id");
    let key = b"twenty-four bytes of key";
    project.set("BILLING", &format!("whsec_{}", BASE64_STANDARD.encode(key)));
    project.json("webhook add paid --signal paid --id-from data.order --secret BILLING");
    let server = project.serve("--no-worker");
    let pay = |age: u64| {
        let body = r#"{"data": {"order": 7}}"#;
        let at = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() - age).to_string();
        let signatures =
            format!("v1,b2xk v1,{}", BASE64_STANDARD.encode(signature(key, &format!("msg_1.{at}.{body}"))));
        server.send(
            "POST /hooks/paid",
            &[("webhook-id", "msg_1"), ("webhook-timestamp", &at), ("webhook-signature", &signatures)],
            body,
        )
    };
    pay(0).with(404);
    for (id, body, status) in
        [("a", "{}", 400), ("b", r#"{"order": {"id": 7}}"#, 202), ("c", r#"{"order": {"id": "7"}}"#, 409)]
    {
        from_github(&server.address, "push", id, body).unwrap().with(status);
    }
    pay(600).with(401);
    pay(0).with(202);
    pay(0).with(200);
    project.sq("work run 7");
    assert_eq!(project.sq("work logs 7").out, "{'data': {'order': 7}}\n");
    assert_has(project.latest()["error"].take(), "TimeoutError");
    project.json("webhook remove paid");
    pay(0).with(401);
}

#[test]
fn a_thousand_deliveries_each_sent_twice_through_twenty_kills_make_a_thousand_runs() {
    const COUNT: u64 = 1_000;
    let project = with_hook("input", "");
    let mut server = project.serve("");
    let address = Mutex::new(server.address.clone());
    let sent = AtomicU64::new(0);
    let acknowledged = Mutex::new(BTreeSet::new());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let turn = sent.fetch_add(1, Ordering::SeqCst)
                    && turn < 2 * COUNT
                {
                    let n = (turn / 2).to_string();
                    until(|| {
                        let address = address.lock().unwrap().clone();
                        let Some(reply) = from_github(&address, "push", &n, &n) else { return false };
                        acknowledged.lock().unwrap().insert((n.clone(), text(&reply.json()["work_order_id"])));
                        true
                    });
                }
            });
        }
        let mut roll = dice(30);
        for kill in 1..=20 {
            until(|| sent.load(Ordering::SeqCst) >= kill * 90);
            std::thread::sleep(Duration::from_micros(roll(5_000)));
            server.process.signal(Signal::KILL);
            server = project.serve("");
            address.lock().unwrap().clone_from(&server.address);
        }
    });
    until(|| project.json("work list --status queued --limit 1") == json!([]));
    until(|| column(&project.json("work list"), "status") == json!(vec!["reviewing"; COUNT as usize]));
    let runs: BTreeSet<_> = items(&project.json("work list")).iter().map(|run| text(&run["work_order_id"])).collect();
    let acknowledged = acknowledged.into_inner().unwrap();
    assert_eq!(acknowledged.len(), runs.len());
    assert_eq!(acknowledged.into_iter().map(|(_, run)| run).collect::<BTreeSet<_>>(), runs);
    project.json("work verify");
}
